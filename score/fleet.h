/* The topology tree. It depends on nodes and the policy alone, not on what runs. */
#pragma once

#include "cluster/cluster.h"
#include "policy/policy.h"

struct fleet;

/* Borrows the hosts and the policy. */
struct fleet *fleet_new(struct cluster *cluster, const struct policy *policy);
void fleet_free(struct fleet *fleet);

/* The domains touched at each of the policy's levels, widest first, then the nodes. */
struct span {
    int at[MAX_LEVELS + 1];
};

struct span fleet_span(const struct fleet *fleet, struct host *const *hosts, size_t count);
int span_compare(const struct span *a, const struct span *b);
/* As in "1 block, 2 racks, 16 nodes". */
const char *span_describe(struct arena *arena, const struct fleet *fleet, const struct span *span);
