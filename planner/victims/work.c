#include "planner/victims/work.h"

#include "base/string_map.h"
#include "cluster/fields/well_known.h"
#include "topology/tree.h"

#include <sys/param.h>

const struct workload *pod_own_workload(const struct planner_cache *cache, const struct pod *pod)
{
    struct membership membership;
    membership_read(cache_policy(cache), pod, &membership);
    return membership_workload(cache_store(cache), &membership, pod);
}

const struct workload *pod_workload(const struct planner_cache *cache, const struct pod *pod)
{
    return workload_to_suspend(cache_store(cache), pod_own_workload(cache, pod), pod);
}

const char *work_identity(const struct planner_cache *cache, const struct pod *pod, const char *key)
{
    const struct workload *workload = pod_workload(cache, pod);
    if (workload)
        return workload->object.uid;
    return key ? key : pod->controller.uid ? pod->controller.uid : pod->object.uid;
}

/* Kueue marks the pods too, which shows a workload that it manages without a queue's name. */
bool is_kueues(const struct planner_cache *cache, const struct pod *pod)
{
    const struct workload *own = pod_own_workload(cache, pod);
    const struct workload *outer = pod_workload(cache, pod);
    return (own && own->suspension.foreign) || (outer && outer->suspension.foreign) ||
           pod_setting(pod, KEY_KUEUE_QUEUE) || pod_setting(pod, KEY_KUEUE_WORKLOAD) ||
           pod_setting(pod, KEY_KUEUE_POD_SET);
}

struct needing_gang gang_that_needs(const struct planner_cache *cache, struct arena *arena,
                                    const struct pod *pod)
{
    struct membership_context context = cache_context(cache, arena);
    struct membership membership;
    if (!membership_read(context.policy, pod, &membership))
        return (struct needing_gang){0};
    bool as_member = pod_is_member(&context, &membership, pod);
    if (!as_member && !membership_is_master(&membership))
        return (struct needing_gang){0};
    return (struct needing_gang){membership_key(arena, &membership, pod), as_member};
}

/* A Job's other pods must not stop for one that is in no gang. */
static bool stops_with_its_workload(const struct planner_cache *cache, const struct pod *pod,
                                    const struct workload *workload)
{
    struct arena arena = {0};
    bool is_needed = gang_that_needs(cache, &arena, pod).key != NULL;
    arena_free(&arena);
    return is_needed || (workload->object.kind == &job_kind && role_size(workload->roles) == 1);
}

static struct stop_harm harm_to(const struct planner_cache *cache, const struct pod *pod,
                                const struct workload *workload)
{
    const struct workload *own = pod_own_workload(cache, pod);
    return worse_harm(workload->suspension.harm, (own ? own : workload)->suspension.harm);
}

enum stop_method pod_stop_method(const struct planner_cache *cache, const struct pod *pod)
{
    const struct workload *workload = pod_workload(cache, pod);
    if (!workload)
        return pod_is_service(pod) || owner_is(&pod->controller, &ray_cluster_kind) ? STOP_EVICTION
                                                                                    : STOP_FOR_GOOD;
    const struct suspension *suspension = &workload->suspension;
    bool requeues = cache_policy(cache)->placement.requeue;
    if (suspension->suspended)
        return STOP_UNDER_WAY;
    if (workload->object.deleting)
        return STOP_FOR_GOOD;
    struct stop_harm harm = harm_to(cache, pod, workload);
    if (requeues && is_better_suspended(harm) && !suspension->owned && !is_kueues(cache, pod) &&
        stops_with_its_workload(cache, pod, workload))
        return STOP_SUSPENSION;
    return harm.eviction < HARM_COUNTED ? STOP_EVICTION : STOP_FOR_GOOD;
}

bool may_evict_a_part(const struct planner_cache *cache, const struct pod *pod, size_t count)
{
    if (pod_stop_method(cache, pod) != STOP_SUSPENSION)
        return true;
    const struct workload *workload = pod_workload(cache, pod);
    enum harm harm = harm_to(cache, pod, workload).eviction;
    return harm < HARM_COUNTED ||
           (harm == HARM_COUNTED && (int64_t)count <= workload->suspension.spare_failures);
}

bool is_suspended_with_its_gang(const struct planner_cache *cache, const struct pod *master)
{
    return master && pod_stop_method(cache, master) == STOP_SUSPENSION;
}

struct pods gang_bound_pods(struct arena *arena, const struct gang *gang)
{
    struct pods pods = {ARENA_NEW(arena, const struct pod *, gang->member_count), 0};
    EACH (member, gang)
        if (member->bound)
            pods.items[pods.count++] = member->pod;
    return pods;
}

/*
 * A RayJob ends with its cluster's pods, and `plan` or a server without the right may not see it.
 */
static bool belongs_to_an_unseen_job(const struct planner_cache *cache, const struct pod *pod)
{
    const struct workload *own = pod_own_workload(cache, pod);
    return own && owner_is(&own->suspension.controller, &outer_ray_job_kind) &&
           !pod_workload(cache, pod);
}

static bool eviction_only_moves(const struct planner_cache *cache, const struct pod *pod)
{
    return !is_kueues(cache, pod) && !belongs_to_an_unseen_job(cache, pod);
}

bool gang_survives_a_move(const struct planner_cache *cache, struct arena *arena,
                          const struct gang *gang)
{
    struct pods pods = gang_bound_pods(arena, gang);
    /* Its pods may be of several workloads, and the way that comes first in the enum decides. */
    enum stop_method method = STOP_UNDER_WAY;
    for (size_t i = 0; i < pods.count; i++) {
        enum stop_method own = pod_stop_method(cache, pods.items[i]);
        method = MIN(method, own);
    }
    return method == STOP_SUSPENSION ||
           (method == STOP_EVICTION && eviction_only_moves(cache, pods.items[0]));
}

bool pod_can_be_requeued(const struct planner_cache *cache, const struct pod *pod)
{
    if (!cache_policy(cache)->placement.requeue)
        return false;
    enum stop_method method = pod_stop_method(cache, pod);
    return method == STOP_EVICTION ? eviction_only_moves(cache, pod) : method != STOP_FOR_GOOD;
}

bool gang_can_be_requeued(const struct planner_cache *cache, const struct gang *gang)
{
    const char *asked = NULL;
    EACH (member, gang) {
        const struct pod *pod = member->pod;
        if (!(asked && text_equal(asked, pod->controller.uid)) && !pod_can_be_requeued(cache, pod))
            return false;
        asked = pod->controller.uid;
    }
    return true;
}

static bool is_movable(const struct planner_cache *cache, const struct pod *pod)
{
    const char *own_word = pod_setting(pod, KEY_MOVABLE);
    if (own_word)
        return text_equal(own_word, "true");
    const struct workload *own = pod_own_workload(cache, pod);
    const struct workload *outer = workload_to_suspend(cache_store(cache), own, pod);
    return (own && own->suspension.movable) || (outer && outer->suspension.movable);
}

/* NULL if the pod's gang has been given before. Any member's word holds for all of them. */
static struct gang *work_of(struct planner_cache *cache, struct arena *arena, const struct pod *pod,
                            struct names **seen, const struct pod **members)
{
    const char *key = cache_gang_key(cache, arena, pod);
    if (!key)
        return is_movable(cache, pod) ? cache_gang_of_one(cache, arena, pod, pod->object.key)
                                      : NULL;
    if (names_add(seen, arena, key, NULL)->count > 1)
        return NULL;
    const struct gang_pods *pods = cache_pods(cache, key);
    struct membership_context context = cache_context(cache, arena);
    bool movable = false;
    for (size_t i = 0; i < pods->count; i++) {
        const struct indexed_pod *at = &pods->items[i];
        movable = movable || is_movable(cache, at->pod);
        if (topology_leaf(cache_topology(cache), at->node) &&
            pod_is_member(&context, &at->membership, at->pod))
            members[at->node->position] = at->pod;
    }
    return movable ? cache_gang(cache, arena, key) : NULL;
}

struct gangs movable_work(struct planner_cache *cache, struct arena *arena, bool on_faults)
{
    const struct topology *topology = cache_topology(cache);
    struct gangs found = {0};
    struct names *seen = NULL;
    /* By position: a member of a gang that has been seen, whose key so need not be made. */
    const struct pod **members = ARENA_NEW(arena, const struct pod *, (size_t)topology->leaf_count);
    for (int i = 0; i < topology->leaf_count; i++) {
        const struct node_info *node = topology->leaves[i].node;
        struct node_health health = node_health(node);
        if (on_faults && health.health == HEALTH_OK && !health.uplink_degraded)
            continue;
        for (size_t at = 0; at < node->pod_count; at++) {
            const struct pod *pod = node->pods[at];
            if (pod == members[i] || pod->object.deleting || pod->resident || pod->set_aside ||
                (!pod->claim_count && !cache_gpus(cache, &pod->requests)))
                continue;
            struct gang *gang = work_of(cache, arena, pod, &seen, members);
            if (gang && gang_is_running(gang))
                *LIST_PUSH(arena, &found) = gang;
        }
    }
    return found;
}

static bool is_down(const struct node_info *node)
{
    return node->object->taint_count && node_unready_cause(node->object) && !node->blinks;
}

struct gangs gangs_failing_with_a_node(struct planner_cache *cache, struct arena *arena)
{
    struct node_infos nodes = cluster_nodes(cache_cluster(cache));
    struct node_infos lost = cluster_missing_nodes(cache_cluster(cache), arena);
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->pod_count > 1 && is_down(nodes.items[i]))
            *LIST_PUSH(arena, &lost) = nodes.items[i];
    struct gangs found = {0};
    struct names *losses = NULL; /* by gang */
    for (size_t i = 0; i < lost.count; i++)
        for (size_t at = 0; at < lost.items[i]->pod_count; at++) {
            const struct pod *pod = lost.items[i]->pods[at];
            const char *key = pod_is_running(pod) ? cache_gang_key(cache, arena, pod) : NULL;
            size_t count = key ? (size_t)names_add(&losses, arena, key, NULL)->count : 0;
            struct gang *gang = count > 1 && may_evict_a_part(cache, pod, count - 1) &&
                                        !may_evict_a_part(cache, pod, count)
                                    ? cache_gang(cache, arena, key)
                                    : NULL;
            if (gang)
                *LIST_PUSH(arena, &found) = gang;
        }
    return found;
}
