"""Seeded inputs, made on first use and cached. Delete the cache after changing a recipe."""

import os
import shlex
import subprocess
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Texts = NDArray[np.bytes_]
# One text for each row, or the same bytes in all. NUL is padding, and is dropped on output.
Column = Texts | bytes

PROSE = Path("/usr/share/dictd/gcide.dict.dz")
CHUNK_ROWS = 100_000
WORDS = 500_000
ALPHANUMERIC = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
# Each letter about as often as in English.
ENGLISH = (
    b"eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnssssss"
    b"hhhhhrrrrrrddddlllluuucccmmwwffggyyppbvkjxqz"
)


def texts(matrix: NDArray[np.uint8]) -> Texts:
    return np.ascontiguousarray(matrix).view(f"S{matrix.shape[1]}").ravel()


def noise(rng: Generator, rows: int, width: int, alphabet: bytes = ALPHANUMERIC) -> Texts:
    return texts(rng.choice(np.frombuffer(alphabet, np.uint8), (rows, width)))


def digits(numbers: Ints, least: int = 1) -> Texts:
    """Decimal text of at least `least` digits."""
    powers = 10 ** np.arange(max(least, len(str(numbers.max()))))[::-1]
    leading = numbers[:, None] // powers
    shown = (leading > 0) | (powers < 10**least)
    return texts(((leading % 10 + ord("0")) * shown).astype(np.uint8))


def pick(rng: Generator, rows: int, *choices: bytes) -> Texts:
    return rng.choice(np.array(choices), rows)


def zipf(rng: Generator, rows: int, kinds: int) -> Ints:
    """Ranks below `kinds`, each drawn in inverse proportion to the rank."""
    return ((2 * kinds + 1) ** rng.random(rows) / 2 - 0.5).astype(np.int64)


def skewed(rng: Generator, rows: int, typical: int) -> Ints:
    return rng.lognormal(np.log(typical), 1, rows).astype(np.int64)


def scatter(ids: Ints) -> Ints:
    """Maps serial numbers one to one onto numbers of up to eight digits, in no order."""
    return ids * 61_803_399 % 10**8


@cache
def vocabulary() -> Texts:
    """Distinct words by rank. Common ones are short, and a few are long, capital or accented."""
    rng = default_rng(0)
    rows = 2 * WORDS
    lengths = 1 + rng.poisson(1.5 + 0.56 * np.log1p(np.arange(rows)))
    words = np.strings.slice(noise(rng, rows, 22, ENGLISH), lengths)
    capital, accented = rng.random(rows) < 0.1, rng.random(rows) < 0.02
    words[capital] = np.strings.capitalize(words[capital])
    words = words + np.where(accented, "é".encode(), b"")
    _, firsts = np.unique(words, return_index=True)
    distinct: Texts = words[np.sort(firsts)[:WORDS]]
    return distinct


def words(rng: Generator, rows: int, kinds: int = WORDS) -> Texts:
    return vocabulary()[zipf(rng, rows, kinds)]


def names(rng: Generator, rows: int, kinds: int) -> Texts:
    """Equally likely words, from the rare and longer end of the vocabulary."""
    return rng.choice(vocabulary()[-kinds:], rows)


def user(ids: Ints) -> list[Column]:
    return [vocabulary()[ids % 50_000], b"-", digits(scatter(ids))]


def price(rng: Generator, rows: int) -> list[Column]:
    cents = 1 + skewed(rng, rows, 4000)
    sign = np.where(rng.random(rows) < 0.05, b"-", b"")
    return [sign, digits(cents // 100), b".", digits(cents % 100, 2)]


@dataclass(frozen=True)
class Chunk:
    """The rows that a shape is asked for, out of `total` in the file."""

    rng: Generator
    start: int
    rows: int
    total: int

    def serials(self) -> Ints:
        return np.arange(self.start, self.start + self.rows)


def text(c: Chunk) -> list[Column]:
    gaps = np.where(c.rng.random(c.rows) < 1 / 12, b"\n", b" ")
    gaps[-1] = b"\n"
    return [words(c.rng, c.rows), gaps]


def urls(c: Chunk) -> list[Column]:
    # Half of the visits favour popular pages, and half are spread over all of them.
    pages = c.total // 6 + 1
    popular, spread = zipf(c.rng, c.rows, pages), c.rng.integers(pages, size=c.rows)
    page = np.where(c.rng.random(c.rows) < 0.5, popular, spread)
    sections = np.array([b"products/electronics/", b"products/garden/", b"support/articles/"])
    return [b"https://www.example.com/catalog/", sections[page % 3], *user(page), b".html\n"]


def prices(c: Chunk) -> list[Column]:
    return [names(c.rng, c.rows, 10_000), b"\t", *price(c.rng, c.rows), b"\n"]


def visits(c: Chunk) -> list[Column]:
    # Drawing from a pool of this size leaves half as many distinct keys as rows.
    ids = c.rng.integers(int(c.total * 0.6275) + 1, size=c.rows)
    device = pick(c.rng, c.rows, b"web", b"ios", b"android")
    return [*user(ids), b"\t", digits(skewed(c.rng, c.rows, 200)), b"\t", device, b"\n"]


def events(c: Chunk) -> list[Column]:
    agent = pick(c.rng, c.rows, b"curl/8.5.0", b"Mozilla/5.0 (X11)", rb"bot \"v2\"")
    return [
        *(b'{"time":', digits(1_700_000_000 + c.serials() // 20)),
        *(b',"path":"/wiki/', words(c.rng, c.rows, 50_000)),
        *(b'","status":', pick(c.rng, c.rows, b"200", b"200", b"200", b"304", b"404", b"500")),
        *(b',"agent":"', agent),
        *(b'","bytes":', digits(skewed(c.rng, c.rows, 3000)), b"}\n"),
    ]


def wide(c: Chunk) -> list[Column]:
    return [noise(c.rng, c.rows, 10), b"\t", noise(c.rng, c.rows, 88), b"\n"]


def pairs(c: Chunk) -> list[Column]:
    return [words(c.rng, c.rows), b"\t1\n"]


def triples(c: Chunk) -> list[Column]:
    score = digits(skewed(c.rng, c.rows, 300))
    return [words(c.rng, c.rows, 10_000), b"\t", score, b"\t", names(c.rng, c.rows, WORDS), b"\n"]


def sales(c: Chunk) -> list[Column]:
    """City, product, quantity, price and date."""
    month, day = (digits(c.rng.integers(1, top, c.rows), 2) for top in (13, 29))
    return [
        *(names(c.rng, c.rows, min(5000, c.total // 50 + 1)), b"\t", words(c.rng, c.rows), b"\t"),
        *(digits(c.rng.integers(1, 10, c.rows)), b"\t", *price(c.rng, c.rows)),
        *(b"\t2024-", month, b"-", day, b"\n"),
    ]


def numbers(c: Chunk) -> list[Column]:
    return [*price(c.rng, c.rows), b"\n"]


def one_key(c: Chunk) -> list[Column]:
    return [b"total\t", *price(c.rng, c.rows), b"\n"]


def users(c: Chunk) -> list[Column]:
    return [*user(c.serials()), b"\t", digits(skewed(c.rng, c.rows, 200)), b"\n"]


def long_keys(c: Chunk) -> list[Column]:
    return [b"/shared/prefix" * 72, words(c.rng, c.rows), b"\t", digits(c.serials() % 100), b"\n"]


def drawn(c: Chunk, kinds: int, least: int = 1) -> Texts:
    """Equally likely numbers from 1 to `kinds`."""
    return c.rng.choice(digits(np.arange(1, kinds + 1), least), c.rows)


def h2o(c: Chunk) -> list[Column]:
    """The H2O db-benchmark's group-by table with K = 100, unsorted and without nulls."""
    many = max(1, c.total // 100)
    # Six decimals at most, as R prints them: without trailing zeros.
    whole, fraction = np.divmod(c.rng.integers(10**8, size=c.rows), 10**6)
    decimals = np.strings.rstrip(digits(fraction, 6), b"0")
    return [
        *(b"id", drawn(c, 100, 3), b",id", drawn(c, 100, 3), b",id", drawn(c, many, 10), b","),
        *(drawn(c, 100), b",", drawn(c, 100), b",", drawn(c, many), b","),
        *(drawn(c, 5), b",", drawn(c, 15), b","),
        *(digits(whole), np.where(fraction > 0, b".", b""), decimals, b"\n"),
    ]


def regions(c: Chunk) -> list[Column]:
    return [digits(c.serials() + 1), b",", names(c.rng, c.rows, 50), b"\n"]


def orders(c: Chunk) -> list[Column]:
    note = pick(c.rng, c.rows, b"", b'"late, ""fragile"" box"', b'"leave at the door, ring twice"')
    return [
        *(digits(c.serials()), b',"', words(c.rng, c.rows), b", ", names(c.rng, c.rows, WORDS)),
        *(b'",', names(c.rng, c.rows, 1000), b",", drawn(c, 9), b",", *price(c.rng, c.rows)),
        *(b",", note, b",2024-", drawn(c, 12, 2), b"-", drawn(c, 28, 2), b"\n"),
    ]


def clock(c: Chunk) -> list[Column]:
    return [drawn(c, 23, 2), b":", drawn(c, 59, 2), b":", drawn(c, 59, 2)]


def access_log(c: Chunk) -> list[Column]:
    agent = pick(c.rng, c.rows, b"curl/8.5.0", b"Mozilla/5.0 (X11; Linux x86_64) Firefox/128.0")
    return [
        *(b"10.", drawn(c, 254), b".", drawn(c, 254), b".", drawn(c, 254), b" - - ["),
        *(drawn(c, 28, 2), b"/Mar/2024:", *clock(c), b' +0000] "'),
        *(pick(c.rng, c.rows, b"GET", b"GET", b"POST"), b" /wiki/", words(c.rng, c.rows, 5000)),
        *(b' HTTP/1.1" ', pick(c.rng, c.rows, b"200", b"200", b"200", b"304", b"404", b"500")),
        *(b" ", digits(skewed(c.rng, c.rows, 3000)), b' "-" "', agent, b'"\n'),
    ]


def clicks(c: Chunk) -> list[Column]:
    """Every id is distinct, users are even, and one page has half of the rows."""
    month, day = drawn(c, 12, 2), drawn(c, 28, 2)
    page = zipf(c.rng, c.rows, WORDS) * c.rng.integers(2, size=c.rows)
    first, *others = (names(c.rng, c.rows, 200) for _ in range(3))
    tags = [first, *(np.where(c.rng.random(c.rows) < 0.5, b"|" + t, b"") for t in others)]
    return [
        *(b"c", digits(scatter(c.serials())), b",2024-", month, b"-", day, b"T", *clock(c), b","),
        *(day, b"/", month, b"/2024,u", drawn(c, max(1, c.total // 10)), b",/", vocabulary()[page]),
        b",",
        *tags,
        *(b",", digits(skewed(c.rng, c.rows, 300)), b"\n"),
    ]


def accounts(c: Chunk) -> list[Column]:
    return [b"u", digits(c.serials() + 1), b",", names(c.rng, c.rows, 200), b"\n"]


def many_columns(c: Chunk) -> list[Column]:
    columns: list[Column] = [names(c.rng, c.rows, 1000)]
    for _ in range(199):
        columns += [b",", drawn(c, 999)]
    return [*columns, b"\n"]


# The rows at scale 1, and their shape. In each input that a peer sorts, rows with equal keys are
# equal throughout, so that an unstable sort gives the same output as a stable one.
GENERATED: dict[str, tuple[int, Callable[[Chunk], list[Column]]]] = {
    "words.txt": (32_000_000, text),
    "urls.txt": (6_000_000, urls),
    "prices.tsv": (20_000_000, prices),
    "visits.tsv": (10_000_000, visits),
    "events.jsonl": (2_150_000, events),
    "wide.tsv": (5_000_000, wide),
    "pairs.tsv": (20_000_000, pairs),
    "triples.tsv": (10_000_000, triples),
    # For the suite of tables.
    "h2o.csv": (10_000_000, h2o),
    "regions.csv": (100_000, regions),
    "orders.csv": (2_800_000, orders),
    "access.log": (2_000_000, access_log),
    # For the wide suite.
    "clicks.csv": (2_000_000, clicks),
    "accounts.csv": (200_000, accounts),
    "columns.csv": (200_000, many_columns),
    # For the suite of tools.
    "text.txt": (4_500_000, text),
    "log.jsonl": (350_000, events),
    "sales.tsv": (1_000_000, sales),
    "numbers.txt": (5_000_000, numbers),
    "one-key.tsv": (2_500_000, one_key),
    "users.tsv": (1_500_000, users),
    "orders.tsv": (1_000_000, visits),
    "long-keys.tsv": (50_000, long_keys),
}

# The names and types of each CSV file's columns.
SCHEMAS = {
    "h2o.csv": "id1 text, id2 text, id3 text, id4 int, id5 int, id6 int, v1 int, v2 int, v3 float",
    "regions.csv": "id6 int, region text",
    "orders.csv": "id int, buyer text, city text, quantity int, price float, note text, day text",
    "clicks.csv": "id text, ts text, day text, account text, page text, tags text, ms int",
    "accounts.csv": "account text, country text",
    "columns.csv": ", ".join(["k text", *(f"c{number} int" for number in range(2, 201))]),
}


def schema(name: str) -> dict[str, str]:
    return dict(column.split() for column in SCHEMAS[name].split(","))


def by_duckdb(statement: str) -> str:
    script = shlex.join([sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])"])
    return f'{script} "{statement}"'


# The input that each is made from, and the command that makes it.
DERIVED: dict[str, tuple[str, str]] = {
    "words.txt.gz": ("words.txt", "gzip -n <$IN >$OUT"),
    "words-mapped.tsv": (
        "words.txt",
        r"""mawk '{ for (i = 1; i <= NF; i++) n[$i]++ } END { for (w in n) print w, n[w] }' $IN |
            sort -k1,1 | mawk '{ for (i = $2; i > 0; i--) print $1 "\t1" }' >$OUT""",
    ),
    "h2o.parquet": ("h2o.csv", by_duckdb("COPY (FROM '$IN') TO '$OUT' (FORMAT parquet)")),
    "sales.tsv.gz": ("sales.tsv", "gzip -n <$IN >$OUT"),
    "sales.tsv.bz2": ("sales.tsv", "bzip2 <$IN >$OUT"),
    "sales.tsv.zst": ("sales.tsv", "zstd <$IN >$OUT"),
    "sales.csv": (
        "sales.tsv",
        r"""(echo city,product,quantity,price,date,note
             tr '\t' , <$IN | sed 's/$/,/; 0~5s/$/"late, ""fragile"" box"/') >$OUT""",
    ),
    "crlf.tsv": ("sales.tsv", r"sed 's/$/\r/' $IN >$OUT"),
    "sorted.tsv": ("sales.tsv", "sort $IN >$OUT"),
    "reversed.tsv": ("sales.tsv", "sort -r $IN >$OUT"),
    "sorted-parts": ("sorted.tsv", "mkdir $OUT && split -n r/16 $IN $OUT/"),
    "small-files": ("text.txt", "mkdir $OUT && split -a 4 -n l/5000 $IN $OUT/"),
    "non-ascii.txt": (
        "text.txt",
        "LC_ALL=C.UTF-8 sed 'y/etaoinshrdlu/ετáωιñσ語ρдλü/' $IN >$OUT",
    ),
    "prose.txt": ("", f"gzip -dc {PROSE} | head -c $BYTES >$OUT"),
}


def generate(name: str, scale: float, target: Path) -> None:
    full, shape = GENERATED[name]
    total = max(1, round(full * scale))
    rng = default_rng(zlib.crc32(name.encode()))
    with target.open("wb") as file:
        if name in SCHEMAS:
            file.write(f"{','.join(schema(name))}\n".encode())
        for start in range(0, total, CHUNK_ROWS):
            rows = min(CHUNK_ROWS, total - start)
            columns = shape(Chunk(rng, start, rows, total))
            blocks = [np.asarray(column).reshape(-1, 1).view(np.uint8) for column in columns]
            matrix = np.hstack([np.broadcast_to(b, (rows, b.shape[1])) for b in blocks])
            file.write(matrix.tobytes().translate(None, b"\0"))


@dataclass(frozen=True)
class Inputs:
    """The cached inputs of one scale."""

    root: Path
    scale: float

    @property
    def folder(self) -> Path:
        return self.root / f"scale-{self.scale:g}"

    def provide(self, name: str) -> None:
        """Makes the input if it is missing. It appears whole or not at all."""
        target = self.folder / name
        if target.exists():
            return
        source, recipe = DERIVED.get(name, ("", ""))
        if source:
            self.provide(source)
        print(f"Making {target}", file=sys.stderr)
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.folder) as drafts:
            draft = Path(drafts, name)
            if recipe:
                env = {
                    "PATH": os.environ["PATH"],
                    "IN": source,
                    "OUT": str(draft.relative_to(self.folder)),
                    "BYTES": str(round(40e6 * self.scale)),
                }
                subprocess.run(["bash", "-c", recipe], cwd=self.folder, env=env, check=True)
            else:
                generate(name, self.scale, draft)
            draft.rename(target)
