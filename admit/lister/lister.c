#include "admit/lister/lister.h"

#include "cluster/objects/node.h"

#include <stdlib.h>
#include <uthash.h>
#include <utlist.h>

/* The objects of one kind in one namespace. */
struct shelf {
    char *namespace;
    struct objects objects;
    size_t capacity;
    UT_hash_handle hh;
};

struct index {
    const struct kind *kind;
    struct shelf *shelves;
    bool listed;
    struct index *next;
};

struct listers {
    struct store *store;
    struct index *indexes;
};

static struct index *index_of(const struct listers *listers, const struct kind *kind)
{
    struct index *index = NULL;
    LL_SEARCH_SCALAR(listers->indexes, index, kind, kind);
    return index;
}

static struct shelf *shelf_of(const struct index *index, const char *namespace)
{
    struct shelf *shelf = NULL;
    HASH_FIND_STR(index->shelves, namespace, shelf);
    return shelf;
}

static void shelf_drop(struct index *index, struct shelf *shelf)
{
    HASH_DEL(index->shelves, shelf); // NOLINT(clang-analyzer-*): it misreads uthash's lists
    free(shelf->objects.items);
    free(shelf->namespace);
    free(shelf);
}

static void shelve(void *context, const struct object *old, const struct object *new)
{
    const struct object *either = old ? old : new;
    struct index *index = index_of(context, either->kind);
    struct shelf *shelf = shelf_of(index, either->namespace);
    if (!shelf) {
        shelf = xcalloc(1, sizeof *shelf);
        shelf->namespace = xstrdup(either->namespace);
        HASH_ADD_KEYPTR(hh, index->shelves, shelf->namespace, strlen(shelf->namespace), shelf);
    }
    struct objects *objects = &shelf->objects;
    if (!old && objects->count == shelf->capacity) {
        shelf->capacity = shelf->capacity * 2 + 1;
        objects->items = xreallocarray(objects->items, shelf->capacity, sizeof *objects->items);
    }
    if (!old)
        objects->items[objects->count++] = new;
    for (size_t i = 0; old && i < objects->count; i++)
        if (objects->items[i] == old) {
            objects->items[i] = new ? new : objects->items[--objects->count];
            break;
        }
    if (!objects->count)
        shelf_drop(index, shelf);
}

struct listers *listers_new(void)
{
    struct listers *listers = xcalloc(1, sizeof *listers);
    listers->store = store_new(shelve, listers);
    return listers;
}

void listers_free(struct listers *listers)
{
    if (!listers)
        return;
    for (struct index *index; (index = listers->indexes); free(index)) {
        while (index->shelves)
            shelf_drop(index, index->shelves); // NOLINT(clang-analyzer-unix.Malloc): uthash again
        listers->indexes = index->next;
    }
    store_free(listers->store);
    free(listers);
}

void listers_apply(struct listers *listers, const struct watch_event *event)
{
    struct index *index = index_of(listers, event->kind);
    if (!index) {
        index = xcalloc(1, sizeof *index);
        index->kind = event->kind;
        LL_PREPEND(listers->indexes, index);
    }
    /* The planner keeps the old node after a heartbeat. Doing the same leaves one copy, not two. */
    struct watch_event applied = *event;
    if (event->type == WATCH_PUT && event->kind == &node_kind) {
        const struct object *old = store_get(listers->store, &node_kind, "", event->object->name);
        if (old && node_same((const struct node *)old, (const struct node *)event->object))
            applied.object = old;
    }
    store_apply(listers->store, &applied);
    index->listed |= event->type == WATCH_LIST_END;
}

const struct store *listers_store(const struct listers *listers)
{
    return listers->store;
}

void listers_keep_only(struct listers *listers, const struct kinds *kinds)
{
    for (struct index *index = listers->indexes; index; index = index->next) {
        bool kept = false;
        for (size_t i = 0; i < kinds->count; i++)
            kept |= kinds->items[i] == index->kind;
        if (kept)
            continue;
        store_apply(listers->store, &(struct watch_event){WATCH_LIST_BEGIN, index->kind, NULL});
        store_apply(listers->store, &(struct watch_event){WATCH_LIST_END, index->kind, NULL});
        index->listed = false;
    }
}

static const struct kind *confined_kind;
static struct strings confined_to;

void lookups_confine(const struct kind *kind, struct strings namespaces)
{
    confined_kind = kind;
    confined_to = namespaces;
}

bool lookups_may_read(const struct kind *kind, const char *namespace)
{
    return kind != confined_kind || (namespace && strings_contain(&confined_to, namespace));
}

/* The record of this question; past the limit, `spare`. */
static struct lookup *record(struct lookups *lookups, struct lookup *spare)
{
    struct lookup *lookup = NULL;
    for (size_t i = 0; i < lookups->count && !lookup; i++) {
        struct lookup *known = &lookups->items[i];
        if (known->kind == spare->kind && text_equal(known->name, spare->name) &&
            text_equal(known->namespace, spare->namespace))
            lookup = known;
    }
    if (!lookup && lookups->count == MAX_LOOKUPS)
        return spare;
    if (!lookup) {
        lookup = ARENA_PUSH(lookups->arena, lookups->items, lookups->count);
        /* The names may belong to another object, and the lookup outlasts the lock on that. */
        *lookup = (struct lookup){.kind = spare->kind,
                                  .namespace = arena_strdup(lookups->arena, spare->namespace),
                                  .name = arena_strdup(lookups->arena, spare->name)};
    }
    lookup->recent = true;
    return lookup;
}

/* NULL until the kind has been listed: half a list could hide the object that matters. */
static const struct index *listed_index(struct lookups *lookups, struct lookup *lookup)
{
    const struct index *index = index_of(lookups->listers, lookup->kind);
    if (index && index->listed)
        return index;
    lookup->maybe_stale = true;
    lookups->unread = lookup->kind;
    return NULL;
}

const void *lookups_get(struct lookups *lookups, const struct kind *kind, const char *namespace,
                        const char *name)
{
    if (!name || !*name || !lookups_may_read(kind, namespace))
        return NULL;
    struct lookup asked = {.kind = kind, .namespace = namespace ? namespace : "", .name = name};
    struct lookup *lookup = record(lookups, &asked);
    if (lookup->answered)
        return lookup->answer.count ? lookup->answer.items[0] : NULL;
    const struct object *object = listed_index(lookups, lookup)
                                      ? store_get(lookups->listers->store, kind, namespace, name)
                                      : NULL;
    lookup->maybe_stale |= !object;
    return object;
}

const void *lookups_peek(const struct lookups *lookups, const struct kind *kind,
                         const char *namespace, const char *name)
{
    return store_get(lookups->listers->store, kind, namespace, name);
}

struct objects lookups_list(struct lookups *lookups, const struct kind *kind, const char *namespace)
{
    struct lookup asked = {.kind = kind, .namespace = namespace ? namespace : ""};
    struct lookup *lookup = record(lookups, &asked);
    if (lookup->answered)
        return lookup->answer;
    const struct index *index = listed_index(lookups, lookup);
    const struct shelf *shelf = index ? shelf_of(index, asked.namespace) : NULL;
    return shelf ? shelf->objects : (struct objects){0};
}

const struct kind *lookups_settle(struct lookups *lookups, bool maybe_stale)
{
    for (size_t i = 0; i < lookups->count; i++) {
        lookups->items[i].maybe_stale |= maybe_stale && lookups->items[i].recent;
        lookups->items[i].recent = false;
    }
    const struct kind *unread = lookups->unread;
    lookups->unread = NULL;
    return unread;
}
