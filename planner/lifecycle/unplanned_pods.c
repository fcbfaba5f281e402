#include "cluster/fields/well_known.h"
#include "planner/ledger/messages.h"
#include "planner/lifecycle/cycle.h"

enum {
    MOST_TELLINGS = 5 /* a pod may be too large to take one more annotation */
};

bool is_unplanned_pod(const struct planner_cache *cache, struct arena *arena, const struct pod *pod)
{
    if (pod->node_name || pod->object.deleting)
        return false;
    if (strings_contain(&pod->scheduling_gates, KEY_GANG))
        return cache_policy(cache)->placement.shadow || !cache_is_member(cache, arena, pod);
    return !pod->set_aside && pod->unschedulable && strstr(pod->unschedulable, MESSAGE_PREFIX);
}

static bool is_queued(struct cycle *cycle, const struct pod *pod)
{
    return lone_lines_have(&cycle->lone_lines, cycle->cache, cycle->arena, pod) ||
           cache_is_member(cycle->cache, cycle->arena, pod);
}

bool unplanned_pods_free(struct cycle *cycle, bool wake)
{
    bool any = false;
    STORE_EACH (entry, cache_store(cycle->cache), &pod_kind) {
        const struct pod *pod = (const struct pod *)store_object(entry);
        if (!is_unplanned_pod(cycle->cache, cycle->arena, pod))
            continue;
        bool gated = strings_contain(&pod->scheduling_gates, KEY_GANG);
        if (!gated && !cycle->policy->shadow && is_queued(cycle, pod))
            continue;
        any = true;
        struct pod_write *write =
            gated || wake
                ? outbox_write(&cycle->outbox, pod, gated ? WRITE_LIFT_GATE : WRITE_WAITING)
                : NULL;
        if (write && !gated)
            write->reason = arena_printf(cycle->arena, "was kept off some nodes until %s",
                                         time_format(cycle->timers.now.wall).text);
    }
    return any;
}

/* A nomination that is not topogate's means that the scheduler is making room for it already. */
static bool is_nominated(const struct pod *pod)
{
    return pod->nominated_node && !labels_get(&pod->annotations, KEY_PLAN);
}

void unplanned_pods_reserve(struct cycle *cycle)
{
    for (const struct lone_pod *entry = cycle->lone_pods->pending; entry; entry = entry->hh.next)
        if (is_nominated(entry->pod))
            reserve(
                cycle->reservations,
                (struct reservation){.kind = RESERVED_BY_NOMINATION,
                                     .owner = entry->pod->object.uid,
                                     .node = cache_node(cycle->cache, entry->pod->nominated_node),
                                     .amount = cache_demand(cycle->cache, cycle->arena, entry->pod),
                                     .priority = entry->pod->priority,
                                     .end = NEVER});
}

static bool waits_on_its_own(const struct cycle *cycle, const struct pod *pod)
{
    return pod->unschedulable && !pod->set_aside && !is_nominated(pod) &&
           scheduler_is_served(cache_policy(cycle->cache), cycle->stored, pod->scheduler_name);
}

struct lone_lines unplanned_pods_waiting(struct cycle *cycle)
{
    struct pods waiting = {0};
    for (const struct lone_pod *entry = cycle->lone_pods->pending; entry; entry = entry->hh.next)
        if (waits_on_its_own(cycle, entry->pod))
            *LIST_PUSH(cycle->arena, &waiting) = entry->pod;
    return lone_lines_of(cycle->cache, cycle->arena, &waiting, cycle->ledger);
}

void unplanned_pods_retry(struct cycle *cycle, const struct gang *gang, const struct plan *plan)
{
    /* An answer shows a pod to be harmless only if it follows the plan's first ticket. */
    if (!cycle->lone_pods->pending || cycle->lone_pods->newest_issue < plan_issue(plan) ||
        !plan_is_exposed(plan, cache_cluster(cycle->cache)))
        return;
    struct pods racing = lone_pods_racing(cycle->lone_pods, cycle->cache, cycle->arena, plan,
                                          gang->scheduler_name, LONE_POD_CROWD);
    for (size_t i = 0; racing.count < LONE_POD_CROWD && i < racing.count; i++) {
        const struct pod *pod = racing.items[i];
        struct pod_write *write =
            scheduler_has_answered(pod) ? outbox_write(&cycle->outbox, pod, WRITE_WAITING) : NULL;
        if (!write)
            continue;
        write->reason =
            arena_printf(cycle->arena, "was tried again at version %s, as a gang was planned",
                         pod->object.resource_version);
        write->condition = MESSAGE_PREFIX "a gang was planned; this pod is to be tried again";
    }
}

void unplanned_pods_tell_set_aside(struct cycle *cycle)
{
    struct outbox *outbox = &cycle->outbox;
    for (const struct lone_pod *entry = cycle->lone_pods->pending; entry; entry = entry->hh.next) {
        const struct pod *pod = entry->pod;
        if (!pod->set_aside || outbox_last_write(outbox, pod)->touches.count == MOST_TELLINGS ||
            text_equal(labels_get(&pod->annotations, KEY_WAITING), pod->set_aside) ||
            !scheduler_is_served(cache_policy(cycle->cache), cycle->stored, pod->scheduler_name) ||
            !outbox_take_token(outbox))
            continue;
        struct pod_write *write = outbox_write(outbox, pod, WRITE_WAITING);
        if (!write)
            continue;
        write->reason = arena_strdup(cycle->arena, pod->set_aside);
        if (!write->touches.count++)
            outbox_event(outbox, pod_reference(pod), true, "PodSetAside", pod->set_aside);
    }
}
