"""Workloads under controllers that behave as their operators do, and beside an autoscaler."""

import time

from harness import fleet, gang, job, node, node_of, pod, policy, stays, template, wait_until
from harness.autoscaler import Autoscaler
from harness.gangs import priority_class, racks, wait_event, wait_told
from harness.operators import LWS, custom, define, member, owned, stateful_set
from harness.reconciler import JobSet, LeaderWorkerSet, exclusive_affinity


def in_pool(name):
    return {"nodeSelector": {"pool": name}}


def test_pods_that_come_one_after_another_start_beside_an_autoscaler(cluster, api):
    define(api, "JobSet", "LeaderWorkerSet")
    cluster.install()
    cluster.kubelet.start()
    names = ["depends", "ready", "exclusive", "ordered", "own-rack"]
    groups = {name: {"block": "b1", "rack": name, "pool": name} for name in names}
    api.create(stateful_set("ordered", 3, **in_pool("ordered")))
    with (
        JobSet(api, "depends", {"a": 1, "b": 2}, depends_on=True, **in_pool("depends")),
        LeaderWorkerSet(api, "ready", 3, startup="LeaderReady", **in_pool("ready")),
        LeaderWorkerSet(api, "exclusive", 3, exclusive="rack", **in_pool("exclusive")),
        JobSet(api, "own-rack", {"a": 3}, exclusive="rack", **in_pool("own-rack")),
    ):
        wait_until(lambda: len(cluster.pods()) == len(names), "the first pod of each")
        with Autoscaler(api, groups) as autoscaler:
            for name in names:
                cluster.wait_bound(name, 3)
    assert autoscaler.added == dict.fromkeys(names, 3)


def test_a_start_in_stages_is_rolled_back_when_no_more_nodes_come(cluster, api):
    cluster.install(policy(placement={"holdLimit": "2s"}))
    cluster.kubelet.start()
    api.create(stateful_set("big", 3))
    wait_told(cluster, "big", "no nodes")
    (first,) = cluster.pods("big")

    def a_newer_node():
        made = api.create(fleet(1, 1, 1)[0])
        if made["metadata"]["creationTimestamp"] > first["metadata"]["creationTimestamp"]:
            return True
        api.delete(made)
        return False

    wait_until(a_newer_node, "a node that is newer than the gang")
    wait_event(cluster, "GangStartsInStages")
    wait_event(cluster, "GangStopped")
    api.create(job("next", 1))
    cluster.wait_bound("next", 1)
    assert not cluster.bound("big")


def test_a_leader_without_gpus_goes_to_a_rack_that_holds_its_workers(cluster, api):
    define(api, "LeaderWorkerSet")
    # Left to itself, the scheduler takes the node with the most free.
    roomy = node("b1-r0-n1", {"block": "b1", "rack": "r0"}, resources={"cpu": "1000"})
    api.create_all([roomy, *fleet(1, 1, 3)])
    cluster.install()
    leader = {"gpus": 0, "container": {"resources": {"requests": {"cpu": "64"}}}}
    with LeaderWorkerSet(api, "serve", 4, exclusive="rack", leader=leader):
        assert racks(cluster.wait_bound("serve", 4)) == {"b1-r1"}


def test_a_new_leader_joins_the_workers_that_the_last_one_orphaned(cluster, api):
    define(api, "LeaderWorkerSet")
    api.create_all(fleet(1, 1, 3))
    cluster.install()
    cluster.kubelet.start()
    with LeaderWorkerSet(api, "serve", 3):
        old = {p["metadata"]["name"]: p for p in cluster.wait_bound("serve", 3)}
        time.sleep(1)  # Creation times are whole seconds, and the new leader must be younger.
        api.delete(old["serve-0"], propagation="Orphan")

        def newly_bound():
            old_uids = {p["metadata"]["uid"] for p in old.values()}
            return [p for p in cluster.bound() if p["metadata"]["uid"] not in old_uids]

        [leader] = wait_until(newly_bound, "the new leader to be bound", timeout=30)
    assert leader["metadata"]["name"] == "serve-0"
    assert node_of(leader) == node_of(old["serve-0"])


def test_a_slice_and_a_grove_replica_each_keep_one_rack_from_other_work(cluster, api):
    def slice_role(role):
        key = "disaggregatedset.x-k8s.io"
        labels = {f"{key}/name": "s", f"{key}/slice": "0", f"{key}/role": role}
        together = exclusive_affinity("rack", f"{key}/slice", "0")["spec"]
        return LeaderWorkerSet(api, role, 2, labels=labels, **together, **in_pool("slice"))

    def pod_gang(name, **options):
        spec = {"podgroups": [{"name": name, "minReplicas": 2}]}
        labels = {"app": name, "grove.io/podgang": name, "grove.io/podclique": name}
        if name == "base":
            spec["topologyConstraint"] = {"packConstraint": {"required": "rack"}}
        else:
            labels["grove.io/base-podgang"] = "base"
        api.create(custom("scheduler.grove.io/v1alpha1", "PodGang", name, spec))
        return [member(f"{name}-{i}", labels, **in_pool("grove"), **options) for i in range(2)]

    define(api, "LeaderWorkerSet", "PodGang")
    # The small rack is the tightest fit for one gang of two. The pool's name is its block's too.
    api.create_all(
        node(f"{pool}-{rack}-n{i}", {"block": pool, "rack": f"{pool}-{rack}", "pool": pool})
        for pool in ("slice", "grove")
        for rack, size in (("small", 2), ("large", 4))
        for i in range(size)
    )
    cluster.install()
    # Grove lifts this gate from a scaled gang once its base runs.
    gate = [{"name": "grove.io/podgang-pending-creation"}]
    base, scaled = pod_gang("base"), pod_gang("base-g-0", schedulingGates=gate)
    api.create_all(base)
    wait_told(cluster, "base", "waits for gang base-g-0")
    api.create_all(scaled)
    with slice_role("prefill"), slice_role("decode"):
        assert racks(cluster.wait_bound("base", 2)) == {"grove-large"}
        api.create(job("other", 3, **in_pool("grove")))
        wait_told(cluster, "other", "needs 3 nodes")
        for each in scaled:
            api.patch(each, {"spec": {"schedulingGates": None}})
        assert racks(cluster.wait_bound("base-g-0", 2)) == {"grove-large"}
        for role in ("prefill", "decode"):
            assert racks(cluster.wait_bound(role, 2)) == {"slice-large"}


def test_a_restart_and_a_rollout_keep_their_nodes_from_a_lower_priority(cluster, api):
    define(api, "JobSet", "LeaderWorkerSet")
    api.create_all([priority_class("high", 1000), priority_class("low", 10)])
    api.create_all(fleet(1, 2, 3))
    # With preemption they would come back even if their room were not kept.
    cluster.install(policy(placement={"preemption": False}))
    cluster.kubelet.start()
    with (
        JobSet(api, "train", {"a": 2, "b": 1}, priorityClassName="high") as train,
        LeaderWorkerSet(api, "serve", 3, priorityClassName="high") as serve,
    ):
        old = [*cluster.wait_bound("train", 3), *cluster.wait_bound("serve", 3)]
        wait_until(lambda: all(p["status"]["phase"] == "Running" for p in cluster.pods()))
        api.create(job("sweep", 1, priorityClassName="low"))
        api.create(pod("lone", priorityClassName="low"))
        wait_told(cluster, "sweep", "Insufficient")

        cluster.kubelet.finish(old[0], "Failed")
        serve.roll_out(3)

        def replaced():
            assert not cluster.bound("sweep") and not cluster.bound("lone")
            old_uids = {p["metadata"]["uid"] for p in old}
            return len([p for p in cluster.bound() if p["metadata"]["uid"] not in old_uids]) == 6

        wait_until(replaced, "both to come back", timeout=30)
    assert train.restarts == 1
    new = cluster.bound("serve")
    assert {p["metadata"]["labels"][f"{LWS}/template-revision-hash"] for p in new} == {"r1"}
    assert {node_of(p) for p in cluster.bound()} == {node_of(p) for p in old}


def test_a_deployment_that_is_recreated_keeps_its_nodes_from_an_older_gang(cluster, api):
    api.create_all(fleet(1, 1, 2))
    cluster.install()
    cluster.kubelet.start()
    keys = {"app": "serve", "topogate.io/gang": "serve", "topogate.io/gang-size": "2"}
    spec = {
        "replicas": 2,
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": keys},
        "template": template(labels=keys, restartPolicy="Always"),
    }
    serve = api.create(custom("apps/v1", "Deployment", "serve", spec))
    cluster.wait_bound("serve", 2)
    api.create(job("rival", 2))
    wait_told(cluster, "rival", "Insufficient")

    api.patch(serve, {"spec": {"template": {"metadata": {"labels": {"new": "yes"}}}}})
    wait_until(
        lambda: ["new" in p["metadata"]["labels"] for p in cluster.bound()] == [True, True],
        "the new pods to be bound",
    )
    api.delete(serve)
    cluster.wait_bound("rival", 2)


def test_a_gang_whose_controller_is_not_watched_keeps_its_nodes_through_a_restart(cluster, api):
    define(api, "Run")
    api.create_all(fleet(1, 1, 2))
    cluster.install()
    cluster.kubelet.start()
    owner = api.create(custom("example.com/v1", "Run", "serve", {}))
    members = [owned(each, owner) for each in gang("serve", 2)]
    api.create_all(members)
    cluster.wait_bound("serve", 2)
    api.create(job("rival", 2))
    wait_told(cluster, "rival", "Insufficient")

    api.delete_all(members)
    wait_until(lambda: not cluster.pods("serve"))
    stays(lambda: not cluster.bound("rival"), seconds=1)
    api.create_all(members)
    cluster.wait_bound("serve", 2)
    api.delete_all(members)
    cluster.wait_bound("rival", 2)
