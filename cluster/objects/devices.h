/* Dynamic Resource Allocation (resource.k8s.io/v1): devices, their classes, and claims on them. */
#pragma once

#include "cluster/objects/device_selector.h"
#include "cluster/objects/pod.h"
#include "cluster/objects/store.h"

#define COMPUTE_DOMAIN_CLASS "compute-domain-default-channel.nvidia.com"

/* An amount of a counter that the partitions of a device share. */
struct device_counter {
    uint64_t id;    /* of its driver, pool, set and name */
    int64_t amount; /* in thousandths */
};

struct device_counters {
    struct device_counter *items;
    size_t count;
};

struct device {
    const char *name;
    uint64_t id;                /* of its driver, pool and name */
    const char *node;           /* "" if it belongs to no one node */
    struct node_selector nodes; /* those that reach it then */
    struct labels attributes;
    struct taint *taints;
    size_t taint_count;
    struct device_counters consumes;
    bool shared; /* several claims may hold it at once */
};

struct device_slice {
    struct object object;
    struct strings nodes; /* each value of its devices' `node` */
    const char *driver;
    const char *pool;
    int64_t generation;
    struct device *devices;
    size_t device_count;
    struct device_counters counters;
};

struct device_class {
    struct object object;
    uint64_t resource;             /* the id that its devices are counted under */
    const char *extended_resource; /* a name that containers may ask for its devices by, or NULL */
    struct device_selector selector;
};

struct device_request {
    const char *resource; /* DEVICE_CLASS_PREFIX, then the class */
    const char *class_name;
    int64_t count; /* 0 for all of a node's */
    struct device_selector selector;
    struct toleration *tolerations;
    size_t toleration_count;
    const struct device_request *otherwise; /* the next alternative of firstAvailable, or NULL */
};

/* An entry of status.reservedFor. */
struct claim_consumer {
    const char *pod; /* its name; NULL for any other kind */
    const char *uid;
};

/* A ResourceClaim, or a ResourceClaimTemplate, which is never allocated. */
struct device_claim {
    struct object object;
    struct strings classes;          /* all that it could be given, by any alternative */
    struct device_request *requests; /* once allocated, the alternatives that it got */
    size_t request_count;
    const char *resource; /* DEVICE_CLAIM_PREFIX and a hash: equal for claims that ask the same */
    bool is_plain;        /* a count for each class says all that it asks */
    bool has_constraints; /* which the planner does not read */

    bool allocated;
    struct node_selector nodes; /* where the allocation can be used */
    const char *node;           /* the one node that its devices are on, or NULL */
    uint64_t *held;             /* the ids of its devices */
    size_t held_count;
    struct claim_consumer *consumers;
    size_t consumer_count;
    struct strings drivers; /* of all its devices, those with admin access too */
};

extern const struct kind device_slice_kind;
extern const struct kind device_class_kind;
extern const struct kind device_claim_kind;
extern const struct kind device_template_kind;

/* The class that serves a resource such as nvidia.com/gpu where no device plugin does, or NULL. */
const struct device_class *device_class_serving(const struct store *store, const char *resource);

/* The claim behind one of a pod's entries, else the template that it will be made from, or NULL. */
const struct device_claim *pod_device_claim(const struct store *store, const struct pod *pod,
                                            size_t index);
/* The name of the first claim or template that the store lacks, or NULL. */
const char *pod_missing_claim(const struct store *store, const struct pod *pod);
/* The classes of all its claims. `missing` is set as by pod_missing_claim. */
struct strings pod_device_classes(struct arena *arena, const struct store *store,
                                  const struct pod *pod, const char **missing);
