/*
 * What each node has room for, worked out once for each shape of pod and shared by the gangs of one
 * step. It follows its reservations, lives in an arena, and holds until the cache's next change.
 */
#pragma once

#include "filter/filter.h"
#include "planner/cache/cache.h"
#include "planner/reservations/reservations.h"
#include "score/span/least_span.h"

/* Pods that ask for the same and may use the same nodes. */
struct pod_signature {
    const struct pod *pod;
    struct resources demand;
    int gpus;
    const struct filter *filter;

    int16_t *slots[2]; /* by position: now, and on an empty node */
    bool shares_nodes; /* some node has several slots */
    struct pod_signature *next;
};

/* Most members leave no GPU for another, and then no more need be counted. */
static inline bool lacks_gpus(const struct pod_signature *signature, const struct node_info *node,
                              int64_t free_gpus)
{
    return signature->gpus && signature->gpus > free_gpus && !node->slices.count;
}

/* What a search reads of every node, close together. */
struct node_capacity {
    int16_t gpus[2]; /* free now, and on an empty node */
    bool degraded;
    bool weak_uplink;
    uint8_t relapse_risk;
    bool blinks;
};

/* What snapshot_simulate has taken from one node. */
struct room_change {
    struct resources taken;
    bool any;
};

struct snapshot {
    struct planner_cache *cache;
    struct reservations *reservations;
    struct overlay *overlay; /* theirs */
    size_t changes_seen;     /* likewise */
    const struct topology *topology;
    struct arena *arena;
    struct neighbours neighbours;
    struct pod_signature *signatures;
    struct {
        const struct member *members;
        size_t count;
        struct pod_signature **signatures;
    } latest;                         /* several steps in a row ask for the shapes of one gang */
    struct node_capacity *capacities; /* by position; filled with the first shape */
    int64_t nodes_searched;           /* so far: a measure of work */
    int forks;                        /* likewise */
    int *colocation;                  /* kept by planner/placement/colocation.c */
    bool colocation_known;
    int *smallest_gangs;        /* by position, of those that are bound; likewise */
    struct class_table *ideals; /* kept by planner/queue/equivalence.c */
    struct label_ids *labels;
    struct room_change *changes; /* by position, once anything has been simulated */
    int changed_nodes;
    struct feasible_node *feasible_nodes; /* scratch, one for each node */

    /* Only in a fork: */
    struct snapshot *parent;
    struct cluster_view *nodes;
    bool *is_stale; /* by position: its slots and capacity are to be counted again */
    int *stale;     /* those positions */
    int stale_count;
    const struct member **arriving; /* by arrival among the neighbours */
};

struct snapshot *snapshot_new(struct planner_cache *cache, struct reservations *reservations,
                              struct arena *arena);
/* By member. */
struct pod_signature **snapshot_signatures(struct snapshot *snapshot, const struct gang *gang);

int snapshot_simulated_slots(const struct snapshot *snapshot, const struct pod_signature *signature,
                             int position, enum load load);

/* How many more pods fit, or 0 if the node does not suit them. LOAD_BOUND counts plans too. */
static inline int snapshot_slots(const struct snapshot *snapshot,
                                 const struct pod_signature *signature, int position,
                                 enum load load)
{
    return snapshot->changed_nodes && snapshot->changes[position].any
               ? snapshot_simulated_slots(snapshot, signature, position, load)
               : signature->slots[load == LOAD_RESIDENT][position];
}

/* Simulates that room is freed (`sign` 1) or taken (-1). The capacities do not follow. */
void snapshot_simulate(struct snapshot *snapshot, int position, const struct resources *demand,
                       int sign);

/* Brings the slots and capacities up to date. snapshot_signatures does so too. */
void snapshot_refresh(struct snapshot *snapshot);

/* Whether the bound pod's room will soon be free. */
static inline bool snapshot_is_leaving(const struct snapshot *snapshot, const struct pod *pod)
{
    return pod_leaves_at(snapshot->reservations, pod) != NEVER;
}

/* Those of these names that exist. */
struct node_infos snapshot_nodes(const struct snapshot *snapshot, const struct strings *names);
/* By position: a number up to the count of nodes, equal for equal values; 0 without the label. */
const int *snapshot_label(struct snapshot *snapshot, const char *key);

/*
 * A snapshot of the same cluster and reservations, from which pods can go: with their requests,
 * ports, affinity, spread counts and devices. `parent` is no fork. The functions below are for one.
 */
struct snapshot *snapshot_fork(struct snapshot *parent, struct arena *arena);
/* As view_set_gone. If the pod bears on a signature's affinity, forget the signatures too. */
void snapshot_set_gone(struct snapshot *fork, int position, const struct pod *pod,
                       const struct resources *demand, bool gone);
/* With `abandoned_claims`, also the claims whose pods have all gone. */
void snapshot_remove_leaving(struct snapshot *fork, bool abandoned_claims);
void snapshot_forget_signatures(struct snapshot *fork);
/* Takes the gang's members that have no node as bound to `nodes`, until they are cleared. */
void snapshot_add_arrivals(struct snapshot *fork, const struct gang *gang,
                           struct node_info *const *nodes);
void snapshot_clear_arrivals(struct snapshot *fork);
