//! The formats that we know by name, and that are not to be taken for text.

use std::ffi::OsStr;

#[derive(Debug, PartialEq, Eq)]
pub struct Foreign {
    /// With its article, as in "this is a zip archive".
    pub name: &'static str,
    /// How to get text out of it.
    pub remedy: &'static str,
    /// Each is a way in which such a file can start.
    pub signatures: &'static [&'static [u8]],
    suffixes: &'static [&'static str],
}

const EXPORT: &str = "export its rows as CSV or JSON Lines";

pub const TAR: Foreign = Foreign {
    name: "a tar archive",
    remedy: "unpack it, or pipe its files in with `tar -xOf`",
    signatures: &[],
    suffixes: &["tar", "tgz", "tbz", "tbz2", "txz", "tzst"],
};

pub const PARQUET: Foreign = Foreign {
    name: "a Parquet file",
    remedy: "read it with `mr-map parquet`, which in a job is the mapper, or with --from parquet",
    signatures: &[b"PAR1", b"PARE"],
    suffixes: &["parquet"],
};

pub const ALL: &[Foreign] = &[
    TAR,
    Foreign {
        name: "a zip archive or an Excel workbook",
        remedy: "pipe an archive's files in with `unzip -p`, or save a workbook as CSV",
        signatures: &[b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08"],
        suffixes: &["zip", "jar", "xlsx", "ods"],
    },
    Foreign {
        name: "an old Excel or Office file",
        remedy: "save it as CSV",
        signatures: &[b"\xd0\xcf\x11\xe0\xa1\xb1"],
        suffixes: &["xls"],
    },
    Foreign { name: "a 7z archive", remedy: "unpack it", signatures: &[b"7z\xbc\xaf\x27\x1c"], suffixes: &["7z"] },
    Foreign { name: "a rar archive", remedy: "unpack it", signatures: &[b"Rar!\x1a\x07"], suffixes: &["rar"] },
    Foreign {
        name: "an lzo file",
        remedy: "unpack it with `lzop -dc`",
        signatures: &[b"\x89LZO\0"],
        suffixes: &["lzo", "lzo_deflate"],
    },
    Foreign {
        name: "an lzip file",
        remedy: "unpack it with `lzip -dc`",
        signatures: &[b"LZIP\x01"],
        suffixes: &["lz"],
    },
    Foreign {
        name: "an lzma file",
        remedy: "unpack it with `xz -dc`",
        signatures: &[b"]\0\0\x80\0", b"]\0\0\0\x04"],
        suffixes: &["lzma"],
    },
    Foreign { name: "a brotli file", remedy: "unpack it with `brotli -dc`", signatures: &[], suffixes: &["br"] },
    Foreign {
        name: "a file of the old `compress` tool",
        remedy: "unpack it with `gzip -dc`",
        signatures: &[b"\x1f\x9d\x90"],
        suffixes: &["Z"],
    },
    Foreign {
        name: "a file in the LZ4 frame format, not in Hadoop's block format",
        remedy: "unpack it with `lz4 -dc`",
        signatures: &[b"\x04\x22\x4d\x18", b"\x02\x21\x4c\x18"],
        suffixes: &[],
    },
    Foreign {
        name: "a file in the snappy frame format",
        remedy: "unpack it with `snzip -dc`",
        signatures: &[b"\xff\x06\0\0sNaPpY", b"\x82SNAPPY\0"],
        suffixes: &["sz"],
    },
    PARQUET,
    Foreign { name: "an ORC file", remedy: EXPORT, signatures: &[b"ORC"], suffixes: &["orc"] },
    Foreign { name: "an Avro file", remedy: EXPORT, signatures: &[b"Obj\x01"], suffixes: &["avro"] },
    Foreign { name: "an Arrow file", remedy: EXPORT, signatures: &[b"ARROW1\0\0"], suffixes: &["arrow", "feather"] },
    Foreign { name: "an SQLite database", remedy: EXPORT, signatures: &[b"SQLite format 3\0"], suffixes: &["sqlite"] },
];

impl Foreign {
    /// `suffix` has no dot. It may be in any letter case, but for `Z`.
    pub fn of_suffix(suffix: &OsStr) -> Option<&'static Self> {
        let lower = suffix.to_ascii_lowercase();
        ALL.iter().find(|format| format.suffixes.iter().any(|&known| suffix == known || lower == known))
    }
}
