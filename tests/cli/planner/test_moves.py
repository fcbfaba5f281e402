"""What the offline commands say of moves, and of a Job that preemption would fail."""

import json

import pytest
import yaml

from harness import fleet, gang, job, policy
from harness.gangs import IN_ONE_RACK
from harness.objects import NAMESPACE, merged
from harness.scenes import Scene, running

MOVABLE = {"topogate.io/movable": "true"}
IGNORE = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


@pytest.mark.parametrize("labels", [MOVABLE, {}])
def test_explain_lists_the_moves_with_the_setting_off(tmp_path, labels):
    scene = Scene(
        tmp_path,
        fleet(1, 2, 4),
        running("cheap", ["b1-r1-n1"], labels=labels),
        running("dear", ["b1-r2-n1", "b1-r2-n2"], labels=labels),
        gang("train", 4, labels=IN_ONE_RACK),
    )
    move = {"kind": "gang", "namespace": NAMESPACE, "name": "cheap"}
    move |= {"from": ["b1-r1-n1"], "to": ["b1-r2-n3"]}
    assert scene.explain("train", status=1)["moves"] == ([move] if labels else [])
    text = scene.text("explain", f"{NAMESPACE}/train", status=1)
    assert (f"gang  {NAMESPACE}/cheap  b1-r1-n1  b1-r2-n3" in text) == bool(labels)


@pytest.mark.parametrize(
    ("placement", "size", "spec", "warns"),
    [
        ({"requeue": False}, 16, {}, True),
        ({"requeue": False}, 6, {}, False),
        ({"requeue": False}, 1, {"backoffLimit": 0}, True),
        ({"requeue": False}, 16, {"backoffLimitPerIndex": 0}, True),
        ({"requeue": False}, 16, {"backoffLimitPerIndex": 1}, False),
        ({"requeue": False}, 16, {"podFailurePolicy": IGNORE}, False),
        ({"preemption": False, "requeue": False}, 16, {}, False),
        ({}, 16, {}, False),
    ],
)
def test_check_warns_of_a_job_that_preemption_would_fail(
    tmp_path, topogate, placement, size, spec, warns
):
    documents = policy({"match": {"gpus": True}}, placement=placement)
    (tmp_path / "policy.yaml").write_text(yaml.safe_dump_all(documents))
    notes = {"metadata": {"annotations": {**MOVABLE, "topogate.io/moved": "x"}}}
    (tmp_path / "job.json").write_text(json.dumps(merged(job("train", size, spec=spec), notes)))
    result = topogate("check", "--policy", tmp_path / "policy.yaml", tmp_path / "job.json")
    assert result.returncode == 0, result.stdout + result.stderr
    assert ("fail this Job for good" in result.stdout) == warns, result.stdout
    assert "no effect" not in result.stdout
