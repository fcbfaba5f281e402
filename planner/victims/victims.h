/*
 * Which running work to stop, so that a whole gang can start. Nothing here changes the snapshot,
 * and the results live in its arena.
 */
#pragma once

#include "planner/victims/move.h"

struct victim_rules {
    int32_t below; /* work of a lower priority may go; INT32_MIN: only what is leaving or overran */
    struct strings overran;    /* pod UIDs: these go first, whatever their priority */
    struct strings spared;     /* pod UIDs that must stay */
    const struct span *widest; /* the most that the gang may then span, or NULL */
    bool awaits_devices;       /* claims that outlive their pods count as leaving */
    struct names *stopped_at;  /* by work_identity: the int64_t time of its latest stop */
};

/* Whether its UID is among these, or it is in an exempt namespace, where nothing may be stopped. */
bool pod_is_spared(const struct planner_cache *cache, const struct strings *spared,
                   const struct pod *pod);

struct victim_choice {
    /* Once the victims and the leaving pods have gone. It has no nodes if nothing helps. */
    struct placement placement;
    const struct pod **victims; /* a gang's pods are side by side */
    size_t victim_count;        /* 0 if the leaving pods suffice */
    struct move *moves;         /* only from victims_to_move */
    size_t move_count;
};

/* The cheapest set has the lowest top priority, and then the least victim_cost. */
struct victim_choice victims_to_preempt(struct snapshot *snapshot,
                                        const struct place_request *request,
                                        const struct victim_rules *rules);

/*
 * The set with the fewest GPUs that gives the gang its ideal. Only work of the gang's priority or
 * lower is moved, and each to a place that is no wider and no less healthy than its own.
 */
struct victim_choice victims_to_move(struct snapshot *snapshot, const struct place_request *request,
                                     const struct span *ideal, const struct gangs *movable,
                                     int64_t now);
/* A move frees nothing, so it helps only a gang whose GPUs are free already, somewhere. */
bool has_enough_free_gpus(struct snapshot *snapshot, const struct gang *gang);
