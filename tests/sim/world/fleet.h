/* Nodes, and what befalls them. */
#pragma once

#include "tests/sim/world/api.h"

struct fleet {
    int blocks; /* 1 if left out */
    int racks;  /* in each block */
    int nodes;  /* in each rack */
    int gpus;   /* 8 if left out */
    bool dra;   /* the GPUs are devices, which the pods of SUBMIT then claim */
};

/* Nodes named b1-r1-n1 on, with the labels block and rack. */
#define FLEET(world, ...) world_add_fleet((world), (struct fleet){__VA_ARGS__})
void world_add_fleet(struct world *world, struct fleet fleet);
/* `labels` is the inside of a mapping, as in "block: b1, rack: r1". */
struct record *world_add_node(struct world *world, const char *name, int gpus, const char *labels);

/* "degraded", "failed", or NULL for sound. */
void world_set_health(struct world *world, const char *node, const char *health);
/* From so long after now, for so long. */
void world_plan_maintenance(struct world *world, const char *node, int64_t after, int64_t lasts);
/* An unreachable node is tainted, and its kubelet ends no pod. */
void world_set_reachable(struct world *world, const char *node, bool reachable);

int node_gpus(const struct record *node);
const char *node_label(const struct record *node, const char *key);
bool node_is_reachable(const struct record *node);
