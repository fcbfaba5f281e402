/* Which gang a pod belongs to, by the policy's table of workloads. */
#pragma once

#include "cluster/objects/store.h"
#include "policy/workloads.h"

/* What the pod alone says. It borrows from the pod and the policy. */
struct membership {
    const char *given_name;         /* topogate.io/gang, or NULL */
    const char *group;              /* the native group that it is keyed by, or NULL */
    const struct workload_row *row; /* NULL outside any workload */
    const char *workload;           /* its name */
    const char *role;
    uint64_t origin; /* equal for the pods that their workload makes one gang of */
    int replica;     /* with the next, -1 if the pod does not say */
    int index;
};

/* False if the pod is in no workload or group and names no gang, or opts out. */
bool membership_read(const struct policy *policy, const struct pod *pod,
                     struct membership *membership);

const char *membership_key(struct arena *arena, const struct membership *membership,
                           const struct pod *pod);

/* Whether it is its workload's master, launcher, head or leader, without which nothing runs. */
bool membership_is_master(const struct membership *membership);

/* Whether two keys are the same, but for the revision of a template. */
bool same_but_for_revision(const char *a, const char *b);

/* NULL if it is not known, or if its name now belongs to another. */
const struct workload *membership_workload(const struct store *store,
                                           const struct membership *membership,
                                           const struct pod *pod);
/*
 * Whether the pod's controller has been replaced by a newer one of the same name. So too the other
 * way round until the watch brings it, or a pod that waits would join the old one's gang.
 */
bool membership_is_stale(const struct store *store, const struct membership *membership,
                         const struct pod *pod);

/* The Job that its controller names, or NULL. */
const struct workload *pod_job(const struct store *store, const struct pod *pod);

/* The native group that a pod names, as a role of its minimum size. Both are NULL if not found. */
struct native_group {
    const struct workload *object;
    const struct role *role;
};

struct native_group pod_native_group(const struct store *store, const struct pod *pod);

/* What membership depends on beside the pod: the planner's objects, or admission's. */
struct membership_context {
    const struct policy *policy;
    const struct store *store;
    struct arena *arena;
};

/* A device claim that is not known counts as one for GPUs. */
bool pod_has_gpus(const struct membership_context *context, const struct pod *pod);
/* The claim or template by which it joins a ComputeDomain, or NULL. */
const char *pod_compute_domain(const struct membership_context *context, const struct pod *pod);
/* The claim or template that the pod waits for, or NULL; always NULL in a cluster without DRA. */
const char *pod_awaited_claim(const struct membership_context *context, const struct pod *pod);

/* Whether GPU pods like this one are a gang in any workload, even in a plain Job. */
bool pod_wants_a_gang(const struct membership_context *context, const struct pod *pod);

/* The node label that each Job of the pod's JobSet takes one value of for itself, or NULL. */
const char *job_set_exclusive_topology(const struct pod *pod);

/* The one rule, for the planner and for admission. */
bool pod_is_member(const struct membership_context *context, const struct membership *membership,
                   const struct pod *pod);

/* The same for the pods that a template of this workload would make, in the gang of this name. */
bool template_is_member(const struct membership_context *context, const struct workload_row *row,
                        const struct workload *workload, const struct pod *template,
                        const char *given_name);
