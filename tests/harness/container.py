"""What a kubelet would set up for a pod's container, for running its command on this machine."""

import base64

from .wait import wait_until


class Container:
    """The pod's volumes are written under folder, and its arguments are made to point there.

    `replacements` maps further text to what it becomes, in arguments and ConfigMaps.
    """

    def __init__(self, cluster, pod, folder, replacements):
        spec, namespace = pod["spec"], pod["metadata"]["namespace"]
        self.spec = spec["containers"][0]
        self.replacements = {"/etc/topogate": str(folder), **replacements}
        self.folder = folder
        self._api, self._pod = cluster.api, pod
        self.write_volumes()
        self.args = [self._localised(argument) for argument in self.spec["args"]]
        token = cluster.plane.token(spec["serviceAccountName"], namespace)
        self.kubeconfig = cluster.plane.write_kubeconfig(pod["metadata"]["name"], token, namespace)
        account = folder / "account"
        account.mkdir(parents=True)
        (account / "token").write_text(token)
        (account / "namespace").write_text(namespace)
        (account / "ca.crt").write_text(cluster.plane.authority.cert.read_text())
        self.env = {
            "TOPOGATE_SERVICE_ACCOUNT_DIR": str(account),
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(cluster.plane.port),
        }

    def write_volumes(self):
        """Again, it is the kubelet's refresh."""
        volumes = {volume["name"]: volume for volume in self._pod["spec"].get("volumes", [])}
        namespace = self._pod["metadata"]["namespace"]
        for mount in self.spec["volumeMounts"]:
            for name, text in self._files(self._api, volumes[mount["name"]], namespace).items():
                path = self.folder / mount["mountPath"].removeprefix("/etc/topogate/") / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if not path.exists() or path.read_text() != text:
                    path.write_text(text)

    def _localised(self, text):
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        return text

    def _files(self, api, volume, namespace):
        if "secret" in volume:
            name = volume["secret"]["secretName"]
            data = wait_until(lambda: api.get("Secret", name, namespace).get("data"), name)
            return {name: base64.b64decode(value).decode() for name, value in data.items()}
        if "configMap" in volume:
            data = api.get("ConfigMap", volume["configMap"]["name"], namespace)["data"]
            return {name: self._localised(value) for name, value in data.items()}
        return {}

    def probe_paths(self):
        return [
            self.spec[probe]["httpGet"]["path"] for probe in ("livenessProbe", "readinessProbe")
        ]
