#include "planner/dryrun/expand.h"

#include "planner/gang/operator_pod.h"
#include "policy/workloads.h"

#define MADE_UID "manifest-"

enum {
    MOST_MADE_PODS = 100000
};

struct expansion {
    struct manifests *manifests;
    struct planner_cache *cache;
    struct arena *arena;
    struct strings *keys;
    const struct workload_row *row; /* NULL for a workload that makes no gang by itself */
    struct workload *workload;
};

/* The server watches what these two kinds make, and not them. */
static const struct kind *watched_as(const struct kind *kind)
{
    return kind == &cron_job_kind      ? &job_kind
           : kind == &volcano_job_kind ? &volcano_group_kind
                                       : kind;
}

static void put(const struct expansion *expansion, const struct object *object)
{
    cache_apply(expansion->cache, &(struct watch_event){WATCH_PUT, object->kind, object});
    if (object->kind != &pod_kind)
        return;
    const char *key =
        cache_gang_key(expansion->cache, expansion->arena, (const struct pod *)object);
    struct strings *keys = expansion->keys;
    if (key && !(keys->count && text_equal(keys->items[keys->count - 1], key)))
        strings_add_once(expansion->arena, keys, key);
}

/* It would be in no gang, and so be passed over in silence. */
static void refuse_if_set_aside(const struct expansion *expansion, struct reader *reader,
                                const struct pod *pod)
{
    if (pod && pod->set_aside && !pod->node_name &&
        (pod->hides_demand || cache_gpus(expansion->cache, &pod->requests)))
        reader_fail(reader, reader->root, "%s", pod->set_aside);
}

static bool put_as_read(const struct expansion *expansion, const struct kind *kind,
                        const cJSON *json, const char *file, struct error *error)
{
    struct object *object = object_read(kind, json, file, error);
    if (!object)
        return false;
    struct reader reader = {.root = json, .file = file, .arena = expansion->arena, .error = error};
    if (kind == &pod_kind)
        refuse_if_set_aside(expansion, &reader, (const struct pod *)object);
    if (!reader.failed)
        put(expansion, object);
    object_release(object);
    return !reader.failed;
}

static const char *name_for(const struct expansion *expansion, const struct pod_index *at_index)
{
    struct arena *arena = expansion->arena;
    const struct workload_row *row = expansion->row;
    const char *name = expansion->workload->object.name;
    if (row && row->part_key)
        name = arena_printf(arena, "%s-%d", name, at_index->copy);
    else if (at_index->role->name)
        name = arena_printf(arena, "%s-%s", name, at_index->role->name);
    if (row && row->replica_key)
        name = arena_printf(arena, "%s-%d", name, at_index->replica);
    return arena_printf(&expansion->manifests->arena, "%s-%d", name, at_index->index);
}

/* Its key is its own, so that it never takes the place of a pod that runs under the same name. */
static void make_pod(const struct expansion *expansion, const struct pod_index *at_index)
{
    struct arena *arena = &expansion->manifests->arena;
    const struct object *owner = &expansion->workload->object;
    struct pod *pod = operator_pod(arena, expansion->row, expansion->workload, at_index, NULL);
    pod->object.name = name_for(expansion, at_index);
    pod->object.key = pod->object.uid =
        arena_printf(arena, "%s/%d/%s", owner->uid, at_index->attempt, pod->object.name);
    pod->object.created = owner->created;
    atomic_init(&pod->object.references, 1);
    pod->controller =
        (struct owner){owner->kind->api_version, owner->kind->name, owner->name, owner->uid};
    put(expansion, &pod->object);
}

/* Of a role that is over the limit, one pod is enough to say so. */
static int pods_to_make(const struct expansion *expansion, const struct role *role)
{
    int size = role->template ? role_size(role) : 0;
    return size > cache_policy(expansion->cache)->placement.max_gang_size ? 1 : size;
}

static void make_pods(const struct expansion *expansion, uint64_t roles, int copy, int attempt)
{
    const struct workload_row *row = expansion->row;
    const struct workload *workload = expansion->workload;
    bool each_from_zero = row && (row->role_keys[0] || row->kinds[0] == &volcano_group_kind);
    int earlier = 0;
    for (size_t i = 0; i < workload->role_count; i++) {
        const struct role *role = &workload->roles[i];
        int first = role->first_index + (each_from_zero ? 0 : earlier);
        int hosts = row && row->replica_key ? role->hosts : role_size(role);
        for (int at = 0; roles >> i & 1 && at < pods_to_make(expansion, role); at++)
            make_pod(expansion,
                     &(struct pod_index){role, copy, attempt, at / hosts, first + at % hosts});
        earlier += role_size(role);
    }
}

/* Roles that wait for others to complete make a gang of their own, as another attempt would. */
static void make_in_turn(const struct expansion *expansion, int copy)
{
    const struct workload *workload = expansion->workload;
    struct strings *keys = expansion->keys;
    struct strings *succeeded = &expansion->manifests->succeeded;
    uint64_t left = 0;
    for (size_t i = 0; i < workload->role_count; i++)
        left |= (uint64_t)1 << i;
    size_t first_key = keys->count;
    uint64_t running = 0;
    for (int attempt = 0; left; attempt++) {
        uint64_t starting = 0;
        for (size_t i = 0; i < workload->role_count; i++)
            if (left >> i & 1 && !(workload->roles[i].after & left)) {
                starting |= (uint64_t)1 << i;
                running &= ~workload->roles[i].after;
            }
        left &= ~starting;
        running |= starting;
        size_t known = keys->count;
        make_pods(expansion, running, copy, attempt);
        for (; keys->count > known && first_key < known; first_key++)
            *LIST_PUSH(expansion->arena, succeeded) = keys->items[first_key];
    }
}

/* Two manifests of one name are two workloads, as with generateName. */
static void name_workload(const struct expansion *expansion, const struct object *read)
{
    struct arena *arena = &expansion->manifests->arena;
    struct object *object = &expansion->workload->object;
    unsigned serial = ++expansion->manifests->count;
    const struct object *namesake =
        store_get(cache_store(expansion->cache), object->kind, read->namespace, read->name);
    object->namespace = arena_strdup(arena, read->namespace);
    object->name = namesake && text_starts_with(namesake->uid, MADE_UID)
                       ? arena_printf(arena, "%s-%u", read->name, serial)
                       : arena_strdup(arena, read->name);
    object->key = arena_printf(arena, "%s/%s", object->namespace, object->name);
    object->uid = arena_printf(arena, MADE_UID "%u", serial);
    object->resource_version = "";
    atomic_init(&object->references, 1);
}

static bool makes_pods(const struct kind *kind)
{
    const struct workload_form *form = kind ? kind->context : NULL;
    return form && !form->makes_no_pods && (form->read || form->template_path);
}

static bool add_workload(struct expansion *expansion, const struct kind *kind, const cJSON *json,
                         const char *file, struct error *error)
{
    struct object *read = object_read(kind, json, file, error);
    if (!read)
        return false;
    struct arena *arena = &expansion->manifests->arena;
    struct workload *workload = expansion->workload = ARENA_NEW(arena, struct workload, 1);
    struct reader reader = {.root = json, .file = file, .arena = arena, .error = error};
    workload->object.kind = watched_as(kind);
    name_workload(expansion, read);
    object_release(read);
    workload->object.kind = kind;
    workload_read_whole(&reader, workload);
    workload->object.kind = watched_as(kind);
    /* It is planned as if applied afresh, whatever status it was printed with. */
    workload->stopped = false;
    workload->succeeded = 0;
    workload->keeps_templates = ((const struct workload_form *)kind->context)->keeps_templates;

    int64_t total = 0;
    bool has_template = false;
    for (size_t i = 0; i < workload->role_count; i++) {
        total += (int64_t)pods_to_make(expansion, &workload->roles[i]) * workload->copies;
        has_template |= workload->roles[i].template != NULL;
        refuse_if_set_aside(expansion, &reader, workload->roles[i].template);
    }
    if (!has_template && makes_pods(kind))
        reader_fail(&reader, json_get(json, "spec"),
                    "the %s has no pod template with spec.containers", kind->name);
    if (total > MOST_MADE_PODS)
        reader_fail(&reader, json_get(json, "spec"), "the %s would make more than %d pods",
                    kind->name, MOST_MADE_PODS);
    if (reader.failed)
        return false;
    put(expansion, &workload->object);
    for (int copy = 0; total && copy < workload->copies; copy++)
        make_in_turn(expansion, copy);
    return true;
}

const struct kind *workload_kind_of(const struct workload_table *table, const cJSON *json)
{
    static const struct kind *const unwatched[] = {&cron_job_kind, &volcano_job_kind,
                                                   &deployment_kind, &replica_set_kind};
    for (size_t i = 0; i < table->count; i++)
        if (table->rows[i].kinds[0] && kind_describes(table->rows[i].kinds[0], json))
            return table->rows[i].kinds[0];
    for (size_t i = 0; i < COUNT(unwatched); i++)
        if (kind_describes(unwatched[i], json))
            return unwatched[i];
    return NULL;
}

bool manifests_make_pods_of(const struct policy *policy, const cJSON *json)
{
    return makes_pods(workload_kind_of(policy->workloads, json));
}

const struct workload_row *row_of_pods(const struct workload_table *table, const struct kind *kind)
{
    return workload_row_of(table, watched_as(kind));
}

bool manifests_add(struct manifests *manifests, struct planner_cache *cache, struct arena *arena,
                   const cJSON *json, const char *file, struct strings *keys, struct error *error)
{
    struct expansion expansion = {manifests, cache, arena, keys, NULL, NULL};
    const struct workload_table *table = cache_policy(cache)->workloads;
    const struct kind *kind = workload_kind_of(table, json);
    expansion.row = row_of_pods(table, kind);
    if (kind)
        return add_workload(&expansion, kind, json, file, error);
    struct kinds kinds = cache_kinds(cache);
    for (size_t i = 0; i < kinds.count; i++)
        if (kind_describes(kinds.items[i], json))
            return put_as_read(&expansion, kinds.items[i], json, file, error);
    return true;
}
