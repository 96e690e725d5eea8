//! Operations over the values of each key: the work of `mr-combine` and `mr-reduce`.
//!
//! ```text
//! mr-combine   records -> Combiner (group table) -> partial states
//! mr-reduce    records -> Combiner, while it helps -> shuffle -> Reducer (neighbours) -> results
//! ```
//!
//! Both parse values with a [`reader::ValueReader`], give each group a number, and add the values to one
//! [`column::Column`] for each operation. They differ in how they find a record's group, and in the last step.
//! A group table first gathers numbers in [`subtotals::Subtotals`] and [`lists::Lists`].

mod buffer;
mod column;
mod combine;
mod derive;
mod groups;
mod join;
mod lists;
mod operation;
mod ops;
mod partial;
mod presence;
mod reader;
mod reduce;
mod reduction;
mod states;
mod subtotals;
mod top;
mod values;

pub use operation::{Function, Operation, Operations};
pub use presence::LinesOf;
pub use reduction::Reduction;

use crate::record::context::BadData;
use crate::record::{Context, Sink};

/// What is to be computed, and how values are to be read.
#[derive(Clone, Debug)]
pub struct Aggregation {
    pub operations: Operations,
    pub separator: Vec<u8>,
    /// The user has said where the key ends, so several value fields are no oversight.
    pub key_is_stated: bool,
    pub list_separator: Vec<u8>,
    /// All records form one group.
    pub total: bool,
    pub bad_data: BadData,
    /// An input in which no line has a value is no mistake.
    pub lenient: bool,
}

impl Aggregation {
    /// A sink that writes records to `output` on which the reducer gives the same results.
    pub fn combiner<'a>(&'a self, memory: usize, context: &Context, output: Box<dyn Sink + 'a>) -> Box<dyn Sink + 'a> {
        Box::new(combine::Combiner::new(self, partial::Audience::Anyone, memory, context, output))
    }
}
