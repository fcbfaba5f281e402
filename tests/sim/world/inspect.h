/*
 * What a scene asserts on. A gang goes by its name, and lists of names have spaces between them.
 * The text lasts as long as the world.
 */
#pragma once

#include "tests/sim/world/server.h"

/* As the API server has it. */
const struct ledger *world_ledger(const struct world *world);
/* Both give NULL if there is none. A starved lone pod goes by its own name. */
const struct plan *world_plan(const struct world *world, const char *gang);
const struct gang_claim *world_claim(const struct world *world, const char *gang);

/* Sorted nodes: planned for its pods, held for its pods to come, and claimed. */
const char *world_planned(struct world *world, const char *gang);
const char *world_held(struct world *world, const char *gang);
const char *world_claimed(struct world *world, const char *gang);

/* Where the pods of a submitted workload run, by rank, and how many do. */
const char *world_nodes_of(struct world *world, const char *workload);
int world_running(struct world *world, const char *workload);

/* All that topogate has stopped so far, as in "suspend Job a, evict b-0". */
const char *world_stopped(struct world *world);
/* The same for what the latest step decided, whether or not it was done. */
const char *world_stopping(struct world *world);

/* A replica's answer when it is offered every node, and the nodes that the leader passes. */
struct filtered world_filter(struct world *world, struct server *server, const char *pod);
const char *world_passing(struct world *world, const char *pod);

const char *world_annotation(struct world *world, const char *pod, const char *key); /* or NULL */
/* Of the Events with this reason, about the object of this name or, for NULL, about any. */
int world_event_count(const struct world *world, const char *reason, const char *about);
const char *world_last_event(const struct world *world, const char *reason,
                             const char *about); /* its message, or NULL */

/* Whether the key, as the ledger has it, is that of the gang of this name. */
bool key_names(const char *key, const char *gang);
const char *ledger_summary(struct arena *arena, const struct ledger *ledger);
