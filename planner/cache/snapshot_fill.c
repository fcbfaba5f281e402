/*
 * On a large fleet this scan is much of a plan's cost, so it visits each node once for both loads.
 * Most nodes list the same resources in the same order, and one search among them serves for all.
 */
#include "planner/cache/snapshot_fill.h"

#include "cluster/device_allocator.h"
#include "policy/gpus.h"

#include <sys/param.h>

/* Where one node lists the resources that matter. */
struct listing {
    const struct node_info *node;
    struct need {
        size_t at;
        int64_t amount;
    } * needs;
    size_t need_count;
    int most_slots; /* by the resources that it does not list */
    size_t *gpus;
    size_t gpu_count;
};

static bool lists_the_same(const struct node_info *a, const struct node_info *b)
{
    if (!a || a->usage_count != b->usage_count)
        return false;
    uint64_t differences = 0;
    for (size_t i = 0; i < a->usage_count; i++)
        differences |= a->usage[i].id ^ b->usage[i].id;
    return !differences;
}

static size_t index_of(const struct node_info *node, uint64_t id)
{
    size_t at = 0;
    while (at < node->usage_count && node->usage[at].id != id)
        at++;
    return at;
}

static void read_listing(struct listing *listing, const struct node_info *node,
                         const struct resources *demand, const struct gpu_policy *gpus)
{
    *listing = (struct listing){
        .node = node, .needs = listing->needs, .gpus = listing->gpus, .most_slots = MOST_MEMBERS};
    for (size_t i = 0; i < demand->count; i++) {
        struct need need = {index_of(node, demand->items[i].id), demand->items[i].amount};
        if (need.amount > 0 && need.at < node->usage_count)
            listing->needs[listing->need_count++] = need;
        else if (need.amount > 0)
            listing->most_slots =
                (int)MIN(listing->most_slots,
                         node_available(node, demand->items[i].id, LOAD_BOUND) / need.amount);
    }
    for (size_t i = 0; i < gpus->id_count; i++)
        if (index_of(node, gpus->ids[i]) < node->usage_count)
            listing->gpus[listing->gpu_count++] = index_of(node, gpus->ids[i]);
}

static int16_t slots_under(const struct listing *listing, const struct node_info *node,
                           enum load load)
{
    int64_t slots = listing->most_slots;
    for (size_t i = 0; i < listing->need_count; i++) {
        int64_t room = node->usage[listing->needs[i].at].free[load];
        int64_t wanted = 0;
        if (__builtin_mul_overflow(slots, listing->needs[i].amount, &wanted) || room < wanted)
            slots = MAX(room, 0) / listing->needs[i].amount;
    }
    return (int16_t)slots;
}

static int16_t at_most(int64_t amount, int limit)
{
    return (int16_t)MIN(amount, limit);
}

static int64_t gpus_under(const struct listing *listing, const struct node_info *node,
                          enum load load)
{
    int64_t gpus = 0;
    for (size_t i = 0; i < listing->gpu_count; i++)
        gpus += MIN(MAX(node->usage[listing->gpus[i]].free[load], 0), INT16_MAX);
    return gpus;
}

/* `listing` may be NULL. */
static struct node_capacity capacity_of(const struct snapshot *snapshot,
                                        const struct node_info *node, const struct listing *listing,
                                        bool planned)
{
    const struct gpu_policy *gpus = snapshot->topology->policy->gpus;
    return (struct node_capacity){
        .gpus = {at_most(planned ? gpus_unplanned(gpus, snapshot->overlay, node)
                                 : gpus_under(listing, node, LOAD_BOUND),
                         INT16_MAX),
                 at_most(listing ? gpus_under(listing, node, LOAD_RESIDENT)
                                 : gpus_free(gpus, node, LOAD_RESIDENT),
                         INT16_MAX)},
        .degraded = node->health != HEALTH_OK,
        .weak_uplink = node->uplink_degraded,
        .relapse_risk = node->relapse_risk,
        .blinks = node->blinks,
    };
}

void snapshot_fill(struct snapshot *snapshot, struct pod_signature *signature)
{
    const struct topology *topology = snapshot->topology;
    const struct gpu_policy *gpus = topology->policy->gpus;
    bool minds_neighbours = filter_minds_neighbours(signature->filter);
    bool has_devices = false;
    for (size_t i = 0; i < signature->demand.count; i++)
        has_devices |= resource_sort(signature->demand.items[i].id) >= RESOURCE_DEVICES;
    struct listing listing = {.needs =
                                  ARENA_NEW(snapshot->arena, struct need, signature->demand.count),
                              .gpus = ARENA_NEW(snapshot->arena, size_t, gpus->id_count)};
    bool is_first = !snapshot->signatures;
    int most_slots = 0;
    for (int i = 0; i < topology->leaf_count; i++) {
        const struct node_info *node = topology->leaves[i].node;
        topology_look_ahead(topology, i);
        if (!lists_the_same(listing.node, node))
            read_listing(&listing, node, &signature->demand, gpus);
        /* A listing knows neither planned room nor more of devices than their count. */
        bool listed =
            !node->alias_count && (!has_devices || counts_suffice(node, &signature->demand, NULL));
        bool planned = !listed || overlay_find(snapshot->overlay, node);
        if (is_first)
            snapshot->capacities[i] =
                capacity_of(snapshot, node, listed ? &listing : NULL, planned);
        int16_t when_empty = slots_under(&listing, node, LOAD_RESIDENT);
        if ((listed && !when_empty) || filter_node(signature->filter, node, LOAD_RESIDENT))
            continue;
        if (!listed)
            when_empty = at_most(node_slots(node, &signature->demand, LOAD_RESIDENT), MOST_MEMBERS);
        signature->slots[1][i] = when_empty;
        most_slots = MAX(most_slots, when_empty);
        int16_t now = at_most(planned ? overlay_slots(snapshot->overlay, node, &signature->demand)
                                      : slots_under(&listing, node, LOAD_BOUND),
                              MOST_MEMBERS);
        if (now && !(minds_neighbours && filter_node(signature->filter, node, LOAD_BOUND)))
            signature->slots[0][i] = now;
    }
    signature->shares_nodes = most_slots > 1;
}

void snapshot_recount(struct snapshot *snapshot, struct pod_signature *signature, int position)
{
    const struct node_info *node =
        view_node(snapshot->nodes, snapshot->topology->leaves[position].node);
    int64_t gpus = gpus_unplanned(snapshot->topology->policy->gpus, snapshot->overlay, node);
    snapshot->capacities[position].gpus[0] = at_most(gpus, INT16_MAX);
    for (; signature; signature = signature->next) {
        bool suits = signature->slots[1][position] && !lacks_gpus(signature, node, gpus) &&
                     !(filter_minds_neighbours(signature->filter) &&
                       filter_node(signature->filter, node, LOAD_BOUND));
        signature->slots[0][position] = at_most(
            suits ? overlay_slots(snapshot->overlay, node, &signature->demand) : 0, MOST_MEMBERS);
    }
}

void snapshot_refresh(struct snapshot *snapshot)
{
    const struct reservations *table = snapshot->reservations;
    for (; snapshot->changes_seen < table->changes.count; snapshot->changes_seen++)
        if (snapshot->signatures)
            snapshot_recount(snapshot, snapshot->signatures,
                             table->changes.items[snapshot->changes_seen]->position);
    while (snapshot->stale_count) {
        int position = snapshot->stale[--snapshot->stale_count];
        snapshot->is_stale[position] = false;
        if (snapshot->signatures)
            snapshot_recount(snapshot, snapshot->signatures, position);
    }
}
