"""What goes wrong. Each fault returns once the broken part is back, though not yet caught up."""

import contextlib
import itertools
import time

from harness import ApiError, job, node_of, wait_until
from harness.deploy import DEFAULT_POLICY, load
from harness.objects import merged

LEASE_SECONDS = 2
AIM_SECONDS = 0.6
MOST_ENDINGS = 2  # for one aim
DEADLINE = 120  # seconds, for each wait
PLACEMENT = {"holdLimit": "10s", "evictIncomplete": True, "requeue": True, "maxMovesPerHour": 3600}
PLACEMENT |= {"claimAfter": "8s"}
ASIDE = "requeued"  # a namespace that the churn leaves alone
NEXT = "next-in-line"
PRIORITY_CLASS = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": NEXT},
    "value": 1,
    "preemptionPolicy": "Never",
}


class System:
    """Two replicas behind a Service, and a scheduler.

    The elder replica is paused but never killed, so that its memory shows the whole run.
    """

    def __init__(self, cluster, nodes, random, ledger, churn, gate):
        self.cluster, self.api, self.nodes, self.random = cluster, cluster.api, nodes, random
        self.ledger, self.churn, self.mid_release = ledger, churn, 0
        self.api.create_all([*nodes, PRIORITY_CLASS])
        cluster.namespace(ASIDE)
        self.requeues = itertools.count(1)
        cluster.kubelet.start()
        fabric, *gates = load(DEFAULT_POLICY)
        documents = [
            merged(fabric, {"spec": {"placement": PLACEMENT | {"schedulingGate": gate}}}),
            *gates,
        ]
        flags = ["--lease-duration", f"{LEASE_SECONDS}s"]
        self.elder, self.younger = self.replicas = [
            cluster.topogate(documents, flags) for _ in "ab"
        ]
        self.service = cluster.service(*self.replicas)
        cluster.webhook(self.service)
        self.scheduler = cluster.scheduler(self.service)

    def leader(self):
        def only_leader():
            leaders = [r for r in self.replicas if r.metric("topogate_leader")]
            return len(leaders) == 1 and leaders[0]

        return wait_until(only_leader, "one replica to lead")

    @contextlib.contextmanager
    def _unready(self, replica):
        self.service.backends = [r for r in self.replicas if r is not replica]
        yield
        replica.wait_ready()
        self.service.backends = self.replicas

    def _aim(self):
        """Returns, if it can, at the worst moment: a plan is stored, and its pods are not bound."""
        self.mid_release += any(self._make_room() for _ in range(MOST_ENDINGS))

    def _make_room(self):
        """Whether that has let a gang be planned."""
        self.churn.make_room()
        return self.ledger.wait_for_new_plan(AIM_SECONDS)

    def _wait_bound(self, name):
        def look():
            pods = self.cluster.bound(name, ASIDE)
            if len(pods) != 2:
                self._make_room()
                time.sleep(AIM_SECONDS)
            return len(pods) == 2 and pods

        return wait_until(look, f"{name} to be bound", DEADLINE)

    def _wait_for_successor(self, leader):
        other = self.elder if leader is self.younger else self.younger
        wait_until(lambda: other.metric("topogate_leader"), "the other replica to lead")

    def kill_leader(self):
        """It is back either at once, and keeps its Lease, or after the other has taken over."""
        stays_away = self.random.random() < 0.4
        while self.leader() is self.elder:
            self._depose(self.elder, overrun=0)
        self._aim()
        self.younger.kill()
        with self._unready(self.younger):
            if stays_away:
                self._wait_for_successor(self.younger)
            self.younger.start()
        return "kill -9 the leader"

    def pause_leader(self):
        leader = self.leader()
        self._aim()
        self._depose(leader, overrun=self.random.uniform(0, 0.5))
        return "pause the leader past its lease"

    def _depose(self, leader, overrun):
        leader.pause()
        time.sleep(0.3)  # calls still go to it, until its readiness probe fails
        with self._unready(leader):
            self._wait_for_successor(leader)
            time.sleep(overrun)
            leader.resume()

    def kill_scheduler(self):
        self._aim()
        self.scheduler.restart()
        return "kill -9 the scheduler"

    def kill_apiserver(self):
        self._aim()
        # Restarted too, or its growing back-off from the API server would idle the Jobs.
        self.cluster.plane.controllers.kill()
        self.cluster.plane.restart_apiserver()
        return "kill -9 the API server"

    def compact_etcd(self):
        self._aim()
        self.cluster.plane.compact_etcd()
        return "compact etcd"

    def delete_node(self):
        """A machine is replaced: its Node and its pods go, and a Node of that name comes back."""
        choice = self.random.random()
        self._aim()
        planned = {slot["node"] for plan in self.ledger.latest["plans"] for slot in plan["slots"]}
        nodes = [node for node in self.nodes if node["metadata"]["name"] in planned] or self.nodes
        node = nodes[int(choice * len(nodes))]
        self.api.delete(node)
        time.sleep(self.random.uniform(0.1, 0.8))
        for member in self.cluster.pods():
            if node_of(member) == node["metadata"]["name"]:
                with contextlib.suppress(ApiError):
                    self.cluster.kubelet.reap(member)
        self.api.create(node)
        return "delete a node"

    def requeue(self):
        """A node fails under a movable Job, and the leader dies once it has suspended that."""
        name = f"moved{next(self.requeues)}"
        keys = {"topogate.io/movable": "true", "topogate.io/gang-size": "2"}
        wanted = job(
            name, 2, ASIDE, False, {"backoffLimit": 0}, labels=keys, priorityClassName=NEXT
        )
        made = wait_until(lambda: self.api.apply(wanted))
        before = self._wait_bound(name)
        while self.leader() is self.elder:
            self._depose(self.elder, overrun=0)
        node = self.api.get("Node", node_of(before[0]))
        self.api.patch(node, {"metadata": {"labels": {"topogate.io/health": "failed"}}})

        def notes():
            return self.api.get("Job", name, ASIDE)["metadata"].get("annotations", {})

        wait_until(lambda: "topogate.io/moved" in notes(), f"{name} to be requeued", DEADLINE)
        self.younger.kill()
        with self._unready(self.younger):
            self.younger.start()
        wait_until(lambda: "topogate.io/suspended" not in notes(), f"{name} to resume", DEADLINE)
        after = self._wait_bound(name)
        assert node_of(before[0]) not in map(node_of, after), f"{name} is still on a failed node"
        assert not self.api.get("Job", name, ASIDE)["status"].get("failed"), f"{name} failed"
        self.api.patch(node, {"metadata": {"labels": {"topogate.io/health": None}}})
        self.api.delete(made)
        self.api.delete_all(after)
        return "kill -9 the leader as it requeues a Job"

    def faults(self):
        """Without end: shuffled rounds of twelve, each with every kind."""
        while True:
            deck = 3 * [self.kill_scheduler]
            deck += 2 * [self.kill_leader, self.pause_leader, self.delete_node]
            deck += [self.kill_apiserver, self.compact_etcd, self.requeue]
            self.random.shuffle(deck)
            yield from deck
