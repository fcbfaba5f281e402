"""deploy/policies/packed.yaml on whole traces. The baseline waits just as Kueue's placer does."""

import csv
import json
from collections import Counter
from functools import cache
from statistics import mean

import pytest

from harness import ROOT, job_mix, lingjun, run_topogate
from harness.planning import write_objects
from harness.tools import UNSANITIZED

PACKED = ROOT / "deploy/policies/packed.yaml"
ON_THE_FLEET = ("--fleet", job_mix.FLEET, "--policy", PACKED)
SEEDS = (1, 2, 3)


def simulate(trace, *flags):
    command = ["simulate", "--trace", "-", "-o", "json", *flags]
    result = run_topogate(*command, stdin=trace, timeout=600, binary=UNSANITIZED)
    assert result.returncode == 0, result.stderr
    output = json.loads(result.stdout)
    assert_could_have_run(trace, output["jobs"])
    return output


@cache
def job_mix_runs(limits):
    return [simulate(job_mix.trace(seed, limits=limits), *ON_THE_FLEET) for seed in SEEDS]


def assert_could_have_run(trace, jobs):
    """Each job starts whole, after its submission, and no node has more than 8 GPUs in use."""
    changes = []
    for row, job in zip(csv.DictReader(trace.splitlines()), jobs, strict=True):
        assert job["start_s"] >= int(row["submit_s"])
        assert len(job["nodes"]) == int(row["pods"])
        gpus, end = int(row["gpus_per_pod"]), job["start_s"] + int(row["duration_s"])
        changes += [(job["start_s"], gpus, job["nodes"]), (end, -gpus, job["nodes"])]
    used = Counter()
    for _, gpus, nodes in sorted(changes):
        for name in nodes:
            used[name] += gpus
            assert used[name] <= 8


def share_at_ideal(output):
    """Counted from the nodes' names, which the summary must agree with."""

    def is_tight(nodes):
        blocks, racks = ({name.rsplit("-", parts)[0] for name in nodes} for parts in (2, 1))
        return len(blocks) == 1 and len(racks) == -(-len(nodes) // 16)

    share = mean(is_tight(job["nodes"]) for job in output["jobs"] if len(job["nodes"]) > 1)
    assert output["summary"]["ideal_share"] == pytest.approx(share)
    assert output["summary"]["baseline"]["ideal_share"] < 0.05
    return share


def wait_ratio(outputs, wait):
    summaries = [output["summary"] for output in outputs]
    assert all(each["least_span"][wait] == each["baseline"][wait] for each in summaries)
    return mean(each[wait] / each["least_span"][wait] for each in summaries)


def assert_mean_meets_the_target(outputs, at_ideal, mean_wait):
    # The target is for the mean of 100 seeds, from which that of a few strays by about a point.
    assert mean(map(share_at_ideal, outputs)) >= at_ideal - 0.01
    assert wait_ratio(outputs, "mean_wait_s") <= mean_wait
    assert wait_ratio(outputs, "longest_wait_s") <= 1.5


def test_the_target_holds_on_the_job_mix():
    assert_mean_meets_the_target(job_mix_runs(0), at_ideal=0.95, mean_wait=2)


def test_run_times_keep_jobs_tighter_with_less_waiting():
    untimed, timed = job_mix_runs(0), job_mix_runs(1)
    assert_mean_meets_the_target(timed, at_ideal=0.99, mean_wait=1.5)
    assert mean(map(share_at_ideal, timed)) > mean(map(share_at_ideal, untimed))
    assert wait_ratio(timed, "mean_wait_s") < wait_ratio(untimed, "mean_wait_s")


def test_the_target_holds_on_the_kalos_shaped_trace(shared):
    output = simulate((shared / "data/traces/kalos-shaped.csv").read_text(), *ON_THE_FLEET)
    assert_mean_meets_the_target([output], at_ideal=0.95, mean_wait=2)
    blind = output["summary"]["baseline"]
    assert (round(blind["mean_wait_s"]), blind["longest_wait_s"]) == (777, 33322)


def test_real_jobs_that_share_nodes_on_an_uneven_fleet(shared, tmp_path):
    hosts = lingjun.nodes(shared / "data/traces/lingjun-topology.csv")
    one_block = [host for host in hosts if host["metadata"]["labels"]["block"] == "P8"]
    nodes = write_objects(tmp_path / "nodes.json", one_block)
    rows = (shared / "data/traces/itp.csv").read_text().splitlines(keepends=True)
    plain, packed = (
        simulate("".join(rows[:10000]), "--cluster", nodes, *flags)["summary"]
        for flags in ((), ("--policy", PACKED))
    )
    assert packed["ideal_share"] > plain["ideal_share"] > 4 * plain["baseline"]["ideal_share"]
