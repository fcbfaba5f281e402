"""A pod update through the real API server, with and without the policy that confines the server.

The policy holds in one of two namespaces, so that the sides can take turns.
"""

import statistics

from harness import NAMESPACE, ApiError, deploy, pod, wait_until
from harness.objects import merged

from . import shapes
from .frame import cpu_seconds
from .table import Row

FREE = "unconfined"
UPDATES_A_TURN = 25


def is_refused(client, target):
    try:
        client.patch(target, {"metadata": {"labels": {"x": "y"}}}, dryRun="All")
    except ApiError:
        return True
    return False


def run(bench):
    cluster = bench.cluster()
    plane, api = cluster.plane, cluster.api
    cluster.namespace(FREE)
    confining = next(
        o
        for o in deploy.rbac()
        if (o["kind"], o["metadata"]["name"]) == ("ValidatingAdmissionPolicy", "topogate-pods")
    )
    selector = {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}
    api.apply(merged(confining, {"spec": {"matchConstraints": {"namespaceSelector": selector}}}))
    member = pod("member", container=shapes.REQUESTS)
    sides = [api.create(merged(member, {"metadata": {"namespace": n}})) for n in (NAMESPACE, FREE)]
    server = plane.client(cluster.token)
    wait_until(lambda: [is_refused(server, side) for side in sides] == [True, False], "the policy")

    def turn(client, target):
        """The API server's milliseconds of CPU for one ticket."""
        began = cpu_seconds(plane.apiserver)
        for index in range(UPDATES_A_TURN):
            ticket = {"metadata": {"annotations": {"topogate.io/plan": str(index)}}}
            client.patch(target, ticket, "status", "strategic-merge")
        return 1000 * (cpu_seconds(plane.apiserver) - began) / UPDATES_A_TURN

    for who, client in [("the server", server), ("anyone else", api)]:
        rounds = [[turn(client, side) for side in sides] for _ in range(bench.scaled(80, least=3))]
        ours, theirs = map(statistics.mean, zip(*rounds, strict=True))
        low, _, high = statistics.quantiles(a / b for a, b in rounds)
        work = f"pod update by {who}, against no admission policy: API server's CPU"
        yield Row(
            work, ours, theirs, "ms", detail=f"quartiles of a round {low:.2f}× and {high:.2f}×"
        )
