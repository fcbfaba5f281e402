"""An elastic Job shrinks for an urgent gang, and a Job leaves a node whose maintenance begins."""

from datetime import UTC, datetime, timedelta

from harness import fleet, job, node_of, policy, wait_until
from harness.gangs import assert_unharmed, priority_class


def install(cluster):
    cluster.install(policy(placement={"preemption": True, "requeue": True}))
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


def test_a_job_is_requeued_when_the_window_begins(cluster, api):
    api.create_all(fleet(1, 1, 2))
    install(cluster)
    api.create(job("train", 1, spec={"backoffLimit": 0}))
    first = node_of(*cluster.wait_bound("train", 1))
    window = {"topogate.io/maintenance": (datetime.now(UTC) + timedelta(seconds=2)).isoformat()}
    api.patch(api.get("Node", first), {"metadata": {"annotations": window}})
    wait_until(lambda: {node_of(p) for p in cluster.bound("train")} - {first})
    assert_unharmed(api, "train")
