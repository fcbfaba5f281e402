"""Slowdowns under the real API server."""

import json

import pytest

from harness import ROOT, ApiError, job, node, pod, policy, wait_until

FROM_MAP = {"envFrom": [{"configMapRef": {"name": "nccl"}}]}


def settings(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "nccl"}, "data": data}


@pytest.mark.main
def test_warnings_reach_kubectl_and_can_be_raised_to_denials(cluster, api, topogate):
    gate = {"match": {"resources": ["nvidia.com/gpu"]}, "slowdowns": {"ncclDisabled": "deny"}}
    for verb in ("get", "list", "watch"):
        cluster.grant(verb, "configmaps")
    server = cluster.topogate(policy(gate), flags=["--config-map-namespace=*"])
    cluster.webhook(server)

    # The ConfigMap comes a moment before its Job, as from one file.
    objects = [settings(NCCL_IB_HCA="mlx5_1"), job("train", 2, gpus=6, container=FROM_MAP)]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    applied = cluster.kubectl("apply", "-n", "model-training", "-f", "-", stdin=text)
    assert applied.returncode == 0, applied.stderr
    warnings = [line for line in applied.stderr.splitlines() if line.startswith("Warning: ")]
    assert [w.rpartition(" ")[2] for w in warnings] == ["gpuCount]", "ncclHca]", "sharedMemory]"]
    assert 'NCCL_IB_HCA="mlx5_1" (from the ConfigMap nccl) matches by prefix' in warnings[1]
    wait_until(lambda: len(cluster.pods("train")) == 2, "the Job's pods")

    def refusal(**options):
        try:
            api.create(pod("probe", rdma=True, container=FROM_MAP, **options), dryRun="All")
        except ApiError as error:
            return error.message
        return ""

    api.replace(settings(NCCL_IB_DISABLE="1"))
    assert "remove it [gate-1: ncclDisabled]" in wait_until(refusal, "the denial")
    # A denial is checked against the API server, so the fix counts at once.
    api.replace(settings(NCCL_IB_HCA="=mlx5_1"))
    assert refusal() == ""

    api.create(node("pairs", {"topogate.io/nvlink-group-size": "2"}))
    wait_until(lambda: not refusal(gpus=6) and "gpuCount" not in str(api.warnings), "6 to suit")

    def check(kubeconfig):
        manifest = json.dumps(job("next", 2, gpus=6, container=FROM_MAP))
        flags = ["--kubeconfig", kubeconfig, "--policy", ROOT / "deploy/policies/floor.yaml"]
        result = topogate("check", "-", *flags, stdin=manifest)
        assert result.returncode == 0, result.stderr
        return result

    api.replace(settings(NCCL_IB_HCA="mlx5"))
    full = check(cluster.plane.kubeconfig).stdout
    assert "ncclHca" in full and "gpuCount" not in full

    # Someone who may list neither nodes nor ConfigMaps still gets a verdict.
    token = cluster.plane.token("trainer", "model-training")
    blind = check(cluster.plane.write_kubeconfig("trainer", token))
    assert "ncclHca" not in blind.stdout and "gpuCount" in blind.stdout
    assert "configmaps" in blind.stderr
