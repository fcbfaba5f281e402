"""A rolling upgrade, and its way back, with the last release's own binary."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import fleet, gang, job, node_of, pod, policy, wait_until
from harness.gangs import (
    NODE,
    SUSPENDED,
    annotation,
    assert_unharmed,
    ledger,
    ledger_in,
    priority_class,
    racks,
    slots,
    wait_held,
    wait_planned,
)
from harness.operators import stateful_set

LAST_RELEASE = os.environ.get("TOPOGATE_LAST_RELEASE")
QUICK_LEASE = ["--lease-duration", "4s"]

pytestmark = pytest.mark.skipif(
    not LAST_RELEASE, reason="TOPOGATE_LAST_RELEASE is not set; `make test-upgrade` builds it"
)


def two_shapes(name, size):
    pods = gang(name, size, gpus=4)
    smaller = gang(name, size, gpus=2)
    return [(smaller if rank % 2 else pods)[rank] for rank in range(size)]


class Rollout:
    """One replica of each release. The old one leads at first."""

    def __init__(self, cluster, fabric=None):
        self.cluster, self.fabric = cluster, fabric
        self.term = 1
        self.leader = self._start(binary=Path(LAST_RELEASE))
        self._wait_for_a_step()
        self.follower = self._start()
        self.service = cluster.service(self.leader, self.follower)

    def _start(self, **options):
        return self.cluster.topogate(self.fabric, flags=QUICK_LEASE, **options)

    def _wait_for_a_step(self):
        wait_until(lambda: self.leader.metric("topogate_leader") == 1, "it to lead")
        wait_until(lambda: ledger(self.cluster.api)["term"] == self.term, f"term {self.term}")
        wait_until(lambda: self.leader.metric("topogate_planner_pass_seconds_count"), "a step")

    def hand_over(self):
        """Replaces the leader with a replica of its own release, which follows the other."""
        deposed, self.leader = self.leader, self.follower
        deposed.close()
        self.term += 1
        self._wait_for_a_step()
        self.follower = self._start(binary=deposed.argv[0])
        self.service.backends = [self.leader, self.follower]

    def wait_passes(self, a_pod, offered, wanted):
        request = {"Pod": a_pod, "NodeNames": offered}
        for server in self.service.backends:
            wait_until(
                lambda s=server: (s.post("/filter", request)[1]["NodeNames"] or []) == wanted,
                f"{server.argv[0]} to pass {a_pod['metadata']['name']} for {wanted}",
            )


def test_no_plan_is_lost_while_both_releases_run(cluster, api):
    names = [node["metadata"]["name"] for node in api.create_all(fleet(1, 4, 4))]

    def stored():
        return sorted((slot.get("pod", ""), slot["node"], slot["rank"]) for slot in slots(api))

    def both_answer():
        wait_until(lambda: rollout.leader.metric("topogate_planned_pods") == len(planned))
        assert stored() == planned
        for member in cluster.pods():
            rollout.wait_passes(member, names, [annotation(member, NODE)])

    rollout = Rollout(cluster)
    api.create_all([*two_shapes("mixed", 6), job("train", 2), stateful_set("ordered", 3)])
    for name, count in [("mixed", 6), ("train", 2), ("ordered", 1)]:
        wait_planned(cluster, name, count)
    wait_held(api, lambda nodes: len(nodes) == 2)
    planned = stored()
    both_answer()
    rollout.hand_over()
    both_answer()

    api.create_all(two_shapes("later", 6))
    wait_planned(cluster, "later", 6)
    assert set(planned) < set(stored())
    planned = stored()
    both_answer()
    rollout.hand_over()
    both_answer()

    nodes = {p["metadata"]["name"]: annotation(p, NODE) for p in cluster.pods()}
    cluster.scheduler(rollout.service)
    cluster.wait_bound("", len(nodes))
    assert {p["metadata"]["name"]: node_of(p) for p in cluster.pods()} == nodes


def reserved(stored):
    """The claimed nodes and those held for pods to come, each with its gang."""
    claimed = {(node, claim["gang"]) for claim in stored["claims"] for node in claim["nodes"]}
    return claimed | {
        (slot["node"], plan["gang"])
        for plan in stored["plans"]
        for slot in plan["slots"]
        if "pod" not in slot
    }


def hand_over_and_keep(rollout, nodes):
    """No version of the ledger lacks one of these nodes, and neither release gives one away."""
    api = rollout.cluster.api
    wait_until(lambda: nodes <= {node for node, _ in reserved(ledger(api))}, f"{nodes} to be kept")
    before = api.get("Secret", "topogate-plans", "topogate")
    kept = {(node, owner) for node, owner in reserved(ledger_in(before)) if node in nodes}
    rollout.hand_over()
    rollout.wait_passes(api.get("Pod", "intruder"), sorted(nodes), [])
    since = {"resourceVersion": before["metadata"]["resourceVersion"], "timeoutSeconds": 1}
    versions = [ledger_in(secret) for _, secret in api.watch("Secret", "topogate", **since)]
    assert versions
    for version in versions:
        assert kept <= reserved(version), version


def in_rack(rack, **options):
    return {"nodeSelector": {"rack": rack}, "terminationGracePeriodSeconds": 600, **options}


def preempt_half_way(cluster, rack):
    """Leaves the rack's Job suspended, with one pod gone and one terminating."""
    cluster.api.create_all(gang(f"urgent-{rack}", 2, **in_rack(rack, priorityClassName="urgent")))
    wait_until(lambda: not cluster.bound(f"low-{rack}"), "the Job to be suspended")
    cluster.kubelet.reap(cluster.pods(f"low-{rack}")[0])


def finish_preempting(cluster, rack):
    assert annotation(cluster.api.get("Job", f"low-{rack}"), SUSPENDED)
    for victim in cluster.pods(f"low-{rack}"):
        if victim["status"]["phase"] != "Failed":
            cluster.kubelet.reap(victim)
    assert racks(cluster.wait_bound(f"urgent-{rack}", 2)) == {f"b1-{rack}"}
    assert_unharmed(cluster.api, f"low-{rack}")


def test_no_claim_held_room_or_suspended_job_is_lost_while_both_releases_run(cluster, api):
    api.create_all([*fleet(1, 4, 2), priority_class("urgent", 100)])
    # With shortestFirst, only the gang that has a run time claims by waiting.
    placement = {"preemption": True, "requeue": True, "shortestFirst": True}
    rollout = Rollout(cluster, policy(placement=placement))
    cluster.scheduler(rollout.service)

    brief = {"topogate.io/run-time": "30m"}
    blocker = api.create(pod("blocker", nodeName="b1-r1-n1", annotations=brief))
    members = gang("broken", 2, **in_rack("r2"))
    api.create_all([*gang("starved", 2, **in_rack("r1", annotations=brief)), *members])
    for rack in ("r3", "r4"):
        api.create(job(f"low-{rack}", 2, spec={"backoffLimit": 0}, **in_rack(rack)))
        cluster.wait_bound(f"low-{rack}", 2)
    lost = cluster.wait_bound("broken", 2)[1]
    wait_until(lambda: not ledger(api)["plans"], "the plans to end")
    api.delete(lost)
    wait_held(api)
    preempt_half_way(cluster, "r3")
    api.create(pod("intruder", gpus=1))
    kept = {"b1-r1-n1", "b1-r1-n2", node_of(lost)}

    hand_over_and_keep(rollout, kept | {"b1-r3-n1", "b1-r3-n2"})
    finish_preempting(cluster, "r3")
    preempt_half_way(cluster, "r4")
    hand_over_and_keep(rollout, kept | {"b1-r4-n1", "b1-r4-n2"})
    finish_preempting(cluster, "r4")
    # The last release reads the signed time, and so counts the Job's age from before its new pods.
    since = annotation(api.get("Job", "low-r4"), "topogate.io/queued-since").split()[0]
    wait_until(lambda: len(cluster.pods("low-r4")) == 2)
    assert all(p["metadata"]["creationTimestamp"] > since for p in cluster.pods("low-r4"))
    argv = [LAST_RELEASE, "queue", "--kubeconfig", cluster.plane.kubeconfig, "-A", "-o", "json"]
    listed = subprocess.run(argv, capture_output=True, text=True, check=True).stdout
    assert {g["name"]: g["created"] for g in json.loads(listed)["gangs"]}["low-r4"] == since

    api.create(members[1])
    api.delete(blocker)
    cluster.wait_bound("broken", 2)
    cluster.wait_bound("starved", 2)
    assert not cluster.bound("intruder")
