/*
 * A Job with a podFailurePolicy makes a successor only once the old pod has failed, and only a
 * kubelet says so. Any other Job has made one as soon as the deletion began.
 */
#include "planner/lifecycle/starts.h"

static bool is_unreachable(const struct node_info *node)
{
    return node->object && node->object->taint_count &&
           text_equal(labels_get(&node->object->conditions, "Ready"), "Unknown");
}

static void fail_if_overdue(struct cycle *cycle, const struct pod *pod)
{
    if (!pod->object.deleting || pod->finished || !owner_is(&pod->controller, &job_kind) ||
        !scheduler_is_served(cache_policy(cycle->cache), cycle->stored, pod->scheduler_name) ||
        !cache_is_member(cycle->cache, cycle->arena, pod) ||
        pod_is_spared(cycle->cache, &(struct strings){0}, pod) ||
        waits_until_wall(&cycle->timers,
                         pod->terminates_at + MIN(OVERDUE_AFTER, cycle->policy->hold_limit)) ||
        !outbox_take_token(&cycle->outbox))
        return;
    outbox_write(&cycle->outbox, pod, WRITE_FAIL);
    wake_in(&cycle->timers, LOOK_FOR_MOVES_AGAIN_AFTER);
}

void dead_nodes_fail_pods(struct cycle *cycle)
{
    if (!cache_has_terminating_pods(cycle->cache))
        return;
    struct node_infos nodes = cluster_nodes(cache_cluster(cycle->cache));
    for (size_t i = 0; i < nodes.count; i++)
        if (is_unreachable(nodes.items[i]))
            for (size_t at = 0; at < nodes.items[i]->pod_count; at++)
                fail_if_overdue(cycle, nodes.items[i]->pods[at]);
}
