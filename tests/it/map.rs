//! `mr-map`'s cutters. In expected output `|` is a tab and `/` a line end.

use crate::support::Sandbox;

fn sandbox(input: &str) -> Sandbox {
    Sandbox::new().with("in", input)
}

/// Checks what `mr-map ARGUMENTS in` prints.
#[track_caller]
pub fn prints(input: &str, arguments: &str, expected: &str) {
    let output = sandbox(input).ok(&format!("mr-map {arguments} in"));
    assert_eq!(output.replace('\t', "|").replace('\n', "/"), expected, "{arguments}");
}

#[track_caller]
pub fn fails(input: &str, arguments: &str, status: i32, phrases: &[&str]) {
    sandbox(input).fails(&format!("mr-map {arguments} in"), status, phrases);
}

#[test]
fn words_lie_between_white_space() {
    prints("cat cat\r\n\n\tdog,\x0ccafé", "words", "cat|1/cat|1/dog,|1/café|1/");
    prints("«Don't» stop, Élan 3.5 -- a-b", "words --letters -v ''", "Don't/stop/Élan/3.5/a/b/");
    prints("a  b c\nd\ne f", "words --ngrams 2 -v file", "a b|in/b c|in/e f|in/");
    prints("a bb", "words -k 'upper(word)' --where 'len(word)>1'", "BB|1/");
}

#[test]
fn lines_are_one_field_each() {
    prints("a\tb\n\n \rc\\", "lines", "a\\tb|1/ \\rc\\|1/");
    prints("a\nb\0c", "lines -z", "a\\nb|1\0c|1\0");
    assert_eq!(sandbox("a").ok("mr-map lines in in"), "a\t1\na\t1\n");
}

#[test]
fn fields_are_cut_at_a_separator() {
    prints("a\tb\tc\td\te\tf\tg\th\r\n\ni\t\n", "fields -k 2 -v 1", "b|a/|i/");
    prints("a::b\tc:::d\n", "fields -d :: -k 2,3", "b\\tc|:d|1/");
    prints("  a \t b\n \n", "fields -w -k 2 -v 1", "b|a/");
    prints("x\ty\n1\t2\n", "fields --header -k Y", "2|1/");
    prints("1\t2\n", "fields --names x,y -k y", "2|1/");
    fails("a\t1\nb\n", "fields -v 2", 1, &["in:2", "\"b\" has 1 field, too few for field 2", "--skip-bad"]);
    fails("a,1\n", "fields -v 2", 1, &["-d ','"]);
    fails("a\n", "fields -k city", 2, &["no field \"city\"", "--header"]);
}

#[test]
fn csv_is_unquoted_and_escaped() {
    prints("k,v\n\"a,\"\"b\"\"\",\"1\r\n2\"\n5\" disk,a\"\"\tb\n", "csv -v v", "a,\"b\"|1\\n2/5\" disk|a\"\"\\tb/");
    prints("Order Date,A,a\nx,y,z\n", "csv -k 'col(\"order date\")' -v a,A", "x|z|y/");
    prints("a,1\n", "csv --no-header --names k,v -k v", "1|1/");
    fails("a,A\n", "csv -k 'col(\" a\")'", 1, &["column 1 or 2"]);
    fails("k,v\n\"a\nb\",1\n\"c\"d,2\n", "csv", 1, &["in:4", "must be doubled"]);
    fails("k,v\n\"a,1\nb,2\n", "csv --skip-bad", 1, &["in:2", "never closed"]);
    fails("a,1\nb,2\n", "csv --names k,v", 1, &["looks like data", "--no-header"]);
}

#[test]
fn each_file_has_its_own_header() {
    let sandbox = sandbox("k,v\na,1\n").with("other", "v,k\n2,b").with("empty", "");
    assert_eq!(sandbox.ok("mr-map csv -k k -v v in empty other"), "a\t1\nb\t2\n");
}

#[test]
fn files_as_people_save_them_give_the_clean_result() {
    let saved = [
        "\u{feff}city,price\r\nOslo,3\r\n",
        "city,price\rOslo,3",
        "\n,\n City , PRICE\n\n,\nOslo,3\n  \n",
        "\"city\",\"price\",\n\"Oslo\",\"3\",\n",
        "city,price\nOslo,3,,\n",
    ];
    for input in saved {
        prints(input, "csv -k city -v price", "Oslo|3/");
        prints(input, "csv -v 2", "Oslo|3/");
    }
    let utf16: Vec<u8> = "\u{feff}city\r\nÅs\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(Sandbox::new().with("in", utf16).ok("mr-map csv -k city in"), "Ås\t1\n");
    prints("\"Sales\n\ncity;price\nOslo;3,5\n", "csv -d ';' --skip 1 -v 'replace(price,\",\",\".\")*2'", "Oslo|7.0/");
}

#[test]
fn files_as_people_save_them_get_a_message_that_names_the_cause() {
    for key in ["city", "1"] {
        let arguments = format!("csv -k {key}");
        fails("city;price\nOslo;3\n", &arguments, 1, &["in:1", "-d ';'"]);
        fails("\"city\";\"price\"\n", &arguments, 1, &["-d ';'"]);
        fails("Sales\n\ncity,price\nOslo,3\n", &arguments, 1, &["title", "--skip 2"]);
        fails("Sales,\ncity,price\nOslo,3\n", &arguments, 1, &["title", "--skip 1"]);
        fails("city,price\nOslo,3,5\n", &arguments, 1, &["in:2", "decimal comma"]);
        fails("city,price\nOslo,3\n", &format!("fields --header -k {key}"), 1, &["-d ','"]);
    }
    fails("city,price\n", "csv -k town", 1, &["\"town\"", "\"city\", \"price\""]);
    fails("unit-price\n", "csv -v unit-price", 1, &["col(\"unit-price\")"]);
    fails("city,price\nOslo,\"3,5\"\n", "csv --where 'price>1'", 1, &["in:2", "\"3,5\"", "decimal comma"]);
    fails("city,price\nOslo\n", "csv", 1, &["the header has 2", "--ragged"]);
    fails("k\tv\n\"a\tb\"\t1\n", "fields --header", 1, &["in:2", "csv cutter"]);
    fails("a\n", "csv --skip 3", 1, &["--skip"]);
    prints("city,price\nOslo\nRome,1,2\n", "csv --ragged", "Oslo|1/Rome|1/");
    prints("a;b\nc;d\n", "csv -d ,", "c;d|1/");
}

#[test]
fn a_regex_makes_a_record_of_each_match() {
    prints("a=1 é=22\n", r"regex '(\w+)=(?<n>\d+)' -v n,2,match", "a|1|1|a=1/é|22|22|é=22/");
    prints("a12b3\n", r"regex '\d*'", "12|1/3|1/");
    prints("b\n", "regex '(a)?(b)' -v line", "|b/");
    let latin1 = Sandbox::new().with("in", b"caf\xe9s\n");
    assert_eq!(latin1.ok("mr-map regex '.+' -k 'len(match)' in"), "5\t1\n");
    fails("", "regex '(a)' -k 2", 2, &["1 group"]);
    fails("", "regex '('", 2, &["unclosed group"]);
}

#[test]
fn json_members_are_found_by_path() {
    let input = r#"{"user":{"name":"a\t\u00e9"},"tags":[1.50,true],"n":null}

        {"n":1e3, "tags":[], "user":{"name":"b"}}
        {"n":1,"N":2,"user":7,"tags":[{"a": 1}]}"#;
    prints(input, "json -k user.name -v 'tags[0],n'", "a\\té|1.50|/b||1e3/|{\"a\": 1}|1/");
    prints(input, "json -k 'tags[1]' --where 'tags[1]==true'", "true|1/");
    prints("", "json -k a", "");
    fails(input, "json -k usr", 1, &["no record has the member \"usr\"", "\"user\", \"tags\""]);
    fails("", "json", 2, &["-k"]);
}

#[test]
fn malformed_json_is_bad_data() {
    fails("{\"a\":1}\r\n{\"a\":1,\"b\":tru}\n", "json -k a", 1, &["in:2", "column 12", "expected a value"]);
    fails("{\"a\":\n{\"a\":1}\n{}\n", "json -k a", 1, &["in:1", "cut off"]);
    fails("[{\"a\":1},\n2]\n", "json -k a", 1, &["in:2", "expected an object"]);
    fails(&format!("{{\"a\":{}", "[".repeat(100_000)), "json -k a", 1, &["512 levels"]);
    let outcome = sandbox("{\"a\":\"x\n{\"a\":2}\n{\"a\":3}x").run("mr-map json -k a --skip-bad in");
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("2\t1\n", "mr-map: skipped 2 bad records\n"));
}

#[test]
fn every_printed_line_reads_back_as_its_record() {
    prints("\tx\na\tx\n", "fields -v ''", "|/a/");
    prints("a\tb\n", "fields -t :: -k 1,2", "a::b::1/");
    fails("a,b\n", "lines -t ,", 1, &["in:1", "cannot be one field", "-t"]);
    fails("a:\n", "lines -t ::", 1, &["cannot be one field"]);
    fails("{\"a\":\"\\u0000\"}", "json -z -k a", 1, &["NUL"]);
}

#[test]
fn a_large_input_keeps_its_order_on_any_number_of_threads() {
    let input: String = (0..60_000).map(|n| format!("{n}\",\"a\n\"\"{n}\"\n{n},b\n")).collect();
    let expected: String = (0..60_000).map(|n| format!("{n}\"\ta\\n\"{n}\n{n}\tb\n")).collect();
    let sandbox = sandbox(&format!("k,v\n{input}"));
    for command in ["mr-map csv -v v --parallel 1 in", "cat in | mr-map csv -v v --parallel 3"] {
        assert!(sandbox.ok(command) == expected, "{command}");
    }
    sandbox.fails("echo x >> in; mr-map csv in", 1, &["in:180002"]);
}

#[test]
fn stats_count_lines_and_records() {
    let stats = sandbox("k\na\n\nb\nc").run("mr-map csv --where 'k!=\"b\"' --stats in").stderr;
    assert!(stats.contains("Map input records=5\n") && stats.contains("Map output records=2\n"), "{stats}");
}

#[test]
fn every_line_of_a_long_table_is_counted() {
    let row = |row: usize| match row {
        20_000 => "\"two\nlines\",1\n",
        40_000 => "\n",
        _ => "\"a \"\"b\"\"\",2\r\n",
    };
    let input = format!("k,v\n{}the\nend", (0..60_000).map(row).collect::<String>());
    let stats = sandbox(&input).run("mr-map csv -v v --skip-last 2 --stats in").stderr;
    assert!(stats.contains("Map input records=60004\n") && stats.contains("Map output records=59999\n"), "{stats}");
}

#[test]
fn options_of_another_cutter_are_refused() {
    fails("", "words --header", 2, &["--header is an option of fields, tsv and csv"]);
    fails("", "csv -d ::", 2, &["one byte"]);
    fails("", "fields --key-fields 2", 2, &["-k gives 1"]);
}

#[test]
fn sides_of_a_join_have_their_own_options() {
    let sandbox = Sandbox::new().with("users.csv", "id,name\n1,a\n2,b\n").with("orders/part-0", "n,user\n5,1\n0,1\n");
    let map = "mr-map csv --left 'u*.csv' -k id -v name --right orders -k user -v n,n*2 --where 'n>0'";
    assert_eq!(sandbox.ok(&format!("{map} orders ./users.csv | mr-reduce leftjoin")), "1\ta\t5\t10\n2\tb\t\t\n");
    assert_eq!(sandbox.ok("mr-map csv -k id --left users.csv users.csv"), "1\t%left\n2\t%left\n");
    sandbox.fails(&format!("{map} < users.csv"), 1, &["does not match", "name the input files"]);
    sandbox.fails("mr-map csv --left '*' --right 'u*' users.csv", 1, &["matches both"]);
    sandbox.fails("mr-map csv --left a -k 1,2 --right b", 2, &["same number of -k"]);
}

/// A command line that runs `mr-map` on the file `in` as the split from `start` of a map task.
fn in_task(start: usize, settings: &str, arguments: &str) -> String {
    let file = "mapreduce_map_input_file=hdfs://host:1/data/a.csv";
    format!("mapreduce_task_ismap=true {file} mapreduce_map_input_start={start} {settings} mr-map {arguments} < in")
}

#[test]
fn only_the_split_that_starts_a_file_drops_a_header() {
    let sandbox = sandbox("k,v\n\"a,b\",1\n");
    assert_eq!(sandbox.ok(&in_task(0, "", "csv -k k -v file")), "a,b\ta.csv\n");
    assert_eq!(sandbox.ok(&in_task(9, "", "csv --skip 1 -k 2")), "v\t1\n1\t1\n");
    assert_eq!(sandbox.ok(&in_task(9, "", "csv --names k,v --left 'data/*.csv' -k v")), "v\t%left\n1\t%left\n");
    sandbox.fails(&in_task(9, "", "csv -k k"), 1, &["--names", "split.minsize"]);
    sandbox.fails(&in_task(9, "", "csv -k file"), 1, &["file()", "split.minsize"]);
    sandbox.fails(&in_task(9, "", "fields --skip-last 1"), 1, &["--skip-last", "split.minsize"]);
}

#[test]
fn a_split_within_a_quoted_row_fails() {
    sandbox("k,v\n\"first\n").fails(&in_task(0, "", "csv --skip-bad"), 1, &["not closed", "split.minsize"]);
    sandbox("second\",1\n").fails(
        &in_task(9, "", "csv --skip-bad --ragged"),
        1,
        &["inside a quoted row", "split.minsize"],
    );
}

#[test]
fn a_task_gives_the_settings_and_takes_the_counters() {
    let sandbox = sandbox("{\"a\":1}\n");
    sandbox.fails(&in_task(0, "", "json -k a,a"), 1, &["-D stream.num.map.output.key.fields=2"]);
    let settings = "stream_num_map_output_key_fields=2 stream_map_output_field_separator=.";
    let outcome = sandbox.run(&in_task(0, settings, "json -k a,b"));
    assert_eq!((outcome.status, &*outcome.stdout), (0, "1..1\n"));
    assert_eq!(outcome.stderr, "reporter:counter:mrtools,Tasks without the member b,1\n");
    let combined = "mapred_input_format_class=org.apache.hadoop.mapred.lib.CombineTextInputFormat";
    sandbox.fails(&in_task(0, combined, "lines -k file"), 1, &["-inputformat"]);
}

#[test]
fn lines_that_trickle_in_go_out_as_they_come() {
    // The writer goes on only once the first line has come through.
    let script =
        "mkfifo seen; (echo one two; cat seen) | timeout 20 mr-map words | (head -1 >seen; cat >/dev/null); echo done";
    assert_eq!(Sandbox::new().ok(script), "done\n");
}

#[test]
fn a_flat_name_and_unmarked_utf_16_get_their_remedies() {
    let sandbox = Sandbox::new().with("json", "{\"a[0]\":1}\n").with("csv", "a\0\n\0b\0\n\0");
    sandbox.fails("mr-map json -k 'a[0]' json", 1, &["col(\"a[0]\")"]);
    assert_eq!(sandbox.ok("mr-map json -k 'col(\"a[0]\")' json"), "1\t1\n");
    sandbox.fails("mr-map csv -k 1 csv", 1, &["UTF-16 without a byte-order mark"]);
}
