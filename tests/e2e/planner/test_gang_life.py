"""A gang after its first plan: lost members, growth, time limits, claims and preemption."""

import pytest

from harness import fleet, gang, job, node_of, pod, policy, stays, wait_until
from harness.gangs import (
    IN_ONE_RACK,
    ledger,
    nodes_by_rank,
    planned_nodes,
    priority_class,
    racks,
    rank_of,
    wait_annotated,
    wait_event,
    wait_held,
    wait_planned,
    wait_told,
)


def member(cluster, name, rank):
    return next(p for p in cluster.bound(name) if rank_of(p) == rank)


@pytest.mark.main
@pytest.mark.nomination
@pytest.mark.kube_version
def test_a_recreated_member_gets_its_node_ahead_of_newcomers(cluster, api):
    api.create_all(fleet(1, 1, 4))
    cluster.install()
    members = gang("ring", 4)
    api.create_all(members)
    before = nodes_by_rank(cluster.wait_bound("ring", 4))
    api.delete_all([members[1], members[2]])
    wait_held(api, lambda nodes: nodes == sorted(before[1:3]))

    api.create_all([pod("lone"), *gang("newcomer", 1)])
    wait_told(cluster, "lone", "planned for a gang")
    api.create(members[2])
    cluster.wait_bound("ring", 3)
    api.create(members[1])
    assert nodes_by_rank(cluster.wait_bound("ring", 4)) == before


@pytest.mark.kube_version
def test_a_jobs_replacement_waits_for_its_predecessor_to_leave(cluster, api):
    api.create_all(fleet(1, 2, 2))
    cluster.install()
    api.create(job("train", 2))
    before = nodes_by_rank(cluster.wait_bound("train", 2))
    old = member(cluster, "train", 1)
    api.delete(old, grace=600)
    wait_annotated(cluster, "train", f"rank 1 returns to {before[1]}")
    cluster.kubelet.reap(old)
    assert nodes_by_rank(cluster.wait_bound("train", 2)) == before


@pytest.mark.nomination
def test_a_member_whose_node_is_gone_takes_the_closest(cluster, api):
    api.create_all(fleet(2, 2, 3))
    cluster.install()
    members = gang("ring", 2, labels=IN_ONE_RACK)
    api.create_all(members)
    before = cluster.wait_bound("ring", 2)
    api.delete(api.get("Node", nodes_by_rank(before)[0]))
    api.delete(members[0])
    api.create(members[0])
    after = cluster.wait_bound("ring", 2)
    assert racks(after) == racks(before)
    assert nodes_by_rank(after)[0] != nodes_by_rank(before)[0]


@pytest.mark.kube_version
def test_a_job_that_grows_stays_in_its_rack(cluster, api):
    api.create_all(fleet(2, 2, 4))
    cluster.install()
    train = api.create(job("train", 2))
    before = racks(cluster.wait_bound("train", 2))
    api.patch(train, {"spec": {"parallelism": 4, "completions": 4}})
    assert racks(cluster.wait_bound("train", 4)) == before


def test_a_job_with_more_completions_than_parallelism_runs_to_its_end(cluster, api):
    api.create_all(fleet(1, 1, 2))
    cluster.install()
    api.create(job("train", 2, spec={"completions": 5}))
    for left in (5, 4, 3, 2, 1):
        cluster.kubelet.finish(cluster.wait_bound("train", min(left, 2))[0])
    wait_until(lambda: api.get("Job", "train")["status"].get("succeeded") == 5)
    wait_until(lambda: not planned_nodes(api), "no room to stay held")


@pytest.mark.nomination
def test_a_gang_deleted_while_planned_frees_its_room(cluster, api):
    api.create_all(fleet(1, 1, 2))
    server = cluster.topogate()
    api.create_all(gang("first", 2))
    wait_planned(cluster, "first", 2)
    api.create_all(gang("second", 2))
    wait_annotated(cluster, "second", "needs 2")
    api.delete_all(cluster.pods("first"))
    wait_planned(cluster, "second", 2)
    cluster.scheduler(server)
    cluster.wait_bound("second", 2)


def test_an_incomplete_gang_warns_and_then_gives_up_its_room(cluster, api):
    api.create_all(fleet(1, 1, 2))
    cluster.install(policy(placement={"holdLimit": "4s"}))
    members = gang("ring", 2)
    api.create_all(members)
    cluster.wait_bound("ring", 2)
    api.delete(members[1])
    wait_held(api)
    api.create(pod("lone"))
    assert "1 of 2 members bound" in wait_event(cluster, "GangIncomplete")["message"]
    assert wait_event(cluster, "GangGaveUp")["type"] == "Warning"
    cluster.wait_bound("lone", 1)
    assert len(cluster.bound("ring")) == 1


def test_an_incomplete_gang_is_evicted_if_the_policy_says_so(cluster, api):
    api.create_all(fleet(1, 1, 2))
    server = cluster.install(policy(placement={"holdLimit": "2s", "evictIncomplete": True}))
    members = gang("ring", 2)
    api.create_all(members)
    cluster.wait_bound("ring", 2)
    api.delete(members[1])
    wait_until(lambda: not cluster.bound("ring"), "the bound member to be evicted")
    wait_until(lambda: server.metric("topogate_evictions_total", cause="incomplete") == 1)


@pytest.mark.nomination
def test_a_starved_gang_gets_its_nodes_as_they_drain(cluster, api):
    api.create_all([*fleet(1, 1, 3), priority_class("urgent", 1000)])
    busy = api.create_all([pod(f"busy-{n}", nodeName=f"b1-r1-n{n}") for n in (1, 2)])
    cluster.install(policy(placement={"claimAfter": "1s"}))
    api.create_all(gang("big", 3))
    wait_until(lambda: ledger(api)["claims"], "a claim")
    api.create_all([pod("lone"), *gang("small", 1)])
    wait_told(cluster, "lone", "claimed by a gang")
    urgent = api.create(pod("urgent", priorityClassName="urgent"))
    cluster.wait_bound("urgent", 1)
    api.delete_all([urgent, *busy])
    cluster.wait_bound("big", 3)


def budget(name, app, **spec):
    spec["selector"] = {"matchLabels": {"app": app}}
    kind = "PodDisruptionBudget"
    return {"apiVersion": "policy/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def start_preempting(cluster, api):
    api.create_all([*fleet(1, 2, 2), priority_class("urgent", 1000)])
    cluster.install(policy(placement={"preemption": True}))
    cluster.kubelet.start()
    for name in ("a", "b"):
        api.create_all(gang(name, 2, labels={"app": name}))
        cluster.wait_bound(name, 2)
    wait_until(lambda: all(p["status"]["phase"] == "Running" for p in cluster.pods()))


@pytest.mark.kube_version
def test_preemption_evicts_one_whole_gang_that_no_budget_protects(cluster, api):
    start_preempting(cluster, api)
    api.create(budget("keep-a", "a", minAvailable=2))
    freed = {node_of(p) for p in cluster.bound("b")}
    api.create_all(gang("urgent", 2, labels=IN_ONE_RACK, priorityClassName="urgent"))
    assert {node_of(p) for p in cluster.wait_bound("urgent", 2)} == freed
    assert len(cluster.bound("a")) == 2


def test_a_budget_with_room_for_half_a_gang_loses_no_pod(cluster, api):
    start_preempting(cluster, api)
    for name in "ab":
        made = api.create(budget(f"keep-{name}", name, minAvailable=1))
        health = {"currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2}
        status = {**health, "disruptionsAllowed": 1, "observedGeneration": 1}
        api.patch(made, {"status": status}, "status")
    api.create_all(gang("urgent", 2, labels=IN_ONE_RACK, priorityClassName="urgent"))
    wait_annotated(cluster, "urgent", "a disruption budget protects")
    stays(lambda: len(cluster.bound("a") + cluster.bound("b")) == 4, "nobody is evicted", 3)


def test_preemption_evicts_nobody_unless_the_whole_gang_would_start(cluster, api):
    start_preempting(cluster, api)
    api.create(budget("keep-a", "a", minAvailable=2))
    api.create_all(gang("wide", 3, priorityClassName="urgent"))
    api.create_all(gang("tall", 3, labels=IN_ONE_RACK, priorityClassName="urgent"))
    wait_annotated(cluster, "wide", "gang wide")
    stays(lambda: len(cluster.bound()) == 4, "nobody is evicted", 3)


def test_a_running_gang_is_warned_of_a_node_that_goes_bad(cluster, api):
    api.create_all(fleet(1, 1, 2))
    cluster.install()
    api.create_all(gang("ring", 2))
    cluster.wait_bound("ring", 2)
    api.patch(
        api.get("Node", "b1-r1-n2"), {"metadata": {"labels": {"topogate.io/health": "degraded"}}}
    )
    event = wait_event(cluster, "GangOnBadLink")
    assert event["type"] == "Warning"
    assert "gang ring runs on node b1-r1-n2, which is degraded" in event["message"]


def test_a_gang_that_grows_over_a_degraded_uplink_is_warned(cluster, api):
    api.create_all(fleet(1, 2, 2, labels={"topogate.io/uplink": "degraded"}))
    cluster.install()
    train = api.create(job("train", 2))
    cluster.wait_bound("train", 2)
    stays(lambda: not cluster.events(reason="GangOnBadLink"), "one rack uses no uplink", 1)
    api.patch(train, {"spec": {"parallelism": 3, "completions": 3}})
    assert "by a degraded uplink" in wait_event(cluster, "GangOnBadLink")["message"]
