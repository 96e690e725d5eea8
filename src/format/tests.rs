//! Each format is written, cut into splits, damaged, and read back.

use std::fs;
use std::io::{Read, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use tempfile::{NamedTempFile, TempPath};

use super::binary::Binary;
use super::sequence::{Compression, SequenceReader, SequenceWriter};
use super::xml::{Marks, XmlRecords};
use super::{Form, RecordTypes, WritableType, typed, wire};
use crate::error::Result;
use crate::io::codec::Codec;
use crate::io::file::InputFile;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::{Context, Record, Records, Sink, Source, drain};

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

fn file_with(suffix: &str, bytes: &[u8]) -> TempPath {
    let mut file = NamedTempFile::with_suffix(suffix).unwrap();
    file.write_all(bytes).unwrap();
    file.into_temp_path()
}

fn pairs(source: &dyn Source) -> Result<Pairs> {
    let mut records = Records::default();
    drain(source, &mut records)?;
    Ok(records.iter().map(|record| (record.key.to_vec(), record.value.to_vec())).collect())
}

/// What `read` gives for all splits of a file, joined.
fn in_splits<T>(
    path: &Path,
    size: u64,
    read: impl Fn(&Arc<InputFile>, Range<u64>) -> Result<Vec<T>>,
) -> Result<Vec<T>> {
    let file = InputFile::new(path)?;
    let length = file.length;
    let mut all = Vec::new();
    for start in (0..length.max(1)).step_by(size as usize) {
        all.extend(read(&file, start..length.min(start + size))?);
    }
    Ok(all)
}

fn converted(form: Form, kind: WritableType, value: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    form.write(kind, value, &mut out).unwrap();
    out
}

#[test]
fn vints_are_as_in_hadoop() {
    let known: [(i64, &[u8]); 5] = [
        (127, b"\x7f"),
        (-112, b"\x90"),
        (200, b"\x8f\xc8"),
        (-113, b"\x87\x70"),
        (i64::MIN, b"\x80\x7f\xff\xff\xff\xff\xff\xff\xff"),
    ];
    for (number, mut bytes) in known {
        let mut written = Vec::new();
        wire::write_vint(&mut written, number);
        assert_eq!(written, bytes);
        assert_eq!(wire::read_vint(&mut bytes).unwrap(), number);
    }
}

#[test]
fn writables_take_each_form() {
    assert_eq!(converted(Form::Printed, WritableType::Bytes, b"A\xfe"), b"41 fe");
    assert_eq!(converted(Form::Piped, WritableType::Bytes, b"A\xfe"), b"A\xfe");
    assert_eq!(converted(Form::Piped, WritableType::Null, b""), b"(null)");
    assert_eq!(converted(Form::Raw, WritableType::Text, b"ab"), b"\0\0\0\x03\x02ab");
    assert_eq!(converted(Form::Raw, WritableType::Float, b"-Infinity"), b"\0\0\0\x04\xff\x80\0\0");
    assert_eq!(converted(Form::Typed, WritableType::VInt, b"-2"), b"\x03\xff\xff\xff\xfe");
    assert_eq!(converted(Form::Typed, WritableType::Other("a.B"), b"x"), b"\x32\0\0\0\x08\0\0\0\x03a.Bx");
    let map = converted(
        Form::Typed,
        WritableType::Other("org.apache.hadoop.io.MapWritable"),
        b"\0\0\0\0\x01\x8c\x01k\x8e\x05",
    );
    assert_eq!(converted(Form::Printed, WritableType::Typed, &map), b"{k=5}");
}

#[test]
fn typed_maps_are_sorted_where_their_keys_compare() {
    let printed = |items: &[&[u8]]| {
        let map = [&[10, 0, 0, 0, items.len() as u8 / 2], &items.concat()[..]].concat();
        String::from_utf8(converted(Form::Printed, WritableType::Typed, &map)).unwrap()
    };
    let [one, two, minus_one, yes]: [&[u8]; 4] = [b"\x01\x01", b"\x01\x02", b"\x01\xff", b"\x02\x01"];
    assert_eq!(printed(&[two, one, minus_one, one, two, yes]), "{-1=1, 2=true}");
    assert_eq!(printed(&[yes, one, one, two]), "{true=1, 1=2}");
    assert_eq!(printed(&[b"\x05\xbf\x80\0\0", one, b"\x05\xc0\0\0\0", two]), "{-2.0=2, -1.0=1}");
}

fn from_child(protocol: Binary, bytes: &[u8]) -> Result<Pairs> {
    let input =
        Input::Stream { name: "pipe".into(), offset: 0, stream: Box::new(std::io::Cursor::new(bytes.to_vec())) };
    pairs(&Blocks::new(vec![input], protocol, ReadOptions::default(), &Context::default()))
}

#[test]
fn bad_binary_output_is_named() {
    let faults: [(Binary, &[u8], &str); 5] = [
        (Binary::Raw, b"\0\0\0\0\0\0\0\0\xff\xff\xff\xff", "pipe, byte 8: expected raw bytes, but -1 is not a"),
        (Binary::Raw, b"hello\n", "cut short"),
        (Binary::Typed, b"\xff", "255 is not the code of a type"),
        (Binary::Typed, b"\x08\x7f\xff\xff\xff", "cut short"),
        (Binary::Typed, &[9; 100_000], "nested more than 200 deep"),
    ];
    for (protocol, bytes, phrase) in faults {
        let error = from_child(protocol, bytes).unwrap_err().to_string();
        assert!(error.contains(phrase), "{error}");
    }
    let deepest = [[9; typed::DEEPEST], [255; typed::DEEPEST]].concat();
    assert_eq!(converted(Form::Printed, WritableType::Typed, &deepest).len(), deepest.len());
}

#[test]
fn binary_records_may_cross_blocks() {
    let records =
        from_child(Binary::Typed, &b"\x07\0\0\0\x03key\x09\x01\x05\xff\x01\x01\x02\0".repeat(50_000)).unwrap();
    assert_eq!((records.len(), &records[99_998].1[..]), (100_000, &b"\x09\x01\x05\xff"[..]));
}

fn sequence_file(records: &Pairs, compression: Compression, block_size: usize) -> TempPath {
    let (file, path) = NamedTempFile::new().unwrap().into_parts();
    let output = Output::new("test", file, None).unwrap();
    let mut writer = SequenceWriter::new(&output, RecordTypes::LINES, compression, block_size);
    writer.write(&records.iter().map(|(key, value)| Record { key, value }).collect::<Vec<_>>()).unwrap();
    writer.finish().unwrap();
    drop(writer);
    output.finish().unwrap();
    path
}

fn read_sequence(path: &Path, size: u64) -> Result<Pairs> {
    in_splits(path, size, |file, split| pairs(&SequenceReader::open(file, split, &Context::default())?))
}

fn numbered(count: usize, width: usize) -> Pairs {
    (0..count).map(|number| (number.to_string().into(), format!("{number:width$}").into())).collect()
}

fn compressions() -> Vec<Compression> {
    Codec::ALL
        .into_iter()
        .flat_map(|it| [Compression::Record(it), Compression::Block(it)])
        .chain([Compression::None])
        .collect()
}

#[test]
fn splits_of_a_sequence_file_hold_each_record_once() {
    let cases = compressions().into_iter().map(|it| (it, numbered(20, 9), 7));
    for (compression, records, size) in cases.chain([(Compression::None, numbered(400, 1000), 30_001)]) {
        assert_eq!(read_sequence(&sequence_file(&records, compression, 100), size).unwrap(), records);
        assert_eq!(read_sequence(&sequence_file(&Vec::new(), compression, 100), size).unwrap(), []);
    }
}

fn read_xml(suffix: &str, text: &[u8], marks: &Marks, size: u64) -> Vec<String> {
    let path = file_with(suffix, text);
    let records = in_splits(&path, size, |file, split| {
        pairs(&XmlRecords::open(file, split, marks.clone(), &Context::default())?)
    });
    records.unwrap().into_iter().map(|(key, _)| String::from_utf8(key).unwrap()).collect()
}

#[test]
fn xml_records_are_found_wherever_the_splits_fall() {
    let literal = Marks::literal("<r>", "</r>").unwrap();
    let patterns = Marks::patterns(r"<r( [^>]*)?>", "</r>", 100).unwrap();
    let with_cdata = "<![CDATA[<r>no</r>]]><r id=é>a<![CDATA[</r>]]></r><rr><r>b</r>".as_bytes();
    for size in 1..70 {
        assert_eq!(read_xml("", b"<<r>a<</r>x</r><r>\nb</r><r>c", &literal, size), ["<r>a<</r>", "<r>\nb</r>"]);
        assert_eq!(read_xml("", with_cdata, &patterns, size), ["<r id=é>a<![CDATA[</r>]]></r>", "<r>b</r>"]);
    }
    assert!(Marks::patterns("x*", "y", 100).unwrap_err().to_string().contains("matches the empty text"));
}

#[test]
fn xml_records_may_be_long_far_apart_and_compressed() {
    let records: Vec<_> = [65_531, 0, 200_000, 7].map(|length| format!("<r>{}</r>", "x".repeat(length))).into();
    let (text, mut packed) = (records.join(&" ".repeat(131_069)), Vec::new());
    Codec::Gzip.compress(text.as_bytes(), &mut packed).unwrap();
    for marks in [Marks::literal("<r>", "</r>").unwrap(), Marks::patterns("<r>", "</r+>", 100).unwrap()] {
        assert!(read_xml("", text.as_bytes(), &marks, 150_000) == records);
        assert!(read_xml(".gz", &packed, &marks, 500) == records);
    }
}

/// Each piece is a block of its own.
fn bzip2_of(streams: &[Vec<Vec<u8>>]) -> Vec<u8> {
    let mut file = Vec::new();
    for pieces in streams {
        let mut encoder = bzip2::write::BzEncoder::new(&mut file, bzip2::Compression::fast());
        pieces.iter().try_for_each(|piece| encoder.write_all(piece).and_then(|()| encoder.flush())).unwrap();
        encoder.finish().unwrap();
    }
    file
}

/// The text of each split.
fn read_bzip2(path: &Path, size: u64, delimiter: Option<&[u8]>) -> Result<Vec<Vec<u8>>> {
    use crate::error::About;
    in_splits(path, size, |file, split| {
        let (context, mut text) = (Context::default(), Vec::new());
        let input = super::bzip2::split(file, split, delimiter, &context)?;
        let name = input.name();
        input.open(&context).and_then(|mut stream| stream.read_to_end(&mut text)).about(name)?;
        Ok(vec![text])
    })
}

fn damage(file: &mut Vec<u8>, place: Index, patch: Option<&[u8]>) {
    let at = place.index(file.len() - 1) + 1;
    match patch {
        Some(patch) => file[at..].iter_mut().zip(patch).for_each(|(byte, new)| *byte = *new),
        None => file.truncate(at),
    }
}

fn patches() -> impl Strategy<Value = Option<&'static [u8]>> {
    select(vec![None, Some(&b"\x7f\xff\xff\xff"[..]), Some(b"\x8c\x7f\xff\xff\xff"), Some(b"\xff"), Some(b"\0")])
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn splits_of_a_bzip2_file_hold_each_line_once(
        streams in vec(vec(vec(select(b"aab\r\n".to_vec()), 1..12), 0..5), 1..3),
        size in 1..90u64,
        delimiter in select(vec![None, Some(&b"ab"[..])]),
    ) {
        let texts = read_bzip2(&file_with(".bz2", &bzip2_of(&streams)), size, delimiter).unwrap();
        prop_assert_eq!(texts.concat(), streams.concat().concat());
        for pair in texts.iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().windows(2) {
            let ends_line = pair[0].ends_with(b"\n") || pair[0].ends_with(b"\r") && pair[1][0] != b'\n';
            prop_assert!(delimiter.map_or(ends_line, |delimiter| pair[0].ends_with(delimiter)));
        }
    }

    #[test]
    fn a_damaged_bzip2_file_is_read_whole_or_named(place: Index, patch in patches(), size in 20..200u64) {
        let pieces: Vec<Vec<u8>> = (0..6).map(|number| format!("line {number}\nand").into()).collect();
        let mut file = bzip2_of(std::slice::from_ref(&pieces));
        damage(&mut file, place, patch);
        let path = file_with(".bz2", &file);
        match read_bzip2(&path, size, None) {
            Ok(texts) => prop_assert!(patch.is_some() && texts.concat() == pieces.concat()),
            Err(error) => prop_assert!(error.to_string().contains(path.to_str().unwrap())),
        }
    }
}

proptest! {
    #![proptest_config(config(400))]

    /// Without checksums a changed byte may go unseen, but no record may go missing.
    #[test]
    fn a_damaged_sequence_file_is_read_whole_or_named(
        compression in select(compressions()), place: Index, patch in patches(),
    ) {
        let path = sequence_file(&numbered(4, 9), compression, 30);
        let mut file = fs::read(&path).unwrap();
        damage(&mut file, place, patch);
        fs::write(&path, &file).unwrap();
        match read_sequence(&path, 100) {
            Ok(records) if patch.is_some() => prop_assert_eq!(records.len(), 4),
            // A cut between records leaves a shorter file that is whole.
            Ok(records) => prop_assert_eq!(fs::read(sequence_file(&records, compression, 30)).unwrap().len(), file.len()),
            Err(error) => prop_assert!(error.to_string().contains(path.to_str().unwrap())),
        }
    }

    #[test]
    fn typed_values_that_are_accepted_can_be_printed(bytes in vec(select(vec![0, 0, 0, 1, 2, 3, 5, 7, 8, 9, 10, 255]), 0..40)) {
        let is_accepted = typed::take(&mut &bytes[..]).is_ok();
        prop_assert_eq!(typed::print(&bytes, &mut Vec::new()).is_ok(), is_accepted);
    }
}
