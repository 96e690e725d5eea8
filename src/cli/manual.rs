//! `TOOL --generate KIND`: a man page or shell completions, made from the tool's own options.

use std::env;
use std::io;
use std::process::ExitCode;

use clap::builder::{EnumValueParser, TypedValueParser};
use clap::{Arg, Command, ValueEnum};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use crate::error::{About, Result};
use crate::io::output::Output;

/// The heading of the options that are written with one dash, such as `-input`.
pub const HADOOPS_OPTIONS: &str = "Options of Hadoop Streaming";

#[derive(Clone, Copy, ValueEnum)]
enum Document {
    Man,
    Bash,
    Zsh,
    Fish,
}

/// Runs a tool's `main`, unless all that it is asked for is `--generate KIND`.
pub fn generate_or(main: fn() -> ExitCode, command: fn() -> Command) -> ExitCode {
    let Some(kind) = requested() else { return main() };
    let mut command = command();
    let outcome = print(kind, &mut command);
    super::exit(command.get_name(), outcome)
}

/// Lists `--generate` in a tool's help. A tool parses it only where it is misused, so it never accepts it.
pub fn option() -> Arg {
    Arg::new("generate")
        .long("generate")
        .value_name("KIND")
        .help("Print the man page, or completions for a shell")
        .value_parser(EnumValueParser::<Document>::new().try_map(|_| Err::<(), _>("it must be the only argument")))
}

fn requested() -> Option<Document> {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let kind = match &words[..] {
        [option, kind] if option == "--generate" => kind.to_str()?,
        [word] => word.to_str()?.strip_prefix("--generate=")?,
        _ => return None,
    };
    Document::from_str(kind, false).ok()
}

fn print(kind: Document, command: &mut Command) -> Result<()> {
    let (text, two_dashes, one_dash) = match kind {
        Document::Man => (man_page(command).about("the man page")?, r"\-\-", r"\-"),
        Document::Bash => (completions(Shell::Bash, command), "--", "-"),
        Document::Zsh => (completions(Shell::Zsh, command), "--", "-"),
        Document::Fish => (completions(Shell::Fish, command), "-l ", "-o "),
    };
    let hadoops = command.get_arguments().filter(|arg| arg.get_help_heading() == Some(HADOOPS_OPTIONS));
    let text = hadoops.filter_map(Arg::get_long).fold(String::from_utf8_lossy(&text).into_owned(), |text, name| {
        text.replace(&format!("{two_dashes}{name}"), &format!("{one_dash}{name}"))
    });
    Output::stdout()?.write(text.as_bytes())
}

fn completions(shell: Shell, command: &mut Command) -> Vec<u8> {
    let (mut script, name) = (Vec::new(), command.get_name().to_owned());
    clap_complete::generate(shell, command, name, &mut script);
    script
}

fn man_page(command: &Command) -> io::Result<Vec<u8>> {
    let mut page = Vec::new();
    // A blank date keeps the page the same from build to build; an empty one would shift the title's fields.
    let man = Man::new(command.clone())
        .date(" ")
        .source(concat!("mrtools ", env!("CARGO_PKG_VERSION")))
        .manual("User Commands");
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    let usage = command.clone().render_usage().to_string();
    Roff::new().control("SH", ["SYNOPSIS"]).text([roman(usage.trim_start_matches("Usage: "))]).to_writer(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    closing_sections(command).to_writer(&mut page)?;
    Ok(page)
}

/// Makes a section of each `Heading:` paragraph that ends the help. Tables and examples keep their lines.
fn closing_sections(command: &Command) -> Roff {
    let mut roff = Roff::new();
    for paragraph in command.get_after_help().map(ToString::to_string).unwrap_or_default().split("\n\n") {
        let (heading, body) = paragraph.split_once(':').unwrap_or(("Notes", paragraph));
        roff.control("SH", [heading.to_uppercase().as_str()]);
        match body.strip_prefix('\n') {
            Some(lines) => roff.control("nf", []).text([roman(lines)]).control("fi", []),
            None => roff.text([roman(body.trim_start())]),
        };
    }
    let tools = ["mr-combine", "mr-hadoop", "mr-map", "mr-reduce", "mr-run", "mr-sort"];
    let others: Vec<_> =
        tools.iter().filter(|tool| **tool != command.get_name()).map(|it| format!("{it}(1)")).collect();
    roff.control("SH", ["SEE ALSO"]).text([roman(others.join(", "))]);
    roff
}
