"""Asks the tools random questions about random tables, and compares with DuckDB's answers.

A seed decides a table and its questions, so `--seed N --tables 1` repeats a failure.
"""

import argparse
import csv
import datetime
import gzip
import io
import json
import math
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import duckdb

COLUMNS = ["id", "name", "code", "price", "n", "ts"]
NAMES = [
    "",
    "NA",
    "Oslo",
    "oslo",
    " Oslo",
    "a,b",
    'say "hi"',
    '"',
    "a\tb",
    "a\\tb",
    "two\nlines",
    "x\r\ny",
    "Zürich",
]
CODES = ["1", "01", "1.0", "2", "10", "-3", "1e1", "x9", "x10", ""]
MISSING = ["", "NA", "NULL", "\\N", "-", "n/a"]
ZONES = ["Z", "+02:00", "-05:30"]

MACROS = r"""
create macro absent(x) as upper(trim(x)) in ('', 'NA', 'NULL', '\N', '-', 'N/A');
create macro number(x) as case when not absent(x) then x::decimal(18, 3) end;
create macro value_of(x) as try_cast(x as double);
create macro moment(x) as case when not absent(x) then x::timestamptz end;
"""
# Each expression as we write it, and in SQL.
KEYS = {
    "name": "name",
    "code": "code",
    "n": "n",
    "lower(name)": "lower(name)",
    "id%7": "(id::int % 7)::text",
    "month(ts)": "case when absent(ts) then '' else substr(ts, 6, 2)::int::text end",
}
NUMBERS = {
    "price": "number(price)",
    "n": "number(n)",
    "price*n": "number(price) * number(n)",
    "id": "id::int",
}
CONDITIONS = {
    "price>10": "number(price) > 10",
    'name!="Oslo" and n<=3': "name != 'Oslo' and number(n) <= 3",
    "missing(price) or id%3==0": "absent(price) or id::int % 3 = 0",
    'name in ("NA","a,b")': "name in ('NA', 'a,b')",
    "id<0": "false",
}
ON_NUMBERS = {
    "sum": "sum({})",
    "min": "min({})",
    "max": "max({})",
    "mean": "avg(({})::double)",
    "var": "var_samp(({})::double)",
    "stddev": "stddev_samp(({})::double)",
    "median": "quantile_cont(({})::double, 0.5)",
    "p95": "quantile_cont(({})::double, 0.95)",
}
ON_TEXTS = {
    "count": "count(nullif({}, ''))",
    "distinct": "count(distinct nullif({}, ''))",
    "first": "arg_min({0}, id::int) filter ({0} != '')",
    "last": "arg_max({0}, id::int) filter ({0} != '')",
    "list": "string_agg(nullif({}, ''), ',' order by id::int)",
}
OTHERS = {
    "count": "count(*)",
    "min(ts)": "first(ts order by moment(ts), ts) filter (not absent(ts))",
    "max(ts)": "last(ts order by moment(ts), ts) filter (not absent(ts))",
}


@dataclass
class Question:
    """A shell command with {input} and {options} still open, and a query for the same rows."""

    command: str
    sql: str


def random_rows(rng: random.Random, count: int) -> list[list[str]]:
    names = rng.sample(NAMES, rng.randint(1, len(NAMES)))
    names += [f"user {number}" for number in range(rng.choice([0, 5, count // 2]))]
    gaps = rng.choice([0, 0.1, 0.9])

    def or_missing(text: str) -> str:
        return rng.choice(MISSING) if rng.random() < gaps else text

    def row(number: int) -> list[str]:
        price = Decimal(rng.randint(-5000, 50000)).scaleb(-rng.randint(0, 3))
        time = datetime.datetime(2026, 1, 1) + datetime.timedelta(minutes=30 * rng.randrange(6000))
        values = [str(price), str(rng.randint(-2, 12)), time.isoformat() + rng.choice(ZONES)]
        return [str(number), rng.choice(names), rng.choice(CODES), *map(or_missing, values)]

    return [row(number) for number in range(count)]


def write_inputs(rng: random.Random, rows: list[list[str]], folder: Path) -> list[str]:
    """Writes the table in each format, and returns the names to read."""

    def as_csv(part: list[list[str]]) -> bytes:
        text = io.StringIO()
        dialect = rng.choice(["excel", "excel", "unix"])  # The last quotes every field.
        csv.writer(text, dialect, lineterminator=line_end).writerows([COLUMNS, *part])
        return text.getvalue().encode()

    line_end = rng.choice(["\n", "\r\n"])
    (folder / "t.csv").write_bytes(as_csv(rows))
    (folder / "t.csv.gz").write_bytes(gzip.compress(as_csv(rows), 1))
    (folder / "parts").mkdir()
    cut = rng.randint(0, len(rows))
    (folder / "parts/a.csv").write_bytes(as_csv(rows[:cut]))
    (folder / "parts/b.csv").write_bytes(as_csv(rows[cut:]))
    objects = (
        {name: cell or None for name, cell in zip(COLUMNS, row, strict=True)} for row in rows
    )
    (folder / "t.jsonl").write_text("".join(json.dumps(one) + "\n" for one in objects))
    return ["t.csv", "t.csv.gz", "parts", "t.jsonl"]


def load(folder: Path) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    database.execute(MACROS)
    cells = ", ".join(f"coalesce({name}, '') as {name}" for name in COLUMNS)
    types = ", ".join(f"{name}: 'text'" for name in COLUMNS)
    source = f"read_json(?, format = 'newline_delimited', columns = {{{types}}})"
    database.execute(f"create table t as select {cells} from {source}", [str(folder / "t.jsonl")])
    return database


def random_filter(rng: random.Random) -> tuple[list[str], str]:
    if rng.random() < 0.6:
        return [], "true"
    ours, sql = rng.choice(list(CONDITIONS.items()))
    return ["--where", ours], sql


def random_operation(rng: random.Random) -> tuple[str, str]:
    kind = rng.random()
    if kind < 0.25:
        return rng.choice(list(OTHERS.items()))
    functions, arguments = (
        (ON_NUMBERS, NUMBERS) if kind < 0.75 else (ON_TEXTS, {"name": "name", "code": "code"})
    )
    name, template = rng.choice(list(functions.items()))
    argument, sql = rng.choice(list(arguments.items()))
    return f"{name}({argument})", template.format(sql)


def group_order(key: str) -> str:
    return f"value_of({key}) nulls last, {key}"


def sort_order(key: str, direction: str) -> str:
    """Numbers by value and then text, or the reverse of that; missing values tie, and are last."""
    text = f"case when value_of({key}) is null and not absent({key}) then {key} end"
    parts = [f"value_of({key}) is null", f"value_of({key})", text]
    return ", ".join([f"absent({key})", *(f"{part} {direction}" for part in parts)])


def grouping_question(rng: random.Random) -> Question:
    keys = rng.sample(list(KEYS), rng.choice([0, 1, 1, 2, 3]))
    operations = [random_operation(rng) for _ in range(rng.randint(1, 5))]
    if not keys:
        # A command that names no column reads records.
        operations.append(("count(id)", "count(id)"))
    where, condition = random_filter(rng)
    question = shlex.join(
        [*(["-k", ",".join(keys)] if keys else []), ",".join(ours for ours, _ in operations)]
    )
    command = f"mr-reduce {question} {shlex.join(where)} {{input}} {{options}}"
    if rng.random() < 0.25:
        combine = f"mr-combine {question} {shlex.join(where)} {{input}} -S 200K --to csv"
        command = f"{combine} | mr-reduce --from csv {question} {{options}}"
    selected = [KEYS[key] for key in keys] + [sql for _, sql in operations]
    sql = f"select {', '.join(selected)} from t where {condition}"
    if keys:
        names = [f"c{index}" for index in range(len(keys))]
        order = ", ".join(map(group_order, names))
        sql = f"from ({sql} group by all) as g({', '.join(names)}) order by {order}"
    return Question(command, sql)


def sorting_question(rng: random.Random) -> Question:
    keys = [(key, rng.choice(["", ":r"])) for key in rng.sample(COLUMNS[1:], rng.randint(1, 3))]
    groups = rng.sample(["name", "code", "n"], rng.choice([0, 0, 1, 2]))
    head = rng.choice([None, 0, 1, 3, 2000])
    where, condition = random_filter(rng)
    words = ["mr-sort", "-k", ",".join(key + flags for key, flags in keys), *where]
    words += ["--per", ",".join(groups)] if groups else []
    order = [sort_order(key, "desc" if flags else "asc") for key, flags in keys] + ["id::int"]
    sql = f"from t where {condition}"
    if head is not None:
        words += ["--head", str(head)]
        partition = f"partition by {', '.join(groups)}" if groups else ""
        sql += f" qualify row_number() over ({partition} order by {', '.join(order)}) <= {head}"
    order = [f"absent({key}), {group_order(key)}" for key in groups] + order
    return Question(shlex.join(words) + " {input} {options}", f"{sql} order by {', '.join(order)}")


def read_answer(path: Path) -> list[list[str]]:
    if path.suffix == ".csv":
        with path.open(newline="") as file:
            return list(csv.reader(file))[1:]
    objects = (
        json.loads(line, parse_int=str, parse_float=str) for line in path.read_bytes().splitlines()
    )
    return [[cell or "" for cell in one.values()] for one in objects]


def same_cell(ours: str, theirs: object) -> bool:
    if ours == "" or theirs is None or isinstance(theirs, str):
        return ours == ("" if theirs is None else theirs)
    if isinstance(theirs, float):
        return math.isclose(float(ours), theirs, rel_tol=1e-9, abs_tol=1e-7)
    return Decimal(ours) == theirs


def difference(ours: list[list[str]], theirs: list[tuple[object, ...]]) -> str | None:
    for number, (our_row, their_row) in enumerate(zip(ours, theirs, strict=False), 1):
        if len(our_row) != len(their_row) or not all(
            map(same_cell, our_row, their_row, strict=True)
        ):
            return f"row {number} is {our_row}, but DuckDB has {their_row}"
    return None if len(ours) == len(theirs) else f"{len(ours)} rows, but DuckDB has {len(theirs)}"


def check_table(seed: int, questions: int, folder: Path, tally: Counter[str]) -> None:
    rng = random.Random(seed)
    inputs = write_inputs(rng, random_rows(rng, [300, 20_000, 3, 40, 0][seed % 5]), folder)
    database = load(folder)
    for _ in range(questions):
        question = rng.choice([grouping_question, sorting_question])(rng)
        output = rng.choice(["out.csv", "out.jsonl"])
        options = (
            f"--stats -S {rng.choice(['100K', '1G'])} --parallel {rng.randint(1, 3)} -o {output}"
        )
        command = question.command.replace("{input}", rng.choice(inputs)).replace(
            "{options}", options
        )
        ran = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command], cwd=folder, capture_output=True, check=False
        )
        expected = database.execute(question.sql).fetchall()
        errors = ran.stderr.decode(errors="replace")
        problem = errors if ran.returncode else difference(read_answer(folder / output), expected)
        tally.update(
            questions=1,
            rows=len(expected),
            spilled=bool(re.search(r"Spilled Records=[1-9]", errors)),
        )
        if problem:
            tally.update(wrong=1)
            print(f"seed {seed}: {command}\n  {question.sql}\n  {problem}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first table's seed")
    parser.add_argument("--tables", type=int, default=15)
    parser.add_argument("--questions", type=int, default=20, help="for each table")
    arguments = parser.parse_args()
    csv.field_size_limit(1 << 30)
    tally: Counter[str] = Counter()
    for seed in range(arguments.seed, arguments.seed + arguments.tables):
        with tempfile.TemporaryDirectory() as folder:
            check_table(seed, arguments.questions, Path(folder), tally)
    print(", ".join(f"{tally[name]} {name}" for name in ["questions", "rows", "spilled", "wrong"]))
    if tally["wrong"] or (arguments.tables >= 5 and not tally["spilled"]):
        sys.exit(1)


if __name__ == "__main__":
    main()
