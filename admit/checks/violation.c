/* Records what checks report, and applies the gates' exceptions to it. */
#include "admit/checks/check.h"

#include "admit/checks/ratchet.h"
#include "base/clock.h"
#include "image/hf_token.h"

#include <unistr.h>

static bool lies_under(const struct field_path *field, const struct field_path *above)
{
    for (; field; field = field->parent)
        if (field == above || (field->json && field->json == above->json))
            return true;
    return false;
}

static const struct container *container_of(const struct admitted_pod *pod,
                                            const struct field_path *field)
{
    EACH (container, pod)
        if (lies_under(field, &container->field))
            return container;
    return NULL;
}

static bool mounts_path(const struct container *container, const struct field_path *field)
{
    EACH (mount, container)
        if (mount->volume && lies_under(field, &mount->volume->field))
            return true;
    return false;
}

/*
 * An image answers for its own container. A volume needs every container that mounts it to have
 * such an image, and what the whole pod shares needs all of them to.
 */
static bool images_cover(const struct strings *images, const struct admitted_pod *pod,
                         const struct field_path *field)
{
    const struct container *own = container_of(pod, field);
    if (own)
        return strings_match(images, own->image);
    EACH (volume, pod)
        if (volume->image && lies_under(field, &volume->field))
            return strings_match(images, volume->image);

    bool mounted = false;
    bool all_match = true;
    EACH (container, pod) {
        bool matches = strings_match(images, container->image);
        bool mounts = mounts_path(container, field);
        if (mounts && !matches)
            return false;
        mounted |= mounts;
        all_match &= matches;
    }
    return mounted || all_match;
}

static bool is_mounted_within(const struct admitted_pod *pod, const struct pod_volume *volume,
                              enum mount_access access)
{
    EACH (container, pod)
        EACH (mount, container)
            if (mount->volume == volume &&
                ((access != MOUNT_WRITABLE && !mount->read_only) ||
                 (access == MOUNT_RECURSIVE_READ_ONLY && !mount->recursive_read_only)))
                return false;
    return true;
}

static bool host_paths_cover(const struct exception *exception, const struct admitted_pod *pod,
                             const struct field_path *field)
{
    EACH (volume, pod)
        if (volume->host_path && lies_under(field, &volume->field))
            return strings_contain(&exception->host_paths, volume->host_path) &&
                   is_mounted_within(pod, volume, exception->access);
    return false;
}

static bool capabilities_cover(const struct strings *capabilities,
                               const struct check_context *context, const struct field_path *field,
                               const char *below)
{
    if (!capabilities->count || !text_starts_with(below, "securityContext.capabilities."))
        return false;
    EACH (container, context->pod)
        for (size_t i = 0;
             lies_under(field, &container->field) && i < container->capabilities_added.count; i++) {
            const char *name =
                capability_name(context->arena, container->capabilities_added.items[i]);
            if (!strings_contain(capabilities, name) &&
                !strings_contain(&context->gate->capabilities_allowed, name))
                return false;
        }
    return true;
}

static bool covers(const struct exception *exception, const struct check_context *context,
                   const struct field_path *field, const char *below)
{
    const struct admitted_pod *pod = context->pod;
    if (!exception->rules[context->rule] ||
        (exception->namespaces.count && !strings_match(&exception->namespaces, pod->namespace)))
        return false;
    if (exception->service_accounts.count &&
        !strings_match(&exception->service_accounts,
                       arena_printf(context->arena, "%s/%s", pod->namespace, pod->service_account)))
        return false;
    if ((exception->host_paths.count || exception->capabilities.count) &&
        !host_paths_cover(exception, pod, field) &&
        !capabilities_cover(&exception->capabilities, context, field, below))
        return false;
    return !exception->images.count || images_cover(&exception->images, pod, field);
}

/* Of those that cover the field, the one that lasts longest. It may have expired. */
static const struct exception *best_exception(const struct check_context *context,
                                              const struct field_path *field, const char *below)
{
    const struct exception *best = NULL;
    for (size_t i = 0; i < context->excepting_count; i++)
        EACH (exception, context->excepting[i])
            if ((!best || exception->expires > best->expires) &&
                covers(exception, context, field, below))
                best = exception;
    return best;
}

bool excepted_at(const struct check_context *context, const struct field_path *field,
                 const char *below)
{
    const struct exception *exception = best_exception(context, field, below);
    return exception && exception->expires > context->now;
}

bool excepted(const struct check_context *context, const struct field_path *field)
{
    return excepted_at(context, field, NULL);
}

/* A value that is cut to length may end in part of a character, which no JSON or XML may hold. */
static char *without_cut_characters(char *text)
{
    uint8_t *at = (uint8_t *)text, *end = at + strlen(text);
    while ((at = (uint8_t *)u8_check(at, (size_t)(end - at))))
        *at = '?';
    return text;
}

void add_violation(struct check_context *context, const struct field_path *field, const char *below,
                   const char *format, ...)
{
    const struct exception *exception = best_exception(context, field, below);
    bool lifted = exception && exception->expires > context->now;
    enum action action = lifted ? ACTION_NONE : context->action;
    struct violations *violations = context->violations;
    bool may_be_old = context->ratchet && ratchet_has_more(context->ratchet);
    if (!may_be_old && violations->found[action] >= violations->limit) {
        violations->found[action]++;
        return;
    }

    /* The buffer bounds what a pod's own text can add to a reply. */
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    char *text = exception && !lifted
                     ? arena_printf(context->arena, "%s (its exception expired on %.10s)", message,
                                    time_format(exception->expires).text)
                     : arena_strdup(context->arena, message);
    char *path = arena_strdup(context->arena, field_path_text(context->arena, field, below));

    struct violation violation = {
        .gate = context->gate,
        .rule = context->rule,
        .action = action,
        .exception = lifted ? exception : NULL,
        .field = hf_token_redact(path),
        .message = hf_token_redact(without_cut_characters(text)),
        .at = field_path_nearest(field, below),
        .container = container_of(context->pod, field),
    };
    if (may_be_old && ratchet_take(context->ratchet, &violation)) {
        /* Such a workload may be scaled or suspended, but should know that it gets no new pods. */
        if (!context->pod->is_template || action != ACTION_DENY)
            return;
        violation.action = ACTION_WARN;
    }
    if (violations->found[violation.action]++ < violations->limit)
        *ARENA_PUSH(context->arena, violations->items, violations->count) = violation;
}
