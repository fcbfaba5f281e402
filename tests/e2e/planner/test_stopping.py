"""Each way of stopping a Job, judged by the real Job controller."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, fleet, job, policy, stays, wait_until
from harness.api import ApiError
from harness.gangs import SUSPENDED, annotation, assert_unharmed, priority_class, racks, wait_event
from harness.objects import NAMESPACE
from harness.tools import tool

IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FAIL_ON_ANY_EXIT = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}


def install(cluster, **placement):
    cluster.allow_requeue()
    cluster.grant("create", "pods/eviction")
    return cluster.install(policy(placement={"requeue": True, "preemption": True, **placement}))


def with_rules(name, *rules):
    return job(name, 1, spec={"backoffLimit": 0, "podFailurePolicy": {"rules": list(rules)}})


def end_by_sigterm(api, pod):
    """A kubelet shows the exit code for a moment before it removes the pod."""
    container = pod["spec"]["containers"][0]
    ended = {"name": container["name"], "image": container["image"], "imageID": "", "ready": False}
    ended |= {"restartCount": 0, "state": {"terminated": {"exitCode": 143}}}
    return api.patch(pod, {"status": {"phase": "Failed", "containerStatuses": [ended]}}, "status")


def failed(api, name):
    conditions = api.get("Job", name)["status"].get("conditions", [])
    return any(c["type"] == "FailureTarget" and c["status"] == "True" for c in conditions)


@pytest.mark.kube_version
def test_a_job_that_suspension_would_fail_is_evicted(cluster, api):
    api.create_all([*fleet(1, 1, 3), priority_class("urgent", 100)])
    api.create(with_rules("by-hand", IGNORE, FAIL_ON_ANY_EXIT))
    api.create(with_rules("evicted", IGNORE, FAIL_ON_ANY_EXIT))
    api.create(with_rules("suspended", IGNORE))
    install(cluster)
    names = ("by-hand", "evicted", "suspended")
    old = [cluster.kubelet.run(cluster.wait_bound(name, 1)[0]) for name in names]
    api.patch(api.get("Job", "by-hand"), {"spec": {"suspend": True}})
    api.create(job("urgent", 3, priorityClassName="urgent"))
    wait_until(lambda: not any(cluster.bound(name) for name in names), "all three to be stopped")
    assert [bool(annotation(api.get("Job", n), SUSPENDED)) for n in names] == [False, False, True]

    old = [end_by_sigterm(api, pod) for pod in old]
    wait_until(lambda: failed(api, "by-hand"), "suspension to trip the rule")
    stays(lambda: not failed(api, "evicted") and not failed(api, "suspended"), seconds=2)
    for pod in old:
        cluster.kubelet.reap(pod)
    cluster.wait_bound("urgent", 3)
    for name in names[1:]:
        assert annotation(assert_unharmed(api, name), "topogate.io/queued-since")
        wait_until(lambda n=name: any(not p["spec"].get("nodeName") for p in cluster.pods(n)))


def refuse_binding(api, prefix):
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "no-binding"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"]}
    spec = {
        "matchConstraints": {"resourceRules": [{**rule, "resources": ["pods/binding"]}]},
        "validations": [{"expression": f"!request.name.startsWith('{prefix}')"}],
    }
    api.create({**kind, "kind": "ValidatingAdmissionPolicy", "spec": spec})
    spec = {"policyName": "no-binding", "validationActions": ["Deny"]}
    binding = api.create({**kind, "kind": "ValidatingAdmissionPolicyBinding", "spec": spec})

    def is_refused():
        probe = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": f"{prefix}x"}}
        path = f"{api.path('Pod', f'{prefix}x', NAMESPACE)}/binding"
        with pytest.raises(ApiError) as refusal:
            api.request("POST", path, {**probe, "target": {"name": "b1-r1-n1"}})
        return "no-binding" in refusal.value.message

    wait_until(is_refused)
    return binding


def test_a_start_that_fails_is_rolled_back_with_no_failure_counted(cluster, api):
    api.create_all(fleet(1, 1, 2))
    refusal = refuse_binding(api, "half-1-")
    cluster.kubelet.start()
    install(cluster, holdLimit="2s")
    api.create(job("half", 2, spec={"backoffLimit": 0}))
    assert "requeued" in wait_event(cluster, "GangStopped")["message"]
    api.delete(refusal)
    cluster.wait_bound("half", 2)
    assert_unharmed(api, "half")


def test_a_drain_by_the_manual_counts_no_failure(cluster, api):
    api.create_all(fleet(1, 2, 4))
    cluster.kubelet.start()
    install(cluster)
    environment = {
        "PATH": f"{Path(tool('kubectl')).parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(cluster.plane.kubeconfig),
        "KUBECACHEDIR": str(cluster.folder / "kubectl"),
    }
    api.create(job("train", 4, spec={"backoffLimit": 0}))
    assert racks(cluster.wait_bound("train", 4)) == {"b1-r1"}
    manual = (ROOT / "docs/drain-a-rack.md").read_text()
    _, move, drain, _ = re.findall(r"```sh\n(.*?)```", manual, re.DOTALL)
    subprocess.run(["bash", "-ec", move], env=environment, check=True)
    wait_until(lambda: racks(cluster.bound("train")) - {"b1-r1"}, "it to move")
    subprocess.run(["bash", "-ec", drain], env=environment, check=True)
    assert "b1-r1" not in racks(cluster.wait_bound("train", 4))
    assert_unharmed(api, "train")
