/* One pass over the waiting gangs: who starts now and where, and why the others wait. */
#pragma once

#include "gang/world.h"
#include "score/fleet.h"

struct decision {
    struct gang *gang;
    bool placed;        /* every member now has a host, and its room is reserved in the cluster */
    const char *reason; /* why it waits; it changes only when the cause does, not with the clock */
    size_t position;    /* in the queue, from 1 */
    struct span span;
    struct span ideal;

    struct host **claimed; /* nodes that it gets as they drain or as the victims leave */
    size_t claimed_count;
    const struct pod **victims; /* to evict, so that the whole gang can start */
    size_t victim_count;
};

struct pass {
    struct decision *decisions; /* in queue order */
    size_t count;
    int64_t revisit; /* when time alone could change a decision, or NEVER */
};

/* What lasts from one pass to the next, such as claims. Losing it loses no correctness. */
struct queue;
struct queue *queue_new(void);
void queue_free(struct queue *queue);

/*
 * Finds hosts for the members that have none; those that have one stay. The caller has reserved the
 * room of earlier plans. A gang with a `hold` waits with that reason. Sets the hosts' claims.
 */
struct pass queue_run(struct queue *queue, struct world *world, struct arena *arena,
                      const struct gangs *gangs, int64_t now);
