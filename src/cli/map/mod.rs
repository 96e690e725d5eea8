//! `mr-map`: cuts text into keys and values.

mod args;
mod reading;
mod source;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;

pub use self::args::{Args, Rows};
pub use self::reading::CutterName;
pub use self::source::SourceArgs;
use super::stage::{self, StageCommand};
use crate::error::Result;
use crate::stage::{StageSpec, Tool, WorkSpec};

pub fn command() -> clap::Command {
    Args::command()
}

pub fn main() -> ExitCode {
    stage::main::<Args>()
}

impl StageCommand for Args {
    const TOOL: Tool = Tool::Map;

    fn parse_words(words: Vec<OsString>) -> Result<Self, clap::Error> {
        Self::try_parse_from(words)
    }

    fn spec(self) -> Result<StageSpec> {
        let options = self.stage.clone().options(self.files());
        let output = if options.asked_format().is_some() { Rows::Table } else { Rows::Records };
        Ok(StageSpec { work: WorkSpec::Map(self.map_spec(output)?), options })
    }
}
