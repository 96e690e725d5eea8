//! `mr-sort` against GNU sort, on generated lines and options.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::Sandbox;

/// No field has a plus sign, which GNU's `-n` does not read. Its `-g` rounds beyond 19 digits.
const FIELD: &str =
    "|[abAB_é \x00-\x03]{1,3}|x{70}[ab]| ?-?[019]{0,3}(\\.[05]{0,2})?[kKmMG]?|1[,.e][05]\\.?1?|NA|-?1[09]{14,17}";
const FLOAT: &str =
    "| ?[-+]?([019]{1,3}|[01]?\\.[05]{0,2})([eE][-+]?[0-2]{0,3})?|-?0x[1a]?\\.?8?(p-?[12])?|-?inf|Infinity|--1|x";
const VERSION: &str = "([aAz~ é_.-]|\\.[a~]|0|0?[129]|[19]{18}){0,5}";
const POSITION: &str = "[1-4](\\.[1-3])?b?";

fn text(field: &'static str, count: usize) -> impl Strategy<Value = String> {
    let line = prop::collection::vec(field, 0..5).prop_map(|fields| fields.join("\t") + "\n");
    prop::collection::vec(line, count).prop_map(|lines| lines.concat())
}

/// Lines whose fields are set apart by runs of blanks, which may also start and end them.
fn aligned_text(count: usize) -> impl Strategy<Value = String> {
    let line = prop::collection::vec((FIELD, "[ \t]{1,3}"), 0..5);
    let line = line.prop_map(|fields| fields.into_iter().map(|(field, blanks)| field + &blanks).collect::<String>());
    let line = (line, FIELD).prop_map(|(start, last)| start + &last + "\n");
    prop::collection::vec(line, count).prop_map(|lines| lines.concat())
}

fn options() -> impl Strategy<Value = String> {
    let pattern = format!("(-[ngh] )?(-r )?(-f )?(-b )?(-u )?(-k{POSITION}(,{POSITION})?([ngh]?r?f?)? ){{1,3}}");
    prop::string::string_regex(&pattern).unwrap()
}

/// Compares each way to sort, to merge and to check, where GNU sort needs `gnu` to do the same.
#[track_caller]
fn compare(sandbox: &Sandbox, ours: &str, gnu: &str) {
    let separator = if ours.starts_with("-w") { "" } else { r"-t $'\t'" };
    // Generated keys are often absent or no numbers, and GNU sort takes them all.
    let ours = format!("--lenient {ours}");
    sandbox.ok(&format!(
        r#"gnu() {{ sort -s {separator} {gnu} "$@"; }}
        gnu a b > expected
        for way in '' '-S 1b --parallel 1' '-S 1b --parallel 2' '-S 8K --spill-percent 0.5'; do
            mr-sort {ours} $way a b | diff -a expected -
        done
        gnu a > sorted; gnu b | mr-sort -m {ours} sorted - | diff -a expected -
        mr-sort -c {ours} expected
        [ "$(gnu -C a; echo $?)" = "$(mr-sort -C {ours} a; echo $?)" ]"#
    ));
    assert_eq!(sandbox.leftovers(), [] as [std::path::PathBuf; 0]);
}

proptest! {
    #![proptest_config(Config {
        cases: 8,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn key_specs_agree(a in text(FIELD, 400), b in text(FIELD, 400), sets in prop::collection::vec(options(), 8)) {
        let sandbox = Sandbox::new().with("a", a).with("b", b);
        sets.iter().for_each(|options| compare(&sandbox, options, options));
    }

    #[test]
    fn fields_at_blanks_agree(a in aligned_text(400), b in aligned_text(400), sets in prop::collection::vec(options(), 8)) {
        let sandbox = Sandbox::new().with("a", a).with("b", b);
        sets.iter().for_each(|options| compare(&sandbox, &format!("-w {options}"), options));
        for (ours, gnu) in [("-w", "-k1,1"), ("-w -u", "-u"), ("-w -b --key-fields 2", "-b -k1,2")] {
            compare(&sandbox, ours, gnu);
        }
    }

    #[test]
    fn the_default_key_agrees(a in text(FIELD, 400), b in text(FIELD, 400), flags in "(-[gh] )?(-r )?(-f )?(-b )?") {
        let sandbox = Sandbox::new().with("a", a).with("b", b);
        for flags in ["", &flags] {
            for (ours, gnu) in [("", "-k1,1"), ("-u", "-u"), ("-u --key-fields 2", "-u -k1,2")] {
                compare(&sandbox, &format!("{flags} {ours}"), &format!("{flags} {gnu}"));
            }
        }
    }

    #[test]
    fn versions_agree(a in text(VERSION, 400), b in text(VERSION, 400)) {
        let sandbox = Sandbox::new().with("a", a).with("b", b);
        for options in ["-k1,1V", "-k2,2Vr -k1,1fV", "-V -u -k1", "-b -V -k2,3"] {
            compare(&sandbox, options, options);
        }
    }

    #[test]
    fn general_numbers_agree(a in text(FLOAT, 400), b in text(FLOAT, 400)) {
        let sandbox = Sandbox::new().with("a", a + "nan\n").with("b", b);
        for options in ["-k1,1g", "-k2,2gr -k1g"] {
            compare(&sandbox, options, options);
        }
    }
}
