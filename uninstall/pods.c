/*
 * A gate can be lifted, but a pod's scheduler cannot be changed, so such a pod is exchanged for a
 * copy. It first loses its finalizers: a Job counts only the deleted pods that have its own.
 */
#include "admit/pod/pod_spec.h"
#include "cluster/fields/well_known.h"
#include "cluster/objects/pod.h"
#include "uninstall/uninstall.h"

enum {
    CONFLICT = 409
};

static bool is_our_gate(const cJSON *gate)
{
    return text_equal(json_string_at(gate, "name"), KEY_GANG);
}

static cJSON *copy_without(const cJSON *object, const char *const *keys)
{
    cJSON *copy = cJSON_CreateObject();
    JSON_EACH (member, object)
        if (!words_contain(keys, member->string))
            cJSON_AddItemToObject(copy, member->string, cJSON_Duplicate(member, true));
    return copy;
}

static const char *copy_of(struct arena *arena, const cJSON *json)
{
    cJSON *metadata = copy_without(json_get(json, "metadata"),
                                   WORDS("uid", "resourceVersion", "generation",
                                         "creationTimestamp", "managedFields", "annotations"));
    cJSON_AddItemToObject(
        metadata, "annotations",
        copy_without(json_at(json, "metadata.annotations"), WORDS(KEYS_OF_THE_SERVER)));
    /* Admission sets the last two from the priority class, and refuses values that differ. */
    cJSON *spec = copy_without(json_get(json, "spec"), WORDS("schedulerName", "schedulingGates",
                                                             "priority", "preemptionPolicy"));
    cJSON_AddStringToObject(spec, "schedulerName", DEFAULT_SCHEDULER);
    cJSON *gates = cJSON_AddArrayToObject(spec, "schedulingGates");
    JSON_EACH (gate, json_at(json, "spec.schedulingGates"))
        if (!is_our_gate(gate))
            cJSON_AddItemToArray(gates, cJSON_Duplicate(gate, true));
    cJSON *copy = cJSON_CreateObject();
    cJSON_AddStringToObject(copy, "apiVersion", "v1");
    cJSON_AddStringToObject(copy, "kind", "Pod");
    cJSON_AddItemToObject(copy, "metadata", metadata);
    cJSON_AddItemToObject(copy, "spec", spec);
    return json_print_into(arena, copy);
}

void left_pod_read(struct reader *reader, const cJSON *json, struct object *object)
{
    struct left_pod *pod = (struct left_pod *)object;
    pod->controller = owner_read(reader, json_get(json, "metadata")).uid;
    if (object->deleting || json_at(json, "spec.nodeName") ||
        !text_equal(json_string_at(json, "status.phase"), "Pending"))
        return;
    pod->replaceable = pod->controller && json_at(json, "metadata.generateName");
    JSON_EACH (gate, json_at(json, "spec.schedulingGates"))
        pod->gated |= is_our_gate(gate);
    const char *scheduler = json_string_at(json, "spec.schedulerName");
    if (scheduler && strings_contain(object->kind->context, scheduler))
        pod->copy = copy_of(reader->arena, json);
}

/* Pods that go through the same calls side by side. One that fails a call drops out. */
struct batch {
    struct uninstall *uninstall;
    const struct left_pod *pods[KUBE_PARALLEL_CALLS];
    size_t count;
};

struct step {
    struct kube_call (*call)(struct arena *arena, const struct left_pod *pod);
    /* Whether the pod goes on although the call failed; may be NULL. */
    bool (*bears)(const struct kube_call *call, const struct left_pod *pod);
};

static void take_step(struct batch *batch, struct step step)
{
    struct arena arena = {0};
    struct kube_call calls[KUBE_PARALLEL_CALLS];
    size_t count = batch->count;
    for (size_t i = 0; i < count; i++)
        calls[i] = step.call(&arena, batch->pods[i]);
    if (count)
        kube_call_all(batch->uninstall->kube, &arena, calls, count);
    batch->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!calls[i].problem || (step.bears && step.bears(&calls[i], batch->pods[i])))
            batch->pods[batch->count++] = batch->pods[i];
        else
            uninstall_leave(batch->uninstall, &batch->pods[i]->object, calls[i].problem);
    }
    arena_free(&arena);
}

static struct kube_call call_on(struct arena *arena, const struct left_pod *pod, const char *method,
                                const char *type, const char *body)
{
    return (struct kube_call){
        .method = method,
        .path = kube_path(arena, &pod_kind, pod->object.namespace, pod->object.name, NULL),
        .content_type = type,
        .body = body};
}

static const char *quoted(struct arena *arena, const char *text)
{
    return json_print_into(arena, cJSON_CreateString(text));
}

static struct kube_call lift_gate(struct arena *arena, const struct left_pod *pod)
{
    return call_on(arena, pod, "PATCH", KUBE_STRATEGIC_PATCH,
                   "{\"spec\":{\"schedulingGates\":[{\"name\":\"" KEY_GANG
                   "\",\"$patch\":\"delete\"}]}}");
}

static struct kube_call create_copy(struct arena *arena, const struct left_pod *pod)
{
    return (struct kube_call){.method = "POST",
                              .path =
                                  kube_path(arena, &pod_kind, pod->object.namespace, NULL, NULL),
                              .content_type = KUBE_JSON,
                              .body = pod->copy};
}

static struct kube_call try_copy(struct arena *arena, const struct left_pod *pod)
{
    struct kube_call call = create_copy(arena, pod);
    call.path = arena_printf(arena, "%s?dryRun=All", call.path);
    return call;
}

static bool has_successor(const struct kube_call *call, const struct left_pod *pod)
{
    return pod->replaceable || call->status == CONFLICT;
}

/* The pod itself holds the name and the quota, and both are looked at last. */
static bool would_have_successor(const struct kube_call *call, const struct left_pod *pod)
{
    return has_successor(call, pod) || strstr(call->problem, "exceeded quota");
}

static struct kube_call drop_finalizers(struct arena *arena, const struct left_pod *pod)
{
    return call_on(arena, pod, "PATCH", KUBE_MERGE_PATCH,
                   arena_printf(arena,
                                "{\"metadata\":{\"resourceVersion\":%s,\"finalizers\":null}}",
                                quoted(arena, pod->object.resource_version)));
}

static struct kube_call delete_pod(struct arena *arena, const struct left_pod *pod)
{
    return call_on(
        arena, pod, "DELETE", KUBE_JSON,
        arena_printf(arena, "{\"preconditions\":{\"uid\":%s}}", quoted(arena, pod->object.uid)));
}

/* Without a reply the pod may be gone, and a copy of one that is not does no harm. */
static bool may_be_deleted(const struct kube_call *call, const struct left_pod *pod)
{
    (void)pod;
    return !call->status;
}

/* A quota is given back a moment after its pod has gone. */
static void create_copies(struct batch *batch)
{
    struct uninstall *uninstall = batch->uninstall;
    size_t problems = uninstall->left.count;
    do {
        uninstall->left.count = problems;
        struct batch made = *batch;
        take_step(&made, (struct step){create_copy, has_successor});
        uninstall->replaced += made.count;
        size_t count = batch->count;
        batch->count = 0;
        for (size_t i = 0, next = 0; i < count; i++) {
            if (next < made.count && made.pods[next] == batch->pods[i])
                next++;
            else
                batch->pods[batch->count++] = batch->pods[i];
        }
    } while (batch->count && uninstall_pause(uninstall));
    for (size_t i = 0; i < batch->count; i++)
        *ARENA_PUSH(uninstall->arena, uninstall->lost.items, uninstall->lost.count) =
            arena_strdup(uninstall->arena, batch->pods[i]->copy);
}

static void replace_all(struct batch *batch)
{
    take_step(batch, (struct step){try_copy, would_have_successor});
    take_step(batch, (struct step){drop_finalizers, NULL});
    take_step(batch, (struct step){delete_pod, may_be_deleted});
    create_copies(batch);
    batch->count = 0;
}

static void ungate_all(struct batch *batch)
{
    take_step(batch, (struct step){lift_gate, NULL});
    batch->uninstall->ungated += batch->count;
    batch->count = 0;
}

size_t give_back_pods(struct uninstall *uninstall, const struct store *store,
                      const struct kind *pods)
{
    struct batch routed = {.uninstall = uninstall};
    struct batch gated = {.uninstall = uninstall};
    size_t count = 0;
    STORE_EACH (entry, store, pods) {
        const struct left_pod *pod = (const struct left_pod *)store_object(entry);
        if (!pod->copy && !pod->gated)
            continue;
        count++;
        struct batch *batch = pod->copy ? &routed : &gated;
        batch->pods[batch->count++] = pod;
        if (batch->count == COUNT(batch->pods))
            (pod->copy ? replace_all : ungate_all)(batch);
    }
    replace_all(&routed);
    ungate_all(&gated);
    return count;
}
