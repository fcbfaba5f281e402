"""Nothing is held for ever: not room, not a gang, and not a lone pod."""

from harness import fleet, gang, job, node_of, pod, policy, stays, wait_until
from harness.gangs import (
    IN_ONE_RACK,
    NODE,
    annotation,
    ledger,
    racks,
    wait_annotated,
    wait_event,
    wait_planned,
    wait_told,
)

GATED = [{"name": "topogate.io/gang"}]


def test_a_plan_that_no_scheduler_binds_gives_up_its_room_until_one_comes(cluster, api):
    api.create_all(fleet(1, 2, 4))
    server = cluster.install(policy(placement={"holdLimit": "2s"}))
    api.create_all(gang("typo", 8, schedulerName="topogaet", schedulingGates=GATED))
    wait_planned(cluster, "typo", 8)
    api.create_all(gang("next", 8))

    running = cluster.wait_bound("next", 8, timeout=30)
    assert "scheduler named topogaet" in wait_event(cluster, "GangGaveUp")["message"]
    wait_annotated(cluster, "typo", "no scheduler named topogaet has tried its pods")
    wait_until(lambda: server.metric("topogate_stalled_gangs") == 1)
    api.delete_all(running)
    stays(lambda: not any(annotation(p, NODE) for p in cluster.pods("typo")), seconds=1)

    cluster.scheduler(server, name="topogaet")
    cluster.wait_bound("typo", 8)
    wait_until(lambda: server.metric("topogate_stalled_gangs") == 0)


def test_a_start_that_cannot_be_repaired_is_rolled_back_by_default(cluster, api):
    api.create_all(fleet(1, 1, 2))
    server = cluster.topogate(policy(placement={"holdLimit": "2s"}))
    api.create(job("train", 2))
    first, second = wait_planned(cluster, "train", 2)
    # What the scheduler does for one member, just as a pod that skips it takes the other's node.
    target = {"name": annotation(first, NODE)}
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": first["metadata"]}
    api.post(first, "binding", {**binding, "target": target})
    cluster.wait_bound("train", 1)
    api.create(pod("intruder", gpus=1, nodeName=annotation(second, NODE)))
    cluster.kubelet.start()

    wait_until(lambda: not cluster.bound("train"), "the bound member to be stopped", 30)
    assert "gives up its planned room and its nodes" in wait_event(cluster, "GangGaveUp")["message"]
    wait_until(lambda: server.metric("topogate_requeues_total", cause="incomplete") == 1)


def test_jobs_that_started_under_the_default_scheduler_get_their_pods_back(cluster, api):
    api.create_all(fleet(1, 2, 3))
    cluster.scheduler()
    api.create(job("old", 2))
    lost = cluster.wait_bound("old", 2)[-1]
    # The stock scheduler does not know the key, and this one is over two racks.
    wide = gang("wide", 3, labels=IN_ONE_RACK, gpus=1)
    for member, rack in zip(wide, ("r1", "r2", "r2"), strict=True):
        api.create(member | {"spec": member["spec"] | {"nodeSelector": {"rack": rack}}})
    assert len(racks(cluster.wait_bound("wide", 3))) == 2

    server = cluster.topogate(policy(placement={"routeTo": "topogate"}))
    cluster.webhook(server)
    cluster.scheduler(server, name="topogate", managedResources=None)
    api.delete_all([lost, wide[2]])
    api.create(wide[2])

    def schedulers():
        return sorted(p["spec"]["schedulerName"] for p in cluster.bound("old"))

    wait_until(lambda: schedulers() == ["default-scheduler", "topogate"], timeout=30)
    cluster.wait_bound("wide", 3, timeout=30)


def test_a_lone_pod_of_eight_gpus_gets_a_node_as_it_drains(cluster, api):
    api.create_all(fleet(1, 1, 2))
    nodes = ["b1-r1-n1", "b1-r1-n2", "b1-r1-n2"]
    small = api.create_all([pod(f"on-{i}", gpus=4, nodeName=n) for i, n in enumerate(nodes)])
    cluster.install(policy(placement={"claimAfter": "1s"}))
    api.create(pod("large"))
    claims = wait_until(lambda: ledger(api)["claims"], "a claim", 30)
    assert [claim["nodes"] for claim in claims] == [["b1-r1-n1"]]

    api.create(pod("late", gpus=1))
    wait_told(cluster, "late", "claimed by a gang")
    api.delete(small[0])
    assert node_of(cluster.wait_bound("large", 1)[0]) == "b1-r1-n1"
    wait_until(lambda: not ledger(api)["claims"] and not ledger(api)["plans"], "nothing held")
