/* capabilitiesAllowed: each container's securityContext.privileged and .capabilities. */
#include "admit/checks/check.h"

#include <strings.h>

/* Runtimes take "all" in any case. "CAP_ALL" drops nothing. */
static bool drops_all(const struct container *container)
{
    for (size_t i = 0; i < container->capabilities_dropped.count; i++)
        if (strcasecmp(container->capabilities_dropped.items[i], "ALL") == 0)
            return true;
    return false;
}

#define ROOT_LOSES                                                                                 \
    ". Root then cannot write to other users' files, chown or switch users, as apt and sshd do"

static bool may_be_root(const struct container *container)
{
    return container->run_as_user <= 0 && !container->run_as_non_root;
}

void check_capabilities(struct check_context *context)
{
    const struct strings *allowed = &context->gate->capabilities_allowed;
    EACH (container, context->pod) {
        if (container->privileged)
            add_violation(
                context, &container->field, "securityContext.privileged",
                "container \"%.80s\" is privileged, which gives it every capability; remove "
                "privileged",
                container->name);
        if (!drops_all(container))
            add_violation(
                context, &container->field, "securityContext.capabilities.drop",
                "container \"%.80s\" keeps the runtime's default capabilities; set drop: [ALL]%s",
                container->name, may_be_root(container) ? ROOT_LOSES : "");
        for (size_t i = 0; i < container->capabilities_added.count; i++) {
            const char *added = container->capabilities_added.items[i];
            if (!strings_contain(allowed, capability_name(context->arena, added)))
                add_violation(
                    context, &container->field, "securityContext.capabilities.add",
                    "container \"%.80s\" adds %.80s; remove it (allowed: %s)", container->name,
                    added, allowed->count ? strings_join(context->arena, allowed, ", ") : "none");
        }
    }
}
