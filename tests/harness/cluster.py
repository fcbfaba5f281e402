"""One test's use of the control plane: the servers, schedulers and webhooks that it starts."""

import base64
import contextlib
import itertools
import json
from pathlib import Path

from . import deploy
from .api import ApiError
from .kubelet import Kubelet
from .objects import NAMESPACE, merged, node_of
from .process import Process
from .server import NOMINATE, Topogate
from .service import Service
from .tools import tool
from .wait import wait_until

_serial = itertools.count(1)


def _marker_identity(kind):
    version = "admissionregistration.k8s.io/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "marker"}}


class Cluster:
    """Sets up the namespace model-training, its accounts, and the RBAC of deploy/."""

    def __init__(self, plane, folder):
        self.plane = plane
        self.api = plane.api
        self.kubectl = plane.kubectl
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.kubelet = Kubelet(self.api)
        self.client_pair = plane.authority.issue("scheduler", "clientAuth")
        self.processes = []
        self._cleanups = contextlib.ExitStack()
        self._cleanups.callback(self.kubelet.stop)
        self._markers = {}

        self.namespace("topogate", accounts=())
        self.namespace(NAMESPACE, accounts=("trainer", "weight-writer"))
        runtime = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "nvidia"}
        for obj in [{**runtime, "metadata": {"name": "nvidia"}}, *deploy.rbac()]:
            self.api.apply(obj)
        self.token = plane.token("topogate", "topogate")
        self.kubeconfig = plane.write_kubeconfig("topogate", self.token, "topogate")
        plane.wait_allowed(self.token, verb="watch", resource="nodes")
        plane.wait_allowed(self.token, verb="create", resource="secrets", namespace="topogate")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._cleanups:
            self.plane.start()
            self.remove_webhooks()

    def namespace(self, name, labels=None, accounts=("trainer",)):
        """Makes a namespace with its service accounts."""
        metadata = {"name": name, "labels": labels or {}}
        self.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        for account in ("default", *accounts):
            metadata = {"name": account, "namespace": name}
            self.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})

    def grant(self, verb, resource, group=""):
        """Gives the server one of the rights that the chart makes optional."""
        name = f"topogate-grant-{next(_serial)}"
        common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": name}}
        rule = {"apiGroups": [group], "resources": [resource], "verbs": [verb]}
        binding = {
            "kind": "ClusterRoleBinding",
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": "topogate", "namespace": "topogate"}],
        }
        self.api.create_all([{**common, "kind": "ClusterRole", "rules": [rule]}, common | binding])
        resource, _, subresource = resource.partition("/")
        self.plane.wait_allowed(
            self.token, verb=verb, group=group, resource=resource, subresource=subresource
        )

    def tenant(self, groups, resources, verbs):
        """A kubeconfig with just these rights in one namespace. They must cover pods."""
        rbac, account = "rbac.authorization.k8s.io", "weight-writer"
        common = {
            "apiVersion": f"{rbac}/v1",
            "metadata": {"name": "tenant", "namespace": NAMESPACE},
        }
        rule = {"apiGroups": groups, "resources": resources, "verbs": verbs}
        self.api.apply(common | {"kind": "Role", "rules": [rule]})
        subject = {"kind": "ServiceAccount", "name": account, "namespace": NAMESPACE}
        role = {"apiGroup": rbac, "kind": "Role", "name": "tenant"}
        self.api.apply(common | {"kind": "RoleBinding", "roleRef": role, "subjects": [subject]})
        token = self.plane.token(account, NAMESPACE)
        self.plane.wait_allowed(token, verb=verbs[-1], resource="pods", namespace=NAMESPACE)
        return self.plane.write_kubeconfig("tenant", token, NAMESPACE)

    def topogate(self, policy=None, flags=(), client_ca=True, wait=True, **options):
        """Starts a replica under the service account of deploy/. Options: env, pair, binary."""
        flags = list(flags)
        if "--kubeconfig" not in flags:
            flags += ["--kubeconfig", self.kubeconfig, "--namespace", "topogate"]
        if client_ca:
            flags += ["--client-ca", self.plane.authority.cert]
        folder = self.folder / f"topogate-{next(_serial)}"
        options.setdefault("client", self.client_pair)
        server = Topogate(folder, self.plane.authority, policy, flags, **options)
        self.processes.append(server)
        self._cleanups.callback(server.close)
        server.start()
        return server.wait_ready() if wait else server

    def service(self, *replicas):
        """One port in front of several replicas, for scheduler() and webhook()."""
        service = Service(replicas)
        self._cleanups.callback(service.stop)
        return service

    def scheduler(
        self,
        server=None,
        name="default-scheduler",
        percentage=None,
        plugins=None,
        qps=2000,
        **extender,
    ):
        """Starts kube-scheduler with the configuration of deploy/, or stock without a server.

        With keywords only the first extender is kept. They replace its keys, and None removes one:
        filterVerb=None, managedResources=None. percentage is percentageOfNodesToScore, and plugins
        gives the arguments of the profile's plugins by name.
        """
        config = deploy.scheduler_configuration()
        config["profiles"][0]["schedulerName"] = name
        config["profiles"][0]["pluginConfig"] = [
            {"name": plugin, "args": arguments} for plugin, arguments in (plugins or {}).items()
        ]
        first, for_all_pods = config["extenders"]
        entries = [merged(first, extender)] if extender else [first, for_all_pods]
        config["extenders"] = entries if server else []
        if percentage or not NOMINATE:
            config["percentageOfNodesToScore"] = percentage or 100
        name = f"scheduler-{next(_serial)}"
        kubeconfig = self.plane.write_kubeconfig(name, self.plane.tokens["system:kube-scheduler"])
        connection = {"kubeconfig": str(kubeconfig), "qps": qps, "burst": qps}
        config = merged(
            config, {"clientConnection": connection, "leaderElection": {"leaderElect": False}}
        )
        for extender in config["extenders"]:
            extender["urlPrefix"] = f"https://127.0.0.1:{server.port}"
            extender["tlsConfig"] = {
                "caFile": str(self.plane.authority.cert),
                "certFile": str(self.client_pair.cert),
                "keyFile": str(self.client_pair.key),
            }
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(config))
        argv = [tool("kube-scheduler"), f"--config={path}", "--secure-port=0"]
        argv.append(f"--feature-gates={getattr(self.plane, 'feature_gates', '')}")
        return self.run(argv, name)

    def run(self, argv, name, **options):
        """Starts any process, and kills it when the test ends."""
        process = Process(argv, self.folder / f"{name}.log", **options)
        self.processes.append(process)
        self._cleanups.callback(process.kill)
        return process.start()

    def webhook(self, server, values=None, **changes):
        """Registers the chart's webhooks for the server's policy, and waits until they act.

        values are the chart's. Keywords replace keys of each webhook, and None removes one.
        """
        bundle = base64.b64encode(self.plane.authority.cert.read_bytes()).decode()
        for configuration in deploy.webhooks(server.policy_path, values):
            hooks = [merged(hook, changes) for hook in configuration["webhooks"]]
            for hook in hooks:
                url = f"https://127.0.0.1:{server.port}{hook['clientConfig']['service']['path']}"
                hook["clientConfig"] = {"url": url, "caBundle": bundle}
            self.api.apply({**configuration, "webhooks": hooks})
            self.sync_webhooks(configuration["kind"])

    def remove_webhooks(self):
        for kind, marker in list(self._markers.items()):
            for configuration in self.api.list(kind):
                if configuration["metadata"]["name"] != "marker":
                    self.api.delete(configuration)
            self.api.delete(_marker_identity(kind))
            wait_until(lambda m=marker: not self._marker_refuses(m), "the webhooks to go")
            del self._markers[kind]

    def sync_webhooks(self, kind):
        """The API server loads configurations in order, so once a later one acts, ours does.

        The marker's condition fails to evaluate, which refuses a request without calling anyone.
        """
        marker = self._markers[kind] = f"marker-{next(_serial)}"
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
        hook = {
            "name": "marker.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{self.plane.port}/never-called"},
            "rules": [{**rule, "operations": ["CREATE"]}],
            "objectSelector": {"matchLabels": {"marker": marker}},
            "matchConditions": [{"name": "fail", "expression": "object.data.absent == ''"}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        self.api.apply({**_marker_identity(kind), "webhooks": [hook]})
        wait_until(lambda: self._marker_refuses(marker), "the webhook to be in force")

    def _marker_refuses(self, marker):
        metadata = {"name": marker, "labels": {"marker": marker}}
        try:
            self.api.create(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}, dryRun="All"
            )
        except ApiError:
            return True
        return False

    def install(self, policy=None, **options):
        """The whole product: one replica, its webhook and a scheduler. Returns the replica."""
        server = self.topogate(policy, **options)
        self.webhook(server)
        self.scheduler(server)
        return server

    def pods(self, name="", namespace=NAMESPACE):
        """The pods called NAME or NAME-anything: a gang's or a workload's."""
        return [
            pod
            for pod in self.api.list("Pod", namespace)
            if not name or f"{pod['metadata']['name']}-".startswith(f"{name}-")
        ]

    def bound(self, name="", namespace=NAMESPACE):
        """Those of pods() that hold a node: bound, and neither finished nor being deleted."""
        return [
            pod
            for pod in self.pods(name, namespace)
            if node_of(pod)
            and pod["status"]["phase"] in ("Pending", "Running")
            and "deletionTimestamp" not in pod["metadata"]
        ]

    def wait_bound(self, name, count, namespace=NAMESPACE, timeout=60):
        def look():
            pods = self.bound(name, namespace)
            assert len(pods) == count, f"{len(pods)} bound"
            return pods

        return wait_until(look, f"{count} pods of {name} to be bound", timeout)

    def events(self, namespace=NAMESPACE, **fields):
        """Events with these top-level fields, such as type="Warning" or reason=."""
        return [e for e in self.api.list("Event", namespace) if fields.items() <= e.items()]
