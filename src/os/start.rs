//! What has to happen before `main`, and before Rust's runtime.

use std::os::fd::IntoRawFd;

use rustix::fs::{Mode, OFlags};

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = before_main;

extern "C" fn before_main() {
    // The runtime would open `/dev/null` in place of a closed stream, and data would vanish without an error.
    // Opened the wrong way round, it holds the place just as well, and every use of it fails.
    for (stream, wrong_way) in [(libc::STDIN_FILENO, OFlags::WRONLY), (libc::STDOUT_FILENO, OFlags::RDONLY)] {
        // SAFETY: this only asks about a descriptor.
        if unsafe { libc::fcntl(stream, libc::F_GETFD) } == -1 {
            // A new descriptor takes the lowest free number, which is this stream's.
            let _ = rustix::fs::open(c"/dev/null", wrong_way, Mode::empty()).map(IntoRawFd::into_raw_fd);
        }
    }
    super::alloc::adapt_to_limit();
}
