"""A real Kubernetes control plane on loopback, with topogate beside it. See tests/README.md."""

from .api import Api, ApiError
from .certs import Authority
from .cluster import Cluster
from .controlplane import ControlPlane
from .objects import (
    NAMESPACE,
    definition,
    fleet,
    gang,
    job,
    node,
    node_of,
    pod,
    policy,
    template,
    waiting_reason,
)
from .process import Process, free_port
from .server import Topogate, run_topogate
from .tools import BINARY, ROOT, tool
from .wait import stays, wait_until

__all__ = [
    "BINARY",
    "NAMESPACE",
    "ROOT",
    "Api",
    "ApiError",
    "Authority",
    "Cluster",
    "ControlPlane",
    "Process",
    "Topogate",
    "definition",
    "fleet",
    "free_port",
    "gang",
    "job",
    "node",
    "node_of",
    "pod",
    "policy",
    "run_topogate",
    "stays",
    "template",
    "tool",
    "wait_until",
    "waiting_reason",
]
