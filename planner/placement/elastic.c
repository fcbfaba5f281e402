#include "planner/placement/elastic.h"

#include "cluster/objects/workload.h"
#include "planner/placement/place.h"

#include <sys/param.h>

struct growth {
    struct snapshot *snapshot;
    const struct place_request *request;
    int *turns;            /* by member: 0 if it is in every part, else its unit's number, from 1 */
    int units[MOST_ROLES]; /* that have all their pods and no node */
    int chosen[MOST_ROLES]; /* how many of those are in the part */
};

static void find_units(struct growth *growth)
{
    const struct gang *gang = growth->request->gang;
    for (size_t first = 0, end = 0; first < gang->member_count; first = end) {
        const struct member *member = &gang->members[first];
        const struct gang_role *role = &gang->roles[member->role];
        bool begun = false;
        while (end < gang->member_count && same_unit(gang, member, &gang->members[end]))
            begun |= gang->members[end++].node != NULL;
        int left = role->ranks - (member->rank - role->first_rank) / role->unit * role->unit;
        bool complete = (int)(end - first) >= MIN(role->unit, left);
        int turn = begun ? 0 : complete ? ++growth->units[member->role] : INT32_MAX;
        for (size_t i = first; i < end; i++)
            growth->turns[i] = turn;
    }
}

static bool is_chosen(const struct growth *growth, size_t member)
{
    return growth->turns[member] <= growth->chosen[growth->request->gang->members[member].role];
}

static size_t chosen_members(const struct growth *growth)
{
    size_t count = 0;
    for (size_t i = 0; i < growth->request->gang->member_count; i++)
        count += is_chosen(growth, i);
    return count;
}

static struct gang *part_of(const struct growth *growth)
{
    const struct gang *gang = growth->request->gang;
    struct arena *arena = growth->snapshot->arena;
    struct gang *part = ARENA_COPY(arena, gang, 1);
    part->members = ARENA_NEW(arena, struct member, chosen_members(growth));
    part->member_count = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        if (is_chosen(growth, i))
            part->members[part->member_count++] = gang->members[i];
    part->size = part->member_count;
    return part;
}

static bool fits(const struct growth *growth)
{
    struct place_request part = *growth->request;
    part.gang = part_of(growth);
    return !part.gang->member_count || place_gang(growth->snapshot, &part).nodes;
}

/* Adds units, the lowest ranks first, until each role has its least or the whole has `total`. */
static void add_until(struct growth *growth, bool by_role, size_t total)
{
    const struct gang *gang = growth->request->gang;
    int counts[MOST_ROLES] = {0};
    size_t count = 0;
    for (size_t i = 0; i < gang->member_count; i++) {
        counts[gang->members[i].role] += is_chosen(growth, i);
        count += is_chosen(growth, i);
    }
    int added[MOST_ROLES];
    memcpy(added, growth->chosen, sizeof added);
    for (size_t i = 0; i < gang->member_count; i++) {
        int role = gang->members[i].role;
        if (is_chosen(growth, i) || growth->turns[i] > growth->units[role])
            continue;
        if (by_role ? counts[role] < gang->roles[role].least : count < total)
            added[role] = growth->turns[i];
        counts[role] += growth->turns[i] <= added[role];
        count += growth->turns[i] <= added[role];
    }
    memcpy(growth->chosen, added, sizeof added);
}

/*
 * One more unit is tried first, as on a full cluster that is the only try; then all; then halves.
 */
static void grow_role(struct growth *growth, size_t role)
{
    int low = growth->chosen[role];
    int high = growth->units[role];
    for (int tries = 0; low < high; tries++) {
        growth->chosen[role] = tries == 0 ? low + 1 : tries == 1 ? high : (low + high + 1) / 2;
        if (fits(growth))
            low = growth->chosen[role];
        else
            high = growth->chosen[role] - 1;
    }
    growth->chosen[role] = low;
}

struct gang *elastic_part(struct snapshot *snapshot, const struct place_request *request)
{
    const struct gang *gang = request->gang;
    struct growth growth = {.snapshot = snapshot,
                            .request = request,
                            .turns = ARENA_NEW(snapshot->arena, int, gang->member_count)};
    find_units(&growth);
    add_until(&growth, true, 0);
    struct growth least = growth;
    add_until(&least, false, gang->min_size);
    if (!fits(&growth))
        return part_of(&least);
    for (size_t role = 0; role < gang->role_count; role++)
        grow_role(&growth, role);
    return part_of(chosen_members(&growth) >= gang->min_size ? &growth : &least);
}

void elastic_adopt(struct gang *gang, const struct gang *part)
{
    size_t at = 0;
    for (size_t i = 0; i < gang->member_count && at < part->member_count; i++)
        if (gang->members[i].rank == part->members[at].rank)
            gang->members[i] = part->members[at++];
}

const char *elastic_reason(struct arena *arena, const struct gang *gang)
{
    return arena_printf(arena, "runs with %zu of %zu members; the rest join as room comes",
                        members_with_nodes(gang), gang->size);
}
