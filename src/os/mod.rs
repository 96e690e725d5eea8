//! The machine: memory, files, pipes, signals and vector instructions. All `unsafe` code lives here.

#[cfg(target_os = "linux")]
mod alloc;
pub mod cleanup;
pub mod folder;
pub mod limits;
pub mod pipe;
pub mod pipe_mark;
pub mod session;
pub mod simd;

use std::os::fd::AsFd;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub const HUGE_PAGE: usize = 2 << 20;
/// Smaller blocks come from the system allocator. It keeps them, once freed, for the thread that had
/// them, which adds up with many threads.
pub const LEAST_MAPPED: usize = 512 << 10;

/// The memory that an allocation of `size` bytes takes: one that fills most of a huge page is rounded
/// up to whole ones, since the kernel aligns only such a mapping to them.
pub fn footprint(size: usize) -> usize {
    if size < HUGE_PAGE / 4 * 3 { size } else { size.next_multiple_of(HUGE_PAGE) }
}

/// Gives the huge pages within `bytes` back to the system. Their contents are lost.
pub fn release(bytes: &mut [u8]) {
    let start = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let pages = bytes[start..].as_chunks_mut::<HUGE_PAGE>().0;
    // SAFETY: the pages are ours alone, and read as zeros from now on.
    #[cfg(target_os = "linux")]
    let _ = unsafe {
        rustix::mm::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), rustix::mm::Advice::LinuxDontNeed)
    };
}

/// Locks `mutex` even if a thread panicked with it: that panic is already on its way up.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Finds disk space for the first `size` bytes of `file` at once, which is quicker than block by block.
/// Where that fails, writing finds the space or tells why not.
pub fn reserve(file: impl AsFd, size: u64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::KEEP_SIZE, 0, size);
    #[cfg(not(target_os = "linux"))]
    let _ = (file, size);
}
