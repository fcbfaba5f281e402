/* The cache that a command decides from. */
#pragma once

#include "cmd/common/source.h"
#include "planner/cache/cache.h"

/*
 * Reads the policy, then the kinds that placement needs and `more`, and closes the source. NULL on
 * an error.
 */
struct planner_cache *cache_load(const struct strings *policy_paths, struct source *source,
                                 struct kinds more, struct error *error);
/*
 * Gives the cache, which may be NULL; but frees it and fails if it is of --cluster files without a
 * Node, as they are likely a failed export.
 */
struct planner_cache *cache_needing_nodes(struct planner_cache *cache, const struct source *source,
                                          struct error *error);
/* Both, with no more kinds. */
struct planner_cache *cache_load_with_nodes(const struct strings *policy_paths,
                                            struct source *source, struct error *error);
