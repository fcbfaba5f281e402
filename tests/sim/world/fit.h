/* Whether a pod fits on a node, as kube-scheduler judges it, with none of topogate's filters. */
#pragma once

#include "tests/sim/world/api.h"

/* Who is where, in a cluster that may be imagined. */
struct tenant {
    const struct sim_pod *pod;
    const struct record *node;
};

struct occupancy {
    struct arena *arena;
    struct tenant *items;
    size_t count;
    bool with_lingering_claims;
};

/* The pods that take room now. */
struct occupancy occupancy_now(struct world *world, struct arena *arena);
void occupancy_add(struct occupancy *occupancy, const struct sim_pod *pod,
                   const struct record *node);
void occupancy_remove(struct occupancy *occupancy, const struct sim_pod *pod);
int occupancy_gpus(const struct occupancy *occupancy, const struct record *node);

/* Why it does not fit, in the scheduler's words, or NULL. */
const char *misfit(struct world *world, const struct occupancy *occupancy,
                   const struct sim_pod *pod, const struct record *node);
