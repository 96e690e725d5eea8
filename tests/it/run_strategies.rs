//! Random jobs give one answer, as a pipe and under every strategy that a plan can choose.

use std::collections::BTreeSet;

use fastrand::Rng;
use itertools::Itertools;

use crate::support::Sandbox;

const JOBS: u64 = 16;

/// Options that leave a job's answer alone, but change how it is run.
const STRATEGIES: [&str; 6] = [
    "",
    "--memory 64K",
    "-D mapreduce.map.failures.maxpercent=1",
    "-D io.sort.mb=1 -D io.sort.spill.percent=0.02 -D io.sort.factor=2",
    "-D io.sort.mb=1 -D io.sort.spill.percent=0.05 --no-fuse",
    "--no-fuse",
];

struct Job {
    sandbox: Sandbox,
    mapper: String,
    combiner: Option<String>,
    /// A map-only job has none.
    reducer: Option<String>,
    /// What a stage in a pipe must be told of the mapper's lines.
    cut: String,
    options: String,
}

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Two keys and a number, some of them empty or missing. Some numbers are bad if `bad` is.
fn rows(random: &mut Rng, bad: &str) -> Vec<[String; 3]> {
    let odd = ["", "é", "a b", "NA", "x,y", "10", "9", "%mr1", "a\rb", "say \"so\""];
    let spread = [2, 40, 3000][random.usize(..3)];
    let count = [1, 30, 2500][random.usize(..3)];
    let mut row = |index| {
        let key =
            if random.u8(..8) == 0 { pick(random, &odd).to_owned() } else { format!("k{}", random.u32(..spread)) };
        let number = match random.u8(..20) {
            0 if index > 0 => pick(random, &["", "NA", "-", bad]).to_owned(),
            _ => format!("{}.{}", random.i32(-50..50), random.u8(..3)),
        };
        [key, pick(random, &["x", "y", "ü"]).to_owned(), number]
    };
    (0..count).map(&mut row).collect()
}

fn text(cutter: &str, rows: &[[String; 3]], line_end: &str) -> String {
    let line = |[a, b, n]: &[String; 3]| match cutter {
        "csv" => format!("\"{}\",{b},{n}", a.replace('"', "\"\"").replace(' ', "\n")),
        "json" => serde_json::json!({"a": a, "b": b, "n": n}).to_string(),
        _ => format!("{a}\t{b}\t{n}"),
    };
    let header = (cutter == "csv").then(|| "a,b,n".to_owned());
    header.into_iter().chain(rows.iter().map(line)).map(|line| line + line_end).collect()
}

impl Job {
    fn random(random: &mut Rng) -> Self {
        let cutter = pick(random, &["csv", "json", "fields --names a,b,n"]);
        let skip = pick(random, &["", "", " --skip-bad"]);
        let mut sandbox = Sandbox::new();
        for file in 0..random.u8(1..4) {
            let rows = rows(random, if skip.is_empty() { "NULL" } else { "oops" });
            let text = text(cutter, &rows, pick(random, &["\n", "\r\n"]));
            sandbox = sandbox.with(&format!("in/{file}"), pick(random, &["", "\u{feff}"]).to_owned() + &text);
            sandbox.ok(&format!("{} in/{file}", pick(random, &["true", "true", "gzip"])));
        }

        let keys = pick(random, &["a", "b", "a,b"]);
        let separator = pick(random, &["", "", " -t :"]);
        let operations =
            pick(random, &["sum", "max", "count,mean", "var,min", "median,distinct", "first,last,list", "mode,unique"]);
        let reducers = [0, 1, 1, 2, 3, 3][random.usize(..6)];
        let ending =
            if reducers == 1 && operations.len() == 3 { pick(random, &["", " --top 5", " --total"]) } else { "" };
        let order = pick(random, &["", "", "-r", "-k1,1n"]);
        let mut options = format!("-numReduceTasks {reducers} -D mapreduce.job.maps={}", random.u8(1..5));
        if !order.is_empty() {
            options += " -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator";
            options += &format!(" -D mapreduce.partition.keycomparator.options={order}");
        }
        Self {
            sandbox,
            mapper: format!("mr-map {cutter} -k {keys} -v n{separator}"),
            combiner: (reducers > 0 && random.u8(..3) > 0).then(|| format!("mr-combine {operations}{skip}")),
            reducer: (reducers > 0).then(|| format!("mr-reduce {operations}{skip}{ending}")),
            cut: format!("--key-fields {}{separator}", keys.split(',').count()),
            options,
        }
    }

    /// The stages as a pipe, each with `tuning`.
    fn pipe(&self, tuning: &str) -> String {
        let later = self.combiner.iter().chain(&self.reducer).map(|stage| format!(" | {stage} {} {tuning}", self.cut));
        format!("{} {tuning} in{}", self.mapper, later.format(""))
    }

    fn arguments(&self) -> String {
        let later = [("-combiner", &self.combiner), ("-reducer", &self.reducer)];
        let later = later.iter().filter_map(|(option, stage)| Some(format!("{option} '{}'", stage.as_ref()?)));
        format!("-input in -mapper '{}' {} {}", self.mapper, later.format(" "), self.options)
    }

    /// Runs the job in every way, and returns the kinds of map side that its plans had.
    fn check(&self, random: &mut Rng) -> Vec<String> {
        let (sandbox, job) = (&self.sandbox, self.arguments());
        let piped = sandbox.ok(&self.pipe(""));
        assert_eq!(sandbox.ok(&self.pipe("--parallel 3 -S 16K")), piped, "{}", self.pipe(""));

        let (mut map_sides, mut first_log) = (Vec::new(), None);
        for (number, strategy) in STRATEGIES.iter().enumerate() {
            let run = format!("mr-run {job} {strategy} --slots {} -output {number}", random.u8(1..4));
            let plan = sandbox.ok(&format!("{run} --dry-run | sed -n 's/^map side *//p'"));
            map_sides.extend(plan.trim().split(',').next().map(str::to_owned));
            let log = sandbox.ok(&format!("{run} 2>&1; diff -r 0 {number}"));
            assert_eq!(stable_counters(&log), stable_counters(first_log.get_or_insert_with(|| log.clone())), "{run}");
        }
        assert_eq!(records(&sandbox.ok("cat 0/part-*")), records(&piped), "{job}");

        // The command that a cluster would be given, run here with every stage as a process of its own.
        let submitted = sandbox.ok(&format!("mr-run --engine hadoop --dry-run {job} -output submitted"));
        let arguments = &submitted[submitted.find(" -D ").unwrap()..];
        sandbox.ok(&format!("mr-run -q --no-fuse {arguments} diff -r 0 submitted"));
        assert!(sandbox.leftovers().is_empty());
        map_sides
    }
}

/// A part file gives a line without a value a separator, which a pipe does not.
fn records(output: &str) -> Vec<&str> {
    output.split_terminator('\n').map(|line| line.trim_end_matches(['\t', ':'])).sorted().collect()
}

/// The lines of a log's counters that may not depend on how stages run.
fn stable_counters(log: &str) -> Vec<&str> {
    let names = ["Launched", "Map input", "Map output", "Reduce output", "Bytes Written"];
    log.lines().filter(|line| names.iter().any(|name| line.trim_start().starts_with(name))).collect()
}

/// `FIRST_JOB=N` tries other jobs.
#[test]
fn every_strategy_gives_one_answer() {
    let first = std::env::var("FIRST_JOB").map_or(0, |seed| seed.parse().unwrap());
    let check = |seed| {
        let mut random = Rng::with_seed(seed);
        println!("job {seed}");
        Job::random(&mut random).check(&mut random)
    };
    let map_sides: BTreeSet<_> = (first..first + JOBS).flat_map(check).collect();
    assert_eq!(map_sides.len(), 4, "a strategy was never chosen: {map_sides:?}");
}
