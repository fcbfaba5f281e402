/* A replica's watches. Each reads the API server's log at its own pace. */
#pragma once

#include "tests/sim/world/api.h"

struct server;

enum watched {
    WATCHED_PODS,
    WATCHED_NODES,
    WATCHED_SECRET,
    WATCHED_DEVICES,
    WATCHED_WORKLOADS, /* and all other kinds */
    WATCHES
};

struct watch {
    size_t seen;
    int64_t lag;
    int64_t stalled_until; /* NEVER, until it is set back */
    bool must_list;        /* it skips what it has missed, and lists again */
};

/* Delivers the next change, if that is due by the time. Gives whether there was one. */
bool watch_deliver_one(struct world *world, struct server *server, enum watched which, int64_t by);
void watches_deliver(struct world *world, struct server *server, int64_t by);
/* Whether the replica has seen all that there is. */
bool watches_are_current(struct world *world, struct server *server);
