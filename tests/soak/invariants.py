"""What must hold, seen from outside: in the API server's objects and the replicas' metrics."""

import collections

from harness import node_of

from .churn import is_live


def gpus_of(member):
    return int(member["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"])


def planned_node(member):
    return member["metadata"].get("annotations", {}).get("topogate.io/node")


def check_always(pods):
    """True at every moment."""
    for member in pods:
        name, node = member["metadata"]["name"], node_of(member)
        assert not name.startswith("bad-"), f"the bad pod {name} was admitted"
        assert not (node and name.startswith("short-")), f"{name} was bound on a forged plan"


def check_at_rest(pods, works, replicas):
    """True soon after faults and arrivals stop."""
    members, load = collections.defaultdict(list), collections.Counter()
    for member in filter(is_live, pods):
        if work := works.get(member["metadata"]["labels"].get("work")):
            members[work.name].append(member)
            load[node_of(member) or planned_node(member)] += gpus_of(member)
    del load[None]
    assert max(load.values(), default=0) <= 8, f"GPUs are planned twice on {load.most_common(1)}"

    for work in works.values():
        nodes = [node_of(member) for member in members[work.name] if node_of(member)]
        assert len(nodes) in (0, work.size), f"{work.name} has {len(nodes)} of {work.size} bound"
        racks = {node.rpartition("-")[0] for node in nodes}
        assert len(racks) <= 1 or not work.one_rack, f"{work.name} left its rack: {racks}"

    slots = [replica.metric("topogate_planned_pods") for replica in replicas]
    assert not any(slots), f"plans hold room for pods that are not bound: {slots}"
    return True


def check_memory_is_flat(samples_kb):
    """The last quarter of the run against the second, as the first is the warm-up."""
    quarter = len(samples_kb) // 4
    early, late = max(samples_kb[quarter : 2 * quarter]), max(samples_kb[-quarter:])
    assert late <= early * 1.15, f"resident memory grew from {early} kB to {late} kB"
    return early, late
