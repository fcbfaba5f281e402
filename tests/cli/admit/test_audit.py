"""The audit of running pods is short enough to read."""

import pytest

from harness import NAMESPACE, pod, policy
from harness.objects import merged
from harness.verdicts import check, write_yaml


def owned(name, kind, owner, **options):
    reference = {"kind": kind, "name": owner, "controller": True}
    return merged(pod(name, **options), {"metadata": {"ownerReferences": [reference]}})


def test_each_workload_is_listed_once(topogate, tmp_path):
    pods = [owned(f"agent-{i}", "DaemonSet", "agent", hostNetwork=True) for i in range(43)]
    for revision, on_host in (("6d4f", True), ("77c9", False)):
        options = {"hostNetwork": on_host, "labels": {"pod-template-hash": revision}}
        pods += [owned(f"{revision}-{i}", "ReplicaSet", f"web-{revision}", **options) for i in "ab"]
    pods += [owned("fine-0", "Job", "fine"), pod("bare", hostNetwork=True)]
    run = topogate("check", "--cluster", write_yaml(tmp_path / "pods.yaml", pods))
    lines = [line for line in run.stdout.splitlines() if "warning:" not in line]
    assert [line for line in lines if line.startswith("DENIED")] == [
        f"DENIED   DaemonSet {NAMESPACE}/agent (43 pods)",
        f"DENIED   Deployment {NAMESPACE}/web (4 pods)",
        f"DENIED   Pod {NAMESPACE}/bare",
    ]
    assert lines[1].endswith("[gpu-floor: hostNetwork]")
    assert lines[3].endswith("[gpu-floor: hostNetwork] (in 2 of 4 pods)")
    assert lines[-1] == "49 pods checked, 46 would be denied"
    assert len(run.stdout.splitlines()) < 15

    results = check(tmp_path, None, cluster=pods)
    assert len(results) == 49
    assert results[0]["workload"] == f"DaemonSet {NAMESPACE}/agent"


@pytest.mark.parametrize("mode", ["audit", "warn", "enforce"])
def test_it_counts_what_enforcing_would_deny(topogate, tmp_path, mode):
    gate = {"mode": mode, "match": {"gpus": True}, "require": {"hostNetwork": False}}
    flags = ["--policy", write_yaml(tmp_path / "policy.yaml", policy(gate))]
    pods = write_yaml(tmp_path / "pods.yaml", [pod("good"), pod("bad", hostNetwork=True)])
    audit = topogate("check", *flags, "--cluster", pods)
    assert audit.returncode == 1
    assert audit.stdout.endswith("2 pods checked, 1 would be denied\n")
    assert ("as if every gate" in audit.stderr) == (mode != "enforce")

    files = topogate("check", *flags, pods)
    softer = (0, "2 checked, 0 denied; 1 would be denied if every gate enforced")
    expected = (1, "2 checked, 1 denied") if mode == "enforce" else softer
    assert (files.returncode, files.stdout.splitlines()[-1]) == expected


@pytest.mark.parametrize(("action", "count"), [("deny", 1), ("warn", 0)])
def test_a_slowdown_counts_only_if_enforcing_would_deny_it(tmp_path, action, count):
    gate = {"mode": "warn", "match": {"gpus": True}, "slowdowns": {"ncclDisabled": action}}
    slow = pod("slow", rdma=True, container={"env": [{"name": "NCCL_IB_DISABLE", "value": "1"}]})
    assert len(check(tmp_path, None, policy(gate), [slow])[0]["violations"]) == count
