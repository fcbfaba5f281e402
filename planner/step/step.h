/*
 * The planner's one step: from the cache, the stored ledger and the time, to the next ledger, the
 * writes and the next wake. It does no I/O and reads no clock.
 */
#pragma once

#include "planner/ledger/secret.h"
#include "planner/queue/queue.h"
#include "planner/status/actions.h"

/* What a leader remembers from step to step. Losing it restarts timers, and frees no room. */
struct planner_state;

/* Observes the cache, which must outlive it. */
struct planner_state *planner_state_new(struct planner_cache *cache);
void planner_state_free(struct planner_state *state);

enum step_mode {
    STEP_SERVE,
    STEP_REPLAY, /* decides the same, but makes no Event and no write to a pod */
};

struct step_input {
    const struct ledger_state *stored;
    struct instant now;
    enum step_mode mode;
};

struct step {
    struct actions actions;
    struct queue_result queue; /* it borrows from the cache, and the rest does not */
};

/* It changes nothing, so requests may be answered from the cache meanwhile. */
struct step *step_decide(struct planner_state *state, struct arena *arena,
                         const struct step_input *input);

/* Lets the cache keep the ranks that the step worked out. Call it before the cache changes. */
void step_release_cache(struct planner_state *state, const struct step *step);

/* The step's ledger is the stored one now. A step that is never accepted has changed nothing. */
void step_accept(struct planner_state *state, const struct step *step);
