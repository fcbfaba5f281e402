/*
 * One replica, with no thread, socket or clock: its watches' events come in, and it says what to
 * store and to send. The server and the seeded simulation both drive it in rounds:
 *
 *     round_begin, round_decide, round_propose, the round's call to the API server, round_end
 *
 * Routes may be answered during round_decide, and anything may happen during the call. All the
 * other functions need the replica to themselves.
 */
#pragma once

#include "planner/extender/auto_gate.h"
#include "planner/faults/blinks.h"
#include "planner/step/leader.h"
#include "planner/step/step.h"

enum {
    /* More can only be steps that undo each other, which must not flood etcd. */
    MOST_UNPROMPTED_COMMITS = 16
};

struct replica {
    struct planner_cache *cache;
    struct planner_state *state;
    struct leader leader;
    struct blink *blinks;
    bool watches; /* false if the cluster is a file, which is whole from the start */
    bool newly_elected;
    int64_t pods_version;          /* the resourceVersion that the watch of pods has reached */
    const struct ledger *proposed; /* while it is being stored */
    struct recent_picks picks;

    bool is_prompted;       /* the cluster has changed since the last step */
    int unprompted_commits; /* since a step last stored nothing */
    int64_t stepped_at;
};

void replica_open(struct replica *replica, const struct policy *policy, bool watches);
void replica_close(struct replica *replica);

/* Takes the kinds of cache_kinds, and the ledger's Secret. Gives whether a round is called for. */
bool replica_apply(struct replica *replica, const struct watch_event *event);
void replica_set_policy(struct replica *replica, const struct policy *policy);
void replica_set_elected(struct replica *replica, bool elected);

/* A disruption budget protects this pod for now, so other victims are chosen. */
void replica_eviction_refused(struct replica *replica, const char *pod_uid, const char *blocked,
                              struct instant now);

/* Whether every list that a decision needs has arrived. */
bool replica_is_ready(const struct replica *replica);

/* Fills in all that a route needs but for the request. It holds until the next change. */
void replica_view(struct replica *replica, struct instant now, struct extender_args *args);

/* This scheduler calls. Gives whether a round is called for, to store its name. */
bool replica_note_scheduler(struct replica *replica, const char *name);

/* The call that a round makes. */
enum secret_call {
    SECRET_NO_CALL,
    SECRET_OPEN,          /* read the Secret, or create it */
    SECRET_ADD_SCHEDULER, /* store the name `scheduler` */
    SECRET_COMMIT,        /* store `ledger`, unless the Secret has changed since `base` */
};

struct round {
    struct arena arena;
    struct instant now;
    struct leader_step next;
    int64_t review_faults_at;         /* monotonic, or NEVER */
    const struct ledger_secret *base; /* NULL while there is none */
    struct step *step;                /* NULL unless the replica leads */

    enum secret_call call;
    const char *scheduler;
    struct ledger ledger;

    /* Set by round_end. */
    const struct actions *actions; /* to send, or NULL */
    int64_t wake_at;               /* monotonic: the next round, if nothing changes; or NEVER */
};

void round_begin(struct replica *replica, struct round *round, struct instant now);
void round_decide(struct replica *replica, struct round *round);
void round_propose(struct replica *replica, struct round *round);

/* Takes over the reply's reference. Without a call, the reply is zeroed. */
void round_end(struct replica *replica, struct round *round, struct secret_reply reply,
               struct instant now);

/* Once its actions are sent. */
void round_free(struct round *round);
