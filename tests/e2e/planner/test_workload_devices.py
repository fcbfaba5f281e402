"""DRA claims, volumes and host ports: the scheduler takes each plan at its first offer."""

import pytest

from harness import NAMESPACE, fleet, gang, job, node_of, pod, policy, wait_until
from harness.gangs import IN_ONE_RACK, nodes_by_rank, racks, wait_event, wait_told
from harness.objects import merged
from harness.operators import custom, stateful_set

DRA = "resource.k8s.io/v1"
GPU = "gpu.nvidia.com"
NIC = "nic.example.com"
CHANNEL = "compute-domain-default-channel.nvidia.com"


def device_class(name):
    selectors = [{"cel": {"expression": f'device.driver == "{name}"'}}]
    return custom(DRA, "DeviceClass", name, {"selectors": selectors})


def devices(node_name, driver, count, model="h100"):
    each = [{"name": f"d{i}", "attributes": {"model": {"string": model}}} for i in range(count)]
    pool = {"name": node_name, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": driver, "nodeName": node_name, "pool": pool, "devices": each}
    return custom(DRA, "ResourceSlice", f"{node_name}-{driver}", spec)


def claim_template(name, class_name, count, expression=None):
    exactly = {"deviceClassName": class_name, "count": count}
    if expression:
        exactly["selectors"] = [{"cel": {"expression": expression}}]
    requests = [{"name": "devices", "exactly": exactly}]
    return custom(DRA, "ResourceClaimTemplate", name, {"spec": {"devices": {"requests": requests}}})


def claiming(*templates):
    """Keywords for a pod whose devices all come from these templates."""
    return {
        "gpus": 0,
        "resourceClaims": [{"name": t, "resourceClaimTemplateName": t} for t in templates],
        "container": {"resources": {"claims": [{"name": t} for t in templates]}},
    }


def start_for_claims(cluster, **scheduler):
    """With managedResources, a pod that has only claims would never reach the extender."""
    server = cluster.topogate(policy(rdma={"deviceClasses": [NIC]}))
    cluster.webhook(server)
    cluster.scheduler(server, managedResources=None, **scheduler)


def assert_no_plan_was_refused(cluster):
    assert not cluster.events(reason="GangReplanned")


@pytest.mark.needs_1_34
@pytest.mark.nomination
def test_gpus_and_nics_are_counted_from_resource_slices(cluster, api):
    nodes = [n["metadata"]["name"] for n in api.create_all(fleet(1, 3, 2, gpus=0))]
    api.create_all(
        [
            device_class(GPU),
            device_class(NIC),
            claim_template("four", GPU, 4),
            claim_template("nic", NIC, 1),
            *(devices(n, GPU, 8) for n in nodes),
            *(devices(n, NIC, 1 if "r1" in n else 2) for n in nodes),
        ]
    )
    start_for_claims(cluster)
    api.create(pod("busy", nodeSelector={"rack": "r2"}, **claiming("four")))
    cluster.wait_bound("busy", 1)

    options = {"rdma": False, **claiming("four", "nic")}
    first = api.create(job("first", 4, **options))
    assert nodes_by_rank(cluster.wait_bound("first", 4)) == ["b1-r3-n1"] * 2 + ["b1-r3-n2"] * 2
    api.create(job("second", 4, labels=IN_ONE_RACK, **options))
    wait_told(cluster, "second", "in one rack")
    cluster.kubelet.start()
    api.delete(first)
    assert racks(cluster.wait_bound("second", 4)) == {"b1-r3"}
    assert_no_plan_was_refused(cluster)


@pytest.mark.needs_1_34
def test_a_selector_is_understood_or_else_the_scheduler_decides(cluster, api):
    nodes = [n["metadata"]["name"] for n in api.create_all(fleet(1, 2, 2, gpus=0))]
    model = f'device.attributes["{GPU}"].model'
    api.create_all(
        [
            device_class(GPU),
            claim_template("plain", GPU, 4, f'{model} == "b200"'),
            claim_template("clever", GPU, 8, f'{model}.startsWith("h")'),
            *(devices(n, GPU, 8, "b200" if n.endswith("r2-n2") else "h100") for n in nodes),
        ]
    )
    start_for_claims(cluster)
    members = gang("plain", 2, **claiming("plain"))
    api.create_all(members)
    assert nodes_by_rank(cluster.wait_bound("plain", 2)) == ["b1-r2-n2"] * 2
    assert_no_plan_was_refused(cluster)

    api.delete_all(members)
    wait_until(lambda: not api.list("ResourceClaim"), "the claims to go")
    api.create(
        pod("busy", nodeSelector={"kubernetes.io/hostname": "b1-r1-n1"}, **claiming("clever"))
    )
    cluster.wait_bound("busy", 1)
    api.create_all(gang("clever", 2, **claiming("clever")))
    assert sorted(nodes_by_rank(cluster.wait_bound("clever", 2))) == ["b1-r1-n2", "b1-r2-n1"]
    assert "b1-r2-n2" in wait_event(cluster, "GangReplanned")["message"]


@pytest.mark.needs_1_34
def test_a_compute_domain_keeps_the_gang_in_the_fewest_cliques(cluster, api):
    nodes = fleet(1, 1, 6, gpus=4)
    for i, each in enumerate(nodes):
        each["metadata"]["labels"]["nvidia.com/gpu.clique"] = f"cluster.{i % 2}"
    slices = [devices(n["metadata"]["name"], CHANNEL, 1) for n in nodes]
    api.create_all([*nodes, *slices, device_class(CHANNEL), claim_template("imex", CHANNEL, 1)])
    cluster.install()
    options = {**claiming("imex"), "gpus": 4, "rdma": False}
    for name, size, cliques in (("fits", 3, 1), ("big", 5, 2)):
        made = api.create(job(name, size, **options))
        members = cluster.wait_bound(name, size)
        assert len({int(node_of(p)[-1]) % 2 for p in members}) == cliques
        api.delete_all([made, *members])
    assert_no_plan_was_refused(cluster)


def volume(name, key, value, **spec):
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    base = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce", "ReadWriteMany"],
        "local": {"path": "/data"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    return custom("v1", "PersistentVolume", name, {**base, **spec})


def claim_spec(mode="ReadWriteOnce", **more):
    return {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}, **more}


@pytest.mark.kube_version
@pytest.mark.nomination
def test_volumes_decide_the_nodes_before_the_scheduler_has_to(cluster, api):
    hostname = "kubernetes.io/hostname"
    local = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": "local"},
        "provisioner": "kubernetes.io/no-provisioner",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    old_claim = {"name": "data-db-1", "namespace": NAMESPACE}
    api.create_all(
        [
            *fleet(2, 2, 3),
            local,
            volume("zonal", "block", "b2"),
            volume("old", hostname, "b1-r2-n3", claimRef=old_claim),
            *(
                volume(f"disk-{n}", hostname, f"b1-r2-n{n}", storageClassName="local")
                for n in (1, 2)
            ),
        ]
    )
    wait_until(lambda: all(v["status"]["phase"] != "Pending" for v in api.list("PersistentVolume")))
    shared = claim_spec("ReadWriteMany", volumeName="zonal")
    api.create(custom("v1", "PersistentVolumeClaim", "weights", shared))
    api.create(custom("v1", "PersistentVolumeClaim", "data-db-1", claim_spec(volumeName="old")))
    cluster.install()
    cluster.kubelet.start()
    weights = [{"name": "weights", "persistentVolumeClaim": {"claimName": "weights"}}]
    api.create(job("train", 3, volumes=weights))
    claims = [{"metadata": {"name": "data"}, "spec": claim_spec(storageClassName="local")}]
    api.create(stateful_set("db", 3, {"volumeClaimTemplates": claims}))

    assert racks(cluster.wait_bound("train", 3)) in ({"b2-r1"}, {"b2-r2"})
    nodes = [node_of(p) for p in cluster.wait_bound("db", 3)]
    assert (nodes[1], sorted(nodes[::2])) == ("b1-r2-n3", ["b1-r2-n1", "b1-r2-n2"])
    assert_no_plan_was_refused(cluster)


def test_host_ports_keep_members_and_gangs_apart(cluster, api):
    api.create_all(fleet(1, 1, 5))
    options = {"gpus": 1, "container": {"ports": [{"containerPort": 80, "hostPort": 29500}]}}
    api.create(pod("holder", nodeName="b1-r1-n1", **options))
    api.create_all([*gang("ring-a", 2, **options), *gang("ring-b", 2, **options)])
    cluster.install()
    nodes = sorted(node_of(p) for p in cluster.wait_bound("ring", 4))
    assert nodes == [f"b1-r1-n{n}" for n in range(2, 6)]
    assert len(cluster.events(reason="GangPlaced")) <= 2
    assert_no_plan_was_refused(cluster)


@pytest.mark.needs_1_34
def test_a_large_gang_with_claims_is_planned_once(cluster, api):
    """A throttled scheduler gives all members their devices before it binds the first."""
    nodes = [n["metadata"]["name"] for n in api.create_all(fleet(1, 2, 16, gpus=0))]
    slices = [devices(n, GPU, 8) for n in nodes]
    api.create_all([device_class(GPU), claim_template("all", GPU, 8), *slices])
    start_for_claims(cluster, qps=20)
    api.create(
        job("large", 32, rdma=False, labels={"topogate.io/gang": "large"}, **claiming("all"))
    )
    members = cluster.wait_bound("large", 32)
    assert len({node_of(p) for p in members}) == 32

    def tickets():
        pods = cluster.bound("large")
        return [p["metadata"].get("annotations", {}).get("topogate.io/plan") for p in pods]

    wait_until(lambda: all(tickets()), "each member to have a ticket")
    assert len({ticket.split(":")[1] for ticket in tickets()}) == 1


def test_claims_of_one_name_in_two_namespaces_each_decide_for_their_own_gang(cluster, api):
    api.create_all([*fleet(1, 2, 2), volume("r1", "rack", "r1"), volume("r2", "rack", "r2")])
    data = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    for rack, size in (("r1", 3), ("r2", 2)):
        cluster.namespace(rack)
        claim = custom("v1", "PersistentVolumeClaim", "data", claim_spec(volumeName=rack))
        api.create(merged(claim, {"metadata": {"namespace": rack}}))
        api.create_all(gang("train", size, namespace=rack, volumes=data))
    wait_until(lambda: all(v["status"]["phase"] == "Bound" for v in api.list("PersistentVolume")))
    cluster.install()
    assert racks(cluster.wait_bound("train", 2, "r2")) == {"b1-r2"}
    assert not cluster.bound("train", "r1")
