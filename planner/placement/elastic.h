/* How much of an elastic gang to place. */
#pragma once

#include "planner/placement/attempt.h"

/*
 * A gang of the members that have a node, and as many more as fit now, the lowest ranks of each
 * role first. If that is below its minimum, a gang of the minimum, which will then wait as any
 * does.
 */
struct gang *elastic_part(struct snapshot *snapshot, const struct place_request *request);

/* Gives the whole gang's members the nodes that their part was given. */
void elastic_adopt(struct gang *gang, const struct gang *part);

/* For a gang that runs, or is planned, with fewer members than it has pods. */
const char *elastic_reason(struct arena *arena, const struct gang *gang);
