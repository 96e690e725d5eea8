"""Times the contestants of a workload and checks that their outputs are equal."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import RunError, bash
from inputs import Inputs
from outputs import Bytes, Digest

# A peer that takes this many times as long as the fastest is not run again.
HOPELESS = 1.5
# Scripts get the interpreter itself. A version manager's stand-in takes long to start.
PYTHON_FOLDER = Path(sys.executable).parent


@dataclass(frozen=True)
class Contestant:
    name: str
    # Shell commands (see prelude.sh) that all do the job. The fastest one counts.
    candidates: list[str]


@dataclass(frozen=True)
class Workload:
    name: str
    # Names from inputs.py, separated by blanks.
    inputs: str
    ours: list[Contestant]
    peers: list[Contestant]
    digest: Digest = field(default_factory=Bytes)
    # Inputs that the commands name themselves, and that are not part of $IN.
    side_inputs: str = ""
    # These are timed and shown beside the peers, but do only a part of the job.
    references: list[Contestant] = field(default_factory=list)


@dataclass(frozen=True, order=True)
class Run:
    seconds: float
    # Of all processes, and for the engines with Python's start-up.
    cpu_seconds: float
    # The peak resident memory of the largest process.
    peak_mib: float
    command: str
    digest: str


@dataclass
class Result:
    """The best run of each contestant, by name, and whatever went wrong."""

    workload: Workload
    best: dict[str, Run] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def fastest_peer(self) -> str | None:
        finished = [peer.name for peer in self.workload.peers if peer.name in self.best]
        return min(finished, key=self.best.__getitem__, default=None)

    def ratio(self, name: str) -> float | None:
        """How many times as fast as the fastest peer. A faulty workload has no ratios."""
        peer = self.fastest_peer()
        if peer is None or self.faults:
            return None
        return self.best[peer].seconds / self.best[name].seconds


@dataclass(frozen=True)
class Runner:
    inputs: Inputs
    binaries: Path
    repeat: int
    # A command is not repeated once its runs have taken this many seconds.
    patience: float

    def once(self, workload: Workload, contestant: Contestant, command: str) -> Run:
        """Runs a fresh process in a fresh folder, whose removal is not timed."""
        with TemporaryDirectory(prefix="run-", dir=self.inputs.folder) as folder:
            out, stdout, usage, own_time = (Path(folder, n) for n in ("out", "stdout", "use", "s"))
            env = os.environ | {
                "PATH": os.pathsep.join(
                    map(str, [self.binaries, PYTHON_FOLDER, os.environ["PATH"]])
                ),
                "TMPDIR": folder,
                "SECONDS_FILE": str(own_time),
                # Relative names need no quoting, wherever the data folder is.
                "IN": workload.inputs,
                "OUT": str(out.relative_to(self.inputs.folder)),
            }
            # GNU time starts the command because a child of ours would inherit our own peak.
            argv = ["time", "-f", "%U %S %M", "-o", str(usage), *bash(command)]
            with stdout.open("wb") as sink:
                start = time.perf_counter()
                done = subprocess.run(
                    argv,
                    cwd=self.inputs.folder,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=sink,
                    stderr=subprocess.PIPE,
                )
                seconds = time.perf_counter() - start
            if done.returncode:
                reason = done.stderr[-600:].decode(errors="replace").strip()
                raise RunError(f"status {done.returncode} from {command}\n{reason}")
            user, system, peak_kib = map(float, usage.read_text().split())
            output = out if out.exists() else stdout
            files = sorted(output.glob("part-*")) if output.is_dir() else [output]
            return Run(
                float(own_time.read_text()) if own_time.exists() else seconds,
                user + system,
                peak_kib / 1024,
                command,
                workload.digest(files),
            )

    def warm(self, name: str) -> None:
        self.inputs.provide(name)
        path = self.inputs.folder / name
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        subprocess.run(["cat", *files], stdout=subprocess.DEVNULL, check=True)

    def next_commands(self, result: Result, contestant: Contestant, runs: list[Run]) -> list[str]:
        """At first every candidate, and then the fastest for as long as that is worth the time."""
        if not runs:
            return contestant.candidates
        best = min(runs)
        spent = sum(run.seconds for run in runs if run.command == best.command)
        peer = result.fastest_peer() if contestant in result.workload.peers else None
        hopeless = peer and best.seconds > HOPELESS * result.best[peer].seconds
        return [] if hopeless or spent >= self.patience else [best.command]

    def measure(self, workload: Workload) -> Result:
        """The contestants take turns, so that a slow minute of the machine falls on all of them."""
        for name in f"{workload.inputs} {workload.side_inputs}".split():
            self.warm(name)
        result = Result(workload)
        entrants = [*workload.ours, *workload.peers, *workload.references]
        runs: dict[str, list[Run]] = {contestant.name: [] for contestant in entrants}
        for contestant in entrants * self.repeat:
            if (own := runs.get(contestant.name)) is None:
                continue
            try:
                for command in self.next_commands(result, contestant, own):
                    own.append(self.once(workload, contestant, command))
                result.best[contestant.name] = min(own)
            except RunError as error:
                result.faults.append(f"{contestant.name}: {error}")
                del runs[contestant.name]
        outputs = {run.digest: run for own in runs.values() for run in own}
        if len(outputs) > 1:
            kinds = (f"{run.digest} from {run.command}" for run in outputs.values())
            result.faults.append("\n".join(["the outputs differ:", *kinds]))
        return result
