//! `mr-hadoop`: its launchers, its file system shell, and jobs on its HDFS.

mod replay;

use crate::support::{Sandbox, lacks};

fn sandbox() -> Sandbox {
    Sandbox::new().with("a.txt", "to be\nor not\n").with("b.txt", "to be\n").with("outside/kept", "kept\n")
}

/// A command line that runs `script` under `mr-hadoop`, where `fs` is short for `hadoop fs`.
pub fn hadoop(script: &str) -> String {
    let script = format!("fs() {{ hadoop fs \"$@\"; }}; {script}").replace('\'', r"'\''");
    format!("HADOOP_USER_NAME=me mr-hadoop bash -e -o pipefail -c '{script}'")
}

#[test]
fn the_command_finds_an_installation_that_is_gone_afterwards() {
    let sandbox = sandbox();
    let script = r#"hadoop version | head -1; find "$HADOOP_HOME" -name 'hadoop-streaming*.jar' | wc -l
                    "$HADOOP_HOME/bin/hdfs" dfs -mkdir /made; cd outside; hdfs dfs -ls -C /"#;
    assert_eq!(sandbox.ok(&hadoop(script)), "Hadoop 3.5.0\n1\n/made\n");
    sandbox.ok("test -d hdfs/made; mr-hadoop --root other hadoop fs -touchz /new; test -f other/new");
    sandbox.fails("mr-hadoop sh -c 'exit 7'", 7, &[]);
    sandbox.fails("mr-hadoop no-such-program", 127, &["cannot run no-such-program"]);
    assert!(sandbox.leftovers().is_empty());
}

#[test]
fn a_signal_reaches_the_command() {
    let sandbox = sandbox();
    let script = r#"mr-hadoop sh -c 'trap "exit 9" TERM; kill -TERM $PPID; while :; do sleep 0.01; done'"#;
    sandbox.fails(script, 9, &[]);
    assert!(sandbox.leftovers().is_empty());
}

#[test]
fn what_it_lacks_is_refused_by_name() {
    let sandbox = sandbox();
    sandbox.fails("mr-hadoop hadoop jar examples.jar pi", 1, &["examples.jar"]);
    sandbox.fails("mr-hadoop hdfs dfsadmin -report", 1, &["`hdfs dfsadmin`"]);
    sandbox.fails("mr-hadoop hadoop fs -setfacl -b /", 1, &["-setfacl: mr-hadoop does not have"]);
    sandbox.fails("mr-hadoop hadoop fs -ls -Z", 255, &["-ls: Illegal option -Z"]);
    sandbox.fails("mr-hadoop hadoop fs -mv /a", 255, &["Not enough arguments"]);
    sandbox.fails("mr-hadoop hadoop fs -ls s3a://bucket/", 1, &["s3a://bucket/"]);
}

#[test]
fn listings_look_like_hadoops() {
    let sandbox = sandbox();
    sandbox
        .ok(&hadoop("umask 022; fs -mkdir -p d/e; fs -put a.txt b.txt d; head -c 1500 /dev/zero | fs -put - d/e/_c"));
    let listed =
        |arguments: &str| sandbox.ok(&hadoop(&format!("fs {arguments} | sed -E 's/[0-9]{{4}}-..-.. ..:.. /DATE /'")));
    let expected = "Found 3 items\n\
                    -rw-r--r--   1 me supergroup         13 DATE d/a.txt\n\
                    -rw-r--r--   1 me supergroup          6 DATE d/b.txt\n\
                    drwxr-xr-x   - me supergroup          0 DATE d/e\n";
    assert_eq!(listed("-ls d"), expected);
    assert_eq!(listed("-ls -C -R"), "d\nd/a.txt\nd/b.txt\nd/e\nd/e/_c\n");
    assert_eq!(listed("-ls -C 'hdfs://nn:8020/user/*/d/e/*'"), "hdfs://nn:8020/user/me/d/e/_c\n");
    assert_eq!(listed("-ls -C -S -r /user/me/d/"), "/user/me/d/e\n/user/me/d/b.txt\n/user/me/d/a.txt\n");
    assert_eq!(listed("-du d"), "13    13    d/a.txt\n6     6     d/b.txt\n1500  1500  d/e\n");
    assert_eq!(listed("-du -s -h d"), "1.5 K  1.5 K  d\n");
    let missing = sandbox.run(&hadoop("fs -ls -C nothing d/a.txt"));
    assert_eq!((missing.status, &*missing.stdout), (1, "d/a.txt\n"));
    assert_eq!(missing.stderr, "ls: `nothing': No such file or directory\n");
}

#[test]
fn files_go_in_and_come_out() {
    let sandbox = sandbox();
    let script = "gzip -k b.txt; seq 1000 >long; fs -mkdir /in; fs -D dfs.replication=1 -copyFromLocal a.txt b.txt /in
                  fs -put b.txt.gz; fs -moveFromLocal long /tmp/long; test ! -e long
                  fs -cp /in /copy; fs -mv /copy/a.txt /copy/c.txt; fs -touchz /copy/_SUCCESS
                  fs -get /copy got; ls got; fs -getmerge -nl -skip-empty-file /copy merged; cat merged
                  fs -cat '/in/{a,b}.txt' | wc -l; fs -text b.txt.gz; fs -cat b.txt.gz | cmp - b.txt.gz
                  fs -head /tmp/long | cmp - <(seq 1000 | head -c 1024)
                  fs -tail /tmp/long | cmp - <(seq 1000 | tail -c 1024)
                  fs -rm '/copy/*'; fs -rmdir /copy; fs -rm -r -f -skipTrash /in /nothing; fs -rmr /tmp; fs -ls -C /";
    let expected = "_SUCCESS\nb.txt\nc.txt\nto be\n\nto be\nor not\n\n3\nto be\n\
                    Deleted /copy/_SUCCESS\nDeleted /copy/b.txt\nDeleted /copy/c.txt\nDeleted /in\nDeleted /tmp\n/user\n";
    assert_eq!(sandbox.ok(&hadoop(script)), expected);
}

#[test]
fn tests_and_mistakes_end_as_in_hadoop() {
    let sandbox = sandbox();
    sandbox.ok(&hadoop("fs -mkdir /d; fs -put a.txt b.txt /d; fs -touchz /empty"));
    let script = "for t in '-e /d' '-d /d' '-f /d' '-z /empty' '-s /empty' '-e /d/*.txt' '-e /no'; do
                      set -f; fs -test $t && printf y || printf n; done";
    assert_eq!(sandbox.ok(&hadoop(script)), "yynynyn");
    let mistakes = [
        ("-put b.txt /d/a.txt", "put: `/d/a.txt': File exists"),
        ("-put nothing /d", "put: `nothing': No such file or directory"),
        ("-put a.txt /no/where", "put: `/no/where': No such file or directory"),
        ("-get /d/b.txt a.txt", "get: `a.txt': File exists"),
        ("-getmerge /nothing a.txt", "No such file or directory"),
        ("-mv /d/b.txt /d/a.txt", "File exists"),
        ("-mv /d /d/e", "is a subdirectory of itself"),
        ("-cp '/d/*' /empty", "Is not a directory"),
        ("-mkdir /d", "mkdir: `/d': File exists"),
        ("-touchz /d/a.txt", "Not a zero-length file"),
        ("-cat /d", "cat: `/d': Is a directory"),
        ("-rm /d", "rm: `/d': Is a directory"),
        ("-rmdir /d", "Directory is not empty"),
    ];
    for (arguments, message) in mistakes {
        sandbox.fails(&hadoop(&format!("fs {arguments}")), 1, &[message]);
    }
    assert_eq!(
        sandbox.ok(&hadoop(
            "fs -cp -f /d/a.txt /d; fs -cat /d/a.txt | cmp - a.txt; fs -put -f b.txt /d/a.txt; fs -cat /d/a.txt"
        )),
        "to be\n"
    );
}

#[test]
fn nothing_leads_outside_the_root() {
    let sandbox = sandbox().with("hdfs/in/a", "a\n");
    sandbox.ok("ln -s ../outside hdfs/link; ln -s ../../outside/kept hdfs/in/link; ln -s ../outside/new hdfs/dangling");
    let job = "mapred streaming -mapper cat";
    let attempts = [
        "fs -rm -r /../outside",
        "fs -rm -r ../../../outside",
        "fs -rm -r '/{..,x}/outside'",
        "fs -rm -r /..",
        "fs -rm -r /",
        "fs -rm /link/kept",
        "fs -rm '/l*/*'",
        "fs -rm file://$PWD/outside/kept",
        "fs -put a.txt /link",
        "fs -put -f a.txt /in/link",
        "fs -put a.txt /dangling",
        "fs -mkdir -p /link/x/y",
        "fs -touchz /dangling",
        "fs -mv /in/a /link/",
        "fs -mv /link/kept /in",
        "fs -cp /in/a hdfs:///../outside",
        "fs -moveToLocal /link/kept moved",
        "fs -appendToFile a.txt /in/link",
        "fs -truncate 0 /in/link",
        "fs -touch /in/link",
        "fs -chmod -R 600 /link",
        "fs -chmod 600 file://$PWD/outside/kept",
        "fs -ls /link",
        "fs -test -e /link/nothing",
        "fs -rm -r /.mr-hadoop/../..",
        "fs -put a.txt /.mr-hadoop",
        "fs -cat /in/link",
        "fs -get /in got",
        &format!("{job} -input /in/a -output /../outside/new"),
        &format!("{job} -input /in/a -output /link/new"),
        &format!("{job} -input /in/a -output file://$PWD/outside/new"),
        &format!("{job} -input /in -output /out"),
        &format!("{job} -input /../a.txt -output /out"),
    ];
    for attempt in attempts {
        let outcome = sandbox.run(&hadoop(attempt));
        assert!(outcome.status != 0 && outcome.stderr.contains("root"), "{attempt}: {outcome:?}");
    }
    sandbox.ok(&hadoop("fs -rm -r /link /in /dangling"));
    assert_eq!(sandbox.ok("ls -A hdfs outside; cat outside/kept"), "hdfs:\nuser\n\noutside:\nkept\nkept\n");
}

#[test]
fn jobs_read_ship_and_write_hdfs_files() {
    let sandbox = sandbox().with("words.sh", "tr ' ' '\\n'; echo \"$mapreduce_map_input_file\"\n");
    let script = "fs -mkdir in; fs -put a.txt in; fs -put words.sh /m.sh; echo 'uniq -c' >count.sh
                  hadoop jar /opt/cluster/hadoop-streaming-2.7.3.jar -D mapreduce.job.maps=1 -input 'in/*' -output out \
                      -files 'hdfs:///m.sh#map,count.sh' -mapper map -reducer count.sh
                  fs -test -e out/_SUCCESS; fs -cat 'out/part-*' | awk '{ print $2 }'
                  mapred streaming -input file://$PWD/b.txt -output hdfs://nn/seq -outputformat SequenceFileOutputFormat
                  fs -text '/seq/*'";
    let outcome = sandbox.run(&hadoop(script));
    assert_eq!(outcome.stdout, "be\nhdfs://localhost:9000/user/me/in/a.txt\nnot\nor\nto\n0\tto be\n", "{outcome:?}");
    assert!(outcome.stderr.contains("streaming.StreamJob: Output directory: out\n"), "{outcome:?}");
    sandbox.fails(&hadoop("mapred streaming -input in -output out"), 5, &["already exists"]);
}

#[test]
fn a_terminal_gets_log_lines_too() {
    if lacks("script", "mr-hadoop on a terminal") {
        return;
    }
    let job = "mr-hadoop mapred streaming -input /a -output /out";
    let shown = sandbox().with("hdfs/a", "a\n").ok(&format!("script -qc '{job}' /dev/null"));
    assert!(shown.contains("INFO mapreduce.Job: Counters: ") && !shown.contains('\x1b'), "{shown}");
}
