"""The fleet and the pods that the scenarios share."""

import random
import uuid

from harness import node, pod
from harness.objects import merged

RACK_NODES = 25
BLOCK_RACKS = 20
REQUESTS = {"resources": {"requests": {"cpu": "12", "memory": "96Gi"}}}


def nodes(count):
    """Nodes of 8 GPUs, 25 a rack and 20 racks a block. The names are as long as a cloud's."""
    result = []
    for index in range(count):
        rack, slot = divmod(index, RACK_NODES)
        block, rack = divmod(rack, BLOCK_RACKS)
        name = f"train-h100-pool-b{block:02}-r{rack:02}-n{slot:02}"
        result.append(node(name, {"block": f"b{block}", "rack": f"r{rack}"}))
    return result


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


def running_on(name, gpus=8):
    return pod(f"on-{name}", gpus=gpus, container=REQUESTS, nodeName=name)


def half_full(fleet):
    """Pods that fill a random half of the nodes."""
    return [running_on(name) for name in random.Random(1).sample(names(fleet), len(fleet) // 2)]


def partly_full(fleet):
    """Pods that take 0 to 8 GPUs of each node at random."""
    dice = random.Random(1)
    return [running_on(name, gpus) for name in names(fleet) if (gpus := dice.randrange(9))]


def _field_set(value):
    if isinstance(value, dict):
        return {f"f:{key}": _field_set(item) for key, item in value.items()}
    if isinstance(value, list) and all(isinstance(i, dict) and "name" in i for i in value):
        return {f'k:{{"name":"{i["name"]}"}}': {".": {}, **_field_set(i)} for i in value}
    return {}


def as_stored(a_pod):
    """The pod with what the API server adds: defaults, a token volume and managedFields."""
    a_pod = merged(a_pod, {"status": {"phase": "Pending", "qosClass": "Burstable"}})
    metadata, spec = a_pod["metadata"], a_pod["spec"]
    spec |= {"dnsPolicy": "ClusterFirst", "schedulerName": "default-scheduler"}
    spec |= {"terminationGracePeriodSeconds": 30, "enableServiceLinks": True}
    for container in spec["containers"]:
        container |= {"terminationMessagePath": "/dev/termination-log"}
        container |= {"terminationMessagePolicy": "File", "imagePullPolicy": "IfNotPresent"}
        resources = container["resources"]
        resources["requests"] = resources.get("limits", {}) | resources.get("requests", {})

    created = "2025-01-01T00:00:00Z"
    managed = {"manager": "kube-controller-manager", "operation": "Update", "apiVersion": "v1"}
    managed |= {"time": created, "fieldsType": "FieldsV1"}
    managed["fieldsV1"] = _field_set({"metadata": metadata, "spec": spec})
    uid = str(uuid.uuid5(uuid.NAMESPACE_DNS, metadata["name"]))
    metadata |= {"uid": uid, "creationTimestamp": created, "managedFields": [managed]}

    namespace = {"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}}
    sources = [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]
    token = {"name": "kube-api-access-x7k2p"}
    spec.setdefault("volumes", []).append(token | {"projected": {"sources": sources}})
    mount = {"readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    for container in spec["containers"]:
        container.setdefault("volumeMounts", []).append(token | mount)
    lenience = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
    spec["tolerations"] = [
        {"key": f"node.kubernetes.io/{state}", **lenience} for state in ("not-ready", "unreachable")
    ]
    return a_pod | {"spec": spec | {"priority": 0, "preemptionPolicy": "PreemptLowerPriority"}}
