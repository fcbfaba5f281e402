"""The files of deploy/, which the tests use as they are but for addresses and certificates."""

import functools
import json
import subprocess

import yaml

from .tools import ROOT, tool

CHART = ROOT / "deploy/chart"
DEFAULT_POLICY = CHART / "files/default-policy.yaml"


def parse(text):
    return [document for document in yaml.load_all(text, yaml.CSafeLoader) if document]


def load(path):
    return parse(path.read_text())


@functools.cache
def _helm_template(values, flags):
    command = "template topogate --namespace topogate --no-hooks --values -"
    argv = [tool("helm"), *command.split(), *flags, CHART]
    result = subprocess.run(argv, input=values, capture_output=True, text=True, check=False)
    if result.returncode:
        raise ValueError(result.stderr)
    return result.stdout


def render(flags=("--kube-version=1.34.3",), **values):
    """The chart's objects with these values, less its hooks. Raises ValueError if helm fails."""
    return parse(_helm_template(json.dumps(values), tuple(flags)))


def rbac():
    """The server's rights, and the admission policies that confine them."""
    names = ("rbac", "requeue", "confinement")
    return [obj for name in names for obj in load(ROOT / f"deploy/manifests/{name}.yaml")]


def policy_text(path):
    """A policy file or folder as the one text that the chart takes."""
    files = sorted([*path.glob("*.y*ml"), *path.glob("*.json")]) if path.is_dir() else [path]
    return "\n---\n".join(file.read_text() for file in files)


def webhooks(policy_path=None, values=None):
    if not policy_path and not values:
        return load(ROOT / "deploy/manifests/webhook.yaml")
    objects = render(**{"policy": policy_text(policy_path or DEFAULT_POLICY), **(values or {})})
    return [o for o in objects if o["kind"].endswith("WebhookConfiguration")]


def scheduler_configuration():
    return load(ROOT / "deploy/scheduler-config.yaml")[0]
