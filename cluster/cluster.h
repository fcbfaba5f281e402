/* The state that nodes and pods add up to, kept current change by change. The caller locks. */
#pragma once

#include "cluster/node.h"
#include "cluster/pod.h"
#include "cluster/store.h"

/* A node's name and what runs there. Its address holds until the next change is applied. */
struct host {
    const char *name;
    const struct node *node; /* NULL while pods are bound to a node that does not exist */
    const struct pod **pods; /* bound and not finished; terminating ones too */
    size_t pod_count;
    int position; /* in the order of the topology tree; fleet_new sets it */

    /* The key of the starved gang that gets this node as it drains, or NULL. Borrowed. */
    const char *claimed_by;
    int32_t claim_priority;
};

struct cluster;

const struct store *cluster_store(const struct cluster *cluster);
struct host *cluster_host(const struct cluster *cluster, const char *name); /* NULL if unknown */

/* Planned room counts as used. `demand` is not kept. */
void cluster_reserve(struct cluster *cluster, struct host *host, const struct resources *demand);
void cluster_unreserve(struct cluster *cluster, struct host *host, const struct resources *demand);
void cluster_clear_reservations(struct cluster *cluster);

enum load {
    LOAD_PLANNED,  /* bound pods and planned room */
    LOAD_BOUND,    /* bound pods only: what the scheduler sees */
    LOAD_RESIDENT, /* DaemonSet and static pods only: for a gang's ideal */
};

int64_t host_free(const struct host *host, uint64_t resource, enum load load);
/* How many more pods of this demand fit. */
int host_slots(const struct host *host, const struct resources *demand, enum load load);
