/* A node's health, from the signals of policy/health.h. */
#include "cluster/fields/well_known.h"
#include "filter/filter.h"
#include "policy/gpus.h"

#include <stdlib.h>

static void apply_signal(const struct node_infos *nodes, const struct policy *policy,
                         const struct health_signal *signal, bool *fires)
{
    size_t fired = 0;
    size_t gpu_nodes = 0;
    for (size_t i = 0; i < nodes->count; i++) {
        fires[i] = health_signal_fires(signal, nodes->items[i]->object);
        fired += fires[i];
    }
    /* A sick node may have lost its GPUs from its allocatable, and is still of the fleet. */
    for (size_t i = 0; fired && i < nodes->count; i++)
        gpu_nodes += fires[i] || gpus_free(policy->gpus, nodes->items[i], LOAD_RESIDENT) > 0;

    bool believed = health_signal_is_believed(policy->health, signal, fired, gpu_nodes);
    enum health health = believed ? signal->health : HEALTH_DEGRADED;
    for (size_t i = 0; fired && i < nodes->count; i++)
        if (fires[i] && health > nodes->items[i]->health) {
            nodes->items[i]->health = (uint8_t)health;
            nodes->items[i]->health_cause =
                health == signal->health ? signal->cause : signal->capped_cause;
        }
}

void health_assess(const struct cluster *cluster, const struct policy *policy)
{
    struct node_infos nodes = cluster_nodes(cluster);
    for (size_t i = 0; i < nodes.count; i++) {
        struct node_info *node = nodes.items[i];
        node->health = HEALTH_OK;
        node->health_cause = NULL;
        node->uplink_degraded =
            text_equal(labels_get(&node->object->labels, KEY_UPLINK), "degraded");
    }
    bool *fires = xcalloc(nodes.count + 1, sizeof *fires);
    for (size_t i = 0; i < policy->health->count; i++)
        apply_signal(&nodes, policy, &policy->health->signals[i], fires);
    free(fires);
}

struct node_health node_health(const struct node_info *node)
{
    const char *uplink = node->uplink_degraded ? "label " KEY_UPLINK "=degraded" : NULL;
    return (struct node_health){node->health, node->uplink_degraded,
                                node->health_cause ? node->health_cause : uplink};
}
