//! Notices when no line has a value, which nearly always means that the lines use another separator.
//!
//! A line without a separator is not the same as one with an empty value here: a column may well be empty
//! throughout. The shuffle and a combiner write both alike, so the check is made where lines are first cut.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;

use super::Aggregation;
use crate::decimal::Decimal;
use crate::error::quoted;
use crate::key::separator;
use crate::record::{Context, Forward, Record, Relay, tap};

/// Whose lines are watched. A job judges these apart, since its shuffle gives every line a separator.
#[derive(Clone, Copy, Debug)]
pub enum LinesOf {
    Stage,
    Mapper,
}

impl Aggregation {
    /// Whether an input without any value is a mistake.
    pub fn needs_values(&self) -> bool {
        !self.lenient && self.operations.read_values()
    }

    /// Passes on `records`, a source or a sink of lines that were just cut, and notes whether any has a value.
    pub fn watch_values<'a, T>(
        &'a self,
        records: T,
        lines: LinesOf,
        context: &'a Context,
    ) -> Relay<T, impl Forward + use<'a, T>> {
        let subject = match lines {
            LinesOf::Stage => format!("a value for {}", self.operations),
            LinesOf::Mapper => "a value in the mapper's output".to_owned(),
        };
        let is_settled = AtomicBool::new(!self.needs_values());
        tap(records, move |records| {
            if is_settled.load(Relaxed) {
                return Ok(());
            }
            if records.iter().any(had_separator) {
                context.evidence().found(&subject);
                is_settled.store(true, Relaxed);
            } else if let Some(record) = records.first() {
                context.evidence().missed(&subject, || self.no_value(record.key));
            }
            Ok(())
        })
    }

    /// The message for an input of lines like `line`.
    fn no_value(&self, line: &[u8]) -> String {
        let remedy = if line.contains_str(&self.separator) {
            "choose fewer --key-fields".to_owned()
        } else if let Some(option) = separator::suggest(line, &self.separator) {
            format!("if that is another separator, add {option}")
        } else if self.total || Decimal::parse(line).is_ok() {
            "`mr-map lines -v line` makes each line a value, and -t names another separator".to_owned()
        } else if line.contains(&b' ') {
            "add -t ' ', or cut at runs of blanks with `mr-map fields -w`".to_owned()
        } else {
            "the operation count needs no value, and -t names another separator".to_owned()
        };
        format!(
            "no line has a value for {}: a value follows the key and {}, but all of {} is the key; {remedy} \
             (--lenient accepts such input)",
            self.operations,
            separator::name(&self.separator),
            quoted(line)
        )
    }
}

/// A line without a separator is all key, and its empty value starts where the key ends.
fn had_separator(record: &Record) -> bool {
    !record.value.is_empty() || record.value.as_ptr() != record.key.as_ptr_range().end
}
