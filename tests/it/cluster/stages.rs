//! The stages as the commands of a plain `mapred streaming` job.

use super::{Site, counter, lines};
use crate::support::Sandbox;

const STREAMING: &str = "mapred streaming -files $(type -P mr-map mr-combine mr-reduce | paste -sd,) \
                         -D mapreduce.map.maxattempts=1 -D mapreduce.reduce.maxattempts=1";

fn with_input(content: &str) -> Site {
    Site::new(Sandbox::new().with("in/data", content))
}

#[track_caller]
fn fails_with(content: &str, options: &str, advice: &str) {
    with_input(content).task_fails(&format!("{STREAMING} {options} -input $H/in -output $H/out"), advice);
}

#[test]
#[ignore = "needs Hadoop"]
fn settings_come_from_the_job_and_skipped_records_are_counted() {
    let site = with_input("a x 1\na y 2\nshort\na x 3\nb x 4\na y oops\n");
    let separators = ["stream.{map.output,reduce.input,reduce.output}.field", "mapreduce.output.textoutputformat"];
    let [streams, part] = separators.map(|name| format!("-D{name}.separator=:"));
    let log = site.ok(&format!(
        "{STREAMING} {streams} {part} -Dstream.num.{{map,reduce}}.output.key.fields=2 -input $H/in -output $H/out \
         -mapper 'mr-map fields -w -k 1,2 -v 3 --skip-bad' -combiner 'mr-combine mean --skip-bad' \
         -reducer 'mr-reduce mean' 2>&1"
    ));
    assert_eq!(site.ok("hadoop fs -cat $H/out/part-00000"), "a:x:2\na:y:2\nb:x:4\n");
    assert_eq!(counter(&log, "Bad records skipped"), 2);
}

#[test]
#[ignore = "needs Hadoop"]
fn a_mapper_with_two_keys_names_the_setting() {
    let options = "-D mapreduce.job.maps=1 -mapper 'mr-map fields -k 1,2'";
    fails_with("a\tb\n", options, "add -D stream.num.map.output.key.fields=2");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_mapper_without_its_header_names_the_setting() {
    let csv = format!("city,price\n{}", lines(50, |n| format!("c{},1", n % 5)));
    fails_with(&csv, "-mapper 'mr-map csv -k city'", "with -D mapreduce.input.fileinputformat.split.minsize=");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_combiner_whose_keys_would_be_cut_names_the_setting() {
    let options =
        "-D mapreduce.job.maps=1 -D stream.num.map.output.key.fields=2 -mapper cat -combiner 'mr-combine sum'";
    fails_with("a\tb\t1\n", options, "add -D stream.num.reduce.output.key.fields=2");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_reducer_whose_groups_would_be_spread_names_the_setting() {
    let options = "-D mapreduce.job.maps=1 -D stream.num.map.output.key.fields=2 -numReduceTasks 2 \
                   -mapper cat -reducer 'mr-reduce --key-fields 1 count'";
    fails_with("a\tb\t1\na\tc\t1\n", options, "add -D mapreduce.partition.keypartitioner.options=-k1,1");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_stage_knows_whether_it_maps_or_combines() {
    let job = "-D mapreduce.job.maps=1 -mapper 'mr-reduce mean'";
    let site = with_input("a\t1\na\t2\n");
    site.ok(&format!("{STREAMING} {job} -combiner 'mr-combine max' -input $H/in -output $H/out"));
    assert_eq!(site.ok("hadoop fs -cat $H/out/part-00000"), "a\t1.5\n");
    let identity = "-D mapreduce.map.output.key.class=org.apache.hadoop.io.Text -inputformat KeyValueTextInputFormat";
    for mapper in ["-mapper cat", identity] {
        let job = format!("-D mapreduce.job.maps=1 {mapper} -combiner 'mr-reduce mean'");
        fails_with("a\t1\n", &job, "use -combiner 'mr-combine mean'");
    }
}

#[test]
#[ignore = "needs Hadoop"]
fn a_stage_at_work_outlasts_the_task_timeout() {
    let slow = "for round in $(seq 40); do yes word | head -n 200000; sleep 1.5; done | \"$@\"\n";
    let site = Site::new(Sandbox::new().with("in/data", "x\n").with("slow", slow));
    // Hadoop's clock also runs while the task's JVM starts, which takes over ten seconds on a busy machine.
    let job = |command: &str, output: &str| {
        format!(
            "{STREAMING} -D mapreduce.job.maps=1 -D mapreduce.task.timeout=40000 \
             -D mapreduce.task.progress-report.interval=500 -file slow -mapper 'sh slow {command}' -reducer NONE \
             -input $H/in -output $H/{output}"
        )
    };
    // A command that works as long without a word is taken for hung.
    let (ours, silent) = (job("./mr-reduce count", "ours"), job("wc -l", "silent"));
    site.ok(&format!("{silent} 2>silent.log & {ours}; ! wait $!"));
    site.ok("grep -q 'failed with state FAILED' silent.log");
    assert_eq!(site.ok("hadoop fs -cat $H/ours/part-00000"), "word\t8000000\n");
}
