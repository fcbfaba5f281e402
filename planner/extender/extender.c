#include "planner/extender/extender.h"

#include "cluster/fields/well_known.h"
#include "filter/filter.h"
#include "planner/cache/gpu_use.h"
#include "planner/cache/running.h"
#include "planner/extender/crowding.h"
#include "planner/ledger/messages.h"
#include "planner/native/group_cycle.h"
#include "planner/spread/bind_order.h"
#include "planner/victims/work.h"
#include "policy/teams.h"
#include "score/packing.h"

#include <sys/param.h>

enum {
    MOST_TOUCHES_FOR_LONE_PODS = 6, /* these take the leader some five seconds */
    MOST_TOUCHES_FOR_A_CROWD = 4    /* and these two */
};

static bool in_shadow(const struct extender_args *args)
{
    return cache_policy(args->cache)->placement.shadow;
}

static bool concerns_us(const struct extender_args *args, const char *gang)
{
    return gang || lone_pod_concerns_us(args->cache, args->arena, args->pod);
}

/* It has no GPUs and has not asked to be a member, but the others must go where it is. */
static bool leads_its_gang(const struct extender_args *args)
{
    return args->ready && !pod_setting(args->pod, KEY_GANG) &&
           cache_is_member(args->cache, args->arena, args->pod);
}

/* A node agent that watches the GPUs through a claim must reach every node too. */
static bool is_left_alone(const struct extender_args *args)
{
    const struct pod *pod = args->pod;
    return args->only_gpu_pods && !concerns_us(args, NULL) &&
           (strings_contain(&cache_policy(args->cache)->exempt_namespaces, pod->object.namespace) ||
            !(pod_may_use_a_gpu(args->cache, args->arena, pod) || leads_its_gang(args)));
}

/* Whether an answer needs the caches, and all of the pod. */
static bool takes_gpus(const struct extender_args *args, const char *gang)
{
    return concerns_us(args, gang) || pod_may_use_a_gpu(args->cache, args->arena, args->pod);
}

static struct node_info **offered_nodes(const struct extender_args *args)
{
    return topology_nodes_named(cache_topology(args->cache), args->arena, &args->nodes);
}

/* A ticket counts only while the ledger here is older than it, so a withdrawn one never does. */
static const char *planned_node(const struct extender_args *args, const char *gang)
{
    const struct ledger_state *stored = args->stored;
    const struct pod *pod = args->pod;
    if (!stored)
        return NULL;
    struct assignment ticket;
    if (ticket_verify(args->arena, &stored->key, labels_get(&pod->annotations, KEY_PLAN),
                      pod->object.uid, &ticket) &&
        ticket.issued > stored->ledger.generation)
        return ticket.node;
    const struct assignment *assignment =
        plan_assignment(ledger_plan(&stored->ledger, gang), pod->object.uid);
    return assignment ? assignment->node : NULL;
}

static const char *why_waiting(const struct extender_args *args, const char *key)
{
    struct arena *arena = args->arena;
    const struct pod *pod = args->pod;
    const struct policy *policy = cache_policy(args->cache);
    if (policy->placement.scheduler_names.count &&
        !scheduler_is_served(policy, args->stored, pod->scheduler_name))
        return arena_printf(arena, "scheduler %s is not in the policy's placement.schedulerNames",
                            pod->scheduler_name);
    const struct gang_record *record = record_find(args->records, key);
    const char *known = record && record->life.reason ? life_reason(arena, &record->life)
                                                      : labels_get(&pod->annotations, KEY_WAITING);
    if (known)
        return known;
    const struct gang *gang = cache_gang(args->cache, arena, key);
    return gang ? arena_printf(arena, "gang %s: %s", gang->name,
                               gang->not_ready_reason ? gang->not_ready_reason
                               : gang->foreign_gate   ? "a member is behind another scheduling gate"
                                                      : "its plan is being made")
                : "its gang's plan is being made";
}

/* A lone pod that never answers must not stop a gang. */
static bool has_been_touched(const struct pod *pod, int64_t times)
{
    const char *ticket = labels_get(&pod->annotations, KEY_PLAN);
    const char *last = ticket ? strrchr(ticket, ':') : NULL;
    int64_t touches = 0;
    return last && text_to_int(last + 1, times, INT64_MAX, &touches);
}

/* The member's plan, if a lone pod could still leave it part-bound. */
static const struct plan *exposed_plan(const struct extender_args *args, const char *gang)
{
    const struct plan *plan =
        args->lone_pods && args->stored ? ledger_plan(&args->stored->ledger, gang) : NULL;
    return plan_assignment(plan, args->pod->object.uid) &&
                   !has_been_touched(args->pod, MOST_TOUCHES_FOR_LONE_PODS) &&
                   plan_is_exposed(plan, cache_cluster(args->cache))
               ? plan
               : NULL;
}

static const char *lone_pod_in_the_way(const struct extender_args *args, const char *gang)
{
    const struct plan *plan = exposed_plan(args, gang);
    if (plan && plan_is_overtaken(plan, args->cache, args->arena))
        return "another pod has taken room that was planned for its gang";
    size_t racing = plan ? lone_pods_racing(args->lone_pods, args->cache, args->arena, plan,
                                            args->pod->scheduler_name, LONE_POD_CROWD)
                               .count
                         : 0;
    if (racing == LONE_POD_CROWD ? !has_been_touched(args->pod, MOST_TOUCHES_FOR_A_CROWD)
                                 : racing > 0)
        return "another pod may be on its way to a node that is planned for its gang";
    return NULL;
}

static int64_t ticket_issue(const struct extender_args *args, const struct pod *pod)
{
    struct assignment ticket;
    return pod && ticket_verify(args->arena, &args->stored->key,
                                labels_get(&pod->annotations, KEY_PLAN), pod->object.uid, &ticket)
               ? ticket.issued
               : 0;
}

/* Where the order matters, the stored plan is not enough: the leader says whose turn it is. */
static bool waits_for_its_turn(const struct extender_args *args, const char *key)
{
    const struct assignment *assignment =
        plan_assignment(ledger_plan(&args->stored->ledger, key), args->pod->object.uid);
    if (!assignment || ticket_issue(args, args->pod) >= assignment->issued)
        return false;
    if (args->pod->constraints->spread_count)
        return true;
    const struct gang *gang = cache_gang(args->cache, args->arena, key);
    return gang && bind_order_matters(gang);
}

static void filter_member(const struct extender_args *args, const char *gang,
                          const struct filtered *filtered)
{
    const char *node = planned_node(args, gang);
    const char *waits = node ? lone_pod_in_the_way(args, gang) : why_waiting(args, gang);
    if (!waits && waits_for_its_turn(args, gang))
        waits = "other members of its gang are to be bound first";
    if (!waits && native_tries_another_domain(args->cache, args->pod, &args->nodes, node))
        waits = "its group is planned in another domain";
    for (size_t i = 0; !waits && i < args->nodes.count; i++) {
        if (text_equal(args->nodes.items[i], node)) {
            filtered->passes[i] = true;
            return;
        }
    }
    if (args->nodes.count)
        filtered->refusals[0] =
            waits ? arena_printf(args->arena, MESSAGE_WAITING "%s",
                                 text_printable(args->arena, waits))
                  : arena_printf(args->arena, MESSAGE_PREFIX "planned node %s" MESSAGE_NOT_OFFERED,
                                 node);
}

static bool member_is_current(const struct extender_args *args, const char *gang)
{
    const struct object *asked = &args->pod->object;
    const struct plan *plan = exposed_plan(args, gang);
    if (!plan)
        return ticket_issue(args, args->pod) <= args->stored->ledger.generation;
    int64_t issued = plan_assignment(plan, asked->uid)->issued;
    /* A ticket that was listed before the key was known has not been counted. */
    return args->lone_pods->newest_issue >= issued ||
           ticket_issue(args, (const struct pod *)store_get(cache_store(args->cache), &pod_kind,
                                                            asked->namespace, asked->name)) >=
               issued;
}

bool extender_is_current(const struct extender_args *args)
{
    if (!args->lone_pods || !args->ready || !args->stored || in_shadow(args) || is_left_alone(args))
        return true;
    const char *gang = cache_gang_key(args->cache, args->arena, args->pod);
    if (gang)
        return member_is_current(args, gang);
    int64_t version = 0;
    text_to_int(args->pod->object.resource_version, 0, INT64_MAX, &version);
    return (args->pods_version >= version &&
            args->stored->ledger.generation >= args->lone_pods->newest_issue) ||
           !concerns_us(args, NULL);
}

/* What keeps a pod outside any gang off a node. */
struct lone_request {
    const struct extender_args *args;
    const struct filter *filter;
    struct resources demand;
    int64_t gpus;
    const char *planned_node;
    struct reservations *reservations; /* NULL without any part of a GPU */
    bool counts;                       /* it asks for whole GPUs; else only windows bar it */
    bool awaits_claim;                 /* so its demand is not known */
    struct occupant occupant;
    const struct node_reservation *bar; /* the latest, and its message */
    const char *bar_refusal;
    const char *policy_cause; /* the latest, and its message */
    const char *policy_refusal;
};

static struct occupant occupant_of(const struct extender_args *args)
{
    int64_t now = args->now.wall;
    struct team team = team_of(cache_policy(args->cache), args->pod->object.namespace);
    return (struct occupant){.key = lone_pod_key(args->arena, args->pod),
                             .workload = work_identity(args->cache, args->pod, NULL),
                             .priority = args->pod->priority,
                             .team = is_kueues(args->cache, args->pod) ? NULL
                                                                       : team_id(args->arena, team),
                             .start = now,
                             .end = run_time_end(now, pod_run_time(args->cache, args->pod)),
                             .backfills = true,
                             .namespace = args->pod->object.namespace,
                             .can_be_requeued = pod_can_be_requeued(args->cache, args->pod)};
}

/* Without the amounts that the pod may use. */
static struct reservations *reservations_for(const struct extender_args *args,
                                             const struct occupant *occupant)
{
    struct reservations *table =
        ledger_reservations(args->arena, extender_ledger(args), args->cache, args->now.wall);
    reservations_yield(table, occupant, false);
    return table;
}

static struct lone_request lone_request_of(const struct extender_args *args)
{
    struct planner_cache *cache = args->cache;
    struct lone_request lone = {
        .args = args,
        .filter = cache_filter(cache, args->arena, args->pod),
        .demand = cache_demand(cache, args->arena, args->pod),
    };
    /* The scheduler knows its claims, so one that is missing here is on its way. */
    struct membership_context context = cache_context(cache, args->arena);
    lone.awaits_claim = pod_awaited_claim(&context, args->pod) != NULL;
    lone.gpus = cache_gpus(cache, &lone.demand);
    lone.counts = lone.gpus > 0 || lone.awaits_claim;
    if (lone.counts || pod_may_use_a_gpu(cache, args->arena, args->pod)) {
        lone.occupant = occupant_of(args);
        lone.reservations = reservations_for(args, &lone.occupant);
        lone.planned_node = planned_node(args, lone.occupant.key);
    }
    return lone;
}

static int64_t freed_by(const struct extender_args *args, const struct node_info *node,
                        const struct strings *victims, uint64_t resource)
{
    int64_t freed = 0;
    for (size_t i = 0; victims && i < node->pod_count; i++) {
        if (strings_contain(victims, node->pods[i]->object.uid)) {
            struct resources demand = cache_demand(args->cache, args->arena, node->pods[i]);
            freed += node_amount(node, &demand, resource);
        }
    }
    return freed;
}

static bool takes_planned_room(const struct lone_request *lone, const struct node_info *node,
                               const struct strings *victims)
{
    const struct overlay *overlay = &lone->reservations->overlay;
    if (lone->awaits_claim && overlay_assumed(overlay, node))
        return true;
    for (size_t i = 0; i < lone->demand.count; i++) {
        const struct resource *wanted = &lone->demand.items[i];
        int64_t left = overlay_available(overlay, node, wanted->id);
        if (left < wanted->amount && left < node_available(node, wanted->id, LOAD_BOUND) &&
            left + freed_by(lone->args, node, victims, wanted->id) < wanted->amount)
            return true;
    }
    /* Counts do not show which devices a planned claim will get. */
    return !victims && !overlay_slots(overlay, node, &lone->demand) &&
           node_slots(node, &lone->demand, LOAD_BOUND);
}

/* The scheduler offers a node that is full here when it has seen a pod leave first. */
static bool is_claimed_once_free(const struct lone_request *lone, const struct node_info *node)
{
    const struct reservations *table = lone->reservations;
    if (!table->open_claims.count ||
        cache_free_gpus(lone->args->cache, node, LOAD_BOUND) >= lone->gpus)
        return false;
    for (size_t i = 0; i < table->open_claims.count; i++)
        if (!may_use(&table->open_claims.items[i].like, &lone->occupant) &&
            !filter_node(table->open_claims.items[i].filter, node, LOAD_RESIDENT))
            return extender_is_current(lone->args); /* else its watches may have stalled for good */
    return false;
}

static const char *refusal_by(struct lone_request *lone, const struct node_reservation *bar)
{
    struct arena *arena = lone->args->arena;
    if (bar != lone->bar)
        lone->bar_refusal =
            arena_printf(arena, MESSAGE_PREFIX "the node is in the reservation %s, %s", bar->name,
                         reservation_window(arena, bar));
    lone->bar = bar;
    return lone->bar_refusal;
}

static const char *lone_refusal(struct lone_request *lone, const struct node_info *node,
                                const struct strings *victims)
{
    if (!node)
        return NULL;
    const char *cause = filter_node_by_policy(lone->filter, node);
    if (cause && cause != lone->policy_cause) {
        lone->policy_cause = cause;
        lone->policy_refusal = arena_printf(lone->args->arena, MESSAGE_PREFIX "the node %s", cause);
    }
    if (cause)
        return lone->policy_refusal;
    if (!lone->reservations || text_equal(lone->planned_node, node->name))
        return NULL;
    const struct reservation *bar = reservation_against(lone->reservations, node, &lone->occupant);
    if (bar && bar->kind == RESERVED_BY_MAINTENANCE)
        return MESSAGE_PREFIX "the pod would still run when the node's maintenance starts";
    if (bar && bar->policy)
        return refusal_by(lone, bar->policy);
    if (!lone->counts)
        return NULL;
    if (bar || (!victims && node->object && is_claimed_once_free(lone, node)))
        return MESSAGE_PREFIX "the node is claimed by a gang that is waiting for it";
    if (reservations_on(lone->reservations, node) && takes_planned_room(lone, node, victims))
        return MESSAGE_PREFIX "the node's room is planned for a gang";
    if (!victims && takes_vacated_gpus(lone->args, node, lone->gpus))
        return MESSAGE_PREFIX "a gang's member has only just left the node";
    return NULL;
}

/* A pod that counts GPUs meets the reservations, which say more. */
static void refuse_crowded_nodes(const struct extender_args *args, const struct filtered *filtered)
{
    struct names *crowded = nodes_it_would_crowd(args);
    for (size_t i = 0; crowded && i < args->nodes.count; i++) {
        if (!filtered->passes[i] || !names_get(crowded, args->nodes.items[i]).count)
            continue;
        filtered->passes[i] = false;
        filtered->refusals[i] = MESSAGE_PREFIX "a gang is about to take the node's room";
    }
}

struct filtered extender_filter(const struct extender_args *args)
{
    size_t count = args->nodes.count;
    struct filtered filtered = {.passes = ARENA_NEW(args->arena, bool, count),
                                .refusals = ARENA_NEW(args->arena, const char *, count)};
    const char *gang = cache_gang_key(args->cache, args->arena, args->pod);
    if (labels_get(&args->pod->labels, KEY_DOCTOR)) {
        for (size_t i = 0; i < count; i++)
            filtered.refusals[i] = DOCTOR_ANSWER;
    } else if (in_shadow(args)) {
        memset(filtered.passes, true, count);
    } else if (is_left_alone(args)) {
        memset(filtered.passes, true, count);
        refuse_crowded_nodes(args, &filtered);
    } else if (!args->ready && takes_gpus(args, gang)) {
        filtered.error = MESSAGE_PREFIX "the caches are not filled yet";
    } else if (args->pod->set_aside && takes_gpus(args, gang)) {
        if (count)
            filtered.refusals[0] =
                arena_printf(args->arena, MESSAGE_PREFIX "%s", args->pod->set_aside);
    } else if (gang) {
        filter_member(args, gang, &filtered);
    } else {
        struct node_info **nodes = offered_nodes(args);
        struct lone_request lone = lone_request_of(args);
        for (size_t i = 0; i < count; i++) {
            filtered.refusals[i] = lone_refusal(&lone, nodes[i], NULL);
            filtered.passes[i] = !filtered.refusals[i];
        }
        if (!lone.counts)
            refuse_crowded_nodes(args, &filtered);
    }
    return filtered;
}

static bool evicts_a_member(const struct extender_args *args, const struct node_info *node,
                            const struct strings *victims)
{
    for (size_t i = 0; node && i < node->pod_count; i++)
        if (strings_contain(victims, node->pods[i]->object.uid) &&
            cache_is_member(args->cache, args->arena, node->pods[i]))
            return true;
    return false;
}

bool *extender_preempt(const struct extender_args *args, const struct strings *victims)
{
    size_t count = args->nodes.count;
    bool *allowed = ARENA_NEW(args->arena, bool, count);
    if (in_shadow(args))
        return memset(allowed, true, count);
    if (is_left_alone(args))
        return extender_filter(args).passes;
    const char *gang = cache_gang_key(args->cache, args->arena, args->pod);
    if (gang || ((!args->ready || args->pod->set_aside) && takes_gpus(args, gang)))
        return allowed;

    bool *spares_gangs = ARENA_NEW(args->arena, bool, count);
    bool some_spare_gangs = false;
    struct node_info **nodes = offered_nodes(args);
    struct lone_request lone = lone_request_of(args);
    for (size_t i = 0; i < count; i++) {
        const struct node_info *node = nodes[i];
        allowed[i] = !lone_refusal(&lone, node, &victims[i]);
        spares_gangs[i] = allowed[i] && !evicts_a_member(args, node, &victims[i]);
        some_spare_gangs = some_spare_gangs || spares_gangs[i];
    }
    const struct policy *policy = cache_policy(args->cache);
    bool left_to_planner = lone.counts && args->stored &&
                           placement_keeps_gangs_whole(&policy->placement) &&
                           scheduler_is_served(policy, args->stored, args->pod->scheduler_name);
    return some_spare_gangs || left_to_planner ? spares_gangs : allowed;
}

static struct node_infos siblings_of(const struct extender_args *args, const struct gang *gang)
{
    struct node_infos siblings = {0};
    for (size_t i = 0; gang && i < gang->member_count; i++)
        if (gang->members[i].node)
            *LIST_PUSH(args->arena, &siblings) = gang->members[i].node;
    return siblings;
}

/* Leaves one best node, so that the gang's next member knows where this one most likely went. */
static size_t single_out_best(int *scores, size_t count)
{
    size_t best = 0;
    for (size_t i = 0; i < count; i++)
        best = scores[i] > scores[best] ? i : best;
    for (size_t i = 0; i < count; i++)
        scores[i] = i == best ? BEST_SCORE : MIN(scores[i], BEST_SCORE - 1);
    return best;
}

static void score_member(const struct extender_args *args, const char *key,
                         struct recent_picks *recent, struct node_info *const *nodes, int *scores)
{
    const struct topology *topology = cache_topology(args->cache);
    const struct gang *gang = cache_gang(args->cache, args->arena, key);
    struct node_infos siblings = siblings_of(args, gang);
    const char *planned = planned_node(args, key);
    struct node_info *planned_info = planned ? cache_node(args->cache, planned) : NULL;
    uint64_t id = resource_id(key);
    size_t pick = id % COUNT(recent->picks);
    if (!siblings.count && recent->picks[pick].gang == id &&
        recent->picks[pick].position < topology->leaf_count)
        *LIST_PUSH(args->arena, &siblings) = topology->leaves[recent->picks[pick].position].node;
    if (planned_info)
        *LIST_PUSH(args->arena, &siblings) = planned_info;

    struct resources demand = cache_demand(args->cache, args->arena, args->pod);
    size_t count = args->nodes.count;
    size_t size = planned_info ? 0 : gang ? gang->size : 1;
    score_closeness(topology, siblings.items, siblings.count, &demand, size, nodes, count, scores);
    if (!siblings.count && count) {
        const struct node_info *best = nodes[single_out_best(scores, count)];
        recent->picks[pick].gang = topology_leaf(topology, best) ? id : 0;
        recent->picks[pick].position = best ? best->position : 0;
    }
    for (size_t i = 0; planned_info && i < count; i++)
        scores[i] = nodes[i] == planned_info ? BEST_SCORE : MIN(scores[i], BEST_SCORE - 1);
}

/* Where a sound node's windows suit the pod better, the others score nothing. */
static void score_lone_pod(const struct extender_args *args, const struct resources *demand,
                           struct node_info **nodes, int *scores)
{
    struct occupant occupant = occupant_of(args);
    const struct reservations *table = reservations_for(args, &occupant);
    size_t count = args->nodes.count;
    enum window_fit *fits = ARENA_NEW(args->arena, enum window_fit, table->has_windows ? count : 0);
    enum window_fit best = WINDOW_AHEAD;
    enum window_fit worst = WINDOW_ITS_OWN;
    for (size_t i = 0; table->has_windows && i < count; i++) {
        fits[i] = nodes[i] ? window_fit(table, nodes[i], &occupant) : WINDOW_NONE;
        worst = MIN(worst, fits[i]);
        best = nodes[i] && nodes[i]->health == HEALTH_OK ? MAX(best, fits[i]) : best;
    }
    for (size_t i = 0; worst < best && i < count; i++) {
        nodes[i] = fits[i] < best ? NULL : nodes[i];
        scores[i] = nodes[i] ? BEST_SCORE : 0;
    }
    if (cache_gpus(args->cache, demand))
        score_packing(cache_topology(args->cache), &table->overlay, demand, nodes, count, scores);
}

int *extender_prioritize(const struct extender_args *args, struct recent_picks *recent)
{
    struct planner_cache *cache = args->cache;
    size_t count = args->nodes.count;
    int *scores = ARENA_NEW(args->arena, int, count);
    const char *gang = cache_gang_key(cache, args->arena, args->pod);
    struct resources demand = cache_demand(cache, args->arena, args->pod);
    if (in_shadow(args) || !takes_gpus(args, gang))
        return scores;

    struct node_info **nodes = offered_nodes(args);
    if (gang)
        score_member(args, gang, recent, nodes, scores);
    else
        score_lone_pod(args, &demand, nodes, scores);
    return scores;
}
