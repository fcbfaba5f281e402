/* The pods that bear on a pod's affinity and spread: those that are bound, as a view has them. */
#pragma once

#include "cluster/view.h"

struct neighbours {
    const struct cluster *cluster;
    const struct cluster_view *view; /* the pods that it lacks are no neighbours; may be NULL */
    struct neighbour *arrivals;      /* pods to take as bound */
    size_t arrival_count;
};

struct neighbour {
    const struct node_info *node;
    const struct pod *pod;
};

typedef void neighbour_visitor(void *context, const struct neighbour *neighbour);

/* As cluster_pods_selected and cluster_pods_repelling. */
void neighbours_selected(const struct neighbours *neighbours, const struct selector *selector,
                         neighbour_visitor *visit, void *context);
void neighbours_repelling(const struct neighbours *neighbours, const struct pod *pod,
                          neighbour_visitor *visit, void *context);
