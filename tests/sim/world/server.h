/* One process of topogate, driven as server/planner/loop.c drives it, and the Lease between two. */
#pragma once

#include "planner/step/replica.h"
#include "tests/sim/world/dispatcher.h"
#include "tests/sim/world/watches.h"

enum call_fate {
    CALL_SUCCEEDS,
    CALL_FAILS,
    CALL_LOSES_ITS_REPLY, /* it is stored, and the replica takes it for failed */
};

struct server {
    int index;
    bool running;
    int64_t restarts_at;
    int64_t steps_down_at; /* 0 unless it is deposed and does not know yet */
    struct replica replica;
    struct recent_guesses guesses;
    struct watch watches[WATCHES];
    struct pending_writes outbox;

    enum call_fate next_commit; /* a scene may set these two, each for one time */
    bool drops_next_writes;

    bool changed; /* a round is called for */
    int64_t wake_at;
    int64_t rests_until;
    enum {
        ROUND_NONE,
        ROUND_CALLING,
        ROUND_REPLYING
    } phase;
    int64_t phase_ends_at;
    struct round round;
    struct secret_reply reply;
    int64_t steps; /* that it has decided */
};

struct lease {
    struct server *holder;
    int64_t expires_at; /* 0 while its holder runs */
};

/* It loses its memory and its unsent writes. If it led, the Lease expires after `lease_left`. */
void world_crash(struct world *world, struct server *server, int64_t down_for, int64_t lease_left);
/* The other replica leads at once, and the old leader acts as one for so much longer. */
void world_change_leader(struct world *world, int64_t unaware_for);

/* With catching up, as the route does it. `args` needs its arena, pod and nodes. */
struct filtered server_filter(struct world *world, struct server *server,
                              struct extender_args *args);
/* Fills in the rest of `args`, for a route that is then called directly. */
void server_view(struct world *world, struct server *server, struct extender_args *args);
struct instant server_now(const struct world *world, const struct server *server);
/* The `preferred` replica, which may be NULL, or else any that runs. NULL if none does. */
struct server *server_answering(struct world *world, struct server *preferred);
/* Whether /mutate puts this member behind the scheduling gate. */
bool server_gates(struct world *world, const cJSON *pod);

/* As world_step, for any replica that takes itself for the leader. */
const struct actions *server_step(struct world *world, struct server *server);

void server_start(struct world *world, struct server *server);
void server_stop(struct server *server);
void server_act(struct world *world, struct server *server);
void lease_give(struct world *world, struct server *server, int64_t unaware_for);
void lease_act(struct world *world);
