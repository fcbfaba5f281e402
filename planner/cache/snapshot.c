#include "planner/cache/snapshot.h"

#include "base/string_map.h"
#include "planner/cache/snapshot_fill.h"

#include <sys/param.h>
#include <utlist.h>

struct label_ids {
    const char *key;
    int *ids; /* by position */
    struct label_ids *next;
};

struct snapshot *snapshot_new(struct planner_cache *cache, struct reservations *reservations,
                              struct arena *arena)
{
    struct snapshot *snapshot = ARENA_NEW(arena, struct snapshot, 1);
    *snapshot = (struct snapshot){.cache = cache,
                                  .reservations = reservations,
                                  .overlay = &reservations->overlay,
                                  .changes_seen = reservations->changes.count,
                                  .topology = cache_topology(cache),
                                  .arena = arena,
                                  .neighbours = {.cluster = cache_cluster(cache)}};
    size_t count = (size_t)snapshot->topology->leaf_count;
    snapshot->feasible_nodes = ARENA_NEW(arena, struct feasible_node, count);
    snapshot->capacities = ARENA_NEW(arena, struct node_capacity, count);
    return snapshot;
}

/* By the filter, or without one by the pod. */
static struct pod_signature *known_signature(const struct snapshot *snapshot,
                                             const struct member *member,
                                             const struct filter *filter)
{
    for (struct pod_signature *at = snapshot ? snapshot->signatures : NULL; at; at = at->next)
        if (resources_equal(&at->demand, &member->demand) &&
            (filter ? filter_equal(at->filter, filter)
                    : filter_serves(at->filter, cache_cluster(snapshot->cache), member->pod)))
            return at;
    return NULL;
}

static struct pod_signature *find_signature(struct snapshot *snapshot, const struct member *member)
{
    /* A bound pod's anti-affinity tells alike pods apart by their labels. */
    bool by_pod = !cluster_has_repelling_pods(cache_cluster(snapshot->cache));
    struct pod_signature *signature = by_pod ? known_signature(snapshot, member, NULL) : NULL;
    if (signature)
        return signature;
    const struct filter *filter = filter_among(snapshot->arena, &snapshot->neighbours,
                                               cache_policy(snapshot->cache), member->pod);
    signature = known_signature(snapshot, member, filter);
    if (signature)
        return signature;

    size_t count = (size_t)snapshot->topology->leaf_count;
    int16_t *slots = ARENA_NEW(snapshot->arena, int16_t, 2 * count);
    signature = ARENA_NEW(snapshot->arena, struct pod_signature, 1);
    *signature = (struct pod_signature){
        .pod = member->pod,
        .demand = member->demand,
        .gpus = (int)MIN(cache_gpus(snapshot->cache, &member->demand), INT16_MAX),
        .filter = filter,
        .slots = {slots, slots + count},
    };
    struct snapshot *parent = snapshot->parent;
    const struct pod_signature *inherited = known_signature(parent, member, filter);
    if (inherited) {
        snapshot_refresh(parent);
        memcpy(snapshot->capacities, parent->capacities, count * sizeof *parent->capacities);
        memcpy(slots, inherited->slots[0], 2 * count * sizeof *slots);
        signature->shares_nodes = inherited->shares_nodes;
    } else {
        snapshot_fill(snapshot, signature);
    }
    for (int i = 0; snapshot->nodes && i < (int)count; i++) {
        const struct node_info *node = snapshot->topology->leaves[i].node;
        if (view_node(snapshot->nodes, node) != node)
            snapshot_recount(snapshot, signature, i);
    }
    LL_PREPEND(snapshot->signatures, signature);
    return signature;
}

struct pod_signature **snapshot_signatures(struct snapshot *snapshot, const struct gang *gang)
{
    snapshot_refresh(snapshot);
    if (snapshot->latest.members == gang->members && snapshot->latest.count == gang->member_count)
        return snapshot->latest.signatures;
    snapshot->latest.members = gang->members;
    snapshot->latest.count = gang->member_count;
    struct pod_signature **signatures = snapshot->latest.signatures =
        ARENA_NEW(snapshot->arena, struct pod_signature *, gang->member_count);
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        /* A bound member's filter overlooks that member, so it serves none that waits. */
        bool as_before = i && member[-1].bound == member->bound &&
                         (gang->uniform || same_shape(member - 1, member));
        signatures[i] = as_before ? signatures[i - 1] : find_signature(snapshot, member);
    }
    return signatures;
}

int snapshot_simulated_slots(const struct snapshot *snapshot, const struct pod_signature *signature,
                             int position, enum load load)
{
    if (!signature->slots[1][position])
        return 0;
    const struct resources *delta = &snapshot->changes[position].taken;
    const struct node_info *node =
        view_node(snapshot->nodes, snapshot->topology->leaves[position].node);
    const struct resources *assumed =
        load == LOAD_BOUND ? overlay_assumed(snapshot->overlay, node) : NULL;
    struct arena arena = {0};
    struct resources taken = {0};
    if (assumed) {
        resources_accumulate(&arena, &taken, assumed, 1);
        resources_accumulate(&arena, &taken, delta, 1);
    }
    int slots = node_slots_beside(node, &signature->demand, load, assumed ? &taken : delta);
    arena_free(&arena);
    bool barred = slots && !signature->slots[load == LOAD_RESIDENT][position] &&
                  filter_node(signature->filter, node, load);
    return barred ? 0 : MIN(slots, MOST_MEMBERS);
}

void snapshot_simulate(struct snapshot *snapshot, int position, const struct resources *demand,
                       int sign)
{
    if (!snapshot->changes)
        snapshot->changes =
            ARENA_NEW(snapshot->arena, struct room_change, (size_t)snapshot->topology->leaf_count);
    struct room_change *change = &snapshot->changes[position];
    resources_accumulate(snapshot->arena, &change->taken, demand, -sign);
    snapshot->changed_nodes -= change->any;
    change->any = false;
    for (size_t i = 0; !change->any && i < change->taken.count; i++)
        change->any = change->taken.items[i].amount != 0;
    snapshot->changed_nodes += change->any;
}

static int *number_values(struct snapshot *snapshot, const char *key)
{
    const struct topology *topology = snapshot->topology;
    int *ids = ARENA_NEW(snapshot->arena, int, (size_t)topology->leaf_count);
    struct arena scratch = {0};
    struct names *seen = NULL;
    const struct name *last = NULL;
    for (int i = 0; i < topology->leaf_count; i++) {
        topology_look_ahead(topology, i);
        const char *value = labels_get(&topology->leaves[i].node->object->labels, key);
        if (!value)
            continue;
        /* Neighbours in the tree mostly have the same value. */
        if (!last || !text_equal(last->text, value))
            last = names_add(&seen, &scratch, value, &ids[i]);
        ids[i] = (int)((int *)last->value - ids) + 1;
    }
    arena_free(&scratch);
    return ids;
}

const int *snapshot_label(struct snapshot *snapshot, const char *key)
{
    snapshot = snapshot->parent ? snapshot->parent : snapshot;
    struct label_ids *label = snapshot->labels;
    while (label && !text_equal(label->key, key))
        label = label->next;
    if (!label) {
        label = ARENA_NEW(snapshot->arena, struct label_ids, 1);
        *label = (struct label_ids){.key = arena_strdup(snapshot->arena, key),
                                    .ids = number_values(snapshot, key)};
        LL_PREPEND(snapshot->labels, label);
    }
    return label->ids;
}

struct node_infos snapshot_nodes(const struct snapshot *snapshot, const struct strings *names)
{
    struct node_infos nodes = {ARENA_NEW(snapshot->arena, struct node_info *, names->count), 0};
    for (size_t i = 0; i < names->count; i++) {
        struct node_info *node = cache_node(snapshot->cache, names->items[i]);
        if (topology_leaf(snapshot->topology, node))
            nodes.items[nodes.count++] = node;
    }
    return nodes;
}
