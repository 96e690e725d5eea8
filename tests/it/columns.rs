//! Work by the column gives what work by the row does, and a group table gives what plain arithmetic does.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use fastrand::Rng;
use itertools::Itertools;

use crate::support::Sandbox;

/// Rows of `k,a,b,t`. One cell in `rarity` is of a kind that the short cuts leave to the general code.
fn table(random: &mut Rng, rows: usize, rarity: usize, decimals: [Range<usize>; 2]) -> String {
    let mut cell = |usual: &dyn Fn(&mut Rng) -> String, odd: &[&str]| match random.usize(..rarity) {
        0 => odd[random.usize(..odd.len())].to_owned(),
        _ => usual(random),
    };
    let [a, b] = decimals.map(|decimals| {
        move |random: &mut Rng| format!("{:.*}", random.usize(decimals.clone()), random.f64() * 2000.0 - 1000.0)
    });
    let word = |random: &mut Rng| ["x", "yy", "\"z, z\"", "", "k"][random.usize(..5)].to_owned();
    let numbers = ["", "NA", "1e3", " 7", "+2", "-0", "007", "9223372036854775807", "0.00000000000000000001", "no"];
    let words = ["\"a\"\"b\"", "\"l\r\nm\"", "t\tu", "5\"", "\"\""];
    let row = |_| {
        let cells = [cell(&word, &words), cell(&a, &numbers), cell(&b, &numbers), cell(&word, &words)];
        cells.join(",") + &cell(&|_| "\n".to_owned(), &["\r\n", "\n\n", "\n,,,\n", ",extra\n"])
    };
    "k,a,b,t\n".to_owned() + &(0..rows).map(row).join("")
}

/// Runs `selection` on the file `in` by columns, and then by rows, and returns the lines that both have to give.
fn same_by_columns_and_by_rows(sandbox: &Sandbox, selection: &str) -> String {
    // Another output separator has to be looked for in each field, which is done row by row.
    let [by_columns, by_rows] = ["", "-t '|'"]
        .map(|separator| sandbox.run(&format!("mr-map csv {selection} {separator} in -o out && cat out")));
    assert_eq!(by_columns.stderr, by_rows.stderr, "{selection}");
    assert!(by_columns.stdout == by_rows.stdout.replace('|', "\t"), "{selection}");
    by_columns.stdout
}

#[test]
fn a_selection_gives_the_same_by_columns_and_by_rows() {
    let selections = [
        "-k k,t -v a,b",
        "-k t -v 'a*b,a+b-1,a%7,a/4' --where 'a>b*2 or not b<=-5.5'",
        "-k 'a*b*0.001' -v 'a+b-1,b%7,a*a*b*b*b*b' --where 'a>b*2 or not b<=-5.5'",
        "-k t -v 'a*2,b-a' --where 'a<100'",
        "-k 'upper(k)' -v 'a>0,\"c\"' --where 't==\"yy\" and a!=3'",
        "-k k --where 't~/z/ or a<b'",
        "--lookup once.csv --on id=k -k name -v 'n*a,lower(name)' --where 'n>1 or t==\"x\"'",
        "-k 'each(t,\",\") as p,upper(each(k,\"y\"))' -v 'extract(t,\"z+\"),a' --where 'each(t,\",\")!=\"x\"'",
        "-k 'extract(k,\"y|z\"),concat(extract(t,\".$\"),k)'",
        "--lookup twice.csv --on id=k,other=t -k twice.n,k",
    ];
    let mut random = Rng::with_seed(1);
    for (rarity, decimals) in
        [(10, [0..4, 0..4]), (3000, [2..3, 0..4]), (1_000_000, [0..4, 0..4]), (9000, [2..3, 3..4])]
    {
        let sandbox = Sandbox::new()
            .with("in", table(&mut random, 8000, rarity, decimals))
            .with("once.csv", "id,name,n\nx,Ex,1\nyy,Why,2.5\nk,,NA\n")
            .with("twice.csv", "id,other,n\nx,x,1\nyy,x,2\n\"l\nm\",k,3\n\"l\nm\",k,4\n");
        for (selection, bad_data) in selections.iter().cartesian_product(["", "--skip-bad"]) {
            let lines = same_by_columns_and_by_rows(&sandbox, &format!("{selection} {bad_data}"));
            assert!(bad_data.is_empty() || lines.lines().count() > 100, "{selection}");
        }
    }
}

#[test]
fn a_result_is_kept_for_a_whole_day_only_where_the_time_cannot_matter() {
    let mut random = Rng::with_seed(3);
    let odd = ["", "NA", "2026-02-30T10:00:00", "2026-02-03T24:00:00", "2026-02-03T23:30:00-05:00", "1770000000"];
    let row = |index| match index % 3000 {
        2999 => format!("{},x\n", odd[index / 3000]),
        _ => format!("2026-02-{:02}T{:02}:15:00{},x\n", random.u8(1..29), random.u8(..24), ["", "Z", ".5"][index % 3]),
    };
    let sandbox = Sandbox::new().with("in", "t,x\n".to_owned() + &(0..3000 * odd.len()).map(row).join(""));
    for keys in ["date(t),weekday(t),date(t,\"Asia/Tokyo\")", "strftime(t,\"%-d %b %Y\"),strftime(t,\"%F %H%%d\")"] {
        let lines = same_by_columns_and_by_rows(&sandbox, &format!("-k '{keys}' --skip-bad"));
        assert_eq!(lines.lines().count(), 3000 * odd.len() - 2);
    }
}

#[test]
fn a_lookup_by_whole_numbers_matches_only_their_own_spelling() {
    let odd = ["007", "7.0", "-7", "-0", "+7", "", "99999999", "123456789", "100"];
    let id = |index: usize| if index % 3000 == 2999 { odd[index / 3000].to_owned() } else { (index % 100).to_string() };
    let ids = (0..3000 * odd.len()).map(id).collect_vec();
    let input = "id,x\n".to_owned() + &ids.iter().map(|id| format!("{id},x\n")).join("");
    for extra in ["98", "007", "-7", "99999999"] {
        let known = ["0", "7", "50", extra];
        let table = "id,name\n".to_owned() + &known.map(|id| format!("{id},n{id}\n")).concat();
        let sandbox = Sandbox::new().with("in", &input).with("names.csv", table);
        let name = |id: &String| if known.contains(&&**id) { format!("n{id}\t1\n") } else { "\t1\n".to_owned() };
        assert!(
            same_by_columns_and_by_rows(&sandbox, "--lookup names.csv --on id -k name")
                == ids.iter().map(name).join("")
        );
    }
}

#[test]
fn medians_and_distinct_counts_are_right_in_any_memory() {
    let mut random = Rng::with_seed(2);
    for (groups, spread) in [(1, 1_000_000), (3, 50), (2000, 10_000)] {
        let rows = (0..60_000).map(|_| (random.u32(..groups), random.i64(-spread..spread))).collect_vec();
        // A few values are too fine for the others' scale.
        let text =
            |value: i64| if value % 997 == 0 { format!("{value}.{}", "0".repeat(20)) } else { value.to_string() };
        let input = rows.iter().map(|&(key, value)| format!("{key}\t{}\n", text(value))).join("");
        let grouped: BTreeMap<_, _> =
            rows.iter().map(|&(key, value)| (key.to_string(), value)).into_group_map().into_iter().collect();
        let expected = grouped.into_iter().map(|(key, mut values)| {
            values.sort_unstable();
            let median = (values[(values.len() - 1) / 2] + values[values.len() / 2]) as f64 / 2.0;
            format!("{key}\t{median}\t{}\t{}\n", values[0], values.iter().collect::<BTreeSet<_>>().len())
        });
        let expected = expected.collect::<String>();
        let sandbox = Sandbox::new().with("in", input);
        let operations = "median,p0,distinct";
        for memory in ["", "-S 1M"] {
            assert!(sandbox.ok(&format!("mr-reduce {operations} {memory} --parallel 3 in")) == expected);
            assert!(sandbox.ok(&format!("mr-combine {operations} {memory} in | mr-reduce {operations}")) == expected);
        }
    }
}

#[test]
fn sums_stay_exact_when_the_scale_or_the_size_of_the_numbers_changes() {
    let mut random = Rng::with_seed(6);
    // Each stretch has the decimals and the digits of its numbers. The largest would overflow a word within a batch.
    for stretches in [[(0, 3), (0, 17), (0, 2)], [(2, 5), (0, 4), (3, 6)], [(1, 15), (1, 15), (6, 8)]] {
        let mut rows = Vec::new();
        for (index, (decimals, digits)) in (1..).zip(stretches) {
            let row = |_| (random.u32(..3 * index), random.i128(-100..10i128.pow(digits)), decimals);
            rows.extend((0..5000).map(row));
        }
        let text = |units: i128, decimals: u32| {
            let (sign, power) = (if units < 0 { "-" } else { "" }, 10i128.pow(decimals));
            let fraction = (power + units.abs() % power).to_string();
            format!("{sign}{}.{}", units.abs() / power, &fraction[1..]).trim_end_matches('.').to_owned()
        };
        let groups: BTreeMap<_, _> = rows.iter().into_group_map_by(|row| row.0).into_iter().collect();
        let expected = groups.iter().map(|(key, rows)| {
            let most = rows.iter().map(|row| row.2).max().unwrap();
            format!("{key}\t{}\n", text(rows.iter().map(|row| row.1 * 10i128.pow(most - row.2)).sum(), most))
        });
        let input = rows.iter().map(|&(key, units, decimals)| format!("{key}\t{}\n", text(units, decimals))).join("");
        let sandbox = Sandbox::new().with("in", input);
        assert_eq!(sandbox.ok("mr-reduce sum in"), expected.collect::<String>());
        assert_eq!(sandbox.ok("mr-reduce mean,sum in"), sandbox.ok("mr-sort in | mr-reduce mean,sum --grouped"));
    }
}

#[test]
fn a_large_table_of_groups_gives_what_one_group_at_a_time_does() {
    let mut random = Rng::with_seed(8);
    // The keys are whole numbers with a rare look-alike. Later values have more decimals, and then some are of another kind.
    let row = |row: usize| {
        let key = if row % 20_000 == 19_999 { "007".to_owned() } else { random.u32(..9000).to_string() };
        let decimals = random.usize(..1 + row / 15_000);
        let odd = ["NA", "", "1e25", "9876543210.5"].get(random.usize(..4000)).filter(|_| row > 50_000);
        let value = odd.map_or(format!("{:.decimals$}", random.f64() * 200.0 - 50.0), |odd| odd.to_string());
        format!("{key},{value},{}\n", random.u8(..15))
    };
    let sandbox = Sandbox::new().with("in.csv", "k,v,n\n".to_owned() + &(0..70_000).map(row).join(""));
    sandbox.ok("mr-map csv -k k -v v,n in.csv | mr-sort >sorted");
    for (named, numbered) in [
        ("sum(v)", "sum:1"),
        ("sum(n),mean(v),sum(v),mean(n),sum(n*1)", "sum:2,mean:1,sum:1,mean:2,sum:2"),
        ("median(v),stddev(v),p90(n)", "median:1,stddev:1,p90:2"),
        ("var(v)", "var:1"),
    ] {
        let expected = sandbox.ok(&format!("mr-reduce {numbered} --grouped sorted"));
        for options in ["--parallel 1", "--parallel 2 -S 8M"] {
            let found = sandbox.ok(&format!("mr-reduce -k k '{named}' {options} in.csv --to records"));
            assert!(found.lines().sorted().eq(expected.lines().sorted()), "{named} {options}");
        }
    }
    let sums = sandbox.ok("mr-reduce sum:1 --grouped sorted");
    for stored in ["mean:1", "var:1"] {
        let found = sandbox.ok(&format!("mr-map csv -k k -v v,n in.csv | mr-combine {stored} | mr-reduce sum:1"));
        assert!(found == sums, "{stored}");
    }
}

#[test]
fn doubles_from_parquet_give_what_their_texts_give() {
    let mut random = Rng::with_seed(7);
    // A quotient of ten decimals is stored as a double. Rare groups lack some of the column's decimals, and the last rows have gaps.
    let row = |row| {
        let value = if row > 9000 && row % 7 == 0 { String::new() } else { random.i32(-99_999..99_999).to_string() };
        format!("{},{value},{}\n", random.u32(..3000), random.i32(-2..3))
    };
    let sandbox = Sandbox::new().with("in.csv", "k,v,n\n".to_owned() + &(0..10_000).map(row).join(""));
    sandbox.ok("mr-map csv -v 'k,v/1e10 as v,n' in.csv -o in.parquet");
    sandbox.ok("mr-map parquet in.parquet --to csv -o texts.csv");
    for command in [
        "mr-reduce -k k 'sum(v),mean(v),min(v),max(v),stddev(v),median(v),distinct(v),sum(n),mean(n)'",
        "mr-reduce -k n --where 'v>0' 'sum(v),mean(v*n),list(v)'",
        "mr-sort --per n -k v:r --head 3 -v k,v",
    ] {
        let [parquet, texts] =
            ["in.parquet", "texts.csv"].map(|file| sandbox.ok(&format!("{command} {file} --to tsv")));
        assert!(parquet == texts, "{command}");
    }
    let [stored, direct] = [
        "mr-combine -k k 'mean(v)' in.parquet --to tsv | mr-reduce -k k 'sum(v)' --to records",
        "mr-reduce -k k 'sum(v)' texts.csv --to records",
    ]
    .map(|command| sandbox.ok(command));
    assert!(stored.lines().sorted().eq(direct.lines().sorted()));
}

#[test]
fn the_first_rows_of_each_group_are_those_of_a_whole_sort() {
    let sandbox = Sandbox::new().with("in.csv", table(&mut Rng::with_seed(3), 8000, 300, [0..4, 0..4]));
    sandbox.ok("mr-map csv --skip-bad -v 'k,a,t,len(b) as n' in.csv -o in.parquet && mr-map parquet in.parquet --to tsv >in.tsv");
    for (file, keys) in ["in.tsv", "in.parquet"].iter().cartesian_product(["-k a", "-k a:r", "-k t:r -k a", "-k n"]) {
        let sort = format!("mr-sort --per k,n {keys} {file} --to records");
        let expected = sandbox.ok(&format!("{sort} | awk -F '\\t' 'seen[$1,$4]++ < 3'"));
        assert_eq!(sandbox.ok(&format!("{sort} --head 3 --parallel 3")), expected, "{sort}");
    }
}

#[test]
fn first_rows_that_tie_keep_their_order_when_they_are_held_back() {
    let mut random = Rng::with_seed(4);
    // Now and then a row has to be read by itself, and so overtakes those that are held.
    let row =
        |row| format!("{},{},{}{row}\n", random.u32(..2000), random.u32(..3), if row % 9001 == 0 { "\t" } else { "" });
    let sandbox = Sandbox::new().with("in.csv", "k,v,row\n".to_owned() + &(0..150_000).map(row).join(""));
    let sort = "mr-sort --per k -k v:r in.csv";
    let expected = sandbox.ok(&format!("{sort} | awk -F , 'seen[$1]++ < 2'"));
    for memory in ["1M", "6M", "1G"] {
        assert!(sandbox.ok(&format!("{sort} --head 2 --parallel 3 -S {memory}")) == expected, "{memory}");
    }
}

#[test]
fn the_first_and_last_time_keep_their_spelling() {
    let mut random = Rng::with_seed(5);
    let fractions = [("", 0), (".0", 0), (".5", 500), (".500", 500), (".001", 1)];
    let zones = [("", 0), ("Z", 0), ("+00", 0), ("+00:00", 0), ("+01:00", 1)];
    let mut time = || {
        let (hour, mark) = (random.i32(0..3), ["T", " "][random.usize(..2)]);
        let ((fraction, millis), (zone, ahead)) = (fractions[random.usize(..5)], zones[random.usize(..5)]);
        let time = match random.u8(..8) {
            0 => (0, "2026-03-01".to_owned()),
            _ => ((hour - ahead) * 3_600_000 + millis, format!("2026-03-01{mark}0{hour}:00:00{fraction}{zone}")),
        };
        (random.u32(100..900), time)
    };
    let rows = (0..4000).map(|_| time()).collect_vec();
    let groups: BTreeMap<_, _> = rows.iter().cloned().into_group_map().into_iter().collect();
    let ends = |times: &[(i32, String)]| [times.iter().min(), times.iter().max()].map(|end| end.unwrap().1.clone());
    let expected = groups.iter().map(|(key, times)| format!("{key}\t{}\n", ends(times).join("\t"))).join("");
    let sandbox = Sandbox::new().with("in", rows.iter().map(|(key, (_, text))| format!("{key}\t{text}\n")).join(""));
    for command in ["mr-reduce min,max in", "mr-combine min,max -S 1K in | mr-reduce min,max"] {
        assert_eq!(sandbox.ok(command), expected);
    }
}
