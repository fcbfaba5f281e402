/* Whether a pod takes any part of a GPU, counted by the policy or not. */
#pragma once

#include "planner/cache/cache.h"

/* Whole, a MIG slice or a share; by a resource or a claim. A claim that is not known may be one. */
bool pod_may_use_a_gpu(const struct planner_cache *cache, struct arena *arena,
                       const struct pod *pod);
