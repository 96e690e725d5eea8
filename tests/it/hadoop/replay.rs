//! Replays `fixtures/shell/recorded.txt`, which `scripts/hadoop/record-shell` wrote on a real HDFS.
//!
//! An entry starts with `$ ` and its commands. For each command, `| ` marks a line of output, `! ` one of standard
//! error up to the usage, and `= ` the status. Then `- ` marks a path that has gone, and `+ ` one that is new or changed,
//! with its mode if it is in HDFS, and its content. `@END@` ends a line that has no line end, and `@NOW@` is a recent time.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;
use regex::Regex;

use crate::support::{Sandbox, project};

/// Entries whose message differs, since Hadoop's is that of a Java exception. All else is the same.
const OTHER_MESSAGE: [&str; 13] = [
    "-ls -C '/d/[a'",
    "-ls -C '/d/{a'",
    "-ls -C '/d/[z-a]'",
    "-find /d -name",
    "-find /d -name '[a'",
    "-cp / /empty",
    "-mv / /empty",
    "-appendToFile no /f",
    "-appendToFile no a.txt /f",
    "-appendToFile dir /f",
    "-appendToFile '*.txt' /f",
    "-concat /no /f /zero",
    // Here Hadoop's messages come in the order of the local folder, and ours by name.
    "-put dir /empty ; -put dir /empty",
];

/// Entries on which Hadoop trips, with the status and the changes that we have instead.
const DEPARTURES: [(&str, &str); 6] = [
    ("-ls //d//sub", "= 0\n"),
    ("-mkdir /a:b", "= 0\n+ /a:b 755 folder\n"),
    ("-put 'with space' /empty", "= 0\n+ /empty/with space 644 \"spaced\\n\"\n"),
    ("-get /f 'new name'", "= 0\n+ ./new name \"file\\n\"\n"),
    ("-get -p /f new", "= 0\n+ ./new \"file\\n\"\n"),
    ("-appendToFile no /n", "= 1\n"),
];

type Files = BTreeMap<String, String>;

fn fixture(name: &str) -> String {
    fs::read_to_string(project().join("fixtures/shell").join(name)).unwrap()
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn plant(sandbox: &Sandbox) {
    const NOON_BEFORE_2020: u64 = 1_577_795_696;
    let (mut times, tree) = (Vec::new(), fixture("tree.txt"));
    for side in ["hdfs", "local"] {
        let _ = fs::remove_dir_all(sandbox.path(side));
    }
    for line in ["hdfs\t/\t1", "local\t\t1"].into_iter().chain(lines(&tree)) {
        let columns = line.split('\t').collect_vec();
        let path = sandbox.path(columns[0]).join(columns[1].trim_start_matches('/'));
        let mode = match columns[3..] {
            [text, count] => fs::write(&path, text.replace("\\n", "\n").repeat(count.parse().unwrap())).map(|()| 0o644),
            _ => fs::create_dir(&path).map(|()| 0o755),
        };
        fs::set_permissions(&path, Permissions::from_mode(mode.unwrap())).unwrap();
        times.push((path, NOON_BEFORE_2020 + 86400 * columns[2].parse::<u64>().unwrap()));
    }
    for (path, seconds) in times {
        File::open(path).unwrap().set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
    }
}

fn add_files(folder: &Path, shown: &str, files: &mut Files) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (name, metadata) = (format!("{shown}/{}", entry.file_name().display()), entry.metadata().unwrap());
        let content = if metadata.is_dir() {
            add_files(&entry.path(), &name, files);
            "folder".to_owned()
        } else if metadata.len() > 100 {
            format!("{} bytes", metadata.len())
        } else {
            format!("{:?}", fs::read_to_string(entry.path()).unwrap())
        };
        let mode = format!("{:o} ", metadata.permissions().mode() & 0o1777);
        files.insert(name, if shown.starts_with('.') { content } else { mode + &content });
    }
}

fn files(sandbox: &Sandbox) -> Files {
    let mut files = Files::new();
    add_files(&sandbox.path("hdfs"), "", &mut files);
    add_files(&sandbox.path("local"), ".", &mut files);
    files
}

/// What the recorder would write for `line`, without the line itself.
fn replay(sandbox: &Sandbox, line: &str) -> String {
    static RECENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"20(2[1-9]|[3-9][0-9])-..-.. [0-9]{2}:[0-9]{2}(:[0-9]{2})?").unwrap());
    plant(sandbox);
    let (before, local) = (files(sandbox), sandbox.path("local").canonicalize().unwrap());
    let local_name = local.to_str().unwrap();
    let mut record = String::new();
    for command in line.split(" ; ") {
        let script =
            format!("umask 022; echo piped | ../home/bin/hadoop fs {}", command.replace("@LOCAL@", local_name));
        let mut shell = sandbox.command("sh");
        let shell = shell.args(["-c", &script]).current_dir(&local).env("TZ", "UTC").env("HADOOP_USER_NAME", "root");
        let output = shell.output().unwrap();
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        for (mark, text) in [('|', &*stdout), ('!', stderr.split("Usage: ").next().unwrap())] {
            let text = text.replace(local_name, "@LOCAL@").replace('\0', "\\0");
            for line in RECENT.replace_all(&text, "@NOW@").split_inclusive('\n') {
                record += &format!("{mark} {line}{}", if line.ends_with('\n') { "" } else { "@END@\n" });
            }
        }
        record += &format!("= {}\n", output.status.code().unwrap());
    }
    let after = files(sandbox);
    record.extend(before.keys().filter(|path| !after.contains_key(*path)).map(|path| format!("- {path}\n")));
    let changed = after.iter().filter(|(path, state)| before.get(*path) != Some(state));
    record.extend(changed.map(|(path, state)| format!("+ {path} {state}\n")));
    record
}

fn without(marks: &[char], record: &str) -> String {
    record.split_inclusive('\n').filter(|line| !line.starts_with(marks)).collect()
}

#[test]
fn the_shell_does_what_was_recorded_on_hdfs() {
    let sandbox = Sandbox::new();
    sandbox.ok("mr-hadoop --install home");
    let recording = fixture("recorded.txt");
    let entries = recording.split_terminator("\n\n").map(|entry| entry[2..].split_once('\n').unwrap()).collect_vec();
    assert!(entries.iter().map(|(line, _)| *line).eq(lines(&fixture("commands.txt"))), "record the commands again");
    let mut faults = Vec::new();
    for (line, recorded) in &entries {
        let (recorded, ours) = (format!("{recorded}\n"), replay(&sandbox, line));
        let holds = match DEPARTURES.iter().find(|(departing, _)| departing == line) {
            Some((_, instead)) => without(&['|', '!'], &ours) == *instead,
            None if OTHER_MESSAGE.contains(line) => {
                ours.contains("! ") && without(&['!'], &ours) == without(&['!'], &recorded)
            }
            None => ours == recorded,
        };
        faults.extend((!holds).then(|| format!("$ {line}\n{recorded}but here:\n{ours}")));
    }
    assert!(faults.is_empty(), "{} of {} differ:\n\n{}", faults.len(), entries.len(), faults.join("\n"));
}
