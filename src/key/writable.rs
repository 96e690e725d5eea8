//! The order and the hash that Java gives numbers and booleans, which travel as text.

use std::str::FromStr;
use std::sync::Arc;

use super::hadoop::{LongOrder, LongPartitioner};
use super::{HashPartitioner, Order, Partitioner};
use crate::format::WritableType;

/// `None` is the order of the keys' bytes.
pub fn order(kind: WritableType) -> Option<Arc<dyn Order>> {
    match kind {
        WritableType::Byte | WritableType::Int | WritableType::VInt | WritableType::Long | WritableType::VLong => {
            Some(Arc::new(LongOrder))
        }
        WritableType::Float | WritableType::Double => Some(Arc::new(FloatOrder)),
        _ => None,
    }
}

pub fn partitioner(kind: WritableType) -> Arc<dyn Partitioner> {
    match kind {
        WritableType::Byte | WritableType::Int | WritableType::VInt | WritableType::Long | WritableType::VLong => {
            Arc::new(LongPartitioner)
        }
        WritableType::Float | WritableType::Double | WritableType::Boolean | WritableType::Null => {
            Arc::new(HashCode(kind))
        }
        _ => Arc::new(HashPartitioner),
    }
}

fn parse<T: FromStr + Default>(key: &[u8]) -> T {
    str::from_utf8(key).ok().and_then(|text| text.parse().ok()).unwrap_or_default()
}

#[derive(Debug)]
struct FloatOrder;

impl Order for FloatOrder {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        let number: f64 = parse(key);
        out.extend((number.to_bits() ^ if number.is_sign_negative() { u64::MAX } else { 1 << 63 }).to_be_bytes());
    }
}

#[derive(Debug)]
struct HashCode(WritableType);

impl Partitioner for HashCode {
    fn hash(&self, key: &[u8]) -> i32 {
        match self.0 {
            WritableType::Float => parse::<f32>(key).to_bits() as i32,
            WritableType::Double => parse::<f64>(key).to_bits() as i32,
            _ => i32::from(key == b"false"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_are_those_of_hadoop() {
        let known = [
            (WritableType::Boolean, "true", 0),
            (WritableType::Boolean, "false", 1),
            (WritableType::Byte, "-3", -3),
            (WritableType::Float, "0.1", 1_036_831_949),
            (WritableType::Double, "0.1", -1_717_986_918),
            (WritableType::VLong, "1099511627781", 5),
            (WritableType::Null, "", 0),
        ];
        for (kind, key, hash) in known {
            assert_eq!(partitioner(kind).hash(key.as_bytes()), hash, "{kind:?}");
        }
    }

    #[test]
    fn doubles_sort_by_value() {
        let encoded = ["-Infinity", "-1.0E7", "-2.0", "-0.0", "0.0", "5.0E-4", "10.0", "Infinity", "NaN"].map(|key| {
            let mut bytes = Vec::new();
            FloatOrder.encode(key.as_bytes(), &mut bytes);
            bytes
        });
        assert!(encoded.is_sorted_by(|a, b| a < b));
    }
}
