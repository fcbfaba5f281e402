"""The built-in policy in `topogate check`, and which pods a gate matches."""

import pytest

from harness import NAMESPACE, ROOT, deploy, node, policy
from harness.floor import CASES, HOST_NETWORK, asking, container, gpu, plain, requiring
from harness.verdicts import breaches, check


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    pods = [pod for pod, _ in CASES.values()]
    return dict(zip(CASES, check(tmp_path_factory.mktemp("floor"), pods), strict=True))


def test_each_case(results):
    found = {name: breaches(result) for name, result in results.items()}
    assert found == {name: sorted(expected) for name, (_, expected) in CASES.items()}


def test_each_breach_has_its_gate_and_its_fix(results):
    for result in results.values():
        for violation in result["violations"]:
            assert violation["gate"] in ("gpu-floor", "rdma-train-floor")
            assert "; " in violation["message"]


def test_the_shipped_floor_is_the_built_in_policy(results, tmp_path):
    shipped = deploy.load(ROOT / "deploy/policies/floor.yaml")
    again = check(tmp_path, [pod for pod, _ in CASES.values()], shipped)
    assert [r["violations"] for r in again] == [r["violations"] for r in results.values()]


def test_an_ephemeral_container_is_judged(tmp_path):
    [result] = check(tmp_path, [gpu(ephemeralContainers=[container(privileged=True)])])
    field = "spec.ephemeralContainers[0].securityContext.privileged"
    assert breaches(result) == [f"capabilitiesAllowed {field}"]


def claim(kind, name, *classes):
    """With several classes, they are alternatives."""
    requests = [{"name": f"r{i}", "deviceClassName": name} for i, name in enumerate(classes)]
    request = {"firstAvailable": requests} if classes[1:] else {"exactly": requests[0]}
    spec = {"devices": {"requests": [{"name": "device", **request}]}}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": spec if kind == "ResourceClaim" else {"spec": spec},
    }


def claiming(name, key="resourceClaimTemplateName"):
    return {"resourceClaims": [{"name": "device", key: name}]}


CLUSTER = [
    node("nvlink", {"nvlink-domain": "d1"}),
    node("other"),
    claim("ResourceClaim", "gpu", "gpu.nvidia.com"),
    claim("ResourceClaimTemplate", "gpu", "gpu.nvidia.com"),
    claim("ResourceClaimTemplate", "nic", "rdma.example.com"),
    claim("ResourceClaimTemplate", "fpga", "fpga.example.com"),
    claim("ResourceClaimTemplate", "either", "fpga.example.com", "gpu.nvidia.com"),
]
RESOURCES = ["nvidia.com/hostdev", "vpc.amazonaws.com/efa", "networking.gke.io.networks/*"]
PODS = {
    "plain": {},
    "gpu": {"container": asking("nvidia.com/gpu")},
    "gpu request": {"container": {"resources": {"requests": {"nvidia.com/gpu": 1}}}},
    "mig": {"container": asking("nvidia.com/mig-1g.10gb")},
    "hostdev": {"container": asking("nvidia.com/hostdev")},
    "efa": {"container": asking("vpc.amazonaws.com/efa")},
    "gke nic": {"container": asking("networking.gke.io.networks/vpc1.IP")},
    "rail": {"rdma": True},
    "elsewhere": {"container": asking("nvidia.com/gpu"), "namespace": "lab"},
    "exempt": {"container": asking("nvidia.com/gpu"), "namespace": "kube-system"},
    "selector": {"nodeSelector": {"nvlink-domain": "d1"}},
    "affinity": {"affinity": requiring(("sku", "Exists"), ("nvlink-domain", "NotIn", "d2"))},
    "avoiding": {"affinity": requiring(("nvlink-domain", "DoesNotExist"))},
    "pinned": {"nodeName": "nvlink"},
    "pinned elsewhere": {"nodeName": "other"},
    "pinned to the unknown": {"nodeName": "absent"},
    "gpu claim": claiming("gpu", "resourceClaimName"),
    "gpu template": claiming("gpu"),
    "gpu as an alternative": claiming("either"),
    "nic template": claiming("nic"),
    "fpga template": claiming("fpga"),
    "unknown template": claiming("absent"),
}
GPUS = {"gpu", "gpu request", "gpu claim", "gpu template", "gpu as an alternative"}
RDMA = {"hostdev", "efa", "gke nic", "rail", "nic template", "unknown template"}


@pytest.mark.parametrize(
    ("match", "matched"),
    [
        ({}, RDMA),
        ({"resources": ["nvidia.com/gpu"]}, RDMA | GPUS | {"elsewhere"}),
        (
            {"rdma": False, "resources": ["nvidia.com/gpu"], "namespaces": ["model-*"]},
            GPUS | {"unknown template"},
        ),
        ({"rdma": False, "resources": ["nvidia.com/mig-*"]}, {"mig", "unknown template"}),
        (
            {"rdma": False, "resources": ["fpga.example.com"]},
            {"fpga template", "gpu as an alternative", "unknown template"},
        ),
        (
            {"rdma": False, "nodeSelectorKeys": ["nvlink-domain"]},
            {"selector", "affinity", "pinned", "pinned to the unknown", "mig", "elsewhere"} | GPUS,
        ),
        ({"allPods": True}, set(PODS) - {"exempt"}),
        ({"allPods": True, "namespaces": ["lab", "kube-system"]}, {"elsewhere"}),
    ],
)
def test_what_a_gate_matches(tmp_path, match, matched):
    rdma = {"resources": RESOURCES, "deviceClasses": ["rdma.example.com"]}
    documents = policy({"match": match, "require": {"hostNetwork": False}}, rdma=rdma)
    pods = [plain(hostNetwork=True, **options) for options in PODS.values()]
    results = dict(zip(PODS, check(tmp_path, pods, documents, CLUSTER), strict=True))
    assert {name for name in PODS if breaches(results[name]) == [HOST_NETWORK]} == matched
    for name in matched & {"unknown template", "pinned to the unknown"}:
        assert "allPods" in match or "is not known" in results[name]["note"]


def test_a_claim_is_an_approved_way_to_rdma(tmp_path):
    gate = {"match": {"allPods": True}, "require": {"rdmaViaNADOrDevicePlugin": True}}
    documents = policy(gate, rdma={"deviceClasses": ["rdma.example.com"]})
    pods = [plain(**claiming(name)) for name in ("nic", "fpga", "absent")]
    allowed = [result["allowed"] for result in check(tmp_path, pods, documents, CLUSTER)]
    assert allowed == [True, False, False]
