"""Tells many stories at once on one control plane, each from one quiet point to the next."""

import collections
import contextlib
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import policy

from ..plane import ThriftyControlPlane
from . import oracle
from .draw import Job, Story, priority_classes
from .pool import Pool

AT_ONCE = 25
DEADLINE = 45  # seconds with no change, after which a story is judged as it stands
CALM = 0.5  # seconds with no change, at a point that looks quiet
RESTLESS = "judged at the deadline, with something still to do"


class JobControlPlane(ThriftyControlPlane):
    def _controller_flags(self):
        return super()._controller_flags() | {"controllers": "job", "concurrent-job-syncs": 20}


class Telling:
    """One story. It ends at its first fault, and `counts` has what was seen until then."""

    def __init__(self, cluster, seed, deadline):
        self.story, self.deadline = Story(seed), deadline
        self.stock = Pool(cluster, self.story, "stock")
        self.topogate = Pool(cluster, self.story, "default-scheduler")
        self.pools = {pool.name: pool for pool in (self.stock, self.topogate)}
        self.changes = queue.SimpleQueue()
        self.counts, self.verdicts = collections.Counter(), set()
        self.lines = [f"seed {seed}: {self.story.node_count} nodes"]

    @property
    def has_fault(self):
        return not self.verdicts.isdisjoint(oracle.FAULTS)

    def tell(self):
        for pool in self.pools.values():
            pool.open()
        for events in self.story.steps:
            for pool in self.pools.values():
                pool.next_step()
            if sum(map(self._begin, events)):
                if not self._wait_for_quiet():
                    self.verdicts.add(RESTLESS)
                    self.lines.append(f"    {RESTLESS}")
                self._judge()
            if self.has_fault:
                break
        for pool in self.pools.values():
            self.counts[f"Jobs that failed under {pool.scheduler}"] += sum(
                state.failed for state in pool.states.values()
            )
            pool.close()

    def _begin(self, event):
        """A mishap needs a Job that runs whole on both sides, so as to be the same on both."""
        if isinstance(event, Job):
            for pool in self.pools.values():
                pool.submit(event)
            self.lines.append(f"  {event}")
            self.counts["event: a Job is submitted"] += 1
            return True
        sides = [pool.side() for pool in self.pools.values()]
        running = [job for job in sides[0].jobs if all(side.is_whole(job) for side in sides)]
        if running:
            job = self.story.random.choice(running)
            for pool in self.pools.values():
                pool.befall(job, event)
            self.lines.append(f"  {job.name} {event}")
            self.counts[f"event: a Job {event}"] += 1
        return bool(running)

    def _follow(self):
        with contextlib.suppress(queue.Empty):
            change, obj = self.changes.get(timeout=CALM / 2)
            while True:
                self.pools[obj["metadata"]["namespace"]].see(change, obj)
                change, obj = self.changes.get_nowait()
        for pool in self.pools.values():
            pool.tend()

    def _is_quiet(self):
        stock, topogate = self.stock.side(), self.topogate.side()
        return (
            all(pool.is_caught_up() for pool in self.pools.values())
            and not any(oracle.has_room_for_a_pod(stock, job) for job in stock.waiting())
            and not any(oracle.is_owed_room(topogate, job) for job in topogate.waiting())
        )

    def _wait_for_quiet(self):
        """A slow machine makes this longer, and changes no verdict short of the deadline."""
        seen, began = None, time.monotonic()
        since = began
        while time.monotonic() < min(since + self.deadline, began + 4 * self.deadline):
            self._follow()
            if seen != (now := [pool.describe() for pool in self.pools.values()]):
                seen, since = now, time.monotonic()
            if time.monotonic() > since + CALM and self._is_quiet():
                return True
        return False

    def _judge(self):
        stock, topogate = self.stock.side(), self.topogate.side()
        self.lines.append(f"    stock:    {self.stock.describe()}")
        self.lines.append(f"    topogate: {self.topogate.describe()}")
        for job, verdict in oracle.judge(stock, topogate).items():
            self.verdicts.add(verdict)
            self.lines.append(f"    {job.name}: {verdict} ({self.topogate.reason(job)})")
        for job in stock.jobs:
            where = {
                (True, True): "on both sides",
                (True, False): "only under the stock scheduler",
                (False, True): "only with topogate",
            }.get((stock.is_whole(job), topogate.is_whole(job)))
            if where:
                self.counts[f"times that a Job ran whole {where}"] += 1


class Stories:
    def __init__(self, cluster, deadline=DEADLINE):
        self.cluster, self.deadline = cluster, deadline
        self.listeners = {}
        cluster.plane.silence_schedulers()
        cluster.api.create_all(priority_classes())
        cluster.scheduler(cluster.topogate(policy()))
        cluster.scheduler(name="stock")
        for kind in "Pod", "Job":
            threading.Thread(target=self._watch, args=[kind], daemon=True).start()

    def _watch(self, kind):
        version = "0"
        with contextlib.suppress(OSError):  # the control plane has stopped
            while True:
                for change, obj in self.cluster.api.watch(kind, resourceVersion=version):
                    version = obj["metadata"]["resourceVersion"]
                    if listener := self.listeners.get(obj["metadata"]["namespace"]):
                        listener.put((change, obj))

    def _tell(self, seed):
        telling = Telling(self.cluster, seed, self.deadline)
        self.listeners.update(dict.fromkeys(telling.pools, telling.changes))
        telling.tell()
        for name in telling.pools:
            del self.listeners[name]
        return telling

    def tell(self, seeds, at_once=AT_ONCE):
        """Yields a Telling for each seed, in order."""
        with ThreadPoolExecutor(at_once) as tellers:
            yield from tellers.map(self._tell, seeds)
