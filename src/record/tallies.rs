//! Sums that every thread adds to after every batch.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const STRIPES: usize = 16;

/// `N` sums, each kept in several stripes, so that threads seldom write to the same cache line.
#[derive(Debug)]
pub struct Tallies<const N: usize>(Box<[Stripe<N>; STRIPES]>);

#[derive(Debug)]
#[repr(align(128))]
struct Stripe<const N: usize>([AtomicU64; N]);

impl<const N: usize> Default for Tallies<N> {
    fn default() -> Self {
        Self(Box::new([const { Stripe([const { AtomicU64::new(0) }; N]) }; STRIPES]))
    }
}

impl<const N: usize> Tallies<N> {
    pub fn add(&self, index: usize, amount: u64) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static STRIPE: usize = THREADS.fetch_add(1, Relaxed) % STRIPES);
        self.0[STRIPE.with(|stripe| *stripe)].0[index].fetch_add(amount, Relaxed);
    }

    pub fn get(&self, index: usize) -> u64 {
        self.0.iter().fold(0, |sum, stripe| sum.wrapping_add(stripe.0[index].load(Relaxed)))
    }
}
