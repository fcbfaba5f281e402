"""CPU time and peak memory when the nodes, the pods or the gang are ten times as many.

The other two stay small, so that they hide nothing.
"""

from .frame import cpu_seconds
from .memory import megabytes
from .real_size import Load
from .replay import Replay
from .table import Row

ROUNDS = 3


def measure(bench, nodes, pods, gang, from_start):
    """The server's CPU until the gang is released, from its start or from the gang's first pod."""
    with Replay(bench, Load(nodes, pods)) as api:
        server = api.start_topogate()
        before = 0 if from_start else cpu_seconds(server)
        api.place_gang("gang", gang)
        return 1000 * (cpu_seconds(server) - before), megabytes(server)


def run(bench):
    few, many = bench.scaled(500, least=16), bench.scaled(5000, least=160)
    for what, count, sizes in [
        ("nodes", few, lambda count: (count, 0, 8, True)),
        ("pods", many, lambda count: (few, count, 8, True)),
        ("members of a gang", few // 2, lambda count: (many, 0, count, False)),
    ]:
        sides = [
            map(min, zip(*(measure(bench, *sizes(size)) for _ in range(ROUNDS)), strict=True))
            for size in (10 * count, count)
        ]
        work = f"{10 * count:,} {what} against {count:,}"
        time, memory = zip(*sides, strict=True)
        yield Row(f"{work}, CPU", *time, "ms", 12)
        yield Row(f"{work}, peak memory", *memory, "MB", 12)
