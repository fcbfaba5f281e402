/*
 * Finds the bound pods that a term may select, and the terms of bound pods that may select a pod,
 * without a look at every pod each time. Each table is made when it is first needed.
 */
#pragma once

#include "cluster/view.h"

/* Set the first two fields. It holds until the cluster changes. */
struct neighbours {
    struct arena *arena;
    const struct cluster *cluster;
    const struct cluster_view *view; /* the pods that it lacks are no neighbours; may be NULL */
    struct neighbour *arrivals;      /* pods to take as bound, with no `term` */
    size_t arrival_count;
    struct neighbour_table *by_label; /* one for each key */
    struct neighbour_table *by_term;
};

struct neighbour {
    const struct node_info *node;
    const struct pod *pod;
    const struct pod_term *term; /* one of its anti-affinity, where terms are sought */
};

typedef void neighbour_visitor(void *context, const struct neighbour *neighbour);

/* Both may visit more than match. */
void neighbours_selected_by(struct neighbours *neighbours, const struct pod_term *term,
                            neighbour_visitor *visit, void *context);
void neighbours_repelling(struct neighbours *neighbours, const struct pod *pod,
                          neighbour_visitor *visit, void *context);
