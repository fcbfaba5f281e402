/* require.podSecurity */
#include "admit/checks/pod_security/pod_security.h"

bool profile_is_implied(const struct check_context *context)
{
    return gate_implies(context->gate, RULE_POD_SECURITY);
}

bool profile_is_restricted(const struct check_context *context)
{
    return context->gate->pod_security == PROFILE_RESTRICTED;
}

bool profile_restricts_linux(const struct check_context *context)
{
    return profile_is_restricted(context) &&
           !text_equal(json_string_at(context->pod->spec.json, "os.name"), "windows");
}

void profile_violation(struct check_context *context, const struct field_path *field,
                       const char *below, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(context->arena, format, arguments);
    va_end(arguments);
    add_violation(context, field, below, "the %s profile %s",
                  profile_is_restricted(context) ? "restricted" : "baseline", message);
}

bool profile_expect_flag(struct check_context *context, const struct field_path *field,
                         const char *below, bool wanted)
{
    const cJSON *flag = json_at(field->json, below);
    const char *word = wanted ? "true" : "false";
    if (flag && !cJSON_IsBool(flag))
        profile_violation(context, field, below, "needs a boolean here; write %s, without quotes",
                          word);
    else if (flag && (cJSON_IsTrue(flag) != 0) != wanted)
        profile_violation(context, field, below, "forbids %s here; set it to %s",
                          wanted ? "false" : "true", word);
    return flag != NULL;
}

bool profile_expect_text(struct check_context *context, const struct field_path *field,
                         const char *below, const char *const *allowed)
{
    const cJSON *value = json_at(field->json, below);
    const char *text = cJSON_GetStringValue(value);
    if (!value || words_contain(allowed, text))
        return value != NULL;
    struct strings choices = {0};
    for (; *allowed; allowed++)
        if (**allowed)
            *ARENA_PUSH(context->arena, choices.items, choices.count) = *allowed;
    profile_violation(context, field, below, "forbids %s here; %s%s",
                      text ? arena_printf(context->arena, "\"%s\"", text) : "what is not a string",
                      choices.count ? "use " : "remove it",
                      strings_join(context->arena, &choices, " or "));
    return true;
}

void check_pod_security(struct check_context *context)
{
    static check_function *const controls[] = {
        control_host_namespaces,
        control_host_ports,
        control_probe_hosts,
        control_volumes,
        control_sysctls,
        control_apparmor,
        control_selinux,
        control_seccomp,
        control_proc_mount,
        control_privileged,
        control_capabilities,
        control_escalation,
        control_root,
    };
    if (context->gate->pod_security == PROFILE_PRIVILEGED)
        return;
    for (size_t i = 0; i < COUNT(controls); i++)
        controls[i](context);
}
