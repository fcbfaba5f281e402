#include "admit/pod/pod_spec.h"

#include "cluster/fields/networks.h"
#include "cluster/fields/quantity.h"

#include <stdlib.h>

static struct field_path member_path(struct reader *reader, const struct field_path *parent,
                                     const char *key)
{
    return (struct field_path){parent, key, -1, read_object(reader, parent->json, key)};
}

static struct field_path item_path(struct reader *reader, const struct field_path *parent,
                                   const char *key, size_t index, const cJSON *item)
{
    return (struct field_path){parent, key, (int)index, as_object(reader, item)};
}

static size_t length_of(const cJSON *list)
{
    return (size_t)cJSON_GetArraySize(list);
}

static const char *clean_path(struct arena *arena, const char *path)
{
    char *clean = arena_alloc(arena, strlen(path) + 2, 1);
    char *end = clean;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length == 2 && path[0] == '.' && path[1] == '.') {
            char *slash = memrchr(clean, '/', (size_t)(end - clean));
            end = slash ? slash : clean;
        } else if (length != 1 || *path != '.') {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    *end = '\0';
    return end == clean ? "/" : clean;
}

static void read_volume(struct reader *reader, struct admitted_pod *pod, struct pod_volume *volume)
{
    const cJSON *json = volume->field.json;
    volume->name = read_text(reader, json, "name");
    volume->type = "emptyDir";
    JSON_EACH (member, json)
        if (cJSON_IsObject(member))
            volume->type = member->string;

    const cJSON *host_path = read_object(reader, json, "hostPath");
    if (host_path && read_require(reader, host_path, "path"))
        volume->host_path = read_string(reader, host_path, "path");
    const cJSON *empty_dir = read_object(reader, json, "emptyDir");
    volume->in_memory = text_equal(read_string(reader, empty_dir, "medium"), "Memory");
    volume->size_limit =
        quantity_round(as_quantity(reader, json_get(empty_dir, "sizeLimit")), NANOS_PER_UNIT);
    volume->image = read_string(reader, read_object(reader, json, "image"), "reference");
    volume->claim =
        read_string(reader, read_object(reader, json, "persistentVolumeClaim"), "claimName");
    const cJSON *csi = read_object(reader, json, "csi");
    volume->driver = read_name(reader, csi, "driver");
    volume->bucket = read_name(reader, read_object(reader, csi, "volumeAttributes"), "bucketName");

    const cJSON *ephemeral = read_object(reader, json, "ephemeral");
    if (ephemeral)
        *ARENA_PUSH(reader->arena, pod->claim_templates, pod->claim_template_count) =
            (struct claim_template){
                volume->field, read_string(reader, json_at(ephemeral, "volumeClaimTemplate.spec"),
                                           "storageClassName")};
}

static int compare_volumes(const void *a, const void *b)
{
    return strcmp((*(const struct pod_volume *const *)a)->name,
                  (*(const struct pod_volume *const *)b)->name);
}

/* Gives the volumes in the order of their names. */
static const struct pod_volume **read_volumes(struct reader *reader, struct admitted_pod *pod)
{
    const cJSON *list = read_array(reader, pod->spec.json, "volumes");
    pod->volumes = ARENA_NEW(reader->arena, struct pod_volume, length_of(list));
    const struct pod_volume **sorted =
        ARENA_NEW(reader->arena, const struct pod_volume *, length_of(list));
    JSON_EACH (item, list) {
        struct pod_volume *volume = &pod->volumes[pod->volume_count];
        volume->field = item_path(reader, &pod->spec, "volumes", pod->volume_count, item);
        read_volume(reader, pod, volume);
        sorted[pod->volume_count++] = volume;
    }
    qsort(sorted, pod->volume_count, sizeof *sorted, compare_volumes);
    return sorted;
}

static void read_mounts(struct reader *reader, const struct pod_volume **volumes,
                        size_t volume_count, struct container *container)
{
    const cJSON *list = read_array(reader, container->field.json, "volumeMounts");
    container->mounts = ARENA_NEW(reader->arena, struct mount, length_of(list));
    JSON_EACH (item, list) {
        const struct pod_volume *wanted =
            &(struct pod_volume){.name = read_text(reader, item, "name")};
        const struct pod_volume **found =
            bsearch(&wanted, volumes, volume_count, sizeof *volumes, compare_volumes);
        size_t index = container->mount_count++;
        container->mounts[index] = (struct mount){
            .field = item_path(reader, &container->field, "volumeMounts", index, item),
            .path = clean_path(reader->arena, read_text(reader, item, "mountPath")),
            .volume = found ? *found : NULL,
            .read_only = read_bool(reader, item, "readOnly", false),
            .recursive_read_only =
                text_equal(read_string(reader, item, "recursiveReadOnly"), "Enabled"),
        };
    }
}

static void read_environment(struct reader *reader, struct container *container)
{
    const struct field_path *field = &container->field;
    const cJSON *list = read_array(reader, field->json, "env");
    container->variables = ARENA_NEW(reader->arena, struct variable, length_of(list));
    JSON_EACH (item, list) {
        const cJSON *from = read_object(reader, item, "valueFrom");
        const cJSON *key = read_object(reader, from, "configMapKeyRef");
        size_t index = container->variable_count++;
        container->variables[index] = (struct variable){
            .field = item_path(reader, field, "env", index, item),
            .name = read_text(reader, item, "name"),
            .value = from ? NULL : read_text(reader, item, "value"),
            .config_map = read_name(reader, key, "name"),
            .config_key = read_name(reader, key, "key"),
        };
    }
    list = read_array(reader, field->json, "envFrom");
    container->sources = ARENA_NEW(reader->arena, struct env_source, length_of(list));
    JSON_EACH (item, list) {
        const cJSON *map = read_object(reader, item, "configMapRef");
        size_t index = container->source_count++;
        container->sources[index] = (struct env_source){
            .field = item_path(reader, field, "envFrom", index, item),
            .prefix = read_text(reader, item, "prefix"),
            .config_map = read_name(reader, map, "name"),
            .optional = read_bool(reader, map, "optional", false),
        };
    }
}

static struct resources read_resources(struct reader *reader, const cJSON *container)
{
    enum {
        MOST_RESOURCES = 256
    };
    const cJSON *json = read_object(reader, container, "resources");
    struct resources limits = resources_read(reader, json, "limits");
    struct resources requests = resources_read(reader, json, "requests");
    if (requests.count > MOST_RESOURCES)
        reader_fail(reader, json, "a container may ask for at most %d resources", MOST_RESOURCES);
    for (size_t i = 0; i < requests.count && !reader->failed; i++) {
        const struct resource *request = &requests.items[i];
        int64_t more = request->amount - resources_get(&limits, request->id);
        if (more > 0)
            limits = resources_plus(reader->arena, &limits, request->name, more);
    }
    return limits;
}

static void read_security(struct reader *reader, const cJSON *spec, struct container *container)
{
    const cJSON *shared = read_object(reader, spec, "securityContext");
    const cJSON *own = read_object(reader, container->field.json, "securityContext");
    const cJSON *capabilities = read_object(reader, own, "capabilities");
    container->privileged = read_bool(reader, own, "privileged", false);
    container->capabilities_added = read_strings(reader, capabilities, "add");
    container->capabilities_dropped = read_strings(reader, capabilities, "drop");
    container->run_as_user = read_int(reader, own, "runAsUser", 0, INT32_MAX,
                                      read_int(reader, shared, "runAsUser", 0, INT32_MAX, -1));
    container->run_as_non_root =
        read_bool(reader, own, "runAsNonRoot", read_bool(reader, shared, "runAsNonRoot", false));
}

static void read_containers(struct reader *reader, struct admitted_pod *pod,
                            const struct pod_volume **volumes)
{
    static const char *const keys[] = {[CONTAINER_INIT] = "initContainers",
                                       [CONTAINER_REGULAR] = "containers",
                                       [CONTAINER_EPHEMERAL] = "ephemeralContainers"};
    const cJSON *lists[COUNT(keys)];
    size_t count = 0;
    for (size_t sort = 0; sort < COUNT(keys); sort++) {
        lists[sort] = read_array(reader, pod->spec.json, keys[sort]);
        count += length_of(lists[sort]);
    }
    if (!json_first(lists[CONTAINER_REGULAR]) && !pod->is_template)
        reader_fail(reader, field_path_nearest(&pod->spec, NULL), "the pod has no containers");

    pod->containers = ARENA_NEW(reader->arena, struct container, count);
    for (unsigned sort = 0; sort < COUNT(keys); sort++) {
        size_t index = 0;
        JSON_EACH (item, lists[sort]) {
            struct container *container = &pod->containers[pod->container_count++];
            container->field = item_path(reader, &pod->spec, keys[sort], index++, item);
            container->sort = sort;
            container->name = read_text(reader, item, "name");
            container->image = read_text(reader, item, "image");
            container->resources = read_resources(reader, item);
            read_security(reader, pod->spec.json, container);
            read_environment(reader, container);
            read_mounts(reader, volumes, pod->volume_count, container);
        }
    }
}

static void read_attachments(struct arena *arena, struct admitted_pod *pod, const char *key)
{
    const char *value = labels_get(&pod->annotations, key);
    if (!value)
        return;
    struct field_path field = annotation_path(arena, pod, key);
    struct strings networks = {0};
    struct error error;
    if (!networks_parse(arena, key, value, pod->namespace, &networks, &error)) {
        pod->bad_annotation = field;
        pod->bad_annotation_cause = arena_strdup(arena, error.text);
    }
    bool multus = !text_equal(key, KEY_GKE_INTERFACES);
    const cJSON *entry = multus && strchr(value, '[')
                             ? json_first(json_parse(arena, value, strlen(value), &error))
                             : NULL;
    for (size_t i = 0; i < networks.count; i++, entry = entry ? entry->next : NULL) {
        const char *network = networks.items[i];
        const char *slash = strrchr(network, '/');
        *ARENA_PUSH(arena, pod->attachments, pod->attachment_count) = (struct attachment){
            .field = field,
            .network = network,
            .namespace = arena_strndup(arena, network, (size_t)(slash - network)),
            .name = slash + 1,
            .multus = multus,
            .entry = entry,
        };
    }
}

static void read_references(struct reader *reader, struct admitted_pod *pod)
{
    const cJSON *spec = pod->spec.json;
    const char *account = read_name(reader, spec, "serviceAccountName");
    account = account ? account : read_name(reader, spec, "serviceAccount");
    pod->service_account = account ? account : "default";
    JSON_EACH (item, read_array(reader, spec, "imagePullSecrets")) {
        const char *name = read_name(reader, item, "name");
        if (name)
            *ARENA_PUSH(reader->arena, pod->pull_secrets.items, pod->pull_secrets.count) = name;
    }
}

static const char *generated_claim(const struct admitted_pod *pod, const char *entry)
{
    JSON_EACH (status, json_at(pod->field.json, "status.resourceClaimStatuses"))
        if (text_equal(json_string_at(status, "name"), entry))
            return json_string_at(status, "resourceClaimName");
    return NULL;
}

static void read_claims(struct reader *reader, struct admitted_pod *pod)
{
    const cJSON *list = read_array(reader, pod->spec.json, "resourceClaims");
    if (length_of(list) > MAX_CLAIMS) {
        reader_fail(reader, list, "the limit is %d claims", MAX_CLAIMS);
        return;
    }
    size_t index = 0;
    JSON_EACH (item, list) {
        const char *name = read_name(reader, item, "resourceClaimName");
        *ARENA_PUSH(reader->arena, pod->claims, pod->claim_count) = (struct claim){
            .field = item_path(reader, &pod->spec, "resourceClaims", index++, item),
            .name = name ? name : generated_claim(pod, json_string_at(item, "name")),
            .template = name ? NULL : read_name(reader, item, "resourceClaimTemplateName"),
        };
    }
}

static void check_size(struct reader *reader, const struct admitted_pod *pod)
{
    size_t mounts = 0;
    EACH (container, pod)
        mounts += container->mount_count;
    if (pod->container_count > MAX_CONTAINERS || pod->volume_count > MAX_VOLUMES ||
        mounts > MAX_MOUNTS)
        reader_fail(reader, pod->spec.json,
                    "the limit is %d containers, %d volumes and %d volume mounts", MAX_CONTAINERS,
                    MAX_VOLUMES, MAX_MOUNTS);
}

struct admitted_pod *admitted_pod_read(struct reader *reader, const cJSON *json, const char *path,
                                       const char *namespace)
{
    struct admitted_pod *pod = ARENA_NEW(reader->arena, struct admitted_pod, 1);
    pod->field = (struct field_path){NULL, path, -1, json};
    pod->metadata = member_path(reader, &pod->field, "metadata");
    pod->spec = member_path(reader, &pod->field, "spec");
    pod->document = reader->root;
    pod->is_template = json != reader->root;
    pod->namespace = namespace;
    pod->labels = labels_read(reader, pod->metadata.json, "labels");
    pod->annotations = labels_read(reader, pod->metadata.json, "annotations");
    for (const char *const *key = network_annotations; *key; key++)
        read_attachments(reader->arena, pod, *key);

    const cJSON *spec = pod->spec.json;
    const char *scheduler = read_name(reader, spec, "schedulerName");
    pod->scheduler_name = scheduler ? scheduler : DEFAULT_SCHEDULER;
    pod->runtime_class = read_name(reader, spec, "runtimeClassName");
    pod->node_name = read_name(reader, spec, "nodeName");
    pod->host_network = read_bool(reader, spec, "hostNetwork", false);
    pod->host_ipc = read_bool(reader, spec, "hostIPC", false);
    pod->node_selector = labels_read(reader, spec, "nodeSelector");
    const cJSON *affinity =
        read_object(reader, read_object(reader, spec, "affinity"), "nodeAffinity");
    pod->affinity = node_selector_read(
        reader, read_object(reader, affinity, "requiredDuringSchedulingIgnoredDuringExecution"));
    read_references(reader, pod);
    read_claims(reader, pod);
    read_containers(reader, pod, read_volumes(reader, pod));
    check_size(reader, pod);
    return pod;
}

static bool term_selects(const struct selector *term, const char *key, const char *value)
{
    for (size_t i = 0; i < term->count; i++) {
        const struct requirement *item = &term->items[i];
        if (!text_equal(item->key, key) || item->op == OP_NOT_IN || item->op == OP_DOES_NOT_EXIST)
            continue;
        if (!value || (item->op == OP_IN && item->values.count == 1 &&
                       text_equal(item->values.items[0], value)))
            return true;
    }
    return false;
}

bool pod_selects(const struct admitted_pod *pod, const char *key, const char *value)
{
    const char *selected = labels_get(&pod->node_selector, key);
    if (selected)
        return !value || text_equal(selected, value);
    for (size_t i = 0; i < pod->affinity.count; i++)
        if (!term_selects(&pod->affinity.terms[i].labels, key, value))
            return false;
    return pod->affinity.count > 0;
}

bool pod_may_run_on(const struct admitted_pod *pod, const struct node *node)
{
    if (pod->node_name)
        return text_equal(pod->node_name, node->object.name);
    for (struct label wanted = {0}; labels_next(&pod->node_selector, &wanted);)
        if (!text_equal(labels_get(&node->labels, wanted.key), wanted.value))
            return false;
    return node_selector_matches(&pod->affinity, node);
}

bool pod_attaches(const struct admitted_pod *pod, const char *network)
{
    EACH (attachment, pod)
        if (text_equal(attachment->network, network))
            return true;
    return false;
}

static struct field_path keyed_path(struct arena *arena, const struct admitted_pod *pod,
                                    const char *map, const char *key)
{
    char *path = arena_alloc(arena, strlen(map) + strlen(key) + sizeof "[]", 1);
    stpcpy(stpcpy(stpcpy(stpcpy(path, map), "["), key), "]");
    return (struct field_path){&pod->metadata, path, -1,
                               json_get(json_get(pod->metadata.json, map), key)};
}

struct field_path label_path(struct arena *arena, const struct admitted_pod *pod, const char *key)
{
    return keyed_path(arena, pod, "labels", key);
}

struct field_path annotation_path(struct arena *arena, const struct admitted_pod *pod,
                                  const char *key)
{
    return keyed_path(arena, pod, "annotations", key);
}
