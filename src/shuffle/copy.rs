//! Merges runs into the pages of another, frame by frame, without making records of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use super::Shuffle;
use super::key_range::{Index, KeyRange};
use super::page::Copier;
use super::read_ahead::ReadAhead;
use super::run::{Run, segments_of};
use super::window::Windows;
use crate::error::Result;
use crate::io::outlet::Outlet;
use crate::io::output::Output;
use crate::os::{HUGE_PAGE, lock};
use crate::record::{Lane, STRETCH, large, run_lanes};

impl Shuffle {
    /// Writes one partition of `runs` to `output`, and returns the length of its largest page.
    pub(super) fn copy(&self, runs: &[Run], partition: u32, output: &Output) -> Result<usize> {
        let windows = Mutex::new(Windows::of_runs(runs, partition, self));
        let shared = Shared { windows, largest_piece: self.largest_piece(), largest_page: AtomicUsize::new(0) };
        let size: u64 = segments_of(runs, partition).map(|segment| segment.bytes.end - segment.bytes.start).sum();
        run_lanes(self.threads, &self.context, &|turn| {
            let mut outlet = Outlet::new(output, turn);
            // A buffer that grew from nothing would be touched in small pages, anew for every spill.
            outlet.buffer.reserve(HUGE_PAGE.min(size as usize / self.threads));
            Box::new(Copying {
                shared: &shared,
                key_range: KeyRange::default(),
                index: Index::default(),
                outlet,
                held: None,
                read_ahead: ReadAhead::default(),
            })
        })?;
        Ok(shared.largest_page.into_inner())
    }
}

struct Shared<'a> {
    windows: Mutex<Windows<'a>>,
    largest_piece: usize,
    largest_page: AtomicUsize,
}

struct Copying<'s, 'a> {
    shared: &'s Shared<'a>,
    key_range: KeyRange,
    read_ahead: ReadAhead<'a>,
    index: Index,
    outlet: Outlet<'s>,
    /// Kept locked while the key range has a large record.
    held: Option<MutexGuard<'s, Windows<'a>>>,
}

impl Lane for Copying<'_, '_> {
    fn claim(&mut self) -> Result<bool> {
        let mut windows = lock(&self.shared.windows);
        let found = windows.next(STRETCH, &mut self.key_range)?;
        self.read_ahead = windows.take_read_ahead();
        self.held = self.key_range.is_large.then_some(windows);
        Ok(found)
    }

    fn work(&mut self) -> Result<()> {
        let _held = self.held.take();
        self.read_ahead.read();
        let mut copier = Copier::default();
        let outlet = &mut self.outlet;
        self.index.visit(
            &self.key_range,
            #[inline(always)]
            |frame| {
                copier.push(&mut outlet.buffer, frame);
                if copier.is_open() { Ok(()) } else { outlet.flush_if_full() }
            },
        )?;
        self.shared.largest_page.fetch_max(copier.finish(&mut outlet.buffer), Ordering::Relaxed);
        self.index.shrink_for(self.shared.largest_piece);
        self.key_range.slices.clear();
        outlet.flush()?;
        large::release(&mut outlet.buffer);
        Ok(())
    }
}
