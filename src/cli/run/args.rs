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
use crate::hadoop::{JobId, Paths, Properties};
use crate::job::survey::ShipOption;
use crate::job::{CacheSpec, Extras, Fusion, JobSpec, LocalOptions};
use crate::record::blocks::LONGEST_RECORD;

const EXAMPLES: &str = r"Examples:
  mr-run -input books -output counts -mapper 'mr-map words' \
      -combiner 'mr-combine sum' -reducer 'mr-reduce sum'
  mr-run -files map.py,reduce.py -input 'logs/*.gz' -output out \
      -mapper map.py -reducer reduce.py -numReduceTasks 4
  seq 10 | mr-run -input - -output - -mapper cat -reducer 'wc -l' --quiet

The exit status is 0 after a success and 1 after a failed job or a bad command
line. As in Hadoop, it is 2 if a -cacheFile is missing, 3 if a setting is
invalid, and 5 if the input is missing or the output exists.";

/// Runs a Hadoop Streaming job on this machine, and writes the same part files as a cluster would
#[derive(Clone, Debug, Parser)]
#[command(name = "mr-run", version, after_help = EXAMPLES, disable_help_flag = true, args_override_self = true)]
#[command(override_usage = "mr-run -input PATH... -output DIR [OPTIONS]")]
pub struct Args {
    #[command(flatten)]
    pub streaming: Streaming,
    #[command(flatten)]
    pub local: Local,
    #[command(flatten)]
    pub scripts: Scripts,
    #[command(flatten)]
    pub check: super::check::Args,
    /// Print this help.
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
    /// Read these files, folders or globs. Give - to read standard input.
    #[arg(long, value_name = "PATH", required = true, num_args = 1..)]
    pub input: Vec<String>,
    /// Write the part files to this folder, which must not exist yet. Give - to print them instead.
    #[arg(long, value_name = "DIR", required_unless_present = "check", default_value_if("check", "true", "-"))]
    pub output: Vec<String>,
    /// Run this command, or this class of Hadoop's library, on each split of the input. No shell is involved, so
    /// write a pipe as "sh -c 'a | b'". Without a mapper, the records pass unchanged.
    #[arg(long, value_name = "COMMAND")]
    pub mapper: Vec<String>,
    /// Run this command on a map task's sorted output to shrink it. It may run any number of times.
    #[arg(long, value_name = "COMMAND")]
    pub combiner: Vec<String>,
    /// Run this command or class on each partition of the sorted records. `aggregate` is Hadoop's own aggregating
    /// reducer, and NONE makes a map-only job. Without a reducer, the records pass unchanged.
    #[arg(long, value_name = "COMMAND")]
    pub reducer: Vec<String>,
    /// Use N reducers, each of which writes one part file. The default is 1, and 0 makes a map-only job.
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub num_reduce_tasks: Vec<String>,
    /// Set one of Hadoop's properties, by its old or its new name.
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub define: Vec<String>,
    /// Set a property as -D does. If both set it, this one wins.
    #[arg(long, value_name = "NAME=VALUE")]
    pub jobconf: Vec<String>,
    /// Read properties from an XML file in Hadoop's format.
    #[arg(long, value_name = "FILE", alias = "additionalconfspec")]
    pub conf: Vec<String>,
    /// Set an environment variable for the mapper, the combiner and the reducer.
    #[arg(long, value_name = "NAME=VALUE")]
    pub cmdenv: Vec<String>,
    /// Put these files or folders into the folder that each task runs in, under the NAME if one is given.
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',')]
    pub files: Vec<String>,
    /// Put these files into the folder that each task runs in, under their own names.
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub file: Vec<String>,
    /// Unpack these archives into the folder that each task runs in.
    #[arg(long, value_name = "PATH[#NAME],...", value_delimiter = ',')]
    pub archives: Vec<String>,
    /// This is an older form of -files.
    #[arg(long, value_name = "PATH#NAME", num_args = 1.., value_delimiter = ',')]
    pub cache_file: Vec<String>,
    /// This is an older form of -archives.
    #[arg(long, value_name = "PATH#NAME", num_args = 1.., value_delimiter = ',')]
    pub cache_archive: Vec<String>,
    /// Split and read the input as this class does. The default is TextInputFormat, which reads lines.
    #[arg(long, value_name = "CLASS")]
    pub inputformat: Vec<String>,
    /// Cut the input into records with this class and these settings, as in
    /// StreamXmlRecordReader,begin=BEGIN,end=END.
    #[arg(long, value_name = "CLASS,NAME=VALUE,...")]
    pub inputreader: Vec<String>,
    /// Write the part files as this class does. The default is TextOutputFormat, which writes lines.
    /// nicknack.MultipleValueOutputFormat makes a folder for each key.
    #[arg(long, value_name = "CLASS")]
    pub outputformat: Vec<String>,
    /// Choose each key's reducer with this class. The default, HashPartitioner, looks at the whole key, and
    /// KeyFieldBasedPartitioner looks at some of its fields.
    #[arg(long, value_name = "CLASS")]
    pub partitioner: Vec<String>,
    /// Exchange records with the commands as text, which is the default, or as keyonlytext, rawbytes or typedbytes.
    #[arg(long, value_name = "ID")]
    pub io: Vec<String>,
    /// Do not write part files that would be empty.
    #[arg(long)]
    pub lazy_output: bool,
    /// Exit as soon as the job is accepted, and let it run in the background.
    #[arg(long)]
    pub background: bool,
    /// Print the job's properties before it starts.
    #[arg(long)]
    pub verbose: bool,
    /// Give these Java libraries to a cluster. A job on this machine ignores this option, as well as -fs, -jt,
    /// -tokenCacheFile, -mapdebug and -reducedebug.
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
    /// Run the job on this machine
    Local,
    /// Submit the job with the installed `mapred` or `hadoop` command
    Hadoop,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Options beyond Hadoop")]
#[command(arg = crate::cli::manual::option())]
pub struct Local {
    /// Choose where the job runs.
    #[arg(long, value_enum, default_value = "local")]
    pub engine: Engine,
    /// With --engine hadoop, ship the stages in DIR, which were built for the cluster's nodes.
    #[arg(long, value_name = "DIR")]
    pub stages: Option<PathBuf>,
    /// Replace an earlier job's output. It stays in place until the new output is complete.
    #[arg(long)]
    pub overwrite: bool,
    /// Run up to N tasks at once. The default is the number of cores, or what `make -j` allows.
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=4096))]
    pub slots: Option<usize>,
    /// Let the tasks' buffers take this much memory together, such as 2G or 10%. The default is a quarter of the
    /// available memory.
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<usize>,
    /// Fail if the input or a command gives a record that is longer than SIZE. The default is 256M.
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes)]
    pub max_record: Option<usize>,
    /// Put scratch files in DIR and not in $TMPDIR. If you name several folders, they are used in turn.
    #[arg(short = 'T', long, value_name = "DIR")]
    pub temporary_directory: Vec<PathBuf>,
    /// Print the job's plan, or the command that would submit it to Hadoop, and run nothing.
    #[arg(long)]
    pub dry_run: bool,
    /// Keep the tasks' folders, logs and sorted files after the job, and say where they are.
    #[arg(long)]
    pub keep_temp: bool,
    /// Print nothing but errors.
    #[arg(short, long)]
    pub quiet: bool,
    /// Print Hadoop's log lines even on a terminal, where progress bars are the default.
    #[arg(long)]
    pub log: bool,
    /// Run each of this toolkit's stages as a process of its own, here or on a cluster.
    #[arg(long)]
    pub no_fuse: bool,
    /// The home of the site that `mr-hadoop` stands in for.
    #[arg(long, hide = true)]
    pub site_home: Option<PathBuf>,
    /// Marks the process that `-background` leaves running.
    #[arg(long, hide = true, value_parser = |id: &str| JobId::parse(id).ok_or("not a job id"))]
    pub submitted_as: Option<JobId>,
}

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Developing a job")]
pub struct Scripts {
    /// Keep each map task's output in DIR, and use it again as long as the task's input, scripts and settings are
    /// the same.
    #[arg(long, value_name = "DIR")]
    pub cache: Option<PathBuf>,
    /// Remove the outputs that were used longest ago once the cache is larger than SIZE.
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes, default_value = "10G", requires = "cache")]
    cache_size: usize,
    /// Share each partition among several copies of the reducer, and join their outputs in order. The reducer must
    /// treat each group by itself, which --check tests.
    #[arg(long)]
    parallel_reduce: bool,
    /// Give each reducer a range of keys, so that the part files are of similar size and together one sorted list.
    #[arg(long)]
    total_order: bool,
    /// Print what the tasks write to standard error while they run, with the task's name before each line.
    #[arg(long)]
    show_stderr: bool,
    /// Write a report on the attempts, the reducers' load, the hottest keys, the counters and any failures. It is a
    /// web page if FILE ends in .html, and otherwise JSON.
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

impl Scripts {
    fn extras(&self) -> Extras {
        let Self { cache, cache_size, parallel_reduce, total_order, show_stderr, report } = self.clone();
        let cache = cache.map(|folder| CacheSpec { folder, size: cache_size as u64 });
        Extras { cache, parallel_reduce, total_order, show_stderr, report }
    }
}

impl Args {
    /// `words` start with the program's name.
    pub fn parse_words(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(respell(words))?;
        Ok(Self { liberties: liberties(&matches), ..Self::from_arg_matches(&matches)? })
    }

    /// The options are stronger than the properties of the `site`.
    pub fn spec(&self, site: Properties, paths: &Paths, warnings: &mut Vec<String>) -> Result<JobSpec> {
        let spec = self.streaming.spec(site, paths, warnings)?;
        Ok(JobSpec {
            overwrite: self.local.overwrite,
            stage_folder: self.local.stages.clone(),
            liberties: self.liberties.clone(),
            extras: self.scripts.extras(),
            ..spec
        })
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
    fn spec(&self, site: Properties, paths: &Paths, warnings: &mut Vec<String>) -> Result<JobSpec> {
        let first = |values: &[String]| values.first().filter(|value| !value.is_empty()).cloned();
        let mut spec = JobSpec {
            properties: site,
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
