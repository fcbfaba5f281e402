/* The state that nodes and pods add up to, kept current change by change. The caller locks. */
#pragma once

#include "cluster/label_index.h"
#include "cluster/objects/node.h"
#include "cluster/objects/pod.h"
#include "cluster/objects/store.h"

enum {
    FILTER_CACHE_SIZE = 4,
    REJECTED_LIKENESSES = 4,
    MOST_RELAPSE_RISK = 7,
};

struct objects {
    const struct object **items;
    size_t count;
};

/* What the memory of faults says of a node. */
struct fault_marks {
    uint64_t closed_to[REJECTED_LIKENESSES]; /* pods like those that its kubelet has rejected */
    bool rejects;                            /* and it is to blame */
    bool closed;                             /* to all, until its next try */
    bool may_pass;                           /* its status has been bad for only some seconds */
};

/* A node's name and what runs there. Its address holds until the next change is applied. */
struct node_info {
    /* What a scan of all nodes reads comes first, up to `name`. */
    const struct node *object; /* NULL while pods are bound to a node that does not exist */
    size_t index;             /* below cluster_nodes().count; it holds until a node comes or goes */
    struct node_usage *usage; /* for node_available */
    size_t usage_count;
    size_t alias_count;
    int position;   /* in the order of the topology tree; topology_new sets it */
    uint8_t health; /* with the next, kept by filter/, as are `health_cause` and `lost_gpus` */
    bool uplink_degraded;
    uint8_t relapse_risk; /* by its latest repair; this and the next are kept by planner/faults/ */
    bool blinks;
    _Atomic uint64_t filter_cache[FILTER_CACHE_SIZE]; /* forgotten when the node changes */

    const char *name;
    const struct cluster *cluster;
    const struct pod **pods; /* bound and not finished; terminating ones too */
    size_t pod_count;
    struct objects slices;        /* ResourceSlices; the node named "" has those of no node */
    struct objects device_claims; /* allocated here */
    struct resource_alias {
        uint64_t name, class;
    } * aliases;         /* extended resources that a DRA class serves here */
    bool devices_differ; /* by taints or shared counters, or some are in two classes */
    const char *health_cause;
    char lost_gpus[32]; /* as in "offers 7 of its 8 GPUs", or empty */
    struct fault_marks marks;
};

struct node_infos {
    struct node_info **items;
    size_t count;
};

struct cluster;

/* The observer may be NULL. It is told after the nodes are, and not of a node's heartbeats. */
struct cluster *cluster_new(store_observer *observer, void *context);
void cluster_free(struct cluster *cluster);
void cluster_apply(struct cluster *cluster, const struct watch_event *event);

struct node_infos cluster_nodes(const struct cluster *cluster); /* those that have a node */
size_t cluster_closed_nodes(const struct cluster *cluster);     /* as node_is_closed counts them */

/* As label_index_count, label_index_selected and label_index_repelling. */
size_t cluster_count_selected(const struct cluster *cluster, const struct selector *selector);
void cluster_pods_selected(const struct cluster *cluster, const struct selector *selector,
                           pod_visitor *visit, void *context);
void cluster_pods_repelling(const struct cluster *cluster, const struct pod *pod,
                            pod_visitor *visit, void *context);
bool cluster_has_repelling_pods(const struct cluster *cluster); /* bound, with anti-affinity */

/* Those that pods are bound to, and that have no node. */
struct node_infos cluster_missing_nodes(const struct cluster *cluster, struct arena *arena);

const struct store *cluster_store(const struct cluster *cluster);
struct node_info *cluster_node(const struct cluster *cluster,
                               const char *name); /* NULL if unknown */

/* Some claim or template whose `resource` has this id, or NULL. */
const struct device_claim *cluster_claim_like(const struct cluster *cluster, uint64_t resource);

/* Which pods take room. cluster/overlay.h adds those that are only planned. */
enum load {
    LOAD_BOUND,    /* all that are bound: what the scheduler sees */
    LOAD_RESIDENT, /* DaemonSet and static pods only: for a gang's ideal */
};

/* Far above any machine, and low enough that no sum overflows. */
#define LARGEST_AMOUNT (INT64_C(1) << 50)

/* One resource of a node. */
struct node_usage {
    uint64_t id;
    int64_t free[2]; /* by enum load */
};

/* The id that the node counts a resource under. */
static inline uint64_t node_resource(const struct node_info *node, uint64_t resource)
{
    for (size_t i = 0; i < node->alias_count; i++)
        if (node->aliases[i].name == resource)
            return node->aliases[i].class;
    return resource;
}

/* How much of a resource is among `amounts`, by any name that it has on this node. */
int64_t node_amount(const struct node_info *node, const struct resources *amounts,
                    uint64_t resource);
int64_t node_available(const struct node_info *node, uint64_t resource, enum load load);
/* The sum over several resources, less `taken`, of what is not below zero. `taken` may be NULL. */
int64_t node_available_of_any(const struct node_info *node, const uint64_t *resources, size_t count,
                              enum load load, const struct resources *taken);
/* How many more pods of this demand fit. */
int node_slots(const struct node_info *node, const struct resources *demand, enum load load);
/* The same beside `taken`, in which a negative amount is given back. It may be NULL. */
int node_slots_beside(const struct node_info *node, const struct resources *demand, enum load load,
                      const struct resources *taken);
/* Whether a planned pod still fits. Its devices are allocated a moment before it is bound. */
bool node_still_holds(const struct node_info *node, const struct resources *demand, enum load load);

/* Gives whether they differ from those that it had. */
bool node_set_marks(struct node_info *node, const struct fault_marks *marks);
bool node_is_closed(const struct node_info *node); /* by them, to any pod */
/* Equal for the pods of one namespace that have the same requests. Never 0. */
uint64_t pod_likeness(const struct pod *pod);

void node_clear_filter_cache(struct node_info *node);

/* Sets a resource that neither the node nor its pods state, such as the devices of a DRA class. */
void node_set_devices(struct node_info *node, uint64_t resource, int64_t total, int64_t allocated);
