#include "cluster/fields/well_known.h"
#include "tests/sim/world/world.h"

#include <sys/param.h>

#define STALE_AFTER (3 * SECOND)

/* One of the three is set. */
struct letter {
    const struct pod_write *pod_write;
    const struct eviction *eviction;
    const struct workload_write *resumption;
    const char *key; /* a later letter with the same takes its place */
    int64_t arrives_at;
    int64_t expires_at;
};

void world_set_budget(struct world *world, const char *app, int most_terminating)
{
    struct api *api = &world->api;
    size_t at = 0;
    while (at < api->budget_count && !text_equal(api->budgets[at].app, app))
        at++;
    *(at < api->budget_count ? &api->budgets[at]
                             : ARENA_PUSH(&world->arena, api->budgets, api->budget_count)) =
        (struct budget){app, most_terminating};
}

/* NULL if the write's precondition fails. */
static struct record *at_version(struct world *world, const struct kind *kind, const char *uid,
                                 const char *version)
{
    struct record *record = api_by_uid(world, kind, uid);
    return record && text_equal(record->object->resource_version, version) ? record : NULL;
}

static const cJSON *annotated(struct world *world, const cJSON *json, const char *key,
                              const char *value)
{
    return api_with(world, json, WORDS("metadata", "annotations", key), value);
}

static const cJSON *without_our_gate(struct world *world, const cJSON *pod)
{
    struct json_list gates = json_list_new(&world->arena);
    JSON_EACH (gate, json_at(pod, "spec.schedulingGates"))
        if (!text_equal(json_string_at(gate, "name"), KEY_GANG))
            json_list_add(&gates, gate);
    return json_with(&world->arena, pod, WORDS("spec", "schedulingGates"), gates.json);
}

static void write_pod(struct world *world, const struct pod_write *write)
{
    struct record *pod = at_version(world, &pod_kind, write->pod.uid, write->resource_version);
    if (!pod)
        return;
    if (write->type == WRITE_LIFT_GATE) {
        api_update(world, pod, without_our_gate(world, pod->json));
        return;
    }
    if (write->type == WRITE_FAIL) {
        world_patch(world, pod, "status: {phase: Failed}");
        return;
    }
    const cJSON *json = annotated(world, pod->json, KEY_WAITING, write->reason);
    if (json != pod->json && write->reason)
        TELL(world, "%s waits: %s", pod->name, write->reason);
    json = annotated(world, json, KEY_PLAN, write->ticket);
    json = annotated(world, json, KEY_NODE, write->node);
    json = annotated(world, json, KEY_QUEUE_POSITION, write->notes.position);
    json = annotated(world, json, KEY_ESTIMATED_START, write->notes.estimated_start);
    json = annotated(world, json, KEY_CLAIM, write->notes.claim);
    if (write->nominate)
        json = api_with(world, json, WORDS("status", "nominatedNodeName"), write->node);
    if (write->condition)
        json = scheduler_with_condition(world, json, "False", "message", write->condition, NULL);
    api_update(world, pod, json);
}

static struct record *workload_of(struct world *world, const struct workload_write *write)
{
    return at_version(world, write->kind, write->workload.uid, write->resource_version);
}

static void write_workload(struct world *world, const struct workload_write *write)
{
    struct record *workload = workload_of(world, write);
    if (!workload)
        return;
    bool suspends = write->type == WORKLOAD_SUSPEND;
    const cJSON *json = workload->json;
    if (write->type != WORKLOAD_DATE)
        json = annotated(world, json, KEY_SUSPENDED, write->mark);
    if (write->type == WORKLOAD_DATE || write->queued_since)
        json = annotated(world, json, KEY_QUEUED_SINCE, write->queued_since);
    if (write->move)
        json = annotated(world, json, KEY_MOVED, write->move);
    if (suspends || write->type == WORKLOAD_RESUME)
        json = json_with(&world->arena, json,
                         text_equal(suspension_field(write->kind), "spec.suspend")
                             ? WORDS("spec", "suspend")
                             : WORDS("spec", "runPolicy", "suspend"),
                         api_parse(world, suspends ? "true" : "false"));
    if (write->type == WORKLOAD_RESUME)
        TELL(world, "%s is resumed", workload->name);
    api_update(world, workload, json);
}

static struct reference reference_copy(struct arena *arena, const struct reference *from)
{
    return (struct reference){arena_strdup(arena, from->api_version),
                              arena_strdup(arena, from->kind), arena_strdup(arena, from->namespace),
                              arena_strdup(arena, from->name), arena_strdup(arena, from->uid)};
}

static void post_events(struct world *world, const struct event *events, size_t count)
{
    struct arena *arena = &world->arena;
    for (size_t i = 0; i < count; i++)
        *ARENA_PUSH(arena, world->events, world->event_count) = (struct event){
            reference_copy(arena, &events[i].about), events[i].warning,
            arena_strdup(arena, events[i].reason), arena_strdup(arena, events[i].message)};
}

/* Tells the replica of each victim that a budget has no room for, when the set counts whole. */
static bool budgets_allow(struct world *world, struct server *server,
                          const struct eviction *eviction)
{
    bool allowed = true;
    for (size_t at = 0; at < world->api.budget_count; at++) {
        const struct budget *budget = &world->api.budgets[at];
        int left = budget->most_terminating;
        EACH_POD (pod, world)
            left -= pod->record.object->deleting &&
                    text_equal(labels_get(&pod_of(pod)->labels, "app"), budget->app);
        for (size_t i = 0; i < eviction->victim_count; i++) {
            const struct evictee *victim = &eviction->victims[i];
            if (!text_equal(labels_get(&victim->labels, "app"), budget->app) || --left >= 0)
                continue;
            TELL(world, "a budget protects %s", victim->pod.name);
            replica_eviction_refused(&server->replica, victim->pod.uid, eviction->gang,
                                     server_now(world, server));
            server->changed = true;
            allowed = false;
        }
    }
    return allowed;
}

void eviction_describe(struct arena *arena, const struct eviction *eviction, struct strings *said)
{
    for (size_t i = 0; i < eviction->suspension_count; i++)
        *ARENA_PUSH(arena, said->items, said->count) =
            arena_printf(arena, "suspend %s %s", eviction->suspensions[i].workload.kind,
                         eviction->suspensions[i].workload.name);
    for (size_t i = 0; i < eviction->victim_count; i++)
        if (!eviction->victims[i].by_suspension)
            *ARENA_PUSH(arena, said->items, said->count) =
                arena_printf(arena, "evict %s", eviction->victims[i].pod.name);
}

/* A pod whose workload the watch has not brought yet can only be evicted. */
static bool is_known(const struct world *world, const struct sim_workload *workload)
{
    const struct object *object = workload->record ? workload->record->object : NULL;
    return object && world->lease.holder && world->lease.holder->running &&
           store_get(cache_store(world->lease.holder->replica.cache), object->kind,
                     object->namespace, object->name);
}

static void evict_pod(struct world *world, struct sim_pod *pod)
{
    struct sim_workload *workload = pod->workload;
    const struct workload_spec *spec = workload ? &workload->spec : NULL;
    if (spec && workload->slots[pod->rank].pod == pod && pod_is_active(pod))
        workload->slots[pod->rank].evicted =
            world->policy->placement.requeue && !spec->is_kueues &&
            world->now > world->reloaded_at + 15 * SECOND &&
            !(spec->failure_rules & FAILS_ON_ANY_EXIT) && is_known(world, workload) &&
            (spec->kind == JOB || spec_is_kubeflows(spec)) && (!spec->lone || spec->size == 1);
    world_delete_pod(world, pod);
}

static void evict(struct world *world, struct server *server, const struct eviction *eviction)
{
    if (!budgets_allow(world, server, eviction))
        return;
    for (size_t i = 0; i < eviction->suspension_count; i++)
        if (!workload_of(world, &eviction->suspensions[i]))
            return;
    size_t first = world->stopped.count;
    eviction_describe(&world->arena, eviction, &world->stopped);
    TELL(world, "%s for %s: %s", eviction->cause, eviction->gang,
         strings_join(&world->arena,
                      &(struct strings){world->stopped.items + first, world->stopped.count - first},
                      ", "));
    RUN_HOOKS(world, stopping, eviction);
    for (size_t i = 0; i < eviction->suspension_count; i++)
        write_workload(world, &eviction->suspensions[i]);
    for (size_t i = 0; i < eviction->victim_count; i++) {
        struct record *pod = api_by_uid(world, &pod_kind, eviction->victims[i].pod.uid);
        if (pod && !eviction->victims[i].by_suspension)
            evict_pod(world, (struct sim_pod *)pod);
    }
    post_events(world, eviction->events, eviction->event_count);
}

static const struct pod_write *pod_write_copy(struct arena *arena, const struct pod_write *write)
{
    struct pod_write *copy = memcpy(ARENA_NEW(arena, struct pod_write, 1), write, sizeof *write);
    copy->pod = (struct reference){.uid = write->pod.uid};
    const char **texts[] = {&copy->pod.uid,        &copy->resource_version,
                            &copy->ticket,         &copy->node,
                            &copy->reason,         &copy->notes.claim,
                            &copy->notes.position, &copy->notes.estimated_start,
                            &copy->condition};
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = arena_strdup(arena, *texts[i]);
    return copy;
}

static void post(struct world *world, struct pending_writes *outbox, struct letter letter)
{
    const struct pod_write *write = letter.pod_write;
    letter.arrives_at = world->now + 1 + world_draw(world, world->faults.write_delay);
    letter.expires_at = write && write->type == WRITE_WAITING && !write->nominate
                            ? NEVER
                            : world->now + STALE_AFTER;
    for (struct letter *old = outbox->items; old && old < outbox->items + outbox->count; old++) {
        if (text_equal(old->key, letter.key) && !old->eviction == !letter.eviction) {
            letter.arrives_at = MIN(letter.arrives_at, old->arrives_at);
            *old = letter;
            return;
        }
    }
    *ARENA_PUSH(&world->arena, outbox->items, outbox->count) = letter;
}

void dispatcher_queue(struct world *world, struct server *server, const struct actions *actions)
{
    struct arena *arena = &world->arena;
    for (size_t i = 0; i < actions->write_count; i++) {
        const struct pod_write *write = pod_write_copy(arena, &actions->writes[i]);
        post(world, &server->outbox, (struct letter){.pod_write = write, .key = write->pod.uid});
    }
    for (size_t i = 0; i < actions->resumption_count; i++) {
        struct workload_write *write = ARENA_NEW(arena, struct workload_write, 1);
        *write = workload_write_copy(arena, &actions->resumptions[i]);
        post(world, &server->outbox,
             (struct letter){.resumption = write, .key = write->workload.uid});
    }
    for (size_t i = 0; i < actions->eviction_count; i++) {
        const struct eviction *eviction = eviction_copy(arena, &actions->evictions[i]);
        post(world, &server->outbox, (struct letter){.eviction = eviction, .key = eviction->gang});
    }
    post_events(world, actions->events, actions->event_count);
}

void dispatcher_act(struct world *world, struct server *server, bool all)
{
    struct pending_writes *outbox = &server->outbox;
    size_t kept = 0;
    for (size_t i = 0; i < outbox->count; i++) {
        struct letter letter = outbox->items[i];
        if (!all && !world_await(world, letter.arrives_at))
            outbox->items[kept++] = letter;
        else if (!all && (letter.expires_at <= world->now ||
                          world_chance(world, world->faults.failed_write_percent)))
            TELL(world, "a write for %s is lost", letter.key);
        else if (letter.pod_write)
            write_pod(world, letter.pod_write);
        else if (letter.eviction)
            evict(world, server, letter.eviction);
        else
            write_workload(world, letter.resumption);
    }
    outbox->count = kept;
}
