/* Workloads, and the controllers that make their pods. */
#pragma once

#include "tests/sim/world/api.h"

enum controller {
    JOB,          /* indexed. It honours suspend, completions and backoffLimit. */
    BARE_PODS,    /* made once */
    REPLICA_SET,  /* its pods have no rank. A Deployment rolls them out, one at a time. */
    STATEFUL_SET, /* makes each pod once the one before runs */
    PYTORCH_JOB,  /* a master and workers. It honours suspend, and fails if resumed too soon. */
    MPI_JOB,      /* the same, but its launcher has no GPUs and is made once the workers run */
    /* These two make all their pods again when one is lost. */
    JOB_SET,           /* once all the old ones have gone. It honours suspend. */
    LEADER_WORKER_SET, /* one group. Its new leader comes while the old workers may still run. */
    POD_GANG,          /* Grove's, of one clique */
};

/* A Job's podFailurePolicy, in this order. With either, it replaces only a pod that has gone. */
enum failure_rule {
    IGNORES_DISRUPTIONS = 1,
    FAILS_ON_ANY_EXIT = 2,
};

/* What the scheduler does to a workload's pods, for reasons that no object shows. */
enum unknown_rule {
    NO_UNKNOWN_RULE,
    NOT_IN_RACK_1,
    ONE_A_NODE,
    NOT_RANK_1,
};

enum {
    NO_GPUS = -1
};

/* All but the name may be left out. YAML is the inside of a mapping. */
struct workload_spec {
    const char *name; /* its pods are NAME-0 on; a Job's or ReplicaSet's successors NAME-0.2 on */
    enum controller kind;
    const char *namespace; /* "ns"; names must differ across namespaces too */
    int size;              /* 1 */
    int gpus;              /* of each pod; 8. A lone one may have NO_GPUS. */
    int cpus;              /* of each pod */
    int priority;
    bool lone;             /* its pods are no gang */
    const char *const *on; /* its first pods are made bound to these nodes, by rank */

    int min_size;    /* makes it elastic */
    int master_gpus; /* a PyTorchJob's, or NO_GPUS; as the workers' */
    int completions; /* a Job's; its size */
    int fails_after; /* it fails with this many lost pods: backoffLimit + 1. Never. */
    int failure_rules;
    bool ordered; /* dependsOn, or LeaderReady: the others are made once rank 0 runs */
    const char *required_level; /* as in "rack" */
    int segment_size;           /* each in one rack */
    int64_t run_time;           /* that it declares */
    bool movable;
    bool never_preempts;
    bool is_kueues;  /* by a label on its pods */
    bool names_gang; /* all its pods do, also a master without GPUs */
    int host_port;
    const char *avoids;      /* the workload that it shares no node with; may be itself */
    bool in_slice;           /* a role of the one slice, whose pods must share a rack */
    const char *base_gang;   /* of a PodGang, or its own name: their replica keeps to one rack */
    bool native;             /* a Job's pods are a gang by a native group of its size */
    bool native_rack;        /* which has that topology key */
    const char *volume_rack; /* it mounts its namespace's claim `data`, which keeps to this rack */
    enum unknown_rule unknown_rule;
    const char *pool;            /* the nodes' label that it selects */
    bool tolerates;              /* the taint `pool` */
    bool spreads;                /* over the racks, with a skew of 1 */
    const char *device_selector; /* CEL, which only the scheduler's `accepts` can enforce */
    const char *labels;          /* with the next, YAML for its pods; they have `app: NAME` too */
    const char *pod_spec;
    const char *metadata; /* YAML for the workload */

    int64_t runs_for;       /* each pod then succeeds; for ever */
    int64_t grace;          /* 30 s */
    int64_t stops_in;       /* once it is deleted; 1 s */
    int64_t claims_linger;  /* its devices stay allocated so long after a pod has ended */
    int64_t pace;           /* between its controller's creations and deletions */
    int64_t replaces_after; /* a lost pod */
    int64_t collects_after; /* a restart or a rollout begins, its other old pods are deleted */
};

struct sim_workload {
    struct workload_spec spec;
    size_t index;         /* among the world's */
    int64_t submitted_at; /* by the wall clock */
    int first_size;
    struct record *record;     /* NULL for bare pods */
    const cJSON *templates[2]; /* of rank 0, and of the others */
    struct slot {
        struct sim_pod *pod; /* the latest of this rank, or NULL */
        int made;
        int restarts;    /* its workload's, when the pod was made */
        int revision;    /* the same */
        bool dismissed;  /* by its controller, so it is no failure */
        bool killed;     /* the same, while it ran */
        bool evicted;    /* by topogate, which could have suspended it unharmed */
        int64_t lost_at; /* or 0 */
        bool succeeded;
    } * slots;
    int slot_count;
    int failures;
    int restarts; /* and rollouts */
    int64_t restarted_at;
    int revision;
    const char *needless_harm; /* what a stop did to it that another way would not have; or NULL */
    int64_t next_write;
    bool suspended_by_user;
    bool was_edited; /* so that its controller deleted pods */
    bool ended;      /* it has succeeded, failed or been deleted */
};

/* Its first pods are made at once, as far as its kind and its pace allow. */
#define SUBMIT(world, ...) world_submit((world), (struct workload_spec){__VA_ARGS__})
struct sim_workload *world_submit(struct world *world, struct workload_spec spec);

struct sim_workload *world_workload(struct world *world, const char *name);
/* The latest pod of that rank, which may have gone. */
struct sim_pod *world_member(struct world *world, const char *workload, int rank);
/* A Job, a ReplicaSet or a StatefulSet. */
void world_scale(struct world *world, const char *name, int size);
/* A LeaderWorkerSet gets a new template, for groups of this size. A Deployment keeps its size. */
void world_roll_out(struct world *world, const char *name, int size);
/* As its user does, who takes it over if topogate has suspended it. */
void world_suspend(struct world *world, const char *name, bool suspends);
/* A Job is deleted, and made again at once under its name. */
struct sim_workload *world_submit_again(struct world *world, const char *name);
/* Its pods terminate. */
void world_delete_workload(struct world *world, const char *name);

bool spec_is_kubeflows(const struct workload_spec *spec);
/* Whether its controller makes some pods only once another runs. */
bool workload_is_ordered(const struct sim_workload *workload);
bool workload_is_suspended(const struct sim_workload *workload);
/* Neither ended nor being deleted. Accepts NULL. */
bool pod_is_active(const struct sim_pod *pod);
void controllers_act(struct world *world);
