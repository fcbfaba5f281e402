/*
 * All that must outlive a leader: the plans that are not yet wholly bound, the claims, the
 * orders to stop work, the faults of nodes and the reserved ones. It is stored as one object, so
 * one write commits a step whole, and a precondition on that write puts all planners in one order.
 * Its times are by the wall clock.
 */
#pragma once

#include "planner/cache/cache.h"
#include "planner/faults/record.h"
#include "planner/reservations/reservations.h"

enum {
    LEDGER_VERSION = 1,
    LEDGER_MAX_BYTES = 960 * 1024, /* a Secret holds 1 MiB */
};

struct assignment {
    const char *pod; /* its UID; NULL while the room is held for a pod to come */
    const char *node;
    int rank;       /* -1 if any member may take it */
    int64_t issued; /* the generation that gave it to this pod */
    struct resources demand;
    bool vacated; /* it is held, and a member has run there */
};

struct plan {
    const char *gang; /* its key */
    int32_t priority;
    struct assignment *assignments; /* in the order of plan_sort */
    size_t assignment_count;
};

struct gang_claim {
    const char *gang; /* its key */
    int32_t priority;
    struct strings nodes; /* none while it has lapsed */
    int64_t start;        /* not before; work that will end by then may use the nodes. Or 0. */
    int64_t since;        /* when it last gained a node, or work was last stopped for it */
    bool freed;           /* work has been stopped for it */
    int64_t until;        /* by when that work will have left, or be overdue */
    bool lower_only;      /* it keeps out only work of a lower priority */
    int anywhere; /* members that any free node would suit; lower priority keeps off those too */
    struct strings teams; /* by team_id: of its own priority, they count as lower */

    /* The jobs that came to its nodes on the promise to end in time, by a hash of their keys. */
    struct strings backfill;
    int64_t *backfill_ends; /* by when each is to end; NULL if that was not stored */
    struct strings overran; /* those that did not */

    int64_t stalled_since; /* 0 while its start is in sight, or it keeps no GPU idle */
    int blockers;          /* the fewest pods with no end in sight that it has waited for since */
    int lapses;
    int64_t lapsed_until;
    struct strings stuck; /* the nodes that it lapsed over */
};

/* Kept until the work has stopped, or for a move's cool-down. */
struct stop_order {
    struct plan room;     /* under the work's key; its assignments are where a move takes it */
    const char *pod;      /* the UID of a lone pod, whose key is "namespace/name"; else NULL */
    const char *workload; /* as work_identity gives it */
    const char *cause;
    const char *sake; /* the key of the gang that it is for, which may be its own */
    int64_t at;
    int running;   /* pods that ran then; 0 once all of them are leaving */
    int64_t until; /* the room is kept no longer */

    /* For CAUSE_FAILED_START, whose `sake` is the UID of the latest pod that failed to start: */
    struct strings avoided; /* nodes, the latest last; before `until`, not even a last resort */
    int replacements, yields, rollbacks; /* the stops of each kind since its pods last ran */
};

static inline bool has_failed_to_start(const struct stop_order *memory)
{
    return memory->replacements || memory->yields || memory->rollbacks;
}

/* The run time by which a gang went ahead of others. Kept while one that waited then still does. */
struct promise {
    const char *gang; /* its key */
    int64_t made;
    int64_t end; /* 0 once it has passed, and the gang has been warned */
};

/* The leader's choice for one of the policy's reservations. */
struct reserved_nodes {
    const char *name;
    struct strings nodes;
    const char *problem; /* why it cannot be met, or NULL */
    bool has_begun;      /* so the nodes are chosen for good */
    int64_t changed_at;  /* when it got these nodes, or began; 0 before that */
};

struct reserved_nodes_list {
    struct reserved_nodes *items;
    size_t count;
};

struct ledger {
    int64_t generation; /* grows with each commit */
    int64_t term;       /* grows with each new leader */
    struct plan *plans; /* in the order of ledger_sort */
    size_t plan_count;
    struct gang_claim *claims;
    size_t claim_count;
    struct stop_order *stops;
    size_t stop_count;
    struct promise *promises;
    size_t promise_count;
    struct fault_records faults;
    struct reserved_nodes_list reserved;
};

struct assignment assignment_copy(struct arena *arena, const struct assignment *assignment);
struct plan plan_copy(struct arena *arena, const struct plan *plan);
struct gang_claim claim_copy(struct arena *arena, const struct gang_claim *claim);

/* Notes that work is stopped for the claim now. */
void claim_free(struct gang_claim *claim, int64_t now);

/* The assignment of a member that has a node. It borrows from the member. */
struct assignment member_assignment(const struct member *member);

void plan_sort(struct plan *plan);
void ledger_sort(struct ledger *ledger);
/* Gives each plan whose pods have a new key to the gang that they are in now, merging several. */
const struct ledger *ledger_regroup(struct arena *arena, const struct ledger *ledger,
                                    const struct planner_cache *cache, const struct gangs *gangs);

/* These give NULL if there is none, and plan_assignment accepts NULL. */
const struct gang_claim *ledger_claim(const struct ledger *ledger, const char *gang);
const struct plan *ledger_plan(const struct ledger *ledger, const char *gang);
const struct reserved_nodes *ledger_reserved_nodes(const struct ledger *ledger, const char *name);
const struct assignment *plan_assignment(const struct plan *plan, const char *pod_uid);

/* By their nodes alone. */
bool reserved_nodes_equal(const struct reserved_nodes *a, const struct reserved_nodes *b);
/* Those of them that exist. */
struct node_infos reserved_nodes_find(struct arena *arena, const struct topology *topology,
                                      const struct reserved_nodes *reserved);

/* Whether its pod is on the node, which may be NULL. */
bool assignment_is_bound(const struct assignment *assignment, const struct node_info *node);
/* Whether going from `old` to `new` ends a plan or a claim, or lets more work past one. */
bool ledger_frees_room(const struct ledger *old, const struct ledger *new);

/* The whole table, from the ledger and the nodes. It borrows from both. `ledger` may be NULL. */
struct reservations *ledger_reservations(struct arena *arena, const struct ledger *ledger,
                                         struct planner_cache *cache, int64_t now);

/* Adds the room of one move to a table. */
void stop_reserve(struct reservations *table, const struct cluster *cluster,
                  const struct stop_order *order);

/* Adds one claim to a table. `position` is its gang's in the queue, or 0. */
void claim_reserve(struct reservations *table, const struct planner_cache *cache,
                   const struct gang_claim *claim, size_t position);
