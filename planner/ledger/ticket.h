/*
 * The value of topogate.io/plan: one assignment of a committed plan, signed for one pod. It lets a
 * replica whose copy of the ledger is behind answer from the pod in the request.
 *
 *     VERSION:ISSUED:NODE:SIGNATURE:TOUCHES
 *
 * TOUCHES is not signed. It only changes the annotation, which wakes the scheduler.
 */
#pragma once

#include "planner/ledger/ledger.h"
#include "planner/signature.h"

/* All that comes before TOUCHES. */
const char *ticket_print(struct arena *arena, const struct ticket_key *key,
                         const struct assignment *assignment);
/*
 * Fills the assignment's pod, node and issue if `ticket` was signed for this pod. `ticket` may be
 * NULL.
 */
bool ticket_verify(struct arena *arena, const struct ticket_key *key, const char *ticket,
                   const char *pod_uid, struct assignment *assignment);
