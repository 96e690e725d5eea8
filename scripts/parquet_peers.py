"""Exchanges Parquet files with pyarrow and DuckDB. Run it by way of scripts/test-parquet."""

import datetime as dt
import json
import os
import random
import subprocess
import tempfile
import uuid
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any, cast

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

Rows = list[dict[str, Any]]

TEXTS = [
    "a",
    "007",
    "NA",
    "5",
    "true",
    "tab\there",
    "two\nlines\r",
    'a "quote"',
    "back\\slash",
    "é😀",
    "[1]",
    "x" * 40,
]
PLAIN: dict[str, Any] = {"use_dictionary": False}
DELTAS = {"id": "DELTA_BINARY_PACKED", "long": "DELTA_BINARY_PACKED", "text": "DELTA_BYTE_ARRAY"}
DELTAS |= {
    "tags.list.element": "DELTA_LENGTH_BYTE_ARRAY",
    "wide": "DELTA_BYTE_ARRAY",
    "flag": "RLE",
}
DELTAS |= dict.fromkeys(["price", "ratio", "small"], "BYTE_STREAM_SPLIT")
PYARROW_OPTIONS: dict[str, dict[str, Any]] = {
    **{
        codec: {"compression": codec}
        for codec in ["none", "snappy", "gzip", "brotli", "zstd", "lz4"]
    },
    **{
        f"v2-{codec}": {"compression": codec, "data_page_version": "2.0"}
        for codec in ["none", "gzip", "zstd", "lz4"]
    },
    "plain": PLAIN | {"compression": "none"},
    "deltas": PLAIN
    | {"column_encoding": DELTAS, "compression": "none", "data_page_version": "2.0"},
    "small-pages": {"data_page_size": 200, "write_batch_size": 7, "dictionary_pagesize_limit": 300},
    "small-groups": {"row_group_size": 33, "write_page_checksum": True, "write_page_index": True},
    "integer-decimals": {"store_decimal_as_integer": True, "use_compliant_nested_type": False},
}
DUCKDB_OPTIONS = {
    **{
        codec: f"compression {codec}"
        for codec in ["uncompressed", "snappy", "gzip", "brotli", "zstd", "lz4_raw"]
    },
    "v2": "parquet_version v2, dictionary_size_limit 0",
}


def sample(rows: int) -> pa.Table:
    """A table with every kind of column, and with nulls at every level."""
    dice = random.Random(rows)

    def maybe[T](make: Callable[[], T]) -> T | None:
        return None if dice.random() < 0.15 else make()

    def some(make: Callable[[], Any]) -> list[Any]:
        return [maybe(make) for _ in range(dice.randrange(4))]

    def integer(bits: int) -> int:
        return dice.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1)) >> dice.randrange(bits)

    def text() -> str:
        return dice.choice(TEXTS)

    def time() -> dt.datetime:
        return dt.datetime(1970, 1, 1) + dt.timedelta(
            seconds=integer(33), milliseconds=dice.choice([0, 5, 120])
        )

    def point() -> dict[str, Any]:
        return {"x": maybe(lambda: integer(8)), "name": maybe(text)}

    point_type = pa.struct([("x", pa.int32()), ("name", pa.string())])
    columns: dict[str, tuple[Any, Callable[[], Any]]] = {
        "text": (pa.string(), text),
        "flag": (pa.bool_(), lambda: dice.random() < 0.5),
        "small": (pa.int32(), lambda: integer(3)),
        "long": (pa.int64(), lambda: integer(64)),
        "unsigned": (pa.uint64(), lambda: dice.randrange(2**64)),
        "price": (pa.float64(), lambda: round(dice.uniform(-100, 100), dice.randrange(5))),
        "ratio": (pa.float64(), lambda: dice.random() * 10 ** dice.randrange(-30, 30)),
        "money": (pa.decimal128(9, 2), lambda: Decimal(f"{integer(30)}e-2")),
        "wide": (pa.decimal128(38, 10), lambda: Decimal(f"{integer(120)}e-10")),
        "day": (pa.date32(), lambda: dt.date.fromordinal(dice.randrange(1, 3_652_060))),
        "clock": (pa.time64("us"), lambda: time().time()),
        "local": (pa.timestamp("us"), time),
        "instant": (pa.timestamp("ms", "UTC"), lambda: time().replace(tzinfo=dt.UTC)),
        "point": (point_type, point),
        "tags": (pa.list_(pa.string()), lambda: some(text)),
        "grid": (pa.list_(pa.list_(pa.int64())), lambda: some(lambda: some(lambda: integer(8)))),
        "route": (pa.list_(point_type), lambda: some(point)),
        "counts": (
            pa.map_(pa.string(), pa.int32()),
            lambda: [(key, integer(8)) for key in dice.sample(TEXTS, 2)],
        ),
    }
    arrays = {
        name: pa.array([maybe(make) for _ in range(rows)], kind)
        for name, (kind, make) in columns.items()
    }
    table = pa.table({"id": pa.array(range(rows), pa.int32()), **arrays})
    return table.cast(table.schema.set(0, pa.field("id", pa.int32(), nullable=False)))


def spelled(value: object) -> object:
    """`value` as our JSON has it, once that is parsed with exact numbers."""
    if isinstance(value, dict):
        return {key: spelled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [spelled(item) for item in value]
    if isinstance(value, (dt.datetime, dt.time)):
        clock = (
            value.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").rstrip(".")
        )
        return clock + ("Z" if value.tzinfo else "")
    if isinstance(value, (dt.date, uuid.UUID)):
        return str(value)
    return Decimal(repr(value)) if isinstance(value, float) else value


def rows_of(table: pa.Table) -> Rows:
    return cast("Rows", spelled(table.to_pylist(maps_as_pydicts="strict")))


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout.decode()


def our_rows(path: Path, *options: str) -> Rows:
    lines = run("mr-map", "parquet", "--to", "json", *options, path).split("\n")[:-1]
    return [json.loads(line, parse_float=Decimal) for line in lines]


def expect(name: str, found: Rows, expected: Rows) -> None:
    for index, (row, wanted) in enumerate(zip(found, expected, strict=True)):
        if row != wanted:
            wrong = {
                key: (row.get(key), value) for key, value in wanted.items() if row.get(key) != value
            }
            raise SystemExit(f"{name}, row {index + 1}: found and expected are {wrong or row}")
    print(f"ok: {name}")


def written_by_peers(table: pa.Table, folder: Path) -> Iterator[Path]:
    for name, options in PYARROW_OPTIONS.items():
        pq.write_table(
            table, path := folder / f"pyarrow-{name}.parquet", store_schema=False, **options
        )
        yield path
    for name, settings in DUCKDB_OPTIONS.items():
        path = folder / f"duckdb-{name}.parquet"
        duckdb.from_arrow(table).query("rows", f"copy rows to '{path}' ({settings})")
        yield path


def check_reading(folder: Path) -> None:
    for count in (0, 3000):
        table = sample(count)
        for path in written_by_peers(table, folder):
            expect(f"{path.name} with {count} rows", our_rows(path), rows_of(table))

    path = folder / "other.parquet"
    times = sample(500).select(["local"])
    pq.write_table(times, path, use_deprecated_int96_timestamps=True)
    expect("INT96", our_rows(path), rows_of(times))

    duckdb.sql(
        f"""copy (select 0.1::float as single, 'infinity'::date as never,
        timestamp_ns '1969-12-31 23:59:59.000000001' as fine,
        uuid '00112233-4455-6677-8899-aabbccddeeff' as id,
        interval '14 months 3 days 1.5 seconds' as span, '{{"a": ["5", 5]}}'::json as doc,
        map {{1: 'nan'::double}} as odd, 4294967295::uinteger as most) to '{path}'"""
    )
    rare = {"single": Decimal("0.1"), "never": "infinity", "fine": "1969-12-31T23:59:59.000000001"}
    rare |= {
        "id": "00112233-4455-6677-8899-aabbccddeeff",
        "span": "P14M3DT1.5S",
        "doc": {"a": ["5", 5]},
    }
    expect("rarer types", our_rows(path), [rare | {"odd": {"1": "NaN"}, "most": 4294967295}])


def check_one_large_group(folder: Path) -> None:
    part = sample(1000).select(["id", "text", "price", "tags"])
    table = pa.concat_tables([part] * 400).append_column("row", pa.array(range(400_000)))
    expected, path = rows_of(table), folder / "large.parquet"
    pq.write_table(table, path, row_group_size=10**7)
    expect("one large row group of many pages", our_rows(path, "--parallel", "3"), expected)
    duckdb.from_arrow(table).query(
        "rows", f"copy rows to '{path}' (row_group_size 10000000, dictionary_size_limit 0)"
    )
    expect("one large row group of one page", our_rows(path, "--parallel", "3"), expected)


def check_writing(folder: Path) -> None:
    theirs, ours = folder / "theirs.parquet", folder / "ours.parquet"
    for count in (0, 30_000):
        table = sample(count)
        pq.write_table(table, theirs)
        run("mr-map", "parquet", theirs, "-o", ours)
        nested = [field.name for field in table.schema if pa.types.is_nested(field.type)]
        by_duckdb = duckdb.read_parquet(str(ours)).to_arrow_table()
        for reader, read in {"pyarrow": pq.read_table(ours), "DuckDB": by_duckdb}.items():
            rows = [
                row | {name: row[name] and json.loads(row[name]) for name in nested}
                for row in rows_of(read)
            ]
            expect(f"{reader} reads {count} rows of ours", rows, rows_of(table))
        expect(f"we read {count} rows of ours", our_rows(ours), rows_of(table))

    for condition in [
        "money < -5",
        "wide < -1",
        "text > 'tab'",
        "day > '9000-01-01'",
        "id > 29990",
    ]:
        expect_same_count(condition, ours, theirs)


def check_writing_texts(folder: Path) -> None:
    """Columns that keep their dictionary, give it up, or have no value, over several row groups."""
    rows = range(400_000)
    table = pa.table(
        {
            "few": [f"é{row % 300}" if row % 7 else None for row in rows],
            "distinct": [f"{row * 7919 % 400_000:020}" if row % 1000 else None for row in rows],
            "late": [f"{row}" if row > 100_000 else None for row in rows],
            "long": ["x" * 100 if row == 5 else "same" for row in rows],
            "none": pa.nulls(len(rows), pa.string()),
        }
    )
    theirs, ours = folder / "theirs.parquet", folder / "ours.parquet"
    pq.write_table(table, theirs)
    run("mr-map", "parquet", theirs, "-o", ours)
    expect("pyarrow reads our texts", pq.read_table(ours).to_pylist(), table.to_pylist())
    by_duckdb = duckdb.read_parquet(str(ours)).to_arrow_table()
    expect("DuckDB reads our texts", by_duckdb.to_pylist(), table.to_pylist())
    for condition in [
        "few = 'é99'",
        "late < '100002'",
        "late >= '399999'",
        "long > 't'",
        "none is null",
    ]:
        expect_same_count(condition, ours, theirs)


def expect_same_count(condition: str, ours: Path, theirs: Path) -> None:
    """DuckDB skips row groups by their statistics, so these have to be right."""
    counts = [
        [{"rows": len(duckdb.read_parquet(str(path)).filter(condition))}] for path in (ours, theirs)
    ]
    expect(f"DuckDB finds {condition}", *counts)


def write_fixtures(folder: Path) -> None:
    table = sample(40)
    kept = [
        "pyarrow-" + name
        for name in ["plain", "deltas", "gzip", "brotli", "v2-zstd", "small-pages"]
    ]
    for path in written_by_peers(table, folder):
        if path.stem not in [*kept, "duckdb-lz4_raw", "duckdb-v2"]:
            path.unlink()
    exact = json.dumps(rows_of(table), default=lambda number: f"<{number:f}>", ensure_ascii=False)
    (folder / "rows.json").write_text(
        exact.replace('"<', "").replace('>"', "").replace(', {"id"', ',\n{"id"') + "\n"
    )


def main() -> None:
    duckdb.sql("set TimeZone = 'UTC'")
    if fixtures := os.environ.get("FIXTURES"):
        write_fixtures(Path(fixtures))
        return
    with tempfile.TemporaryDirectory() as folder:
        for check in (check_reading, check_one_large_group, check_writing, check_writing_texts):
            check(Path(folder))


if __name__ == "__main__":
    main()
