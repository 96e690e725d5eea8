"""A question about a table, in the words of each contestant."""

from dataclasses import dataclass, field, replace

import contestants as c
from measure import Contestant, Workload
from outputs import Rows


@dataclass(frozen=True)
class Question:
    """In the queries, {t} stands for the table and {side} for the one that is looked up."""

    ours: list[Contestant]
    # Each engine's ways to put the question. The fastest counts.
    clickhouse: list[str]
    duckdb: list[str]
    polars: list[str]
    rows: Rows = field(default_factory=Rows)
    side: str = ""

    def also(self, *ours: Contestant) -> Question:
        return replace(self, ours=[*self.ours, *ours])

    def on(self, file: str, name: str, **types: str) -> Workload:
        """The workload that asks this of `file`, with other `types` for some of its columns."""
        engines = [
            (c.clickhouse, c.clickhouse_table, self.clickhouse),
            (c.duckdb, c.duckdb_table, self.duckdb),
            (c.polars, c.polars_table, self.polars),
        ]
        peers = []
        for engine, table, queries in engines:
            tables = {"t": table(file, **types), "side": self.side and table(self.side)}
            peers.append(engine(*(q.format(**tables) for q in queries), to=self.rows.format))
        return Workload(name, file, self.ours, peers, self.rows, side_inputs=self.side)


def reduce(arguments: str) -> Contestant:
    return c.shell("mr-reduce", f"mr-reduce {arguments} $IN --to records -o $OUT")


def sort(arguments: str) -> Contestant:
    return c.shell("mr-sort", f"mr-sort {arguments} $IN --to records -o $OUT")


def pipe(mapper: str, reducer: str) -> Contestant:
    return c.shell("pipe", f"mr-map {mapper} $IN | mr-reduce {reducer} -o $OUT")


def job(mapper: str, reducer: str) -> Contestant:
    return c.shell("mr-run", f"aggregate '{mapper}' '{reducer}'")


def in_stages(mapper: str, reducer: str) -> list[Contestant]:
    return [pipe(mapper, reducer), job(mapper, reducer)]


# An operation in ClickHouse, DuckDB and Polars.
OPERATIONS = {
    "count": ("count()", "count(*)", "pl.len()"),
    "sum": ("sum({})", "sum({})", "col('{}').sum()"),
    "min": ("min({})", "min({})", "col('{}').min()"),
    "max": ("max({})", "max({})", "col('{}').max()"),
    "mean": ("avg({})", "avg({})", "col('{}').mean()"),
    "median": ("quantileExactInclusive(0.5)({})", "median({})", "col('{}').median()"),
    "stddev": ("stddevSamp({})", "stddev({})", "col('{}').std()"),
    "distinct": ("uniqExact({})", "count(DISTINCT {})", "col('{}').n_unique()"),
}


def grouping(keys: str, operations: str, floats: tuple[int, ...] = ()) -> Question:
    """`mr-reduce -k KEYS OPERATIONS`, where both name only plain columns."""
    calls = [call.rstrip(")").partition("(") for call in operations.split(",")]
    clickhouse, duckdb, polars = (
        [OPERATIONS[name][engine].format(column) for name, _, column in calls]
        for engine in range(3)
    )
    select = f"SELECT {keys}, {{}} FROM {{{{t}}}} GROUP BY {keys} ORDER BY {keys}"
    results = ", ".join(f"r{number}={result}" for number, result in enumerate(polars))
    return Question(
        [reduce(f"-k {keys} '{operations}'")],
        [select.format(", ".join(clickhouse))],
        [select.format(", ".join(duckdb))],
        [f"{{t}}.group_by({keys.split(',')}).agg({results}).sort({keys.split(',')})"],
        Rows(floats=floats),
    )


def lookup(side: str, on: str, key: str, value: str) -> Question:
    """Sums `value` under a `key` that comes from the table `side`."""
    select = f"SELECT {key}, sum({value}) FROM {{t}} AS a {{join}} {{side}} AS b USING ({on})"
    select += f" GROUP BY {key} ORDER BY {key}"
    joined = f"{{t}}.join({{side}}, on='{on}', how='left')"
    return Question(
        [reduce(f"--lookup {side} --on {on} -k {key} 'sum({value})'")],
        [select.replace("{join}", "LEFT ANY JOIN")],
        [select.replace("{join}", "LEFT JOIN")],
        [f"{joined}.group_by('{key}').agg(col('{value}').sum()).sort('{key}')"],
        side=side,
    )
