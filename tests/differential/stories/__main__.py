import argparse
import collections
import sys
import tempfile
import time

from harness import Cluster
from harness.tools import economise_go

from .play import AT_ONCE, DEADLINE, RESTLESS, JobControlPlane, Stories


def main():
    parser = argparse.ArgumentParser(prog="differential.stories")
    parser.add_argument("--stories", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1, help="of the first; the others count up")
    parser.add_argument("--at-once", type=int, default=AT_ONCE)
    parser.add_argument("--deadline", type=int, default=DEADLINE, help="seconds with no change")
    parser.add_argument("--all", action="store_true", help="also print the stories that pass")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.stories)

    economise_go()
    began, counts = time.monotonic(), collections.Counter()
    with (
        tempfile.TemporaryDirectory(prefix="topogate-stories-") as folder,
        JobControlPlane(folder) as plane,
        Cluster(plane, folder) as cluster,
    ):
        for told in Stories(cluster, options.deadline).tell(seeds, options.at_once):
            counts.update(told.counts)
            counts.update(f"stories with: {verdict}" for verdict in told.verdicts)
            counts.update({"stories": 1, "stories with a fault": int(told.has_fault)})
            if options.all or told.has_fault or RESTLESS in told.verdicts:
                print(*told.lines, sep="\n", flush=True)
            if counts["stories"] % AT_ONCE == 0:
                done, failed = counts["stories"], counts["stories with a fault"]
                print(f"{time.monotonic() - began:5.0f} s  {done} stories, {failed} with a fault")
    for what, count in sorted(counts.items()):
        print(f"{count:7}  {what}")
    return bool(counts["stories with a fault"])


sys.exit(main())
