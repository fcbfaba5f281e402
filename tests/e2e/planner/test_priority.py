"""Priority, with no setting, under the real scheduler and Job controller."""

from harness import fleet, job, node_of, pod, stays, wait_until
from harness.gangs import annotation, assert_unharmed, priority_class
from harness.objects import merged, waiting_reason


def start(cluster, api, nodes):
    polite = merged(priority_class("polite", 1000), {"preemptionPolicy": "Never"})
    api.create_all([*nodes, priority_class("run", 1000), priority_class("spare", -10), polite])
    cluster.install()
    cluster.kubelet.start()


def test_a_run_that_loses_a_node_evicts_a_spare(cluster, api):
    start(cluster, api, fleet(1, 1, 4))
    api.create(job("run", 2, priorityClassName="run"))
    lost = cluster.wait_bound("run", 2)[0]
    api.create_all([pod(f"spare-{i}", priorityClassName="spare") for i in range(2)])
    wait_until(lambda: len(cluster.bound()) == 4, "the spares")
    api.delete(api.get("Node", node_of(lost)))
    api.delete(lost)
    wait_until(lambda: len({node_of(p) for p in cluster.bound("run")} - {node_of(lost)}) == 2)
    assert len(cluster.bound()) == 3


def test_a_sweep_takes_no_freed_node_from_a_gang_that_may_not_preempt(cluster, api):
    nodes = fleet(1, 3, 3)
    start(cluster, api, nodes)
    names = [node["metadata"]["name"] for node in nodes]
    busy = [api.create(pod(f"busy-{name}", nodeName=name)) for name in names]
    api.create(job("gang", 3, priorityClassName="polite"))
    wait_until(lambda: any(annotation(p, "topogate.io/claim") for p in cluster.pods("gang")))
    api.create_all([pod(f"sweep-{i}") for i in range(6)])

    def sweeps():
        return [p for p in cluster.bound() if p["metadata"]["name"].startswith("sweep")]

    for freed in busy[5::3]:
        api.delete(freed)
        stays(lambda: not sweeps(), seconds=1.5)
    api.delete(busy[2])
    cluster.wait_bound("gang", 3)
    api.delete(busy[0])
    wait_until(sweeps, "the sweep to get what the gang does not need")


def test_a_job_whose_pods_are_all_lost_keeps_its_nodes(cluster, api):
    start(cluster, api, fleet(1, 1, 2))
    ignore = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
    api.create(job("run", 2, spec={"podFailurePolicy": {"rules": [ignore]}}))
    old = cluster.wait_bound("run", 2)
    api.create_all([job("next", 2), pod("lone")])
    wait_until(lambda: any(waiting_reason(p) for p in cluster.pods("next")))
    for member in old:
        name = member["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        api.post(member, "eviction", eviction)
    gone = {p["metadata"]["uid"] for p in old}
    wait_until(lambda: len({p["metadata"]["uid"] for p in cluster.bound("run")} - gone) == 2)
    assert_unharmed(api, "run")
