/*
 * The answers to the scheduler's three questions. Any replica gives them, and none changes the
 * cache.
 */
#pragma once

#include "planner/extender/vacated.h"
#include "planner/ledger/lone_pods.h"
#include "planner/ledger/secret.h"
#include "planner/lifecycle/record.h"

struct extender_args {
    struct arena *arena;
    struct planner_cache *cache;
    struct instant now;
    struct gang_record *records;       /* the leader has them */
    const struct ledger *proposed;     /* being stored: it keeps room already, but passes no pod */
    const struct ledger_state *stored; /* NULL until it is known */
    bool ready;                        /* the cache has been listed */
    const struct lone_pods *lone_pods; /* NULL if no watch keeps them current */
    const struct vacated_node *vacated;
    int64_t pods_version; /* the resourceVersion that the watch of pods has reached */
    const struct pod *pod;
    bool only_gpu_pods;   /* any other is only kept from crowding a gang out */
    struct strings nodes; /* those on offer */
};

/* The one whose room is kept, or NULL. */
static inline const struct ledger *extender_ledger(const struct extender_args *args)
{
    return args->proposed ? args->proposed : args->stored ? &args->stored->ledger : NULL;
}

struct filtered {
    bool *passes;
    const char **refusals; /* NULL for a node that passes, and where another's says it all */
    const char *error;     /* no answer yet: the scheduler tries again on a timer */
};

/* Whether the watches have come far enough for /filter, as planner/ledger/lone_pods.h explains. */
bool extender_is_current(const struct extender_args *args);
struct filtered extender_filter(const struct extender_args *args);

/* The nodes lately scored best for each gang: the scheduler binds faster than the watch reports. */
struct recent_picks {
    struct {
        uint64_t gang;
        int position; /* in the topology */
    } picks[64];
};

int *extender_prioritize(const struct extender_args *args, struct recent_picks *recent);

/* For each node, whether the scheduler may evict `victims[node]`, given as UIDs. */
bool *extender_preempt(const struct extender_args *args, const struct strings *victims);
