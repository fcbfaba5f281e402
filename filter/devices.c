/* DRA claims that are already allocated. The others take room, which is no filter's business. */
#include "filter/predicates.h"

/* A running pod's own allocation says nothing of where its gang could have gone. */
static const struct node_selector *nodes_of_claim(const struct cluster *cluster,
                                                  const struct pod *pod, size_t index)
{
    const struct device_claim *claim =
        pod->node_name ? NULL : pod_device_claim(cluster_store(cluster), pod, index);
    return claim && claim->nodes.present ? &claim->nodes : NULL;
}

bool pod_is_allocated(const struct cluster *cluster, const struct pod *pod)
{
    for (size_t i = 0; i < pod->claim_count; i++)
        if (nodes_of_claim(cluster, pod, i))
            return true;
    return false;
}

void devices_prepare(struct arena *arena, const struct cluster *cluster, struct filter *filter)
{
    for (size_t i = 0; i < filter->pod->claim_count; i++) {
        const struct node_selector *nodes = nodes_of_claim(cluster, filter->pod, i);
        if (nodes) {
            *ARENA_PUSH(arena, filter->claim_nodes.items, filter->claim_nodes.count) = *nodes;
            filter->node_hash = node_selector_hash(filter->node_hash, nodes);
        }
    }
}

bool passes_devices(const struct filter *filter, const struct node_info *node)
{
    for (size_t i = 0; i < filter->claim_nodes.count; i++)
        if (!node_selector_matches(&filter->claim_nodes.items[i], node->object))
            return false;
    return true;
}
