//! Merges runs into the pages of another, frame by frame, without making records of them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Shuffle;
use super::page::Copier;
use super::piece::{Index, Piece};
use super::run::{Run, segments_of};
use super::window::Windows;
use crate::error::Result;
use crate::io::output::{Outlet, Output};
use crate::os::{HUGE_PAGE, lock};
use crate::record::{Lane, STRETCH, run_lanes};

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
            Box::new(Copying { shared: &shared, piece: Piece::default(), index: Index::default(), outlet })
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
    piece: Piece,
    index: Index,
    outlet: Outlet<'s>,
}

impl Lane for Copying<'_, '_> {
    fn claim(&mut self) -> Result<bool> {
        lock(&self.shared.windows).next(STRETCH, &mut self.piece)
    }

    fn work(&mut self) -> Result<()> {
        let (mut copier, outlet) = (Copier::default(), &mut self.outlet);
        self.index.visit(
            &self.piece,
            #[inline(always)]
            |frame| {
                copier.push(&mut outlet.buffer, frame);
                if copier.is_open() { Ok(()) } else { outlet.flush_if_full() }
            },
        )?;
        self.shared.largest_page.fetch_max(copier.finish(&mut outlet.buffer), Ordering::Relaxed);
        self.index.shrink_for(self.shared.largest_piece);
        outlet.flush()
    }
}
