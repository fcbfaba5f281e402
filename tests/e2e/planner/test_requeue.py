"""A gang that must stop keeps its Job: no Job here may fail even once."""

import pytest

from harness import (
    ApiError,
    definition,
    fleet,
    job,
    node_of,
    pod,
    policy,
    stays,
    template,
    wait_until,
)
from harness.gangs import IN_ONE_RACK, SUSPENDED, annotation, assert_unharmed, priority_class, racks
from harness.objects import NAMESPACE, merged

MOVABLE = {"topogate.io/movable": "true"}
IGNORE_DRAINS = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def install(cluster, **placement):
    return cluster.install(policy(placement={"requeue": True, **placement}))


def fragile(name, size, spec=None, **options):
    return job(name, size, spec={"backoffLimit": 0, **(spec or {})}, **options)


def told(cluster, name, reason):
    def look():
        events = cluster.events(reason=reason)
        return [e["message"] for e in events if e["involvedObject"]["name"] == name]

    return wait_until(look, f"an Event {reason} on {name}")[0]


@pytest.mark.main
@pytest.mark.kube_version
def test_a_preempted_job_is_requeued_through_a_crash_and_keeps_its_place(cluster, api):
    api.create_all([*fleet(1, 4, 4), priority_class("urgent", 100)])
    server = install(cluster, preemption=True)
    api.create(fragile("big", 16))
    members = cluster.wait_bound("big", 16)
    api.create(fragile("later", 16))
    wait_until(lambda: len(cluster.pods("later")) == 16)
    small = api.create(fragile("small", 2, priorityClassName="urgent"))

    assert told(cluster, "big", "GangPreempted") == (
        f"requeued for gang {NAMESPACE}/small, of priority 100"
    )
    server.restart()
    server.wait_ready()
    wait_until(lambda: not cluster.bound("big"))
    leaving = cluster.pods("big")
    assert {p["metadata"]["deletionGracePeriodSeconds"] for p in leaving} == {30}
    stays(lambda: api.get("Job", "big")["spec"]["suspend"], seconds=1)

    cluster.kubelet.start()
    cluster.wait_bound("small", 2)
    assert_unharmed(api, "big")
    old = {p["metadata"]["uid"] for p in members}
    wait_until(lambda: len({p["metadata"]["uid"] for p in cluster.pods("big")} - old) == 16)
    api.delete(small)
    api.delete_all(cluster.pods("small"))
    cluster.wait_bound("big", 16)


@pytest.mark.kube_version
def test_one_urgent_pod_stops_the_cheapest_whole_gang_that_no_budget_protects(cluster, api):
    api.create_all([*fleet(1, 1, 9), priority_class("urgent", 100)])
    cluster.kubelet.start()
    install(cluster)
    sizes = {"guarded": 2, "cheap": 3, "dear": 4}
    for name, size in sizes.items():
        api.create(fragile(name, size, labels={"app": name}))
        cluster.wait_bound(name, size)
    budget = {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    api.create({**kind, "metadata": {"name": "guarded", "namespace": NAMESPACE}, "spec": budget})
    urgent = api.create(pod("urgent", gpus=1, priorityClassName="urgent"))

    cluster.wait_bound("urgent", 1)
    assert f"for pod {NAMESPACE}/urgent" in told(cluster, "cheap", "GangPreempted")
    assert_unharmed(api, "cheap")
    assert [len(cluster.bound(name)) for name in sizes] == [2, 0, 4]
    api.delete(urgent)
    cluster.wait_bound("cheap", 3)


def test_a_gang_leaves_a_failed_node_and_then_another_its_drained_rack(cluster, api):
    api.create_all(fleet(1, 4, 4))
    cluster.kubelet.start()
    install(cluster, holdLimit="2s")
    # A drain is no act of topogate's, and counts as a failure unless the Job says otherwise.
    api.create(fragile("drained", 4, {"podFailurePolicy": IGNORE_DRAINS}, labels=IN_ONE_RACK))
    api.create(fragile("sick", 4, labels=IN_ONE_RACK | MOVABLE))
    before = {name: cluster.wait_bound(name, 4) for name in ("drained", "sick")}

    lost = before["drained"][0]
    api.patch(api.get("Node", node_of(lost)), {"spec": {"unschedulable": True}})
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction"}
    api.post(lost, "eviction", {**eviction, "metadata": {"name": lost["metadata"]["name"]}})
    failed = {"metadata": {"labels": {"topogate.io/health": "failed"}}}
    api.patch(api.get("Node", node_of(before["sick"][0])), failed)

    for name, why in (("sick", "failed or degraded"), ("drained", "all its members fit")):
        assert why in told(cluster, name, "GangMoved")
        wait_until(lambda n=name: racks(cluster.bound(n)) - racks(before[n]), f"{name} to move")
        assert len(racks(cluster.wait_bound(name, 4))) == 1
        assert_unharmed(api, name)


def test_scattered_inference_is_moved_so_that_a_gang_starts(cluster, api):
    nodes = [n["metadata"]["name"] for n in api.create_all(fleet(1, 1, 6))]
    cluster.kubelet.start()
    server = install(cluster, consolidate=True)
    wait_until(lambda: server.metric("topogate_planner_pass_seconds_count"))
    labels = {"app": "serve", **MOVABLE}
    spec = {"replicas": 8, "selector": {"matchLabels": {"app": "serve"}}}
    spec["template"] = template(gpus=1, labels=labels, restartPolicy="Always")
    metadata = {"name": "serve", "namespace": NAMESPACE}
    # What a scale-down leaves: two pods on each of four nodes. The ReplicaSet adopts them.
    api.create_all(
        [
            pod(f"serve-{i}", gpus=1, labels=labels, restartPolicy="Always", nodeName=nodes[i // 2])
            for i in range(8)
        ]
    )
    api.create({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})
    wait_until(lambda: all(p["metadata"].get("ownerReferences") for p in cluster.pods("serve")))
    api.create(fragile("tune", 1, gpus=8, labels=MOVABLE))
    cluster.wait_bound("tune", 1)

    api.create(fragile("train", 4))
    cluster.wait_bound("train", 4)
    assert len({node_of(p) for p in cluster.wait_bound("serve", 8)}) == 1
    assert f"gang {NAMESPACE}/train starts" in told(cluster, "serve", "GangMoved")
    assert server.metric("topogate_evictions_total", cause="consolidation") == 6
    assert not annotation(api.get("Job", "tune"), "topogate.io/moved")


@pytest.mark.kube_version
def test_the_right_to_requeue_changes_nothing_else(cluster, api):
    api.create(definition("kubeflow.org", "v1", "PyTorchJob"))
    client = cluster.plane.client(cluster.token)
    torch = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "spec": {"nprocPerNode": "8"}}
    torch = api.create({**torch, "metadata": {"name": "torch", "namespace": NAMESPACE}})
    plain = api.create(job("plain", 1))
    paused = api.create(job("paused", 1, spec={"suspend": True}))
    queue = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "q"}}}
    queued = api.create(merged(job("queued", 1), queue))

    def refusal(target, patch):
        try:
            client.patch(target, patch, dryRun="All")
        except ApiError as error:
            return error.message
        return ""

    mark = {"metadata": {"annotations": {SUSPENDED: "x"}}}
    wait_until(lambda: "only a workload's" in refusal(plain, {"spec": {"parallelism": 0}}))
    wait_until(lambda: "only a workload's" in refusal(torch, {"spec": {"nprocPerNode": None}}))
    assert not refusal(plain, {**mark, "spec": {"suspend": True}})
    assert not refusal(torch, {**mark, "spec": {"runPolicy": {"suspend": True}}})
    assert "only a workload's" in refusal(torch, {"spec": {"runPolicy": {"backoffLimit": 0}}})
    for key in ("labels", "annotations"):
        assert "only a workload's" in refusal(plain, {"metadata": {key: {"note": "x"}}})
    assert "resume only" in refusal(paused, {"spec": {"suspend": False}})
    assert "resume only" in refusal(paused, mark)
    assert "Kueue" in refusal(queued, {**mark, "spec": {"suspend": True}})
