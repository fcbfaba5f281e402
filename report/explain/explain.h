/* `topogate explain`: why one gang waits, or how well it sits. */
#pragma once

#include "report/explain/blockers.h"

struct explanation {
    const struct cluster_status *cluster_status;
    const struct gang_status *status;
    struct decision decision;
    struct blockers blockers;
    struct victim_choice consolidation; /* whether or not the policy has it on */
    const char *server_reason; /* what the server last wrote on a member, if that differs */
};

/* Rewinds the status to the gang's turn in the queue. */
struct explanation explanation_of(struct cluster_status *cluster_status,
                                  struct gang_status *status);
cJSON *explanation_json(const struct explanation *explanation);
void explanation_write_text(FILE *out, const struct explanation *explanation);

/* "planned", "terminating", "victim" or "running". */
const char *blocker_state(const struct explanation *explanation, const struct blocker *blocker);
/*
 * Each once, in the order of the ranks: the nodes that moved work would leave, or those it would
 * get.
 */
struct strings move_nodes(struct arena *arena, const struct move *move, bool destination);
/* "bound", "planned", "proposed", "pending" or "expected". */
const char *member_state(const struct gang_status *status, size_t member);
/* The widest level between a member and the rank before it, or NULL if they share a node. */
const char *member_hop(const struct topology *topology, const struct gang *gang, size_t member);
