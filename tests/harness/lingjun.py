"""Nodes from the topology file of Alibaba's Lingjun data set. `lingjun.py CSV` prints them."""

import csv
import json
import sys
from pathlib import Path


def nodes(path):
    """Each host gets 8 GPUs, its PSW switch as its block and its ASW switch as its rack."""
    return [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": row["ip"][:16],
                "labels": {"block": row["PSW"], "rack": row["ASW"]},
            },
            "status": {"allocatable": {"nvidia.com/gpu": "8", "pods": "110"}},
        }
        for row in csv.DictReader(Path(path).read_text().splitlines())
    ]


if __name__ == "__main__":
    json.dump({"apiVersion": "v1", "kind": "List", "items": nodes(sys.argv[1])}, sys.stdout)
