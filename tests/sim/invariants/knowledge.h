/* Plain readings of a replica's cache and of a ledger, with none of the planner's accounting. */
#pragma once

#include "tests/sim/world/world.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared. */
#define EACH_KNOWN_POD(each, cache)                                                                \
    STORE_EACH (each##_entry, cluster_store(cache_cluster(cache)), &pod_kind)                      \
        for (const struct pod *each = (const struct pod *)store_object(each##_entry); each;        \
             each = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Of any version of a pod. */
struct sim_pod *sim_pod_of(const struct world *world, const struct pod *pod);
const struct pod *known_pod(const struct planner_cache *cache, const char *uid); /* or NULL */
/* The version that the replica has, or NULL. */
const struct node *known_node(const struct planner_cache *cache, const char *name);

/* Whether the key is that of the pod's gang, or of the lone pod itself. */
bool key_owns(const char *key, const struct sim_pod *pod);
/* The gang's pods that wait, or the lone pod. NULL if none does. */
struct sim_pod *waiting_pod(struct world *world, const char *key);
bool pod_waits(const struct sim_pod *pod);
/* The other PodGang of its Grove replica, or NULL. */
const struct sim_workload *other_of_replica(const struct world *world,
                                            const struct sim_workload *own);
/* NULL if none of its pods waits. */
const struct sim_pod *first_waiting(const struct sim_workload *workload);

/* Whether the order is for this pod, or for one that it succeeds. */
bool is_moved_by(const struct stop_order *order, const struct sim_pod *pod);

/* GPUs. */
struct node_load {
    int capacity;
    int running, terminating;
    int planned; /* for pods that are not bound there */
    int held;    /* at the asker's priority or above */
};

/* What is planned or held for the asker's own gang is left out of `held`. */
struct node_load node_load(struct world *world, const struct planner_cache *cache,
                           const struct ledger *ledger, const char *node,
                           const struct sim_pod *asker);

/* The claim of another gang than the pod's on that node, or NULL. */
const struct gang_claim *claim_against(const struct ledger *ledger, const char *node,
                                       const struct sim_pod *pod);
/* Whether, started now, the pod has said that it will have ended by that wall time. */
bool ends_by(const struct world *world, const struct sim_pod *pod, int64_t time);
bool maintenance_forbids(const struct world *world, const struct node *node,
                         const struct sim_pod *pod);
