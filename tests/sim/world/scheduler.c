#include "cluster/objects/devices.h"
#include "tests/sim/world/devices.h"
#include "tests/sim/world/fit.h"
#include "tests/sim/world/world.h"

#include <sys/param.h>

#define WAKES_IN 3
#define RETRY_AFTER_ERROR SECOND
#define FLUSH_AFTER (5 * MINUTE)

void scheduler_read_needs(struct sim_pod *pod, const cJSON *json)
{
    const cJSON *container = json_first(json_at(json, "spec.containers"));
    const cJSON *gpus = json_get(json_at(container, "resources.limits"), "nvidia.com/gpu");
    const cJSON *port = json_get(json_first(json_get(container, "ports")), "hostPort");
    pod->gpus = gpus ? (int)gpus->valuedouble : 0;
    const cJSON *cpus = json_get(json_at(container, "resources.limits"), "cpu");
    pod->cpus = cpus ? (int)cpus->valuedouble : 0;
    pod->host_port = port ? (int)port->valuedouble : 0;
    pod->affinity = json_first(
        json_at(json, "spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution"));
    pod->anti_affinity = json_first(json_at(
        json, "spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution"));
    pod->spread = json_first(json_at(json, "spec.topologySpreadConstraints"));
}

const cJSON *scheduler_with_condition(struct world *world, const cJSON *pod, const char *status,
                                      const char *key, const char *value, const char *reason)
{
    const cJSON *old = json_first(json_at(pod, "status.conditions"));
    const cJSON *condition = text_equal(json_string_at(old, "status"), status) ? old : NULL;
    condition = api_with(world, condition, WORDS("type"), "PodScheduled");
    condition = api_with(world, condition, WORDS("status"), status);
    condition = api_with(world, condition, WORDS(key), value);
    condition = reason ? api_with(world, condition, WORDS("reason"), reason) : condition;
    return condition == old ? pod
                            : json_with(&world->arena, pod, WORDS("status", "conditions"),
                                        json_list_of(&world->arena, condition));
}

static bool is_pending(const struct sim_pod *pod)
{
    const struct pod *read = pod_of(pod);
    return !pod->node && !read->node_name && !read->finished && !read->object.deleting &&
           !read->scheduling_gates.count && text_equal(read->scheduler_name, "default-scheduler");
}

static void wake(struct world *world, struct sim_pod *pod)
{
    pod->next_attempt = MIN(pod->next_attempt, world->now + WAKES_IN);
}

static void notice(struct world *world, const struct change *change)
{
    const struct kind *kind = change->event.kind;
    bool wakes_all = kind == &node_kind || (kind == &device_claim_kind && change->record->gone);
    if (kind == &pod_kind) {
        const struct pod *old = (const struct pod *)change->before;
        const struct pod *new = (const struct pod *)change->event.object;
        struct sim_pod *pod = (struct sim_pod *)change->record;
        if (!old)
            pod->next_attempt = world->now + WAKES_IN;
        else if (!labels_equal(&old->annotations, &new->annotations) ||
                 old->scheduling_gates.count != new->scheduling_gates.count)
            wake(world, pod);
        wakes_all = change->event.type == WATCH_DELETE ||
                    (old && (old->finished != new->finished || !old->node_name != !new->node_name ||
                             (old->nominated_node && !new->nominated_node)));
    }
    if (wakes_all)
        EACH_POD (pod, world)
            wake(world, pod);
}

struct attempt {
    struct world *world;
    struct sim_pod *pod;
    struct arena arena;
    struct occupancy occupancy;
    struct server *server;
    struct record *nominated;
    const char *rack; /* the only one that is tried, or NULL */
    const char *refusal;
    const char *error;
};

/* The pods nominated to a node count against those of their priority and below. */
static bool fits(struct attempt *attempt, const struct record *node)
{
    struct world *world = attempt->world;
    struct occupancy with_nominees = attempt->occupancy;
    EACH_POD (other, world)
        if (other != attempt->pod && !other->node &&
            text_equal(pod_of(other)->nominated_node, node->name) &&
            pod_of(other)->priority >= pod_of(attempt->pod)->priority)
            occupancy_add(&with_nominees, other, node);
    const char *cause = misfit(world, &with_nominees, attempt->pod, node);
    if (!cause && with_nominees.count > attempt->occupancy.count)
        cause = misfit(world, &attempt->occupancy, attempt->pod, node);
    attempt->refusal = attempt->refusal ? attempt->refusal : cause;
    return !cause;
}

/* Among the nodes, or just on that one. */
static struct record *choose(struct attempt *attempt, const struct record *only)
{
    struct world *world = attempt->world;
    struct strings offered = {0};
    attempt->refusal = NULL;
    EACH_NODE (node, world)
        if ((!only || node == only) &&
            (!attempt->rack || text_equal(node_label(node, "rack"), attempt->rack)) &&
            fits(attempt, node))
            *ARENA_PUSH(&attempt->arena, offered.items, offered.count) = node->name;
    if (!offered.count)
        return NULL;
    if (!attempt->server) {
        attempt->error = "connection refused";
        return NULL;
    }
    struct extender_args args = {.arena = &attempt->arena,
                                 .pod = pod_of(attempt->pod),
                                 .only_gpu_pods = !attempt->pod->gpus,
                                 .nodes = offered};
    struct filtered filtered = server_filter(world, attempt->server, &args);
    attempt->error = filtered.error;
    args.nodes.count = 0;
    for (size_t i = 0; !filtered.error && i < offered.count; i++) {
        if (filtered.passes[i])
            offered.items[args.nodes.count++] = offered.items[i];
        else if (filtered.refusals[i])
            attempt->refusal = filtered.refusals[i];
    }
    if (!args.nodes.count)
        return NULL;
    size_t best = 0;
    const int *scores =
        args.nodes.count > 1 ? extender_prioritize(&args, &attempt->server->replica.picks) : NULL;
    for (size_t i = 1; scores && i < args.nodes.count; i++)
        best = scores[i] > scores[best] ? i : best;
    return world_node(world, offered.items[best]);
}

/* The UIDs of those that must go. None if that would not help. */
static struct strings victims_on(struct attempt *attempt, const struct record *node)
{
    struct records lower = {0};
    EACH_POD (other, attempt->world) {
        if (other->node != node || !pod_takes_room(other) ||
            pod_of(other)->priority >= pod_of(attempt->pod)->priority)
            continue;
        *ARENA_PUSH(&attempt->arena, lower.items, lower.count) = &other->record;
        occupancy_remove(&attempt->occupancy, other);
    }
    struct strings victims = {0};
    bool helps = lower.count && fits(attempt, node);
    EACH_RECORD (struct sim_pod, other, lower) {
        occupancy_add(&attempt->occupancy, other, node);
        if (helps && !fits(attempt, node)) {
            occupancy_remove(&attempt->occupancy, other);
            *ARENA_PUSH(&attempt->arena, victims.items, victims.count) = other->record.object->uid;
        }
    }
    EACH_RECORD (struct sim_pod, other, lower)
        if (strings_contain(&victims, other->record.object->uid))
            occupancy_add(&attempt->occupancy, other, node);
    return victims;
}

static bool awaits_its_victims(const struct attempt *attempt)
{
    EACH_POD (other, attempt->world)
        if (attempt->nominated && other->node == attempt->nominated &&
            other->record.object->deleting &&
            pod_of(other)->priority < pod_of(attempt->pod)->priority)
            return true;
    return false;
}

/* Gives the node to nominate, or NULL. It frees no devices, as kube-scheduler does not. */
static const char *preempt(struct attempt *attempt)
{
    struct world *world = attempt->world;
    if (world->scheduler.never_preempts || pod_of(attempt->pod)->never_preempts ||
        attempt->pod->claim || !attempt->server)
        return NULL;
    if (awaits_its_victims(attempt))
        return attempt->nominated->name;
    struct extender_args args = {.arena = &attempt->arena,
                                 .pod = pod_of(attempt->pod),
                                 .only_gpu_pods = !attempt->pod->gpus};
    struct strings *victims = ARENA_NEW(args.arena, struct strings, world->api.nodes.count + 1);
    EACH_NODE (node, world) {
        victims[args.nodes.count] = victims_on(attempt, node);
        if (victims[args.nodes.count].count)
            *ARENA_PUSH(args.arena, args.nodes.items, args.nodes.count) = node->name;
    }
    if (!args.nodes.count)
        return NULL;
    server_view(world, attempt->server, &args);
    const bool *allowed = extender_preempt(&args, victims);
    const struct strings *best = NULL;
    for (size_t i = 0; i < args.nodes.count; i++)
        best = allowed[i] && (!best || victims[i].count < best->count) ? &victims[i] : best;
    if (!best)
        return NULL;
    TELL(world, "the scheduler preempts for %s", attempt->pod->record.name);
    EACH_POD (victim, world)
        if (strings_contain(best, victim->record.object->uid))
            world_delete_pod(world, victim);
    return args.nodes.items[best - victims];
}

static bool is_native(const struct sim_pod *pod)
{
    return pod->workload && pod->workload->spec.native;
}

static const char *failure_of(const struct attempt *attempt)
{
    return attempt->error
               ? attempt->error
               : TEXT(attempt->world, "0 nodes are available: %s", or_nothing(attempt->refusal));
}

static void report_failure(struct world *world, struct sim_pod *pod, const char *message,
                           bool is_error, const char *nominated)
{
    const cJSON *json =
        scheduler_with_condition(world, pod->record.json, "False", "message", message,
                                 is_error ? "SchedulerError" : "Unschedulable");
    if (!is_error)
        json = api_with(world, json, WORDS("status", "nominatedNodeName"), nominated);
    pod->next_attempt = world->now + (is_error ? RETRY_AFTER_ERROR : FLUSH_AFTER);
    api_update(world, &pod->record, json);
}

static void bind_when_due(struct world *world, struct sim_pod *pod)
{
    if (world_await(world, pod->binds_at))
        world_bind(world, pod, pod->node->name);
}

/* Gives the pod a node, if it finds one. The caller frees the attempt's arena. */
static bool assume(struct attempt *attempt)
{
    struct world *world = attempt->world;
    attempt->server = server_answering(world, world->scheduler.asks);
    attempt->nominated = world_find(world, &node_kind, pod_of(attempt->pod)->nominated_node);
    attempt->occupancy = occupancy_now(world, &attempt->arena);
    struct record *node = attempt->nominated ? choose(attempt, attempt->nominated) : NULL;
    attempt->pod->node = node || attempt->error ? node : choose(attempt, NULL);
    return attempt->pod->node != NULL;
}

static void begin_binding(struct world *world, struct sim_pod *pod)
{
    pod->binds_at = world->now + world_draw(world, world->faults.binding_delay);
    if (pod->binds_at > world->now)
        TELL(world, "%s is on its way to %s", pod->record.name, pod->node->name);
    devices_allocate(world, pod);
    bind_when_due(world, pod);
}

bool world_schedule(struct world *world, struct sim_pod *pod)
{
    struct attempt attempt = {.world = world, .pod = pod};
    bool found = assume(&attempt);
    if (found)
        begin_binding(world, pod);
    else
        report_failure(world, pod, failure_of(&attempt), attempt.error,
                       attempt.error ? NULL : preempt(&attempt));
    arena_free(&attempt.arena);
    return found;
}

/* The pending pods of a native group, which are tried together as in Kubernetes 1.36. */
struct group_cycle {
    struct world *world;
    struct records pending;
    const char **messages; /* by pod, of the latest try */
    int needed;
    bool has_error;
};

static bool try_group(struct group_cycle *cycle, const char *rack)
{
    int assumed = 0;
    for (size_t i = 0; i < cycle->pending.count; i++) {
        struct attempt attempt = {cycle->world, (struct sim_pod *)cycle->pending.items[i],
                                  .rack = rack};
        bool found = assume(&attempt);
        assumed += found;
        cycle->messages[i] = found ? "pod group is unschedulable" : failure_of(&attempt);
        cycle->has_error |= attempt.error != NULL;
        arena_free(&attempt.arena);
    }
    bool succeeds = assumed && assumed >= cycle->needed;
    for (size_t i = 0; !succeeds && i < cycle->pending.count; i++)
        ((struct sim_pod *)cycle->pending.items[i])->node = NULL;
    return succeeds;
}

/* Its racks come in any order, and only the last one's messages are reported. */
static void schedule_group(struct world *world, const struct sim_workload *workload)
{
    struct group_cycle cycle = {world, .needed = workload->spec.size};
    struct strings racks = {0};
    EACH_POD (pod, world) {
        if (pod->workload == workload && is_pending(pod))
            *LIST_PUSH(&world->arena, &cycle.pending) = &pod->record;
        if (pod->workload == workload && pod_takes_room(pod)) {
            cycle.needed--;
            strings_add_once(&world->arena, &racks, node_label(pod->node, "rack"));
        }
    }
    cycle.messages = ARENA_NEW(&world->arena, const char *, cycle.pending.count);
    if (!racks.count)
        EACH_NODE (node, world)
            strings_add_once(&world->arena, &racks, node_label(node, "rack"));
    bool by_rack = workload->spec.native_rack && racks.count;
    size_t first = by_rack ? (size_t)world_draw(world, (int64_t)racks.count) : 0;
    for (size_t i = 0; i < (by_rack ? racks.count : 1); i++)
        if (try_group(&cycle, by_rack ? racks.items[(first + i) % racks.count] : NULL))
            break;
    for (size_t i = 0; i < cycle.pending.count; i++) {
        struct sim_pod *pod = (struct sim_pod *)cycle.pending.items[i];
        if (pod->node)
            begin_binding(world, pod);
        else
            report_failure(world, pod, cycle.messages[i], cycle.has_error, NULL);
    }
}

/* It stops at its first write, so that everybody may act before its next attempt. */
void scheduler_act(struct world *world)
{
    struct scheduler *scheduler = &world->scheduler;
    for (size_t changes = world->api.change_count; changes == world->api.change_count;) {
        while (scheduler->seen < world->api.change_count)
            notice(world, &world->api.changes[scheduler->seen++]);
        struct sim_pod *first = NULL;
        EACH_POD (pod, world) {
            if (pod->node && !pod_of(pod)->node_name)
                bind_when_due(world, pod);
            else if (is_pending(pod) && world_await(world, pod->next_attempt) &&
                     (!first || pod_of(pod)->priority > pod_of(first)->priority))
                first = pod;
        }
        if (!first)
            return;
        if (is_native(first))
            schedule_group(world, first->workload);
        else
            world_schedule(world, first);
    }
}
