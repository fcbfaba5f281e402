"""CPU time on a cluster of the usual size, and with ten times the nodes and the work."""

import functools
import os
import subprocess
import time

from harness import BINARY, pod, policy, wait_until

from . import crowd, real_size, shapes
from .frame import Call, compact, cpu_seconds
from .replay import Replay
from .table import Row

IDLE_SECONDS = 10


def fleet_of(nodes):
    return shapes.nodes(nodes // crowd.SIZE * crowd.SIZE)


def full_cluster(nodes):
    fleet = fleet_of(nodes)
    return fleet + crowd.crowd(fleet, 0)


def preemption(bench, nodes):
    urgent = [m for i in range(nodes // 25) for m in crowd.gang_of(f"urgent-{i}", priority=9)]
    return crowd.time_cycle(bench, full_cluster(nodes) + urgent, preemption=True)


def other_pods(nodes):
    """Nine on each node, without GPUs and of the lowest priority."""
    return [
        pod(f"web-{name}-{i}", gpus=0, nodeName=name, priority=-1)
        for name in shapes.names(fleet_of(nodes))
        for i in range(9)
    ]


def preemption_among_other_pods(bench, nodes):
    objects = full_cluster(nodes) + other_pods(nodes) + crowd.gang_of("urgent", priority=9)
    return crowd.time_cycle(bench, objects, preemption=True)


def preemption_in_vain(bench, nodes):
    fleet = fleet_of(nodes)
    objects = fleet + crowd.in_many_sizes(fleet, 50) + other_pods(nodes)
    return crowd.time_cycle(bench, objects, preemption=True)


def teams(bench, nodes):
    fleet = fleet_of(nodes)
    pods = crowd.in_teams(crowd.crowd(fleet, nodes * 2 // 5), nodes // 5)
    return crowd.time_cycle(bench, fleet + pods)


def lone_pods(bench, nodes):
    return crowd.time_cycle(bench, full_cluster(nodes) + crowd.lone_pods(4 * nodes))


def filter_cpu(bench, objects, **fabric):
    """For a lone pod that is offered 100 nodes."""
    server = bench.topogate(objects=objects, policy=policy(**fabric))
    wait_until(lambda: server.metric("topogate_planner_pass_seconds_count"), "a first pass")
    offered = shapes.names(objects[:100])
    body = {"Pod": shapes.as_stored(pod("lone", gpus=1)), "NodeNames": offered}
    with bench.load(Call(server, "/filter", body, '"NodeNames"')) as sample:
        time.sleep(1)
    server.close()
    return sample.cpu_each


def filter_beside_claims(bench, nodes):
    urgent = [m for i in range(16) for m in crowd.gang_of(f"urgent-{i}", priority=9)]
    objects = full_cluster(nodes) + urgent + crowd.gang_of("humble")
    return filter_cpu(bench, objects, placement={"preemption": False})


def reservations(nodes):
    """They have begun, and keep half of the nodes."""
    window = {"start": "2020-01-01T00:00:00Z", "end": "2099-01-01T00:00:00Z"}
    return [
        {"name": f"run-{i}", "namespaces": [f"team-{i}"], "nodes": 50, **window}
        for i in range(nodes // 100)
    ]


def filter_beside_reservations(bench, nodes):
    return filter_cpu(bench, fleet_of(nodes), reservations=reservations(nodes))


def choice_of_reserved_nodes(bench, nodes):
    fleet = fleet_of(nodes)
    objects = fleet + crowd.crowd(fleet, nodes // 25)
    return crowd.time_cycle(bench, objects, fabric={"reservations": reservations(nodes)})


def queue(bench, nodes):
    items = full_cluster(nodes) + crowd.lone_pods(4 * nodes)
    path = bench.write("dump.json", compact({"apiVersion": "v1", "kind": "List", "items": items}))
    argv = [BINARY, "queue", "--cluster", path]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
    assert status == 0, "queue failed"
    return 1000 * (usage.ru_utime + usage.ru_stime)


def settled_server(api):
    """Once it has accounted for every gang that runs."""
    server = api.start_topogate()
    wait_until(lambda: server.metric("topogate_gpu_seconds_total"), "the accounts", timeout=120)
    return server


def replacement(bench, nodes):
    size, rounds = nodes // 2, 5
    with Replay(bench, real_size.Load(nodes, 0)) as api:
        api.added["jobs"].append(real_size.job_text("train", size))
        api.added["pods"] += [real_size.member_text("train", rank, rank) for rank in range(size)]
        server = settled_server(api)
        began = cpu_seconds(server)
        for rank in range(rounds):
            api.send("pods", "DELETED", real_size.member_text("train", rank, rank))
            successor = functools.partial(real_size.member_text, "train", rank, suffix="next")
            api.send("pods", "ADDED", successor(version=api.next_version()))
            wait_until(lambda n=rank: len(api.released) > n, "the successor's ticket")
            api.send("pods", "MODIFIED", successor(rank, version=api.next_version()))
        return 1000 * (cpu_seconds(server) - began) / rounds


def idle_leader(bench, nodes):
    with Replay(bench, real_size.Load(nodes, 10 * nodes, all_in_jobs=True)) as api:
        server = settled_server(api)
        began = cpu_seconds(server)
        time.sleep(IDLE_SECONDS)
        return 1000 * (cpu_seconds(server) - began) / IDLE_SECONDS


WORK = {
    "a cycle in which a gang for each 25 nodes preempts": preemption,
    "a cycle in which one gang preempts, among 10 pods a node": preemption_among_other_pods,
    "a cycle in which 50 sorts of gang outrank only pods without GPUs": preemption_in_vain,
    "a cycle with a team for each 5 nodes": teams,
    "a cycle with 4 waiting lone pods a node": lone_pods,
    "a cycle that chooses the nodes of a reservation for each 100": choice_of_reserved_nodes,
    "a lone pod's `/filter` with half of the nodes reserved": filter_beside_reservations,
    "a lone pod's `/filter` while 16 gangs keep lower priority off": filter_beside_claims,
    "`queue` with 4 waiting lone pods a node": queue,
    "a member's replacement in a gang on half of the nodes": replacement,
    "a second of an idle leader's accounts, with 10 members of gangs a node": idle_leader,
}


def run(bench):
    usual = bench.scaled(500, least=100)
    for work, measure in WORK.items():
        times = [measure(bench, nodes) for nodes in (10 * usual, usual)]
        yield Row(f"{work}: CPU on {10 * usual:,} nodes against {usual:,}", *times, "ms", 12)
