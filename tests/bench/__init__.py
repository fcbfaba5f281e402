"""`make bench`: each figure beside its baseline. See docs/performance.md."""
