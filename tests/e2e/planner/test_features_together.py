"""Where preemption, patience, claims, repair and node health meet."""

import base64
import json
from datetime import UTC, datetime, timedelta

from harness import NAMESPACE, fleet, gang, job, node_of, pod, policy, stays, wait_until
from harness.gangs import (
    SUSPENDED,
    annotation,
    assert_unharmed,
    ledger,
    priority_class,
    racks,
    wait_event,
    wait_told,
)
from harness.objects import merged

URGENT = {"priorityClassName": "urgent"}
SUSPENDED_ONCE = 3  # a Job's generation: made, suspended and resumed


def install(cluster, nodes, **placement):
    cluster.api.create_all([*nodes, priority_class("urgent", 1000)])
    return cluster.install(policy(placement=placement))


def suspended(api):
    return [j["metadata"]["name"] for j in api.list("Job") if annotation(j, SUSPENDED)]


def preempt_slowly(cluster, seconds):
    """The Job controller deletes one of the victim's pods, and the rest so much later."""
    api = cluster.api
    cluster.plane.controllers.pause()
    try:
        api.create_all(gang("high", 2, **URGENT))
        (victim,) = wait_until(lambda: suspended(api), "a Job to be suspended")
        api.delete(api.patch(cluster.pods(victim)[0], {"metadata": {"finalizers": None}}))
        stays(lambda: suspended(api) == [victim], "only one Job is suspended", seconds)
    finally:
        cluster.plane.controllers.resume()
    cluster.kubelet.start()
    return victim


def test_a_patient_preemptor_takes_the_wide_room_that_it_stopped_a_job_for(cluster, api):
    install(cluster, fleet(1, 2, 2), preemption=True, requeue=True, patience="1h")
    api.create_all([pod(f"fixed-{r}", nodeName=f"b1-{r}-n1", **URGENT) for r in ("r1", "r2")])
    api.create(job("low", 2, annotations={"topogate.io/patience": "0s"}))
    cluster.wait_bound("low", 2)

    preempt_slowly(cluster, seconds=0.5)
    assert len(racks(cluster.wait_bound("high", 2, timeout=20))) == 2
    assert assert_unharmed(api, "low")["metadata"]["generation"] == SUSPENDED_ONCE


def test_no_second_job_is_stopped_while_the_first_ones_pods_go_slowly(cluster, api):
    install(cluster, fleet(1, 1, 4), preemption=True, requeue=True)
    for name in ("one", "other"):
        api.create(job(name, 2))
        cluster.wait_bound(name, 2)

    victim = preempt_slowly(cluster, seconds=3)
    cluster.wait_bound("high", 2)
    assert_unharmed(api, victim)
    assert sorted(j["metadata"]["generation"] for j in api.list("Job")) == [1, SUSPENDED_ONCE]


def hang_in_terminating(cluster, a_pod, overdue):
    """The API server takes no deletionTimestamp from a client, so this writes it to etcd."""
    due = (datetime.now(UTC) - overdue).strftime("%Y-%m-%dT%H:%M:%SZ")
    deleted = {"deletionTimestamp": due, "deletionGracePeriodSeconds": 30, "resourceVersion": None}
    entry = {
        "key": f"/registry/pods/{NAMESPACE}/{a_pod['metadata']['name']}",
        "value": json.dumps(merged(a_pod, {"metadata": deleted})),
    }
    encoded = {field: base64.b64encode(text.encode()).decode() for field, text in entry.items()}
    cluster.plane.call_etcd("put", encoded)


def test_a_preemptor_gives_up_on_a_pod_that_hangs_in_terminating(cluster, api):
    install(cluster, fleet(1, 2, 1), preemption=True)
    stuck = api.create(pod("stuck", nodeName="b1-r1-n1"))
    api.create(pod("low", nodeName="b1-r2-n1"))
    hang_in_terminating(cluster, stuck, overdue=timedelta(seconds=27))
    wait_until(lambda: not cluster.bound("stuck"))
    api.create(job("high", 1, **URGENT))

    wait_until(lambda: not cluster.bound("low"), "another victim to be taken", timeout=20)
    cluster.kubelet.reap(api.get("Pod", "low"))
    assert racks(cluster.wait_bound("high", 1)) == {"b1-r2"}


def test_a_job_that_is_scaled_up_keeps_off_nodes_claimed_at_a_higher_priority(cluster, api):
    install(cluster, fleet(1, 1, 3), preemption=False)
    low = api.create(job("low", 1))
    cluster.wait_bound("low", 1)
    api.create(job("high", 3, **URGENT))
    wait_until(lambda: ledger(api)["claims"], "a claim")

    api.patch(low, {"spec": {"parallelism": 3, "completions": 3}})
    wait_until(lambda: len(cluster.pods("low")) == 3)
    stays(lambda: len(cluster.bound("low")) == 1, "it does not grow", seconds=1)
    wait_told(cluster, "low", "claimed")
    cluster.kubelet.start()
    api.delete(low)
    cluster.wait_bound("high", 3)


def test_victims_that_hold_the_gangs_host_port_are_preempted(cluster, api):
    install(cluster, fleet(1, 1, 2), preemption=True)
    cluster.kubelet.start()
    port = {"ports": [{"containerPort": 29500, "hostPort": 29500}]}
    api.create_all(gang("low", 2, container=port))
    cluster.wait_bound("low", 2)
    api.create(job("high", 2, container=port, **URGENT))
    cluster.wait_bound("high", 2, timeout=20)


def test_pods_without_gpus_keep_off_the_cpus_that_were_freed_for_a_gang(cluster, api):
    def cpus(count):
        return {"container": {"resources": {"requests": {"cpu": str(count)}}}}

    install(cluster, fleet(1, 1, 2))
    api.create_all([pod(f"batch-{i}", gpus=0, **cpus(100)) for i in range(3)])
    first, second = cluster.wait_bound("batch", 2)
    api.create_all(gang("high", 2, **cpus(100), **URGENT))
    wait_until(lambda: not cluster.bound("batch"), "both to be evicted")

    cluster.kubelet.reap(first)
    api.create(pod("small", gpus=0, **cpus(10)))
    cluster.wait_bound("small", 1)
    stays(lambda: not cluster.bound("batch"), "the third keeps off the free node", 2)
    cluster.kubelet.reap(second)
    for member in cluster.wait_bound("high", 2, timeout=20):
        cluster.kubelet.finish(member)
    cluster.wait_bound("batch", 1, timeout=20)


def test_a_successor_does_not_return_to_a_node_in_maintenance_or_degraded(cluster, api):
    install(cluster, fleet(1, 1, 6), requeue=False)
    members = gang("bare", 2)
    api.create_all([job("batch", 2, spec={"completions": 3}), *members])
    done, lost = cluster.wait_bound("batch", 2)[1], cluster.wait_bound("bare", 2)[1]

    begun = {"topogate.io/maintenance": datetime.now(UTC).isoformat()}
    api.patch(api.get("Node", node_of(done)), {"metadata": {"annotations": begun}})
    degraded = {"topogate.io/health": "degraded"}
    api.patch(api.get("Node", node_of(lost)), {"metadata": {"labels": degraded}})
    wait_event(cluster, "GangOnBadLink")
    cluster.kubelet.finish(done)
    api.delete(lost)
    api.create(members[1])

    taken = {node_of(p) for p in cluster.wait_bound("", 4)}
    assert not taken & {node_of(done), node_of(lost)}
