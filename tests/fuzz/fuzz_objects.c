#include "base/clock.h"
#include "base/format/yaml.h"
#include "planner/dryrun/expand.h"
#include "planner/queue/estimate.h"
#include "planner/step/step.h"

#include <stdlib.h>

static const char policy_text[] = "{apiVersion: policy.platform/v1, kind: GpuFabric, "
                                  "spec: {placement: {maxGangSize: 32, preemption: true}}}";

static void watch(struct planner_cache *cache, struct arena *arena, const cJSON *json)
{
    struct kinds kinds = kinds_to_watch(arena, cache_policy(cache));
    struct error error;
    for (size_t i = 0; i < kinds.count; i++) {
        struct object *object = kind_describes(kinds.items[i], json)
                                    ? object_read(kinds.items[i], json, "file", &error)
                                    : NULL;
        if (object)
            cache_apply(cache,
                        &(struct watch_event){json_get(json, "gone") ? WATCH_DELETE : WATCH_PUT,
                                              object->kind, object});
        object_release(object);
    }
}

static void check(const struct gang *gang)
{
    if (!gang->member_count || gang->member_count > gang->size ||
        (gang->member_count < (gang->min_size ? gang->min_size : gang->size) &&
         !gang->not_ready_reason))
        abort();
    for (size_t i = 1; i < gang->member_count; i++)
        if (gang->members[i].rank <= gang->members[i - 1].rank)
            abort();
}

/* Every reader of objects, as from a watch or a manifest, and then a pass over what they made. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct policy *policy;
    struct arena arena = {0};
    struct error error;
    struct documents documents = {0};
    struct manifests made = {0};
    policy = policy ? policy : policy_parse("policy", policy_text, strlen(policy_text), &error);
    struct planner_cache *cache = cache_new(policy);
    bool parsed = yaml_parse(&arena, "file", (const char *)data, size, &documents, &error);
    for (size_t i = 0; parsed && i < documents.count; i++) {
        struct strings keys = {0};
        if (json_get(documents.items[i], "manifest"))
            manifests_add(&made, cache, &arena, documents.items[i], "file", &keys, &error);
        else
            watch(cache, &arena, documents.items[i]);
    }
    struct gangs gangs = cache_gangs(cache, &arena, GANGS_UNSETTLED);
    for (size_t i = 0; i < gangs.count; i++)
        check(gangs.items[i]);
    const struct step *step =
        step_preview(cache, &arena, &(struct step_preview){.gangs = gangs, .now = 2 * HOUR});
    estimate_starts(&step->queue, step->queue.count);
    cache_free(cache);
    arena_free(&made.arena);
    arena_free(&arena);
    return 0;
}
