/* GPUs by dynamic resource allocation: a slice for each node, and a claim for each pod. */
#pragma once

#include "tests/sim/world/api.h"

struct sim_claim {
    struct record *record;
    struct sim_pod *pod;
    struct record *node; /* once it is allocated */
    uint64_t devices;    /* one bit each */
    int64_t released_at; /* 0 while its pod needs it */
};

void devices_add(struct world *world, const char *node, int gpus);
/* Makes the template that the workload's pods of so many GPUs name, and gives their spec's part. */
const char *devices_template(struct world *world, const struct sim_workload *workload, int gpus);
/* Makes the claim of a pod that is about to be created, and notes it in the pod's status. */
struct sim_claim *devices_claim(struct world *world, const cJSON **pod);
/* The scheduler has chosen the pod's node. */
void devices_allocate(struct world *world, struct sim_pod *pod);
/* Of claims whose pods have ended. */
int devices_lingering(const struct world *world, const struct record *node);
/* The claims' controller. */
void devices_release(struct world *world);
