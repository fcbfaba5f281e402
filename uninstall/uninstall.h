/* Gives the work that waits for a removed topogate back to the cluster's own scheduler. */
#pragma once

#include "cluster/objects/store.h"
#include "kube/client/client.h"

struct uninstall {
    struct arena *arena;
    struct kube *kube;
    const char *namespace;     /* where topogate was */
    struct strings schedulers; /* the names of the second scheduler */
    int64_t deadline;          /* on clock_monotonic */
    bool only_resume;          /* topogate stays, but may no longer resume what it suspended */

    size_t ungated;
    size_t replaced;
    size_t resumed;
    struct strings left; /* what still waits for topogate, and why */
    struct strings lost; /* the manifests of pods that were deleted and could not be made again */
    struct strings tied; /* workloads whose own template names the second scheduler */
};

/* False if topogate is still installed, or if the cluster cannot be read. */
bool uninstall_run(struct uninstall *uninstall, struct error *error);

/* The rest is for this folder. */

struct left_pod {
    struct object object;
    const char *controller; /* its UID, or NULL */
    bool gated;
    bool replaceable; /* its controller would make another */
    const char *copy; /* if it waits for the second scheduler: itself, for the default one */
};

struct left_workload {
    struct object object;
    bool marked; /* by topogate, as suspended */
    bool tied;
};

/* Readers for kinds whose context is the second scheduler's names. */
void left_pod_read(struct reader *reader, const cJSON *json, struct object *object);
void left_workload_read(struct reader *reader, const cJSON *json, struct object *object);

/* Each acts on the objects of one listing, and returns how many of them needed it. */
size_t give_back_pods(struct uninstall *uninstall, const struct store *store,
                      const struct kind *pods);
size_t give_back_workloads(struct uninstall *uninstall, const struct store *store,
                           const struct kind *workloads, const struct kind *suspendable,
                           const struct kind *pods);

enum {
    UNINSTALL_PAUSE = 1000,
    UNINSTALL_NOT_FOUND = 404,
};

void uninstall_leave(struct uninstall *uninstall, const struct object *object, const char *why);
/* False once the deadline has passed. */
bool uninstall_pause(const struct uninstall *uninstall);
