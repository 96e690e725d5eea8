//! Furnishes a folder as a Hadoop home, for one script or for good.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use super::admin::NO_DAEMONS;
use super::{HADOOP_VERSION, LAUNCHERS, own_file};
use crate::error::{About, Error, Result};
use crate::hadoop::site::{Home, SITE_FILES, Setup};
use crate::io::output::Output;

const DAEMON_SCRIPTS: [&str; 13] = [
    "hadoop-daemon.sh",
    "hadoop-daemons.sh",
    "mr-jobhistory-daemon.sh",
    "start-all.sh",
    "start-dfs.sh",
    "start-mapred.sh",
    "start-yarn.sh",
    "stop-all.sh",
    "stop-dfs.sh",
    "stop-mapred.sh",
    "stop-yarn.sh",
    "yarn-daemon.sh",
    "yarn-daemons.sh",
];
/// An empty zip file, so that programs that look into the jar can open it.
const EMPTY_JAR: &[u8; 22] = b"PK\x05\x06\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0";

pub fn streaming_jar(home: &Path) -> PathBuf {
    home.join(format!("share/hadoop/tools/lib/hadoop-streaming-{HADOOP_VERSION}.jar"))
}

/// Writes a home in `folder`, or gives one that we wrote a new setup. Nothing else is replaced.
pub fn furnish(folder: &Path, setup: &Setup) -> Result<()> {
    let (program, setup_file) = (own_file()?, folder.join(Home::SETUP));
    let setup_text = format!("{:#}\n", setup.to_json()?);
    let launchers = LAUNCHERS.map(|name| folder.join("bin").join(name));
    let scripts = DAEMON_SCRIPTS.map(|name| folder.join("sbin").join(name));
    let script = format!("#!/bin/sh\necho '{NO_DAEMONS}' >&2\n");

    let is_our_link =
        |link: &Path| link.read_link().is_ok_and(|target| target == program || target.ends_with("mr-hadoop"));
    launchers.iter().try_for_each(|link| check_free(link, is_our_link))?;
    scripts
        .iter()
        .try_for_each(|file| check_free(file, |file| fs::read(file).is_ok_and(|it| it == script.as_bytes())))?;
    check_free(&setup_file, |file| !file.is_symlink() && Setup::is_in(file))?;

    let config = folder.join(Home::CONFIG);
    SITE_FILES
        .iter()
        .try_for_each(|name| add_file(&config.join(name), 0o666, b"<configuration>\n</configuration>\n"))?;
    add_file(&config.join("hadoop-env.sh"), 0o666, b"")?;
    add_file(&streaming_jar(folder), 0o666, EMPTY_JAR)?;
    scripts.iter().try_for_each(|file| add_file(file, 0o777, script.as_bytes()))?;
    // A draft would make signals end this process, so the fresh home of a script, which relays them, has none.
    if setup_file.exists() {
        let output = Output::replacing(&setup_file)?;
        output.write(setup_text.as_bytes())?;
        output.finish()?;
    } else {
        add_file(&setup_file, 0o666, setup_text.as_bytes())?;
    }
    for link in launchers.iter().filter(|link| !link.read_link().is_ok_and(|target| target == program)) {
        let _ = fs::remove_file(link);
        make_parent(link).and_then(|()| symlink(&program, link)).about(link.display())?;
    }
    Ok(())
}

fn check_free(path: &Path, is_ours: impl Fn(&Path) -> bool) -> Result<()> {
    if path.symlink_metadata().is_err() || is_ours(path) {
        return Ok(());
    }
    let remedy = "move it away, or install into another folder";
    Err(Error::Failed(format!("{} exists, and mr-hadoop did not write it; {remedy}", path.display())))
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// A file that is there already stays as it is.
fn add_file(path: &Path, mode: u32, content: &[u8]) -> Result<()> {
    make_parent(path).about(path.display())?;
    match File::options().write(true).create_new(true).mode(mode).open(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        file => file.and_then(|mut file| file.write_all(content)).about(path.display()),
    }
}
