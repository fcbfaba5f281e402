/* The members that an elastic gang can give up, and run on. Leaving pods count as gone. */
#pragma once

#include "planner/gang/gang.h"
#include "planner/reservations/reservations.h"

/*
 * By member, or NULL if there is none: the highest ranks, in whole units. The gang has its minimum
 * without any or all of those units.
 */
const bool *gang_surplus(struct arena *arena, const struct reservations *table,
                         const struct gang *gang);

/* Whether the gang, which may be NULL, has its minimum without these pods. */
bool gang_runs_on_without(struct arena *arena, const struct reservations *table,
                          const struct gang *gang, const struct pod *const *pods, size_t count);
