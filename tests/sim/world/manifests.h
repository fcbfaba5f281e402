/* The objects that a workload_spec stands for. */
#pragma once

#include "tests/sim/world/controllers.h"

/* Creates the workload's object, and fills in its record and its templates. */
void manifests_create(struct world *world, struct sim_workload *workload);
/* The next pod of that rank, before admission. */
const cJSON *manifests_pod(struct world *world, const struct sim_workload *workload, int rank);
int manifests_gpus(const struct sim_workload *workload, int rank);
