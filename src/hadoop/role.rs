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
    pub const ALL: [Self; 3] = [Self::Mapper, Self::Combiner, Self::Reducer];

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
    pub fn stream_side(self) -> Side {
        if self == Self::Mapper { Side::Map } else { Side::Reduce }
    }

    /// The property that holds its command, URL-encoded.
    pub fn command_property(self) -> &'static str {
        match self {
            Self::Mapper => "stream.map.streamprocessor",
            Self::Combiner => "stream.combine.streamprocessor",
            Self::Reducer => "stream.reduce.streamprocessor",
        }
    }
}
