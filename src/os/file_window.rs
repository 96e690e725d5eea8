//! Writes a file through a mapping, for the file systems that let only one thread at a time call `write` on it.

use std::ffi::c_void;
use std::fs::File;
use std::ops::Range;

use rustix::mm::{MapFlags, mmap};

use super::{Mapping, READ_WRITE};

/// A part of a file that has its disk space already.
pub struct FileWindow {
    mapping: Mapping,
    /// The offset in the file of the mapping's start.
    offset: u64,
}

// SAFETY: the pages are only copied into, as another process could do at any time, and never lent.
unsafe impl Sync for FileWindow {}

impl FileWindow {
    /// `None` where `write` is the better way.
    pub fn new(file: &File, bytes: Range<u64>) -> Option<Self> {
        let offset = bytes.start - bytes.start % rustix::param::page_size() as u64;
        let size = (bytes.end - offset) as usize;
        if !takes_writes_in_turn(file) {
            return None;
        }
        // SAFETY: the system chooses an address that nothing uses.
        let start = unsafe { mmap(std::ptr::null_mut(), size, READ_WRITE, MapFlags::SHARED, file, offset) }.ok()?;
        Some(Self { mapping: Mapping { start, size }, offset })
    }

    /// Puts `bytes` at this `offset` of the file. Returns false if the system cannot provide the pages.
    pub fn write(&self, bytes: &[u8], offset: u64) -> bool {
        let place = (offset - self.offset) as usize;
        assert!(place + bytes.len() <= self.mapping.size);
        let before = place % rustix::param::page_size();
        // SAFETY: all of this lies in the mapping.
        unsafe {
            let start = self.mapping.start.byte_add(place);
            let copy = || std::ptr::copy_nonoverlapping(bytes.as_ptr(), start.cast(), bytes.len());
            with_pages(start.byte_sub(before), before + bytes.len(), copy)
        }
    }
}

/// Calls `work` if the pages can be had, since one that failed later would be a signal.
///
/// # Safety
/// The pages are those of a shared mapping, whose contents stay when they are taken out of it.
#[cfg(target_os = "linux")]
unsafe fn with_pages(start: *mut c_void, size: usize, work: impl FnOnce()) -> bool {
    use rustix::mm::{Advice, madvise};
    unsafe {
        let has_worked = madvise(start, size, Advice::LinuxPopulateWrite).map(|()| work()).is_ok();
        let _ = madvise(start, size, Advice::LinuxDontNeed);
        has_worked
    }
}

#[cfg(not(target_os = "linux"))]
unsafe fn with_pages(_: *mut c_void, _: usize, _: impl FnOnce()) -> bool {
    false
}

fn takes_writes_in_turn(file: &File) -> bool {
    // The numbers by which Linux knows ext4, XFS, tmpfs and overlayfs.
    const KNOWN: [u64; 4] = [0xef53, 0x5846_5342, 0x0102_1994, 0x794c_7630];
    rustix::fs::fstatfs(file).is_ok_and(|system| KNOWN.contains(&(system.f_type as u64)))
}
