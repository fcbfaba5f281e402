"""/filter and /prioritize with every node's name, against the empty handler."""

from harness import gang, pod, wait_until

from . import shapes
from .frame import Call


def run(bench):
    fleet = shapes.nodes(bench.scaled(5000, least=50))
    members = gang("train", bench.scaled(256, least=2), rdma=True, container=shapes.REQUESTS)
    members = [shapes.as_stored(member) for member in members]
    server = bench.topogate(objects=[*fleet, *shapes.half_full(fleet), *members])
    empty = bench.empty()

    lone = shapes.as_stored(pod("lone", gpus=1, container=shapes.REQUESTS))
    offered = {"Nodes": None, "NodeNames": shapes.names(fleet)}
    wait_until(
        lambda: server.post("/filter", {"Pod": members[0], **offered})[1]["NodeNames"],
        "the gang to be planned",
    )
    for path, expect in [("/filter", '"NodeNames":["'), ("/prioritize", '"Score":')]:
        for who, a_pod in [("a planned member", members[0]), ("a lone pod", lone)]:
            call = Call(server, path, {"Pod": a_pod, **offered}, expect)
            yield from bench.against_empty(f"`{path}`, {len(fleet):,} names, {who}", call, empty, 4)
