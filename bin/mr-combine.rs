use mrtools::cli::{combine, manual};

fn main() -> std::process::ExitCode {
    mrtools::sign_as_stage!();
    manual::generate_or(combine::main, combine::command)
}
