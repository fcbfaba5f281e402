/* The order of the queue. */
#pragma once

#include "planner/queue/queue.h"

/* Sorts decisions that have their gangs and run times, and gives them their positions. */
void order_queue(struct decision *decisions, size_t count, const struct placement_policy *policy,
                 int64_t now);
