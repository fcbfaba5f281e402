/*
 * When a gang joined the queue. Work that is stopped gets new pods, so the server notes the time on
 * its workload, as "TIME SIGNATURE" in topogate.io/queued-since.
 */
#pragma once

#include "cluster/objects/workload.h"
#include "planner/gang/gang.h"
#include "planner/gang/membership.h"
#include "planner/signature.h"

const char *queued_since_note(struct arena *arena, const struct ticket_key *key,
                              const struct workload *workload, int64_t time);

/* Whether its note looks signed, but was not signed for this workload with this key. */
bool queued_since_is_false(struct arena *arena, const struct ticket_key *key,
                           const struct workload *workload);

/*
 * Sets `created` to when the gang's minimum existed. The commands have no key, and take a note that
 * looks signed for true where the server removes the false ones.
 */
void gang_date(struct gang *gang, const struct membership_context *context,
               const struct ticket_key *key);

bool server_removes_false_notes(const struct placement_policy *policy);
