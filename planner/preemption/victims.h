/* The running work that a gang could evict, and the cheapest part of it that makes room. */
#pragma once

#include "planner/placement/attempt.h"

struct holding {
    const struct pod *pod;
    struct resources demand;
    int position; /* -1 if its node is gone */
};

/* What is evicted together: a whole gang, or one other pod. */
struct victim {
    struct holding *holdings;
    size_t holding_count;
    int32_t priority;
    int64_t cost; /* its GPUs, then its pods */
    bool is_gang;
    bool spared;
    bool evicted; /* as the snapshot simulates now */
    int mark;     /* scratch */
};

/* What one pod adds to its victim's cost. */
int64_t holding_cost(const struct planner_cache *cache, const struct resources *demand);

struct victim_list {
    struct victim **items;
    size_t count;
};

struct victims {
    struct snapshot *snapshot;
    struct victim_list all;      /* the lowest priority first, then the cheapest */
    struct victim_list *by_node; /* by position */
    struct occupant occupant;
    struct victim leaving; /* the pods that are terminating anyway */
};

/* Pods by their UIDs. */
struct victim_rules {
    struct strings spared; /* must stay */
    struct strings
        overdue; /* have overrun on the gang's claim, and go first whatever their priority */
};

/* All other work below this priority. */
struct victims victims_find(struct snapshot *snapshot, struct arena *arena, const struct gang *gang,
                            int32_t priority, const struct victim_rules *rules);
/* Has the snapshot simulate the victim gone, or back. */
void victim_simulate(struct snapshot *snapshot, struct victim *victim, bool evicted);

struct victim_set {
    struct victim_list victims;
    int64_t cost;
    const struct domain *within; /* NULL if there is no such set */
};

/*
 * Among the victims now simulated gone, the cheapest set that leaves room for the attempt's members
 * in one domain of its required level. It counts room only, so segments may still not fit.
 */
struct victim_set victims_cheapest(struct victims *victims, struct placement_attempt *attempt,
                                   struct arena *arena);
