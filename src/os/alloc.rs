//! An allocator that maps large blocks, in huge pages where the system has them.
//!
//! Touching a sort buffer in 4 KiB pages costs as much as sorting it. Mapping also returns freed
//! blocks to the system at once, so the resident size follows the memory budget.
//!
//! It never fails. Rust would abort and leave drafts behind, so it ends the process in good order instead.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{ptr, thread};

#[cfg(target_os = "linux")]
use rustix::mm::{self, Advice, MremapFlags};

use super::{LEAST_MAPPED, Mapping, cleanup, footprint, limits, lock};

/// Address space that is set aside for tidying up, once there is no other.
static RESERVE: Mutex<Option<Mapping>> = Mutex::new(None);
static IS_EXHAUSTED: AtomicBool = AtomicBool::new(false);

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

fn is_mapped(size: usize, align: usize) -> bool {
    size >= LEAST_MAPPED && align <= 4096
}

/// Prepares for a limit on address space, if there is one. This runs before any thread starts.
pub(super) fn adapt_to_limit() {
    let Some(_space) = limits::address_space() else { return };
    *lock(&RESERVE) = Mapping::new(4 << 20);
    // glibc gives each thread an arena, and each arena takes 64 MiB of address space at once.
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` takes plain numbers.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, (_space >> 30).clamp(1, 256) as i32);
    }
}

#[inline(always)]
fn or_exit(block: *mut u8) -> *mut u8 {
    if block.is_null() { out_of_memory() } else { block }
}

/// The first thread to come here tidies up and ends the process, while the others wait for that.
#[cold]
fn out_of_memory() -> ! {
    thread_local!(static IS_TIDYING: Cell<bool> = const { Cell::new(false) });
    if IS_TIDYING.get() {
        signal_hook::low_level::exit(1);
    }
    while IS_EXHAUSTED.swap(true, Ordering::Relaxed) {
        thread::sleep(std::time::Duration::MAX);
    }
    IS_TIDYING.set(true);
    lock(&RESERVE).take();
    let program = std::env::args_os().next().map(std::path::PathBuf::from).unwrap_or_default();
    let remedy = match limits::address_space() {
        Some(space) => format!("raise the limit of {} MiB (ulimit -v or -d)", space >> 20),
        None => "ask for a smaller budget".to_owned(),
    };
    let tool = program.file_name().unwrap_or_default().display();
    let message = format!("{tool}: out of memory; {remedy}, or find an overlong record with a lower --max-record\n");
    let _ = std::io::stderr().write_all(message.as_bytes());
    cleanup::fail_now()
}

// SAFETY: a block's layout alone decides whether it is a mapping of its own or belongs to the
// system allocator, so each is resized and freed by its maker. Mappings are page-aligned and zeroed.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if !is_mapped(layout.size(), layout.align()) {
            return or_exit(unsafe { System.alloc(layout) });
        }
        // The reserve is not for the threads that are still at work.
        let mapping = if IS_EXHAUSTED.load(Ordering::Relaxed) { None } else { Mapping::new(footprint(layout.size())) };
        let mapping = ManuallyDrop::new(mapping.unwrap_or_else(|| out_of_memory()));
        #[cfg(target_os = "linux")]
        let _ = unsafe { mm::madvise(mapping.start, mapping.size, Advice::LinuxHugepage) };
        mapping.start.cast()
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout.size(), layout.align()) {
            unsafe { self.alloc(layout) }
        } else {
            or_exit(unsafe { System.alloc_zeroed(layout) })
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_mapped(layout.size(), layout.align()) {
            drop(Mapping { start: block.cast(), size: footprint(layout.size()) });
        } else {
            unsafe { System.dealloc(block, layout) }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        match (is_mapped(layout.size(), layout.align()), is_mapped(size, layout.align())) {
            (false, false) => or_exit(unsafe { System.realloc(block, layout, size) }),
            // Small pages would stay small in a larger mapping, so a block is copied when it first fills a huge one.
            #[cfg(target_os = "linux")]
            (true, true) if footprint(layout.size()) >= super::HUGE_PAGE || footprint(size) < super::HUGE_PAGE => {
                let (old, new) = (footprint(layout.size()), footprint(size));
                unsafe { mm::mremap(block.cast(), old, new, MremapFlags::MAYMOVE) }
                    .map_or_else(|_| out_of_memory(), <*mut _>::cast)
            }
            _ => unsafe {
                let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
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
