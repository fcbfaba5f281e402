"""A large gang on the real control plane, against the stock scheduler alone."""

from .scheduling import SETTINGS, Scheduling, describe
from .table import Row


def run(bench):
    scheduling = Scheduling(bench)
    with scheduling.under():
        stock = scheduling.medians()
    for setting, placement in SETTINGS.items():
        with scheduling.under(placement):
            ours = scheduling.medians()
        work = f"gang of {scheduling.size} on {len(scheduling.fleet):,} nodes, {setting}"
        yield Row(f"{work}: time", ours["time"], stock["time"], "s", 1, describe(ours, stock))
        yield Row(f"{work}: scheduler's CPU", ours["scheduler"], stock["scheduler"], "s", 0.5)
