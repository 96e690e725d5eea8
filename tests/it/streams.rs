//! What all stages do with pipes, descriptors and scratch space.

use crate::support::Sandbox;

#[test]
fn a_compressed_pipe_is_recognised_under_any_name() {
    let sandbox = Sandbox::new().with("in", "a\t1\na\t2\n");
    for suffix in ["gz", "bz2", "zst"] {
        let script = format!(
            "mr-sort in -o in.{suffix}; mr-reduce sum < in.{suffix}; mr-reduce sum /dev/stdin < in.{suffix}
             mr-reduce sum <(cat in.{suffix})
             mr-run -q -input /dev/stdin -output - -mapper cat -reducer 'mr-reduce sum' < in.{suffix}"
        );
        assert_eq!(sandbox.ok(&script), "a\t3\n".repeat(4), "{suffix}");
    }
    assert_eq!(sandbox.ok("echo BZh9 | mr-sort"), "BZh9\n");
}

#[test]
fn a_byte_order_mark_alone_is_an_empty_file() {
    for mark in [&b"\xff\xfe"[..], b"\xfe\xff", b"\xef\xbb\xbf"] {
        assert_eq!(Sandbox::new().with("in", mark).ok("mr-map lines in; mr-sort < in"), "");
    }
}

#[test]
fn dev_stdout_shares_its_position_with_the_shell() {
    let sandbox = Sandbox::new().with("in", "b\na\n");
    assert_eq!(sandbox.ok("{ echo x; mr-sort in -o /dev/stdout; echo y; } > out; cat out"), "x\na\nb\ny\n");
}

#[test]
fn a_missing_folder_is_named_in_the_words_of_the_system() {
    Sandbox::new().fails("mr-sort -o none/out", 1, &["cannot write none/out: No such file or directory"]);
}

#[test]
fn an_empty_tmpdir_is_no_tmpdir() {
    let script = "seq -w 100000 > in; export TMPDIR=
        tac in | mr-sort -S 64K | cmp - in; mr-run -q -input in -output - -mapper cat | wc -l
        mr-hadoop sh -c 'dirname $HADOOP_HOME'";
    assert_eq!(Sandbox::new().ok(script), "100000\n/tmp\n");
}

#[test]
fn only_the_scratch_folders_of_dead_processes_are_cleared_away() {
    let sandbox = Sandbox::new().with("in", "a\n");
    let script = r#"
        job='mr-run -q -input in -output - -mapper cat'
        count() { ls "$TMPDIR" | wc -l; }
        mkdir "$TMPDIR/mrtools-my-own"; $job --keep-temp > /dev/null; mkfifo pipe
        mr-run -q -input - -output - -mapper cat < pipe & exec 3> pipe
        until [ -d "$(echo "$TMPDIR"/*/input)" ]; do sleep 0.01; done
        $job > /dev/null; count
        kill -KILL $!; wait $! || count
        $job > /dev/null; count"#;
    assert_eq!(sandbox.ok(script).split_whitespace().collect::<Vec<_>>(), ["3", "3", "2"]);
}

/// Each reads standard input, and would replace `kept`.
const LAST_STAGES: [&str; 5] = [
    "mr-map lines -o kept/part-00000",
    "mr-combine count -o kept/part-00000",
    "mr-sort -o kept/part-00000",
    "mr-sort | mr-reduce count /dev/stdin -o kept/part-00000",
    "mr-run -q -input - -output kept --overwrite -mapper cat",
];

/// Checks that `first`, which fails, takes each of our tools after it along, though the shell does not.
#[track_caller]
fn fails_the_pipe(first: &str) {
    for last in LAST_STAGES {
        let sandbox = Sandbox::new().with("kept/part-00000", "good\n").with("in", "a\t1\n").with("bad", "a\tx\n");
        let outcome = sandbox.run(&format!("set +e +o pipefail; {{ {first}; }} | {last}"));
        assert!(
            outcome.status > 0 && outcome.stderr.contains("a stage before this one"),
            "{first} | {last}: {outcome:?}"
        );
        assert_eq!(sandbox.ok("ls -A . kept | grep -c mr-run || cat kept/*"), "0\ngood\n", "{first} | {last}");
    }
}

#[test]
fn a_failed_stage_fails_our_stages_after_it() {
    for first in [
        "mr-map lines in missing",
        "mr-reduce sum bad",
        "mr-sort --no-such-option",
        "mr-sort missing -o /dev/stdout",
        "mr-combine sum bad; mr-sort in",
        "mr-run -q -input in -output - -mapper false",
    ] {
        fails_the_pipe(first);
    }
}

#[test]
fn a_killed_stage_fails_our_stages_after_it() {
    for signal in ["KILL", "TERM"] {
        // The FIFO opens only once the stage has started.
        fails_the_pipe(&format!("mkfifo p; mr-map lines p & exec 3>p; seq 9 >&3; kill -{signal} $!; wait"));
    }
}

#[test]
fn a_failure_adds_no_byte_and_counts_only_where_the_output_was_to_go() {
    let sandbox = Sandbox::new().with("in", "a\n");
    assert_eq!(sandbox.ok("set +o pipefail; mr-sort missing | wc -c"), "0\n");
    assert_eq!(sandbox.ok("{ mr-sort missing -o other || mr-sort in; mr-sort in; } | mr-reduce count"), "a\t2\n");
    assert_eq!(sandbox.ok("seq 100000 | mr-sort -n | head -1 | mr-reduce count"), "1\t1\n");
}
