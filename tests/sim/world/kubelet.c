#include "tests/sim/world/world.h"

#define USUAL_GRACE (30 * SECOND)
#define ORPHANS_COLLECTED_AFTER (40 * SECOND)
#define UNREACHABLE_TOLERATED_FOR (5 * MINUTE)

struct kubelet_restart {
    struct record *node; /* NULL once it is over */
    int capacity, healthy;
    int64_t ends_at;
};

bool pod_takes_room(const struct sim_pod *pod)
{
    return pod->node && !pod->record.gone && !pod_of(pod)->finished;
}

static const cJSON *with_binding(struct world *world, const cJSON *pod, const char *node)
{
    const char *now = world_stamp(world, 0);
    pod = api_with(world, pod, WORDS("spec", "nodeName"), node);
    pod = api_with(world, pod, WORDS("status", "startTime"), now);
    return scheduler_with_condition(world, pod, "True", "lastTransitionTime", now, NULL);
}

const cJSON *kubelet_started(struct world *world, const cJSON *pod, const char *node)
{
    return api_with(world, with_binding(world, pod, node), WORDS("status", "phase"), "Running");
}

void world_set_start_rule(struct world *world, struct start_rule rule)
{
    static const char *const faults[] = {"start", "are rejected", "fail to pull", "hang",
                                         "crash in an init container"};
    TELL(world, "the pods of %s on %s %s", rule.workload ? rule.workload : "all",
         rule.node ? rule.node : "any node", faults[rule.fault]);
    struct api *api = &world->api;
    for (size_t i = 0; i < api->start_rule_count; i++) {
        struct start_rule *old = &api->start_rules[i];
        if (text_equal(old->node, rule.node) && text_equal(old->workload, rule.workload)) {
            *old = rule;
            return;
        }
    }
    *ARENA_PUSH(&world->arena, api->start_rules, api->start_rule_count) = rule;
}

static struct start_rule rule_for(const struct world *world, const struct sim_pod *pod,
                                  const char *node)
{
    struct start_rule all = {0};
    EACH (start_rule, &world->api) {
        if ((start_rule->node && !text_equal(start_rule->node, node)) ||
            (start_rule->workload &&
             !(pod->workload && text_equal(start_rule->workload, pod->workload->spec.name))))
            continue;
        all.fault = all.fault ? all.fault : start_rule->fault;
        all.pulls_for += start_rule->pulls_for;
        all.inits_for += start_rule->inits_for;
        all.awaits_rank_0 |= start_rule->awaits_rank_0;
    }
    return all;
}

#define PENDING(reason)                                                                            \
    "phase: Pending, containerStatuses: [{state: {waiting: {reason: " reason "}}}]"
#define IN_INIT(status) "{" PENDING("PodInitializing") ", initContainerStatuses: [{" status "}]}"

static bool awaits_rank_0(const struct sim_pod *pod)
{
    const struct sim_pod *first = pod->workload && pod->rank ? pod->workload->slots->pod : pod;
    if (!first || first == pod)
        return !first;
    return !pod_of(first)->succeeded &&
           !(pod_is_active(first) && pod_of(first)->node_name && !first->bound_at);
}

/* What its kubelet reports now, as a patch of its status; NULL once it runs. */
static const char *start_status(struct world *world, const struct sim_pod *pod, const char *name)
{
    const struct record *node = world_find(world, &node_kind, name);
    struct start_rule rule = rule_for(world, pod, name);
    if (node && !node_is_reachable(node))
        return "{phase: Pending}";
    if (rule.fault == REJECTS && pod->bound_at == world->now)
        return "{phase: Failed, reason: UnexpectedAdmissionError, message: 'Pod was rejected: "
               "Allocate failed'}";
    if (rule.fault == HANGS || !world_await(world, pod->bound_at + rule.pulls_for))
        return "{" PENDING("ContainerCreating") "}";
    if (rule.fault == PULL_FAILS)
        return "{" PENDING("ImagePullBackOff") "}";
    if (rule.fault == INIT_CRASHES)
        return IN_INIT("state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: "
                       "{reason: Error, exitCode: 1}}, restartCount: 2");
    if (!world_await(world, pod->bound_at + rule.pulls_for + rule.inits_for) ||
        (rule.awaits_rank_0 && awaits_rank_0(pod)))
        return IN_INIT("state: {running: {}}");
    return NULL;
}

static void start(struct world *world, struct sim_pod *pod, const cJSON *json, const char *node)
{
    const char *status = start_status(world, pod, node);
    if (status && status == pod->start_status)
        return;
    if (status || pod->start_status)
        TELL(world, "%s shows %s", pod->record.name, status ? status : "that it runs");
    pod->start_status = status;
    pod->bound_at = status ? pod->bound_at : 0;
    json = api_with(world, json, WORDS("status", "containerStatuses"), NULL);
    json = api_with(world, json, WORDS("status", "initContainerStatuses"), NULL);
    api_update(world, &pod->record,
               status ? json_merge(&world->arena, json,
                                   api_parse(world, TEXT(world, "{status: %s}", status)))
                      : api_with(world, json, WORDS("status", "phase"), "Running"));
}

void world_bind(struct world *world, struct sim_pod *pod, const char *node)
{
    TELL(world, "%s is bound to %s", pod->record.name, node);
    pod->bound_at = world->now;
    const cJSON *json = with_binding(world, pod->record.json, node);
    /* Other reports come with the binding, which saves the seeds a change for each pod. */
    if (rule_for(world, pod, node).fault == REJECTS) {
        api_update(world, &pod->record, api_with(world, json, WORDS("status", "phase"), "Pending"));
        json = pod->record.json;
    }
    start(world, pod, json, node);
}

static void report_gpus(struct world *world, struct record *node, int capacity, int healthy)
{
    world_patch(world, node,
                "gpus: %d, status: {capacity: {nvidia.com/gpu: %d}, allocatable: {nvidia.com/gpu: "
                "%d}}",
                healthy, capacity, healthy);
}

static int capacity_of(const struct record *node)
{
    const cJSON *gpus = json_get(json_at(node->json, "status.capacity"), "nvidia.com/gpu");
    return gpus ? (int)gpus->valuedouble : node_gpus(node);
}

static struct kubelet_restart *restart_of(struct world *world, const struct record *node)
{
    for (size_t i = 0; i < world->api.restart_count; i++)
        if (world->api.restarts[i].node == node)
            return &world->api.restarts[i];
    return NULL;
}

void world_set_healthy_gpus(struct world *world, const char *name, int gpus)
{
    struct record *node = world_node(world, name);
    struct kubelet_restart *restart = restart_of(world, node);
    if (restart)
        restart->healthy = gpus;
    else
        report_gpus(world, node, capacity_of(node), gpus);
}

void world_restart_kubelet(struct world *world, const char *name, int64_t takes)
{
    struct record *node = world_node(world, name);
    if (restart_of(world, node))
        return;
    *ARENA_PUSH(&world->arena, world->api.restarts, world->api.restart_count) =
        (struct kubelet_restart){node, capacity_of(node), node_gpus(node), world->now + takes};
    report_gpus(world, node, 0, 0);
}

static void finish_restarts(struct world *world)
{
    for (size_t i = 0; i < world->api.restart_count; i++) {
        struct kubelet_restart *restart = &world->api.restarts[i];
        if (!restart->node || !world_await(world, restart->ends_at))
            continue;
        if (!restart->node->gone)
            report_gpus(world, restart->node, restart->capacity, restart->healthy);
        restart->node = NULL;
    }
}

void world_delete_pod(struct world *world, struct sim_pod *pod)
{
    if (pod->record.gone || pod->record.object->deleting)
        return;
    if (!pod_is_running(pod_of(pod))) {
        world_remove(world, &pod->record);
        return;
    }
    TELL(world, "%s terminates", pod->record.name);
    const struct workload_spec *spec = pod->workload ? &pod->workload->spec : NULL;
    pod->vanishes_at = world->now + (spec && spec->stops_in ? spec->stops_in : SECOND);
    api_update(world, &pod->record,
               api_with(world, pod->record.json, WORDS("metadata", "deletionTimestamp"),
                        world_stamp(world, spec && spec->grace ? spec->grace : USUAL_GRACE)));
}

void world_fail_pod(struct world *world, struct sim_pod *pod)
{
    TELL(world, "%s fails", pod->record.name);
    api_update(world, &pod->record,
               api_with(world, pod->record.json, WORDS("status", "phase"), "Failed"));
}

void kubelet_notice(struct world *world, struct sim_pod *pod)
{
    const char *node = pod_of(pod)->node_name;
    if (node && !(pod->node && text_equal(pod->node->name, node)))
        pod->node = world_find(world, &node_kind, node);
}

static void run(struct world *world, struct sim_pod *pod)
{
    if (!pod->ends_at)
        pod->ends_at = pod->workload && pod->workload->spec.runs_for
                           ? world->now + pod->workload->spec.runs_for
                           : NEVER;
    if (!world_await(world, pod->ends_at))
        return;
    TELL(world, "%s succeeds", pod->record.name);
    api_update(world, &pod->record,
               api_with(world, pod->record.json, WORDS("status", "phase"), "Succeeded"));
}

/* It then stays Terminating, as no kubelet confirms its end. */
static void evict_by_taint(struct world *world, struct sim_pod *pod)
{
    pod->evicted_at = pod->evicted_at ? pod->evicted_at : world->now + UNREACHABLE_TOLERATED_FOR;
    if (world_await(world, pod->evicted_at))
        world_delete_pod(world, pod);
}

void kubelets_act(struct world *world)
{
    finish_restarts(world);
    EACH_POD (pod, world) {
        if (!pod->node || !pod_of(pod)->node_name)
            continue;
        if (pod->node->gone) {
            pod->vanishes_at =
                pod->vanishes_at ? pod->vanishes_at : world->now + ORPHANS_COLLECTED_AFTER;
            if (world_await(world, pod->vanishes_at))
                world_remove(world, &pod->record);
        } else if (pod_is_running(pod_of(pod)) && !node_is_reachable(pod->node)) {
            evict_by_taint(world, pod);
        } else if (pod_is_running(pod_of(pod))) {
            pod->evicted_at = 0;
            if (pod->bound_at)
                start(world, pod, pod->record.json, pod->node->name);
            else
                run(world, pod);
        } else if (pod->vanishes_at && !pod->hangs && world_await(world, pod->vanishes_at) &&
                   node_is_reachable(pod->node)) {
            world_remove(world, &pod->record);
        }
    }
}
