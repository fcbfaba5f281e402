/*
 * What each node has room for, worked out once for each shape of pod and shared by the gangs of one
 * cycle. It lives in an arena, and holds until the cache's next change.
 */
#pragma once

#include "cluster/overlay.h"
#include "filter/filter.h"
#include "planner/cache/cache.h"
#include "score/span/least_span.h"

/* Pods that ask for the same and may use the same nodes. */
struct pod_signature {
    const struct pod *pod;
    struct resources demand;
    int gpus;
    const struct filter *filter;

    int16_t *slots[2]; /* by position: now, and on an empty node */
    struct pod_signature *next;
};

/* What a search reads of every node, close together. */
struct node_capacity {
    int16_t gpus[2]; /* free now, and on an empty node */
    bool degraded;
    bool weak_uplink;
};

struct snapshot {
    struct planner_cache *cache;
    struct overlay *overlay;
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
    int *colocation;                  /* kept by planner/placement/colocation.c */
    bool colocation_known;
    int *smallest_gangs; /* by position, of those that are bound; likewise */
    struct label_ids *labels;
    struct resources **deltas;            /* by position */
    struct feasible_node *feasible_nodes; /* scratch, one for each node */
};

struct snapshot *snapshot_new(struct planner_cache *cache, struct overlay *overlay,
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
    return snapshot->deltas && snapshot->deltas[position]
               ? snapshot_simulated_slots(snapshot, signature, position, load)
               : signature->slots[load == LOAD_RESIDENT][position];
}

/* Assumes a member's room in the overlay. */
void snapshot_assume(struct snapshot *snapshot, struct node_info *node,
                     const struct resources *demand);
/* Simulates that room is freed (`sign` 1) or taken (-1), until the opposite call. */
void snapshot_simulate(struct snapshot *snapshot, int position, const struct resources *demand,
                       int sign);
bool snapshot_frees_room(const struct snapshot *snapshot);

/* A number up to the count of nodes, equal for equal values of a label; 0 if the node lacks it. */
int snapshot_label(struct snapshot *snapshot, const char *key, int position);
