#include "planner/step/step.h"

#include "cluster/fields/well_known.h"
#include "cluster/objects/devices.h"
#include "planner/lifecycle/starts.h"
#include "planner/queue/estimate.h"

#include <stdlib.h>

enum {
    HEAD_OF_QUEUE = 64, /* in every step, as claims, preemption and moves are for the first */
    LONGEST_SETTLE_FACTOR = 4
};

static void count_wait(struct actions *actions, const struct life *life)
{
    actions->waiting_gangs += life->reason != NULL;
    if (life->reason)
        actions->oldest_wait_began = MIN(actions->oldest_wait_began, life->waits_since);
}

/*
 * As in kube-scheduler, gangs far back that did not fit are left out until a change could help
 * them, or until the next flush. So a wrong guess here delays a gang by seconds, and no more.
 */
struct backlog {
    struct cycle *cycle;
    int64_t free_gpus; /* planned and claimed ones too; 0 unless there may be more than before */
    bool has_left_out;
};

static bool is_left_out(void *context, const char *key)
{
    struct backlog *backlog = context;
    const struct gang_record *record = record_find(backlog->cycle->records, key);
    if (!record || record->life.least_gpus <= backlog->free_gpus ||
        record->changes != record->life.changes)
        return false;
    count_wait(backlog->cycle->outbox.actions, &record->life);
    return backlog->has_left_out = true;
}

/* A gang may claim those of pods that are terminating. */
static int64_t gpus_soon_free(const struct cycle *cycle, const struct node_info *node)
{
    int64_t gpus = cache_free_gpus(cycle->cache, node, LOAD_BOUND);
    for (size_t i = 0; i < node->pod_count; i++)
        if (node->pods[i]->object.deleting)
            gpus += cache_gpus(cycle->cache, &node->pods[i]->requests);
    return gpus;
}

static struct gangs unsettled_gangs(struct cycle *cycle, struct step *step)
{
    struct backlog backlog = {cycle, 0, false};
    const struct step_memory *memory = &step->memory;
    bool flushes = memory->news & NEWS_POLICY || !waits_until(&cycle->timers, memory->flush_at);
    struct node_infos nodes = cluster_nodes(cache_cluster(cycle->cache));
    for (size_t i = 0; !flushes && memory->news & NEWS_ROOM && i < nodes.count; i++)
        backlog.free_gpus += gpus_soon_free(cycle, nodes.items[i]);
    struct gangs gangs = cache_gangs_except(cycle->cache, cycle->arena, GANGS_UNSETTLED,
                                            flushes ? NULL : is_left_out, &backlog);
    step->has_left_out = backlog.has_left_out;
    return gangs;
}

/* What it could start with, if only more room or a change to its pods could help it; else 0. */
static int64_t least_gpus(const struct cycle *cycle, const struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    enum wait_cause cause = entry->life.cause;
    if (gang->lone || members_with_nodes(gang))
        return 0;
    if (entry->entering.cause == WAIT_FOREIGN_GATE)
        return INT64_MAX;
    if (cause < WAIT_LEDGER || entry->decision->claim.gang || entry->decision->leads_its_team ||
        entry->life.position <= HEAD_OF_QUEUE)
        return 0;
    int64_t smallest = entry->life.wait.gpus;
    for (size_t i = 0; gang->min_size && i < gang->member_count; i++)
        smallest = MIN(smallest, cache_gpus(cycle->cache, &gang->members[i].demand));
    return gang->min_size ? smallest * (int64_t)gang->min_size : smallest;
}

static void leave_out_gangs(struct cycle *cycle, struct step *step)
{
    if (step->has_left_out)
        return;
    bool any = false;
    for (size_t i = 0; cycle->gang_count > HEAD_OF_QUEUE && i < cycle->gang_count; i++) {
        cycle->gangs[i].life.least_gpus = least_gpus(cycle, &cycle->gangs[i]);
        any |= cycle->gangs[i].life.least_gpus > 0;
    }
    /* Sooner while some of them are yet to be told why they wait. */
    int64_t delay = cycle->outbox.tokens < 1 ? PACED_WRITES_AT_ONCE * SECOND / PACED_WRITES_A_SECOND
                                             : FLUSH_EVERY;
    step->memory.flush_at = any ? cycle->timers.now.monotonic + delay : 0;
}

/* By creation times, which are whole seconds: all that a new leader has to go by. */
static int64_t quiet_for(const struct cycle *cycle, const struct gang *gang)
{
    int64_t newest = 0;
    EACH (member, gang)
        newest = MAX(newest, member->pod->object.created);
    return MAX(0, MIN(cycle->timers.now.wall - newest - SECOND, gang->quiet_period));
}

struct gang_cycle *step_add_gang(struct cycle *cycle, struct gang *gang)
{
    static const struct gang_record fresh = {.bindings = 1};
    const struct gang_record *record = record_find(cycle->records, gang->key);
    record = record ? record : &fresh;
    struct gang_cycle *entry = ARENA_PUSH(cycle->arena, cycle->gangs, cycle->gang_count);
    *entry = (struct gang_cycle){.gang = gang,
                                 .key = arena_strdup(cycle->arena, gang->key),
                                 .life = record->life,
                                 .departures = record->departures,
                                 .bound = members_bound(gang),
                                 .entering = decision_for(gang)};
    struct life *life = &entry->life;
    if (life->bindings != record->bindings) {
        life->progress_at = cycle->timers.now.monotonic;
        life->repair = REPAIR_EXPECTED;
        life->in_vain = (struct stops_in_vain){0};
    }
    /* A gang with a claim was complete before this leader met it. */
    if ((gang->member_count != life->members || gang->quiet_period > life->quiet_period) &&
        (life->members || !ledger_claim(cycle->ledger, gang->key)))
        life->resized_at =
            cycle->timers.now.monotonic - (cycle->takes_over ? quiet_for(cycle, gang) : 0);
    if (gang->member_count &&
        (gang->member_count != life->members || life->changes != record->changes))
        life->is_kueues = is_kueues(cycle->cache, gang->members->pod);
    entry->entering.is_kueues = life->is_kueues;
    life->search_at = gang->member_count == life->members ? life->search_at : 0;
    life->members = gang->member_count;
    life->quiet_period = gang->quiet_period;
    life->bindings = record->bindings;
    life->changes = record->changes;
    life->least_gpus = 0;
    return entry;
}

/*
 * No scheduler calls about a gated pod, but the gate is a request to be planned. And one member is
 * enough: the others may be from before its workload was routed here.
 */
static bool is_ours(const struct cycle *cycle, const struct gang *gang)
{
    EACH (member, gang) {
        const struct pod *pod = member->pod;
        if (strings_contain(&pod->scheduling_gates, KEY_GANG) ||
            scheduler_is_served(cache_policy(cycle->cache), cycle->stored, pod->scheduler_name))
            return true;
    }
    /* Its gate is lifted once it is planned, and it must still be told why it backs off. */
    const struct gang_record *record = record_find(cycle->records, gang->key);
    return record && record->life.phase == PHASE_BACKING_OFF;
}

static void index_gangs(struct cycle *cycle)
{
    cycle->by_key = NULL;
    for (size_t i = 0; i < cycle->gang_count; i++)
        names_add(&cycle->by_key, cycle->arena, cycle->gangs[i].key, &cycle->gangs[i]);
}

static void find_gangs(struct cycle *cycle, struct step *step)
{
    step->unsettled = unsettled_gangs(cycle, step);
    cycle->ledger = ledger_regroup(cycle->arena, cycle->ledger, cycle->cache, &step->unsettled);
    for (size_t i = 0; i < step->unsettled.count; i++) {
        struct gang *gang = step->unsettled.items[i];
        if (!gang_is_whole(gang) && is_ours(cycle, gang))
            step_add_gang(cycle, gang);
    }
    cycle->lone_lines = unplanned_pods_waiting(cycle);
    for (size_t i = 0; i < cycle->lone_lines.gangs.count; i++)
        step_add_gang(cycle, cycle->lone_lines.gangs.items[i]);
    index_gangs(cycle);

    size_t count = cycle->gang_count;
    EACH (plan, cycle->ledger) {
        const char *key = plan->gang;
        struct gang *gang =
            cycle_gang(cycle, key) ? NULL : cache_gang(cycle->cache, cycle->arena, key);
        if (gang)
            step_add_gang(cycle, gang);
    }
    if (cycle->gang_count > count)
        index_gangs(cycle);

    count = cycle->gang_count;
    struct strings late =
        starts_find_late(cycle, &step->memory.walk_starts_at, step->memory.news & NEWS_STARTS);
    step->memory.news &= ~(unsigned)NEWS_STARTS;
    for (size_t i = 0; i < late.count; i++) {
        const char *key = late.items[i];
        struct gang *gang = names_add(&cycle->by_key, cycle->arena, key, NULL)->count > 1
                                ? NULL
                                : cache_gang(cycle->cache, cycle->arena, key);
        if (gang && gang_is_whole(gang) && is_ours(cycle, gang))
            step_add_gang(cycle, gang);
    }
    if (cycle->gang_count > count)
        index_gangs(cycle);
}

static bool needs_nodes(const struct cycle *cycle, const struct gang *gang)
{
    bool needs = members_with_nodes(gang) < gang->member_count;
    /* People ask the commands about any gang that is not whole. */
    return cycle->previews ? needs || (gang->not_ready_reason && gang->member_count < gang->size)
                           : needs && !gang->foreign_gate;
}

/* What gangs outside the queue have reserved: a step drops it, and a preview leaves it. */
static void pass_over_others(struct cycle *cycle)
{
    const struct ledger *stored = cycle->ledger;
    struct ledger *next = &cycle->outbox.actions->ledger;
    EACH (plan, stored) {
        const struct gang_cycle *entry = cycle_gang(cycle, plan->gang);
        if (!entry && cycle->previews)
            *ARENA_PUSH(cycle->arena, next->plans, next->plan_count) = *plan;
        else if (!entry)
            reservations_lift_all(cycle->reservations, plan->gang, false);
        else
            strings_add_once(cycle->arena, &cycle->quota.namespaces, entry->gang->namespace);
    }
    EACH (claim, stored) {
        const struct gang_cycle *entry = cycle_gang(cycle, claim->gang);
        if (!entry && cycle->previews)
            *ARENA_PUSH(cycle->arena, next->claims, next->claim_count) = *claim;
        else if (!entry || !needs_nodes(cycle, entry->gang))
            reservations_lift_all(cycle->reservations, claim->gang, true);
    }
}

/* A gang that ends frees its nodes pod by pod, and the first that suffice are seldom the best. */
static int64_t settled_at(const struct cycle *cycle, struct step_memory *memory)
{
    int64_t now = cycle->timers.now.monotonic;
    if (memory->news & NEWS_DEPARTURE) {
        if (now >= memory->quiet_at)
            memory->settled_by = now + cycle->policy->settle * LONGEST_SETTLE_FACTOR;
        memory->quiet_at = now + cycle->policy->settle;
        memory->news &= ~(unsigned)NEWS_DEPARTURE;
    }
    return MIN(memory->quiet_at, memory->settled_by);
}

/* A pod's claims are freed a moment after it has gone. A new leader has not seen when that was. */
static bool awaits_devices(struct cycle *cycle, struct step_memory *memory)
{
    if (memory->news & (NEWS_DEVICES | NEWS_POLICY))
        memory->devices_freed_by = cycle->timers.now.monotonic + OVERDUE_AFTER;
    memory->news &= ~(unsigned)NEWS_DEVICES;
    return store_count(cache_store(cycle->cache), &device_claim_kind) &&
           (cycle->previews || waits_until(&cycle->timers, memory->devices_freed_by));
}

static void run_queue(struct cycle *cycle, struct step *step)
{
    struct queue_input input = {
        .decisions = ARENA_NEW(cycle->arena, struct decision, cycle->gang_count),
        .ledger = cycle->ledger,
        .quota = cycle->previews ? NULL : &cycle->quota,
        .timers = &cycle->timers,
        .spared = cycle->spared,
        .settled_at = settled_at(cycle, &step->memory),
        .awaits_devices = awaits_devices(cycle, &step->memory),
        .wide_credit = step->memory.wide_credit,
        .tries_stages = !cycle->previews && !cycle->policy->shadow &&
                        stages_can_be_undone(cycle->policy) &&
                        cycle->stop_bytes < LEDGER_BYTES_FOR_STOPS / 2,
        .previews = cycle->previews,
    };
    for (struct gang_cycle *entry = cycle->gangs; entry && entry < cycle->gangs + cycle->gang_count;
         entry++) {
        if (needs_nodes(cycle, entry->gang))
            input.decisions[input.count++] = entry->entering;
        else
            *LIST_PUSH(cycle->arena, &input.planned) = entry->gang;
    }
    if (!input.count)
        return;
    for (const struct lone_pod *entry = cycle->lone_pods ? cycle->lone_pods->pending : NULL; entry;
         entry = entry->hh.next)
        input.lowest_priority = MIN(input.lowest_priority, entry->pod->priority);
    input.snapshot = cycle_snapshot(cycle);
    step->queue = queue_run(&input);
    step->memory.wide_credit = step->queue.wide_credit;
    warn_of_broken_promises(cycle, &step->queue);
    for (struct decision *decision = input.decisions; decision < input.decisions + input.count;
         decision++) {
        struct gang_cycle *entry = cycle_gang(cycle, decision->gang->key);
        entry->decision = decision;
        entry->life.position = step->has_left_out ? entry->life.position : decision->position;
        gang_decided(cycle, entry);
    }
    for (struct decision *decision = input.decisions;
         !cycle->previews && decision < input.decisions + input.count; decision++)
        if (decision->victim_count)
            stops_add(cycle, decision->gang, CAUSE_PREEMPTION,
                      &(struct victim_choice){.victims = decision->victims,
                                              .victim_count = decision->victim_count});
}

/* An estimate costs about a placement for each gang, so most steps keep the last ones. */
static void renew_estimates(struct cycle *cycle, struct step *step)
{
    const struct queue_result *queue = &step->queue;
    bool any_waits = false;
    for (size_t i = 0; i < queue->count; i++)
        any_waits |= !queue->decisions[i].placed;
    if (!any_waits || step->has_left_out || waits_until(&cycle->timers, step->memory.estimate_at))
        return;
    step->memory.estimate_at = cycle->timers.now.monotonic + ESTIMATE_EVERY;
    estimate_starts(queue, queue->count);
    for (size_t i = 0; i < queue->count; i++) {
        struct gang_cycle *entry = cycle_gang(cycle, queue->decisions[i].gang->key);
        if (entry->entering.cause >= WAIT_LEDGER)
            continue; /* it sat out, and keeps the one that it had */
        int64_t start = entry->life.estimated_start = queue->decisions[i].estimated_start;
        /* If it still waits then, what it waited for has overrun. */
        if (start)
            wake_in(&cycle->timers, MAX(start - cycle->timers.now.wall, 0) + ESTIMATE_EVERY);
    }
}

bool step_looks_for_moves(struct cycle *cycle, struct step_memory *memory)
{
    if ((!cycle->policy->requeue && !cycle->policy->consolidate) || cycle->has_new_stop ||
        waits_until(&cycle->timers, MAX(memory->look_for_moves_at, settled_at(cycle, memory))))
        return false;
    memory->look_for_moves_at = cycle->timers.now.monotonic + LOOK_FOR_MOVES_EVERY;
    return true;
}

static void tell(struct cycle *cycle, struct gang_cycle *entry)
{
    struct life *life = &entry->life;
    const struct decision *decision = entry->decision;
    /* The first of a line of lone pods hears for them all. */
    if (!life->reason || (waits_behind_alike(entry->gang) &&
                          !labels_get(&entry->gang->members->pod->annotations, KEY_PLAN))) {
        life->telling = (struct telling){0};
        return;
    }
    if (cycle->policy->scheduling_gate == GATE_AUTO)
        release_to_autoscalers(cycle, entry);
    bool queues = decision && !decision->placed && !decision->growing;
    tell_wait(
        &cycle->outbox, &life->telling,
        &(struct wait_report){.gang = entry->gang,
                              .reason = life_reason(cycle->arena, life),
                              .resized_at = life->resized_at,
                              .position = queues ? life->position : 0,
                              .estimated_start = life->estimated_start,
                              .claim = decision && decision->claim.gang ? &decision->claim : NULL});
}

static void close_gangs(struct cycle *cycle, struct step *step)
{
    struct actions *actions = cycle->outbox.actions;
    for (size_t i = 0; i < cycle->gang_count; i++)
        gang_close(cycle, &cycle->gangs[i]);
    ledger_sort(&actions->ledger);
    for (size_t i = 0; i < step->queue.count; i++) {
        const struct decision *decision = &step->queue.decisions[i];
        if (!decision->claim.gang ||
            cycle_gang(cycle, decision->claim.gang)->life.phase == PHASE_STOPPING)
            continue;
        *ARENA_PUSH(cycle->arena, actions->ledger.claims, actions->ledger.claim_count) =
            claim_copy(cycle->arena, &decision->claim);
        actions->idle_claimed_gpus += decision->idle_gpus;
    }
    stops_close(cycle, &actions->ledger);
    actions->ledger.promises = step->queue.promises;
    actions->ledger.promise_count = step->queue.promise_count;

    for (struct gang_cycle *entry = cycle->gangs; entry && entry < cycle->gangs + cycle->gang_count;
         entry++) {
        count_wait(actions, &entry->life);
        actions->planned_pods +=
            entry->holds.count + members_with_nodes(entry->gang) - entry->bound;
        if (!cycle->outbox.silent)
            tell(cycle, entry);
    }
}

/* Every stage that a preview has too. */
static void decide(struct cycle *cycle, struct step *step)
{
    struct step_memory *memory = &step->memory;
    cycle->quota = (struct ledger_quota){.arena = cycle->arena, .stored = cycle->ledger};
    bool repeats = cycle->timers.now.monotonic >= memory->repeat_stops_at;
    stops_open(cycle, repeats);
    if (cycle->reservations->stopped) {
        if (repeats)
            memory->repeat_stops_at = cycle->timers.now.monotonic + STOP_BEGINS_WITHIN;
        waits_until(&cycle->timers, memory->repeat_stops_at);
    }
    failed_starts_open(cycle);
    for (size_t i = 0; i < cycle->gang_count; i++)
        gang_open(cycle, &cycle->gangs[i]);
    stages_review_late_pods(cycle);
    pass_over_others(cycle);
    run_queue(cycle, step);
    if (!cycle->outbox.silent)
        renew_estimates(cycle, step);
    if (!cycle->previews && step_looks_for_moves(cycle, memory))
        moves_order(cycle, &step->queue);
    close_gangs(cycle, step);
}

/* These walk every node, pod or workload, so they run only when there is cause, and not often. */
static void resync(const struct planner_state *state, struct cycle *cycle, struct step *step)
{
    struct step_memory *memory = &step->memory;
    if (!(memory->news & NEWS_UNPLANNED))
        memory->news &= ~(unsigned)NEWS_UNRESERVED;
    if (!(memory->news & (NEWS_LINKS | NEWS_UNPLANNED | NEWS_REQUEUED)) ||
        waits_until(&cycle->timers, memory->resync_at))
        return;
    memory->resync_at = cycle->timers.now.monotonic + RESYNC_EVERY;
    step->checked_links = memory->news & NEWS_LINKS && !cycle->policy->shadow;
    if (step->checked_links)
        step->link_warnings = tell_bad_links(&cycle->outbox, cycle->cache, state->link_warnings);
    bool unplanned =
        memory->news & NEWS_UNPLANNED && unplanned_pods_free(cycle, memory->news & NEWS_UNRESERVED);
    bool requeued = memory->news & NEWS_REQUEUED && requeued_resume(cycle);
    memory->news &= ~(unsigned)(NEWS_LINKS | NEWS_UNRESERVED | (unplanned ? 0 : NEWS_UNPLANNED) |
                                (requeued ? 0 : NEWS_REQUEUED));
    if (requeued)
        waits_until(&cycle->timers, memory->resync_at);
}

/* The cycle lives in the arena, as the step's results point into it. */
static struct cycle *cycle_new(const struct planner_state *state, struct arena *arena,
                               const struct step_input *input, struct step *step)
{
    const struct ledger *ledger = &input->stored->ledger;
    *step = (struct step){.actions = {.ledger = {ledger->generation, ledger->term, .plans = NULL},
                                      .oldest_wait_began = NEVER},
                          .memory = state->memory,
                          .now = input->now};
    int64_t elapsed = MAX(input->now.monotonic - state->memory.write_tokens_at, 0);
    double tokens = state->memory.write_tokens + (double)elapsed * PACED_WRITES_A_SECOND / SECOND;
    struct cycle *cycle = ARENA_NEW(arena, struct cycle, 1);
    *cycle = (struct cycle){
        .arena = arena,
        .cache = state->cache,
        .policy = &cache_policy(state->cache)->placement,
        .stored = input->stored,
        .ledger = ledger,
        .records = state->records,
        .lone_pods = &state->lone_pods,
        .timers = {input->now, NEVER},
        .takes_over = !state->memory.has_led,
        .outbox = {arena, &step->actions, &cycle->timers, state->last_writes,
                   MIN(tokens, PACED_WRITES_AT_ONCE), input->mode == STEP_REPLAY},
    };
    for (size_t i = 0; i < state->protected_count; i++) {
        const struct protected_pod *pod = &state->protected_pods[i];
        if (waits_until(&cycle->timers, pod->until))
            *LIST_PUSH(arena, &cycle->spared) = pod->uid;
        /* The next try may be refused too. */
        if (pod->blocked && waits_until(&cycle->timers, pod->until + STOP_BEGINS_WITHIN))
            names_add(&cycle->blocked, arena, pod->blocked, NULL);
    }
    return cycle;
}

struct step *step_decide(const struct planner_state *state, struct arena *arena,
                         const struct step_input *input)
{
    struct step *step = ARENA_NEW(arena, struct step, 1);
    struct cycle *cycle = cycle_new(state, arena, input, step);
    cache_topology(cycle->cache);
    if (cycle->policy->shadow) {
        step_in_shadow(state, cycle, step);
    } else {
        find_gangs(cycle, step);
        cycle->ledger = restarts_review(cycle);
        /* A trace has times of its own. */
        if (input->mode != STEP_REPLAY)
            reserved_nodes_review(cycle, &step->memory.review_reserved_nodes_at,
                                  step->memory.news & NEWS_POLICY);
        step->reservations = cycle->reservations =
            ledger_reservations(arena, cycle->ledger, cycle->cache, input->now.wall);
        unplanned_pods_reserve(cycle);
        decide(cycle, step);
        unplanned_pods_tell_set_aside(cycle);
        leave_out_gangs(cycle, step);
    }
    step->actions.ledger.faults = fault_memory_records(state->faults, arena);
    step->memory.news &= ~(unsigned)(NEWS_POLICY | NEWS_ROOM);
    if (ledger_frees_room(&input->stored->ledger, &step->actions.ledger))
        step->memory.news |= NEWS_ROOM | NEWS_UNRESERVED;
    if (!cycle->outbox.silent)
        resync(state, cycle, step);

    step->gangs = cycle->gangs;
    step->gang_count = cycle->gang_count;
    step->memory.has_led = true;
    step->memory.write_tokens = cycle->outbox.tokens;
    step->memory.write_tokens_at = input->now.monotonic;
    step->actions.revisit = cycle->timers.wake;
    return step;
}

struct step *step_preview(struct planner_cache *cache, struct arena *arena,
                          const struct step_preview *preview)
{
    struct ledger_state *stored = ARENA_NEW(arena, struct ledger_state, 1);
    struct step *step = ARENA_NEW(arena, struct step, 1);
    if (preview->ledger)
        stored->ledger = *preview->ledger;
    if (!stored->ledger.reserved.count)
        stored->ledger.reserved = ledger_in_cache(cache)->reserved;
    struct cycle *cycle =
        cycle_new(&(struct planner_state){.cache = cache}, arena,
                  &(struct step_input){stored, {preview->now, preview->now}, STEP_REPLAY}, step);
    cycle->previews = true;
    cycle->lone_pods = NULL;
    reserved_nodes_review(cycle, &step->memory.review_reserved_nodes_at, false);
    step->reservations = cycle->reservations =
        ledger_reservations(arena, cycle->ledger, cache, preview->now);
    for (size_t i = 0; preview->unbound && i < preview->unbound->member_count; i++) {
        const struct member *member = &preview->unbound->members[i];
        if (member->bound)
            overlay_forget(&cycle->reservations->overlay, member->node, &member->demand);
    }
    for (size_t i = 0; i < preview->gangs.count; i++)
        step_add_gang(cycle, preview->gangs.items[i]);
    index_gangs(cycle);
    decide(cycle, step);
    return step;
}

void step_release_cache(struct planner_state *state, const struct step *step)
{
    if (!cache_policy(state->cache)->placement.shadow)
        cache_remember(state->cache, &step->unsettled);
    state->later_news = 0;
    state->steps++;
}

/* A step has only the first few of a line of lone pods, and the others must not preempt afresh. */
static bool has_stopped_work_and_waits(const struct planner_state *state,
                                       const struct gang_record *record)
{
    struct arena arena = {0};
    const struct pod *pod =
        record->life.in_vain.latest ? lone_pod_by_key(state->cache, &arena, record->key) : NULL;
    arena_free(&arena);
    return pod && !pod->node_name;
}

/* A record stays if its gang was in the step, was left out of it, or has changed since. */
static void drop_records(struct planner_state *state, const struct step *step)
{
    struct gang_record *record = NULL;
    struct gang_record *next = NULL;
    HASH_ITER (hh, state->records, record, next) {
        bool is_left_out = step->has_left_out && record->life.least_gpus;
        if (record->step != state->steps && !has_stopped_work_and_waits(state, record) &&
            !(is_left_out && cache_pods(state->cache, record->key)->count))
            record_drop(&state->records, record);
    }
}

void step_accept(struct planner_state *state, const struct step *step)
{
    state->memory = step->memory;
    state->memory.news |= state->later_news;
    for (const struct gang_cycle *entry = step->gangs;
         entry && entry < step->gangs + step->gang_count; entry++) {
        struct gang_record *record = record_of(&state->records, entry->key);
        record_update(record, &entry->life, entry->departures.assignment_count);
        record->step = state->steps;
    }
    drop_records(state, step);
    last_writes_note(&state->last_writes, &step->actions, cache_store(state->cache),
                     step->now.monotonic);

    if (step->checked_links) {
        arena_free(&state->link_memory);
        state->link_warnings = NULL;
    }
    for (size_t i = 0; i < step->link_warnings.count; i++)
        names_add(&state->link_warnings, &state->link_memory,
                  arena_strdup(&state->link_memory, step->link_warnings.items[i]), NULL);
    if (step->shadow_ledger) {
        free(state->shadow_ledger);
        state->shadow_ledger = xstrdup(step->shadow_ledger);
    }
}
