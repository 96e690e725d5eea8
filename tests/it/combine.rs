//! `mr-combine`, and its promise not to change what `mr-reduce` prints.

use itertools::Itertools;
use proptest::prelude::*;

use crate::support::{Sandbox, project};

const ON_NUMBERS: [&str; 8] = ["sum", "min", "max", "mean", "var", "stddev", "median", "p90"];
const ON_TEXT: [&str; 7] = ["count", "mode", "distinct", "unique", "first", "last", "list"];

#[test]
fn a_mean_of_parts_is_the_mean_of_the_whole() {
    let sandbox = Sandbox::new().with("a", "k\t1\nk\t2\n").with("b", "k\t9\n");
    assert_eq!(sandbox.ok("(mr-combine mean a; mr-combine mean b) | mr-reduce mean"), "k\t4\n");
    sandbox.fails(
        "mr-combine mean a | mr-reduce count --skip-bad",
        1,
        &["standard input:1:", "partial state of mean, not of count"],
    );
}

#[test]
fn a_lone_sum_is_plain_numbers_in_the_order_first_seen() {
    assert_eq!(Sandbox::new().with("in", "b\t1\na\t2.0\nb\t3\nc\n").ok("mr-combine sum in"), "b\t4\na\t2.0\nc\t\n");
}

#[test]
fn lines_of_states_are_bounded() {
    let sandbox = Sandbox::new();
    sandbox.ok("seq 50000 | sed 's/^/k\\t/' >in; mr-combine list,median,unique,count in >states");
    sandbox.ok("cmp <(mr-reduce list,median,unique,count in) <(mr-reduce list,median,unique,count states)");
    assert!(sandbox.ok("cat states").lines().all(|line| line.len() < 50_000));
}

#[test]
fn stored_states_of_format_1_stay_readable() {
    let folder = project().join("fixtures/states/format-1");
    for (name, operations) in [("numbers", &ON_NUMBERS[..]), ("texts", &ON_TEXT)] {
        let [states, results] = ["states", "results"].map(|kind| folder.join(format!("{name}.{kind}")));
        let printed = Sandbox::new().ok(&format!("mr-reduce {} '{}'", operations.join(","), states.display()));
        assert_eq!(printed, std::fs::read_to_string(results).unwrap());
    }
}

/// A value with a right checksum around any body.
fn sealed(body: &str) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(body.as_bytes());
    format!("{body};{:08x}", crc.sum())
}

#[test]
fn a_state_holds_the_longest_result_and_no_number_of_any_length() {
    let nines = "9".repeat(99_999);
    let sandbox = Sandbox::new()
        .with("longest", format!("a\t{nines}e5000\na\t0.{nines}e-5000\n"))
        .with("forged", format!("a\t{}\n", sealed(&format!("%mr1;sum;{}", "9".repeat(500_001)))));
    assert!(sandbox.ok("mr-combine var longest | tee state").len() > 600_000);
    sandbox.ok("mr-combine var state | cmp - state");
    sandbox.fails("mr-reduce sum forged", 1, &["was not written by mr-combine"]);
}

#[test]
fn a_later_format_is_named() {
    let sandbox = Sandbox::new().with("in", format!("k\t{}\n", sealed("%mr2;count;1")));
    sandbox.fails("mr-reduce count in", 1, &["format 2", "later release"]);
}

#[test]
fn hadoop_must_cut_the_output_where_it_cut_the_input() {
    let sandbox = Sandbox::new().with("in", "a\tx\t1\n");
    let task = "mapreduce_task_ismap=true stream_num_map_output_key_fields=2";
    sandbox.fails(&format!("{task} mr-combine sum in"), 1, &["-D stream.num.reduce.output.key.fields=2"]);
    assert_eq!(sandbox.ok(&format!("{task} stream_num_reduce_output_key_fields=2 mr-combine sum in in")), "a\tx\t2\n");
}

fn job() -> impl Strategy<Value = (String, Vec<String>)> {
    let lines = |value: BoxedStrategy<String>| {
        prop::collection::vec(("[a-c]?", value).prop_map(|(key, value)| format!("{key}\t{value}\n")), 0..60)
    };
    let list = |names: Vec<&'static str>| {
        prop::collection::vec((prop::sample::select(names), "(:1)?"), 1..4)
            .prop_map(|operations| operations.iter().map(|(name, field)| format!("{name}{field}")).join(","))
    };
    let number = "|NA|nan|-|\\\\N|[-+]?[0-9]{1,2}(\\.[0-9]{0,3})?(e-?[0-9])?|[0-9]{18,25}".boxed();
    let near_miss = (0..21usize, "[1a%; ]?").prop_map(|(at, other)| {
        let mut state = sealed("%mr1;count;7");
        let original = state.remove(at);
        state.insert_str(at, if other == original.to_string() { "" } else { &other });
        state
    });
    let text = prop_oneof!["[ab%; ,\u{1}é]{0,3}", "%(20|mr)", near_miss].boxed();
    let tagged = "%(left|right)1\t[ab]{0,2}".boxed();
    prop_oneof![
        4 => (list([&ON_NUMBERS[..], &ON_TEXT].concat()), lines(number)),
        3 => (list(ON_TEXT.to_vec()), lines(text)),
        1 => ("join|leftjoin|fulljoin", lines(tagged)),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(150))]

    #[test]
    fn no_passes_over_any_cuts_change_the_result(
        (operations, lines) in job(),
        passes in prop::collection::vec((any::<[prop::sample::Index; 2]>(), "(-S 1b)?"), 1..5),
    ) {
        let mut sandbox = Sandbox::new().with("in", lines.concat());
        let expected = sandbox.ok(&format!("mr-reduce {operations} in"));
        let mut lines = lines;
        for (cuts, budget) in passes {
            let [start, end] = cuts.map(|cut| cut.index(lines.len() + 1));
            let part = start.min(end)..start.max(end);
            sandbox = sandbox.with("part", lines[part.clone()].concat());
            let combined = sandbox.ok(&format!("mr-combine {operations} {budget} part"));
            lines.splice(part, combined.split_inclusive('\n').map(str::to_owned));
        }
        prop_assert_eq!(sandbox.with("in", lines.concat()).ok(&format!("mr-reduce {operations} in")), expected);
    }

    #[test]
    fn forged_states_are_used_or_refused_but_never_crash(
        operation in prop::sample::select([&ON_NUMBERS[..], &ON_TEXT].concat()),
        words in "((-?[0-9]{1,20}|1e[0-9]{1,9}|%[0-9a-g]{0,2}|;) ?){0,6}",
    ) {
        let line = format!("k\t{}\n", sealed(&format!("%mr1;{operation};{words}")));
        let outcome = Sandbox::new().with("in", line.repeat(2)).run(&format!("mr-reduce {operation} in"));
        prop_assert!(outcome.status == 0 && outcome.stdout.starts_with("k\t") || outcome.status == 1 && !outcome.stderr.is_empty());
    }
}

#[test]
fn a_state_answers_what_follows_from_it_and_nothing_else() {
    let sandbox = Sandbox::new().with("in", "a\t3\na\t-1.5\na\t\na\t3\na\tNA\na\t10\nb\t\nc\t7\n");
    let numbers = ON_NUMBERS.map(|name| format!("{name}:1")).join(",");
    let texts = format!("{numbers},count:1,mode:1,distinct:1,unique:1");
    let all = format!("{texts},first:1,last:1,list:1");
    for (held, answers, too_much) in [
        ("mean", "sum", "var"),
        ("stddev", "var,mean,sum", "min"),
        ("p5,p10", &numbers, "distinct"),
        ("distinct", &texts, "first:1"),
        ("list:1", &all, "count"),
    ] {
        sandbox
            .ok(&format!("mr-combine {held} in >states; diff <(mr-reduce {answers} in) <(mr-reduce {answers} states)"));
        sandbox.ok(&format!("mr-combine {answers} states | mr-reduce {answers} | diff <(mr-reduce {answers} in) -"));
        sandbox.fails(&format!("mr-reduce {too_much} states"), 1, &[&format!("not of {too_much};")]);
    }
}
