//! The command line of `mapred streaming`, and what `mr-run` adds to it.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::parser::ValueSource;
use clap::{ArgAction, ArgMatches, CommandFactory, FromArgMatches, Parser};

use crate::child::DEFAULT_MAX_RECORD;
use crate::cli::{parse_bytes, parse_size};
use crate::error::{Error, Result, quoted};
use crate::hadoop::settings::{PARTITIONER, REDUCERS};
use crate::hadoop::{JobId, Paths};
use crate::job::survey::ShipOption;
use crate::job::{Fusion, JobSpec, LocalOptions};
use crate::record::blocks::LONGEST_RECORD;

const EXAMPLES: &str = r"Examples:
  mr-run -input books -output counts -mapper 'mr-map words' \
      -combiner 'mr-combine sum' -reducer 'mr-reduce sum'
  mr-run -files map.py,reduce.py -input 'logs/*.gz' -output out \
      -mapper map.py -reducer reduce.py -numReduceTasks 4
  seq 10 | mr-run -input - -output - -mapper cat -reducer 'wc -l' --quiet

Exit status: 0 success, 1 bad command line or failed job, 2 missing -cacheFile, 3 invalid settings,
5 missing input or existing output.";

/// Runs a Hadoop Streaming job on this machine, and writes the part files that a cluster would
#[derive(Clone, Debug, Parser)]
#[command(name = "mr-run", version, after_help = EXAMPLES, disable_help_flag = true, args_override_self = true)]
#[command(override_usage = "mr-run -input PATH... -output DIR [OPTIONS]")]
pub struct Args {
    #[command(flatten)]
    pub streaming: Streaming,
    #[command(flatten)]
    pub local: Local,
    #[command(flatten)]
    pub check: super::check::Args,
    /// Print help
    #[arg(short, long, alias = "info", action = ArgAction::Help)]
    help: Option<bool>,
    /// What `mapred streaming` would not accept about the order of the options.
    #[arg(skip)]
    liberties: Vec<String>,
}

// Options that Hadoop takes once are lists here too, since it is their first value that counts.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = crate::cli::manual::HADOOPS_OPTIONS, rename_all = "camelCase")]
pub struct Streaming {
    /// Files, folders or globs to read; - is standard input
    #[arg(long, value_name = "PATH", required = true, num_args = 1..)]
    pub input: Vec<String>,
    /// The folder to write, which must not exist; - is standard output
    #[arg(long, value_name = "DIR", required_unless_present = "check", default_value_if("check", "true", "-"))]
    pub output: Vec<String>,
    /// A command, cut into words without a shell, or a class of Hadoop's library [default: identity]
    #[arg(long, value_name = "COMMAND")]
    pub mapper: Vec<String>,
    /// Shrinks sorted map output, any number of times
    #[arg(long, value_name = "COMMAND")]
    pub combiner: Vec<String>,
    /// As the mapper; also `aggregate`, or NONE for a map-only job [default: identity]
    #[arg(long, value_name = "COMMAND")]
    pub reducer: Vec<String>,
    /// How many reducers and part files there are; 0 for a map-only job [default: 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub num_reduce_tasks: Vec<String>,
    /// Set a property, by its old or its new name
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub define: Vec<String>,
    /// Like -D, and stronger
    #[arg(long, value_name = "NAME=VALUE")]
    pub jobconf: Vec<String>,
    /// Read properties from Hadoop's XML
    #[arg(long, value_name = "FILE", alias = "additionalconfspec")]
    pub conf: Vec<String>,
    /// Set a variable for the commands
    #[arg(long, value_name = "NAME=VALUE")]
    pub cmdenv: Vec<String>,
    /// Ship files or folders to each task's folder
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',')]
    pub files: Vec<String>,
    /// Ship files under their own names
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub file: Vec<String>,
    /// Ship archives, unpacked
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',')]
    pub archives: Vec<String>,
    /// Like -files
    #[arg(long, value_name = "PATH#NAME", num_args = 1.., value_delimiter = ',')]
    pub cache_file: Vec<String>,
    /// Like -archives
    #[arg(long, value_name = "PATH#NAME", num_args = 1.., value_delimiter = ',')]
    pub cache_archive: Vec<String>,
    /// How input is split and read [default: TextInputFormat]
    #[arg(long, value_name = "CLASS")]
    pub inputformat: Vec<String>,
    /// A record reader and its settings
    #[arg(long, value_name = "CLASS,NAME=VALUE,...")]
    pub inputreader: Vec<String>,
    /// How parts are written [default: TextOutputFormat]
    #[arg(long, value_name = "CLASS")]
    pub outputformat: Vec<String>,
    /// HashPartitioner, which is the default, or KeyFieldBasedPartitioner
    #[arg(long, value_name = "CLASS")]
    pub partitioner: Vec<String>,
    /// How records are spelled for the commands [default: text]
    #[arg(long, value_name = "ID")]
    pub io: Vec<String>,
    /// Leave out empty part files
    #[arg(long)]
    pub lazy_output: bool,
    /// Exit as soon as the job is accepted, and let it run on
    #[arg(long)]
    pub background: bool,
    /// List the job's properties
    #[arg(long)]
    pub verbose: bool,
    /// Means something only to a cluster, as do -fs, -jt, -tokenCacheFile, -mapdebug and -reducedebug
    #[arg(long, value_name = "JAR,...")]
    pub libjars: Vec<String>,
    #[arg(long, hide = true, alias = "dfs")]
    pub fs: Vec<String>,
    #[arg(long, hide = true)]
    pub jt: Vec<String>,
    #[arg(long, hide = true)]
    pub token_cache_file: Vec<String>,
    #[arg(long, hide = true)]
    pub mapdebug: Vec<String>,
    #[arg(long, hide = true)]
    pub reducedebug: Vec<String>,
    #[arg(long, hide = true)]
    pub debug: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    /// This machine
    Local,
    /// The cluster of the installed `mapred` or `hadoop` command
    Hadoop,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options beyond Hadoop")]
#[command(arg = crate::cli::manual::option())]
pub struct Local {
    /// Where the job runs
    #[arg(long, value_enum, default_value = "local")]
    pub engine: Engine,
    /// Replace an earlier job's output, once the new one is whole
    #[arg(long)]
    pub overwrite: bool,
    /// Run N tasks at once [default: the cores, or what make -j allows]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub slots: Option<usize>,
    /// The memory that the tasks share, such as 2G or 10% [default: a quarter of what is available]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<usize>,
    /// Refuse a record longer than SIZE, in the input or from a command [default: 256M]
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    pub max_record: Option<usize>,
    /// Keep scratch files in DIR; several are used in turn [default: $TMPDIR]
    #[arg(short = 'T', long, value_name = "DIR")]
    pub temporary_directory: Vec<PathBuf>,
    /// Show the splits, partitioner, order and commands, or the command for Hadoop, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Keep spills, task folders and task logs, and say where
    #[arg(long)]
    pub keep_temp: bool,
    /// Write counters, attempts and the load of each reducer to FILE as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Print errors only
    #[arg(short, long)]
    pub quiet: bool,
    /// Print Hadoop's log lines even on a terminal
    #[arg(long)]
    pub log: bool,
    /// Run this toolkit's stages as children, not in-process
    #[arg(long)]
    pub no_fuse: bool,
    /// The folder that stands for HDFS under `mr-hadoop`.
    #[arg(long, hide = true)]
    pub hdfs_root: Option<PathBuf>,
    /// Marks the process that `-background` leaves running.
    #[arg(long, hide = true, value_parser = |id: &str| JobId::parse(id).ok_or("not a job id"))]
    pub submitted_as: Option<JobId>,
}

impl Args {
    /// `words` start with the program's name.
    pub fn parse_words(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(respell(words))?;
        Ok(Self { liberties: liberties(&matches), ..Self::from_arg_matches(&matches)? })
    }

    pub fn spec(&self, paths: &Paths, warnings: &mut Vec<String>) -> Result<JobSpec> {
        let spec = self.streaming.spec(paths, warnings)?;
        Ok(JobSpec { overwrite: self.local.overwrite, liberties: self.liberties.clone(), ..spec })
    }
}

fn liberties(matches: &ArgMatches) -> Vec<String> {
    let is_typed = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let places = |id: &str| matches.indices_of(id).into_iter().flatten();
    let generic =
        [("define", "-D"), ("conf", "-conf"), ("files", "-files"), ("archives", "-archives"), ("libjars", "-libjars")];
    let specific = ["input", "output", "mapper", "combiner", "reducer", "file", "cmdenv", "num_reduce_tasks"];
    let first_specific = specific.into_iter().filter(is_typed).flat_map(places).min().unwrap_or(usize::MAX);
    let mut liberties = Vec::new();
    for (id, option) in generic {
        if places(id).any(|place| place > first_specific) {
            liberties.push(format!("needs {option} to come before -input, -mapper and the other options of streaming"));
        }
        if ["files", "archives"].contains(&id)
            && matches.get_occurrences::<String>(id).is_some_and(|lists| lists.count() > 1)
        {
            liberties.push(format!("takes only the first {option}, so the paths must be in one list"));
        }
    }
    liberties
}

/// Rewrites Hadoop's spellings, such as `-input`, for clap.
fn respell(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let command = Args::command();
    let find = |name: &str| {
        let is_named = |arg: &&clap::Arg| match name.chars().collect::<Vec<_>>()[..] {
            [letter] => arg.get_short() == Some(letter),
            _ => arg.get_long() == Some(name) || arg.get_all_aliases().unwrap_or_default().contains(&name),
        };
        command.get_arguments().find(is_named)
    };
    let (mut respelled, mut wants_value, mut in_list) = (Vec::new(), false, false);
    for word in words {
        let Some(text) = word.to_str() else {
            wants_value = false;
            respelled.push(word);
            continue;
        };
        let name = text.strip_prefix('-').map(|option| option.trim_start_matches('-'));
        let known = name.and_then(|name| find(name.split('=').next()?).map(|arg| (name, arg)));
        let is_value = std::mem::take(&mut wants_value);
        match known.filter(|_| !is_value) {
            Some((name, arg)) => {
                wants_value = arg.get_action().takes_values() && !name.contains('=');
                in_list = arg.get_num_args().is_some_and(|count| count.max_values() > 1);
                let is_short = name.split('=').next().is_some_and(|name| name.len() == 1);
                respelled.push(format!("{}{name}", if is_short { "-" } else { "--" }).into());
            }
            None if text == "streamjob" && !is_value && !in_list => {}
            // clap would read an unknown `-word` as several letters, and complain of the first.
            None if !is_value
                && text.starts_with('-')
                && text.len() > 2
                && !["--", "-D", "-T"].iter().any(|it| text.starts_with(it)) =>
            {
                respelled.push(format!("-{text}").into());
            }
            None => {
                let inside = text.strip_prefix('"').and_then(|it| it.strip_suffix('"')).filter(|it| !it.contains('"'));
                respelled.push(inside.unwrap_or(text).into());
            }
        }
    }
    respelled
}

/// Puts Hadoop's spellings back into clap's help or message.
pub fn in_hadoops_spelling(text: &str) -> String {
    let streaming = <Streaming as clap::Args>::augment_args(clap::Command::new(""));
    streaming.get_arguments().filter_map(clap::Arg::get_long).fold(text.to_owned(), |text, name| {
        text.replace(&format!("   --{name}"), &format!("    -{name}"))
            .replace(&format!("--{name}"), &format!("-{name}"))
    })
}

impl Streaming {
    fn spec(&self, paths: &Paths, warnings: &mut Vec<String>) -> Result<JobSpec> {
        let first = |values: &[String]| values.first().filter(|value| !value.is_empty()).cloned();
        let mut spec = JobSpec {
            inputs: self.input.clone(),
            output: self.output[0].clone(),
            mapper: first(&self.mapper),
            combiner: first(&self.combiner),
            reducer: first(&self.reducer),
            input_format: first(&self.inputformat),
            output_format: first(&self.outputformat),
            lazy_output: self.lazy_output,
            ..JobSpec::default()
        };
        let properties = &mut spec.properties;
        self.conf.iter().try_for_each(|file| properties.load(&paths.local(file)?))?;
        properties.set_all(pairs("-D", &self.define, warnings));
        properties.set_all(pairs("-jobconf", &self.jobconf, warnings));
        let variables = pairs("-cmdenv", &self.cmdenv, warnings);
        spec.variables = variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();

        if let Some(count) = self.num_reduce_tasks.first() {
            let invalid =
                || format!("-numReduceTasks needs a whole number from 0 up, not {}", quoted(count.as_bytes()));
            properties.set(REDUCERS, count.trim().parse::<u32>().map_err(|_| Error::Usage(invalid()))?);
        }
        if spec.reducer.take_if(|reducer| reducer == "NONE").is_some() {
            properties.set(REDUCERS, 0);
        }
        if let Some(class) = first(&self.partitioner) {
            properties.set(PARTITIONER, class);
        }
        if let Some(id) = first(&self.io) {
            for name in ["stream.map.input", "stream.map.output", "stream.reduce.input", "stream.reduce.output"] {
                properties.set(name, &id);
            }
        }
        if let Some(reader) = first(&self.inputreader) {
            let mut parts = reader.split(',').map(str::to_owned);
            spec.input_reader = parts.next();
            for (name, value) in pairs("-inputreader", &parts.collect::<Vec<_>>(), warnings) {
                properties.set(&format!("stream.recordreader.{name}"), value);
            }
        }
        let lists = [
            (ShipOption::Files, &self.files),
            (ShipOption::File, &self.file),
            (ShipOption::CacheFile, &self.cache_file),
            (ShipOption::Archives, &self.archives),
            (ShipOption::CacheArchive, &self.cache_archive),
        ];
        for (option, items) in lists {
            spec.shipped.extend(items.iter().filter(|item| !item.is_empty()).map(|item| (option, item.clone())));
        }
        Ok(spec)
    }
}

/// Cuts each of `settings` at its first `=`.
fn pairs<'a>(option: &str, settings: &'a [String], warnings: &mut Vec<String>) -> Vec<(&'a str, &'a str)> {
    let pair = |setting: &'a String| {
        let pair = setting.split_once('=').filter(|(name, _)| !name.trim().is_empty());
        if pair.is_none() {
            warnings.push(format!("{option} {setting} is ignored, since it is not of the form NAME=VALUE"));
        }
        pair
    };
    settings.iter().filter_map(pair).collect()
}

impl Local {
    pub fn options(&self, paths: Paths, jobserver: Option<jobserver::Client>) -> LocalOptions {
        LocalOptions {
            paths,
            slots: self.slots,
            memory: self.memory,
            max_record: self.max_record.unwrap_or(DEFAULT_MAX_RECORD).min(LONGEST_RECORD),
            jobserver,
            scratch_folders: self.temporary_directory.clone(),
            keep_scratch: self.keep_temp && !self.dry_run,
            fusion: if self.no_fuse { Fusion::AlwaysChildren } else { Fusion::InProcessIfPossible },
        }
    }
}
