#include "tests/sim/world/world.h"

#include <stdlib.h>

bool key_names(const char *key, const char *gang)
{
    const char *name = key ? strchr(key, '/') : NULL;
    size_t length = strlen(gang);
    /* A JobSet's gang is named after its role, if only one is known. */
    return name && strncmp(name + 1, gang, length) == 0 &&
           (!name[1 + length] || name[1 + length] == ' ' ||
            words_contain(WORDS("-first", "-rest"), name + 1 + length));
}

const struct ledger *world_ledger(const struct world *world)
{
    static const struct ledger none;
    const struct record *secret = world->api.secret;
    return secret ? &((const struct ledger_secret *)secret->object)->stored.ledger : &none;
}

const struct plan *world_plan(const struct world *world, const char *gang)
{
    const struct ledger *ledger = world_ledger(world);
    for (size_t i = 0; i < ledger->plan_count; i++)
        if (key_names(ledger->plans[i].gang, gang))
            return &ledger->plans[i];
    return NULL;
}

const struct gang_claim *world_claim(const struct world *world, const char *gang)
{
    const struct ledger *ledger = world_ledger(world);
    for (size_t i = 0; i < ledger->claim_count; i++)
        if (key_names(ledger->claims[i].gang, gang))
            return &ledger->claims[i];
    return NULL;
}

static const char *sorted(struct arena *arena, const struct strings *names)
{
    struct strings copy = {ARENA_NEW(arena, const char *, names->count + 1), names->count};
    for (size_t i = 0; i < names->count; i++)
        copy.items[i] = names->items[i];
    qsort(copy.items, copy.count, sizeof *copy.items, text_compare_naturally);
    return strings_join(arena, &copy, " ");
}

static const char *assigned(struct arena *arena, const struct plan *plan, bool to_pods)
{
    struct strings nodes = {0};
    for (size_t i = 0; plan && i < plan->assignment_count; i++)
        if ((plan->assignments[i].pod != NULL) == to_pods)
            *ARENA_PUSH(arena, nodes.items, nodes.count) = plan->assignments[i].node;
    return sorted(arena, &nodes);
}

const char *world_planned(struct world *world, const char *gang)
{
    return assigned(&world->arena, world_plan(world, gang), true);
}

const char *world_held(struct world *world, const char *gang)
{
    return assigned(&world->arena, world_plan(world, gang), false);
}

const char *world_claimed(struct world *world, const char *gang)
{
    const struct gang_claim *claim = world_claim(world, gang);
    return claim ? sorted(&world->arena, &claim->nodes) : "";
}

static void say(struct arena *arena, struct strings *said, const char *gang, const char *verb,
                const char *nodes)
{
    if (*nodes)
        *ARENA_PUSH(arena, said->items, said->count) =
            arena_printf(arena, "%s %s %s", gang, verb, nodes);
}

const char *ledger_summary(struct arena *arena, const struct ledger *ledger)
{
    struct strings said = {0};
    for (size_t i = 0; i < ledger->plan_count; i++) {
        const struct plan *plan = &ledger->plans[i];
        say(arena, &said, plan->gang, "is planned on", assigned(arena, plan, true));
        say(arena, &said, plan->gang, "holds", assigned(arena, plan, false));
    }
    for (size_t i = 0; i < ledger->claim_count; i++)
        say(arena, &said, ledger->claims[i].gang, "claims",
            sorted(arena, &ledger->claims[i].nodes));
    EACH (stop, ledger)
        say(arena, &said, stop->room.gang, "is kept", assigned(arena, &stop->room, false));
    return said.count ? strings_join(arena, &said, "; ") : "nothing";
}

static struct strings nodes_running(struct world *world, const char *name)
{
    const struct sim_workload *workload = world_workload(world, name);
    struct strings nodes = {0};
    for (int rank = 0; rank < workload->slot_count; rank++) {
        const struct sim_pod *pod = workload->slots[rank].pod;
        if (pod_is_active(pod) && pod_of(pod)->node_name)
            *ARENA_PUSH(&world->arena, nodes.items, nodes.count) = pod_of(pod)->node_name;
    }
    return nodes;
}

const char *world_nodes_of(struct world *world, const char *workload)
{
    struct strings nodes = nodes_running(world, workload);
    return strings_join(&world->arena, &nodes, " ");
}

int world_running(struct world *world, const char *workload)
{
    return (int)nodes_running(world, workload).count;
}

const char *world_stopped(struct world *world)
{
    return strings_join(&world->arena, &world->stopped, ", ");
}

const char *world_stopping(struct world *world)
{
    struct strings said = {0};
    for (size_t i = 0; i < world->actions->eviction_count; i++)
        eviction_describe(&world->arena, &world->actions->evictions[i], &said);
    return strings_join(&world->arena, &said, ", ");
}

static struct strings node_names(struct world *world)
{
    struct strings names = {0};
    EACH_NODE (node, world)
        *ARENA_PUSH(&world->arena, names.items, names.count) = node->name;
    return names;
}

struct filtered world_filter(struct world *world, struct server *server, const char *pod)
{
    watches_deliver(world, server, world->now);
    return server_filter(world, server,
                         &(struct extender_args){.arena = &world->arena,
                                                 .pod = pod_of(world_pod(world, pod)),
                                                 .nodes = node_names(world)});
}

const char *world_passing(struct world *world, const char *pod)
{
    struct strings nodes = node_names(world);
    const bool *passes = world_filter(world, world->lease.holder, pod).passes;
    struct strings passing = {0};
    for (size_t i = 0; i < nodes.count; i++)
        if (passes[i])
            *ARENA_PUSH(&world->arena, passing.items, passing.count) = nodes.items[i];
    return strings_join(&world->arena, &passing, " ");
}

const char *world_annotation(struct world *world, const char *pod, const char *key)
{
    return labels_get(&pod_of(world_pod(world, pod))->annotations, key);
}

static bool is_such(const struct event *event, const char *reason, const char *about)
{
    /* A Deployment's are about one of its ReplicaSets. */
    size_t length = text_equal(event->about.kind, "ReplicaSet") ? strcspn(event->about.name, "-")
                                                                : strlen(event->about.name);
    return text_equal(event->reason, reason) &&
           (!about || (strlen(about) == length && strncmp(event->about.name, about, length) == 0));
}

int world_event_count(const struct world *world, const char *reason, const char *about)
{
    int count = 0;
    for (size_t i = 0; i < world->event_count; i++)
        count += is_such(&world->events[i], reason, about);
    return count;
}

const char *world_last_event(const struct world *world, const char *reason, const char *about)
{
    for (size_t i = world->event_count; i--;)
        if (is_such(&world->events[i], reason, about))
            return world->events[i].message;
    return NULL;
}
