#include "planner/lifecycle/record.h"

#include <assert.h>
#include <stdlib.h>

#define FROM(phase) (1U << PHASE_##phase)

void life_advance(struct life *life, enum gang_phase phase)
{
    static const unsigned allowed[] = {
        [PHASE_QUEUED] = FROM(RESERVING) | FROM(BACKING_OFF),
        [PHASE_RESERVING] = FROM(QUEUED) | FROM(RESERVING),
        [PHASE_BINDING] =
            FROM(QUEUED) | FROM(RESERVING) | FROM(BINDING) | FROM(RUNNING) | FROM(REPAIRING),
        [PHASE_BACKING_OFF] = FROM(BINDING),
        [PHASE_STOPPING] = ~FROM(STOPPING), /* its launcher may be a victim in any phase */
    };
    assert(allowed[phase] & 1U << life->phase);
    life->phase = phase;
}

const char *life_reason(struct arena *arena, const struct life *life)
{
    return text_printable(arena, arena_printf(arena, "gang %s: %s", life->name, life->reason));
}

struct gang_record *record_find(struct gang_record *records, const char *key)
{
    struct gang_record *record = NULL;
    HASH_FIND_STR(records, key, record);
    return record;
}

struct gang_record *record_of(struct gang_record **records, const char *key)
{
    struct gang_record *record = record_find(*records, key);
    if (!record) {
        record = xcalloc(1, sizeof *record + strlen(key) + 1);
        memcpy(record->key, key, strlen(key) + 1);
        record->bindings = 1; /* so that its first step counts as progress */
        HASH_ADD_STR(*records, key, record);
    }
    return record;
}

void record_drop(struct gang_record **records, struct gang_record *record)
{
    HASH_DEL(*records, record); // NOLINT(clang-analyzer-*): it misreads uthash's lists
    record_update(record, &(struct life){0}, record->departures.assignment_count);
    free(record);
}

void record_add_departure(struct gang_record *record, const struct assignment *assignment)
{
    struct plan *departures = &record->departures;
    *ARENA_PUSH(&record->departure_memory, departures->assignments, departures->assignment_count) =
        assignment_copy(&record->departure_memory, assignment);
}

/* The new text may be the old, so that is freed last. */
static const char *own(const char *text, const char *old)
{
    if (text_equal(text, old))
        return old;
    const char *copy = text ? xstrdup(text) : NULL;
    free((char *)old);
    return copy;
}

static struct strings own_all(struct strings list, struct strings old)
{
    struct strings copy = {list.count ? xcalloc(list.count, sizeof(char *)) : NULL, list.count};
    for (size_t i = 0; i < list.count; i++)
        copy.items[i] = xstrdup(list.items[i]);
    for (size_t i = 0; i < old.count; i++)
        free((char *)old.items[i]);
    free(old.items);
    return copy;
}

void record_update(struct gang_record *record, const struct life *life, size_t departures)
{
    struct life old = record->life;
    struct life *new = &record->life;
    *new = *life;
    new->telling.reason = own(life->telling.reason, old.telling.reason);
    new->name = own(life->name, old.name);
    new->reason = own(life->reason, old.reason);
    new->wait.namespace = own(life->wait.namespace, old.wait.namespace);
    new->refused = own_all(life->refused, old.refused);
    new->doubted = own_all(life->doubted, old.doubted);

    size_t kept = 0;
    for (size_t i = 0; i < record->failed_start_count; i++) {
        if (record->failed_starts[i].departure < departures)
            continue;
        record->failed_starts[kept] = record->failed_starts[i];
        record->failed_starts[kept++].departure -= departures;
    }
    record->failed_start_count = kept;

    struct plan *left = &record->departures;
    left->assignment_count -= departures;
    if (left->assignment_count) {
        memmove(left->assignments, left->assignments + departures,
                left->assignment_count * sizeof *left->assignments);
    } else {
        arena_free(&record->departure_memory);
        *left = (struct plan){0};
        record->failed_starts = NULL;
        record->restart = (struct stop_order){0};
    }
}
