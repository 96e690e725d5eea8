//! This toolkit's stages in a job: as a pipe, as children and in-process, they give the same records.

use itertools::Itertools;

use crate::support::Sandbox;

const HELLO: &str = "hello tom\nhello kittty\nhello jerry\nhello cat\nhello tom\n";
const COUNTS: &str = "cat\t1\nhello\t5\njerry\t1\nkittty\t1\ntom\t2\n";
const RUN: &str = "mr-run --quiet -input in -output -";

/// The output of a job, which must be the same with its stages in-process and as children.
#[track_caller]
fn either_way(sandbox: &Sandbox, job: &str) -> String {
    let fused = sandbox.ok(&format!("{RUN} {job}"));
    assert_eq!(fused, sandbox.ok(&format!("{RUN} {job} --no-fuse")), "{job}");
    fused
}

#[test]
fn words_are_counted_in_every_way() {
    let sandbox = Sandbox::new().with("in", HELLO);
    assert_eq!(sandbox.ok("mr-map words in | mr-sort | mr-reduce sum"), COUNTS);
    assert_eq!(sandbox.ok("mr-map words in | mr-combine sum | mr-sort | mr-reduce sum"), COUNTS);
    for combiner in ["", "-combiner 'mr-combine sum'", "-combiner 'mr-reduce sum'"] {
        assert_eq!(
            either_way(&sandbox, &format!("-mapper 'mr-map words' {combiner} -reducer 'mr-reduce sum'")),
            COUNTS
        );
    }
    sandbox.ok("mr-run -input in -output out -mapper 'mr-map words' -reducer 'mr-reduce sum' -numReduceTasks 2");
    assert_eq!(sandbox.ok("cat out/part-00000"), "kittty\t1\n");
}

#[test]
fn counters_show_what_the_combiner_saved() {
    let words = ["a", "b", "c", "d", "e", "f"].iter().cycle().take(3519).join("\n");
    let sandbox = Sandbox::new().with("in", words);
    let job = "mr-run -input in -output - -D mapreduce.job.maps=1 -mapper 'mr-map words' -combiner 'mr-combine sum'";
    for way in ["-reducer 'mr-reduce sum' --no-fuse", "-reducer 'mr-reduce sum'", "-reducer cat"] {
        let log = sandbox.run(&format!("{job} {way}")).stderr;
        assert!(log.contains("Combine input records=3519\n") && log.contains("Combine output records=6\n"), "{log}");
    }
}

#[test]
fn the_plan_says_which_stages_run_in_process() {
    let sandbox = Sandbox::new().with("in", HELLO);
    let job = format!("{RUN} --dry-run -mapper 'mr-map words' -combiner 'mr-combine sum' -reducer 'mr-reduce sum'");
    assert_eq!(sandbox.ok(&job).matches("(in-process)").count(), 3);
    assert_eq!(sandbox.ok(&format!("{job} --no-fuse")).matches("(child process").count(), 3);
}

#[test]
fn a_header_survives_any_split_size() {
    let rows = (0..500).map(|row| format!("\"town\n{}\",{row}\r\n", row % 2)).join("");
    let sandbox = Sandbox::new().with("in", format!("city,price\r\n{rows}"));
    let job = "-D mapreduce.job.maps=9 -mapper 'mr-map csv -k city -v price' -reducer 'mr-reduce count,sum'";
    assert_eq!(either_way(&sandbox, job), "town\\n0\t250\t62250\ntown\\n1\t250\t62500\n");
}

#[test]
fn keys_and_separators_follow_the_mapper() {
    let sandbox = Sandbox::new().with("in", "a\tx\t1\na\ty\t2\na\tx\t3\n");
    for combiner in ["'mr-combine sum'", "cat"] {
        let job = format!("-mapper 'mr-map fields -k 1,2 -v 3' -combiner {combiner} -reducer 'mr-reduce sum'");
        assert_eq!(either_way(&sandbox, &job), "a\tx\t4\na\ty\t2\n");
    }
    let job = "-mapper 'mr-map fields -k 2 -v 3 -t ,' -combiner 'mr-combine mean' -reducer 'mr-reduce mean'";
    assert_eq!(either_way(&sandbox, job), "x,2\ny,2\n");
}

#[test]
fn results_keep_the_order_of_the_job() {
    let sandbox = Sandbox::new().with("in", "10\tb\n9\tc\n10\ta\n");
    let order = "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
                 -D mapreduce.partition.keycomparator.options";
    let by_number = format!("{order}=-k1,1n -mapper 'mr-map fields -v 2' -reducer 'mr-reduce list'");
    assert_eq!(either_way(&sandbox, &by_number), "9\tc\n10\tb,a\n");
    let secondary = format!(
        "{order}='-k1,1 -k2,2' -mapper \"mr-map fields -k 1,2 -v 2\" -reducer 'mr-reduce list:1 --key-fields 1'"
    );
    assert_eq!(either_way(&sandbox, &secondary), "10\ta,b\n9\tc\n");
}

#[test]
fn a_job_carries_utf_16_and_nul_terminated_records() {
    let marked = "\u{feff}é b\r\nb\r\n".repeat(9).replace("\n\u{feff}", "\n");
    let sandbox = Sandbox::new().with("in", marked.encode_utf16().flat_map(u16::to_le_bytes).collect_vec());
    assert_eq!(either_way(&sandbox, "-mapper 'mr-map words' -reducer 'mr-reduce sum'"), "b\t18\né\t9\n");
    let sandbox = sandbox.with("in", "a b\0c\0a b\0");
    let piped = sandbox.ok("mr-map lines -z in | mr-reduce sum -z");
    assert_eq!(either_way(&sandbox, "-mapper 'mr-map lines -z' -reducer 'mr-reduce sum -z'"), piped);
}

#[test]
fn wrong_pairings_are_refused_before_any_task() {
    let sandbox = Sandbox::new().with("in", HELLO);
    for (steps, phrase) in [
        ("-combiner 'mr-reduce mean' -reducer 'mr-reduce mean'", "-combiner 'mr-combine mean'"),
        ("-combiner 'mr-combine sum' -reducer 'mr-reduce count'", "-combiner 'mr-combine count'"),
        ("-combiner 'mr-combine mean' -reducer cat", "partial states"),
        ("-reducer 'mr-reduce sum --top 1' -numReduceTasks 2", "-numReduceTasks 1"),
        ("-reducer 'mr-reduce average'", "unknown operation"),
    ] {
        sandbox.fails(&format!("mr-run -input in -output out -mapper 'mr-map words' {steps}"), 1, &[phrase]);
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn bad_data_in_process_names_its_line() {
    let sandbox = Sandbox::new().with("in", "a\t1\na\t2\nb\tx\n");
    let job = format!("{RUN} -mapper 'mr-map fields -v 2' -reducer 'mr-reduce sum");
    sandbox.fails(&format!("{job}'"), 1, &["in:3:", "\"x\" is not a number"]);
    assert_eq!(either_way(&sandbox, "-mapper cat -reducer 'mr-reduce sum --skip-bad'"), "a\t3\n");
    sandbox.fails(&format!("{RUN} -mapper cat -reducer 'mr-reduce sum'"), 1, &["key \"b\"", "not a number"]);
    sandbox.with("in", "{\"a\":1}\n").fails(&format!("{RUN} -mapper 'mr-map json -k b'"), 1, &["no record"]);
}

#[test]
fn a_map_only_job_keeps_the_separator_of_its_mapper() {
    let sandbox = Sandbox::new().with("in", "a\tx\t1\n");
    assert_eq!(either_way(&sandbox, "-mapper 'mr-map fields -k 1 -v 3 -t ,' -reducer NONE"), "a,1\n");
    assert_eq!(either_way(&sandbox, "-mapper 'mr-map fields -k 1,2 -v 3 -t ,' -reducer NONE"), "a,x,1\n");
    assert_eq!(either_way(&sandbox, "-mapper 'mr-map fields -k 1,2 --value=' -reducer NONE"), "a\tx\n");
    assert!(
        sandbox.ok(&format!("{RUN} --dry-run -mapper 'mr-map fields -k 1,2' -reducer NONE")).contains("(in-process)")
    );
}

#[test]
fn every_split_knows_its_file() {
    let sandbox = Sandbox::new().with("lines", "a\n".repeat(50));
    sandbox.ok("mkdir in; mr-sort lines -o in/a.bz2; mr-sort lines -o in/b.bz2");
    let job = "-D mapreduce.job.maps=9 -mapper 'mr-map lines -k file' -reducer 'mr-reduce sum'";
    assert_eq!(either_way(&sandbox, job), "a.bz2\t50\nb.bz2\t50\n");
    assert_eq!(sandbox.ok(&format!("mr-run -q -input - -output - {job} --keep-temp < lines")), "-\t50\n");
}

#[test]
fn a_mark_within_a_file_is_data_only_after_the_mapper() {
    let sandbox = Sandbox::new().with("in", "xxx\n\u{feff}a\n");
    let job = "-D mapreduce.job.maps=4 -mapper 'mr-map lines' -reducer 'mr-reduce sum'";
    assert_eq!(either_way(&sandbox, job), "a\t1\nxxx\t1\n");
    assert_eq!(
        either_way(&sandbox, "-mapper 'grep -v x' -reducer 'mr-reduce count' -D stream.non.zero.exit.is.failure=false"),
        "\u{feff}a\t1\n"
    );
}

#[test]
fn a_cr_within_quotes_reaches_a_child_mapper() {
    let sandbox = Sandbox::new().with("in", "k\r\n\"a\rb\"\nc\r\n\"d\r\ne\"\r");
    let job = "-mapper 'mr-map csv' -reducer NONE";
    assert_eq!(sandbox.ok("mr-map csv in"), "a\\rb\t1\nc\t1\nd\\ne\t1\n");
    assert_eq!(either_way(&sandbox, job), sandbox.ok("mr-map csv in"));
    for way in ["", "--no-fuse"] {
        let log = sandbox.run(&format!("mr-run -input in -output - {job} {way}")).stderr;
        assert!(log.contains("Map input records=5\n"), "{log}");
    }
}

#[test]
fn blank_lines_of_another_mapper_are_skipped_as_in_a_pipe() {
    let sandbox = Sandbox::new().with("in", "k\t1\n\nk\t2\n\t\n\n");
    for combiner in ["", "-combiner 'mr-combine count'"] {
        let job = format!("-mapper cat {combiner} -reducer 'mr-reduce count'");
        assert_eq!(either_way(&sandbox, &job), sandbox.ok("mr-reduce count in"));
    }
}

#[test]
fn a_json_member_must_be_in_some_split() {
    let sandbox = Sandbox::new().with("in/1", "{\"a\":1}\n").with("in/2", "{\"b\":2}\n").with("in/3", "\n");
    for way in ["", "--no-fuse"] {
        let job = format!("mr-run -input in -output - {way} -mapper 'mr-map json -k a");
        let outcome = sandbox.run(&format!("{job} -v b'"));
        assert_eq!((outcome.status, outcome.stdout.as_str()), (0, "\t2\n1\t\n"));
        assert!(!outcome.stderr.contains("Tasks without"), "{}", outcome.stderr);
        sandbox.fails(&format!("{job} -v c'"), 1, &["no record has the member \"c\""]);
    }
}

#[test]
fn the_globs_of_a_join_need_no_shipping() {
    let sandbox = Sandbox::new().with("l.csv", "id,name\n1,Ann\n").with("r.csv", "id,sum\n1,5\n");
    let outcome = sandbox.run(
        "mr-run -input l.csv,r.csv -output - -reducer 'mr-reduce join' \
         -mapper 'mr-map csv -k id --left l.csv -v name --right r.csv -v sum'",
    );
    assert_eq!(outcome.stdout, "1\tAnn\t5\n");
    assert!(!outcome.stderr.contains("WARN"), "{}", outcome.stderr);
}

#[test]
fn a_reducer_keeps_its_limit_on_records() {
    let job = format!("{RUN} -mapper cat -reducer 'mr-reduce count --max-record 4'");
    Sandbox::new().with("in", HELLO).fails(&job, 1, &["longer than 4 bytes"]);
}

#[test]
fn a_combiner_does_not_change_how_the_reducers_lines_are_cut() {
    let sandbox = Sandbox::new().with("in", "a\tx\t1\na\tx\t2\n");
    for reducer in ["mr-reduce sum --total", "cut -f 2,3"] {
        let job = format!("-mapper 'mr-map fields -k 1,2 -v 3' -combiner 'mr-combine sum' -reducer '{reducer}'");
        let expected = if reducer.starts_with("cut") { "x\t3\n" } else { "3\t\n" };
        assert_eq!(either_way(&sandbox, &format!("-D mapreduce.job.maps=1 {job}")), expected);
    }
}

#[test]
fn within_a_reducer_script_the_order_is_not_trusted() {
    let sandbox = Sandbox::new().with("in", "a\tx\nb\ty\nc\tx\n");
    assert_eq!(either_way(&sandbox, "-mapper cat -reducer \"sh -c 'cut -f2 | mr-reduce count'\""), "x\t2\ny\t1\n");
    assert_eq!(sandbox.ok("cut -f2 in | mapreduce_job_id=1 mr-reduce count"), "x\t2\ny\t1\n");
}

#[test]
fn a_script_of_the_job_is_not_taken_for_the_stage_of_its_name() {
    let sandbox = Sandbox::new().with("in", "a\n").with("bin/mr-map", "#!/bin/sh\nsed s/a/mine/\n");
    assert_eq!(either_way(&sandbox, "-files bin/mr-map -mapper 'mr-map words'"), "mine\t\n");
    sandbox.ok("chmod +x bin/mr-map");
    assert_eq!(either_way(&sandbox, "-mapper \"$PWD/bin/mr-map --own\""), "mine\t\n");
}

#[test]
fn a_command_that_its_quotes_cut_apart_gets_a_hint() {
    let sandbox = Sandbox::new().with("in", "a\n");
    for options in [r#"--where word==\"a\""#, "-v ''"] {
        sandbox.fails(&format!("{RUN} -mapper \"mr-map words {options}\""), 1, &["every quote ends a word"]);
    }
    assert_eq!(either_way(&sandbox, r#"-mapper "mr-map words --where 'word==\"a\"' --value=""#), "a\t\n");
}

#[test]
fn groups_stay_whole_behind_a_combiner_that_breaks_the_order() {
    let sandbox = Sandbox::new().with("in/1", "a\t1\nb\t2\n").with("in/2", "a\t3\nb\t1\n");
    assert_eq!(either_way(&sandbox, "-mapper cat -combiner 'sort -r' -reducer 'mr-reduce sum'"), "a\t4\nb\t3\n");
}
