use mrtools::cli::{manual, sort};

fn main() -> std::process::ExitCode {
    mrtools::sign_as_stage!();
    manual::generate_or(sort::main, sort::command)
}
