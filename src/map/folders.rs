//! The columns that folders named `name=value` give to the files within them, as Hive and Spark write them.

use std::path::Path;

use crate::io::listing::partition;

/// How Hive spells the value null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// The name and value of each folder above the file at `path`, from the outermost. Of two with one name, the inner counts.
pub fn columns(path: &Path) -> Vec<(Vec<u8>, Vec<u8>)> {
    let mut columns: Vec<(Vec<u8>, Vec<u8>)> = Vec::new();
    for (name, value) in path.parent().into_iter().flatten().filter_map(partition) {
        let name = unescape(name);
        columns.retain(|(outer, _)| *outer != name);
        columns.push((name, if value == NULL { Vec::new() } else { unescape(value) }));
    }
    columns
}

/// Decodes each `%2F` and its like. Any other `%` is itself.
fn unescape(mut text: &[u8]) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    let mut decoded = Vec::new();
    while let [first, rest @ ..] = text {
        let (byte, length) = match (first, rest.first().and_then(digit), rest.get(1).and_then(digit)) {
            (b'%', Some(high), Some(low)) => (high << 4 | low, 3),
            _ => (*first, 1),
        };
        decoded.push(byte);
        text = &text[length..];
    }
    decoded
}
