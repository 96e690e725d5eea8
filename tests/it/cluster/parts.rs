//! One command line gives the same part files on the cluster and on this machine.

use super::{Site, counter, lines};
use crate::support::Sandbox;

const WORD_COUNT: &str = "-mapper 'mr-map words' -combiner 'mr-combine sum' -reducer 'mr-reduce sum'";
/// Makes Hadoop run the combiner, at many spills.
const HADOOP_COMBINES: &str = "-D mrtools.map.combine=none -D mapreduce.task.io.sort.mb=1";

/// Runs a job with two reducers on both engines, checks `comparison` of their outputs, and returns Hadoop's log.
#[track_caller]
fn run_both(sandbox: Sandbox, options: &str, comparison: &str) -> String {
    let site = Site::new(sandbox);
    let log = site.ok(&format!("mr-run --engine hadoop -input $H/in -output $H/out {options} -numReduceTasks 2 2>&1"));
    site.ok(&format!("mr-run -input in -output here {options} -numReduceTasks 2; hadoop fs -get $H/out there"));
    site.ok(comparison);
    assert!(counter(&log, "Reduce output records") > 1);
    log
}

#[track_caller]
fn same_parts(sandbox: Sandbox, options: &str) -> String {
    run_both(sandbox, options, "diff -r here there >&2; for part in here/part-*; do test -s $part; done")
}

fn prices(count: usize) -> String {
    lines(count, |n| format!("city{}\tshop{}\t{}.{:02}", n % 13, n / 13 % 7, n / 100 % 500, n / 50_000 % 100))
}

#[test]
#[ignore = "needs Hadoop"]
fn word_count_with_several_reducers_and_spills() {
    let text = lines(100_000, |n| format!("w{} w{}  the\tw{}", n % 5000, n / 7 % 300, n / 11 % 20));
    let options = format!("{HADOOP_COMBINES} -numReduceTasks 3 {WORD_COUNT}");
    let log = same_parts(Sandbox::new().with("in/text", text), &options);
    assert_eq!(counter(&log, "Launched reduce tasks"), 3);
    // The combiner sees records twice only when a map has spilled three times or more.
    assert!(counter(&log, "Combine input records") > counter(&log, "Map output records"));
}

#[test]
#[ignore = "needs Hadoop"]
fn mean_median_and_distinct_through_a_combiner() {
    let options = "-mapper 'mr-map fields -k 1 -v 3' \
                   -combiner 'mr-combine mean,median,distinct' -reducer 'mr-reduce mean,median,distinct'";
    let log = same_parts(Sandbox::new().with("in/prices", prices(200_000)), &format!("{HADOOP_COMBINES} {options}"));
    assert!(counter(&log, "Combine input records") > counter(&log, "Map output records"));
}

#[test]
#[ignore = "needs Hadoop"]
fn a_key_of_two_fields_with_a_combiner() {
    let options = "-mapper 'mr-map fields -k 1,2 -v 3' \
                   -combiner 'mr-combine count,sum' -reducer 'mr-reduce count,sum'";
    let log = same_parts(Sandbox::new().with("in/prices", prices(150_000)), &format!("{HADOOP_COMBINES} {options}"));
    assert_eq!(counter(&log, "Reduce output records"), 13 * 7);
}

#[test]
#[ignore = "needs Hadoop"]
fn our_mapper_combines_so_that_hadoop_sorts_each_key_once_for_a_split() {
    let input = prices(50_000) + "city1\tshop1\toops\n";
    let stages = "-mapper 'mr-map fields -k 1,2 -v 3' -reducer 'mr-reduce count,mean,median --skip-bad'";
    for combiner in ["", "-combiner 'mr-combine count,mean,median --skip-bad'"] {
        let log = same_parts(Sandbox::new().with("in/prices", &input), &format!("{stages} {combiner}"));
        assert_eq!(counter(&log, "Map output records"), 2 * 13 * 7);
        assert_eq!(counter(&log, "Bad records skipped"), 1);
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn secondary_sort() {
    let options = "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
                   -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' \
                   -D mapreduce.partition.keypartitioner.options=-k1,1 \
                   -partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner \
                   -mapper 'mr-map fields -k 1,3' -reducer 'mr-reduce --key-fields 1 first:1,last:1,list:1'";
    let log = same_parts(Sandbox::new().with("in/prices", prices(2000)), options);
    assert_eq!(counter(&log, "Reduce output records"), 13);
}

#[test]
#[ignore = "needs Hadoop"]
fn a_join() {
    // Hadoop leaves the order of a key's values open, so no key has two on one side.
    let users: String = (0..300).map(|id| format!("{id},user {id}\n")).collect();
    let orders: String = (0..300).rev().map(|n| format!("{n}.50,{}\n", n * 2)).collect();
    let sandbox = Sandbox::new()
        .with("in/users.csv", format!("id,name\n{users}"))
        .with("in/orders.csv", format!("total,user\n{orders}"));
    let options = "-mapper 'mr-map csv --left users.csv -k id -v name --right orders* -k user -v total' \
                   -reducer 'mr-reduce fulljoin'";
    assert_eq!(counter(&same_parts(sandbox, options), "Reduce output records"), 450);
}

#[test]
#[ignore = "needs Hadoop"]
fn csv_files_with_headers_in_a_job_that_asks_for_many_splits() {
    let rows = lines(3000, |n| format!("\"city, {}\",\"two\nlines\",{}\r", n % 9, n % 1000));
    let sandbox = Sandbox::new()
        .with("in/a.csv", format!("\u{feff}city,note,price\r\n{rows}"))
        .with("in/b.csv", "price,city\n5,other\n");
    let options = "-D mapreduce.job.maps=6 -mapper 'mr-map csv -k city -v price' -reducer 'mr-reduce count,sum'";
    assert_eq!(counter(&same_parts(sandbox, options), "Launched map tasks"), 2);
}

#[test]
#[ignore = "needs Hadoop"]
fn gzip_in_and_out() {
    let sandbox = Sandbox::new().with("in/prices", prices(5000));
    sandbox.ok("gzip in/prices");
    let options = format!(
        "-D mapreduce.output.fileoutputformat.compress=true \
         -D mapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec {WORD_COUNT}"
    );
    // Two deflaters need not choose the same bytes for one text.
    run_both(sandbox, &options, "gunzip {here,there}/part-0000{0,1}.gz; diff -r here there >&2");
}

#[test]
#[ignore = "needs Hadoop"]
fn keys_that_are_not_ascii() {
    let words = ["é", "e\u{301}", "Straße", "日本語", "😀", "\u{ffff}", "мир", "z", "a\u{a0}b"];
    let text = lines(2000, |n| format!("{}{} {}", words[n % 9], words[n / 9 % 9], words[n / 81 % 9]));
    let sandbox = Sandbox::new().with("in/utf-8", text).with("in/latin-1", b"caf\xe9 \xff\xfe caf\xe9\n");
    same_parts(sandbox, WORD_COUNT);
}
