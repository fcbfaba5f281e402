#include "planner/spread/spread.h"

#include "base/hash.h"
#include "score/span/bounded_span.h"

#include <limits.h>
#include <sys/param.h>

/* Nodes times members, summed over the floors that are tried. */
#define MOST_WORK (INT64_C(1) << 26)

bool gang_has_spread(const struct gang *gang)
{
    for (size_t i = 0; i < gang->member_count; i++)
        if ((!i || gang->members[i].pod->shape != gang->members[i - 1].pod->shape) &&
            gang->members[i].pod->constraints->spread_count)
            return true;
    return false;
}

bool spread_selects(const struct spread_constraint *constraint, const struct pod *pod)
{
    return constraint->pods.count && !pod->object.deleting &&
           selector_matches(&constraint->pods, &pod->labels) &&
           text_equal(constraint->namespace, pod->object.namespace);
}

struct tally {
    struct spread_rule *rule;
    enum load load;
    size_t all;
};

static void count_neighbour(void *context, const struct neighbour *other)
{
    struct tally *tally = context;
    struct spread_rule *rule = tally->rule;
    if ((tally->load != LOAD_BOUND && !other->pod->resident) ||
        !spread_selects(rule->constraint, other->pod))
        return;
    tally->all++;
    if (rule->domain && rule->domain[other->node->position])
        rule->pods[rule->domain[other->node->position]]++;
}

/* Gives their number. They are counted by domain too, if the rule has its domains. */
static size_t count_bound(const struct snapshot *snapshot, struct spread_rule *rule, enum load load)
{
    struct tally tally = {.rule = rule, .load = load};
    struct neighbours bound = {.cluster = cache_cluster(snapshot->cache), .view = snapshot->nodes};
    neighbours_selected(&bound, &rule->constraint->pods, count_neighbour, &tally);
    return tally.all;
}

/* A selector that reaches far beyond the gang is not worth a look at its pods. */
static bool may_count_others(const struct snapshot *snapshot, const struct gang *gang,
                             const struct spread_constraint *constraint, enum load load)
{
    return cluster_count_selected(cache_cluster(snapshot->cache), &constraint->pods) >
               2 * gang->member_count ||
           count_bound(snapshot, &(struct spread_rule){.constraint = constraint}, load);
}

uint64_t spread_counted_hash(const struct snapshot *snapshot, const struct gang *gang,
                             enum load load)
{
    uint64_t hash = 0;
    for (size_t i = 0, runs = 0; i < gang->member_count; i++) {
        const struct pod *pod = gang->members[i].pod;
        if (!pod->constraints->spread_count || (i && pod->shape == gang->members[i - 1].pod->shape))
            continue;
        bool others = ++runs > MOST_SPREAD_RULES;
        for (size_t j = 0; runs <= MOST_SPREAD_RULES && j < pod->constraints->spread_count; j++) {
            const struct spread_constraint *constraint = &pod->constraints->spread[j];
            others = others || may_count_others(snapshot, gang, constraint, load);
            EACH (member, gang)
                hash = hash_number(hash, spread_selects(constraint, member->pod));
        }
        hash = hash_number(hash, i);
        if (others)
            hash = constraints_spread_selectors_hash(hash, pod->constraints);
    }
    return hash;
}

static void number_domains(struct arena *arena, struct snapshot *snapshot,
                           const struct filter *filter, struct spread_rule *rule)
{
    const struct topology *topology = snapshot->topology;
    const int *values = snapshot_label(snapshot, rule->constraint->topology_key);
    int *by_value = ARENA_NEW(arena, int, (size_t)topology->leaf_count + 1);
    rule->domain = ARENA_NEW(arena, int, (size_t)topology->leaf_count);
    for (int i = 0; i < topology->leaf_count; i++) {
        const struct node_info *node = topology->leaves[i].node;
        topology_look_ahead(topology, i);
        int value = values[i];
        /* A node that suits the pod always counts, and it remembers that it does. */
        if (!value || (filter_node(filter, node, LOAD_RESIDENT) &&
                       !filter_spreads_over(filter, rule->constraint, node)))
            continue;
        if (!by_value[value])
            by_value[value] = ++rule->domain_count;
        rule->domain[i] = by_value[value];
    }
}

static void fill_rule(struct arena *arena, struct snapshot *snapshot, const struct filter *filter,
                      enum load load, size_t members, struct spread_rule *rule)
{
    number_domains(arena, snapshot, filter, rule);
    rule->pods = ARENA_NEW(arena, int, (size_t)rule->domain_count + 1);
    size_t bound = count_bound(snapshot, rule, load);
    rule->domains_holding = ARENA_NEW(arena, int, bound + members + 1);
    rule->fewest = rule->domain_count ? INT_MAX : 0;
    for (int domain = 1; domain <= rule->domain_count; domain++) {
        rule->domains_holding[rule->pods[domain]]++;
        rule->fewest = MIN(rule->fewest, rule->pods[domain]);
    }
}

struct spread *spread_new(struct arena *arena, struct snapshot *snapshot, const struct gang *gang,
                          enum load load)
{
    struct spread *spread = ARENA_NEW(arena, struct spread, 1);
    spread->topology = snapshot->topology;
    spread->obeys = ARENA_NEW(arena, uint64_t, gang->member_count);
    spread->counted_by = ARENA_NEW(arena, uint64_t, gang->member_count);
    size_t owners[MOST_SPREAD_RULES] = {0}; /* by rule, the first member that has it */
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct pod *pod = gang->members[i].pod;
        size_t count = pod->constraints->spread_count;
        for (int at = 0; count && at < spread->rule_count; at++)
            if (gang->members[owners[at]].pod->shape == pod->shape)
                spread->obeys[i] |= UINT64_C(1) << at;
        if (!count || spread->obeys[i] || (size_t)spread->rule_count + count > MOST_SPREAD_RULES)
            continue;
        const struct filter *filter = cache_filter(snapshot->cache, arena, pod);
        for (size_t j = 0; j < count; j++) {
            owners[spread->rule_count] = i;
            spread->obeys[i] |= UINT64_C(1) << spread->rule_count;
            struct spread_rule *rule = &spread->rules[spread->rule_count++];
            rule->constraint = &pod->constraints->spread[j];
            fill_rule(arena, snapshot, filter, load, gang->member_count, rule);
        }
    }
    for (size_t i = 0; i < gang->member_count; i++)
        for (int at = 0; at < spread->rule_count; at++)
            spread->counted_by[i] |=
                (uint64_t)spread_selects(spread->rules[at].constraint, gang->members[i].pod) << at;
    return spread;
}

void spread_count(struct spread *spread, int member, int position, int sign)
{
    for (uint64_t bits = spread->counted_by[member]; bits; bits &= bits - 1) {
        struct spread_rule *rule = &spread->rules[__builtin_ctzll(bits)];
        if (!rule->domain[position])
            continue;
        int *pods = &rule->pods[rule->domain[position]];
        rule->domains_holding[*pods]--;
        *pods += sign;
        rule->domains_holding[*pods]++;
        if (*pods < rule->fewest || !rule->domains_holding[rule->fewest])
            rule->fewest = *pods;
    }
}

int spread_floor(const struct spread_rule *rule)
{
    return rule->domain_count < rule->constraint->min_domains ? 0 : rule->fewest;
}

static bool rules_allow(const struct spread *spread, uint64_t rules, int position)
{
    for (; rules; rules &= rules - 1) {
        const struct spread_rule *rule = &spread->rules[__builtin_ctzll(rules)];
        if (rule->pods[rule->domain[position]] + rule->constraint->counts_itself -
                spread_floor(rule) >
            rule->constraint->max_skew)
            return false;
    }
    return true;
}

bool spread_allows(const struct spread *spread, int member, int position)
{
    return rules_allow(spread, spread->obeys[member], position);
}

/*
 * A placement has an order that the scheduler accepts if, for some floor, every domain ends with at
 * least that many pods, and each that gets a member with at most maxSkew more. So each choice of a
 * floor for each rule gives bounds, and the best placement is the best under any of them.
 */
struct floor_search {
    const struct topology *topology;
    const struct span_request *request;
    const struct feasible_nodes *feasible_nodes;
    const struct spread_rule *rules[MOST_SPREAD_RULES];
    int *room[MOST_SPREAD_RULES], *least[MOST_SPREAD_RULES], *most[MOST_SPREAD_RULES];
    struct group_bounds bounds[MOST_SPREAD_RULES];
    int count;
    int64_t work;
    bool exact;
    bool fits;
    span_cost cost;
    int *taken;                    /* of the best so far */
    int widest;                    /* the domains of the widest level that it adds */
    int *homes[MOST_SPREAD_RULES]; /* by domain: the widest that it lies in, or NO_HOME */
};

enum {
    NO_HOME = -1
};

enum floor_verdict {
    FLOOR_TOO_LOW,
    FLOOR_POSSIBLE,
    FLOOR_TOO_HIGH
};

static enum floor_verdict set_bounds(struct floor_search *search, int index, int floor)
{
    const struct spread_rule *rule = search->rules[index];
    int members = search->request->members;
    int64_t needed = 0;
    int64_t possible = 0;
    search->work += rule->domain_count;
    for (int domain = 1; domain <= rule->domain_count; domain++) {
        int lacking = floor - rule->pods[domain];
        int most = (int)MAX(0, MIN((int64_t)lacking + rule->constraint->max_skew, members));
        if (lacking > search->room[index][domain])
            return FLOOR_TOO_HIGH;
        search->least[index][domain] = MAX(0, lacking);
        search->most[index][domain] = most;
        needed += MAX(0, lacking);
        possible += MIN(most, search->room[index][domain]);
    }
    return needed > members ? FLOOR_TOO_HIGH : possible < members ? FLOOR_TOO_LOW : FLOOR_POSSIBLE;
}

static bool is_new(const struct floor_search *search, int widest)
{
    return !search->request->held || !search->request->held[widest];
}

/*
 * A floor that needs more of the widest domains than the best so far has lost, and so have higher
 * ones.
 */
static bool is_too_wide(const struct floor_search *search, int index)
{
    int needed = 0;
    int previous = NO_HOME;
    for (int domain = 1; search->fits && domain <= search->rules[index]->domain_count; domain++) {
        int home = search->homes[index][domain];
        if (search->least[index][domain] && home > previous && is_new(search, home)) {
            needed++;
            previous = home;
        }
    }
    return needed > search->widest;
}

static void try_bounds(struct floor_search *search)
{
    const struct feasible_nodes *nodes = search->feasible_nodes;
    span_cost cost = 0;
    search->work +=
        (int64_t)nodes->count * search->request->members + search->topology->domain_count;
    if (!bounded_span(search->topology, search->request, nodes, search->bounds, search->count,
                      &cost, &search->exact) ||
        (search->fits && cost >= search->cost))
        return;
    search->fits = true;
    search->cost = cost;
    search->widest = 0;
    int previous = NO_HOME;
    for (int i = 0; i < nodes->count; i++) {
        int widest = search->topology->leaves[nodes->items[i].position].path[0];
        search->taken[i] = nodes->items[i].taken;
        search->widest += search->taken[i] && widest != previous && is_new(search, widest);
        previous = search->taken[i] ? widest : previous;
    }
}

static void try_floors(struct floor_search *search, int index)
{
    if (index == search->count) {
        try_bounds(search);
        return;
    }
    const struct spread_rule *rule = search->rules[index];
    bool can_rise = rule->domain_count && rule->domain_count >= rule->constraint->min_domains;
    for (int floor = spread_floor(rule); search->work < MOST_WORK; floor++) {
        enum floor_verdict verdict = set_bounds(search, index, floor);
        if (verdict == FLOOR_POSSIBLE && is_too_wide(search, index))
            return;
        if (verdict == FLOOR_POSSIBLE)
            try_floors(search, index + 1);
        if (verdict == FLOOR_TOO_HIGH || !can_rise)
            return;
    }
    search->exact = false;
}

static void add_rule(struct arena *arena, struct floor_search *search,
                     const struct spread_rule *rule)
{
    size_t domains = (size_t)rule->domain_count + 1;
    int at = search->count++;
    search->rules[at] = rule;
    search->room[at] = ARENA_NEW(arena, int, domains);
    search->least[at] = ARENA_NEW(arena, int, domains);
    search->most[at] = ARENA_NEW(arena, int, domains);
    search->homes[at] = ARENA_NEW(arena, int, domains);
    search->bounds[at] = (struct group_bounds){rule->domain, search->least[at], search->most[at]};
    for (int i = 0; i < search->feasible_nodes->count; i++) {
        const struct feasible_node *node = &search->feasible_nodes->items[i];
        int domain = rule->domain[node->position];
        int widest = search->topology->leaves[node->position].path[0];
        bool same = !search->room[at][domain] || search->homes[at][domain] == widest;
        search->homes[at][domain] = same ? widest : NO_HOME;
        search->room[at][domain] += node->slots;
    }
}

bool spread_least_span(const struct spread *spread, int member, const struct span_request *request,
                       struct feasible_nodes *feasible_nodes, span_cost *cost, bool *exact)
{
    /* A constraint that counts only other pods just closes some nodes. */
    uint64_t binding = spread->obeys[member] & spread->counted_by[member];
    int kept = 0;
    for (int i = 0; i < feasible_nodes->count; i++)
        if (rules_allow(spread, spread->obeys[member] & ~binding,
                        feasible_nodes->items[i].position))
            feasible_nodes->items[kept++] = feasible_nodes->items[i];
    feasible_nodes->count = kept;
    if (!binding)
        return least_span(spread->topology, request, feasible_nodes, cost);

    struct arena arena = {0};
    struct floor_search search = {
        .topology = spread->topology,
        .request = request,
        .feasible_nodes = feasible_nodes,
        .exact = true,
        .taken = ARENA_NEW(&arena, int, (size_t)kept),
    };
    for (; binding; binding &= binding - 1)
        add_rule(&arena, &search, &spread->rules[__builtin_ctzll(binding)]);
    try_floors(&search, 0);
    for (int i = 0; i < kept; i++)
        feasible_nodes->items[i].taken = search.taken[i];
    *cost = search.cost;
    *exact &= search.exact;
    arena_free(&arena);
    return search.fits;
}
