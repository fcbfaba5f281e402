"""Run times, claims and maintenance in `plan`, `explain` and `map`."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from harness import NAMESPACE, fleet, gang, job, policy
from harness.objects import merged
from harness.planning import Planner, nodes_of, running, write_objects

NOW = datetime.now(UTC).replace(microsecond=0)


def at(hours):
    return (NOW + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")


def runs(time):
    return {"topogate.io/run-time": time}


def busy(node, started, run_time):
    return merged(running(node, annotations=runs(run_time)), {"status": {"startTime": at(started)}})


def maintained(node, window):
    return merged(node, {"metadata": {"annotations": {"topogate.io/maintenance": window}}})


@pytest.fixture
def planner(tmp_path):
    return Planner(tmp_path)


@pytest.fixture
def claimed():
    """A gang has waited for two hours, and so claims both nodes. One is busy for three more."""
    created = {"metadata": {"creationTimestamp": at(-2)}}
    starved = [merged(p, created) for p in gang("starved", 2, annotations=runs("5h"))]
    return [*fleet(1, 1, 2), busy("b1-r1-n1", -1, "4h"), *starved]


def test_plan_sees_a_claim_and_what_may_use_its_nodes(planner, claimed):
    manifests = [
        job("long", 1, annotations=runs("4h")),
        merged(job("short", 1), {"metadata": {"annotations": runs("2h")}}),
    ]
    long, short = planner.all(claimed, manifests)
    assert "claimed by a gang ahead of it" in long["reason"]
    assert long["estimatedStart"] == at(8)
    assert (nodes_of(short), short["estimatedStart"]) == (["b1-r1-n2"], None)
    assert f"estimated start: {at(8)}" in planner.run(claimed, manifests).stdout


def test_a_gang_waits_for_the_run_time_of_one_before_it_in_the_files(planner):
    first = job("first", 1, spec={"activeDeadlineSeconds": 7200})
    _, second, third = planner.all(fleet(1, 1, 1), [first, job("second", 1), job("third", 1)])
    assert at(2) <= second["estimatedStart"] < at(3)
    assert third["estimatedStart"] is None


def test_explain_and_map_give_the_estimate(topogate, claimed, tmp_path):
    source = ("--cluster", write_objects(tmp_path / "cluster.json", claimed))
    explain = ("explain", f"{NAMESPACE}/starved", *source)
    explained = json.loads(topogate(*explain, "-o", "json").stdout)
    assert (explained["estimatedStart"], explained["claimStart"]) == (at(3), at(3))
    assert f"estimated for {at(3)}" in topogate(*explain).stdout
    (mapped,) = json.loads(topogate("map", *source, "-o", "json").stdout)["gangs"]
    assert mapped["estimatedStart"] == at(3)
    assert f"(estimated start: {at(3)})" in topogate("map", *source).stdout


@pytest.mark.parametrize("due", [0, 1])
def test_distant_maintenance_is_avoided_and_closes_no_node(planner, due):
    nodes = fleet(1, 1, 2)
    nodes[due] = maintained(nodes[due], at(30 * 24))
    first, second = planner.all(nodes, [job("first", 1), job("second", 1)])
    assert (nodes_of(first), nodes_of(second)) == ([f"b1-r1-n{2 - due}"], [f"b1-r1-n{1 + due}"])


def test_explain_names_the_nodes_with_maintenance(topogate, tmp_path):
    first, second = fleet(1, 1, 2)
    objects = [maintained(first, f"{at(1)}/{at(6)}"), second, *gang("pair", 2)]
    source = ("--cluster", write_objects(tmp_path / "cluster.json", objects))
    explained = json.loads(topogate("explain", f"{NAMESPACE}/pair", *source, "-o", "json").stdout)
    cause = f"has maintenance from {at(1)}"
    assert explained["unusableNodes"] == [{"node": "b1-r1-n1", "cause": cause}]
    assert explained["estimatedStart"] == at(6)


@pytest.mark.parametrize(
    "window", ["tomorrow", "2030-01-02T00:00:00Z/2030-01-01T00:00:00Z", "2030-01-01T00:00:00Z/"]
)
def test_a_window_that_cannot_be_read_is_ignored_with_a_warning(planner, window):
    result = planner.run([maintained(fleet(1, 1, 1)[0], window)], [job("a", 1)])
    assert result.returncode == 0
    assert "topogate.io/maintenance is ignored on node b1-r1-n1" in result.stderr


@pytest.mark.parametrize("on_workload", [False, True])
def test_a_run_time_that_cannot_be_read_is_an_error(planner, on_workload):
    manifest = job("a", 1, annotations=None if on_workload else runs("2 days"))
    if on_workload:
        manifest = merged(manifest, {"metadata": {"annotations": runs("2 days")}})
    assert 'topogate.io/run-time is "2 days"' in planner.reason(fleet(1, 1, 1), manifest)


def test_by_default_a_gang_that_fits_is_not_held_for_one_with_a_run_time(planner):
    cluster = [*fleet(1, 1, 2), busy("b1-r1-n1", 0, "1h")]
    manifests = [job("large", 2, annotations=runs("1h")), job("small", 1)]
    assert planner.all(cluster, manifests)[1]["placed"]
    eager = policy(placement={"shortestFirst": True, "claimAfter": "12h"})
    assert not planner.all(cluster, manifests, eager)[1]["placed"]
