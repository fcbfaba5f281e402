/*
 * The Eviction API judges one pod at a time, so it would let the first of a set go and refuse the
 * second. This judges the set.
 */
#pragma once

#include "planner/status/actions.h"

struct pdb {
    struct selector selector;
    int64_t allowed; /* disruptions */
    int64_t healthy, desired;
    bool always_allows_unready;
};

struct pdbs {
    struct pdb *items;
    size_t count;
};

/* Adds to `refused` the UIDs of the victims in this namespace that its budgets have no room for. */
void pdbs_refuse(struct arena *arena, const struct pdbs *pdbs, const char *namespace,
                 const struct eviction *eviction, struct strings *refused);
