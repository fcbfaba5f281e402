"""What keeps a pod from its node and from others' devices, beyond the cases of harness/floor.py."""

import json
import re

import pytest
import yaml

from harness import NAMESPACE, ROOT, deploy, node, policy
from harness.floor import (
    GKE_INTERFACES,
    HOST_NETWORK,
    HOST_PATH,
    RAIL,
    asking,
    container,
    gpu,
    host_path,
    plain,
    requiring,
    setting,
)
from harness.objects import NETWORKS, merged
from harness.offline import review
from harness.verdicts import breaches, check, in_denial, rules

FLOOR = {"match": {"gpus": True}, "require": {"capabilitiesAllowed": ["IPC_LOCK"]}}
SHIPPED = [*sorted((ROOT / "deploy/policies").glob("*.yaml")), deploy.DEFAULT_POLICY]


def on(preset, *gates):
    return policy(*gates, levels=None, preset=preset)


def found(folder, pods, documents=None, cluster=None):
    return [rules(breaches(result)) for result in check(folder, pods, documents, cluster)]


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_every_shipped_floor_keeps_a_pod_from_its_node(tmp_path, path):
    escaping = gpu(hostPID=True, volumes=host_path("/etc"), **setting("NVIDIA_GDS", "enabled"))
    [result] = check(tmp_path, [escaping], deploy.load(path))
    assert {HOST_PATH, "podSecurity spec.hostPID"} <= set(breaches(result))
    assert "unallocatedDevices" in rules(breaches(result))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, ["podSecurity", "unallocatedDevices"]),
        ({"require": {"podSecurity": "privileged"}}, ["unallocatedDevices"]),
        ({"require": {"unallocatedDevices": True}}, ["podSecurity"]),
        ({"require": {"capabilitiesAllowed": None}}, []),
        ({"rules": ["capabilitiesAllowed"]}, []),
        (
            {"rules": ["capabilitiesAllowed"], "capabilities": ["NET_ADMIN"]},
            ["podSecurity", "unallocatedDevices"],
        ),
        ({"rules": ["rdmaViaNADOrDevicePlugin"], "hostPaths": ["/etc"]}, ["unallocatedDevices"]),
    ],
)
def test_what_capabilities_allowed_brings_with_it(tmp_path, change, expected):
    if "rules" in change:
        change = {"exceptions": [change | {"namespaces": [NAMESPACE], "reason": "a trial"}]}
    subject = gpu(hostNetwork=True, volumes=host_path("/etc"), **setting("NVIDIA_GDS", "enabled"))
    assert found(tmp_path, [subject], policy(merged(FLOOR, change))) == [expected]


def mounting(path, **mount):
    mounts = [{"name": "host", "mountPath": "/host", **mount}]
    return gpu(volumes=host_path(path), container={"volumeMounts": mounts})


@pytest.mark.parametrize(
    ("preset", "path"), [("gke", "/home/kubernetes/bin/nvidia"), ("eks", "/opt/amazon/efa")]
)
def test_a_preset_allows_its_drivers_read_only(tmp_path, preset, path):
    pods = [mounting(path, readOnly=True), mounting(path), mounting(f"{path}/..", readOnly=True)]
    results = check(tmp_path, pods, on(preset, FLOOR))
    assert [breaches(result) for result in results] == [[], [HOST_PATH], [HOST_PATH]]
    assert "set readOnly: true" in results[1]["violations"][0]["message"]
    assert found(tmp_path, pods[:1], on("aks", FLOOR)) == [["podSecurity"]]


def tcpxo(image=None, devices="- path: /dev/nvidia7\n- path: /dev/nvidiactl\n", gpus=8, **mount):
    sidecar = container("tcpxo-daemon", capabilities={"add": ["NET_ADMIN", "NET_BIND_SERVICE"]})
    sidecar["image"] = image or "us-docker.pkg.dev/gce-ai-infra/gpudirect-tcpxo/tcpgpudmarxd-dev:v1"
    sidecar["volumeMounts"] = [{"name": "host", "mountPath": "/hostprocsysfs", **mount}]
    return gpu(
        gpus=gpus,
        annotations={"devices.gke.io/container.tcpxo-daemon": devices},
        initContainers=[sidecar],
        container={"volumeMounts": [{"name": "nics", "mountPath": "/dev/aperture_devices"}]},
        volumes=[
            *host_path("/proc/sys"),
            {"name": "nics", "hostPath": {"path": "/dev/aperture_devices"}},
        ],
    )


def test_tcpxo_runs_on_gke_and_gives_nothing_more(tmp_path):
    sealed = {"readOnly": True, "recursiveReadOnly": "Enabled"}
    cases = [
        (tcpxo(**sealed), []),
        (tcpxo(), ["podSecurity"]),
        (tcpxo(readOnly=True), ["podSecurity"]),
        (tcpxo(image="busybox", **sealed), ["capabilitiesAllowed", "podSecurity"]),
        (tcpxo(gpus=1, **sealed), ["unallocatedDevices"]),
        (tcpxo(devices="- path: /dev/sda", **sealed), ["unallocatedDevices"]),
        (tcpxo(devices="- {path: /dev/nvidia0, major: 8}", **sealed), ["unallocatedDevices"]),
    ]
    assert found(tmp_path, [p for p, _ in cases], on("gke", FLOOR)) == [e for _, e in cases]
    assert found(tmp_path, [tcpxo()], deploy.load(ROOT / "deploy/policies/gke.yaml")) == [[]]


def test_devices_by_a_config_map_or_of_a_larger_node(tmp_path):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"MOFED": "enabled"}}
    settings["metadata"] = {"name": "settings", "namespace": NAMESPACE}
    large = merged(
        node("large", {"size": "16"}), {"status": {"allocatable": {"nvidia.com/gpu": "16"}}}
    )
    pods = [
        gpu(container={"envFrom": [{"prefix": "NVIDIA_", "configMapRef": {"name": name}}]})
        for name in ("settings", "unknown")
    ]
    every = setting("NVIDIA_VISIBLE_DEVICES", "all")
    pods += [gpu(gpus=8, nodeSelector={"size": size}, **every) for size in ("16", "8")]
    expected = [["unallocatedDevices"], []] * 2
    assert found(tmp_path, pods, policy(FLOOR), [settings, large]) == expected


def test_the_annotation_of_gke_attaches_only_there(tmp_path):
    gate = {"require": {"networks": [f"{NAMESPACE}/{RAIL}"]}}
    pods = [gpu(annotations={GKE_INTERFACES: f'[{{"network": "{RAIL}"}}]'})]
    by_resource = policy(gate, rdma={"resources": ["networking.gke.io.networks/*"]})
    assert found(tmp_path, pods, on("gke", gate)) == found(tmp_path, pods, by_resource) == [[]]
    [result] = check(tmp_path, pods, on("eks", gate))
    assert "counts only under a policy for GKE" in result["violations"][0]["message"]


def test_a_gate_guards_its_nodes_whatever_label_selects_them(tmp_path):
    gate = {
        "match": {"rdma": False, "nodeSelectorKeys": ["nvlink-domain"]},
        "require": {"hostNetwork": False},
    }
    cluster = [
        node("a", {"nvlink-domain": "d1", "sku": "h100", "os": "linux"}),
        node("b", {"sku": "l4", "os": "linux"}),
    ]
    cases = [
        (gpu(nodeSelector={"sku": "h100"}), True),
        (gpu(affinity=requiring(("sku", "NotIn", "l4"))), True),
        (gpu(), True),
        (gpu(nodeSelector={"sku": "not yet there"}), True),
        (gpu(nodeSelector={"sku": "l4"}), False),
        (
            gpu(nodeSelector={"sku": "new"}, affinity=requiring(("nvlink-domain", "DoesNotExist"))),
            False,
        ),
        (plain(nodeSelector={"sku": "h100"}), True),
        (plain(nodeSelector={"os": "linux"}), False),
        (plain(), False),
    ]
    pods = [merged(subject, {"spec": {"hostNetwork": True}}) for subject, _ in cases]
    results = check(tmp_path, pods, policy(gate), cluster)
    assert [breaches(r) == [HOST_NETWORK] for r in results] == [matched for _, matched in cases]


def test_a_pod_may_not_name_a_failed_node_or_that_of_another_trust_domain(tmp_path):
    domain = {"name": "prod", "namespaces": ["prod"], "nodeSelector": {"pool": "prod"}}
    signals = [{"label": key, "value": "bad", "health": "failed"} for key in ("rare", "common")]
    documents = policy(
        {"match": {"gpus": True}}, trustDomains=[domain], health={"signals": signals}
    )
    cluster = [
        node("failed", {"topogate.io/health": "failed"}),
        node("signalled", {"rare": "bad", "common": "bad"}),
        node("degraded", {"topogate.io/health": "degraded", "common": "bad"}),
        node("theirs", {"pool": "prod", "common": "bad"}),
    ]
    expected = [["nodeHealth"], ["nodeHealth"], [], ["trustDomains"]]
    for asks in (asking("nvidia.com/gpu"), asking("nvidia.com/mig-1g.10gb"), asking("rdma/hca")):
        pods = [plain(container=asks, nodeName=n["metadata"]["name"]) for n in cluster]
        assert found(tmp_path, pods, documents, cluster) == expected
    agent = plain(volumes=host_path("/"), nodeName="failed")
    assert found(tmp_path, [agent], documents, cluster) == [[]]


AGENT = merged(
    plain(hostPID=True),
    {
        "metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "agent"}]},
        "spec": {
            "containers": [
                container(privileged=True) | setting("NVIDIA_MOFED", "enabled")["container"]
            ]
        },
    },
)
MESHED = gpu(
    initContainers=[container("istio-init", capabilities={"add": ["NET_ADMIN", "NET_RAW"]})]
)


@pytest.mark.parametrize(
    "subject",
    [AGENT, MESHED, plain(volumes=host_path("/"), hostNetwork=True, runtimeClassName=None)],
    ids=["DaemonSet", "sidecar", "exporter"],
)
def test_each_gate_names_the_exception_that_lets_it_in(tmp_path, subject):
    documents = deploy.load(ROOT / "deploy/policies/floor.yaml")
    documents += policy(merged(FLOOR, {"require": {"podSecurity": "baseline"}}))[1:]
    [result] = check(tmp_path, [subject], documents)
    assert len({violation["gate"] for violation in result["violations"]}) > 1
    gates = {document["metadata"]["name"]: document["spec"] for document in documents}
    for violation in result["violations"]:
        for text in re.findall(r"this gate's exceptions: (.*)", violation["message"]):
            gates[violation["gate"]].setdefault("exceptions", []).append(yaml.safe_load(text))
    assert found(tmp_path, [subject], documents) == [[]]
    assert found(tmp_path, [gpu(namespace="lab", hostPID=True)], documents) == [["podSecurity"]]


def test_a_workload_is_offered_no_exception_and_root_is_told_what_it_loses(tmp_path):
    keeps = {"securityContext": {"capabilities": None}}
    pods = [
        gpu(volumes=host_path("/"), container=keeps),
        gpu(container=keeps, securityContext={"runAsUser": 1}),
    ]
    root, user = (str(result["violations"]) for result in check(tmp_path, pods))
    assert "exceptions" not in root
    assert ("Root then cannot" in root, "Root then cannot" in user) == (True, False)


@pytest.mark.parametrize(
    "value",
    ['{"a":' * 150 + '"]"' + "}" * 150, "[" * 5000 + "]" * 5000, '{"a\\"": 1, "a\\"": 2}'],
    ids=["deep", "deeper than the parser goes", "a key twice"],
)
def test_a_review_with_a_uid_gets_a_verdict(offline, value):
    server = offline.serve()

    def verdict(subject, key="managedFields"):
        body = json.dumps(review(merged(subject, {"metadata": {key: [{"fieldsV1": "HERE"}]}})))
        status, reply = server.post("/admit", body.replace('"HERE"', value))
        assert (status, reply["response"]["uid"]) == (200, "review")
        return reply["response"]

    assert verdict(gpu())["allowed"]
    assert in_denial(verdict(gpu(hostNetwork=True))["status"]["message"]) == [HOST_NETWORK]
    assert verdict(gpu(), "other")["status"]["code"] == 400


def test_so_does_one_with_more_values_than_the_limit(offline):
    server = offline.serve()
    body = review(gpu(container={"args": [""] * 1_100_000}))
    (status, admitted), (_, mutated) = (server.post(path, body) for path in ("/admit", "/mutate"))
    assert (status, admitted["response"]["allowed"]) == (200, False)
    assert "more values than the limit" in admitted["response"]["status"]["message"]
    assert mutated["response"] == {"uid": "review", "allowed": True}


def test_only_ib_kubernetes_may_add_a_guid(offline):
    server = offline.serve()
    entry = f'[{{"name": "{RAIL}", "infiniband-guid": "02:00:00:00:00:00:00:01"}}]'
    update = review(gpu(rdma=True, annotations={NETWORKS: entry}), "UPDATE", gpu(rdma=True))
    for namespace, allowed in (("kube-system", True), (NAMESPACE, False)):
        user = {"username": f"system:serviceaccount:{namespace}:ib-kubernetes"}
        _, reply = server.post("/admit", merged(update, {"request": {"userInfo": user}}))
        assert reply["response"]["allowed"] == allowed


def test_the_reported_pods_are_denied(topogate, shared):
    names = ["host-escape", "gpus-by-variable", "mofed", "gke-annotation"]
    run = topogate("check", *(shared / f"cases/floor/{name}.yaml" for name in names))
    assert "8 checked, 8 denied" in run.stdout
