//! Decides how a job will run. Nothing here looks at a file, and a plan never changes once it is made.
//!
//! [`plan`] settles what holds on every engine: our stages, the properties that they need, and each way in which a
//! cluster would differ. [`LocalPlan`] adds the splits and strategies for this machine, and [`Submission`] spells the
//! plan for `mapred streaming`.

mod cluster;
mod describe;
mod extras;
mod limits;
mod local;
mod sorting;
mod stages;
mod step;
mod steps;
mod strategy;
mod submission;
#[cfg(test)]
mod tests;

pub use cluster::{Difference, Repair};
pub use extras::check_extras_for_cluster;
pub use limits::{Limits, check_counts};
pub use local::{LocalPlan, Survey};
pub use sorting::{Sharing, Sorting};
pub use stages::{OwnStages, in_command};
pub use step::{Step, Steps, Work};
pub use strategy::{MapStrategy, ReduceStrategy};
pub use submission::{PassedOn, Submission};

use super::{JobSpec, StepSpec};
use crate::error::Result;
use crate::hadoop::settings::url_encode;
use crate::hadoop::{Properties, Role};
use crate::stage::StageSpec;

#[derive(Clone, Debug)]
pub struct Plan {
    pub spec: JobSpec,
    /// The properties that our stages need, and that the job has not stated.
    pub implied: Properties,
    /// All that the tasks see: what was stated, what is implied, and the commands and formats.
    pub properties: Properties,
    pub stages: OwnStages,
    pub differences: Vec<Difference>,
}

/// `stages` are those of the job's commands that are ours. Pairings that would give a wrong answer are refused.
pub fn plan(spec: JobSpec, stages: Vec<(Role, StageSpec)>) -> Result<Plan> {
    extras::check_extras(&spec)?;
    let (stages, implied) = stages::bind(&spec, stages)?;
    let properties = task_properties(&spec, &implied);
    let differences = cluster::differences(&spec, &implied, &properties, &stages)?;
    Ok(Plan { spec, implied, properties, stages, differences })
}

fn task_properties(spec: &JobSpec, implied: &Properties) -> Properties {
    let mut properties = spec.properties.clone();
    properties.set_all(implied.stated());
    properties.drop_empty();
    for role in Role::ALL {
        if let Some(StepSpec::Command(command)) = spec.step(role) {
            properties.set(role.command_property(), url_encode(&command));
        }
    }
    for (end, class, default) in [("input", &spec.input_format, "Input"), ("output", &spec.output_format, "Output")] {
        let default = || format!("org.apache.hadoop.mapred.Text{default}Format");
        properties.set(&format!("mapred.{end}.format.class"), class.clone().unwrap_or_else(default));
    }
    properties
}
