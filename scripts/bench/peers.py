"""Runs one query in one engine: `peers.py ENGINE QUERY`, with $IN and $OUT filled in.

The time that it writes to $SECONDS_FILE leaves out Python's start-up, the import and the
connection. Only the chosen engine is imported, so that the others do not count towards its memory.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

Execute = Callable[[str], object]


def clickhouse() -> Execute:
    from chdb.session import Session

    execute: Execute = Session().query
    execute(f"SET max_threads = {os.environ['CORES']}, output_format_decimal_trailing_zeros = 1")
    return execute


def duckdb() -> Execute:
    from duckdb import connect

    return connect(
        config={"preserve_insertion_order": False, "temp_directory": os.environ["TMPDIR"]}
    ).execute


def polars() -> Execute:
    import polars as pl

    pl.LazyFrame({"warm": [1]}).collect()
    return lambda query: eval(query, {"pl": pl, "col": pl.col})


ENGINES = {"ClickHouse": clickhouse, "DuckDB": duckdb, "Polars": polars}

if __name__ == "__main__":
    engine, query = sys.argv[1:]
    query = query.replace("$IN", os.environ["IN"]).replace("$OUT", os.environ["OUT"])
    execute = ENGINES[engine]()
    start = time.perf_counter()
    execute(query)
    Path(os.environ["SECONDS_FILE"]).write_text(str(time.perf_counter() - start))
