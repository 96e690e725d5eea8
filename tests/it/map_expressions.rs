//! The expressions of `mr-map`. In expected output `|` is a tab and `/` a line end.

use crate::map::{fails, prints};
use crate::support::Sandbox;

const ROW: &str = "a,b,name,none\n9,10.0, Élan vital ,\n";

#[track_caller]
fn values(list: &str, expected: &str) {
    prints(ROW, &format!("csv -v '{list}'"), &format!("9|{expected}/"));
}

#[test]
fn a_bare_number_is_a_field() {
    values("2,(2),$2,col(2),2*a,\"2\"", "10.0|2|10.0|10.0|18|2");
}

#[test]
fn arithmetic_is_exact() {
    values("0.1+0.2,9223372036854775807+1,1+a*2-3,-a*(1-3),a-1-1", "0.3|9223372036854775808|16|18|7");
    values("0.3/0.1,a/2,1/3,a%4,-a%4,1e30%7,5.5%2", "3|4.5|0.3333333333333333|1|-1|1|1.5");
    values("round(2.5),round(2.345,2),floor(-0.5),abs(-a),ln(1),round(ln(b),4)", "3|2.35|-1|9|0|2.3026");
}

#[test]
fn text_functions_count_characters_from_one() {
    values(
        "trim(lower(name)),upper(trim(name)),len(name),substr(name,2,4),substr(name,99)",
        "élan vital|ÉLAN VITAL|12|Élan|",
    );
    values(r#"split(name," ",3),split(a,"-",2),concat(a,"\t,",b),replace(name," ","")"#, "vital||9\\t,10.0|Élanvital");
}

#[test]
fn a_comparison_with_a_number_is_numeric() {
    values(r#"a<10,a<"10",a<b,b==10,b=="10",a!=9,a>=9,name>concat(a)"#, "1|0|1|1|0|0|1|0");
    values(r#"name~"^ \w+ v",name!~/x/,not a>1 or b>1 and a=9,if(none=="",0,none*2)"#, "1|1|1|0");
    prints(ROW, r#"csv --where 'none!="" and none>1'"#, "");
    prints(ROW, "csv --where '(a>1)and(b>1)' --where 'a<10'", "9|1/");
}

#[test]
fn bad_data_names_the_line_and_the_value() {
    fails(ROW, "csv --where 'name>1'", 1, &["in:2", "in name", "Élan vital", "not a number", "--skip-bad"]);
    fails(ROW, "csv -v 'a/(b-10)'", 1, &["divided by zero"]);
    fails(ROW, "csv -v 'ln(-a)'", 1, &["ln needs"]);
    fails(ROW, "csv -v 'substr(name,a-9)'", 1, &["counts from 1"]);
    fails("1e999999999\n", "lines -v line+1", 1, &["limit"]);
    prints("1\nx\n3\n", "lines -v 'line,line*2' --skip-bad", "1|1|2/3|3|6/");
}

#[test]
fn a_syntax_error_points_at_its_column() {
    let cases = [
        ("-k 'a,+b'", "-k: at column 3: expected a field, a number, or text in quotes\n  a,+b\n    ^"),
        ("-k 0", "column 1: fields count from 1"),
        ("-k 'a,$0'", "column 4: fields count from 1"),
        ("-k 'substr(a,0)'", "column 10: 0 is not a position"),
        ("-k 1.5", "the constant is (1.5)"),
        ("-k 1-3", "no ranges"),
        ("-k 'lower(1)'", "a field is written $1"),
        ("-k 'lowr(a)'", "no function lowr"),
        ("-k 'if(a>1,b)'", "if(condition, then, otherwise)"),
        ("-k 'a*2 b'", "column 5: expected an operator"),
        ("-k '\"a'", "never closed"),
        ("-k ''", "at least one"),
        ("-v '(1e99999999)'", "limit"),
        ("--where a", "expected a condition"),
        ("--where 'a>1 and b'", "column 9: expected a condition"),
        ("--where 'a<b<1'", "column 4"),
        ("--where 'a~\"(\"'", "column 3: bad regex: unclosed group"),
    ];
    for (arguments, message) in cases {
        fails(ROW, &format!("csv {arguments}"), 2, &[message]);
    }
}

#[test]
fn nesting_is_limited_but_length_is_not() {
    for opening in ["(", "-", "not ", "abs("] {
        fails(ROW, &format!("csv -v '{}a'", opening.repeat(20_000)), 2, &["nested more than 64"]);
    }
    values(&format!("{}a{}", "abs(".repeat(64), ")".repeat(64)), "9");
    values(&format!("a{}", "+1".repeat(20_000)), "20009");
}

#[test]
fn unquoted_text_is_not_taken_for_a_header_below_a_title() {
    let sandbox = Sandbox::new().with("in", "city,price\nParis,1\n");
    sandbox.fails("mr-map csv --where city==Paris in", 1, &["text needs quotes, as in \"Paris\""]);
}
