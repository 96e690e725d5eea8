//! Where plain Hadoop would give another answer, a submitted job is repaired, is refused or fails.

use super::{Site, lines};
use crate::support::Sandbox;

const RUN: &str = "mr-run --engine hadoop -D mapreduce.map.maxattempts=1 -D mapreduce.reduce.maxattempts=1 \
                   -D mapreduce.job.maps=1 -input $H/in -output $H/out";

fn with_input(content: impl AsRef<[u8]>) -> Site {
    Site::new(Sandbox::new().with("in/data", content))
}

/// Checks that both engines write `expected`.
#[track_caller]
fn repaired(site: &Site, job: &str, expected: &str) {
    assert_eq!(site.ok(&format!("mr-run -q -D mapreduce.job.maps=1 -input in -output - {job}")), expected);
    assert_eq!(site.ok(&format!("{RUN} {job} >&2; hadoop fs -cat $H/out/part-*")), expected);
}

/// Checks that a job which runs on this machine is not submitted.
#[track_caller]
fn refused(site: &Site, job: &str, remedy: &str) {
    site.ok(&format!("mr-run -q -input in -output - {job}"));
    site.fails(&format!("{RUN} {job}"), 1, &[remedy]);
    assert_eq!(site.written(), "");
}

/// Checks that a job which runs on this machine fails on the cluster, where a task gives the remedy.
#[track_caller]
fn fails(site: &Site, job: &str, remedy: &str) {
    site.ok(&format!("mr-run -q -input in -output - {job}"));
    site.task_fails(&format!("{RUN} {job}"), remedy);
    assert_eq!(site.written(), "");
}

#[test]
#[ignore = "needs Hadoop"]
fn records_that_end_at_nul_are_refused() {
    refused(&with_input("a\0b\0"), "-mapper 'mr-map lines -z' -reducer 'mr-reduce sum -z'", "the mapper has -z");
}

#[test]
#[ignore = "needs Hadoop"]
fn utf_16_fails() {
    let text: Vec<u8> = "\u{feff}a b\nb\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fails(&with_input(text), "-mapper 'mr-map words' -reducer 'mr-reduce sum'", "iconv -f utf-16");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_codec_without_its_suffix_fails() {
    let sandbox = Sandbox::new();
    sandbox.ok("mkdir in; echo a | gzip >in/app.log.1");
    fails(&Site::new(sandbox), "-mapper 'mr-map words' -reducer NONE", "rename or decompress it");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_cr_within_a_line_or_within_quotes_stays() {
    let site = with_input("k,v\r\n\"a\rb\",1\r\nc\rd,2\r\n\"e\r\nf\",3\r\n");
    let job = "-mapper 'mr-map csv -k k -v v' -reducer 'mr-reduce sum'";
    repaired(&site, job, "a\\rb\t1\nc\\rd\t2\ne\\nf\t3\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_file_with_cr_line_ends_fails() {
    fails(&with_input("a\rb\r"), "-mapper 'mr-map lines' -reducer NONE", "CR line ends");
}

#[test]
#[ignore = "needs Hadoop"]
fn the_blank_lines_of_another_mapper_fail() {
    fails(&with_input("k\t1\n\nk\t2\n"), "-mapper cat -reducer 'mr-reduce count'", "the mapper wrote a blank line");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_variable_with_a_blank_is_refused_and_the_remedy_works() {
    let site = with_input("a\n");
    let job = "-mapper \"sh -c 'cat; printenv X'\" -reducer NONE";
    refused(&site, &format!("-cmdenv 'X=b c' {job}"), "pass it with -D X=\"b c\"");
    repaired(&site, &format!("-D X=\"b c\" {job}"), "a\t\nb c\t\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_json_member_must_be_seen_by_some_task() {
    let site = Site::new(Sandbox::new().with("in/1", "{\"a\":1}\n").with("in/2", "{\"b\":2}\n"));
    site.fails(&format!("{RUN} -mapper 'mr-map json -k a -v c' -reducer NONE"), 1, &["no task found the member"]);
    assert_eq!(site.written(), "");
    repaired(&site, "-mapper 'mr-map json -k a -v b' -reducer 'mr-reduce list'", "\t2\n1\t\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_combiner_that_would_be_cut_at_other_key_fields_is_refused() {
    let job = "-D stream.num.map.output.key.fields=2 -mapper cat -combiner cat -reducer cat";
    refused(&with_input("a\tx\t1\n"), job, "add -D stream.num.reduce.output.key.fields=2");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_combiner_does_not_change_how_the_reducers_lines_are_cut() {
    let job = "-mapper 'mr-map fields -k 1,2 -v 3' -combiner 'mr-combine sum' -reducer 'mr-reduce sum,sum --total'";
    repaired(&with_input("a\tx\t1\na\ty\t2\n"), job, "3\t3\n");
    let job = "-mapper 'mr-map fields -k 1,2 -v 3' -combiner 'mr-combine sum' -reducer 'cut -f 2,3'";
    repaired(&with_input("a\tx\t1\na\ty\t2\n"), job, "x\t1\ny\t2\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn short_names_and_late_generic_options_are_spelled_for_hadoop() {
    let site = with_input(lines(200, |n| format!("k{}\t{}", n % 7, n % 1000)));
    let job = "-mapper cat -reducer cat -numReduceTasks 2 -partitioner KeyFieldBasedPartitioner \
               -inputformat org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat \
               -D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
               -D mapreduce.job.output.key.comparator.class=KeyFieldBasedComparator \
               -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' \
               -D mapreduce.output.fileoutputformat.compress=true -D mapreduce.output.fileoutputformat.compress.codec=bzip2";
    site.ok(&format!("mr-run -q -input in -output here {job}; {RUN} {job}; hadoop fs -get $H/out there"));
    site.ok("bunzip2 {here,there}/part-0000{0,1}.bz2; diff -r here there >&2; test $(cat here/* | wc -l) = 200");
}
