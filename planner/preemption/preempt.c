#include "planner/preemption/preempt.h"

static void simulate_all(struct snapshot *snapshot, const struct victim_list *list, bool evicted)
{
    for (size_t i = 0; i < list->count; i++)
        victim_simulate(snapshot, list->items[i], evicted);
}

/* Simulates one priority after another gone, until the gang fits. */
static struct placement clear_priorities(struct victims *victims, const struct gang *gang)
{
    const struct victim_list *all = &victims->all;
    struct placement placement = {0};
    for (size_t i = 0; !placement.nodes && i < all->count; i++) {
        victim_simulate(victims->snapshot, all->items[i], !all->items[i]->spared);
        if (i + 1 == all->count || all->items[i + 1]->priority != all->items[i]->priority)
            placement =
                place_gang(victims->snapshot,
                           &(struct place_request){gang, PLACE_EVICT, NULL, victims->occupant});
    }
    return placement;
}

/* The victims on a placement's nodes, which are certainly enough. */
static struct victim_set all_in_the_way(struct victims *victims, struct arena *arena,
                                        const struct gang *gang, const struct placement *placement)
{
    struct victim_set set = {.within = victims->snapshot->topology->domains};
    for (size_t i = 0; i < gang->member_count; i++) {
        if (gang->members[i].node)
            continue;
        const struct victim_list *here = &victims->by_node[placement->nodes[i]->position];
        for (size_t at = 0; at < here->count; at++)
            here->items[at]->mark = here->items[at]->evicted;
    }
    for (size_t i = 0; i < victims->all.count; i++) {
        struct victim *victim = victims->all.items[i];
        if (victim->mark)
            *ARENA_PUSH(arena, set.victims.items, set.victims.count) = victim;
        victim->mark = 0;
    }
    return set;
}

static struct victim_set cheapest(struct victims *victims, struct arena *arena,
                                  const struct gang *gang, const struct placement *possible)
{
    struct placement_attempt attempt;
    attempt_open(&attempt, victims->snapshot,
                 &(struct place_request){gang, PLACE_EVICT, NULL, victims->occupant});
    attempt.health.no_degraded = true;
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].node && node_health(possible->nodes[i]).health != HEALTH_OK)
            attempt.health.no_degraded = false;
    struct victim_set set = victims_cheapest(victims, &attempt, arena);
    attempt_close(&attempt);
    return set;
}

/* Checks a set with the placer itself, and spares every victim that it does not need. */
static struct preemption confirm(const struct victims *victims, const struct gang *gang,
                                 const struct victim_set *set)
{
    struct snapshot *snapshot = victims->snapshot;
    struct preemption result = {0};
    simulate_all(snapshot, &set->victims, true);
    if (set->within)
        result.placement = place_gang(
            snapshot, &(struct place_request){gang, PLACE_START, set->within, victims->occupant});
    for (size_t i = set->victims.count; result.placement.nodes && i-- > 0;) {
        struct victim *victim = set->victims.items[i];
        victim_simulate(snapshot, victim, false);
        struct placement without = place_gang(
            snapshot, &(struct place_request){gang, PLACE_START, set->within, victims->occupant});
        if (without.nodes) {
            result.placement = without;
            continue;
        }
        victim_simulate(snapshot, victim, true);
        for (size_t at = 0; at < victim->holding_count; at++)
            *ARENA_PUSH(snapshot->arena, result.victims, result.victim_count) =
                victim->holdings[at].pod;
    }
    simulate_all(snapshot, &set->victims, false);
    return result;
}

static struct preemption choose(struct victims *victims, struct arena *arena,
                                const struct gang *gang)
{
    struct snapshot *snapshot = victims->snapshot;
    struct preemption result = {0};
    if (victims->leaving.holding_count)
        result.placement = place_gang(
            snapshot, &(struct place_request){gang, PLACE_START, NULL, victims->occupant});
    if (result.placement.nodes)
        return result;

    struct placement possible = clear_priorities(victims, gang);
    struct victim_set sets[2] = {0};
    if (possible.nodes) {
        sets[0] = cheapest(victims, arena, gang, &possible);
        sets[1] = all_in_the_way(victims, arena, gang, &possible);
    }
    simulate_all(snapshot, &victims->all, false);
    for (size_t i = 0; i < COUNT(sets) && !result.placement.nodes; i++)
        result = confirm(victims, gang, &sets[i]);
    return result;
}

/* No gang is stopped for a lone pod that other victims would make room for. */
static struct preemption choose_outside_gangs(const struct victims *victims, struct arena *arena,
                                              const struct gang *gang)
{
    struct victims others = *victims;
    others.all = (struct victim_list){0};
    for (size_t i = 0; i < victims->all.count; i++)
        if (!victims->all.items[i]->is_gang)
            *ARENA_PUSH(arena, others.all.items, others.all.count) = victims->all.items[i];
    return choose(&others, arena, gang);
}

struct preemption preempt_for(struct snapshot *snapshot, const struct place_request *request,
                              const struct victim_rules *rules, bool may_evict)
{
    const struct gang *gang = request->gang;
    struct arena arena = {0};
    struct victims victims =
        victims_find(snapshot, &arena, gang, may_evict ? gang->priority : INT32_MIN, rules);
    victims.occupant = request->occupant;
    victim_simulate(snapshot, &victims.leaving, true);
    struct preemption result =
        gang->lone ? choose_outside_gangs(&victims, &arena, gang) : (struct preemption){0};
    if (!result.placement.nodes)
        result = choose(&victims, &arena, gang);
    victim_simulate(snapshot, &victims.leaving, false);
    arena_free(&arena);
    return result;
}
