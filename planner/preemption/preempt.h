/* Whom to evict so that a whole gang can start. */
#pragma once

#include "planner/placement/place.h"
#include "planner/preemption/victims.h"

struct preemption {
    struct placement placement; /* once the victims and the terminating pods have left */
    const struct pod **victims;
    size_t victim_count; /* 0 if the pods that are terminating already make enough room */
};

/*
 * The cheapest set has the lowest top priority, then the fewest GPUs, then the fewest pods. No
 * placement means that no eviction would help. Without `may_evict`, only pods that are
 * terminating already count. The result lives in the snapshot's arena.
 */
struct preemption preempt_for(struct snapshot *snapshot, const struct place_request *request,
                              const struct victim_rules *rules, bool may_evict);
