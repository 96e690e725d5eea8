"""The suite of tables: the H2O db-benchmark's group-by questions, and other everyday jobs.

Question 9 is left out, because no operation gives a correlation. Question 7 gives the maximum and
the minimum, not their difference. Unlike in H2O's own runs, the times include reading the file and
writing the result in key order.
"""

import shlex
from dataclasses import replace

import contestants as c
from measure import Workload
from outputs import Rows
from questions import Question, grouping, in_stages, job, lookup, pipe, reduce, sort

LOG_PATTERN = r'"[A-Z]+ (?P<path>\S+) [^"]*" (?P<status>\d+) (?P<bytes>\d+)'


def largest_two() -> Question:
    rows = Rows(floats=(2,))
    order = "ORDER BY id6, v DESC"
    return Question(
        [sort("--per id6 -k v3:r --head 2 -v id6,v3")],
        [f"SELECT id6, -arrayJoin(groupArraySorted(2)(-v3)) AS v FROM {{t}} GROUP BY id6 {order}"],
        [f"SELECT id6, unnest(max(v3, 2)) AS v FROM {{t}} GROUP BY id6 {order}"],
        [
            "{t}.group_by('id6').agg(col('v3').top_k(2)).explode('v3')"
            ".sort('id6', 'v3', descending=[False, True])"
        ],
        rows,
    )


def h2o() -> list[Workload]:
    questions = {
        1: grouping("id1", "sum(v1)"),
        2: grouping("id1,id2", "sum(v1)"),
        3: grouping("id3", "sum(v1),mean(v3)", floats=(3,)),
        4: grouping("id4", "mean(v1),mean(v2),mean(v3)", floats=(2, 3, 4)),
        5: grouping("id6", "sum(v1),sum(v2),sum(v3)", floats=(4,)),
        6: grouping("id4,id5", "median(v3),stddev(v3)", floats=(3, 4)),
        7: grouping("id3", "max(v1),min(v2)"),
        8: largest_two(),
        10: grouping("id1,id2,id3,id4,id5,id6", "sum(v3),count", floats=(7,)),
    }
    # Records come in byte order, which for the numbers of question 6 is not a table's order.
    any_order = replace(questions[6], rows=replace(questions[6].rows, ordered=False))
    from_csv = questions | {
        1: questions[1].also(*in_stages("csv -k id1 -v v1", "sum")),
        3: questions[3].also(*in_stages("csv -k id3 -v v1,v3", "sum:1,mean:2")),
        6: any_order.also(*in_stages("csv -k id4,id5 -v v3", "--key-fields 2 median,stddev")),
    }
    return [
        *(question.on("h2o.csv", f"H2O {n}, CSV") for n, question in from_csv.items()),
        *(question.on("h2o.parquet", f"H2O {n}, Parquet") for n, question in questions.items()),
    ]


def quoted_text() -> Workload:
    select = "SELECT city, sum(price * quantity) FROM {t} WHERE quantity > 2"
    select += " GROUP BY city ORDER BY city"
    ours = [
        reduce("-k city --where 'quantity>2' 'sum(price*quantity)'"),
        pipe("csv -k city --where 'quantity>2' -v 'price*quantity'", "sum"),
        job("csv -k city --where quantity>2 -v price*quantity", "sum"),
    ]
    frame = (
        "{t}.filter(col('quantity') > 2).group_by('city')"
        ".agg((col('price') * col('quantity')).sum()).sort('city')"
    )
    question = Question(ours, [select], [select], [frame], Rows(floats=(2,)))
    return question.on("orders.csv", "quoted CSV")


def regex_groups() -> Workload:
    pattern = shlex.quote(LOG_PATTERN)
    ours = [
        reduce(f"--from regex --pattern {pattern} -k path,status 'sum(bytes)'"),
        pipe(f"regex {pattern} -k path,status -v bytes", "--key-fields 2 sum"),
    ]
    clickhouse_groups = f"extractGroups(line, {LOG_PATTERN!r})"
    duckdb_groups = f"regexp_extract(line, '{LOG_PATTERN}', ['path', 'status', 'bytes'])"
    peers = [
        c.clickhouse(
            f"WITH {clickhouse_groups} AS g SELECT g[1] AS a, g[2] AS b, sum(toInt64(g[3]))"
            f" FROM {c.CLICKHOUSE_LINES} GROUP BY a, b ORDER BY a, b"
        ),
        c.duckdb(
            "SELECT g.path, g.status, sum(g.bytes::BIGINT)"
            f" FROM (SELECT {duckdb_groups} AS g FROM {c.DUCKDB_LINES}) GROUP BY ALL ORDER BY ALL"
        ),
        c.polars(
            f"{c.POLARS_LINES}.select(col('line').str.extract_groups({LOG_PATTERN!r}))"
            ".unnest('line').group_by('path', 'status')"
            ".agg(col('bytes').cast(pl.Int64).sum()).sort('path', 'status')"
        ),
    ]
    return Workload("regex groups", "access.log", ours, peers)


def python_scripts() -> Workload:
    files = '-files "$HERE/word_mapper.py,$HERE/word_reducer.py"'
    run = f"job {files} -mapper 'python3 word_mapper.py' -reducer 'python3 word_reducer.py'"
    mapper, reducer = (f'python3 "$HERE/word_{role}.py"' for role in ("mapper", "reducer"))
    alone = f"{mapper} <$IN >/dev/null && {reducer} <words-mapped.tsv"
    return Workload(
        "Python scripts",
        "words.txt",
        [c.shell("mr-run", run), c.shell("parallel reduce", f"{run} --parallel-reduce")],
        [c.shell(c.UNIX, f"{mapper} <$IN | sort | {reducer}")],
        side_inputs="words-mapped.tsv",
        references=[c.shell("Scripts alone", alone)],
    )


def tables_suite() -> list[Workload]:
    distinct = grouping("id1", "distinct(id6)").also(*in_stages("csv -k id1 -v id6", "distinct"))
    return [
        *h2o(),
        distinct.on("h2o.csv", "distinct values"),
        lookup("regions.csv", "id6", "region", "v1").on("h2o.csv", "lookup join"),
        quoted_text(),
        regex_groups(),
        python_scripts(),
    ]
