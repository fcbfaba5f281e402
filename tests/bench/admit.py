"""/admit with the full gate and warm caches, against the empty handler."""

from harness.offline import review

from . import shapes
from .frame import Call
from .full_gate import FullGate


def run(bench):
    gate = FullGate(bench)
    objects = [*shapes.nodes(bench.scaled(5000)), *gate.evidence]
    server = bench.topogate(policy=gate.policy, objects=objects)
    call = Call(server, "/admit", review(shapes.as_stored(gate.pod)), '"allowed":true')
    empty = bench.empty()
    for connections, words in [(1, "1 connection"), (64, "64 connections")]:
        yield from bench.against_empty(f"`/admit`, full gate, {words}", call, empty, 3, connections)
