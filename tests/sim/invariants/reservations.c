#include "tests/sim/invariants/reservations.h"

#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/seeds/draw.h"

static const struct node_reservation *policy_of(const struct world *world,
                                                const struct reserved_nodes *reserved)
{
    return reservation_named(world->policy->reservations, reserved->name);
}

bool reservation_forbids(const struct world *world, const struct ledger *ledger, const char *node,
                         const struct sim_pod *pod, bool surely)
{
    const struct workload_spec *spec = &pod->workload->spec;
    int64_t now = world_wall(world);
    bool may_pass = surely && spec->kind != BARE_PODS && world->policy->placement.requeue;
    for (size_t i = 0; i < ledger->reserved.count; i++) {
        const struct node_reservation *window = policy_of(world, &ledger->reserved.items[i]);
        if (!window || now >= window->end ||
            !strings_contain(&ledger->reserved.items[i].nodes, node) ||
            strings_contain(&window->namespaces, pod_of(pod)->object.namespace))
            continue;
        if (now >= window->start ||
            (!may_pass && now + (spec->run_time ? spec->run_time : 24 * HOUR) > window->start))
            return true;
    }
    return false;
}

bool same_reserved_nodes(const struct ledger *a, const struct ledger *b)
{
    bool same = a->reserved.count == b->reserved.count;
    for (size_t i = 0; same && i < a->reserved.count; i++)
        same = reserved_nodes_equal(&a->reserved.items[i], &b->reserved.items[i]);
    return same;
}

static bool is_sound(const struct judged_step *step, const char *name)
{
    const struct node_info *node = cache_node(step->cache, name);
    return node && node->object && node->health == HEALTH_OK && !node->object->maintenance.end &&
           !node_unready_cause(node->object) && !node->object->cordoned &&
           cache_free_gpus(step->cache, node, LOAD_RESIDENT) > 0;
}

static void check_pair(const struct judged_step *step, const struct reserved_nodes *a,
                       const struct reserved_nodes *b)
{
    const struct node_reservation *first = policy_of(step->world, a);
    const struct node_reservation *second = policy_of(step->world, b);
    for (size_t i = 0;
         first->start < second->end && second->start < first->end && i < a->nodes.count; i++)
        if (strings_contain(&b->nodes, a->nodes.items[i]))
            violated(step->world, RESERVED_ROOM_IS_KEPT, "%s is reserved twice at once",
                     a->nodes.items[i]);
}

static void check_kept(const struct judged_step *step, const struct reserved_nodes *old,
                       const struct reserved_nodes *new)
{
    /* A new label may take a node out of its selector. */
    if (step->world->extras & LATE_LABELS && policy_of(step->world, new)->selector.count)
        return;
    for (size_t i = 0; old->has_begun && text_equal(old->name, new->name) && i < old->nodes.count;
         i++)
        if (!strings_contain(&new->nodes, old->nodes.items[i]) &&
            is_sound(step, old->nodes.items[i]))
            violated(step->world, RESERVED_ROOM_IS_KEPT,
                     "the open reservation %s loses %s, which is sound", old->name,
                     old->nodes.items[i]);
}

void check_reserved_nodes(const struct judged_step *step)
{
    const struct reserved_nodes_list *after = &step->after->reserved;
    for (size_t i = 0; i < after->count; i++) {
        for (size_t other = 0; other < i; other++)
            check_pair(step, &after->items[i], &after->items[other]);
        for (size_t old = 0; old < step->before->reserved.count; old++)
            check_kept(step, &step->before->reserved.items[old], &after->items[i]);
    }
}

void check_windows_are_cleared(struct world *world)
{
    EACH_POD (pod, world) {
        const struct workload_spec *spec = &pod->workload->spec;
        if (spec->kind == REPLICA_SET && pod->gpus && !spec->is_kueues &&
            world->policy->placement.requeue && pod_is_active(pod) && pod->node &&
            !pod->node->gone &&
            reservation_forbids(world, world_ledger(world), pod->node->name, pod, true))
            violated(world, RESERVED_ROOM_IS_KEPT, "%s stays on %s, in an open reservation",
                     pod->record.name, pod->node->name);
    }
}
