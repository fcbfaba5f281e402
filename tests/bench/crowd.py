"""A cycle, and /filter beside it, while thousands of gangs wait on a full cluster."""

import json
import statistics
import subprocess
import threading

import yaml

from harness import gang, pod, policy
from harness.objects import NAMESPACE

from . import real_size, shapes
from .frame import PROGRAMS, Call, compact, latency_rows
from .replay import Replay
from .table import Row

SIZE = 8
PAUSE_MS = 5
HOSTNAME = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def _term(name, key):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"topogate.io/gang": name}}}


def apart(name):
    return {"affinity": {"podAntiAffinity": {REQUIRED: [_term(name, HOSTNAME)]}}}


def together(name):
    return {"affinity": {"podAffinity": {REQUIRED: [_term(name, "block")]}}}


def spread_out(name):
    limits = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [_term(name, HOSTNAME) | limits]}


def gang_of(name, rule=None, **options):
    return gang(name, SIZE, container=shapes.REQUESTS, **(rule(name) if rule else {}), **options)


def crowd(fleet, count, rule=None, **options):
    """Gangs that run on every node, and `count` more that wait."""
    running = [m for i in range(len(fleet) // SIZE) for m in gang_of(f"run-{i}", rule, **options)]
    for member, name in zip(running, shapes.names(fleet), strict=False):
        member["spec"]["nodeName"] = name
    return running + [m for i in range(count) for m in gang_of(f"wait-{i}", rule, **options)]


def with_run_times(pods):
    """From one to nine hours, so that hardly two gangs end together."""
    for index, member in enumerate(pods):
        minutes = 60 + index // SIZE * 37 % 480
        member["metadata"].setdefault("annotations", {})["topogate.io/run-time"] = f"{minutes}m"
    return pods


def in_many_sizes(fleet, count):
    """The waiting gangs have 2 to 32 members, and 100 different requests for CPU."""
    waiting = [
        member
        for i in range(count)
        for member in gang(
            f"wait-{i}",
            2 << i % 5,
            container={"resources": {"requests": {"cpu": f"{i // 5 % 100 + 1}00m"}}},
        )
    ]
    return crowd(fleet, 0) + waiting


def in_teams(pods, teams):
    """Each gang but the first is in one of so many namespaces."""
    for index, member in enumerate(pods[SIZE:], SIZE):
        member["metadata"]["namespace"] = f"team-{index // SIZE % teams}"
    return pods


def lone_pods(count):
    """They wait, in four teams."""
    refused = {"type": "PodScheduled", "status": "False", "message": "0 nodes are available"}
    return [
        pod(f"lone-{i}", f"team-{i % 4}", container=shapes.REQUESTS)
        | {"status": {"conditions": [refused]}}
        for i in range(count)
    ]


def time_cycle(bench, objects, pause_ms=60_000, fabric=None, **placement):
    lines = "".join(f"{compact(obj)}\n" for obj in objects)
    with bench.write("cluster.jsonl", lines).open() as cluster:
        documents = policy(placement=placement, **(fabric or {}))
        settings = bench.write("policy.yaml", yaml.safe_dump_all(documents))
        argv = [PROGRAMS / "cycle", NAMESPACE, "run-0-0", "9", str(pause_ms), settings]
        return statistics.median(json.loads(subprocess.check_output(argv, stdin=cluster)))


def filter_beside_cycles(bench, nodes, count):
    """Both servers have the same cluster, and one has a pod that keeps ending and coming back."""
    fleet = [{"metadata": {"name": real_size.node_name(index)}} for index in range(nodes)]
    pods = [shapes.as_stored(each) for each in crowd(fleet, count, apart)]
    texts = [compact(each) for each in pods]
    apis = [bench.enter_context(Replay(bench, real_size.Load(nodes, 0))) for _ in range(2)]
    for api, given in zip(apis, (texts, texts[:nodes]), strict=True):
        api.added["pods"] += given
    busy, idle = (api.start_topogate() for api in apis)
    over = threading.Event()
    bench.callback(over.set)

    def churn():
        while not over.wait(0.02):
            for change in ("DELETED", "ADDED"):
                pods[0]["metadata"]["resourceVersion"] = str(apis[0].next_version())
                apis[0].send("pods", change, compact(pods[0]))

    threading.Thread(target=churn).start()
    body = {"Pod": shapes.as_stored(pod("lone", gpus=1)), "NodeNames": shapes.names(fleet)}
    calls = [Call(server, "/filter", body, '"NodeNames"') for server in (busy, idle)]
    ours, theirs = [], []
    for _ in range(3):
        before = busy.metric("topogate_planner_pass_seconds_count")
        with bench.load(calls[0], 1, PAUSE_MS) as one, bench.load(calls[1], 1, PAUSE_MS) as other:
            over.wait(4)
        assert busy.metric("topogate_planner_pass_seconds_count") > before, "no cycle ran"
        assert busy.metric("topogate_waiting_gangs") == count
        ours.append(one)
        theirs.append(other)
    work = f"`/filter` while {count:,} gangs that all differ are planned, against an idle server"
    return list(latency_rows(work, ours, theirs, 2))[1]


def run(bench):
    fleet, count = shapes.nodes(bench.scaled(5000, least=50) // SIZE * SIZE), bench.scaled(2000)
    alike, unlike = (time_cycle(bench, fleet + crowd(fleet, count, r)) for r in (None, apart))
    work = f"a cycle's CPU with {count:,} waiting gangs"
    yield Row(f"{work} that all differ, against alike", unlike, alike, "ms", 5)
    for rule, what in ((together, "affinity to themselves"), (spread_out, "a spread over hosts")):
        ruled = time_cycle(bench, fleet + crowd(fleet, count, rule))
        yield Row(f"{work} that each have {what}, against alike", ruled, alike, "ms", 5)
    shared = time_cycle(bench, fleet + in_teams(crowd(fleet, count), 200))
    yield Row(f"{work} in 200 teams, against one team", shared, alike, "ms", 2)
    lone = time_cycle(bench, fleet + crowd(fleet, 0) + lone_pods(10 * count))
    yield Row(
        f"a cycle's CPU with {10 * count:,} waiting lone pods, against those gangs",
        lone,
        alike,
        "ms",
    )
    between = [
        time_cycle(bench, fleet + crowd(fleet, each, apart), pause_ms=0)
        for each in (count, max(count // 10, 1))
    ]
    yield Row(f"{work} that all differ, between flushes, against a tenth as many", *between, "ms")
    sized = time_cycle(bench, fleet + in_many_sizes(fleet, count))
    yield Row(f"{work} of 500 sorts of size and request, against alike", sized, alike, "ms", 5)
    timed = with_run_times(crowd(fleet, count))
    in_time = time_cycle(bench, fleet + timed, shortestFirst=True, claimAfter="12h")
    yield Row(f"{work}, run times, a claim and estimates, against none", in_time, alike, "ms", 3)
    yield filter_beside_cycles(bench, len(fleet), count)
