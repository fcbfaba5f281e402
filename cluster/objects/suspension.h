/* Whether a workload can be suspended, whether it is, and what topogate has noted on it. */
#pragma once

#include "cluster/objects/pod.h"
#include "cluster/objects/stop_harm.h"
#include "cluster/objects/store.h"

struct workload;

struct suspension {
    struct owner controller;
    struct stop_harm harm;
    int64_t spare_failures; /* that a Job can still count; else 0 */
    bool owned;             /* by a controller that would undo a suspension */
    bool suspended;         /* by its spec */
    bool acknowledged;      /* by its status */
    bool foreign;           /* Kueue manages it */
    bool movable;
    int64_t generation;

    /* From topogate.io/suspended: the gang that topogate suspended it for, or NULL. */
    const char *gang;
    int64_t suspended_at;
    int64_t suspended_generation;

    /* From topogate.io/queued-since, which is worth only what its signature is. */
    int64_t queued_since;
    const char *signature; /* or NULL */
};

#define CAUSE_CONSOLIDATION "consolidation"

/* These two are watched only to be suspended. */
extern const struct kind outer_train_job_kind;
extern const struct kind outer_ray_job_kind;

/* A PyTorchJob, an MPIJob or one of their siblings. */
bool is_kubeflow_job(const struct kind *kind);

/* The path of the kind's boolean, as in "spec.suspend", or NULL. */
const char *suspension_field(const struct kind *kind);
/* The kinds that have one. The list ends with NULL. */
extern const struct kind *const suspendable_kinds[];

bool workload_is_kueues(const cJSON *json);

/* Of the reader's root. Nothing here fails the object. */
struct suspension suspension_read(struct reader *reader, const struct kind *kind);

/* The values of topogate.io/suspended and topogate.io/moved. */
const char *suspension_mark(struct arena *arena, int64_t time, int64_t generation,
                            const char *gang);
const char *suspension_move_note(struct arena *arena, int64_t time, const char *cause);

/*
 * The workload through which the pod would be suspended: its `own`, which may be NULL, or else its
 * Job; or the TrainJob or RayJob that made that. NULL if none is of such a kind.
 */
const struct workload *workload_to_suspend(const struct store *store, const struct workload *own,
                                           const struct pod *pod);
