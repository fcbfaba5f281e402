"""`explain` quotes a workload's GangPodsDenied Event for as long as the workload lacks pods."""

import json

import pytest

from harness import NAMESPACE, fleet, job
from harness.objects import merged
from harness.operators import KUBEFLOW, ON_FABRIC, custom, member
from harness.planning import write_objects

TORCH = custom(
    "kubeflow.org/v1",
    "PyTorchJob",
    "t",
    {
        "pytorchReplicaSpecs": {
            role: {"replicas": 1, "template": ON_FABRIC} for role in ("Master", "Worker")
        }
    },
)
TORCH["metadata"]["uid"] = "now"
MASTER, WORKER = (
    member(
        f"t-{role}-0",
        {
            f"{KUBEFLOW}/job-name": "t",
            f"{KUBEFLOW}/replica-type": role,
            f"{KUBEFLOW}/replica-index": 0,
        },
        owner=TORCH,
    )
    for role in ("master", "worker")
)


def event(message="its Pod t-worker-0 is denied:\n- why\x1b[2J", minute=10, **changes):
    base = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"e{minute}", "namespace": NAMESPACE},
        "involvedObject": {"kind": "PyTorchJob", "name": "t", "uid": "now"},
        "reason": "GangPodsDenied",
        "message": message,
        "source": {"component": "topogate"},
        "lastTimestamp": f"2020-01-01T00:{minute}:00Z",
    }
    return merged(base, changes)


@pytest.fixture
def explain(topogate, tmp_path):
    def run(objects, *flags, name="t"):
        path = write_objects(tmp_path / "all.json", [*fleet(1, 1, 2), *objects])
        return topogate("explain", "--cluster", path, f"{NAMESPACE}/{name}", *flags)

    return run


@pytest.mark.parametrize("pods", [[], [MASTER]])
def test_the_latest_is_quoted_as_text(explain, pods):
    objects = [TORCH, *pods, event("older", 10), event(minute=30), event("old", 20)]
    run = explain(objects)
    assert run.returncode == 1
    assert "The PyTorchJob t was told " in run.stdout
    assert run.stdout.endswith("  its Pod t-worker-0 is denied:\n  - why\\x1b[2J\n")
    found = json.loads(explain(objects, "-o", "json").stdout)
    assert (found["state"], found["podsDenied"]["message"]) == ("waiting", event()["message"])


@pytest.mark.parametrize(
    "objects",
    [
        [WORKER, event()],
        [event(involvedObject={"uid": "earlier"})],
        [event(involvedObject={"name": "t-2"})],
        [event(metadata={"namespace": "other"})],
        [event(reason="FailedCreate")],
        [event(source={"component": "another"})],
    ],
)
def test_what_is_past_or_anothers_is_not(explain, objects):
    assert "podsDenied" not in json.loads(explain([TORCH, MASTER, *objects], "-o", "json").stdout)


def test_a_workload_that_has_run_since_does_not_wait(explain):
    done = {"metadata": {"creationTimestamp": "2020-01-02T00:00:00Z"}}
    done["status"] = {"phase": "Succeeded"}
    run = explain([job("other", 1), merged(MASTER, done), event()])
    assert (run.returncode, run.stdout) == (2, "")
