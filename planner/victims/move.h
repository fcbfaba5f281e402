/* Where running work would go if it were started again. Nothing here changes the snapshot. */
#pragma once

#include "planner/placement/place.h"

struct move {
    const struct gang *gang;    /* as it runs now */
    const struct gang *anew;    /* the members that would start again, none with a node */
    struct placement placement; /* of those; its nodes are NULL if they have no place */
};

/* On a fork that the gang is gone from. The move lives in its parent's arena. */
struct move move_within(struct snapshot *view, const struct gang *gang, int64_t now);
/* On what is free, and its own room. */
struct move move_of(struct snapshot *snapshot, const struct gang *gang, int64_t now);

/*
 * The worst that a gang on these nodes meets. A weak uplink counts only if the gang leaves its
 * rack.
 */
enum health gang_health(const struct topology *topology, const struct gang *gang);
enum health move_health(const struct topology *topology, const struct move *move);
