use mrtools::cli::{manual, reduce};

fn main() -> std::process::ExitCode {
    mrtools::sign_as_stage!();
    manual::generate_or(reduce::main, reduce::command)
}
