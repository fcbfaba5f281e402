/* Whether work is stopped for a gang, and how long the gang then waits for those nodes. */
#include "planner/placement/span_floor.h"
#include "planner/queue/promises.h"

enum {
    MOST_PREEMPTIONS = 8 /* in one run, as each looks at every pod */
};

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
    struct node_infos nodes = snapshot_nodes(turn->queue->snapshot, &turn->history->claim.nodes);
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

static bool closes_within(const struct reservation *row, const struct occupant *occupant,
                          int64_t within)
{
    struct occupant later = *occupant;
    later.start = MIN(later.start + within, row->start);
    later.end += later.end == NEVER ? 0 : within;
    return row->kind >= RESERVED_BY_POLICY && may_use(row, occupant) && !may_use(row, &later);
}

/* The longest that the victims may take, and the pods that are leaving the chosen nodes. */
static int64_t time_to_leave(const struct reservations *table, const struct gang *gang,
                             const struct victim_choice *choice)
{
    int64_t within = 0;
    for (size_t i = 0; i < choice->victim_count; i++)
        within = MAX(within, choice->victims[i]->grace_seconds * SECOND + OVERDUE_AFTER);
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct node_info *node = choice->placement.nodes[i];
        for (size_t at = 0; at < node->pod_count; at++) {
            int64_t leaves_at = pod_leaves_at(table, node->pods[at]);
            within = leaves_at == NEVER ? within : MAX(within, leaves_at - table->now);
        }
    }
    return within;
}

/*
 * The gang starts only once the victims have left, and by then a window may keep it off a node.
 * Gives whether one of the chosen nodes is such, and if so takes all of those out of the request.
 */
static bool refuse_closing_nodes(const struct snapshot *snapshot, struct place_request *request,
                                 const struct victim_choice *choice)
{
    const struct reservations *table = snapshot->reservations;
    if (!table->has_windows || !choice->placement.nodes)
        return false;
    int64_t within = time_to_leave(table, request->gang, choice);
    bool closes = false;
    for (size_t i = 0; within && i < request->gang->member_count; i++)
        for (const struct reservation *row = reservations_on(table, choice->placement.nodes[i]);
             row && !request->gang->members[i].node; row = row->next_on_node)
            closes = closes || (closes_within(row, &request->occupant, within) &&
                                !strings_contain(&request->gang->refused, row->node->name));
    if (!closes)
        return false;
    struct gang *gang = gang_copy(snapshot->arena, request->gang);
    gang->refused = strings_copy(snapshot->arena, &gang->refused);
    for (size_t i = 0; i < table->all.count; i++)
        if (closes_within(table->all.items[i], &request->occupant, within))
            *LIST_PUSH(snapshot->arena, &gang->refused) = table->all.items[i]->node->name;
    request->gang = gang;
    return true;
}

/* Among equal places the nodes that it has go first, or each change beside them would move it. */
static struct place_request preferring(const struct turn *turn, const struct strings *nodes)
{
    struct gang *gang = gang_copy(turn->queue->snapshot->arena, turn->gang);
    for (size_t i = 0, next = 0; nodes->count && i < gang->member_count; i++)
        if (!gang->members[i].node)
            gang->members[i].former_node = nodes->items[next++ % nodes->count];
    struct place_request request = turn->request;
    request.gang = gang;
    return request;
}

bool keep_freed_nodes(const struct turn *turn)
{
    const struct gang_claim *before = &turn->history->claim;
    if (!before->freed)
        return false;
    struct snapshot *snapshot = turn->queue->snapshot;
    struct timers *timers = turn->queue->input->timers;
    struct node_infos nodes = snapshot_nodes(snapshot, &before->nodes);
    struct span promised = freed_span(turn);
    bool fits_wider = turn->fit->placement.nodes != NULL;
    if (fits_wider && !waits_until_wall(timers, before->until))
        return false;
    /* The evictions may not show yet, and another search could choose other victims. */
    if (!has_spared_pod(turn, &nodes) &&
        waits_until_wall(timers, before->since + STOP_SHOWS_WITHIN))
        return make_claim(turn, *before);

    struct victim_rules only_leaving = {.below = INT32_MIN,
                                        .widest = fits_wider ? &promised : NULL,
                                        .awaits_devices = turn->queue->input->awaits_devices};
    struct place_request request = preferring(turn, &before->nodes);
    struct victim_choice choice = victims_to_preempt(snapshot, &request, &only_leaving);
    /* With nowhere else to go, it hopes that the pods leave before their grace periods end. */
    if (refuse_closing_nodes(snapshot, &request, &choice)) {
        struct victim_choice safer = victims_to_preempt(snapshot, &request, &only_leaving);
        choice = safer.placement.nodes ? safer : choice;
    }
    return choice.placement.nodes && claim_placement(turn, &choice.placement);
}

bool never_preempts(const struct gang *gang)
{
    for (size_t i = 0; i < gang->member_count && !(i && gang->uniform); i++)
        if (gang->members[i].pod->never_preempts)
            return true;
    return false;
}

static bool may_stop_work(const struct turn *turn)
{
    const struct placement_policy *policy = turn->queue->policy;
    bool allowed = turn->gang->lone ? placement_keeps_gangs_whole(policy) : policy->preemption;
    allowed = allowed && !turn->decision->stays_unbound && !waits_behind_alike(turn->gang);
    /* A pod that is yet to be made may never be. */
    for (size_t i = 0; allowed && i < turn->gang->member_count; i++)
        if (!turn->gang->members[i].node && !turn->gang->members[i].placeholder)
            return true;
    return false;
}

/* Any other gang stops only the backfill that has overrun on its claim. */
static bool preempts_by_priority(const struct turn *turn)
{
    return !turn->fit->placement.nodes && !never_preempts(turn->gang);
}

static struct names *stop_times(const struct queue *queue)
{
    const struct ledger *ledger = queue->input->ledger;
    struct names *times = NULL;
    for (size_t i = 0; i < ledger->stop_count; i++)
        names_add(&times, queue->snapshot->arena, ledger->stops[i].workload, NULL)->value =
            &ledger->stops[i].at;
    return times;
}

static struct victim_choice choose_victims(const struct turn *turn, struct strings overran)
{
    struct queue *queue = turn->queue;
    struct reservations *table = queue->snapshot->reservations;
    bool by_priority = preempts_by_priority(turn);
    struct victim_rules rules = {.below = by_priority ? turn->gang->priority : INT32_MIN,
                                 .overran = overran,
                                 .stopped_at = stop_times(queue),
                                 .spared = queue->input->spared,
                                 .widest =
                                     turn->decision->is_patient ? &turn->decision->ideal : NULL,
                                 .awaits_devices = queue->input->awaits_devices};
    struct reservation_list held = reservations_yield(table, &turn->request.occupant, false);
    struct place_request request = turn->request;
    struct victim_choice choice;
    do
        choice = victims_to_preempt(queue->snapshot, &request, &rules);
    while (choice.victim_count && refuse_closing_nodes(queue->snapshot, &request, &choice));
    reservations_put_back(table, &held, &turn->request.occupant);
    return !by_priority && !choice.victim_count ? (struct victim_choice){0} : choice;
}

static void expect_victims_to_leave(const struct turn *turn)
{
    const struct decision *decision = turn->decision;
    for (size_t i = 0; i < decision->victim_count; i++)
        reservations_expect_to_leave(turn->queue->snapshot->reservations, decision->victims[i]);
    if (decision->victim_count)
        take_held_room(turn);
    turn->queue->claims.forecast = NULL;
    turn->queue->within_reach.gpus = NULL;
}

bool outranks_bound_work(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    const struct snapshot *snapshot = queue->snapshot;
    for (int at = 0; !queue->knows_lowest_bound && at < snapshot->topology->leaf_count; at++) {
        const struct node_info *node = snapshot->topology->leaves[at].node;
        for (size_t i = 0; i < node->pod_count; i++)
            if (!node->pods[i]->resident)
                queue->lowest_bound = MIN(queue->lowest_bound, node->pods[i]->priority);
    }
    queue->knows_lowest_bound = true;
    return queue->lowest_bound < turn->gang->priority;
}

static int gpus_within_reach(const struct snapshot *snapshot, int position, int32_t priority)
{
    const struct node_info *node = snapshot->topology->leaves[position].node;
    /* Devices can be freed by pods that count for none of them. */
    if (node->slices.count)
        return INT16_MAX;
    int64_t gpus = MAX(cache_free_gpus(snapshot->cache, node, LOAD_BOUND),
                       snapshot->capacities[position].gpus[0]);
    for (size_t i = 0; i < node->pod_count; i++)
        if (node->pods[i]->priority < priority || snapshot_is_leaving(snapshot, node->pods[i]))
            gpus += cache_gpus(snapshot->cache, &node->pods[i]->requests);
    return (int)MIN(gpus, INT16_MAX);
}

/* As if each member asked for no more than the smallest. */
static bool could_find_gpus(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    const struct snapshot *snapshot = queue->snapshot;
    const struct gang *gang = turn->gang;
    int nodes = snapshot->topology->leaf_count;
    if (!queue->within_reach.gpus || queue->within_reach.priority != gang->priority) {
        queue->within_reach.gpus = ARENA_NEW(snapshot->arena, int, (size_t)nodes);
        queue->within_reach.priority = gang->priority;
        for (int at = 0; at < nodes; at++)
            queue->within_reach.gpus[at] = gpus_within_reach(snapshot, at, gang->priority);
    }
    int wanted = 0;
    int smallest = INT16_MAX;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct pod_signature *signature = turn->class->signatures[i];
        int gpus = !gang->members[i].node && takes_own_gpus(signature) ? signature->gpus : 0;
        wanted += gpus > 0;
        smallest = gpus ? MIN(smallest, gpus) : smallest;
    }
    for (int at = 0; wanted > 0 && at < nodes; at++)
        wanted -= queue->within_reach.gpus[at] / smallest;
    return wanted <= 0;
}

/* A search looks at every pod, and most sorts of gang that wait outrank too little to need one. */
static bool could_find_room(const struct turn *turn)
{
    const struct snapshot *snapshot = turn->queue->snapshot;
    return (cache_has_terminating_pods(snapshot->cache) || snapshot->reservations->stopped ||
            turn->queue->input->awaits_devices || outranks_bound_work(turn)) &&
           could_find_gpus(turn);
}

/* A group's new leader can come before its old workers are deleted, whose room it would have. */
static bool awaits_its_old_revision(const struct turn *turn)
{
    const struct planner_cache *cache = turn->queue->snapshot->cache;
    const char *key = turn->gang->key;
    if (!strchr(key, '#'))
        return false;
    for (const struct gang_pods *pods = cache_index(cache)->by_key; pods; pods = pods->hh.next)
        if (same_but_for_revision(pods->key, key) && !text_equal(pods->key, key) &&
            cache_gang_runs(cache, pods->key))
            return waits_until_wall(turn->queue->input->timers,
                                    turn->gang->members->pod->object.created +
                                        stop_limit(turn->queue->policy));
    return false;
}

/* On work that is stopped for a gang ahead of it, which a disruption budget may yet refuse. */
static bool counts_on_a_stop_to_come(const struct turn *turn, const struct placement *placement)
{
    const struct reservations *table = turn->queue->snapshot->reservations;
    for (size_t i = 0; table->stopped && i < turn->gang->member_count; i++)
        for (size_t at = 0; !turn->gang->members[i].node && at < placement->nodes[i]->pod_count;
             at++) {
            const struct pod *pod = placement->nodes[i]->pods[at];
            if (!pod->object.deleting && pod_leaves_at(table, pod) != NEVER)
                return true;
        }
    return false;
}

bool preempt(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct strings overran = strings_copy(queue->snapshot->arena, &turn->history->evictable);
    promises_add_broken(turn, &overran);
    bool *in_vain = &turn->fit->cannot_preempt[turn->decision->is_patient];
    bool by_priority = preempts_by_priority(turn);
    if (queue->defers || !may_stop_work(turn) ||
        (!overran.count && (*in_vain || !by_priority || !could_find_room(turn))) ||
        awaits_its_old_revision(turn))
        return false;
    struct victim_choice choice = choose_victims(turn, overran);
    struct ledger_quota *quota = queue->input->quota;
    if (!choice.placement.nodes ||
        (quota && quota_refuses_plan(quota, turn->gang, choice.placement.nodes, false))) {
        *in_vain |= by_priority;
        return false;
    }

    struct gang_claim claim = claim_at_once(turn, &choice.placement);
    if (placement_blinks(turn->gang, &choice.placement) ||
        (choice.victim_count && counts_on_a_stop_to_come(turn, &choice.placement)))
        return make_claim(turn, claim);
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
    struct victim_choice choice;
    do
        choice = victims_to_move(snapshot, &request, &decision->ideal, movable, now);
    while (choice.victim_count && refuse_closing_nodes(snapshot, &request, &choice));
    claim_reserve(snapshot->reservations, snapshot->cache, &decision->claim, decision->position);
    return choice;
}
