"""Work is stopped only as far as it must be: for an urgent gang, or for maintenance."""

from datetime import UTC, datetime, timedelta

from harness import fleet, job, node_of, operators, policy, stays, wait_until
from harness.gangs import assert_unharmed, priority_class, wait_annotated, wait_event


def install(cluster, **placement):
    cluster.install(policy(placement={"preemption": True, "requeue": True, **placement}))
    cluster.kubelet.start()


def uids(pods):
    return {p["metadata"]["uid"] for p in pods}


def test_an_elastic_job_gives_up_one_pod_and_the_rest_run_on(cluster, api):
    api.create_all([*fleet(1, 1, 3), priority_class("urgent", 100)])
    install(cluster)
    api.create(job("low", 3, labels={"topogate.io/gang-min-size": "2"}))
    wait_until(lambda: len(cluster.bound("low")) == 3)
    before = uids(cluster.bound("low"))
    api.create(job("urgent", 1, priorityClassName="urgent"))
    cluster.wait_bound("urgent", 1)
    left = [p for p in cluster.bound("low") if "deletionTimestamp" not in p["metadata"]]
    assert len(uids(left) & before) == 2
    assert not api.get("Job", "low")["spec"]["suspend"]


def test_an_elastic_job_that_falls_below_its_minimum_is_not_rolled_back(cluster, api):
    api.create_all(fleet(1, 1, 2))
    install(cluster, holdLimit="2s")
    api.create(job("train", 3, labels={"topogate.io/gang-min-size": "2"}))
    lost, _ = cluster.wait_bound("train", 2)
    stays(lambda: len(cluster.bound("train")) == 2, "past the second in which they were bound")
    api.patch(api.get("Node", node_of(lost)), {"spec": {"unschedulable": True}})
    api.delete(lost)
    wait_event(cluster, "GangGaveUp")
    stays(lambda: len(cluster.bound("train")) == 1, "the other member runs on")


def test_nothing_is_stopped_for_the_last_pods_of_a_workload_that_was_deleted(cluster, api):
    operators.define(api, "PyTorchJob")
    api.create_all([*fleet(1, 1, 2), priority_class("urgent", 100)])
    install(cluster)
    api.create(job("low", 2))
    cluster.wait_bound("low", 2)
    members = operators.pytorch_job(api, "urgent", 3)
    for member in members:
        member["spec"]["priorityClassName"] = "urgent"
        del member["metadata"]["ownerReferences"]  # the test is a garbage collector that is busy
    members = api.create_all(members)
    wait_annotated(cluster, "urgent", "could never fit")
    stays(lambda: not cluster.bound("urgent"), "longer than it would wait for more pods", 5)
    for each in (api.get("PyTorchJob", "urgent"), *reversed(members)):
        api.delete(each)
        stays(lambda: not api.get("Job", "low")["spec"]["suspend"], "low runs on", 1)


def test_a_job_is_requeued_when_the_window_begins(cluster, api):
    api.create_all(fleet(1, 1, 2))
    install(cluster)
    api.create(job("train", 1, spec={"backoffLimit": 0}))
    first = node_of(*cluster.wait_bound("train", 1))
    window = {"topogate.io/maintenance": (datetime.now(UTC) + timedelta(seconds=2)).isoformat()}
    api.patch(api.get("Node", first), {"metadata": {"annotations": window}})
    wait_until(lambda: {node_of(p) for p in cluster.bound("train")} - {first})
    assert_unharmed(api, "train")
