//! The properties that set up the key-field comparator and partitioner, for a job and its stages alike.

pub const PARTITIONER: &str = "mapred.partitioner.class";
pub const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub const PARTITIONER_FIELDS: &str = "num.key.fields.for.partition";
pub const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub const KEY_FIELD_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";

/// The partitioner's options, given [`PARTITIONER_FIELDS`], which wins, and [`PARTITIONER_OPTIONS`].
pub fn partitioner_options(fields: Option<i64>, options: Option<&str>) -> String {
    match fields {
        Some(..1) => String::new(),
        Some(fields) => format!("-k1,{fields}"),
        None => options.unwrap_or_default().to_owned(),
    }
}
