/* Pod Security's controls on who a container's processes are, and what they may do. */
#include "admit/checks/pod_security/pod_security.h"

void control_privileged(struct check_context *context)
{
    static const char host_process[] = "securityContext.windowsOptions.hostProcess";
    profile_expect_flag(context, &context->pod->spec, host_process, false);
    EACH (container, context->pod) {
        if (!profile_is_implied(context))
            profile_expect_flag(context, &container->field, "securityContext.privileged", false);
        profile_expect_flag(context, &container->field, host_process, false);
    }
}

static bool may_add(const struct check_context *context, const char *capability)
{
    const struct gate *gate = context->gate;
    if (gate->actions[RULE_CAPABILITIES_ALLOWED])
        return strings_contain(&gate->capabilities_allowed,
                               capability_name(context->arena, capability));
    if (profile_restricts_linux(context))
        return text_equal(capability, "NET_BIND_SERVICE");
    return words_contain(WORDS("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL",
                               "MKNOD", "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP",
                               "SETUID", "SYS_CHROOT"),
                         capability);
}

void control_capabilities(struct check_context *context)
{
    if (profile_is_implied(context))
        return;
    EACH (container, context->pod) {
        const struct strings *added = &container->capabilities_added;
        for (size_t i = 0; i < added->count; i++)
            if (!may_add(context, added->items[i]))
                profile_violation(context, &container->field, "securityContext.capabilities.add",
                                  "forbids adding %s; remove it, or list it in the gate's "
                                  "capabilitiesAllowed",
                                  added->items[i]);
        if (profile_restricts_linux(context) &&
            !strings_contain(&container->capabilities_dropped, "ALL"))
            profile_violation(context, &container->field, "securityContext.capabilities.drop",
                              "requires that all capabilities are dropped; add \"ALL\"");
    }
}

void control_escalation(struct check_context *context)
{
    static const char key[] = "securityContext.allowPrivilegeEscalation";
    if (!profile_restricts_linux(context))
        return;
    EACH (container, context->pod)
        if (!profile_expect_flag(context, &container->field, key, false))
            profile_violation(
                context, &container->field, key,
                "forbids privilege escalation, which is on by default; set it to false");
}

static void expect_other_user(struct check_context *context, const struct field_path *owner)
{
    static const char key[] = "securityContext.runAsUser";
    const cJSON *user = json_at(owner->json, key);
    if (user && !(cJSON_IsNumber(user) && user->valuedouble != 0))
        profile_violation(context, owner, key,
                          "forbids running as root; use a number other than 0");
}

void control_root(struct check_context *context)
{
    static const char key[] = "securityContext.runAsNonRoot";
    if (!profile_is_restricted(context))
        return;
    bool inherited = profile_expect_flag(context, &context->pod->spec, key, true);
    expect_other_user(context, &context->pod->spec);
    EACH (container, context->pod) {
        if (!profile_expect_flag(context, &container->field, key, true) && !inherited)
            profile_violation(
                context, &container->field, key,
                "requires a user other than root; set it to true, here or for the pod");
        expect_other_user(context, &container->field);
    }
}
