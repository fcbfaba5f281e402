#include "base/hash.h"
#include "planner/ledger/messages.h"
#include "planner/placement/colocation.h"
#include "planner/placement/elastic.h"
#include "planner/queue/promises.h"
#include "planner/victims/work.h"

enum {
    WORK_TO_MEASURE_A_MEMBER = 1000 /* in nodes looked at */
};

void member_reserve(struct reservations *table, const struct gang *gang, struct member *member,
                    struct node_info *node, int64_t issued, int64_t end)
{
    member->node = node;
    member->issued = member->placeholder ? 0 : issued;
    member->reserved = reserve(
        table, (struct reservation){.kind = member->issued ? RESERVED_BY_PLAN : RESERVED_BY_HOLD,
                                    .owner = gang->key,
                                    .node = node,
                                    .amount = member->demand,
                                    .priority = gang->priority,
                                    .end = end,
                                    .rank = member->rank,
                                    .assigned = true});
}

void member_unreserve(struct reservations *table, struct member *member)
{
    reservation_lift(table, member->reserved, true);
    member->node = NULL;
    member->reserved = NULL;
    member->issued = 0;
}

struct decision decision_for(struct gang *gang)
{
    if (gang->not_ready_reason)
        return (struct decision){gang, WAIT_MEMBERS, .reason = gang->not_ready_reason};
    if (gang->foreign_gate)
        return (struct decision){gang, WAIT_FOREIGN_GATE,
                                 .reason = "is behind another controller's scheduling gate"};
    return (struct decision){.gang = gang};
}

struct place_request decision_request(const struct decision *decision, int64_t now)
{
    struct place_request request = place_request_of(decision->gang, PLACE_START);
    request.occupant.workload = decision->moved;
    request.occupant.team = decision->team && !decision->is_kueues ? decision->team->id : NULL;
    request.occupant.position = decision->position;
    request.occupant.start = now;
    request.occupant.end = run_time_end(now, decision->run_time);
    request.occupant.backfills = true;
    request.occupant.can_be_requeued = decision->can_be_requeued;
    return request;
}

bool could_gain_from_moves(const struct decision *decision)
{
    return (decision->cause == WAIT_ROOM || decision->cause == WAIT_IDEAL_SPAN) &&
           !members_with_nodes(decision->gang) && !decision->victim_count &&
           !decision->claim.freed && !decision->stays_unbound && !decision->gang->min_size &&
           !decision->has_peers && span_compare(&decision->ideal, &(struct span){0}) != 0;
}

static uint64_t ideal_basis(const struct turn *turn)
{
    const struct gang *gang = turn->gang;
    uint64_t basis = hash_number(HASH_START, cache_epoch(turn->queue->snapshot->cache));
    basis = hash_number(basis, (uint64_t)gang->required_level);
    basis = hash_number(basis, (uint64_t)gang->confinement_count);
    basis = hash_number(basis, gang->separation_count);
    for (size_t i = 0; i < gang->member_count; i++)
        basis = hash_number(hash_number(basis, (uint64_t)gang->members[i].pod->object.created),
                            (uint64_t)turn->class->signatures[i]->gpus);
    return basis;
}

static struct placement place_as(const struct turn *turn, enum placement_mode mode)
{
    struct place_request request = turn->request;
    request.mode = mode;
    return place_gang(turn->queue->snapshot, &request);
}

static struct span find_ideal(const struct turn *turn)
{
    struct equivalence_class *class = turn->class;
    struct known_ideal *known = &turn->decision->known_ideal;
    uint64_t basis = ideal_basis(turn);
    if (known->basis == basis)
        class->ideal = (struct placement){.span = known->span, .cut_short = known->cut_short};
    else if (!class->ideal_known)
        class->ideal = place_as(turn, PLACE_IDEAL);
    class->ideal_known = true;
    *known = (struct known_ideal){basis, class->ideal.span,
                                  known->basis == basis ? known->expected_until : 0,
                                  class->ideal.cut_short};
    return class->ideal.span;
}

static int nodes_in(const struct turn *turn, const struct span *span)
{
    return span->at[turn->queue->snapshot->topology->policy->level_count];
}

/* Gangs that would run into the same claims and windows fit in the same places. */
static int64_t horizon_of(const struct queue *queue, int64_t end)
{
    /* A distant window bars a long run time, and not an unknown one. */
    if (end == NEVER && queue->snapshot->reservations->has_windows)
        return NEVER;
    int64_t horizon = 0;
    for (size_t i = 0; i < queue->deadline_count; i++)
        if (queue->deadlines[i] < end)
            horizon = MAX(horizon, queue->deadlines[i]);
    return horizon;
}

/* Room that is held for a lower priority is the last resort, as to take it breaks that gang. */
static void find_fit(struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct reservations *table = queue->snapshot->reservations;
    const struct occupant *occupant = &turn->request.occupant;
    turn->class = equivalence_class_of(&queue->classes, turn->gang);
    struct cached_fit *fit = turn->fit =
        equivalence_fit(&queue->classes, turn->class, horizon_of(queue, occupant->end),
                        turn->decision->team->is_kept_off ? occupant->team : NULL,
                        standing_with_bookings(table, occupant));
    if (fit->searched)
        return;
    fit->searched = true;
    fit->placement = place_as(turn, PLACE_START);
    if (fit->placement.nodes)
        return;
    struct reservation_list yielded = reservations_yield(table, occupant, false);
    fit->takes_held_room = yielded.count > 0;
    if (yielded.count)
        fit->placement = place_as(turn, PLACE_START);
    reservations_put_back(table, &yielded, occupant);
}

/* That is a search, so a gang asks less often as its wait grows. */
static bool expects_ideal(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    const struct gang *gang = turn->gang;
    int64_t *until = &turn->decision->known_ideal.expected_until;
    if (queue->now >= *until &&
        claims_expect_ideal(&queue->claims, &turn->request, &turn->decision->ideal,
                            gang->created + gang->patience))
        *until = queue->now + MAX(queue->now - gang->created, EXPECT_AGAIN_AFTER);
    return waits_until_wall(queue->input->timers, *until);
}

/* A gang that states its own patience gets all of it. */
static bool runs_out_of_patience(const struct turn *turn)
{
    const struct wide_budget *wide_budget = &turn->queue->wide_budget;
    const struct placement_policy *policy = turn->queue->policy;
    int64_t patience = turn->gang->patience;
    if (policy->wide_share > 0 && patience == policy->patience && !goes_by_run_time(turn)) {
        if (wide_budget_ends_patience(wide_budget, turn->gang))
            return true;
        if (wide_budget_halves_patience(wide_budget))
            patience /= 2;
    }
    return has_waited(turn, patience) || !expects_ideal(turn);
}

static bool is_wide(const struct decision *decision)
{
    return span_compare(&decision->span, &decision->ideal) > 0;
}

static bool wait_for(struct decision *decision, enum wait_cause cause, const char *reason)
{
    decision->cause = cause;
    decision->reason = reason;
    return true;
}

static bool is_put_off(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct decision *decision = turn->decision;
    if (is_wide(decision) && waits_until(queue->input->timers, queue->input->settled_at))
        return wait_for(decision, WAIT_SETTLE, "nodes are still being freed");
    if (placement_blinks(turn->gang, &turn->fit->placement))
        return wait_for(decision, WAIT_SETTLE, "a kubelet on its nodes seems to be restarting");
    if (decision->awaits_bindings)
        return wait_for(decision, WAIT_LATE_BINDINGS,
                        "members may still be bound by its last plan");
    if (queue->defers)
        return wait_for(decision, WAIT_OTHER_GANG, "gangs ahead of it are choosing victims");
    return in_flight_conflict(queue->snapshot, &queue->in_flight, turn->gang,
                              &turn->fit->placement) &&
           wait_for(decision, WAIT_OTHER_GANG,
                    "waits for another gang to be bound, as spread or anti-affinity ties them");
}

/* On each claim that only its run time lets it past. */
static void note_backfill(const struct turn *turn, const struct node_info *node)
{
    const struct queue *queue = turn->queue;
    struct occupant endless = turn->request.occupant;
    endless.end = NEVER;
    for (const struct reservation *at = reservations_on(queue->snapshot->reservations, node);
         at && turn->decision->run_time; at = at->next_on_node)
        for (struct decision *ahead = queue->input->decisions;
             at->start && !at->lifted && ahead < turn->decision; ahead++)
            if (text_equal(ahead->claim.gang, at->owner) && at->owner && !may_use(at, &endless))
                claim_add_backfill(queue->snapshot->arena, &ahead->claim, turn->gang->key,
                                   turn->request.occupant.end);
}

static void start(const struct turn *turn)
{
    struct queue *queue = turn->queue;
    struct snapshot *snapshot = queue->snapshot;
    struct gang *gang = turn->gang;
    if (nodes_in(turn, &turn->decision->ideal) > 1 && !members_with_nodes(gang) &&
        !goes_by_run_time(turn))
        wide_budget_count_start(&queue->wide_budget, queue->policy->wide_share,
                                is_wide(turn->decision));
    promise_note(turn);
    int64_t end = gang_end(snapshot->cache, gang, queue->now);
    for (size_t i = 0; i < gang->member_count; i++) {
        if (gang->members[i].node)
            continue;
        struct node_info *node = turn->fit->placement.nodes[i];
        note_backfill(turn, node);
        turn->decision->team->held += cache_gpus(snapshot->cache, &gang->members[i].demand);
        colocation_add(snapshot, node, gang->member_count);
        member_reserve(snapshot->reservations, gang, &gang->members[i], node,
                       queue->input->ledger->generation + 1, end);
    }
    if (turn->fit->takes_held_room) {
        const struct occupant *occupant = &turn->request.occupant;
        struct reservation_list held = reservations_yield(snapshot->reservations, occupant, false);
        reservations_put_back(snapshot->reservations, &held, occupant);
    }
    queue->claims.forecast = NULL;
    in_flight_note(snapshot->arena, &queue->in_flight, gang);
    turn->decision->placed = true;
    queue->classes.changes++;
}

static bool awaits_leaving_pods(const struct turn *turn)
{
    struct decision *decision = turn->decision;
    if (!is_wide(decision) || members_with_nodes(turn->gang) || decision->moved ||
        fits_as_freed(turn))
        return false;
    struct placement later =
        claims_after_leaving(&turn->queue->claims, &turn->request, decision->run_time);
    return later.nodes && span_compare(&later.span, &decision->span) < 0 &&
           claim_placement(turn, &later) &&
           wait_for(decision, WAIT_SETTLE,
                    "waits for pods that are terminating, for a tighter span");
}

/* With no turns to keep, the scheduler binds a lone pod itself, unless /filter put it to sleep. */
static bool needs_no_plan(const struct turn *turn)
{
    const char *refusal = turn->gang->members->pod->unschedulable;
    return turn->gang->lone && !turn->queue->is_contended && !turn->queue->input->previews &&
           !turn->history->claim.nodes.count && !turn->fit->takes_held_room && refusal &&
           !strstr(refusal, MESSAGE_PREFIX) &&
           wait_for(turn->decision, WAIT_SCHEDULER, "fits, and waits for the scheduler");
}

static void try_to_start(const struct turn *turn)
{
    struct ledger_quota *quota = turn->queue->input->quota;
    if (needs_no_plan(turn) || awaits_leaving_pods(turn))
        return;

    if (is_put_off(turn)) {
        claim_placement(turn, &turn->fit->placement);
        return;
    }
    const char *refusal =
        quota ? quota_refuses_plan(quota, turn->gang, turn->fit->placement.nodes, true) : NULL;
    if (refusal) {
        wait_for(turn->decision, WAIT_LEDGER, refusal);
        turn->decision->work += (int64_t)turn->gang->member_count * WORK_TO_MEASURE_A_MEMBER;
    } else {
        start(turn);
    }
}

static void make_wait(const struct turn *turn, bool awaits_victims)
{
    struct snapshot *snapshot = turn->queue->snapshot;
    struct arena *arena = snapshot->arena;
    struct decision *decision = turn->decision;
    struct cached_fit *fit = turn->fit;
    const struct gang *gang = turn->gang;
    bool begun = members_with_nodes(gang) > 0;
    bool could_fit = nodes_in(turn, &decision->ideal) || decision->known_ideal.cut_short ||
                     (begun && may_fit(place_as(turn, PLACE_CLAIM)));

    if (fit->placement.nodes && !decision->is_patient) {
        wait_for(decision, WAIT_IDEAL_SPAN, "waits for a tighter span than is free");
    } else if (fit->placement.nodes) {
        wait_for(decision, WAIT_IDEAL_SPAN,
                 arena_printf(arena,
                              "waits up to %s for its ideal span (%s); the best now is wider (%s)",
                              duration_format(gang->patience).text,
                              span_describe(arena, snapshot->topology, &decision->ideal),
                              span_describe(arena, snapshot->topology, &decision->span)));
    } else {
        if (!fit->diagnosis.reason)
            fit->diagnosis = diagnose(snapshot, &turn->request, could_fit);
        decision->diagnosis = fit->diagnosis;
        wait_for(decision, WAIT_ROOM, fit->diagnosis.reason);
    }
    if (!could_fit)
        return;

    wide_budget_count_wait(&turn->queue->wide_budget, gang);
    const char *more = awaits_victims || preempt(turn)
                           ? arena_printf(arena, "it has claimed %s, which other pods are to leave",
                                          count_of(arena, (int64_t)decision->claimed_count, "node"))
                           : claim_by_waiting(turn);
    if (more)
        decision->reason = arena_printf(arena, "%s; %s", decision->reason, more);
    decision->waiting =
        (struct waiting){gang, fit, begun || !gang->patience ? 0 : gang->created + gang->patience};
}

static void start_or_wait(struct turn *turn)
{
    struct decision *decision = turn->decision;
    find_fit(turn);
    const struct placement *placement = &turn->fit->placement;
    decision->span = placement->span;
    decision->ideal = nodes_in(turn, &placement->span) == 1 ? placement->span : find_ideal(turn);
    /* Degraded nodes, or members on nodes that are closed now, can beat the ideal. */
    if (placement->nodes &&
        (!nodes_in(turn, &decision->ideal) || span_compare(&placement->span, &decision->ideal) < 0))
        decision->ideal = placement->span;

    /* To wait for a better span would idle the members that run, or the room that was freed. */
    bool is_content = placement->nodes && (!is_wide(decision) || members_with_nodes(turn->gang) ||
                                           decision->moved || fits_as_freed(turn));
    decision->is_patient =
        !is_content && (placement->nodes || decision->is_patient) && !runs_out_of_patience(turn);
    bool awaits_victims = !is_content && keep_freed_nodes(turn);
    if (placement->nodes && !awaits_victims && !decision->is_patient)
        try_to_start(turn);
    else
        make_wait(turn, awaits_victims);
}

/* Above its minimum it takes only what is free: it claims nothing, and evicts nobody. */
static void decide_elastic(struct turn *turn)
{
    struct snapshot *snapshot = turn->queue->snapshot;
    struct decision *decision = turn->decision;
    struct gang *whole = turn->gang;
    turn->request.gang = turn->gang = elastic_part(snapshot, &turn->request);
    if (members_with_nodes(turn->gang) < turn->gang->member_count)
        start_or_wait(turn);
    else
        decision->span = decision->ideal = gang_span(snapshot->topology, whole);
    elastic_adopt(whole, turn->gang);
    if (!decision->cause && members_with_nodes(whole) < whole->member_count)
        wait_for(decision, WAIT_GROWTH, elastic_reason(snapshot->arena, whole));
}

static void start_stage(struct turn *turn, struct gang *stage)
{
    struct decision *decision = turn->decision;
    turn->request.gang = turn->gang = stage;
    find_fit(turn);
    /* A trial may come to nothing, so it breaks no gang whose room is held. */
    if (!turn->fit->placement.nodes || turn->queue->defers ||
        (turn->fit->takes_held_room && !members_with_nodes(stage)))
        return;
    decision->span = decision->ideal = turn->fit->placement.span;
    try_to_start(turn);
    elastic_adopt(decision->gang, stage);
    decision->in_stages = decision->placed;
}

struct trial {
    struct turn turn;
    struct gang *stage;
};

static void decide(struct turn *turn)
{
    if (stages_await_late_pod(turn))
        return;
    const struct joint *joint = peers_join(turn);
    if (!turn->decision->cause)
        (turn->gang->min_size ? decide_elastic : start_or_wait)(turn);
    turn->decision->has_peers = joint != NULL;
    if (joint)
        peers_leave(turn, joint);
    turn->decision->in_stages = turn->decision->placed && turn->gang->late_pod;
    struct gang *stage = stages_next(turn);
    if (stage && !members_with_nodes(stage) && !nodes_in(turn, &turn->decision->ideal))
        *LIST_PUSH(turn->queue->snapshot->arena, &turn->queue->trials) =
            (struct trial){*turn, stage};
    else if (stage)
        start_stage(turn, stage);
}

/* A gang that fits only if the cluster grows tries on what the whole queue has left. */
static void start_trials(struct queue *queue)
{
    queue->classes.changes++;
    for (size_t i = 0; i < queue->trials.count; i++) {
        struct trial *trial = &queue->trials.items[i];
        trial->turn.request.occupant.position = 0;
        start_stage(&trial->turn, trial->stage);
    }
}

/* By a gang that had its turn before. */
static bool is_a_victim(const struct reservations *table, const struct gang *gang)
{
    for (size_t i = 0; table->stopped && i < gang->member_count; i++)
        if (gang->members[i].bound)
            return pod_leaves_at(table, gang->members[i].pod) != NEVER;
    return false;
}

static void take_turn(struct queue *queue, struct decision *decision)
{
    struct snapshot *snapshot = queue->snapshot;
    struct reservations *table = snapshot->reservations;
    struct turn turn = {.queue = queue,
                        .gang = decision->gang,
                        .decision = decision,
                        .request = decision_request(decision, queue->now),
                        .history = claims_history(&queue->claims, decision->gang)};
    decision->overran = turn.history->newly_overran;
    if (turn.history->claim.nodes.count) {
        reservations_lift_all(table, turn.gang->key, true);
        queue->classes.changes++;
    }
    if (!decision->cause && is_a_victim(table, turn.gang))
        wait_for(decision, WAIT_STOPPING, "is being stopped");
    if (decision->cause)
        return;

    /* What its claim counts on must not depend on whether the timeline is read only now. */
    if (decision->has_holds)
        timeline_jobs(queue->claims.timeline);
    struct reservation_list own = {0};
    /* As in /filter, any of a controller's pods may have the room of one that was moved. */
    if (turn.gang->lone)
        turn.request.occupant.workload =
            work_identity(snapshot->cache, turn.gang->members->pod, NULL);
    if (turn.request.occupant.workload || decision->has_holds)
        own = reservations_yield(table, &turn.request.occupant, true);
    queue->classes.changes += own.count > 0;
    decision->work = -snapshot->nodes_searched;
    decide(&turn);
    decision->work += snapshot->nodes_searched;
    reservations_put_back(table, &own, &turn.request.occupant);
    queue->classes.changes += own.count > 0;
}

static void note_deadlines(struct queue *queue)
{
    const struct reservations *table = queue->snapshot->reservations;
    for (size_t i = 0; table->has_whole_nodes && i < table->all.count; i++) {
        const struct reservation *at = table->all.items[i];
        if (at->kind == RESERVED_BY_MAINTENANCE)
            waits_until_wall(queue->input->timers, at->end);
        if (at->start &&
            (!queue->deadline_count || queue->deadlines[queue->deadline_count - 1] != at->start))
            *ARENA_PUSH(queue->snapshot->arena, queue->deadlines, queue->deadline_count) =
                at->start;
    }
}

/* A stored claim stands until its gang's turn, and lets by those of its priority that are ahead. */
static void line_up(struct queue *queue, struct decision *decision)
{
    struct reservations *table = queue->snapshot->reservations;
    in_flight_note(queue->snapshot->arena, &queue->in_flight, decision->gang);
    if (decision->cause)
        reservations_lift_all(table, decision->gang->key, true);
    for (struct reservation *at = reservations_of(table, decision->gang->key); at;
         at = at->next_of_owner)
        at->position = decision->position;
}

struct queue_result queue_run(const struct queue_input *input)
{
    struct snapshot *snapshot = input->snapshot;
    struct timeline *timeline = ARENA_NEW(snapshot->arena, struct timeline, 1);
    *timeline = (struct timeline){.snapshot = snapshot, .now = input->timers->now.wall};
    struct queue queue = {
        .input = input,
        .snapshot = snapshot,
        .policy = &cache_policy(snapshot->cache)->placement,
        .now = timeline->now,
        .lowest_priority = input->lowest_priority,
        .lowest_bound = INT32_MAX,
        .classes = {.snapshot = snapshot},
        .wide_budget = {.credit = input->wide_credit},
        .claims = {timeline, input->ledger, &input->spared, input->timers, .histories = NULL},
    };
    struct decision *const end = input->decisions + input->count;
    for (struct decision *decision = input->decisions; decision < end; decision++) {
        queue.lowest_priority = MIN(queue.lowest_priority, decision->gang->priority);
        queue.is_contended |= !decision->gang->lone;
        decision->growing = gang_has_minimum(decision->gang);
        decision->run_time = gang_run_time(snapshot->cache, decision->gang);
        decision->can_be_requeued = snapshot->reservations->booking_count &&
                                    gang_can_be_requeued(snapshot->cache, decision->gang);
    }
    queue.teams = queue_teams_find(input);
    queue.is_contended |= queue.teams.count > 1;
    order_queue(&queue);
    note_claimants(&queue);
    promises_begin(&queue);
    note_deadlines(&queue);
    claims_begin(&queue.claims);
    for (struct decision *decision = input->decisions; decision < end; decision++)
        line_up(&queue, decision);
    for (size_t i = 0; input->count && i < input->planned.count; i++)
        in_flight_note(snapshot->arena, &queue.in_flight, input->planned.items[i]);

    for (struct decision *decision = input->decisions; decision < end; decision++)
        take_turn(&queue, decision);
    start_trials(&queue);
    return (struct queue_result){input->decisions, input->count,   queue.wide_budget.credit,
                                 timeline,         queue.promises, queue.promise_count};
}
