"""The figures that need no peer: start-up times, and how time grows with the input."""

import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import RunError
from measure import Runner, Workload
from wide import wide_suite
from workloads import main_suite

FIVE_LINES = "hello tom\nhello kitty\nhello jerry\nhello cat\nhello tom\n"
JOB = ["mr-run", "--quiet", "-input", "in", "-output", "out"]
STAGES = ["-mapper", "mr-map words", "-combiner", "mr-combine sum", "-reducer", "mr-reduce sum"]
LAUNCHES = {
    "five-line job": [*JOB, *STAGES],
    "five-line job, child processes": [*JOB, "-mapper", "cat", "-reducer", "cat"],
    "start-up of mr-map": ["mr-map", "words"],
    "start-up of mr-combine": ["mr-combine", "sum"],
    "start-up of mr-sort": ["mr-sort"],
    "start-up of mr-reduce": ["mr-reduce", "sum"],
}
GROWING = ("word count", "many groups", "wide sort", "short sort", "spilling sort")
# A tenth of this share of the spilling sort only just fits in memory, which is the worst case.
INTO_SPILLING = 0.8


def launch_time(runner: Runner, argv: list[str]) -> str:
    """The median of many launches, with no shell between, as these take only milliseconds."""
    times = []
    for _ in range(51):
        with TemporaryDirectory() as folder:
            Path(folder, "in").write_text(FIVE_LINES)
            start = time.perf_counter()
            done = subprocess.run(
                [runner.binaries / argv[0], *argv[1:]], cwd=folder, input=b"", capture_output=True
            )
            times.append(time.perf_counter() - start)
        if done.returncode:
            raise RunError(f"status {done.returncode}: {done.stderr.decode(errors='replace')}")
    return f"{statistics.median(times) * 1000:.1f} ms"


def growth(runner: Runner, workload: Workload, share: float = 1) -> str:
    """Compares a share of the input with a tenth of that."""
    ours, scale = workload.ours[0], runner.inputs.scale * share
    runners = (replace(runner, inputs=replace(runner.inputs, scale=s)) for s in (scale / 10, scale))
    results = [r.measure(replace(workload, ours=[ours], peers=[], references=[])) for r in runners]
    if faults := [fault for result in results for fault in result.faults]:
        raise RunError(faults[0])
    small, large = (result.best[ours.name].seconds for result in results)
    return f"{large / small:.1f} times the time ({small:.3f} s to {large:.3f} s)"


# Each figure's name, and the function that measures it.
Figures = dict[str, Callable[[], str]]


def growths(runner: Runner, workloads: list[Workload]) -> Figures:
    return {f"ten times the input, {w.name}": partial(growth, runner, w) for w in workloads}


def main_figures(runner: Runner) -> Figures:
    workloads = {workload.name: workload for workload in main_suite()}
    into_spilling = partial(growth, runner, workloads["spilling sort"], INTO_SPILLING)
    return {
        **{name: partial(launch_time, runner, argv) for name, argv in LAUNCHES.items()},
        **growths(runner, [workloads[name] for name in GROWING]),
        "ten times the input, into spilling": into_spilling,
    }


def wide_figures(runner: Runner) -> Figures:
    return growths(runner, wide_suite())
