#include "planner/queue/queue.h"

#include "base/clock.h"
#include "planner/placement/colocation.h"
#include "planner/placement/elastic.h"
#include "planner/queue/equivalence.h"
#include "planner/queue/in_flight.h"
#include "planner/queue/order.h"
#include "planner/queue/search_backoff.h"
#include "planner/queue/wide_budget.h"
#include "planner/victims/victims.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

/* What is remembered of a gang for as long as it is in every cycle. */
struct record {
    char *key;
    unsigned cycle_number;

    bool ideal_known;
    uint64_t ideal_basis; /* the ideal holds while this does */
    struct span ideal;

    struct search_backoff backoff;

    struct strings freed; /* the nodes that evictions were ordered for */
    struct arena arena;
    UT_hash_handle hh;
};

struct queue {
    struct record *records;
    unsigned cycle_number;
    struct queue_context context;
    struct gangs planned;
    struct wide_budget wide_budget;
};

/* One cycle. */
struct queue_cycle {
    struct queue *queue;
    struct snapshot *snapshot;
    const struct placement_policy *policy;
    struct equivalence_classes classes;
    struct in_flight in_flight;
    int64_t now;
    int64_t revisit;
    bool evicting;
    struct timeline *timeline;
    struct claims claims;
    struct decision **claimants; /* those that have claimed nodes, and not by preemption */
    size_t claimant_count;
    int64_t *deadlines; /* when claims and maintenance start */
    size_t deadline_count;
};

/* One gang in it. */
struct queue_entry {
    struct queue_cycle *cycle;
    struct gang *gang;
    struct decision *decision;
    struct record *record;
    struct equivalence_class *class;
    struct cached_fit *fit;
    const struct claim_history *history;
};

struct queue *queue_new(void)
{
    return xcalloc(1, sizeof(struct queue));
}

static void forget_the_absent(struct queue *queue)
{
    struct record *record = NULL;
    struct record *next = NULL;
    HASH_ITER (hh, queue->records, record, next) {
        if (record->cycle_number == queue->cycle_number)
            continue;
        HASH_DEL(queue->records, record); // NOLINT(clang-analyzer-*): it misreads uthash's lists
        arena_free(&record->arena);
        free(record->backoff.reason);
        free(record->key);
        free(record);
    }
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    queue->cycle_number++;
    forget_the_absent(queue);
    free(queue);
}

struct queue_context *queue_context(struct queue *queue)
{
    return &queue->context;
}

void queue_expect(struct queue *queue, const struct gangs *planned)
{
    queue->planned = *planned;
}

static struct record *record_of(struct queue *queue, const struct gang *gang)
{
    struct record *record = NULL;
    HASH_FIND_STR(queue->records, gang->key, record);
    if (!record) {
        record = xcalloc(1, sizeof *record);
        record->key = xstrdup(gang->key);
        HASH_ADD_KEYPTR(hh, queue->records, record->key, strlen(record->key), record);
    }
    record->cycle_number = queue->cycle_number;
    return record;
}

static size_t members_with_nodes(const struct gang *gang)
{
    size_t count = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        count += gang->members[i].node != NULL;
    return count;
}

/* Whether the gang has waited this long. If not, the cycle is to be repeated when it has. */
static bool has_waited(const struct queue_entry *entry, int64_t duration)
{
    struct queue_cycle *cycle = entry->cycle;
    int64_t due = entry->gang->created + duration;
    if (!duration || cycle->now >= due)
        return true;
    cycle->revisit = MIN(cycle->revisit, due);
    return false;
}

static const struct place_request *request_of(const struct queue_entry *entry,
                                              enum placement_mode mode)
{
    struct place_request *request =
        ARENA_NEW(entry->cycle->snapshot->arena, struct place_request, 1);
    *request = place_request_of(entry->gang, mode);
    request->occupant.start = entry->cycle->now;
    request->occupant.end = run_time_end(entry->cycle->now, entry->decision->run_time);
    request->occupant.backfills = true;
    return request;
}

static uint64_t ideal_basis(const struct queue_entry *entry)
{
    const struct gang *gang = entry->gang;
    const uint64_t prime = 1099511628211U;
    uint64_t basis = cache_epoch(entry->cycle->snapshot->cache);
    const int settings[] = {gang->required_level, gang->confinement_count,
                            (int)gang->separation_count};
    for (size_t i = 0; i < COUNT(settings); i++)
        basis = basis * prime + (uint64_t)settings[i];
    for (size_t i = 0; i < gang->member_count; i++)
        basis = basis * prime + (uint64_t)gang->members[i].pod->object.created +
                (uint64_t)entry->class->signatures[i]->gpus;
    return basis;
}

static struct span find_ideal(const struct queue_entry *entry)
{
    struct equivalence_class *class = entry->class;
    struct record *record = entry->record;
    uint64_t basis = ideal_basis(entry);
    if (record->ideal_known && record->ideal_basis == basis)
        class->ideal = record->ideal;
    else if (!class->ideal_known)
        class->ideal = place_gang(entry->cycle->snapshot, request_of(entry, PLACE_IDEAL)).span;
    class->ideal_known = record->ideal_known = true;
    record->ideal_basis = basis;
    record->ideal = class->ideal;
    return record->ideal;
}

static int nodes_in(const struct queue_entry *entry, const struct span *span)
{
    return span->at[entry->cycle->snapshot->topology->policy->level_count];
}

/* It has a claim in place of a wide start, so it neither earns nor spends the wide budget. */
static bool goes_by_run_time(const struct queue_entry *entry)
{
    return entry->cycle->policy->shortest_first && entry->decision->run_time;
}

/* A gang that states its own patience gets all of it. */
static bool runs_out_of_patience(const struct queue_entry *entry)
{
    const struct wide_budget *wide_budget = &entry->cycle->queue->wide_budget;
    const struct placement_policy *policy = entry->cycle->policy;
    int64_t patience = entry->gang->patience;
    if (policy->wide_share > 0 && patience == policy->patience && !goes_by_run_time(entry)) {
        if (wide_budget_ends_patience(wide_budget, entry->gang))
            return true;
        if (wide_budget_halves_patience(wide_budget))
            patience /= 2;
    }
    return has_waited(entry, patience);
}

static void start(const struct queue_entry *entry, const struct placement *placement)
{
    struct snapshot *snapshot = entry->cycle->snapshot;
    if (in_flight_conflict(snapshot, &entry->cycle->in_flight, entry->gang, placement)) {
        entry->decision->reason =
            "waits for another gang to be bound, as spread or anti-affinity ties them";
        return;
    }
    if (nodes_in(entry, &entry->decision->ideal) > 1 && !members_with_nodes(entry->gang) &&
        !goes_by_run_time(entry))
        wide_budget_count_start(&entry->cycle->queue->wide_budget, entry->cycle->policy->wide_share,
                                span_compare(&placement->span, &entry->decision->ideal) > 0);
    struct gang starting = {
        .key = entry->gang->key,
        .priority = entry->gang->priority,
        .members = ARENA_NEW(snapshot->arena, struct member, entry->gang->member_count)};
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        struct member *member = &entry->gang->members[i];
        if (member->node)
            continue;
        member->node = placement->nodes[i];
        colocation_add(entry->cycle->snapshot, member->node, entry->gang->member_count);
        snapshot_assume(entry->cycle->snapshot, member->node, &member->demand);
        starting.members[starting.member_count++] = *member;
    }
    running_add_planned(&entry->cycle->timeline->jobs, snapshot->cache, snapshot->arena, &starting,
                        entry->cycle->now);
    entry->cycle->claims.forecast = NULL;
    in_flight_note(snapshot->arena, &entry->cycle->in_flight, entry->gang);
    entry->decision->placed = true;
    entry->cycle->classes.changes++;
}

static bool has_reserved(const struct queue_entry *entry, const struct node_info *node)
{
    return text_equal(overlay_reservation(entry->cycle->snapshot->overlay, node).gang,
                      entry->gang->key);
}

static void reserve(const struct queue_entry *entry, const struct node_info *node)
{
    overlay_reserve(entry->cycle->snapshot->overlay, node,
                    (struct node_reservation){entry->gang->key, entry->gang->priority,
                                              entry->decision->claim.start});
}

static void reserve_all(const struct queue_entry *entry, const struct placement *placement)
{
    struct queue_cycle *cycle = entry->cycle;
    struct decision *decision = entry->decision;
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        struct node_info *node = placement->nodes[i];
        if (entry->gang->members[i].node || has_reserved(entry, node))
            continue;
        reserve(entry, node);
        *ARENA_PUSH(cycle->snapshot->arena, decision->claimed, decision->claimed_count) = node;
        decision->idle_gpus += cycle->snapshot->capacities[node->position].gpus[0];
    }
    if (decision->claim.start)
        *ARENA_PUSH(cycle->snapshot->arena, cycle->deadlines, cycle->deadline_count) =
            decision->claim.start;
    cycle->classes.changes++;
}

/* Nodes freed for a gang are kept even from the gangs of its priority that are ahead of it. */
static void guard_freed_nodes(const struct queue_entry *entry, bool guard)
{
    const struct snapshot *snapshot = entry->cycle->snapshot;
    const struct strings *freed = &entry->record->freed;
    for (size_t i = 0; i < freed->count; i++) {
        const struct node_info *node =
            cluster_node(cache_cluster(snapshot->cache), freed->items[i]);
        if (!node)
            continue;
        if (guard && !overlay_reservation(snapshot->overlay, node).gang)
            reserve(entry, node);
        else if (!guard && has_reserved(entry, node))
            overlay_reserve(snapshot->overlay, node, (struct node_reservation){0});
        entry->cycle->classes.changes++;
    }
}

static void remember_freed_nodes(const struct queue_entry *entry)
{
    struct record *record = entry->record;
    arena_free(&record->arena);
    record->freed = (struct strings){0};
    for (size_t i = 0; i < entry->decision->claimed_count; i++)
        *ARENA_PUSH(&record->arena, record->freed.items, record->freed.count) =
            arena_strdup(&record->arena, entry->decision->claimed[i]->name);
}

static bool may_preempt(const struct queue_entry *entry)
{
    const struct placement_policy *policy = entry->cycle->policy;
    bool allowed = entry->gang->lone ? placement_keeps_gangs_whole(policy) : policy->preemption;
    for (size_t i = 0; allowed && i < entry->gang->member_count; i++)
        allowed = !entry->gang->members[i].pod->never_preempts;
    return allowed;
}

static bool preempt(const struct queue_entry *entry)
{
    struct queue_cycle *cycle = entry->cycle;
    struct decision *decision = entry->decision;
    struct arena *arena = cycle->snapshot->arena;
    struct victim_rules rules = {.below = cycle->evicting ? INT32_MIN : entry->gang->priority,
                                 .spared = cycle->queue->context.spared};
    const struct running_jobs *overdue = &entry->history->evictable;
    for (size_t i = 0; !cycle->evicting && i < overdue->count; i++)
        for (size_t at = 0; at < overdue->items[i]->pod_count; at++)
            *ARENA_PUSH(arena, rules.overran.items, rules.overran.count) =
                overdue->items[i]->pods[at].pod->object.uid;
    if ((entry->fit->cannot_preempt && !overdue->count) || !may_preempt(entry))
        return false;
    /* Two gangs in one cycle could count on the same victim. The second has its turn next time. */
    struct victim_choice found =
        victims_to_preempt(cycle->snapshot, request_of(entry, PLACE_START), &rules);
    entry->fit->cannot_preempt = !found.placement.nodes;
    if (!found.placement.nodes)
        return false;
    reserve_all(entry, &found.placement);
    decision->claim = (struct gang_claim){.gang = entry->gang->key,
                                          .priority = entry->gang->priority,
                                          .overdue = entry->history->claim.overdue};
    for (size_t i = 0; i < decision->claimed_count; i++)
        *ARENA_PUSH(arena, decision->claim.nodes.items, decision->claim.nodes.count) =
            decision->claimed[i]->name;
    decision->victims = found.victims;
    decision->victim_count = found.victim_count;
    cycle->evicting |= found.victim_count > 0;
    return true;
}

/*
 * For a gang that fits wider, and so preempts nobody else: all that is left on its claim is
 * overdue.
 */
static void evict_overdue(const struct queue_entry *entry)
{
    struct decision *decision = entry->decision;
    const struct running_jobs *overdue = &entry->history->evictable;
    if (entry->cycle->evicting || !may_preempt(entry))
        return;
    for (size_t i = 0; i < overdue->count; i++) {
        const struct running_job *job = overdue->items[i];
        bool in_the_way = false;
        for (size_t at = 0; at < job->pod_count; at++)
            in_the_way |= has_reserved(
                entry, entry->cycle->snapshot->topology->leaves[job->pods[at].position].node);
        for (size_t at = 0; in_the_way && at < job->pod_count; at++)
            *ARENA_PUSH(entry->cycle->snapshot->arena, decision->victims, decision->victim_count) =
                job->pods[at].pod;
    }
    entry->cycle->evicting = decision->victim_count > 0;
}

/* The gangs that hold a claim on nodes which this one could use. */
static int rival_claims(const struct queue_entry *entry)
{
    const struct queue_cycle *cycle = entry->cycle;
    struct pod_signature *largest = entry->class->signatures[0];
    for (size_t i = 1; i < entry->gang->member_count; i++)
        if (entry->class->signatures[i]->gpus > largest->gpus)
            largest = entry->class->signatures[i];
    int rivals = 0;
    for (size_t i = 0; i < cycle->claimant_count; i++) {
        const struct decision *rival = cycle->claimants[i];
        bool contends = false;
        for (size_t at = 0; !contends && at < rival->claimed_count; at++)
            contends = rival->gang->priority >= entry->gang->priority &&
                       snapshot_slots(cycle->snapshot, largest, rival->claimed[at]->position,
                                      LOAD_RESIDENT);
        rivals += contends;
    }
    return rivals;
}

/* A starved gang may claim any nodes. Others only those that are known to come free soon. */
static struct claim_search search_claim(const struct queue_entry *entry)
{
    struct queue_cycle *cycle = entry->cycle;
    const struct decision *decision = entry->decision;
    struct cached_fit *fit = entry->fit;
    bool resting = claims_rest(&cycle->claims, &entry->history->claim);
    bool starved = has_waited(entry, cycle->policy->claim_after) ||
                   (cycle->queue->context.claims_are_due && entry->history->claim.nodes.count);
    if (fit->cannot_claim || !(starved || goes_by_run_time(entry)))
        return (struct claim_search){.blocked = starved && fit->blocked};
    bool has_turn = rival_claims(entry) < cycle->policy->max_claims;
    struct claim_search found = {0};
    if (has_turn && starved && !resting)
        found = claims_search(&cycle->claims, entry->gang, decision->run_time);
    else if (has_turn)
        found = claims_search_soon(
            &cycle->claims, entry->gang, decision->run_time, &decision->ideal,
            cycle->now + (starved ? CLAIM_SIGHT : MIN(cycle->policy->claim_after, CLAIM_SIGHT)));
    /* A gang that fits but waits for its ideal gains nothing from a claim that is wider. */
    if ((fit->placement.nodes && span_compare(&found.placement.span, &decision->ideal) > 0) ||
        (resting && found.start == cycle->now))
        found.placement.nodes = NULL;
    fit->cannot_claim = !found.placement.nodes && !resting;
    fit->blocked = found.blocked;
    return found;
}

/* Gives what to add to the gang's reason, or NULL. */
static const char *claim(const struct queue_entry *entry)
{
    struct queue_cycle *cycle = entry->cycle;
    struct decision *decision = entry->decision;
    struct claim_search found = search_claim(entry);
    if (found.placement.nodes) {
        decision->claim = claims_make(&cycle->claims, entry->gang, &found);
        decision->lapsed = !decision->claim.nodes.count;
    } else if (claims_rest(&cycle->claims, &entry->history->claim)) {
        decision->claim = entry->history->claim;
    }
    if (!decision->claim.gang)
        return found.blocked
                   ? "it claims nothing, as it needs nodes whose pods have no end in sight"
                   : NULL;
    if (!found.placement.nodes || decision->lapsed)
        return claims_lapse_reason(&cycle->claims, &decision->claim);
    reserve_all(entry, &found.placement);
    *ARENA_PUSH(cycle->snapshot->arena, cycle->claimants, cycle->claimant_count) = decision;
    if (found.start == cycle->now)
        evict_overdue(entry);
    return arena_printf(cycle->snapshot->arena, "it has claimed %s, to take as they drain",
                        count_of(cycle->snapshot->arena, (int64_t)decision->claimed_count, "node"));
}

static void make_wait(const struct queue_entry *entry)
{
    struct snapshot *snapshot = entry->cycle->snapshot;
    struct decision *decision = entry->decision;
    struct cached_fit *fit = entry->fit;
    bool could_fit = nodes_in(entry, &decision->ideal) ||
                     (members_with_nodes(entry->gang) &&
                      place_gang(snapshot, request_of(entry, PLACE_CLAIM)).nodes);
    if (could_fit)
        wide_budget_count_wait(&entry->cycle->queue->wide_budget, entry->gang);
    if (fit->placement.nodes) {
        decision->reason = arena_printf(
            snapshot->arena, "waits up to %s for its ideal span (%s); the best now is wider (%s)",
            duration_format(entry->gang->patience).text,
            span_describe(snapshot->arena, snapshot->topology, &decision->ideal),
            span_describe(snapshot->arena, snapshot->topology, &decision->span));
    } else {
        if (!fit->diagnosis.reason)
            fit->diagnosis = diagnose(snapshot, request_of(entry, PLACE_START), could_fit);
        decision->diagnosis = fit->diagnosis;
        decision->reason = decision->diagnosis.reason;
    }

    bool preempts = could_fit && !fit->placement.nodes && preempt(entry);
    if (decision->victim_count || entry->record->freed.count)
        remember_freed_nodes(entry);
    const char *more = NULL;
    if (preempts)
        more = arena_printf(snapshot->arena, "it has claimed %s, which other pods are to leave",
                            count_of(snapshot->arena, (int64_t)decision->claimed_count, "node"));
    else if (could_fit && entry->cycle->policy->max_claims)
        more = claim(entry);
    if (more)
        decision->reason = arena_printf(snapshot->arena, "%s; %s", decision->reason, more);
    if (could_fit)
        decision->waiting =
            (struct waiting){entry->gang, fit,
                             members_with_nodes(entry->gang) || !entry->gang->patience
                                 ? 0
                                 : entry->gang->created + entry->gang->patience};
}

/* Gangs that would run into the same claims and maintenance fit in the same places. */
static int64_t horizon_of(const struct queue_cycle *cycle, int64_t end)
{
    int64_t horizon = 0;
    for (size_t i = 0; i < cycle->deadline_count; i++)
        if (cycle->deadlines[i] < end)
            horizon = MAX(horizon, cycle->deadlines[i]);
    return horizon;
}

static void start_or_wait(struct queue_entry *entry)
{
    struct gang *gang = entry->gang;
    struct decision *decision = entry->decision;
    entry->class = equivalence_class_of(&entry->cycle->classes, gang);
    struct queue_cycle *cycle = entry->cycle;
    struct cached_fit *fit = entry->fit =
        equivalence_fit(&cycle->classes, entry->class,
                        horizon_of(cycle, run_time_end(cycle->now, decision->run_time)));
    if (!fit->searched)
        fit->placement = place_gang(cycle->snapshot, request_of(entry, PLACE_START));
    fit->searched = true;
    const struct placement *placement = &fit->placement;
    decision->span = placement->span;
    decision->ideal = nodes_in(entry, &placement->span) == 1 ? placement->span : find_ideal(entry);
    /* Degraded nodes, or members on nodes that are closed now, can beat the ideal. */
    if (placement->nodes && (!nodes_in(entry, &decision->ideal) ||
                             span_compare(&placement->span, &decision->ideal) < 0))
        decision->ideal = placement->span;

    /* Waiting for a better span would idle the members that run, or waste an eviction. */
    if (placement->nodes &&
        (span_compare(&placement->span, &decision->ideal) == 0 || members_with_nodes(gang) ||
         entry->record->freed.count || runs_out_of_patience(entry)))
        start(entry, placement);
    else
        make_wait(entry);
}

/* Above its minimum it takes only what is free: it claims nothing, and evicts nobody. */
static void decide_elastic(struct queue_entry *entry)
{
    struct snapshot *snapshot = entry->cycle->snapshot;
    struct decision *decision = entry->decision;
    struct gang *whole = entry->gang;
    entry->gang = elastic_part(snapshot, request_of(entry, PLACE_START));
    if (members_with_nodes(entry->gang) < entry->gang->member_count)
        start_or_wait(entry);
    else
        decision->span = decision->ideal = gang_span(snapshot->topology, whole);
    elastic_adopt(whole, entry->gang);
    if (!decision->reason && members_with_nodes(whole) < whole->member_count)
        decision->reason = elastic_reason(snapshot->arena, whole);
}

static void decide(struct queue_entry *entry)
{
    struct gang *gang = entry->gang;
    struct decision *decision = entry->decision;
    struct queue_cycle *cycle = entry->cycle;
    guard_freed_nodes(entry, false);
    entry->history = claims_history(&cycle->claims, gang);
    decision->overran = entry->history->overran;
    if (gang->not_ready_reason || gang->foreign_gate) {
        decision->reason = gang->not_ready_reason
                               ? gang->not_ready_reason
                               : "is behind another controller's scheduling gate";
        return;
    }
    struct search_backoff *backoff = &entry->record->backoff;
    if (search_backoff_repeat(backoff, decision, cycle->snapshot->arena, cycle->now)) {
        cycle->revisit = MIN(cycle->revisit, backoff->until);
        return;
    }
    int64_t work = cycle->snapshot->nodes_searched;
    if (gang->min_size)
        decide_elastic(entry);
    else
        start_or_wait(entry);
    search_backoff_note(backoff, decision, cycle->snapshot->nodes_searched - work, cycle->now);
}

static void note_maintenance(struct queue_cycle *cycle)
{
    const struct topology *topology = cycle->snapshot->topology;
    for (int i = 0; topology->has_maintenance && i < topology->leaf_count; i++) {
        const struct maintenance *window = &topology->leaves[i].node->object->maintenance;
        if (window->end <= cycle->now)
            continue;
        cycle->revisit = MIN(cycle->revisit, window->end);
        cycle->snapshot->overlay->has_reservations = true;
        if (!cycle->deadline_count || cycle->deadlines[cycle->deadline_count - 1] != window->start)
            *ARENA_PUSH(cycle->snapshot->arena, cycle->deadlines, cycle->deadline_count) =
                window->start;
    }
}

struct queue_result queue_run(struct queue *queue, struct planner_cache *cache,
                              struct overlay *overlay, struct arena *arena,
                              const struct gangs *gangs, int64_t now)
{
    struct snapshot *snapshot = snapshot_new(cache, overlay, arena);
    struct timeline *timeline = ARENA_NEW(arena, struct timeline, 1);
    *timeline = (struct timeline){.snapshot = snapshot, .now = now};
    struct queue_cycle cycle = {
        .queue = queue,
        .snapshot = snapshot,
        .policy = &cache_policy(cache)->placement,
        .classes = {.snapshot = snapshot},
        .now = now,
        .revisit = NEVER,
        .timeline = timeline,
        .claims = {.timeline = timeline,
                   .previous = queue->context.claims,
                   .spared = &queue->context.spared,
                   .revisit = NEVER},
    };
    for (size_t i = 0; i < queue->context.planned.count; i++)
        *ARENA_PUSH(arena, timeline->jobs.items, timeline->jobs.count) =
            queue->context.planned.items[i];
    if (!queue->context.keeps_reservations)
        overlay_clear_reservations(overlay);
    note_maintenance(&cycle);
    claims_begin(&cycle.claims);

    struct decision *decisions = ARENA_NEW(arena, struct decision, gangs->count);
    for (size_t i = 0; i < gangs->count; i++) {
        struct gang *gang = gangs->items[i];
        bool growing = gang_has_minimum(gang);
        decisions[i] = (struct decision){.gang = gang,
                                         .growing = growing,
                                         .run_time = gang_run_time(cache, gang),
                                         .position = !gang->first_in_line &&
                                                     (growing || !members_with_nodes(gang))};
    }
    order_queue(decisions, gangs->count, cycle.policy, now);

    queue->cycle_number++;
    wide_budget_begin_cycle(&queue->wide_budget);
    struct queue_entry *entries = ARENA_NEW(arena, struct queue_entry, gangs->count);
    for (size_t i = 0; i < gangs->count; i++) {
        struct gang *gang = decisions[i].gang;
        entries[i] = (struct queue_entry){.cycle = &cycle,
                                          .gang = gang,
                                          .decision = &decisions[i],
                                          .record = record_of(queue, gang)};
        guard_freed_nodes(&entries[i], true);
        in_flight_note(arena, &cycle.in_flight, gang);
    }
    for (size_t i = 0; gangs->count && i < queue->planned.count; i++)
        in_flight_note(arena, &cycle.in_flight, queue->planned.items[i]);
    queue->planned = (struct gangs){0};
    if (!queue->context.partial)
        forget_the_absent(queue);
    for (size_t i = 0; i < gangs->count; i++)
        decide(&entries[i]);
    queue->context = (struct queue_context){0};
    return (struct queue_result){decisions, gangs->count, MIN(cycle.revisit, cycle.claims.revisit),
                                 timeline};
}
