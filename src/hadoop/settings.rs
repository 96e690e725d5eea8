//! The one typed reader of Hadoop's settings, whether they come from a job's properties or a task's variables.

use std::ops::RangeInclusive;

use super::{Role, Side};
use crate::error::{Error, Result, quoted};
use crate::key::hadoop::{KeyFieldOrder, KeyFieldPartitioner};
use crate::record::text::KeyCut;

pub const REDUCERS: &str = "mapreduce.job.reduces";
pub const INPUTS: &str = "mapreduce.input.fileinputformat.inputdir";
pub const OUTPUT: &str = "mapreduce.output.fileoutputformat.outputdir";
pub const MAPS: &str = "mapreduce.job.maps";
pub const SORT_MB: &str = "mapreduce.task.io.sort.mb";
pub const LEAST_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
pub const RECORD_DELIMITER: &str = "textinputformat.record.delimiter";
pub const MAP_KEY_FIELDS: &str = "stream.num.map.output.key.fields";
pub const REDUCE_KEY_FIELDS: &str = "stream.num.reduce.output.key.fields";
pub const PARTITIONER: &str = "mapred.partitioner.class";
pub const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub const PARTITIONER_FIELDS: &str = "num.key.fields.for.partition";
pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub const KEY_FIELD_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

/// The setting under which Hadoop gives each file to one task.
pub const NO_SPLITS: &str = "-D mapreduce.input.fileinputformat.split.minsize=9223372036854775807";

/// The package of the classes that streaming jobs name.
pub const LIBRARY: &str = "org.apache.hadoop.mapred.lib.";

pub trait Settings {
    /// The value of a property such as `mapreduce.job.reduces`. An empty one counts as unset.
    fn get(&self, name: &str) -> Option<String>;

    /// A class name or another word, without blanks around it.
    fn word(&self, name: &str) -> Option<String> {
        self.get(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn separator(&self, name: &str) -> Vec<u8> {
        self.get(name).map_or_else(|| b"\t".to_vec(), String::into_bytes)
    }

    fn flag(&self, name: &str, default: bool) -> bool {
        self.word(name).and_then(|word| word.to_ascii_lowercase().parse().ok()).unwrap_or(default)
    }

    fn integer(&self, name: &str) -> Result<Option<i64>> {
        let parse = |word: String| {
            let parsed = match word.to_ascii_lowercase().split_once("0x") {
                Some((sign @ ("" | "-"), digits)) => i64::from_str_radix(&format!("{sign}{digits}"), 16),
                _ => word.parse(),
            };
            parsed.map_err(|_| self.invalid(name, "is not a whole number"))
        };
        self.word(name).map(parse).transpose()
    }

    /// A number that must lie in `range`; its start stands in for a property without a default.
    fn number_in(&self, name: &str, range: RangeInclusive<usize>) -> Result<usize> {
        let Some(number) = self.integer(name)? else { return Ok(*range.start()) };
        usize::try_from(number).ok().filter(|number| range.contains(number)).ok_or_else(|| match range.into_inner() {
            (least, usize::MAX) => self.invalid(name, &format!("must be at least {least}")),
            (least, most) => self.invalid(name, &format!("must be from {least} to {most}")),
        })
    }

    /// A number for which 0 or less means that there is none.
    fn positive(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.integer(name)?.filter(|&number| number > 0).map(i64::unsigned_abs))
    }

    fn invalid(&self, name: &str, problem: &str) -> Error {
        Error::Usage(format!("{name}={} {problem}", quoted(self.get(name).unwrap_or_default().as_bytes())))
    }

    /// Whether the property names this class, in whatever package.
    fn names_class(&self, name: &str, class: &str) -> bool {
        self.word(name).is_some_and(|named| named.rsplit('.').next() == Some(class))
    }

    /// What stands between key and value in the lines that a command of `side` is given.
    fn input_separator(&self, side: Side) -> Vec<u8> {
        self.separator(&format!("stream.{}.input.field.separator", side.name()))
    }

    /// How the lines that a command of `side` writes are cut into key and value.
    fn output_cut(&self, side: Side) -> Result<KeyCut> {
        let side = side.name();
        Ok(KeyCut {
            separator: self.separator(&format!("stream.{side}.output.field.separator")),
            fields: self.positive(&format!("stream.num.{side}.output.key.fields"))?.unwrap_or(1) as usize,
        })
    }

    /// What a line of a command's standard error starts with to report a counter or a status.
    fn reporter_prefix(&self) -> String {
        self.get("stream.stderr.reporter.prefix").unwrap_or_else(|| "reporter:".to_owned())
    }

    /// The command in `role`, unless that is a Java class.
    fn command(&self, role: Role) -> Option<String> {
        self.get(role.command_property()).map(|encoded| url_decode(&encoded))
    }

    /// The options of `KeyFieldBasedPartitioner`. [`PARTITIONER_FIELDS`] wins over [`PARTITIONER_OPTIONS`].
    fn partitioner_options(&self) -> Result<String> {
        Ok(match self.integer(PARTITIONER_FIELDS)? {
            Some(..1) => String::new(),
            Some(fields) => format!("-k1,{fields}"),
            None => self.get(PARTITIONER_OPTIONS).unwrap_or_default(),
        })
    }

    /// What `KeyFieldBasedPartitioner` would be, whether or not the job names that class.
    fn key_field_partitioner(&self) -> Result<KeyFieldPartitioner> {
        KeyFieldPartitioner::new(&self.partitioner_options()?, &self.separator(KEY_FIELD_SEPARATOR))
    }

    /// The order of `KeyFieldBasedComparator`, if the job names that class and gives it options.
    fn key_field_order(&self) -> Result<Option<KeyFieldOrder>> {
        let options = self.get(COMPARATOR_OPTIONS).filter(|_| self.names_class(COMPARATOR, "KeyFieldBasedComparator"));
        let order = options.map(|options| KeyFieldOrder::new(&options, &self.separator(KEY_FIELD_SEPARATOR)));
        order.transpose().map_err(|error| Error::Usage(format!("{COMPARATOR_OPTIONS}: {error}")))
    }
}

/// Java's `URLEncoder`.
pub fn url_encode(text: &str) -> String {
    let encode = |byte: u8| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    text.bytes().map(encode).collect()
}

pub fn url_decode(text: &str) -> String {
    let text = text.replace('+', " ");
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(digits, 16));
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
