/*
 * Stops work by suspending its workload where that can be, and else by eviction; and resumes it.
 * The mark goes on and off in the same write as the field, so any leader can finish what another
 * began.
 */
#include "planner/lifecycle/cycle.h"

#include <inttypes.h>

struct order {
    struct cycle *cycle;
    const struct gang *gang; /* that it is for, or NULL */
    struct eviction eviction;
};

bool cause_is_a_move(const char *cause)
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
    if (!order->gang)
        return;
    for (size_t i = eviction->event_count; i-- > 0;)
        if (text_equal(eviction->events[i].about.uid, about.uid))
            return;
    const char *cause = eviction->cause;
    *ARENA_PUSH(arena, eviction->events, eviction->event_count) =
        event_make(arena, about, true,
                   text_equal(cause, CAUSE_PREEMPTION) ? "GangPreempted"
                   : cause_is_a_move(cause)            ? "GangMoved"
                                                       : "GangStopped",
                   arena_printf(arena, "%s %s", verb, stop_purpose(arena, order->gang, cause)));
}

/* The key that the pod is indexed under, which a Job's lone pod has too. */
static const char *index_key(struct cycle *cycle, const struct pod *pod)
{
    struct membership membership;
    return membership_read(cache_policy(cycle->cache), pod, &membership)
               ? membership_key(cycle->arena, &membership, pod)
               : "";
}

static void suspend(struct order *order, const struct pod *pod, int64_t created)
{
    struct cycle *cycle = order->cycle;
    struct eviction *eviction = &order->eviction;
    const struct workload *workload = pod_workload(cycle->cache, pod);
    for (size_t i = eviction->suspension_count; i-- > 0;)
        if (text_equal(eviction->suspensions[i].workload.uid, workload->object.uid))
            return;
    if (workload->suspension.suspended)
        return;
    struct workload_write write = write_to(workload);
    write.type = WORKLOAD_SUSPEND;
    write.mark = suspension_mark(cycle->arena, cycle->timers.now.wall,
                                 workload->suspension.generation + 1, index_key(cycle, pod));
    write.queued_since = workload_queued_since(workload, created);
    if (cause_is_a_move(eviction->cause))
        write.move = suspension_move_note(cycle->arena, cycle->timers.now.wall, eviction->cause);
    *ARENA_PUSH(cycle->arena, eviction->suspensions, eviction->suspension_count) = write;
    tell(order, write.workload, "requeued");
}

static void tell_evicted(struct order *order, const struct pod *pod, const char *key)
{
    struct cycle *cycle = order->cycle;
    const struct gang *gang = key ? cache_gang(cycle->cache, cycle->arena, key) : NULL;
    const struct owner *owner = gang && gang->workload.name ? &gang->workload : &pod->controller;
    tell(order, pod_reference(pod), "evicted");
    if (owner->kind && owner->name)
        tell(order, owner_reference(pod->object.namespace, owner),
             gang ? "evicted" : "had a pod evicted");
}

/* One gang's pods, or one lone pod. */
static void stop_work(struct order *order, const char *key, const struct pod *const *pods,
                      size_t count)
{
    struct cycle *cycle = order->cycle;
    struct eviction *eviction = &order->eviction;
    enum stop_method method = stop_method_of(cycle->cache, pods, count);
    if (method == STOP_UNDER_WAY)
        return;
    int64_t created = NEVER;
    for (size_t i = 0; i < count; i++) {
        created = MIN(created, pods[i]->object.created);
        *ARENA_PUSH(cycle->arena, eviction->victims, eviction->victim_count) =
            (struct evictee){pod_reference(pods[i]), pods[i]->labels, method == STOP_SUSPENSION};
    }
    for (size_t i = 0; method == STOP_SUSPENSION && i < count; i++)
        suspend(order, pods[i], created);
    if (method != STOP_SUSPENSION)
        tell_evicted(order, pods[0], key);
}

bool next_work(const struct planner_cache *cache, struct arena *arena, const struct pods *all,
               struct pods *work, const char **key)
{
    const struct pod **end = all->items + all->count;
    *work = (struct pods){work->items + work->count, 1};
    if (work->items == end)
        return false;
    *key = cache_gang_key(cache, arena, work->items[0]);
    while (*key && work->items + work->count < end &&
           text_equal(*key, cache_gang_key(cache, arena, work->items[work->count])))
        work->count++;
    return true;
}

void send_eviction(struct cycle *cycle, const struct gang *gang, const char *name,
                   const char *cause, const struct pods *pods)
{
    struct arena *arena = cycle->arena;
    struct order order = {cycle, gang, {.gang = name, .cause = cause}};
    const char *key = NULL;
    for (struct pods work = {pods->items, 0}; next_work(cycle->cache, arena, pods, &work, &key);)
        stop_work(&order, key, work.items, work.count);
    if (order.eviction.victim_count)
        *ARENA_PUSH(arena, cycle->outbox.actions->evictions,
                    cycle->outbox.actions->eviction_count) = *eviction_copy(arena, &order.eviction);
}

/* A pod on a dead node never ends, and an operator may be down: neither holds it for ever. */
static bool has_stopped(struct cycle *cycle, const struct workload *workload)
{
    const struct suspension *suspension = &workload->suspension;
    const struct gang_pods *pods = gang_index_find(cache_index(cycle->cache), suspension->gang);
    int64_t deadline = suspension->suspended_at;
    bool gone = suspension->acknowledged;
    for (size_t i = 0; pods && i < pods->count; i++) {
        const struct pod *pod = pods->items[i].pod;
        if (pod->finished || !pod->node_name)
            continue;
        gone = false;
        deadline = MAX(deadline, pod->terminates_at);
    }
    return gone || cycle->timers.now.wall >= deadline + stop_limit(cycle->policy);
}

static bool has_running_pod(struct cycle *cycle, const struct workload *workload)
{
    const struct gang_pods *pods =
        gang_index_find(cache_index(cycle->cache), workload->suspension.gang);
    for (size_t i = 0; pods && i < pods->count; i++)
        if (pod_is_running(pods->items[i].pod))
            return true;
    return false;
}

static void resume(struct cycle *cycle, const struct workload *workload)
{
    const struct suspension *suspension = &workload->suspension;
    /* Two changes to its spec may be a person's resuming it and suspending it again. */
    bool ours =
        suspension->suspended && suspension->generation <= suspension->suspended_generation + 1;
    if (ours && !has_stopped(cycle, workload))
        return;
    struct workload_write write = write_to(workload);
    write.type = ours ? WORKLOAD_RESUME : WORKLOAD_FORGET;
    *ARENA_PUSH(cycle->arena, cycle->outbox.actions->resumptions,
                cycle->outbox.actions->resumption_count) =
        workload_write_copy(cycle->arena, &write);
    if (!ours && suspension->suspended)
        outbox_event(&cycle->outbox, write.workload, true, "GangLeftSuspended",
                     "its spec was changed while it was being requeued, so topogate leaves it "
                     "suspended; resume it yourself");
    if (ours && has_running_pod(cycle, workload))
        outbox_event(
            &cycle->outbox, write.workload, true, "GangNotStopped",
            "its pods were not deleted while it was suspended, so topogate resumes it; check "
            "that its controller runs, and can suspend it");
}

bool is_requeued(const struct object *object)
{
    return object && suspension_field(object->kind) &&
           ((const struct workload *)object)->suspension.gang;
}

bool requeued_resume(struct cycle *cycle)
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
