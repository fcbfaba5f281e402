/*
 * A group that is one subgroup tries each domain that it may be kept in. A group of identical
 * members is solved exactly, and so are most groups of a few roles. Any other is split, and its
 * parts are placed one after another, each close to those before, in the narrowest domain that
 * works.
 */
#include "planner/placement/assign.h"

#include "planner/placement/cliques.h"
#include "planner/placement/feasible.h"
#include "planner/placement/one_by_one.h"
#include "planner/placement/roles.h"
#include "planner/placement/span_floor.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_REORDERINGS = 4
};

/* A group to place, and the best arrangement of it so far. */
struct group_search {
    struct placement_attempt *attempt;
    const struct group *group;
    confinement_set open;
    struct groups parts;
    struct span floor; /* zero if it is not known */
    struct arena arena;

    int *positions; /* in the group's order; NULL until there is an arrangement */
    struct span span;
    int64_t spare;
};

static bool place_group(struct placement_attempt *attempt, const struct group *group,
                        const struct domain *within, confinement_set open);

struct contest {
    struct placement_attempt *attempt;
    int member; /* one of those to be placed */
    struct span_request request;
    int *positions;
    span_cost cost;
    bool fits;
};

static bool solve(const struct contest *contest, struct feasible_nodes *pool, span_cost *cost)
{
    struct placement_attempt *attempt = contest->attempt;
    if (!least_span(attempt->topology, &contest->request, pool, cost))
        return false;
    return !attempt->gang->members[contest->member].pod->constraints->spread_count ||
           spread_least_span(attempt_spread(attempt), contest->member, &contest->request, pool,
                             cost, &attempt->exact);
}

static void enter_pool(void *context, const struct feasible_nodes *offered)
{
    struct contest *contest = context;
    struct feasible_nodes pool = *offered;
    span_cost cost = 0;
    if (!solve(contest, &pool, &cost) || (contest->fits && cost >= contest->cost))
        return;
    contest->fits = true;
    contest->cost = cost;
    int *next = contest->positions;
    for (int i = 0; i < pool.count; i++)
        for (int taken = 0; taken < pool.items[i].taken; taken++)
            *next++ = pool.items[i].position;
}

/* Treats the members as identical, which is exact if they are. Ranks follow the tree. */
static bool as_one(struct placement_attempt *attempt, const struct group *group,
                   const struct domain *within, struct segments segments)
{
    struct contest contest = {
        .attempt = attempt,
        .member = group->items[0],
        .request = {.members = group->count,
                    .gpus_each = attempt->signatures[group->items[0]]->gpus,
                    .segment_size = segments.size,
                    .segment_tier = topology_tier(attempt->topology, segments.level),
                    .held = attempt->held,
                    .previous_domains = attempt->previous_domains,
                    .colocation = attempt->colocation},
        .positions = xcalloc((size_t)group->count, sizeof(int)),
    };
    feasible_search(attempt, group, within, enter_pool, &contest);
    for (int i = 0; contest.fits && i < group->count; i++)
        attempt_put(attempt, group->items[i], contest.positions[i]);
    free(contest.positions);
    return contest.fits;
}

/* Keeps the group's arrangement if it is the best so far, and takes it back. */
static void compare(struct group_search *search, int64_t spare)
{
    struct placement_attempt *attempt = search->attempt;
    const struct group *group = search->group;
    int order = search->positions ? span_compare(&attempt->span, &search->span) : -1;
    if (order < 0 || (order == 0 && spare < search->spare)) {
        if (!search->positions)
            search->positions = ARENA_NEW(&search->arena, int, (size_t)group->count);
        for (int i = 0; i < group->count; i++)
            search->positions[i] = attempt->positions[group->items[i]];
        search->span = attempt->span;
        search->spare = spare;
    }
    attempt_rewind(attempt, attempt->placed - group->count);
}

/* Whether nothing is to be gained in a domain that has this many GPUs free. */
static bool is_unbeatable(const struct group_search *search, int64_t spare)
{
    return search->positions && search->spare <= spare &&
           span_compare(&search->span, &search->floor) <= 0;
}

/* Ends a search, with its best arrangement in place if it has one. */
static bool adopt(struct group_search *search)
{
    bool found = search->positions != NULL;
    for (int i = 0; found && i < search->group->count; i++)
        attempt_put(search->attempt, search->group->items[i], search->positions[i]);
    arena_free(&search->arena);
    return found;
}

/* Each tries to fit the group in one domain, which has this many GPUs free. */
typedef bool method(struct group_search *search, const struct domain *domain, int64_t spare);

static bool as_a_whole(struct group_search *search, const struct domain *domain, int64_t spare)
{
    bool fits = place_group(search->attempt, search->group, domain, search->open);
    if (fits)
        compare(search, spare);
    return fits;
}

/* Gives how many parts fit, one after another. If all do, they are compared and taken back. */
static size_t in_order(struct group_search *search, const struct group *parts,
                       const struct domain *domain, int64_t spare)
{
    int before = search->attempt->placed;
    size_t done = 0;
    while (done < search->parts.count &&
           place_group(search->attempt, &parts[done], domain, search->open))
        done++;
    if (done == search->parts.count)
        compare(search, spare);
    attempt_rewind(search->attempt, before);
    return done;
}

/* A part that finds no room goes first the next time. */
static bool part_by_part(struct group_search *search, const struct domain *domain, int64_t spare)
{
    size_t count = search->parts.count;
    struct group *parts =
        memcpy(xcalloc(count, sizeof *parts), search->parts.items, count * sizeof *parts);
    size_t done = in_order(search, parts, domain, spare);
    for (int tries = 0; done && done < count && tries < MOST_REORDERINGS; tries++) {
        struct group crowded = parts[done];
        memmove(parts + 1, parts, done * sizeof crowded);
        parts[0] = crowded;
        done = in_order(search, parts, domain, spare);
    }
    free(parts);
    return done == count;
}

/* Tries each domain of a tier; -1 is all of `within`. True if the group fits in one. */
static bool try_tier(struct group_search *search, method *place, const struct domain *within,
                     int tier)
{
    const struct placement_attempt *attempt = search->attempt;
    const struct topology *topology = attempt->topology;
    int64_t gpus = 0;
    for (int i = 0; i < search->group->count; i++)
        gpus += attempt->signatures[search->group->items[i]]->gpus;
    bool fits = false;
    for (int at = within->first; at < within->first + within->count;) {
        const struct domain *domain = domain_overlap(domain_at(topology, at, tier), within);
        at += domain->count;
        int64_t spare = 0;
        for (int i = domain->first; i < at; i++)
            spare += attempt->snapshot->capacities[i].gpus[attempt->load == LOAD_RESIDENT];
        if (!is_unbeatable(search, spare) && (spare >= gpus || attempt->exceeds_capacities))
            fits |= place(search, domain, spare);
    }
    return fits;
}

static bool in_one_tier_domain(const struct placement_attempt *attempt, const struct group *group,
                               int tier)
{
    const struct topology_leaf *leaves = attempt->topology->leaves;
    int first = leaves[attempt->positions[group->items[0]]].path[tier];
    for (int i = 1; i < group->count; i++)
        if (leaves[attempt->positions[group->items[i]]].path[tier] != first)
            return false;
    return true;
}

/*
 * Of alike members. They are offered one node for each value of the label, which may be far away.
 */
static bool repel_by_label(const struct placement_attempt *attempt, const struct group *group)
{
    const struct gang *gang = attempt->gang;
    int class = gang->members[group->items[0]].affinity_class;
    for (size_t i = 0; group->count > 1 && i < gang->separation_count; i++)
        if (gang->separations[i].label &&
            gang->separations[i].between[class * gang->class_count + class])
            return true;
    return false;
}

static void try_narrowest_first(struct group_search *search, method *place,
                                const struct domain *within)
{
    const struct topology *topology = search->attempt->topology;
    for (int tier = search->attempt->placed ? -1 : topology->tier_count - 1;
         !try_tier(search, place, within, tier); tier--)
        if (tier < 0 || domain_at(topology, within->first, tier)->count >= within->count)
            break;
}

static bool as_alike(struct group_search *search, const struct domain *domain, int64_t spare)
{
    struct segments segments;
    bool fits = subgroups_as_segments(search->attempt, search->group, search->open, &segments) &&
                as_one(search->attempt, search->group, domain, segments);
    if (fits)
        compare(search, spare);
    return fits;
}

/* A spread's domains may cross the topology's. Within one of those it is searched more exactly. */
static bool as_one_or_narrower(struct placement_attempt *attempt, const struct group *group,
                               const struct domain *within, confinement_set open,
                               struct segments segments)
{
    bool begun = attempt->placed > 0;
    if (!as_one(attempt, group, within, segments))
        return false;
    if (!attempt->has_spread || attempt->exact || begun)
        return true;
    int tier = 0;
    int racks = topology_rack_tier(attempt->topology);
    while (tier < racks && in_one_tier_domain(attempt, group, tier))
        tier++;
    if (tier >= racks)
        return true;
    struct group_search search = {.attempt = attempt, .group = group, .open = open};
    compare(&search, 0);
    try_tier(&search, as_alike, within, tier);
    return adopt(&search);
}

static bool in_one_domain(struct placement_attempt *attempt, const struct group *group,
                          const struct domain *within, confinement_set open, int level)
{
    int tier = topology_tier(attempt->topology, level);
    int before = attempt->placed;
    struct segments segments;
    if (members_alike(attempt, group) && subgroups_as_segments(attempt, group, open, &segments) &&
        !repel_by_label(attempt, group)) {
        if (!as_one(attempt, group, within, segments))
            return false;
        if (in_one_tier_domain(attempt, group, tier))
            return true;
        attempt_rewind(attempt, before);
        /* With no member to be near, the least span is in one domain if any would hold them. */
        if (!before)
            return false;
    }
    struct group_search search = {.attempt = attempt, .group = group, .open = open};
    try_tier(&search, as_a_whole, within, tier);
    return adopt(&search);
}

/* Tries each value of the confinement's label, in the narrowest domain around its nodes. */
static bool on_one_value(struct placement_attempt *attempt, const struct group *group,
                         const struct domain *within, confinement_set open, int confinement)
{
    const struct topology *topology = attempt->topology;
    const int *value_at =
        snapshot_label(attempt->snapshot, attempt->gang->confinements[confinement].label);
    struct group_search search = {.attempt = attempt, .group = group, .open = open};
    const struct domain **around =
        ARENA_NEW(&search.arena, const struct domain *, (size_t)topology->leaf_count + 1);
    struct group values = {ARENA_NEW(&search.arena, int, (size_t)within->count), 0};
    for (int at = within->first; at < within->first + within->count; at++) {
        int value = value_at[at];
        if (value && !around[value]) {
            values.items[values.count++] = value;
            around[value] = domain_at(topology, at, topology->tier_count - 1);
        }
        while (value && at >= around[value]->first + around[value]->count)
            around[value] = around[value]->parent;
    }
    for (int i = 0; i < values.count; i++) {
        attempt->label_values[confinement] = values.items[i];
        try_tier(&search, as_a_whole, domain_overlap(around[values.items[i]], within), -1);
    }
    attempt->label_values[confinement] = 0;
    return adopt(&search);
}

/* Completes the subgroups that are begun. The rest may then be whole segments again. */
static void begun_parts_first(struct group_search *search, const struct domain *within,
                              size_t begun)
{
    struct placement_attempt *attempt = search->attempt;
    int before = attempt->placed;
    bool fits = true;
    for (size_t i = 0; fits && i < begun; i++)
        fits = place_group(attempt, &search->parts.items[i], within, search->open);
    struct group rest = {ARENA_NEW(&search->arena, int, (size_t)search->group->count), 0};
    for (int i = 0; i < search->group->count; i++)
        if (attempt->positions[search->group->items[i]] < 0)
            rest.items[rest.count++] = search->group->items[i];
    if (fits && (!rest.count || place_group(attempt, &rest, within, search->open)))
        compare(search, 0);
    attempt_rewind(attempt, before);
}

static bool lacks_room(struct placement_attempt *attempt, const struct group *group,
                       const struct domain *within)
{
    struct arena arena = {0};
    struct groups alike = subgroups_split(attempt, &arena, group, 0, NULL);
    bool lacks = !may_have_room(attempt, &alike, within);
    arena_free(&arena);
    return lacks;
}

/*
 * Solves the roles of `first` together, and then puts the rest close by. True if that settles the
 * search: there is no narrower span, or no fit.
 */
static bool roles_first(struct group_search *search, const struct group *first,
                        const struct group *rest, const struct domain *within, enum node_use use)
{
    struct placement_attempt *attempt = search->attempt;
    int before = attempt->placed;
    bool exact = false;
    if (!place_roles(attempt, first, within, search->open, use, &exact))
        return exact && !search->positions;
    struct span least = attempt->span;
    bool fits = !rest->count || place_group(attempt, rest, within, search->open);
    exact &= fits && !span_compare(&attempt->span, &least);
    if (fits)
        compare(search, 0);
    attempt_rewind(attempt, before);
    return exact;
}

/* Members without GPUs mostly fit beside the others. Where they do not, they are roles too. */
static bool as_roles(struct group_search *search, const struct domain *within, enum node_use use)
{
    const struct group *group = search->group;
    struct group with = {ARENA_NEW(&search->arena, int, (size_t)group->count), 0};
    struct group without = {ARENA_NEW(&search->arena, int, (size_t)group->count), 0};
    for (int i = 0; i < group->count; i++) {
        struct group *own = search->attempt->signatures[group->items[i]]->gpus ? &with : &without;
        own->items[own->count++] = group->items[i];
    }
    return (with.count && without.count && roles_first(search, &with, &without, within, use)) ||
           roles_first(search, group, &(struct group){0}, within, use);
}

static bool in_parts(struct placement_attempt *attempt, const struct group *group,
                     const struct domain *within, confinement_set open)
{
    struct group_search search = {.attempt = attempt, .group = group, .open = open};
    if (as_roles(&search, within, NODES_BY_ROLE))
        return adopt(&search);
    struct segments segments;
    bool as_segments = subgroups_as_segments(attempt, group, open, &segments);
    search.floor =
        span_floor(attempt, group, within, as_segments ? segments : (struct segments){0});
    if (is_unbeatable(&search, 0) || (as_alike(&search, within, 0) && is_unbeatable(&search, 0)))
        return adopt(&search);
    bool outermost = attempt->placed == attempt->fixed_members;
    if (outermost && !search.positions && lacks_room(attempt, group, within))
        return adopt(&search);
    if (outermost && (as_roles(&search, within, NODES_SHARED) || is_unbeatable(&search, 0)))
        return adopt(&search);

    attempt->exact = false;
    size_t begun = 0;
    search.parts = subgroups_split(attempt, &search.arena, group, open, &begun);
    if (begun)
        begun_parts_first(&search, within, begun);
    else
        try_narrowest_first(&search, part_by_part, within);
    return adopt(&search);
}

static bool place_group(struct placement_attempt *attempt, const struct group *group,
                        const struct domain *within, confinement_set open)
{
    const struct gang *gang = attempt->gang;
    within = subgroups_bounds(attempt, group, within, &open);
    if (!within || !within->count)
        return false;
    /*
     * Of the subgroups that hold the whole group, that of the narrowest level implies the others.
     */
    int level = -1;
    int by_label = -1;
    for (int i = 0; i < gang->confinement_count; i++) {
        if (!(open >> i & 1) || common_subgroup(attempt, group, i) < 0)
            continue;
        if (gang->confinements[i].label) {
            by_label = i;
        } else {
            level = MAX(level, gang->confinements[i].level);
            open &= ~(1U << i);
        }
    }
    if (level >= 0)
        return in_one_domain(attempt, group, within, open, level);
    struct segments segments;
    if (members_alike(attempt, group) && subgroups_as_segments(attempt, group, open, &segments)) {
        if (!repel_by_label(attempt, group))
            return as_one_or_narrower(attempt, group, within, open, segments);
        struct group_search search = {.attempt = attempt, .group = group, .open = open};
        try_narrowest_first(&search, as_alike, within);
        return adopt(&search);
    }
    if (by_label >= 0)
        return on_one_value(attempt, group, within, open & ~(1U << by_label), by_label);
    return in_parts(attempt, group, within, open);
}

static bool place_unassigned(struct placement_attempt *attempt, const struct domain *within)
{
    struct group unassigned = attempt_unassigned(attempt);
    confinement_set open = confinements_of(attempt);
    if (!unassigned.count)
        return true;
    int before = attempt->placed;
    int level = attempt->gang->required_level;
    struct segments segments;
    bool alike = members_alike(attempt, &unassigned) &&
                 subgroups_as_segments(attempt, &unassigned, open, &segments);
    attempt->exact = !(repel_by_label(attempt, &unassigned) && (attempt->has_spread || !alike));
    /* On a fork most searches fail: each asks whether one more victim can stay. */
    if (attempt->snapshot->parent && !(alike && attempt->exact) &&
        lacks_room(attempt, &unassigned, within))
        return false;
    bool fits = level >= 0 && !before ? in_one_domain(attempt, &unassigned, within, open, level)
                                      : place_group(attempt, &unassigned, within, open);
    if (fits && has_bind_order(attempt, before))
        return true;
    attempt_rewind(attempt, before);
    return (fits || !attempt->exact) && place_one_by_one(attempt, within);
}

static void return_to_former_nodes(struct placement_attempt *attempt, const struct domain *within)
{
    const struct topology *topology = attempt->topology;
    struct group unassigned = attempt_unassigned(attempt);
    for (int *member = unassigned.items; member < unassigned.items + unassigned.count; member++) {
        const struct topology_leaf *leaf =
            topology_leaf(topology, cache_node(attempt->snapshot->cache,
                                               attempt->gang->members[*member].former_node));
        const struct domain *node =
            leaf ? &topology->domains[leaf->path[topology->tier_count - 1]] : NULL;
        place_group(attempt, &(struct group){member, 1}, domain_overlap(node, within),
                    confinements_of(attempt));
    }
}

static bool place_all(struct placement_attempt *attempt, const struct domain *within)
{
    int before = attempt->placed;
    /* With no member left in place, the least span comes first and former nodes only break ties. */
    if (before && attempt->previous_domains)
        return_to_former_nodes(attempt, within);
    if (place_unassigned(attempt, within))
        return true;
    bool returned = attempt->placed > before;
    attempt_rewind(attempt, before);
    return returned && place_unassigned(attempt, within);
}

static bool in_the_fewest_cliques(struct placement_attempt *attempt, const struct domain *within)
{
    attempt->other_cliques = cliques_to_avoid(attempt, within);
    bool fits = attempt->other_cliques && place_all(attempt, within);
    attempt->other_cliques = NULL;
    return fits || place_all(attempt, within);
}

bool assign_members(struct placement_attempt *attempt, const struct domain *within)
{
    /* Each role has one GPU model, and all have the same where they can. */
    bool fits = in_the_fewest_cliques(attempt, within);
    attempt->model_by_role = !fits && attempt_may_mix_models(attempt);
    fits = fits || (attempt->model_by_role && in_the_fewest_cliques(attempt, within));
    attempt->model_by_role = false;
    return fits;
}
