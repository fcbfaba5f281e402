"""Upgrades of the chart's release, and its removal, cost no pod and no Job."""

import base64
import subprocess

import pytest

from harness import ApiError, definition, gang, job, pod, stays, wait_until
from harness.objects import NAMESPACE, merged

SECOND = "scheduler.enabled=true"
GATE = [{"name": "topogate.io/gang"}]
MARK = {"metadata": {"annotations": {"topogate.io/suspended": "2030-01-01T00:00:00Z 2 Job"}}}
NO_RETRY = {"backoffLimit": 0}


def schedulers(pods):
    return [each["spec"]["schedulerName"] for each in pods]


def open_nodes(api):
    for each in api.list("Node"):
        api.patch(each, {"metadata": {"labels": {"open": "true"}}})


@pytest.mark.kube_version
def test_helm_uninstall_gives_all_work_back_and_counts_no_failure(release, cluster, api, topogate):
    cluster.scheduler()
    api.create(definition("kubeflow.org", "v1", "PyTorchJob"))
    release.install(SECOND, "placement.routeTo=gpus", "placement.schedulingGate=true")
    server, _ = release.run_server()
    scheduler = release.run_second_scheduler()
    api.create(job("running", 2, spec=NO_RETRY))
    running = {each["metadata"]["uid"] for each in cluster.wait_bound("running", 2)}

    closed = {"nodeSelector": {"open": "true"}}
    api.create(job("waiting", 3, spec=NO_RETRY, **closed))
    api.create(job("named", 1, spec=NO_RETRY, schedulerName="gpus", **closed))
    api.create_all(gang("bare", 2, **closed))
    foreign = [{"name": "example.com/hold"}]
    api.create(pod("held", schedulingGates=foreign + GATE))
    api.create(pod("gated", gpus=0, schedulingGates=foreign + GATE))
    wait_until(lambda: schedulers(cluster.pods("waiting") + cluster.pods("named")) == ["gpus"] * 4)
    early = topogate("uninstall", "--kubeconfig", cluster.plane.kubeconfig, "--scheduler=gpus")
    assert (early.returncode, "still installed" in early.stderr) == (2, True)

    server.stop()
    scheduler.kill()
    api.create(merged(job("requeued", 1, spec={"suspend": True, **NO_RETRY}), MARK))
    api.create(job("paused", 1, spec={"suspend": True}))
    torch = {"apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob", "metadata": {"name": "torch"}}
    torch |= {"spec": {"runPolicy": {"suspend": True}}}
    api.create(merged(torch, MARK))
    release.follow_manual("install.md", "The way back out")

    assert f"Job {NAMESPACE}/named names topogate's scheduler itself" in release.hooks[-1].stdout
    open_nodes(api)
    for name, count in {"waiting": 3, "named": 1, "bare": 2, "requeued": 1}.items():
        assert schedulers(cluster.wait_bound(name, count)) == ["default-scheduler"] * count
    assert {each["metadata"]["uid"] for each in cluster.bound("running")} == running
    for name in ("held", "gated"):
        spec = api.get("Pod", name)["spec"]
        assert (spec["schedulerName"], spec["schedulingGates"]) == ("default-scheduler", foreign)
    for name in ("waiting", "named", "requeued", "running"):
        status = api.get("Job", name)["status"]
        assert not status.get("failed"), name
        assert not status.get("uncountedTerminatedPods"), name
    assert api.get("Job", "paused")["spec"]["suspend"]
    assert not api.get("PyTorchJob", "torch")["spec"]["runPolicy"]["suspend"]
    assert api.get("Secret", "topogate-plans", "topogate") is None
    assert not [r for r in api.list("ClusterRole") if "topogate" in r["metadata"]["name"]]


def test_uninstall_keeps_what_it_cannot_give_back_safely(cluster, api, topogate):
    def uninstall():
        return topogate("uninstall", "--kubeconfig", cluster.plane.kubeconfig, "--timeout=2s")

    api.create(definition("kubeflow.org", "v1", "TFJob"))
    identity = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob"}
    stopping = {**identity, "metadata": {"name": "tf"}, "spec": {"runPolicy": {"suspend": True}}}
    uid = api.create(merged(stopping, MARK))["metadata"]["uid"]
    owners = {"ownerReferences": [{**identity, "name": "tf", "uid": uid, "controller": True}]}
    old = api.create(merged(pod("tf-worker-0"), {"metadata": owners}))
    cluster.kubelet.finish(old, "Failed")
    orphan = api.create(pod("orphan", schedulerName="topogate", serviceAccountName="weight-writer"))
    api.delete(api.get("ServiceAccount", "weight-writer"))

    def is_refused():
        try:
            api.create(pod("probe", serviceAccountName="weight-writer"), dryRun="All")
        except ApiError:
            return True
        return False

    wait_until(is_refused)
    result = uninstall()
    assert result.returncode == 1
    assert f"not done: TFJob {NAMESPACE}/tf: it stays suspended" in result.stdout
    assert f"not done: Pod {NAMESPACE}/orphan: " in result.stdout
    assert api.get("Pod", "orphan")["metadata"]["uid"] == orphan["metadata"]["uid"]
    assert api.get("TFJob", "tf")["spec"]["runPolicy"]["suspend"]

    api.delete(old)
    cluster.namespace(NAMESPACE, accounts=("weight-writer",))
    assert uninstall().returncode == 0
    assert schedulers(cluster.pods("orphan")) == ["default-scheduler"]
    assert not api.get("TFJob", "tf")["spec"]["runPolicy"]["suspend"]


def test_a_bad_policy_fails_the_upgrade_and_never_replaces_a_good_one(release, api):
    def installed():
        return api.get("ConfigMap", "topogate-policy", "topogate")

    release.install("placement.routeTo=gpus")
    good = installed()["data"]
    with pytest.raises(subprocess.CalledProcessError):
        release.install("placement.pateince=4h")
    assert "pateince" in release.hooks[-1].stderr
    assert installed()["data"] == good

    api.patch(installed(), {"data": {"policy.yaml": good["policy.yaml"].replace("levels", "lvls")}})
    server, _ = release.run_server()
    assert "the fallback is in force" in server.log()
    assert api.create(pod("routed"))["spec"]["schedulerName"] == "gpus"
    with pytest.raises(ApiError, match="hostNetwork"):
        api.create(pod("bad", hostNetwork=True))


def test_no_change_of_the_policy_strands_a_job(release, cluster, api):
    def refresh():
        seen = server.log().count('"reloaded"')
        release.server.write_volumes()
        wait_until(lambda: server.log().count('"reloaded"') > seen)

    gating = "placement.schedulingGate=true"
    release.install(SECOND, "placement.routeTo=old", gating)
    server, _ = release.run_server()
    api.create(job("before", 2, nodeSelector={"open": "true"}))
    wait_until(lambda: len(cluster.pods("before")) == 2)

    # The scheduler restarts at once, and the replica hears of the change only later.
    release.install(SECOND, "placement.routeTo=new", gating)
    release.run_second_scheduler()
    api.create(job("between", 2))
    assert schedulers(cluster.wait_bound("between", 2)) == ["old"] * 2
    refresh()
    api.create(job("after", 2))
    assert schedulers(cluster.wait_bound("after", 2)) == ["new"] * 2

    # It is turned off, but runs on while a replica may route to it, or a pod waits for it.
    for _ in range(2):
        release.install(gating)
        config = api.get("ConfigMap", "topogate-scheduler", "topogate")["data"]["retiring.yaml"]
        assert ('"old"' in config, '"new"' in config) == (True, True)
    refresh()
    open_nodes(api)
    assert schedulers(cluster.wait_bound("before", 2)) == ["old"] * 2
    server.stop()
    api.create(merged(job("requeued", 1, spec={"suspend": True}), MARK))
    release.install(gating, "placement.requeue=false")
    assert not api.get("Job", "requeued")["spec"]["suspend"]
    assert api.get("Deployment", "topogate-scheduler", "topogate") is None


def test_renewing_the_certificates_refuses_no_pod(release, cluster, api):
    def secret(name="topogate-tls"):
        return api.get("Secret", name, "topogate")["data"]

    def pods():
        return api.get("Deployment", "topogate", "topogate")["spec"]["template"]

    # An earlier chart threw its authority's key away.
    release.install(SECOND, "placement.routeTo=topogate")
    first, template = secret(), pods()
    api.delete(api.get("Secret", "topogate-authority", "topogate"))
    server, _ = release.run_server()
    release.install(SECOND, "placement.routeTo=topogate", "placement.patience=4h")
    assert (secret()["tls.crt"], pods()) == (first["tls.crt"], template)
    assert base64.b64decode(secret()["ca.crt"]).count(b"BEGIN") == 2
    trusted, client = secret()["ca.crt"], secret("topogate-scheduler-tls")["tls.crt"]
    release.server.write_volumes()
    release.run_second_scheduler()

    release.follow_manual("runbook.md", "Renewing certificates")
    assert (secret()["ca.crt"], pods()) == (trusted, template)
    assert secret()["tls.crt"] != first["tls.crt"]
    assert secret("topogate-scheduler-tls")["tls.crt"] != client
    stays(lambda: api.create(pod("old-certificate"), dryRun="All"), seconds=0.3)
    server.stop()
    release.run_server()
    api.create(job("new-certificate", 2))
    cluster.wait_bound("new-certificate", 2)
