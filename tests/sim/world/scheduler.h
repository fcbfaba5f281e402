/*
 * kube-scheduler, with topogate as its extender. A pod that failed is tried again when its own
 * annotations or gates change, when another pod is bound or ends, when a node or a claim changes,
 * and else after five minutes. It takes only the pods of default-scheduler.
 */
#pragma once

#include "tests/sim/world/api.h"

struct scheduler {
    bool paused;
    bool never_preempts;
    struct server *asks; /* the replica that it calls; if NULL, either */
    /* A rule that the planner cannot see, or NULL. */
    bool (*accepts)(const struct sim_pod *pod, const struct record *node);
    size_t seen; /* of the API server's log */
};

/* One attempt now, even if the scheduler is paused. Gives whether it found the pod a node. */
bool world_schedule(struct world *world, struct sim_pod *pod);

void scheduler_read_needs(struct sim_pod *pod, const cJSON *json);
/* The pod with a PodScheduled condition that has this status, one more field, and a reason. */
const cJSON *scheduler_with_condition(struct world *world, const cJSON *pod, const char *status,
                                      const char *key, const char *value, const char *reason);
void scheduler_act(struct world *world);
