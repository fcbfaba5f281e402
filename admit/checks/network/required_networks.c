/* networks: the annotations that attach secondary networks. */
#include "admit/checks/check.h"

#include "cluster/fields/networks.h"

void check_networks(struct check_context *context)
{
    const struct strings *wanted = &context->gate->networks;
    EACH (attachment, context->pod)
        if (!attachment->inert && strings_match(wanted, attachment->network))
            return;
    struct field_path field = annotation_path(context->arena, context->pod, KEY_MULTUS_NETWORKS);
    add_violation(context, &field, NULL, "the pod is not on a required network; attach %s%s",
                  strings_join(context->arena, wanted, " or "),
                  context->usage->inert_network ? ". " KEY_GKE_INTERFACES
                                                  " counts only under a policy for GKE"
                                                : "");
}
