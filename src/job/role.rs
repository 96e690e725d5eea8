//! The part that a step plays in a job.

use super::Side;

/// Hadoop's mapper turns this off once its command has started, so a combiner can tell what it is.
pub const MAPPER_MARK: &str = "mapreduce.map.skip.proc-count.auto-incr";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Mapper,
    Combiner,
    Reducer,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mapper => "mapper",
            Self::Combiner => "combiner",
            Self::Reducer => "reducer",
        }
    }

    /// The property by which a command of a map task can tell its role.
    pub fn mark(self) -> Option<(&'static str, String)> {
        (self != Self::Reducer).then(|| (MAPPER_MARK, (self == Self::Mapper).to_string()))
    }

    /// The side of the tasks that run it.
    pub fn side(self) -> Side {
        if self == Self::Reducer { Side::Reduce } else { Side::Map }
    }

    /// The side whose properties, such as `stream.*`, apply. For a combiner that is the reduce side.
    pub(super) fn stream_side(self) -> &'static str {
        if self == Self::Mapper { "map" } else { "reduce" }
    }
}
