//! An allocator that maps large blocks in huge pages.
//!
//! Touching a sort buffer in 4 KiB pages costs as much as sorting it. Mapping also returns freed
//! blocks to the system at once, so the resident size follows the memory budget.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr;

use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};

use super::{LEAST_MAPPED, footprint};

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

fn is_mapped(size: usize, align: usize) -> bool {
    size >= LEAST_MAPPED && align <= 4096
}

// SAFETY: a block's layout alone decides whether it is a mapping of its own or belongs to the
// system allocator, so each is resized and freed by its maker. Mappings are page-aligned and zeroed.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_mapped(layout.size(), layout.align()) {
            return unsafe { System.alloc(layout) };
        }
        let (length, access) = (footprint(layout.size()), ProtFlags::READ | ProtFlags::WRITE);
        let Ok(block) = (unsafe { mm::mmap_anonymous(ptr::null_mut(), length, access, MapFlags::PRIVATE) }) else {
            return ptr::null_mut();
        };
        let _ = unsafe { mm::madvise(block, length, Advice::LinuxHugepage) };
        block.cast()
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            unsafe { self.alloc(layout) }
        } else {
            unsafe { System.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_mapped(layout.size(), layout.align()) {
            let _ = unsafe { mm::munmap(block.cast(), footprint(layout.size())) };
        } else {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_mapped(layout.size(), layout.align()), is_mapped(size, layout.align())) {
            (false, false) => unsafe { System.realloc(block, layout, size) },
            (true, true) => {
                let (old, new) = (footprint(layout.size()), footprint(size));
                unsafe { mm::mremap(block.cast(), old, new, MremapFlags::MAYMOVE) }
                    .map_or(ptr::null_mut(), <*mut _>::cast)
            }
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn contents_survive_growing_and_shrinking_across_the_threshold() {
        let mut numbers = Vec::new();
        for number in 0..1_500_000u64 {
            numbers.push(number);
        }
        assert!(numbers.iter().copied().eq(0..1_500_000));
        numbers.truncate(10);
        numbers.shrink_to_fit();
        assert!(numbers.into_iter().eq(0..10));
    }
}
