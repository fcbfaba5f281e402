/*
 * The cluster as a policy sees it: what the server, `plan` and `simulate` all decide from. Once
 * cache_topology has run, any number of threads may read it.
 */
#pragma once

#include "planner/gang/gang.h"
#include "planner/gang/index.h"
#include "planner/signature.h"
#include "policy/policy.h"

struct planner_cache;

struct planner_cache *cache_new(const struct policy *policy); /* retains the policy */
void cache_free(struct planner_cache *cache);
void cache_set_policy(struct planner_cache *cache, const struct policy *policy);
/* Without it, gangs are dated as the commands date them. */
void cache_use_key(struct planner_cache *cache, const struct ticket_key *key);
void cache_apply(struct planner_cache *cache, const struct watch_event *event);

/* The kinds to watch or read for this policy: nodes, pods, workloads, devices, volumes. */
struct kinds kinds_to_watch(struct arena *arena, const struct policy *policy);
/* The same by its own policy, and until that changes. */
struct kinds cache_kinds(const struct planner_cache *cache);

/* Whether a whole list of each has arrived. Until then a gang may seem to lack its workload. */
bool cache_listed(const struct planner_cache *cache);

const struct policy *cache_policy(const struct planner_cache *cache);
struct cluster *cache_cluster(const struct planner_cache *cache);
const struct store *cache_store(const struct planner_cache *cache);
struct node_info *cache_node(const struct planner_cache *cache, const char *name); /* or NULL */
const struct filter *cache_filter(const struct planner_cache *cache, struct arena *arena,
                                  const struct pod *pod);
struct membership_context cache_context(const struct planner_cache *cache, struct arena *arena);
/* Built again here after a node or the policy has changed. */
const struct topology *cache_topology(struct planner_cache *cache);
/* The marks on a node have changed. */
void cache_reassess(struct planner_cache *cache);
/* Changes whenever a gang's ideal could: not for ordinary pods, nor for reservations. */
uint64_t cache_epoch(const struct planner_cache *cache);

/* Told, during cache_apply, of each object that comes, changes or goes. */
void cache_observe(struct planner_cache *cache, store_observer *observer, void *context);

enum gang_choice {
    GANGS_ALL,
    GANGS_UNSETTLED, /* all but those that cache_remember found whole, and are unchanged since */
};

/* These give gangs in the arena. Only one thread at a time may ask for the unsettled ones. */
struct gangs cache_gangs(const struct planner_cache *cache, struct arena *arena,
                         enum gang_choice choice);
typedef bool gang_test(void *context, const char *key);
struct gangs cache_gangs_except(const struct planner_cache *cache, struct arena *arena,
                                enum gang_choice choice, gang_test *left_out, void *context);
/* NULL if it has no member left. */
struct gang *cache_gang(const struct planner_cache *cache, struct arena *arena, const char *key);
/* A pod outside any gang, as a gang with this key. */
struct gang *cache_gang_of_one(const struct planner_cache *cache, struct arena *arena,
                               const struct pod *pod, const char *key);

/* Keeps the ranks of the unsettled gangs, as just built, and settles those that are whole. */
void cache_remember(struct planner_cache *cache, const struct gangs *unsettled);

const struct gang_index *cache_index(const struct planner_cache *cache);

/* The pods under a key, which may be none; and whether any of them runs. */
const struct gang_pods *cache_pods(const struct planner_cache *cache, const char *key);
bool cache_gang_runs(const struct planner_cache *cache, const char *key);
/* The key of the pod's gang, or NULL. The pod need not be in the cache. */
const char *cache_gang_key(const struct planner_cache *cache, struct arena *arena,
                           const struct pod *pod);
/* Whether it has such a key, at a fraction of the cost. */
bool cache_is_member(const struct planner_cache *cache, struct arena *arena, const struct pod *pod);
/* The rank that cache_remember last kept for the pod, or else its own label's, or -1. */
int cache_pod_rank(const struct planner_cache *cache, const struct pod *pod);
/* The pod's requests, and the devices that it claims. */
struct resources cache_demand(const struct planner_cache *cache, struct arena *arena,
                              const struct pod *pod);
/* The GPUs in a demand, and those free on a node, under any of the policy's names for them. */
int64_t cache_gpus(const struct planner_cache *cache, const struct resources *demand);
int64_t cache_free_gpus(const struct planner_cache *cache, const struct node_info *node,
                        enum load load);

bool cache_has_terminating_pods(const struct planner_cache *cache);
