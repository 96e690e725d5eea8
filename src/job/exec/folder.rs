//! The folder and the environment that a task's commands run in.

use std::fs;

use super::attempt::Attempt;
use crate::child::Surroundings;
use crate::error::{About, Result};
use crate::hadoop::Role;
use crate::hadoop::environment::variable_name;
use crate::os::folder::remove_tree;

/// It holds `tmp` and a link to each shipped file. It is removed when this is dropped, unless the job keeps it.
pub struct TaskFolder {
    surroundings: Surroundings,
    is_kept: bool,
}

impl Attempt<'_> {
    pub(super) fn new_folder(&self, name: &str) -> Result<TaskFolder> {
        let runtime = &self.job.runtime;
        let folder = self.scratch.within(name).folder(0)?;
        fs::create_dir(folder.join("tmp")).and_then(|()| self.shipped.link_into(&folder)).about(folder.display())?;
        let variables = runtime.environment.of_task(self.id.side, &self.properties, &self.own_properties, &folder)?;
        Ok(TaskFolder { surroundings: Surroundings { folder, variables }, is_kept: runtime.options.keep_scratch })
    }
}

impl TaskFolder {
    pub fn never_kept(mut self) -> Self {
        self.is_kept = false;
        self
    }

    pub fn surroundings(&self, role: Role) -> Surroundings {
        let mut surroundings = self.surroundings.clone();
        surroundings.variables.extend(role.mark().map(|(name, value)| (variable_name(name).into(), value.into())));
        surroundings
    }
}

impl Drop for TaskFolder {
    fn drop(&mut self) {
        if !self.is_kept {
            remove_tree(&self.surroundings.folder);
        }
    }
}
