/* Finds a workload that no way of stopping would spare. */
#pragma once

#include "policy/placement.h"

/* What to tell the author of `template`, which is in `document`; or NULL. */
const char *stop_warning(struct arena *arena, const struct placement_policy *policy,
                         const cJSON *document, const cJSON *template);
