//! What was typed, turned into ready objects; and what went wrong, turned into a message and a status.

mod aggregate;
pub mod combine;
pub mod hadoop;
pub mod manual;
pub mod map;
pub mod reduce;
pub mod run;
pub mod sort;
pub mod stage;

use std::process::ExitCode;

use crate::error::{Error, Result, tell};
use crate::os::limits;
use crate::os::pipe_mark::OutputPromise;

/// Reports the outcome of `tool`: 0 for success, 1 for failure and 2 for wrong usage.
pub fn exit(tool: &str, outcome: Result<()>) -> ExitCode {
    crate::os::cleanup::yield_to_signal();
    match outcome {
        Ok(()) | Err(Error::OutputClosed) => ExitCode::SUCCESS,
        Err(error) => {
            tell(format_args!("{tool}: {error}"));
            ExitCode::from(if matches!(error, Error::Usage(_)) { 2 } else { 1 })
        }
    }
}

/// The same for a tool whose output the next stage of a pipe relies on.
fn exit_after_writing(tool: &str, mut promise: OutputPromise, outcome: Result<()>) -> ExitCode {
    if matches!(outcome, Ok(()) | Err(Error::OutputClosed)) {
        promise.release();
    }
    exit(tool, outcome)
}

/// Prints the help that was asked for, or what is wrong with the command line.
fn exit_after_parsing(error: &clap::Error, mut promise: OutputPromise) -> ExitCode {
    if !error.use_stderr() {
        promise.release();
    }
    let _ = error.print();
    ExitCode::from(error.exit_code() as u8)
}

/// Parses a memory budget as GNU sort does: KiB unless it ends in `b`, `K`, `M`, `G`, `T` or `%` of memory.
/// One that `ulimit -v` has no room for is lowered.
pub fn parse_size(text: &str) -> Result<usize, String> {
    parse_size_in(text, 1 << 10).map(limits::budget)
}

/// Parses a size whose bare unit is the byte.
pub fn parse_bytes(text: &str) -> Result<usize, String> {
    parse_size_in(text, 1)
}

fn parse_size_in(text: &str, bare_unit: usize) -> Result<usize, String> {
    let (digits, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match suffix.to_ascii_uppercase().as_str() {
        "" => Some(bare_unit),
        "B" => Some(1),
        "%" => Some(limits::memory() / 100),
        other => ["K", "M", "G", "T", "P", "E"]
            .iter()
            .position(|unit| matches!(other.strip_prefix(unit), Some("" | "B" | "IB")))
            .map(|power| 1024usize.saturating_pow(power as u32 + 1)),
    };
    let size = digits.parse::<usize>().ok().zip(unit).map(|(count, unit)| count.saturating_mul(unit));
    size.ok_or_else(|| "expected a whole number with an optional b, K, M, G, T or %, such as 100M".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_the_suffixes_of_gnu_sort() {
        let sizes = ["5", "5b", "5k", "5M", "5GiB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [5 << 10, 5, 5 << 10, 5 << 20, 5 << 30]);
        assert!(["", "M", "1.5G", "5X", "-1"].iter().all(|text| parse_size(text).is_err()));
    }
}
