"""Modes, exceptions, workloads' templates and the audit of running pods, in `topogate check`."""

import pytest

from harness import NAMESPACE, job, node, pod, policy, template
from harness.floor import HOST_NETWORK, asking, container, gpu, host_path
from harness.objects import IMAGE, merged
from harness.verdicts import breaches, check, rules, write_yaml

GPUS = {"resources": ["nvidia.com/gpu"]}
NO_HOST = {"match": GPUS, "require": {"hostNetwork": False}}


def outcome(result):
    """Where the breach of hostNetwork is reported."""
    found = [key for key in ("violations", "audited", "excepted") if result[key]]
    return found + ["warnings" for text in result["warnings"] if "hostNetwork" in text]


@pytest.mark.parametrize(
    ("settings", "of_pod", "of_job"),
    [
        ({}, "violations", "violations"),
        ({"mode": "warn"}, "warnings", "warnings"),
        ({"mode": "audit"}, "audited", "audited"),
        ({"templates": "warn"}, "violations", "warnings"),
        ({"mode": "audit", "templates": "enforce"}, "audited", "audited"),
    ],
)
def test_modes(tmp_path, settings, of_pod, of_job):
    objects = [gpu(hostNetwork=True), job("train", 2, hostNetwork=True)]
    results = check(tmp_path, objects, policy(NO_HOST | settings))
    assert [outcome(result) for result in results] == [[of_pod], [of_job]]


def test_one_gates_mode_or_exception_does_not_soften_another(tmp_path):
    lifted = [{"rules": ["hostNetwork"], "namespaces": [NAMESPACE], "reason": "a trial"}]
    documents = policy(NO_HOST | {"mode": "audit"}, NO_HOST | {"exceptions": lifted}, NO_HOST)
    [result] = check(tmp_path, [gpu(hostNetwork=True)], documents)
    gates = [[f["gate"] for f in result[key]] for key in ("audited", "excepted", "violations")]
    assert gates == [["gate-1"], ["gate-2"], ["gate-3"]]
    assert result["excepted"][0]["reason"] == "a trial"


SIDECAR = "vendor.example.com/sidecar:1"
SIDE = "capabilitiesAllowed spec.containers[1].securityContext"
ADDS, PRIVILEGED = f"{SIDE}.capabilities.add", f"{SIDE}.privileged"
MAIN = "capabilitiesAllowed spec.containers[0].securityContext.privileged"
DEV, ROOT_PATH = (f"rdmaViaNADOrDevicePlugin spec.volumes[{i}].hostPath.path" for i in (0, 1))
ALL = {HOST_NETWORK, ADDS, PRIVILEGED, MAIN, DEV, ROOT_PATH}
RULES = rules(ALL)
HERE = {"namespaces": [NAMESPACE]}


def offender():
    """The sidecar alone mounts /dev, and both containers mount /."""
    dev, root = ({"name": name, "mountPath": f"/{name}"} for name in ("host", "root"))
    main = container("main", privileged=True) | asking("nvidia.com/gpu") | {"volumeMounts": [root]}
    side = container(privileged=True, capabilities={"drop": ["ALL"], "add": ["NET_ADMIN"]})
    side |= {"image": SIDECAR, "volumeMounts": [dev, root]}
    volumes = [*host_path("/dev"), {"name": "root", "hostPath": {"path": "/"}}]
    return gpu(rdma=True, hostNetwork=True, containers=[main, side], volumes=volumes)


def judge_offender(folder, exception):
    require = {"hostNetwork": False, "capabilitiesAllowed": [], "rdmaViaNADOrDevicePlugin": True}
    require["podSecurity"] = "privileged"
    exceptions = [{"rules": RULES, "reason": "needed"} | exception]
    return check(folder, [offender()], policy({"require": require, "exceptions": exceptions}))[0]


@pytest.mark.parametrize(
    ("exception", "lifted"),
    [
        (HERE, ALL),
        ({"namespaces": ["model-*"], "rules": ["hostNetwork"]}, {HOST_NETWORK}),
        ({"namespaces": ["model"]}, set()),
        ({"serviceAccounts": [f"{NAMESPACE}/trainer"]}, ALL),
        ({"serviceAccounts": ["lab/trainer", f"{NAMESPACE}/other"]}, set()),
        ({"images": ["vendor.example.com/*"]}, {ADDS, PRIVILEGED, DEV}),
        ({"images": [SIDECAR, IMAGE]}, ALL),
        ({"images": [SIDECAR], "namespaces": ["lab"]}, set()),
        ({**HERE, "hostPaths": ["/dev"]}, {DEV}),
        ({**HERE, "capabilities": ["cap_net_admin"]}, {ADDS}),
        ({**HERE, "capabilities": ["NET_RAW"]}, set()),
        ({"images": [SIDECAR], "capabilities": ["NET_ADMIN"], "hostPaths": ["/"]}, {ADDS}),
        ({**HERE, "expires": "2999-01-01"}, ALL),
        ({**HERE, "expires": "2020-01-31T12:00:00Z"}, set()),
    ],
)
def test_what_an_exception_lifts(tmp_path, exception, lifted):
    result = judge_offender(tmp_path, exception)
    assert set(breaches(result, "excepted")) == lifted
    assert set(breaches(result)) == ALL - lifted


def test_a_denial_says_that_its_exception_expired(tmp_path):
    result = judge_offender(tmp_path, {**HERE, "expires": "2020-01-31"})
    assert "its exception expired on 2020-01-31" in result["violations"][0]["message"]


WORKLOADS = [
    ("v1", "ReplicationController", "spec.template"),
    ("v1", "PodTemplate", "template"),
    ("batch/v1", "Job", "spec.template"),
    ("batch/v1", "CronJob", "spec.jobTemplate.spec.template"),
    ("apps/v1", "Deployment", "spec.template"),
    ("apps/v1", "StatefulSet", "spec.template"),
    ("apps/v1", "DaemonSet", "spec.template"),
    ("jobset.x-k8s.io/v1alpha2", "JobSet", "spec.replicatedJobs[0].template.spec.template"),
    ("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "spec.leaderWorkerTemplate.workerTemplate"),
    ("kubeflow.org/v1", "PyTorchJob", "spec.pytorchReplicaSpecs.Worker.template"),
    ("kubeflow.org/v2beta1", "MPIJob", "spec.mpiReplicaSpecs.Worker.template"),
    ("ray.io/v1", "RayJob", "spec.rayClusterSpec.workerGroupSpecs[0].template"),
    ("batch.volcano.sh/v1alpha1", "Job", "spec.tasks[0].template"),
]


def workload(api_version, kind, path, value):
    for key in reversed(path.split(".")):
        value = {key[:-3]: [value]} if key.endswith("[0]") else {key: value}
    metadata = {"name": "w", "namespace": NAMESPACE}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **value}


def test_every_workloads_template_is_judged(tmp_path):
    bad = check(tmp_path, [workload(*row, template(hostNetwork=True)) for row in WORKLOADS])
    assert [(result["kind"], breaches(result)) for result in bad] == [
        (kind, [f"hostNetwork {path}.spec.hostNetwork"]) for _, kind, path in WORKLOADS
    ]
    good = check(tmp_path, [workload(*row, template()) for row in WORKLOADS])
    assert [result["allowed"] for result in good] == [True] * len(WORKLOADS)


def test_each_template_of_a_workload_is_matched_by_itself(tmp_path):
    specs = {
        "Launcher": {"template": template(gpus=0, hostNetwork=True)},
        "Master": {"template": template(runtimeClassName=None)},
        "Worker": {"template": template(hostNetwork=True)},
    }
    [result] = check(tmp_path, [workload("kubeflow.org/v1", "PyTorchJob", "spec.roles", specs)])
    assert breaches(result) == [
        "hostNetwork spec.roles.Worker.template.spec.hostNetwork",
        "runtimeClass spec.roles.Master.template.spec.runtimeClassName",
    ]


def keys(**settings):
    return {f"topogate.io/{key.replace('_', '-')}": str(value) for key, value in settings.items()}


def roles(**sizes):
    specs = {
        role: {"replicas": 1, "template": template(labels=keys(gang_size=size))}
        for role, size in sizes.items()
    }
    return workload("kubeflow.org/v1", "PyTorchJob", "spec.pytorchReplicaSpecs", specs)


SEGMENTS = keys(segment_size=4, segment_level="rack")


@pytest.mark.parametrize(
    ("subject", "field", "message"),
    [
        (gpu(labels=keys(gang="g", gang_size=8, rank=7) | SEGMENTS), None, None),
        (job("j", 8, labels=SEGMENTS), None, None),
        (gpu(labels=keys(gang="none", rank="x")), None, None),
        (
            gpu(labels=keys(required_level="row"), annotations=keys(required_level="rack")),
            None,
            None,
        ),
        (gpu(labels=keys(gang_size="four")), "labels[topogate.io/gang-size]", "whole number"),
        (gpu(labels=keys(gang_size=4, rank=4)), "labels[topogate.io/rank]", "from 0 to 3"),
        (gpu(annotations=keys(patience="soon")), "annotations[topogate.io/patience]", "duration"),
        (job("j", 2, annotations=keys(required_level="row")), "required-level]", "unknown level"),
        (gpu(labels=keys(gang_size=6) | SEGMENTS), "segment-size]", "does not divide"),
        (job("j", 6, labels=SEGMENTS), "segment-size]", "does not divide the gang's size of 6"),
        (job("j", 2, labels=keys(rank=0)), "labels[topogate.io/rank]", "rank"),
        (roles(Master=2, Worker=3), "labels[topogate.io/gang-size]", "size"),
    ],
)
def test_a_contradictory_gang_gets_one_message(tmp_path, subject, field, message):
    [result] = check(tmp_path, [subject])
    assert len(result["violations"]) == bool(field)
    for violation in result["violations"]:
        assert violation["rule"] == "gangSettings"
        assert violation["field"].endswith(field)
        assert message in violation["message"]


RUNNING = [
    node("n1", {"nvlink-domain": "d1"}),
    pod("good", nodeName="n1"),
    pod("bad", nodeName="n1", hostNetwork=True),
    pod("far", "lab", hostNetwork=True),
    pod("placed-there", gpus=0, nodeName="n1", hostNetwork=True),
    merged(pod("done", hostNetwork=True), {"status": {"phase": "Succeeded"}}),
]


def test_with_no_file_the_running_pods_are_audited(tmp_path, topogate):
    gate = merged(NO_HOST, {"match": {"nodeSelectorKeys": ["nvlink-domain"]}})
    results = check(tmp_path, None, policy(gate), RUNNING)
    allowed = {result["name"]: result["allowed"] for result in results}
    assert allowed == {"good": True, "bad": False, "far": False, "placed-there": True}
    assert [r["name"] for r in check(tmp_path, None, None, RUNNING, ["-n", "lab"])] == ["far"]

    text = topogate("check", "--cluster", write_yaml(tmp_path / "pods.yaml", RUNNING)).stdout
    assert f"DENIED   Pod {NAMESPACE}/bad\n" in text
    assert text.endswith("4 pods checked, 2 would be denied\n")


def test_an_audit_needs_a_cluster(topogate):
    result = topogate("check", env={})
    assert result.returncode == 2
    assert "--kubeconfig" in result.stderr
