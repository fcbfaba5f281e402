/* Which nodes may hold a pod, free room aside. One predicate a file. */
#pragma once

#include "filter/neighbours.h"
#include "policy/health.h"

/* What the predicates need of one pod, worked out once for all nodes. It lives in the arena. */
struct filter;
const struct filter *filter_new(struct arena *arena, const struct cluster *cluster,
                                const struct policy *policy, const struct pod *pod);
/* The same, where the pod's neighbours are not quite the cluster's. */
const struct filter *filter_among(struct arena *arena, const struct neighbours *neighbours,
                                  const struct policy *policy, const struct pod *pod);

/*
 * NULL if the node may hold the pod, else the cause as a constant phrase, such as "has a taint that
 * the pod does not tolerate". With LOAD_RESIDENT, other workloads' pods are not in the way.
 */
const char *filter_node(const struct filter *filter, const struct node_info *node, enum load load);
/* Whether the load can make a difference to filter_node. */
bool filter_minds_neighbours(const struct filter *filter);
/* As filter_node, for the rules that the scheduler does not know: health and trust zones. */
const char *filter_node_by_policy(const struct filter *filter, const struct node_info *node);
/* The part of that which ends by itself: the node's kubelet has just rejected a pod. */
bool filter_closes(const struct filter *filter, const struct node_info *node);

/* Whether one of the pod's spread constraints counts the node, and the pods on it. */
bool filter_spreads_over(const struct filter *filter, const struct spread_constraint *spread,
                         const struct node_info *node);
/* The weight of the pod's preferred node affinity that the node lacks, from 0 to `scale`. */
int filter_missed_preferences(const struct filter *filter, const struct node_info *node, int scale);

/* Whether a host port, or the anti-affinity of either, keeps the two apart. */
bool pods_repel(const struct pod *a, const struct pod *b);
/* Whether the pod's required affinity selects the other. */
bool pod_is_attracted(const struct pod *pod, const struct pod *other);
/* Whether its terms select namespaces by labels that are not known, and so may select too much. */
bool affinity_is_guessed(const struct pod *pod);

/* Whether two pods have the same rules for their nodes, and bind their gang in the same way. */
bool filter_same(const struct pod *a, const struct pod *b);
/* It is not bound yet, and a claim ties it to some nodes already. filter_same cannot tell. */
bool pod_is_allocated(const struct cluster *cluster, const struct pod *pod);
/* Whether a filter that was made for one pod also holds for the other, bound pods' terms aside. */
bool filter_serves(const struct filter *filter, const struct cluster *cluster,
                   const struct pod *pod);
/* Whether `a` may stand in for `b`, by what their volumes, claims and anti-affinity come to. */
bool filter_equal(const struct filter *a, const struct filter *b);

struct node_health {
    enum health health;
    bool uplink_degraded;
    const char *cause; /* the signal, or NULL */
    bool only_rejects; /* nothing is wrong for the pods that run there already */
    bool may_pass;     /* it is degraded by a status that has not lasted yet */
};

/* The label that marks the uplink above it as degraded, or NULL. */
const char *uplink_cause(const struct node *node);
/* Current once cache_topology has run. */
struct node_health node_health(const struct node_info *node);
/* Works out every node's health, which depends on how many others show the same signal. */
void health_assess(const struct cluster *cluster, const struct policy *policy);
