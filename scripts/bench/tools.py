"""The suite of tools: each feature beside the Unix tool that it replaces, read from tools.txt."""

import re
import sys

from commands import HERE
from contestants import UNIX
from inputs import PROSE
from measure import Contestant, Workload
from outputs import Bytes


def tools_suite() -> list[Workload]:
    suite = []
    for line in (HERE / "tools.txt").read_text().splitlines():
        if line and not line.startswith("#"):
            name, inputs, ours, theirs, *normalise = re.split(r"  +", line)
            contestants = [Contestant("mrtools", [ours])], [Contestant(UNIX, [theirs])]
            suite.append(Workload(name, inputs, *contestants, Bytes(*normalise)))
    if PROSE.exists():
        return suite
    print("Skipping the cases on prose, which need Debian's dict-gcide.", file=sys.stderr)
    return [workload for workload in suite if workload.inputs != "prose.txt"]
