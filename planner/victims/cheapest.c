/*
 * Nodes that share no victim are independent. So a domain's nodes fall into components, each
 * component is searched for its cheapest option to gain each amount of room, and a knapsack picks
 * among the options.
 */
#include "cluster/device_allocator.h"
#include "planner/placement/feasible.h"
#include "planner/victims/search.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SETS_IN_A_COMPONENT = 1024 /* all there are, for up to ten victims */
};

struct spared {
    size_t index; /* of a component's victim; a list runs from the highest down */
    const struct spared *rest;
};

/* Evicting all of a component's victims but the spared ones. */
struct option {
    victim_cost cost; /* 0 if there is no such option */
    const struct spared *spared;
};

struct component {
    const struct feasible_node **nodes;
    size_t node_count;
    struct victim_list victims;
    int free_room;
    struct option *options; /* by the room gained */
    int most_gain;
    size_t sets_left;
};

/* The options chosen so far for one amount of room. */
struct selection {
    victim_cost cost;
    const struct component *component;
    const struct option *option;
    const struct selection *rest;
};

struct knapsack {
    const struct victim_search *search;
    struct snapshot *view;
    struct pod_signature **signatures; /* the gang's, and then NULL */
    int needed;
    const struct feasible_node **unvisited; /* by position: the domain's nodes in no component */
    int *repelling;                         /* by position: such victims that are back */
    bool *devices_differ;                   /* by position: it matters which a victim holds */
    struct arena scratch;
    struct victim_list best;
    victim_cost least_cost;
};

/* Taking a victim's room again costs far less than putting it back, and mostly says as much. */
static void set_spared(const struct knapsack *knapsack, const struct victim *victim, bool spared)
{
    for (const struct victim_pod *at = victim->pods; at < victim->pods + victim->pod_count; at++) {
        if (at->position < 0)
            continue;
        knapsack->repelling[at->position] += spared ? victim->repels : -victim->repels;
        if (knapsack->devices_differ[at->position])
            snapshot_set_gone(knapsack->view, at->position, at->pod, &at->demand, !spared);
        else
            snapshot_simulate(knapsack->view, at->position, &at->demand, spared ? -1 : 1);
    }
}

static int room_in(const struct knapsack *knapsack, const struct component *component)
{
    int room = 0;
    snapshot_refresh(knapsack->view);
    for (size_t i = 0; i < component->node_count; i++) {
        int position = component->nodes[i]->position;
        int slots = knapsack->repelling[position] ? 0 : component->nodes[i]->slots;
        for (struct pod_signature **each = knapsack->signatures; slots && *each; each++) {
            int own = snapshot_slots(knapsack->view, *each, position, LOAD_BOUND);
            slots = MIN(slots, own);
        }
        room += slots;
    }
    return room;
}

/* Whether the victim holds something that this node is short of. */
static bool is_in_the_way(const struct knapsack *knapsack, const struct victim *victim,
                          const struct feasible_node *feasible)
{
    const struct node_info *node = knapsack->view->topology->leaves[feasible->position].node;
    for (const struct victim_pod *at = victim->pods; at < victim->pods + victim->pod_count; at++) {
        if (at->position != feasible->position)
            continue;
        if (victim->repels ||
            (knapsack->devices_differ[at->position] && pod_asks_for_devices(at->pod)))
            return true;
        for (struct pod_signature **each = knapsack->signatures; *each; each++)
            for (size_t i = 0; i < (*each)->demand.count; i++) {
                const struct resource *wanted = &(*each)->demand.items[i];
                if (node_amount(node, &at->demand, wanted->id) &&
                    overlay_available(knapsack->view->overlay, node, wanted->id) / feasible->slots <
                        wanted->amount)
                    return true;
            }
    }
    return false;
}

static void add_node(struct knapsack *knapsack, struct component *component, int position)
{
    if (position >= 0 && knapsack->unvisited[position]) {
        *ARENA_PUSH(&knapsack->scratch, component->nodes, component->node_count) =
            knapsack->unvisited[position];
        knapsack->unvisited[position] = NULL;
    }
}

/* A gang's minimum goes only with its surplus, so those are in one component. */
static void add_victim(struct knapsack *knapsack, struct component *component,
                       struct victim *victim)
{
    if (!victim->gone || victim->marked)
        return;
    victim->marked = true;
    *LIST_PUSH(&knapsack->scratch, &component->victims) = victim;
    for (size_t i = 0; i < victim->pod_count; i++)
        add_node(knapsack, component, victim->pods[i].position);
    for (size_t i = 0; i < victim->surplus.count; i++)
        add_victim(knapsack, component, victim->surplus.items[i]);
    if (victim->minimum)
        add_victim(knapsack, component, victim->minimum);
}

static void find_component(struct knapsack *knapsack, struct component *component, int position)
{
    struct victim_list *victims = &component->victims;
    add_node(knapsack, component, position);
    for (size_t next = 0; next < component->node_count; next++) {
        const struct victim_list *here =
            &knapsack->search->by_node[component->nodes[next]->position];
        for (size_t i = 0; i < here->count; i++) {
            struct victim *victim = here->items[i];
            if (victim->gone && !victim->marked &&
                is_in_the_way(knapsack, victim, component->nodes[next]))
                add_victim(knapsack, component, victim);
        }
    }
    for (size_t i = 0; i < victims->count; i++)
        victims->items[i]->marked = false;
}

/* Notes the set that is gone now, then spares and marks each further victim in turn. */
static void explore(struct knapsack *knapsack, struct component *component, victim_cost cost,
                    const struct spared *spared)
{
    int gain = room_in(knapsack, component) - component->free_room;
    if (gain <= 0)
        return;
    struct option *option = &component->options[MIN(gain, component->most_gain)];
    if (!option->cost || cost < option->cost)
        *option = (struct option){cost, spared};
    for (size_t i = spared ? spared->index + 1 : 0;
         i < component->victims.count && component->sets_left; i++) {
        struct victim *victim = component->victims.items[i];
        if (victim->minimum && victim->minimum->gone && !victim->minimum->marked)
            continue;
        struct spared *more = ARENA_NEW(&knapsack->scratch, struct spared, 1);
        *more = (struct spared){i, spared};
        component->sets_left--;
        set_spared(knapsack, victim, true);
        victim->marked = true;
        explore(knapsack, component, cost - victim->cost, more);
        victim->marked = false;
        set_spared(knapsack, victim, false);
    }
}

static int dearest_first(const void *left, const void *right)
{
    victim_cost a = (*(struct victim *const *)left)->whole_cost;
    victim_cost b = (*(struct victim *const *)right)->whole_cost;
    return (a < b) - (a > b);
}

static void find_options(struct knapsack *knapsack, struct component *component)
{
    const struct victim_list *victims = &component->victims;
    victim_cost cost = 0;
    int most = room_in(knapsack, component);
    for (size_t i = 0; i < victims->count; i++)
        set_spared(knapsack, victims->items[i], true);
    component->free_room = room_in(knapsack, component);
    for (size_t i = 0; i < victims->count; i++) {
        set_spared(knapsack, victims->items[i], false);
        cost += victims->items[i]->cost;
    }
    if (most <= component->free_room)
        return;
    qsort(victims->items, victims->count, sizeof *victims->items, dearest_first);
    component->most_gain = MIN(most - component->free_room, knapsack->needed);
    component->options =
        ARENA_NEW(&knapsack->scratch, struct option, (size_t)component->most_gain + 1);
    component->sets_left = SETS_IN_A_COMPONENT + victims->count;
    explore(knapsack, component, cost, NULL);
}

static void add_options(struct knapsack *knapsack, const struct selection **table, int lacking,
                        const struct component *component)
{
    for (int room = lacking - 1; room >= 0; room--) {
        for (int gain = 1; table[room] && gain <= component->most_gain; gain++) {
            const struct option *option = &component->options[gain];
            const struct selection **entry = &table[MIN(room + gain, lacking)];
            victim_cost cost = table[room]->cost + option->cost;
            if (!option->cost || (*entry && (*entry)->cost <= cost))
                continue;
            struct selection *selection = ARENA_NEW(&knapsack->scratch, struct selection, 1);
            *selection = (struct selection){cost, component, option, table[room]};
            *entry = selection;
        }
    }
}

static void keep(struct knapsack *knapsack, const struct selection *selection)
{
    knapsack->least_cost = selection->cost;
    knapsack->best = (struct victim_list){0};
    for (; selection->component; selection = selection->rest) {
        const struct spared *spared = selection->option->spared;
        for (size_t i = selection->component->victims.count; i-- > 0;) {
            if (spared && spared->index == i)
                spared = spared->rest;
            else
                *LIST_PUSH(knapsack->view->arena, &knapsack->best) =
                    selection->component->victims.items[i];
        }
    }
}

static void solve_domain(struct knapsack *knapsack, const struct feasible_node *nodes, int count)
{
    for (int i = 0; i < count; i++)
        knapsack->unvisited[nodes[i].position] = &nodes[i];
    struct component *components = ARENA_NEW(&knapsack->scratch, struct component, (size_t)count);
    int lacking = knapsack->needed;
    for (int i = 0; i < count; i++) {
        find_component(knapsack, &components[i], nodes[i].position);
        find_options(knapsack, &components[i]);
        lacking -= MIN(lacking, components[i].free_room);
    }
    const struct selection **table =
        ARENA_NEW(&knapsack->scratch, const struct selection *, (size_t)lacking + 1);
    table[0] = ARENA_NEW(&knapsack->scratch, struct selection, 1);
    for (int i = 0; i < count; i++)
        add_options(knapsack, table, lacking, &components[i]);
    if (table[lacking] && table[lacking]->cost < knapsack->least_cost)
        keep(knapsack, table[lacking]);
    arena_free(&knapsack->scratch);
}

/* Narrow domains first, so that a wider one wins only by being cheaper. */
static void solve_pool(void *context, const struct feasible_nodes *pool)
{
    struct knapsack *knapsack = context;
    const struct topology *topology = knapsack->view->topology;
    for (int tier = topology->tier_count - 1; tier >= knapsack->search->tier; tier--) {
        for (int first = 0, end = 0; first < pool->count; first = end) {
            const struct domain *domain = domain_at(topology, pool->items[first].position, tier);
            int room = 0;
            while (end < pool->count && pool->items[end].position < domain->first + domain->count)
                room += pool->items[end++].slots;
            if (room >= knapsack->needed)
                solve_domain(knapsack, pool->items + first, end - first);
        }
    }
}

struct victim_list search_cheapest(const struct victim_search *search, bool no_degraded)
{
    struct placement_attempt attempt;
    attempt_open(&attempt, search->view, &search->request);
    attempt.health.no_degraded = no_degraded;
    struct arena *arena = &attempt.arena;
    size_t nodes = (size_t)attempt.topology->leaf_count;
    struct group unassigned = attempt_unassigned(&attempt);
    struct groups alike = subgroups_split(&attempt, arena, &unassigned, 0, NULL);
    struct knapsack knapsack = {
        .search = search,
        .view = search->view,
        .signatures = ARENA_NEW(arena, struct pod_signature *, alike.count + 1),
        .needed = unassigned.count,
        .unvisited = ARENA_NEW(arena, const struct feasible_node *, nodes),
        .repelling = ARENA_NEW(arena, int, nodes),
        .devices_differ = ARENA_NEW(arena, bool, nodes),
        .least_cost = NO_SET_COSTS,
    };
    for (size_t i = 0; i < alike.count; i++) {
        knapsack.signatures[i] = attempt.signatures[alike.items[i].items[0]];
        for (size_t at = 0; at < nodes; at++)
            knapsack.devices_differ[at] |= !counts_suffice(attempt.topology->leaves[at].node,
                                                           &knapsack.signatures[i]->demand, NULL);
    }
    confinement_set open = confinements_of(&attempt);
    const struct domain *within =
        subgroups_bounds(&attempt, &unassigned, search->request.within, &open);
    if (within)
        feasible_search(&attempt, &unassigned, within, solve_pool, &knapsack);
    attempt_close(&attempt);
    return knapsack.best;
}
