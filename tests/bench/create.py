"""Pod creation through the real API server, against a webhook that always allows."""

import base64
import statistics

from harness import NAMESPACE, definition, deploy
from harness.objects import merged

from . import shapes
from .frame import Call
from .full_gate import FullGate
from .table import Row


def register(cluster, side, hook, server, path):
    """The chart's pod webhook, for the pods of one side alone, so that the sides can take turns."""
    bundle = base64.b64encode(cluster.plane.authority.cert.read_bytes()).decode()
    hook = hook | {
        "clientConfig": {"url": f"https://127.0.0.1:{server.port}{path}", "caBundle": bundle},
        "objectSelector": {"matchLabels": {"side": side}},
    }
    kind = "ValidatingWebhookConfiguration"
    identity = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
    cluster.api.apply({**identity, "metadata": {"name": side}, "webhooks": [hook]})
    cluster.sync_webhooks(kind)


def run(bench):
    cluster = bench.cluster()
    plane, api, gate = cluster.plane, cluster.api, FullGate(bench)
    api.create_all(shapes.nodes(bench.scaled(5000)))
    for obj in gate.evidence:
        if obj["kind"] in ("MultiNetworkPolicy", "StorageBucket"):
            plural = "multi-networkpolicies" if obj["kind"] == "MultiNetworkPolicy" else None
            api.create(definition(*obj["apiVersion"].split("/"), obj["kind"], plural))
        api.apply(obj)
    flags = ["--kubeconfig", plane.kubeconfig, "--namespace", "topogate"]
    server, empty = bench.topogate(*flags, policy=gate.policy), bench.empty()

    configurations = deploy.webhooks(server.policy_path)
    hook = next(c for c in configurations if c["kind"].startswith("Validating"))["webhooks"][0]
    register(cluster, "topogate", hook, server, "/admit")
    register(cluster, "alike", hook, empty, "/allow")
    register(cluster, "bare", hook | {"matchConditions": []}, empty, "/allow")

    plane.apiserver.port = plane.port
    # The API server knows the load client by its certificate.
    for command in [
        "role load --verb=create --resource=pods",
        "rolebinding load --role=load --user=load",
    ]:
        cluster.kubectl("create", *command.split(), "-n", NAMESPACE).check_returncode()

    def creation(side):
        metadata = {"name": None, "generateName": f"{side}-", "labels": {"side": side}}
        body = merged(gate.pod, {"metadata": metadata})
        return Call(plane.apiserver, api.path("Pod"), body, '"phase":"Pending"')

    sides = bench.in_turn(*map(creation, ["topogate", "alike", "bare"]))
    judged = server.metric("topogate_http_requests_total", route="/admit")
    assert judged >= sum(len(sample.latencies) for sample in sides[0]), "the webhook was not called"
    ours, alike, bare = (statistics.median(s.percentile(50) for s in side) for side in sides)
    cpu = [statistics.median(sample.cpu_each for sample in side) for side in sides]
    detail = "API server's CPU a pod: {:.2f} ms, {:.2f} ms alike, {:.2f} ms bare".format(*cpu)
    work = "pod creation, full gate, p50; the baseline"
    yield Row(f"{work} with the same `matchConditions`", ours, alike, "ms", 1.1, detail)
    yield Row(f"{work} with none", ours, bare, "ms", 1.1, detail)
