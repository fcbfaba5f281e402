#include "planner/queue/turn.h"

enum {
    MOST_PREEMPTIONS = 8 /* in one run, as each looks at every pod */
};

struct strings placement_nodes(struct arena *arena, const struct gang *gang,
                               const struct placement *placement)
{
    struct strings nodes = {0};
    struct names *seen = NULL;
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].node &&
            names_add(&seen, arena, placement->nodes[i]->name, NULL)->count == 1)
            *ARENA_PUSH(arena, nodes.items, nodes.count) = placement->nodes[i]->name;
    return nodes;
}

static struct node_infos nodes_named(const struct snapshot *snapshot, const struct strings *names)
{
    struct node_infos nodes = {ARENA_NEW(snapshot->arena, struct node_info *, names->count), 0};
    for (size_t i = 0; i < names->count; i++) {
        struct node_info *node = cluster_node(cache_cluster(snapshot->cache), names->items[i]);
        if (topology_leaf(snapshot->topology, node))
            nodes.items[nodes.count++] = node;
    }
    return nodes;
}

void decision_claim(struct decision *decision, struct snapshot *snapshot, struct gang_claim claim)
{
    struct node_infos nodes = nodes_named(snapshot, &claim.nodes);
    decision->claim = claim;
    decision->claimed = nodes.items;
    decision->claimed_count = nodes.count;
    decision->idle_gpus = 0;
    for (size_t i = 0; i < nodes.count; i++)
        decision->idle_gpus += MAX(snapshot->capacities[nodes.items[i]->position].gpus[0], 0);
    reservations_lift_all(snapshot->reservations, claim.gang, true);
    claim_reserve(snapshot->reservations, cache_cluster(snapshot->cache), &claim,
                  decision->position);
}

/* When the last pod that is leaving these nodes will be overdue, or 0. It wakes for the first. */
static int64_t last_overdue(const struct turn *turn, const struct strings *names)
{
    const struct snapshot *snapshot = turn->queue->snapshot;
    struct node_infos nodes = nodes_named(snapshot, names);
    int64_t last = 0;
    for (size_t i = 0; i < nodes.count; i++)
        for (size_t at = 0; at < nodes.items[i]->pod_count; at++) {
            const struct pod *pod = nodes.items[i]->pods[at];
            int64_t leaves_at = pod_leaves_at(snapshot->reservations, pod);
            if (pod->object.deleting && leaves_at != NEVER &&
                waits_until_wall(turn->queue->input->timers, leaves_at + OVERDUE_AFTER))
                last = MAX(last, leaves_at + OVERDUE_AFTER);
        }
    return last;
}

static bool make_claim(const struct turn *turn, struct gang_claim claim)
{
    struct queue *queue = turn->queue;
    int64_t overdue = last_overdue(turn, &claim.nodes);
    claim.until = claim.freed ? MAX(claim.until, overdue) : 0;
    if (queue->input->quota && !quota_takes_claim(queue->input->quota, &claim))
        return false;
    decision_claim(turn->decision, queue->snapshot, claim);
    if (claim.start)
        *ARENA_PUSH(queue->snapshot->arena, queue->deadlines, queue->deadline_count) = claim.start;
    queue->classes.changes += claim.nodes.count > 0;
    return true;
}

/* The gang needs these nodes as soon as it can have them, so no backfill is let on. */
static struct gang_claim claim_at_once(const struct turn *turn, const struct placement *placement)
{
    struct gang_claim claim = turn->history->claim;
    claim.gang = turn->gang->key;
    claim.priority = turn->gang->priority;
    claim.nodes = placement_nodes(turn->queue->snapshot->arena, turn->gang, placement);
    claim.start = 0;
    return claim;
}

bool claim_placement(const struct turn *turn, const struct placement *placement)
{
    return make_claim(turn, claim_at_once(turn, placement));
}

static bool has_spared_pod(const struct turn *turn, const struct node_infos *nodes)
{
    const struct strings *spared = &turn->queue->input->spared;
    for (size_t i = 0; spared->count && i < nodes->count; i++)
        for (size_t at = 0; at < nodes->items[i]->pod_count; at++)
            if (strings_contain(spared, nodes->items[i]->pods[at]->object.uid))
                return true;
    return false;
}

static struct span freed_span(const struct turn *turn)
{
    struct node_infos nodes = nodes_named(turn->queue->snapshot, &turn->history->claim.nodes);
    return topology_span(turn->queue->snapshot->topology, nodes.items, nodes.count);
}

bool fits_as_freed(const struct turn *turn)
{
    if (!turn->history->claim.freed)
        return false;
    struct span freed = freed_span(turn);
    /* That was for an elastic gang's minimum, and more of it may fit. */
    return turn->gang->min_size || span_compare(&turn->fit->placement.span, &freed) <= 0;
}

bool keep_freed_nodes(const struct turn *turn)
{
    const struct gang_claim *before = &turn->history->claim;
    if (!before->freed)
        return false;
    struct snapshot *snapshot = turn->queue->snapshot;
    struct timers *timers = turn->queue->input->timers;
    struct node_infos nodes = nodes_named(snapshot, &before->nodes);
    struct span promised = freed_span(turn);
    bool fits_wider = turn->fit->placement.nodes != NULL;
    if (fits_wider && !waits_until_wall(timers, before->until))
        return false;
    /* The evictions may not show yet, and another search could choose other victims. */
    if (!has_spared_pod(turn, &nodes) &&
        waits_until_wall(timers, before->since + STOP_BEGINS_WITHIN))
        return make_claim(turn, *before);

    struct victim_rules only_leaving = {.below = INT32_MIN,
                                        .widest = fits_wider ? &promised : NULL,
                                        .awaits_devices = turn->queue->input->awaits_devices};
    struct victim_choice choice = victims_to_preempt(snapshot, &turn->request, &only_leaving);
    return choice.placement.nodes && claim_placement(turn, &choice.placement);
}

static bool may_preempt(const struct turn *turn)
{
    const struct placement_policy *policy = turn->queue->policy;
    bool allowed = turn->gang->lone ? placement_keeps_gangs_whole(policy) : policy->preemption;
    bool has_a_pod = false; /* one that is yet to be made may never be */
    for (size_t i = 0; allowed && i < turn->gang->member_count; i++) {
        const struct member *member = &turn->gang->members[i];
        allowed = !member->pod->never_preempts;
        has_a_pod |= !member->node && !member->placeholder;
    }
    return allowed && has_a_pod;
}

static struct victim_choice choose_victims(const struct turn *turn, struct strings overran)
{
    struct queue *queue = turn->queue;
    struct reservations *table = queue->snapshot->reservations;
    /* A gang that fits wider stops only the backfill that has overrun on its claim. */
    bool fits_wider = turn->fit->placement.nodes != NULL;
    struct victim_rules rules = {.below = fits_wider ? INT32_MIN : turn->gang->priority,
                                 .overran = overran,
                                 .spared = queue->input->spared,
                                 .widest =
                                     turn->decision->is_patient ? &turn->decision->ideal : NULL,
                                 .awaits_devices = queue->input->awaits_devices};
    struct reservation_list held = reservations_yield(table, &turn->request.occupant, false);
    struct victim_choice choice = victims_to_preempt(queue->snapshot, &turn->request, &rules);
    reservations_put_back(table, &held, &turn->request.occupant);
    return fits_wider && !choice.victim_count ? (struct victim_choice){0} : choice;
}

/* The search has counted on the room that was held there for lower priorities, so that goes too. */
static void expect_victims_to_leave(const struct turn *turn)
{
    const struct decision *decision = turn->decision;
    struct reservations *table = turn->queue->snapshot->reservations;
    for (size_t i = 0; i < decision->victim_count; i++)
        reservations_expect_to_leave(table, decision->victims[i]);
    for (size_t i = 0; decision->victim_count && i < decision->claimed_count; i++)
        for (struct reservation *at = reservations_on(table, decision->claimed[i]); at;
             at = at->next_on_node)
            if (at->kind == RESERVED_BY_HOLD && at->priority < turn->gang->priority)
                reservation_lift(table, at, true);
    turn->queue->claims.forecast = NULL;
}

bool preempt(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct strings overran = turn->history->evictable;
    if (((turn->fit->cannot_preempt[turn->decision->is_patient] || turn->fit->placement.nodes) &&
         !overran.count) ||
        queue->defers || !may_preempt(turn))
        return false;
    struct victim_choice choice = choose_victims(turn, overran);
    struct ledger_quota *quota = queue->input->quota;
    if (!choice.placement.nodes ||
        (quota && quota_refuses_plan(quota, turn->gang, choice.placement.nodes, false))) {
        turn->fit->cannot_preempt[turn->decision->is_patient] = true;
        return false;
    }

    struct gang_claim claim = claim_at_once(turn, &choice.placement);
    if (choice.victim_count && queue->preemptions++ == MOST_PREEMPTIONS) {
        queue->defers = true;
        wake_in(queue->input->timers, 0);
        return make_claim(turn, claim);
    }
    if (choice.victim_count)
        claim_free(&claim, queue->now);
    if (!make_claim(turn, claim))
        return false;
    turn->decision->victims = choice.victims;
    turn->decision->victim_count = choice.victim_count;
    expect_victims_to_leave(turn);
    return true;
}

struct victim_choice decision_moves(const struct decision *decision, struct snapshot *snapshot,
                                    const struct gangs *movable)
{
    /* The nodes that it has claimed while it waited are as good a place for moved work as any. */
    int64_t now = snapshot->reservations->now;
    struct place_request request = decision_request(decision, now);
    request.occupant.backfills = false;
    reservations_lift_all(snapshot->reservations, decision->gang->key, true);
    struct victim_choice choice =
        victims_to_move(snapshot, &request, &decision->ideal, movable, now);
    claim_reserve(snapshot->reservations, cache_cluster(snapshot->cache), &decision->claim,
                  decision->position);
    return choice;
}

/* The gangs that have a claim on nodes which this one could use. */
static int rival_claims(const struct turn *turn)
{
    const struct queue *queue = turn->queue;
    struct pod_signature *largest = turn->class->signatures[0];
    for (size_t i = 1; i < turn->gang->member_count; i++)
        if (turn->class->signatures[i]->gpus > largest->gpus)
            largest = turn->class->signatures[i];

    int rivals = 0;
    for (size_t i = 0; i < queue->claimant_count; i++) {
        const struct decision *rival = queue->claimants[i];
        bool contends = false;
        for (size_t at = 0; !contends && at < rival->claimed_count; at++)
            contends = rival->gang->priority >= turn->gang->priority &&
                       snapshot_slots(queue->snapshot, largest, rival->claimed[at]->position,
                                      LOAD_RESIDENT);
        rivals += contends;
    }
    return rivals;
}

/* A starved gang may claim any nodes. Others only those that are known to come free soon. */
static struct claim_search search_claim(const struct turn *turn, bool rests)
{
    struct queue *queue = turn->queue;
    const struct decision *decision = turn->decision;
    struct cached_fit *fit = turn->fit;
    bool starved = has_waited(turn, queue->policy->claim_after) ||
                   (queue->input->keeps_claims && turn->history->claim.nodes.count);
    if (fit->cannot_claim || !(starved || goes_by_run_time(turn)))
        return (struct claim_search){.blocked = starved && fit->blocked};

    struct place_request request = turn->request;
    request.occupant.backfills = false;
    bool has_turn = rival_claims(turn) < queue->policy->max_claims;
    struct claim_search found = {0};
    if (has_turn && starved && !rests)
        found = claims_search(&queue->claims, &request, decision->run_time);
    else if (has_turn)
        found = claims_search_soon(
            &queue->claims, &request, decision->run_time, &decision->ideal,
            queue->now + (starved ? CLAIM_SIGHT : MIN(queue->policy->claim_after, CLAIM_SIGHT)));
    /* A gang that fits but waits for its ideal gains nothing from a claim that is wider. */
    if ((fit->placement.nodes && span_compare(&found.placement.span, &decision->ideal) > 0) ||
        (rests && found.start == queue->now))
        found.placement.nodes = NULL;
    fit->cannot_claim = !found.placement.nodes && !rests;
    fit->blocked = found.blocked;
    return found;
}

const char *claim_by_waiting(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct arena *arena = queue->snapshot->arena;
    struct decision *decision = turn->decision;
    if (!queue->policy->max_claims)
        return NULL;
    struct gang_claim claim = turn->history->claim;
    bool rests = claims_rest(&queue->claims, &claim);
    struct claim_search found = search_claim(turn, rests);
    if (!found.placement.nodes && !rests)
        return found.blocked
                   ? "it claims nothing, as it needs nodes whose pods have no end in sight"
                   : NULL;

    claim.nodes = (struct strings){0};
    claim.freed = false;
    if (found.placement.nodes)
        claim = claims_make(&queue->claims, turn->gang, &found);
    if (!make_claim(turn, claim))
        return NULL;
    decision->lapsed = found.placement.nodes && !claim.nodes.count;
    if (!claim.nodes.count)
        return claims_lapse_reason(&queue->claims, &claim);
    *ARENA_PUSH(arena, queue->claimants, queue->claimant_count) = decision;
    return arena_printf(arena, "it has claimed %s, to take as they drain",
                        count_of(arena, (int64_t)decision->claimed_count, "node"));
}
