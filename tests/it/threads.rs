//! However many threads read, decode and write, the output is that of one.

use crate::support::{Sandbox, lacks};

/// CSV that compresses badly, with line ends in some quotes.
fn table(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |number: usize| {
        let noise: String = std::iter::repeat_with(|| random.alphanumeric()).take(200).collect();
        let note = if number.is_multiple_of(3) { format!("\"{noise},\n{number},\"\"\"") } else { noise };
        format!("k{},{number},{note}\n", random.u8(..50))
    };
    std::iter::once("key,number,note\n".to_owned()).chain((0..rows).map(row)).collect()
}

#[test]
fn a_file_gives_what_a_pipe_does_however_it_is_stored() {
    if lacks("bzip2", "the test of divided files") {
        return;
    }
    let sandbox = Sandbox::new().with("in.csv", table(16_000));
    sandbox.ok("map='mr-map csv -k key -v number,note'; cat in.csv | $map --parallel 1 >expected
        bzip2 -1 -k in.csv; gzip -1 -k in.csv
        for file in in.csv in.csv.bz2 in.csv.gz; do $map --parallel 8 $file -o out; cmp out expected; done
        { $map --parallel 8; cat; } <in.csv | cmp - expected");
    sandbox.fails("head -c -9000 in.csv.bz2 >cut.bz2; mr-map lines --parallel 8 cut.bz2 -o out", 1, &["truncated"]);
}

#[test]
fn several_compressed_files_keep_their_order_and_their_first_error() {
    let sandbox = Sandbox::new();
    sandbox.ok("for n in 1 2 3 4 5 6; do seq ${n}00000 ${n}30000 | sed 's/^/k\t/' | gzip -1 >$n.gz; done
        gzip -dc ?.gz >all
        mr-map fields -v 2 --parallel 8 ?.gz | cmp - all
        mr-sort --parallel 8 ?.gz -o out; cmp out all");
    assert_eq!(sandbox.ok("mr-reduce count,max --parallel 8 ?.gz"), "k\t180006\t630000\n");
    sandbox.ok("printf 'k\tlate\n' | gzip >>1.gz; printf 'k\tsoon\n' | gzip >2.gz");
    sandbox.fails("mr-reduce sum --parallel 8 ?.gz", 1, &["1.gz:30002", "late"]);
}

#[test]
fn many_threads_write_one_file_whole_or_not_at_all() {
    let sandbox = Sandbox::new().with("in", table(40_000));
    for command in ["mr-sort -S 1G in", "mr-map lines in"] {
        sandbox.ok(&format!("{command} --parallel 1 >expected; {command} --parallel 12 -o out; cmp out expected"));
        sandbox.fails(&format!("ulimit -f 6000; {command} --parallel 12 -o out"), 1, &["out", "File too large"]);
        sandbox.ok("cmp out expected");
    }
    // The file would fit, but not the space that is asked for ahead of it.
    sandbox.ok("ulimit -f 10000; mr-map lines in --parallel 12 -o out; cmp out expected");
}
