/* A pod that is in no gang, as the queue takes it. */
#include "planner/gang/build.h"

struct gang *gang_of_one(const struct membership_context *context, const struct cluster *cluster,
                         const struct pod *pod, const char *key, bool cliques)
{
    struct indexed_pod *only = ARENA_NEW(context->arena, struct indexed_pod, 1);
    *only = (struct indexed_pod){
        .pod = pod,
        .membership = {.given_name = pod->object.name, .replica = -1, .index = -1},
        .rank = -1};
    gang_spec_read(context->arena, context->policy, pod, &only->spec);
    for (enum spec_field field = 0; field < SPEC_FIELD_COUNT; field++)
        only->spec.values[field] = field == SPEC_SIZE ? 1 : -1;

    struct gang_pods *pods = arena_alloc(context->arena, 1, sizeof *pods + strlen(key) + 1);
    pods->items = only;
    pods->count = 1;
    pods->arrival = UINT64_MAX; /* behind the gangs of its second */
    memcpy(pods->key, key, strlen(key) + 1);
    struct gang *gang = gang_build(context, cluster, pods, cliques, 0);
    if (gang)
        gang->lone = true;
    return gang;
}
