#include "base/clock.h"
#include "planner/ledger/codec.h"
#include "planner/queue/estimate.h"
#include "planner/reconcile/cycle.h"

#include <sys/param.h>

#define ESTIMATE_EVERY (5 * SECOND)
#define EVICT_AGAIN_AFTER (2 * SECOND)
#define MEASURE_AGAIN_AFTER MINUTE

enum {
    /* Only for a namespace that has no plan yet, so that no one team can fill the ledger. */
    BYTES_KEPT_FOR_OTHERS = LEDGER_BYTES_FOR_PLANS / 8
};

/* What the plans and claims take of the ledger. */
struct ledger_use {
    size_t bytes;
    size_t *by_entry;
    struct strings namespaces;
};

static bool needs_nodes(const struct gang_cycle *entry)
{
    for (size_t i = 0; i < entry->gang->member_count; i++)
        if (!entry->gang->members[i].node && !entry->gang->members[i].bound)
            return !entry->gang->foreign_gate;
    return false;
}

static void issue_assignments(struct cycle_state *cycle, struct gang_cycle *entry)
{
    for (size_t i = 0; i < entry->gang->member_count; i++)
        if (entry->was_unassigned[i] && entry->gang->members[i].node &&
            !entry->gang->members[i].placeholder)
            entry->issued[i] = cycle->ledger->generation + 1;
}

/* The queue's reservations stay, so that the gangs behind it keep their hands off. */
static void withhold(struct cycle_state *cycle, struct gang_cycle *entry, const char *reason)
{
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        if (entry->was_unassigned[i]) {
            entry->gang->members[i].node = NULL;
            entry->issued[i] = 0;
        }
    }
    entry->reason = reason;
    cycle->withheld = true;
}

static void count_plan(struct cycle_state *cycle, struct ledger_use *use,
                       const struct gang_cycle *entry, size_t bytes)
{
    size_t *own = &use->by_entry[entry->state->entry];
    use->bytes += bytes - *own;
    *own = bytes;
    if (!strings_contain(&use->namespaces, entry->gang->namespace))
        *ARENA_PUSH(cycle->arena, use->namespaces.items, use->namespaces.count) =
            entry->gang->namespace;
}

static struct ledger_use measure_ledger(struct cycle_state *cycle,
                                        const struct gang_cycles *entries)
{
    struct ledger_use use = {.by_entry = ARENA_NEW(cycle->arena, size_t, entries->count)};
    for (size_t i = 0; i < entries->count; i++) {
        const struct plan *plan = ledger_plan(cycle->ledger, entries->items[i].gang->key);
        if (plan)
            count_plan(cycle, &use, &entries->items[i], plan_text_size(plan));
    }
    return use;
}

static bool has_room(const struct ledger_use *use, const struct gang_cycle *entry, size_t bytes)
{
    size_t own = use->by_entry[entry->state->entry];
    bool has_others = !own && strings_contain(&use->namespaces, entry->gang->namespace);
    return use->bytes - own + bytes + (has_others ? BYTES_KEPT_FOR_OTHERS : 0) <=
           LEDGER_BYTES_FOR_PLANS;
}

static const char *why_unstored(struct arena *arena, size_t bytes)
{
    if (bytes <= LEDGER_BYTES_FOR_PLANS)
        return "the stored plans are at their size limit";
    return arena_printf(arena,
                        "its plan would take %zu KiB, over the limit of %d; give more of its "
                        "members the same requests and host ports",
                        bytes / 1024 + 1, LEDGER_BYTES_FOR_PLANS / 1024);
}

/* A gang whose plan cannot be stored stays out of the search, so that it keeps no nodes. */
static void wait_for_ledger(struct cycle_state *cycle, const struct ledger_use *use,
                            const struct gang_cycle *entry)
{
    struct gang_state *state = entry->state;
    if (!state->unstored_bytes || has_room(use, entry, state->unstored_bytes) ||
        cycle_due(cycle, state->unstored_at + MEASURE_AGAIN_AFTER))
        state->unstored_bytes = 0;
    else if (!entry->gang->not_ready_reason)
        entry->gang->not_ready_reason = why_unstored(cycle->arena, state->unstored_bytes);
}

static void wait_for_quiet(struct cycle_state *cycle, const struct gang_cycle *entry)
{
    struct gang *gang = entry->gang;
    struct gang_state *state = entry->state;
    if (gang->member_count > state->counted)
        state->counted_at = cycle->now;
    state->counted = gang->member_count;
    if (gang->quiet_period && !entry->bound && !gang->not_ready_reason &&
        !cycle_due(cycle, state->counted_at + gang->quiet_period))
        gang->not_ready_reason = "more of its pods may be on their way";
}

static void tell_ignored(struct cycle_state *cycle, const struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    if (!gang->ignored.count || gang->not_ready_reason || entry->state->told_ignored)
        return;
    entry->state->told_ignored = true;
    cycle_event(cycle, gang, true, "GangRequestIgnored",
                arena_printf(cycle->arena, "gang %s: %s", gang->name,
                             strings_join(cycle->arena, &gang->ignored, "; ")));
}

static void accept(struct cycle_state *cycle, struct gang_cycle *entry,
                   const struct decision *decision, int64_t settled, struct ledger_use *use)
{
    if (span_compare(&decision->span, &decision->ideal) > 0 && !cycle_due(cycle, settled)) {
        withhold(cycle, entry, "nodes are still being freed");
        return;
    }
    if (awaits_late_bindings(cycle, entry)) {
        withhold(cycle, entry, "members may still be bound by its last plan");
        return;
    }
    issue_assignments(cycle, entry);
    struct plan plan = plan_to_store(cycle, entry);
    size_t bytes = plan_text_size(&plan);
    if (!has_room(use, entry, bytes)) {
        withhold(cycle, entry, why_unstored(cycle->arena, bytes));
        entry->state->unstored_bytes = bytes;
        entry->state->unstored_at = cycle->now;
        cycle_due(cycle, cycle->now + 1);
        return;
    }
    count_plan(cycle, use, entry, bytes);
    entry->reason = decision->reason ? decision->reason : entry->reason;
    if (decision->growing && !entry->state->stall.holding)
        entry->state->progress_at = cycle->now;
    if (!cycle->replay)
        cycle_placed(cycle, decision, entry->bound ? ", beside those already bound" : "");
}

static void keep_waiting(struct cycle_state *cycle, struct gang_cycle *entry,
                         const struct decision *decision, struct ledger_use *use)
{
    struct arena *arena = cycle->arena;
    const struct gang *gang = entry->gang;
    entry->reason = decision->reason;
    if (!cycle->partial)
        entry->state->position = decision->position;
    entry->position = decision->growing ? 0 : entry->state->position;
    struct ledger *next = &cycle->actions->ledger;
    size_t bytes = decision->claim.gang ? claim_text_size(&decision->claim) : 0;
    if (bytes && use->bytes + bytes <= LEDGER_BYTES_FOR_PLANS) {
        use->bytes += bytes;
        *ARENA_PUSH(arena, next->claims, next->claim_count) =
            gang_claim_copy(arena, &decision->claim);
        entry->claim = &decision->claim;
        cycle->actions->idle_claimed_gpus += decision->idle_gpus;
    }
    if (decision->lapsed)
        cycle_event(cycle, gang, true, "GangClaimLapsed",
                    arena_printf(arena, "gang %s: %s", gang->name, decision->reason));

    if (decision->victim_count && cycle_due(cycle, entry->state->evict_after)) {
        entry->state->evict_after = cycle->now + EVICT_AGAIN_AFTER;
        cycle_due(cycle, entry->state->evict_after);
        cycle_evict(cycle, gang, CAUSE_PREEMPTION, decision->victims, decision->victim_count);
    }
}

/* It names no other gang, which may be in another namespace. */
static void warn_of_overrun(struct cycle_state *cycle, const struct running_job *job)
{
    const struct gang *gang = cache_gang(cycle->cache, cycle->arena, job->key);
    const struct pod *pod = job->pods->pod;
    const char *message = arena_printf(
        cycle->arena,
        "%s %s has outlasted its run time of %s on nodes that a waiting gang has claimed%s",
        gang ? "gang" : "pod", gang ? gang->name : pod->object.name,
        duration_format(job->end - job->start).text,
        cycle->policy->preemption ? "; it is evicted when that gang can start" : "");
    if (gang)
        cycle_event(cycle, gang, true, "RunTimeExceeded", message);
    else
        cycle_pod_event(cycle, pod, true, "RunTimeExceeded", message);
}

/* An estimate costs about a placement for each gang, so most cycles keep the last ones. */
static void renew_estimates(struct cycle_state *cycle, const struct queue_result *result)
{
    bool any_waits = false;
    for (size_t i = 0; i < result->count; i++)
        any_waits |= !result->decisions[i].placed;
    if (!any_waits || cycle->replay || cycle->partial || !cycle_due(cycle, *cycle->estimate_at))
        return;
    *cycle->estimate_at = cycle->now + ESTIMATE_EVERY;
    estimate_starts(result, result->count);
    for (size_t i = 0; i < result->count; i++) {
        if (result->decisions[i].backed_off)
            continue;
        int64_t start = result->decisions[i].estimated_start;
        gang_state_find(cycle->states, result->decisions[i].gang->key)->estimated_start = start;
        /* If it still waits then, what it waited for has overrun. */
        if (start)
            cycle_due(cycle, cycle->now + MAX(start - cycle->wall, 0) + ESTIMATE_EVERY);
    }
}

void schedule_gangs(struct cycle_state *cycle, const struct gang_cycles *entries,
                    struct queue *queue, int64_t settled)
{
    struct gangs waiting = {0};
    struct queue_context *context = queue_context(queue);
    context->claims = (struct gang_claims){cycle->ledger->claims, cycle->ledger->claim_count};
    context->partial = cycle->partial;
    struct gangs planned = {0};
    struct ledger_use use = {0};
    for (size_t i = 0; i < entries->count; i++) {
        struct gang_cycle *entry = &entries->items[i];
        running_add_planned(&context->planned, cycle->cache, cycle->arena, entry->gang,
                            cycle->wall);
        if (!needs_nodes(entry)) {
            *ARENA_PUSH(cycle->arena, planned.items, planned.count) = entry->gang;
            continue;
        }
        if (!use.by_entry)
            use = measure_ledger(cycle, entries);
        wait_for_ledger(cycle, &use, entry);
        wait_for_quiet(cycle, entry);
        tell_ignored(cycle, entry);
        entry->was_unassigned = ARENA_NEW(cycle->arena, bool, entry->gang->member_count);
        for (size_t j = 0; j < entry->gang->member_count; j++)
            entry->was_unassigned[j] =
                !entry->gang->members[j].node && !entry->gang->members[j].bound;
        *ARENA_PUSH(cycle->arena, waiting.items, waiting.count) = entry->gang;
    }
    queue_expect(queue, &planned);
    struct queue_result result =
        queue_run(queue, cycle->cache, &cycle->overlay, cycle->arena, &waiting, cycle->wall);
    cycle->queue_result = result;
    if (result.revisit != NEVER)
        cycle_due(cycle, cycle->now + (result.revisit - cycle->wall));
    renew_estimates(cycle, &result);

    for (size_t i = 0; use.by_entry && i < result.count; i++) {
        const struct decision *decision = &result.decisions[i];
        struct gang_cycle *entry =
            &entries->items[gang_state_find(cycle->states, decision->gang->key)->entry];
        for (size_t at = 0; at < decision->overran.count; at++)
            warn_of_overrun(cycle, decision->overran.items[at]);
        if (decision->placed)
            accept(cycle, entry, decision, settled, &use);
        else
            keep_waiting(cycle, entry, decision, &use);
    }
}
