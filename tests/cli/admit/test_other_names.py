"""A GPU, a NIC, a network or a namespace is matched by whatever name it goes by."""

import json

import pytest

from harness import NAMESPACE, policy
from harness.admission import claim, claim_template, claiming, device_class, namespace
from harness.floor import (
    DEFAULT_NETWORK,
    GKE_INTERFACES,
    HOST_NETWORK,
    asking,
    gpu,
    plain,
)
from harness.objects import NETWORKS
from harness.verdicts import breaches, check, rules, write_yaml

NO_HOST = {"require": {"hostNetwork": False}}
NO_RUNTIME = "runtimeClass spec.runtimeClassName"


def allowed(results):
    return [result["allowed"] for result in results]


@pytest.mark.parametrize(
    ("name", "driver", "expected"),
    [
        ("mig.nvidia.com", "gpu.nvidia.com", [HOST_NETWORK, NO_RUNTIME]),
        ("vfio.gpu.nvidia.com", "gpu.nvidia.com", [HOST_NETWORK, NO_RUNTIME]),
        ("h100", "gpu.nvidia.com", [HOST_NETWORK, NO_RUNTIME]),
        ("gpu.amd.com", None, [HOST_NETWORK]),
        ("compute-domain-default-channel.nvidia.com", "compute-domain.nvidia.com", []),
    ],
)
def test_the_floor_covers_each_class_of_gpu(tmp_path, name, driver, expected):
    cluster = [claim("c", name), device_class(name, driver, extendedResourceName="example.com/x")]
    ways = [claiming("c"), {"container": asking("example.com/x")}]
    ways.append({"container": asking(f"deviceclass.resource.kubernetes.io/{name}")})
    pods = [plain(hostNetwork=True, runtimeClassName=None, **way) for way in ways]
    assert [breaches(r) for r in check(tmp_path, pods, cluster=cluster)] == [expected] * 3


def test_slices_and_shares_are_not_counted_as_gpus(tmp_path):
    names = ["nvidia.com/mig-1g.10gb", "nvidia.com/gpu.shared", "nvidia.com/gpu"]
    results = check(tmp_path, [plain(container=asking(name, 3)) for name in names])
    assert ["gpuCount" in str(result["warnings"]) for result in results] == [False, False, True]


def test_another_runtime_class_than_nvidia_s_holds_for_any_gpu(tmp_path):
    gate = {"match": {"gpus": True}, "require": {"runtimeClass": "kata"}}
    [result] = check(tmp_path, [plain(container=asking("amd.com/gpu"))], policy(gate))
    assert breaches(result) == [NO_RUNTIME]


def test_a_class_and_its_extended_resource_are_one(tmp_path):
    cluster = [device_class("nic", extendedResourceName="example.com/nic"), claim("c", "nic")]
    ways = [{"container": asking("example.com/nic")}, claiming("c")]
    ways.append({"container": asking("example.com/fpga")})
    pods = [plain(hostNetwork=True, **way) for way in ways]
    for rdma in ({"deviceClasses": ["nic"]}, {"resources": ["example.com/nic"]}):
        results = check(tmp_path, pods, policy(NO_HOST, rdma=rdma), cluster)
        assert allowed(results) == [False, False, True]


def test_a_running_pod_is_judged_by_its_claim_and_not_by_the_template(tmp_path):
    subject = plain(hostNetwork=True, **claiming("t", "resourceClaimTemplateName"))
    status = {"resourceClaimStatuses": [{"name": "device", "resourceClaimName": "made"}]}
    cluster = [claim_template("t", "fpga"), claim("made", "gpu.nvidia.com")]
    assert allowed(check(tmp_path, None, cluster=[*cluster, subject])) == [True]
    subject["status"] = status
    assert allowed(check(tmp_path, None, cluster=[*cluster, subject])) == [False]


@pytest.mark.parametrize(
    ("listed", "value", "expected"),
    [
        ("kube-system/rail", "rail", ["hostNetwork"]),
        ("kube-system/rail", '[{"name": "rail", "namespace": ""}]', ["hostNetwork"]),
        ("kube-system/rail", f"{NAMESPACE}/rail", []),
        ("*/rail", "rail", ["hostNetwork"]),
        ("multus/rail", "rail", ["hostNetwork", "networkAnnotation"]),
        ("multus/rail", "multus/rail", ["hostNetwork"]),
        ("multus/rail", "kube-system/rail", []),
        ("multus/rail", "calico", []),
    ],
)
def test_a_bare_default_network_is_in_the_namespace_of_multus(tmp_path, listed, value, expected):
    subject = plain(hostNetwork=True, annotations={DEFAULT_NETWORK: value})
    [result] = check(tmp_path, [subject], policy(NO_HOST, rdma={"networks": [listed]}))
    assert rules(breaches(result)) == expected


def test_a_network_may_be_listed_for_every_namespace(tmp_path):
    gate = {"require": {"networks": ["*/rail"], "rdmaViaNADOrDevicePlugin": True}}
    domain = {"name": "prod", "namespaces": ["prod"], "networks": ["prod/rail"]}
    documents = policy(gate, NO_HOST, rdma={"networks": ["*/rail"]}, trustDomains=[domain])
    cases = [
        ({NETWORKS: "rail"}, ["hostNetwork"]),
        ({NETWORKS: "other/rail@net1"}, ["hostNetwork"]),
        ({NETWORKS: "rails"}, []),
        ({NETWORKS: "prod/rail"}, ["hostNetwork", "trustDomains"]),
        (
            {GKE_INTERFACES: '[{"network": "rail"}]'},
            ["hostNetwork", *gate["require"], "trustDomains"],
        ),
    ]
    pods = [plain(namespace="lab", hostNetwork=True, annotations=a) for a, _ in cases]
    found = [rules(breaches(result)) for result in check(tmp_path, pods, documents)]
    assert found == [expected for _, expected in cases]


@pytest.mark.parametrize("order", [1, -1])
def test_two_trust_domains_may_not_share_a_network_by_a_pattern(topogate, tmp_path, order):
    domains = [
        {"name": name, "namespaces": [name], "networks": [network]}
        for name, network in (("a", "a/rail"), ("b", "*/rail"))
    ]
    documents = policy(rdma={"networks": ["*/rail"]}, trustDomains=domains[::order])
    path = write_yaml(tmp_path / "policy.yaml", documents)
    run = topogate("check", "--policy", path, "-", stdin=json.dumps(gpu()))
    assert (run.returncode, "already belongs to" in run.stderr) == (2, True)


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "matched"),
    [
        ({}, {"a", "b", "bare", "unknown"}),
        ({"matchLabels": {"team": "a"}}, {"a", "unknown"}),
        (expression("team", "NotIn", "a"), {"b", "bare", "unknown"}),
        (expression("team", "DoesNotExist"), {"bare", "unknown"}),
        (expression("kubernetes.io/metadata.name", "In", "b"), {"b"}),
    ],
)
def test_a_namespace_selector_narrows_a_gate(tmp_path, selector, matched):
    cluster = [namespace("a", team="a"), namespace("b", team="b"), namespace("bare")]
    gate = {"match": {"gpus": True, "namespaceSelector": selector}, **NO_HOST}
    pods = [gpu(namespace=name, hostNetwork=True) for name in ("a", "b", "bare", "unknown")]
    pods.append(plain(namespace="a", hostNetwork=True))
    results = check(tmp_path, pods, policy(gate), cluster)
    assert {r["namespace"] for r in results[:4] if not r["allowed"]} == matched
    assert results[4]["allowed"]
    if selector and "unknown" in matched:
        assert "namespace unknown is not known" in results[3]["note"]


def test_the_reported_cases(topogate, shared):
    cases = shared / "cases"
    assert "4 checked, 4 denied" in topogate("check", cases / "gpu-other-names.yaml").stdout
    multus = ["--policy", cases / "multus-policy.yaml", cases / "multus-default-network.yaml"]
    assert "2 checked, 2 denied" in topogate("check", *multus).stdout
    assert "sharedMemory" not in topogate("check", cases / "ray-shm.yaml").stdout
    assert "transport" not in topogate("check", cases / "dranet-classes.yaml").stdout
