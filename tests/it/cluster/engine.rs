//! What `mr-run --engine hadoop` adds to a submission.

use super::Site;
use crate::support::Sandbox;

const RUN: &str = "mr-run --engine hadoop -D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=1";

/// `$H/out` is an earlier job's output.
fn with_output() -> Site {
    let site =
        Site::new(Sandbox::new().with("in/data", "b a b\n").with("out/part-00007", "old\n").with("out/_SUCCESS", ""));
    site.ok("hadoop fs -put out $H");
    site
}

const EARLIER: &str = "out out/_SUCCESS out/part-00007";

#[test]
#[ignore = "needs Hadoop"]
fn overwrite_replaces_an_output_only_with_a_whole_one() {
    let site = with_output();
    let job = format!("{RUN} -input $H/in -output hdfs:///user/$(id -un)/$H/out/ -reducer NONE");
    site.fails(&format!("{job} -mapper cat"), 5, &["already exists"]);
    site.fails(&format!("{job} --overwrite -mapper false"), 1, &["failed with state FAILED", "yarn logs"]);
    assert_eq!(site.written(), EARLIER);

    let log = site.ok(&format!("{job} --overwrite -mapper 'mr-map words' 2>&1"));
    assert!(log.contains("map 100%") && log.ends_with(&format!("{}/out/\n", site.folder)), "{log}");
    assert_eq!(site.written(), "out out/_SUCCESS out/part-00000");
    assert_eq!(site.ok("hadoop fs -cat $H/out/part-00000"), "b\t1\na\t1\nb\t1\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn overwrite_spares_inputs_and_folders_that_no_job_wrote() {
    let site = with_output();
    let refused = |options: &str, reason| site.fails(&format!("{RUN} --overwrite {options}"), 5, &[reason]);
    refused("-input $H/out -output $H/in", "replaces only a job's output");
    refused("-input $H/out -output $H/in/data", "replaces only a job's output");
    refused("-input $H/out -output /user/$(id -un)/$H/out", "is an input of this job");
    refused("-input $H/in,hdfs:///user/*/$H/o*/part-* -output $H/out", "is an input of this job");
    refused("-input $H -output /user/$(id -un)/$H/out", "is an input of this job");
    site.ok("ln -s out/part-00007 link");
    refused("-input file://$PWD/link -output file://$PWD/out", "is an input of this job");
    assert_eq!(site.written(), EARLIER);
}

#[test]
#[ignore = "needs Hadoop"]
fn overwrite_refuses_a_folder_to_which_a_person_has_added() {
    let site = with_output();
    site.ok("hadoop fs -touchz $H/out/part-20240101-invoice.csv");
    site.fails(&format!("{RUN} --overwrite -input $H/in -output $H/out"), 5, &["holds part-20240101-invoice.csv"]);
    assert_eq!(site.written(), format!("{EARLIER} out/part-20240101-invoice.csv"));
}

#[test]
#[ignore = "needs Hadoop"]
fn overwrite_replaces_side_files_and_keeps_permissions_and_late_files() {
    let site = Site::new(Sandbox::new().with("in/data", "a\n"));
    let job = |work: &str| {
        site.ok(&format!(
            "echo \"cat; $(type -P hadoop) fs {work}\" >task
             {RUN} --overwrite -input $H/in -output $H/out -reducer NONE -file task -mapper 'sh task'"
        ))
    };
    job(r"-mkdir -p \$mapreduce_task_output_dir/side/deep");
    assert_eq!(site.written(), "out out/_SUCCESS out/part-00000 out/side out/side/deep");
    site.ok("hadoop fs -chmod 750 $H/out");
    job("-touchz $H/out/late $H/out/side/late");
    assert_eq!(site.written(), "out out/_SUCCESS out/late out/part-00000 out/side out/side/late");
    assert_eq!(site.ok("hadoop fs -stat %a $H/out"), "750\n");
    site.fails(&format!("{RUN} --overwrite -input $H/in -output $H/out"), 5, &["holds late"]);
}

#[test]
#[ignore = "needs Hadoop"]
fn an_output_is_never_taken_for_a_glob() {
    let site = with_output();
    site.ok("mkdir -p odd/{d,'[d]'}/{out,'o*'}; hadoop fs -put odd $H");
    site.ok(&format!("{RUN} --overwrite -input $H/in -output \"$H/odd/[d]/o*\" -mapper cat -reducer NONE"));
    let expected = "[d] [d]/o* [d]/o*/_SUCCESS [d]/o*/part-00000 [d]/out d d/o* d/out";
    assert_eq!(site.written().replace("odd/", ""), format!("odd {expected} {EARLIER}"));
}

#[test]
#[ignore = "needs Hadoop"]
fn a_failed_job_leaves_no_output_and_quiet_shows_only_that() {
    let site = Site::new(Sandbox::new().with("in/data", "a\n"));
    let job = format!("{RUN} --quiet -input $H/in -output $H/out -mapper false");
    let outcome = site.sandbox.run(&site.script(&job));
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, ""));
    assert!(outcome.stderr.contains("FAILED") && !outcome.stderr.contains("Running job"), "{}", outcome.stderr);
    assert_eq!(site.written(), "");
    site.fails(&format!("{RUN} -input in -output $H/out"), 5, &["Input path does not exist", "hadoop fs -put"]);
}

#[test]
#[ignore = "needs Hadoop"]
fn a_hadoop_without_a_cluster_tidies_up_too() {
    let sandbox = Sandbox::new().with("in", "b a b\n");
    let job = format!("{RUN} -fs file:/// -jt local -input in -output out --overwrite");
    sandbox.fails(&format!("{job} -mapper false"), 1, &["did not succeed"]);
    assert_eq!(sandbox.ok("ls -A"), "in\n");
    sandbox.ok(&format!("{job} -mapper 'mr-map words' -reducer 'mr-reduce sum'"));
    sandbox.fails(&format!("{job} -mapper false"), 1, &["did not succeed"]);
    assert_eq!(sandbox.ok("ls -A; cat out/part-*"), "in\nout\na\t1\nb\t2\n");
}

#[test]
#[ignore = "needs Hadoop"]
fn the_command_of_a_dry_run_can_be_pasted() {
    let site = Site::new(Sandbox::new().with("in/sales.csv", "city,Unit Price,shop\nOslo,2,a\nRome,0,b\nOslo,3,a\n"));
    site.ok(&format!(
        r#"{RUN} --dry-run -input $H/in -output "$H/it's out" -combiner 'mr-combine mean' -reducer 'mr-reduce mean' \
           -mapper "mr-map csv -k city,shop -v 'col(\"Unit Price\")' --where \$2>0" >command; sh command"#
    ));
    assert_eq!(site.ok("hadoop fs -cat $H/it*/part-00000"), "Oslo\ta\t2.5\n");
}

/// Sends `signal` once the job's mapper is running, and checks that neither outlives `mr-run`.
fn interrupt(site: &Site, options: &str, signal: &str, status: i32) {
    let script = format!(
        "set -m
         env --default-signal {RUN} -input $H/in -reducer NONE -mapper \"sh -c 'echo \\$\\$ >$PWD/pid; exec sleep 300'\" {options} &>log &
         until test -s pid; do kill -0 $!; sleep 0.1; done
         kill -{signal} -$!; wait $! || echo $?
         mapred job -status $(grep -om1 'job_[0-9_]*' log) >status || true
         grep -o KILLED status | uniq; test -d /proc/$(<pid) || echo gone"
    );
    assert_eq!(site.ok(&script), format!("{status}\nKILLED\ngone\n"), "{}", site.ok("cat log status"));
}

#[test]
#[ignore = "needs Hadoop"]
fn an_interrupt_kills_the_job_and_leaves_no_output() {
    let site = Site::new(Sandbox::new().with("in/data", "a\n"));
    interrupt(&site, "-output $H/out", "INT", 130);
    assert_eq!(site.written(), "");
}

#[test]
#[ignore = "needs Hadoop"]
fn a_terminated_overwrite_leaves_the_earlier_output() {
    let site = with_output();
    interrupt(&site, "-output $H/out --overwrite", "TERM", 143);
    assert_eq!(site.written(), EARLIER);
}
