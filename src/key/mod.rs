//! What a key means to the shuffle: its place in the order, and its partition.

mod code;
mod fields;
pub mod float;
pub mod gnu;
pub mod hadoop;
pub mod natural;
pub mod number;
pub mod separator;
pub mod spec;
pub mod writable;

use std::fmt::Debug;

/// An order other than that of the keys' bytes.
pub trait Order: Debug + Send + Sync {
    /// Appends bytes that compare as `key` does in this order. Keys with equal bytes tie.
    fn encode(&self, key: &[u8], out: &mut Vec<u8>);
}

/// Decides which reducer gets a key.
pub trait Partitioner: Debug + Send + Sync {
    /// Java's `hashCode` for `key`.
    fn hash(&self, key: &[u8]) -> i32;

    fn partition(&self, key: &[u8], partitions: u32) -> u32 {
        (self.hash(key) & i32::MAX) as u32 % partitions
    }
}

/// Hadoop's default partitioner for text keys.
#[derive(Debug)]
pub struct HashPartitioner;

impl Partitioner for HashPartitioner {
    fn hash(&self, key: &[u8]) -> i32 {
        hash_bytes(1, key)
    }
}

/// Continues Java's polynomial hash over signed bytes.
pub fn hash_bytes(hash: i32, bytes: &[u8]) -> i32 {
    bytes.iter().fold(hash, |hash, &byte| hash.wrapping_mul(31).wrapping_add(i32::from(byte as i8)))
}
