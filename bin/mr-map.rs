use mrtools::cli::{manual, map};

fn main() -> std::process::ExitCode {
    mrtools::sign_as_stage!();
    manual::generate_or(map::main, map::command)
}
