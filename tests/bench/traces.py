"""Prints the tables of docs/simulate.md. The simulator is deterministic, so they repeat exactly."""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean

import yaml

from harness import BINARY, ROOT, job_mix, lingjun, policy
from harness.planning import write_objects

TRACES = ROOT.parent / "shared/data/traces"
SEEDS = range(201, 301)
FLEET = ["--fleet", job_mix.FLEET]
PACKED = ["--policy", ROOT / "deploy/policies/packed.yaml"]

# Each step adds to those above it, and the last is packed.yaml.
STEPS = {
    "`maxClaims: 0`: the least span alone": {"maxClaims": 0},
    "`patience: 12h`": {"patience": "12h"},
    "`keepSmallTogether: true`": {"keepSmallTogether": True},
    "`widePercent: 4.5`": {"widePercent": 4.5},
    "claims after 12 h: `packed.yaml`": {"maxClaims": 1, "claimAfter": "12h"},
}
OTHERS = {
    "`patience: 4h` alone": {"maxClaims": 0, "patience": "4h"},
    "the default policy: no patience, claims after 1 h": {},
}


def simulate(trace, flags):
    command = [BINARY, "simulate", "--trace", "-", "-o", "json", *flags]
    result = subprocess.run(command, input=trace, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(result.stdout)["summary"]


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def print_headings(first, *others):
    print()
    print_row(first, *others)
    print_row("---", *["--:"] * len(others))


def settings():
    placement = {}
    for name, step in STEPS.items():
        placement = placement | step
        yield name, placement
    yield from OTHERS.items()


def print_seeds(folder):
    traces = [job_mix.trace(seed) for seed in SEEDS]
    print_headings("placement", "at ideal", "mean wait", "longest wait", "seeds on target")
    for name, placement in settings():
        path = folder / "policy.yaml"
        path.write_text(yaml.safe_dump_all(policy(placement=placement)))
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(simulate, traces, [[*FLEET, "--policy", path]] * len(traces)))
        shares = [run["ideal_share"] for run in runs]
        means, longest = (
            [run[key] / run["baseline"][key] for run in runs]
            for key in ("mean_wait_s", "longest_wait_s")
        )
        met = sum(
            share >= 0.95 and mean_ratio <= 2 and longest_ratio <= 1.5
            for share, mean_ratio, longest_ratio in zip(shares, means, longest, strict=True)
        )
        print_row(
            name,
            f"{mean(shares):.1%} ({min(shares):.1%})",
            *(f"{mean(ratios):.2f}× ({max(ratios):.2f}×)" for ratios in (means, longest)),
            f"{met} of {len(runs)}",
        )


def print_run(name, run):
    print_row(
        name,
        *(f"{run[key]:.1%}" for key in ("ideal_share", "ideal_gpu_time_share")),
        *(f"{run[key]:,.0f} s" for key in ("mean_wait_s", "longest_wait_s")),
        f"{run['utilisation']:.1%}",
    )


def print_traces(folder):
    hosts = lingjun.nodes(TRACES / "lingjun-topology.csv")
    block = [host for host in hosts if host["metadata"]["labels"]["block"] == "P8"]
    fleets = {
        job_mix.FLEET: FLEET,
        "Lingjun": ["--cluster", write_objects(folder / "all.json", hosts)],
        f"its block of {len(block)}": ["--cluster", write_objects(folder / "block.json", block)],
    }
    print_headings("run", "at ideal", "by GPU time", "mean wait", "longest wait", "utilisation")
    for name, count in (("kalos-shaped", 2), ("itp", 3)):
        trace = (TRACES / f"{name}.csv").read_text()
        for fleet, flags in list(fleets.items())[:count]:
            plain, packed = simulate(trace, flags), simulate(trace, [*flags, *PACKED])
            print_run(f"**{name}, {fleet}**: blind", plain["baseline"])
            print_run("the default policy", plain)
            print_run("`packed.yaml`", packed)


with tempfile.TemporaryDirectory() as scratch:
    print_seeds(Path(scratch))
    if TRACES.is_dir():
        print_traces(Path(scratch))
    else:
        print(f"\nThe public traces are skipped, as {TRACES} is absent.")
