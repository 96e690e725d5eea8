//! The likely causes of a row or a header that is not what it should be, with their remedies.

use bstr::ByteSlice;
use itertools::Itertools;

use super::rows::{Quoting, Row};
use super::{Dialect, Syntax};
use crate::error::{Result, quoted};
use crate::map::{Options, Pass, Start};
use crate::record::blocks::Text;

pub const USUAL_SEPARATORS: &[u8] = b",;\t|";
pub const USE_CSV: &str = "the csv cutter understands quotes, and takes -d too";
pub const USE_COMMENT: &str = "--comment '#' drops the lines that start with #";
pub const ROW_NAMES: &str = "if the first column holds row names, name every column with --names";

pub fn keep_files_whole(options: &Options) -> String {
    let remedy = options.whole_files_remedy.map(|remedy| format!(" with {remedy}"));
    format!("keep each file in one split{}", remedy.unwrap_or_default())
}

/// `count` of a `noun`, as in "1 field" and "2 fields".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn suggest_separator(byte: u8) -> String {
    format!("the separator seems to be {}: add -d '{}'", quoted(&[byte]), byte.escape_ascii())
}

/// A hint at the usual separator that would cut `line` into most fields, if that is more than `fields`.
pub fn other_separator(syntax: &Syntax, line: &[u8], fields: usize) -> Option<String> {
    let is_other = |byte: &u8| match syntax.dialect {
        Dialect::Blanks => *byte != b'\t',
        _ => !syntax.separator().contains(byte),
    };
    let unquoted = line.split_str("\"").step_by(2).flatten().copied();
    let counts = unquoted.filter(|byte| USUAL_SEPARATORS.contains(byte) && is_other(byte)).counts();
    let (byte, count) = counts.into_iter().max_by_key(|&(byte, count)| (count, byte))?;
    (count >= fields).then(|| suggest_separator(byte))
}

/// Fails where quotes leave it unclear which lines are rows, as skipping could then lose any number of them.
pub fn check_quotes(pass: &Pass, text: &Text, row: Row) -> Result<()> {
    let bytes = &text.bytes[row.start..row.end];
    let options = &pass.mapper.options;
    let Quoting { multiline, stray, overrun: is_overrun, unclosed, .. } = row.quoting;
    let problem = if pass.start == Start::MidFile && (stray || is_overrun || unclosed) {
        format!("this split may start or end inside a quoted row, at {}; {}", quoted(bytes), keep_files_whole(options))
    } else if unclosed && options.whole_files_remedy.is_some() {
        format!(
            "a quote in {} is not closed within this split; close it, or {}",
            quoted(bytes),
            keep_files_whole(options)
        )
    } else if unclosed {
        let remedy = suggest_escape(bytes).unwrap_or("close it, or add --quote '' if quotes are ordinary characters");
        format!("a quote in {} is never closed; {remedy}", quoted(bytes))
    } else if is_overrun && multiline {
        overrun(bytes)
    } else {
        return Ok(());
    };
    Err(text.error_at(row.start, problem))
}

fn suggest_escape(row: &[u8]) -> Option<&'static str> {
    row.contains_str("\\\"").then_some("if a backslash escapes quotes, add --escape '\\'")
}

/// The problem with a row in which a field goes on after its closing quote.
pub fn overrun(row: &[u8]) -> String {
    let separator = b";\t|".iter().find(|&&byte| row.contains_str([b'"', byte]));
    let remedy = match separator {
        Some(&byte) => suggest_separator(byte),
        None => suggest_escape(row).unwrap_or("a quote within quotes must be doubled").to_owned(),
    };
    format!("text follows a closing quote in {}; {remedy}", quoted(row))
}
