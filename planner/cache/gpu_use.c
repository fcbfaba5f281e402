#include "planner/cache/gpu_use.h"

#include "cluster/objects/devices.h"
#include "policy/gate.h"
#include "policy/gpus.h"

/* Each maker's GPU driver has the name of its main class, so this serves for drivers too. */
static bool names_a_gpu_class(const struct gpu_policy *gpus, struct arena *arena, const char *name)
{
    return strings_contain(&gpus->device_classes, name) ||
           strings_match(&known_gpu_names, arena_printf(arena, DEVICE_CLASS_PREFIX "%s", name));
}

static bool is_gpu_class(const struct planner_cache *cache, struct arena *arena, const char *name)
{
    const struct gpu_policy *gpus = cache_policy(cache)->gpus;
    const struct device_class *class =
        (const struct device_class *)store_get(cache_store(cache), &device_class_kind, "", name);
    for (size_t i = 0; class && i < class->selector.count; i++)
        if (!class->selector.tests[i].domain && class->selector.tests[i].equal &&
            names_a_gpu_class(gpus, arena, class->selector.tests[i].value))
            return true;
    return names_a_gpu_class(gpus, arena, name) ||
           (class && class->extended_resource &&
            strings_match(&known_gpu_names, class->extended_resource));
}

static bool is_gpu_resource(const struct planner_cache *cache, struct arena *arena,
                            const char *name)
{
    if (text_starts_with(name, DEVICE_CLASS_PREFIX))
        return is_gpu_class(cache, arena, name + strlen(DEVICE_CLASS_PREFIX));
    const struct device_class *class = device_class_serving(cache_store(cache), name);
    return strings_contain(&cache_policy(cache)->gpus->resources, name) ||
           strings_match(&known_gpu_names, name) ||
           (class && is_gpu_class(cache, arena, class->object.name));
}

bool pod_may_use_a_gpu(const struct planner_cache *cache, struct arena *arena,
                       const struct pod *pod)
{
    for (size_t i = 0; i < pod->requests.count; i++)
        if (pod->requests.items[i].amount && strchr(pod->requests.items[i].name, '/') &&
            is_gpu_resource(cache, arena, pod->requests.items[i].name))
            return true;
    const char *missing = NULL;
    struct strings classes = pod_device_classes(arena, cache_store(cache), pod, &missing);
    for (size_t i = 0; i < classes.count; i++)
        if (is_gpu_class(cache, arena, classes.items[i]))
            return true;
    return missing != NULL;
}
