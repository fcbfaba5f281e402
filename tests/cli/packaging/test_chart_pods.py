"""The values that shape the chart's own pods."""

import subprocess

import pytest

from harness import deploy, tool

NAME = "app.kubernetes.io/name"
DEPLOYMENTS = ("topogate", "topogate-scheduler")


def pods(scheduler=None, **values):
    scheduler = {"enabled": True, **(scheduler or {})}
    objects = deploy.render(scheduler=scheduler, nodeAgent={"enabled": True}, **values)
    workloads = [o for o in objects if o["kind"] in ("Deployment", "DaemonSet")]
    return {o["metadata"]["name"]: o["spec"]["template"] for o in workloads}


def test_labels_and_annotations_reach_every_pod_and_displace_none_of_the_charts():
    annotations = {"example.com/note": 'a: "b"\n#c', "checksum/config": "mine"}
    found = pods(podLabels={"team": "007", NAME: "mine"}, podAnnotations=annotations)
    assert len(found) == 3
    for name, pod in found.items():
        assert pod["metadata"]["labels"] == {"team": "007", NAME: name}
        assert pod["metadata"]["annotations"]["example.com/note"] == annotations["example.com/note"]
    assert found["topogate-scheduler"]["metadata"]["annotations"]["checksum/config"] != "mine"


def test_an_affinity_replaces_only_its_own_kind():
    term = {"matchExpressions": [{"key": "pool", "operator": "In", "values": ["system"]}]}
    nodes = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    usual, added = pods(), pods(affinity={"nodeAffinity": nodes})
    replaced = pods(affinity={"podAntiAffinity": {}})
    for name in DEPLOYMENTS:
        own = usual[name]["spec"]["affinity"]
        assert added[name]["spec"]["affinity"] == {"nodeAffinity": nodes, **own}
        assert replaced[name]["spec"]["affinity"] == {"podAntiAffinity": {}} != own


def test_a_spread_constraint_selects_each_deployments_own_pods():
    bare = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    whole = {**bare, "labelSelector": {"matchLabels": {"team": "x"}}}
    found = pods(topologySpreadConstraints=[bare, whole])
    for name in DEPLOYMENTS:
        own = {**bare, "labelSelector": {"matchLabels": {NAME: name}}}
        assert found[name]["spec"]["topologySpreadConstraints"] == [own, whole]


@pytest.mark.parametrize("gate", ["DRADeviceTaints", "NoSuchGate"])
def test_the_real_scheduler_reads_its_gates_and_arguments(gate):
    values = {"featureGates": {gate: False, "AllAlpha": False}, "extraArgs": ["--secure-port=0"]}
    arguments = pods(values)["topogate-scheduler"]["spec"]["containers"][0]["args"]
    assert arguments[-1] == "--secure-port=0"
    result = subprocess.run(
        [tool("kube-scheduler"), *arguments], capture_output=True, text=True, check=False
    )
    # With every argument accepted, it gets as far as its configuration, which is not here.
    cause = "unrecognized feature gate: NoSuchGate" if gate == "NoSuchGate" else "config.yaml"
    assert cause in result.stderr


def test_without_a_cluster_no_key_is_made_unless_that_is_asked_for():
    def kinds(**values):
        objects = deploy.render(scheduler={"enabled": True}, **values)
        return {o.get("type", o["kind"]) for o in objects} & {"kubernetes.io/tls", "Certificate"}

    assert kinds() == {"Certificate"}
    assert kinds(certificates={"source": "chart"}) == {"kubernetes.io/tls"}


def test_aks_is_told_to_leave_both_webhook_configurations_alone():
    objects = deploy.render(placement={"routeTo": "gpus"}, certificates={"source": "chart"})
    hooks = [o for o in objects if o["kind"].endswith("WebhookConfiguration")]
    notes = [hook["metadata"]["annotations"] for hook in hooks]
    assert notes == [{"admissions.enforcer/disabled": "true"}] * 2
