//! The pages of the manual that have examples for a cluster.

use crate::docs::{Machine, faults, pages};
use crate::support::Sandbox;

#[test]
#[ignore = "needs Hadoop"]
fn the_docs_show_what_their_commands_print() {
    Sandbox::new().ok("hadoop fs -mkdir -p .");
    for (path, page) in pages().iter().filter(|(_, page)| page.contains("```console cluster")) {
        let faults = faults(&path.display().to_string(), page, Machine::WithCluster);
        assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    }
}
