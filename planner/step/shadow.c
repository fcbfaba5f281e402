/* Shadow mode: where each gang would have gone, against where the scheduler put it. */
#include "planner/ledger/codec.h"
#include "planner/step/step.h"

#include <stdlib.h>

static void log_plan(struct cycle *cycle, const struct decision *decision, const char *remark)
{
    struct arena *arena = cycle->arena;
    const struct gang *gang = decision->gang;
    if (decision->placed)
        tell_placed(&cycle->outbox, cycle->cache, decision, remark);
    else
        *ARENA_PUSH(arena, cycle->outbox.actions->placed, cycle->outbox.actions->placed_count) =
            (struct placed){
                .gang = arena_printf(arena, "%s/%s", gang->namespace, gang->name),
                .message = arena_printf(arena, "gang %s would wait: %s%s", gang->name,
                                        decision->reason, remark),
                .shadow = true,
            };
}

/*
 * A gang that would wait out its patience counts with the best span there is, not a hoped-for one.
 */
static void compare(struct cycle *cycle, struct shadow_totals *totals,
                    const struct decision *decision, const struct span *placed)
{
    struct arena *arena = cycle->arena;
    const struct topology *topology = cache_topology(cycle->cache);
    const struct span *planned = &decision->span;
    bool fits = planned->at[topology->policy->level_count] > 0;
    int order = span_compare(planned, placed);
    struct comparison comparison = {
        .gang = arena_printf(arena, "%s/%s", decision->gang->namespace, decision->gang->name),
        .result = !fits        ? SHADOW_WAITING
                  : order < 0  ? SHADOW_NARROWER
                  : order == 0 ? SHADOW_SAME
                               : SHADOW_WIDER,
        .as_placed = span_describe(arena, topology, placed),
        .as_planned =
            fits ? span_describe(arena, topology, planned) : arena_strdup(arena, decision->reason),
    };
    totals->gangs[comparison.result]++;
    for (int tier = 0; fits && tier < topology->tier_count; tier++) {
        int level = topology->tiers[tier].level;
        comparison.levels[comparison.level_count++] =
            (struct compared_level){arena_strdup(arena, topology_level_name(topology, level)),
                                    placed->at[level], planned->at[level]};
        totals->placed[level] += placed->at[level];
        totals->planned[level] += planned->at[level];
    }
    *ARENA_PUSH(arena, cycle->outbox.actions->comparisons,
                cycle->outbox.actions->comparison_count) = comparison;
}

/* Reports its plan, as if no member were bound. Once all are, compares that with their nodes. */
static void report(struct cycle *cycle, struct gang_cycle *entry, struct shadow_totals *totals)
{
    struct arena *arena = cycle->arena;
    const struct gang *gang = entry->gang;
    bool whole = entry->bound == gang->member_count && entry->bound > 1;
    if (entry->life.announced && !whole)
        return;

    const struct topology *topology = cache_topology(cycle->cache);
    struct span span = gang_span(topology, gang);
    struct gang *anew = gang_copy(arena, gang);
    for (size_t i = 0; i < anew->member_count; i++) {
        anew->members[i].node = NULL;
        anew->members[i].bound = false;
    }
    const struct decision *decision =
        step_preview(cycle->cache, arena,
                     &(struct step_preview){NULL, {&anew, 1}, cycle->timers.now.wall, gang})
            ->queue.decisions;
    if (!entry->life.announced)
        log_plan(cycle, decision,
                 entry->bound ? arena_printf(arena, "; the scheduler has put %zu in %s",
                                             entry->bound, span_describe(arena, topology, &span))
                              : "");
    if (whole)
        compare(cycle, totals, decision, &span);
    entry->life.announced = true;
}

static const char *summary(struct cycle *cycle, const struct shadow_totals *totals)
{
    struct arena *arena = cycle->arena;
    const struct topology *topology = cache_topology(cycle->cache);
    const int64_t *gangs = totals->gangs;
    int64_t fitting = gangs[SHADOW_NARROWER] + gangs[SHADOW_SAME] + gangs[SHADOW_WIDER];
    const char *text =
        arena_printf(arena,
                     "of %s, topogate would have placed %lld narrower, %lld the same and %lld "
                     "wider, and held %lld",
                     count_of(arena, fitting + gangs[SHADOW_WAITING], "gang"),
                     (long long)gangs[SHADOW_NARROWER], (long long)gangs[SHADOW_SAME],
                     (long long)gangs[SHADOW_WIDER], (long long)gangs[SHADOW_WAITING]);
    for (int tier = 0; fitting && tier < topology->tier_count; tier++) {
        int level = topology->tiers[tier].level;
        text = arena_printf(arena, "%s; %ss a gang: %.1f as placed, %.1f as planned", text,
                            topology_level_name(topology, level),
                            (double)totals->placed[level] / (double)fitting,
                            (double)totals->planned[level] / (double)fitting);
    }
    return text;
}

/* The orders go in a ledger that is never stored, so that a move is logged once a cool-down. */
static void log_moves(const struct planner_state *state, struct cycle *cycle, struct step *step)
{
    struct arena *arena = cycle->arena;
    struct gangs all = cache_gangs(cycle->cache, arena, GANGS_UNSETTLED);
    struct step_preview preview = {.now = cycle->timers.now.wall};
    for (size_t i = 0; i < all.count; i++)
        if (!gang_is_whole(all.items[i]) && !all.items[i]->foreign_gate)
            *LIST_PUSH(arena, &preview.gangs) = all.items[i];
    const struct step *would = step_preview(cycle->cache, arena, &preview);

    struct ledger orders = {0};
    if (state->shadow_ledger)
        ledger_parse(arena, state->shadow_ledger, strlen(state->shadow_ledger), &orders,
                     &(struct error){0});
    const struct ledger *stored = cycle->ledger;
    cycle->ledger = &orders;
    cycle->quota = (struct ledger_quota){.arena = arena, .stored = &orders};
    cycle->reservations = would->reservations;
    stops_open(cycle, false);
    moves_order(cycle, &would->queue);
    orders = (struct ledger){0};
    stops_close(cycle, &orders);
    cycle->ledger = stored;
    char *text = ledger_print(&orders);
    step->shadow_ledger = arena_strdup(arena, text);
    free(text);
}

/* A record is made when a member is created, and lasts while the gang is unsettled. */
void step_in_shadow(const struct planner_state *state, struct cycle *cycle, struct step *step)
{
    struct shadow_totals *totals = &step->memory.shadow_totals;
    if (step->memory.news & NEWS_POLICY)
        *totals = (struct shadow_totals){0};
    for (const struct gang_record *record = state->records; record; record = record->hh.next) {
        struct gang *gang = cache_gang(cycle->cache, cycle->arena, record->key);
        if (!gang)
            continue;
        struct gang_cycle *entry = step_add_gang(cycle, gang);
        entry->life = (struct life){.announced = entry->life.announced};
        if (!gang->not_ready_reason && !gang->foreign_gate)
            report(cycle, entry, totals);
        cycle->gang_count -= entry->bound == gang->member_count && !gang->not_ready_reason;
    }
    if (step_looks_for_moves(cycle, &step->memory))
        log_moves(state, cycle, step);
    if (step->actions.comparison_count)
        step->actions.shadow_summary = summary(cycle, totals);
}
