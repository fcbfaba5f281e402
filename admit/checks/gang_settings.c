/* gangSettings: the topogate.io/ labels and annotations, against each other and the workload. */
#include "admit/checks/check.h"

#include "planner/dryrun/stop_warning.h"
#include "planner/dryrun/validate.h"

#include <sys/param.h>

/* Two templates that disagree are one error. */
static bool already_said(const struct violations *violations, const char *message)
{
    for (size_t i = 0; i < violations->count; i++)
        if (violations->items[i].action && text_equal(violations->items[i].message, message))
            return true;
    return false;
}

/* Such a key does no harm, but for the false belief that it holds. So it never denies. */
static void warn_of_ineffective_key(const struct check_context *context)
{
    const struct admitted_pod *pod = context->pod;
    struct ineffective_key ineffective =
        gang_find_ineffective_key(context->arena, pod->document, pod->field.json);
    if (!ineffective.message || !context->usage->gpus ||
        already_said(context->violations, ineffective.message))
        return;
    struct check_context warning = *context;
    warning.action = MIN(context->action, ACTION_WARN);
    struct field_path field = {ineffective.on_workload ? NULL : &pod->field, ineffective.mapping,
                               -1, ineffective.at};
    add_violation(&warning, &field, NULL, "%s", ineffective.message);
}

static void warn_of_fatal_preemption(const struct check_context *context)
{
    const struct admitted_pod *pod = context->pod;
    const char *message = context->usage->gpus
                              ? stop_warning(context->arena, &context->policy->placement,
                                             pod->document, pod->field.json)
                              : NULL;
    if (!message || already_said(context->violations, message))
        return;
    struct check_context warning = *context;
    warning.action = MIN(context->action, ACTION_WARN);
    add_violation(&warning, &(struct field_path){NULL, "spec", -1, json_get(pod->document, "spec")},
                  NULL, "%s", message);
}

void check_gang_settings(struct check_context *context)
{
    const struct admitted_pod *pod = context->pod;
    warn_of_ineffective_key(context);
    warn_of_fatal_preemption(context);
    struct membership_context rules = {context->policy, listers_store(context->lookups->listers),
                                       context->arena};
    struct spec_error found =
        gang_validate_spec(&rules, pod->namespace, pod->document, pod->field.json);
    if (!found.message || already_said(context->violations, found.message))
        return;
    struct field_path field =
        labels_get(&pod->annotations, found.key) ? annotation_path(context->arena, pod, found.key)
        : labels_get(&pod->labels, found.key)    ? label_path(context->arena, pod, found.key)
                                                 : pod->field;
    add_violation(context, &field, NULL, "%s", found.message);
}
