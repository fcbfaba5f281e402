/* The work that holds room on the nodes, and when it says that it will end. */
#pragma once

#include "planner/cache/cache.h"
#include "planner/reservations/reservations.h"

#define END_UNKNOWN (NEVER - 1) /* it will end, but has not said when */

struct running_pod {
    const struct pod *pod; /* NULL until it is bound */
    int position;
    int gpus;
    struct resources demand;
};

/* Pods that end together: a gang's, or one alone. */
struct running_job {
    const char *key; /* the gang's, else the pod's UID */
    int64_t start;
    int64_t end; /* NEVER for a service, such as a Deployment's pod */
    int32_t priority;
    bool leaving; /* it is terminating, or may be evicted at any time */
    struct running_pod *pods;
    size_t pod_count;
};

struct running_jobs {
    struct running_job **items;
    size_t count;
};

/* Adds the bound pods, but for those of DaemonSets and static ones. */
void running_add_bound(struct running_jobs *jobs, struct planner_cache *cache, struct arena *arena,
                       const struct reservations *table);

/* Adds the plans and holds from the table's row `first` on, as if they started now. */
void running_add_reserved(struct running_jobs *jobs, struct planner_cache *cache,
                          struct arena *arena, const struct reservations *table, size_t first);

/* A job that has overrun its run time is as one that gave none. */
static inline int64_t running_end(const struct running_job *job, int64_t now)
{
    return job->end > now ? job->end : job->leaving ? now : END_UNKNOWN;
}

/* When the gang would end if it started now: by its members, or by the pods under its key. */
int64_t gang_end(const struct planner_cache *cache, const struct gang *gang, int64_t now);
int64_t indexed_end(const struct planner_cache *cache, const char *key, int64_t now);

/* Both give 0 if it is unknown. */
int64_t pod_run_time(const struct planner_cache *cache, const struct pod *pod);
int64_t gang_run_time(const struct planner_cache *cache, const struct gang *gang);
