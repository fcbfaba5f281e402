/*
 * Stops each workload by suspension or by eviction, whichever it survives, and resumes it. The mark
 * goes on and off in the same write as the field, so any leader can finish what another began.
 */
#include "planner/gang/age.h"
#include "planner/lifecycle/cycle.h"
#include "planner/victims/surplus.h"

#include <inttypes.h>

struct stopping {
    struct cycle *cycle;
    const struct gang *gang; /* that it is for, or NULL */
    struct eviction eviction;
    struct names *workloads; /* the UIDs of those that it has dealt with */
};

bool cause_is_a_move(const char *cause)
{
    return words_contain(WORDS(CAUSE_CONSOLIDATION, CAUSE_HEALTH, CAUSE_MAINTENANCE, CAUSE_REPAIR,
                               CAUSE_REPLACEMENT, CAUSE_RESERVATION, CAUSE_START),
                         cause);
}

const char *stop_purpose(struct arena *arena, const struct gang *gang, const char *cause)
{
    const char *who =
        arena_printf(arena, "%s %s/%s", gang->lone ? "pod" : "gang", gang->namespace, gang->name);
    if (text_equal(cause, CAUSE_PREEMPTION))
        return arena_printf(arena, "for %s, of priority %" PRId32, who, gang->priority);
    if (text_equal(cause, CAUSE_CONSOLIDATION))
        return arena_printf(arena, "to move, so that %s starts at its ideal span", who);
    if (text_equal(cause, CAUSE_MAINTENANCE))
        return "to leave a node whose maintenance has begun";
    if (text_equal(cause, CAUSE_RESERVATION))
        return "to leave a node whose reservation for other namespaces has begun";
    if (words_contain(WORDS(CAUSE_REPLACEMENT, CAUSE_START), cause))
        return "to leave a node on which a member does not start";
    if (text_equal(cause, CAUSE_NOT_STARTING))
        return "as its pods do not start, and other work waits for its GPUs";
    if (text_equal(cause, CAUSE_HEALTH))
        return "to leave a failed or degraded node or link";
    return text_equal(cause, CAUSE_REPAIR) ? "to move to where all its members fit"
                                           : "as its other members were not bound in time";
}

static struct workload_write write_to(const struct workload *workload,
                                      enum workload_write_type type)
{
    const struct object *object = &workload->object;
    return (struct workload_write){
        .kind = object->kind,
        .workload = {object->kind->api_version, object->kind->name, object->namespace, object->name,
                     object->uid},
        .resource_version = object->resource_version,
        .type = type,
    };
}

static void send_write(struct cycle *cycle, const struct workload_write *write)
{
    *ARENA_PUSH(cycle->arena, cycle->outbox.actions->resumptions,
                cycle->outbox.actions->resumption_count) = workload_write_copy(cycle->arena, write);
}

static void tell(struct stopping *stopping, struct reference about, const char *verb)
{
    struct arena *arena = stopping->cycle->arena;
    struct eviction *eviction = &stopping->eviction;
    if (!stopping->gang)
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
                   arena_printf(arena, "%s %s", verb, stop_purpose(arena, stopping->gang, cause)));
}

/* The key that the pod is indexed under, which a Job's lone pod has too. */
static const char *index_key(struct cycle *cycle, const struct pod *pod)
{
    struct membership membership;
    return membership_read(cache_policy(cycle->cache), pod, &membership)
               ? membership_key(cycle->arena, &membership, pod)
               : "";
}

static void suspend(struct stopping *stopping, const struct pod *pod,
                    const struct workload *workload, int64_t created)
{
    struct cycle *cycle = stopping->cycle;
    struct eviction *eviction = &stopping->eviction;
    struct workload_write write = write_to(workload, WORKLOAD_SUSPEND);
    write.mark = suspension_mark(cycle->arena, cycle->timers.now.wall,
                                 workload->suspension.generation + 1, index_key(cycle, pod));
    write.queued_since = queued_since_note(cycle->arena, &cycle->stored->key, workload, created);
    if (cause_is_a_move(eviction->cause))
        write.move = suspension_move_note(cycle->arena, cycle->timers.now.wall, eviction->cause);
    *ARENA_PUSH(cycle->arena, eviction->suspensions, eviction->suspension_count) = write;
    tell(stopping, write.workload, "requeued");
}

/* A Job that is evicted unharmed keeps its place in the queue too. */
static void keep_age(struct cycle *cycle, const struct workload *workload, int64_t created)
{
    struct workload_write write = write_to(workload, WORKLOAD_DATE);
    write.queued_since = queued_since_note(cycle->arena, &cycle->stored->key, workload, created);
    if (cycle->policy->requeue && !workload->suspension.signature)
        send_write(cycle, &write);
}

static void tell_evicted(struct stopping *stopping, const struct pod *pod, const struct gang *gang)
{
    const struct owner *owner = gang && gang->workload.name ? &gang->workload : &pod->controller;
    tell(stopping, pod_reference(pod), "evicted");
    if (owner->kind && owner->name)
        tell(stopping, owner_reference(pod->object.namespace, owner),
             gang ? "evicted" : "had a pod evicted");
}

/* One gang's pods, or one lone pod. */
static void stop_work(struct stopping *stopping, const char *key, const struct pod *const *pods,
                      size_t count)
{
    struct cycle *cycle = stopping->cycle;
    struct eviction *eviction = &stopping->eviction;
    const struct gang *gang = key ? cache_gang(cycle->cache, cycle->arena, key) : NULL;
    const struct gang *dated =
        gang ? gang : cache_gang_of_one(cycle->cache, cycle->arena, pods[0], pods[0]->object.key);
    int64_t created = dated ? dated->created : pods[0]->object.created;
    const struct pod *evicted = NULL;
    bool is_part = text_equal(eviction->cause, CAUSE_REPLACEMENT) ||
                   gang_runs_on_without(cycle->arena, cycle->reservations, gang, pods, count);
    for (size_t i = 0; i < count; i++) {
        enum stop_method method = pod_stop_method(cycle->cache, pods[i]);
        if (is_part && method != STOP_UNDER_WAY)
            method = STOP_FOR_GOOD;
        if (method == STOP_UNDER_WAY)
            continue;
        *ARENA_PUSH(cycle->arena, eviction->victims, eviction->victim_count) =
            (struct evictee){pod_reference(pods[i]), pods[i]->labels, method == STOP_SUSPENSION,
                             pods[i]->pending, pods[i]->ready};
        if (method != STOP_SUSPENSION && !evicted)
            evicted = pods[i];
        const struct workload *workload = pod_workload(cycle->cache, pods[i]);
        if (!workload || method == STOP_FOR_GOOD ||
            names_add(&stopping->workloads, cycle->arena, workload->object.uid, NULL)->count > 1)
            continue;
        if (method == STOP_SUSPENSION)
            suspend(stopping, pods[i], workload, created);
        else if (gang)
            keep_age(cycle, workload, created);
    }
    if (evicted)
        tell_evicted(stopping, evicted, gang);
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

/* It names no other work, which may be in another namespace. */
static struct event blocked_event(struct arena *arena, const struct gang *gang, const char *cause)
{
    const struct member *first = gang->members;
    while (first->placeholder && first + 1 < gang->members + gang->member_count)
        first++;
    return event_make(arena,
                      gang->workload.kind && gang->workload.name
                          ? owner_reference(gang->namespace, &gang->workload)
                          : pod_reference(first->pod),
                      true, "GangBlocked",
                      words_contain(WORDS(CAUSE_PREEMPTION, CAUSE_CONSOLIDATION), cause)
                          ? BLOCKED_BY_BUDGET
                          : arena_printf(arena,
                                         "a disruption budget keeps it from being stopped %s",
                                         stop_purpose(arena, gang, cause)));
}

void send_eviction(struct cycle *cycle, const struct gang *gang, const char *name,
                   const char *cause, const struct pods *pods)
{
    struct arena *arena = cycle->arena;
    struct stopping stopping = {cycle, gang, {.gang = name, .cause = cause}, NULL};
    const char *key = NULL;
    for (struct pods work = {pods->items, 0}; next_work(cycle->cache, arena, pods, &work, &key);)
        stop_work(&stopping, key, work.items, work.count);
    if (gang)
        stopping.eviction.blocked = blocked_event(arena, gang, cause);
    if (stopping.eviction.victim_count)
        *ARENA_PUSH(arena, cycle->outbox.actions->evictions,
                    cycle->outbox.actions->eviction_count) =
            *eviction_copy(arena, &stopping.eviction);
}

/* What is left of a suspended workload. */
struct old_pods {
    const struct pod *any;
    bool running;
    int64_t deadline;
};

/* A Kubeflow job counts any old pod as a failure, even one that has ended and is about to go. */
static void add_old_pod(struct old_pods *old, const struct workload *workload,
                        const struct pod *pod)
{
    if (is_kubeflow_job(workload->object.kind) ? pod->finished && !pod->object.deleting
                                               : pod->finished || !pod->node_name)
        return;
    old->any = pod;
    old->running |= pod_is_running(pod);
    old->deadline = MAX(old->deadline, pod->terminates_at);
}

static struct old_pods old_pods_of(const struct cycle *cycle, const struct workload *workload)
{
    const struct suspension *suspension = &workload->suspension;
    struct old_pods old = {.deadline = suspension->suspended_at};
    const struct gang_pods *pods = cache_pods(cycle->cache, suspension->gang);
    for (size_t i = 0; i < pods->count; i++)
        if (text_equal(pods->items[i].pod->object.namespace, workload->object.namespace))
            add_old_pod(&old, workload, pods->items[i].pod);
    if (old.any || !suspension->acknowledged || !is_kubeflow_job(workload->object.kind))
        return old;
    /* It may have pods outside the gang. */
    STORE_EACH (entry, cache_store(cycle->cache), &pod_kind) {
        const struct pod *pod = (const struct pod *)store_object(entry);
        if (text_equal(pod->controller.uid, workload->object.uid) &&
            text_equal(pod->object.namespace, workload->object.namespace))
            add_old_pod(&old, workload, pod);
    }
    return old;
}

/*
 * Anyone who can write a mark can resume that workload too, so a mark needs no signature, and an
 * earlier release's is as good as ours. But it must fit the workload: a copy has a lower
 * generation, and two more changes to its spec may be a person's resuming and suspending it.
 */
static bool mark_holds(const struct suspension *suspension)
{
    int64_t changes = suspension->generation - suspension->suspended_generation;
    return suspension->suspended && !suspension->foreign && !suspension->owned &&
           suspension->suspended_generation > 1 && (changes == 0 || changes == 1);
}

static void forget(struct cycle *cycle, const struct workload *workload)
{
    struct workload_write write = write_to(workload, WORKLOAD_FORGET);
    send_write(cycle, &write);
    if (workload->suspension.suspended)
        outbox_event(&cycle->outbox, write.workload, true, "GangLeftSuspended",
                     "another has suspended it, or changed its spec twice while it was being "
                     "requeued, so topogate leaves it suspended; resume it yourself");
}

/* The mark's new time puts off the next Event. */
static void wait_on(struct cycle *cycle, const struct workload *workload, const struct pod *old)
{
    const struct suspension *suspension = &workload->suspension;
    struct workload_write write = write_to(workload, WORKLOAD_SUSPEND);
    write.mark = suspension_mark(cycle->arena, cycle->timers.now.wall,
                                 suspension->suspended_generation, suspension->gang);
    send_write(cycle, &write);
    outbox_event(
        &cycle->outbox, write.workload, true, "GangNotStopped",
        arena_printf(
            cycle->arena,
            "it stays suspended until its pod %s has gone, as resuming it "
            "would fail it; %s",
            old->object.name,
            old->object.deleting
                ? arena_printf(
                      cycle->arena,
                      "if that pod's node is down, run `kubectl delete pod -n %s %s --force`",
                      old->object.namespace, old->object.name)
                : "check that its operator runs"));
}

/* A pod on a dead node never ends, and an operator may be down: neither need hold it for ever. */
static void resume(struct cycle *cycle, const struct workload *workload)
{
    struct old_pods old = old_pods_of(cycle, workload);
    if ((old.any || !workload->suspension.acknowledged) &&
        cycle->timers.now.wall < old.deadline + stop_limit(cycle->policy))
        return;
    if (old.any && is_kubeflow_job(workload->object.kind)) {
        wait_on(cycle, workload, old.any);
        return;
    }
    struct workload_write write = write_to(workload, WORKLOAD_RESUME);
    send_write(cycle, &write);
    if (old.running)
        outbox_event(
            &cycle->outbox, write.workload, true, "GangNotStopped",
            "its pods were not deleted while it was suspended, so topogate resumes it; check "
            "that its controller runs, and can suspend it");
}

bool is_requeued(const struct object *object)
{
    const struct workload *workload = (const struct workload *)object;
    return object && suspension_field(object->kind) &&
           (workload->suspension.gang || workload->suspension.signature);
}

/* Gives whether it must be looked at again. */
static bool follow(struct cycle *cycle, const struct workload *workload)
{
    if (workload->suspension.gang) {
        (mark_holds(&workload->suspension) ? resume : forget)(cycle, workload);
        return true;
    }
    if (!server_removes_false_notes(cycle->policy) ||
        !queued_since_is_false(cycle->arena, &cycle->stored->key, workload))
        return false;
    struct workload_write write = write_to(workload, WORKLOAD_DATE);
    send_write(cycle, &write);
    return true;
}

bool requeued_resume(struct cycle *cycle)
{
    bool any = false;
    for (const struct kind *const *kind = suspendable_kinds; *kind; kind++)
        STORE_EACH (entry, cache_store(cycle->cache), *kind)
            any |= follow(cycle, (const struct workload *)store_object(entry));
    return any;
}
