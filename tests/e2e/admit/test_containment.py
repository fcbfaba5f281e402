"""With every replica down, GPU and RDMA pods stay out and nothing else notices."""

import pytest
import yaml

from harness import NAMESPACE, ApiError, fleet, job, pod, policy, stays, wait_until
from harness.floor import DEVICE_KEYS, DEVICE_MOUNT, OTHER_RDMA, TAKING, setting
from harness.objects import IMAGE, NETWORKS, merged

OUTAGE = "failed calling webhook"


def plain(name="plain", **options):
    return pod(name, gpus=0, runtimeClassName=None, **options)


def attached(value, key=NETWORKS):
    return plain(annotations={key: value})


def asking(resource, count="1"):
    return {"resources": {"limits": {resource: count}}}


def mounting(path):
    return plain(volumes=[{"name": "host", "hostPath": {"path": path}}])


def requiring(key):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "Exists"}]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return plain(affinity=affinity)


RELATED = {
    "GPU": pod("gpu"),
    "GPU in an init container": plain(
        initContainers=[{"name": "init", "image": IMAGE, **asking("nvidia.com/gpu")}]
    ),
    "RDMA resource": plain(container=asking("rdma/shared_a")),
    **{name: plain(container=asking(name)) for name in OTHER_RDMA},
    **{name: plain(**setting(name, value)) for name, value in TAKING.items()},
    "NVIDIA_MOFED": plain(**setting("NVIDIA_MOFED", {"secretKeyRef": {"name": "a", "key": "a"}})),
    **{key: attached("nvidia.com/gpu=all", key) for key in DEVICE_KEYS},
    "the list of mounts": plain(**DEVICE_MOUNT),
    "claim": plain(resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]),
    "name": attached("rdma-train-rail"),
    "namespace and interface": attached("model-training/rdma-train-rail@net1"),
    "second in a list": attached("storage,\u00a0rdma-train-rail\t"),
    "JSON": attached('[{"name": "rdma-train-rail"}]'),
    "JSON with an odd key": attached('[{"NAME":"rdma-train-rail","nameſpace":"model-training"}]'),
    "JSON escape": attached('[{"name": "rdma-tr\\u0061in-rail"}]'),
    "default network": attached("rdma-train-rail", "v1.multus-cni.io/default-network"),
    "GKE": attached('[{"network":"rdma-train-rail"}]', "networking.gke.io/interfaces"),
    **{
        f"host path {path}": mounting(path)
        for path in ("/", "/dev", "/proc/1/root", "//dev/./infiniband/", "/dev/infiniband/uverbs0")
    },
}
UNRELATED = {
    "plain": plain(),
    "no visible GPUs": plain(**setting("NVIDIA_VISIBLE_DEVICES", "void")),
    "zero GPUs": plain(container=asking("nvidia.com/gpu", "0")),
    "another device": plain(container=asking("example.com/rdma")),
    "another network": attached("storage"),
    "a longer name": attached('[{"name": "rdma-train-rail-docs"}]'),
    "another host path": mounting("/dev/fuse"),
    "pinned": plain(nodeName="b1-r1-n1"),
}


def refused(api, pods):
    """The names of the cases that a missing replica keeps out."""
    names = set()
    for name, candidate in pods.items():
        try:
            api.create(candidate, dryRun="All")
        except ApiError as error:
            assert OUTAGE in error.message, name
            names.add(name)
    return names


def take_down(cluster, documents=None, **values):
    """Registers the webhooks with nothing behind them."""
    nobody = cluster.service()
    if documents:
        values["policy"] = yaml.safe_dump_all(documents)
    cluster.webhook(nobody, values)
    return nobody


@pytest.mark.main
@pytest.mark.kube_version
def test_only_gpu_and_rdma_pods_are_kept_out(cluster, api):
    take_down(cluster)
    dropped = {"claim"} if cluster.plane.minor_version() < 34 else set()  # DRA is off there
    assert refused(api, RELATED | UNRELATED) == set(RELATED) - dropped


@pytest.mark.kube_version
def test_exempt_namespaces_and_other_pods_are_created_and_scheduled(cluster, api):
    api.create_all(fleet(1, 1, 2))
    cluster.namespace("kube-system")
    api.create(pod("already-there"))
    cluster.scheduler(take_down(cluster))

    api.create(plain("system", namespace="kube-system", volumes=mounting("/")["spec"]["volumes"]))
    api.create(plain("own", namespace="topogate", serviceAccountName="topogate"))
    api.create(job("web", 2, rdma=False, gpus=0))
    cluster.wait_bound("system", 1, "kube-system")
    cluster.wait_bound("own", 1, "topogate")
    cluster.wait_bound("web", 2)
    stays(lambda: not cluster.bound("already-there"), "a GPU pod waits for topogate", seconds=1)


@pytest.mark.kube_version
def test_a_gpu_pod_lives_and_ends_without_a_replica(cluster, api):
    member = pod("member", rdma=True)
    member["metadata"]["finalizers"] = ["example.com/hold"]
    member = api.create(member)
    take_down(cluster)

    api.post(member, "binding", {"metadata": {"name": "member"}, "target": {"name": "n1"}})
    cluster.kubelet.run(member)
    network_status = {"annotations": {"k8s.v1.cni.cncf.io/network-status": "[]"}}
    api.patch(member, {"metadata": network_status}, "status")
    api.delete(member)
    api.patch(member, {"metadata": {"finalizers": None}})
    wait_until(lambda: api.get("Pod", "member") is None)


@pytest.mark.kube_version
def test_no_subresource_adds_the_network_or_a_container_unseen(cluster, api):
    bystander, gpu = api.create(plain()), api.create(pod("gpu"))
    take_down(cluster)
    metadata = {"name": "plain", "annotations": {NETWORKS: "rdma-train-rail"}}
    device = {"name": "plain", "annotations": {"cdi.k8s.io/a": "nvidia.com/gpu=all"}}
    binding = {"metadata": metadata, "target": {"name": "n1"}}
    labelling = {**binding, "metadata": {"name": "gpu", "labels": {"trust-domain": "other"}}}
    debugger = {"spec": {"ephemeralContainers": [{"name": "debug", "image": IMAGE}]}}
    for write in (
        lambda: api.patch(bystander, {"metadata": metadata}),
        lambda: api.patch(bystander, {"metadata": metadata}, "status"),
        lambda: api.patch(bystander, {"metadata": device}, "status"),
        lambda: api.post(bystander, "binding", {**binding, "metadata": device}),
        lambda: api.post(bystander, "binding", binding),
        lambda: api.request("POST", f"/api/v1/namespaces/{NAMESPACE}/bindings", binding),
        lambda: api.post(gpu, "binding", labelling),
        lambda: api.patch(gpu, debugger, "ephemeralcontainers"),
        lambda: api.patch(gpu, {"metadata": {"labels": {"trust-domain": "other"}}}, "status"),
    ):
        with pytest.raises(ApiError, match=OUTAGE):
            write()
    api.patch(bystander, debugger, "ephemeralcontainers")


@pytest.mark.kube_version
def test_the_reach_follows_the_policy(cluster, api):
    gate = {"match": {"resources": ["habana.ai/*"], "nodeSelectorKeys": ["nvlink-domain"]}}
    rdma = {"networks": ["serving/infer.rail"], "resources": ["vpc.amazonaws.com/efa"]}
    cluster.namespace("lab")
    take_down(
        cluster, policy(gate, {"match": {"allPods": True}}, rdma=rdma, exemptNamespaces=["lab"])
    )
    related = {
        "gate's resource": plain(container=asking("habana.ai/gaudi")),
        "fabric's resource": plain(container=asking("vpc.amazonaws.com/efa")),
        "network": attached("serving/infer.rail"),
        "selector": plain(nodeSelector={"nvlink-domain": "d1"}),
        "affinity": requiring("nvlink-domain"),
    }
    others = {
        "the default's network": RELATED["name"],
        "a dot is no wildcard": attached("infer-rail"),
        "another key": requiring("sku"),
        "exempt": pod("gpu", namespace="lab"),
    }
    assert refused(api, related | others | UNRELATED) == set(related)


@pytest.mark.parametrize(
    ("match", "reached"),
    [
        ({"allPods": True, "namespaces": ["model-*"]}, set(UNRELATED)),
        ({"allPods": True, "namespaces": ["elsewhere"]}, set()),
        ({"nodeSelectorKeys": ["nvlink-domain"]}, {"pinned"}),
    ],
)
@pytest.mark.kube_version
def test_other_pods_that_a_gate_may_match_can_fail_closed_too(cluster, api, match, reached):
    take_down(cluster, policy({"match": match}), webhook={"otherPodsFailurePolicy": "Fail"})
    assert refused(api, UNRELATED) == reached


OWNER = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "1"}
CANDIDATES = {
    "exporter": mounting("/"),
    "GPU": pod("gpu"),
    "GPU in the lab": pod("gpu", namespace="lab"),
    "RDMA": RELATED["RDMA resource"],
    "named gang": pod("gpu", labels={"topogate.io/gang": "ring"}),
    "Job's": merged(pod("gpu", rdma=True), {"metadata": {"ownerReferences": [OWNER]}}),
    "Job's without GPUs": merged(plain(), {"metadata": {"ownerReferences": [OWNER]}}),
}
WARNING = {"mode": "warn", "match": {"gpus": True, "allPods": True}, "harden": True}
IN_LAB = {"matchLabels": {"kubernetes.io/metadata.name": "lab"}}


@pytest.mark.kube_version
def test_an_outage_stops_only_what_an_enforcing_gate_matches_and_gangs(cluster, api):
    cluster.namespace("lab")
    for documents, stopped in (
        (policy(WARNING), set()),
        (policy(WARNING, {"match": {"rdma": True}}), {"exporter", "RDMA", "Job's"}),
        (policy(WARNING, {"match": {"gpus": True, "namespaces": ["l*"]}}), {"GPU in the lab"}),
        (policy({"match": {"gpus": True, "namespaceSelector": IN_LAB}}), {"GPU in the lab"}),
        (policy(WARNING, placement={"routeTo": "topogate"}), {"named gang", "Job's"}),
    ):
        take_down(cluster, documents, webhook={"otherPodsFailurePolicy": "Fail"})
        assert refused(api, CANDIDATES) == stopped
