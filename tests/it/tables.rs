//! Commands on tables, where a case is too small. `scripts/test-tables` compares them with DuckDB.

use itertools::Itertools;

use crate::support::{Sandbox, lacks};

/// A seeded table of `rows` rows, whose `id` has about a third as many values.
fn sales(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(15);
    let row = |number| {
        let city = ["Oslo", "\"Lima, Peru\"", "St. John's", "NA", ""][random.usize(..5)];
        let price =
            if random.u8(..10) == 0 { "NA".to_owned() } else { format!("{}.{}0", random.u8(..), random.u8(..10)) };
        format!("{number},{},{city},{price},2026-{:02}-01\n", random.usize(..=rows / 3), random.u8(1..=12))
    };
    "row,id,city,unit price,day\n".to_owned() + &(0..rows).map(row).join("")
}

#[test]
fn the_explained_pipe_and_job_give_the_same_rows() {
    let sandbox = Sandbox::new().with("s.csv", sales(300)).with("the cities.csv", "city,land\nOslo,Norway\n");
    sandbox.ok("mr-sort --split-by 'month(day) as month' --output-dir tree s.csv; mr-map csv --to json s.csv >s.jsonl");
    sandbox.ok("cp s.csv 'sales, [2026].csv'");
    for question in [
        "-k city 'count,mean(unit price),p95(unit price),max(day)' s.csv",
        r#"-k 'month(day) as m,city' --where 'city!="Oslo" and id>3' 'sum(col("unit price")*2),list(id)' --list-sep ' ' s.csv"#,
        "'count,distinct(city),first(id)' s.jsonl",
        "-k id count --top 3 'sales, [2026].csv'",
        "-k land,city --lookup 'the cities.csv' --on city 'min(id)' s.csv",
        "-k month 'sum(id)' tree",
        r"--pattern '-(?<month>\d+)-' -k month count s.csv",
        "--from csv --quote '' --skip-bad -k city 'sum(id)' s.csv",
        r#"-k city --where "city==\"St. John's\"" count s.csv"#,
    ] {
        let expected = sandbox.ok(&format!("mr-reduce {question} --to records | sort"));
        let explanation = sandbox.ok(&format!("mr-reduce {question} --explain"));
        let commands = explanation.lines().filter(|line| !line.starts_with('#')).collect_vec();
        assert!(!expected.is_empty() && commands.len() == 2, "{explanation}");
        for command in commands {
            assert_eq!(sandbox.ok(&format!("{command} | sort")), expected, "{command}");
        }
    }
}

#[test]
fn spills_and_threads_change_nothing() {
    let sandbox = Sandbox::new().with("s.csv", sales(20_000));
    for command in ["mr-reduce -k id,city 'count,median(unit price),last(day)'", "mr-sort -k 'unit price:r,city'"] {
        sandbox.ok(&format!(
            "{command} s.csv --parallel 1 >expected
            {command} s.csv -S 100K --parallel 2 --stats 2>stats | cmp - expected
            grep -q 'Spilled Records=[1-9]' stats"
        ));
    }
    assert!(sandbox.leftovers().is_empty());
}

#[test]
fn the_head_is_the_start_of_the_whole_sort() {
    let sandbox = Sandbox::new().with("s.csv", sales(20_000));
    sandbox.ok(r#"for keys in '-k row:r' '-k day' '-k id -u' '-t , -k5,5r'; do
            header=$([[ $keys == -t* ]] && echo 0 || echo 1)
            mr-sort $keys s.csv >all
            for way in '0' '7' '7 -S 100K' '3000 -S 1M'; do
                mr-sort $keys s.csv --head $way | cmp - <(head -n $((${way%% *} + header)) all)
            done
        done
        mr-sort --per id -k day:r s.csv | awk -F , 'seen[$2]++ < 2' >expected
        for memory in 100K 1G; do mr-sort --per id -k day:r --head 2 -S $memory s.csv | cmp - expected; done"#);
}

#[test]
fn the_head_needs_no_spill_even_if_every_row_beats_the_last() {
    let stats = Sandbox::new().ok("seq 200000 | mr-sort -nr --head 2 -S 4M --stats 2>&1");
    assert!(stats.starts_with("200000\n199999\n") && stats.contains("Spilled Records=0"), "{stats}");
}

#[test]
fn a_split_has_one_file_open_and_keeps_every_row_within_its_folder() {
    let values = ["..", "../../up", "/tmp/x", ".", "a=b", "%2F", "\"a\nb\"", "\"\"", "__HIVE_DEFAULT_PARTITION__"];
    let rows = values.map(String::from).into_iter().chain((0..300).map(|number| number.to_string()));
    let sandbox = Sandbox::new().with("in/s.csv", format!("k,n\n{}", rows.map(|value| value + ",1\n").join("")));
    sandbox.ok("cd in; (ulimit -n 30; mr-sort --split-by k --output-dir out s.csv)");
    assert_eq!(sandbox.ok("find . -name 'part-*' | grep -c '^./in/out/k=[^/]*/part-0000[01].csv$'"), "309\n");
    sandbox.ok("cd in; cmp <(mr-reduce -k k count out --to csv) <(mr-reduce -k k count s.csv --to csv)");
}

#[test]
fn a_terminal_gets_aligned_columns_and_a_bar_for_long_work() {
    if lacks("script", "the test on a terminal") {
        return;
    }
    let sandbox = Sandbox::new().with("s.csv", "k,v\na,1\n");
    let on_terminal = |command: &str| sandbox.ok(&format!("TERM=xterm script -qec '{command}' /dev/null"));
    assert_eq!(on_terminal("mr-reduce -k k count s.csv | mr-sort -k k"), "k  count\r\n-  -----\r\na      1\r\n");
    assert_eq!(on_terminal("mr-sort -k k s.csv"), "k,v\r\na,1\r\n");
    let shown = on_terminal("stty cols 80; (echo k; yes a | head -n 1000000; sleep 2) | mr-reduce -k k count");
    let (bar, table) = shown.rsplit_once("\x1b[2K").unwrap();
    assert!(bar.contains("MiB read") && table.starts_with("k    count"), "{shown:?}");
}
