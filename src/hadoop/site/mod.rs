//! What `mr-hadoop` stands in for: a site with its settings, its file systems and its memory of jobs.

mod findings;
mod history;
mod home;
mod options;

use std::env;
use std::path::{Path, PathBuf};

pub use findings::{Finding, FindingKind, is_refusal, refusal};
pub use history::{History, JobRecord, JobState, JobStatus};
pub use home::{HOME_VARIABLE, Home, Setup};
pub use options::GenericOptions;

use super::hdfs::NAME_NODE;
use super::settings::MAPS;
use super::{Hdfs, Paths, Properties, Settings};
use crate::error::{Error, Result};

pub const CONFIG_VARIABLE: &str = "HADOOP_CONF_DIR";
/// Later files win, except over final properties.
pub const SITE_FILES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml"];
pub const DEFAULT_FILE_SYSTEM: &str = "fs.defaultFS";
const FRAMEWORK: &str = "mapreduce.framework.name";
const LOCAL_BLOCK_SIZE: &str = "fs.local.block.size";

/// The site as one of Hadoop's commands sees it.
pub struct Site {
    pub paths: Paths,
    /// What the site states. The command's own options are stronger, and are not among these.
    pub properties: Properties,
    /// The same, with the command's generic options.
    pub settings: Properties,
    pub hdfs: Hdfs,
}

impl Site {
    /// `config` is the folder of the site's files.
    pub fn open(home: &Home, config: &Path, options: &GenericOptions) -> Result<Self> {
        let mut properties = stated_by_site(home, config)?;
        let working = Paths::new()?.working;
        let open = |default: &str| -> Result<(Hdfs, Paths)> {
            let hdfs = Hdfs::open(&home.setup.root, &home.setup.mounts, default, &working)?;
            Ok((hdfs.clone(), Paths { working: working.clone(), hdfs: Some(hdfs) }))
        };
        // The file system is not known before the -conf files are read, but they are local unless they say otherwise.
        let mut settings = options.apply_to(properties.clone(), &open("file:///")?.1)?;
        let runs_locally = settings.word(FRAMEWORK).is_some_and(|framework| framework == "local");
        let stated = settings.word(DEFAULT_FILE_SYSTEM).filter(|_| settings.is_stated(DEFAULT_FILE_SYSTEM));
        let default = stated.unwrap_or_else(|| if runs_locally { "file:///" } else { NAME_NODE }.to_owned());
        let (hdfs, paths) = open(&default)?;

        properties.set(DEFAULT_FILE_SYSTEM, &default);
        settings.set(DEFAULT_FILE_SYSTEM, &default);
        if !hdfs.is_local_mode() && !properties.is_stated(LOCAL_BLOCK_SIZE) {
            properties.set(LOCAL_BLOCK_SIZE, block_size(&properties)?);
        }
        // Hadoop's local runner does not split a small file in two.
        if runs_locally {
            properties.set(MAPS, 1);
        }
        Ok(Self { paths, properties, settings, hdfs })
    }

    /// The site of the `mr-run` that a launcher of `home` has become.
    pub fn of_job(home: &Path) -> Result<Self> {
        let home = Home::open(home)?;
        Self::open(&home, &home.config(), &GenericOptions::among(&own_words()))
    }

    /// Notes that this `mr-run` has not accepted its job, unless Hadoop would not have either.
    pub fn note_rejected_job(home: &Path, error: &Error) {
        let cause = if let Error::Refused { cause, .. } = error { cause } else { error };
        let is_hadoops_too = matches!(error, Error::Refused { status: 2 | 5, .. }) || matches!(cause, Error::Io { .. });
        if is_refusal(cause) || !is_hadoops_too {
            let words = own_words().into_iter().skip_while(|word| Path::new(word) != home).skip(1);
            let command = ["mapred", "streaming"].map(String::from).into_iter().chain(words).collect();
            Finding { kind: FindingKind::Refusal, command, reason: error.to_string() }.note();
        }
    }
}

fn own_words() -> Vec<String> {
    env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

/// The site's files, and then `mr-hadoop -D`.
fn stated_by_site(home: &Home, config: &Path) -> Result<Properties> {
    let mut properties = Properties::default();
    let files: [PathBuf; 4] = SITE_FILES.map(|name| config.join(name));
    files.iter().filter(|file| file.exists()).try_for_each(|file| properties.load(file))?;
    // A site chooses its committer to suit its storage. The files that a job leaves are the same.
    properties.unset("mapred.output.committer.class");
    properties.trust_names();
    for home in [Some(home), Home::of_script().as_ref()].into_iter().flatten() {
        properties.set_all(home.setup.properties.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    }
    Ok(properties)
}

/// The size of HDFS's blocks, which may be stated as in `256m`.
pub fn block_size(properties: &Properties) -> Result<u64> {
    const NAME: &str = "dfs.blocksize";
    let Some(text) = properties.word(NAME).map(|text| text.to_ascii_lowercase()) else { return Ok(128 << 20) };
    let suffixed = "kmgtpe".chars().zip(1..).find_map(|(suffix, power)| Some((text.strip_suffix(suffix)?, power)));
    let (digits, power) = suffixed.unwrap_or((&text, 0));
    let bytes = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(1024u64.pow(power)));
    bytes.filter(|&bytes| bytes > 0).ok_or_else(|| properties.invalid(NAME, "is not a size such as 134217728 or 128m"))
}
