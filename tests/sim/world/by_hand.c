#include "tests/sim/world/by_hand.h"

struct world *world_open_fleet(const char *placement, int racks, int nodes)
{
    struct world *world = world_open(placement);
    FLEET(world, .racks = racks, .nodes = nodes);
    return world;
}

struct sim_workload *world_submit_aged(struct world *world, int64_t age, struct workload_spec spec)
{
    world->wall_offset -= age;
    struct sim_workload *workload = world_submit(world, spec);
    world->wall_offset += age;
    return workload;
}

void world_unset(struct world *world, struct record *record, const char *const *path)
{
    api_update(world, record, api_with(world, record->json, path, NULL));
}

void world_remove_pod(struct world *world, const char *pod)
{
    world_remove(world, &world_pod(world, pod)->record);
}

void world_remove_pods(struct world *world, const char *workload)
{
    const struct sim_workload *owner = world_workload(world, workload);
    EACH_POD (pod, world)
        if (pod->workload == owner)
            world_remove(world, &pod->record);
}

void world_fail_attempt(struct world *world, const char *pod, const char *reason,
                        const char *message)
{
    struct record *record = &world_pod(world, pod)->record;
    api_update(world, record,
               scheduler_with_condition(world, record->json, "False", "message", message, reason));
}

const char *world_refusal(struct world *world, const char *pod)
{
    return or_nothing(world_filter(world, world->lease.holder, pod).refusals[0]);
}

int64_t world_leader_sleeps(const struct world *world)
{
    return world->lease.holder->wake_at - world->now;
}

const char *world_stopping_after(struct world *world, int64_t after)
{
    world_step(world, after);
    return world_stopping(world);
}
