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
