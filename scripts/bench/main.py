"""Times mrtools beside its peers, and fails if any outputs differ.

A ratio is the fastest peer's time divided by the contestant's. Peak memory is that of the largest
process, and for ClickHouse, DuckDB and Polars it includes Python. The inputs are cached in
$MR_BENCH_DATA and the peers are installed in $MR_BENCH_VENV, both under target/bench by default.
"""

import argparse
import os
import re
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import report
from commands import HERE, RunError
from contestants import HADOOP, UNIX
from figures import main_figures, wide_figures
from inputs import Inputs
from measure import Runner, Workload
from peers import ENGINES
from tables import tables_suite
from tools import tools_suite
from wide import wide_suite
from workloads import main_suite

TARGET = HERE.parents[1] / "target"
SUITES = {"main": main_suite, "tables": tables_suite, "wide": wide_suite, "tools": tools_suite}
FIGURES = {"figures": main_figures, "wide": wide_figures}
PEERS = {"all": {*ENGINES, UNIX, HADOOP}, "engines": set(ENGINES), "none": set()}
PROGRAMS = ("time", "mawk", "datamash")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench/run", description=__doc__)
    add = parser.add_argument
    add("--suite", nargs="+", choices=SUITES | FIGURES, default=["main", "tables", "figures"],
        help="what to run (main, tables and figures)")  # fmt: skip
    add("--only", type=re.compile, default="", metavar="REGEX", help="rows whose names match")
    add("--peers", choices=PEERS, default="all", help="engines leaves out Unix and Hadoop (all)")
    add("--scale", type=float, default=1.0, help="multiplies the size of the inputs (1)")
    add("--repeat", type=int, default=5, metavar="N", help="take the best of N runs (5)")
    add("--patience", type=float, default=8.0, metavar="SECONDS",
        help="do not repeat a command whose runs have taken this long (8)")  # fmt: skip
    add("--against", type=Path, metavar="DIR", help="another build of ours, in place of the peers")
    add("--bin", type=Path, default=TARGET / "release", metavar="DIR", help="our binaries")
    add("--markdown", type=Path, metavar="FILE", help="write the results as Markdown tables")
    add("--svg", type=Path, metavar="FILE", help="write a bar chart of the ratios")
    options = parser.parse_args()
    if options.scale <= 0 or options.repeat <= 0:
        parser.error("--scale and --repeat must be positive")
    for folder in filter(None, (options.bin, options.against)):
        if not (folder / "mr-run").exists():
            parser.error(f"{folder} has no mr-run; run `cargo build --release` or name another")
    if missing := [program for program in PROGRAMS if not shutil.which(program)]:
        parser.error(f"install these programs first: {', '.join(missing)}")
    return options


def against(build: Path, workload: Workload) -> list[Workload]:
    """One workload for each of our interfaces, whose only peer is the same in another build."""
    path = f"PATH={shlex.quote(str(build.resolve()))}:$PATH"
    workloads = []
    for ours in workload.ours:
        other = replace(
            ours, name="Other build", candidates=[f"{path}; {c}" for c in ours.candidates]
        )
        workloads.append(replace(workload, ours=[ours], peers=[other], references=[]))
    return workloads


def chosen_workloads(options: argparse.Namespace) -> list[Workload]:
    suites = (suite() for name, suite in SUITES.items() if name in options.suite)
    workloads = [w for suite in suites for w in suite if options.only.search(w.name)]
    if options.against:
        return [pair for w in workloads for pair in against(options.against, w)]
    peers = PEERS[options.peers]
    return [
        replace(
            w,
            peers=[peer for peer in w.peers if peer.name in peers],
            references=w.references if options.peers == "all" else [],
        )
        for w in workloads
    ]


def main() -> None:
    options = parse_options()
    data = Path(os.environ.get("MR_BENCH_DATA", TARGET / "bench/data")).resolve()
    inputs = Inputs(data, options.scale)
    runner = Runner(inputs, options.bin.resolve(), options.repeat, options.patience)
    workloads = chosen_workloads(options)
    wanted = {
        name: figure
        for suite, figures in FIGURES.items()
        if suite in options.suite and not options.against
        for name, figure in figures(runner).items()
        if options.only.search(name)
    }
    if not workloads and not wanted:
        sys.exit(f"No row matches '{options.only.pattern}'.")

    setting = f"{report.machine()}; scale {options.scale:g}; best of {options.repeat}."
    print(setting, report.HEADER, sep="\n", flush=True)
    results = []
    for workload in workloads:
        results.append(runner.measure(workload))
        print(report.lines(results[-1]), flush=True)
    failed = [result.workload.name for result in results if result.faults]

    values = []
    for name, figure in wanted.items():
        try:
            value = figure()
        except RunError as error:
            value = f"FAILED {error}"
            failed.append(name)
        values.append([name, value])
        print(f"{name:<44}{value}", flush=True)

    if options.markdown:
        tables = [report.results_table(results)] if results else []
        tables += [report.table(["Figure", "Measured"], values)] if values else []
        options.markdown.write_text("\n".join([f"{setting}\n", *tables]))
    if options.svg:
        options.svg.write_text(report.chart(results))
    if failed:
        sys.exit(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
