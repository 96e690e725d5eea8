//! Which of Hadoop's writables a key or a value is.

/// A writable's class, which decides how its bytes in a [`Record`](crate::record::Record) are meant.
///
/// | Type | Travels as |
/// |---|---|
/// | `Text`, `Bytes` | its content |
/// | `Typed` | one encoded typed-bytes value |
/// | `Null` | nothing |
/// | booleans and numbers | the text that Java prints, so a `Long` is decimal |
/// | `Other` | its serialized form |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WritableType {
    #[default]
    Text,
    Bytes,
    Typed,
    Null,
    Boolean,
    Byte,
    Int,
    VInt,
    Long,
    VLong,
    Float,
    Double,
    /// Any other class that a sequence file names.
    Other(&'static str),
}

/// What the records of one stream hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordTypes {
    pub key: WritableType,
    pub value: WritableType,
}

impl RecordTypes {
    pub const TEXT: Self = Self::both(WritableType::Text);
    /// A line of a text file under its offset.
    pub const LINES: Self = Self { key: WritableType::Long, value: WritableType::Text };

    pub const fn both(kind: WritableType) -> Self {
        Self { key: kind, value: kind }
    }
}

impl std::fmt::Display for RecordTypes {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} keys and {} values", self.key.short_name(), self.value.short_name())
    }
}

impl WritableType {
    const KNOWN: [Self; 12] = {
        use WritableType::*;
        [Text, Bytes, Typed, Null, Boolean, Byte, Int, VInt, Long, VLong, Float, Double]
    };

    pub fn class_name(self) -> &'static str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Typed => "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Boolean => "org.apache.hadoop.io.BooleanWritable",
            Self::Byte => "org.apache.hadoop.io.ByteWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::VInt => "org.apache.hadoop.io.VIntWritable",
            Self::Long => "org.apache.hadoop.io.LongWritable",
            Self::VLong => "org.apache.hadoop.io.VLongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
            Self::Other(name) => name,
        }
    }

    /// The class without its package, for messages.
    pub fn short_name(self) -> &'static str {
        self.class_name().rsplit('.').next().unwrap_or_default()
    }

    /// The kind of a class that we know, named with or without its package.
    pub fn named(class: &str) -> Option<Self> {
        Self::KNOWN.into_iter().find(|kind| [kind.class_name(), kind.short_name()].contains(&class.trim()))
    }
}
