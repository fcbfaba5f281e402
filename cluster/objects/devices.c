#include "cluster/objects/devices.h"

#include "base/hash.h"
#include "cluster/fields/quantity.h"

#include <inttypes.h>

#define API_VERSION "resource.k8s.io/v1"

static struct labels read_attributes(struct reader *reader, const cJSON *device)
{
    struct arena scratch = {0};
    struct label *items = NULL;
    size_t count = 0;
    JSON_EACH (item, read_object(reader, device, "attributes")) {
        const char *value = json_string_at(item, "string");
        const cJSON *number = json_get(item, "int");
        if (cJSON_IsNumber(number))
            value = arena_printf(&scratch, "%.0f", number->valuedouble);
        else if (json_get(item, "bool"))
            value = cJSON_IsTrue(json_get(item, "bool")) ? "true" : "false";
        if (value && *item->string)
            *ARENA_PUSH(&scratch, items, count) = (struct label){item->string, value};
    }
    struct labels attributes = labels_pack(reader->arena, items, count);
    arena_free(&scratch);
    return attributes;
}

static const char *only_node(const struct node_selector *nodes)
{
    const struct selector *fields = nodes->count == 1 ? &nodes->terms[0].fields : NULL;
    return fields && fields->count == 1 && fields->items[0].op == OP_IN &&
                   fields->items[0].values.count == 1
               ? fields->items[0].values.items[0]
               : NULL;
}

static uint64_t id_in_pool(const char *driver, const char *pool, const char *name)
{
    return hash_text(hash_text(hash_text(HASH_START, driver), pool), name);
}

static struct device_counters read_counters(struct reader *reader, const struct device_slice *slice,
                                            const cJSON *sets, const char *name_key)
{
    struct device_counters counters = {0};
    JSON_EACH (set, sets)
        JSON_EACH (item, read_object(reader, set, "counters")) {
            uint64_t id = id_in_pool(slice->driver, slice->pool, json_string_at(set, name_key));
            nanos amount = as_quantity(reader, json_get(item, "value"));
            *ARENA_PUSH(reader->arena, counters.items, counters.count) = (struct device_counter){
                hash_text(id, item->string), quantity_round(amount, NANOS_PER_UNIT / 1000)};
        }
    return counters;
}

/* A slice says for all its devices where they are, or each device does. */
static struct device read_location(struct reader *reader, const cJSON *json)
{
    struct device device = {
        .node = read_name(reader, json, "nodeName"),
        .nodes = node_selector_read(reader, read_object(reader, json, "nodeSelector")),
    };
    device.node = device.node ? device.node : only_node(&device.nodes);
    device.node = device.node ? device.node : "";
    return device;
}

static void read_slice(struct reader *reader, const cJSON *json, struct object *object)
{
    struct device_slice *slice = (struct device_slice *)object;
    const cJSON *spec = read_object(reader, json, "spec");
    const cJSON *pool = read_object(reader, spec, "pool");
    const cJSON *devices = read_array(reader, spec, "devices");
    bool per_device = read_bool(reader, spec, "perDeviceNodeSelection", false);
    struct device common = read_location(reader, spec);
    slice->driver = read_text(reader, spec, "driver");
    slice->pool = read_text(reader, pool, "name");
    slice->generation = read_int(reader, pool, "generation", 0, INT64_MAX, 0);
    slice->counters =
        read_counters(reader, slice, read_array(reader, spec, "sharedCounters"), "name");
    slice->devices = ARENA_NEW(reader->arena, struct device, (size_t)cJSON_GetArraySize(devices));
    JSON_EACH (item, devices) {
        struct device *device = &slice->devices[slice->device_count++];
        *device = per_device ? read_location(reader, item) : common;
        device->name = read_text(reader, item, "name");
        device->id = id_in_pool(slice->driver, slice->pool, device->name);
        device->attributes = read_attributes(reader, item);
        device->taints = taints_read(reader, item, &device->taint_count);
        device->consumes = read_counters(
            reader, slice, read_array(reader, item, "consumesCounters"), "counterSet");
        device->shared = read_bool(reader, item, "allowMultipleAllocations", false);
        if (!strings_contain(&slice->nodes, device->node))
            *ARENA_PUSH(reader->arena, slice->nodes.items, slice->nodes.count) = device->node;
    }
    if (!slice->nodes.count)
        *ARENA_PUSH(reader->arena, slice->nodes.items, slice->nodes.count) = common.node;
}

static void read_class(struct reader *reader, const cJSON *json, struct object *object)
{
    struct device_class *class = (struct device_class *)object;
    const cJSON *spec = read_object(reader, json, "spec");
    class->resource =
        resource_id(arena_printf(reader->arena, DEVICE_CLASS_PREFIX "%s", object->name));
    class->extended_resource = read_name(reader, spec, "extendedResourceName");
    class->selector = device_selector_read(reader, spec);
}

/* Reads one request or alternative. False if it takes no device. */
static bool read_request(struct reader *reader, const cJSON *json, struct device_claim *claim,
                         struct device_request *request)
{
    const char *name = read_string(reader, json, "deviceClassName");
    if (!name)
        return false;
    *ARENA_PUSH(reader->arena, claim->classes.items, claim->classes.count) = name;
    bool all = text_equal(json_string_at(json, "allocationMode"), "All");
    *request = (struct device_request){
        .resource = arena_printf(reader->arena, DEVICE_CLASS_PREFIX "%s", name),
        .class_name = name,
        .count = all ? 0 : read_int(reader, json, "count", 0, INT64_MAX, 1),
        .selector = device_selector_read(reader, json),
    };
    request->selector.partial |= json_get(json, "capacity") != NULL;
    request->tolerations = tolerations_read(reader, json, &request->toleration_count);
    return !read_bool(reader, json, "adminAccess", false);
}

/* A result names its alternative as REQUEST/ALTERNATIVE. */
static bool was_chosen(const cJSON *results, const cJSON *request, const cJSON *alternative)
{
    const char *name = json_string_at(request, "name");
    JSON_EACH (result, name ? results : NULL) {
        const char *path = json_string_at(result, "request");
        if (text_starts_with(path, name) && path[strlen(name)] == '/')
            return text_equal(path + strlen(name) + 1, json_string_at(alternative, "name"));
    }
    return true;
}

static void name_requests(struct arena *arena, struct device_claim *claim)
{
    uint64_t hash = HASH_START;
    claim->is_plain = true;
    for (size_t i = 0; i < claim->request_count; i++)
        for (const struct device_request *each = &claim->requests[i]; each;
             each = each->otherwise) {
            hash = hash_number(hash_text(hash_number(hash, i), each->class_name),
                               (uint64_t)each->count);
            hash = tolerations_hash(device_selector_hash(hash, &each->selector), each->tolerations,
                                    each->toleration_count);
            claim->is_plain &=
                each->count && !each->selector.count && !each->toleration_count && !each->otherwise;
        }
    claim->resource = arena_printf(arena, DEVICE_CLAIM_PREFIX "%016" PRIx64, hash);
}

static void read_requests(struct reader *reader, const cJSON *spec, const cJSON *results,
                          struct device_claim *claim)
{
    const cJSON *list = read_array(reader, read_object(reader, spec, "devices"), "requests");
    claim->requests =
        ARENA_NEW(reader->arena, struct device_request, (size_t)cJSON_GetArraySize(list));
    JSON_EACH (item, list) {
        const cJSON *exactly = read_object(reader, item, "exactly");
        struct device_request *first = &claim->requests[claim->request_count];
        /* Before v1beta2, the request itself held these fields. */
        struct device_request *last =
            read_request(reader, exactly ? exactly : item, claim, first) ? first : NULL;
        JSON_EACH (alternative, read_array(reader, item, "firstAvailable")) {
            struct device_request *next =
                last ? ARENA_NEW(reader->arena, struct device_request, 1) : first;
            if (!read_request(reader, alternative, claim, next) ||
                !was_chosen(results, item, alternative))
                continue;
            if (last)
                last->otherwise = next;
            last = next;
        }
        claim->request_count += last != NULL;
    }
    claim->has_constraints = cJSON_GetArraySize(json_at(spec, "devices.constraints")) > 0;
    name_requests(reader->arena, claim);
}

static void read_claim(struct reader *reader, const cJSON *json, struct object *object)
{
    struct device_claim *claim = (struct device_claim *)object;
    const cJSON *allocation =
        read_object(reader, read_object(reader, json, "status"), "allocation");
    const cJSON *results =
        read_array(reader, read_object(reader, allocation, "devices"), "results");
    read_requests(reader, read_object(reader, json, "spec"), results, claim);
    claim->allocated = allocation != NULL;
    claim->nodes = node_selector_read(reader, read_object(reader, allocation, "nodeSelector"));
    claim->node = only_node(&claim->nodes);
    JSON_EACH (item, read_array(reader, json_get(json, "status"), "reservedFor")) {
        bool is_pod = text_equal(json_string_at(item, "resource"), "pods");
        *ARENA_PUSH(reader->arena, claim->consumers, claim->consumer_count) =
            (struct claim_consumer){is_pod ? read_name(reader, item, "name") : NULL,
                                    read_name(reader, item, "uid")};
    }
    claim->held = ARENA_NEW(reader->arena, uint64_t, (size_t)cJSON_GetArraySize(results));
    JSON_EACH (item, results) {
        const char *driver = json_string_at(item, "driver");
        if (driver && !strings_contain(&claim->drivers, driver))
            *ARENA_PUSH(reader->arena, claim->drivers.items, claim->drivers.count) =
                arena_strdup(reader->arena, driver);
        if (!read_bool(reader, item, "adminAccess", false))
            claim->held[claim->held_count++] =
                id_in_pool(driver, json_string_at(item, "pool"), json_string_at(item, "device"));
    }
}

static void read_template(struct reader *reader, const cJSON *json, struct object *object)
{
    read_requests(reader, read_object(reader, read_object(reader, json, "spec"), "spec"), NULL,
                  (struct device_claim *)object);
}

const struct kind device_slice_kind = {
    API_VERSION, "ResourceSlice", "resourceslices", false, sizeof(struct device_slice), read_slice,
    NULL};
const struct kind device_class_kind = {
    API_VERSION, "DeviceClass", "deviceclasses", false, sizeof(struct device_class),
    read_class,  NULL};
const struct kind device_claim_kind = {
    API_VERSION, "ResourceClaim", "resourceclaims", true, sizeof(struct device_claim), read_claim,
    NULL};
const struct kind device_template_kind = {
    API_VERSION, "ResourceClaimTemplate",     "resourceclaimtemplates",
    true,        sizeof(struct device_claim), read_template,
    NULL};

const struct device_class *device_class_serving(const struct store *store, const char *resource)
{
    if (text_starts_with(resource, DEVICE_CLASS_PREFIX))
        return (const struct device_class *)store_get(store, &device_class_kind, NULL,
                                                      resource + strlen(DEVICE_CLASS_PREFIX));
    /* Among several, Kubernetes takes the newest, and then the first by name. */
    const struct object *found = NULL;
    STORE_EACH (entry, store, &device_class_kind) {
        const struct object *class = store_object(entry);
        if (text_equal(((const struct device_class *)class)->extended_resource, resource) &&
            (!found || class->created > found->created ||
             (class->created == found->created && strcmp(class->name, found->name) < 0)))
            found = class;
    }
    return (const struct device_class *)found;
}

const struct device_claim *pod_device_claim(const struct store *store, const struct pod *pod,
                                            size_t index)
{
    const struct pod_claim *entry = &pod->claims[index];
    const char *namespace = pod->object.namespace;
    const struct object *found =
        pod->placeholder && entry->template
            ? NULL
            : store_get(store, &device_claim_kind, namespace, entry->claim);
    if (!found)
        found = store_get(store, &device_template_kind, namespace, entry->template);
    return (const struct device_claim *)found;
}

const char *pod_missing_claim(const struct store *store, const struct pod *pod)
{
    for (size_t i = 0; i < pod->claim_count; i++)
        if (!pod_device_claim(store, pod, i))
            return pod->claims[i].template ? pod->claims[i].template : pod->claims[i].claim;
    return NULL;
}

struct strings pod_device_classes(struct arena *arena, const struct store *store,
                                  const struct pod *pod, const char **missing)
{
    struct strings classes = {0};
    for (size_t i = 0; i < pod->claim_count; i++) {
        const struct device_claim *claim = pod_device_claim(store, pod, i);
        for (size_t j = 0; claim && j < claim->classes.count; j++)
            *ARENA_PUSH(arena, classes.items, classes.count) = claim->classes.items[j];
    }
    *missing = pod_missing_claim(store, pod);
    return classes;
}
