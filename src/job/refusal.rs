//! Why a job is not accepted.

use crate::error::Error;

/// Each kind of refusal is the exit status that Hadoop has for it.
#[derive(Clone, Copy, Debug)]
pub enum Refusal {
    Usage = 1,
    CacheFile = 2,
    Configuration = 3,
    Submission = 5,
}

impl Refusal {
    /// Makes `error` a refusal of this kind, unless it is a refusal already.
    pub fn because(self, error: Error) -> Error {
        match error {
            Error::Refused { .. } => error,
            cause => Error::Refused { status: self as u8, cause: Box::new(cause) },
        }
    }
}
