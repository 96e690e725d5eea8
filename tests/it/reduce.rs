//! `mr-reduce`: its operations, its refusals, and its behaviour inside a task.

use itertools::Itertools;
use proptest::prelude::*;

use crate::support::{Sandbox, lacks};

/// The output of `mr-reduce ARGUMENTS`, in a shorthand where `→` is a tab and ` / ` ends a line.
#[track_caller]
fn reduce(arguments: &str, input: &str) -> String {
    let sandbox = Sandbox::new().with("in", input.replace('→', "\t").replace(" / ", "\n"));
    sandbox.ok(&format!("mr-reduce {arguments} in")).lines().join(" / ").replace('\t', "→")
}

#[track_caller]
fn refuses(command: &str, input: &str, status: i32, phrases: &[&str]) {
    Sandbox::new().with("in", input).fails(&format!("{command} in"), status, phrases);
}

#[test]
fn input_may_come_in_any_order() {
    assert_eq!(reduce("sum", "a→1 / b→1 / a→2"), "a→3 / b→1");
    assert_eq!(reduce("sum --grouped", "b→1 / b→1 / a→2 / b→5"), "b→2 / a→2 / b→5");
}

#[test]
fn numbers_are_exact_and_keys_are_text() {
    assert_eq!(
        reduce("sum", "a→0.1 / a→0.2 / b→9223372036854775807 / b→1 / c→010 / c→08"),
        "a→0.3 / b→9223372036854775808 / c→18"
    );
    assert_eq!(
        reduce("max,min", "k→-5 / k→-3 / 1e3→1e-3 / 1000→2 / 1000→1.50"),
        "1000→2.00→1.50 / 1e3→0.001→0.001 / k→-3→-5"
    );
    assert_eq!(reduce("mean,var,stddev", "a→1 / a→2 / a→9 / b→0.1"), "a→4→19→4.358898943540674 / b→0.1→→");
    assert_eq!(reduce("var", "k→1000000000000.1 / k→1000000000000.2 / k→1000000000000.3"), "k→0.01");
}

#[test]
fn operations_on_all_values() {
    assert_eq!(reduce("median,p0,p25,p99.9,p100", "k→10 / k→-1.5 / k→2 / k→3"), "k→2.5→-1.5→1.125→9.979→10");
    assert_eq!(reduce("median", "k→1e-17 / k→1e-20 / k→3e-20"), "k→0.00000000000000000003");
    assert_eq!(reduce("mode,distinct,unique", "k→b / k→10 / k→9 / k→b / k→10 / k→9 / k→a"), "k→9→4→10,9,a,b");
    assert_eq!(reduce("first,last,list --list-sep '|'", "k→ / k→b / j→x / k→a / k"), "j→x→x→x / k→b→a→b|a");
}

#[test]
fn empty_values_are_counted_as_records_and_otherwise_skipped() {
    assert_eq!(reduce("count,count:1,sum,mean,median,distinct,first", "k /  / k→"), "k→2→0→→→→0→");
    assert_eq!(reduce("count --key-fields 2", "a / a→ / a→→"), "a→→3");
}

#[test]
fn fields_are_chosen_by_number() {
    assert_eq!(reduce("sum:1,max:2 -t ,", "a,1,5 / a,2,7"), "a,3,7");
    assert_eq!(reduce("count,last --key-fields 1", "a→x→1 / a→y→2"), "a→2→y→2");
    assert_eq!(reduce("sum -t 1", "a12 / a13"), "a15");
    refuses("mr-reduce sum", "a\t1\nb\tx\t1\n", 1, &["in:2:", ":N", "--key-fields"]);
    refuses("mr-reduce sum:2", "a\t1\n", 1, &["in:1:", "field 2"]);
}

#[test]
fn top_and_total() {
    assert_eq!(reduce("sum --top 3", "a→9 / d→10 / c→10 / b→2 / e"), "c→10 / d→10 / a→9");
    assert_eq!(reduce("count,sum --total", "a→9 / b→1"), "2→10");
    assert_eq!(reduce("list --total", "b→1 / a→2 / b→3"), "2,1,3");
    assert_eq!(reduce("count --total", ""), "0");
    refuses("mr-reduce list --top 1", "", 2, &["not a number"]);
}

#[test]
fn joins_pair_and_pad() {
    let input = "a→%right1→x→y / a→%left2→1 / b→%left2→2 / a→%left2→3 / c→%right1→z→w / a→%right1→p→q";
    let pairs = "a→1→x→y / a→1→p→q / a→3→x→y / a→3→p→q";
    assert_eq!(reduce("join", input), pairs);
    assert_eq!(reduce("leftjoin", input), format!("{pairs} / b→2→→"));
    assert_eq!(reduce("fulljoin", input), format!("{pairs} / b→2→→ / c→→z→w"));
    refuses("mr-reduce join", "a\t1\n", 1, &["in:1:", "--left"]);
}

#[test]
fn bad_data_names_its_place_or_is_skipped() {
    refuses("mr-reduce sum", "a\t1\r\n\r\na\t1,5\r\n", 1, &["in:3:", "\"1,5\"", "decimal comma", "--skip-bad"]);
    refuses("mr-reduce median", "a\tinf\n", 1, &["in:1:", "\"inf\" is not a number"]);
    refuses("mr-reduce sum", "a\t1e999999999\n", 1, &["in:1:", "limit"]);
    refuses("mr-reduce average", "", 2, &["unknown operation", "mean"]);
    let sandbox = Sandbox::new().with("in", "k\t1\n".repeat(400_000) + "k\tx\n" + &"k\ty\n".repeat(400_000));
    sandbox.fails("mr-reduce sum --parallel 4 in", 1, &["in:400001:"]);
    sandbox.fails("gzip <in | mr-reduce sum --parallel 4", 1, &["standard input:400001:"]);
    let skipped = sandbox.run("mr-reduce count,sum --skip-bad in");
    assert_eq!(
        (&*skipped.stdout, &*skipped.stderr),
        ("k\t400000\t400000\n", "mr-reduce: skipped 400001 bad records\n")
    );
}

#[test]
fn groups_and_keys_may_outgrow_memory() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "seq 60000 | awk '{ print \"k\\t\" $1 * 7919 % 60000 }' >one; seq 60000 | awk '{ print $1 \"\\t1\" }' >many",
    );
    assert_eq!(sandbox.ok("mr-reduce -S 64K median,distinct,mode one"), "k\t29999.5\t60000\t0\n");
    sandbox.ok("mr-reduce -S 64K sum many many | cmp - <(sed 's/1$/2/' many | sort)");
    sandbox.ok("(sed 's/\\t/\\t%right1\\t/' one; printf 'k\\t%%left1\\t%s\\n' a b) | mr-reduce -S 64K join >pairs");
    sandbox.ok("cmp pairs <(sed 's/\\t/\\ta\\t/' one; sed 's/\\t/\\tb\\t/' one)");
    assert_eq!(sandbox.leftovers(), [] as [std::path::PathBuf; 0]);
}

#[test]
fn threads_that_meet_the_same_keys_lose_and_repeat_nothing() {
    let sandbox = Sandbox::new();
    let key = r#"(n % 3 ? "a key that is too long to be packed/" : "") n"#;
    sandbox.ok(&format!(r#"seq 0 319999 | awk '{{ n = $1 * 7919 % 40000; print {key} "\t" int($1 / 40000) }}' >in"#));
    for (operations, results) in [("sum", "28"), ("count,max,mean", r"8\t7\t3.5")] {
        sandbox.ok(&format!(r#"seq 0 39999 | awk '{{ n = $1; print {key} "\t{results}" }}' | sort >expected"#));
        for threads in [2, 6] {
            sandbox.ok(&format!("mr-reduce -S 1G --parallel {threads} {operations} in | cmp - expected"));
        }
    }
}

#[test]
fn a_sum_need_not_be_fit_for_input() {
    let (nines, sum) = ("9".repeat(100_000), format!("1{}8", "9".repeat(99_999)));
    let sandbox = Sandbox::new().with("long", format!("a\t{nines}\n").repeat(2)).with("dots", "a.1e-3\na.1e-3\n");
    assert_eq!(sandbox.ok("mr-reduce sum long"), format!("a\t{sum}\n"));
    assert_eq!(sandbox.ok("mr-combine sum long | mr-reduce sum"), format!("a\t{sum}\n"));
    assert_eq!(sandbox.ok("mr-reduce count,sum long"), format!("a\t2\t{sum}\n"));
    assert_eq!(sandbox.ok("mr-reduce -t . sum dots"), "a.0.002\n");
    assert_eq!(sandbox.ok("mr-combine -t . sum dots | mr-reduce -t . sum"), "a.0.002\n");
}

#[test]
fn a_job_must_keep_each_group_on_one_reducer() {
    let task = "mapreduce_task_ismap=false mapreduce_job_reduces=2 stream_num_map_output_key_fields=2";
    let by_first =
        "mapred_partitioner_class=a.KeyFieldBasedPartitioner mapreduce_partition_keypartitioner_options=-k1,1";
    let sandbox = Sandbox::new().with("in", "b\tx\t1\nb\ty\t2\na\tx\t3\n");
    // The job's order is kept, which shows that the stage streams.
    assert_eq!(sandbox.ok(&format!("{task} mr-reduce sum in")), "b\tx\t1\nb\ty\t2\na\tx\t3\n");
    assert_eq!(sandbox.ok(&format!("{task} {by_first} mr-reduce sum:2 --key-fields 1 in")), "b\t3\na\t3\n");
    sandbox.fails(
        &format!("{task} mr-reduce sum:2 --key-fields 1 in"),
        1,
        &["-D mapreduce.partition.keypartitioner.options=-k1,1"],
    );
    sandbox.fails(&format!("{task} mr-reduce sum --top 1 in"), 2, &["-numReduceTasks 1"]);
}

#[test]
fn inside_a_task_skipped_records_are_a_counter() {
    let outcome =
        Sandbox::new().with("in", "a\tx\na\t1\n").run("mapreduce_task_ismap=false mr-reduce sum --skip-bad in");
    assert_eq!(outcome.stderr, "reporter:counter:mrtools,Bad records skipped,1\n");
}

#[test]
fn results_agree_with_datamash() {
    if lacks("datamash", "the comparison of mr-reduce with datamash") {
        return;
    }
    proptest!(ProptestConfig::with_cases(20), |(rows in prop::collection::vec(("[a-d]", -40..40i32, 0..4i32), 1..80))| {
        // Quarters are exact as floats, so datamash's mode and percentiles have nothing to round.
        let input = rows.iter().map(|(key, whole, quarters)| format!("{key}\t{}\n", f64::from(whole * 4 + quarters) / 4.0)).join("");
        let sandbox = Sandbox::new().with("in", input);
        let ours = sandbox.ok("mr-reduce count,sum,min,max,mean,var,stddev,median,p5,p90,mode,distinct,unique,first,last,list in");
        let theirs = "count sum min max mean svar sstdev median perc:5 perc:90 mode countunique unique first last collapse";
        let theirs = sandbox.ok(&format!("sort -s -k1,1 in | datamash -g 1 {} 2", theirs.replace(' ', " 2 ")));
        for (ours, theirs) in ours.split(['\t', '\n']).zip_eq(theirs.split(['\t', '\n'])) {
            match (ours.parse::<f64>(), theirs.parse::<f64>()) {
                (Ok(ours), Ok(theirs)) => prop_assert!((ours - theirs).abs() < 1e-9, "{ours} is not {theirs}"),
                (Err(_), Ok(theirs)) => prop_assert!(ours.is_empty() && theirs.is_nan()),
                _ => prop_assert_eq!(ours, theirs),
            }
        }
    });
}

#[test]
fn sides_that_were_tagged_apart_are_padded_or_refused() {
    let sandbox = Sandbox::new().with("l", "1\tAnn\n2\tBob\n").with("r", "1\t5\t6\n3\t7\t8\n");
    sandbox.ok("(mr-map fields --right r -v 2,3 r; mr-map fields --left l -v 2 l) | mr-sort -o tagged");
    assert_eq!(sandbox.ok("mr-reduce fulljoin tagged"), "1\tAnn\t5\t6\n2\tBob\t\t\n3\t\t7\t8\n");
    assert_eq!(sandbox.ok("mr-reduce join --grouped tagged"), "1\tAnn\t5\t6\n");
    sandbox.fails("mr-reduce leftjoin --grouped tagged", 1, &["both --left and --right"]);
}
