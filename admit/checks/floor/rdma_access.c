/* rdmaViaNADOrDevicePlugin: network annotations, resources, device claims and host paths. */
#include "admit/checks/check.h"

#include "cluster/fields/networks.h"

static const char *ways_in(struct arena *arena, const struct rdma_policy *rdma)
{
    const struct {
        const char *verb;
        const struct strings *names;
    } ways[] = {{"attach the network", &rdma->networks},
                {"request the resource", &rdma->resources},
                {"claim a device of the class", &rdma->device_classes}};
    struct strings phrases = {0};
    for (size_t i = 0; i < COUNT(ways); i++)
        if (ways[i].names->count)
            *ARENA_PUSH(arena, phrases.items, phrases.count) = arena_printf(
                arena, "%s %s", ways[i].verb, strings_join(arena, ways[i].names, " or "));
    return strings_join(arena, &phrases, ", or ");
}

void check_rdma_access(struct check_context *context)
{
    const struct admitted_pod *pod = context->pod;
    const struct rdma_policy *rdma = &context->policy->rdma;
    EACH (volume, pod)
        if (volume->host_path && host_path_reaches_rdma(volume->host_path))
            add_violation(context, &volume->field, "hostPath.path",
                          "the host path %.200s exposes the node's RDMA devices; remove the volume",
                          volume->host_path);
    if (context->usage->rdma_network || context->usage->rdma_device ||
        (context->usage->own_text_only && pod->claim_count))
        return;
    struct field_path field = annotation_path(context->arena, pod, KEY_MULTUS_NETWORKS);
    add_violation(context, &field, NULL, "the pod does not ask for RDMA in an approved way; %s",
                  ways_in(context->arena, rdma));
}
