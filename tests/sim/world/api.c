#include "base/format/yaml.h"
#include "tests/sim/world/world.h"

static struct documents parse_all(struct world *world, const char *yaml)
{
    struct documents documents = {0};
    struct error error;
    if (!yaml_parse(&world->arena, "scene", yaml, strlen(yaml), &documents, &error))
        fail_msg("%s in %s", error.text, yaml);
    return documents;
}

const cJSON *api_parse(struct world *world, const char *yaml)
{
    return *(const cJSON **)must(parse_all(world, yaml).items);
}

static const cJSON *without(struct arena *arena, const cJSON *object, const char *const *path)
{
    if (path[1])
        return json_with(arena, object, WORDS(*path),
                         without(arena, json_get(object, *path), path + 1));
    cJSON *copy = ARENA_NEW(arena, cJSON, 1);
    copy->type = cJSON_Object;
    cJSON **next = &copy->child;
    JSON_EACH (member, object) {
        if (text_equal(member->string, *path))
            continue;
        *next = memcpy(ARENA_NEW(arena, cJSON, 1), member, sizeof *member);
        next = &(*next)->next;
        *next = NULL;
    }
    return copy;
}

const cJSON *api_with(struct world *world, const cJSON *json, const char *const *path,
                      const char *text)
{
    const cJSON *old = json;
    for (const char *const *key = path; *key; key++)
        old = json_get(old, *key);
    if (text ? text_equal(cJSON_GetStringValue(old), text) : !old)
        return json;
    return text ? json_with_text(&world->arena, json, path, text)
                : without(&world->arena, json, path);
}

static struct records *records_of(struct api *api, const struct kind *kind)
{
    return kind == &pod_kind ? &api->pods : kind == &node_kind ? &api->nodes : &api->others;
}

static void publish(struct world *world, struct record *record, const struct kind *kind,
                    const cJSON *json)
{
    struct api *api = &world->api;
    char version[24];
    snprintf(version, sizeof version, "%zu", api->change_count + 1);
    record->json = api_with(world, json, WORDS("metadata", "resourceVersion"), version);
    struct error error;
    const struct object *object = object_read(kind, record->json, NULL, &error);
    if (!object)
        fail_msg("%s", error.text);
    *ARENA_PUSH(&world->arena, api->changes, api->change_count) =
        (struct change){{record->gone ? WATCH_DELETE : WATCH_PUT, kind, object},
                        record,
                        record->object,
                        world->now};
    record->object = must((void *)object);
    record->name = record->object->name;
    if (kind == &pod_kind)
        kubelet_notice(world, (struct sim_pod *)record);
}

static const cJSON *with_default(struct world *world, const cJSON *json, const char *key,
                                 const char *text)
{
    return json_get(json_get(json, "metadata"), key)
               ? json
               : api_with(world, json, WORDS("metadata", key), text);
}

static const cJSON *with_identity(struct world *world, const cJSON *json, const char *uid,
                                  const char *created)
{
    json = with_default(world, with_default(world, json, "namespace", "ns"), "uid", uid);
    return with_default(world, json, "creationTimestamp", created);
}

struct record *api_create(struct world *world, const struct kind *kind, const cJSON *json)
{
    struct api *api = &world->api;
    struct record *record =
        arena_alloc(&world->arena, 1, kind == &pod_kind ? sizeof(struct sim_pod) : sizeof *record);
    struct records *records = records_of(api, kind);
    *ARENA_PUSH(&world->arena, records->items, records->count) = record;
    if (kind == &ledger_secret_kind)
        api->secret = record;
    json =
        with_identity(world, json, TEXT(world, "u%05zu", api->change_count), world_stamp(world, 0));
    if (kind == &pod_kind)
        scheduler_read_needs((struct sim_pod *)record, json);
    publish(world, record, kind, json);
    return record;
}

void api_update(struct world *world, struct record *record, const cJSON *json)
{
    if (json == record->json)
        return;
    const cJSON *generation = json_at(record->json, "metadata.generation");
    if (generation && !cJSON_Compare(json_get(json, "spec"), json_get(record->json, "spec"), true))
        json = json_with_number(&world->arena, json, WORDS("metadata", "generation"),
                                (int64_t)generation->valuedouble + 1);
    publish(world, record, record->object->kind, json);
}

void world_remove(struct world *world, struct record *record)
{
    if (record->gone)
        return;
    TELL(world, "%s %s is gone", record->object->kind->name, record->name);
    record->gone = true;
    if (record == world->api.secret)
        world->api.secret = NULL;
    publish(world, record, record->object->kind, record->json);
}

static const struct kind *kind_of(const struct api *api, const cJSON *json)
{
    const struct kind *found = NULL;
    for (size_t i = 0; i < api->kinds.count; i++) {
        const struct kind *kind = api->kinds.items[i];
        if (kind_describes(kind, json) &&
            (!found || text_equal(kind->api_version, json_string_at(json, "apiVersion"))))
            found = kind;
    }
    if (!found)
        fail_msg("the policy watches no %s", json_string_at(json, "kind"));
    return found;
}

static struct record *put(struct world *world, const cJSON *json)
{
    const struct kind *kind = kind_of(&world->api, json);
    const char *namespace = json_string_at(json, "metadata.namespace");
    const char *uid = json_string_at(json, "metadata.uid");
    EACH_RECORD (struct record, old, *records_of(&world->api, kind)) {
        if (old->object->kind != kind ||
            !text_equal(old->name, json_string_at(json, "metadata.name")) ||
            (kind->namespaced && !text_equal(old->object->namespace, namespace ? namespace : "ns")))
            continue;
        if (!uid || text_equal(uid, old->object->uid)) {
            publish(world, old, kind,
                    with_identity(world, json, old->object->uid,
                                  json_string_at(old->json, "metadata.creationTimestamp")));
            return old;
        }
        world_remove(world, old);
    }
    return api_create(world, kind, json);
}

struct record *world_put(struct world *world, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct documents documents = parse_all(world, arena_vprintf(&world->arena, format, arguments));
    va_end(arguments);
    struct record *last = NULL;
    for (size_t i = 0; i < documents.count; i++)
        last = put(world, documents.items[i]);
    return last;
}

void world_patch(struct world *world, struct record *record, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *patch = TEXT(world, "{%s}", arena_vprintf(&world->arena, format, arguments));
    va_end(arguments);
    TELL(world, "%s %s is patched: %s", record->object->kind->name, record->name, patch);
    api_update(world, record, json_merge(&world->arena, record->json, api_parse(world, patch)));
}

struct record *world_find(struct world *world, const struct kind *kind, const char *name)
{
    EACH_RECORD (struct record, record, *records_of(&world->api, kind))
        if (record->object && record->object->kind == kind && text_equal(record->name, name))
            return record;
    return NULL;
}

struct record *api_by_uid(struct world *world, const struct kind *kind, const char *uid)
{
    EACH_RECORD (struct record, record, *records_of(&world->api, kind))
        if (text_equal(record->object->uid, uid))
            return record;
    return NULL;
}

struct record *world_object(struct world *world, const struct kind *kind, const char *name)
{
    struct record *record = world_find(world, kind, name);
    if (!record)
        fail_msg("there is no %s %s", kind->name, name);
    return must(record);
}

struct sim_pod *world_pod(struct world *world, const char *name)
{
    return (struct sim_pod *)world_object(world, &pod_kind, name);
}

struct record *world_node(struct world *world, const char *name)
{
    return world_object(world, &node_kind, name);
}

void api_forget_the_gone(struct api *api)
{
    struct records *pods = &api->pods;
    size_t kept = 0;
    for (size_t i = 0; i < pods->count; i++)
        if (!pods->items[i]->gone)
            pods->items[kept++] = pods->items[i];
    pods->count = kept;
}

void api_close(struct api *api)
{
    for (size_t i = 0; i < api->change_count; i++)
        object_release(api->changes[i].event.object);
}
