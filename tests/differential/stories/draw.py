"""One seed gives a few nodes, a few Jobs, and what happens to them."""

from dataclasses import dataclass
from random import Random

from harness import job, node
from harness.gangs import priority_class

NODE_GPUS = 8
PRIORITIES = (-10, 0, 100, 1000)
IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FAIL_ON_ANY_EXIT = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}


def class_name(priority, preempts):
    return f"{'preempts' if preempts else 'waits'}-{PRIORITIES.index(priority)}"


def priority_classes():
    return [
        priority_class(class_name(priority, preempts), priority) | {"preemptionPolicy": policy}
        for priority in PRIORITIES
        for preempts, policy in ((True, "PreemptLowerPriority"), (False, "Never"))
    ]


@dataclass(frozen=True)
class Job:
    name: str
    size: int
    gpus: int = NODE_GPUS
    priority: int = 0
    preempts: bool = True
    is_gang: bool = True
    backoff_limit: int = 6
    ignores_disruption: bool = False
    fails_on_exit: bool = False

    def manifest(self, pool, scheduler):
        """Only topogate's copy is a gang, so that it leaves the other alone."""
        rules = [IGNORE] * self.ignores_disruption + [FAIL_ON_ANY_EXIT] * self.fails_on_exit
        return job(
            self.name,
            self.size,
            namespace=pool,
            rdma=self.is_gang and scheduler != "stock",
            spec={
                "backoffLimit": self.backoff_limit,
                "podFailurePolicy": {"rules": rules} if rules else None,
            },
            gpus=self.gpus,
            nodeSelector={"block": pool},
            schedulerName=scheduler,
            priorityClassName=class_name(self.priority, self.preempts),
            runtimeClassName=None,
            serviceAccountName=None,
            automountServiceAccountToken=False,
        )


class Story:
    """An event is a Job to submit, or the name of what befalls one that runs.

    `steps` has lists of those that happen at once.
    """

    def __init__(self, seed):
        self.seed, self.random = seed, Random(seed)
        self.node_count = self.random.randint(3, 6)
        self.shares_nodes = self.random.random() < 0.3
        self.priorities = self.random.sample(PRIORITIES, self.random.choice([1, 2, 2, 3, 3]))
        self.jobs = [self._draw_job(name) for name in "abcde"[: self.random.randint(2, 5)]]
        mishaps = ["completes", "loses a pod", "restarts", "loses a node"]
        later = self.random.choices(mishaps, [4, 1, 1, 3], k=self.random.randint(2, 3))
        later += self.jobs[2:]
        self.random.shuffle(later)
        self.steps = [[self.jobs[0]]]
        for event in [self.jobs[1], *later]:
            if isinstance(event, Job) and self.random.random() < 0.3:
                self.steps[-1].append(event)
            else:
                self.steps.append([event])

    def _draw_job(self, name):
        """Some way of stopping it is harmless: of any other Job, admission warns."""
        random = self.random
        is_gang = random.random() < 0.75
        size = random.randint(2, min(4, self.node_count)) if is_gang else random.choice([1, 1, 2])
        ignores_disruption = random.random() < 0.4 or (not is_gang and size > 1)
        return Job(
            name,
            size,
            gpus=random.choice([4, 4, NODE_GPUS]) if self.shares_nodes else NODE_GPUS,
            priority=random.choice(self.priorities),
            preempts=random.random() < 0.8,
            is_gang=is_gang,
            backoff_limit=random.choice([0, 1, 6, 6]),
            ignores_disruption=ignores_disruption,
            fails_on_exit=ignores_disruption and random.random() < 0.4,
        )

    def nodes(self, pool):
        """A block of two racks."""
        return [
            node(f"{pool}-n{i}", {"block": pool, "rack": f"r{i % 2}"}, NODE_GPUS)
            for i in range(self.node_count)
        ]
