/*
 * Moves are evictions whose victims must fit elsewhere. So preemption's search gives the cheapest
 * room in one domain. If that set fails, each domain offers one that has nothing to spare.
 */
#include "planner/requeue/consolidate.h"

#include "planner/preemption/victims.h"

#include <stdlib.h>

struct mover {
    struct victim victim; /* first, so that a victim leads back here */
    const struct gang *gang;
};

struct search {
    struct snapshot *snapshot;
    const struct gang *gang;
    const struct span *ideal;
    int64_t now;
    int tier; /* the narrowest in which the ideal has one domain, or -1 */
    struct victims victims;
    struct arena *arena;
};

static const struct gang *gang_of(const struct victim *victim)
{
    return ((const struct mover *)victim)->gang;
}

static void add_mover(struct search *search, const struct gang *gang)
{
    struct arena *arena = search->arena;
    struct mover *mover = ARENA_NEW(arena, struct mover, 1);
    struct victim *victim = &mover->victim;
    mover->gang = gang;
    for (const struct member *at = gang->members; at < gang->members + gang->member_count; at++) {
        if (!topology_leaf(search->snapshot->topology, at->node))
            continue;
        *ARENA_PUSH(arena, victim->holdings, victim->holding_count) =
            (struct holding){at->pod, at->demand, at->node->position};
        victim->cost += holding_cost(search->snapshot->cache, &at->demand);
        struct victim_list *here = &search->victims.by_node[at->node->position];
        if (!here->count || here->items[here->count - 1] != victim)
            *ARENA_PUSH(arena, here->items, here->count) = victim;
    }
    *ARENA_PUSH(arena, search->victims.all.items, search->victims.all.count) = victim;
}

static void simulate_all(const struct search *search, const struct victim_list *list, bool gone)
{
    for (size_t i = 0; i < list->count; i++)
        victim_simulate(search->snapshot, list->items[i], gone);
}

/* Its nodes are NULL unless the span is the ideal. */
static struct placement place_ideally(const struct search *search, enum placement_mode mode,
                                      const struct domain *within)
{
    struct placement placement =
        place_gang(search->snapshot,
                   &(struct place_request){search->gang, mode, within, search->victims.occupant});
    return span_compare(&placement.span, search->ideal) <= 0 ? placement : (struct placement){0};
}

static int dearest_first(const void *left, const void *right)
{
    const struct victim *a = *(struct victim *const *)left;
    const struct victim *b = *(struct victim *const *)right;
    return a->cost != b->cost ? (a->cost < b->cost ? 1 : -1)
                              : a->holdings->position - b->holdings->position;
}

static void sort_dearest_first(struct victim_list *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, dearest_first);
}

static bool is_no_worse(const struct topology *topology, const struct move *move)
{
    struct span now = gang_span(topology, move->gang);
    return move->placement.nodes && span_compare(&move->placement.span, &now) <= 0 &&
           (move_health(topology, move) == HEALTH_OK ||
            gang_health(topology, move->gang) != HEALTH_OK);
}

/* Places the gang, and then all that has left, the largest first. */
static struct consolidation confirm(const struct search *search, struct victim_set *set)
{
    struct snapshot *snapshot = search->snapshot;
    sort_dearest_first(&set->victims);
    simulate_all(search, &set->victims, true);
    struct consolidation result = {
        .gang = search->gang,
        .placement = place_ideally(search, PLACE_START, set->within),
        .moves = ARENA_NEW(snapshot->arena, struct move, set->victims.count),
    };
    placement_simulate(snapshot, search->gang, &result.placement, -1);
    size_t placed = 0;
    for (; result.placement.nodes && placed < set->victims.count; placed++) {
        struct move *move = &result.moves[placed];
        *move = move_within(snapshot, gang_of(set->victims.items[placed]), search->now);
        if (!is_no_worse(snapshot->topology, move))
            break;
        placement_simulate(snapshot, move->anew, &move->placement, -1);
    }
    result.move_count = placed == set->victims.count ? placed : 0;
    while (placed--)
        placement_simulate(snapshot, result.moves[placed].anew, &result.moves[placed].placement, 1);
    placement_simulate(snapshot, search->gang, &result.placement, 1);
    simulate_all(search, &set->victims, false);
    return result;
}

/* With all movers simulated gone. */
static struct victim_set cheapest_room(struct search *search)
{
    struct gang confined = *search->gang;
    if (search->tier >= 0)
        confined.required_level = search->snapshot->topology->tiers[search->tier].level;
    struct placement_attempt attempt;
    attempt_open(&attempt, search->snapshot,
                 &(struct place_request){&confined, PLACE_EVICT, NULL, search->victims.occupant});
    attempt.health.no_degraded = true;
    struct victim_set set = victims_cheapest(&search->victims, &attempt, search->arena);
    attempt_close(&attempt);
    return set;
}

static struct victim_list movers_in(const struct search *search, const struct domain *domain)
{
    struct victim_list list = {0};
    for (int position = domain->first; position < domain->first + domain->count; position++) {
        const struct victim_list *here = &search->victims.by_node[position];
        for (size_t i = 0; i < here->count; i++)
            if (!here->items[i]->mark++)
                *ARENA_PUSH(search->arena, list.items, list.count) = here->items[i];
    }
    for (size_t i = 0; i < list.count; i++)
        list.items[i]->mark = 0;
    return list;
}

static bool is_in_the_way(const struct search *search, const struct victim *victim,
                          const struct placement *placement)
{
    for (size_t at = 0; at < victim->holding_count; at++)
        for (size_t i = 0; i < search->gang->member_count; i++)
            if (placement->nodes[i]->position == victim->holdings[at].position)
                return true;
    return false;
}

/* Takes all the domain's movers away, and puts back each that the gang can do with. */
static struct victim_set needed_in(const struct search *search, const struct domain *domain)
{
    struct victim_list movers = movers_in(search, domain);
    struct victim_set set = {0};
    sort_dearest_first(&movers);
    simulate_all(search, &movers, true);
    struct placement placement =
        movers.count ? place_ideally(search, PLACE_EVICT, domain) : (struct placement){0};
    for (size_t i = 0; placement.nodes && i < movers.count; i++) {
        struct victim *victim = movers.items[i];
        victim_simulate(search->snapshot, victim, false);
        struct placement beside = is_in_the_way(search, victim, &placement)
                                      ? place_ideally(search, PLACE_EVICT, domain)
                                      : placement;
        if (beside.nodes) {
            placement = beside;
            continue;
        }
        victim_simulate(search->snapshot, victim, true);
        *ARENA_PUSH(search->arena, set.victims.items, set.victims.count) = victim;
        set.cost += victim->cost;
        set.within = domain;
    }
    simulate_all(search, &movers, false);
    return set;
}

static struct consolidation cheapest_by_domain(const struct search *search)
{
    const struct topology *topology = search->snapshot->topology;
    struct tier tier = search->tier < 0 ? (struct tier){.count = 1} : topology->tiers[search->tier];
    struct consolidation best = {0};
    int64_t least = INT64_MAX;
    for (int id = tier.first; id < tier.first + tier.count; id++) {
        struct victim_set set = needed_in(search, &topology->domains[id]);
        struct consolidation found =
            set.within && set.cost < least ? confirm(search, &set) : (struct consolidation){0};
        if (found.move_count) {
            best = found;
            least = set.cost;
        }
    }
    return best;
}

static struct consolidation choose(struct search *search)
{
    simulate_all(search, &search->victims.all, true);
    bool possible = search->victims.all.count && place_ideally(search, PLACE_START, NULL).nodes;
    struct victim_set set = possible ? cheapest_room(search) : (struct victim_set){0};
    simulate_all(search, &search->victims.all, false);
    struct consolidation found = set.within ? confirm(search, &set) : (struct consolidation){0};
    return found.move_count || !possible ? found : cheapest_by_domain(search);
}

/* The nodes that the gang has claimed while it waited are as good a place for moved work as any. */
static struct consolidation choose_without_its_claim(struct search *search)
{
    const struct topology *topology = search->snapshot->topology;
    struct overlay *overlay = search->snapshot->overlay;
    struct node_reservation *lifted =
        ARENA_NEW(search->arena, struct node_reservation, (size_t)topology->leaf_count);
    for (int i = 0; overlay->has_reservations && i < topology->leaf_count; i++) {
        struct node_reservation reservation =
            overlay_reservation(overlay, topology->leaves[i].node);
        if (text_equal(reservation.gang, search->gang->key)) {
            lifted[i] = reservation;
            overlay_reserve(overlay, topology->leaves[i].node, (struct node_reservation){0});
        }
    }
    struct consolidation found = choose(search);
    for (int i = 0; i < topology->leaf_count; i++)
        if (lifted[i].gang)
            overlay_reserve(overlay, topology->leaves[i].node, lifted[i]);
    return found;
}

/* A move frees nothing, so the gang's GPUs must be free already, somewhere. */
static bool has_enough_gpus(struct snapshot *snapshot, const struct gang *gang)
{
    struct pod_signature **signatures = snapshot_signatures(snapshot, gang);
    int64_t lacking = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        lacking += signatures[i]->gpus;
    for (int position = 0; lacking > 0 && position < snapshot->topology->leaf_count; position++)
        if (snapshot->capacities[position].gpus[0] > 0)
            lacking -= snapshot->capacities[position].gpus[0];
    return lacking <= 0;
}

bool could_gain_from_moves(const struct decision *decision)
{
    const struct gang *gang = decision->gang;
    for (size_t i = 0; i < gang->member_count; i++)
        if (gang->members[i].node || gang->members[i].bound)
            return false;
    return !decision->placed && !decision->victim_count && !gang->min_size &&
           !gang->not_ready_reason && span_compare(&decision->ideal, &(struct span){0}) != 0;
}

struct consolidation consolidate_for(struct snapshot *snapshot, const struct decision *decision,
                                     const struct gangs *movable, int64_t now)
{
    const struct topology *topology = snapshot->topology;
    if (!movable->count || !could_gain_from_moves(decision) ||
        !has_enough_gpus(snapshot, decision->gang))
        return (struct consolidation){0};
    struct arena arena = {0};
    struct search search = {
        .snapshot = snapshot,
        .gang = decision->gang,
        .ideal = &decision->ideal,
        .now = now,
        .tier = -1,
        .victims = {snapshot,
                    .by_node = ARENA_NEW(&arena, struct victim_list, (size_t)topology->leaf_count)},
        .arena = &arena,
    };
    while (search.tier + 1 < topology->tier_count &&
           decision->ideal.at[topology->tiers[search.tier + 1].level] == 1)
        search.tier++;
    for (size_t i = 0; i < movable->count; i++)
        if (movable->items[i]->priority <= decision->gang->priority)
            add_mover(&search, movable->items[i]);
    search.victims.occupant = request_to_start(snapshot, decision->gang, now).occupant;
    struct consolidation result = choose_without_its_claim(&search);
    arena_free(&arena);
    return result;
}

struct consolidation consolidate_queue(struct snapshot *snapshot, const struct queue_result *queue,
                                       const struct gangs *movable, int64_t now)
{
    struct consolidation found = {0};
    size_t tried = 0;
    for (size_t i = 0; i < queue->count && tried < GANGS_TO_CONSOLIDATE_FOR && !found.move_count;
         i++) {
        const struct decision *decision = &queue->decisions[i];
        if (could_gain_from_moves(decision) && has_enough_gpus(snapshot, decision->gang)) {
            tried++;
            found = consolidate_for(snapshot, decision, movable, now);
        }
    }
    return found;
}
