//! Hadoop Streaming's jobs.
//!
//! ```text
//! JobSpec -> survey -> plan() -> Plan -+-> LocalPlan -> exec (or --dry-run prints it, or check varies it)
//!                                      `-> Submission -> submit (or --dry-run prints it)
//! ```
//!
//! Only `survey`, `exec` and `submit` touch the machine. Everything in `plan` is a pure function of what they give it.

pub mod check;
pub mod exec;
pub mod input;
pub mod output;
pub mod plan;
mod refusal;
pub mod report;
mod spec;
pub mod submit;
pub mod survey;

pub use exec::Job;
pub use refusal::Refusal;
use spec::format_class;
pub use spec::{CacheSpec, Extras, Fusion, JobSpec, LocalOptions, StepSpec};
