//! What we know of Hadoop: its settings and names, a task's environment, its library of classes, and its commands.

pub mod cluster;
pub mod environment;
mod hdfs;
mod id;
pub mod library;
mod location;
mod names;
mod paths;
mod properties;
mod role;
pub mod settings;
pub mod shell;
pub mod site;
mod task;

pub use hdfs::Hdfs;
pub use id::{AttemptId, JobId, Side};
pub use location::{Location, Mount, Volume};
pub use paths::{Paths, normal, scheme};
pub use properties::Properties;
pub use role::Role;
pub use settings::Settings;
pub use task::Task;
