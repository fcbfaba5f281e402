/* A bound pod's life: it starts or fails to, runs, and succeeds or terminates. */
#pragma once

#include "tests/sim/world/api.h"

enum start_fault {
    STARTS,
    REJECTS,     /* it is Failed at once, with UnexpectedAdmissionError */
    PULL_FAILS,  /* ImagePullBackOff, until the rule is changed */
    HANGS,       /* ContainerCreating, likewise */
    INIT_CRASHES /* likewise */
};

/* How pods start on a node, or in a workload, or both. Without a rule they do at once. */
struct start_rule {
    const char *node, *workload;
    enum start_fault fault;
    int64_t pulls_for;  /* each pod, from its binding */
    int64_t inits_for;  /* then an init container runs */
    bool awaits_rank_0; /* and in the other ranks, it runs until that one does */
};

/* Replaces the rule for the same node and workload. Where several hold, the first fault does. */
#define START_RULE(world, ...) world_set_start_rule((world), (struct start_rule){__VA_ARGS__})
void world_set_start_rule(struct world *world, struct start_rule rule);

/* As when a GPU turns unhealthy: only allocatable changes, and no pod is touched. Not with DRA. */
void world_set_healthy_gpus(struct world *world, const char *name, int gpus);
/* The node's GPUs read 0 for so long. Not with DRA. */
void world_restart_kubelet(struct world *world, const char *name, int64_t takes);

/* As `kubectl delete` does: a pod that runs gets its grace period, and any other goes at once. */
void world_delete_pod(struct world *world, struct sim_pod *pod);
/* Its container exits with an error. */
void world_fail_pod(struct world *world, struct sim_pod *pod);
/* Binds it and has its kubelet begin, whatever the scheduler thinks. */
void world_bind(struct world *world, struct sim_pod *pod, const char *node);

/* Whether it takes room on its `node`. */
bool pod_takes_room(const struct sim_pod *pod);

/* The pod's JSON as it is once it runs on the node. */
const cJSON *kubelet_started(struct world *world, const cJSON *pod, const char *node);
/* Of each new version of a pod. */
void kubelet_notice(struct world *world, struct sim_pod *pod);
void kubelets_act(struct world *world);
