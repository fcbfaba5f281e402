/* Reads the nodes into a snapshot: a shape's slots, and the capacities. */
#pragma once

#include "planner/cache/snapshot.h"

void snapshot_fill(struct snapshot *snapshot, struct pod_signature *signature);
/* Again for one node, for this signature and all after it in the list. */
void snapshot_recount(struct snapshot *snapshot, struct pod_signature *signature, int position);
