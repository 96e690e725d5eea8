//! Tells a user who has named a field that no line has which separator the lines seem to use.

use bstr::ByteSlice;

use crate::error::quoted;

/// The common separators, each with the option that chooses it. Those that ordinary text holds come last.
const COMMON: [(&str, &str); 5] =
    [("\x01", r"-t '\001'"), ("\t", r"-t '\t'"), (";", "-t ';'"), ("|", "-t '|'"), (",", "-t ,")];

/// The `-t` option for a common separator that `line` holds, other than the one `in_use`.
pub fn suggest(line: &[u8], in_use: &[u8]) -> Option<&'static str> {
    let is_candidate = |separator: &str| separator.as_bytes() != in_use && line.contains_str(separator);
    COMMON.into_iter().find(|(separator, _)| is_candidate(separator)).map(|(_, option)| option)
}

/// `separator` as a message calls it.
pub fn name(separator: &[u8]) -> String {
    if separator == b"\t" { "a tab".to_owned() } else { quoted(separator) }
}
