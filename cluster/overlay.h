/*
 * The amounts that are reserved on each node. Whoever reserves owns the overlay, so the nodes stay
 * as the watches left them. It holds until a node goes.
 */
#pragma once

#include "cluster/cluster.h"

struct node_overlay {
    struct resources assumed; /* planned room, by id alone */
    int smallest_gang;        /* the fewest members of a gang that was planned here, or 0 */
};

/* Ready to use once it has its arena. */
struct overlay {
    struct arena *arena;
    struct node_overlay **nodes; /* by the node's index */
    size_t capacity;
};

/* NULL if nothing was ever added to the node. */
static inline const struct node_overlay *overlay_find(const struct overlay *overlay,
                                                      const struct node_info *node)
{
    return node->index < overlay->capacity && node->object ? overlay->nodes[node->index] : NULL;
}

/* The node's planned room, or NULL. */
static inline const struct resources *overlay_assumed(const struct overlay *overlay,
                                                      const struct node_info *node)
{
    const struct node_overlay *added = overlay_find(overlay, node);
    return added ? &added->assumed : NULL;
}

/* Makes the entry if there is none. A node that does not exist gets one that nothing reads. */
struct node_overlay *overlay_of(struct overlay *overlay, const struct node_info *node);

/* Counts a planned pod as if it were bound, and takes that back. */
void overlay_assume(struct overlay *overlay, const struct node_info *node,
                    const struct resources *demand);
void overlay_forget(struct overlay *overlay, const struct node_info *node,
                    const struct resources *demand);

/* As node_available and node_slots, after bound pods and planned room. */
int64_t overlay_available(const struct overlay *overlay, const struct node_info *node,
                          uint64_t resource);
int overlay_slots(const struct overlay *overlay, const struct node_info *node,
                  const struct resources *demand);

/* Adds `sign` times `more` to a sum that only this function has grown. It keeps no names. */
void resources_accumulate(struct arena *arena, struct resources *sum, const struct resources *more,
                          int sign);
