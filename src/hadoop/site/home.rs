//! A Hadoop home: a folder whose launchers find in it what `mr-hadoop` was told.

use std::path::{Path, PathBuf};
use std::{env, fs};

use itertools::Itertools;
use serde_json::{Value, json};

use super::CONFIG_VARIABLE;
use crate::error::{About, Error, Result};
use crate::hadoop::Mount;

/// Names the home of the `mr-hadoop` that runs the script.
pub const HOME_VARIABLE: &str = "MRTOOLS_HADOOP_HOME";

/// The options of `mr-hadoop` that the launchers need. All paths are absolute.
#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub root: PathBuf,
    pub mounts: Vec<Mount>,
    /// The folder of the site's files.
    pub config: Option<PathBuf>,
    pub properties: Vec<(String, String)>,
    /// The options for `mr-run --check`, if each job is to be checked.
    pub check: Option<Vec<String>>,
}

#[derive(Clone, Debug)]
pub struct Home {
    pub folder: PathBuf,
    pub setup: Setup,
}

impl Home {
    /// Where a home keeps its [`Setup`].
    pub const SETUP: &str = "etc/mr-hadoop.json";
    /// The folder of the site's files, unless another is named.
    pub const CONFIG: &str = "etc/hadoop";

    pub fn open(folder: &Path) -> Result<Self> {
        let file = folder.join(Self::SETUP);
        let text = fs::read(&file).about(file.display())?;
        let damaged = || Error::Failed(format!("{} is damaged; remove it and run mr-hadoop --install", file.display()));
        let setup = serde_json::from_slice(&text).ok().as_ref().and_then(Setup::from_json).ok_or_else(damaged)??;
        Ok(Self { folder: folder.to_owned(), setup })
    }

    /// The home of the `mr-hadoop` that runs our script. The script may call the launchers of another.
    pub fn of_script() -> Option<Self> {
        Self::open(env::var_os(HOME_VARIABLE)?.as_ref()).ok()
    }

    /// The folder of the site's files, which need not exist.
    pub fn config(&self) -> PathBuf {
        let named = env::var_os(CONFIG_VARIABLE).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        // A script's temporary home has no settings of its own, so it must not hide those of an installed one.
        let unfurnished = env::var_os(HOME_VARIABLE).map(|home| Path::new(&home).join(Self::CONFIG));
        let named = named.filter(|folder| Some(folder) != unfurnished.as_ref());
        named.or_else(|| self.setup.config.clone()).unwrap_or_else(|| self.folder.join(Self::CONFIG))
    }
}

impl Setup {
    /// Whether `file` is one that we wrote, even if its mounts have gone.
    pub fn is_in(file: &Path) -> bool {
        let json = fs::read(file).ok().and_then(|text| serde_json::from_slice(&text).ok());
        json.as_ref().and_then(Self::from_json).is_some()
    }

    pub fn to_json(&self) -> Result<Value> {
        let text = |path: &Path| {
            let invalid = || Error::Usage(format!("the name of the folder {} is not UTF-8", path.display()));
            path.to_str().map(str::to_owned).ok_or_else(invalid)
        };
        let mount = |mount: &Mount| text(&mount.folder).map(|folder| [mount.point.to_string(), folder]);
        let mounts: Vec<_> = self.mounts.iter().map(mount).try_collect()?;
        Ok(json!({
            "root": text(&self.root)?,
            "mounts": mounts,
            "config": self.config.as_deref().map(text).transpose()?,
            "properties": self.properties,
            "check": self.check,
        }))
    }

    /// None if the text has another shape, and an error if a mounted folder has gone.
    fn from_json(json: &Value) -> Option<Result<Self>> {
        let pairs = |name: &str| serde_json::from_value::<Vec<(String, String)>>(json[name].clone()).ok();
        let setup = Self {
            root: json["root"].as_str()?.into(),
            mounts: Vec::new(),
            config: json["config"].as_str().map(PathBuf::from),
            properties: pairs("properties")?,
            check: serde_json::from_value(json["check"].clone()).ok()?,
        };
        let mounts = pairs("mounts")?.iter().map(|(prefix, folder)| Mount::new(prefix, folder.as_ref())).try_collect();
        Some(Result::map(mounts, |mounts| Self { mounts, ..setup }))
    }
}
