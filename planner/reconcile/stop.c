/*
 * Stops work by suspending its workload where that can be, and else by eviction; and resumes it.
 * The mark goes on and off in the same write as the field, so any leader can finish what another
 * began.
 */
#include "base/clock.h"
#include "planner/reconcile/cycle.h"
#include "planner/victims/work.h"

#include <inttypes.h>
#include <sys/param.h>

#define SHORTEST_WAIT (10 * SECOND) /* holdLimit may be 0, and a controller needs a moment */

struct order {
    struct cycle_state *cycle;
    const struct gang *gang; /* that it is for */
    struct eviction eviction;
};

static bool is_a_move(const char *cause)
{
    return words_contain(WORDS(CAUSE_CONSOLIDATION, CAUSE_HEALTH, CAUSE_REPAIR), cause);
}

const char *stop_purpose(struct arena *arena, const struct gang *gang, const char *cause)
{
    const char *who =
        arena_printf(arena, "%s %s/%s", gang->lone ? "pod" : "gang", gang->namespace, gang->name);
    if (text_equal(cause, CAUSE_PREEMPTION))
        return arena_printf(arena, "for %s, of priority %" PRId32, who, gang->priority);
    if (text_equal(cause, CAUSE_CONSOLIDATION))
        return arena_printf(arena, "to move, so that %s starts at its ideal span", who);
    if (text_equal(cause, CAUSE_HEALTH))
        return "to leave a failed or degraded node or link";
    return text_equal(cause, CAUSE_REPAIR) ? "to move to where all its members fit"
                                           : "as its other members were not bound in time";
}

static struct workload_write write_to(const struct workload *workload)
{
    const struct object *object = &workload->object;
    return (struct workload_write){
        .kind = object->kind,
        .workload = {object->kind->api_version, object->kind->name, object->namespace, object->name,
                     object->uid},
        .resource_version = object->resource_version,
    };
}

static void tell(struct order *order, struct reference about, const char *verb)
{
    struct arena *arena = order->cycle->arena;
    struct eviction *eviction = &order->eviction;
    for (size_t i = eviction->event_count; i-- > 0;)
        if (text_equal(eviction->events[i].about.uid, about.uid))
            return;
    const char *cause = eviction->cause;
    *ARENA_PUSH(arena, eviction->events, eviction->event_count) =
        event_make(arena, about, true,
                   text_equal(cause, CAUSE_PREEMPTION) ? "GangPreempted"
                   : is_a_move(cause)                  ? "GangMoved"
                                                       : "GangStopped",
                   arena_printf(arena, "%s %s", verb, stop_purpose(arena, order->gang, cause)));
}

/* The key that the pod is indexed under, which a Job's lone pod has too. */
static const char *index_key(struct cycle_state *cycle, const struct pod *pod)
{
    struct membership membership;
    return membership_read(cache_policy(cycle->cache), pod, &membership)
               ? membership_key(cycle->arena, &membership, pod)
               : "";
}

static void suspend(struct order *order, const struct pod *pod, int64_t created)
{
    struct cycle_state *cycle = order->cycle;
    struct eviction *eviction = &order->eviction;
    const struct workload *workload = pod_workload(cycle->cache, pod);
    for (size_t i = eviction->suspension_count; i-- > 0;)
        if (text_equal(eviction->suspensions[i].workload.uid, workload->object.uid))
            return;
    if (workload->suspension.suspended)
        return;
    struct workload_write write = write_to(workload);
    write.type = WORKLOAD_SUSPEND;
    write.mark = suspension_mark(cycle->arena, cycle->wall, workload->suspension.generation + 1,
                                 index_key(cycle, pod));
    write.queued_since = workload_queued_since(workload, created);
    if (is_a_move(eviction->cause))
        write.move = suspension_move_note(cycle->arena, cycle->wall, eviction->cause);
    *ARENA_PUSH(cycle->arena, eviction->suspensions, eviction->suspension_count) = write;
    tell(order, write.workload, "requeued");
}

static void tell_evicted(struct order *order, const struct pod *pod, const char *key)
{
    struct cycle_state *cycle = order->cycle;
    const struct gang *gang = key ? cache_gang(cycle->cache, cycle->arena, key) : NULL;
    const struct owner *owner = gang && gang->workload.name ? &gang->workload : &pod->controller;
    const char *namespace = pod->object.namespace;
    tell(order, (struct reference){"v1", "Pod", namespace, pod->object.name, pod->object.uid},
         "evicted");
    if (owner->kind && owner->name)
        tell(
            order,
            (struct reference){owner->api_version, owner->kind, namespace, owner->name, owner->uid},
            gang ? "evicted" : "had a pod evicted");
}

/* One gang's pods, or one lone pod. */
static void stop_work(struct order *order, const char *key, const struct pod *const *pods,
                      size_t count)
{
    struct cycle_state *cycle = order->cycle;
    struct eviction *eviction = &order->eviction;
    enum stop_method method = stop_method_of(cycle->cache, pods, count);
    if (method == STOP_UNDER_WAY)
        return;
    int64_t created = NEVER;
    for (size_t i = 0; i < count; i++) {
        const struct object *pod = &pods[i]->object;
        created = MIN(created, pod->created);
        *ARENA_PUSH(cycle->arena, eviction->victims, eviction->victim_count) =
            (struct evictee){{"v1", "Pod", pod->namespace, pod->name, pod->uid},
                             pods[i]->labels,
                             method == STOP_SUSPENSION};
    }
    for (size_t i = 0; method == STOP_SUSPENSION && i < count; i++)
        suspend(order, pods[i], created);
    if (method != STOP_SUSPENSION)
        tell_evicted(order, pods[0], key);
}

void cycle_evict(struct cycle_state *cycle, const struct gang *gang, const char *cause,
                 const struct pod *const *pods, size_t count)
{
    struct arena *arena = cycle->arena;
    struct order order = {
        cycle,
        gang,
        {.gang = arena_printf(arena, "%s/%s", gang->namespace, gang->name), .cause = cause}};
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *key = cache_gang_key(cycle->cache, arena, pods[end++]);
        while (key && end < count &&
               text_equal(key, cache_gang_key(cycle->cache, arena, pods[end])))
            end++;
        stop_work(&order, key, pods + first, end - first);
    }
    if (order.eviction.victim_count)
        *ARENA_PUSH(arena, cycle->actions->evictions, cycle->actions->eviction_count) =
            *eviction_copy(arena, &order.eviction);
}

int64_t stop_deadline(const struct cycle_state *cycle, int64_t since, const struct pod *pod)
{
    return MAX(since, pod ? pod->terminates_at : 0) + MAX(cycle->policy->hold_limit, SHORTEST_WAIT);
}

/* A pod on a dead node never ends, and an operator may be down: neither holds it for ever. */
static bool has_stopped(struct cycle_state *cycle, const struct workload *workload)
{
    const struct suspension *suspension = &workload->suspension;
    const struct gang_pods *pods = gang_index_find(cache_index(cycle->cache), suspension->gang);
    int64_t deadline = stop_deadline(cycle, suspension->suspended_at, NULL);
    bool gone = suspension->acknowledged;
    for (size_t i = 0; pods && i < pods->count; i++) {
        const struct pod *pod = pods->items[i].pod;
        if (pod->finished || !pod->node_name)
            continue;
        gone = false;
        deadline = MAX(deadline, stop_deadline(cycle, suspension->suspended_at, pod));
    }
    return gone || cycle->wall >= deadline;
}

static bool has_running_pod(struct cycle_state *cycle, const struct workload *workload)
{
    const struct gang_pods *pods =
        gang_index_find(cache_index(cycle->cache), workload->suspension.gang);
    for (size_t i = 0; pods && i < pods->count; i++)
        if (pod_is_running(pods->items[i].pod))
            return true;
    return false;
}

static void resume(struct cycle_state *cycle, const struct workload *workload)
{
    const struct suspension *suspension = &workload->suspension;
    /* Two changes to its spec may be a person's resuming it and suspending it again. */
    bool ours =
        suspension->suspended && suspension->generation <= suspension->suspended_generation + 1;
    if (ours && !has_stopped(cycle, workload))
        return;
    struct workload_write write = write_to(workload);
    write.type = ours ? WORKLOAD_RESUME : WORKLOAD_FORGET;
    *ARENA_PUSH(cycle->arena, cycle->actions->resumptions, cycle->actions->resumption_count) =
        workload_write_copy(cycle->arena, &write);
    if (!ours && suspension->suspended)
        cycle_object_event(
            cycle, write.workload, true, "GangLeftSuspended",
            "its spec was changed while it was being requeued, so topogate leaves it "
            "suspended; resume it yourself");
    if (ours && has_running_pod(cycle, workload))
        cycle_object_event(
            cycle, write.workload, true, "GangNotStopped",
            "its pods were not deleted while it was suspended, so topogate resumes it; check "
            "that its controller runs, and can suspend it");
}

bool is_requeued(const struct object *object)
{
    return object && suspension_field(object->kind) &&
           ((const struct workload *)object)->suspension.gang;
}

bool requeued_resume(struct cycle_state *cycle)
{
    bool any = false;
    for (const struct kind *const *kind = suspendable_kinds; *kind; kind++)
        STORE_EACH (entry, cluster_store(cache_cluster(cycle->cache)), *kind)
            if (is_requeued(store_object(entry))) {
                any = true;
                resume(cycle, (const struct workload *)store_object(entry));
            }
    return any;
}
