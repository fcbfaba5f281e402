#include "planner/placement/colocation.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    NARROWING = 10 /* each tier weighs this many times less than the one above it */
};

static bool is_busy(const struct snapshot *snapshot, int position)
{
    return snapshot->capacities[position].gpus[0] < snapshot->capacities[position].gpus[1];
}

static int smaller(int known, size_t size)
{
    return known && (size_t)known <= size ? known : (int)size;
}

void colocation_add(struct snapshot *snapshot, const struct node_info *node, size_t gang_size)
{
    int *smallest = &overlay_of(snapshot->overlay, node)->smallest_gang;
    *smallest = smaller(is_busy(snapshot, node->position) ? *smallest : 0, gang_size);
    snapshot->colocation_known = false;
}

static bool holds_gpus(const struct indexed_pod *entry)
{
    return entry->node && (entry->gpus || entry->pod->claim_count);
}

/* From the index, which spares building each running gang. A pod outside it is a job of one. */
static int *find_smallest_gangs(const struct snapshot *snapshot)
{
    const struct topology *topology = snapshot->topology;
    int *smallest = ARENA_NEW(snapshot->arena, int, (size_t)topology->leaf_count);
    size_t *indexed = ARENA_NEW(snapshot->arena, size_t, (size_t)topology->leaf_count);
    for (const struct gang_pods *pods = cache_index(snapshot->cache)->by_key; pods;
         pods = pods->hh.next) {
        size_t size = 0;
        for (size_t i = 0; i < pods->count; i++)
            size += holds_gpus(&pods->items[i]);
        for (size_t i = 0; size && i < pods->count; i++) {
            const struct node_info *node = pods->items[i].node;
            if (!holds_gpus(&pods->items[i]) || !topology_leaf(topology, node))
                continue;
            smallest[node->position] = smaller(smallest[node->position], size);
            indexed[node->position]++;
        }
    }
    for (int position = 0; position < topology->leaf_count; position++) {
        const struct node_info *node = topology->leaves[position].node;
        bool has_others = is_busy(snapshot, position) && node->pod_count > indexed[position];
        for (size_t i = 0; has_others && i < node->pod_count; i++) {
            const struct pod *pod = node->pods[i];
            if (!pod->resident &&
                (pod->claim_count || cache_gpus(snapshot->cache, &pod->requests)) &&
                indexed[position]-- == 0)
                smallest[position] = 1;
        }
    }
    return smallest;
}

const int *colocation_costs(struct snapshot *snapshot)
{
    const struct topology *topology = snapshot->topology;
    if (snapshot->colocation_known)
        return snapshot->colocation;
    if (!snapshot->colocation) {
        snapshot->colocation = ARENA_NEW(snapshot->arena, int, (size_t)topology->domain_count);
        snapshot->smallest_gangs = find_smallest_gangs(snapshot);
    }
    double *jobs = xcalloc((size_t)topology->domain_count, sizeof *jobs);
    for (int position = 0; position < topology->leaf_count; position++) {
        const struct topology_leaf *leaf = &topology->leaves[position];
        if (!is_busy(snapshot, position))
            continue;
        const struct node_overlay *planned = overlay_find(snapshot->overlay, leaf->node);
        int smallest = snapshot->smallest_gangs[position];
        if (planned && planned->smallest_gang)
            smallest = smaller(smallest, (size_t)planned->smallest_gang);
        for (int tier = 0; smallest && tier + 1 < topology->tier_count; tier++)
            jobs[leaf->path[tier]] +=
                1.0 / MIN(smallest, topology->domains[leaf->path[tier]].count);
    }
    double weight = MOST_COLOCATION_COST;
    for (const struct tier *tier = topology->tiers;
         tier < topology->tiers + topology->tier_count - 1; tier++) {
        for (int id = tier->first; id < tier->first + tier->count; id++)
            snapshot->colocation[id] = (int)(weight / (1 + jobs[id]));
        weight /= NARROWING;
    }
    free(jobs);
    snapshot->colocation_known = true;
    return snapshot->colocation;
}
