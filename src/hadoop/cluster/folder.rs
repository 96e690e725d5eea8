//! A job's output folder on a cluster, handled through `hadoop fs`.
//!
//! ```text
//! NAME                 any earlier job's output, until the new one is whole
//! .mr-run-XXXXXX/      beside it, under --overwrite
//!     NAME.new/NAME    what the job writes
//!     NAME             the earlier output, once it is moved aside
//! ```
//!
//! Side files are recorded as one digest of their names and sizes, in an extended attribute of the folder.
//! A folder that holds anything else than Hadoop's own files and the recorded ones is not replaced.
//!
//! Every move is into a folder that exists, since `hadoop fs -mv` then refuses to replace anything.

use std::iter;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use regex::Regex;

use super::Client;
use crate::error::{About, Error, Result};
use crate::hadoop::scheme;
use crate::io::publish::ownership::{EntryKind, RECORD, SUCCESS, digest, is_hadoops};
use crate::io::publish::{DRAFT_PREFIX, ownership_unknown, would_remove_input};

/// Keeps a command line well within the system's limit.
const PATHS_AT_ONCE: usize = 2000;

#[derive(Clone)]
pub struct Folder {
    client: Arc<Client>,
    pub path: String,
}

/// Something in a folder, at any depth.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Entry {
    /// From that folder on.
    path: String,
    kind: EntryKind,
    size: u64,
}

impl Entry {
    /// Reads the lines of `-ls -R`. One that makes no sense, as when a name has a line end, is an entry of its own.
    fn parse_all(lines: &[String]) -> Vec<Self> {
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^(.)\S{9}.*? ([0-9]+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)$").unwrap());
        // Hadoop spells the folder in its own way. The first line is of something directly in it.
        let mut folder = None;
        let mut parse = |line: &String| {
            let (_, [kind, size, path]) = LINE.captures(line)?.extract();
            let folder = *folder.get_or_insert_with(|| path.rfind('/').map_or(0, |slash| slash + 1));
            let (kind, size) = match kind {
                "d" => (EntryKind::Folder, 0),
                _ => (EntryKind::File, size.parse().ok()?),
            };
            Some(Self { path: path.get(folder..)?.to_owned(), kind, size })
        };
        let unknown = |line: &String| Self { path: line.clone(), kind: EntryKind::Other, size: 0 };
        lines.iter().map(|line| parse(line).unwrap_or_else(|| unknown(line))).collect()
    }
}

/// The entries that Hadoop itself does not write.
fn side_files(mut entries: Vec<Entry>) -> Vec<Entry> {
    entries.retain(|entry| !is_hadoops(&entry.path, entry.kind));
    entries
}

fn fingerprint(side_files: &[Entry]) -> String {
    let lines = side_files.iter().map(|entry| format!("{} {}", entry.path, entry.size));
    digest(lines.sorted().join("\n").as_bytes())
}

/// Who may use a folder.
struct Permissions {
    /// In octal.
    mode: String,
    group: String,
}

/// What a command of `hadoop fs` said.
struct Answer {
    lines: Vec<String>,
    complaint: Option<String>,
}

impl Folder {
    pub fn new(client: &Arc<Client>, path: String) -> Self {
        Self { client: client.clone(), path }
    }

    /// Removes what a job that did not succeed has written here.
    pub fn remove_unfinished(&self) -> Result<()> {
        let entries = self.entries()?.unwrap_or_default();
        let is_unfinished = |entry: &Entry| entry.path != SUCCESS && is_hadoops(&entry.path, entry.kind);
        if entries.iter().all(is_unfinished) { self.remove() } else { Ok(()) }
    }

    pub fn remove(&self) -> Result<()> {
        self.change(&["-rm", "-r", "-f"], &[&self.path])
    }

    /// What a command prints about this folder, or None if it does not exist.
    fn query(&self, action: &[&str]) -> Result<Option<Vec<String>>> {
        let answer = self.ask(action, &[literal(&self.path)])?;
        match answer.complaint {
            None => Ok(Some(answer.lines)),
            Some(complaint) if answer.lines.is_empty() && complaint.lines().all(is_about_absence) => Ok(None),
            Some(complaint) => Err(self.failure(&complaint)),
        }
    }

    fn entries(&self) -> Result<Option<Vec<Entry>>> {
        Ok(self.query(&["-ls", "-R"])?.map(|lines| Entry::parse_all(&lines)))
    }

    /// None if there is nothing in this place. A file is refused.
    fn permissions(&self) -> Result<Option<Permissions>> {
        let Some(lines) = self.query(&["-stat", "%F/%a/%g"])? else { return Ok(None) };
        match lines.concat().splitn(3, '/').collect_tuple() {
            Some(("directory", mode, group)) => {
                Ok(Some(Permissions { mode: format!("{mode:0>3}"), group: group.into() }))
            }
            _ => Err(self.failure("--overwrite replaces only a job's output, and this is not a folder")),
        }
    }

    fn set_permissions(&self, permissions: &Permissions) -> Result<()> {
        // Only a member of a group may give it a folder.
        let _ = self.change(&["-chgrp", &permissions.group], &[&self.path]);
        self.change(&["-chmod", &permissions.mode], &[&self.path])
    }

    /// The side files that a job is on record for. A folder with any others is refused.
    fn recorded_side_files(&self) -> Result<Vec<Entry>> {
        let side_files = side_files(self.entries()?.unwrap_or_default());
        if side_files.is_empty() {
            return Ok(side_files);
        }
        let record = self.ask(&["-getfattr", "-n", RECORD], &[literal(&self.path)])?.lines.concat();
        if record.contains(&fingerprint(&side_files)) {
            return Ok(side_files);
        }
        let more = if side_files.len() > 3 { ", …" } else { "" };
        Err(ownership_unknown(side_files.iter().take(3).map(|entry| &entry.path).join(", ") + more))
    }

    /// Where the file system has no attributes, there is no record.
    fn record(&self, side_files: &[Entry]) {
        if !side_files.is_empty() {
            let _ = self
                .change(&["-setfattr", "-n", RECORD, "-v", &format!("\"{}\"", fingerprint(side_files))], &[&self.path]);
        }
    }

    /// The paths that exist of those that `globs` stand for.
    fn list(&self, globs: &[String]) -> Result<Vec<String>> {
        let list = |globs| self.ask(&["-ls", "-d", "-C"], globs).map(|answer| answer.lines);
        globs.chunks(PATHS_AT_ONCE).map(list).flatten_ok().collect()
    }

    fn change(&self, action: &[&str], paths: &[&str]) -> Result<()> {
        let answer = self.ask(action, &paths.iter().map(|path| literal(path)).collect_vec())?;
        answer.complaint.map_or(Ok(()), |complaint| Err(self.failure(&complaint)))
    }

    fn ask(&self, action: &[&str], globs: &[String]) -> Result<Answer> {
        // In a group of its own, the command is not cut short by an interrupt from the keyboard.
        let output = self.client.files()?.args(action).args(globs).process_group(0).output().about("hadoop fs")?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        // The command's own messages start with its name. The rest is Hadoop's log.
        let own = stderr.lines().filter(|line| line.starts_with(&format!("{}: ", &action[0][1..]))).join("\n");
        let complaint =
            [own, stderr.trim().to_owned(), output.status.to_string()].into_iter().find(|it| !it.is_empty());
        let lines = stdout.lines().map(str::to_owned).collect();
        Ok(Answer { lines, complaint: complaint.filter(|_| !output.status.success()) })
    }

    fn failure(&self, problem: &str) -> Error {
        Error::Failed(format!("{}: {problem}", self.path))
    }
}

/// The output of a job under `--overwrite`. It is written elsewhere even if there is nothing to replace,
/// so that what is recorded as the job's holds nothing that somebody else added meanwhile.
#[derive(Clone)]
pub struct Replacement {
    output: Folder,
    parent: String,
    name: String,
    /// The name of the workspace, which is beside the output.
    hidden: String,
    /// What the earlier output held when the job started, besides Hadoop's own files.
    old_side_files: Vec<Entry>,
    /// Set if there was an earlier output then.
    old_mode: Option<String>,
}

impl Replacement {
    /// Refuses an `output` that holds anything that no job wrote.
    pub fn of(output: &Folder) -> Result<Self> {
        let old_mode = output.permissions()?.map(|permissions| permissions.mode);
        let old_side_files = if old_mode.is_some() { output.recorded_side_files()? } else { Vec::new() };
        let (name, parent) = name_of(&output.path).zip(ancestors(&output.path).next()).ok_or_else(|| {
            Error::Usage(format!("--overwrite needs an -output that ends in a folder's name, not {}", output.path))
        })?;
        let hidden = format!("{DRAFT_PREFIX}{}", iter::repeat_with(fastrand::alphanumeric).take(10).join(""));
        Ok(Self { output: output.clone(), parent, name: name.to_owned(), hidden, old_side_files, old_mode })
    }

    /// Makes the workspace, and refuses to go on if one of the `needed` paths or globs leads into the earlier output.
    pub fn prepare(&self, needed: &[String]) -> Result<()> {
        let Some(mode) = &self.old_mode else { return Ok(()) };
        let workspace = self.workspace();
        self.output.change(&["-mkdir"], &[&workspace])?;
        // The draft of a private folder is private too.
        if mode.ends_with('0') {
            self.output.change(&["-chmod", "700"], &[&workspace])?;
        }
        self.check_unneeded(needed)
    }

    /// A folder has many names: with or without a scheme, a host or the home folder. Only Hadoop knows which are
    /// the same, so it is asked to look for the workspace beside each folder that could be the output.
    fn check_unneeded(&self, needed: &[String]) -> Result<()> {
        if let Some(path) = needed.iter().find(|path| path.contains("${")) {
            return Err(Error::Usage(format!("--overwrite cannot tell where {path} leads; spell it out")));
        }
        let mut matches = self.output.list(needed)?;
        // Only the local file system has symbolic links.
        let local = matches.iter().filter(|path| path.starts_with("file:"));
        let targets = local.filter_map(|path| Path::new(cut(path).1).canonicalize().ok());
        matches.extend(targets.map(|target| format!("file:{}", target.display())).collect_vec());
        let folders = matches.iter().flat_map(|path| iter::once(path.clone()).chain(ancestors(path)));
        let above = folders.filter_map(|folder| match name_of(&folder) {
            Some(name) if name == self.name => ancestors(&folder).next(),
            None if !folder.ends_with('/') => Some(within(&folder, "..")),
            _ => None,
        });
        // Under `input.dir.recursive`, the output may also lie at any depth within an input.
        let own = cut(&self.parent).1.split('/').filter(|name| !["", "."].contains(name)).collect_vec();
        let tails = (0..=own.len()).map(|start| literal(&own[start..].join("/")));
        let below = needed.iter().cartesian_product(tails).map(|(path, tail)| within(path, &tail));
        let places = iter::once(literal(&self.parent)).chain(above.map(|it| literal(&it)).chain(below).unique());
        // The first is the workspace by its own name, and shows that the search works.
        match &self.output.list(&places.map(|place| within(&place, &self.hidden)).collect_vec())?[..] {
            [] => Err(self.output.failure("cannot tell whether it holds an input of this job")),
            [_] => Ok(()),
            [_, other, ..] => Err(would_remove_input(other.replace(&self.hidden, &self.name))),
        }
    }

    /// Where the job is to write.
    pub fn draft(&self) -> String {
        format!("{0}/{1}.new/{1}", self.workspace(), self.name)
    }

    /// Puts the draft in place. If that fails, nothing is removed.
    pub fn commit(&self) -> Result<()> {
        let draft = Folder::new(&self.output.client, self.draft());
        let old = Folder::new(&self.output.client, within(&self.workspace(), &self.name));
        self.exchange(&draft, &old).and_then(|()| self.carry_over(&old)).map_err(|error| {
            Error::Failed(format!("{error}; what is not in its place is kept in {}", self.workspace()))
        })
    }

    fn exchange(&self, draft: &Folder, old: &Folder) -> Result<()> {
        // Some output formats write no folder.
        let Some(written) = draft.entries()? else { return Ok(()) };
        draft.record(&side_files(written));
        let Some(permissions) = self.output.permissions()? else { return self.move_into(&draft.path, &self.parent) };
        draft.set_permissions(&permissions)?;
        self.move_into(&self.output.path, &self.workspace())?;
        self.move_into(&draft.path, &self.parent).inspect_err(|_| drop(self.move_into(&old.path, &self.parent)))
    }

    /// Moves into the new output what was added to the `old` one, or changed there, while the job ran.
    fn carry_over(&self, old: &Folder) -> Result<()> {
        let mut moved: Vec<String> = Vec::new();
        for entry in side_files(old.entries()?.unwrap_or_default()) {
            let path = Path::new(&entry.path);
            if !self.old_side_files.contains(&entry) && !moved.iter().any(|folder| path.starts_with(folder)) {
                let folder = within(&self.output.path, entry.path.rsplit_once('/').map_or("", |(folder, _)| folder));
                if entry.path.contains('/') {
                    self.output.change(&["-mkdir", "-p"], &[&folder])?;
                }
                self.move_into(&within(&old.path, &entry.path), &folder)?;
                moved.push(entry.path);
            }
        }
        Ok(())
    }

    fn move_into(&self, path: &str, folder: &str) -> Result<()> {
        self.output.change(&["-mv"], &[path, folder])
    }

    /// Removes the draft or, after [`commit`](Self::commit), the earlier output.
    pub fn tidy(&self) -> Result<()> {
        Folder::new(&self.output.client, self.workspace()).remove()
    }

    fn workspace(&self) -> String {
        within(&self.parent, &self.hidden)
    }
}

/// The last name in `uri`, unless that is a root, `.` or `..`.
fn name_of(uri: &str) -> Option<&str> {
    Path::new(cut(uri).1).file_name()?.to_str()
}

fn is_about_absence(message: &str) -> bool {
    message.ends_with("No such file or directory")
}

/// Cuts a URI after its scheme and host, if it has any.
fn cut(uri: &str) -> (&str, &str) {
    let rest = scheme(uri).map_or(uri, |(_, rest)| rest);
    let path = rest.strip_prefix("//").map_or(rest, |host| host.trim_start_matches(|c| c != '/'));
    uri.split_at(uri.len() - path.len())
}

/// The folders above `uri`, from the nearest on. Those of a relative path end at the home folder.
fn ancestors(uri: &str) -> impl Iterator<Item = String> {
    let (start, path) = cut(uri);
    Path::new(path).ancestors().skip(1).map(move |folder| match folder.to_string_lossy() {
        folder if folder.is_empty() => ".".to_owned(),
        folder => format!("{start}{folder}"),
    })
}

fn within(folder: &str, name: &str) -> String {
    format!("{folder}{}{name}", if folder.ends_with('/') { "" } else { "/" })
}

/// `hadoop fs` takes every path for a glob.
fn literal(uri: &str) -> String {
    let (start, path) = cut(uri);
    let escaped = path.chars().flat_map(|c| "\\*?[]{}".contains(c).then_some('\\').into_iter().chain([c]));
    start.chars().chain(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ancestors_stay_within_their_file_system() {
        let above = |uri| ancestors(uri).collect_vec();
        assert_eq!(above("hdfs://host:8020/a/b/"), ["hdfs://host:8020/a", "hdfs://host:8020/"]);
        assert_eq!(above("hdfs:///a"), ["hdfs:///"]);
        assert_eq!(above("file:/a"), ["file:/"]);
        assert_eq!(above("a/b"), ["a", "."]);
        assert!(above("s3a://bucket").is_empty());
    }

    #[test]
    fn a_listing_gives_paths_within_the_folder() {
        let lines = [
            "drwxr-xr-x+  - ann some group          0 2027-01-02 14:32 hdfs:///o ut/a b",
            "-rw-r--r--   1 ann some group         12 2027-01-02 14:32 hdfs:///o ut/a b/7 2027-01-02 14:32 c",
            "the rest of a name",
        ];
        let entries = Entry::parse_all(&lines.map(str::to_owned));
        let found = entries.iter().map(|entry| (entry.path.as_str(), entry.kind, entry.size)).collect_vec();
        let file = ("a b/7 2027-01-02 14:32 c", EntryKind::File, 12);
        assert_eq!(found, [("a b", EntryKind::Folder, 0), file, (lines[2], EntryKind::Other, 0)]);
    }

    #[test]
    fn a_name_is_never_a_glob() {
        assert_eq!(literal(r"hdfs://[::1]/o*t/{a}\[1]?"), r"hdfs://[::1]/o\*t/\{a\}\\\[1\]\?");
    }
}
