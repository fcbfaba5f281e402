#include "planner/spread/bind_order.h"

#include "base/hash.h"
#include "cluster/device_allocator.h"
#include "planner/spread/dead_ends.h"

#include <limits.h>

enum {
    SPARE_CHECKS = 1 << 18 /* beyond those of a search that never turns back */
};

struct order_search {
    const struct bind_order *order;
    uint64_t *turns;   /* by member, as allocator_turn gives them */
    int *next_on_node; /* by member: a ring of those that share its node */
    bool *done;        /* by member */
    int64_t checks_left;
    struct dead_ends dead_ends;
    struct arena arena;
};

bool bind_order_minds_devices(const struct gang *gang)
{
    for (size_t i = 1; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        if (member->pod->claim_count + member[-1].pod->claim_count &&
            !resources_equal(&member->demand, &member[-1].demand))
            return true;
    }
    return false;
}

bool bind_order_matters(const struct gang *gang)
{
    return gang_has_spread(gang) || bind_order_minds_devices(gang);
}

static void search_open(struct order_search *search, const struct bind_order *order)
{
    size_t members = order->gang->member_count;
    const struct topology *topology = order->spread->topology;
    *search = (struct order_search){
        .order = order, .checks_left = 2 * (int64_t)order->count * order->count + SPARE_CHECKS};
    search->turns = ARENA_NEW(&search->arena, uint64_t, members);
    search->next_on_node = ARENA_NEW(&search->arena, int, members);
    search->done = ARENA_NEW(&search->arena, bool, members);
    int *first_on_node = ARENA_NEW(&search->arena, int, (size_t)topology->leaf_count);
    for (int i = 0; i < order->count; i++) {
        int member = order->members[i];
        int position = order->positions[member];
        search->turns[member] =
            allocator_turn(topology->leaves[position].node, &order->gang->members[member].demand);
        search->next_on_node[member] = member;
        if (first_on_node[position]) {
            search->next_on_node[member] = search->next_on_node[first_on_node[position] - 1];
            search->next_on_node[first_on_node[position] - 1] = member;
        }
        first_on_node[position] = member + 1;
    }
}

static bool has_its_turn(const struct order_search *search, int member)
{
    for (int other = search->next_on_node[member]; search->turns[member] && other != member;
         other = search->next_on_node[other])
        if (!search->done[other] && search->turns[other] &&
            search->turns[other] < search->turns[member])
            return false;
    return true;
}

static bool can_go(const struct order_search *search, int member)
{
    const struct bind_order *order = search->order;
    return spread_allows(order->spread, member, order->positions[member]) &&
           has_its_turn(search, member);
}

static void set_done(struct order_search *search, int member, bool done)
{
    search->done[member] = done;
    spread_count(search->order->spread, member, search->order->positions[member], done ? 1 : -1);
}

/* Lowest for the member in the emptiest domains. One that no rule binds can always go later. */
static int64_t preference(const struct order_search *search, int member)
{
    const struct spread *spread = search->order->spread;
    int64_t skews = spread->obeys[member] || !spread->counted_by[member] ? 0 : INT_MAX;
    for (uint64_t bits = spread->obeys[member]; bits; bits &= bits - 1) {
        const struct spread_rule *rule = &spread->rules[__builtin_ctzll(bits)];
        skews += rule->pods[rule->domain[search->order->positions[member]]] - spread_floor(rule);
    }
    return skews * (MOST_MEMBERS + 1) + member;
}

/* Members that differ in nothing here lead to the same states. */
static uint64_t step_hash(const struct order_search *search, int member)
{
    const struct spread *spread = search->order->spread;
    uint64_t hash =
        hash_number(hash_number(HASH_START, spread->obeys[member]), spread->counted_by[member]);
    return dead_ends_step(hash_number(hash, search->turns[member]),
                          search->order->positions[member]);
}

static bool extend(struct order_search *search, int depth, uint64_t state)
{
    const struct bind_order *order = search->order;
    int *members = order->members;
    if (depth == order->count)
        return true;
    for (int64_t tried = -1;
         search->checks_left > 0 && !dead_ends_has(&search->dead_ends, state);) {
        int best = -1;
        int64_t lowest = INT64_MAX;
        search->checks_left -= order->count - depth;
        for (int i = depth; i < order->count; i++) {
            int64_t own = can_go(search, members[i]) ? preference(search, members[i]) : INT64_MAX;
            if (own > tried && own < lowest) {
                best = i;
                lowest = own;
            }
        }
        if (best < 0)
            break;
        tried = lowest;
        int member = members[best];
        members[best] = members[depth];
        members[depth] = member;
        set_done(search, member, true);
        bool found = extend(search, depth + 1, state + step_hash(search, member));
        set_done(search, member, false);
        if (found)
            return true;
    }
    dead_ends_add(&search->dead_ends, &search->arena, state);
    return false;
}

void bind_order_count(const struct bind_order *order, int count, int sign)
{
    for (int i = 0; i < count; i++)
        spread_count(order->spread, order->members[i], order->positions[order->members[i]], sign);
}

bool bind_order_find(struct bind_order *order)
{
    struct order_search search;
    search_open(&search, order);
    bool found = extend(&search, 0, 0);
    arena_free(&search.arena);
    return found;
}

bool bind_order_works(const struct bind_order *order)
{
    struct order_search search;
    search_open(&search, order);
    int done = 0;
    while (done < order->count && can_go(&search, order->members[done]))
        set_done(&search, order->members[done++], true);
    bind_order_count(order, done, -1);
    arena_free(&search.arena);
    return done == order->count;
}

/* The worst for a member is to come last in its own domains, and first in all others. */
static bool within_skew(const struct bind_order *order, const int *floors, int member)
{
    for (uint64_t bits = order->spread->obeys[member]; bits; bits &= bits - 1) {
        const struct spread_rule *rule = &order->spread->rules[__builtin_ctzll(bits)];
        if (rule->pods[rule->domain[order->positions[member]]] - floors[__builtin_ctzll(bits)] >
            rule->constraint->max_skew)
            return false;
    }
    return true;
}

int bind_order_wave(const struct bind_order *order, int released)
{
    struct order_search search;
    search_open(&search, order);
    int floors[MOST_SPREAD_RULES] = {0};
    for (int i = 0; i < order->spread->rule_count; i++)
        floors[i] = spread_floor(&order->spread->rules[i]);
    int counted = 0;
    bool safe = true;
    for (; safe && counted < order->count; counted++) {
        int member = order->members[counted];
        spread_count(order->spread, member, order->positions[member], 1);
        safe = counted < released || has_its_turn(&search, member);
        for (int i = 0; safe && counted >= released && order->spread->rule_count && i <= counted;
             i++)
            safe = within_skew(order, floors, order->members[i]);
    }
    bind_order_count(order, counted, -1);
    arena_free(&search.arena);
    return counted - !safe;
}
