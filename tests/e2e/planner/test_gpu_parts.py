"""A pod that takes any part of a GPU keeps off failed nodes and other trust domains' nodes."""

import pytest

from harness import NAMESPACE, node_of, pod, policy
from harness.gangs import wait_told
from harness.objects import node
from harness.operators import custom

DRA = "resource.k8s.io/v1"
PARTS = {"mig": "nvidia.com/mig-1g.10gb", "shared": "nvidia.com/gpu.shared"}
REFUSALS = {"failed": "is marked as failed", "theirs": "is outside the pod's trust domain"}
LABELS = {"failed": {"topogate.io/health": "failed"}, "theirs": {"pool": "theirs"}, "sound": {}}


def nodes_with_parts():
    for name, labels in LABELS.items():
        place = {"block": "b1", "rack": "r1", **labels}
        yield node(name, place, resources=dict.fromkeys(PARTS.values(), "4"))
        pool = {"name": name, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": "gpu.nvidia.com", "nodeName": name, "pool": pool}
        yield custom(DRA, "ResourceSlice", name, {**spec, "devices": [{"name": "d"}]})


def class_of_another_name():
    selector = {"cel": {"expression": 'device.driver == "gpu.nvidia.com"'}}
    yield custom(DRA, "DeviceClass", "slices.example.com", {"selectors": [selector]})
    request = {"name": "d", "exactly": {"deviceClassName": "slices.example.com"}}
    yield custom(DRA, "ResourceClaimTemplate", "t", {"spec": {"devices": {"requests": [request]}}})


def pods_for(target):
    options = {"gpus": 0, "nodeSelector": {"kubernetes.io/hostname": target}}
    for kind, resource in PARTS.items():
        yield pod(f"{kind}-{target}", container={"resources": {"limits": {resource: 1}}}, **options)
    yield pod(
        f"claim-{target}",
        resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}],
        container={"resources": {"claims": [{"name": "c"}]}},
        **options,
    )
    yield pod(f"plain-{target}", **options)


@pytest.mark.needs_1_34
@pytest.mark.parametrize("second", [False, True], ids=["own scheduler", "second scheduler"])
def test_slices_shares_and_claims_keep_to_sound_nodes_of_their_domain(cluster, api, second):
    api.create_all([*nodes_with_parts(), *class_of_another_name()])
    theirs = {"name": "theirs", "namespaces": ["other"], "nodeSelector": LABELS["theirs"]}
    theirs["networks"] = [f"{NAMESPACE}/rdma-train-rail"]
    placement = {"routeTo": "topogate"} if second else {}
    server = cluster.topogate(policy(trustDomains=[theirs], placement=placement))
    cluster.webhook(server)
    if second:
        cluster.scheduler(server, name="topogate", managedResources=None)
    cluster.scheduler(None if second else server)

    api.create_all([each for target in LABELS for each in pods_for(target)])
    for kind in (*PARTS, "claim"):
        assert node_of(*cluster.wait_bound(f"{kind}-sound", 1)) == "sound"
        for target, refusal in REFUSALS.items():
            wait_told(cluster, f"{kind}-{target}", refusal)
    for target in LABELS:
        assert node_of(*cluster.wait_bound(f"plain-{target}", 1)) == target

    server.kill()
    api.create(pod("in-an-outage", gpus=0))
    cluster.wait_bound("in-an-outage", 1)
