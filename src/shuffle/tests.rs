//! One expectation, a stable sort in memory, run through every strategy.

use std::io::Cursor;
use std::sync::Mutex;

use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::error::Result;
use crate::io::input::Input;
use crate::io::output::Output;
use crate::io::scratch::Leftovers;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::scan::LineEnd;
use crate::record::text::{KeyedLines, Layout, LineWriter};
use crate::record::{Counter, Record, Records, Sink, Source, drain, pump};

#[derive(Debug)]
struct Backwards;

impl Order for Backwards {
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) {
        out.extend(key.iter().rev());
    }
}

fn source(text: &str) -> Blocks<KeyedLines> {
    let input = Input::Stream { name: "test".into(), offset: 0, stream: Box::new(Cursor::new(text.to_owned())) };
    Blocks::new(vec![input], KeyedLines::default(), ReadOptions::default(), &Context::default())
}

fn shuffle(memory: usize, threads: usize) -> Shuffle {
    Shuffle::new(memory, threads, Scratch::new(Vec::new(), Leftovers::Remove), &Context::default())
}

fn text_of(source: &dyn Source, threads: usize) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (output, layout) = (Output::new("test", file.reopen().unwrap(), None).unwrap(), Layout::Joined(b"\t".into()));
    pump(source, threads, &Context::default(), |turn| {
        Box::new(LineWriter::new(&output, turn, &layout, LineEnd::Newline))
    })
    .unwrap();
    output.finish().unwrap();
    std::fs::read_to_string(file).unwrap()
}

fn lines<'a>(records: impl IntoIterator<Item = &'a (String, usize)>) -> String {
    records.into_iter().map(|(key, value)| format!("{key}\t{value}\n")).collect()
}

#[test]
fn a_crowd_merges_spills_that_it_reads_ahead() {
    let mut records = (0..300_000).map(|index| (format!("key {}", index * 7919 % 50_021), index)).collect_vec();
    let (shuffle, input) = (shuffle(1 << 30, crate::record::CROWD), source(&lines(&records)));
    let rule = SpillRule { buffer: 3 << 20, ..SpillRule::default() };
    let sorted = shuffle.collect(&rule, None, |sink| drain(&input, sink)).unwrap();
    assert!(sorted.runs.iter().filter(|run| run.is_on_disk()).count() > 2);
    records.sort();
    assert!(text_of(&sorted.partition(0), shuffle.threads) == lines(&records));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn every_strategy_sorts_stably(
        keys in prop::collection::vec("[ab]{0,3}|(common-prefix){0,3}[a-z]{0,4}", 1..60),
        count in 0..12_000usize,
        memory in prop::sample::select(vec![1, 100_000, 1 << 30]),
        threads in 1..4usize,
        partitions in 1..4u32,
        merge_factor in prop::option::of(2..5usize),
        backwards: bool,
        hadoop: bool,
        // Records with the same value are counted, unless the value is long.
        same_values in prop::sample::select(vec![1, 40, 100_000]),
        least_value in prop::sample::select(vec![0, 99_900]),
    ) {
        let mut records = (0..count).map(|index| (keys[index * index / 7 % keys.len()].clone(), least_value + index / same_values)).collect_vec();
        let order = backwards.then(|| Arc::new(Backwards) as Arc<dyn Order>);
        let shuffle = Shuffle { order, partitions, threads, merge_factor, ..shuffle(memory, threads) };
        let input = source(&lines(&records));
        let mut sorted = if hadoop {
            let rule = SpillRule { buffer: 50_000, ..SpillRule::default() };
            shuffle.gather(vec![shuffle.collect(&rule, None, |sink| drain(&input, sink)).unwrap()]).unwrap()
        } else {
            shuffle.sort(&input).unwrap()
        };
        records.sort_by_cached_key(|(key, _)| if backwards { key.chars().rev().collect() } else { key.clone() });
        for partition in 0..partitions {
            let expected = records.iter().filter(|(key, _)| HashPartitioner.partition(key.as_bytes(), partitions) == partition);
            prop_assert!(text_of(&sorted.partition(partition), threads) == lines(expected.clone()));
            prop_assert_eq!(text_of(&sorted.partition(partition).unique(), threads), lines(expected.dedup_by(|a, b| a.0 == b.0)));
        }
        prop_assert!(partitions > 1 || text_of(&sorted.spend(), threads) == lines(&records));
    }
}

#[test]
fn a_key_larger_than_many_pieces_stays_in_order_and_in_one_stretch() {
    struct Stretches<'a>(&'a Mutex<Vec<usize>>, usize);
    impl Sink for Stretches<'_> {
        fn write(&mut self, records: &[Record]) -> Result<()> {
            self.1 += records.iter().filter(|record| record.key == b"k").count();
            Ok(())
        }
        fn flush(&mut self) -> Result<()> {
            self.0.lock().unwrap().extend(Some(std::mem::take(&mut self.1)).filter(|&count| count > 0));
            Ok(())
        }
    }
    let mut records = (0..200_000).map(|index| (["a", "k", "k", "z"][index % 4].to_owned(), index)).collect_vec();
    let sorted = shuffle(4 << 20, 2).sort(&source(&lines(&records))).unwrap();
    records.sort();
    assert!(text_of(&sorted.partition(0), 3) == lines(&records));
    let stretches = Mutex::default();
    pump(&sorted.partition(0).whole_groups(), 3, &Context::default(), |_| Box::new(Stretches(&stretches, 0))).unwrap();
    assert_eq!(*stretches.lock().unwrap(), [100_000]);
}

#[test]
fn a_run_of_several_blocks_can_be_read_again_and_then_spent() {
    let mut records = (100_000..140_000).map(|index| (format!("{:0>200}", index * 7919 % 9000), index)).collect_vec();
    let mut sorter = Sorter::new(shuffle(1 << 30, 1));
    drain(&source(&lines(&records)), &mut sorter).unwrap();
    let mut sorted = sorter.into_sorted().unwrap();
    assert!(sorted.runs[0].size() > crate::os::HUGE_PAGE as u64);
    records.sort();
    assert!(text_of(&sorted.partition(0), 2) == lines(&records));
    assert!(text_of(&sorted.spend(), 2) == lines(&records));
    assert_eq!(run::resident_size(&sorted.runs), 0);
}

#[test]
fn a_record_that_repeats_very_often_is_kept_small_and_comes_back_as_often() {
    let mut records = (0..300_000).map(|index| (["k", "k", "a"][index % 3].to_owned(), index / 250_000)).collect_vec();
    let sorted = shuffle(1 << 30, 1).sort(&source(&lines(&records))).unwrap();
    assert!(sorted.runs.iter().map(Run::size).sum::<u64>() < 10_000);
    assert_eq!(sorted.records(0), 300_000);
    records.sort();
    assert!(text_of(&sorted.partition(0), 2) == lines(&records));
}

#[test]
fn spills_fall_where_hadoop_puts_them() {
    struct Tally(Mutex<Vec<usize>>);
    impl Stage for Tally {
        fn run(&self, input: &dyn Source, output: &mut dyn Sink) -> Result<()> {
            let mut records = Records::default();
            drain(input, &mut records)?;
            self.0.lock().unwrap().push(records.len());
            output.write(&[Record { key: b"abc", value: b"1" }])
        }
    }
    for order in [None, Some(Arc::new(Backwards) as Arc<dyn Order>)] {
        let (shuffle, tally) = (Shuffle { order, ..shuffle(1 << 20, 1) }, Tally(Mutex::default()));
        let rule = SpillRule { buffer: 1 << 20, ..SpillRule::default() };
        let combiner = Some(Combiner { stage: &tally, map_cut: None });
        let input = source(&"abc\t1\n".repeat(80_000));
        shuffle.collect(&rule, combiner, |sink| drain(&input, &mut rule.metered(sink, &shuffle.context))).unwrap();
        assert_eq!(*tally.0.lock().unwrap(), [38_130, 38_130, 3740, 3]);
        assert_eq!(shuffle.context.counters().get(Counter::CombineInputRecords), 80_003);
        assert_eq!(shuffle.context.counters().get(Counter::MapOutputBytes), 480_000);
    }
}

#[test]
fn repeats_bring_a_spill_nearer_only_by_hadoops_timing() {
    let records = (0..200_000).map(|index| (format!("{:03}", index * 7 % 500), 1)).collect_vec();
    for (timing, spills) in [(Timing::Hadoops, 6), (Timing::Free, 1)] {
        let rule = SpillRule { buffer: 1 << 20, timing, ..SpillRule::default() };
        let sorted = shuffle(1 << 20, 1).collect(&rule, None, |sink| drain(&source(&lines(&records)), sink)).unwrap();
        assert_eq!(sorted.runs.len(), spills);
        assert!(text_of(&sorted.partition(0), 1) == lines(records.iter().sorted()));
    }
}

#[test]
fn long_sort_keys_wait_on_disk_without_moving_a_spill() {
    let shuffle = Shuffle { order: Some(Arc::new(Backwards)), ..shuffle(1 << 20, 1) };
    let records = (0..4000).map(|index| (format!("{:0>180}", index * 7919 % 4000), index)).collect_vec();
    let rule = SpillRule { buffer: 1 << 20, ..SpillRule::default() };
    let sorted = shuffle.collect(&rule, None, |sink| drain(&source(&lines(&records)), sink)).unwrap();
    assert_eq!(sorted.runs.len(), 1);
    assert!(shuffle.context.counters().get(Counter::SpilledRecords) > 4000);
    let expected = records.iter().sorted_by_key(|(key, _)| key.chars().rev().collect::<String>());
    assert!(text_of(&sorted.partition(0), 1) == lines(expected));
}

#[test]
fn sources_out_of_order_merge_as_if_they_were_sorted() {
    for unique in [false, true] {
        let (first, second) = (source("b\t1\na\t2\nd\t3\n"), source("a\t4\nc\t5\n"));
        let sources: [&dyn Source; 2] = [&first, &second];
        let merge = shuffle(1 << 20, 1).merge(&sources);
        assert_eq!(text_of(&if unique { merge.unique() } else { merge }, 2), "a\t4\nb\t1\na\t2\nc\t5\nd\t3\n");
    }
}
