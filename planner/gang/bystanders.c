/* The scheduler keeps all of a native group on one value of its key, the pods without GPUs too. */
#include "cluster/device_counts.h"
#include "planner/gang/build.h"

#include <stdlib.h>

enum {
    MOST_SHAPES = 8
};

static int compare_values(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool confinement_allows(const struct confinement *confinement, const struct node_info *node)
{
    const struct strings *values = confinement->values;
    const char *value = values ? labels_get(&node->object->labels, confinement->label) : NULL;
    return !values || (value && values->count &&
                       bsearch(&value, values->items, values->count, sizeof value, compare_values));
}

static void narrow(const struct gang_builder *builder, struct confinement *confinement,
                   const struct pod *pod)
{
    struct arena *arena = builder->context->arena;
    const struct filter *filter =
        filter_new(arena, builder->cluster, builder->context->policy, pod);
    struct resources demand = pod_demand(arena, builder->cluster, pod);
    struct strings *values = ARENA_NEW(arena, struct strings, 1);
    struct node_infos nodes = cluster_nodes(builder->cluster);
    for (size_t i = 0; i < nodes.count; i++) {
        const struct node_info *node = nodes.items[i];
        const char *value = labels_get(&node->object->labels, confinement->label);
        bool suits = pod->node_name ? text_equal(pod->node_name, node->name)
                                    : !filter_node(filter, node, LOAD_RESIDENT) &&
                                          node_slots(node, &demand, LOAD_RESIDENT);
        if (value && suits && confinement_allows(confinement, node))
            *LIST_PUSH(arena, values) = value;
    }
    SORT(values->items, values->count, compare_values);
    confinement->values = values;
}

void builder_mind_bystanders(struct gang_builder *builder)
{
    const struct indexed_pod *first = builder->first;
    const struct role *group = first->membership.group && builder->bystanders && !builder->bound
                                   ? pod_native_group(builder->context->store, first->pod).role
                                   : NULL;
    struct confinement *confinement = NULL;
    for (int i = 0; group && group->topology && i < builder->gang->confinement_count; i++)
        if (text_equal(builder->gang->confinements[i].label, group->topology))
            confinement = &builder->gang->confinements[i];
    const struct pod *seen[MOST_SHAPES];
    size_t count = 0;
    for (size_t i = 0; confinement && count < MOST_SHAPES && i < builder->pods->count; i++) {
        const struct indexed_pod *entry = &builder->pods->items[i];
        const struct pod *pod = entry->pod;
        bool known = pod->finished || pod->object.deleting ||
                     pod_is_member(builder->context, &entry->membership, pod);
        for (size_t at = 0; at < count; at++)
            known = known ||
                    (seen[at]->shape == pod->shape && !seen[at]->node_name == !pod->node_name &&
                     resources_equal(&seen[at]->requests, &pod->requests));
        if (!known)
            narrow(builder, confinement, seen[count++] = pod);
    }
}
