//! The operations, each an [`Accumulator`](super::column::Accumulator).

mod bag;
mod count;
mod extreme;
mod moments;
mod ordered;
mod running;
mod sequence;

use super::column::{Column, Settings, column};
use super::operation::Function;

/// The column that computes an operation. A join has none, as it does not fold values.
pub fn column_for(settings: Settings<'_>) -> Option<Box<dyn Column + '_>> {
    Some(match settings.operation.function {
        Function::Count => column::<count::Count>(settings),
        Function::Sum => column::<running::Running<running::Sum>>(settings),
        Function::Min => column::<extreme::Min>(settings),
        Function::Max => column::<extreme::Max>(settings),
        Function::Mean => column::<moments::Mean>(settings),
        Function::Var | Function::Stddev => column::<moments::Spread>(settings),
        Function::Median | Function::Percentile(_) => column::<bag::Percentile>(settings),
        Function::Mode | Function::Distinct | Function::Unique => column::<bag::Texts>(settings),
        Function::First | Function::Last => column::<sequence::End>(settings),
        Function::List => column::<sequence::List>(settings),
        Function::Join(_) => return None,
    })
}
