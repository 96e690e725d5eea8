"""Digests of outputs, which are equal where two contestants gave the same answer."""

import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from commands import RunError, bash

# Describes the files of one output.
Digest = Callable[[list[Path]], str]

DIGITS = 7
# Decimal data often lies exactly halfway between two rounded values, where the last bit of a float
# would decide. Scaling by a number that is not round moves it away from there.
OFF_THE_TIES = 1.0123456789012


@dataclass(frozen=True)
class Bytes:
    """Every byte counts, after a filter from prelude.sh."""

    filter: str = "cat"

    def __call__(self, files: list[Path]) -> str:
        argv = [*bash(f'cat "$@" </dev/null | {self.filter} | cksum'), "bash", *map(str, files)]
        done = subprocess.run(argv, capture_output=True, text=True)
        if done.returncode:
            raise RunError(f"cannot read the output: {done.stderr.strip()}")
        crc, size = done.stdout.split()
        if size == "0":
            raise RunError("the output is empty")
        return f"{size} bytes with CRC {crc}"


@dataclass(frozen=True)
class Rows:
    """Every cell counts as text, whatever its type and quotes. Columns count from 1."""

    format: str = "records"
    # These are compared as numbers, after rounding.
    floats: tuple[int, ...] = ()
    ordered: bool = True

    def scan(self, files: list[Path]) -> pl.LazyFrame:
        match self.format:
            case "parquet":
                return pl.scan_parquet(files)
            case "json":
                return pl.scan_ndjson(files)
            case "csv":
                return pl.scan_csv(files, infer_schema=False)
        header = self.format == "tsv"
        return pl.scan_csv(
            files, separator="\t", has_header=header, quote_char=None, infer_schema=False
        )

    def cell(self, position: int, column: str) -> pl.Expr:
        if position in self.floats:
            number = pl.col(column).cast(pl.Float64).fill_nan(None)
            return (number * OFF_THE_TIES).round_sig_figs(DIGITS)
        return pl.col(column).cast(pl.String).fill_null("")

    def __call__(self, files: list[Path]) -> str:
        try:
            rows = self.scan(files)
            names = rows.collect_schema().names()
            cells = [self.cell(i, name).alias(str(i)) for i, name in enumerate(names, 1)]
            rows = rows.select(cells).with_row_index() if self.ordered else rows.select(cells)
            hashes = pl.struct(pl.all()).hash() % 2**32
            count, total = rows.select(pl.len(), hashes.sum()).collect().row(0)
        except (pl.exceptions.PolarsError, IndexError) as error:
            raise RunError(f"cannot read the output: {error}") from error
        if not count:
            raise RunError("the output is empty")
        return f"{count} rows with hash {total}"
