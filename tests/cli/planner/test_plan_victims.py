"""Whom `plan` would evict, where more than a count of GPUs decides."""

import pytest

from harness import fleet, gang, pod, policy
from harness.operators import KUBEFLOW
from harness.planning import Planner, running

NODE, OTHER_NODE = "b1-r1-n1", "b1-r1-n2"
OURS = {"app": "train"}
SELECTOR = {"labelSelector": {"matchLabels": OURS}, "topologyKey": "rack"}


@pytest.fixture
def victims(tmp_path):
    def plan(cluster, members):
        preempting = policy(placement={"preemption": True})
        (waiting,) = Planner(tmp_path).all(cluster, members, preempting)
        assert not waiting["placed"]
        return sorted(name.rpartition("/")[2] for name in waiting.get("victims", []))

    return plan


def urgent(**options):
    return gang("train", 1, labels=OURS, priority=100, **options)


def test_a_pod_with_the_gangs_host_port(victims):
    port = {"ports": [{"containerPort": 80, "hostPort": 80}]}
    cluster = [*fleet(1, 1, 1), running(NODE, 0, "listener", container=port)]
    assert victims(cluster, urgent(container=port)) == ["listener"]


def test_a_pod_that_keeps_the_gang_out_of_its_rack(victims):
    avoids = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [SELECTOR]}}
    cluster = [*fleet(1, 1, 2), running(NODE, 0, "shy", affinity=avoids)]
    assert victims([*cluster, running(NODE, priority=100)], urgent()) == ["shy"]


def test_a_pod_that_the_gangs_spread_constraint_counts(victims):
    spread = [{**SELECTOR, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]
    cluster = [*fleet(1, 2, 1), running(NODE, 0, "counted", labels=OURS)]
    cluster.append(running("b1-r2-n1", priority=100))
    assert victims(cluster, urgent(topologySpreadConstraints=spread)) == ["counted"]


def test_each_role_takes_only_the_room_that_it_needs(victims):
    small = [running(node, 1, f"{node}-{i}") for node in (NODE, OTHER_NODE) for i in range(8)]
    members = [
        pod(
            role,
            gpus=gpus,
            priority=100,
            labels={f"{KUBEFLOW}/job-name": "train", f"{KUBEFLOW}/replica-type": role},
        )
        for role, gpus in (("master", 2), ("worker", 8))
    ]
    assert len(victims([*fleet(1, 1, 2), *small], members)) == 10


def dra(kind, name, **fields):
    metadata = {"name": name, "namespace": pod("any")["metadata"]["namespace"]}
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, **fields}


def holding(device):
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [NODE]}]}
    allocation = {
        "nodeSelector": {"nodeSelectorTerms": [here]},
        "devices": {"results": [{"driver": "d", "pool": "p", "device": device}]},
    }
    return [
        dra("ResourceClaim", device, status={"allocation": allocation}),
        running(NODE, 0, device, resourceClaims=[{"name": "c", "resourceClaimName": device}]),
    ]


@pytest.mark.parametrize(
    ("test", "expected"),
    [("== 'old'", ["old"]), ("== 'new'", ["new"]), (".startsWith('x')", [])],
)
def test_the_holder_of_a_device_that_is_known_to_suit(victims, test, expected):
    devices = [{"name": name, "attributes": {"model": {"string": name}}} for name in ("old", "new")]
    pool = {"driver": "d", "pool": {"name": "p"}, "nodeName": NODE, "devices": devices}
    selectors = [{"cel": {"expression": f"device.attributes['d'].model {test}"}}]
    request = {"exactly": {"deviceClassName": "gpu.nvidia.com", "selectors": selectors}}
    cluster = [
        *fleet(1, 1, 1, gpus=0),
        dra("DeviceClass", "gpu.nvidia.com"),
        dra("ResourceSlice", "s", spec=pool),
        dra("ResourceClaimTemplate", "t", spec={"spec": {"devices": {"requests": [request]}}}),
        *holding("old"),
        *holding("new"),
    ]
    claims = [{"name": "c", "resourceClaimTemplateName": "t"}]
    assert victims(cluster, urgent(gpus=0, resourceClaims=claims)) == expected
