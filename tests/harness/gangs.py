"""Looking at gangs: where their members are, and what the server has stored for them."""

import base64
import json

from .objects import node_of, waiting_reason
from .wait import wait_until

PLAN = "topogate.io/plan"
NODE = "topogate.io/node"
SUSPENDED = "topogate.io/suspended"
WAITING = "topogate.io/waiting"
IN_ONE_RACK = {"topogate.io/required-level": "rack"}


def annotation(pod, key):
    return pod["metadata"].get("annotations", {}).get(key)


def rank_of(pod):
    labels = pod["metadata"]["labels"]
    return int(labels.get("topogate.io/rank") or labels["batch.kubernetes.io/job-completion-index"])


def nodes_by_rank(pods):
    return [node_of(pod) for pod in sorted(pods, key=rank_of)]


def racks(pods):
    """The racks of fleet() that the pods are bound in, such as {"b1-r2"}."""
    return {node_of(pod).rpartition("-")[0] for pod in pods}


def ledger(api):
    """The stored plans. A new leader makes their Secret a moment after it is ready."""
    secret = wait_until(lambda: api.get("Secret", "topogate-plans", "topogate"), "the Secret")
    return ledger_in(secret)


def ledger_in(secret):
    return json.loads(base64.b64decode(secret["data"]["ledger"]))


def slots(api):
    return [slot for plan in ledger(api)["plans"] for slot in plan["slots"]]


def planned_nodes(api):
    """Bound members may be among them, until their whole plan leaves the ledger."""
    return sorted(slot["node"] for slot in slots(api))


def wait_held(api, condition=bool):
    """Waits until the sorted nodes that are held for pods to come meet the condition."""

    def look():
        held = sorted(slot["node"] for slot in slots(api) if "pod" not in slot)
        assert condition(held), held
        return True

    wait_until(look, "room to be held")


def wait_told(cluster, name, text, of=waiting_reason):
    """Waits until every unbound pod of the gang shows the text."""

    def look():
        shown = [of(pod) or "" for pod in cluster.pods(name) if not node_of(pod)]
        assert shown and all(text in message for message in shown), shown
        return shown

    return wait_until(look, f"{name} to say {text!r}")


def wait_annotated(cluster, name, text):
    return wait_told(cluster, name, text, lambda pod: annotation(pod, WAITING))


def wait_planned(cluster, name, count):
    def look():
        pods = [pod for pod in cluster.pods(name) if annotation(pod, PLAN)]
        return len(pods) == count and pods

    return wait_until(look, f"{count} pods of {name} to carry a plan")


def wait_event(cluster, reason):
    return wait_until(lambda: cluster.events(reason=reason), f"an Event {reason}")[0]


def assert_unharmed(api, name):
    """Waits until the Job is resumed, with no failure counted, and returns it."""

    def resumed():
        found = api.get("Job", name)
        return not annotation(found, SUSPENDED) and found

    found = wait_until(resumed, f"{name} to be resumed")
    assert not found["spec"]["suspend"] and not found["status"].get("failed"), found["status"]
    return found


def priority_class(name, value):
    metadata = {"name": name}
    version = "scheduling.k8s.io/v1"
    return {"apiVersion": version, "kind": "PriorityClass", "metadata": metadata, "value": value}
