"""Admission warns of a workload that no way of stopping would spare, and of no other."""

import json

import pytest
import yaml

from harness import job, policy, template

IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FAIL = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}
KUEUE = {"kueue.x-k8s.io/queue-name": "q"}


def made(version, kind, spec, labels=None):
    metadata = {"name": "w", "labels": labels or {}}
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def job_spec(*rules):
    return job("w", 8, spec={"podFailurePolicy": {"rules": list(rules)}} if rules else {})["spec"]


def job_set(*specs):
    jobs = [{"name": f"j{i}", "template": {"spec": spec}} for i, spec in enumerate(specs)]
    return made("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": jobs})


def ray_job(**spec):
    workers = [{"groupName": "gpu", "replicas": 1, "template": template(gpus=8)}]
    return made("ray.io/v1", "RayJob", {"rayClusterSpec": {"workerGroupSpecs": workers}, **spec})


def torch(labels=None):
    spec = {"pytorchReplicaSpecs": {"Worker": {"template": template(gpus=8)}}}
    return made("kubeflow.org/v1", "PyTorchJob", spec, labels)


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (made("batch/v1", "Job", job_spec(IGNORE, FAIL)), None),
        (made("batch/v1", "Job", job_spec(FAIL, IGNORE)), "put first a rule"),
        (made("batch/v1", "Job", job_spec(), KUEUE), "backoffLimit of 6"),
        (made("batch/v1", "Job", job_spec(IGNORE), KUEUE), None),
        (made("batch/v1", "CronJob", {"jobTemplate": {"spec": job_spec(FAIL)}}), "put first"),
        (job_set(job_spec(IGNORE, FAIL), job_spec(IGNORE)), None),
        (job_set(job_spec(IGNORE, FAIL), job_spec()), "backoffLimit of 6"),
        (job_set(job_spec(FAIL), job_spec(FAIL)), "put first a rule"),
        (ray_job(shutdownAfterJobFinishes=True), None),
        (ray_job(shutdownAfterJobFinishes=True, submissionMode="InteractiveMode"), "Interactive"),
        (ray_job(), "shutdownAfterJobFinishes"),
        (torch(), None),
        (torch(KUEUE), "Kueue manages"),
    ],
)
def test_the_warning_names_the_cause(tmp_path, topogate, manifest, cause):
    documents = policy({"match": {"gpus": True}}, placement={"preemption": True, "requeue": True})
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump_all(documents))
    (tmp_path / "w.json").write_text(json.dumps(manifest))
    result = topogate("check", "--policy", tmp_path / "policy.yaml", tmp_path / "w.json")
    assert result.returncode == 0, result.stdout + result.stderr
    warnings = [line for line in result.stdout.splitlines() if "for good" in line]
    assert [cause in line for line in warnings] == ([True] if cause else []), result.stdout
