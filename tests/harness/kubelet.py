"""The kubelet's part in a pod's life, for nodes that are only objects."""

import contextlib
import threading

from .api import ApiError

BOUND_PODS = {"fieldSelector": "spec.nodeName!=", "resourceVersion": 0, "timeoutSeconds": 1}


class Kubelet:
    """Call run, finish and reap by hand, or start() it to run and reap pods as they come."""

    def __init__(self, api):
        self.api = api
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def _set_phase(self, pod, phase):
        ready = {"type": "Ready", "status": str(phase == "Running")}
        patch = {
            "metadata": {"uid": pod["metadata"]["uid"]},
            "status": {"phase": phase, "conditions": [ready]},
        }
        return self.api.patch(pod, patch, "status", style="strategic-merge")

    def run(self, pod):
        return self._set_phase(pod, "Running")

    def finish(self, pod, phase="Succeeded"):
        return self._set_phase(pod, phase)

    def reap(self, pod):
        """Completes the deletion of a terminating pod."""
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            self.finish(pod, "Failed")
        path = self.api.path("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self.api.request("DELETE", path, options)

    def start(self):
        self._thread.start()
        return self

    def stop(self):
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()

    def _follow(self):
        while not self._stopping.wait(0.05):
            # Each watch begins with the present state, so anything that failed is tried again.
            with contextlib.suppress(OSError, ApiError):
                for event, pod in self.api.watch("Pod", **BOUND_PODS):
                    if event in ("ADDED", "MODIFIED"):
                        with contextlib.suppress(ApiError):
                            self._tend(pod)

    def _tend(self, pod):
        metadata = pod["metadata"]
        if metadata.get("deletionGracePeriodSeconds"):
            self.reap(pod)
        elif pod["status"]["phase"] == "Pending" and "deletionTimestamp" not in metadata:
            # The precondition keeps this from undoing a finish() that came first.
            ready = [*pod["status"].get("conditions", []), {"type": "Ready", "status": "True"}]
            self.api.replace({**pod, "status": {"phase": "Running", "conditions": ready}}, "status")
