//! What the tools say of themselves: the examples in `--help`, man pages and completions.

use crate::support::{Sandbox, lacks};

const TOOLS: [&str; 6] = ["mr-combine", "mr-hadoop", "mr-map", "mr-reduce", "mr-run", "mr-sort"];

/// The files that the examples name.
const INPUTS: &[(&str, &str)] = &[
    ("auth.log", "login user=ann\n"),
    ("big.txt", "b\na\nb\n"),
    ("book.txt", "to be or not to be\n"),
    ("books/one.txt", "to be\n"),
    ("counts.tsv", "be\t2\nor\t1\n"),
    ("events.jsonl", "{\"user\":\"ann\",\"ts\":1}\n"),
    ("hdfs/a.txt", "a\n"),
    ("log.csv", "day,n\n2024-05-01,1\n"),
    ("logs/day.log", "{\"time\":\"2024-05-01T10:00:00Z\",\"status\":500}\n"),
    ("map.py", "#!/bin/sh\ncat\n"),
    ("monday.csv", "city,price\nOslo,2.50\n"),
    ("monday.tsv", "a\t1\n"),
    ("nightly.sh", "#!/bin/sh\nhdfs dfs -ls /\n"),
    ("orders.csv", "user,total\n1,9.50\n"),
    ("pairs.tsv", "a\t1\na\t2\n"),
    ("reduce.py", "#!/bin/sh\ncat\n"),
    ("rows.tsv", "a\tb\t1\t2\n"),
    ("sales.csv", "city,name,day,price,quantity,n\nOslo,tea,2024-05-01,2.50,2,2\n"),
    ("sorted/part-00000", "a\t1\n"),
    ("users.csv", "id,name\n1,Ann\n"),
];

/// Makes the inputs that are not plain text.
const PREPARE: &str = "HOME=$PWD; chmod +x nightly.sh; gzip <logs/day.log >logs/old.gz
                       mr-map csv sales.csv -o sales.parquet";

#[test]
fn the_examples_in_help_work() {
    for tool in TOOLS {
        // Help is wrapped to the terminal, which would break an example that is too wide.
        let help = Sandbox::new().ok(&format!("COLUMNS=80 {tool} --help")).replace("\\\n", "").replace("&&\n", "&&");
        let examples = help.split_once("\nExamples:\n").unwrap().1.split("\n\n").next().unwrap();
        // A line that ends in a colon is a caption. `make test-mrjob` runs the example that needs mrjob.
        for example in examples.lines().filter(|line| !line.ends_with(':') && !line.contains("-r hadoop")) {
            assert!(example.contains(tool), "{tool} has the example {example}");
            let sandbox = INPUTS.iter().fold(Sandbox::new(), |sandbox, (name, text)| sandbox.with(name, text));
            sandbox.ok(&format!("{PREPARE}\n{example}"));
        }
    }
}

#[test]
fn man_pages_render_without_warnings() {
    if lacks("groff", "rendering the man pages") {
        return;
    }
    for tool in TOOLS {
        let outcome = Sandbox::new().run(&format!("{tool} --generate man | groff -k -man -ww -Tutf8 -P-cbou"));
        assert_eq!((outcome.status, &*outcome.stderr), (0, ""), "{tool}");
        for part in [&format!("{tool}(1)"), "User Commands", "\nSYNOPSIS\n", "\nEXAMPLES\n", "generate"] {
            assert!(outcome.stdout.contains(part), "no {part:?} in:\n{}", outcome.stdout);
        }
    }
}

#[test]
fn mr_runs_man_page_has_hadoops_spellings() {
    let page = Sandbox::new().ok("mr-run --generate=man");
    assert!(page.contains(r"\fB\-numReduceTasks\fR") && page.contains(r"\fB\-\-overwrite\fR"), "{page}");
}

/// Checks what a shell offers for the last word of a line. `script` has `$tool`, `$word` and the file `completions`.
fn assert_completes(shell: &str, script: &str) {
    if lacks(shell, &format!("the completions for {shell}")) {
        return;
    }
    let own =
        [("mr-run", "-numR", "-numReduceTasks"), ("mr-run", "--overw", "--overwrite"), ("mr-map", "--ng", "--ngrams")];
    for (tool, word, whole) in own.into_iter().chain(TOOLS.map(|tool| (tool, "--generat", "--generate"))) {
        let offered = Sandbox::new().with("script", script).ok(&format!(
            "{tool} --generate {shell} >completions; HOME=$PWD tool={tool} word={word} timeout 60 {shell} script"
        ));
        let mut words = offered.split(|it: char| it.is_whitespace() || it == '=');
        assert!(words.any(|word| word == whole), "{shell} completes `{tool} {word}` to {offered:?}");
    }
}

#[test]
fn bash_completes_options() {
    let script = r#"source completions; COMP_WORDS=("$tool" "$word") COMP_CWORD=1
        "$(complete -p "$tool" | sed 's/.*-F \([^ ]*\).*/\1/')" "$tool" "$word" "$tool"; echo "${COMPREPLY[@]}""#;
    assert_completes("bash", script);
}

#[test]
fn fish_completes_options() {
    assert_completes("fish", r#"source completions; complete -C "$tool $word""#);
}

#[test]
fn zsh_completes_options() {
    // Only an interactive zsh completes, so one is typed into. Ctrl-A then turns the line into a print.
    let script = r#"zmodload zsh/zpty; zpty shell TERM=dumb zsh -f
        zpty -w shell 'bindkey -e; autoload compinit; compinit -uD; source ./completions; print REA""DY'
        zpty -r shell seen '*READY*'
        zpty -w shell "$tool $word"$'\t\C-aprint -r -- >line \C-e; print DO""NE'
        zpty -r shell seen '*DONE*'; cat line"#;
    assert_completes("zsh", script);
}

#[test]
fn generate_stands_alone_and_names_its_kinds() {
    let sandbox = Sandbox::new();
    sandbox.fails("mr-sort --generate tcsh", 2, &["man, bash, zsh, fish"]);
    sandbox.fails("mr-map words --generate man", 2, &["must be the only argument"]);
}
