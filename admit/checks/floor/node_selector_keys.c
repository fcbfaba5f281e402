/* nodeSelectorKeys: spec.nodeSelector and the required node affinity. */
#include "admit/checks/check.h"

void check_node_selector_keys(struct check_context *context)
{
    const struct strings *keys = &context->gate->node_selector_keys;
    for (size_t i = 0; i < keys->count; i++)
        if (!pod_selects(context->pod, keys->items[i], NULL))
            add_violation(context, &context->pod->spec, "nodeSelector",
                          "the pod does not choose its nodes by \"%s\"; add that label to "
                          "nodeSelector, or to every term of the required node affinity",
                          keys->items[i]);
}
