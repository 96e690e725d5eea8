//! The commands that add up sizes: `-du`, `-count` and `-df`.

use itertools::Itertools;

use super::Shell;
use super::entry::Entry;
use super::status::Status;
use crate::error::{Error, Result};
use crate::hadoop::Location;

#[derive(Default)]
struct Totals {
    folders: u64,
    files: u64,
    bytes: u64,
    with_replicas: u64,
}

impl Totals {
    fn of(top: &Entry, shell: &Shell) -> Result<Self> {
        let mut totals = Self::default();
        for entry in top.tree()? {
            let status = Status::of(&entry, shell)?;
            *if status.is_folder() { &mut totals.folders } else { &mut totals.files } += 1;
            totals.bytes += status.length();
            totals.with_replicas = totals.with_replicas.saturating_add(status.length().saturating_mul(status.replicas));
        }
        Ok(totals)
    }
}

fn widths<const N: usize>(rows: &[[String; N]]) -> [usize; N] {
    std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0))
}

pub fn du(shell: &Shell) -> Result<()> {
    let mut rows = Vec::new();
    shell.each(shell.matches(shell.operands)?, |entry| {
        shell.each(if entry.is_folder()? && !shell.has("-s") { entry.children()? } else { vec![entry] }, |entry| {
            let totals = Totals::of(&entry, shell)?;
            rows.push([shell.size(totals.bytes), shell.size(totals.with_replicas), entry.shown]);
            Ok(())
        })
    })?;
    if shell.has("-v") && !rows.is_empty() {
        rows.insert(0, ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"].map(String::from));
    }
    let [first, second, _] = widths(&rows);
    rows.iter()
        .try_for_each(|[size, stored, path]| shell.print(format_args!("{size:first$}  {stored:second$}  {path}")))
}

pub fn df(shell: &Shell) -> Result<()> {
    let mut rows = vec![["Filesystem", "Size", "Used", "Available", "Use%"].map(String::from)];
    shell.each(shell.matches(if shell.operands == ["."] { &["/"] } else { shell.operands })?, |entry| {
        let disk = entry.about(rustix::fs::statvfs(entry.path()?).map_err(Into::into))?;
        let [size, free, available] = [disk.f_blocks, disk.f_bfree, disk.f_bavail].map(|count| count * disk.f_frsize);
        let (used, top) = (size.saturating_sub(free), shell.site.hdfs.uri(&Location::top(entry.location.volume)));
        let share = format!("{:.0}%", used as f64 * 100.0 / size.max(1) as f64);
        let name = if top == "file:/" { "file:///" } else { top.trim_end_matches('/') }.to_owned();
        rows.push([name, shell.size(size), shell.size(used), shell.size(available), share]);
        Ok(())
    })?;
    let [first, second, third, fourth, fifth] = widths(&rows);
    rows.iter().filter(|_| rows.len() > 1).try_for_each(|[name, size, used, available, share]| {
        shell.print(format_args!(
            "{name:first$}  {size:>second$}  {used:>third$}  {available:>fourth$}  {share:>fifth$}"
        ))
    })
}

/// A column of `-count`: its heading, its width and its value.
type Cell = (String, usize, String);

pub fn count(shell: &Shell) -> Result<()> {
    if shell.has("-x") && (shell.has("-q") || shell.has("-u")) {
        shell.print("q or u option is given, the -x option is ignored.")?;
    }
    let print = |cells: Vec<Cell>, pick: fn(&Cell) -> &String, path: &str| {
        let columns = cells.iter().map(|cell| format!("{:>1$}", pick(cell), cell.1)).join(" ");
        shell.print(format_args!("{columns} {path}"))
    };
    let headings = cells(shell, &Totals::default())?;
    if shell.has("-v") {
        print(headings, |cell| &cell.0, "PATHNAME")?;
    }
    shell.each(shell.matches(shell.operands)?, |entry| {
        print(cells(shell, &Totals::of(&entry, shell)?)?, |cell| &cell.2, &entry.shown)
    })
}

/// There are no quotas, snapshots or erasure codes here, so their columns always say so.
fn cells(shell: &Shell, totals: &Totals) -> Result<Vec<Cell>> {
    const STORAGE: &str = "SSD,DISK,ARCHIVE,PROVIDED,NVDIMM";
    let mut cells = Vec::new();
    let mut add = |heading: &str, width, value: &str| cells.push((heading.to_owned(), width, value.to_owned()));
    let has_quotas = shell.has("-q") || shell.has("-u");
    let by_storage = has_quotas && shell.has("-t");
    if by_storage {
        let stated = shell.value("-t").map(str::to_uppercase).filter(|kinds| kinds != "ALL");
        for kind in stated.as_deref().unwrap_or(STORAGE).split(',') {
            if !STORAGE.split(',').contains(&kind) {
                return Err(Error::Usage(format!("{kind} is not one of the storage types {STORAGE}")));
            }
            add(&format!("{kind}_QUOTA"), 14, "none");
            add(&format!("REM_{kind}_QUOTA"), 18, "inf");
        }
    } else if has_quotas {
        add("QUOTA", 12, "none");
        add("REM_QUOTA", 15, "inf");
        add("SPACE_QUOTA", 15, "none");
        add("REM_SPACE_QUOTA", 15, "inf");
    }
    if !by_storage && !shell.has("-u") {
        add("DIR_COUNT", 12, &shell.size(totals.folders));
        add("FILE_COUNT", 12, &shell.size(totals.files));
        add("CONTENT_SIZE", 18, &shell.size(totals.bytes));
    }
    if shell.has("-e") {
        add("ERASURECODING_POLICY", 20, if totals.folders == 0 { "Replicated" } else { "EC:" });
    }
    if shell.has("-s") {
        add("SNAPSHOT_LENGTH", 18, "0");
        add("SNAPSHOT_FILE_COUNT", 24, "0");
        add("SNAPSHOT_DIR_COUNT", 24, "0");
        add("SNAPSHOT_SPACE_CONSUMED", 28, "0");
    }
    Ok(cells)
}
