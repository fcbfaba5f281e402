/* From a gang's bindings until its pods run: more stages of the step in cycle.h. */
#pragma once

#include "planner/lifecycle/cycle.h"
#include "planner/status/start.h"

/* starts.c */

/*
 * The keys of the gangs that are late to start, which so belong in the step though they are whole.
 * It walks all gangs only at `*walk_at`, which it sets. `news` brings that forward.
 */
struct strings starts_find_late(struct cycle *cycle, int64_t *walk_at, bool news);
/* The Event and the metric. */
void starts_report(struct cycle *cycle, struct gang_cycle *entry);
/* Replaces overdue members, or gives their gang's room to work that waits. Gives whether it did. */
bool starts_repair(struct cycle *cycle, const struct queue_result *queue);

/* failed_starts.c: what the ledger remembers of a workload's starts, as an order that stops none.
 */

/* For the record's latest departure, if that pod has ended without having started. */
void failed_start_note(struct gang_record *record, const struct planner_cache *cache,
                       const struct pod *pod);
/* `bound` is the first of its pods that are stopped, by which a repeat is known. */
void failed_starts_note_rollback(struct cycle *cycle, const struct gang *gang,
                                 const struct pod *bound);
/* Before the gangs open: gives each the nodes that it avoids, and its rest. */
void failed_starts_open(struct cycle *cycle);
/* A copy, which is blank if nothing is remembered. */
struct stop_order failed_starts_of(const struct cycle *cycle, const struct gang *gang);
/* Makes the node the latest that the workload avoids. */
void failed_starts_avoid(struct arena *arena, struct stop_order *memory, const char *node);

/* dead_nodes.c: fails the terminating pods of Jobs that no kubelet will end. */
void dead_nodes_fail_pods(struct cycle *cycle);

/* stop.c: stores it in place of the one with the same cause and workload, if there is room. */
void stops_remember(struct cycle *cycle, struct stop_order order);

/* moves.c */

/* Whether it would come back unharmed, and nothing protects its pods or is stopping them. */
bool may_restart(struct cycle *cycle, const struct gang *gang);
/* A move with no placement keeps no room. Gives true. */
bool order_move(struct cycle *cycle, struct move move, const char *cause);
