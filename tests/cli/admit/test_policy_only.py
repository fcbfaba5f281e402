"""`check --policy-only` loads the policy and checks nothing else."""

import pytest

from harness import ROOT

FLOOR = ROOT / "deploy/policies/floor.yaml"


def test_a_good_policy_needs_no_cluster(topogate, tmp_path):
    run = topogate("check", "--policy-only", "--policy", FLOOR, "--kubeconfig", tmp_path / "none")
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.startswith("the policy loads: ")


def test_a_typo_is_named_with_its_place(topogate, tmp_path):
    lines = FLOOR.read_text().replace("  require:", "  requires:").splitlines()
    (tmp_path / "policy.yaml").write_text("\n".join(lines))
    run = topogate("check", "--policy-only", "--policy", tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert f"policy.yaml:{lines.index('  requires:') + 1}" in run.stderr
    assert "requires" in run.stderr


@pytest.mark.parametrize("more", [[FLOOR], ["--fix"], ["-o", "json"]])
def test_what_it_would_ignore_is_refused(topogate, more):
    run = topogate("check", "--policy-only", "--policy", FLOOR, *more)
    assert (run.returncode, run.stdout) == (2, "")
    assert "--policy-only takes no FILE" in run.stderr
