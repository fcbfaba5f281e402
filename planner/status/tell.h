/* What gangs are told: why they wait, where they are placed, and of faults under them. */
#pragma once

#include "planner/queue/queue.h"
#include "planner/status/outbox.h"

/* What a gang has been told. A zeroed one is ready to use. */
struct telling {
    const char *reason;
    int64_t next_at, interval; /* of the next change of reason */
    int64_t noted_at;          /* when its place and its estimate were last written */
};

struct wait_report {
    const struct gang *gang;
    const char *reason;
    int64_t resized_at; /* when it last gained or lost a member */
    size_t position;    /* in the queue, or 0 */
    int64_t estimated_start;
    const struct gang_claim *claim; /* or NULL */
};

/*
 * The scheduler does not call /filter on a full cluster or for a gated pod, so the reason also goes
 * on the members that have no ticket.
 */
void tell_wait(struct outbox *outbox, struct telling *telling, const struct wait_report *report);

/* Adds the plan to the log and the metrics and, unless it is only shadow mode's, to the Events. */
void tell_placed(struct outbox *outbox, struct planner_cache *cache,
                 const struct decision *decision, const char *remark);

/*
 * Warns each running gang of a node or uplink under it that has gone bad, but for the warnings in
 * `warned`. Gives all that hold now.
 */
struct strings tell_bad_links(struct outbox *outbox, struct planner_cache *cache,
                              struct names *warned);
