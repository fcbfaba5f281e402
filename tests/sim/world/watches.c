#include "tests/sim/world/world.h"

#include <sys/param.h>

static enum watched watch_of(const struct kind *kind)
{
    return kind == &pod_kind                                         ? WATCHED_PODS
           : kind == &node_kind                                      ? WATCHED_NODES
           : kind == &ledger_secret_kind                             ? WATCHED_SECRET
           : text_starts_with(kind->api_version, "resource.k8s.io/") ? WATCHED_DEVICES
                                                                     : WATCHED_WORKLOADS;
}

static void apply(struct server *server, const struct watch_event *event)
{
    server->changed = replica_apply(&server->replica, event) || server->changed;
}

static void list(struct world *world, struct server *server, const struct kind *kind)
{
    apply(server, &(struct watch_event){WATCH_LIST_BEGIN, kind, NULL});
    for (size_t i = 0; i < world->api.change_count; i++) {
        const struct change *change = &world->api.changes[i];
        if (change->event.kind == kind && !change->record->gone &&
            change->record->object == change->event.object)
            apply(server, &change->event);
    }
    apply(server, &(struct watch_event){WATCH_LIST_END, kind, NULL});
}

/* The next change of the watch's kinds, or NULL. */
static const struct change *next_change(const struct api *api, struct watch *watch,
                                        enum watched which)
{
    for (; watch->seen < api->change_count; watch->seen++) {
        const struct watch_event *event = &api->changes[watch->seen].event;
        if (watch_of(event->kind) == which && event->kind != &replica_set_kind)
            return &api->changes[watch->seen];
    }
    return NULL;
}

bool watch_deliver_one(struct world *world, struct server *server, enum watched which, int64_t by)
{
    const struct api *api = &world->api;
    struct watch *watch = &server->watches[which];
    const struct change *change = next_change(api, watch, which);
    if (!change && !watch->must_list)
        return false;
    int64_t due = MAX(watch->must_list ? 0 : change->time + watch->lag, watch->stalled_until);
    if (due > by) {
        world_await(world, due);
        return false;
    }
    if (!watch->must_list) {
        watch->seen++;
        apply(server, &change->event);
        return true;
    }
    for (size_t i = 0; i < api->kinds.count; i++)
        if (watch_of(api->kinds.items[i]) == which)
            list(world, server, api->kinds.items[i]);
    watch->seen = api->change_count;
    watch->must_list = false;
    return true;
}

void watches_deliver(struct world *world, struct server *server, int64_t by)
{
    for (enum watched which = 0; which < WATCHES; which++)
        while (watch_deliver_one(world, server, which, by))
            ;
}

bool watches_are_current(struct world *world, struct server *server)
{
    for (enum watched which = 0; which < WATCHES; which++)
        if (server->watches[which].must_list ||
            next_change(&world->api, &server->watches[which], which))
            return false;
    return true;
}
