"""`plan` names the victims that lose the least work."""

import pytest

from harness import NAMESPACE, fleet, gang, job, policy
from harness.objects import merged
from harness.planning import Planner, running

PREEMPTS = policy(placement={"preemption": True})


def victims(tmp_path, cluster, size=1, priority=100):
    (planned,) = Planner(tmp_path).all(cluster, [job("urgent", size, priority=priority)], PREEMPTS)
    return sorted(name.removeprefix(f"{NAMESPACE}/") for name in planned["victims"])


def test_an_elastic_gang_gives_up_its_surplus_before_it_goes_whole(tmp_path):
    members = gang("low", 3, labels={"topogate.io/gang-min-size": "2"})
    bound = [merged(p, {"spec": {"nodeName": f"b1-r1-n{i}"}}) for i, p in enumerate(members, 1)]
    assert victims(tmp_path, [*fleet(1, 1, 3), *bound]) == ["low-2"]
    assert victims(tmp_path, [*fleet(1, 1, 3), *bound], size=2) == ["low-0", "low-1", "low-2"]


@pytest.mark.parametrize("youngest", [1, 2, 3])
def test_among_equal_victims_the_shortest_run_goes(tmp_path, youngest):
    def started(n):
        time = f"2024-06-0{8 if n == youngest else n}T08:00:00Z"
        return merged(running(f"b1-r1-n{n}"), {"status": {"startTime": time}})

    cluster = [*fleet(1, 1, 3), *map(started, (1, 2, 3))]
    assert victims(tmp_path, cluster) == [f"on-b1-r1-n{youngest}"]


def test_a_self_test_below_zero_goes_for_a_gang_with_no_priority(tmp_path):
    cluster = [*fleet(1, 1, 2), *(running(f"b1-r1-n{n}", priority=-1) for n in (1, 2))]
    assert victims(tmp_path, cluster, size=2, priority=None) == ["on-b1-r1-n1", "on-b1-r1-n2"]
