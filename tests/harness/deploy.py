"""The files of deploy/, which the tests use as they are but for addresses and certificates."""

import yaml

from .tools import ROOT


def load(path):
    return [document for document in yaml.safe_load_all(path.read_text()) if document]


def rbac():
    return load(ROOT / "deploy/manifests/rbac.yaml")


def webhook():
    return load(ROOT / "deploy/manifests/webhook.yaml")[0]


def scheduler_configuration():
    return load(ROOT / "deploy/scheduler-config.yaml")[0]
