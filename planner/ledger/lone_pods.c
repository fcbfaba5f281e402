#include "planner/ledger/lone_pods.h"

#include "cluster/fields/well_known.h"
#include "cluster/objects/devices.h"
#include "planner/ledger/messages.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    MOST_MISFITS = 16 /* shapes of pod that one search remembers not to fit */
};

void lone_pods_use_key(struct lone_pods *lone, const struct ticket_key *key)
{
    if (memcmp(&lone->key, key, sizeof *key) == 0)
        return;
    /* A new key comes with a new ledger, which counts its generations afresh. */
    lone->key = *key;
    lone->newest_issue = 0;
    for (struct lone_pod *entry = lone->pending; entry; entry = entry->hh.next)
        entry->known_issue = 0;
}

const char *lone_pod_key(struct arena *arena, const struct pod *pod)
{
    return arena_printf(arena, "Pod %s %s", pod->object.key, pod->object.uid);
}

const struct pod *lone_pod_by_key(const struct planner_cache *cache, struct arena *arena,
                                  const char *key)
{
    char *path = text_starts_with(key, "Pod ") ? arena_strdup(arena, key + strlen("Pod ")) : NULL;
    const char *namespace = strsep(&path, "/");
    const char *name = strsep(&path, " ");
    const struct object *pod =
        path ? store_get(cache_store(cache), &pod_kind, namespace, name) : NULL;
    return pod && text_equal(pod->uid, path) ? (const struct pod *)pod : NULL;
}

bool lone_pod_concerns_us(const struct planner_cache *cache, struct arena *arena,
                          const struct pod *pod)
{
    struct resources demand = cache_demand(cache, arena, pod);
    return pod->hides_demand || cache_gpus(cache, &demand) > 0;
}

bool scheduler_has_answered(const struct pod *pod)
{
    return pod->unschedulable && !text_starts_with(pod->unschedulable, MESSAGE_PREFIX);
}

static void note_ticket(struct lone_pods *lone, struct arena *arena, const struct pod *pod)
{
    const char *ticket = labels_get(&pod->annotations, KEY_PLAN);
    const char *issued = ticket ? strchr(ticket, ':') : NULL;
    struct assignment assignment;
    /* Most tickets repeat a generation that is known, and are not worth a signature. */
    if (issued && strtoll(issued + 1, NULL, 10) > lone->newest_issue &&
        ticket_verify(arena, &lone->key, ticket, pod->object.uid, &assignment))
        lone->newest_issue = assignment.issued;
}

static bool is_pending(const struct pod *pod)
{
    return pod && !pod->node_name && !pod->finished && !pod->object.deleting &&
           !pod->scheduling_gates.count;
}

/* No attempt that began before this change can still end in a binding. */
static bool starts_afresh(const struct pod *old, const struct pod *new)
{
    return !is_pending(old) ||
           (scheduler_has_answered(new) && !text_equal(old->unschedulable, new->unschedulable));
}

void lone_pods_observe(struct lone_pods *lone, const struct planner_cache *cache,
                       const struct pod *old, const struct pod *new, bool is_member)
{
    struct arena arena = {0};
    struct lone_pod *entry = NULL;
    if (new)
        note_ticket(lone, &arena, new);
    if (is_pending(old))
        HASH_FIND_STR(lone->pending, old->object.uid, entry);
    /* Its claims may come by their own watch later, so whoever reads the list asks again. */
    if (is_pending(new) && !is_member &&
        (new->claim_count || lone_pod_concerns_us(cache, &arena, new))) {
        if (!entry) {
            entry = xcalloc(1, sizeof *entry);
            HASH_ADD_KEYPTR(hh, lone->pending, new->object.uid, strlen(new->object.uid), entry);
        }
        entry->pod = new;
        entry->hh.key = new->object.uid;
        entry->known_issue = starts_afresh(old, new) ? lone->newest_issue : entry->known_issue;
    } else if (entry) {
        HASH_DEL(lone->pending, entry); // NOLINT(clang-analyzer-*): it misreads uthash's lists
        free(entry);
    }
    arena_free(&arena);
}

void lone_pods_clear(struct lone_pods *lone)
{
    struct lone_pod *entry = lone->pending;
    HASH_CLEAR(hh, lone->pending);
    for (struct lone_pod *next; entry; entry = next) {
        next = entry->hh.next;
        free(entry);
    }
}

int64_t plan_issue(const struct plan *plan)
{
    int64_t issue = 0;
    EACH (assignment, plan)
        if (assignment->pod)
            issue = MAX(issue, assignment->issued);
    return issue;
}

bool plan_is_exposed(const struct plan *plan, const struct cluster *cluster)
{
    EACH (assignment, plan)
        if (assignment_is_bound(assignment, cluster_node(cluster, assignment->node)))
            return false;
    return plan->assignment_count > 1;
}

static bool hosts_lone_pod(const struct planner_cache *cache, struct arena *arena,
                           const struct node_info *node)
{
    for (size_t i = 0; i < node->pod_count; i++)
        if (lone_pod_concerns_us(cache, arena, node->pods[i]) &&
            !cache_is_member(cache, arena, node->pods[i]))
            return true;
    return false;
}

bool plan_is_overtaken(const struct plan *plan, const struct planner_cache *cache,
                       struct arena *arena)
{
    struct overlay overlay = {.arena = arena};
    EACH (assignment, plan) {
        const struct node_info *node = cache_node(cache, assignment->node);
        if (!node || !node->pod_count)
            continue;
        /* Room also seems short between a member's devices being allocated and its binding. */
        if (!overlay_slots(&overlay, node, &assignment->demand) &&
            hosts_lone_pod(cache, arena, node))
            return true;
        overlay_assume(&overlay, node, &assignment->demand);
    }
    return false;
}

static bool fits_in_plan(const struct planner_cache *cache, struct arena *arena,
                         const struct pod *pod, const struct plan *plan)
{
    const struct filter *filter = NULL;
    EACH (assignment, plan) {
        const struct node_info *node = cache_node(cache, assignment->node);
        /* Not the demand: the devices of a pod that is on its way may be allocated already. */
        if (!node || !node_slots(node, &pod->requests, LOAD_BOUND))
            continue;
        filter = filter ? filter : cache_filter(cache, arena, pod);
        if (!filter_node(filter, node, LOAD_BOUND))
            return true;
    }
    return false;
}

static bool has_like(const struct pods *pods, const struct pod *pod)
{
    for (size_t i = 0; i < pods->count; i++)
        if (filter_same(pods->items[i], pod) &&
            text_equal(pods->items[i]->object.namespace, pod->object.namespace) &&
            resources_equal(&pods->items[i]->requests, &pod->requests))
            return true;
    return false;
}

struct pods lone_pods_racing(const struct lone_pods *lone, const struct planner_cache *cache,
                             struct arena *arena, const struct plan *plan, const char *scheduler,
                             size_t most)
{
    struct pods racing = {0};
    struct pods misfits = {0};
    int64_t issue = lone->pending ? plan_issue(plan) : 0;
    for (const struct lone_pod *entry = lone->pending; entry && racing.count < most;
         entry = entry->hh.next) {
        const struct pod *pod = entry->pod;
        if (entry->known_issue >= issue || pod->set_aside ||
            !text_equal(pod->scheduler_name, scheduler) ||
            labels_get(&pod->annotations, KEY_PLAN) || has_like(&misfits, pod) ||
            pod_missing_claim(cache_store(cache), pod) || !lone_pod_concerns_us(cache, arena, pod))
            continue;
        if (fits_in_plan(cache, arena, pod, plan))
            *LIST_PUSH(arena, &racing) = pod;
        else if (misfits.count < MOST_MISFITS)
            *LIST_PUSH(arena, &misfits) = pod;
    }
    return racing;
}
