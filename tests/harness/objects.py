"""Builders of Kubernetes objects. Their pods pass the default policy unless told otherwise."""

import copy

NAMESPACE = "model-training"
IMAGE = "registry.example.com/ml/trainer@sha256:" + "ab" * 32
NETWORKS = "k8s.v1.cni.cncf.io/networks"


def merged(base, changes):
    """A copy of base with changes laid over it, as a JSON merge patch: None removes a key."""
    if not isinstance(changes, dict):
        return copy.deepcopy(changes)
    result = copy.deepcopy(base) if isinstance(base, dict) else {}
    for key, value in changes.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def node(name, labels=None, gpus=8, resources=None, **spec):
    """A Ready node. Other keywords go in its spec: taints, unschedulable."""
    room = {"cpu": "128", "memory": "1Ti", "pods": "110", "nvidia.com/gpu": str(gpus)}
    room = merged(room, resources or {})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": merged({"kubernetes.io/hostname": name, "sku": "h100"}, labels or {}),
        },
        "spec": spec,
        "status": {
            "capacity": room,
            "allocatable": dict(room),
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def fleet(blocks, racks, nodes, nvlink=None, labels=None, **options):
    """blocks x racks x nodes, named b1-r1-n1 on. Rack names repeat in every block.

    With nvlink=N, each N nodes of a rack share an nvlink-domain label: d1, d2 and so on.
    """
    result = []
    for b in range(1, blocks + 1):
        for r in range(1, racks + 1):
            for n in range(1, nodes + 1):
                place = {"block": f"b{b}", "rack": f"r{r}"}
                if nvlink:
                    place["nvlink-domain"] = f"d{(n - 1) // nvlink + 1}"
                result.append(node(f"b{b}-r{r}-n{n}", {**place, **(labels or {})}, **options))
    return result


def template(gpus=8, rdma=False, labels=None, annotations=None, container=None, **spec):
    """A pod's metadata and spec. container and the other keywords are merged into them."""
    main = {
        "name": "main",
        "image": IMAGE,
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "resources": {"limits": {"nvidia.com/gpu": str(gpus)} if gpus else {}},
    }
    base = {
        "runtimeClassName": "nvidia",
        "serviceAccountName": "trainer",
        "restartPolicy": "Never",
        "containers": [merged(main, container or {})],
    }
    metadata = {"labels": dict(labels or {}), "annotations": dict(annotations or {})}
    if rdma:
        metadata["annotations"].setdefault(NETWORKS, f"{NAMESPACE}/rdma-train-rail")
        base["nodeSelector"] = {"sku": "h100"}
    return {"metadata": metadata, "spec": merged(base, spec)}


def pod(name, namespace=NAMESPACE, **options):
    """Takes the keywords of template()."""
    identity = {"name": name, "namespace": namespace}
    return merged(template(**options), {"apiVersion": "v1", "kind": "Pod", "metadata": identity})


def gang(name, size, labels=None, **options):
    """The bare pods NAME-0 on, labelled as one gang with ranks."""
    keys = {"topogate.io/gang": name, "topogate.io/gang-size": str(size), **(labels or {})}
    return [
        pod(f"{name}-{rank}", labels={"topogate.io/rank": str(rank), **keys}, **options)
        for rank in range(size)
    ]


def job(name, size, namespace=NAMESPACE, rdma=True, spec=None, **options):
    """An Indexed Job on the RDMA network, and so a gang. spec is merged into the Job's own."""
    base = {
        "parallelism": size,
        "completions": size,
        "completionMode": "Indexed",
        "template": template(rdma=rdma, **options),
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace},
        "spec": merged(base, spec or {}),
    }


def definition(group, version, kind, plural=None):
    """A namespaced CustomResourceDefinition that takes any fields."""
    plural = plural or f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


def policy(*gates, **fabric):
    """Policy documents: the default GpuFabric with fabric merged in, and a gate for each spec."""
    default = {
        "levels": ["block", "rack", "nvlink-domain"],
        "rdma": {"networks": [f"{NAMESPACE}/rdma-train-rail"], "resources": ["rdma/*"]},
    }
    documents = [("GpuFabric", "default", merged(default, fabric))]
    documents += [("GpuTopologyGate", f"gate-{i}", spec) for i, spec in enumerate(gates, 1)]
    return [
        {"apiVersion": "policy.platform/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
        for kind, name, spec in documents
    ]


def node_of(a_pod):
    return a_pod["spec"].get("nodeName")


def waiting_reason(a_pod):
    """What the scheduler last said of the pod, as `kubectl describe pod` shows it."""
    conditions = a_pod["status"].get("conditions", [])
    return next((c.get("message", "") for c in conditions if c["type"] == "PodScheduled"), "")
