//! `mr-run --engine hadoop`, as far as it goes without a Hadoop. The rest is in `cluster`.

use crate::support::{Sandbox, binaries};

/// Hides any Hadoop that this machine has.
const RUN: &str = "env -u HADOOP_HOME -u HADOOP_STREAMING_JAR PATH= $(type -P mr-run) --engine hadoop";

/// The words that a shell makes of the dry run's command, with the stages' folder left out.
fn pasted(sandbox: &Sandbox, launch: &str, options: &str) -> Vec<String> {
    let words = sandbox.ok(&format!("line=$({launch} --dry-run {options}); eval \"printf '%s\\0' $line\""));
    let words = words.replace(&format!("{}/", binaries().display()), "");
    words.split_terminator('\0').map(str::to_owned).collect()
}

#[test]
fn without_hadoop_the_message_says_what_to_do() {
    let remedies = ["no mapred or hadoop command", "set HADOOP_HOME", "leave out --engine hadoop"];
    Sandbox::new().fails(&format!("{RUN} -input in -output out -mapper cat"), 1, &remedies);
}

#[test]
fn a_dry_run_puts_generic_options_first_and_ships_the_stages() {
    let sandbox = Sandbox::new().with("a", "").with("b", "");
    let options = "-input hdfs:///in 'more/*' -output out -files a -mapper 'mr-map words' -numReduceTasks 3 \
                   -reducer 'mr-reduce sum' -D mapred.job.name=\"it's \\$HOME; *\" -files b#c -fs hdfs://one -cmdenv A=1";
    let expected = "mapred|streaming|-fs|hdfs://one|-D|mapreduce.job.name=it's $HOME; *|-D|mrtools.findings=submitter|\
                    -D|mrtools.map.combine=sum|-D|textinputformat.record.delimiter=\n|-files|a,b#c,mr-map,mr-reduce|\
                    -input|hdfs:///in|-input|more/*|-output|out|-mapper|mr-map words|-reducer|mr-reduce sum|\
                    -numReduceTasks|3|-cmdenv|A=1";
    assert_eq!(pasted(&sandbox, RUN, options).join("|"), expected);
}

#[test]
fn a_dry_run_adds_the_properties_that_the_stages_need() {
    let options = "-D mrtools.map.combine=none -input in -output out -mapper 'mr-map csv -k a,b' \
        -combiner 'mr-combine sum' -reducer 'mr-reduce sum'";
    let words = pasted(&Sandbox::new(), RUN, options).join(" ");
    for property in
        ["num.map.output.key.fields=2", "num.reduce.output.key.fields=2", "split.minsize=9223372036854775807"]
    {
        assert!(words.contains(property), "no {property} in {words}");
    }
    let wrong = "-input in -output out -combiner 'mr-reduce mean' -reducer 'mr-reduce mean' --dry-run";
    assert!(Sandbox::new().run(&format!("{RUN} {wrong}")).stderr.contains("use -combiner 'mr-combine mean'"));
}

#[test]
fn our_mapper_combines_only_where_that_cannot_change_the_answer() {
    let submitted = |stages: &str| pasted(&Sandbox::new(), RUN, &format!("-input in -output out {stages}")).join(" ");
    let ours = "-mapper 'mr-map csv -k a,b -v c' -combiner 'mr-combine mean' -reducer 'mr-reduce mean'";
    let words = submitted(ours);
    assert!(words.contains("mrtools.map.combine=mean") && !words.contains("-combiner"), "{words}");
    for stages in [
        "-mapper cat -combiner 'mr-combine sum' -reducer 'mr-reduce sum'",
        "-mapper 'mr-map words' -combiner 'mr-combine sum' -reducer cat",
        "-mapper 'mr-map words' -combiner cat -reducer 'mr-reduce sum'",
        "-mapper 'mr-map words' -reducer 'mr-reduce sum' -numReduceTasks 0",
        "-mapper 'mr-map csv -k a,b' -reducer 'mr-reduce --key-fields 1 list:1'",
        &format!("{ours} -partitioner org.example.ByValue"),
    ] {
        assert!(!submitted(stages).contains("mrtools.map.combine"), "{stages}");
    }
}

#[test]
fn each_stage_is_shipped_once_however_it_is_named() {
    let sandbox = Sandbox::new().with("own/mr-map", "");
    let own = sandbox.path("own/mr-map").canonicalize().unwrap();
    for (options, shipped, mapper) in [
        ("-mapper 'mr-map words' -files hdfs:///bin/mr-map", "hdfs:///bin/mr-map", "mr-map words"),
        ("-mapper './mr-map words'", "mr-map", "./mr-map words"),
        ("-mapper 'own/mr-map words'", own.to_str().unwrap(), "mr-map words"),
        ("-mapper 'own/mr-map words' -files own", "own", "own/mr-map words"),
        ("-mapper 'sh -c \"./mr-sort|./mr-sort -r\"'", "mr-sort", "sh -c \"./mr-sort|./mr-sort -r\""),
    ] {
        let words = pasted(&sandbox, RUN, &format!("-input in -output out {options}"));
        assert_eq!(words[words.len() - 8..], ["-files", shipped, "-input", "in", "-output", "out", "-mapper", mapper]);
    }
}

#[test]
fn a_program_that_stays_behind_gets_a_warning() {
    let sandbox = Sandbox::new().with("map.py", "");
    let warnings = |more| sandbox.run(&format!("{RUN} --dry-run -input in -output out -mapper ./map.py {more}")).stderr;
    assert!(warnings("").contains("./map.py is not shipped"));
    assert_eq!(warnings("-file map.py"), "");
}

#[test]
fn what_a_conf_file_says_stays_off_the_command_line() {
    let settings =
        r#"<configuration><property name="key" value="secret"/><property name="a" value="1"/></configuration>"#;
    let words = pasted(&Sandbox::new().with("site.xml", settings), RUN, "-input in -output out -D a=2 -conf site.xml");
    assert_eq!(words[2..], ["-conf", "site.xml", "-D", "a=2", "-input", "in", "-output", "out"]);
}

#[test]
fn hadoop_is_found_through_its_home() {
    let jar = "home/share/hadoop/tools/lib/hadoop-streaming-2.10.2.jar";
    let sandbox = Sandbox::new().with("home/bin/hadoop", "").with(jar, "");
    sandbox.ok("chmod +x home/bin/hadoop");
    let launcher = |variables: &str| {
        let launch = RUN.replace("PATH=", &format!("PATH= HADOOP_HOME=home {variables}"));
        pasted(&sandbox, &launch, "-input in -output out").join(" ").replace(" -input in -output out", "")
    };
    assert_eq!(launcher(""), format!("home/bin/hadoop jar {jar}"));
    sandbox.ok("cp home/bin/hadoop home/bin/mapred");
    assert_eq!(launcher(""), "home/bin/mapred streaming");
    assert_eq!(launcher("HADOOP_STREAMING_JAR=s.jar"), "home/bin/hadoop jar s.jar");
}

#[test]
fn options_for_this_machine_are_refused() {
    let unfit = ["--slots 2", "--memory 1G", "-T .", "--keep-temp", "--report r", "-input -", "-output -"];
    for options in unfit.into_iter().chain(["--overwrite -background", "--check"]) {
        let phrases = [options.split(' ').next().unwrap(), "does not go with --engine hadoop"];
        Sandbox::new().fails(&format!("{RUN} {options} -input in -output out"), 1, &phrases);
    }
}
