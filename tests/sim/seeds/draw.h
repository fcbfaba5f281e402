/* All that a seed decides: the policy, the fleet, the workloads, and what befalls them. */
#pragma once

#include "tests/sim/world/world.h"

#define ONE_OF(world, ...)                                                                         \
    ((const int64_t[]){__VA_ARGS__})[world_draw((world), COUNT(((const int64_t[]){__VA_ARGS__})))]

/* With its policy, its fleet and its lasting faults. `story` may be NULL. */
struct world *draw_world(unsigned seed, FILE *story);
void draw_workload(struct world *world);
/* One thing that a user does, or that goes wrong. */
void draw_mishap(struct world *world);
void end_all_faults(struct world *world);
