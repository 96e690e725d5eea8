//! `--dry-run`: what a job would do.

use indicatif::BinaryBytes;

use super::Sharing;
use crate::job::Job;
use crate::job::exec::Destination;

impl Job {
    pub fn describe(&self) -> String {
        let plan = &self.plan;
        let mut rows = vec![("input format", plan.input.name.to_owned()), ("splits", plan.splits.len().to_string())];
        rows.extend(plan.splits.iter().enumerate().map(|(task, split)| ("", format!("map {task}: {split}"))));
        rows.extend(plan.steps.iter().map(|step| (step.role.name(), step.to_string())));
        rows.push(("map side", plan.map.to_string()));
        rows.push(("reducers", plan.reducers.to_string()));
        if let Some(sorting) = &plan.sorting {
            rows.push(("reduce side", plan.reduce.to_string()));
            rows.push(match sorting.sharing {
                Sharing::ByHash => ("partitioner", sorting.partitioning.to_string()),
                Sharing::ByRange => {
                    let groups = &sorting.partitioning;
                    ("partitioner", format!("a total order: sampled ranges, cut between the groups of {groups}"))
                }
            });
            rows.push(("order", sorting.ordering.to_string()));
            rows.push(("sort buffer", format!("{} for each map", BinaryBytes(sorting.spill.buffer as u64))));
        }
        let shipped = self.runtime.shipment.items.iter();
        rows.extend(shipped.map(|item| ("shipped", format!("{} as {}", item.source.display(), item.name.display()))));
        let codec = plan.output.codec().map(|codec| format!(", {}", codec.name())).unwrap_or_default();
        rows.push(("output format", format!("{}{codec}", plan.output.name)));
        rows.push(match &plan.destination {
            Destination::Folder { path, .. } => ("output", path.display().to_string()),
            Destination::Stdout => ("output", "standard output".to_owned()),
        });
        rows.push(match plan.limits.jobserver {
            Some(_) => ("slots", "as many as make's jobserver gives".to_owned()),
            None => ("slots", plan.limits.slots.to_string()),
        });
        rows.push(("memory", BinaryBytes(plan.limits.memory as u64).to_string()));
        let extras = &plan.spec.extras;
        if let Some(cache) = &extras.cache {
            rows.push(("cache", format!("{}, of up to {}", cache.folder.display(), BinaryBytes(cache.size))));
        }
        rows.extend(extras.show_stderr.then(|| ("stderr", "shown as the tasks write it".to_owned())));
        rows.extend(extras.report.iter().map(|path| ("report", path.display().to_string())));
        rows.iter().map(|(label, text)| format!("{label:14}{}\n", text.trim_end())).collect()
    }
}
