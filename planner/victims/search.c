/*
 * Candidates leave the view by priority until the gang fits. A first set is chosen among those, and
 * each victim that the gang can do with is put back. Only place_gang says whether a set is enough.
 */
#include "planner/victims/search.h"

#include "cluster/device_counts.h"
#include "planner/placement/subgroups.h"

#include <stdlib.h>
#include <sys/param.h>

struct victim_search search_open(struct snapshot *snapshot, struct arena *arena,
                                 const struct place_request *request,
                                 const struct victim_rules *rules)
{
    const struct topology *topology = snapshot->topology;
    const struct gang *gang = request->gang;
    struct victim_search search = {
        .view = snapshot_fork(snapshot, arena),
        .request = *request,
        .widest = rules->widest,
        .tier = topology_tier(topology, gang->required_level),
        .shapes = ARENA_NEW(arena, const struct pod *, gang->member_count + 1),
        .by_node = ARENA_NEW(arena, struct victim_list, (size_t)topology->leaf_count),
    };
    search.request.mode = PLACE_START;
    search.request.within = request->within ? request->within : topology->domains;
    while (rules->widest && search.tier + 1 < topology->tier_count &&
           rules->widest->at[topology->tiers[search.tier + 1].level] == 1)
        search.tier++;
    for (size_t i = 0, count = 0; i < gang->member_count; i++) {
        const struct pod *pod = gang->members[i].pod;
        if (gang->members[i].node || (count && filter_same(search.shapes[count - 1], pod)))
            continue;
        search.shapes[count++] = pod;
        view_keep_claims(search.view->nodes, pod);
    }
    snapshot_signatures(snapshot, gang); /* PLACE_EVICT reads the capacities that this fills */
    snapshot_remove_leaving(search.view, rules->awaits_devices);
    return search;
}

struct victim *search_add_victim(struct victim_search *search, const struct gang *gang)
{
    struct victim *victim = ARENA_NEW(search->view->arena, struct victim, 1);
    *victim = (struct victim){.gang = gang, .priority = INT64_MIN, .loss = LOSS_WHOLE};
    *LIST_PUSH(search->view->arena, &search->candidates) = victim;
    return victim;
}

static void note_ties(struct victim *victim, const struct pod *pod, const struct pod *member)
{
    bool repels = pods_repel(member, pod);
    bool attracts = pod_is_attracted(member, pod);
    victim->repels |= repels;
    victim->spared |= repels && affinity_is_guessed(pod);
    victim->last_resort |= attracts;
    victim->has_ties |= repels || attracts;
    for (size_t i = 0; i < member->constraints->spread_count; i++)
        victim->has_ties |= spread_selects(&member->constraints->spread[i], pod);
}

static victim_cost cost_of(const struct snapshot *view, enum victim_loss loss,
                           const struct pod *pod, const struct resources *demand)
{
    victim_cost gpus = loss == LOSS_NONE ? 0 : MIN(cache_gpus(view->cache, demand), INT16_MAX);
    int64_t has_run = pod->started ? (view->reservations->now - pod->started) / SECOND : 0;
    return gpus << 96 | gpus * loss << 70 | (victim_cost)1 << 48 | MIN(MAX(has_run, 0), 1 << 28);
}

void search_add_pod(struct victim_search *search, struct victim *victim, const struct pod *pod,
                    const struct node_info *node, struct resources demand)
{
    struct snapshot *view = search->view;
    if (snapshot_is_leaving(view, pod))
        return;
    int position = topology_leaf(view->topology, node) ? node->position : -1;
    *ARENA_PUSH(view->arena, victim->pods, victim->pod_count) =
        (struct victim_pod){pod, demand, position};
    victim_cost cost = cost_of(view, victim->loss, pod, &demand);
    victim->cost += cost;
    victim->whole_cost += cost;
    if (victim->minimum)
        victim->minimum->whole_cost += cost;
    for (const struct pod **member = search->shapes; *member; member++)
        note_ties(victim, pod, *member);
    struct victim_list *here = position < 0 ? NULL : &search->by_node[position];
    if (here && (!here->count || here->items[here->count - 1] != victim))
        *LIST_PUSH(view->arena, here) = victim;
}

/* A surplus comes back only after its minimum, so victims are put back the dearest first. */
static void set_gone(const struct victim_search *search, struct victim *victim, bool gone)
{
    if (victim->gone == gone || (!gone && victim->minimum && victim->minimum->gone))
        return;
    victim->gone = gone;
    for (size_t i = 0; gone && i < victim->surplus.count; i++)
        set_gone(search, victim->surplus.items[i], true);
    for (const struct victim_pod *at = victim->pods; at < victim->pods + victim->pod_count; at++)
        if (at->position >= 0)
            snapshot_set_gone(search->view, at->position, at->pod, &at->demand, gone);
    if (victim->has_ties)
        snapshot_forget_signatures(search->view);
}

static void set_all_gone(const struct victim_search *search, const struct victim_list *victims)
{
    for (size_t i = 0; i < victims->count; i++)
        victims->items[i]->marked = true;
    for (size_t i = search->candidates.count; i-- > 0;) {
        struct victim *victim = search->candidates.items[i];
        set_gone(search, victim, victim->marked);
        victim->marked = false;
    }
}

static struct victim_list those_gone(const struct victim_search *search)
{
    struct victim_list gone = {0};
    for (size_t i = 0; i < search->candidates.count; i++)
        if (search->candidates.items[i]->gone)
            *LIST_PUSH(search->view->arena, &gone) = search->candidates.items[i];
    return gone;
}

static struct placement place(const struct victim_search *search, enum placement_mode mode)
{
    struct place_request request = search->request;
    request.mode = mode;
    struct placement placement = place_gang(search->view, &request);
    return !search->widest || span_compare(&placement.span, search->widest) <= 0
               ? placement
               : (struct placement){0};
}

/* Puts back the victims that are on none of the placement's nodes, and have no ties to the gang. */
static void put_back_bystanders(const struct victim_search *search,
                                const struct placement *placement)
{
    const struct gang *gang = search->request.gang;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct victim_list *here =
            gang->members[i].node ? NULL : &search->by_node[placement->nodes[i]->position];
        for (size_t at = 0; here && at < here->count; at++)
            here->items[at]->marked = true;
    }
    for (size_t i = search->candidates.count; i-- > 0;) {
        struct victim *victim = search->candidates.items[i];
        set_gone(search, victim, victim->gone && (victim->marked || victim->has_ties));
        victim->marked = false;
    }
}

/*
 * Puts back each victim that the gang can do with, the dearest first, and after each success twice
 * as many at once. `known` is a placement to try before searching again; it may have no nodes.
 */
static bool put_back_needless(const struct victim_search *search, struct placement known)
{
    struct victim_list gone = those_gone(search);
    for (size_t end = gone.count, step = 1; end;) {
        size_t first = end - MIN(step, end);
        for (size_t i = end; i-- > first;)
            set_gone(search, gone.items[i], false);
        struct placement beside =
            known.nodes && placement_holds(search->view, &search->request, &known)
                ? known
                : place(search, PLACE_START);
        for (size_t i = first; !beside.nodes && i < end; i++)
            set_gone(search, gone.items[i], true);
        known = known.nodes && beside.nodes ? beside : known;
        end = beside.nodes || end - first == 1 ? first : end;
        step = beside.nodes ? 2 * step : 1;
    }
    return those_gone(search).count < gone.count;
}

static bool some_have_ties(const struct victim_list *victims)
{
    for (size_t i = 0; i < victims->count; i++)
        if (victims->items[i]->has_ties)
            return true;
    return false;
}

/* Gives the placement that is left when no victim can be spared. */
static struct placement minimize(const struct victim_search *search, struct placement placement)
{
    put_back_bystanders(search, &placement);
    struct victim_list enough = those_gone(search);
    bool again = put_back_needless(search, placement);
    placement = place(search, PLACE_START);
    /* The gang starts by a search of its own, which for unlike members may miss a tight fit. */
    if (!placement.nodes)
        set_all_gone(search, &enough);
    else if (!again || !some_have_ties(&enough))
        return placement;
    /* By affinity or spread, one pod's return can make another's possible. */
    while (put_back_needless(search, placement))
        continue;
    return place(search, PLACE_START);
}

/* Whether the planner may be counting on devices or neighbours that the scheduler will not. */
static bool is_guess(const struct victim_search *search, const struct placement *placement)
{
    const struct gang *gang = search->request.gang;
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].node &&
            (affinity_is_guessed(gang->members[i].pod) ||
             devices_are_guessed(placement->nodes[i], gang->members[i].pod, gang->member_count)))
            return true;
    return false;
}

struct best_choice {
    struct victim_choice choice;
    victim_cost cost;
};

static void list_if_gone(const struct victim_search *search, const struct victim *victim,
                         struct victim_choice *choice)
{
    /* A master goes with its workload's suspension. */
    for (size_t i = 0; victim->gone && i < victim->pod_count; i++)
        if (!victim->gang || victim->pods[i].pod != victim->gang->master)
            *ARENA_PUSH(search->view->parent->arena, choice->victims, choice->victim_count) =
                victim->pods[i].pod;
    for (size_t i = 0; i < victim->surplus.count; i++)
        list_if_gone(search, victim->surplus.items[i], choice);
}

/* Starts from the victims that are gone, and keeps the result if it is the cheapest so far. */
static void try_set(const struct victim_search *search, enum placement_mode mode,
                    struct best_choice *best)
{
    struct victim_choice choice = {.placement = place(search, mode)};
    if (!choice.placement.nodes || is_guess(search, &choice.placement))
        return;
    choice.placement = minimize(search, choice.placement);
    struct victim_list victims = those_gone(search);
    victim_cost cost = 0;
    for (size_t i = 0; i < victims.count; i++)
        cost += victims.items[i]->cost;
    if (!choice.placement.nodes || cost >= best->cost || is_guess(search, &choice.placement) ||
        (search->accepts && !search->accepts(search, &victims, &choice)))
        return;
    for (size_t i = 0; i < search->candidates.count; i++)
        if (!search->candidates.items[i]->minimum)
            list_if_gone(search, search->candidates.items[i], &choice);
    *best = (struct best_choice){choice, cost};
}

/* Takes one priority after another away, until the gang fits. */
static struct placement remove_by_priority(const struct victim_search *search, bool last_resort)
{
    const struct victim_list *all = &search->candidates;
    struct placement placement = {0};
    set_all_gone(search, &(struct victim_list){0});
    for (size_t i = 0; !placement.nodes && i < all->count; i++) {
        struct victim *victim = all->items[i];
        set_gone(search, victim, !victim->spared && (last_resort || !victim->last_resort));
        if (i + 1 == all->count || all->items[i + 1]->priority != victim->priority)
            placement = place(search, PLACE_EVICT);
    }
    return placement;
}

/* Each domain offers the victims on its least busy nodes. Without a test, any such set will do. */
static void try_least_busy(const struct victim_search *search, const struct victim_list *allowed,
                           struct best_choice *best)
{
    const struct topology *topology = search->view->topology;
    struct tier tier = search->accepts && search->tier >= 0 ? topology->tiers[search->tier]
                                                            : (struct tier){.count = 1};
    struct victim_search inside = *search;
    for (int id = tier.first; id < tier.first + tier.count; id++) {
        inside.request.within = domain_overlap(&topology->domains[id], search->request.within);
        set_all_gone(search, allowed);
        if (inside.request.within)
            try_set(&inside, PLACE_EVICT, best);
    }
}

static void choose(const struct victim_search *search, bool last_resort, struct best_choice *best)
{
    const struct gang *gang = search->request.gang;
    struct placement possible = remove_by_priority(search, last_resort);
    if (!possible.nodes)
        return;
    bool no_degraded = true;
    for (size_t i = 0; i < gang->member_count; i++)
        no_degraded &= gang->members[i].node || node_health(possible.nodes[i]).health == HEALTH_OK;
    struct victim_list allowed = those_gone(search);
    struct victim_list cheapest = search_cheapest(search, no_degraded);
    set_all_gone(search, &cheapest);
    try_set(search, PLACE_START, best);
    if (!best->choice.placement.nodes && some_have_ties(&allowed)) {
        set_all_gone(search, &cheapest);
        for (size_t i = 0; i < allowed.count; i++)
            set_gone(search, allowed.items[i],
                     allowed.items[i]->gone || allowed.items[i]->has_ties);
        try_set(search, PLACE_START, best);
    }
    if (!best->choice.placement.nodes)
        try_least_busy(search, &allowed, best);
}

static int compare_victims(const void *left, const void *right)
{
    const struct victim *a = *(struct victim *const *)left;
    const struct victim *b = *(struct victim *const *)right;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    if (a->whole_cost != b->whole_cost)
        return a->whole_cost < b->whole_cost ? -1 : 1;
    return a->pod_count ? strcmp(a->pods->pod->object.key, b->pods->pod->object.key) : 0;
}

struct victim_choice search_run(struct victim_search *search)
{
    const struct victim_list *all = &search->candidates;
    struct best_choice best = {{.placement = place(search, PLACE_START)}, NO_SET_COSTS};
    if (!best.choice.placement.nodes && all->count) {
        qsort(all->items, all->count, sizeof *all->items, compare_victims);
        choose(search, false, &best);
    }
    bool has_last_resort = false;
    for (size_t i = 0; i < all->count; i++)
        has_last_resort |= all->items[i]->last_resort;
    if (!best.choice.placement.nodes && has_last_resort)
        choose(search, true, &best);
    best.choice.placement =
        placement_copy(search->view->parent->arena, search->request.gang, best.choice.placement);
    return best.choice;
}
