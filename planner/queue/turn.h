/* What the files of the queue share. */
#pragma once

#include "planner/queue/claim.h"
#include "planner/queue/equivalence.h"
#include "planner/queue/in_flight.h"
#include "planner/queue/queue.h"
#include "planner/queue/teams.h"
#include "planner/queue/wide_budget.h"

/* One run of the queue. */
struct queue {
    const struct queue_input *input;
    struct snapshot *snapshot;
    const struct placement_policy *policy;
    int64_t now; /* by the wall clock, which stamped the gangs' creation */
    struct equivalence_classes classes;
    struct in_flight in_flight;
    struct wide_budget wide_budget;
    struct claims claims;
    struct decision **claimants; /* those that have claimed nodes by waiting */
    size_t claimant_count;
    int early_claims; /* against lower priority, or against teams */
    int looks_behind;
    struct queue_teams teams;
    size_t starved_teams;
    bool is_contended; /* a gang waits, or several teams do */
    struct promise *promises;
    size_t promise_count;
    bool has_broken_promise;
    int promise_searches;
    int32_t lowest_bound; /* priority, once it is known */
    bool knows_lowest_bound;
    int32_t lowest_priority; /* of all that waits */
    int64_t *deadlines;      /* when claims and maintenance start */
    size_t deadline_count;
    int preemptions;
    struct {
        int *gpus; /* by position; NULL until it is counted, and after victims are chosen */
        int32_t priority;
    } within_reach; /* free, being freed, or held by work below that priority */
    bool defers;    /* a gang must wait for the next run to preempt, so none behind it may start */
    struct {
        struct trial *items;
        size_t count;
    } trials; /* starts in stages that wait for the end of the queue */
};

struct turn {
    struct queue *queue;
    struct gang *gang; /* the whole, or the part of an elastic one that is to be placed */
    struct decision *decision;
    struct place_request request;
    struct equivalence_class *class;
    struct cached_fit *fit;
    const struct claim_history *history;
};

static inline bool has_waited(const struct turn *turn, int64_t duration)
{
    return !duration ||
           !waits_until_wall(turn->queue->input->timers, turn->gang->created + duration);
}

/* The scheduler may bind a lone pod with no plan, and so with no promise. */
static inline int64_t ordering_run_time(const struct decision *decision)
{
    return decision->gang->lone ? 0 : decision->run_time;
}

/* It has a claim in place of a wide start, so it neither earns nor spends the wide budget. */
static inline bool goes_by_run_time(const struct turn *turn)
{
    return turn->queue->policy->shortest_first && ordering_run_time(turn->decision);
}

/* reserving.c. These two give whether the gang then has a claim. */
bool make_claim(const struct turn *turn, struct gang_claim claim);
/* It fits there, and is only put off. */
bool claim_placement(const struct turn *turn, const struct placement *placement);
/* The gang needs these nodes as soon as it can have them, so no backfill is let on. */
struct gang_claim claim_at_once(const struct turn *turn, const struct placement *placement);
/* Its search has counted on what was held on its claimed nodes for lower priorities. */
void take_held_room(const struct turn *turn);

/* preempting.c. The first two give whether the gang then has a claim. */
bool preempt(const struct turn *turn);
/* Work has been stopped for it, and is worth waiting for still. */
bool keep_freed_nodes(const struct turn *turn);
/* Whether it fits in no more than the span that work was stopped for. */
bool fits_as_freed(const struct turn *turn);
bool never_preempts(const struct gang *gang);
/* Whether work of a lower priority is bound anywhere. */
bool outranks_bound_work(const struct turn *turn);

/* stages.c: whether the gang waits for room for its late_pod, as it is not yet time to try. */
bool stages_await_late_pod(const struct turn *turn);
/* For a gang that has had its turn, the part to start without the rest; or NULL. */
struct gang *stages_next(const struct turn *turn);

/* peers.c: adds to the turn's gang those that share its domain. NULL if none; it may then wait. */
struct joint *peers_join(struct turn *turn);
/* After the turn: its own members keep their nodes, and the peers' room is kept for theirs. */
void peers_leave(const struct turn *turn, const struct joint *joint);

/* order.c: sorts decisions that have their teams and run times, and gives them their positions. */
void order_queue(const struct queue *queue);

/* waiting.c */

/* Before the first turn. */
void note_claimants(struct queue *queue);
/* Gives what to add to the gang's reason, or NULL. */
const char *claim_by_waiting(const struct turn *turn);
