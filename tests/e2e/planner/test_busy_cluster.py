"""Patience, claims and preemption on a full cluster, under the real scheduler."""

import pytest

from harness import fleet, gang, job, node_of, pod, policy, stays, wait_until
from harness.gangs import IN_ONE_RACK, annotation, priority_class, racks, wait_annotated, wait_told


def occupy(api, *nodes, **options):
    return api.create_all([pod(f"on-{name}", nodeName=name, **options) for name in nodes])


@pytest.mark.main
def test_a_patient_gang_waits_for_its_ideal_and_takes_it(cluster, api):
    api.create_all(fleet(1, 2, 2))
    _, second = occupy(api, "b1-r1-n1", "b1-r2-n1")
    cluster.install(policy(placement={"patience": "1h"}))
    api.create(job("train", 2))
    wait_told(cluster, "train", "waits up to 1h for its ideal span (1 block, 1 rack, 2 nodes)")
    api.delete_all([second])
    assert racks(cluster.wait_bound("train", 2)) == {"b1-r2"}


def test_when_patience_ends_time_alone_starts_the_gang(cluster, api):
    api.create_all(fleet(1, 2, 2))
    occupy(api, "b1-r1-n1", "b1-r2-n1")
    cluster.install(policy(placement={"patience": "1h"}))
    api.create_all(gang("patient", 2))
    wait_told(cluster, "patient", "waits up to 1h")
    api.create_all(gang("hasty", 2, labels={"topogate.io/patience": "3s"}))
    assert racks(cluster.wait_bound("hasty", 2)) == {"b1-r1", "b1-r2"}
    assert cluster.bound("patient") == []


def test_a_claim_takes_the_closest_rack_and_sends_others_elsewhere(cluster, api):
    api.create_all(fleet(1, 2, 3))
    *_, last = occupy(api, "b1-r1-n1", "b1-r1-n2", "b1-r2-n1")
    cluster.install(policy(placement={"claimAfter": "1s"}))
    api.create_all(gang("endless", 4, labels=IN_ONE_RACK))
    api.create_all(gang("starved", 3, labels=IN_ONE_RACK))
    wait_told(cluster, "starved", "the closest, b1/r2, has 2; it has claimed 3 nodes")
    assert "claimed 4" not in wait_told(cluster, "endless", "could never fit")[0]

    api.create_all(gang("small", 1))
    assert node_of(cluster.wait_bound("small", 1)[0]) == "b1-r1-n3"
    api.delete_all([last])
    assert racks(cluster.wait_bound("starved", 3)) == {"b1-r2"}


@pytest.mark.nomination
def test_the_cheapest_victims_go_and_their_nodes_are_kept_while_they_leave(cluster, api):
    api.create_all([*fleet(1, 2, 2), priority_class("urgent", 1000)])
    occupy(api, "b1-r1-n1", "b1-r1-n2")
    occupy(api, "b1-r2-n1", "b1-r2-n2", gpus=2)
    for running in cluster.pods():
        cluster.kubelet.run(running)
    cluster.install(policy(placement={"preemption": True}))
    api.create_all(gang("urgent", 2, labels=IN_ONE_RACK, priorityClassName="urgent"))

    def leaving():
        return [p for p in cluster.pods() if "deletionTimestamp" in p["metadata"]]

    wait_until(lambda: len(leaving()) == 2, "two evictions")
    first, second = leaving()
    assert racks([first, second]) == {"b1-r2"}
    assert "EvictionByEvictionAPI" in [c.get("reason") for c in first["status"]["conditions"]]

    api.delete_all([first])
    api.create_all([pod("lone", gpus=1), *gang("small", 1, gpus=1)])
    wait_told(cluster, "lone", "claimed by a gang")
    wait_annotated(cluster, "small", "claimed by a gang ahead of it")
    stays(lambda: len(leaving()) == 1, "nobody else is evicted", 1)
    api.delete_all([second])
    assert racks(cluster.wait_bound("urgent", 2)) == {"b1-r2"}


def test_a_gang_far_back_in_the_queue_knows_its_place_and_takes_room_that_fits(cluster, api):
    """Most cycles leave out the gangs behind the first 64."""
    api.create_all(fleet(1, 2, 2))
    in_the_way = occupy(api, "b1-r1-n1", "b1-r1-n2", "b1-r2-n1", "b1-r2-n2")
    server = cluster.topogate(policy(placement={"schedulingGate": True}))
    cluster.webhook(server)
    cluster.scheduler(server)
    api.create_all([member for i in range(70) for member in gang(f"rack{i}", 2, IN_ONE_RACK)])
    wait_until(lambda: server.metric("topogate_waiting_gangs") == 70)
    api.create_all(gang("last", 2, gpus=4))

    def places():
        return {annotation(p, "topogate.io/queue-position") for p in cluster.pods("last")}

    wait_until(lambda: "71" in places(), "the last gang to be told its place")
    api.delete(in_the_way[0])
    assert {node_of(p) for p in cluster.wait_bound("last", 2)} == {"b1-r1-n1"}
    wait_until(lambda: server.metric("topogate_waiting_gangs") == 70)
