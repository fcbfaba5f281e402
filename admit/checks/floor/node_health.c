/* nodeHealth: a pod that names its node passes no scheduler, which would keep it off a failed one.
 */
#include "admit/checks/check.h"

#include "policy/gpus.h"
#include "policy/health.h"

/* Nodes whose GPUs come through DRA show none, so for a pod with claims all nodes count. */
static bool is_believed(struct check_context *context, const struct health_signal *signal)
{
    struct objects nodes = lookups_list(context->lookups, &node_kind, "");
    size_t fired = 0;
    size_t others = 0;
    for (size_t i = 0; i < nodes.count; i++) {
        const struct node *node = (const struct node *)nodes.items[i];
        if (health_signal_fires(signal, node))
            fired++;
        else
            others +=
                context->pod->claim_count || gpus_in(context->policy->gpus, &node->allocatable);
    }
    /* A denial is no reason to list every node again. */
    lookups_settle(context->lookups, false);
    return health_signal_is_believed(context->policy->health, signal, fired, fired + others);
}

void check_node_health(struct check_context *context)
{
    const struct admitted_pod *pod = context->pod;
    if (!context->creating || !pod->node_name || !asks_for_devices(context->usage))
        return;
    const struct node *node = lookups_peek(context->lookups, &node_kind, "", pod->node_name);
    if (!node)
        return;
    const struct health_policy *health = context->policy->health;
    for (const struct health_signal *signal = health->signals;
         signal < health->signals + health->count; signal++)
        if (signal->health == HEALTH_FAILED && health_signal_fires(signal, node) &&
            is_believed(context, signal)) {
            add_violation(context, &pod->spec, "nodeName",
                          "the node %s has failed (%s); leave the choice to the scheduler",
                          pod->node_name, signal->cause);
            return;
        }
}
