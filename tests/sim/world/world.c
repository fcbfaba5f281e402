#include "tests/sim/world/world.h"

#include "tests/sim/world/devices.h"

#include <stdlib.h>

#define BOOTED_FOR (10 * HOUR)
#define FIRST_WALL_TIME (500000 * HOUR)

struct world *world_open_spec(const char *spec)
{
    struct world *world = xcalloc(1, sizeof *world);
    world->policy = test_policy(spec);
    world->now = BOOTED_FOR;
    world->wall_offset = FIRST_WALL_TIME - BOOTED_FOR;
    world->story = getenv("SIM_STORY") ? stderr : NULL;
    world->api.kinds = kinds_to_watch(&world->arena, world->policy);
    kinds_add(&world->arena, &world->api.kinds, &ledger_secret_kind);
    for (int i = 0; i < SERVERS; i++) {
        world->servers[i].index = i;
        server_start(world, &world->servers[i]);
    }
    lease_give(world, &world->servers[0], 0);
    world_step(world, 0);
    return world;
}

struct world *world_open(const char *placement)
{
    char *spec = xasprintf("placement: {%s}", placement);
    struct world *world = world_open_spec(spec);
    free(spec);
    return world;
}

void world_close(struct world *world)
{
    for (int i = 0; i < SERVERS; i++)
        server_stop(&world->servers[i]);
    api_close(&world->api);
    policy_release(world->policy);
    arena_free(&world->actions_arena);
    arena_free(&world->arena);
    free(world);
}

void world_set_placement(struct world *world, const char *placement)
{
    world_set_spec(world, TEXT(world, "placement: {%s}", placement));
}

void world_set_spec(struct world *world, const char *spec)
{
    policy_release(world->policy);
    world->policy = test_policy(spec);
    for (struct server *server = world->servers; server < world->servers + SERVERS; server++) {
        if (server->running)
            replica_set_policy(&server->replica, world->policy);
        server->changed = true;
    }
}

bool world_await(struct world *world, int64_t time)
{
    if (time > world->now && time < world->next_wake)
        world->next_wake = time;
    return time <= world->now;
}

static void everybody_acts(struct world *world)
{
    api_forget_the_gone(&world->api);
    lease_act(world);
    if (!world->kubelets_paused)
        kubelets_act(world);
    if (!world->controllers_paused) {
        controllers_act(world);
        devices_release(world);
        autoscaler_act(world);
    }
    for (int i = 0; i < SERVERS; i++)
        server_act(world, &world->servers[i]);
    if (!world->scheduler.paused)
        scheduler_act(world);
}

void world_run(struct world *world, int64_t duration)
{
    int64_t end = world->now + duration;
    for (;;) {
        size_t changes = world->api.change_count;
        world->next_wake = end;
        everybody_acts(world);
        if (changes != world->api.change_count)
            continue;
        if (world->now == end)
            return;
        world->now = world->next_wake;
    }
}

const struct actions *world_step(struct world *world, int64_t after)
{
    world->now += after;
    return server_step(world, world->lease.holder);
}

int64_t world_wall(const struct world *world)
{
    return world->now + world->wall_offset;
}

const char *world_stamp(struct world *world, int64_t after)
{
    int64_t time = world_wall(world) + after;
    return arena_strdup(&world->arena, time_format(time - time % SECOND).text);
}

int64_t world_draw(struct world *world, int64_t below)
{
    return below > 1 ? (int64_t)(erand48(world->dice) * (double)below) : 0;
}

bool world_chance(struct world *world, int percent)
{
    return percent && world_draw(world, 100) < percent;
}

void world_tell(struct world *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(world->story, "%9.3f  ", (double)(world->now - BOOTED_FOR) / SECOND);
    vfprintf(world->story, format, arguments);
    fputc('\n', world->story);
    va_end(arguments);
}
