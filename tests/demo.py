"""`make demo`: the same Jobs under the stock scheduler and with topogate, then a denied pod."""

import sys
import tempfile
import textwrap

from harness import (
    ApiError,
    Cluster,
    ControlPlane,
    fleet,
    job,
    node_of,
    pod,
    wait_until,
    waiting_reason,
)

BLOCKS, RACKS, NODES = 2, 4, 4
# In order of arrival, with one pod to a node. E is too large for what is left by then.
JOBS = {"A": 4, "B": 8, "C": 4, "D": 6, "E": 12, "F": 4}
COLUMN = 34


def pods_of(cluster, letter):
    return cluster.pods(f"job-{letter.lower()}")


def has_settled(cluster, letter, whole):
    """Whether the scheduler has had its say on every pod of the Job."""
    pods = pods_of(cluster, letter)
    free = BLOCKS * RACKS * NODES - len(cluster.bound())
    waiting = [p for p in pods if not node_of(p)]
    could_run = len(waiting) <= free if whole else free > 0
    decided = not waiting or (not could_run and all(map(waiting_reason, waiting)))
    return len(pods) == JOBS[letter] and decided


def submit_jobs(cluster, whole):
    """Returns the nodes that each Job got."""
    for letter, size in JOBS.items():
        cluster.api.create(job(f"job-{letter.lower()}", size))
        wait_until(lambda j=letter: has_settled(cluster, j, whole), f"Job {letter} to settle")
    return {j: [node_of(p) for p in pods_of(cluster, j) if node_of(p)] for j in JOBS}


def remove_jobs(cluster):
    cluster.api.delete_all(cluster.api.list("Job"))
    wait_until(lambda: not cluster.pods(), "the pods to go")


def cell(letter):
    if letter and sys.stdout.isatty():
        return f"\033[30;{41 + list(JOBS).index(letter)}m {letter} \033[0m"
    return f" {letter or '.'} "


def draw_racks(*placements):
    owners = [{node: j for j, nodes in p.items() for node in nodes} for p in placements]
    for block in range(1, BLOCKS + 1):
        for rack in range(1, RACKS + 1):
            names = [f"b{block}-r{rack}-n{n}" for n in range(1, NODES + 1)]
            rows = ["[" + "".join(cell(owner.get(n)) for n in names) + "]" for owner in owners]
            gap = " " * (COLUMN - 3 * NODES - 2)
            print(f"{f'block {block}, rack {rack}':<20}{gap.join(rows)}")
        print()


def outcome(nodes, size):
    if not nodes:
        return "waits, and holds nothing"
    if len(nodes) < size:
        return f"stuck at {len(nodes)}, idling {8 * len(nodes)} GPUs"
    racks, blocks = (len({tuple(n.split("-")[:depth]) for n in nodes}) for depth in (2, 1))
    return f"{racks} rack{'s' * (racks > 1)}, {blocks} block{'s' * (blocks > 1)}"


def quote(text):
    for line in text.splitlines():
        print(textwrap.fill(line, 100, initial_indent="  ", subsequent_indent="      "))


def show_denial(cluster):
    print("\nA GPU pod that is privileged and on the host's network:")
    privileged = {"securityContext": {"privileged": True, "allowPrivilegeEscalation": None}}
    try:
        cluster.api.create(pod("snoop", rdma=True, hostNetwork=True, container=privileged))
    except ApiError as error:
        quote(error.message)
    else:
        raise AssertionError("the pod was admitted")


def run(cluster):
    cluster.api.create_all(fleet(BLOCKS, RACKS, NODES))
    cluster.kubelet.start()
    print(f"Submitting {len(JOBS)} Jobs to the stock scheduler...", flush=True)
    scheduler = cluster.scheduler()
    stock = submit_jobs(cluster, whole=False)
    scheduler.kill()
    remove_jobs(cluster)

    print("Submitting them again, with topogate...\n", flush=True)
    cluster.install()
    packed = submit_jobs(cluster, whole=True)

    print(f"{'':<20}{'stock scheduler':<{COLUMN}}with topogate\n")
    draw_racks(stock, packed)
    for letter, size in JOBS.items():
        before, after = outcome(stock[letter], size), outcome(packed[letter], size)
        print(f"{f'Job {letter}, {size} nodes':<20}{before:<{COLUMN}}{after}")
    print("\nWhat `kubectl describe pod` says of Job E:")
    quote(waiting_reason(pods_of(cluster, "E")[0]))
    show_denial(cluster)


def main():
    print("Starting etcd, kube-apiserver and the Job controller on loopback...", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="topogate-demo-") as folder,
        ControlPlane(folder) as plane,
        Cluster(plane, folder) as cluster,
    ):
        run(cluster)
    print("\nEverything is stopped and removed.")


if __name__ == "__main__":
    main()
