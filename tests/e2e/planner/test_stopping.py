"""Each way of stopping a Job, judged by the real Job controller."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, fleet, job, pod, policy, stays, wait_until
from harness.api import ApiError
from harness.gangs import SUSPENDED, annotation, assert_unharmed, priority_class, racks, wait_event
from harness.objects import NAMESPACE
from harness.tools import tool

IGNORE = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
FAIL_ON_ANY_EXIT = {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}


def install(cluster, **placement):
    return cluster.install(policy(placement={"requeue": True, "preemption": True, **placement}))


def with_rules(name, *rules):
    return job(name, 1, spec={"backoffLimit": 0, "podFailurePolicy": {"rules": list(rules)}})


def end_by_sigterm(api, member):
    """A kubelet shows the exit code for a moment before it removes the pod."""
    container = member["spec"]["containers"][0]
    ended = {"name": container["name"], "image": container["image"], "imageID": "", "ready": False}
    ended |= {"restartCount": 0, "state": {"terminated": {"exitCode": 143}}}
    return api.patch(
        member, {"status": {"phase": "Failed", "containerStatuses": [ended]}}, "status"
    )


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

    old = [end_by_sigterm(api, member) for member in old]
    wait_until(lambda: failed(api, "by-hand"), "suspension to trip the rule")
    stays(lambda: not failed(api, "evicted") and not failed(api, "suspended"), seconds=2)
    for member in old:
        cluster.kubelet.reap(member)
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


def test_a_budget_blocks_only_what_the_eviction_api_would_refuse_and_says_so(cluster, api):
    api.create_all(fleet(1, 1, 8))
    install(cluster)
    cases = {
        "pending": ("Pending", "IfHealthyBudget", 0),
        "always": ("Running", "AlwaysAllow", 0),
        "enough": ("Running", "IfHealthyBudget", 1),
        "short": ("Running", "IfHealthyBudget", 0),
    }
    cluster.kubelet.run(api.create(pod("healthy", gpus=0, labels={"budget": "enough"})))
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    for name, (phase, unhealthy, healthy) in cases.items():
        api.create(job(name, 2, labels={"budget": name, "topogate.io/movable": "true"}))
        for member in cluster.wait_bound(name, 2):
            api.patch(member, {"status": {"phase": phase}}, "status")
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"budget": name}}}
        spec["unhealthyPodEvictionPolicy"] = unhealthy
        api.create({**kind, "metadata": {"name": name}, "spec": spec})
        wanted = {"currentHealthy": healthy, "desiredHealthy": 1, "disruptionsAllowed": 0}
        wait_until(lambda n=name, w=wanted: w.items() <= api.get(kind["kind"], n)["status"].items())
    for name in cases:
        node = api.get("Node", cluster.bound(name)[0]["spec"]["nodeName"])
        api.patch(node, {"metadata": {"labels": {"topogate.io/health": "failed"}}})

    wait_until(lambda: [name for name in cases if cluster.bound(name)] == ["short"])
    wait_event(cluster, "GangBlocked")
    assert {
        (e["involvedObject"]["name"], e["message"].partition(" from ")[0])
        for e in cluster.events(reason="GangBlocked")
    } == {("short", "a disruption budget keeps it")}
