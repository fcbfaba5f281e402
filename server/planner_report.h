/* What the planner did, as log lines and metrics. */
#pragma once

#include "life/actions.h"

/* `actions` is NULL on a replica that does not lead. */
void report_pass(const struct actions *actions, double seconds);
void report_commit(bool stored);
