//! The operations, each an [`Accumulator`](super::column::Accumulator).

mod bag;
mod count;
mod extreme;
mod moments;
mod ordered;
mod percentile;
mod sequence;
mod sum;
mod texts;

pub use self::texts::Tally;
use super::column::{Column, Settings, column};
use super::operation::Function;

/// The column that computes an operation. A join has none, as it does not fold values.
pub fn column_for(settings: Settings<'_>) -> Option<Box<dyn Column + '_>> {
    Some(match settings.operation.function {
        Function::Count => column::<count::Count>(settings),
        Function::Sum => column::<sum::Sum>(settings),
        Function::Min => column::<extreme::Min>(settings),
        Function::Max => column::<extreme::Max>(settings),
        Function::Mean => column::<moments::Mean>(settings),
        Function::Var | Function::Stddev => column::<moments::Spread>(settings),
        Function::Median | Function::Percentile(_) => column::<percentile::Percentile>(settings),
        Function::Mode | Function::Distinct | Function::Unique => column::<texts::Texts>(settings),
        Function::First | Function::Last => column::<sequence::End>(settings),
        Function::List => column::<sequence::List>(settings),
        Function::Join(_) => return None,
    })
}

/// The bytes that a vector holds, with what the allocator adds to a small block.
#[inline(always)]
fn allocated<T>(items: &Vec<T>) -> usize {
    if items.capacity() == 0 { 0 } else { size_of::<T>() * items.capacity() + 24 }
}
