//! `mr-hadoop` as a whole site: settings, mounts, installed homes, questions about jobs, refusals and checks.

use itertools::Itertools;

use crate::hadoop::hadoop;
use crate::support::Sandbox;

fn site_file(properties: &[(&str, &str)]) -> String {
    let element =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    format!("<?xml version=\"1.0\"?>\n<configuration>{}</configuration>", properties.iter().map(element).join("\n"))
}

fn sandbox() -> Sandbox {
    Sandbox::new().with("hdfs/in", "a\nb\n")
}

/// [`hadoop`], with `options` for `mr-hadoop`.
fn hadoop_with(options: &str, script: &str) -> String {
    hadoop(script).replacen("mr-hadoop", &format!("mr-hadoop {options}"), 1)
}

const JOB: &str = "mapred streaming -input /in -output /out";

#[test]
fn settings_rank_as_in_hadoop() {
    let reducers = |count| site_file(&[("mapred.reduce.tasks", count)]);
    let sandbox = sandbox()
        .with("conf/core-site.xml", reducers("2"))
        .with("conf/mapred-site.xml", reducers("3"))
        .with("final/core-site.xml", reducers("6").replace("</value>", "</value><final>true</final>"))
        .with("final/mapred-site.xml", reducers("3"))
        .with("job.xml", reducers("5"));
    let runs = [
        ("", "mapred streaming", "1"),
        ("--config conf", "mapred streaming", "3"),
        ("--config final", "HADOOP_CONF_DIR=conf mapred streaming", "3"),
        ("--config conf", "mapred --config final streaming -conf job.xml", "6"),
        ("--config conf -D mapreduce.job.reduces=4", "mapred streaming", "4"),
        ("-D mapreduce.job.reduces=4", "mapred streaming -conf job.xml", "5"),
        ("--config final", "mapred streaming -D mapred.reduce.tasks=2", "2"),
    ];
    for (options, launcher, parts) in runs {
        let script = format!("{launcher} -input /in -output /out; ls hdfs/out | grep -c part; rm -r hdfs/out");
        assert_eq!(sandbox.ok(&hadoop_with(options, &script)).trim(), parts, "{options}: {launcher}");
    }
    sandbox.fails("mr-hadoop --config none true", 2, &["--config none"]);
    sandbox.fails("mr-hadoop hadoop --config none fs -ls", 1, &["none: Cannot find configuration directory"]);
}

#[test]
fn a_real_sites_files_are_read() {
    let include = r#"<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/>
                     <xi:include href="absent.xml"><xi:fallback/></xi:include></configuration>"#;
    let more = [("fs.default.name", "hdfs://big:8020/"), ("dfs.blocksize", "1k"), ("mapreduce.job.reduce", "x")];
    let sandbox = Sandbox::new()
        .with("hdfs/in", "123456789\n".repeat(400))
        .with("conf/core-site.xml", include)
        .with("conf/more.xml", site_file(&more));
    let script = format!(
        "hdfs getconf -confKey fs.defaultFS; hdfs getconf -namenodes; hdfs getconf -confKey dfs.replication
         {JOB} -mapper 'printenv mapreduce_map_input_file' -reducer 'uniq -c' 2>log; fs -cat '/out/p*' | xargs
         grep -c WARN log || true"
    );
    assert_eq!(
        sandbox.ok(&hadoop_with("--config conf", &script)),
        "hdfs://big:8020/\nbig\n1\n4 hdfs://big:8020/in\n0\n"
    );
    sandbox.fails("mr-hadoop hdfs getconf -confKey my.key", 255, &["Configuration my.key is missing."]);
    let broken = sandbox.with("conf/more.xml", "<configuration>");
    broken.fails(&hadoop_with("--config conf", "fs -test -e /in 2>/dev/null || true"), 1, &["more.xml"]);
}

#[test]
fn local_mode_has_local_paths() {
    let sandbox =
        Sandbox::new().with("in", "a\nb\n").with("conf/core-site.xml", site_file(&[("fs.defaultFS", "file:///")]));
    let script = "mapred streaming -jt local -input in -output a -mapper cat -numReduceTasks 0; ls a
                  export HADOOP_CONF_DIR=conf; mapred streaming -input $PWD/a -output b; fs -rm -r a; fs -ls -C b";
    assert_eq!(sandbox.ok(&hadoop(script)), "_SUCCESS\npart-00000\nDeleted a\nb/_SUCCESS\nb/part-00000\n");
}

#[test]
fn mounts_are_part_of_the_tree() {
    let sandbox =
        sandbox().with("disk/x", "x\n").with("day=1/y", "y\n").with("bucket/z", "z\n").with("hdfs/data/old/w", "w\n");
    let mounts = "--mount /data/new=disk --mount /logs/day=1=day=1 --mount gs://b/in=bucket";
    let script = "fs -ls -C -R /data /logs; fs -cat '/*/*/[wxy]' 'gs://b/*/z'; fs -du -s /data
                  mapred streaming -D mapreduce.input.fileinputformat.input.dir.recursive=true -input '/data,/l*/*,gs://b/in' \
                      -output gs://b/in/out -mapper 'printenv mapreduce_map_input_file'; sort -u bucket/out/part-00000
                  fs -mv /data/new/x /logs/day=1; ls day=1";
    let expected = "/data/new\n/data/new/x\n/data/old\n/data/old/w\n/logs/day=1\n/logs/day=1/y\nx\nw\ny\nz\n4  4  /data\n\
                    gs://b/in/z\t\nhdfs://localhost:9000/data/new/x\t\nhdfs://localhost:9000/data/old/w\t\n\
                    hdfs://localhost:9000/logs/day=1/y\t\nx\ny\n";
    assert_eq!(sandbox.ok(&hadoop_with(mounts, script)), expected);
    sandbox.ok(&hadoop_with("--mount file://$PWD/disk=disk", "fs -cp /in file://$PWD/disk; test -f disk/in"));
}

#[test]
fn no_path_leaves_a_mount() {
    let sandbox = sandbox().with("disk/sub/x", "x\n").with("kept", "kept\n");
    sandbox.ok("ln -s ../kept disk/link");
    let attempts = [
        ("fs -rm s3://b/../kept", "outside"),
        ("fs -rm /a/data/../kept", "No such file"),
        ("fs -cat s3n://b/link", "outside"),
        ("fs -rm -r /a/data", "never removed"),
        ("fs -rm -r /a", "never removed"),
        ("fs -rm -r s3://b/", "never removed"),
        ("fs -mv /a /b", "never removed"),
        ("fs -cp /a/data s3://b/sub", "subdirectory of itself"),
        ("fs -test -e s3://other/x 2>/dev/null || true", "--mount s3a://other=FOLDER"),
        ("mapred streaming -input /in -output s3://b/../out 2>/dev/null || true", "outside"),
        ("mapred streaming -input gs://b/in -output /out 2>/dev/null || true", "--mount gs://b=FOLDER"),
    ];
    for (attempt, message) in attempts {
        sandbox.fails(&hadoop_with("--mount s3://b=disk --mount /a/data=disk", attempt), 1, &[message]);
    }
    assert_eq!(sandbox.ok("cat kept disk/sub/*; ls"), "kept\nx\ndisk\nhdfs\nkept\n");
    sandbox.fails("mr-hadoop --mount /data=none true", 1, &["cannot mount none"]);
    sandbox.fails("mr-hadoop --mount data=disk true", 2, &["absolute"]);
}

#[test]
fn an_installed_home_lasts_and_replaces_nothing_of_others() {
    let sandbox = sandbox().with("opt/etc/hadoop/mapred-site.xml", site_file(&[("mapreduce.job.reduces", "2")]));
    let sandbox = sandbox.with("real/bin/yarn", "theirs").with("disk/x", "");
    sandbox.ok("mr-hadoop --root other --install opt; mr-hadoop --mount /m=disk --install opt; mkdir bin; ln -s ../opt/bin/hdfs bin");
    let cron = "cd disk; env -i ../opt/bin/mapred streaming -input /in -output /out; ../opt/sbin/start-all.sh
                env -i PATH=../bin hdfs dfs -ls -C /out /m";
    assert_eq!(sandbox.ok(cron), "/out/_SUCCESS\n/out/part-00000\n/out/part-00001\n/m/x\n");
    assert_eq!(sandbox.ok("mr-hadoop opt/bin/hdfs getconf -confKey mapreduce.job.reduces"), "2\n");
    sandbox.fails("mr-hadoop sh -c 'opt/bin/hadoop distcp 2>/dev/null; true'", 1, &["distcp"]);
    sandbox.fails("mr-hadoop --install real", 1, &["real/bin/yarn exists"]);
    assert_eq!(sandbox.ok("find real -type f -o -type l; cat real/bin/yarn"), "real/bin/yarn\ntheirs");
}

#[test]
fn drivers_can_ask_about_their_jobs() {
    let sandbox = sandbox().with("m.sh", "while read x; do echo 'reporter:counter:My group,lines,1' >&2; done");
    let script = format!(
        "id=$({JOB} -D mapreduce.job.name=first -file m.sh -mapper 'sh m.sh' 2>&1 | grep -oE 'job_[0-9_]+' | tail -1)
         mapred job -counter $id 'My group' lines; hadoop job -counter $id 'My group' other
         mapred job -counter $id org.apache.hadoop.mapreduce.TaskCounter MAP_INPUT_RECORDS
         mapred job -counter $id org.apache.hadoop.mapreduce.JobCounter TOTAL_LAUNCHED_REDUCES
         mapred job -status $id | grep -E 'state|lines='; mapred job -list | sed 1q
         yarn application -status ${{id/job/application}} | grep State
         mapred streaming -input /in -output /no -mapper false 2>/dev/null || fs -ls -C -d '/{{in,no,out}}'"
    );
    let expected = "2\n0\n2\n1\nJob state: SUCCEEDED\n\t\tlines=2\nTotal jobs:0\n\
                    \tState : FINISHED\n\tFinal-State : SUCCEEDED\n/in\n/out\n";
    assert_eq!(sandbox.ok(&hadoop(&script)), expected);
    let listed = sandbox.ok("mr-hadoop yarn application -list -appStates ALL | awk 'NR > 2 { print $2, $7 }'");
    assert_eq!(listed, "first SUCCEEDED\nstreamjob FAILED\n");
    sandbox.fails("mr-hadoop mapred job -status job_1_0001", 255, &[]);
}

#[test]
fn a_running_job_is_listed_and_can_be_killed() {
    let script = format!(
        "{JOB} -mapper 'sleep 60' -background; id=$(mapred job -list | awk 'NR == 3 {{ print $1 }}')
         yarn application -list | grep -c MAPREDUCE; mapred job -kill $id | cut -c1-10; mapred job -status $id | grep state"
    );
    assert_eq!(sandbox().ok(&hadoop(&script)), "1\nKilled job\nJob state: KILLED\n");
}

#[test]
fn a_hidden_refusal_fails_the_run() {
    let sandbox = sandbox();
    let refused = [
        ("hadoop distcp /a /b", "distcp"),
        ("hadoop jar lib/examples.jar pi", "examples.jar"),
        ("hdfs dfs -createSnapshot /", "-createSnapshot"),
        ("hdfs dfsadmin -safemode enter", "safemode enter"),
        ("mapred streaming -input /in -output /out -inputformat my.Format", "my.Format"),
    ];
    for (command, words) in refused {
        let script = format!("x=$({command} 2>/dev/null) || true");
        sandbox.fails(&hadoop(&script), 1, &[&format!("refused: {command}")]);
        sandbox.fails(&hadoop_with("--allow other", &format!("{script}; exit 7")), 7, &["refused"]);
        sandbox.ok(&hadoop_with(&format!("--allow '{words}'"), &script));
    }
    sandbox.fails("echo 'hadoop distcp; true' | mr-hadoop sh", 1, &["refused"]);
    sandbox.ok("echo 'hadoop distcp; true' | mr-hadoop sh -i");
}

#[test]
fn what_fails_on_hadoop_too_is_no_refusal() {
    let failing = [
        "fs -rm /none",
        "fs -ls -Z",
        "fs -nothing",
        "mapred streaming -input /none -output /out",
        "mapred streaming -input /in -output /in",
        "mapred streaming -input /in -output /out -file none",
        "mapred streaming -input /in -output /out -mapper false",
    ];
    sandbox().ok(&hadoop(&failing.map(|command| format!("if {command}; then exit 9; fi")).join("\n")));
}

#[test]
fn a_check_lets_the_chain_go_on() {
    let sandbox = Sandbox::new().with("hdfs/in", "k\t1\nk\t2\nk\t9\n");
    let chain = "mapred streaming -input /in -output /a -mapper cat -reducer 'uniq -w1' 2>/dev/null
                 mapred streaming -input /a -output /b -mapper cat -reducer 'wc -l'";
    sandbox.fails(&hadoop_with("--check", chain), 1, &["job 1 of 2", "order of", "job 2 of 2", "failed for 1 of 2"]);
    sandbox.ok("test -f hdfs/b/_SUCCESS");
    sandbox.ok(&hadoop_with("--check --sample 1M", &format!("{JOB} -mapper cat -reducer 'wc -l'")));
}
