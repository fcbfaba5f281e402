"""The exact plan for a large gang, against cJSON's parsing of one request."""

import json
import statistics
import subprocess

from harness import gang

from . import shapes
from .frame import PROGRAMS, compact
from .table import Row


def time_plan(bench, fleet, running, size, gpus=8, runs=200):
    """The median milliseconds of the plan, and of parsing a request that names every node."""
    members = gang("train", size, gpus=gpus, rdma=True, container=shapes.REQUESTS)
    request = {"Pod": shapes.as_stored(members[0]), "NodeNames": shapes.names(fleet)}
    argv = [PROGRAMS / "plan", bench.write("request.json", compact(request)), str(runs)]
    lines = "".join(f"{compact(obj)}\n" for obj in [*fleet, *running, *members])
    with bench.write("cluster.jsonl", lines).open() as cluster:
        times = json.loads(subprocess.check_output(argv, stdin=cluster))
    return [statistics.median(side) for side in zip(*times, strict=True)]


def run(bench):
    fleet, size = shapes.nodes(bench.scaled(5000, least=50)), bench.scaled(512, least=2)
    cases = [(8, shapes.half_full, "half of them full"), (2, shapes.partly_full, "all partly used")]
    for gpus, fill, state in cases:
        work = f"exact plan, {size} pods of {gpus} GPUs on {len(fleet):,} nodes, {state}"
        yield Row(work, *time_plan(bench, fleet, fill(fleet), size, gpus), "ms", 1)
