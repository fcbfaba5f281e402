/* The working state of one cycle, shared by the steps that reconciler.c runs in order. */
#pragma once

#include "planner/ledger/lone_pods.h"
#include "planner/ledger/secret.h"
#include "planner/queue/queue.h"
#include "planner/reconcile/gang_state.h"
#include "planner/status/actions.h"

struct cycle_state {
    struct arena *arena;
    struct planner_cache *cache;
    const struct placement_policy *policy;
    const struct ledger *ledger; /* as stored */
    const struct ticket_key *key;
    struct gang_state *states;
    struct lone_pods *lone_pods;
    int64_t *estimate_at; /* when the starts may next be estimated */
    bool replay;          /* it tells the pods nothing */
    bool partial;         /* some unschedulable gangs are left out */
    bool withheld;        /* a plan was not stored, so its room may be free in the next cycle */
    struct overlay overlay;
    struct queue_result queue_result;
    int64_t now;  /* monotonic, for every timer */
    int64_t wall; /* the same moment, for what is stamped on objects */
    struct actions *actions;
};

/* One gang on its way through the cycle. */
struct gang_cycle {
    struct gang *gang;
    struct gang_state *state;
    size_t bound;         /* members */
    int64_t *issued;      /* for each member, the issue of its assignment; 0 while it has none */
    bool *was_unassigned; /* for each member, whether the queue was asked for its node */
    struct plan spare;    /* room held for members that do not exist yet */
    const char *reason;   /* why some member waits, or NULL */
    size_t position;      /* in the queue, or 0 */
    const struct gang_claim *claim; /* that is stored for it, or NULL */
};

struct gang_cycles {
    struct gang_cycle *items;
    size_t count;
};

/* Whether `time` has come. If not, the planner will run again then. */
bool cycle_due(struct cycle_state *cycle, int64_t time);

/* An Event on the gang's workload, and on the first of its pods that is unbound, else the first. */
void cycle_event(struct cycle_state *cycle, const struct gang *gang, bool warning,
                 const char *reason, const char *message);
void cycle_pod_event(struct cycle_state *cycle, const struct pod *pod, bool warning,
                     const char *reason, const char *message);
void cycle_object_event(struct cycle_state *cycle, struct reference about, bool warning,
                        const char *reason, const char *message);
struct pod_write *cycle_write(struct cycle_state *cycle, const struct pod *pod);

/* stop.c: stops these pods for the gang's sake. Those of one gang are together. */
void cycle_evict(struct cycle_state *cycle, const struct gang *gang, const char *cause,
                 const struct pod *const *pods, size_t count);
/* As in "for gang ns/name, of priority 10". */
const char *stop_purpose(struct arena *arena, const struct gang *gang, const char *cause);
/* By the wall clock: the end of the wait for a pod that was stopped at `since`. It may be NULL. */
int64_t stop_deadline(const struct cycle_state *cycle, int64_t since, const struct pod *pod);
/* Whether it is a workload with topogate's mark. Accepts NULL. */
bool is_requeued(const struct object *object);
/* Resumes those whose pods have gone, whatever the policy. Gives whether any has the mark still. */
bool requeued_resume(struct cycle_state *cycle);

/* unschedulable.c: the gangs far back in the queue. A zeroed one is ready to use. */
struct unschedulable {
    struct arena arena;
    struct unschedulable_gang *items;
    size_t count;
    int64_t flush_at;
    bool room_grew; /* or may have, since the latest cycle */
};

/* Lets back those that could start now, or all if it is time. */
void unschedulable_begin_cycle(struct cycle_state *cycle, struct unschedulable *pool);
/* Once the entries have been told their reasons. */
void unschedulable_end_cycle(struct cycle_state *cycle, struct unschedulable *pool,
                             const struct gang_cycles *entries, double write_tokens);
/* The next cycle has every gang. Call it before their states are dropped. */
void unschedulable_flush(struct unschedulable *pool);

/* moves.c: what this leader has moved lately. A zeroed one is ready to use. */
struct moves {
    struct move_order *orders; /* the latest first */
    int64_t leading_since;     /* by the wall clock */
    int64_t look_at;
};

/* Before the queue runs. `protected_pods` are the UIDs that a disruption budget has refused. */
void moves_hold_room(struct cycle_state *cycle, struct moves *moves,
                     const struct gang_cycles *entries, const struct strings *protected_pods);
/* After it: orders at most one set of moves, and none until `settled`. */
void moves_order(struct cycle_state *cycle, struct moves *moves,
                 const struct strings *protected_pods, int64_t settled);
void moves_clear(struct moves *moves);

/*
 * restore.c: gives the members the nodes of their stored plan, as far as it still
 * stands, and hands the room of lost members to their successors. Reserves all that it keeps.
 */
void restore_plan(struct cycle_state *cycle, struct gang_cycle *entry);
/* Takes back the room of every unbound member, and all that is held. */
void withdraw_plan(struct cycle_state *cycle, struct gang_cycle *entry);
/* The assignments to store; none once every member is bound. */
struct plan plan_to_store(struct cycle_state *cycle, const struct gang_cycle *entry);

/* required_level.c: after the plan is restored, keeps a new one from ignoring a bound member. */
void required_level_guard(struct cycle_state *cycle, struct gang_cycle *entry);
/* Whether a binding of its withdrawn plan may still come, and decide where the rest must go. */
bool awaits_late_bindings(struct cycle_state *cycle, const struct gang_cycle *entry);

/*
 * schedule.c: runs the queue for the members that have no node, and records its
 * plans, claims and victims. Until `settled`, only plans at their ideal span are taken.
 */
void schedule_gangs(struct cycle_state *cycle, const struct gang_cycles *entries,
                    struct queue *queue, int64_t settled);

/* release.c: the writes that take a planned member to the scheduler, and keep it moving. */
void release_members(struct cycle_state *cycle, const struct gang_cycle *entry,
                     const struct plan *plan);
/* Whether the scheduler has tried this assignment often enough that it will not take it. */
bool release_refused(const struct gang_cycle *entry, const struct pod *pod,
                     const struct assignment *assignment);
/* Records a write to the pod, unless one to this very version may still be on its way. */
bool release_may_write(struct cycle_state *cycle, struct gang_state *state, const struct pod *pod);

enum {
    WAITING_WRITES_A_SECOND = 20,
    WAITING_WRITES_AT_ONCE = 32
};

/* Takes one of the tokens. If none is left, the planner will run again soon. */
bool cycle_spend(struct cycle_state *cycle, double *write_tokens);

/*
 * pending_reason.c: tells the members without an assignment why they wait. Each write takes one of
 * `write_tokens`.
 */
void tell_pending_reason(struct cycle_state *cycle, const struct gang_cycle *entry,
                         double *write_tokens);

/* partial.c: warns of a part-bound gang, then gives up its room, then may evict it. */
void incomplete_expire(struct cycle_state *cycle, struct gang_cycle *entry);
void incomplete_report(struct cycle_state *cycle, const struct gang_cycle *entry);

/* stalled.c: takes back a plan that is not being bound, and rests its gang. */
void stalled_expire(struct cycle_state *cycle, struct gang_cycle *entry);
void stalled_report(struct cycle_state *cycle, const struct gang_cycle *entry);

/* What shadow mode has compared under this policy. The sums of domains are by level. */
struct shadow_totals {
    int64_t gangs[SHADOW_RESULTS];
    int64_t placed[MAX_LEVELS + 1];
    int64_t planned[MAX_LEVELS + 1];
};

/*
 * shadow.c: reports where the gang would have gone, were none of its members
 * bound. Once they all are, compares that with where they went.
 */
void shadow_report(struct cycle_state *cycle, struct gang_state *state, struct gang *gang,
                   struct shadow_totals *totals);
const char *shadow_summary(struct cycle_state *cycle, const struct shadow_totals *totals);

/* link_events.c: warns each running gang, once, of a node or uplink under it that has gone bad. */
struct link_warning;
void links_warn(struct cycle_state *cycle, struct link_warning **warnings);
void links_free(struct link_warning **warnings);

/*
 * unplanned_pods.c: pods outside any plan that would wait for ever. Lifts
 * topogate's gate from those that it will not plan and, with `wake`, wakes those that /filter kept
 * off planned room. Gives whether any such pod is left.
 */
bool unplanned_pods_free(struct cycle_state *cycle, bool wake);
bool is_unplanned_pod(const struct planner_cache *cache, struct arena *arena,
                      const struct pod *pod);
/* The lone pods that have waited for claimAfter, each as a gang of one. */
struct gangs unplanned_pods_starved(struct cycle_state *cycle, const struct ledger_state *stored);
/* Has the scheduler try again the lone pods that the plan's members wait to be safe from. */
void unplanned_pods_retry(struct cycle_state *cycle, const struct gang_cycle *entry,
                          const struct plan *plan);
void unplanned_pods_tell_set_aside(struct cycle_state *cycle, const struct ledger_state *stored,
                                   double *write_tokens);

/*
 * Adds a decision that placed its gang to the log, the metrics and, unless in shadow, the Events.
 */
void cycle_placed(struct cycle_state *cycle, const struct decision *decision, const char *remark);

enum turn {
    TURN_NONE, /* it has no assignment */
    TURN_LATER,
    TURN_NOW,
    TURN_TAKEN, /* it has its ticket */
};

/* waves.c: whether the scheduler would bind the planned members in some order. */
bool waves_can_finish(struct cycle_state *cycle, const struct gang *gang);
/* Puts off each member's TURN_NOW, unless it may be bound before or after all that are released. */
void waves_hold_back(struct cycle_state *cycle, const struct gang *gang, enum turn *turns);
