//! Compares neighbouring lines: for their order under `-c` and `-m`, and for what `-u` would drop.

use super::Sortable;
use super::shape::Shape;
use crate::error::{Error, Result, quoted};
use crate::key::Order;
use crate::key::gnu::LineOrder;
use crate::os::simd::append;
use crate::record::{Record, Sink};

/// Why the order is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Check,
    /// A repeated key is out of order too.
    CheckUnique,
    Merge,
}

/// Refuses the first record that is out of order.
pub struct OrderCheck<'a> {
    input: &'a dyn Sortable,
    purpose: Purpose,
    previous: Option<Vec<u8>>,
    pub found_disorder: bool,
}

impl<'a> OrderCheck<'a> {
    pub fn new(input: &'a dyn Sortable, purpose: Purpose) -> Self {
        Self { input, purpose, previous: None, found_disorder: false }
    }

    fn disorder(&self, record: &Record) -> String {
        let remedy = match self.purpose {
            Purpose::Merge => {
                " belongs before the line above it; -m needs inputs in this order, so leave it out to sort them"
            }
            _ => "",
        };
        format!("disorder: {}{remedy}", quoted(&self.input.line(record)))
    }
}

impl Sink for OrderCheck<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut previous = self.previous.as_deref();
        for (index, record) in records.iter().enumerate() {
            let order = previous.cmp(&Some(record.key));
            if order.is_gt() || order.is_eq() && self.purpose == Purpose::CheckUnique {
                self.found_disorder = true;
                return Err(Error::BadRecord { index, problem: self.disorder(record) });
            }
            previous = Some(record.key);
        }
        if let Some(last) = records.last() {
            let previous = self.previous.get_or_insert_default();
            previous.clear();
            append(previous, last.key);
        }
        Ok(())
    }
}

/// Refuses sorted lines that tie only because their numeric keys were read in part, such as `12a` and `12b`.
pub struct TieCheck<'a> {
    shape: &'a Shape,
    order: &'a LineOrder,
    /// The code and the line that `-u` keeps of the current run of ties.
    kept: Option<(Vec<u8>, Vec<u8>)>,
}

impl<'a> TieCheck<'a> {
    pub fn new(shape: &'a Shape, order: &'a LineOrder) -> Self {
        Self { shape, order, kept: None }
    }
}

impl Sink for TieCheck<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        let mut code = Vec::new();
        for record in records {
            let line = self.shape.line(record);
            code.clear();
            self.order.encode(&line, &mut code);
            match &self.kept {
                Some((kept_code, kept)) if *kept_code == code => {
                    self.order.false_tie([kept, &line]).map_or(Ok(()), |problem| Err(Error::Failed(problem)))?;
                }
                _ => self.kept = Some((code.clone(), line)),
            }
        }
        Ok(())
    }
}
