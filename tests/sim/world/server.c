#include "tests/sim/world/secret.h"
#include "tests/sim/world/world.h"

#include <sys/param.h>

#define REST 10
#define LONGEST_CATCH_UP SECOND
/* Each process has a monotonic clock of its own. */
#define BOOTED_APART (7 * HOUR)

struct instant server_now(const struct world *world, const struct server *server)
{
    return (struct instant){world_wall(world), world->now + server->index * BOOTED_APART};
}

void server_start(struct world *world, struct server *server)
{
    *server = (struct server){.index = server->index, .running = true, .wake_at = NEVER};
    replica_open(&server->replica, world->policy, true);
    for (enum watched which = 0; which < WATCHES; which++)
        server->watches[which].must_list = true;
}

void server_stop(struct server *server)
{
    if (!server->running)
        return;
    if (server->phase == ROUND_REPLYING && server->reply.secret)
        object_release(&server->reply.secret->object);
    if (server->phase != ROUND_NONE)
        round_free(&server->round);
    replica_close(&server->replica);
    server->running = false;
}

void world_crash(struct world *world, struct server *server, int64_t down_for, int64_t lease_left)
{
    TELL(world, "replica %d crashes", server->index);
    server_stop(server);
    server->restarts_at = down_for == NEVER ? NEVER : world->now + down_for;
    if (world->lease.holder == server && !world->lease.expires_at)
        world->lease.expires_at = world->now + lease_left;
    if (!down_for)
        server_start(world, server);
    lease_act(world);
}

static void set_elected(struct server *server, bool elected)
{
    replica_set_elected(&server->replica, elected);
    server->changed = true;
    server->steps_down_at = 0;
    if (!elected)
        server->outbox.count = 0;
}

void lease_give(struct world *world, struct server *server, int64_t unaware_for)
{
    struct server *old = world->lease.holder;
    TELL(world, "replica %d leads", server->index);
    if (old && old->running && unaware_for)
        old->steps_down_at = world->now + unaware_for;
    else if (old && old->running)
        set_elected(old, false);
    world->lease = (struct lease){server, 0};
    set_elected(server, true);
}

static struct server *other_than(struct world *world, const struct server *server)
{
    return &world->servers[(server->index + 1) % SERVERS];
}

void world_change_leader(struct world *world, int64_t unaware_for)
{
    struct server *next = other_than(world, world->lease.holder);
    if (next->running)
        lease_give(world, next, unaware_for);
}

struct server *server_answering(struct world *world, struct server *preferred)
{
    struct server *server = preferred ? preferred : &world->servers[world_draw(world, SERVERS)];
    server = server->running ? server : other_than(world, server);
    return server->running ? server : NULL;
}

void lease_act(struct world *world)
{
    if (!world->lease.expires_at || !world_await(world, world->lease.expires_at))
        return;
    struct server *next = server_answering(world, other_than(world, world->lease.holder));
    if (next)
        lease_give(world, next, 0);
}

static void begin_round(struct world *world, struct server *server)
{
    struct round *round = &server->round;
    server->changed = false;
    round_begin(&server->replica, round, server_now(world, server));
    if (round->next.task == LEADER_RECONCILE)
        RUN_HOOKS(world, deciding, server, round);
    round_decide(&server->replica, round);
    server->steps += round->step != NULL;
    if (round->step)
        RUN_HOOKS(world, decided, server, round);
    round_propose(&server->replica, round);
    server->reply = (struct secret_reply){0};
    server->phase = round->call == SECRET_NO_CALL ? ROUND_REPLYING : ROUND_CALLING;
    server->phase_ends_at = world->now;
    if (server->phase == ROUND_CALLING)
        server->phase_ends_at += 1 + world_draw(world, world->faults.write_delay);
}

static enum call_fate draw_fate(struct world *world, struct server *server)
{
    enum call_fate fate = server->round.step ? server->next_commit : CALL_SUCCEEDS;
    if (server->round.step)
        server->next_commit = CALL_SUCCEEDS;
    return fate != CALL_SUCCEEDS                                     ? fate
           : world_chance(world, world->faults.failed_write_percent) ? CALL_FAILS
           : world_chance(world, world->faults.lost_reply_percent)   ? CALL_LOSES_ITS_REPLY
                                                                     : CALL_SUCCEEDS;
}

static void make_call(struct world *world, struct server *server)
{
    const struct round *round = &server->round;
    enum call_fate fate = draw_fate(world, server);
    const struct ledger_secret *secret = fate == CALL_FAILS ? NULL : secret_call(world, round);
    if (round->call == SECRET_COMMIT && round->step)
        TELL(world, "replica %d %s: %s", server->index,
             !secret                 ? "fails to commit"
             : fate == CALL_SUCCEEDS ? "commits"
                                     : "commits, and hears no reply",
             ledger_summary(&world->arena, &round->ledger));
    if (secret && fate == CALL_LOSES_ITS_REPLY)
        object_release(&secret->object);
    else
        server->reply.secret = secret;
    server->phase = ROUND_REPLYING;
    server->phase_ends_at = world->now + world_draw(world, world->faults.write_delay);
}

/* Gives the actions of a step that was accepted, or NULL. */
static const struct actions *end_round(struct world *world, struct server *server)
{
    struct round *round = &server->round;
    struct instant now = server_now(world, server);
    round_end(&server->replica, round, server->reply, now);
    server->phase = ROUND_NONE;
    server->rests_until = world->now + REST;
    server->wake_at = round->wake_at == NEVER ? NEVER : round->wake_at - now.monotonic + world->now;
    if (round->actions) {
        if (server->replica.leader.elected && !server->drops_next_writes)
            dispatcher_queue(world, server, round->actions);
        server->drops_next_writes = false;
        arena_free(&world->actions_arena);
        world->actions_arena = round->arena;
        world->actions = round->actions;
        round->arena = (struct arena){0};
    }
    const struct actions *actions = round->actions;
    round_free(round);
    return actions;
}

void server_act(struct world *world, struct server *server)
{
    if (!server->running && !world_await(world, server->restarts_at))
        return;
    if (!server->running) {
        server_start(world, server);
        lease_act(world);
    }
    if (server->steps_down_at && world_await(world, server->steps_down_at))
        set_elected(server, false);
    watches_deliver(world, server, world->now);
    dispatcher_act(world, server, false);
    for (;;) {
        int64_t next_round = MAX(server->rests_until, server->changed ? 0 : server->wake_at);
        if (!world_await(world, server->phase == ROUND_NONE ? next_round : server->phase_ends_at))
            break;
        if (server->phase == ROUND_NONE)
            begin_round(world, server);
        else if (server->phase == ROUND_CALLING)
            make_call(world, server);
        else
            end_round(world, server);
    }
    dispatcher_act(world, server, false);
}

static const struct actions *finish_round(struct world *world, struct server *server)
{
    if (server->phase == ROUND_CALLING)
        make_call(world, server);
    return server->phase == ROUND_REPLYING ? end_round(world, server) : NULL;
}

static void all_catch_up(struct world *world)
{
    for (struct server *server = world->servers; server < world->servers + SERVERS; server++)
        if (server->running)
            watches_deliver(world, server, world->now);
}

const struct actions *server_step(struct world *world, struct server *server)
{
    enum {
        MOST_ROUNDS = 8
    };
    finish_round(world, server);
    const struct actions *actions = NULL;
    int64_t steps = server->steps;
    for (int rounds = 0; rounds < MOST_ROUNDS && steps == server->steps; rounds++) {
        all_catch_up(world);
        begin_round(world, server);
        bool waits = server->round.next.task == LEADER_WAIT;
        actions = finish_round(world, server);
        if (waits && server->wake_at != NEVER)
            world->now = server->wake_at;
    }
    dispatcher_act(world, server, true);
    all_catch_up(world);
    return actions;
}

void server_view(struct world *world, struct server *server, struct extender_args *args)
{
    replica_view(&server->replica, server_now(world, server), args);
    if (replica_note_scheduler(&server->replica, args->pod->scheduler_name))
        server->changed = true;
}

/* A replica that waits gets just as far as it must, and the clock stands still meanwhile. */
struct filtered server_filter(struct world *world, struct server *server,
                              struct extender_args *args)
{
    int64_t by = world->now + LONGEST_CATCH_UP;
    do
        server_view(world, server, args);
    while (!extender_is_current(args) && (watch_deliver_one(world, server, WATCHED_PODS, by) ||
                                          watch_deliver_one(world, server, WATCHED_SECRET, by)));
    if (server->changed)
        world_await(world, MAX(server->rests_until, world->now + 1));
    struct filtered filtered = extender_filter(args);
    RUN_HOOKS(world, filtered, args, &filtered);
    return filtered;
}

bool server_gates(struct world *world, const cJSON *pod)
{
    const struct placement_policy *placement = &world->policy->placement;
    if (placement->shadow || placement->scheduling_gate != GATE_AUTO)
        return !placement->shadow && placement->scheduling_gate == GATE_ALL;
    struct server *server = server_answering(world, NULL);
    if (!server)
        return false;
    struct arena arena = {0};
    struct error error;
    struct reader reader = {.root = pod, .arena = &arena, .error = &error};
    struct extender_args args = {.arena = &arena, .pod = pod_read_template(&reader, pod, "ns")};
    replica_view(&server->replica, server_now(world, server), &args);
    bool waits = auto_gate_wanted(&args, &server->guesses, args.now.monotonic);
    arena_free(&arena);
    return waits;
}
