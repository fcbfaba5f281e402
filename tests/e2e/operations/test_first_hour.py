"""`init`, shadow mode and `doctor` on a real control plane."""

import pytest

from harness import clouds, definition, deploy, fleet, gang, pod, policy, wait_until
from harness.certs import Authority
from harness.doctor import failures
from harness.planning import write_objects


def test_init_reads_a_live_cluster_as_it_reads_files(cluster, api, topogate, tmp_path):
    objects = [o for o in clouds.oke() if o is not clouds.KUBE_PROXY] + [clouds.NVIDIA_RUNTIME]
    plural = "network-attachment-definitions"
    api.create(definition("k8s.cni.cncf.io", "v1", "NetworkAttachmentDefinition", plural))
    for namespace in ("monitoring", "logging"):
        cluster.namespace(namespace)
    api.create_all(objects[:-1])
    live = topogate("init", "--kubeconfig", cluster.plane.kubeconfig)
    saved = topogate("init", "--cluster", write_objects(tmp_path / "all.json", objects))
    assert (live.returncode, live.stderr, live.stdout) == (0, "", saved.stdout)

    # The server's own account may not list DaemonSets.
    limited = topogate("init", "--kubeconfig", cluster.kubeconfig)
    assert "GUESS: there are no daemonsets; you may not list them" in limited.stdout

    server = cluster.topogate(live.stdout)
    cluster.webhook(server)
    api.create(pod("careless", hostNetwork=True))
    assert any("hostNetwork" in warning for warning in api.warnings)


def test_shadow_mode_compares_spans_and_doctor_sees_through_it(cluster, api, tmp_path):
    api.create_all(fleet(1, 4, 4))
    rules = policy({"mode": "audit", "match": {"rdma": True}}, placement={"shadow": True})
    server = cluster.install(rules)
    members = gang("ring", 4)
    for rank, member in enumerate(members[:3], 1):
        member["spec"]["nodeName"] = f"b1-r{rank}-n1"
    members[3]["spec"]["nodeSelector"] = {"late": "true"}
    api.create_all(members)
    wait_until(lambda: server.records(msg="shadow plan"))
    assert server.records(msg="shadow comparison") == []

    for each in api.list("Node")[12:]:
        api.patch(each, {"metadata": {"labels": {"late": "true"}}})
    (summary,) = wait_until(lambda: server.records(msg="shadow summary"))
    assert "of 1 gang, topogate would have placed 1 narrower" in summary["detail"]
    assert "racks a gang: 4.0 as placed, 1.0 as planned" in summary["detail"]
    assert server.metric("topogate_shadow_gangs_total", plan="narrower") == 1
    assert [
        server.metric("topogate_shadow_domains_total", level="rack", **{"as": how})
        for how in ("placed", "planned")
    ] == [4, 1]

    assert failures(cluster, "--policy", server.policy_path) == {}


@pytest.mark.kube_version
def test_doctor_names_each_fault_and_its_fix(cluster, api, tmp_path):
    nodes = api.create_all(fleet(1, 2, 2))
    api.create_all(pod(f"busy-{i}", nodeName=n["metadata"]["name"]) for i, n in enumerate(nodes))
    found = failures(cluster, "--timeout=300ms")
    assert list(found) == ["leader", "webhook", "scheduler"]
    assert "no server has run there. To fix it, check --namespace" in found["leader"]
    assert "no gate is in force" in found["webhook"]
    assert "no scheduler named default-scheduler" in found["scheduler"]

    # A webhook that fails open, and a scheduler that does not call.
    server = cluster.topogate()
    cluster.webhook(server, failurePolicy="Ignore", timeoutSeconds=30)
    stock = cluster.scheduler()
    api.patch(nodes[1], {"metadata": {"labels": {"rack": None}}})
    found = failures(cluster)
    assert list(found) == ["scheduler", "labels"]
    assert "default-scheduler bound a pod without topogate's answer" in found["scheduler"]
    assert "1 of 4 GPU nodes lack the label rack" in found["labels"]
    assert "b1-r1-n2" in found["labels"]

    # A scheduler whose certificate is another authority's, and rights that were taken away.
    stock.kill()
    cluster.client_pair = Authority(tmp_path / "other").issue("scheduler", "clientAuth")
    cluster.scheduler(server)
    role, requeue = [o for o in deploy.rbac() if o["kind"] == "ClusterRole"]
    api.patch(role, {"rules": [r for r in role["rules"] if r["resources"] != ["events"]]})
    wait_until(lambda: not cluster.plane.allows(cluster.token, verb="create", resource="events"))
    found = failures(cluster)
    assert "may not create events. To fix it, run `helm upgrade`" in found["rights"]
    assert "files of the Secret topogate-scheduler-tls" in found["scheduler"]

    server.kill()
    found = failures(cluster, "--timeout=300ms")
    assert "nobody renewed the Lease" in found["leader"]
    assert "failurePolicy: Ignore hides a failed call" in found["webhook"]
    cluster.webhook(server)
    api.delete(requeue)
    jobs = {"verb": "patch", "group": "batch", "resource": "jobs"}
    wait_until(lambda: not cluster.plane.allows(cluster.token, **jobs))
    found = failures(cluster, "--timeout=1ms")
    assert "port 8443" in found["webhook"]
    assert "patch jobs.batch" in found["rights"]
