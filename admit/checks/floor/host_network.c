/* hostNetwork: spec.hostNetwork. */
#include "admit/checks/check.h"

void check_host_network(struct check_context *context)
{
    if (context->pod->host_network)
        add_violation(context, &context->pod->spec, "hostNetwork",
                      "the pod shares the node's network; remove hostNetwork, and reach RDMA "
                      "through a network attachment or a device plugin");
}
