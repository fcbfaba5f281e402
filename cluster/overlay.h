/*
 * What plans and claims add to the nodes. A cycle, a request or a command owns its overlay, so the
 * nodes stay as the watches left them. It holds until a node goes.
 */
#pragma once

#include "cluster/cluster.h"

/* A claim on one node: it is kept for a waiting gang while it drains. */
struct node_reservation {
    const char *gang; /* its key, borrowed; NULL for no reservation */
    int32_t priority;
    int64_t start; /* the gang will not need the node before; 0 if that is not known */
};

/* Who would use room, and when. */
struct occupant {
    const char *key;      /* the gang's */
    const char *workload; /* may be NULL */
    int32_t priority;
    size_t position;    /* in the queue */
    int64_t start, end; /* end is NEVER without a run time; both 0: no maintenance bars it */
    bool backfills;     /* it may use a claimed node if it ends in time */
};

struct node_overlay {
    struct resources assumed; /* planned room, by id alone */
    struct node_reservation reservation;
    int smallest_gang; /* the fewest members of a gang that was planned here, or 0 */
};

/* Ready to use once it has its arena. */
struct overlay {
    struct arena *arena;
    struct node_overlay **nodes; /* by the node's index */
    size_t capacity;
    bool has_reservations;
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

/* A zeroed reservation ends the one that is there. */
void overlay_reserve(struct overlay *overlay, const struct node_info *node,
                     struct node_reservation reservation);
void overlay_clear_reservations(struct overlay *overlay);
struct node_reservation overlay_reservation(const struct overlay *overlay,
                                            const struct node_info *node);

/* Whether the occupant would run during the node's maintenance. */
bool maintenance_bars(const struct node_info *node, const struct occupant *occupant);
/* Whether the node is kept from the occupant, by a claim or for maintenance. */
bool reservation_bars(const struct overlay *overlay, const struct node_info *node,
                      const struct occupant *occupant);

/* Adds `sign` times `more` to a sum that only this function has grown. It keeps no names. */
void resources_accumulate(struct arena *arena, struct resources *sum, const struct resources *more,
                          int sign);
