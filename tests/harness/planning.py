"""`topogate plan` on objects that a test has built."""

import json

import yaml

from .objects import fleet, merged, pod
from .server import run_topogate


def write_objects(path, objects):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def running(node, gpus=8, name=None, **options):
    """A pod that is bound to the node of this name."""
    bound = pod(name or f"on-{node}", gpus=gpus, nodeName=node, **options)
    return merged(bound, {"status": {"phase": "Running"}})


def with_free_nodes(*blocks, rack_size=16):
    """A fleet and its pods. Each block is a list of the free nodes in its racks."""
    objects = fleet(len(blocks), max(map(len, blocks)), rack_size)
    for b, racks in enumerate(blocks, 1):
        for r, free in enumerate(racks, 1):
            objects += [running(f"b{b}-r{r}-n{n}") for n in range(free + 1, rack_size + 1)]
    return objects


def labelled(objects, labels):
    """A copy in which nodes have more labels. The keys are node names, or their first parts."""
    result = []
    for item in objects:
        name = item["metadata"]["name"] + "-"
        more = [extra for start, extra in labels.items() if name.startswith(start + "-")]
        for extra in more:
            item = merged(item, {"metadata": {"labels": extra}})
        result.append(item)
    return result


def nodes_of(planned):
    return [member["node"] for member in planned["members"]]


def racks_of(planned):
    return sorted({node.rpartition("-")[0] for node in nodes_of(planned)})


class Planner:
    def __init__(self, folder):
        self.folder = folder

    def run(self, cluster, manifests, *flags, policy=None):
        if policy:
            (self.folder / "policy.yaml").write_text(yaml.safe_dump_all(policy))
            flags += ("--policy", self.folder / "policy.yaml")
        return run_topogate(
            "plan",
            "--cluster",
            write_objects(self.folder / "cluster.json", cluster),
            write_objects(self.folder / "manifests.json", manifests),
            *flags,
        )

    def all(self, cluster, manifests, policy=None):
        result = self.run(cluster, manifests, "-o", "json", policy=policy)
        assert result.returncode in (0, 1), result.stderr
        gangs = json.loads(result.stdout)["gangs"]
        assert result.returncode == (not all(gang["placed"] for gang in gangs))
        return gangs

    def placed(self, cluster, *manifests, policy=None):
        (gang,) = self.all(cluster, list(manifests), policy)
        assert gang["placed"], gang["reason"]
        return gang

    def reason(self, cluster, *manifests, policy=None):
        (gang,) = self.all(cluster, list(manifests), policy)
        assert not gang["placed"], gang["members"]
        return gang["reason"]
