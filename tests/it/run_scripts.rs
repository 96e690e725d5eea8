//! Developing a job of one's own scripts: the cache, parallel reducers, total order and reports.
//! `fixtures/cases/scripts.cases` has the single cases.

use itertools::Itertools;
use serde_json::Value;

use crate::support::Sandbox;

const KEY_FIELDS: &str = "-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
                          -partitioner KeyFieldBasedPartitioner";
const COMPARATOR: &str = "-D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator \
                          -D mapreduce.partition.keycomparator.options";

/// For each run of equal first fields, its length and a checksum that depends on the order of its lines.
const REDUCER: &str = r#"BEGIN { FS = OFS = "\t" }
    NR > 1 && $1 "" != key { print key, count, sum; count = sum = 0 }
    { key = $1 ""; count++; sum = (sum * 31 + $2 * 7 + $3) % 1000003 }
    END { if (NR) print key, count, sum }"#;

/// Lines of a key and two numbers. The first keys are far more common than the others.
fn random_lines(rng: &mut fastrand::Rng) -> String {
    let keys = *rng.choice(&[1, 3, 50, 5000]).unwrap();
    let count = *rng.choice(&[0, 1, 40, 3000, 15_000]).unwrap();
    let line = |_| {
        let key = (rng.f64().powi(3) * f64::from(keys)) as u32;
        format!("{key}{}\t{}\t{}\n", "x".repeat(key as usize % 7 * 9), rng.u8(..), rng.u16(..))
    };
    (0..count).map(line).collect()
}

#[test]
fn cached_parallel_and_plain_runs_give_the_same_bytes() {
    for seed in 0..12 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut sandbox = Sandbox::new().with("r.awk", REDUCER);
        for file in ["in/a", "in/b", "in/c"] {
            sandbox = sandbox.with(file, random_lines(&mut rng));
        }
        let choices: [&[&str]; 7] = [
            &["", KEY_FIELDS, &format!("{KEY_FIELDS} {COMPARATOR}='-k1,1r -k2,2n'"), &format!("{COMPARATOR}=-nr")],
            &["", "", "-combiner cat", "-combiner uniq"],
            &["", "-numReduceTasks 3", "-numReduceTasks 4 --total-order"],
            &["", "-D mapreduce.job.maps=7"],
            &["", "-D mapreduce.task.io.sort.mb=1 -D mapreduce.task.io.sort.factor=3"],
            &["", "", "-D mapreduce.output.fileoutputformat.compress=true", "-lazyOutput"],
            &["", "", "-outputformat oddjob.hadoop.MultipleValueOutputFormat"],
        ];
        let options = choices.map(|choice| rng.choice(choice).unwrap()).into_iter().join(" ");
        let slots = rng.usize(1..6);
        sandbox.ok(&format!(
            r#"job() {{ mr-run -q -input in -file r.awk -mapper cat -reducer 'awk -f r.awk' {options} -output "$@"; }}
            job plain
            job parallel --parallel-reduce --slots {slots}
            job filling --cache cache
            job cached --cache cache --report cached.json
            job both --cache cache --parallel-reduce --slots {slots}
            job first --cache other -D mapreduce.job.reduces=2
            job repartitioned --cache other
            for run in parallel filling cached both repartitioned; do diff -r plain $run; done
            grep -q 'taken from the cache' cached.json"#
        ));
        assert_eq!(sandbox.leftovers(), [] as [std::path::PathBuf; 0]);
    }
}

#[test]
fn a_reducer_gets_and_counts_every_repeat_of_a_record() {
    let mut random = fastrand::Rng::with_seed(9);
    let word = |_| format!("w{}\t1\n", random.u32(..1000) / random.u32(1..100));
    let sandbox = Sandbox::new().with("in", (0..100_000).map(word).collect::<String>());
    let expected = sandbox.ok("LC_ALL=C sort in");
    let groups = sandbox.ok("sort -u in | wc -l");
    for options in ["", "--parallel-reduce --slots 3", "--total-order -numReduceTasks 3"] {
        let job = sandbox.run(&format!("rm -rf out; mr-run -input in -output out -mapper cat -reducer cat {options}"));
        assert!(sandbox.ok("cat out/part-*") == expected, "{options}");
        for counter in [format!("Reduce input groups={}\n", groups.trim()), "Reduce input records=100000\n".into()] {
            assert!(job.stderr.contains(&counter), "{job:?}");
        }
    }
}

#[test]
fn a_total_order_is_the_single_part_cut_between_groups() {
    for seed in 0..8 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new().with("in/a", random_lines(&mut rng)).with("in/b", random_lines(&mut rng));
        let order = ["".to_owned(), format!("{COMPARATOR}=-nr"), format!("{KEY_FIELDS} {COMPARATOR}='-k1,1r -k2,2n'")];
        let (order, reducers) = (&order[seed as usize % 3], rng.usize(2..9));
        let keys_in_two_parts = sandbox.ok(&format!(
            "mr-run -q -input in -output one -mapper cat {order}
            mr-run -q -input in -output many -mapper cat {order} --total-order -numReduceTasks {reducers}
            cat many/part-* | cmp - one/part-00000
            for part in many/part-*; do cut -f 1 $part | uniq; done | sort | uniq -d"
        ));
        assert_eq!(keys_in_two_parts, "", "seed {seed}");
    }
}

#[test]
fn both_reports_hold_the_hot_keys_the_saving_and_the_failing_record() {
    let lines = (0..300).map(|number| format!("k{number}\t1\n")).join("") + &"<b>hot\t1\n".repeat(500) + "z\t</pre>\n";
    let sandbox = Sandbox::new().with("in", lines).with("r.sh", "! grep -q pre");
    let job = "mr-run -q -input in -output out -mapper cat -numReduceTasks 2 -D mapreduce.job.name='<i>' --overwrite";
    let report = |options: &str| -> Value {
        let text = sandbox.ok(&format!("{job} {options} --report r.json 2>/dev/null || true; cat r.json"));
        serde_json::from_str(&text).unwrap()
    };
    let plain = report("");
    assert_eq!(plain["hot_keys"][0]["key"], "<b>hot");
    assert_eq!(plain["hot_keys"][0]["records"], 500);
    assert_eq!(report("-combiner uniq -D mapreduce.job.maps=1")["combiner"]["records_saved"], 499);

    let failed = report("-file r.sh -reducer 'sh r.sh'");
    let last = failed["failures"].as_array().unwrap().last().unwrap();
    assert_eq!([&last["key"], &last["record"]], ["z", "z\t</pre>"]);

    let page =
        sandbox.ok(&format!("{job} -file r.sh -reducer 'sh r.sh' --report r.html 2>/dev/null || true; cat r.html"));
    for text in ["&#60;b&#62;hot", "z\\t&#60;/pre&#62;", "<title>&#60;i&#62;", "Timeline", "Map input records"] {
        assert!(page.contains(text), "no {text} in {page}");
    }
    assert!(["<b>", "<script", "http:", "https:"].iter().all(|text| !page.contains(text)));
}
