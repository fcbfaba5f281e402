#include "cmd/plan_input.h"

#include "admit/pod/templates.h"
#include "base/format/json_merge.h"
#include "cluster/fields/well_known.h"
#include "cmd/common/source.h"
#include "cmd/common/unread.h"
#include "planner/dryrun/expand.h"
#include "planner/dryrun/grove.h"
#include "planner/dryrun/operators.h"
#include "planner/dryrun/pod_classes.h"
#include "planner/dryrun/trainer.h"
#include "planner/dryrun/validate.h"
#include "planner/gang/membership.h"
#include "report/common/print.h"

struct input {
    struct planner_cache *cache;
    struct manifests *made;
    struct arena *arena;
    struct strings *keys;
    struct error *error;
    const char *file;
    struct manifest manifest; /* the one being added */
    size_t generated;         /* names */
};

static const char *about(const struct input *input, const char *text)
{
    const struct manifest *manifest = &input->manifest;
    return arena_printf(input->arena, "%s:%d: %s %s: %s", input->file, yaml_line(manifest->json),
                        manifest->kind, manifest->name, text);
}

static void note(const struct input *input, const char *text)
{
    write_line(stderr, "topogate plan: %s", about(input, text));
}

static bool refuse(const struct input *input, const char *text)
{
    return error_set(input->error, "%s", about(input, text));
}

static bool read_templates(struct input *input, const cJSON *json)
{
    const char *namespace = json_string_at(json, "metadata.namespace");
    input->manifest = (struct manifest){.json = json,
                                        .kind = json_string_at(json, "kind"),
                                        .namespace = namespace ? namespace : "default"};
    return manifest_read(input->arena, cache_policy(input->cache), input->file, &input->manifest,
                         input->error);
}

/* What the manifest's GPU pods come to. */
struct gpu_pods {
    bool any;
    bool want_a_gang;
    bool in_a_gang; /* by their own keys, whatever their workload is */
};

static struct gpu_pods look_at_gpu_pods(const struct input *input)
{
    const struct manifest *manifest = &input->manifest;
    struct membership_context context = {cache_policy(input->cache),
                                         cluster_store(cache_cluster(input->cache)), input->arena};
    struct gpu_pods found = {0};
    for (size_t i = 0; i < manifest->pod_count; i++) {
        const cJSON *template = manifest->pods[i]->field.json;
        struct error reported_later;
        struct reader reader = {.root = template, .arena = input->arena, .error = &reported_later};
        const struct pod *pod = pod_read_template(&reader, template, manifest->namespace);
        if (reader.failed || pod->node_name || !pod_has_gpus(&context, pod))
            continue;
        found.any = true;
        found.want_a_gang |=
            pod_wants_a_gang(&context, pod) && !text_equal(pod_setting(pod, KEY_GANG), "none");
        found.in_a_gang |= cache_is_member(input->cache, input->arena, pod);
        struct ineffective_key ineffective =
            gang_find_ineffective_key(input->arena, manifest->json, template);
        if (ineffective.message)
            note(input, ineffective.message);
    }
    return found;
}

static const struct store *store_of(const struct input *input)
{
    return cluster_store(cache_cluster(input->cache));
}

static bool expand_once(const struct input *input, const cJSON *json, struct documents *made)
{
    struct reader reader = {
        .root = json, .file = input->file, .arena = input->arena, .error = input->error};
    if (is_train_job(json))
        return train_job_expand(&reader, store_of(input), made);
    if (is_pod_clique_set(json))
        return pod_clique_set_expand(&reader, cache_policy(input->cache), store_of(input), made);
    return operators_expand(input->arena, json, input->file, made, input->error);
}

/* Whether an operator would make a group that is there already, from the cluster or a manifest. */
static bool group_exists(const struct input *input, const cJSON *owner, const cJSON *made)
{
    if (made == owner || !words_contain(WORDS("PodGroup", "PodGang"), json_string_at(made, "kind")))
        return false;
    const char *namespace = json_string_at(made, "metadata.namespace");
    struct kinds kinds = cache_kinds(input->cache);
    for (size_t i = 0; i < kinds.count; i++)
        if (kind_describes(kinds.items[i], made) &&
            store_get(store_of(input), kinds.items[i], namespace ? namespace : "default",
                      json_string_at(made, "metadata.name")))
            return true;
    return false;
}

/* Pods find their group by its name, so a namesake is renamed lest its pods join the other's. */
static bool expand(struct input *input, const cJSON *json, struct documents *made)
{
    if (!expand_once(input, json, made))
        return false;
    for (size_t i = 0; i < made->count; i++)
        if (group_exists(input, json, made->items[i])) {
            const char *name =
                arena_printf(input->arena, "%s-copy%zu", input->manifest.name, ++input->generated);
            return expand(
                input, json_with_text(input->arena, json, WORDS("metadata", "name"), name), made);
        }
    for (size_t i = 0; i < made->warnings.count; i++)
        note(input, made->warnings.items[i]);
    return true;
}

static bool add_expanded(struct input *input, const cJSON *json)
{
    struct documents made;
    if (!expand(input, json, &made))
        return false;
    /* A custom resource has a dot in its group. */
    bool known = !strchr(json_string_at(json, "apiVersion"), '.') || is_pod_clique_set(json);
    /* KAI's groups are not watched. */
    if (text_starts_with(json_string_at(json, "apiVersion"), "scheduling.run.ai/") &&
        text_equal(input->manifest.kind, "PodGroup"))
        note(input, "it is KAI's, so its minimum and its topology are not honoured");
    size_t gangs = input->keys->count;
    for (size_t i = 0; i < made.count; i++) {
        known |= manifests_make_pods_of(cache_policy(input->cache), made.items[i]);
        if (!manifests_add(input->made, input->cache, input->arena, made.items[i], input->file,
                           input->keys, input->error))
            return false;
    }
    const char *unread = unread_pods(input->arena, cache_policy(input->cache), &input->manifest);
    if (unread && !known)
        note(input, arena_printf(input->arena, "not planned: %s", unread));
    struct gpu_pods pods = look_at_gpu_pods(input);
    if (!known && pods.want_a_gang)
        return refuse(input, "the pods of this kind are not known; give its pods instead, or add "
                             "a row with a template to the policy's spec.workloads");
    if (pods.any && !pods.in_a_gang && input->keys->count == gangs)
        note(input, "makes no gang, so its GPUs are not counted here");
    return true;
}

static void generate_name(struct input *input, cJSON *metadata)
{
    const char *name = json_string_at(metadata, "name");
    const char *prefix = json_string_at(metadata, "generateName");
    if (!prefix || (name && *name))
        return;
    cJSON_DeleteItemFromObjectCaseSensitive(metadata, "name");
    cJSON_AddStringToObject(metadata, "name",
                            arena_printf(input->arena, "%s%zu", prefix, input->generated++));
}

/* Does to a copy of the manifest what the API server does to each new pod. */
static bool add_completed(struct input *input, const cJSON *original)
{
    cJSON *copy = cJSON_Duplicate(original, true);
    if (input->manifest.is_pod)
        generate_name(input, (cJSON *)json_get(copy, "metadata"));
    bool ok = read_templates(input, copy);
    for (size_t i = 0; ok && i < input->manifest.pod_count; i++) {
        cJSON *spec = (cJSON *)input->manifest.pods[i]->spec.json;
        const char *missing = spec ? pod_classes_apply(input->arena, store_of(input), spec) : NULL;
        if (missing)
            note(input, arena_printf(input->arena,
                                     "the PriorityClass %s is not found, so its priority is 0 here",
                                     missing));
    }
    ok = ok && read_templates(input, copy) && add_expanded(input, copy);
    cJSON_Delete(copy);
    return ok;
}

/* Does nothing to an object of none of these kinds. */
static bool add_if_among(const struct input *input, struct kinds kinds, const cJSON *json)
{
    for (size_t i = 0; i < kinds.count; i++) {
        const struct kind *kind = kinds.items[i];
        if (!kind_describes(kind, json))
            continue;
        const struct object *object = object_read(kind, json, input->file, input->error);
        if (!object)
            return false;
        /* An edited copy of a live object has the same version, and must still replace it. */
        cache_apply(input->cache, &(struct watch_event){WATCH_DELETE, kind, object});
        cache_apply(input->cache, &(struct watch_event){WATCH_PUT, kind, object});
        object_release(object);
    }
    return true;
}

static bool add_manifest(struct input *input, const cJSON *json)
{
    return read_templates(input, json) &&
           (input->manifest.pod_count ? add_completed(input, json) : add_expanded(input, json));
}

static bool add_train_job(struct input *input, const cJSON *json)
{
    const char *name = json_string_at(json, "metadata.name");
    name = name ? name : json_string_at(json, "metadata.generateName");
    input->manifest = (struct manifest){.json = json, .kind = "TrainJob", .name = name ? name : ""};
    struct documents made;
    bool ok = expand(input, json, &made);
    for (size_t i = 0; ok && i < made.count; i++)
        ok = add_manifest(input, made.items[i]);
    return ok;
}

static bool add_object(struct input *input, const cJSON *json)
{
    if (is_train_job(json))
        return add_train_job(input, json);
    /* A runtime has pod templates, and makes no pods. */
    return text_starts_with(json_string_at(json, "apiVersion"), "trainer.kubeflow.org/") ||
           add_manifest(input, json);
}

static bool is_owned_by(const cJSON *json, const struct strings *uids)
{
    JSON_EACH (owner, json_at(json, "metadata.ownerReferences"))
        if (strings_contain(uids, json_string_at(owner, "uid")))
            return true;
    return false;
}

/* The uids of the workloads, and of the objects between a PodCliqueSet and its pods. */
static struct strings find_workloads(const struct input *input, const struct documents *objects)
{
    struct strings uids = {0};
    for (size_t i = 0; i < objects->count; i++) {
        const cJSON *json = objects->items[i];
        const char *uid = json_string_at(json, "metadata.uid");
        if (uid && (manifests_make_pods_of(cache_policy(input->cache), json) ||
                    is_train_job(json) || is_pod_clique_set(json)))
            *ARENA_PUSH(input->arena, uids.items, uids.count) = uid;
    }
    for (const char *const *kind = WORDS("PodCliqueScalingGroup", "PodClique"); *kind; kind++)
        for (size_t i = 0; i < objects->count; i++) {
            const cJSON *json = objects->items[i];
            const char *uid = json_string_at(json, "metadata.uid");
            if (uid && text_equal(json_string_at(json, "kind"), *kind) && is_owned_by(json, &uids))
                *ARENA_PUSH(input->arena, uids.items, uids.count) = uid;
        }
    return uids;
}

/* A workload is planned afresh, so what `kubectl get` printed of its children would count twice. */
static bool add_file(struct input *input, const struct documents *objects)
{
    struct strings workloads = find_workloads(input, objects);
    for (size_t i = 0; i < objects->count; i++)
        if (!is_owned_by(objects->items[i], &workloads) && !add_object(input, objects->items[i]))
            return false;
    return true;
}

static void add_kinds(struct arena *arena, struct kinds *kinds, struct kinds more)
{
    for (size_t i = 0; i < more.count; i++)
        kinds_add(arena, kinds, more.items[i]);
}

bool plan_input_read(struct arena *arena, const struct strings *files, struct plan_input *given,
                     struct error *error)
{
    *given = (struct plan_input){.files = files, .objects = source_read_files(arena, files, error)};
    if (!given->objects)
        return false;
    add_kinds(arena, &given->kinds, pod_class_kinds);
    size_t found = 0;
    for (size_t i = 0; i < files->count; i++)
        for (size_t k = 0; k < given->objects[i].count; k++, found++) {
            if (is_train_job(given->objects[i].items[k]))
                add_kinds(arena, &given->kinds, training_runtime_kinds);
            if (is_pod_clique_set(given->objects[i].items[k]))
                add_kinds(arena, &given->kinds, grove_topology_kinds);
        }
    /* An empty input is more often a failed `helm template` than a plan for nothing. */
    return found || error_set(error, "%s: no object found", strings_join(arena, files, ", "));
}

bool plan_input_add(struct manifests *made, struct planner_cache *cache, struct arena *arena,
                    const struct plan_input *given, struct strings *keys, struct error *error)
{
    struct input input = {
        .cache = cache, .made = made, .arena = arena, .keys = keys, .error = error};
    /* What a manifest refers to may come after it. */
    for (size_t i = 0; i < given->files->count; i++) {
        input.file = given->files->items[i];
        for (size_t k = 0; k < given->objects[i].count; k++)
            if (!add_if_among(&input, given->kinds, given->objects[i].items[k]))
                return false;
    }
    for (size_t i = 0; i < given->files->count; i++) {
        input.file = given->files->items[i];
        if (!add_file(&input, &given->objects[i]))
            return false;
    }
    return true;
}
