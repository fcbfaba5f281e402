#include "planner/queue/shortage.h"

#include <sys/param.h>

enum {
    MOST_SHAPES_COUNTED = 16
};

/* These tie nodes to each other, so that no count of room proves a fit. */
static bool spans_nodes(const struct constraints *constraints)
{
    for (size_t i = 0; i < constraints->anti_affinity.count; i++)
        if (!text_equal(constraints->anti_affinity.items[i].topology_key, "kubernetes.io/hostname"))
            return true;
    return constraints->affinity.count || constraints->spread_count;
}

static bool has_room_for(struct planner_cache *cache, struct arena *arena,
                         const struct member *member, int64_t count)
{
    const struct constraints *constraints = member->pod->constraints;
    if (spans_nodes(constraints))
        return false;
    const struct filter *filter = cache_filter(cache, arena, member->pod);
    struct node_infos nodes = cluster_nodes(cache_cluster(cache));
    for (size_t i = 0; i < nodes.count && count > 0; i++) {
        int slots = node_slots(nodes.items[i], &member->demand, LOAD_BOUND);
        if (slots && !filter_node(filter, nodes.items[i], LOAD_BOUND))
            count -= constraints->anti_affinity.count ? 1 : slots;
    }
    return count <= 0;
}

/* Unlike members may want the same nodes, so each shape must have room for the whole number. */
bool gang_may_lack_nodes(struct planner_cache *cache, struct arena *arena, const struct gang *gang)
{
    int64_t needed = (int64_t)MAX(gang->size, gang->member_count);
    EACH (member, gang)
        needed -= member->bound;
    const struct member *counted = NULL;
    int shapes = 0;
    EACH (member, gang) {
        if (member->bound || (counted && counted->pod->shape == member->pod->shape &&
                              resources_equal(&counted->demand, &member->demand)))
            continue;
        if (++shapes > MOST_SHAPES_COUNTED || !has_room_for(cache, arena, member, needed))
            return true;
        counted = member;
    }
    return false;
}
