"""A measured row, and how it is printed."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

HEADINGS = ["work", "topogate", "baseline", "ratio", "target", "result"]


@dataclass
class Row:
    """target bounds figure / baseline, or the figure itself where there is no baseline."""

    work: str
    figure: float
    baseline: float | None
    unit: str
    target: float | None = None
    detail: str = ""  # for whoever tunes; it is not in the table

    def amount(self, value):
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:#.3g} {self.unit}"

    def cells(self):
        if self.baseline is None:
            judged, sign, comparison = self.figure, f" {self.unit}", ["", ""]
        else:
            judged, sign = self.figure / self.baseline, "×"
            comparison = [self.amount(self.baseline), f"{judged:.2f}×"]
        verdict = ["", ""]
        if self.target is not None:
            verdict = [f"{self.target:g}{sign}", "met" if judged <= self.target else "**missed**"]
        return [self.work, self.amount(self.figure), *comparison, *verdict]

    def __str__(self):
        return " | ".join(filter(None, [*self.cells(), self.detail]))


def table(rows):
    lines = [HEADINGS, ["---", *["--:"] * 4, "---"], *(row.cells() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def describe_machine():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"Measured on {cores} cores of {model[1] if model else os.uname().machine}."
