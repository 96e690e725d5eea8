"""The contestants, and how each engine reads and writes. $IN is the input and $OUT the result."""

import shlex
import sys

from commands import HERE
from inputs import schema
from measure import Contestant

UNIX = "Unix"
HADOOP = "Hadoop"

CLICKHOUSE_SINKS = {
    "records": "TSVRaw",
    "tsv": "TSVRawWithNames",
    "csv": "CSVWithNames",
    "json": "JSONEachRow",
    "parquet": "Parquet",
}
DUCKDB_SINKS = {
    "records": r"FORMAT csv, DELIMITER E'\t', HEADER false, QUOTE ''",
    "tsv": r"FORMAT csv, DELIMITER E'\t', QUOTE ''",
    "csv": "FORMAT csv",
    "json": "FORMAT json",
    "parquet": "FORMAT parquet",
}
POLARS_TSV = r"sink_csv('$OUT', separator='\t', quote_style='never'"
POLARS_SINKS = {
    "records": f"{POLARS_TSV}, include_header=False",
    "cents": f"{POLARS_TSV}, include_header=False, float_precision=2",
    "tsv": POLARS_TSV,
    "csv": "sink_csv('$OUT'",
    "json": "sink_ndjson('$OUT'",
    "parquet": "sink_parquet('$OUT', compression='snappy'",
}


def shell(name: str, *commands: str) -> Contestant:
    return Contestant(name, list(commands))


def engine(name: str, queries: list[str]) -> Contestant:
    script = [sys.executable, str(HERE / "peers.py"), name]
    return Contestant(name, [shlex.join([*script, query]) for query in queries])


def clickhouse(*selects: str, to: str = "records") -> Contestant:
    sink = f"INSERT INTO FUNCTION file('$OUT', {CLICKHOUSE_SINKS[to]})"
    return engine("ClickHouse", [f"{sink} {select}" for select in selects])


def duckdb(*selects: str, to: str = "records", settings: str = "") -> Contestant:
    sink = f"TO '$OUT' ({DUCKDB_SINKS[to]})"
    return engine("DuckDB", [f"{settings} COPY ({select}) {sink}" for select in selects])


def polars(*frames: str, to: str = "records") -> Contestant:
    sinks = [f"{POLARS_SINKS[to]}, engine='{mode}')" for mode in ("streaming", "in-memory")]
    return engine("Polars", [f"{frame}.{sink}" for frame in frames for sink in sinks])


def clickhouse_tsv(columns: str) -> str:
    return f"file('$IN', TSVRaw, '{columns}')"


def duckdb_tsv(**columns: str) -> str:
    dialect = r"delim = E'\t', header = false, quote = '', escape = '', auto_detect = false"
    return f"read_csv('$IN', {dialect}, columns = {columns})"


def polars_schema(columns: dict[str, str]) -> str:
    return "{" + ", ".join(f"'{name}': pl.{kind}" for name, kind in columns.items()) + "}"


def polars_tsv(**columns: str) -> str:
    dialect = r"separator='\t', has_header=False, quote_char=None"
    return f"pl.scan_csv('$IN', {dialect}, schema={polars_schema(columns)})"


CLICKHOUSE_LINES = "file('$IN', LineAsString)"
DUCKDB_LINES = duckdb_tsv(line="VARCHAR").replace(r"\t", r"\x01")
POLARS_LINES = "pl.scan_lines('$IN')"

# The engines are told every column's type, and that a file has no quotes where that is so.
QUOTED = {"orders.csv"}
CLICKHOUSE_TYPES = {"text": "String", "int": "Int32", "float": "Float64", "time": "DateTime"}
DUCKDB_TYPES = {"text": "VARCHAR", "int": "INTEGER", "float": "DOUBLE", "time": "TIMESTAMP"}
POLARS_TYPES = {"text": "String", "int": "Int32", "float": "Float64", "time": "Datetime"}


def typed(file: str, types: dict[str, str], changes: dict[str, str]) -> dict[str, str]:
    return {name: types[kind] for name, kind in (schema(file) | changes).items()}


def clickhouse_table(file: str, **changes: str) -> str:
    if file.endswith(".parquet"):
        return f"file('{file}', Parquet)"
    columns = ", ".join(map(" ".join, typed(file, CLICKHOUSE_TYPES, changes).items()))
    return f"file('{file}', CSVWithNames, '{columns}')"


def duckdb_table(file: str, **changes: str) -> str:
    if file.endswith(".parquet"):
        return f"read_parquet('{file}')"
    quote = '"' if file in QUOTED else ""
    dialect = f"header = true, quote = '{quote}', escape = '{quote}', auto_detect = false"
    return f"read_csv('{file}', {dialect}, columns = {typed(file, DUCKDB_TYPES, changes)})"


def polars_table(file: str, **changes: str) -> str:
    if file.endswith(".parquet"):
        return f"pl.scan_parquet('{file}')"
    quote = '"' if file in QUOTED else None
    columns = polars_schema(typed(file, POLARS_TYPES, changes))
    return f"pl.scan_csv('{file}', quote_char={quote!r}, schema={columns})"
