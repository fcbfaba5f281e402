/* Stands in for the controllers: makes the pods that a workload's manifest would lead to. */
#pragma once

#include "planner/cache/cache.h"

/* Holds what was made, so it must outlive the cache. Zeroed, it is ready to use. */
struct manifests {
    struct arena arena;
    unsigned count;
    struct strings succeeded; /* keys of the gangs that end before their JobSet's next starts */
};

/*
 * Adds a manifest as its controller would: the object and, for a workload, the pods that it would
 * create. Objects of other kinds are skipped. Appends the keys of new gangs to `keys`.
 */
bool manifests_add(struct manifests *manifests, struct planner_cache *cache, struct arena *arena,
                   const cJSON *json, const char *file, struct strings *keys, struct error *error);

/* Whether the object is a workload whose pods manifests_add can make. */
bool manifests_make_pods_of(const struct policy *policy, const cJSON *json);

/* NULL unless the object is a workload, or a group. */
const struct kind *workload_kind_of(const struct workload_table *table, const cJSON *json);
/* NULL for a workload that makes no gang by itself. */
const struct workload_row *row_of_pods(const struct workload_table *table, const struct kind *kind);
