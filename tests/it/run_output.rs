//! Where `mr-run` puts a job's output, and what it says about the job.

use serde_json::Value;

use crate::support::{Sandbox, lacks};

const JOB: &str = "mr-run -input in -output out -mapper cat";

fn sandbox() -> Sandbox {
    Sandbox::new().with("in", "hello\ntom\nhello\nkittty\nhello\n")
}

#[test]
fn standard_input_and_output_keep_their_order_through_retries() {
    let flaky = "case $mapreduce_task_attempt_id in *_0) head -100; exit 1;; esac; cat";
    let script = "seq 100001 | gzip | mr-run -input - -output - -q -files flaky -mapper flaky -reducer NONE \
        -D mapred.map.tasks=7 | cut -f1 | cmp - <(seq 100001); ls -A";
    let sandbox = Sandbox::new().with("flaky", flaky);
    assert_eq!(sandbox.ok(script), "flaky\n");
    assert!(sandbox.leftovers().is_empty());
}

#[test]
fn standard_output_gets_the_parts_in_order_or_nothing() {
    let sandbox = sandbox();
    sandbox.ok(&format!(
        "{JOB} -numReduceTasks 12; mr-run -input in -output - -mapper cat -numReduceTasks 12 | cmp - <(cat out/p*)"
    ));
    let failed = sandbox.run("mr-run -input in -output - -mapper cat -reducer \"sh -c 'cat; false'\"");
    assert_eq!((failed.status, &*failed.stdout), (1, ""));
    let closed = sandbox.run("seq 300000 > many; mr-run -input many -output - -q -mapper cat -reducer NONE | true");
    assert_eq!((closed.status, &*closed.stderr), (0, ""));
}

#[test]
fn overwrite_replaces_a_jobs_output_only_with_a_whole_one() {
    let sandbox = sandbox();
    sandbox.ok(&format!("{JOB} --overwrite -numReduceTasks 2; cp -r out before"));
    sandbox.fails(&format!("{JOB} --overwrite -reducer false"), 1, &[]);
    sandbox.ok("diff -r before out; rm -r before; ln -s out link");
    assert_eq!(
        sandbox.ok("mr-run -input in -output link -mapper cat --overwrite; ls -A . out"),
        ".:\nin\nlink\nout\n\nout:\n_SUCCESS\npart-00000\n"
    );
}

#[test]
fn overwrite_spares_inputs_and_other_folders() {
    let sandbox = sandbox().with("notes/mine.txt", "");
    sandbox.ok(&format!("{JOB}; ln -s out/part-00000 link"));
    for input in ["out", "out/part-00000", "link", "'o*'", "in -files out/part-00000"] {
        sandbox.fails(
            &format!("mr-run -input {input} -output out -mapper cat --overwrite"),
            5,
            &["an input of this job"],
        );
    }
    for output in ["notes", "notes/mine.txt", "."] {
        sandbox.fails(
            &format!("mr-run -input in -output {output} -mapper cat --overwrite"),
            5,
            &["only a job's output"],
        );
    }
}

#[test]
fn null_output_accepts_an_existing_folder() {
    let script = format!("{JOB} -outputformat NullOutputFormat; ls out");
    assert_eq!(sandbox().with("out/mine", "").ok(&script), "_SUCCESS\nmine\n");
}

#[test]
fn dry_run_shows_the_plan_and_runs_nothing() {
    let sandbox = sandbox();
    let plan = sandbox.ok(&format!("{JOB} -reducer 'uniq -c' -numReduceTasks 3 --slots 1 --dry-run; ls -A"));
    for phrase in ["/in:0+14\n", "/in:14+15\n", "uniq -c (child process", "HashPartitioner", "the key's bytes"] {
        assert!(plan.contains(phrase), "no {phrase} in {plan}");
    }
    assert!(plan.ends_with("\nin\n") && sandbox.leftovers().is_empty());
    assert!(sandbox.ok(&format!("{JOB} -verbose -D my.name=x")).contains("my.name=x\n"));
}

#[test]
fn keep_temp_keeps_spills_and_logs_in_a_private_folder() {
    let sandbox = sandbox();
    let outcome = sandbox.run(&format!("{JOB} -q --keep-temp -reducer \"sh -c 'echo note >&2'\""));
    let [kept] = &sandbox.leftovers()[..] else { panic!("{outcome:?}") };
    assert!(outcome.stderr.contains(kept.to_str().unwrap()));
    let script = "cd $TMPDIR/*; stat -c %a .; ls */spill0.out | wc -l; cat *_r_*/stderr";
    assert_eq!(sandbox.ok(script), "700\n2\nnote\n");
}

#[test]
fn the_report_has_counters_attempts_and_partitions() {
    let sandbox = sandbox();
    let report = |options| -> Value {
        serde_json::from_str(&sandbox.ok(&format!("{JOB} --overwrite --report r.json {options} || true; cat r.json")))
            .unwrap()
    };
    let good = report("-numReduceTasks 2");
    assert_eq!(good["counters"]["Map-Reduce Framework"]["Reduce input groups"], 3);
    assert_eq!([&good["partitions"][0]["records"], &good["partitions"][1]["records"]], [1, 4]);
    let attempts = good["attempts"].as_array().unwrap();
    assert_eq!(attempts.len(), 4);
    assert!(attempts.iter().all(|it| it["state"] == "SUCCEEDED" && it["start"].as_f64() < it["end"].as_f64()));
    let bad = report("-reducer false");
    assert_eq!([&bad["state"], &bad["attempts"][5]["state"]], ["FAILED"; 2]);
}

#[test]
fn the_log_has_the_lines_that_launchers_parse() {
    let log = sandbox().run(&format!("{JOB} -reducer \"sh -c 'echo private >&2'\"")).stderr;
    let record = r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,\d{3} INFO";
    let lines = [
        r"mapreduce.Job: Running job: job_\d+_\d{4}",
        r"mapreduce.Job:  map 0% reduce 0%",
        r"mapreduce.Job:  map 100% reduce 100%",
        r"mapreduce.Job: Job job_\d+_\d{4} completed successfully",
        r"mapreduce.Job: Counters: \d+\n(\t.*\n)*\tJob Counters \n\t\tLaunched map tasks=2",
        r"streaming.StreamJob: Output directory: out",
    ];
    let pattern = lines.map(|line| format!("{record} {line}\n")).join("(.*\n)*");
    assert!(regex::Regex::new(&pattern).unwrap().is_match(&log) && !log.contains("private"), "{log}");
}

#[test]
fn a_terminal_gets_bars_and_a_chart() {
    if lacks("script", "mr-run on a terminal") {
        return;
    }
    let sandbox = sandbox().with("slow", "echo reporter:status:pondering >&2; sleep 0.5; cat");
    let on_terminal = |options| {
        let job = format!("stty cols 100; {JOB} --overwrite -numReduceTasks 2 {options}");
        sandbox.ok(&format!("TERM=xterm script -qec '{job}' /dev/null"))
    };
    let shown = on_terminal("-files slow -reducer slow");
    for phrase in ["reduce ", "pondering", "Reduce input groups", "Reducer load", "part-00001 ████", "wrote out in"]
    {
        assert!(shown.contains(phrase), "no {phrase} in {shown}");
    }
    assert!(!shown.contains("INFO") && on_terminal("--log").contains("INFO"));
}

#[test]
fn only_data_that_replaces_something_is_synced_and_before_its_rename() {
    if lacks("strace", "syncing before a rename") {
        return;
    }
    let sandbox = sandbox();
    let calls = |command: &str| {
        let trace = format!("strace -fy -o trace -e trace=fsync,/rename --status=successful {command}");
        let pattern = r#"fsync\(.*/\K[\w-]+(?=>)|rename.*/\K(sorted|out)(?=")"#;
        sandbox.ok(&format!("{trace}; grep -oP '{pattern}' trace | xargs"))
    };
    assert_eq!(calls("mr-sort in -o sorted"), "sorted\n");
    assert_eq!(calls("mr-sort in -o sorted"), "draft sorted\n");
    let job = format!("{JOB} --overwrite -D mapreduce.fileoutputcommitter.marksuccessfuljobs=false");
    assert_eq!(calls(&job), "out\n");
    assert_eq!(calls(&job), "part-00000 output out\n");
}
