"""How the benchmarks' commands are started."""

import os
import shlex
from pathlib import Path

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0))


class RunError(Exception):
    """A command failed or wrote nothing."""


def bash(command: str) -> list[str]:
    settings = f"HERE={shlex.quote(str(HERE))}; export CORES={CORES}"
    return ["bash", "-c", f'{settings}; source "$HERE/prelude.sh"; {command}']
