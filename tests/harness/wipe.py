"""Returning the API server to its first state, much faster than starting another."""

import contextlib

from .api import ApiError
from .wait import wait_until

# Kinds that the API server itself keeps writing, and namespaces, which are slow to come back.
KEPT = {
    "APIService",
    "ComponentStatus",
    "FlowSchema",
    "IPAddress",
    "Namespace",
    "PriorityLevelConfiguration",
    "ServiceCIDR",
}
# Whatever could veto a deletion, then whatever would make more pods.
FIRST = [
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
    "CronJob",
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "Job",
    "Pod",
]
METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


class Wiper:
    def __init__(self, api):
        self.api = api
        resources = api.discover()
        rest = [k for k, r in resources.items() if {"list", "delete"} <= set(r["verbs"])]
        self.resources = {k: resources[k] for k in [*FIRST, *rest] if k not in KEPT}
        self.original = set()
        self.original = {o["metadata"]["uid"] for kind in self.resources for o in self._added(kind)}

    def _added(self, kind):
        items = self.api.request("GET", self.api.path(kind, namespace=None), None, METADATA_ONLY)
        return [
            {**item, "kind": kind, "apiVersion": self.resources[kind]["apiVersion"]}
            for item in items["items"] or []
            if item["metadata"]["uid"] not in self.original and not _is_automatic(kind, item)
        ]

    def _sweep(self, kind):
        """Deletes what was added of this kind, and says whether there was any."""
        added = self._added(kind)
        for obj in added:
            # A CRD's finalizer is what removes its objects.
            if obj["metadata"].get("finalizers") and kind != "CustomResourceDefinition":
                with contextlib.suppress(ApiError):
                    self.api.patch(obj, {"metadata": {"finalizers": None}})
        with contextlib.suppress(ApiError):
            self.api.delete_all(added)
        return bool(added)

    def wipe(self):
        kinds = list(self.resources)

        def swept():
            kinds[:] = [kind for kind in kinds if self._sweep(kind)]
            return not kinds

        wait_until(swept, "the cluster to be empty")
        wait_until(lambda: not self._sweep("Pod"), "the last pods to go")
        for namespace in self.api.list("Namespace"):
            metadata = namespace["metadata"]
            if len(metadata["labels"]) > 1 or metadata.get("annotations"):
                self.api.patch(namespace, {"metadata": {"labels": None, "annotations": None}})
        self.api.discover()


def _is_automatic(kind, obj):
    """Whether the control plane would only make it again."""
    metadata = obj["metadata"]
    if kind == "ServiceAccount":
        return metadata["name"] == "default" and not metadata.get("annotations")
    return kind in ("Lease", "ConfigMap") and metadata.get("namespace") == "kube-system"
