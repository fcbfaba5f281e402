/* Running work, which is a gang or a lone pod: how it can be stopped, and whether it may move. */
#pragma once

#include "cluster/objects/workload.h"
#include "planner/cache/cache.h"

enum stop_method {
    STOP_FOR_GOOD,   /* an eviction that ends it, or that counts as a failure of its job */
    STOP_EVICTION,   /* its controller makes new pods, and counts nothing */
    STOP_SUSPENSION, /* through its workload */
    STOP_UNDER_WAY,  /* its workload is suspended already */
};

/* NULL if it is in no workload that the planner watches. */
const struct workload *pod_own_workload(const struct planner_cache *cache, const struct pod *pod);
/* The workload through which the pod would be suspended, or NULL. */
const struct workload *pod_workload(const struct planner_cache *cache, const struct pod *pod);

/*
 * What the work's next pods have too, as a RayJob's gang has a new key each time, and so has a lone
 * pod. `key` is its gang's, or NULL.
 */
const char *work_identity(const struct planner_cache *cache, const struct pod *pod,
                          const char *key);

struct needing_gang {
    const char *key; /* NULL if no gang needs the pod */
    bool as_member;  /* else as its master */
};

struct needing_gang gang_that_needs(const struct planner_cache *cache, struct arena *arena,
                                    const struct pod *pod);

/* Whether Kueue manages its workload. */
bool is_kueues(const struct planner_cache *cache, const struct pod *pod);

/* The way that harms its workload least. */
enum stop_method pod_stop_method(const struct planner_cache *cache, const struct pod *pod);

/* Of a master without GPUs. Accepts NULL. */
bool is_suspended_with_its_gang(const struct planner_cache *cache, const struct pod *master);

/* False if evicting so many of its pods would fail a workload that a suspension would not. */
bool may_evict_a_part(const struct planner_cache *cache, const struct pod *pod, size_t count);

struct pods gang_bound_pods(struct arena *arena, const struct gang *gang);

/* Whether it would run again if it were stopped, with no failure counted, and is not Kueue's. */
bool gang_survives_a_move(const struct planner_cache *cache, struct arena *arena,
                          const struct gang *gang);

/* The same for work that need not run yet, and only if the policy requeues. */
bool pod_can_be_requeued(const struct planner_cache *cache, const struct pod *pod);
bool gang_can_be_requeued(const struct planner_cache *cache, const struct gang *gang);

/*
 * The running work that says that it is movable. With `on_faults`, only that which has a pod on a
 * node that is not healthy or whose uplink is degraded.
 */
struct gangs movable_work(struct planner_cache *cache, struct arena *arena, bool on_faults);

/*
 * The gangs whose Job would bear the loss of one pod, and not of all that it has on nodes that are
 * gone or down. It is topogate that packed them there, and a suspension costs the Job nothing.
 */
struct gangs gangs_failing_with_a_node(struct planner_cache *cache, struct arena *arena);
