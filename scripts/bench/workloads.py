"""The main suite: each workload as we and the peers would best run it, file to file, in key order.

In the queries k is the key, v the value and line a whole line.
"""

import shutil

from contestants import (
    CLICKHOUSE_LINES,
    DUCKDB_LINES,
    HADOOP,
    POLARS_LINES,
    UNIX,
    clickhouse,
    clickhouse_tsv,
    duckdb,
    duckdb_tsv,
    polars,
    polars_tsv,
    shell,
)
from measure import Contestant, Workload

BY_KEY = "GROUP BY k ORDER BY k"


def word_count(name: str, file: str, ours: list[Contestant], unix: Contestant) -> Workload:
    clickhouse_count = f"SELECT arrayJoin({{}}) AS k, count() FROM {CLICKHOUSE_LINES} {BY_KEY}"
    duckdb_words = f"SELECT unnest(string_split(line, ' ')) AS k FROM {DUCKDB_LINES}"
    polars_words = f"{POLARS_LINES}.select(k=col('line').str.split(' ')).explode('k')"
    peers = [
        clickhouse(
            clickhouse_count.format("splitByChar(' ', line)"),
            clickhouse_count.format("splitByWhitespace(line)"),
        ),
        duckdb(f"SELECT k, count(*) FROM ({duckdb_words}) {BY_KEY}"),
        polars(f"{polars_words}.group_by('k').len().sort('k')"),
        unix,
    ]
    return Workload(name, file, ours, peers)


def count_lines() -> Workload:
    ours = [
        shell("mr-run", "aggregate lines sum"),
        shell("mr-reduce", "mr-reduce count -o $OUT $IN"),
    ]
    peers = [
        clickhouse(f"SELECT line AS k, count() FROM {CLICKHOUSE_LINES} {BY_KEY}"),
        duckdb(f"SELECT line AS k, count(*) FROM {DUCKDB_LINES} {BY_KEY}"),
        polars(f"{POLARS_LINES}.group_by('line').len().sort('line')"),
        shell(UNIX, "tally $IN", "table '{ t[$0]++ }' $IN"),
    ]
    return Workload("count lines", "urls.txt", ours, peers)


def few_groups() -> Workload:
    """The peers may use floats, which are inexact, as long as the rounded results are right."""
    results = ("min(v)", "max(v)", "sum(v)")
    clickhouse_cents = ", ".join(f"toDecimal64(toString(round({r}, 2)), 2)" for r in results)
    duckdb_cents = ", ".join(f"{r}::DECIMAL(18, 2)" for r in results)
    polars_results = "a=col('v').min(), b=col('v').max(), c=col('v').sum()"
    awk = """{ v = $2 + 0; if (!($1 in s)) a[$1] = b[$1] = v
               s[$1] += v; if (v < a[$1]) a[$1] = v; else if (v > b[$1]) b[$1] = v }
             END { for (k in s) printf "%s\\t%.2f\\t%.2f\\t%.2f\\n", k, a[k], b[k], s[k] }"""
    peers = [
        clickhouse(
            *(
                f"SELECT k, {clickhouse_cents} FROM {clickhouse_tsv(f'k String, v {v}')} {BY_KEY}"
                for v in ("Float64", "Decimal64(2)")
            )
        ),
        duckdb(
            *(
                f"SELECT k, {duckdb_cents} FROM {duckdb_tsv(k='VARCHAR', v=v)} {BY_KEY}"
                for v in ("DOUBLE", "DECIMAL(18, 2)")
            )
        ),
        polars(
            *(
                f"{polars_tsv(k='String', v=v)}.group_by('k').agg({polars_results}).sort('k')"
                for v in ("Float64", "Decimal(18, 2)")
            ),
            to="cents",
        ),
        shell(UNIX, "grouped $IN -R 2 min 2 max 2 sum 2", f"awk '{awk}' $IN | sort -k1,1"),
    ]
    ours = [shell("mr-reduce", "mr-reduce min,max,sum -o $OUT $IN")]
    return Workload("few groups", "prices.tsv", ours, peers)


def many_groups() -> Workload:
    ours = [
        shell("mr-run", "aggregate 'fields -k 1 -v 2' sum"),
        shell("mr-reduce", "mr-reduce sum:1 -o $OUT $IN"),
    ]
    peers = [
        clickhouse(
            f"SELECT k, sum(v) FROM {clickhouse_tsv('k String, v Int64, x String')} {BY_KEY}"
        ),
        duckdb(
            f"SELECT k, sum(v) FROM {duckdb_tsv(k='VARCHAR', v='BIGINT', x='VARCHAR')} {BY_KEY}"
        ),
        polars(
            polars_tsv(k="String", v="Int64", x="String")
            + ".group_by('k').agg(col('v').sum()).sort('k')"
        ),
        shell(UNIX, "grouped $IN sum 2", "sort $IN | datamash -g 1 sum 2"),
    ]
    return Workload("many groups", "visits.tsv", ours, peers)


def json_lines() -> Workload:
    select = "SELECT path AS k, sum(bytes) FROM"
    extract = "SELECT JSONExtractString(line, 'path') AS k, sum(JSONExtractInt(line, 'bytes')) FROM"
    peers = [
        clickhouse(
            f"{select} file('$IN', JSONEachRow, 'path String, bytes Int64') {BY_KEY}",
            f"{extract} {CLICKHOUSE_LINES} {BY_KEY}",
        ),
        duckdb(
            f"{select} read_ndjson('$IN', columns = {{path: 'VARCHAR', bytes: 'BIGINT'}}) {BY_KEY}"
        ),
        polars(
            "pl.scan_ndjson('$IN', schema={'path': pl.String, 'bytes': pl.Int64})"
            ".group_by('path').agg(col('bytes').sum()).sort('path')"
        ),
    ]
    ours = [shell("mr-run", "aggregate 'json -k path -v bytes' sum")]
    return Workload("JSON Lines", "events.jsonl", ours, peers)


# Sorting by the key and sorting whole lines give the same output on these inputs.
DUCKDB_SORTS = (
    f"FROM {duckdb_tsv(k='VARCHAR', v='VARCHAR')} ORDER BY k",
    f"FROM {DUCKDB_LINES} ORDER BY line",
)


def key_sort(name: str, file: str) -> Workload:
    peers = [
        clickhouse(
            f"SELECT * FROM {clickhouse_tsv('k String, v String')} ORDER BY k",
            f"SELECT * FROM {CLICKHOUSE_LINES} ORDER BY line",
        ),
        duckdb(*DUCKDB_SORTS),
        polars(f"{polars_tsv(k='String', v='String')}.sort('k')", f"{POLARS_LINES}.sort('line')"),
        shell(UNIX, "sort -s -k1,1 $IN", "sort $IN"),
    ]
    return Workload(name, file, [shell("mr-sort", "mr-sort -o $OUT $IN")], peers)


def three_key_sort() -> Workload:
    keys, order = "-k1,1 -k2,2nr -k3,3", "ORDER BY a, b DESC, c"
    peers = [
        clickhouse(f"SELECT * FROM {clickhouse_tsv('a String, b Int32, c String')} {order}"),
        duckdb(f"FROM {duckdb_tsv(a='VARCHAR', b='INTEGER', c='VARCHAR')} {order}"),
        polars(
            polars_tsv(a="String", b="Int32", c="String")
            + ".sort('a', 'b', 'c', descending=[False, True, False])"
        ),
        shell(UNIX, f"sort -s {keys} $IN"),
    ]
    ours = [shell("mr-sort", f"mr-sort {keys} -o $OUT $IN")]
    return Workload("three-key sort", "triples.tsv", ours, peers)


def spilling_sort() -> Workload:
    """Polars has no memory limit to set, and ClickHouse fails under one this low."""
    # DuckDB runs out of memory with its default read buffers, or with a second thread.
    sorts = (q.replace("'$IN',", "'$IN', buffer_size = 2097152,") for q in DUCKDB_SORTS)
    peers = [
        duckdb(*sorts, settings="SET memory_limit = '100MiB'; SET threads = 1;"),
        shell(UNIX, "MEMORY=100M sort -s -k1,1 $IN", "MEMORY=100M sort $IN"),
    ]
    ours = [shell("mr-sort", "mr-sort -S 100M -o $OUT $IN")]
    return Workload("spilling sort", "wide.tsv", ours, peers)


def user_scripts() -> Workload:
    files = '-files "$HERE/map.awk,$HERE/reduce.awk"'
    scripts = f"{files} -mapper 'mawk -f map.awk' -reducer 'mawk -f reduce.awk'"
    local = "-fs file:/// -jt local -D mapreduce.local.map.tasks.maximum=$CORES"
    peers = [shell(UNIX, 'mawk -f "$HERE/map.awk" $IN | sort | mawk -f "$HERE/reduce.awk"')]
    if shutil.which("mapred"):
        peers.append(shell(HADOOP, f"mapred streaming {local} {scripts} -input $IN -output $OUT"))
    return Workload("user scripts", "words.txt", [shell("mr-run", f"job {scripts}")], peers)


def main_suite() -> list[Workload]:
    job = shell("mr-run", "aggregate words sum")
    pipe = shell("pipe", "mr-map words $IN | mr-reduce sum -o $OUT")
    unix = shell(UNIX, "wordcount $IN", r"tr ' ' '\n' <$IN | tally")
    unix_gzip = shell(UNIX, "gzip -dc $IN | wordcount")
    return [
        word_count("word count", "words.txt", [job, pipe], unix),
        word_count("word count, gzip", "words.txt.gz", [job], unix_gzip),
        count_lines(),
        few_groups(),
        many_groups(),
        json_lines(),
        key_sort("wide sort", "wide.tsv"),
        key_sort("short sort", "pairs.tsv"),
        three_key_sort(),
        spilling_sort(),
        user_scripts(),
    ]
