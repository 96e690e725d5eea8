use std::io::{Cursor, Write};

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use tempfile::NamedTempFile;

use super::*;
use crate::io::codec::Codec;
use crate::io::file::InputFile;
use crate::io::input::{Division, Loaded};
use crate::os::lock;
use crate::record::{Counter, Discard, Record, Source, Turn, pump};

/// Rows end at a line end outside quotes, and the first is a header. A row's key is its place.
struct QuotedRows;

fn row_ends(bytes: &[u8]) -> impl Iterator<Item = usize> {
    let mut is_quoted = false;
    memchr::memchr2_iter(b'"', b'\n', bytes).filter_map(move |at| {
        is_quoted ^= bytes[at] == b'"';
        (bytes[at] == b'\n' && !is_quoted).then_some(at + 1)
    })
}

impl Parser for QuotedRows {
    /// Whether the header has passed.
    type State = bool;

    fn whole_records(&self, bytes: &[u8], _: &bool) -> usize {
        row_ends(bytes).last().unwrap_or(0)
    }

    fn prepare(&self, text: &Text, has_passed: &mut bool) -> Result<usize> {
        Ok(if std::mem::replace(has_passed, true) { 0 } else { row_ends(text.bytes).next().unwrap_or(0) })
    }

    fn parse(&self, text: &Text, _: &bool, sink: &mut dyn Sink) -> Result<()> {
        let borders = [0].into_iter().chain(row_ends(text.bytes)).chain([text.bytes.len()]).dedup();
        for (start, end) in borders.tuple_windows() {
            let place = format!("{} {}", text.offset + start as u64, text.ends_input && end == text.bytes.len());
            sink.write(&[Record { key: place.as_bytes(), value: &text.bytes[start..end] }])?;
        }
        Ok(())
    }
}

type Rows = Vec<[Vec<u8>; 2]>;

struct InOrder<'a> {
    rows: &'a Mutex<Rows>,
    turn: Turn,
    size: usize,
}

impl Sink for InOrder<'_> {
    fn write(&mut self, records: &[Record]) -> Result<()> {
        self.turn.wait()?;
        lock(self.rows).extend(records.iter().map(|record| [record.key.to_vec(), record.value.to_vec()]));
        Ok(())
    }

    fn appetite(&self) -> usize {
        self.size
    }
}

fn source_of(inputs: Vec<Input>, context: &Context) -> Blocks<QuotedRows> {
    Blocks::new(inputs, QuotedRows, ReadOptions::default(), context)
}

fn rows_of(inputs: Vec<Input>, size: usize, context: &Context) -> Result<Rows> {
    let (source, rows) = (source_of(inputs, context), Mutex::default());
    // With a second reader, files are divided however late the other threads start.
    let _idle = source.reader();
    pump(&source, 4, context, |turn| Box::new(InOrder { rows: &rows, turn, size }))?;
    Ok(rows.into_inner().unwrap())
}

fn rows_of_texts(texts: &[Vec<u8>]) -> Rows {
    let input =
        |text: &Vec<u8>| Input::Stream { name: "test".into(), offset: 0, stream: Box::new(Cursor::new(text.clone())) };
    rows_of(texts.iter().map(input).collect(), 1 << 24, &Context::default()).unwrap()
}

fn stored(bytes: &[u8]) -> (NamedTempFile, Input) {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let input = Input::Whole(InputFile::new(file.path()).unwrap());
    (file, input)
}

/// Also checks that each stored byte counts as read once.
fn rows_of_files(contents: &[Vec<u8>], size: usize) -> Result<Rows> {
    let (_files, inputs): (Vec<_>, _) = contents.iter().map(|content| stored(content)).unzip();
    let context = Context::default();
    let rows = rows_of(inputs, size, &context)?;
    assert_eq!(context.counters().get(Counter::BytesRead) as usize, contents.iter().map(Vec::len).sum::<usize>());
    Ok(rows)
}

fn packed(codec: Codec, text: &[u8]) -> Vec<u8> {
    let mut packed = Vec::new();
    codec.compress(text, &mut packed).unwrap();
    packed
}

fn bgzip_member(text: &[u8]) -> Vec<u8> {
    let builder = flate2::GzBuilder::new().extra(*b"BC\x02\0\0\0");
    let mut encoder = builder.write(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    let mut member = encoder.finish().unwrap();
    let length = member.len() as u16 - 1;
    member[16..18].copy_from_slice(&length.to_le_bytes());
    member
}

fn bzip2_stream(blocks: &[&[u8]]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    blocks.iter().try_for_each(|block| encoder.write_all(block).and_then(|()| encoder.flush())).unwrap();
    encoder.finish().unwrap()
}

/// `text` as bgzip members and as bzip2 streams, with `length` bytes in each member and block.
fn divisible(text: &[u8], length: usize) -> [(Codec, Vec<u8>); 2] {
    let blocks = text.chunks(length).collect_vec();
    let members = blocks.iter().copied().chain([&b""[..]]).flat_map(bgzip_member).collect();
    [(Codec::Gzip, members), (Codec::Bzip2, blocks.chunks(5).flat_map(bzip2_stream).collect())]
}

fn numbered_lines(count: usize) -> Vec<u8> {
    (0..count).flat_map(|line| format!("line {line}\n").into_bytes()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(60))]

    #[test]
    fn threads_find_the_rows_that_one_pass_does(
        texts in vec("\u{feff}?[a\n\n\n\"x]{0,200}", 1..4),
        (long, size) in prop_oneof![(Just(1), 1..40usize), (Just(9000), 20_000..90_000usize)],
    ) {
        let texts = texts.iter().map(|text| text.replace('x', &"x".repeat(long)).into_bytes()).collect_vec();
        prop_assert!(rows_of_files(&texts, size).unwrap() == rows_of_texts(&texts));
    }

    #[test]
    fn compressed_files_give_the_rows_of_their_text(
        texts in vec(("[a\n\n\"]{1,200}", 0..4usize), 1..4),
        length in 10..50usize,
        size in 1..200usize,
    ) {
        let pack = |(text, kind): &(String, usize)| match divisible(text.as_bytes(), length).into_iter().nth(*kind) {
            Some((_, file)) => file,
            None => packed(Codec::Gzip, text.as_bytes()),
        };
        let files = texts.iter().map(pack).collect_vec();
        let texts = texts.into_iter().map(|(text, _)| text.into_bytes()).collect_vec();
        prop_assert_eq!(rows_of_files(&files, size).unwrap(), rows_of_texts(&texts));
    }

    #[test]
    fn damage_fails_just_where_it_fails_the_plain_decoder(place: Index, flip in select(vec![0, 1, 0x80, 0xff])) {
        for (codec, mut file) in divisible(&numbered_lines(60), 40) {
            let at = 20 + place.index(file.len() - 20);
            if flip == 0 { file.truncate(at) } else { file[at] ^= flip }
            let mut text = Vec::new();
            let expected = codec.decoder(&file[..]).unwrap().read_to_end(&mut text).ok().map(|_| rows_of_texts(&[text]));
            prop_assert_eq!(rows_of_files(&[file], 30).ok(), expected);
        }
    }
}

#[test]
fn each_member_and_block_is_a_portion() {
    let text = numbered_lines(30_000);
    for (codec, file) in divisible(&text, 50_000) {
        let (_file, input) = stored(&file);
        let (_, Division::Portions(mut divider)) = input.open_for_threads(&Context::default()).unwrap() else {
            panic!("{codec:?} is not divided")
        };
        let mut buffer = Vec::new();
        for expected in text.chunks(50_000) {
            assert!(matches!(divider.next(1).unwrap().load(&mut buffer, 0), Ok(Loaded::Text)), "{codec:?}");
            assert!(buffer == expected, "{codec:?}");
        }
    }
}

#[test]
fn what_cannot_be_divided_after_all_is_read_in_one_pass() {
    let lines = numbered_lines(2000);
    let [(_, members), (_, streams)] = divisible(&lines, 1000);
    // A bzip2 block lists the bytes that it uses in 16-bit masks, and for these the masks spell a block's mark.
    let masked = |first: u8, mask: u16| (0..16).filter(move |bit| mask << bit >= 0x8000).map(move |bit| first + bit);
    let odd = masked(0x20, 0x5926).chain(masked(0x30, 0x5359)).chain([0x70, 0x90, 0xf0]).collect_vec();
    let text = [&lines[..], &odd, &lines].concat();
    let mixed = [&members[..], &packed(Codec::Gzip, &odd), &members, &[0; 9]].concat();
    for file in [mixed, [&streams[..], &bzip2_stream(&[&odd]), &streams].concat()] {
        assert!(rows_of_files(&[file], 100).unwrap() == rows_of_texts(std::slice::from_ref(&text)));
    }
}

#[test]
fn a_file_that_changes_between_a_claim_and_its_reading_is_an_error() {
    let lines = numbered_lines(30_000);
    let shorten: fn(&NamedTempFile) = |file| file.as_file().set_len(1500).unwrap();
    let overwrite: fn(&NamedTempFile) =
        |file| std::fs::write(file, numbered_lines(40_000).to_ascii_uppercase()).unwrap();
    for (change, is_job_file, problem) in
        [(shorten, true, "made shorter"), (shorten, false, "made shorter"), (overwrite, true, "overwritten")]
    {
        let (file, listed) = stored(&lines);
        let input = if is_job_file { listed } else { Input::File(file.path().into()) };
        let source = source_of(vec![input], &Context::default());
        let (mut reader, _idle) = (source.reader(), source.reader());
        assert!(reader.claim(1000).unwrap() && reader.emit(&mut Discard).is_ok() && reader.claim(1000).unwrap());
        // File times may be as coarse as the kernel's tick.
        std::thread::sleep(std::time::Duration::from_millis(20));
        change(&file);
        let error = reader.emit(&mut Discard).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn threads_take_one_compressed_file_each() {
    let file = packed(Codec::Gzip, &numbered_lines(20_001));
    let (_files, inputs): (Vec<_>, _) = (0..5).map(|_| stored(&file)).unzip();
    let source = source_of(inputs, &Context::default());
    let (mut first, mut second) = (source.reader(), source.reader());
    assert!(first.claim(100_000).unwrap() && second.claim(100_000).unwrap());
    for reader in [&mut second, &mut first] {
        let rows = Mutex::default();
        reader.emit(&mut InOrder { rows: &rows, turn: Turn::default(), size: 0 }).unwrap();
        assert_eq!(lock(&rows).len(), 20_000);
    }
}
