//! How a job's map output is partitioned, ordered and spilled.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::format::{RecordTypes, WritableType};
use crate::hadoop::Properties;
use crate::hadoop::settings::*;
use crate::job::Refusal;
use crate::key::hadoop::{KeyFieldOrder, KeyFieldPartitioner};
use crate::key::{Order, Partitioner, writable};
use crate::shuffle::{Size, SpillRule, Timing};

const GROUP_COMPARATOR: &str = "mapreduce.job.output.group.comparator.class";
const SORT_FACTOR: &str = "mapreduce.task.io.sort.factor";
const SPILL_PERCENT: &str = "mapreduce.map.sort.spill.percent";

#[derive(Clone, Debug)]
pub struct Sorting {
    pub partitioning: Partitioning,
    pub sharing: Sharing,
    pub ordering: Ordering,
    pub spill: SpillRule,
    pub merge_factor: Option<usize>,
}

/// How the keys are shared out among the reducers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// The partitioner chooses, as in Hadoop.
    ByHash,
    /// All records are sorted as one partition, and each reducer gets a range of it. The partitioner only says
    /// which neighbours stay together.
    ByRange,
}

#[derive(Clone, Debug)]
pub enum Partitioning {
    /// `HashPartitioner`, whose hash depends on the kind of key.
    Hash(WritableType),
    KeyFields {
        options: String,
        partitioner: Arc<KeyFieldPartitioner>,
    },
}

#[derive(Clone, Debug)]
pub enum Ordering {
    /// The order that this kind of key has by itself.
    Natural(WritableType),
    KeyFields {
        options: String,
        order: Arc<KeyFieldOrder>,
    },
}

impl Sorting {
    /// For map output of `kinds`.
    pub fn new(
        properties: &Properties,
        kinds: RecordTypes,
        reducers: usize,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let percent = properties.word(SPILL_PERCENT).and_then(|word| word.parse().ok());
        let percent = percent.filter(|percent| *percent > 0.0 && *percent <= 1.0);
        let spill = SpillRule {
            buffer: properties.number_in(SORT_MB, 1..=2047)? << 20,
            percent: percent.ok_or_else(|| properties.invalid(SPILL_PERCENT, "must be above 0 and at most 1"))?,
            min_spills_to_combine: properties.integer("mapreduce.map.combine.minspills")?.unwrap_or(3).max(0) as usize,
            key_size: size(kinds.key),
            value_size: size(kinds.value),
            timing: Timing::Hadoops,
        };
        let factor = properties.number_in(SORT_FACTOR, 2..=usize::MAX)?;
        Ok(Self {
            partitioning: Partitioning::new(properties, kinds.key, reducers, warnings)?,
            sharing: Sharing::ByHash,
            ordering: Ordering::new(properties, kinds.key, warnings)?,
            spill,
            merge_factor: properties.is_stated(SORT_FACTOR).then_some(factor),
        })
    }

    /// Into how many partitions the map tasks sort their output.
    pub fn partitions(&self, reducers: usize) -> u32 {
        if self.sharing == Sharing::ByRange { 1 } else { reducers as u32 }
    }
}

fn size(kind: WritableType) -> Size {
    match kind {
        WritableType::Bytes | WritableType::Typed => Size::Counted,
        WritableType::Long | WritableType::Double => Size::Fixed(8),
        WritableType::Int | WritableType::Float => Size::Fixed(4),
        WritableType::Boolean | WritableType::Byte => Size::Fixed(1),
        WritableType::Null => Size::Fixed(0),
        _ => Size::Text,
    }
}

impl Partitioning {
    fn new(properties: &Properties, key: WritableType, reducers: usize, warnings: &mut Vec<String>) -> Result<Self> {
        let class = properties.word(PARTITIONER);
        match class.as_deref().map_or("HashPartitioner", |class| class.trim_start_matches(LIBRARY)) {
            "HashPartitioner" => {
                let unused =
                    [PARTITIONER_OPTIONS, PARTITIONER_FIELDS].into_iter().filter(|it| properties.is_stated(it));
                let remedy = format!("-partitioner {LIBRARY}KeyFieldBasedPartitioner");
                warnings.extend(unused.map(|name| format!("{name} has no effect without {remedy}")));
                return Ok(Self::Hash(key));
            }
            "KeyFieldBasedPartitioner" => {}
            other => {
                let known = format!("{LIBRARY}HashPartitioner and {LIBRARY}KeyFieldBasedPartitioner");
                let problem = format!("-partitioner {other} is a Java class that mr-run does not have; it has {known}");
                return Err(Refusal::Usage.because(Error::Usage(problem)));
            }
        }
        if properties.is_stated(PARTITIONER_FIELDS) && properties.is_stated(PARTITIONER_OPTIONS) {
            warnings.push(format!("{PARTITIONER_OPTIONS} has no effect, since {PARTITIONER_FIELDS} is set"));
        }
        let options = properties.partitioner_options()?;
        match properties.key_field_partitioner() {
            Ok(partitioner) => {
                warn_of_ignored(PARTITIONER_OPTIONS, partitioner.ignored_words(), warnings);
                Ok(Self::KeyFields { options, partitioner: Arc::new(partitioner) })
            }
            // Hadoop never sets up the partitioner of a single reducer.
            Err(error) if reducers == 1 => {
                warnings.push(format!("{PARTITIONER_OPTIONS} would fail with several reducers: {error}"));
                Ok(Self::Hash(key))
            }
            Err(error) => Err(Error::Usage(format!("{PARTITIONER_OPTIONS}: {error}"))),
        }
    }

    pub fn partitioner(&self) -> Arc<dyn Partitioner> {
        match self {
            Self::Hash(kind) => writable::partitioner(*kind),
            Self::KeyFields { partitioner, .. } => partitioner.clone(),
        }
    }
}

impl Ordering {
    fn new(properties: &Properties, key: WritableType, warnings: &mut Vec<String>) -> Result<Self> {
        // Naming the key-field comparator for groups changes nothing, but any other would.
        is_key_field_comparator(properties, GROUP_COMPARATOR, key)?;
        let is_named = is_key_field_comparator(properties, COMPARATOR, key)?;
        if is_named && key != WritableType::Text {
            return Err(properties.invalid(COMPARATOR, &format!("needs Text keys, not {}", key.short_name())));
        }
        match (properties.key_field_order()?, properties.get(COMPARATOR_OPTIONS)) {
            (Some(order), Some(options)) => {
                warn_of_ignored(COMPARATOR_OPTIONS, order.ignored_words(), warnings);
                return Ok(Self::KeyFields { options, order: Arc::new(order) });
            }
            (_, Some(_)) => warnings.push(format!(
                "{COMPARATOR_OPTIONS} has no effect without -D {COMPARATOR}={LIBRARY}KeyFieldBasedComparator"
            )),
            (_, None) if is_named => warnings.push(format!("{COMPARATOR} has no effect without {COMPARATOR_OPTIONS}")),
            (_, None) => {}
        }
        Ok(Self::Natural(key))
    }

    /// `None` is the order of the keys' bytes.
    pub fn order(&self) -> Option<Arc<dyn Order>> {
        match self {
            Self::Natural(kind) => writable::order(*kind),
            Self::KeyFields { order, .. } => Some(order.clone()),
        }
    }
}

/// Refuses any class but that comparator and the key's own.
fn is_key_field_comparator(properties: &Properties, name: &str, key: WritableType) -> Result<bool> {
    let Some(class) = properties.word(name).filter(|class| *class != format!("{}$Comparator", key.class_name())) else {
        return Ok(false);
    };
    match class.trim_start_matches(LIBRARY).trim_start_matches("org.apache.hadoop.mapreduce.lib.partition.") {
        "KeyFieldBasedComparator" => Ok(true),
        _ => Err(properties.invalid(name, "is a Java class that mr-run does not have; it has KeyFieldBasedComparator")),
    }
}

fn warn_of_ignored(name: &str, words: &[String], warnings: &mut Vec<String>) {
    let known = "Hadoop knows only -n, -r, -nr and -kSPEC";
    warnings.extend(words.iter().map(|word| format!("{word} in {name} has no effect: {known}")));
}

impl fmt::Display for Partitioning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Hash(_) => write!(f, "HashPartitioner"),
            Self::KeyFields { options, .. } => write!(f, "KeyFieldBasedPartitioner {options}"),
        }
    }
}

impl fmt::Display for Ordering {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Natural(WritableType::Text) => write!(f, "the key's bytes"),
            Self::Natural(kind) => write!(f, "that of {}", kind.short_name()),
            Self::KeyFields { options, .. } => write!(f, "KeyFieldBasedComparator {options}"),
        }
    }
}
