/* Resumes what topogate suspended. */
#include "cluster/fields/well_known.h"
#include "cluster/objects/suspension.h"
#include "server/planner/writes.h"
#include "uninstall/uninstall.h"

static bool names_one_of(const cJSON *json, const struct strings *schedulers)
{
    if (cJSON_IsString(json))
        return text_equal(json->string, "schedulerName") &&
               strings_contain(schedulers, json->valuestring);
    JSON_EACH (child, json)
        if (names_one_of(child, schedulers))
            return true;
    return false;
}

void left_workload_read(struct reader *reader, const cJSON *json, struct object *object)
{
    (void)reader;
    struct left_workload *workload = (struct left_workload *)object;
    workload->marked = json_get(json_at(json, "metadata.annotations"), KEY_SUSPENDED) != NULL;
    workload->tied = !json_at(json, "status.completionTime") &&
                     names_one_of(json_get(json, "spec"), object->kind->context);
}

/* Kubeflow's operators count each old pod that outlives a resume as a failure. */
static bool must_wait(const struct store *store, const struct kind *pods,
                      const struct object *workload)
{
    if (!text_starts_with(workload->kind->api_version, "kubeflow.org/"))
        return false;
    STORE_EACH (entry, store, pods)
        if (text_equal(((const struct left_pod *)store_object(entry))->controller, workload->uid))
            return true;
    return false;
}

static void resume(struct uninstall *uninstall, const struct object *object,
                   const struct kind *suspendable)
{
    struct workload_write write = {
        .type = WORKLOAD_RESUME,
        .kind = suspendable,
        .workload = {.namespace = object->namespace, .name = object->name},
        .resource_version = object->resource_version};
    struct kube_call call = workload_call(uninstall->arena, &write);
    if (kube_call(uninstall->kube, uninstall->arena, &call))
        uninstall->resumed++;
    else
        uninstall_leave(uninstall, object, call.problem);
}

size_t give_back_workloads(struct uninstall *uninstall, const struct store *store,
                           const struct kind *workloads, const struct kind *suspendable,
                           const struct kind *pods)
{
    size_t count = 0;
    STORE_EACH (entry, store, workloads) {
        const struct object *object = store_object(entry);
        const struct left_workload *workload = (const struct left_workload *)object;
        if (workload->tied && !object->deleting && !uninstall->only_resume)
            *ARENA_PUSH(uninstall->arena, uninstall->tied.items, uninstall->tied.count) =
                arena_printf(uninstall->arena, "%s %s", workloads->name, object->key);
        if (!workload->marked || object->deleting)
            continue;
        count++;
        if (must_wait(store, pods, object))
            uninstall_leave(uninstall, object, "it stays suspended until its old pods are gone");
        else
            resume(uninstall, object, suspendable);
    }
    return count;
}
