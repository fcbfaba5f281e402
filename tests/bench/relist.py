"""/admit while the planner and a relist run.

The baseline is a second server that has nothing else to do, called at the same moments. It meets
the same contention for the CPU, so what is left of the ratio is waiting inside the server.
"""

import itertools
import threading

from harness import pod
from harness.offline import review

from . import shapes
from .frame import Call, latency_rows
from .real_size import Load
from .replay import Replay

PAUSE_MS = 2
CHURN_SECONDS = 0.005


def churn(api, over):
    """Running pods keep changing, so the planner goes over the waiting gangs again and again."""
    for index in itertools.cycle(range(api.load.jobs)):
        for change in ("DELETED", "ADDED"):
            api.send("pods", change, api.load.pod_text(index, api.next_version()))
            if over.wait(CHURN_SECONDS):
                return


def run(bench):
    api = bench.enter_context(
        Replay(bench, Load(bench.scaled(5000, 32), bench.scaled(50_000, 320)))
    )
    busy = api.start_topogate()
    idle = bench.topogate(objects=shapes.nodes(1))
    for index in range(8):  # together they want more than is free
        api.add_gang(f"gang-{index}", api.load.nodes // 10)
    over = threading.Event()
    bench.callback(over.set)
    threading.Thread(target=churn, args=(api, over)).start()

    def planning_seconds():
        return busy.metric("topogate_planner_pass_seconds_sum")

    body = review(shapes.as_stored(pod("train-0", rdma=True)))
    calls = [Call(server, "/admit", body, '"allowed":true') for server in (busy, idle)]
    ours, theirs = [], []
    for _ in range(3):
        before = planning_seconds()
        with bench.load(calls[0], 1, PAUSE_MS) as one, bench.load(calls[1], 1, PAUSE_MS) as other:
            api.relist()
        assert planning_seconds() > before, "the planner did not run"
        ours.append(one)
        theirs.append(other)
    for row in latency_rows("`/admit` during planning and a relist", ours, theirs, None):
        row.detail += f"; {busy.metric('topogate_planner_pass_seconds_count'):.0f} passes"
        row.detail += f" of {planning_seconds():.1f} s in all"
        yield row
