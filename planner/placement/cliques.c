#include "planner/placement/cliques.h"

#include "planner/placement/feasible.h"

#include <stdlib.h>

/* Each member takes a share of a clique: one part in as many as the clique holds of its like. */
static bool some_clique_holds(const struct placement_attempt *attempt, int confinement,
                              int subgroup)
{
    const struct gang *gang = attempt->gang;
    const int *clique_at = snapshot_label(attempt->snapshot, gang->confinements[confinement].label);
    size_t values = (size_t)attempt->topology->leaf_count + 1;
    double *share = xcalloc(values, sizeof *share);
    int *room = xcalloc(values, sizeof *room);
    int taken = 0; /* the clique of the members that have a node */
    for (size_t first = 0, end = 0; first < gang->member_count; first = end) {
        int count = 0;
        for (; end < gang->member_count && attempt->signatures[end] == attempt->signatures[first];
             end++) {
            const struct member *member = &gang->members[end];
            count += member->subgroups[confinement] == subgroup;
            if (member->subgroups[confinement] != subgroup || attempt->mode == PLACE_IDEAL ||
                !topology_leaf(attempt->topology, member->node))
                continue;
            int value = clique_at[member->node->position];
            taken = value && (!taken || taken == value) ? value : -1;
        }
        if (!count)
            continue;
        memset(room, 0, values * sizeof *room);
        for (int at = 0; at < attempt->topology->leaf_count; at++)
            room[clique_at[at]] += attempt->signatures[first]->slots[LOAD_RESIDENT][at];
        for (size_t value = 1; value < values; value++)
            share[value] += room[value] ? (double)count / room[value] : 2;
    }
    bool holds = false;
    for (size_t value = 1; taken >= 0 && value < values; value++)
        holds |= share[value] <= 1 + 1e-9 && (!taken || (size_t)taken == value);
    free(share);
    free(room);
    return holds;
}

bool *cliques_outgrown(struct placement_attempt *attempt, int confinement)
{
    const struct gang *gang = attempt->gang;
    size_t count = (size_t)gang->confinements[confinement].subgroup_count;
    bool *outgrown = ARENA_NEW(&attempt->arena, bool, count);
    bool *seen = ARENA_NEW(&attempt->arena, bool, count);
    EACH (member, gang) {
        int subgroup = member->subgroups[confinement];
        if (subgroup < 0 || seen[subgroup])
            continue;
        seen[subgroup] = true;
        outgrown[subgroup] = !some_clique_holds(attempt, confinement, subgroup);
    }
    return outgrown;
}

struct clique {
    int value;
    int room;
    bool held; /* some member is there already */
};

struct choice {
    struct placement_attempt *attempt;
    const int *clique_at; /* by position */
    int members;
    bool *held; /* by value */
    int *index; /* scratch, by value */

    /* The best so far. */
    int opened;
    int tier;
    bool *chosen; /* by value; NULL until there is one */
};

static int compare_cliques(const void *left, const void *right)
{
    const struct clique *a = left;
    const struct clique *b = right;
    if (a->held != b->held)
        return b->held - a->held;
    return a->room != b->room ? b->room - a->room : a->value - b->value;
}

/*
 * The roomiest cliques among the nodes of one domain, and for the last the tightest that will do.
 */
static void choose_among(struct choice *choice, const struct feasible_node *nodes, int node_count,
                         int tier)
{
    struct placement_attempt *attempt = choice->attempt;
    struct clique *cliques = xcalloc((size_t)node_count, sizeof *cliques);
    int count = 0;
    for (int i = 0; i < node_count; i++) {
        int value = choice->clique_at[nodes[i].position];
        int *index = &choice->index[value];
        if (value && (*index >= count || cliques[*index].value != value))
            cliques[ *index = count++] =
                (struct clique){.value = value, .held = choice->held[value]};
        if (value)
            cliques[*index].room += nodes[i].slots;
    }
    qsort(cliques, (size_t)count, sizeof *cliques, compare_cliques);
    int used = 0;
    int opened = 0;
    int lacking = choice->members;
    for (; lacking > 0 && used < count; used++) {
        int pick = used;
        while (!cliques[used].held && pick + 1 < count && cliques[pick + 1].room >= lacking)
            pick++;
        cliques[used] = cliques[pick];
        lacking -= cliques[used].room;
        opened += !cliques[used].held;
    }
    if (lacking <= 0 && (!choice->chosen || opened < choice->opened ||
                         (opened == choice->opened && tier > choice->tier))) {
        choice->opened = opened;
        choice->tier = tier;
        choice->chosen =
            ARENA_NEW(&attempt->arena, bool, (size_t)attempt->topology->leaf_count + 1);
        for (int i = 0; i < used; i++)
            choice->chosen[cliques[i].value] = true;
    }
    free(cliques);
}

static void choose_in_pool(void *context, const struct feasible_nodes *pool)
{
    struct choice *choice = context;
    const struct topology *topology = choice->attempt->topology;
    int widest = topology_tier(topology, choice->attempt->gang->required_level);
    for (int tier = topology->tier_count - 2; tier >= widest; tier--)
        for (int first = 0, end = 0; first < pool->count; first = end) {
            const struct domain *domain = domain_at(topology, pool->items[first].position, tier);
            while (end < pool->count && pool->items[end].position < domain->first + domain->count)
                end++;
            choose_among(choice, pool->items + first, end - first, tier);
        }
}

const bool *cliques_to_avoid(struct placement_attempt *attempt, const struct domain *within)
{
    const struct gang *gang = attempt->gang;
    int confinement = 0;
    while (confinement < gang->confinement_count && !attempt->outgrown[confinement])
        confinement++;
    if (confinement == gang->confinement_count)
        return NULL;
    size_t leaves = (size_t)attempt->topology->leaf_count;
    struct choice choice = {
        .attempt = attempt,
        .clique_at = snapshot_label(attempt->snapshot, gang->confinements[confinement].label),
        .held = ARENA_NEW(&attempt->arena, bool, leaves + 1),
        .index = ARENA_NEW(&attempt->arena, int, leaves + 1)};
    struct group group = {ARENA_NEW(&attempt->arena, int, gang->member_count), 0};
    for (int i = 0; i < (int)gang->member_count; i++) {
        if (!attempt_has_outgrown(attempt, i))
            continue;
        if (attempt->positions[i] >= 0)
            choice.held[choice.clique_at[attempt->positions[i]]] = true;
        else
            group.items[group.count++] = i;
    }
    choice.members = group.count;
    if (group.count)
        feasible_search(attempt, &group, within, choose_in_pool, &choice);
    bool *avoid = choice.chosen ? ARENA_NEW(&attempt->arena, bool, leaves) : NULL;
    for (int at = 0; avoid && at < (int)leaves; at++)
        avoid[at] = !choice.chosen[choice.clique_at[at]];
    return avoid;
}
