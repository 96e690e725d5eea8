//! Tests on a real HDFS and YARN. `make test-hadoop` starts these, and puts Hadoop's commands on `PATH`.

mod differences;
mod engine;
mod formats;
mod manual;
mod parts;
mod stages;

use crate::support::Sandbox;

/// A sandbox, and a folder on HDFS that its scripts know as `$H`.
struct Site {
    sandbox: Sandbox,
    /// Relative to the user's home on HDFS.
    folder: String,
}

impl Site {
    /// Copies the sandbox's `in` to `$H/in`.
    fn new(sandbox: Sandbox) -> Self {
        let folder = format!("test{}", sandbox.path("").file_name().unwrap().display());
        let site = Self { sandbox, folder };
        site.ok("mkdir $H; cp -r in $H; hadoop fs -put $H $H; rm -r $H");
        site
    }

    fn script(&self, script: &str) -> String {
        format!("H={}\n{script}", self.folder)
    }

    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.sandbox.ok(&self.script(script))
    }

    #[track_caller]
    fn fails(&self, script: &str, status: i32, phrases: &[&str]) {
        self.sandbox.fails(&self.script(script), status, phrases);
    }

    /// Checks that `job` fails, and that a task of it has said `advice`.
    #[track_caller]
    fn task_fails(&self, job: &str, advice: &str) {
        self.fails(&format!("{job} 2>&1 | tee log >&2"), 1, &["FAILED"]);
        let said = self.ok("id=$(grep -om1 'application_[0-9_]*' log)
                            cat \"$(dirname \"$(type -P mapred)\")\"/../logs/node*/$id/container_*/stderr");
        assert!(said.contains(advice), "no {advice:?} in:\n{said}");
    }

    /// Every path under `$H` but the input, on one line.
    fn written(&self) -> String {
        self.ok("hadoop fs -ls -R -C $H | cut -d/ -f2- | sed '/^in\\b/d' | paste -sd ' '").trim().to_owned()
    }
}

/// A counter's value in a job's log, where it comes after those of any single tasks.
#[track_caller]
fn counter(log: &str, name: &str) -> u64 {
    let value = log.lines().rev().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix('='));
    value.unwrap_or_else(|| panic!("no counter {name} in:\n{log}")).parse().unwrap()
}

/// `count` lines, each made from a seeded random number.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|_| line(random.u32(..) as usize) + "\n").collect()
}
