/* What the checks share. */
#pragma once

#include "tests/sim/invariants/invariants.h"
#include "tests/sim/world/fit.h"

enum {
    MOST_WORKLOADS = 32
};

/* One gang's wait, for as long as nothing happens that would excuse a second choice of victims. */
struct wait {
    struct records intruders; /* pods that were let in ahead of it, on room that it could have */
    struct records victims;
    const char *gainer;    /* its key; each of a workload's lone pods has a wait of its own */
    struct strings chosen; /* victims' UIDs; nothing has happened since that would excuse them */
    int64_t fits_since;    /* once its victims have gone; or 0 */
};

/* Of a gang's members that are bound now. */
struct run {
    bool has_run;        /* whole, or with its minimum */
    int64_t short_since; /* or 0 */
};

struct invariants {
    struct violation violation;
    struct sampling sampling;
    int steps;
    int recent_steps;
    int64_t counted_since;
    size_t changes_counted;
    const char *discarded; /* what the step that was dropped before this one decided */
    int64_t reloaded_at;
    size_t seen; /* of the API server's log */
    struct wait waits[MOST_WORKLOADS];
    struct run runs[MOST_WORKLOADS];
    int64_t first_planned_at[MOST_WORKLOADS]; /* by the wall clock; or 0 */
    int64_t in_the_way_since[MOST_WORKLOADS]; /* of a gang that does not start; or 0 */
};

void violated(struct world *world, enum invariant invariant, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A step, with what its replica knew. */
struct judged_step {
    struct world *world;
    struct arena *arena;
    const struct planner_cache *cache;
    const struct ledger *before, *after;
    const struct actions *actions;
    const struct queue_result *queue;
    bool knows_all; /* its watches are current, and no binding is on its way */
};

/* An assignment of a pod that the ledger before did not have. */
struct admission {
    struct sim_pod *pod;
    const struct plan *plan;
    const char *node;
};

struct admissions {
    struct admission *items;
    size_t count;
};

struct admissions admissions_of(const struct judged_step *step);

void check_promises(const struct judged_step *step, const struct admissions *admissions);
void check_member_passes(struct world *world, const struct extender_args *args, const char *node);

void check_reserved_room(const struct judged_step *step, const struct admissions *admissions);
void check_lone_pod_passes(struct world *world, const struct extender_args *args, const char *node);

void check_turns(const struct judged_step *step, const struct step *decided);
void check_turn_of_lone_pod(struct world *world, const struct extender_args *args,
                            const char *node);

void check_victims(const struct judged_step *step);
void check_preemptors_start(struct world *world);
/* On a node that it has claimed. */
bool awaits_a_leaving_pod(struct world *world, const struct sim_pod *waiting);
/* Whether the leader sees all, and its writes and the scheduler work. */
bool is_calm(struct world *world);

void check_repairs(const struct judged_step *step);

void check_start_stops(const struct judged_step *step);
void check_stuck_gangs_give_way(struct world *world);

void waits_note_step(const struct judged_step *step, const struct admissions *admissions);
void waits_note_pass(struct world *world, const struct extender_args *args, const char *node);
void check_stop(struct world *world, const struct eviction *eviction);
/* Ends the waits that the cluster's latest changes excuse. */
void waits_catch_up(struct world *world);

/* The table that a step ends with is the one that its ledger gives. */
void check_table(const struct judged_step *step, const struct round *round);
void check_new_leader(const struct judged_step *step, const struct round *round);
void discard_a_step(struct world *world, struct server *server, const struct round *round);
void check_discarded(const struct judged_step *step);
