//! Reading and writing Parquet. `scripts/test-parquet` has pyarrow and DuckDB write the samples, and `rows.json`.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::support::{Sandbox, project};

fn samples() -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(project().join("fixtures/parquet")).unwrap().map(Result::unwrap);
    let files = entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap()));
    files.filter(|(name, _)| name.ends_with(".parquet")).sorted().collect()
}

fn with_sample() -> Sandbox {
    Sandbox::new().with("s.parquet", fs::read(project().join("fixtures/parquet/pyarrow-gzip.parquet")).unwrap())
}

/// Whether `20` is written `20.0` makes no difference.
fn by_value(json: Value) -> Value {
    match json {
        Value::Number(number) if number.as_f64().is_some_and(|it| it.abs() < 1e15) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(by_value).collect(),
        Value::Object(members) => members.into_iter().map(|(name, value)| (name, by_value(value))).collect(),
        other => other,
    }
}

fn rows_of(lines: &str) -> Value {
    by_value(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect())
}

#[test]
fn the_files_of_other_writers_give_their_rows_and_so_do_our_copies() {
    let expected =
        by_value(serde_json::from_slice(&fs::read(project().join("fixtures/parquet/rows.json")).unwrap()).unwrap());
    for (name, bytes) in samples() {
        let sandbox = Sandbox::new().with(&name, bytes);
        assert_eq!(rows_of(&sandbox.ok(&format!("mr-map parquet --to json {name}"))), expected, "{name}");
        let copied = sandbox.ok(&format!("mr-map parquet --to parquet <{name} | gzip | mr-map parquet --to json"));
        assert_eq!(rows_of(&copied), expected, "{name}");
    }
}

#[test]
fn expressions_give_what_they_give_for_the_same_rows_in_json() {
    let sandbox = with_sample();
    sandbox.ok("mr-map parquet --to json s.parquet >s.jsonl");
    for list in [
        "id,point.name,point.x+1,point",
        "tags[0],tags[-1],len(tags),len(point)",
        "id,tags[]",
        "route[].name,grid[0][0]",
        r#"counts["NA"] as n,month(instant),money*2"#,
    ] {
        let [ours, expected] = [["parquet", "s.parquet"], ["json", "s.jsonl"]]
            .map(|[cutter, file]| sandbox.ok(&format!("mr-map {cutter} -v '{list}' --to json {file}")));
        assert_eq!(ours, expected, "{list}");
    }
    sandbox.fails("mr-map parquet -k prize s.parquet", 1, &["s.parquet", "did you mean \"price\""]);
    sandbox.fails("mr-map parquet -k point.z s.parquet", 1, &["point.z"]);
    sandbox.fails("mr-map parquet -k 20 s.parquet", 1, &["no field $20"]);
}

/// Three row groups, the first of which has enough rows to be shared among threads.
fn with_large_file() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 300000 | awk '{ print $1 \"\\t\" ($1 % 7 ? \"k\" $1 % 5 : \"\") }' >rows
        head -c 9000000 /dev/zero | tr '\\0' x | fold -w 90000 | awk '{ print NR \"\\t\" $0 }' | sed p >>rows
        mr-map fields -v '$1+0 as n,$2 as k' rows -o large.parquet");
    sandbox
}

#[test]
fn threads_and_tasks_read_each_row_once_and_in_order() {
    let sandbox = with_large_file();
    sandbox.ok("mr-map parquet -k n -v k --parallel 3 large.parquet | cmp - rows
        mr-map parquet --parallel 1 large.parquet -o again.parquet
        cmp large.parquet again.parquet");
    let expected = sandbox.ok("mr-map fields -k 'len($2)' -v 1 rows | mr-reduce count,sum");
    for how in ["", "-D mapreduce.task.io.sort.mb=10", "--no-fuse"] {
        let job = format!(
            "mr-run -D mapreduce.job.maps=5 {how} -input large.parquet -output - \
             -mapper 'mr-map parquet -k len(k) -v n' -reducer 'mr-reduce count,sum'"
        );
        assert_eq!(sandbox.ok(&job), expected, "{how}");
    }
    assert_eq!(sandbox.leftovers(), [] as [std::path::PathBuf; 0]);
}

/// `MUTATIONS=N` tries that many for each sample.
#[test]
fn damage_is_an_error_and_neither_a_panic_nor_a_large_allocation() {
    let rounds = std::env::var("MUTATIONS").map_or(40, |rounds| rounds.parse().unwrap());
    let (mut random, sandbox, mut refused) = (fastrand::Rng::with_seed(1), Sandbox::new(), 0);
    for ((name, intact), round) in samples().iter().cartesian_product(0..rounds) {
        let mut bytes = intact.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len() - 6);
            match random.u8(..8) {
                0 => drop(bytes.remove(at)),
                1 => bytes[at..at + 5].copy_from_slice(b"\xfe\xff\xff\xff\x07"),
                2 => bytes[at..at + 4].fill(0),
                3 | 4 => bytes[at] = random.u8(..),
                _ => bytes[at] ^= 1 << random.u8(..8),
            }
        }
        fs::write(sandbox.path("d.parquet"), bytes).unwrap();
        let outcome =
            sandbox.run("ulimit -v 400000; timeout 60 mr-map parquet --parallel 1 --to csv d.parquet >/dev/null");
        let is_refused = outcome.status == 1 && outcome.stderr.starts_with("mr-map: d.parquet");
        assert!(is_refused || outcome.status == 0, "{name}, round {round}: {outcome:?}");
        refused += usize::from(is_refused);
    }
    assert!(refused > 2 * rounds, "only {refused} were refused");
}
