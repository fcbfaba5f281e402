/*
 * What a replica does next about the ledger. It does no I/O and reads no clock: its caller carries
 * out each task, and tells it the reply and the monotonic time.
 */
#pragma once

#include "planner/ledger/secret.h"

/* A zeroed one is a follower that has seen nothing. */
struct leader {
    bool elected;
    const struct ledger_secret *secret; /* NULL while there is none */
    bool listed;
    bool in_list;
    bool maybe_stale;    /* it is newly elected, or a commit has failed */
    int64_t term;        /* the ledger's term that this leader began, or 0 */
    int64_t retake_at;   /* when to begin a term again after another's, or 0 */
    int64_t retry_at;    /* after a call that failed */
    char *new_scheduler; /* one that has called, and is not stored yet */
};

enum leader_task {
    LEADER_WAIT,
    LEADER_FOLLOW,        /* forget what only a leader needs */
    LEADER_ADD_SCHEDULER, /* store `new_scheduler`; any replica does */
    LEADER_OPEN,          /* read the Secret, or create it */
    LEADER_BEGIN_TERM,    /* commit the stored ledger with the next term */
    LEADER_RECONCILE,     /* take a step, and commit its ledger if that differs */
};

struct leader_step {
    enum leader_task task;
    int64_t until; /* for LEADER_WAIT, unless something changes before; may be NEVER */
};

struct leader_step leader_next(struct leader *leader, int64_t now);

struct secret_reply {
    const struct ledger_secret *secret; /* a reference to it as it now stands; NULL on failure */
    int64_t retry_after;                /* as the API server asked, or 0 */
};

/* The reply to the call that a task made. Takes over the reference. */
void leader_replied(struct leader *leader, enum leader_task task, struct secret_reply reply,
                    int64_t now);

/* An event of the Secret's watch. */
void leader_observe(struct leader *leader, const struct watch_event *event);
void leader_set_elected(struct leader *leader, bool elected);
/* Asks for the name to be stored, unless another is waiting or there are too many. */
void leader_note_scheduler(struct leader *leader, const char *name);

/* NULL while there is no Secret, or it cannot be used. */
const struct ledger_state *leader_stored(const struct leader *leader);

void leader_clear(struct leader *leader);
