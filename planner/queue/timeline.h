/* A snapshot with its time, and with the jobs whose ends will free its room. */
#pragma once

#include "planner/cache/running.h"
#include "planner/cache/snapshot.h"

struct timeline {
    struct snapshot *snapshot;
    int64_t now;
    struct running_jobs jobs; /* read them through timeline_jobs */
    bool has_bound_jobs;
    size_t reservations_seen;
};

/* All that takes room. Most runs of the queue never ask, so it is looked at only then. */
static inline const struct running_jobs *timeline_jobs(struct timeline *timeline)
{
    const struct snapshot *snapshot = timeline->snapshot;
    if (!timeline->has_bound_jobs)
        running_add_bound(&timeline->jobs, snapshot->cache, snapshot->arena,
                          snapshot->reservations);
    running_add_reserved(&timeline->jobs, snapshot->cache, snapshot->arena, snapshot->reservations,
                         timeline->reservations_seen);
    timeline->has_bound_jobs = true;
    timeline->reservations_seen = snapshot->reservations->all.count;
    return &timeline->jobs;
}
