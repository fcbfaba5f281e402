/* A pod as placement sees it. Reading one does not depend on the policy. */
#pragma once

#include "cluster/fields/run_time.h"
#include "cluster/objects/constraints.h"
#include "cluster/objects/pod_start.h"

struct owner {
    const char *api_version;
    const char *kind;
    const char *name;
    const char *uid;
};

/* The owner reference that is marked as the controller. */
struct owner owner_read(struct reader *reader, const cJSON *metadata);
/* By its API group too, as Volcano also has a kind named Job. */
bool owner_is(const struct owner *owner, const struct kind *kind);

/* An entry of spec.resourceClaims. */
struct pod_claim {
    const char *claim;    /* NULL until one is made from the template */
    const char *template; /* NULL if the pod names its claim */
};

/* The native group that a pod names. */
struct scheduling_group {
    const char *key;         /* equal for the pods of one group in a namespace */
    const char *object;      /* the name of its PodGroup, or of its Workload */
    const char *in_workload; /* its name in that Workload, or NULL */
};

struct pod {
    struct object object;
    struct labels labels;
    struct labels annotations; /* long ones are left out, but for topogate's own */
    struct owner controller;   /* all NULL if it has none */
    struct resources requests; /* as the scheduler adds them up, with one of "pods" */
    const char *scheduler_name;
    const char *node_name; /* NULL until bound */
    int64_t bound_at;      /* 0 if its status does not say */
    const char *nominated_node;
    const char *unschedulable; /* the message of a false PodScheduled condition, or NULL */
    const char *set_aside;     /* the limit that it is past, or NULL; then little else is read */
    struct strings scheduling_gates;
    const struct scheduling_group *group;  /* or NULL */
    const struct constraints *constraints; /* never NULL */
    uint64_t shape;                        /* as pod_constraints_hash gives it */
    struct strings networks;               /* "namespace/name" */
    struct pod_claim *claims;
    size_t claim_count;
    const char *extended_claim; /* the claim that the scheduler made for its extended resources */
    int64_t terminates_at;      /* the end of its grace period, once it is being deleted; else 0 */
    struct run_time run_time;   /* its own */
    int64_t started;            /* once it is bound; 0 if a file gives no time */
    const struct pod_start *not_started; /* NULL unless it is bound, and has not started */
    int32_t priority;
    uint16_t grace_seconds; /* once it is deleted; a longer one counts as this type's most */
    bool mounts_rdma;       /* by a host path */
    bool placeholder;     /* for a pod that does not exist yet, and whose volumes may not either */
    bool scheduler_error; /* `unschedulable` is about a failed call, not about the nodes */
    bool hides_demand;    /* it is set aside, and names a gang or claims devices */
    bool never_preempts;
    bool pending; /* its phase */
    bool ready;
    bool finished; /* Succeeded or Failed: it holds nothing */
    bool succeeded;
    bool resident; /* a DaemonSet's or a static pod */
};

struct pods {
    const struct pod **items;
    size_t count;
};

extern const struct kind pod_kind;

/* Bound, and neither finished nor being deleted. Accepts NULL. */
static inline bool pod_is_running(const struct pod *pod)
{
    return pod && pod->node_name && !pod->finished && !pod->object.deleting;
}

/* Whether both declare the same run time, and have one controller that may shorten it. */
static inline bool same_run_time(const struct pod *a, const struct pod *b)
{
    return a->run_time.source == b->run_time.source && a->run_time.length == b->run_time.length &&
           text_equal(a->controller.name, b->controller.name);
}

/* Whether its controller replaces it for as long as the controller exists. */
bool pod_is_service(const struct pod *pod);

/* By a claim, or by an extended resource. */
bool pod_asks_for_devices(const struct pod *pod);

/* One of the keys that users write: the annotation, else the label, else NULL. */
const char *pod_setting(const struct pod *pod, const char *key);
/* The keys that users write on pods, and that make a gang of any workload. */
extern const char *const pod_keys[];
bool pod_asks_kueue(const struct pod *pod);
/* Whether it has any of the keys that users write, or asks Kueue for a topology. */
bool pod_has_settings(const struct pod *pod);

/* A hash of its constraints and its trust domain: equal for pods that may use the same nodes. */
uint64_t pod_constraints_hash(const struct pod *pod);

/* Reads a pod or a pod template into the reader's arena. It is not counted: never retain it. */
const struct pod *pod_read_template(struct reader *reader, const cJSON *template,
                                    const char *namespace);

/* It borrows all that the pod points to, and is not counted. */
struct pod *pod_copy(struct arena *arena, const struct pod *pod);

/* Takes it out once, if it is there. The last takes its place. */
void pods_remove(const struct pod **pods, size_t *count, const struct pod *pod);
