//! The machine: memory, files, pipes, signals and vector instructions. A lint keeps all `unsafe` code in here.

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("mrtools needs Linux or macOS");

mod alloc;
pub mod attribute;
pub mod cleanup;
mod file_window;
pub mod folder;
pub mod limits;
pub mod pipe;
pub mod pipe_mark;
pub mod process;
pub mod session;
pub mod simd;
mod start;
pub mod threads;

use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

pub use file_window::FileWindow;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);
pub const HUGE_PAGE: usize = 2 << 20;
/// Blocks of this size and more are mappings of their own. The system allocator would keep them after they are
/// freed, for each thread apart, and with many threads that adds up.
pub const LEAST_MAPPED: usize = 512 << 10;

/// Pages that are given back when this is dropped.
struct Mapping {
    start: *mut std::ffi::c_void,
    size: usize,
}

// SAFETY: the pages belong to no thread.
unsafe impl Send for Mapping {}

impl Mapping {
    /// Zeroed pages of our own.
    fn new(size: usize) -> Option<Self> {
        // SAFETY: the system chooses an address that nothing uses.
        let start = unsafe { mmap_anonymous(std::ptr::null_mut(), size, READ_WRITE, MapFlags::PRIVATE) }.ok()?;
        Some(Self { start, size })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the pages are this value's alone.
        let _ = unsafe { rustix::mm::munmap(self.start, self.size) };
    }
}

/// The memory that an allocation of `size` bytes takes: one that fills most of a huge page is rounded
/// up to whole ones, since the kernel aligns only such a mapping to them.
pub fn footprint(size: usize) -> usize {
    if size < HUGE_PAGE / 4 * 3 { size } else { size.next_multiple_of(HUGE_PAGE) }
}

/// Gives the huge pages within `bytes` back to the system. Their contents are lost.
pub fn release(bytes: &mut [u8]) {
    let start = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let pages = bytes[start..].as_chunks_mut::<HUGE_PAGE>().0;
    let (start, size) = (pages.as_mut_ptr().cast(), size_of_val(pages));
    // SAFETY: the pages are ours alone, and read as zeros from now on.
    #[cfg(target_os = "linux")]
    let _ = unsafe { rustix::mm::madvise(start, size, rustix::mm::Advice::LinuxDontNeed) };
    // SAFETY: the same holds for fresh pages in their place. macOS would merely take note of an advice.
    #[cfg(target_os = "macos")]
    let _ = unsafe { mmap_anonymous(start, size, READ_WRITE, MapFlags::PRIVATE | MapFlags::FIXED) };
}

/// Locks `mutex` even if a thread panicked with it: that panic is already on its way up.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has the disk start on what has been written to `file`, without waiting for it.
pub fn start_write_back(file: impl AsFd) {
    // SAFETY: the call takes an open descriptor and plain numbers.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(&file.as_fd()), 0, 0, libc::SYNC_FILE_RANGE_WRITE);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// Finds disk space for these `bytes` of `file` at once, which is quicker than block by block. Returns whether it has.
/// Where it has not, writing finds the space or tells why not.
#[cfg(target_os = "linux")]
pub fn reserve(file: impl AsFd, bytes: std::ops::Range<u64>) -> bool {
    rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, bytes.start, bytes.end - bytes.start).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn reserve(_: impl AsFd, _: std::ops::Range<u64>) -> bool {
    false
}
