"""A container that an operator adds gets what the floor needs, as no manifest can give it that."""

import base64
import json

import pytest

from harness import pod, policy
from harness.offline import review
from harness.operators import INIT_PYTORCH, JOB_SET, KUBEFLOW
from harness.verdicts import breaches, check

DROP = {"capabilities": {"drop": ["ALL"]}}
GATE = {"match": {"gpus": True}, "require": {"capabilitiesAllowed": []}}
OF_KUBEFLOW = {f"{KUBEFLOW}/job-name": "t"}


def worker(container=INIT_PYTORCH, labels=OF_KUBEFLOW):
    return pod("t-worker-0", labels=labels, initContainers=[container])


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("init-pytorch", f"{KUBEFLOW}/job-name"),
        ("kubectl-delivery", f"{KUBEFLOW}/job-name"),
        ("flux-installer", f"{JOB_SET}/jobset-name"),
        ("autoscaler", "ray.io/cluster"),
        ("ray-job-submitter", "ray.io/cluster"),
        ("ray-history-collector", "ray.io/cluster"),
        ("grove-initc", "grove.io/podclique"),
    ],
)
def test_the_built_in_floor_fills_in_only_an_operators_own(tmp_path, name, label):
    added = {"name": name, "image": "operator"}
    pods = [
        worker(added, {label: "t"}),
        worker(added, {}),
        worker(added | {"name": "mine"}, {label: "t"}),
    ]
    assert [result["allowed"] for result in check(tmp_path, pods)] == [True, False, False]
    assert check(tmp_path, None, cluster=pods[:1])[0]["allowed"]


def test_what_it_says_against_the_floor_and_the_rest_of_the_pod_are_still_denied(tmp_path):
    subject = worker(INIT_PYTORCH | {"securityContext": {"capabilities": {"add": ["NET_RAW"]}}})
    del subject["spec"]["containers"][0]["securityContext"], subject["spec"]["runtimeClassName"]
    gate = GATE | {"require": {"capabilitiesAllowed": [], "runtimeClass": "nvidia"}}
    assert breaches(check(tmp_path, [subject], policy(gate))[0]) == [
        "capabilitiesAllowed spec.containers[0].securityContext.capabilities.drop",
        "capabilitiesAllowed spec.initContainers[0].securityContext.capabilities.add",
        "runtimeClass spec.runtimeClassName",
    ]


RESTRICTED = {"allowPrivilegeEscalation": False, "seccompProfile": {"type": "RuntimeDefault"}}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, DROP),
        ({"require": {"podSecurity": "restricted"}}, DROP | RESTRICTED),
        ({"mode": "warn"}, None),
        ({"require": {"hostNetwork": False}}, None),
    ],
)
def test_mutate_fills_in_what_would_be_denied_and_no_more(offline, settings, expected):
    server = offline.serve(policy=policy(GATE | settings))
    response = server.post("/mutate", review(worker()))[1]["response"]
    steps = json.loads(base64.b64decode(response["patch"])) if "patch" in response else []
    changes = {step["path"]: step["value"] for step in steps if step["path"].startswith("/spec")}
    assert changes == ({"/spec/initContainers/0/securityContext": expected} if expected else {})
