#include "tests/support/cache.h"

#include "base/clock.h"
#include "base/format/yaml.h"
#include "planner/dryrun/expand.h"

const struct policy *test_policy(const char *spec)
{
    struct arena arena = {0};
    struct error error;
    const char *text =
        arena_printf(&arena, "{apiVersion: policy.platform/v1, kind: GpuFabric, spec: {%s}}", spec);
    const struct policy *policy = policy_parse("policy", text, strlen(text), &error);
    arena_free(&arena);
    if (!policy)
        fail_msg("%s", error.text);
    return policy;
}

struct planner_cache *test_cache(const char *spec)
{
    const struct policy *policy = test_policy(spec);
    struct planner_cache *cache = cache_new(policy);
    policy_release(policy);
    return cache;
}

static struct documents parse(struct arena *arena, const char *text)
{
    struct documents documents = {0};
    struct error error;
    if (!yaml_parse(arena, "test", text, strlen(text), &documents, &error))
        fail_msg("%s in %s", error.text, text);
    return documents;
}

void put_yaml(struct planner_cache *cache, const char *format, ...)
{
    struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    struct documents documents = parse(&arena, arena_vprintf(&arena, format, arguments));
    va_end(arguments);
    struct kinds kinds = cache_kinds(cache);
    for (size_t i = 0; i < documents.count; i++) {
        size_t at = 0;
        while (at < kinds.count && !kind_describes(kinds.items[at], documents.items[i]))
            at++;
        assert_true(at < kinds.count);
        struct error error;
        struct object *object = object_read(kinds.items[at], documents.items[i], "test", &error);
        if (!object)
            fail_msg("%s", error.text);
        cache_apply(cache, &(struct watch_event){WATCH_PUT, kinds.items[at], object});
        object_release(object);
    }
    arena_free(&arena);
}

static const struct object *object_named(const struct planner_cache *cache, const struct kind *kind,
                                         const char *name)
{
    const struct object *object =
        store_get(cluster_store(cache_cluster(cache)), kind, kind->namespaced ? "ns" : "", name);
    if (!object)
        fail_msg("there is no %s %s", kind->name, name);
    return object;
}

void drop_object(struct planner_cache *cache, const struct kind *kind, const char *name)
{
    const struct object *object = object_retain(object_named(cache, kind, name));
    cache_apply(cache, &(struct watch_event){WATCH_DELETE, kind, object});
    object_release(object);
}

struct strings add_manifests(struct planner_cache *cache, struct arena *arena, const char *format,
                             ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct documents documents = parse(arena, arena_vprintf(arena, format, arguments));
    va_end(arguments);
    static struct manifests made; /* outlives every cache */
    struct strings keys = {0};
    struct error error;
    for (size_t i = 0; i < documents.count; i++)
        if (!manifests_add(&made, cache, arena, documents.items[i], "test", &keys, &error))
            fail_msg("%s", error.text);
    return keys;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

void put_node(struct planner_cache *cache, const char *name, int gpus, const char *labels)
{
    put_yaml(cache,
             "{apiVersion: v1, kind: Node, metadata: {name: '%s', labels: {"
             "kubernetes.io/hostname: '%s', %s}}, status: {allocatable: {"
             "cpu: 128, memory: 1Ti, pods: 110, nvidia.com/gpu: %d}}}",
             name, name, or_empty(labels), gpus);
}

void put_fleet(struct planner_cache *cache, int blocks, int racks, int nodes, int gpus)
{
    struct arena arena = {0};
    for (int block = 1; block <= blocks; block++)
        for (int rack = 1; rack <= racks; rack++)
            for (int node = 1; node <= nodes; node++)
                put_node(cache, arena_printf(&arena, "b%d-r%d-n%d", block, rack, node), gpus,
                         arena_printf(&arena, "block: b%d, rack: r%d", block, rack));
    arena_free(&arena);
}

void put_test_pod(struct planner_cache *cache, const struct test_pod *pod)
{
    put_yaml(cache,
             "{apiVersion: v1, kind: Pod, status: {phase: '%s'}, metadata: {name: '%s', "
             "namespace: ns, uid: '%s', creationTimestamp: '%s', %s labels: {%s}, "
             "annotations: {%s}, %s}, spec: {nodeName: '%s', priority: %d, containers: [{"
             "name: main, resources: {limits: {nvidia.com/gpu: %d}}, %s}], %s}}",
             or_empty(pod->phase), pod->name, pod->uid ? pod->uid : pod->name,
             time_format(pod->created * SECOND).text,
             pod->terminating ? "deletionTimestamp: '2030-01-01T00:00:00Z'," : "",
             or_empty(pod->labels), or_empty(pod->annotations), or_empty(pod->metadata),
             or_empty(pod->node), pod->priority, pod->gpus, or_empty(pod->container),
             or_empty(pod->spec));
}

void put_test_gang(struct planner_cache *cache, int size, const struct test_pod *each)
{
    struct arena arena = {0};
    for (int rank = 0; rank < size; rank++) {
        struct test_pod pod = *each;
        pod.name = arena_printf(&arena, "%s-%d", each->name, rank);
        pod.labels = arena_printf(
            &arena,
            "topogate.io/gang: '%s', topogate.io/gang-size: '%d', topogate.io/rank: '%d', %s",
            each->name, size, rank, or_empty(each->labels));
        put_test_pod(cache, &pod);
    }
    arena_free(&arena);
}

const struct pod *pod_named(const struct planner_cache *cache, const char *name)
{
    return (const struct pod *)object_named(cache, &pod_kind, name);
}

struct node_info *node_named(const struct planner_cache *cache, const char *name)
{
    return cluster_node(cache_cluster(cache), object_named(cache, &node_kind, name)->name);
}

struct gang *gang_named(struct planner_cache *cache, struct arena *arena, const char *name)
{
    struct gangs gangs = cache_gangs(cache, arena, GANGS_ALL);
    for (size_t i = 0; i < gangs.count; i++)
        if (text_equal(gangs.items[i]->name, name))
            return gangs.items[i];
    return NULL;
}

const char *gang_rules(struct planner_cache *cache, struct arena *arena, const struct gang *gang)
{
    struct strings rules = {0};
    for (int i = 0; i < gang->confinement_count; i++) {
        const struct confinement *where = &gang->confinements[i];
        const char *rule = arena_printf(
            arena, "%s:",
            where->label ? where->label : policy_level_name(cache_policy(cache), where->level));
        for (size_t at = 0; at < gang->member_count; at++)
            rule = arena_printf(arena, "%s %d", rule, gang->members[at].subgroups[i]);
        *ARENA_PUSH(arena, rules.items, rules.count) = rule;
    }
    for (size_t i = 0; i < gang->separation_count; i++)
        *ARENA_PUSH(arena, rules.items, rules.count) = arena_printf(
            arena, "apart by %s", gang->separations[i].label ? gang->separations[i].label : "node");
    return strings_join(arena, &rules, "; ");
}
