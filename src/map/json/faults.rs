//! What to say about text that is not JSON.

use bstr::ByteSlice;

use super::framing::{Framing, Records};
use super::scan::Fault;
use crate::error::{Error, Result, quoted};
use crate::map::Start;
use crate::map::emit::Emitter;
use crate::map::table::keep_files_whole;

/// Rejects the bad record at `start`, and goes on to the next.
#[cold]
pub fn reject(emitter: &mut Emitter, records: &mut Records, start: usize, mut fault: Fault) -> Result<()> {
    let (pass, text) = (emitter.pass, emitter.text);
    let line_end = records.line_end_after(start);
    let is_inner_line =
        matches!(text.bytes[start], b'}' | b']') || text.bytes[start] == b'"' && start > records.position;
    let remedy = keep_files_whole(&pass.mapper.options);
    if pass.start == Start::MidFile && is_inner_line {
        let problem = "this split starts within a JSON value that spans lines";
        return Err(text.error_at(start, format!("{problem}; {remedy}")));
    }
    let spans_lines = records.framing == Framing::Array || records.spans_lines(start, fault);
    let is_cut_off = spans_lines && fault.at >= text.bytes.len();
    if records.skip(start, fault).is_err() || is_cut_off && pass.mapper.options.whole_files_remedy.is_some() {
        return Err(stop(emitter, records, fault));
    }
    if !spans_lines && fault.at > line_end {
        fault = Fault { at: line_end, expected: &"the rest of the object" };
    }
    let hint = if pass.start == Start::MidFile { format!("; if it is an array, {remedy}") } else { String::new() };
    emitter.reject(fault.at.min(text.bytes.trim_end().len().max(start)), || describe(records, fault) + &hint)
}

/// The error for a fault after which no record can be found.
#[cold]
pub fn stop(emitter: &Emitter, records: &Records, fault: Fault) -> Error {
    let (options, text) = (&emitter.pass.mapper.options, emitter.text);
    let may_be_split = fault.at >= text.bytes.len() && options.whole_files_remedy.is_some();
    let hint =
        if may_be_split { format!("; if a job has split it, {}", keep_files_whole(options)) } else { String::new() };
    text.error_at(fault.at.min(text.bytes.trim_end().len()), describe(records, fault) + &hint)
}

fn describe(records: &Records, Fault { at, expected }: Fault) -> String {
    let text = records.scanner.text;
    let at = at.min(text.len());
    let start = text[..at].rfind_byte(records.line_end().byte()).map(|end| end + 1);
    let line = records.line_end().trim(&text[start.unwrap_or(0)..records.line_end_after(at)]);
    let column = (at - start.unwrap_or(0)).min(line.len());
    let found = if column < line.len() { quoted(&line[column..]) } else { "the end of the line".to_owned() };
    let cause = match line.trim_ascii() {
        bytes if bytes.contains(&0) => "if the file is UTF-16 without a byte-order mark, add --encoding utf-16le",
        _ if column == line.len() && at == text.len() => "the input is cut off",
        _ if column == line.len() => "the line is cut off",
        _ => "the records must be objects, each starting a line or all in one array",
    };
    // An array may be one line, of which this text is only a piece.
    if records.framing == Framing::Array && start.is_none() || line.is_empty() {
        return format!("bad JSON: expected {expected}, found {found}; {cause}");
    }
    format!("bad JSON at column {} of {}: expected {expected}, found {found}; {cause}", column + 1, quoted(line))
}
