"""The shipped full policy, with its example's pod and evidence, and an image that is signed."""

from harness import NAMESPACE, ROOT
from harness.deploy import load
from harness.objects import merged
from harness.registry import Registries

POLICIES = ROOT / "deploy/policies"


class FullGate:
    """The attributes are policy, evidence, and pod: a member of the example Job."""

    def __init__(self, bench):
        folder = bench.folder / "registries"
        folder.mkdir()
        lab = bench.enter_context(Registries(folder))
        fabric, *gates = load(POLICIES / "full.yaml")
        self.policy = [merged(fabric, {"spec": {"images": lab.section()}}), *gates]

        *self.evidence, job = load(POLICIES / "examples/full-job.yaml")
        identity = {"name": "train-0", "namespace": NAMESPACE}
        self.pod = merged(
            job["spec"]["template"], {"apiVersion": "v1", "kind": "Pod", "metadata": identity}
        )
        self.pod["spec"]["containers"][0]["image"] = f"{lab.open}/{lab.sign(lab.push())}"
