/*
 * What must hold whatever happens, for a world whose pods all come from SUBMIT. A step or an answer
 * is judged by what its replica knew, and by the fakes' own rules for what fits.
 */
#pragma once

#include "tests/sim/world/world.h"

enum invariant {
    PROMISED_ONCE_AND_WHOLE,
    RESERVED_ROOM_IS_KEPT,
    TEAMS_TAKE_TURNS,
    STOPPED_WORK_IS_NEEDED,
    NOT_STARTED_TO_BE_STOPPED,
    STOPS_DO_LEAST_HARM,
    LEDGER_IS_ENOUGH,
    DISCARDING_CHANGES_NOTHING,
    STARTS_OR_GIVES_WAY,
    REPAIRS_GET_THEIR_TIME,
    NEVER_SPINS,
    RECOVERS,
    INVARIANTS
};

extern const char *const invariant_names[INVARIANTS];

struct violation {
    enum invariant invariant;
    const char *detail; /* NULL while all hold */
};

/* Two checks cost a step of their own. Each is made in one step of so many, or for 0 in none. */
struct sampling {
    int new_leader;
    int discarded;
};

void invariants_watch(struct world *world, struct sampling sampling);
/* The first. It ends the story. */
struct violation invariants_violation(const struct world *world);

/* As world_run, but it also checks what must happen in time, and stops at a violation. */
void invariants_run(struct world *world, int64_t duration);
/* Once the faults have stopped: runs until all is at rest, and then deletes every workload. */
void invariants_check_recovery(struct world *world);
