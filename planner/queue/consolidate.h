/* Which running work to move, so that a waiting gang starts at its ideal span. */
#pragma once

#include "base/clock.h"
#include "planner/queue/queue.h"
#include "planner/victims/victims.h"

#define MOVE_COOL_DOWN HOUR

enum {
    GANGS_TO_CONSOLIDATE_FOR = 8 /* at the head of the queue, which bounds the cost of a pass */
};

struct consolidation {
    const struct gang *gang;
    struct placement placement; /* of that gang, once the work has left */
    struct move *moves;
    size_t move_count; /* 0 if no set of moves would do */
};

/* Whether it waits for room alone, and none of it runs. */
bool could_gain_from_moves(const struct decision *decision);

/*
 * The cheapest set has the fewest GPUs. Only work of the gang's priority or lower is moved, and
 * each to a place that is no wider and no less healthy than its own. It lives in the snapshot's
 * arena.
 */
struct consolidation consolidate_for(struct snapshot *snapshot, const struct decision *decision,
                                     const struct gangs *movable, int64_t now);

/* For the first gang in the queue that moves would start. */
struct consolidation consolidate_queue(struct snapshot *snapshot, const struct queue_result *queue,
                                       const struct gangs *movable, int64_t now);
