"""Results as lines for the terminal, as Markdown tables and as a bar chart."""

import os
import platform
import re
from html import escape
from pathlib import Path
from textwrap import indent

from commands import CORES
from measure import Result

HEADER = f"{'workload':<24}{'contestant':<16}{'seconds':>9}{'CPU':>8}{'peak MiB':>10}{'ratio':>8}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def lines(result: Result) -> str:
    name = result.workload.name
    rows = [
        f"{name:<24}{who:<16}{run.seconds:>9.3f}{run.cpu_seconds:>8.2f}{run.peak_mib:>10.0f}"
        f"{times(result.ratio(who)):>8}"
        for who, run in result.best.items()
    ]
    return "\n".join(rows + [f"FAILED {name}\n{indent(fault, '    ')}" for fault in result.faults])


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{CORES} cores ({model[1] if model else platform.machine()}), {memory:.0f} GiB"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def results_table(results: list[Result]) -> str:
    """One row for each of our interfaces, with the fastest peer in bold."""
    others = (other for r in results for other in (*r.workload.peers, *r.workload.references))
    peers = list(dict.fromkeys(other.name for other in others))

    def cell(result: Result, name: str) -> str:
        if (run := result.best.get(name)) is None:
            return ""
        bold = "**" if name == result.fastest_peer() else ""
        return f"{bold}{run.seconds:.2f} s{bold}, {run.peak_mib:.0f} MiB"

    rows = [
        [r.workload.name, ours.name, times(r.ratio(ours.name))]
        + [cell(r, name) for name in [ours.name, *peers]]
        for r in results
        for ours in r.workload.ours
    ]
    return table(["Workload", "Through", "Ratio", "Ours", *peers], rows)


def chart(results: list[Result]) -> str:
    """An SVG bar for each of our ratios, with a line where the fastest peer stands."""
    bars = [
        (f"{r.workload.name} ({ours.name})", ratio)
        for r in results
        for ours in r.workload.ours
        if (ratio := r.ratio(ours.name))
    ]
    left, top, step, width = 230, 34, 22, 700
    unit = (width - left - 60) / max([1.0, *(ratio for _, ratio in bars)])
    bottom = top + step * len(bars)
    shapes = [
        f'<text x="{left - 8}" y="{y + 12}" text-anchor="end">{escape(label)}</text>'
        f'<rect x="{left}" y="{y}" width="{ratio * unit:.0f}" height="16" fill="#4c8dc9"/>'
        f'<text x="{left + ratio * unit + 6:.0f}" y="{y + 12}">{times(ratio)}</text>'
        for y, (label, ratio) in zip(range(top, bottom, step), bars, strict=True)
    ]
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 24}"'
            ' font-family="sans-serif" font-size="13">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="{left}" y="20" font-weight="bold">Speed relative to the fastest peer</text>',
            *shapes,
            f'<path d="M{left + unit:.0f} {top - 4}V{bottom}" stroke="#222" stroke-dasharray="3"/>',
            f'<text x="{left + unit:.0f}" y="{bottom + 15}" text-anchor="middle">peer</text>',
            "</svg>\n",
        ]
    )
