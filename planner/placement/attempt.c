#include "planner/placement/attempt.h"

#include "planner/placement/cliques.h"
#include "planner/spread/bind_order.h"

static void count_in_spread(struct placement_attempt *attempt, int member, int position, int change)
{
    /* It has the bound pods from the start, unless the nodes are taken as empty. */
    if (attempt->spread &&
        (attempt->load == LOAD_RESIDENT || !attempt->gang->members[member].bound))
        spread_count(attempt->spread, member, position, change);
}

struct spread *attempt_spread(struct placement_attempt *attempt)
{
    if (attempt->spread)
        return attempt->spread;
    attempt->spread = spread_new(&attempt->arena, attempt->snapshot, attempt->gang, attempt->load);
    for (int i = 0; i < attempt->placed; i++)
        count_in_spread(attempt, attempt->order[i], attempt->positions[attempt->order[i]], 1);
    return attempt->spread;
}

static void count_member(struct placement_attempt *attempt, int member, int position, int change)
{
    for (int i = 0; i < attempt->gang->confinement_count; i++) {
        int subgroup = attempt_subgroup(attempt, member, i);
        if (subgroup < 0)
            continue;
        struct home *home = &attempt->homes[i][subgroup];
        home->position = home->members ? home->position : position;
        home->members += change;
    }
    count_in_spread(attempt, member, position, change);
    const struct topology *topology = attempt->topology;
    for (int tier = 0; tier < topology->tier_count; tier++) {
        int *held = &attempt->held[topology->leaves[position].path[tier]];
        attempt->span.at[topology->tiers[tier].level] += (*held + change > 0) - (*held > 0);
        *held += change;
    }
}

/*
 * The cluster counts a fixed member's room as used already, but not on a node that is taken as
 * empty.
 */
static bool takes_room(const struct placement_attempt *attempt, int step)
{
    return step >= attempt->fixed_members || attempt->load == LOAD_RESIDENT;
}

void attempt_put(struct placement_attempt *attempt, int member, int position)
{
    attempt->positions[member] = position;
    attempt->order[attempt->placed++] = member;
    count_member(attempt, member, position, 1);
}

void attempt_take_room(struct placement_attempt *attempt)
{
    for (; attempt->counted < attempt->placed; attempt->counted++) {
        int member = attempt->order[attempt->counted];
        if (takes_room(attempt, attempt->counted))
            snapshot_simulate(attempt->snapshot, attempt->positions[member],
                              &attempt->signatures[member]->demand, -1);
    }
}

void attempt_rewind(struct placement_attempt *attempt, int placed)
{
    while (attempt->placed > placed) {
        int member = attempt->order[--attempt->placed];
        int position = attempt->positions[member];
        if (attempt->placed < attempt->counted && takes_room(attempt, --attempt->counted))
            snapshot_simulate(attempt->snapshot, position, &attempt->signatures[member]->demand, 1);
        attempt->positions[member] = -1;
        count_member(attempt, member, position, -1);
    }
}

static void recall_former_node(struct placement_attempt *attempt, const struct member *member)
{
    const struct topology_leaf *leaf =
        topology_leaf(attempt->topology, cache_node(attempt->snapshot->cache, member->former_node));
    if (leaf && !attempt->previous_domains)
        attempt->previous_domains =
            ARENA_NEW(&attempt->arena, bool, (size_t)attempt->topology->domain_count);
    for (int tier = 0; leaf && tier < attempt->topology->tier_count; tier++)
        attempt->previous_domains[leaf->path[tier]] = true;
}

void attempt_open(struct placement_attempt *attempt, struct snapshot *snapshot,
                  const struct place_request *request)
{
    const struct gang *gang = request->gang;
    enum placement_mode mode = request->mode;
    *attempt = (struct placement_attempt){
        .snapshot = snapshot,
        .topology = snapshot->topology,
        .gang = gang,
        .mode = mode,
        .occupant = request->occupant,
        .exceeds_capacities = mode == PLACE_EVICT && !snapshot->parent,
        .has_spread = gang_has_spread(gang),
        .load = mode == PLACE_START || mode == PLACE_EVICT ? LOAD_BOUND : LOAD_RESIDENT,
    };
    attempt->order_matters = attempt->has_spread || bind_order_minds_devices(gang);
    attempt->signatures = snapshot_signatures(snapshot, gang);
    attempt->positions = ARENA_NEW(&attempt->arena, int, gang->member_count);
    attempt->order = ARENA_NEW(&attempt->arena, int, gang->member_count);
    attempt->held = ARENA_NEW(&attempt->arena, int, (size_t)attempt->topology->domain_count);
    for (int i = 0; i < gang->confinement_count; i++) {
        attempt->homes[i] =
            ARENA_NEW(&attempt->arena, struct home, (size_t)gang->confinements[i].subgroup_count);
        attempt->outgrown[i] =
            gang->confinements[i].if_possible ? cliques_outgrown(attempt, i) : NULL;
    }
    for (int i = 0; i < (int)gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        attempt->positions[i] = -1;
        if (mode == PLACE_IDEAL)
            continue;
        if (topology_leaf(attempt->topology, member->node)) {
            attempt->fixed_members++;
            attempt_put(attempt, i, member->node->position);
        } else if (!member->node && member->former_node && mode == PLACE_START) {
            recall_former_node(attempt, member);
        }
    }
}

void attempt_close(struct placement_attempt *attempt)
{
    attempt_rewind(attempt, 0);
    arena_free(&attempt->arena);
}

struct group attempt_unassigned(struct placement_attempt *attempt)
{
    struct group unassigned = {ARENA_NEW(&attempt->arena, int, attempt->gang->member_count), 0};
    for (int i = 0; i < (int)attempt->gang->member_count; i++)
        if (attempt->positions[i] < 0 &&
            (attempt->mode == PLACE_IDEAL || !attempt->gang->members[i].node))
            unassigned.items[unassigned.count++] = i;
    return unassigned;
}

bool attempt_has_outgrown(const struct placement_attempt *attempt, int member)
{
    for (int i = 0; i < attempt->gang->confinement_count; i++)
        if (attempt_subgroup(attempt, member, i) != attempt->gang->members[member].subgroups[i])
            return true;
    return false;
}

bool attempt_may_mix_models(const struct placement_attempt *attempt)
{
    return attempt->gang->role_count > 1 && attempt->topology->model_count > 1;
}
