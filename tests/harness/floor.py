"""Pods against the built-in policy. `check` and the webhook must both give these verdicts."""

from .objects import IMAGE, NETWORKS, pod

DEFAULT_NETWORK = "v1.multus-cni.io/default-network"
GKE_INTERFACES = "networking.gke.io/interfaces"
RAIL = "rdma-train-rail"
SAFE = {"capabilities": {"drop": ["ALL"]}}

HOST_NETWORK = "hostNetwork spec.hostNetwork"
NO_NETWORK = f"networks metadata.annotations[{NETWORKS}]"
NO_WAY = f"rdmaViaNADOrDevicePlugin metadata.annotations[{NETWORKS}]"
NO_SKU = "nodeSelectorKeys spec.nodeSelector"
HOST_PATH = "podSecurity spec.volumes[0].hostPath"
# gpu-floor matches RDMA pods too, and rdma-train-floor only those.
OFF_FABRIC = [NO_NETWORK, NO_WAY, NO_SKU]


def gpu(**options):
    return pod("case", **options)


def plain(**options):
    return pod("case", gpus=0, **options)


def container(name="side", **security):
    return {"name": name, "image": IMAGE, "securityContext": SAFE | security}


def asking(resource, count="1"):
    return {"resources": {"limits": {resource: count}}}


def setting(name, value):
    """Keywords for pod(). A value that is no string is the variable's valueFrom."""
    return {
        "container": {
            "env": [{"name": name, "value" if isinstance(value, str) else "valueFrom": value}]
        }
    }


def host_path(path):
    return [{"name": "host", "hostPath": {"path": path}}]


def requiring(*terms):
    """Required node affinity. Each term is (key, operator, values...)."""
    terms = [
        {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
        for key, operator, *values in terms
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"nodeAffinity": required}


def _capabilities(path, field):
    return f"capabilitiesAllowed spec.{path}.securityContext.{field}"


def _secured(**security):
    return gpu(container={"securityContext": {"allowPrivilegeEscalation": None, **security}})


def _attached(value, key=NETWORKS):
    return plain(annotations={key: value}, nodeSelector={"sku": "h100"}, hostNetwork=True)


def _on_rail(**options):
    return gpu(annotations={NETWORKS: RAIL}, **options)


SPELLINGS = {
    "name": (RAIL, NETWORKS),
    "namespace": (f"model-training/{RAIL}", NETWORKS),
    "interface": (f"{RAIL}@net1", NETWORKS),
    "namespace and interface": (f"model-training/{RAIL}@net1", NETWORKS),
    "second of a list": (f"storage, {RAIL}", NETWORKS),
    "padded parts": (f"\n model-training / {RAIL} @ net1\t", NETWORKS),
    "Unicode spaces": (f"storage,\u00a0\u2003{RAIL}\u3000\u0085", NETWORKS),
    "JSON": (f'[{{"name": "{RAIL}"}}]', NETWORKS),
    "JSON, second": (f'[{{"name": "a"}},\n{{"name": "{RAIL}", "namespace": ""}}]', NETWORKS),
    "JSON, capitals": (f'[{{"NAME": "{RAIL}", "NameSpace": "model-training"}}]', NETWORKS),
    "JSON, long s": (f'[{{"name": "{RAIL}", "name\u017fpace": "model-training"}}]', NETWORKS),
    "JSON, escapes": ('[{"n\\u0061me": "rdma-tr\\u0061in-rail"}]', NETWORKS),
    "default network": (f"model-training/{RAIL}", DEFAULT_NETWORK),
    "default network, JSON": (
        f'[{{"name": "{RAIL}", "namespace": "model-training"}}]',
        DEFAULT_NETWORK,
    ),
    "GKE": (f'[{{"interfaceName": "eth1", "network": "{RAIL}"}}]', GKE_INTERFACES),
    "GKE, Kelvin sign": (f'[{{"networ\u212a": "{RAIL}"}}]', GKE_INTERFACES),
}
AMBIGUOUS = {
    "a key twice": f'[{{"name": "storage", "name": "{RAIL}"}}]',
    "a key in two cases": f'[{{"name": "storage", "Name": "{RAIL}"}}]',
    "two namespaces": f'[{{"name": "{RAIL}", "namespace": "a", "name\u017fpace": "b"}}]',
    "cut short": f'[{{"name": "{RAIL}"',
    "text after the JSON": f'[{{"name": "storage"}}] {RAIL}',
    "no list": f'{{"name": "{RAIL}"}}',
    "a NUL": f'[{{"name": "storage\\u0000{RAIL}"}}]',
    "two slashes": f"a/b/{RAIL}",
}
OTHER_GPUS = [
    "nvidia.com/gpu.shared",
    "nvidia.com/mig-1g.10gb",
    "amd.com/gpu",
    "amd.com/cpx_nps4",
    "gpu.intel.com/i915",
]
OTHER_RDMA = [
    "vpc.amazonaws.com/efa",
    "nvidia.com/hostdev",
    "nvidia.com/rdma-vf",
    "mellanox.com/ib",
]
TAKING = {
    "NVIDIA_VISIBLE_DEVICES": "0,1",
    "NVIDIA_GDS": "enabled",
    "NVIDIA_GDRCOPY": "$(OTHER)",
    "NVIDIA_NVSWITCH": "enabled",
    "NVIDIA_IMEX_CHANNELS": "0",
    "NVIDIA_MIG_CONFIG_DEVICES": "all",
    "NVIDIA_MIG_MONITOR_DEVICES": "all",
}
DEVICE_KEYS = [
    "cdi.k8s.io/a",
    "nvidia.cdi.k8s.io/a",
    "devices.gke.io/container.main",
    "devices.nri.io/pod",
]
DEVICE_MOUNT = {
    "volumes": [{"name": "a", "emptyDir": {}}],
    "container": {
        "volumeMounts": [{"name": "a", "mountPath": "/var//run/nvidia-container-devices/0"}]
    },
}
BY_VARIABLE = "unallocatedDevices spec.containers[0].env[0]"
RDMA_PATHS = [
    "/",
    "/dev",
    "/dev/",
    "/dev/infiniband",
    "//dev/./infiniband/",
    "/dev/infiniband/uverbs0",
    "/proc/1/root/dev/infiniband",
    "/proc/self/root",
]

# By name: the pod, and "RULE FIELD" for each breach.
CASES = {
    "a GPU pod": (gpu(), []),
    "an RDMA pod": (gpu(rdma=True), []),
    "host network": (gpu(hostNetwork=True), [HOST_NETWORK]),
    "no runtime class": (gpu(runtimeClassName=None), ["runtimeClass spec.runtimeClassName"]),
    "another runtime": (gpu(runtimeClassName="runc"), ["runtimeClass spec.runtimeClassName"]),
    **{
        f"service account {name!r}": (
            gpu(serviceAccountName=name),
            ["nonDefaultServiceAccount spec.serviceAccountName"],
        )
        for name in (None, "", "default")
    },
    "the older serviceAccount": (gpu(serviceAccountName=None, serviceAccount="trainer"), []),
    "privileged": (_secured(privileged=True), [_capabilities("containers[0]", "privileged")]),
    "drop: all": (_secured(capabilities={"drop": ["all"]}), []),
    **{
        f"drop {drop}": (
            _secured(capabilities={"drop": drop}),
            [_capabilities("containers[0]", "capabilities.drop")],
        )
        for drop in (None, ["NET_RAW"], ["CAP_ALL"])
    },
    **{
        f"add {name}": (_secured(capabilities={"add": [name]}), [])
        for name in ("IPC_LOCK", "CAP_IPC_LOCK", "ipc_lock")
    },
    **{
        f"add {name}": (
            _secured(capabilities={"add": ["IPC_LOCK", name]}),
            [_capabilities("containers[0]", "capabilities.add")],
        )
        for name in ("SYS_ADMIN", "cap_net_admin", "ALL")
    },
    "a privileged init container": (
        gpu(initContainers=[container("first"), container(privileged=True)]),
        [_capabilities("initContainers[1]", "privileged")],
    ),
    "a bare sidecar": (
        gpu(initContainers=[{"name": "side", "image": IMAGE, "restartPolicy": "Always"}]),
        [_capabilities("initContainers[0]", "capabilities.drop")],
    ),
    "a privileged neighbour": (
        gpu(containers=[container("main") | asking("nvidia.com/gpu"), container(privileged=True)]),
        [_capabilities("containers[1]", "privileged")],
    ),
    "GPUs in an init container only": (
        plain(hostNetwork=True, initContainers=[container() | asking("nvidia.com/gpu")]),
        [HOST_NETWORK],
    ),
    **{
        f"GPUs as {count!r}": (
            plain(hostNetwork=True, container=asking("nvidia.com/gpu", count)),
            [HOST_NETWORK],
        )
        for count in (1, "1000m", "1e0", "+8", "1k")
    },
    "GPUs as a device class": (
        plain(
            hostNetwork=True, container=asking("deviceclass.resource.kubernetes.io/gpu.nvidia.com")
        ),
        [HOST_NETWORK],
    ),
    **{
        f"GPUs as {name}": (
            plain(hostNetwork=True, runtimeClassName=None, container=asking(name)),
            [HOST_NETWORK, *["runtimeClass spec.runtimeClassName"] * ("nvidia" in name)],
        )
        for name in OTHER_GPUS
    },
    "AMD's GPUs on the fabric": (
        plain(rdma=True, runtimeClassName=None, container=asking("amd.com/gpu")),
        [],
    ),
    "a default network without its namespace": (
        plain(annotations={DEFAULT_NETWORK: RAIL}),
        [*OFF_FABRIC, f"networkAnnotation metadata.annotations[{DEFAULT_NETWORK}]"],
    ),
    "an RDMA resource": (plain(container=asking("rdma/shared_a")), [NO_NETWORK, NO_SKU]),
    "an RDMA resource in an init container": (
        plain(initContainers=[container() | asking("rdma/hca")]),
        [NO_NETWORK, NO_SKU],
    ),
    **{
        f"network: {k}": (_attached(*v), [HOST_NETWORK, *[NO_NETWORK, NO_WAY] * ("GKE" in k)])
        for k, v in SPELLINGS.items()
    },
    **{
        f"ambiguous: {name}": (
            plain(annotations={NETWORKS: value}),
            [*OFF_FABRIC, f"networkAnnotation metadata.annotations[{NETWORKS}]"],
        )
        for name, value in AMBIGUOUS.items()
    },
    "another network beside the rail": (gpu(rdma=True, annotations={NETWORKS: f"a,{RAIL}"}), []),
    **{
        f"host path {path}": (
            plain(volumes=host_path(path)),
            [*OFF_FABRIC, HOST_PATH, "rdmaViaNADOrDevicePlugin spec.volumes[0].hostPath.path"],
        )
        for path in RDMA_PATHS
    },
    "a host path beside the rail": (
        gpu(rdma=True, volumes=host_path("/dev")),
        [HOST_PATH, "rdmaViaNADOrDevicePlugin spec.volumes[0].hostPath.path"],
    ),
    "the runtime's socket": (
        gpu(volumes=host_path("/run/containerd/containerd.sock")),
        [HOST_PATH],
    ),
    **{key: (gpu(**{key: True}), [f"podSecurity spec.{key}"]) for key in ("hostPID", "hostIPC")},
    "a host port": (
        gpu(container={"ports": [{"containerPort": 80, "hostPort": 80}]}),
        ["podSecurity spec.containers[0].ports[0].hostPort"],
    ),
    "no seccomp": (
        gpu(securityContext={"seccompProfile": {"type": "Unconfined"}}),
        ["podSecurity spec.securityContext.seccompProfile.type"],
    ),
    **{name: (plain(container=asking(name)), [NO_NETWORK, NO_SKU]) for name in OTHER_RDMA},
    **{name: (plain(**setting(name, value)), [BY_VARIABLE]) for name, value in TAKING.items()},
    "all GPUs beside one": (gpu(gpus=1, **setting("NVIDIA_VISIBLE_DEVICES", "all")), [BY_VARIABLE]),
    "all GPUs beside eight": (gpu(gpus=8, **setting("NVIDIA_VISIBLE_DEVICES", "all")), []),
    "GPUs from a Secret": (
        plain(**setting("NVIDIA_VISIBLE_DEVICES", {"secretKeyRef": {"name": "a", "key": "a"}})),
        [BY_VARIABLE],
    ),
    "NVIDIA_MOFED": (gpu(**setting("NVIDIA_MOFED", "enabled")), [BY_VARIABLE, *OFF_FABRIC]),
    "no gate: void": (plain(hostPID=True, **setting("NVIDIA_VISIBLE_DEVICES", "void")), []),
    **{
        key: (
            plain(annotations={key: "nvidia.com/gpu=all"}),
            [f"unallocatedDevices metadata.annotations[{key}]"],
        )
        for key in DEVICE_KEYS
    },
    "the list of mounts": (
        plain(**DEVICE_MOUNT),
        ["unallocatedDevices spec.containers[0].volumeMounts[0].mountPath"],
    ),
    **{
        f"a chosen {key}": (
            gpu(
                rdma=True,
                annotations={NETWORKS: f'[{{"name":"a"}}, {{"name":"{RAIL}","{key}":"1"}}]'},
            ),
            [f"networkAddress metadata.annotations[{NETWORKS}]"],
        )
        for key in ("infiniband-guid", "MAC", "ip\u017f", "cni-args", "deviceID")
    },
    "an address off the fabric": (
        gpu(
            rdma=True,
            annotations={
                NETWORKS: f'[{{"name":"a","mac":"1"}}, {{"name":"{RAIL}","interface":"b"}}]'
            },
        ),
        [],
    ),
    "no sku": (_on_rail(), [NO_SKU]),
    "sku by affinity": (_on_rail(affinity=requiring(("sku", "In", "a"), ("sku", "Exists"))), []),
    "sku in one term of two": (
        _on_rail(affinity=requiring(("sku", "In", "a"), ("pool", "Exists"))),
        [NO_SKU],
    ),
    "sku only avoided": (_on_rail(affinity=requiring(("sku", "NotIn", "a"))), [NO_SKU]),
    "every breach at once": (
        gpu(
            hostNetwork=True,
            runtimeClassName=None,
            serviceAccountName=None,
            volumes=host_path("/dev"),
            container={"securityContext": {"capabilities": None}},
        ),
        [
            HOST_NETWORK,
            _capabilities("containers[0]", "capabilities.drop"),
            "runtimeClass spec.runtimeClassName",
            "nonDefaultServiceAccount spec.serviceAccountName",
            "rdmaViaNADOrDevicePlugin spec.volumes[0].hostPath.path",
            HOST_PATH,
            *OFF_FABRIC,
        ],
    ),
    "no gate: a plain pod": (plain(hostNetwork=True, serviceAccountName=None), []),
    "no gate: zero GPUs": (plain(hostNetwork=True, container=asking("nvidia.com/gpu", 0)), []),
    "no gate: another device": (plain(hostNetwork=True, container=asking("example.com/rdma")), []),
    "no gate: a longer name": (_attached(f"{RAIL}-docs"), []),
    "no gate: another namespace's": (_attached(f"elsewhere/{RAIL}"), []),
    "no gate: an interface's name": (_attached(f"storage@{RAIL}"), []),
    **{
        f"no gate: host path {path}": (plain(volumes=host_path(path)), [])
        for path in ("/dev/fuse", "/devices", "/dev/infiniband2", "/data/dev/infiniband")
    },
    "the rail from another namespace": (
        plain(namespace="lab", annotations={NETWORKS: f"model-training/{RAIL}"}),
        [NO_SKU],
    ),
    "no gate: the name in another namespace": (
        plain(namespace="lab", annotations={NETWORKS: RAIL}),
        [],
    ),
    "a GKE network from another namespace": (
        plain(namespace="lab", annotations={GKE_INTERFACES: SPELLINGS["GKE"][0]}),
        OFF_FABRIC,
    ),
    **{
        f"exempt: {namespace}": (gpu(namespace=namespace, hostNetwork=True), [])
        for namespace in ("kube-system", "gpu-operator", "nvidia-network-operator", "topogate")
    },
}
