//! Why a part of a file cannot be read.

use std::cell::Cell;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::errors::ParquetError;

use crate::error::Error;

pub type Decoded<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    Damaged(String),
    /// A feature of the format that we lack, with the remedy.
    Unsupported(String),
    Io(io::Error),
}

#[cold]
pub fn damaged(cause: impl ToString) -> Fault {
    Fault::Damaged(cause.to_string())
}

#[cold]
pub fn cut_short() -> Fault {
    damaged("a page ends too soon")
}

impl Fault {
    pub fn at(self, place: String) -> Error {
        let problem = match self {
            Self::Damaged(cause) => {
                format!(
                    "this Parquet file is damaged ({}); copy or write it again",
                    cause.replace(char::is_control, "?")
                )
            }
            Self::Unsupported(problem) => problem,
            Self::Io(source) => return Error::Io { subject: place, source },
        };
        Error::Data { place, problem }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() { Self::Io(error) } else { damaged(error) }
    }
}

impl From<ParquetError> for Fault {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => {
                cause.downcast::<io::Error>().map_or_else(damaged, |error| (*error).into())
            }
            ParquetError::General(cause) | ParquetError::EOF(cause) | ParquetError::NYI(cause) => Self::Damaged(cause),
            other => damaged(other),
        }
    }
}

/// Calls the `parquet` crate, which panics at some kinds of damage.
pub fn guarded<T>(call: impl FnOnce() -> Result<T, ParquetError>) -> Decoded<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    IS_GUARDED.set(false);
    Ok(outcome.map_err(|_| damaged("its parts do not fit together"))??)
}
