/* All that a seed decides: the policy, the fleet, the workloads, and what befalls them. */
#pragma once

#include "tests/sim/world/world.h"

#define ONE_OF(world, ...)                                                                         \
    ((const int64_t[]){__VA_ARGS__})[world_draw((world), COUNT(((const int64_t[]){__VA_ARGS__})))]

/*
 * A seed has each of these with a chance of one in four. One that it lacks must draw no number, so
 * that a new one changes no story of test_seeds.c.
 */
enum extra {
    FEW_CPUS = 1,
    NODE_POOLS = 2,
    DRAINS = 4,
    USERS_EDITS = 8,
    POLICY_RELOADS = 16,
    GPU_MODELS = 32,
    OTHER_OWNERS = 64,   /* Kueue, and pods without GPUs that name their gang */
    LATE_LABELS = 128,   /* a node joins without its place, or is given another */
    UNKNOWN_RULES = 256, /* of the scheduler */
    OTHER_SCHEDULERS = 512,
};

/* With its policy, its fleet and its lasting faults. `story` may be NULL. */
struct world *draw_world(unsigned seed, unsigned extras, FILE *story);
void draw_policy_reload(struct world *world);
void draw_node(struct world *world, int block, int rack, int node);
void draw_workload(struct world *world);
/* A pod that is bound there as it is made, if it fits. */
void draw_bound_pod(struct world *world, const struct record *node);
/* One thing that a user does, or that goes wrong. */
void draw_mishap(struct world *world);
void end_all_faults(struct world *world);
