#include "filter/neighbours.h"

struct visit {
    const struct neighbours *neighbours;
    neighbour_visitor *visit;
    void *context;
};

static void visit_if_bound(void *context, const struct pod *pod)
{
    const struct visit *visit = context;
    const struct node_info *node = cluster_node(visit->neighbours->cluster, pod->node_name);
    if (node && node->object && !view_lacks(visit->neighbours->view, node, pod))
        visit->visit(visit->context, &(struct neighbour){node, pod});
}

static void visit_arrivals(const struct neighbours *neighbours, neighbour_visitor *visit,
                           void *context)
{
    for (size_t i = 0; i < neighbours->arrival_count; i++)
        visit(context, &neighbours->arrivals[i]);
}

void neighbours_selected(const struct neighbours *neighbours, const struct selector *selector,
                         neighbour_visitor *visit, void *context)
{
    visit_arrivals(neighbours, visit, context);
    cluster_pods_selected(neighbours->cluster, selector, visit_if_bound,
                          &(struct visit){neighbours, visit, context});
}

void neighbours_repelling(const struct neighbours *neighbours, const struct pod *pod,
                          neighbour_visitor *visit, void *context)
{
    visit_arrivals(neighbours, visit, context);
    cluster_pods_repelling(neighbours->cluster, pod, visit_if_bound,
                           &(struct visit){neighbours, visit, context});
}
