#include "cluster/overlay.h"

#include <sys/param.h>

enum {
    USUAL_RESOURCES = 4 /* a power of two, so that arena_grow can go on from there */
};

void resources_accumulate(struct arena *arena, struct resources *sum, const struct resources *more,
                          int sign)
{
    if (!sum->items)
        sum->items = ARENA_NEW(arena, struct resource, USUAL_RESOURCES);
    for (size_t i = 0; i < more->count; i++) {
        size_t at = 0;
        while (at < sum->count && sum->items[at].id != more->items[i].id)
            at++;
        if (at == sum->count && at >= USUAL_RESOURCES)
            sum->items = arena_grow(arena, sum->items, at, sizeof *sum->items);
        if (at == sum->count)
            sum->items[sum->count++].id = more->items[i].id;
        /* Wraps, so that even absurd requests cancel out exactly. */
        (void)__builtin_add_overflow(sum->items[at].amount,
                                     sign * MIN(more->items[i].amount, LARGEST_AMOUNT),
                                     &sum->items[at].amount);
    }
}

struct node_overlay *overlay_of(struct overlay *overlay, const struct node_info *node)
{
    if (!node->object)
        return ARENA_NEW(overlay->arena, struct node_overlay, 1);
    if (node->index >= overlay->capacity) {
        size_t capacity = MAX(2 * overlay->capacity, cluster_nodes(node->cluster).count);
        struct node_overlay **nodes = ARENA_NEW(overlay->arena, struct node_overlay *, capacity);
        for (size_t i = 0; i < overlay->capacity; i++)
            nodes[i] = overlay->nodes[i];
        overlay->nodes = nodes;
        overlay->capacity = capacity;
    }
    if (!overlay->nodes[node->index])
        overlay->nodes[node->index] = ARENA_NEW(overlay->arena, struct node_overlay, 1);
    return overlay->nodes[node->index];
}

void overlay_assume(struct overlay *overlay, const struct node_info *node,
                    const struct resources *demand)
{
    resources_accumulate(overlay->arena, &overlay_of(overlay, node)->assumed, demand, 1);
}

void overlay_forget(struct overlay *overlay, const struct node_info *node,
                    const struct resources *demand)
{
    resources_accumulate(overlay->arena, &overlay_of(overlay, node)->assumed, demand, -1);
}

int64_t overlay_available(const struct overlay *overlay, const struct node_info *node,
                          uint64_t resource)
{
    const struct node_overlay *added = overlay_find(overlay, node);
    int64_t available = node_available(node, resource, LOAD_BOUND);
    if (added)
        (void)__builtin_sub_overflow(available, node_amount(node, &added->assumed, resource),
                                     &available);
    return available;
}

int overlay_slots(const struct overlay *overlay, const struct node_info *node,
                  const struct resources *demand)
{
    return node_slots_beside(node, demand, LOAD_BOUND, overlay_assumed(overlay, node));
}
