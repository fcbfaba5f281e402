/* For scenes that go step by step, and themselves play the scheduler or a controller. */
#pragma once

#include "tests/sim/world/world.h"

/* One block of nodes with 8 GPUs. */
struct world *world_open_fleet(const char *placement, int racks, int nodes);

/* Pods that no controller replaces: a gang, and one pod NAME-0 that is in none. */
#define BARE_GANG(world, ...) SUBMIT(world, __VA_ARGS__, .kind = BARE_PODS)
#define LONE_POD(world, ...) BARE_GANG(world, __VA_ARGS__, .lone = true)

/* As SUBMIT, but its objects were created so long ago. */
#define SUBMIT_AGED(world, age, ...)                                                               \
    world_submit_aged((world), (age), (struct workload_spec){__VA_ARGS__})
struct sim_workload *world_submit_aged(struct world *world, int64_t age, struct workload_spec spec);

/* Removes a field, which world_patch cannot. */
void world_unset(struct world *world, struct record *record, const char *const *path);

/* With no grace period. */
void world_remove_pod(struct world *world, const char *pod);
void world_remove_pods(struct world *world, const char *workload);

/* The scheduler reports a failed attempt. `reason` is Unschedulable or SchedulerError. */
void world_fail_attempt(struct world *world, const char *pod, const char *reason,
                        const char *message);

/* What the leader's /filter says against the pod, or "". */
const char *world_refusal(struct world *world, const char *pod);
/* How long the leader would sleep if nothing changed. */
int64_t world_leader_sleeps(const struct world *world);
/* Takes a step, and gives what that decided to stop. */
const char *world_stopping_after(struct world *world, int64_t after);
