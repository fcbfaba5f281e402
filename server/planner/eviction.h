/* Evicts a set of pods, all or none. */
#pragma once

#include "kube/client/client.h"
#include "planner/status/actions.h"

struct eviction_result {
    bool done;              /* some pod or workload has been told to stop */
    struct strings refused; /* the UIDs of pods that may not be evicted */
    bool by_budget;         /* of some of those */
    int64_t retry_after;    /* not 0 if the API server was too busy to say; nothing was evicted */
};

/* Tries the evictions as a dry run first, and holds the set against the disruption budgets. */
struct eviction_result evict_all(struct kube *kube, struct arena *arena,
                                 const struct eviction *eviction, const struct stop *stop);
