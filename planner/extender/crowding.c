#include "planner/extender/crowding.h"

#include "filter/filter.h"
#include "planner/extender/extender.h"
#include "planner/victims/work.h"

#include <sys/param.h>

struct crowding {
    const struct extender_args *args;
    struct overlay expected;
    struct names *nodes;
};

static struct pods unbound_pods(const struct extender_args *args, const char *key)
{
    struct pods unbound = {0};
    const struct pod *lone = lone_pod_by_key(args->cache, args->arena, key);
    if (lone && !lone->node_name)
        *LIST_PUSH(args->arena, &unbound) = lone;
    const struct gang_pods *pods = cache_pods(args->cache, key);
    for (const struct indexed_pod *at = pods->items; at && at < pods->items + pods->count; at++)
        if (!at->pod->node_name && !at->pod->object.deleting && !indexed_is_cpu_only(at))
            *LIST_PUSH(args->arena, &unbound) = at->pod;
    return unbound;
}

/* `member` is NULL if it is yet to be made. */
static void expect(struct crowding *crowding, const struct node_info *node,
                   const struct pod *member, const struct resources *demand, int count)
{
    const struct pod *pod = crowding->args->pod;
    if (!node || !node->object || count <= 0)
        return;
    for (int i = 0; i < count; i++)
        overlay_assume(&crowding->expected, node, demand);
    bool crowds = member && pods_repel(member, pod);
    for (size_t i = 0; i < pod->requests.count; i++) {
        const struct resource *wanted = &pod->requests.items[i];
        crowds |= wanted->amount && node_amount(node, demand, wanted->id) &&
                  overlay_available(&crowding->expected, node, wanted->id) < wanted->amount;
    }
    if (crowds)
        names_add(&crowding->nodes, crowding->args->arena, node->name, NULL);
}

static void expect_plan(struct crowding *crowding, const struct plan *plan)
{
    const struct planner_cache *cache = crowding->args->cache;
    struct pods unbound = unbound_pods(crowding->args, plan->gang);
    for (size_t i = 0; i < unbound.count; i++) {
        const struct assignment *own = plan_assignment(plan, unbound.items[i]->object.uid);
        if (own)
            expect(crowding, cache_node(cache, own->node), unbound.items[i], &own->demand, 1);
    }
    EACH (assignment, plan)
        if (!assignment->pod)
            expect(crowding, cache_node(cache, assignment->node), NULL, &assignment->demand, 1);
}

/* Then it was in the way once, perhaps of a gang that must share the claimant's domain. */
static bool was_stopped_for(const struct extender_args *args, const struct gang_claim *claim)
{
    const char *workload = work_identity(args->cache, args->pod, NULL);
    EACH (stop, extender_ledger(args))
        if (text_equal(stop->sake, claim->gang) && text_equal(stop->workload, workload))
            return true;
    return false;
}

/* A claim does not say who goes where, so each node is kept for as many as could go there. */
static void expect_claim(struct crowding *crowding, const struct gang_claim *claim)
{
    const struct extender_args *args = crowding->args;
    if (was_stopped_for(args, claim)) {
        for (size_t i = 0; i < claim->nodes.count; i++)
            names_add(&crowding->nodes, args->arena, claim->nodes.items[i], NULL);
        return;
    }
    const struct pod *lone = lone_pod_by_key(args->cache, args->arena, claim->gang);
    const struct gang *gang = lone ? cache_gang_of_one(args->cache, args->arena, lone, claim->gang)
                                   : cache_gang(args->cache, args->arena, claim->gang);
    if (!gang)
        return;
    int most = (int)(gang->member_count - members_bound(gang)) - (int)claim->nodes.count + 1;
    struct node_infos nodes = {0};
    for (size_t i = 0; i < claim->nodes.count; i++)
        if (cache_node(args->cache, claim->nodes.items[i]))
            *LIST_PUSH(args->arena, &nodes) = cache_node(args->cache, claim->nodes.items[i]);
    const struct member *last = NULL;
    EACH (member, gang) {
        if (member->bound || (last && last->role == member->role))
            continue;
        last = member;
        for (size_t i = 0; i < nodes.count; i++)
            expect(crowding, nodes.items[i], member->pod, &member->demand,
                   MIN(MAX(most, 1), node_slots(nodes.items[i], &member->demand, LOAD_RESIDENT)));
    }
}

struct names *nodes_it_would_crowd(const struct extender_args *args)
{
    const struct pod *pod = args->pod;
    const struct ledger *ledger = extender_ledger(args);
    struct crowding crowding = {args, .expected.arena = args->arena};
    if (!ledger || !args->ready || pod->resident ||
        strings_contain(&cache_policy(args->cache)->exempt_namespaces, pod->object.namespace))
        return NULL;
    EACH (plan, ledger)
        if (plan->priority >= pod->priority)
            expect_plan(&crowding, plan);
    EACH (stop, ledger)
        if (stop->room.assignment_count && !stop->running && stop->room.priority >= pod->priority)
            expect_plan(&crowding, &stop->room);
    EACH (claim, ledger)
        if (claim->freed && claim->priority >= pod->priority)
            expect_claim(&crowding, claim);
    return crowding.nodes;
}
