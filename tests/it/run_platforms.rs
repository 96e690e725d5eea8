//! What `mr-run --engine hadoop` ships when the nodes are not of this machine's kind.

use crate::support::Sandbox;

const RUN: &str = "mr-run --engine hadoop --dry-run -input in -output out";
const JOB: &str = "-mapper 'mr-map csv -k a,b' -reducer 'mr-reduce sum'";
const VERSION: &str = env!("CARGO_PKG_VERSION");

const ARM: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\xb7\0";
const X86: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\x3e\0";
const MAC: &[u8] = b"\xcf\xfa\xed\xfe\x0c\0\0\x01\0\0\0\0\x02\0\0\0\x10\0\0\0";
const ANY_MAC: &[u8] = b"\xca\xfe\xba\xbe\0\0\0\x02\x01\0\0\x07\0\0\0\x03\0\0\x40\0";

/// As much of a stage as `mr-run` looks at.
fn stage(header: &[u8], version: &str, name: &str) -> Vec<u8> {
    [header, format!("\0mrtools {version} {name}\0").as_bytes()].concat()
}

fn with_stages(folder: &str, header: &[u8], version: &str) -> Sandbox {
    let add = |sandbox: Sandbox, name| sandbox.with(&format!("{folder}/{name}"), stage(header, version, name));
    ["mr-map", "mr-reduce"].into_iter().fold(Sandbox::new(), add)
}

#[test]
fn the_stages_of_a_named_folder_are_shipped_and_planned_for() {
    let sandbox = with_stages("arm/bin", ARM, VERSION);
    let bin = sandbox.path("arm/bin").canonicalize().unwrap();
    let by_path = JOB.replace("'mr-", "\"$(dirname \"$(type -P mr-run)\")\"'/mr-");
    for options in [format!("arm {JOB}"), format!("arm/bin/ {JOB}"), format!("arm {by_path}")] {
        let line = sandbox.ok(&format!("{RUN} --stages {options}"));
        assert!(line.contains(&format!("{0}/mr-map,{0}/mr-reduce", bin.display())), "{line}");
        assert!(line.contains("num.map.output.key.fields=2"), "{line}");
    }
}

#[test]
fn a_job_on_this_machine_ignores_the_folder() {
    let job = "echo a a | mr-run -q -input - -output - -mapper 'mr-map words' -reducer 'mr-reduce sum' --stages arm";
    assert_eq!(with_stages("arm", ARM, VERSION).ok(job), "a\t2\n");
}

#[test]
fn a_folder_that_would_not_serve_is_refused() {
    let mixed = with_stages("s", ARM, VERSION).with("s/mr-reduce", stage(X86, VERSION, "mr-reduce"));
    for (sandbox, problem) in [
        (Sandbox::new(), "--stages s is not a folder that holds our stages"),
        (Sandbox::new().with("s/mr-map", stage(ARM, VERSION, "mr-map")), "s/mr-reduce: No such file"),
        (with_stages("s", ARM, "0.0.1"), "s/mr-map is not the mr-map of this version"),
        (with_stages("s", MAC, VERSION), "s/mr-map is built for macOS"),
        (mixed, "for different processors or systems"),
    ] {
        sandbox.fails(&format!("{RUN} {JOB} --stages s"), 1, &[problem]);
    }
}

#[test]
fn a_macs_stages_are_never_shipped() {
    for header in [MAC, ANY_MAC] {
        let sandbox = with_stages("mac", header, VERSION);
        sandbox.ok("chmod +x mac/*; cp \"$(type -P mr-run)\" mac");
        for command in [
            format!("mac/{RUN} {JOB}"),
            format!("{RUN} -mapper 'mac/mr-map words'"),
            format!("{RUN} -mapper 'mr-map words' -files \"file://$PWD/mac/mr-map\""),
            format!("{RUN} -mapper 'mac/mr-map words' -file mac/mr-map"),
            format!("{RUN} -mapper 'sh -c \"cat | ./mr-map words\"' -files mac/mr-map"),
        ] {
            sandbox.fails(&command, 1, &["mac/mr-map is built for macOS", "--stages"]);
        }
    }
}

#[test]
fn a_macs_own_program_is_refused_only_as_a_command() {
    let sandbox = Sandbox::new().with("parse", MAC);
    sandbox.fails(&format!("{RUN} -mapper ./parse -files parse"), 1, &["built for macOS", "a build for Linux"]);
    sandbox.ok(&format!("{RUN} -mapper 'wc -c parse' -files parse"));
}
