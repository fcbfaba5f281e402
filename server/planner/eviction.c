#include "server/planner/eviction.h"

#include "base/format/log.h"
#include "server/http/metrics.h"
#include "server/planner/metrics.h"
#include "server/planner/pdb.h"
#include "server/planner/writes.h"

#include <sys/param.h>

enum {
    MOST_TRIES = 10
};

METRIC(evicted, .name = "topogate_evictions_total", .type = METRIC_COUNTER,
       .help = "Pods evicted, by cause.", .labels = {"cause"});

METRIC(requeued, .name = "topogate_requeues_total", .type = METRIC_COUNTER,
       .help = "Workloads suspended to be resumed, by cause.", .labels = {"cause"});

static const struct kind pdb_kind = {.api_version = "policy/v1",
                                     .name = "PodDisruptionBudget",
                                     .plural = "poddisruptionbudgets",
                                     .namespaced = true};

struct evicting {
    struct kube *kube;
    struct arena *arena;
    const struct stop *stop;
    struct eviction left; /* the pods that are still to go */
    struct eviction_result result;
};

static struct kube_call eviction_call(struct arena *arena, const struct reference *pod,
                                      bool dry_run)
{
    cJSON *eviction = cJSON_CreateObject();
    cJSON_AddStringToObject(eviction, "apiVersion", "policy/v1");
    cJSON_AddStringToObject(eviction, "kind", "Eviction");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(eviction, "metadata"), "name", pod->name);
    cJSON *options = cJSON_AddObjectToObject(eviction, "deleteOptions");
    cJSON_AddStringToObject(cJSON_AddObjectToObject(options, "preconditions"), "uid", pod->uid);
    const char *path = kube_path(arena, &pod_kind, pod->namespace, pod->name, "eviction");
    return (struct kube_call){.method = "POST",
                              .path = dry_run ? arena_printf(arena, "%s?dryRun=All", path) : path,
                              .content_type = KUBE_JSON,
                              .body = json_print_into(arena, eviction)};
}

/* A budget's refusal is a 429 too, and may have Retry-After. Only its cause tells it apart. */
static bool is_budget_refusal(struct arena *arena, const struct kube_call *call)
{
    struct error ignored;
    const cJSON *status = json_parse(arena, call->response, call->response_length, &ignored);
    JSON_EACH (cause, json_at(status, "details.causes"))
        if (text_equal(json_string_at(cause, "reason"), "DisruptionBudget"))
            return true;
    return false;
}

/* Whether every pod has gone, or would. A real run leaves only the throttled pods in `left`. */
static bool evict(struct evicting *evicting, bool dry_run)
{
    struct arena *arena = evicting->arena;
    struct eviction all = evicting->left;
    struct eviction_result *result = &evicting->result;
    struct kube_call *calls = ARENA_NEW(arena, struct kube_call, all.victim_count);
    for (size_t i = 0; i < all.victim_count; i++) {
        calls[i] = eviction_call(arena, &all.victims[i].pod, dry_run);
        calls[i].stop = evicting->stop;
    }
    kube_call_all(evicting->kube, arena, calls, all.victim_count);

    struct eviction throttled = {.gang = all.gang, .cause = all.cause};
    bool done = true;
    result->retry_after = 0;
    for (size_t i = 0; i < all.victim_count; i++) {
        const struct reference *pod = &all.victims[i].pod;
        struct kube_call *call = &calls[i];
        if (call->problem && call->status && is_budget_refusal(arena, call)) {
            call->retry_after = 0;
            result->by_budget = true;
        }
        if (call->retry_after)
            *ARENA_PUSH(arena, throttled.victims, throttled.victim_count) = all.victims[i];
        else if (write_failed(call) && call->status)
            *ARENA_PUSH(arena, result->refused.items, result->refused.count) = pod->uid;
        result->retry_after = MAX(result->retry_after, call->retry_after);
        done = done && !call->retry_after && !write_failed(call);
        if (!call->problem && !dry_run) {
            result->done = true;
            metric_add(&evicted, LABELS(all.cause), 1);
            log_info("evicted", "pod", arena_printf(arena, "%s/%s", pod->namespace, pod->name),
                     "gang", all.gang, "cause", all.cause);
        }
    }
    report_write_failures(calls, all.victim_count, "eviction");
    evicting->left = dry_run ? all : throttled;
    return done;
}

static bool fetch_pdbs(struct evicting *evicting, const char *namespace, struct pdbs *pdbs)
{
    struct arena *arena = evicting->arena;
    struct kube_call call = {.method = "GET",
                             .path = kube_path(arena, &pdb_kind, namespace, NULL, NULL),
                             .stop = evicting->stop};
    kube_call(evicting->kube, arena, &call);
    report_write_failures(&call, 1, "eviction");
    evicting->result.retry_after = call.retry_after;
    struct error error;
    const cJSON *list =
        call.problem ? NULL : json_parse(arena, call.response, call.response_length, &error);
    struct reader reader = {.root = list, .arena = arena, .borrow = true, .error = &error};
    JSON_EACH (item, read_array(&reader, list, "items")) {
        const cJSON *selector = json_at(item, "spec.selector");
        const cJSON *status = json_get(item, "status");
        if (!selector)
            continue;
        struct pdb pdb = {.selector = selector_read(&reader, selector)};
        pdb.allowed = read_int(&reader, status, "disruptionsAllowed", 0, INT32_MAX, 0);
        pdb.healthy = read_int(&reader, status, "currentHealthy", 0, INT32_MAX, 0);
        pdb.desired = read_int(&reader, status, "desiredHealthy", 0, INT32_MAX, 0);
        pdb.always_allows_unready =
            text_equal(json_string_at(item, "spec.unhealthyPodEvictionPolicy"), "AlwaysAllow");
        *ARENA_PUSH(arena, pdbs->items, pdbs->count) = pdb;
    }
    return list && !reader.failed;
}

static bool pdbs_allow(struct evicting *evicting)
{
    const struct eviction *eviction = &evicting->left;
    struct strings namespaces = {0};
    for (size_t i = 0; i < eviction->victim_count && !evicting->result.refused.count; i++) {
        const char *namespace = eviction->victims[i].pod.namespace;
        if (strings_contain(&namespaces, namespace))
            continue;
        *ARENA_PUSH(evicting->arena, namespaces.items, namespaces.count) = namespace;
        struct pdbs pdbs = {0};
        if (!fetch_pdbs(evicting, namespace, &pdbs))
            return false;
        pdbs_refuse(evicting->arena, &pdbs, namespace, eviction, &evicting->result.refused);
    }
    evicting->result.by_budget = evicting->result.refused.count > 0;
    return !evicting->result.by_budget;
}

/*
 * Whether every workload is suspended, or would be. One that has changed is left to the next cycle.
 */
static bool suspend(struct evicting *evicting, const struct eviction *eviction, bool dry_run)
{
    struct arena *arena = evicting->arena;
    struct eviction_result *result = &evicting->result;
    size_t count = eviction->suspension_count;
    struct kube_call *calls = ARENA_NEW(arena, struct kube_call, count);
    for (size_t i = 0; i < count; i++) {
        calls[i] = workload_call(arena, &eviction->suspensions[i]);
        calls[i].path =
            dry_run ? arena_printf(arena, "%s?dryRun=All", calls[i].path) : calls[i].path;
        calls[i].stop = evicting->stop;
    }
    if (count)
        kube_call_all(evicting->kube, arena, calls, count);
    report_write_failures(calls, count, "eviction");

    bool done = true;
    bool denied = false;
    for (size_t i = 0; i < count; i++) {
        const struct reference *workload = &eviction->suspensions[i].workload;
        done = done && !calls[i].problem;
        denied = denied || (write_failed(&calls[i]) && calls[i].status);
        result->retry_after = MAX(result->retry_after, calls[i].retry_after);
        if (!calls[i].problem && !dry_run) {
            result->done = true;
            metric_add(&requeued, LABELS(eviction->cause), 1);
            log_info("requeued", "kind", workload->kind, "workload",
                     arena_printf(arena, "%s/%s", workload->namespace, workload->name), "gang",
                     eviction->gang, "cause", eviction->cause);
        }
    }
    for (size_t i = 0; denied && i < eviction->victim_count; i++)
        if (eviction->victims[i].by_suspension)
            *ARENA_PUSH(arena, result->refused.items, result->refused.count) =
                eviction->victims[i].pod.uid;
    return done;
}

struct eviction_result evict_all(struct kube *kube, struct arena *arena,
                                 const struct eviction *eviction, const struct stop *stop)
{
    struct evicting evicting = {.kube = kube, .arena = arena, .stop = stop, .left = *eviction};
    if (!evict(&evicting, true) || !pdbs_allow(&evicting) || !suspend(&evicting, eviction, true) ||
        !suspend(&evicting, eviction, false))
        return evicting.result;
    evicting.left = (struct eviction){.gang = eviction->gang, .cause = eviction->cause};
    for (size_t i = 0; i < eviction->victim_count; i++)
        if (!eviction->victims[i].by_suspension)
            *ARENA_PUSH(arena, evicting.left.victims, evicting.left.victim_count) =
                eviction->victims[i];
    /* Once begun, the set is finished here: a later cycle might choose other victims. */
    for (int tries = 0; tries < MOST_TRIES && evicting.left.victim_count &&
                        !stop_wait(stop, evicting.result.retry_after);
         tries++)
        evict(&evicting, false);
    evicting.result.retry_after = 0;
    return evicting.result;
}
