/* A Job, a JobSet, a PodGroup and the like, reduced to the pods that it wants. */
#pragma once

#include "cluster/objects/suspension.h"

enum {
    MOST_REPLICAS = 1 << 24, /* larger counts read as this, so that sums cannot overflow */
    MOST_ROLES = 64
};

/* Pods that are made from one template. */
struct role {
    const char *name; /* NULL if the workload has only one sort of pod */
    int replicas;
    int hosts;                  /* pods in each replica */
    const struct pod *template; /* NULL if it has none, or if membership does not need it */
    int first_index;            /* of its pods */
    int spare_replicas;         /* it can run without so many */
    bool late;                  /* its pods are made only once others run */
    uint64_t after;             /* the roles that must have completed before, one bit each */
    const char *topology;       /* a node label that all its pods must share one value of */
    const char *exclusive;      /* likewise for each replica, which shares it with no other */
    bool has_own_nodes;         /* in place of that, each replica selects nodes labelled for it */
};

/* Several roles that must share one value of a node label. */
struct role_topology {
    uint64_t roles;
    const char *label;
};

/* LeaderWorkerSet's. */
struct subgroup_policy {
    int size; /* 0 for none */
    bool excludes_leader;
    const char *topology; /* or NULL */
};

struct workload {
    struct object object;
    struct labels labels; /* with the next, only those among workload_keys */
    struct labels annotations;
    struct role *roles; /* in the order of their ranks */
    size_t role_count;
    struct role_topology *topologies;
    size_t topology_count;
    struct subgroup_policy subgroups;
    struct suspension suspension;
    const char *controller_uid; /* of a StatefulSet, or NULL */
    const char *ignored;        /* what it asks of placement that is not read, or NULL */

    int min_replicas;  /* pods that compute which it can run with, or 0 */
    int min_available; /* the same, but counting pods without GPUs too */
    int copies;        /* of the whole set of roles, each a gang of its own */
    bool indexed;      /* its pods have an index */
    bool ordered;      /* it makes later pods only once the first runs */
    bool stopped;      /* it makes no more pods */
    bool failed;       /* a Job that has stopped without success */
    bool has_leader_template;
    int completions; /* successes that end it, or -1 */
    int succeeded;
    struct run_time run_time;
    bool keeps_templates;
};

/* The context of a workload's kind. */
struct workload_form {
    void (*read)(struct reader *reader, const cJSON *json, struct workload *workload);
    bool keeps_templates;
    bool makes_no_pods;
    const char *count_path; /* with the next, for a kind that has one template */
    const char *template_path;
    const char *replica_specs;        /* with the next, for Kubeflow's */
    const char *const *replica_types; /* in the order of their ranks */
};

extern const struct kind job_kind;
extern const struct kind cron_job_kind;
extern const struct kind deployment_kind;
extern const struct kind replica_set_kind;
extern const struct kind stateful_set_kind;

extern const struct kind job_set_kind;
extern const struct kind leader_worker_set_kind;
extern const struct kind pytorch_job_kind;
extern const struct kind tf_job_kind;
extern const struct kind jax_job_kind;
extern const struct kind xgboost_job_kind;
extern const struct kind paddle_job_kind;
extern const struct kind mpi_job_kind;
extern const struct kind mpi_job_v1_kind;
extern const struct kind ray_cluster_kind;
extern const struct kind volcano_job_kind;

extern const struct kind coscheduling_group_kind;
extern const struct kind volcano_group_kind;
extern const struct kind pod_gang_kind;
/* Kubernetes' own: the Workload of 1.35, then each version of PodGroup. */
extern const struct kind *const native_group_kinds[4];

/* A kind that a policy describes. Equal descriptions give one kind, which is never freed. */
const struct kind *workload_kind_for(const struct kind *names, const struct workload_form *form);

/* Reads the reader's root, with all its templates. The header is the caller's to fill first. */
void workload_read_whole(struct reader *reader, struct workload *workload);

/* The keys that users may write on a workload itself. */
extern const char *const workload_keys[];

int role_size(const struct role *role);
/* The pods of all its roles. */
int workload_size(const struct workload *workload);
/* Its index, or -1. Kubeflow takes a name in any case. */
int workload_role(const struct workload *workload, const char *name);
/* NULL for a NULL workload too. */
const char *workload_setting(const struct workload *workload, const char *key);
