//! A scratch folder in which shell commands find the binaries under test.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The folder of the binaries that Cargo built for these tests, unless `$MRTOOLS_BIN` names another.
pub fn binaries() -> PathBuf {
    let built = || Path::new(env!("CARGO_BIN_EXE_mr-run")).parent().unwrap().to_owned();
    std::env::var_os("MRTOOLS_BIN").map_or_else(built, PathBuf::from)
}

pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Whether `program` is missing, so that `test` must be left out. That is said aloud, and in CI it is a failure.
pub fn lacks(program: &str, test: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap();
    if std::env::split_paths(&path).any(|folder| folder.join(program).is_file()) {
        return false;
    }
    assert!(std::env::var("CI").as_deref() != Ok("true"), "{test} needs {program}, and CI leaves nothing out");
    // Unlike `eprintln!`, this is not captured by the test harness.
    std::io::stderr().write_all(format!("LEFT OUT, as {program} is not installed: {test}\n").as_bytes()).unwrap();
    true
}

pub struct Sandbox {
    folder: TempDir,
    /// `$TMPDIR` of the commands.
    scratch: TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    /// As the shell reports it: 128 and a signal's number for death by that signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), scratch: TempDir::new().unwrap() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Adds a file, and the folders that it is in.
    pub fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Adds a copy of one of the project's files or folders, under the same path.
    pub fn with_copy_of(self, name: &str) -> Self {
        let folder = self.path(name).parent().unwrap().to_owned();
        fs::create_dir_all(&folder).unwrap();
        assert!(self.command("cp").arg("-R").arg(project().join(name)).arg(folder).status().unwrap().success());
        self
    }

    /// `program`, set up to run in this sandbox.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env("PATH", format!("{}:{}", binaries().display(), std::env::var("PATH").unwrap()))
            .env("TMPDIR", self.scratch.path())
            .env("LC_ALL", "C")
            .env_remove("MAKEFLAGS")
            .env_remove("MAKELEVEL")
            .env_remove("MFLAGS")
            .env_remove("CARGO_MAKEFLAGS")
            .stdin(Stdio::null());
        command
    }

    /// Runs a bash script that stops at the first command, or part of a pipe, that fails.
    pub fn run(&self, script: &str) -> Outcome {
        use std::os::unix::process::ExitStatusExt;
        let output = self.command("bash").args(["-e", "-o", "pipefail", "-c", script]).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let status = output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap());
        let outcome = Outcome { status, stdout: text(&output.stdout), stderr: text(&output.stderr) };
        assert!(!outcome.stderr.contains("panicked at"), "{script}\n{}", outcome.stderr);
        outcome
    }

    /// The standard output of a script that must succeed.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let outcome = self.run(script);
        assert_eq!(outcome.status, 0, "{script}\n{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    /// Checks that a script exits with `status` and that its standard error has each of `phrases`.
    #[track_caller]
    pub fn fails(&self, script: &str, status: i32, phrases: &[&str]) {
        let outcome = self.run(script);
        assert_eq!(outcome.status, status, "{script}\n{}", outcome.stderr);
        for phrase in phrases {
            assert!(outcome.stderr.contains(phrase), "{script}\nno {phrase:?} in:\n{}", outcome.stderr);
        }
    }

    /// What commands have left in `$TMPDIR`.
    pub fn leftovers(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.scratch).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}
