"""Gangs start whole and packed under the stock scheduler."""

import pytest
import yaml

from harness import fleet, gang, job, node, node_of, pod, policy, stays, wait_until
from harness.gangs import (
    IN_ONE_RACK,
    NODE,
    PLAN,
    annotation,
    nodes_by_rank,
    planned_nodes,
    priority_class,
    racks,
    wait_annotated,
    wait_event,
    wait_told,
)

CPUS = {"resources": {"requests": {"cpu": "100"}}}


def occupy(api, *nodes, **options):
    return api.create_all([pod(f"busy-{name}", nodeName=name, **options) for name in nodes])


def test_the_example_job_is_admitted_and_bound_in_one_rack(cluster, api, shared):
    labels = {"pool": "train-exclusive", "topology.kubernetes.io/zone": "a"}
    labels["block"] = "cell-a-block-3"
    taints = [{"key": "sku", "value": "h100", "effect": "NoSchedule"}]
    api.create_all(fleet(1, 4, 4, labels=labels, taints=taints))
    cluster.install()
    text = (shared / "examples/job.yaml").read_text().replace("REPLACE", "ab" * 32)
    for document in yaml.safe_load_all(text):
        api.create(document)
    assert len(racks(cluster.wait_bound("train-topo-aware", 4))) == 1


@pytest.mark.main
@pytest.mark.nomination
@pytest.mark.kube_version
@pytest.mark.parametrize("cached", [True, False], ids=["names", "objects"])
def test_a_job_lands_in_rank_order_in_one_rack(cluster, api, cached):
    api.create_all(fleet(2, 2, 4))
    occupy(api, "b1-r1-n1", "b1-r2-n1", "b2-r2-n1")
    server = cluster.topogate()
    cluster.webhook(server)
    cluster.scheduler(server, nodeCacheCapable=cached)
    api.create(job("train", 4))

    pods = cluster.wait_bound("train", 4)
    assert nodes_by_rank(pods) == [f"b2-r1-n{n}" for n in (1, 2, 3, 4)]
    wait_until(lambda: all(annotation(p, NODE) == node_of(p) for p in cluster.pods("train")))
    assert wait_event(cluster, "GangPlaced")["type"] == "Normal"
    assert server.records(msg="plan", gang="model-training/train")
    wait_until(lambda: not planned_nodes(api), "the plan to be dropped")


@pytest.mark.kube_version
@pytest.mark.nomination
def test_the_planned_node_is_reached_through_node_sampling(cluster, api):
    api.create_all(fleet(4, 4, 16))
    cluster.install()
    api.create(job("train", 32))
    assert len(racks(cluster.wait_bound("train", 32))) == 2


@pytest.mark.main
@pytest.mark.kube_version
def test_a_gang_waits_for_its_last_member_and_says_so(cluster, api):
    api.create_all(fleet(1, 2, 4))
    cluster.install()
    *first, last = gang("ring", 4)
    api.create_all(first)
    wait_told(cluster, "ring", "gang ring: 3 of 4 members exist")
    assert not cluster.bound("ring")
    api.create(last)
    assert len(racks(cluster.wait_bound("ring", 4))) == 1


@pytest.mark.kube_version
@pytest.mark.nomination
def test_a_required_level_holds_until_a_rack_is_free(cluster, api):
    api.create_all(fleet(1, 2, 4))
    *_, in_the_way = occupy(api, "b1-r1-n1", "b1-r1-n2", "b1-r2-n4")
    cluster.install()
    api.create_all(gang("ring", 4, labels=IN_ONE_RACK))
    cause = "needs 4 nodes in one rack; the closest, b1/r2, has 3"
    wait_told(cluster, "ring", cause)
    assert cause in cluster.kubectl("describe", "pod", "-n", "model-training", "ring-3").stdout

    api.delete(in_the_way, grace=600)
    stays(lambda: not cluster.bound("ring"), "a terminating pod holds its GPUs", 1)
    cluster.kubelet.finish(in_the_way)
    assert racks(cluster.wait_bound("ring", 4)) == {"b1-r2"}


@pytest.mark.nomination
def test_of_two_gangs_too_big_together_one_runs_and_then_the_other(cluster, api):
    api.create_all(fleet(1, 2, 4))
    cluster.install()
    pairs = zip(gang("a", 6), gang("b", 6), strict=True)
    api.create_all([member for pair in pairs for member in pair])
    first = wait_until(lambda: next((n for n in "ab" if len(cluster.bound(n)) == 6), None))
    second = "b" if first == "a" else "a"
    wait_annotated(cluster, second, f"gang {second}: needs 6")
    assert not cluster.bound(second)
    api.delete_all(cluster.pods(first))
    cluster.wait_bound(second, 6)


def test_priority_goes_first_and_a_small_gang_may_pass(cluster, api):
    api.create_all([*fleet(1, 1, 5), priority_class("urgent", 1000)])
    busy = occupy(api, "b1-r1-n1", "b1-r1-n2")
    cluster.install(policy(placement={"preemption": False, "maxClaims": 0}))
    api.create_all(gang("older", 4))
    wait_annotated(cluster, "older", "needs 4")
    api.create_all(gang("urgent", 4, priorityClassName="urgent"))
    wait_annotated(cluster, "urgent", "needs 4")
    api.create_all(gang("small", 1))
    cluster.wait_bound("small", 1)
    assert len(cluster.bound("busy")) == 2, "a lone member evicts nobody"

    api.delete_all(busy)
    cluster.wait_bound("urgent", 4)
    assert not cluster.bound("older")


@pytest.mark.kube_version
@pytest.mark.nomination
def test_on_a_full_cluster_the_cause_still_shows_and_nobody_is_evicted(cluster, api):
    api.create_all([*fleet(1, 1, 2), priority_class("urgent", 1000)])
    occupy(api, "b1-r1-n1", "b1-r1-n2")
    cluster.install(policy(placement={"preemption": False}))
    api.create_all(gang("urgent", 2, priorityClassName="urgent"))
    wait_annotated(cluster, "urgent", "gang urgent: needs 2")
    assert "gang urgent: needs 2" in wait_event(cluster, "GangWaiting")["message"]
    stays(lambda: len(cluster.bound("busy")) == 2, "the scheduler's preemption is vetoed")


def test_a_wide_placement_is_a_warning(cluster, api):
    api.create_all(fleet(1, 2, 4))
    occupy(api, "b1-r1-n1", "b1-r2-n1")
    server = cluster.install()
    api.create(job("train", 4))
    assert len(racks(cluster.wait_bound("train", 4))) == 2
    event = wait_event(cluster, "GangPlacedWide")
    assert event["type"] == "Warning"
    assert "2 racks" in event["message"] and "ideal of 1 block, 1 rack" in event["message"]
    assert server.metric("topogate_placements_total", span="wider") == 1


@pytest.mark.nomination
def test_members_share_nodes_and_every_resource_counts(cluster, api):
    api.create_all(fleet(1, 2, 2))
    occupy(api, "b1-r1-n1", gpus=0, container=CPUS)
    cluster.install()
    api.create_all(gang("halves", 4, gpus=4, container={"resources": {"requests": {"cpu": "40"}}}))
    pods = cluster.wait_bound("halves", 4)
    assert nodes_by_rank(pods) == ["b1-r2-n1", "b1-r2-n1", "b1-r2-n2", "b1-r2-n2"]


@pytest.mark.kube_version
@pytest.mark.nomination
def test_a_node_that_the_scheduler_refuses_is_planned_around(cluster, api):
    """The planner cannot see the affinity that a scheduler's profile adds to every pod."""
    api.create_all([*fleet(1, 1, 2), *(node(f"z{n}", {"rack": "z", "zone": "z"}) for n in (1, 2))])
    server = cluster.topogate()
    terms = [{"matchExpressions": [{"key": "zone", "operator": "Exists"}]}]
    added = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    cluster.scheduler(server, plugins={"NodeAffinity": {"addedAffinity": added}})
    api.create_all(gang("ring", 2))
    assert {node_of(p) for p in cluster.wait_bound("ring", 2)} == {"z1", "z2"}
    assert "refused node b1-r1-n" in wait_event(cluster, "GangReplanned")["message"]
    assert server.metric("topogate_refused_nodes_total") >= 1


def test_only_schedulers_that_call_are_planned_for(cluster, api):
    api.create_all(fleet(1, 2, 4))
    server = cluster.topogate()
    api.create_all(gang("other", 2, schedulerName="volcano"))
    api.create_all(gang("gated", 2, schedulingGates=[{"name": "example.com/quota"}]))
    api.create_all(gang("ours", 2, schedulerName="gpus"))
    cluster.scheduler(server, name="gpus")
    assert len(racks(cluster.wait_bound("ours", 2))) == 1
    untouched = cluster.pods("other") + cluster.pods("gated")
    assert [p["metadata"].get("annotations") for p in untouched] == [None] * 4


@pytest.mark.main
@pytest.mark.nomination
@pytest.mark.kube_version
def test_the_scheduling_gate_is_lifted_with_the_plan(cluster, api):
    api.create_all(fleet(1, 2, 4))
    cluster.install(policy(placement={"schedulingGate": True}))
    *first, last = gang("ring", 3)
    assert all(p["spec"]["schedulingGates"] for p in api.create_all(first))
    wait_annotated(cluster, "ring", "2 of 3 members exist")
    api.create(last)
    assert len(racks(cluster.wait_bound("ring", 3))) == 1

    api.create(pod("stray", schedulingGates=[{"name": "topogate.io/gang"}]))
    cluster.wait_bound("stray", 1)


def test_prioritize_alone_packs_a_gang(cluster, api):
    api.create_all(fleet(2, 4, 4))
    server = cluster.topogate(policy(placement={"schedulerNames": ["nobody"]}))
    cluster.scheduler(server, filterVerb=None, preemptVerb=None)
    api.create(job("train", 4))
    pods = cluster.wait_bound("train", 4)
    assert len(racks(pods)) == 1
    assert not any(annotation(p, PLAN) for p in pods)


def test_lone_pods_are_packed_into_one_node(cluster, api):
    api.create_all(fleet(2, 2, 2))
    cluster.install()
    for count in range(1, 5):
        api.create(pod(f"lone-{count}", gpus=2))
        pods = cluster.wait_bound("lone", count)
    assert len({node_of(p) for p in pods}) == 1


@pytest.mark.kube_version
@pytest.mark.nomination
def test_a_lone_pod_preempts_outside_gangs(cluster, api):
    api.create_all([*fleet(1, 1, 3), priority_class("urgent", 1000), priority_class("mid", 10)])
    cluster.install()
    api.create_all(gang("ring", 2))
    cluster.wait_bound("ring", 2)
    api.create(pod("lone", priorityClassName="mid"))
    cluster.wait_bound("lone", 1)
    cluster.kubelet.start()
    api.create(pod("urgent", priorityClassName="urgent"))
    cluster.wait_bound("urgent", 1)
    assert len(cluster.bound("ring")) == 2


def test_shadow_mode_logs_a_plan_and_changes_nothing(cluster, api):
    api.create_all(fleet(2, 2, 4))
    server = cluster.install(policy(placement={"shadow": True}))
    *first, last = gang("ring", 4)
    api.create_all(first)
    cluster.wait_bound("ring", 3)
    api.create(last)
    pods = cluster.wait_bound("ring", 4)
    (record,) = wait_until(lambda: server.records(msg="shadow plan"))
    assert len({name.rpartition("-")[0] for name in record["nodes"].split(",")}) == 1
    assert [p["metadata"].get("annotations") for p in pods] == [None] * 4
    assert not planned_nodes(api)
    assert not cluster.events(source={"component": "topogate"})
