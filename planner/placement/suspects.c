#include "planner/placement/suspects.h"

#include <sys/param.h>

enum {
    ENOUGH = 2 /* refusals make a pattern */
};

/* Where members run, a few bad nodes are likelier: each of the others gets two tries there. */
static void suspect_domains(struct placement_attempt *attempt, const struct node_infos *refused,
                            int unassigned, uint8_t *suspects)
{
    const struct topology *topology = attempt->topology;
    int *refusals = ARENA_NEW(&attempt->arena, int, (size_t)topology->domain_count);
    int *bad_children = ARENA_NEW(&attempt->arena, int, (size_t)topology->domain_count);
    for (size_t i = 0; i < refused->count; i++)
        for (int tier = 0; tier < topology->tier_count; tier++)
            refusals[topology->leaves[refused->items[i]->position].path[tier]]++;
    for (int id = topology->domain_count - 1; id > 0; id--) {
        const struct domain *domain = &topology->domains[id];
        if (!refusals[id] || bad_children[id] < MIN(ENOUGH, domain->child_count) ||
            (attempt->held[id] && refusals[id] < ENOUGH * unassigned))
            continue;
        bad_children[domain->parent->id]++;
        int tier = topology_tier(topology, domain->level);
        for (int i = domain->first; i < domain->first + domain->count; i++)
            suspects[i] = (uint8_t)MAX(suspects[i], SUSPICION_DOMAIN + tier);
    }
}

static bool has_labels(const struct node_info *node, const struct label *labels, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!text_equal(labels_get(&node->object->labels, labels[i].key), labels[i].value))
            return false;
    return true;
}

/*
 * Each further refusal takes a label out of the common ones, so the guess soon covers a whole pool.
 */
static void suspect_labels(struct placement_attempt *attempt, const struct node_infos *refused,
                           uint8_t *suspects)
{
    const struct topology *topology = attempt->topology;
    struct label *common = NULL;
    size_t count = 0;
    for (struct label label = {0}; labels_next(&refused->items[0]->object->labels, &label);) {
        size_t having = 1;
        while (having < refused->count && has_labels(refused->items[having], &label, 1))
            having++;
        if (having == refused->count)
            *ARENA_PUSH(&attempt->arena, common, count) = label;
    }
    for (int i = 0; i < attempt->placed; i++)
        if (has_labels(topology->leaves[attempt->positions[attempt->order[i]]].node, common, count))
            return;
    for (int i = 0; i < topology->leaf_count; i++)
        if (has_labels(topology->leaves[i].node, common, count))
            suspects[i] = SUSPICION_LABELS;
}

const uint8_t *find_suspects(struct placement_attempt *attempt)
{
    const struct gang *gang = attempt->gang;
    struct node_infos refused = snapshot_nodes(attempt->snapshot, &gang->refused);
    if (attempt->mode == PLACE_IDEAL || refused.count < ENOUGH)
        return NULL;
    uint8_t *suspects = ARENA_NEW(&attempt->arena, uint8_t, (size_t)attempt->topology->leaf_count);
    suspect_labels(attempt, &refused, suspects);
    suspect_domains(attempt, &refused, (int)gang->member_count - attempt->placed, suspects);
    return suspects;
}
