//! Memory stays within the budget, 30 MB and a small multiple of the largest record.

use std::thread;

use crate::support::{Sandbox, lacks};

const MB: usize = 1 << 20;
const OVERHEAD: usize = 30 * MB;
const BUDGET: usize = 16 * MB;
/// As `docs/stages.md` states it.
const MULTIPLE: usize = 5;

const STAGE: &str = "-S 16M --parallel 4";
const JOB: &str = "mr-run -q -input in -output - --memory 16M --slots 4";

/// Runs a command, and prints the most memory that it or one of its children has had, in KiB.
const MEASURE: &str = "import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)";

#[track_caller]
fn stay_within(bound: usize, input: String, commands: &[String]) {
    if lacks("python3", "the tests of memory") {
        return;
    }
    let sandbox = Sandbox::new().with("in", input).with("measure.py", MEASURE);
    let excess = |command: &String| {
        let peak = sandbox.ok(&format!("python3 measure.py {command}")).trim().parse::<usize>().unwrap() << 10;
        (peak > bound).then(|| format!("{command} took {} MB, not {}", peak / MB, bound / MB))
    };
    let excesses: Vec<_> = thread::scope(|scope| {
        let runs: Vec<_> = commands.iter().map(|command| scope.spawn(|| excess(command))).collect();
        runs.into_iter().filter_map(|run| run.join().unwrap()).collect()
    });
    assert!(excesses.is_empty(), "{excesses:#?}");
}

#[test]
fn an_input_beyond_the_budget_is_spilled() {
    let line = |number: usize| format!("{:0200}\t{number}\n", number * 7919 % 400_009);
    let commands = [
        format!("mr-sort {STAGE} in"),
        format!("mr-combine mean {STAGE} in"),
        format!("mr-reduce count,median {STAGE} in"),
        format!("{JOB} -mapper 'mr-map fields -v 2' -reducer 'mr-reduce sum'"),
    ];
    stay_within(BUDGET + OVERHEAD, (0..400_000).map(line).collect(), &commands);
}

#[test]
fn records_beyond_the_budget_do_not_add_up() {
    const RECORD: usize = 18 * MB;
    let line = |number: usize| format!("{}\t{}\n", number * 5 % 12, "x".repeat(RECORD));
    let commands = [
        format!("mr-map fields -v 2 {STAGE} in"),
        format!("mr-sort {STAGE} in"),
        format!("mr-reduce count {STAGE} in"),
        format!("{JOB} -D mapreduce.job.maps=6 -mapper cat -reducer cat"),
    ];
    stay_within(BUDGET + OVERHEAD + MULTIPLE * RECORD, (0..12).map(line).collect(), &commands);
}
