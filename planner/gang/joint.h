/* Variants of a gang that placement is asked about. Each lives in the arena. */
#pragma once

#include "planner/gang/gang.h"
#include "planner/gang/membership.h"

#include "cluster/cluster.h"

/* Another gang that must be in the same domain. */
struct peer {
    const struct gang *gang;
    bool needed;       /* neither starts unless both fit; else it is given room if there is any */
    size_t first, end; /* gang_with_peers sets where its members are, if any */
};

struct peers {
    struct peer *items;
    size_t count;
};

/*
 * An elastic gang of its own members, and after them its peers' as placeholders. Of a peer that
 * runs, it has one bound member. `label` is the domain's, or NULL if their affinity says it.
 */
struct gang *gang_with_peers(const struct membership_context *context,
                             const struct cluster *cluster, const struct gang *gang,
                             struct peers *peers, const char *label);

/* The name of the base PodGang of a Grove pod's replica, or NULL. */
const char *grove_base_gang(const struct pod *pod);

/* With each replica of several hosts in one domain of the level; NULL if it has no such replica. */
struct gang *gang_with_whole_replicas(struct arena *arena, const struct gang *gang, int level);
