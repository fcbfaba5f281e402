/*
 * What the leader remembers of each gang that is not settled. No room depends on it: a new leader
 * starts these timers afresh, and they are all monotonic.
 */
#pragma once

#include "planner/status/tell.h"

#define CAUSE_RESTART "restart"          /* of an order that only keeps room */
#define CAUSE_FAILED_START "failedStart" /* of one that only remembers */

enum gang_phase {
    PHASE_FORMING,     /* it cannot be planned yet, whatever is free */
    PHASE_QUEUED,      /* it waits for room */
    PHASE_RESERVING,   /* the same, with a claim */
    PHASE_BINDING,     /* some of its pods have tickets, and are not bound yet */
    PHASE_RUNNING,     /* all that it needs are bound */
    PHASE_REPAIRING,   /* some members are bound, and others missing or without a node */
    PHASE_BACKING_OFF, /* no scheduler bound its plan, so it sits out for a while */
    PHASE_STOPPING,    /* it has been told to leave its nodes */
};

/* A step works on a copy, which replaces this only if the step is accepted. */
struct life {
    enum gang_phase phase;
    int64_t since; /* when it began binding, or backing off */
    size_t members;
    int64_t quiet_period;       /* the gang's, which rises when its workload goes or ends */
    int64_t resized_at;         /* when it last gained or lost one, or that rose */
    unsigned bindings, changes; /* as many as the record had counted */
    int64_t progress_at;        /* the latest binding, or when it was first seen incomplete */

    /* While it binds or backs off: */
    bool tried; /* a scheduler has tried one of its pods with a ticket */
    unsigned backoffs;
    uint64_t unbound_pods;       /* a hash of them: other pods are planned at once */
    int64_t late_bindings_until; /* 0 unless it has lost a plan while no member was bound */
    struct strings refused;      /* nodes that the scheduler would not give it */
    struct strings doubted;      /* where its native group failed unexplained: a last resort */
    int64_t refused_until;       /* both lists end then */
    struct stops_in_vain {       /* since its latest binding */
        unsigned plans;          /* on nodes that were freed for it */
        bool was_refused;
        unsigned stops; /* since then: another gang may get the nodes first, and fail there too */
        int64_t latest;
    } in_vain;

    /* While it is incomplete, in this order: */
    enum {
        REPAIR_EXPECTED,
        REPAIR_LATE, /* it has been warned */
        REPAIR_GIVEN_UP
    } repair;

    bool is_late_to_start;  /* so it is in every step, though it may be whole */
    uint64_t told_of_start; /* a hash of the pod and its state in the latest Event */

    /* While it waits: */
    enum wait_cause cause;
    const char *name, *reason; /* NULL unless some pod waits */
    struct namespace_wait wait;
    int64_t waits_since; /* by the wall clock; NEVER if it runs meanwhile */
    size_t position;     /* in the queue, by the latest step that had every gang; or 0 */
    int64_t estimated_start;
    struct known_ideal ideal;
    bool is_patient;
    bool is_kueues;
    int64_t search_at;  /* after a long search that failed, it takes no turn before */
    int64_t least_gpus; /* if not 0, it is left out of the steps until so many are free */
    struct telling telling;
    bool lacks_nodes; /* as last counted, while it had gated members */
    int64_t count_nodes_at;
    bool announced; /* its ignored requests, or shadow mode's plan */
};

/* For what the planner decides; it asserts that the gang may go there from where it is. */
void life_advance(struct life *life, enum gang_phase phase);

/* Why it waits, as its pods are told. */
const char *life_reason(struct arena *arena, const struct life *life);

/* A member that has ended without having started. */
struct failed_start {
    size_t departure; /* an index into the record's */
    const char *workload;
    struct event event;
};

struct gang_record {
    struct life life;
    /* Kept by the watch: */
    unsigned bindings, changes; /* of its pods */
    struct plan departures;     /* where bound members have left, until a step has held that room */
    struct stop_order restart;  /* has a cause if their workload is to make them again */
    struct failed_start *failed_starts;
    size_t failed_start_count;
    struct arena departure_memory;
    unsigned step; /* the latest that had it, or that had begun when it changed */
    UT_hash_handle hh;
    char key[];
};

struct gang_record *record_find(struct gang_record *records, const char *key);
struct gang_record *record_of(struct gang_record **records, const char *key); /* or makes it */
void record_drop(struct gang_record **records, struct gang_record *record);
void record_add_departure(struct gang_record *record, const struct assignment *assignment);

/* Copies the life, and forgets the first `departures`. */
void record_update(struct gang_record *record, const struct life *life, size_t departures);
