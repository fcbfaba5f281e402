/* The waiting gangs take their turns: who starts now and where, and why the others wait. */
#pragma once

#include "planner/cache/running.h"
#include "planner/durations.h"
#include "planner/ledger/quota.h"
#include "planner/placement/diagnosis.h"
#include "planner/victims/victims.h"

#define CAUSE_PEER "peer" /* of an order that only keeps room */

/* Where several hold, the first here is the one that is told. */
enum wait_cause {
    WAIT_NONE,
    /* These keep a gang from its turn: */
    WAIT_STOPPING,     /* it is being stopped, or its move is under way */
    WAIT_BACKOFF,      /* no scheduler bound its last plan */
    WAIT_FAILED_START, /* it has given up its room, as its pods did not start */
    WAIT_MEMBERS,      /* some do not exist, or ask for something invalid */
    WAIT_FOREIGN_GATE, /* another controller's scheduling gate */
    WAIT_LOST_NODE,    /* a member is bound to a node that is gone */
    WAIT_MORE_PODS,    /* its size is not known, and pods are still coming */
    WAIT_PEER,         /* another gang is to choose the domain that they share */
    /* It fits, and claims those nodes for a moment: */
    WAIT_SETTLE,
    WAIT_LATE_BINDINGS,
    WAIT_OTHER_GANG,
    /* The rest: */
    WAIT_LEDGER,    /* its plan cannot be stored */
    WAIT_SCHEDULER, /* a lone pod fits, and needs no plan */
    WAIT_ROOM,
    WAIT_IDEAL_SPAN,
    WAIT_GROWTH,  /* it runs, with fewer members than it has pods */
    WAIT_OLD_POD, /* a member's node is held for it, until its predecessor has gone */
};

/* An ideal is dear to find, and holds while its basis does. */
struct known_ideal {
    uint64_t basis;
    struct span span;
    int64_t expected_until; /* it was found to be within the gang's patience; ask again then */
    bool cut_short;         /* as in struct placement */
};

/* What a start estimate goes by. */
struct waiting {
    const struct gang *part; /* the whole gang, or an elastic one's minimum */
    struct cached_fit *fit;
    int64_t patient_until; /* it takes only its ideal span before */
};

struct decision {
    /* The caller sets these, or just the gang. */
    struct gang *gang;
    enum wait_cause cause; /* a gang that comes with one has a place, and takes no turn */
    const char *reason;    /* the cause in words, which do not change with the clock */
    const char *moved;     /* its work_identity, if a move has reserved room for it */
    bool has_holds;        /* some are for members that need nodes */
    bool awaits_bindings;  /* of a plan that has been withdrawn */
    bool stays_unbound;    /* plan after plan, so to stop work for it would be a guess */
    struct known_ideal known_ideal;
    bool is_patient; /* it has turned down a wider span, so it stops no work for one */
    bool is_kueues;

    struct queue_team *team;
    int64_t gpus;          /* of the members that need nodes */
    bool precedes_a_claim; /* its place is owed to the claim of a teammate behind it */
    double load;           /* its team's by its turn, which orders the teams of one priority */
    bool leads_its_team;

    bool placed;                /* its members now have nodes, and their room is reserved */
    bool has_peers;             /* its turn was that of the gangs in its domain too */
    bool in_stages;             /* but for its pods to come, which have no room */
    bool growing;               /* it is elastic, and had its minimum already */
    bool goes_first;            /* room stands idle for it */
    size_t position;            /* in the queue, from 1 */
    struct span span;           /* if it waits, the best there is now; zero if it does not fit */
    struct span ideal;          /* zero if it could never fit, or is not ready */
    struct diagnosis diagnosis; /* if it does not fit */
    int64_t work;               /* of its turn, in nodes looked at */

    struct stop_order *peer_orders; /* to store: the room of those that are to share its domain */
    size_t peer_order_count;
    struct reservation_list peer_rows; /* which keep that room until then */

    struct gang_claim claim; /* to store; it has no gang if there is none */
    struct node_info **claimed;
    size_t claimed_count;
    int64_t idle_gpus;          /* on those nodes */
    bool lapsed;                /* in this turn */
    const struct pod **victims; /* to stop, so that the whole gang can start */
    size_t victim_count;

    int64_t run_time;            /* 0 if it is unknown */
    bool can_be_requeued;        /* false where no reservation asks */
    struct running_jobs overran; /* backfill on its claim that has just passed its run time */
    int64_t estimated_start;     /* 0 unless planner/queue/estimate.h has found one */
    struct waiting waiting;      /* zeroed unless it waits and could fit */
};

/* A gang as it comes to the queue, with the cause if it cannot be planned whatever is free. */
struct decision decision_for(struct gang *gang);

struct queue_input {
    struct decision *decisions; /* one for each gang that needs nodes */
    size_t count;
    struct snapshot *snapshot;   /* whose table has the ledger's reservations, and gets the new */
    const struct ledger *ledger; /* as stored */
    struct ledger_quota *quota;  /* NULL for no limit */
    struct timers *timers;
    struct gangs planned;  /* need no nodes, but may have members to be bound */
    struct strings spared; /* the UIDs of pods that may not be stopped */
    int64_t settled_at;    /* monotonic: no wide plan is made before */
    double wide_credit;
    int32_t lowest_priority; /* of the lone pods that wait */
    bool awaits_devices;     /* as in struct victim_rules */
    bool tries_stages;       /* see planner/queue/stages.h */
    bool previews;           /* so a gang keeps its claim however briefly it has waited */
};

struct queue_result {
    struct decision *decisions; /* in queue order */
    size_t count;
    double wide_credit;
    struct timeline *timeline;
    struct promise *promises; /* to store */
    size_t promise_count;
};

/* Finds nodes for the members that have none. Every decision is final, if its ledger is stored. */
struct queue_result queue_run(const struct queue_input *input);

/* Reserves the node for a member that has none. `issued` is 0 while it may have no ticket. */
void member_reserve(struct reservations *table, const struct gang *gang, struct member *member,
                    struct node_info *node, int64_t issued, int64_t end);
void member_unreserve(struct reservations *table, struct member *member);

/* What the gang asks of placement, if it starts at `now`. */
struct place_request decision_request(const struct decision *decision, int64_t now);

/* Whether it is a lone pod, and the one before it in its line has no node. */
static inline bool waits_behind_alike(const struct gang *gang)
{
    return gang->alike_ahead && !members_with_nodes(gang->alike_ahead);
}

/* Whether it waits for room alone, and none of it runs. */
bool could_gain_from_moves(const struct decision *decision);

/* For such a gang, the work to move so that it starts at its ideal span. */
struct victim_choice decision_moves(const struct decision *decision, struct snapshot *snapshot,
                                    const struct gangs *movable);

/* Makes this its claim, in place of any other, and reserves the nodes. */
void decision_claim(struct decision *decision, struct snapshot *snapshot, struct gang_claim claim);

/* The nodes that the placement gives to members that have none, each once. */
struct strings placement_nodes(struct arena *arena, const struct gang *gang,
                               const struct placement *placement);
/* Whether one of those may not come back. No pod is sent there, and no work is stopped for it. */
bool placement_blinks(const struct gang *gang, const struct placement *placement);
