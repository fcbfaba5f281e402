/* visibleDevices: the pod's own variable replaces the list that the device plugin sets. */
#include "admit/checks/environment.h"
#include "admit/checks/slowdowns/slowdowns.h"

void check_visible_devices(struct check_context *context)
{
    if (!context->usage->nvidia_gpu || context->usage->gpus >= ALL_OF_A_NODE)
        return;
    for (size_t i = 0; i < context->excepting_count; i++)
        if (context->excepting[i]->actions[RULE_UNALLOCATED_DEVICES])
            return;
    EACH (container, context->pod) {
        struct setting visible = setting_of(context, container, GPU_VARIABLE);
        if (text_equal(visible.value, "all"))
            setting_violation(context, &visible,
                              "shows the container every GPU of the node, so it may run on those "
                              "of other pods; remove it, and it sees the ones that it asked for");
    }
}
