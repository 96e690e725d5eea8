//! The table of the shell's commands, and their help.

use itertools::Itertools;

use super::{Shell, attributes, change, copy, list, show, space};
use crate::error::{Error, Result};

pub struct Command {
    pub name: &'static str,
    /// This also decides which flags, and how many operands, the command takes.
    pub synopsis: &'static str,
    pub run: fn(&Shell) -> Result<()>,
    summary: &'static str,
}

const fn command(
    name: &'static str,
    synopsis: &'static str,
    run: fn(&Shell) -> Result<()>,
    summary: &'static str,
) -> Command {
    Command { name, synopsis, run, summary }
}

const PUT: &str = "[-f] [-p] [-l] [-d] [-t THREADS] [-q SIZE] <localsrc> ... [<dst>]";
const GET: &str = "[-f] [-p] [-crc] [-ignoreCrc] [-t THREADS] [-q SIZE] <src> ... [<localdst>]";

#[rustfmt::skip]
const COMMANDS: [Command; 36] = [
    command("appendToFile", "[-n] <localsrc> ... [<dst>]", copy::append_to_file,
        "Adds local files, or standard input for -, to the end of <dst>, which is made if need be."),
    command("cat", "[-ignoreCrc] <src> ...", show::cat, "Prints files as they are stored."),
    command("chgrp", "[-R] <group> <path> ...", attributes::chgrp, "Changes the group that listings show."),
    command("chmod", "[-R] <mode> <path> ...", attributes::chmod, "Changes permissions, as in 640 or u+x,go-w."),
    command("chown", "[-R] <owner[:group]> <path> ...", attributes::chown, "Changes the owner that listings show."),
    command("concat", "<target> <src> ...", copy::concat, "Moves two or more files of the same folder to the end of <target>."),
    command("copyFromLocal", PUT, copy::put, "The same as -put."),
    command("copyToLocal", GET, copy::get, "The same as -get."),
    command("count", "[-q] [-h] [-v] [-t TYPES] [-u] [-x] [-e] [-s] <path> ...", space::count,
        "Prints the number of folders, files and bytes. -v adds headings, and -h rounds the numbers."),
    command("cp", "[-f] [-p] [-p[topax]] [-d] [-t THREADS] [-q SIZE] <src> ... <dst>", copy::cp,
        "Copies files and folders. -f replaces files, and -p keeps times, owners and permissions."),
    command("df", "[-h] [<path>] ...", space::df, "Prints the size and the free space of the disk."),
    command("du", "[-s] [-h] [-v] [-x] [<path>] ...", space::du,
        "Prints the size of each entry of a folder or, with -s, of the folder."),
    command("expunge", "[-immediate] [-fs PATH] [<path>] ...", change::expunge, "Does nothing, as there is no trash."),
    command("find", "[-L] [-H] <path> ... [<expression>] ...", list::find,
        "Prints the paths in a tree. The expression may hold -name GLOB, -iname GLOB, -a, -print and -print0."),
    command("get", GET, copy::get, "Copies to local files. -f replaces files, and -p keeps times and permissions."),
    command("getfacl", "[-R] <path>", list::getfacl, "Prints the owner, group and permissions as an access list."),
    command("getmerge", "[-nl] [-skip-empty-file] <src> ... <localdst>", copy::getmerge,
        "Joins files, or those in a folder, in one local file. -nl adds a line end after each."),
    command("head", "<file>", show::head, "Prints the first 1024 bytes."),
    command("help", "[<command>] ...", help, "Describes these commands, or all."),
    command("ls", "[-C] [-d] [-h] [-q] [-R] [-t] [-S] [-r] [-u] [-e] [<path>] ...", list::ls,
        "Lists files. -R goes down, -d stays at a folder, -C prints paths only, and -t, -S and -r change the order."),
    command("mkdir", "[-p] <path> ...", change::mkdir, "Makes folders. -p also makes those above, and accepts one that exists."),
    command("moveFromLocal", "[-f] [-p] [-l] [-d] <localsrc> ... [<dst>]", copy::put, "Like -put, and then removes the source."),
    command("moveToLocal", GET, copy::get, "Like -get, and then removes the source."),
    command("mv", "<src> ... <dst>", copy::mv, "Renames, or moves into a folder. It replaces nothing."),
    command("put", PUT, copy::put,
        "Copies local files, or standard input for -. -f replaces files, and -p keeps times and permissions."),
    command("rm", "[-f] [-r] [-R] [-skipTrash] [-safely] <src> ...", change::rm,
        "Removes files for good. -r removes folders too, and -f accepts a path that is missing."),
    command("rmdir", "[--ignore-fail-on-non-empty] <dir> ...", change::rmdir, "Removes empty folders."),
    command("setrep", "[-R] [-w] <rep> <path> ...", attributes::setrep, "Changes the number of replicas that listings show."),
    command("stat", "[-R] [<format>] <path> ...", list::stat,
        "Prints the time of change, or a format of %a %A (mode), %b (size), %F (type), %g, %n (name), %o, %r, %u, %x %X, %y %Y."),
    command("tail", "[-f] [-s MILLISECONDS] <file>", show::tail, "Prints the last 1024 bytes. -f goes on as the file grows."),
    command("test", "[-d] [-e] [-f] [-s] [-z] [-r] [-w] <path>", list::test,
        "Exits with 0 if the path is a folder, exists, is a file, is not empty, is empty, is readable or is writable."),
    command("text", "[-ignoreCrc] <src> ...", show::text, "Prints files, and decodes compressed files and sequence files."),
    command("touch", "[-a] [-m] [-t yyyyMMdd:HHmmss] [-c] <path> ...", change::touch,
        "Sets the times of access and change, and makes a missing file unless -c is given."),
    command("touchz", "<path> ...", change::touchz, "Makes empty files."),
    command("truncate", "[-w] <length> <path> ...", change::truncate, "Shortens files to <length> bytes."),
    command("usage", "[<command>] ...", usage, "Prints the flags of these commands, or of all."),
];

/// Old commands: the name, the command and flag that it stands for, and how Hadoop spells the two.
pub const DEPRECATED: [(&str, &str, &str, &str); 3] =
    [("dus", "du", "-s", "du -s"), ("lsr", "ls", "-R", "ls -R"), ("rmr", "rm", "-r", "-rm -r")];

/// Hadoop's other commands. They need blocks, snapshots or a name node's metadata.
pub const REFUSED: [&str; 7] =
    ["checksum", "createSnapshot", "deleteSnapshot", "getfattr", "renameSnapshot", "setfacl", "setfattr"];

const USAGE: &str = "Usage: hadoop fs [generic options]";

impl Command {
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = DEPRECATED.iter().find(|(old, ..)| *old == name).map_or(name, |(_, new, ..)| new);
        COMMANDS.iter().find(|command| command.name == name)
    }

    pub fn usage(&self) -> String {
        format!("{USAGE} -{} {}", self.name, self.synopsis)
    }
}

pub fn whole_usage() -> String {
    format!("{USAGE}\n{}", COMMANDS.iter().map(|it| format!("\t[-{} {}]", it.name, it.synopsis)).join("\n"))
}

/// The commands that `-help` or `-usage` is asked about, unless that is all of them.
fn asked(shell: &Shell) -> Result<Option<Vec<&'static Command>>> {
    let find = |name: &&str| Command::named(name).ok_or_else(|| Error::Usage(format!("`{name}': Unknown command")));
    (shell.operands != ["."]).then(|| shell.operands.iter().map(find).collect()).transpose()
}

fn usage(shell: &Shell) -> Result<()> {
    shell.print(asked(shell)?.map_or_else(whole_usage, |commands| commands.iter().map(|it| it.usage()).join("\n")))
}

fn help(shell: &Shell) -> Result<()> {
    let commands = match asked(shell)? {
        Some(commands) => commands,
        None => shell.print(whole_usage() + "\n").map(|()| COMMANDS.iter().collect())?,
    };
    shell.print(commands.iter().map(|it| format!("-{} {} :\n  {}", it.name, it.synopsis, it.summary)).join("\n\n"))
}
