#include "planner/status/outbox.h"

#include "base/hash.h"
#include "cluster/fields/well_known.h"

#include <stdlib.h>

static struct last_write *find(struct last_write *writes, const char *uid)
{
    struct last_write *found = NULL;
    HASH_FIND_STR(writes, uid, found);
    return found;
}

static void forget(struct last_write **writes, struct last_write *write)
{
    if (write)
        HASH_DEL(*writes, write); // NOLINT(clang-analyzer-*): it misreads uthash's lists
    free(write);
}

static bool may_need_a_write(const struct pod *pod, const char *uid)
{
    return pod && text_equal(pod->object.uid, uid) &&
           !(pod->node_name && labels_get(&pod->annotations, KEY_PLAN));
}

void last_writes_note(struct last_write **writes, const struct actions *actions,
                      const struct store *store, int64_t now)
{
    EACH (write, actions) {
        const struct reference *pod = &write->pod;
        if (!may_need_a_write(
                (const struct pod *)store_get(store, &pod_kind, pod->namespace, pod->name),
                pod->uid))
            continue;
        struct last_write *last = find(*writes, pod->uid);
        if (!last) {
            last = xcalloc(1, sizeof *last + strlen(pod->uid) + 1);
            memcpy(last->pod, pod->uid, strlen(pod->uid) + 1);
            HASH_ADD_STR(*writes, pod, last);
        }
        last->at = now;
        last->version = hash_text(HASH_START, write->resource_version);
        last->ticket = write->ticket ? hash_text(HASH_START, write->ticket) : last->ticket;
        last->touches = write->touches;
    }
}

void last_writes_observe(struct last_write **writes, const struct pod *old, const struct pod *new)
{
    if (*writes && old && !may_need_a_write(new, old->object.uid))
        forget(writes, find(*writes, old->object.uid));
}

void last_writes_clear(struct last_write **writes)
{
    while (*writes)
        forget(writes, *writes); // NOLINT(clang-analyzer-*): as above
}

const struct last_write *outbox_last_write(const struct outbox *outbox, const struct pod *pod)
{
    static const struct last_write none;
    const struct last_write *found = find(outbox->last_writes, pod->object.uid);
    return found ? found : &none;
}

bool outbox_has_news(const struct outbox *outbox, const struct pod *pod)
{
    return outbox_last_write(outbox, pod)->version !=
           hash_text(HASH_START, pod->object.resource_version);
}

bool outbox_take_token(struct outbox *outbox)
{
    if (outbox->tokens < 1) {
        wake_in(outbox->timers, PACED_WRITES_RESUME_AFTER);
        return false;
    }
    outbox->tokens -= 1;
    return true;
}

struct reference owner_reference(const char *namespace, const struct owner *owner)
{
    return (struct reference){owner->api_version, owner->kind, namespace, owner->name, owner->uid};
}

struct reference pod_reference(const struct pod *pod)
{
    return (struct reference){"v1", "Pod", pod->object.namespace, pod->object.name,
                              pod->object.uid};
}

struct pod_write *outbox_write(struct outbox *outbox, const struct pod *pod,
                               enum pod_write_type type)
{
    const struct last_write *last = outbox_last_write(outbox, pod);
    if (!outbox_has_news(outbox, pod) && waits_until(outbox->timers, last->at + REWRITE_AFTER))
        return NULL;
    wake_in(outbox->timers, REWRITE_AFTER);
    struct arena *arena = outbox->arena;
    const struct object *object = &pod->object;
    struct pod_write *write =
        ARENA_PUSH(arena, outbox->actions->writes, outbox->actions->write_count);
    *write = (struct pod_write){.pod = {"v1", "Pod", arena_strdup(arena, object->namespace),
                                        arena_strdup(arena, object->name),
                                        arena_strdup(arena, object->uid)},
                                .resource_version = arena_strdup(arena, object->resource_version),
                                .type = type,
                                .touches = last->touches};
    return write;
}

void outbox_event(struct outbox *outbox, struct reference about, bool warning, const char *reason,
                  const char *message)
{
    if (!outbox->silent)
        *ARENA_PUSH(outbox->arena, outbox->actions->events, outbox->actions->event_count) =
            event_make(outbox->arena, about, warning, reason, message);
}

void outbox_gang_event(struct outbox *outbox, const struct gang *gang, bool warning,
                       const char *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vprintf(outbox->arena, format, arguments);
    va_end(arguments);
    const struct member *first = NULL;
    EACH (member, gang)
        if (!member->placeholder && (!first || (first->bound && !member->bound)))
            first = member;
    if (first)
        outbox_event(outbox, pod_reference(first->pod), warning, reason, message);
    if (gang->workload.kind && gang->workload.name)
        outbox_event(outbox, owner_reference(gang->namespace, &gang->workload), warning, reason,
                     message);
}
