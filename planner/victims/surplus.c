#include "planner/victims/surplus.h"

#include "cluster/objects/workload.h"

/* A copy in which only the members that run, and will go on, have a node. */
static const struct gang *staying(struct arena *arena, const struct reservations *table,
                                  const struct gang *gang, struct names *going)
{
    struct gang *copy = gang_copy(arena, gang);
    for (size_t i = 0; i < copy->member_count; i++) {
        struct member *member = &copy->members[i];
        if (!member->bound || pod_leaves_at(table, member->pod) != NEVER ||
            names_get(going, member->pod->object.uid).count)
            member->node = NULL;
    }
    return copy;
}

const bool *gang_surplus(struct arena *arena, const struct reservations *table,
                         const struct gang *gang)
{
    if (!gang->min_size)
        return NULL;
    const struct gang *left = staying(arena, table, gang, NULL);
    if (!gang_has_minimum(left))
        return NULL;
    size_t total = members_with_nodes(left);
    int in_role[MOST_ROLES] = {0};
    EACH (member, left)
        in_role[member->role] += member->node != NULL;

    bool *surplus = NULL;
    for (size_t end = left->member_count, first = end; end; end = first) {
        const struct member *last = &left->members[end - 1];
        while (first && same_unit(left, &left->members[first - 1], last))
            first--;
        size_t unit = end - first;
        if (!last->node || total < left->min_size + unit ||
            in_role[last->role] - (int)unit < left->roles[last->role].least)
            continue;
        total -= unit;
        in_role[last->role] -= (int)unit;
        surplus = surplus ? surplus : ARENA_NEW(arena, bool, left->member_count);
        memset(surplus + first, true, unit);
    }
    return surplus;
}

bool gang_runs_on_without(struct arena *arena, const struct reservations *table,
                          const struct gang *gang, const struct pod *const *pods, size_t count)
{
    if (!gang || !gang->min_size)
        return false;
    struct names *going = NULL;
    for (size_t i = 0; i < count; i++)
        names_add(&going, arena, pods[i]->object.uid, NULL);
    return gang_has_minimum(staying(arena, table, gang, going));
}
