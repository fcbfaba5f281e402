"""/filter and /prioritize with every node's name, against the empty handler."""

from harness import gang, pod, wait_until

from . import shapes
from .frame import Call


def run(bench):
    fleet = shapes.nodes(bench.scaled(5000, least=50))
    size, options = bench.scaled(256, least=2), {"rdma": True, "container": shapes.REQUESTS}
    members = [shapes.as_stored(member) for member in gang("train", size, **options)]
    late, *early = (shapes.as_stored(member) for member in gang("next", size, **options))
    server = bench.topogate(objects=[*fleet, *shapes.half_full(fleet), *members, *early])
    empty = bench.empty()

    lone = shapes.as_stored(pod("lone", gpus=1, container=shapes.REQUESTS))
    offered = {"Nodes": None, "NodeNames": shapes.names(fleet)}
    wait_until(
        lambda: server.post("/filter", {"Pod": members[0], **offered})[1]["NodeNames"],
        "the gang to be planned",
    )
    for path, who, a_pod, expect in [
        ("/filter", "a planned member", members[0], '"NodeNames":["'),
        ("/filter", "a lone pod", lone, '"NodeNames":["'),
        ("/prioritize", "a planned member", members[0], '"Score":10'),
        ("/prioritize", "a member with no plan", late, '"Score":10'),
        ("/prioritize", "a lone pod", lone, '"Score":'),
    ]:
        call = Call(server, path, {"Pod": a_pod, **offered}, expect)
        yield from bench.against_empty(f"`{path}`, {len(fleet):,} names, {who}", call, empty, 4)
