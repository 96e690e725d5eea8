use std::io::Cursor;

use super::*;
use crate::io::input::Input;
use crate::record::Context;
use crate::record::blocks::{Blocks, ReadOptions};
use crate::record::text::KeyedLines;

/// Runs a class on `key→value` lines, and gives its records as `key=value`, or else its error.
fn run(class: Class, role: Role, kinds: RecordTypes, properties: &[(&str, &str)], lines: &str) -> String {
    let property = |name: &str| properties.iter().find(|(end, _)| name.ends_with(end)).map(|found| found.1.to_owned());
    let input = Input::Stream { name: "test".into(), offset: 0, stream: Box::new(Cursor::new(lines.to_owned())) };
    let source = Blocks::new(vec![input], KeyedLines::default(), ReadOptions::default(), &Context::default());
    let mut records = Records::default();
    let show = |record: Record| String::from_utf8([record.key, b"=", record.value].concat()).unwrap();
    match class.stage(role, &property, kinds).and_then(|stage| stage.run(&source, &mut records)) {
        Ok(()) => records.iter().map(show).collect::<Vec<_>>().join(" "),
        Err(error) => error.to_string(),
    }
}

fn lines(key: &str, values: &[&str]) -> String {
    values.iter().map(|value| format!("{key}\t{value}\n")).collect()
}

fn reduce(lines: &str) -> String {
    run(Class::AggregateReducer, Role::Reducer, RecordTypes::TEXT, &[("unique.values", "2")], lines)
}

#[test]
fn classes_are_named_in_full() {
    assert!(Class::NAMES.iter().all(|&(class, _)| Class::named(&class.name()) == Some(class)));
    assert_eq!(Class::named("IdentityMapper"), None);
}

#[test]
fn each_aggregate_gives_the_same_after_its_combiner() {
    let cases: [(_, &[_], _); 8] = [
        ("longvaluesum:a:b", &["+1", "-03", "٤٢"], "a:b=40"),
        ("LongValueMax:a", &["-5", "-3"], "a=-3"),
        ("LongValueMin:a", &["5", "3"], "a=3"),
        ("DoubleValueSum:a", &[" .5 ", "1e7d", "-0x1.8p1f"], "a=9999997.5"),
        ("StringValueMax:a", &["😀", "～"], "a=～"),
        ("StringValueMin:a", &["b", "", "a"], "a="),
        ("UniqValueCount:a", &["w", "w", "x", "y", "z"], "a=3"),
        ("ValueHistogram:a", &["x", "y\tz\t3", "x\t0"], "a=2\t1\t3\t3\t2.0\t1.0"),
    ];
    for (key, values, expected) in cases {
        assert_eq!(reduce(&lines(key, values)), expected);
        let combined = run(Class::AggregateCombiner, Role::Combiner, RecordTypes::TEXT, &[], &lines(key, values));
        assert_eq!(reduce(&combined.replace('=', "\t").replace(' ', "\n")), expected);
    }
}

#[test]
fn aggregate_names_what_is_wrong() {
    assert!(reduce("Sum:a\t1").contains("TYPE:name"));
    assert_eq!(reduce("LongValueSum:a\t1.0"), r#"key "LongValueSum:a": "1.0" is not a whole number that fits 64 bits"#);
    assert!(
        reduce(&lines("LongValueSum:a", &["9223372036854775807", "1"])).contains("9223372036854775808 does not fit")
    );
    for value in ["", "inf", "nan", "NaNd", "0x10", "1,5", "--1", "1ff"] {
        assert!(reduce(&lines("DoubleValueSum:a", &[value])).ends_with("is not a number"), "{value}");
    }
}

#[test]
fn counting_classes_need_their_role_and_kinds() {
    assert_eq!(run(Class::TokenCountMapper, Role::Mapper, RecordTypes::LINES, &[], "0\t a\x0cb\x0bc"), "a=1 b\x0bc=1");
    assert_eq!(run(Class::InverseMapper, Role::Mapper, RecordTypes::LINES, &[], "0\ta"), "a=0");
    let sum = |role, kinds| run(Class::LongSumReducer, role, kinds, &[], "a\t1\na\t2\nb\t4");
    assert_eq!(sum(Role::Combiner, COUNTS), "a=3 b=4");
    assert!(sum(Role::Reducer, RecordTypes::TEXT).ends_with("(Text, LongWritable), but would get (Text, Text)"));
    assert!(sum(Role::Mapper, COUNTS).ends_with("cannot be a mapper"));
}

#[test]
fn patterns_mean_what_they_do_in_java() {
    let matches = |pattern, group| {
        run(Class::RegexMapper, Role::Mapper, RecordTypes::LINES, &[("regex", pattern), ("group", group)], "0\taé<1.")
    };
    assert_eq!(matches(r"[\w]+", "0"), "a=1 1=1");
    assert_eq!(matches(r"\p{L}+\<(\p{Digit})\Q.\E", "1"), "1=1");
    assert_eq!(matches(r"a?", "0"), "a=1 =1 =1 =1 =1 =1");
    for (pattern, group, cause) in
        [("a*+", "0", "possessive"), ("a(?=b)", "0", "look-around"), ("a", "1", "no group 1")]
    {
        assert!(matches(pattern, group).contains(cause), "{pattern}");
    }
}

#[test]
fn fields_are_selected_at_a_literal_separator() {
    let select = |role, kinds, spec| {
        run(Class::FieldSelection, role, kinds, &[("spec", spec), ("separator", "..")], "k\ta..b..c....")
    };
    assert_eq!(select(Role::Mapper, RecordTypes::LINES, "2,7,0-:1-,-1"), "c..=a..b..b..c");
    assert_eq!(select(Role::Mapper, RecordTypes::TEXT, ":0-1"), "k..a=");
    assert_eq!(select(Role::Reducer, RecordTypes::TEXT, ":1"), "=a");
    assert_eq!(select(Role::Reducer, RecordTypes::TEXT, "0-:"), "");
    assert!(select(Role::Mapper, RecordTypes::LINES, "x:1").contains("KEYS:VALUES"));
}
