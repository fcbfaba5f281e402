#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "planner/gang/build.h"
#include "planner/ledger/messages.h"
#include "planner/lifecycle/cycle.h"

enum {
    MOST_RETRIES_AT_ONCE = 256,
    MOST_TELLINGS = 5 /* a pod may be too large to take one more annotation */
};

bool is_unplanned_pod(const struct planner_cache *cache, struct arena *arena, const struct pod *pod)
{
    if (pod->node_name || pod->object.deleting)
        return false;
    if (strings_contain(&pod->scheduling_gates, KEY_GANG))
        return cache_policy(cache)->placement.shadow || !cache_gang_key(cache, arena, pod);
    return !pod->set_aside && pod->unschedulable && strstr(pod->unschedulable, MESSAGE_PREFIX);
}

static bool is_queued(struct cycle *cycle, const struct pod *pod)
{
    return cache_gang_key(cycle->cache, cycle->arena, pod) ||
           cycle_gang(cycle, lone_pod_key(cycle->arena, pod));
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

struct starved {
    uint64_t shape; /* equal for pods that wait for the same */
    const struct pod *pod;
};

static int compare_starved(const void *left, const void *right)
{
    const struct starved *a = left;
    const struct starved *b = right;
    if (a->shape != b->shape)
        return a->shape < b->shape ? -1 : 1;
    return pod_is_older(a->pod, b->pod) ? -1 : pod_is_older(b->pod, a->pod);
}

static uint64_t shape_of(const struct pod *pod, const struct resources *demand)
{
    uint64_t shape =
        hash_text(hash_number(pod->shape, (uint64_t)pod->priority), pod->object.namespace);
    for (size_t i = 0; i < demand->count; i++)
        shape =
            hash_number(hash_number(shape, demand->items[i].id), (uint64_t)demand->items[i].amount);
    return shape;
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

/* A lone pod above this priority could displace a member, which /preempt leaves to the planner. */
static int32_t lowest_member_priority(const struct cycle *cycle)
{
    int32_t lowest = INT32_MAX;
    if (!cycle->lone_pods->pending || !placement_keeps_gangs_whole(cycle->policy))
        return lowest;
    for (const struct gang_pods *pods = cache_index(cycle->cache)->by_key; pods;
         pods = pods->hh.next)
        for (size_t i = 0; i < pods->count; i++) {
            const struct pod *pod = pods->items[i].pod;
            if (pod->priority < lowest && pod->node_name && !pod->finished &&
                cache_gang_key(cycle->cache, cycle->arena, pod))
                lowest = pod->priority;
        }
    return lowest;
}

/* Once its victims have gone it outranks nobody, and still has its claim or its plan. */
static bool is_displacing(const struct cycle *cycle, const struct pod *pod, int32_t lowest)
{
    if (pod->never_preempts || !placement_keeps_gangs_whole(cycle->policy))
        return false;
    if (pod->priority > lowest || !(cycle->ledger->claim_count + cycle->ledger->plan_count))
        return pod->priority > lowest;
    const char *key = lone_pod_key(cycle->arena, pod);
    return ledger_claim(cycle->ledger, key) || ledger_plan(cycle->ledger, key);
}

struct gangs unplanned_pods_starved(struct cycle *cycle)
{
    struct arena *arena = cycle->arena;
    struct starved *starved = NULL;
    size_t count = 0;
    int32_t lowest = lowest_member_priority(cycle);
    for (const struct lone_pod *entry = cycle->lone_pods->pending; entry; entry = entry->hh.next) {
        const struct pod *pod = entry->pod;
        if (!waits_on_its_own(cycle, pod))
            continue;
        /* No smaller pod can keep one of a single GPU waiting. */
        struct resources demand = cache_demand(cycle->cache, arena, pod);
        int64_t gpus = cache_gpus(cycle->cache, &demand);
        bool starves =
            cycle->policy->max_claims && gpus > 1 &&
            !waits_until_wall(&cycle->timers, pod->object.created + cycle->policy->claim_after);
        if ((starves || (gpus && is_displacing(cycle, pod, lowest))) &&
            !cache_gang_key(cycle->cache, arena, pod))
            *ARENA_PUSH(arena, starved, count) = (struct starved){shape_of(pod, &demand), pod};
    }
    SORT(starved, count, compare_starved);

    /* The oldest of each shape stands for the rest, so a backlog does not fill the queue. */
    struct gangs gangs = {0};
    for (size_t i = 0; i < count; i++) {
        const struct pod *pod = starved[i].pod;
        struct gang *gang =
            i && starved[i - 1].shape == starved[i].shape
                ? NULL
                : cache_gang_of_one(cycle->cache, arena, pod, lone_pod_key(arena, pod));
        if (gang)
            *LIST_PUSH(arena, &gangs) = gang;
    }
    return gangs;
}

void unplanned_pods_retry(struct cycle *cycle, const struct gang *gang, const struct plan *plan)
{
    /* An answer shows a pod to be harmless only if it follows the plan's first ticket. */
    if (!cycle->lone_pods->pending || cycle->lone_pods->newest_issue < plan_issue(plan) ||
        !plan_is_exposed(plan, cache_cluster(cycle->cache)))
        return;
    struct pods racing = lone_pods_racing(cycle->lone_pods, cycle->cache, cycle->arena, plan,
                                          gang->scheduler_name, MOST_RETRIES_AT_ONCE);
    for (size_t i = 0; i < racing.count; i++) {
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
