"""What lets one control plane serve thousands of cases."""

import base64

from harness import ControlPlane


class ThriftyControlPlane(ControlPlane):
    def silence_schedulers(self):
        """Their Events would be a third of all writes."""
        role = self.api.get("ClusterRole", "system:kube-scheduler")
        role["rules"] = [rule for rule in role["rules"] if rule["resources"] != ["events"]]
        self.api.replace(role)

    def drop(self, resource, part=""):
        """Deletes in etcd, at a fraction of the API server's cost, the keys that have this part.

        One at a time, as a watch that resumes in the middle of a revision loses the rest of it.
        """
        ends = {"key": f"/registry/{resource}/", "range_end": f"/registry/{resource}0"}
        query = {name: base64.b64encode(key.encode()).decode() for name, key in ends.items()}
        for item in self.call_etcd("range", {**query, "keys_only": True}).get("kvs", []):
            if part in base64.b64decode(item["key"]).decode():
                self.call_etcd("deleterange", {"key": item["key"]})
