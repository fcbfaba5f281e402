"""Through priorities, completions, restarts and lost nodes, no Job is worse off with topogate."""

import collections

from differential.stories.play import JobControlPlane, Stories
from harness import Cluster

SEEDS = range(18, 30)


def test_what_the_stock_scheduler_runs_whole_topogate_does_too(tmp_path):
    """`make stories` tells 500."""
    with JobControlPlane(tmp_path) as plane, Cluster(plane, tmp_path) as cluster:
        stories = list(Stories(cluster).tell(SEEDS))
    assert not ["\n".join(story.lines) for story in stories if story.has_fault]
    counts = sum((story.counts for story in stories), collections.Counter())
    assert counts["times that a Job ran whole on both sides"] >= 3 * len(SEEDS)
    for mishap in "completes", "loses a pod", "restarts", "loses a node":
        assert counts[f"event: a Job {mishap}"]
