/*
 * The planner's one step: from the cache, the stored ledger and the time, to the next ledger, the
 * writes and the next wake. It does no I/O and reads no clock.
 */
#pragma once

#include "planner/step/state.h"

enum step_mode {
    STEP_SERVE,
    STEP_REPLAY, /* decides the same, but makes no Event, no estimate and no write to a pod */
};

struct step_input {
    const struct ledger_state *stored;
    struct instant now;
    enum step_mode mode;
};

struct step {
    struct actions actions;
    /* These two borrow from the cache. */
    struct queue_result queue;
    struct reservations *reservations;

    /* For step_release_cache and step_accept: */
    struct gangs unsettled;
    struct gang_cycle *gangs;
    size_t gang_count;
    struct step_memory memory;
    struct instant now;
    bool has_left_out;
    bool checked_links;
    struct strings link_warnings;
    const char *shadow_ledger; /* NULL if it is unchanged */
};

/* It changes nothing, so requests may be answered from the cache meanwhile. */
struct step *step_decide(const struct planner_state *state, struct arena *arena,
                         const struct step_input *input);

/* Lets the cache keep the ranks that the step worked out. Call it before the cache changes. */
void step_release_cache(struct planner_state *state, const struct step *step);

/* The step's ledger is the stored one now. A step that is never accepted has changed nothing. */
void step_accept(struct planner_state *state, const struct step *step);

/*
 * A new leader's step for just these gangs, for a command or for shadow mode. It tells nobody, and
 * runs no timer. The plans and claims of other gangs stay as they are.
 */
struct step_preview {
    const struct ledger *ledger;
    struct gangs gangs;
    int64_t now;
    const struct gang *unbound; /* or NULL: the room of its bound members counts as free */
};

struct step *step_preview(struct planner_cache *cache, struct arena *arena,
                          const struct step_preview *preview);

/* shadow.c: the step of a policy that only compares. */
void step_in_shadow(const struct planner_state *state, struct cycle *cycle, struct step *step);

/* Whether to look for moves now. One set at a time, so that no two count on the same room. */
bool step_looks_for_moves(struct cycle *cycle, struct step_memory *memory);

struct gang_cycle *step_add_gang(struct cycle *cycle, struct gang *gang);
