#include "cluster/objects/pod.h"

#include "base/clock.h"
#include "base/hash.h"
#include "cluster/fields/label_intern.h"
#include "cluster/fields/networks.h"
#include "cluster/fields/shared.h"
#include "cluster/fields/well_known.h"
#include "cluster/objects/pod_limits.h"

#include <stdlib.h>
#include <sys/param.h>

struct owner owner_read(struct reader *reader, const cJSON *metadata)
{
    JSON_EACH (item, read_array(reader, metadata, "ownerReferences"))
        if (read_bool(reader, item, "controller", false))
            return (struct owner){
                read_string(reader, item, "apiVersion"), read_string(reader, item, "kind"),
                read_string(reader, item, "name"), read_string(reader, item, "uid")};
    return (struct owner){0};
}

bool owner_is(const struct owner *owner, const struct kind *kind)
{
    return owner->api_version && owner->name && text_equal(owner->kind, kind->name) &&
           strncmp(owner->api_version, kind->api_version, strcspn(kind->api_version, "/") + 1) == 0;
}

/* By name alone, which takes in the kinds that copy these, such as Kruise's StatefulSet. */
bool pod_is_service(const struct pod *pod)
{
    return words_contain(
        WORDS("ReplicaSet", "ReplicationController", "StatefulSet", "PodClique", "RoleInstance"),
        pod->controller.kind);
}

/* A size, a rank or a name is one short word. Networks are kept in their own field. */
static bool annotation_matters(const char *key, const char *value)
{
    if (text_starts_with(key, "topogate.io/") || text_equal(key, KEY_KUEUE_SLICE_CONSTRAINTS))
        return true;
    for (const char *const *prefix =
             WORDS("kubernetes.io/", "checksum/", "cni.projectcalico.org/", "prometheus.io/");
         *prefix; prefix++)
        if (text_starts_with(key, *prefix))
            return false;
    size_t word = strcspn(value, " \n{[\"");
    return !value[word] && word <= LONGEST_POD_TEXT;
}

/* An unreadable annotation attaches nothing: the network plugin refuses it too. */
static void read_networks(struct reader *reader, const cJSON *annotations, struct pod *pod)
{
    struct error ignored;
    for (const char *const *key = network_annotations; *key; key++)
        networks_parse(reader->arena, *key, cJSON_GetStringValue(json_get(annotations, *key)),
                       pod->object.namespace, &pod->networks, &ignored);
}

static void read_claims(struct reader *reader, const cJSON *spec, const cJSON *status,
                        struct pod *pod)
{
    pod->extended_claim =
        read_name(reader, json_get(status, "extendedResourceClaimStatus"), "resourceClaimName");
    const cJSON *list = read_array(reader, spec, "resourceClaims");
    pod->claims = ARENA_NEW(reader->arena, struct pod_claim, (size_t)cJSON_GetArraySize(list));
    JSON_EACH (item, list) {
        struct pod_claim *claim = &pod->claims[pod->claim_count++];
        claim->claim = read_string(reader, item, "resourceClaimName");
        claim->template = read_string(reader, item, "resourceClaimTemplateName");
        JSON_EACH (made, read_array(reader, status, "resourceClaimStatuses"))
            if (!claim->claim &&
                text_equal(json_string_at(made, "name"), json_string_at(item, "name")))
                claim->claim = read_string(reader, made, "resourceClaimName");
    }
}

/* Kubernetes 1.35 has workloadRef, and later versions have schedulingGroup. */
static const struct scheduling_group *read_group(struct reader *reader, const cJSON *spec)
{
    const cJSON *reference = read_object(reader, spec, "workloadRef");
    struct scheduling_group group = {0};
    if (reference) {
        const char *replica = read_name(reader, reference, "podGroupReplicaKey");
        group.object = read_name(reader, reference, "name");
        group.in_workload = read_name(reader, reference, "podGroup");
        if (group.object && group.in_workload)
            group.key = arena_printf(reader->arena, "%s-%s%s%s", group.object, group.in_workload,
                                     replica ? "-" : "", replica ? replica : "");
    } else {
        group.key = group.object =
            read_name(reader, read_object(reader, spec, "schedulingGroup"), "podGroupName");
    }
    return group.key
               ? memcpy(ARENA_NEW(reader->arena, struct scheduling_group, 1), &group, sizeof group)
               : NULL;
}

static void read_scheduling(struct reader *reader, const cJSON *spec, struct pod *pod)
{
    static const char usual[] = "default-scheduler";
    const char *scheduler = text_equal(json_string_at(spec, "schedulerName"), usual)
                                ? NULL
                                : read_name(reader, spec, "schedulerName");
    pod->scheduler_name = scheduler ? scheduler : usual;
    pod->node_name = read_name(reader, spec, "nodeName");
    pod->priority = (int32_t)read_int(reader, spec, "priority", INT32_MIN, INT32_MAX, 0);
    const cJSON *grace = json_get(spec, "terminationGracePeriodSeconds");
    pod->grace_seconds =
        cJSON_IsNumber(grace) ? (uint16_t)MAX(0, MIN(grace->valuedouble, UINT16_MAX)) : 30;
    pod->group = read_group(reader, spec);
    pod->never_preempts = text_equal(json_string_at(spec, "preemptionPolicy"), "Never");
    JSON_EACH (gate, read_array(reader, spec, "schedulingGates")) {
        const char *name = read_string(reader, gate, "name");
        if (name)
            *ARENA_PUSH(reader->arena, pod->scheduling_gates.items, pod->scheduling_gates.count) =
                name;
    }
}

/* The kubelet's time if there is one yet, else the scheduler's. */
static int64_t read_start(const cJSON *status, int64_t created)
{
    int64_t start = created;
    if (time_parse(json_string_at(status, "startTime"), &start))
        return start;
    JSON_EACH (condition, json_get(status, "conditions"))
        if (text_equal(json_string_at(condition, "type"), "PodScheduled") &&
            text_equal(json_string_at(condition, "status"), "True"))
            time_parse(json_string_at(condition, "lastTransitionTime"), &start);
    return start;
}

static void read_status(struct reader *reader, const cJSON *status, struct pod *pod)
{
    const char *phase = json_string_at(status, "phase");
    pod->succeeded = text_equal(phase, "Succeeded");
    pod->finished = pod->succeeded || text_equal(phase, "Failed");
    pod->pending = text_equal(phase, "Pending");
    pod->nominated_node = read_name(reader, status, "nominatedNodeName");
    JSON_EACH (condition, read_array(reader, status, "conditions")) {
        if (text_equal(json_string_at(condition, "type"), "Ready"))
            pod->ready = text_equal(json_string_at(condition, "status"), "True");
        if (!text_equal(json_string_at(condition, "type"), "PodScheduled"))
            continue;
        if (text_equal(json_string_at(condition, "status"), "False")) {
            pod->unschedulable = read_string(reader, condition, "message");
            pod->scheduler_error =
                text_equal(json_string_at(condition, "reason"), "SchedulerError");
        } else {
            pod->bound_at = read_time(reader, condition, "lastTransitionTime", 0);
        }
    }
}

bool pod_asks_for_devices(const struct pod *pod)
{
    for (size_t i = 0; i < pod->requests.count; i++)
        if (strchr(pod->requests.items[i].name, '/'))
            return true;
    return pod->claim_count > 0;
}

static bool is_trust_domain(const char *key, const char *value)
{
    (void)value;
    return text_equal(key, KEY_TRUST_DOMAIN);
}

/* Of a pod that is set aside: the room that it takes, and enough to tell it the cause. */
static void read_outline(struct reader *reader, const cJSON *json, struct pod *pod)
{
    const cJSON *metadata = json_get(json, "metadata");
    const cJSON *spec = json_get(json, "spec");
    const char *scheduler = json_string_at(spec, "schedulerName");
    struct error ignored;
    struct reader lenient = *reader;
    lenient.error = &ignored;
    pod->labels = labels_read_some(reader, metadata, "labels", is_trust_domain);
    pod->requests = resources_read_pod(&lenient, spec, NULL);
    pod->node_name = read_name(reader, spec, "nodeName");
    pod->priority = (int32_t)read_int(reader, spec, "priority", INT32_MIN, INT32_MAX, 0);
    pod->scheduler_name = arena_printf(reader->arena, "%.*s", LONGEST_POD_TEXT,
                                       scheduler && *scheduler ? scheduler : "default-scheduler");
    pod->constraints = constraints_read(reader, NULL, &pod->labels, &pod->object, true);
    read_status(reader, json_get(json, "status"), pod);

    static const char *gate[] = {KEY_GANG};
    JSON_EACH (item, json_get(spec, "schedulingGates"))
        if (text_equal(json_string_at(item, "name"), KEY_GANG))
            pod->scheduling_gates = (struct strings){gate, 1};
    const cJSON *annotations = json_get(metadata, "annotations");
    const char *told = cJSON_GetStringValue(json_get(annotations, KEY_WAITING));
    if (text_equal(told, pod->set_aside))
        pod->annotations = labels_pack(reader->arena, &(struct label){KEY_WAITING, told}, 1);
    pod->hides_demand = json_first(json_get(spec, "resourceClaims")) ||
                        json_get(annotations, KEY_GANG) ||
                        json_get(json_get(metadata, "labels"), KEY_GANG);
}

/* An index, or the pod's name. */
static bool differs_among_siblings(const char *key, const char *value)
{
    return !value[strspn(value, "0123456789")] ||
           text_equal(key, "statefulset.kubernetes.io/pod-name");
}

static bool is_common_to_siblings(const char *key, const char *value)
{
    return !differs_among_siblings(key, value);
}

/* Moves the requests, the owner and `labels` to memory that is shared by all with the same. */
static void share_with_siblings(struct pod *pod, struct labels *labels, struct arena *arena)
{
    for (size_t i = 0; i < pod->requests.count; i++)
        if (label_key_slot(pod->requests.items[i].name) < 0)
            pod->requests.items[i].name = arena_strdup(arena, pod->requests.items[i].name);
    struct owner *owner = &pod->controller;
    const char **texts[] = {&labels->packed, &owner->api_version, &owner->kind,
                            &owner->name,    &owner->uid,         &pod->object.namespace};
    size_t offsets[COUNT(texts) + 1] = {pod->requests.count * sizeof *pod->requests.items};
    for (size_t i = 0; i < COUNT(texts); i++)
        offsets[i + 1] = offsets[i] + (!*texts[i] ? 0
                                       : i        ? strlen(*texts[i]) + 1
                                                  : labels_size(labels));

    /* A hash will do, as the namespace is compared in full. */
    uint64_t constraints = hash_strings(pod->shape, &pod->constraints->volume_claims);
    size_t size = offsets[COUNT(texts)] + sizeof constraints;
    char *bytes = memcpy(xcalloc(size, 1), pod->requests.items, offsets[0]);
    for (size_t i = 0; i < COUNT(texts); i++)
        if (*texts[i])
            memcpy(bytes + offsets[i], *texts[i], offsets[i + 1] - offsets[i]);
    memcpy(bytes + offsets[COUNT(texts)], &constraints, sizeof constraints);
    const char *shared = pod->object.shared = shared_get(bytes, size);
    free(bytes);

    pod->requests.items = (struct resource *)pod->object.shared;
    for (size_t i = 0; i < COUNT(texts); i++)
        *texts[i] = *texts[i] ? shared + offsets[i] : NULL;
}

static const struct constraints *read_constraints(struct reader *reader, const cJSON *json,
                                                  const struct pod *pod)
{
    bool settled = pod->node_name && !pod_asks_for_devices(pod) && !pod_has_settings(pod);
    return constraints_read(reader, json_get(json, "spec"), &pod->labels, &pod->object, settled);
}

struct rereading {
    struct reader reader;
    const cJSON *json;
    const struct pod *pod;
    size_t size;
};

static const void *reread_constraints(struct arena *arena, void *context)
{
    struct rereading *again = context;
    arena_reserve(arena, again->size);
    again->reader.arena = arena;
    return read_constraints(&again->reader, again->json, again->pod);
}

/* Its labels, owner and requests go to the arena of `passing`. */
static void read_fields(struct reader *reader, struct reader *passing, const cJSON *json,
                        struct pod *pod)
{
    const cJSON *metadata = read_object(reader, json, "metadata");
    const cJSON *annotations = read_object(reader, metadata, "annotations");
    const cJSON *spec = read_object(reader, json, "spec");
    const cJSON *status = read_object(reader, json, "status");

    passing->failed = reader->failed;
    pod->labels = labels_read(passing, metadata, "labels");
    pod->controller = owner_read(passing, metadata);
    pod->requests = resources_read_pod(passing, spec, status);
    reader->failed = passing->failed;
    pod->annotations = labels_read_some(reader, metadata, "annotations", annotation_matters);
    if (json_string_at(metadata, "deletionTimestamp"))
        time_parse(json_string_at(metadata, "deletionTimestamp"), &pod->terminates_at);
    pod->resident = text_equal(pod->controller.kind, "DaemonSet") ||
                    json_get(annotations, "kubernetes.io/config.mirror");
    read_scheduling(reader, spec, pod);
    read_status(reader, status, pod);
    pod->run_time = run_time_read(metadata, json_get(spec, "activeDeadlineSeconds"));
    pod->started = pod->node_name ? read_start(status, pod->object.created) : 0;
    pod->not_started = pod->node_name ? pod_start_read(reader->arena, spec, status) : NULL;
    read_networks(reader, annotations, pod);
    read_claims(reader, spec, status, pod);
    JSON_EACH (volume, read_array(reader, spec, "volumes")) {
        const char *path = json_string_at(volume, "hostPath.path");
        pod->mounts_rdma |= path && host_path_reaches_rdma(path);
    }
}

static void read_pod(struct reader *reader, const cJSON *json, struct object *object)
{
    struct pod *pod = (struct pod *)object;
    pod->set_aside = pod_limit_passed(reader->arena, json);
    if (pod->set_aside) {
        read_outline(reader, json, pod);
        return;
    }
    struct arena scratch = {0};
    struct reader passing = *reader;
    passing.arena = pod->placeholder ? reader->arena : &scratch;
    read_fields(reader, &passing, json, pod);
    passing.failed = reader->failed;
    arena_alloc(passing.arena, 0, 0); /* aligns `used` */
    size_t before = passing.arena->used;
    pod->constraints = read_constraints(&passing, json, pod);
    struct rereading again = {*reader, json, pod, passing.arena->used - before};
    reader->failed = passing.failed;
    pod->shape = reader->failed ? 0 : pod_constraints_hash(pod);

    if (!pod->placeholder && !reader->failed) {
        const cJSON *metadata = json_get(json, "metadata");
        struct labels own = labels_read_some(&passing, metadata, "labels", differs_among_siblings);
        struct labels rest = labels_read_some(&passing, metadata, "labels", is_common_to_siblings);
        share_with_siblings(pod, &rest, reader->arena);
        pod->labels = labels_chain(reader->arena, &own, &rest);
        pod->constraints = shared_made(object->shared, reread_constraints, &again);
    }
    arena_free(&scratch);
}

uint64_t pod_constraints_hash(const struct pod *pod)
{
    return hash_text(constraints_hash(pod->constraints),
                     labels_get(&pod->labels, KEY_TRUST_DOMAIN));
}

const struct kind pod_kind = {"v1", "Pod", "pods", true, sizeof(struct pod), read_pod, NULL};

const struct pod *pod_read_template(struct reader *reader, const cJSON *template,
                                    const char *namespace)
{
    struct pod *pod = ARENA_NEW(reader->arena, struct pod, 1);
    pod->object = (struct object){.kind = &pod_kind,
                                  .key = "",
                                  .namespace = namespace,
                                  .name = "",
                                  .uid = "",
                                  .resource_version = ""};
    pod->placeholder = true;
    read_pod(reader, template, &pod->object);
    return pod;
}

const char *pod_setting(const struct pod *pod, const char *key)
{
    const char *value = labels_get(&pod->annotations, key);
    return value ? value : labels_get(&pod->labels, key);
}

const char *const pod_keys[] = {KEY_GANG,          KEY_GANG_SIZE,
                                KEY_GANG_MIN_SIZE, KEY_GANG_REQUIRED_LEVEL,
                                KEY_RANK,          KEY_REQUIRED_LEVEL,
                                KEY_SEGMENT_SIZE,  KEY_SEGMENT_LEVEL,
                                KEY_PATIENCE,      NULL};

static bool has_any(const struct pod *pod, const char *const *keys)
{
    while (*keys && !pod_setting(pod, *keys))
        keys++;
    return *keys != NULL;
}

bool pod_asks_kueue(const struct pod *pod)
{
    return has_any(pod,
                   WORDS(KEY_KUEUE_TOPOLOGY, KEY_KUEUE_PREFERRED_TOPOLOGY, KEY_KUEUE_SLICE_TOPOLOGY,
                         KEY_KUEUE_SLICE_SIZE, KEY_KUEUE_SLICE_CONSTRAINTS));
}

bool pod_has_settings(const struct pod *pod)
{
    return has_any(pod, pod_keys) || pod_asks_kueue(pod);
}

struct pod *pod_copy(struct arena *arena, const struct pod *pod)
{
    struct pod *copy = ARENA_NEW(arena, struct pod, 1);
    /* Other threads change the count of references meanwhile. */
    size_t before = offsetof(struct pod, object.references);
    size_t after = before + sizeof pod->object.references;
    memcpy(copy, pod, before);
    memcpy((char *)copy + after, (const char *)pod + after, sizeof *pod - after);
    return copy;
}

void pods_remove(const struct pod **pods, size_t *count, const struct pod *pod)
{
    size_t at = 0;
    while (at < *count && pods[at] != pod)
        at++;
    if (at < *count)
        pods[at] = pods[--*count];
}
