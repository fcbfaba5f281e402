/* What a step's actions do at the API server, as server/planner/dispatcher.c sends them. */
#pragma once

#include "planner/status/actions.h"
#include "tests/sim/world/api.h"

struct server;

struct pending_writes {
    struct letter *items;
    size_t count;
};

/* A disruption budget: of the pods with this `app` label, so many may be terminating at once. */
struct budget {
    const char *app;
    int most_terminating;
};

/* Replaces an earlier one for that label. */
void world_set_budget(struct world *world, const char *app, int most_terminating);

void dispatcher_queue(struct world *world, struct server *server, const struct actions *actions);
/* Sends what is due, or with `all` everything, and without faults. */
void dispatcher_act(struct world *world, struct server *server, bool all);

/* Adds what it stops, as in "suspend Job a" and "evict b-0". */
void eviction_describe(struct arena *arena, const struct eviction *eviction, struct strings *said);
