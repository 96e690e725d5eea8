//! `mr-sort`: what GNU sort cannot vouch for.

use crate::support::Sandbox;

const PAIRS: &str = "tom\t1\nkittty\t3\nhello\t1\nhello\t10\ncat\t2\nhello\t9\n";

fn pairs() -> Sandbox {
    Sandbox::new().with("pairs", PAIRS)
}

#[test]
fn lines_come_out_unchanged_and_ties_in_input_order() {
    let sandbox = Sandbox::new().with("a", "\u{feff}k\t2\r\nk\n\nk\t").with("b", "k\t1\na");
    assert_eq!(sandbox.ok("mr-sort a b"), "\na\nk\t2\r\nk\nk\t\nk\t1\n");
    assert_eq!(sandbox.ok(r"printf 'b::1\0a\nc::2\0' | mr-sort -z -t :: -k2r"), "a\nc::2\0b::1\0");
}

#[test]
fn the_output_may_replace_an_input() {
    let sorted = pairs().ok("mr-sort --key=2,2 --numeric-sort --reverse --stable -o pairs pairs; cut -f2 pairs");
    assert_eq!(sorted, "10\n9\n3\n2\n1\n1\n");
}

#[test]
fn a_closed_output_ends_the_sort_quietly() {
    let sandbox = Sandbox::new();
    for options in ["", "-S 64K"] {
        let outcome = sandbox.run(&format!("seq 100000 | mr-sort {options} | head -1"));
        assert_eq!((outcome.status, &*outcome.stdout, &*outcome.stderr), (0, "1\n", ""));
        assert!(sandbox.leftovers().is_empty());
    }
}

#[test]
fn a_number_that_would_be_misread_is_bad_data() {
    let sandbox = Sandbox::new().with("p", "a\t0.5\nb\t9e-05\n").with("commas", "1,2,3\n1,5\n");
    for way in ["-o out", "-m", "-c", "--partitions 2 --output-dir out", "--combiner cat"] {
        sandbox.fails(&format!("mr-sort -k2,2n {way} p"), 1, &["p:2: ", "\"9e-05\"", "-g"]);
    }
    assert_eq!(sandbox.ok("ls -A"), "commas\np\n");
    assert_eq!(sandbox.ok("mr-sort -k2,2g p"), "b\t9e-05\na\t0.5\n");
    assert_eq!(sandbox.ok("mr-sort -k2,2n --skip-bad p 2>&1"), "a\t0.5\nmr-sort: skipped 1 bad record\n");
    sandbox.fails("mr-sort -n commas", 1, &["commas:2: ", "decimal comma"]);
    assert_eq!(sandbox.ok("mr-sort -t, -k1n commas"), "1,2,3\n1,5\n");
}

#[test]
fn an_implied_key_must_be_a_number() {
    pairs().fails("mr-sort -n pairs", 1, &["pairs:1: ", "\"tom\"", "-k2,2n"]);
    assert_eq!(pairs().ok("mr-sort -n --lenient pairs"), PAIRS);
    assert_eq!(pairs().ok(r"printf '     10 a\n\n      9 b\n' | mr-sort -rn"), "     10 a\n      9 b\n\n");
}

#[test]
fn wrong_usage_names_its_cause() {
    let cases = [
        ("-k0", "count from 1"),
        ("-k1,", "invalid key \"1,\""),
        ("-k1M", "flag M"),
        ("-ng", "only one of"),
        ("--partitions 2", "--output-dir"),
        ("--spill-percent 80", "such as 0.8"),
        ("-c -o out", "cannot be used"),
        ("-m --combiner cat", "cannot be used"),
        ("--partitions 2 --output-dir out --partition-key 1,1g", "invalid key spec"),
    ];
    for (options, cause) in cases {
        pairs().fails(&format!("mr-sort {options} pairs"), 2, &[cause]);
    }
}

#[test]
fn a_check_reports_the_first_disorder() {
    pairs().fails("mr-sort --check pairs", 1, &[r#"pairs:2: disorder: "kittty\t3""#]);
    pairs().fails("mr-sort -c -k2n pairs", 1, &[r#"pairs:3: disorder: "hello\t1""#]);
    assert_eq!(pairs().ok("mr-sort --check=quiet pairs 2>&1 || echo $?"), "1\n");
    pairs().fails("mr-sort -C absent", 1, &["absent"]);
}

#[test]
fn partitions_follow_hadoops_hash() {
    for options in ["", "-r", "-u", "-k1,1 -k2,2n", "--combiner cat"] {
        let script = format!("mr-sort {options} --partitions 2 --output-dir a/out pairs; ls -A a a/out; cat a/out/*0");
        assert_eq!(pairs().ok(&script), "a:\nout\n\na/out:\npart-00000\npart-00001\nkittty\t3\n", "{options}");
    }
    // The key-field partitioner starts from 0, not 1, which here swaps the parts.
    let script = "mr-sort -k1,1 -k2,2nr --partition-key 1,1 --partitions 2 --output-dir out pairs; cat out/*0";
    assert_eq!(pairs().ok(script), "cat\t2\nhello\t10\nhello\t9\nhello\t1\ntom\t1\n");
    pairs().fails("mr-sort --output-dir . pairs", 1, &["already exists"]);
}

#[test]
fn a_combiner_runs_at_each_spill_and_at_the_merge() {
    let sandbox = Sandbox::new().with("words", "b\t1\na\t1\n".repeat(500));
    for (options, combined) in [("", 2), ("-S 8K", 10), ("-S 8K --spill-percent 0.4", 16)] {
        let outcome = sandbox.run(&format!("mr-sort --combiner 'mr-combine sum' --stats {options} words"));
        assert_eq!(outcome.stdout, "a\t500\nb\t500\n");
        assert!(outcome.stderr.contains(&format!("Combine output records={combined}\n")), "{}", outcome.stderr);
    }
    pairs().fails("mr-sort --combiner tac pairs", 0, &["the combiner broke the order"]);
    sandbox.fails("mr-sort --combiner false --output-dir out words", 1, &["`false`", "exit status 1"]);
    assert_eq!(sandbox.ok("ls -A"), "words\n");
}

#[test]
fn a_merge_takes_more_files_than_can_be_open() {
    let script = "mkdir in; seq -w 300000 | split -n r/100 - in/; ulimit -n 64; mr-sort -m in | cmp - <(seq -w 300000)";
    Sandbox::new().ok(script);
}

#[test]
fn a_task_gives_the_key() {
    let task = "mapreduce_task_ismap=true stream_num_map_output_key_fields=2 stream_map_output_field_separator=.";
    assert_eq!(Sandbox::new().ok(&format!(r"printf 'a.2.y\na.2.x\na.1\n' | {task} mr-sort")), "a.1\na.2.y\na.2.x\n");
    // A combiner and a reducer get the whole key before a separator of their own.
    for role in ["mapreduce_map_skip_proc_count_auto_incr=false", "mapreduce_task_ismap=false"] {
        let script = format!(r"printf 'a.2\ty.9\na.2\tx\na.1\tz\n' | {task} {role} mr-sort");
        assert_eq!(Sandbox::new().ok(&script), "a.1\tz\na.2\ty.9\na.2\tx\n");
    }
}

#[test]
fn month_order_is_refused_and_the_version_has_a_long_option() {
    Sandbox::new().fails("echo a | mr-sort -M", 2, &["'-M'"]);
    assert!(Sandbox::new().ok("mr-sort --version").starts_with("mr-sort "));
}

#[test]
fn more_spills_than_can_be_open_are_merged() {
    Sandbox::new().ok("seq -w 400000 > in; ulimit -n 20; tac in | mr-sort -S 256K | cmp - in");
}
