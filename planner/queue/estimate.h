/* When each waiting gang will start, if all work runs for as long as it says and no more comes. */
#pragma once

#include "planner/queue/queue.h"

/*
 * Sets `estimated_start` for the waiting gangs, until the first `count` in the queue have theirs.
 * It costs about one placement for each, so queue_run does not call it. The cache and the
 * reservations must be as queue_run left them.
 */
void estimate_starts(const struct queue_result *result, size_t count);
