#include "cmd/explain_denials.h"

enum {
    FORBIDDEN = 403,
    NOT_FOUND = 404,
    MOST_OWNERS = 4 /* a TrainJob's Job has two */
};

struct denials denials_in(struct arena *arena, const struct store *store, const char *namespace)
{
    struct denials denials = {0};
    STORE_EACH (entry, store, &denial_kind)
        if (text_equal(store_object(entry)->namespace, namespace))
            denials_add(arena, &denials, (const struct denial *)store_object(entry));
    return denials;
}

static const cJSON *get(struct kube *kube, struct arena *arena, const char *path, long *status)
{
    struct error error;
    struct kube_call call = {.method = "GET", .path = path};
    bool answered = kube_call(kube, arena, &call);
    *status = call.status;
    if (!answered && call.status != FORBIDDEN && call.status != NOT_FOUND)
        fprintf(stderr, "topogate: warning: cannot look for denials: %s\n",
                text_printable(arena, call.problem));
    return answered ? json_parse(arena, call.response, call.response_length, &error) : NULL;
}

/* False if the workload, or one that controls it, is gone: an Event outlives its object. */
static bool find_owners(struct kube *kube, struct arena *arena, struct listed_denial *denial)
{
    struct owner owner = denial->event->workload;
    while (owner.name && denial->owners.count < MOST_OWNERS) {
        struct kind kind = kind_of_owner(arena, &owner);
        long status = 0;
        const cJSON *json = get(
            kube, arena, kube_path(arena, &kind, denial->event->object.namespace, owner.name, NULL),
            &status);
        if (!json)
            return status != NOT_FOUND;
        if (!text_equal(json_string_at(json, "metadata.uid"), owner.uid))
            return false;
        owner = controller_of(arena, json);
        if (owner.name)
            *ARENA_PUSH(arena, denial->owners.items, denial->owners.count) = owner.name;
    }
    return true;
}

struct found_denials denials_fetch(struct kube *kube, struct arena *arena, const char *namespace,
                                   const char *name)
{
    struct found_denials found = {.store = store_new(NULL, NULL)};
    const char *path = arena_printf(arena, "%s?fieldSelector=reason%%3D" REASON_PODS_DENIED,
                                    kube_path(arena, &denial_kind, namespace, NULL, NULL));
    long status = 0;
    JSON_EACH (item, json_get(get(kube, arena, path, &status), "items")) {
        struct error error;
        const struct object *event = object_read(&denial_kind, item, NULL, &error);
        if (event)
            store_apply(found.store, &(struct watch_event){WATCH_PUT, &denial_kind, event});
        object_release(event);
    }
    struct denials all = denials_in(arena, found.store, namespace);
    for (size_t i = 0; i < all.count; i++) {
        /* Controllers name what they make after its owner. */
        const char *own = all.items[i].event->workload.name;
        if ((text_starts_with(own, name) || text_starts_with(name, own)) &&
            find_owners(kube, arena, &all.items[i]))
            *ARENA_PUSH(arena, found.list.items, found.list.count) = all.items[i];
    }
    return found;
}
