#include "cmd/load.h"

static void receive(void *world, const struct change *change)
{
    world_apply(world, change);
}

struct world *world_load(const struct strings *policy_paths, const struct source *source,
                         struct error *error)
{
    const struct policy *policy = policy_load(policy_paths, error);
    if (!policy)
        return NULL;
    struct arena arena = {0};
    struct world *world = world_new(policy);
    if (!source_load(source, world_kinds(&arena, policy), (struct sink){receive, world}, error)) {
        world_free(world);
        world = NULL;
    }
    arena_free(&arena);
    policy_release(policy);
    return world;
}
