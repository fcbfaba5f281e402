#include "planner/placement/subgroups.h"

#include <stdlib.h>

confinement_set confinements_of(const struct placement_attempt *attempt)
{
    const struct gang *gang = attempt->gang;
    confinement_set open = 0;
    for (int i = 0; i < gang->confinement_count; i++)
        if (gang->confinements[i].label || gang->confinements[i].level > gang->required_level)
            open |= 1U << i;
    return open;
}

int common_subgroup(const struct placement_attempt *attempt, const struct group *group,
                    int confinement)
{
    int subgroup = attempt_subgroup(attempt, group->items[0], confinement);
    for (int i = 1; i < group->count; i++)
        if (attempt_subgroup(attempt, group->items[i], confinement) != subgroup)
            return SUBGROUP_MIXED;
    return subgroup;
}

const struct domain *domain_overlap(const struct domain *a, const struct domain *b)
{
    if (!a || !b || a->first >= b->first + b->count || b->first >= a->first + a->count)
        return NULL;
    return a->count < b->count || (a->count == b->count && a->level > b->level) ? a : b;
}

static const struct domain *domain_around(const struct topology *topology, int position, int level)
{
    return domain_at(topology, position, topology_tier(topology, level));
}

const struct domain *subgroups_bounds(const struct placement_attempt *attempt,
                                      const struct group *group, const struct domain *within,
                                      confinement_set *open)
{
    const struct gang *gang = attempt->gang;
    if (gang->required_level >= 0 && attempt->placed)
        within = domain_overlap(within, domain_around(attempt->topology,
                                                      attempt->positions[attempt->order[0]],
                                                      gang->required_level));
    for (int i = 0; i < gang->confinement_count; i++) {
        int subgroup = *open >> i & 1 ? common_subgroup(attempt, group, i) : SUBGROUP_NONE;
        int home = attempt_home(attempt, i, subgroup);
        if (subgroup == SUBGROUP_NONE || home >= 0)
            *open &= ~(1U << i);
        /* A label is kept by the search for feasible nodes. */
        if (home >= 0 && !gang->confinements[i].label)
            within = domain_overlap(
                within, domain_around(attempt->topology, home, gang->confinements[i].level));
    }
    return within;
}

/* The size of the runs, or 0. Subgroups are numbered in rank order, so rising ones are distinct. */
static int equal_runs(const struct placement_attempt *attempt, const struct group *group,
                      int confinement)
{
    int size = 0;
    int previous = SUBGROUP_NONE;
    for (int first = 0, end = 0; first < group->count; first = end) {
        int subgroup = attempt_subgroup(attempt, group->items[first], confinement);
        while (end < group->count &&
               attempt_subgroup(attempt, group->items[end], confinement) == subgroup)
            end++;
        if (subgroup <= previous || (size && end - first != size) ||
            attempt_home(attempt, confinement, subgroup) >= 0)
            return 0;
        size = end - first;
        previous = subgroup;
    }
    return size;
}

bool subgroups_as_segments(const struct placement_attempt *attempt, const struct group *group,
                           confinement_set open, struct segments *segments)
{
    const struct gang *gang = attempt->gang;
    *segments = (struct segments){0};
    for (int i = 0; i < gang->confinement_count; i++) {
        int subgroup = open >> i & 1 ? common_subgroup(attempt, group, i) : SUBGROUP_NONE;
        if (subgroup == SUBGROUP_NONE || (subgroup >= 0 && gang->confinements[i].label))
            continue;
        int size =
            segments->size || gang->confinements[i].label ? 0 : equal_runs(attempt, group, i);
        if (!size)
            return false;
        *segments = (struct segments){size, gang->confinements[i].level};
    }
    return true;
}

int compare_members(const struct placement_attempt *attempt, int a, int b)
{
    const struct member *members = attempt->gang->members;
    if (attempt->signatures[a] != attempt->signatures[b])
        return (uintptr_t)attempt->signatures[a] < (uintptr_t)attempt->signatures[b] ? -1 : 1;
    if (members[a].affinity_class != members[b].affinity_class)
        return members[a].affinity_class - members[b].affinity_class;
    if (attempt->has_spread && members[a].pod->shape != members[b].pod->shape) {
        uint64_t first = constraints_spread_selectors_hash(0, members[a].pod->constraints);
        uint64_t second = constraints_spread_selectors_hash(0, members[b].pod->constraints);
        if (first != second)
            return first < second ? -1 : 1;
    }
    return attempt->model_by_role ? members[a].role - members[b].role : 0;
}

bool members_alike(const struct placement_attempt *attempt, const struct group *group)
{
    for (int i = 1; i < group->count; i++)
        if (compare_members(attempt, group->items[0], group->items[i]))
            return false;
    return true;
}

struct splitting {
    const struct placement_attempt *attempt;
    int confinement; /* -1 to split by likeness */
};

static int compare_parts_of(const struct splitting *splitting, int a, int b)
{
    const struct placement_attempt *attempt = splitting->attempt;
    if (splitting->confinement < 0)
        return compare_members(attempt, a, b);
    return attempt_subgroup(attempt, a, splitting->confinement) -
           attempt_subgroup(attempt, b, splitting->confinement);
}

static int compare_by_part(const void *left, const void *right, void *splitting)
{
    int a = *(const int *)left;
    int b = *(const int *)right;
    int order = compare_parts_of(splitting, a, b);
    return order ? order : a - b;
}

static bool is_begun(const struct splitting *splitting, const struct group *part)
{
    const struct placement_attempt *attempt = splitting->attempt;
    int confinement = splitting->confinement;
    return confinement >= 0 &&
           attempt_home(attempt, confinement,
                        attempt_subgroup(attempt, part->items[0], confinement)) >= 0;
}

static int compare_parts(const void *left, const void *right, void *context)
{
    const struct splitting *splitting = context;
    struct pod_signature *const *signatures = splitting->attempt->signatures;
    const struct group *a = left;
    const struct group *b = right;
    int order = is_begun(splitting, b) - is_begun(splitting, a);
    order =
        order ? order
              : signatures[b->items[b->count - 1]]->gpus - signatures[a->items[a->count - 1]]->gpus;
    order = order ? order : b->count - a->count;
    return order ? order : a->items[0] - b->items[0];
}

/* The open confinement that splits the group and has the largest subgroup in it, or -1. */
static int coarsest(const struct placement_attempt *attempt, const struct group *group,
                    confinement_set open)
{
    int found = -1;
    int largest = 0;
    for (int i = 0; i < attempt->gang->confinement_count; i++) {
        if (!(open >> i & 1) || common_subgroup(attempt, group, i) != SUBGROUP_MIXED)
            continue;
        int *sizes = xcalloc((size_t)attempt->gang->confinements[i].subgroup_count, sizeof *sizes);
        for (int at = 0; at < group->count; at++) {
            int subgroup = attempt_subgroup(attempt, group->items[at], i);
            if (subgroup >= 0 && ++sizes[subgroup] > largest) {
                largest = sizes[subgroup];
                found = i;
            }
        }
        free(sizes);
    }
    return found;
}

struct groups subgroups_split(const struct placement_attempt *attempt, struct arena *arena,
                              const struct group *group, confinement_set open, size_t *begun)
{
    struct splitting splitting = {attempt, coarsest(attempt, group, open)};
    size_t count = (size_t)group->count;
    int *sorted = ARENA_COPY(arena, group->items, count);
    qsort_r(sorted, count, sizeof *sorted, compare_by_part, &splitting);
    struct groups parts = {0};
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_parts_of(&splitting, sorted[i - 1], sorted[i]))
            LIST_PUSH(arena, &parts)->items = &sorted[i];
        parts.items[parts.count - 1].count++;
    }
    if (parts.count)
        qsort_r(parts.items, parts.count, sizeof *parts.items, compare_parts, &splitting);
    for (size_t i = 0; begun && i < parts.count && is_begun(&splitting, &parts.items[i]); i++)
        ++*begun;
    return parts;
}
