/* What to tell those who cannot change a pod: a node agent's, or one with an injected sidecar. */
#pragma once

#include "admit/evaluate.h"

/* Adds the exception that would lift them to each gate's last violation, of those from `first` on.
 */
void add_ways_out(const struct evaluation *evaluation, const struct manifest *manifest,
                  const struct admitted_pod *pod, struct violations *violations, size_t first);
