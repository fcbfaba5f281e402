#include "planner/status/actions.h"

static struct labels copy_labels(struct arena *arena, const struct labels *labels)
{
    struct label *items = ARENA_NEW(arena, struct label, labels->count);
    size_t count = 0;
    for (struct label label = {0}; labels_next(labels, &label);)
        items[count++] = label;
    return labels_pack(arena, items, count);
}

static struct reference copy_reference(struct arena *arena, const struct reference *from)
{
    return (struct reference){text_printable(arena, from->api_version),
                              text_printable(arena, from->kind),
                              arena_strdup(arena, from->namespace),
                              text_printable(arena, from->name), text_printable(arena, from->uid)};
}

struct event event_make(struct arena *arena, struct reference about, bool warning,
                        const char *reason, const char *message)
{
    return (struct event){copy_reference(arena, &about), warning, reason,
                          text_printable(arena, message)};
}

struct workload_write workload_write_copy(struct arena *arena, const struct workload_write *write)
{
    struct workload_write copy = *write;
    copy.workload = copy_reference(arena, &write->workload);
    copy.resource_version = arena_strdup(arena, write->resource_version);
    copy.mark = arena_strdup(arena, write->mark);
    copy.queued_since = arena_strdup(arena, write->queued_since);
    copy.move = arena_strdup(arena, write->move);
    return copy;
}

static struct event copy_event(struct arena *arena, const struct event *event)
{
    return event_make(arena, event->about, event->warning, event->reason, event->message);
}

const struct eviction *eviction_copy(struct arena *arena, const struct eviction *eviction)
{
    struct eviction *copy = ARENA_NEW(arena, struct eviction, 1);
    *copy = (struct eviction){.gang = arena_strdup(arena, eviction->gang),
                              .cause = arena_strdup(arena, eviction->cause)};
    EACH (victim, eviction) {
        *ARENA_PUSH(arena, copy->victims, copy->victim_count) = (struct evictee){
            copy_reference(arena, &victim->pod), copy_labels(arena, &victim->labels),
            victim->by_suspension, victim->pending, victim->ready};
    }
    for (size_t i = 0; i < eviction->suspension_count; i++)
        *ARENA_PUSH(arena, copy->suspensions, copy->suspension_count) =
            workload_write_copy(arena, &eviction->suspensions[i]);
    for (size_t i = 0; i < eviction->event_count; i++)
        *ARENA_PUSH(arena, copy->events, copy->event_count) =
            copy_event(arena, &eviction->events[i]);
    if (eviction->blocked.reason)
        copy->blocked = copy_event(arena, &eviction->blocked);
    return copy;
}
