//! `mr-run --check`: the faults that it names, and the jobs that it must let pass.

use crate::support::Sandbox;

const LIB: &str = "org.apache.hadoop.mapred.lib";
const CHECK: &str = "mr-run --check -input in -output out -files bin";

/// An awk reducer that does `each` for every record of a group, and prints `result` after its key.
fn grouping(key: &str, each: &str, result: &str) -> String {
    format!(
        "function end() {{ if (n) print {result}; n = s = 0 }}
         ({key}) != k {{ end(); k = {key} }}  {{ n++; {each} }}  END {{ end() }}"
    )
}

fn sandbox() -> Sandbox {
    let programs = [
        ("sum", grouping("$1", "s += $2", "k, s")),
        ("count", grouping("$1", "", "k, n")),
        ("mean", grouping("$1", "s += $2", "k, s / n")),
        ("max", grouping("$1", "if (n == 1 || $2 > s) s = $2", "k, s")),
        ("last", grouping("$1", "s = $2", "k, s")),
        ("first", grouping("$1", "if (n == 1) s = $2", "k, s")),
        ("upper", grouping("$1", "s += $2", "toupper(k), s")),
        ("pairs", grouping("$1 OFS $2", "s += $3", "k, s")),
        ("float", grouping("$1", "s += $2", r#"k, sprintf("%.17g", s)"#)),
        ("label", grouping("$1", "s += $2", r#"k, "sum=" s"#)),
        ("unlabel", r#"$2 !~ /^sum=/ { print "no label" > "/dev/stderr"; exit 3 } 1"#.into()),
        ("words", "{ for (i = 1; i <= NF; i++) print $i, 1 }".into()),
        ("tally", "{ s[$1] += $2 } END { for (k in s) print k, s[k] }".into()),
        ("number", "{ print $1, NR }".into()),
        ("behead", "NR > 1".into()),
        ("behead_file", r#"NR > 1 || ENVIRON["mapreduce_map_input_start"] > 0"#.into()),
    ];
    let script = |program| format!("#!/bin/sh\nexec awk -F '\\t' -v OFS='\\t' '{program}'\n");
    let sandbox =
        programs.iter().fold(Sandbox::new(), |it, (name, text)| it.with(&format!("bin/{name}"), script(text)));
    let sandbox = sandbox
        .with("bin/random", "#!/bin/sh\ncat; printf 'r\\t%s\\n' $(od -An -N4 -tu4 /dev/urandom)\n")
        .with("bin/salt", "#!/bin/sh\nsed \"s/$/$$/\"\n")
        .with("bin/clock", "#!/bin/sh\nsed \"s/$/$(date +%s)/\"\n")
        .with("in", "a\t1\nb\t5\na\t2\nb\t4\na\t9\n");
    sandbox.ok("chmod +x bin/*");
    sandbox
}

/// What a check that must pass says.
#[track_caller]
fn passes(sandbox: &Sandbox, job: &str) -> String {
    let said = sandbox.ok(&format!("{CHECK} {job} 2>&1"));
    assert!(said.contains("check passed"), "{said}");
    said
}

#[track_caller]
fn finds(sandbox: &Sandbox, job: &str, phrases: &[&str]) {
    sandbox.fails(&format!("{CHECK} {job}"), 1, phrases);
}

#[test]
fn a_mean_is_no_combiner() {
    let job = "-mapper cat -combiner bin/mean -reducer bin/mean";
    finds(&sandbox(), job, &["mean of means", r#""a\t4""#, r#""a\t3.25""#]);
    finds(&sandbox().with("in", "a\t2\na\t1\na\t3\n"), job, &["mean of means"]);
}

#[test]
fn a_reducer_must_not_need_the_combiner() {
    let cause = "right only if the combiner ran";
    finds(&sandbox(), "-mapper cat -combiner bin/sum -reducer cat", &[cause, r#""a\t1""#, r#""a\t12""#]);
    finds(&sandbox(), "-mapper cat -combiner bin/sum -reducer bin/last", &[cause]);
    finds(&sandbox(), "-mapper cat -combiner bin/label -reducer bin/unlabel", &[cause, "the job fails", "| no label"]);
}

#[test]
fn a_combiner_must_take_its_own_output() {
    finds(&sandbox(), "-mapper bin/words -combiner bin/count -reducer bin/sum", &["again on its own output"]);
}

#[test]
fn a_combiner_must_keep_keys_and_their_order() {
    finds(&sandbox(), "-mapper cat -combiner bin/upper -reducer bin/sum", &["changes keys", r#"the key "A""#]);
    finds(&sandbox(), "-mapper cat -combiner bin/upper -reducer bin/upper", &["changes keys"]);
    finds(&sandbox(), "-mapper cat -combiner 'sort -r' -reducer bin/sum", &["keys out of order"]);
}

#[test]
fn a_combiners_output_must_be_cut_as_the_mappers() {
    let sandbox = sandbox().with("in", "a\tx\t1\na\ty\t2\na\tx\t3\na\ty\t4\nb\tx\t5\n");
    let job = "-D stream.num.map.output.key.fields=2 -mapper cat -combiner bin/pairs -reducer bin/pairs";
    finds(&sandbox, job, &["at another key field", "remedy: add -D stream.num.reduce.output.key.fields=2"]);
    finds(&self::sandbox().with("in", "a\tx\t1\na\ty\t2\na\ty\t4\n"), job, &["at another key field"]);
    passes(&sandbox, &format!("{job} -D stream.num.reduce.output.key.fields=2"));
}

#[test]
fn a_reducer_must_not_rely_on_the_order_of_values() {
    let cause = "relies on the order of values";
    finds(&sandbox(), "-mapper cat -reducer bin/last", &[cause, r#""a\t9""#, r#""a\t1""#]);
    finds(&sandbox(), "-mapper cat -combiner bin/first -reducer bin/first", &[cause]);
    finds(&sandbox(), "-mapper cat -reducer 'mr-reduce list'", &[cause]);
}

#[test]
fn a_mapper_must_not_depend_on_splits() {
    let cause = "drops the first line of every split";
    finds(&sandbox(), "-mapper bin/behead -reducer bin/sum", &[cause, "with one split for each file"]);
    finds(&sandbox(), "-mapper 'tail -n +2' -reducer NONE", &[cause, "(no such record)"]);
    finds(&sandbox(), "-mapper bin/number -reducer NONE", &["depends on where the input is split"]);
    let unharmed = sandbox().with("in", "k\tv\na\t0\na\t0\n");
    finds(&unharmed, "-mapper bin/behead -reducer 'tr -dc x'", &[cause, "record from the mapper"]);
    passes(&sandbox(), "-mapper bin/behead_file -reducer bin/sum");
}

#[test]
fn splits_that_hadoop_would_not_choose_are_not_tried() {
    let (sandbox, job) = (sandbox(), "-mapper bin/behead -reducer bin/sum");
    let lines = "-inputformat NLineInputFormat -D mapreduce.input.lineinputformat.linespermap=2";
    for pinned in ["-D mapred.min.split.size=1000", lines] {
        assert!(passes(&sandbox, &format!("{job} {pinned}")).contains("other splits were not tried"));
    }
    finds(&sandbox, &format!("{job} -D mapred.min.split.size=5"), &["first line"]);
    sandbox.ok("mv in 1; mkdir in; gzip 1; cp 1.gz in/2.gz; mv 1.gz in");
    passes(&sandbox, job);
    let combined = "-inputformat CombineTextInputFormat -D stream.map.input.ignoreKey=true";
    finds(&sandbox, &format!("{job} {combined}"), &["which files share a split"]);
}

#[test]
fn chance_is_told_apart_and_traced_to_its_stage() {
    for (job, role) in [
        ("-mapper bin/random -combiner bin/mean -reducer bin/mean", "mapper"),
        ("-mapper bin/random -reducer NONE", "mapper"),
        ("-mapper bin/clock -reducer cat", "mapper"),
        ("-mapper cat -combiner bin/salt -reducer bin/sum", "combiner"),
        ("-mapper cat -combiner bin/sum -reducer bin/random", "reducer"),
    ] {
        finds(&sandbox(), job, &[&format!("the {role} is not deterministic"), "first differing record"]);
    }
}

#[test]
fn correct_jobs_pass() {
    let secondary_sort = format!(
        "-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1 \
         -D mapreduce.job.output.key.comparator.class={LIB}.KeyFieldBasedComparator -numReduceTasks 2 \
         -D 'mapreduce.partition.keycomparator.options=-k1,1 -k2,2nr' -partitioner {LIB}.KeyFieldBasedPartitioner \
         -mapper cat -reducer bin/first"
    );
    let classes = format!(
        "-D mapreduce.job.output.key.class=org.apache.hadoop.io.Text -mapper {LIB}.TokenCountMapper \
         -D mapreduce.job.output.value.class=org.apache.hadoop.io.LongWritable \
         -combiner {LIB}.LongSumReducer -reducer {LIB}.LongSumReducer"
    );
    let jobs = [
        "-mapper bin/words -combiner bin/sum -reducer bin/sum -numReduceTasks 3",
        "-mapper cat -combiner bin/max -reducer bin/max",
        "-mapper cat -reducer bin/mean",
        "-mapper bin/tally -reducer bin/sum",
        "-mapper cat -combiner 'sort -r' -reducer bin/tally",
        "-mapper cat -reducer cat",
        "-mapper 'sed d' -combiner cat -reducer cat",
        "-mapper bin/words -reducer NONE",
        "-mapper 'sed s/^/LongValueSum:/' -reducer aggregate",
        "",
        &secondary_sort,
        &classes,
    ];
    let sandbox = sandbox();
    std::thread::scope(|scope| jobs.map(|job| scope.spawn(|| passes(&sandbox, job))).map(|run| run.join().unwrap()));
}

#[test]
fn every_order_free_operation_passes() {
    let all = "count,sum,min,max,mean,var,stddev,median,p95,mode,distinct,unique";
    passes(
        &sandbox(),
        &format!("-mapper 'mr-map fields -v 2' -combiner 'mr-combine {all}' -reducer 'mr-reduce {all}'"),
    );
    let sandbox = sandbox().with("in", "city,price\nOslo,1\n\"Rome\nEUR\",2\nOslo,4\nOslo,8\n");
    passes(&sandbox, "-mapper 'mr-map csv -k city -v price' -combiner 'mr-combine sum' -reducer 'mr-reduce sum'");
}

#[test]
fn floating_point_noise_is_no_fault() {
    let sandbox = sandbox().with("in", "a\t0.1\na\t0.2\na\t0.3\n");
    assert!(passes(&sandbox, "-mapper cat -combiner bin/float -reducer bin/float").contains("their last digits"));
}

#[test]
fn a_large_input_is_sampled() {
    let rows = (0..20_000).map(|row| format!("k{}\t{}\n", row % 7, row * 37 % 101));
    let sandbox = sandbox().with("in", format!("key\tvalue\n{}", rows.collect::<String>()));
    finds(&sandbox, "--sample 20K -mapper bin/behead -reducer bin/count", &["first line", "was sampled"]);
    sandbox.ok("mv in 1; mkdir in; gzip 1; cp 1.gz in/2.gz; mv 1.gz in");
    let job = "--sample 20K -mapper 'mr-map fields --header -k key -v value'";
    assert!(passes(&sandbox, &format!("{job} -reducer 'mr-reduce mean'")).contains("was sampled"));
    finds(&sandbox, &format!("{job} -combiner bin/mean -reducer bin/mean"), &["mean of means", "was sampled"]);
}

#[test]
fn a_check_is_repeatable() {
    let sandbox = sandbox().with("in", (0..200).map(|row| format!("k\t{}\n", row * row)).collect::<String>());
    let said =
        |seed| sandbox.run(&format!("{CHECK} -mapper cat -combiner bin/mean -reducer bin/mean --seed {seed}")).stderr;
    assert_eq!(said(1), said(1));
    assert_ne!(said(1), said(2));
}

#[test]
fn a_check_writes_nothing() {
    let sandbox = sandbox().with("out/part-00000", "old\n");
    let script = format!(
        "{CHECK} -mapper cat --overwrite -q 2>&1; mr-run --check -input - -mapper cat -q <in 2>&1; ls -A . out; cat out/*"
    );
    assert_eq!(sandbox.ok(&script), ".:\nbin\nin\nout\n\nout:\npart-00000\nold\n");
    assert_eq!(sandbox.leftovers(), [] as [std::path::PathBuf; 0]);
}

#[test]
fn what_cannot_be_checked_is_an_error() {
    finds(&sandbox(), "-mapper cat -combiner cat -reducer bin/unlabel", &["cannot be checked", "| no label"]);
    finds(&sandbox().with("in", ""), "-mapper cat", &["the input has no records"]);
    finds(&sandbox(), "-mapper yes --memory 1M", &["outgrow the memory"]);
    sandbox().fails("mr-run -input in -output out --seed 1", 1, &["--check"]);
}

#[test]
fn what_a_submission_cannot_repair_fails_the_check() {
    finds(&sandbox(), "-mapper cat -cmdenv 'X=a b'", &["would cut -cmdenv X"]);
    finds(&sandbox(), "-mapper 'mr-map lines -z'", &["the mapper has -z"]);
    finds(&sandbox(), "-mapper 'sed G' -reducer 'mr-reduce sum'", &["writes blank lines"]);
    passes(&sandbox(), "-mapper 'sed G' -reducer cat");
}

#[test]
fn an_input_that_hadoop_would_misread_fails_the_check() {
    let made_by = |command: &str| {
        let sandbox = sandbox();
        sandbox.ok(&format!("mv in text; mkdir in; <text {command}"));
        sandbox
    };
    finds(&made_by("gzip >in/log.1"), "-mapper cat", &["in/log.1 is compressed by gzip", "the suffix .gz"]);
    finds(&made_by("cat >in/log.gz"), "-mapper cat", &["in/log.gz is not compressed"]);
    finds(&made_by("mr-sort -o in/log.xz"), "-mapper cat", &["only with a plug-in"]);
    finds(&made_by("iconv -t utf-16 >in/log"), "-mapper 'mr-map words'", &["in/log is UTF-16"]);
    let with_cr = made_by("tr '\\n' '\\r' >in/log");
    finds(&with_cr, "-mapper 'mr-map words'", &["in/log has CR line ends"]);
    passes(&with_cr, "-mapper 'mr-map words' -D textinputformat.record.delimiter=$'\\r'");
}
