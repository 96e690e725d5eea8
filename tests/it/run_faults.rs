//! What `mr-run` does when children, disks and inputs fail, and when it is told to stop.

use crate::conformance::counters;
use crate::support::Sandbox;

const JOB: &str = "timeout 120 mr-run -input in -output out -files task";
const ONCE: &str = "-D mapred.map.max.attempts=1 -D mapred.reduce.max.attempts=1";

/// Starts a descendant, and another that leaves the process group; notes both and itself; hangs.
const HANG: &str = r#"
sleep 1000 & echo $! >> "$PLACE/pids"
setsid sh -c 'echo $$ >> "$PLACE/pids"; touch "$PLACE/ready"; exec sleep 1000' &
echo $$ >> "$PLACE/pids"
wait
"#;
const AWAIT_READY: &str = "until [ -e \"$PLACE/ready\" ]; do sleep 0.01; done";

/// Two map tasks of one line each, and the script `task`.
fn sandbox(task: &str) -> Sandbox {
    Sandbox::new().with("in/a", "a\t1\n").with("in/b", "b\t2\n").with("task", task)
}

#[track_caller]
fn assert_nothing_is_left(sandbox: &Sandbox) {
    let script = "for pid in $(cat pids); do if grep -qs '^State:.[^Z]' /proc/$pid/status; then echo $pid; fi; done
        ls -A | grep -vxE 'in|task|pids|ready' || true";
    assert_eq!(sandbox.ok(script), "");
    assert_eq!(sandbox.leftovers(), [] as [std::path::PathBuf; 0]);
}

#[test]
fn only_the_successful_attempts_output_and_counters_are_kept() {
    let task = r#"cat; echo reporter:counter:g,runs,1 >&2
        touch "${mapreduce_task_output_dir#file:}/side-${mapreduce_task_attempt_id#*_*_*_}"
        case $mapreduce_task_attempt_id in *_2) ;; *) exit 7;; esac"#;
    let sandbox = sandbox(task);
    let outcome = sandbox.run(&format!("{JOB} -mapper task -reducer task; cat out/part*; ls out | xargs"));
    assert_eq!(outcome.stdout, "a\t1\nb\t2\n_SUCCESS part-00000 side-m_000000_2 side-m_000001_2 side-r_000000_2\n");
    assert!(outcome.stderr.contains("_m_000001_1, Status : FAILED\n"));
    let counters = counters(&outcome.stderr);
    let names = ["g/runs", "Map-Reduce Framework/Map input records", "Map-Reduce Framework/Reduce input records"];
    assert_eq!(names.map(|name| counters[name]), [3, 2, 2]);
    assert_eq!(
        ["Failed map", "Launched map", "Failed reduce"].map(|it| counters[&format!("Job Counters/{it} tasks")]),
        [4, 6, 2]
    );
}

#[test]
fn a_failure_shows_its_cause_and_stops_every_descendant() {
    let task = format!("if grep -q a; then {AWAIT_READY}; seq 5000 >&2; echo last words >&2; exit 3; fi\n{HANG}");
    let sandbox = sandbox(&task);
    for mode in ["--log", "--quiet"] {
        let phrases =
            ["split: ", "/in/a:0+4", "`task now` ended with exit status 3", "| 5000\n  | last words", "4 attempts"];
        sandbox.fails(&format!("rm -f ready; PLACE=$PWD {JOB} --slots 2 -mapper 'task now' {mode}"), 1, &phrases);
        assert_nothing_is_left(&sandbox);
    }
}

#[test]
fn each_role_can_fail_a_job() {
    let sandbox = sandbox("echo why >&2; kill -SEGV $$").with("crlf", "#!/bin/sh\r\ncat\r\n");
    for roles in ["-mapper task", "-mapper cat -combiner task", "-mapper cat -reducer task"] {
        sandbox.fails(
            &format!("{JOB} {roles}"),
            1,
            &["exit status 139 (killed by SIGSEGV)", "| why", "Job not successful!"],
        );
    }
    let waived = "-D stream.non.zero.exit.is.failure=false";
    sandbox.fails(&format!("{JOB} -files crlf -mapper crlf {waived}"), 1, &["cannot start `crlf`", "CRLF"]);
    let counting = "-mapper \"sh -c 'seq -f reporter:counter:g,%g,1 121 >&2'\"";
    sandbox.fails(&format!("{JOB} {counting}"), 1, &["more than 120 counters"]);
    sandbox.ok(&format!("{JOB} {counting} -D mapreduce.job.counters.limit=121"));
}

#[test]
fn what_a_successful_child_leaves_running_is_stopped() {
    let sandbox = sandbox(&format!("exec >/dev/null\n{}\n{AWAIT_READY}", HANG.replace("wait", "")));
    sandbox.ok(&format!("PLACE=$PWD {JOB} -mapper task; rm -r out"));
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_share_of_tasks_may_fail() {
    let sandbox = sandbox("cat; [ $mapreduce_task_partition = 1 ]");
    sandbox.fails(&format!("{JOB} -mapper task -D mapreduce.map.failures.maxpercent=49"), 1, &[]);
    assert_eq!(
        sandbox.ok(&format!("{JOB} -mapper task -D mapreduce.map.failures.maxpercent=50; cat out/p*")),
        "b\t2\n"
    );
    let reducers = "-mapper cat -reducer task -numReduceTasks 2 -D mapred.max.reduce.failures.percent=50";
    assert_eq!(sandbox.ok(&format!("{JOB} --overwrite {reducers}; ls out")), "_SUCCESS\npart-00001\n");
}

#[test]
fn a_silent_attempt_times_out_and_a_talking_one_does_not() {
    for prelude in ["", "exec >&- 2>&-"] {
        let sandbox = sandbox(&format!("{prelude}{HANG}")).with("in/a", "line\n".repeat(300_000));
        let job = format!("PLACE=$PWD {JOB} -mapper task -D mapred.task.timeout=300 {ONCE}");
        sandbox.fails(&job, 1, &["timed out after 300ms", "mapper: task"]);
        assert_nothing_is_left(&sandbox);
    }
    let talking = sandbox("for turn in $(seq 25); do echo alive >&2; sleep 0.1; done");
    talking.ok(&format!("{JOB} -mapper task -D mapred.task.timeout=1500 {ONCE}"));
    let slow_once = sandbox("case $mapreduce_task_attempt_id in *_0) sleep 1000;; esac; cat");
    assert_eq!(
        slow_once.ok(&format!("{JOB} -mapper cat -reducer task -D mapred.task.timeout=500; cat out/p*")),
        "a\t1\nb\t2\n"
    );
}

#[test]
fn a_signal_leaves_no_process_scratch_file_or_output() {
    for (signal, status) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let sandbox = sandbox(HANG);
        // A job in the background starts with SIGINT ignored, and whoever runs the tests may ignore more.
        let script = format!(
            "export PLACE=$PWD
             env --default-signal mr-run -input in -output new/out -files task -mapper cat -reducer task &
             {AWAIT_READY}; kill -{signal} $!; wait $!"
        );
        sandbox.fails(&script, status, &[]);
        assert_nothing_is_left(&sandbox);
    }
}

#[test]
fn after_sigkill_the_old_output_is_whole_and_a_rerun_clears_up() {
    let sandbox = sandbox("cat; echo $$ > \"$PLACE/pid\"; touch \"$PLACE/ready\"; exec sleep 1000");
    let killed = format!(
        "PLACE=$PWD; PLACE=$PWD mr-run -input in -output out -files task -mapper cat -reducer task --overwrite &
         {AWAIT_READY}; kill -KILL $!; wait $! || true; kill $(cat pid); rm pid ready; ls -A | cut -c1-8 | xargs"
    );
    assert_eq!(sandbox.ok(&killed), ".mr-run- in task\n");
    assert_eq!(sandbox.ok(&format!("{JOB} -mapper cat; ls -A | xargs")), "in out task\n");
    assert_eq!(sandbox.ok(&format!("{killed}; cat out/*")), ".mr-run- in out task\na\t1\nb\t2\n");
}

#[test]
fn of_two_racing_jobs_one_wins_whole() {
    let task = "touch \"$PLACE/$1\"; until [ -e \"$PLACE/1\" ] && [ -e \"$PLACE/2\" ]; do sleep 0.01; done; echo $1";
    let script = format!(
        "export PLACE=$PWD
         for job in 1 2; do ({JOB} -mapper \"task $job\" -reducer NONE -q && echo 0 $job || echo $? $job) >> ends & done
         wait; cut -c1 ends | sort | xargs; cut -f1 out/p* | uniq | cmp - <(sed -n 's/^0 //p' ends); ls -A | xargs"
    );
    let outcome = sandbox(task).run(&script);
    assert_eq!(outcome.stdout, "0 5\n1 2 ends in out task\n");
    assert!(outcome.stderr.contains("already exists"));
}

#[test]
fn a_full_disk_is_a_clear_error() {
    let sandbox =
        sandbox("").with("in/a", (0..100_000).map(|line| format!("{line}\n")).collect::<String>()).with("pids", "");
    for (options, place) in [("", "spill0.out"), ("-reducer NONE", "part-0000")] {
        sandbox.fails(&format!("ulimit -f 20; {JOB} -mapper cat {options}"), 1, &[place, "File too large"]);
        assert_nothing_is_left(&sandbox);
    }
    sandbox.fails(
        "ulimit -f 20; mr-run -input - -output out -mapper cat < in/a",
        5,
        &["standard input", "File too large"],
    );
    sandbox.fails("mr-run -input in -output - -mapper cat > /dev/full", 1, &["No space left"]);
    sandbox.fails(&format!("{JOB} -mapper cat -T none"), 5, &["none: No such file"]);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn an_unreadable_input_is_named() {
    // Not even root can read the start of a process's memory.
    let sandbox = sandbox("");
    sandbox.fails(&format!("ln -s /proc/self/mem in/c; {JOB} -mapper cat"), 5, &["in/c: Input/output error"]);
    sandbox.fails(&format!("ln -sf nowhere in/c; {JOB} -mapper cat"), 5, &["in/c: No such file"]);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn no_order_of_reading_and_writing_blocks_a_child() {
    let cases = [
        ("head -c 20000000 /dev/zero >&2; seq 200000 >&2; wc -l", "400000"),
        ("echo unread", "unread"),
        ("head -1", "line"),
        ("yes first | head -400000; wc -l", "400000"),
        ("exec <&-; sleep 0.1; echo closed", "closed"),
    ];
    for (task, first) in cases {
        let sandbox = Sandbox::new().with("in", "line\n".repeat(400_000)).with("task", task);
        for roles in ["-mapper task", "-mapper cat -combiner task", "-mapper cat -reducer task"] {
            let script = format!("{JOB} --overwrite -D mapred.map.tasks=1 {roles}; sort out/p* | sed -n 1p | cut -f1");
            assert_eq!(sandbox.ok(&script).trim(), first, "{roles}: {task}");
        }
    }
}
