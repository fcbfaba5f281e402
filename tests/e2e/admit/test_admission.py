"""The webhook under the real API server, with the chart's registration and rights."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import (
    NAMESPACE,
    ROOT,
    ApiError,
    definition,
    deploy,
    fleet,
    gang,
    job,
    node,
    pod,
    policy,
    template,
    wait_until,
)
from harness.floor import CASES, HOST_NETWORK, NO_SKU, RAIL, container, gpu, plain
from harness.lag import Lag
from harness.objects import NETWORKS, merged
from harness.offline import review
from harness.registry import Registries
from harness.verdicts import check, denied, rules

POLICIES = ROOT / "deploy/policies"
NO_HOST = {"match": {"resources": ["nvidia.com/gpu"]}, "require": {"hostNetwork": False}}
EVIDENCE_KINDS = [
    definition("k8s.cni.cncf.io", "v1beta1", "MultiNetworkPolicy", "multi-networkpolicies"),
    definition("storage.cnrm.cloud.google.com", "v1beta1", "StorageBucket"),
]


def guard(cluster, documents=None, **options):
    server = cluster.topogate(documents, **options)
    cluster.webhook(server)
    return server


def trial(api, obj):
    return denied(lambda: api.create(obj, dryRun="All"))


def define(api, definitions):
    for kind in api.create_all(definitions):
        api.path(kind["spec"]["names"]["kind"])


@pytest.mark.main
@pytest.mark.kube_version
def test_the_floor_is_what_check_says(cluster, api):
    runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc"}
    api.create(runtime | {"metadata": {"name": "runc"}})
    for namespace in {subject["metadata"]["namespace"] for subject, _ in CASES.values()}:
        cluster.namespace(namespace)
    guard(cluster)
    found = {name: trial(api, subject) for name, (subject, _) in CASES.items()}
    assert found == {name: sorted(expected) for name, (_, expected) in CASES.items()}


@pytest.mark.main
@pytest.mark.kube_version
def test_no_write_to_an_existing_pod_gets_past_the_floor(cluster, api):
    held = {"metadata": {"finalizers": ["example.com/hold"]}}
    legacy = api.create(merged(pod("legacy", hostNetwork=True), held))
    bystander = api.create(pod("bystander", gpus=0, hostNetwork=True))
    fit = api.create(pod("fit", nodeSelector={"sku": "h100"}))
    guard(cluster)

    def join(subject):
        metadata = {"name": subject["metadata"]["name"], "annotations": {NETWORKS: RAIL}}
        binding = {"metadata": metadata, "target": {"name": "n1"}}
        bindings = f"/api/v1/namespaces/{NAMESPACE}/bindings"
        return [
            denied(lambda: api.patch(subject, {"metadata": metadata}, dryRun="All")),
            denied(lambda: api.patch(subject, {"metadata": metadata}, "status", dryRun="All")),
            denied(lambda: api.post(subject, "binding", binding, dryRun="All")),
            denied(lambda: api.request("POST", bindings, binding, dryRun="All")),
        ]

    def debug(**security):
        patch = {"spec": {"ephemeralContainers": [container(**security)]}}
        return denied(lambda: api.patch(legacy, patch, "ephemeralcontainers"))

    assert join(legacy) == join(bystander) == [[HOST_NETWORK, NO_SKU]] * 4
    assert join(fit) == [[]] * 4
    assert rules(debug(privileged=True)) == ["capabilitiesAllowed"]
    assert debug() == []

    api.patch(legacy, {"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}})
    api.post(legacy, "binding", {"metadata": {"name": "legacy"}, "target": {"name": "n1"}})
    cluster.kubelet.run(api.get("Pod", "legacy"))
    api.delete(legacy)
    api.patch(legacy, {"metadata": {"finalizers": None}})
    wait_until(lambda: api.get("Pod", "legacy") is None)


@pytest.mark.kube_version
def test_a_bad_workload_fails_at_once(cluster, api):
    define(
        api,
        [
            definition("jobset.x-k8s.io", "v1alpha2", "JobSet"),
            definition("kubeflow.org", "v1", "PyTorchJob"),
        ],
    )
    old = api.create(job("old", 1, hostNetwork=True, spec={"suspend": True}))
    guard(cluster)

    def workloads(**options):
        batch = {"template": template(**options)}
        app = {"template": template(labels={"a": "b"}, restartPolicy="Always", **options)}
        app["selector"] = {"matchLabels": {"a": "b"}}
        for version, kind, spec in [
            ("batch/v1", "CronJob", {"schedule": "@daily", "jobTemplate": {"spec": batch}}),
            ("apps/v1", "Deployment", app),
            ("apps/v1", "StatefulSet", app),
            (
                "jobset.x-k8s.io/v1alpha2",
                "JobSet",
                {"replicatedJobs": [{"template": {"spec": batch}}]},
            ),
            ("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": {"Worker": batch}}),
        ]:
            yield {"apiVersion": version, "kind": kind, "metadata": {"name": "w"}, "spec": spec}

    assert [rules(trial(api, w)) for w in workloads(hostNetwork=True)] == [["hostNetwork"]] * 5
    assert [trial(api, w) for w in workloads()] == [[]] * 5

    bad = job("bad", 2, hostNetwork=True, runtimeClassName=None)
    applied = cluster.kubectl("apply", "-f", "-", stdin=json.dumps(bad))
    assert applied.returncode == 1
    assert "2 breaches of policy" in applied.stderr
    assert "spec.template.spec.hostNetwork: " in applied.stderr
    assert "set runtimeClassName: nvidia" in applied.stderr

    segments = {"topogate.io/segment-size": "4", "topogate.io/segment-level": "rack"}
    with pytest.raises(ApiError, match="4 does not divide the gang's size of 6"):
        api.create(job("uneven", 6, annotations=segments))

    api.patch(old, {"spec": {"parallelism": 0}})
    assert any("hostNetwork" in warning for warning in api.warnings)


def test_a_rollout_from_audit_to_enforce(cluster, api, topogate, tmp_path):
    server = guard(cluster, policy(NO_HOST | {"mode": "audit"}))
    api.create(pod("early", hostNetwork=True))
    api.create(pod("good"))
    assert server.records(msg="allowed in breach", name="early", rules="hostNetwork")

    def warned():
        assert trial(api, gpu(hostNetwork=True)) == []
        return any("remove hostNetwork" in warning for warning in api.warnings)

    assert not warned()
    server.write_policy(policy(NO_HOST | {"mode": "warn"}))
    wait_until(warned)

    account = f"{NAMESPACE}/weight-writer"
    lifted = {"rules": ["hostNetwork"], "serviceAccounts": [account], "reason": "migrating"}
    (tmp_path / "next.yaml").write_text(
        yaml.safe_dump_all(policy(NO_HOST | {"exceptions": [lifted]}))
    )
    cluster.grant("list", "configmaps")
    audit = topogate(
        "check", "--policy", tmp_path / "next.yaml", "--kubeconfig", cluster.kubeconfig
    )
    assert (audit.returncode, audit.stderr) == (1, f"topogate: policy: {tmp_path}/next.yaml\n")
    assert f"DENIED   Pod {NAMESPACE}/early" in audit.stdout
    assert "2 pods checked, 1 would be denied" in audit.stdout

    server.write_policy((tmp_path / "next.yaml").read_text())
    wait_until(lambda: trial(api, gpu(hostNetwork=True)) == [HOST_NETWORK])
    assert trial(api, gpu(hostNetwork=True, serviceAccountName="weight-writer")) == []


@pytest.mark.main
def test_the_full_gate_follows_its_evidence_even_ahead_of_the_watches(cluster, api, tmp_path):
    define(api, EVIDENCE_KINDS)
    documents = deploy.load(POLICIES / "full.yaml")
    *evidence, example = deploy.load(POLICIES / "examples/full-job.yaml")
    spec = example["spec"]["template"]["spec"]
    needs = {
        "ServiceAccount": "workloadIdentity",
        "NetworkPolicy": "networkPolicy",
        "MultiNetworkPolicy": "trainFabricNetPolIsolation",
        "StorageBucket": "weightBucketPublicAccess",
        "StorageClass": "cmek",
    }
    with Registries(tmp_path) as lab, Lag(cluster) as lag:
        documents[0]["spec"]["images"] = lab.section()
        spec["containers"][0]["image"] = f"{lab.open}/{lab.sign(lab.push())}"
        server = guard(cluster, documents, flags=lag.flags)

        lag.held = True
        missing = set(needs.values())
        for obj in evidence:
            assert set(rules(trial(api, example))) == missing
            api.apply(obj)
            missing.remove(needs[obj["kind"]])
        api.create(example)
        assert not api.warnings
        wait_until(lambda: len(cluster.pods("train")) == 4)

        def admitted_from_the_caches():
            before = server.metric("topogate_evidence_requests_total")
            assert trial(api, merged(example, {"metadata": {"name": "again"}})) == []
            return server.metric("topogate_evidence_requests_total") == before

        assert not admitted_from_the_caches()
        lag.held = False
        wait_until(admitted_from_the_caches)

        live = ["--kubeconfig", cluster.kubeconfig]
        assert check(tmp_path, [example], documents, flags=live)[0]["allowed"]

        member = cluster.pods("train")[0]
        unlabel = {"metadata": {"labels": {"trust-domain": None}}}
        assert "networkPolicy" in rules(denied(lambda: api.patch(member, unlabel, "status")))

        api.delete_all(evidence)
        again = merged(example, {"metadata": {"name": "again"}})
        wait_until(lambda: set(rules(trial(api, again))) == set(needs.values()))


@pytest.mark.kube_version
def test_only_the_evidence_that_the_policy_needs_is_watched(cluster, api):
    evidence = {"networkpolicies", "serviceaccounts", "storagebuckets", "buckets"}
    with Lag(cluster) as lag:
        server = cluster.topogate(policy(NO_HOST), flags=lag.flags)
        wait_until(lambda: {"nodes", "pods"} <= lag.watched)
        server.write_policy(policy(NO_HOST | {"require": {"workloadIdentity": True}}))
        wait_until(lambda: "serviceaccounts" in lag.watched)
        assert lag.watched & evidence == {"serviceaccounts"}


def test_evidence_that_may_not_be_read_is_a_denial_that_says_so(cluster, api):
    api.create(deploy.load(POLICIES / "examples/full-job.yaml")[1])
    running = api.create(pod("running", labels={"trust-domain": "train-prod"}))
    role = api.get("ClusterRole", "topogate")
    role["rules"] = [rule for rule in role["rules"] if "networkpolicies" not in rule["resources"]]
    api.replace(role)
    right = {"verb": "list", "group": "networking.k8s.io", "resource": "networkpolicies"}
    wait_until(lambda: not cluster.plane.allows(cluster.token, **right))
    guard(cluster, policy(NO_HOST | {"require": {"networkPolicy": "deny-by-default"}}))
    with pytest.raises(ApiError, match="networkpolicies.* is forbidden"):
        api.create(gpu(labels={"trust-domain": "train-prod"}))
    unlabel = {"metadata": {"labels": None}}
    assert rules(denied(lambda: api.patch(running, unlabel))) == ["networkPolicy"]


@pytest.mark.main
def test_a_stalled_api_server_holds_up_only_denials_and_not_past_their_deadline(cluster, api):
    api.create(deploy.load(POLICIES / "examples/full-job.yaml")[1])
    server = cluster.topogate(policy(NO_HOST | {"require": {"networkPolicy": "deny-by-default"}}))

    def answer(subject):
        return server.post("/admit?timeout=2s", review(subject))[1]["response"]

    with ThreadPoolExecutor(24) as pool:
        assert not any(response["allowed"] for response in pool.map(answer, [gpu()] * 100))
        cluster.plane.apiserver.pause()
        try:
            waiting = pool.map(answer, [gpu()] * 24)
            assert answer(gpu(labels={"trust-domain": "train-prod"}))["allowed"]
            for response in waiting:
                assert "did not give the latest networkpolicies" in response["status"]["message"]
        finally:
            cluster.plane.apiserver.resume()


def test_trust_domains_and_named_nodes(cluster, api):
    cluster.namespace("model-serving")
    fabric = deploy.load(POLICIES / "full.yaml")[0]
    gate = merged(NO_HOST, {"match": {"nodeSelectorKeys": ["nvlink-domain"]}})
    with Lag(cluster) as lag:
        guard(cluster, [fabric, policy(gate)[1]], flags=lag.flags)
        lag.held = True
        api.create(node("train", {"pool": "train-exclusive", "nvlink-domain": "d1"}))
        api.create(node("common"))
        trainer, server = ({"trust-domain": name} for name in ("train-prod", "serve-prod"))
        assert trial(api, gpu(rdma=True, labels=trainer, nodeName="train")) == []
        for intruder in (
            gpu(rdma=True),
            gpu(rdma=True, labels=server, namespace="model-serving"),
            gpu(rdma=True, labels=trainer, namespace="model-serving"),
            gpu(labels=trainer, annotations={NETWORKS: f"{RAIL},model-serving/rdma-serve-rail"}),
            plain(nodeName="train"),
        ):
            assert rules(trial(api, intruder)) == ["trustDomains"]
        assert trial(api, plain(nodeName="common", hostNetwork=True)) == []


@pytest.mark.needs_1_34
def test_the_gates_see_device_claims(cluster, api):
    def claiming(name, device_class=None):
        if device_class:
            request = {"name": "device", "exactly": {"deviceClassName": device_class}}
            claim = {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate"}
            claim["spec"] = {"spec": {"devices": {"requests": [request]}}}
            api.create(claim | {"metadata": {"name": name}})
        claims = [{"name": "device", "resourceClaimTemplateName": name}]
        return plain(hostNetwork=True, resourceClaims=claims)

    on_fabric = {"require": {"nodeSelectorKeys": ["sku"]}}
    with Lag(cluster) as lag:
        documents = policy(NO_HOST, on_fabric, rdma={"deviceClasses": ["rdma.example.com"]})
        guard(cluster, documents, flags=lag.flags)
        lag.held = True
        assert trial(api, claiming("gpu", "gpu.nvidia.com")) == [HOST_NETWORK]
        assert trial(api, claiming("nic", "rdma.example.com")) == [HOST_NETWORK, NO_SKU]
        assert trial(api, claiming("fpga", "fpga.example.com")) == []
        with pytest.raises(ApiError, match="ResourceClaimTemplate that is not known"):
            api.create(claiming("absent"))


def test_the_gke_example_is_admitted_and_routed(cluster, api):
    guard(cluster, POLICIES / "gke.yaml")
    api.create(deploy.load(POLICIES / "examples/gke-job.yaml")[0])
    wait_until(lambda: len(cluster.pods("train")) == 2)
    assert {p["spec"]["schedulerName"] for p in cluster.pods("train")} == {"topogate-scheduler"}


@pytest.mark.main
@pytest.mark.kube_version
def test_mutated_gangs_are_placed_by_the_second_scheduler(cluster, api):
    api.create_all(fleet(blocks=1, racks=2, nodes=3))
    server = guard(cluster, policy(placement={"routeTo": "gpus", "schedulingGate": True}))
    cluster.scheduler(server, "gpus")
    first, second = gang("pair", 2)
    queued = merged(first, {"spec": {"schedulingGates": [{"name": "example.com/queue"}]}})
    gates = api.create(queued, dryRun="All")["spec"]["schedulingGates"]
    assert [gate["name"] for gate in gates] == ["example.com/queue", "topogate.io/gang"]
    assert api.create(plain())["spec"]["schedulerName"] == "default-scheduler"

    api.create_all([first, second, job("train", 3), pod("lone")])
    for name, count in [("pair", 2), ("train", 3), ("lone", 1)]:
        assert {p["spec"]["schedulerName"] for p in cluster.wait_bound(name, count)} == {"gpus"}
    assert server.metric("topogate_mutations_total", change="gate") >= 6
