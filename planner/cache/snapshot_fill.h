/* Reads the nodes into a snapshot: a shape's slots, and the capacities. */
#pragma once

#include "planner/cache/snapshot.h"

void snapshot_fill(struct snapshot *snapshot, struct pod_signature *signature);
/* Again for one node, on which room has been reserved since. */
void snapshot_refill_node(struct snapshot *snapshot, int position);
/* Again for one node of a fork, if it differs from the real one. */
void snapshot_recount(struct snapshot *fork, struct pod_signature *signature, int position);
