"""The wide suite: the features and the shapes of data that the other suites leave out."""

from dataclasses import replace

from contestants import shell
from measure import Workload
from outputs import Rows
from questions import Question, grouping, in_stages, job, lookup, pipe, reduce, sort

CLICKS = "clicks.csv"


def computed_key(ours: str, clickhouse: str, duckdb: str, polars: str) -> Question:
    """Sums a column under one key, which each contestant works out in its own words."""
    select = "SELECT k, sum(ms) FROM (SELECT {} AS k, ms FROM {{t}}) GROUP BY k ORDER BY k"
    return Question(
        [reduce(f"-k '{ours}' 'sum(ms)'"), pipe(f"csv -k '{ours}' -v ms", "sum")],
        [select.format(clickhouse)],
        [select.format(duckdb)],
        [f"{{t}}.select('ms', k={polars}).group_by('k').agg(col('ms').sum()).sort('k')"],
    )


def dates() -> list[Workload]:
    day = computed_key("date(ts)", "toDate(ts)", "ts::DATE", "col('ts').dt.date()")
    weekday = computed_key("weekday(ts)", "toDayOfWeek(ts)", "isodow(ts)", "col('ts').dt.weekday()")
    month = computed_key(
        'strftime(ts,"%Y-%m")',
        "formatDateTime(ts, '%Y-%m')",
        "strftime(ts, '%Y-%m')",
        "col('ts').dt.strftime('%Y-%m')",
    )
    parsed = computed_key(
        'date(strptime(day,"%d/%m/%Y"))',
        "toDate(parseDateTime(day, '%d/%m/%Y'))",
        "strptime(day, '%d/%m/%Y')::DATE",
        "col('day').str.to_date('%d/%m/%Y')",
    )
    return [
        day.also(job("csv -k date(ts) -v ms", "sum")).on(CLICKS, "date", ts="time"),
        weekday.on(CLICKS, "weekday", ts="time"),
        month.on(CLICKS, "strftime", ts="time"),
        parsed.on(CLICKS, "strptime"),
        # The engines compare these times as text, which is right as they share one zone.
        grouping("account", "min(ts),max(ts)").on(CLICKS, "first and last time"),
    ]


def each() -> Workload:
    question = computed_key(
        'each(tags,"|")',
        "arrayJoin(splitByChar('|', tags))",
        "unnest(string_split(tags, '|'))",
        "col('tags').str.split('|')",
    )
    frames = [frame.replace(".group_by", ".explode('k').group_by") for frame in question.polars]
    return replace(question, polars=frames).on(CLICKS, "each")


def sorts() -> list[Workload]:
    """The id settles ties, which the engines would leave in any order."""
    select = "SELECT * FROM {t} ORDER BY ms DESC, id"
    frame = "{t}.sort('ms', 'id', descending=[True, False])"
    whole = Question([sort("-k ms:r -k id")], [select], [select], [frame])
    first = [f"{select} LIMIT 100"]
    head = Question([sort("-k ms:r -k id --head 100")], first, first, [f"{frame}.head(100)"])
    latest = Question(
        [sort("--per account -k ts:r -k id:r --head 1")],
        [
            "SELECT * FROM {t} ORDER BY account, ts DESC, id DESC LIMIT 1 BY account",
            "SELECT untuple(argMax(tuple(*), (ts, id))) FROM {t} GROUP BY account ORDER BY account",
        ],
        ["SELECT DISTINCT ON (account) * FROM {t} ORDER BY account, ts DESC, id DESC"],
        [
            "{t}.filter(col('ts').str.to_datetime().pipe(lambda t: t == t.max().over('account')))"
            ".sort('account', 'ts', 'id', descending=[False, True, True])"
            ".filter(col('account').is_first_distinct())"
        ],
    )
    return [
        whole.on(CLICKS, "sort by columns"),
        head.on(CLICKS, "--head"),
        latest.on(CLICKS, "--per"),
    ]


def output_format(name: str) -> Workload:
    """The engines may write the rows in any order."""
    select = "SELECT * FROM {t} WHERE ms > 200"
    ours = shell("mr-map", f"mr-map csv --where 'ms>200' $IN --to {name} -o $OUT")
    rows = Rows(name, ordered=False)
    question = Question([ours], [select], [select], ["{t}.filter(col('ms') > 200)"], rows)
    return question.on(CLICKS, f"--to {name}")


def sum_by(key: str, value: str) -> Question:
    return grouping(key, f"sum({value})").also(*in_stages(f"csv -k {key} -v {value}", "sum"))


def wide_suite() -> list[Workload]:
    return [
        *dates(),
        each(),
        *sorts(),
        lookup("accounts.csv", "account", "country", "ms").on(CLICKS, "lookup by text"),
        *map(output_format, ("tsv", "csv", "json", "parquet")),
        sum_by("k", "c200").on("columns.csv", "200 columns"),
        sum_by("page", "ms").on(CLICKS, "skewed keys"),
        grouping("page", "median(ms)", floats=(2,)).on(CLICKS, "skewed median"),
        sum_by("id", "ms").on(CLICKS, "distinct keys"),
    ]
