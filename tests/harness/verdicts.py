"""Verdicts of `topogate check` and of the webhook in one form: "RULE FIELD" for each breach."""

import json
import re

import yaml

from .api import ApiError
from .server import run_topogate

_LINE = re.compile(r"^- (\S+): .* \[\S+: (\w+)\]$", re.MULTILINE)


def breaches(result, key="violations"):
    """Of one result of `check -o json`."""
    return sorted(f"{found['rule']} {found['field']}" for found in result[key])


def in_denial(message):
    return sorted(f"{rule} {field}" for field, rule in _LINE.findall(message))


def denied(write):
    """The breaches for which the webhook refuses write(). Any other refusal is raised."""
    try:
        write()
    except ApiError as error:
        if error.status != 403 or not in_denial(error.message):
            raise
        return in_denial(error.message)
    return []


def rules(found):
    return sorted({breach.split()[0] for breach in found})


def write_yaml(path, documents):
    path.write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
    return path


def check(folder, objects, policy=None, cluster=None, flags=()):
    """The results of `check -o json`. Its exit status must agree with them."""
    flags = list(flags)
    if objects is not None:
        flags.append(write_yaml(folder / "objects.yaml", objects))
    if policy:
        flags += ["--policy", write_yaml(folder / "policy.yaml", policy)]
    if cluster:
        flags += ["--cluster", write_yaml(folder / "cluster.yaml", cluster)]
    run = run_topogate("check", "-o", "json", *flags)
    assert run.returncode in (0, 1), run.stderr
    results = json.loads(run.stdout)["results"]
    assert all(result["allowed"] == (not result["violations"]) for result in results)
    assert run.returncode == (not all(result["allowed"] for result in results))
    return results
