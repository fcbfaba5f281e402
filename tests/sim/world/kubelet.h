/* A bound pod's life: it runs, and succeeds or terminates. */
#pragma once

#include "tests/sim/world/api.h"

/* As `kubectl delete` does: a pod that runs gets its grace period, and any other goes at once. */
void world_delete_pod(struct world *world, struct sim_pod *pod);
/* Binds it and starts it, whatever the scheduler thinks. */
void world_bind(struct world *world, struct sim_pod *pod, const char *node);

/* Whether it takes room on its `node`. */
bool pod_takes_room(const struct sim_pod *pod);

/* The pod's JSON as it is once it runs on the node. */
const cJSON *kubelet_started(struct world *world, const cJSON *pod, const char *node);
/* Of each new version of a pod. */
void kubelet_notice(struct world *world, struct sim_pod *pod);
void kubelets_act(struct world *world);
