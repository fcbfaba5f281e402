/* networkAddress: on the fabric, a pod's GUID, MAC and addresses are the network's to give. */
#include "admit/checks/check.h"

#include "policy/rdma.h"

#include <unicase.h>

/* Multus matches keys by Unicode case folding. */
static bool is_harmless(const char *key)
{
    const char *const *harmless =
        WORDS("name", "namespace", "interface", "interfaceRequest", "bandwidth", "default-route");
    for (int order; *harmless; harmless++)
        if (u8_casecmp((const uint8_t *)key, strlen(key), (const uint8_t *)*harmless,
                       strlen(*harmless), NULL, NULL, &order) == 0 &&
            order == 0)
            return true;
    return false;
}

/* A running pod may have had its GUID from ib-kubernetes. */
void check_network_address(struct check_context *context)
{
    EACH (attachment, context->pod) {
        if (context->running || !rdma_has_network(&context->policy->rdma, attachment->network))
            continue;
        JSON_EACH (member, attachment->entry)
            if (!cJSON_IsNull(member) && !is_harmless(member->string))
                add_violation(context, &attachment->field, NULL,
                              "the pod sets \"%.80s\" to %.200s on %s, and could pose as another; "
                              "remove the key, and the network assigns it",
                              member->string,
                              json_print_into(context->arena, cJSON_Duplicate(member, true)),
                              attachment->network);
    }
}
