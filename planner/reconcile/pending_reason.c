/*
 * The scheduler does not call /filter on a full cluster or for a gated pod, so the cause also goes
 * on the pod itself. Each such write sends the pod through the scheduler again, so they are paced.
 */
#include "base/clock.h"
#include "cluster/fields/well_known.h"
#include "planner/ledger/codec.h"
#include "planner/queue/shortage.h"
#include "planner/reconcile/cycle.h"

#include <stdlib.h>
#include <sys/param.h>

#define FIRST_TELL_AFTER (SECOND / 2)
#define LONGEST_TELL_INTERVAL MINUTE
#define COUNT_NODES_EVERY (5 * SECOND)
#define NOTE_INTERVAL_A_PLACE (2 * SECOND)
#define LONGEST_NOTE_INTERVAL (2 * MINUTE)
#define ESTIMATE_TOLERANCE MINUTE
#define LONGEST_SHOWN_CLAIM ((size_t)128 * 1024) /* half of what a pod's annotations may hold */

static void replace(char **text, const char *with)
{
    if (!text_equal(*text, with)) {
        free(*text);
        *text = with ? xstrdup(with) : NULL;
    }
}

bool cycle_spend(struct cycle_state *cycle, double *write_tokens)
{
    if (*write_tokens < 1) {
        cycle_due(cycle, cycle->now + SECOND / 4);
        return false;
    }
    *write_tokens -= 1;
    return true;
}

/* Moves on to the current reason, less and less often while it keeps changing. */
static void update_told(struct cycle_state *cycle, const struct gang_cycle *entry,
                        const char *reason, double *write_tokens)
{
    struct gang_state *state = entry->state;
    const struct gang *gang = entry->gang;
    if (!state->tell_interval) {
        state->tell_interval = FIRST_TELL_AFTER;
        state->tell_at = cycle->now + FIRST_TELL_AFTER;
    }
    /* While its pods are still being created, any cause would be stale before it was written. */
    if (!state->told && gang->member_count > state->arrived)
        state->tell_at = cycle->now + FIRST_TELL_AFTER;
    state->arrived = gang->member_count;
    if (text_equal(state->told, reason) || !cycle_due(cycle, state->tell_at) ||
        !cycle_spend(cycle, write_tokens))
        return;
    replace(&state->told, reason);
    bool was_calm = cycle->now - state->tell_at > state->tell_interval;
    state->tell_interval =
        was_calm ? FIRST_TELL_AFTER : MIN(state->tell_interval * 2, LONGEST_TELL_INTERVAL);
    state->tell_at = cycle->now + state->tell_interval;
    cycle_event(cycle, gang, false, "GangWaiting", arena_strdup(cycle->arena, state->told));
}

/* Autoscalers add nodes only for pods that a scheduler has refused, and none sees a gated pod. */
static void show_to_autoscalers(struct cycle_state *cycle, const struct gang_cycle *entry)
{
    struct gang_state *state = entry->state;
    bool counted = false;
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        const struct member *member = &entry->gang->members[i];
        if (member->placeholder || entry->issued[i] ||
            !strings_contain(&member->pod->scheduling_gates, KEY_GANG))
            continue;
        if (!counted && cycle_due(cycle, state->count_nodes_at)) {
            state->lacks_nodes = gang_may_lack_nodes(cycle->cache, cycle->arena, entry->gang);
            state->count_nodes_at = cycle->now + COUNT_NODES_EVERY;
        }
        counted = true;
        if (!state->lacks_nodes)
            return;
        if (release_may_write(cycle, state, member->pod))
            cycle_write(cycle, member->pod)->type = WRITE_LIFT_GATE;
    }
}

static struct queue_notes notes_of(struct cycle_state *cycle, const struct gang_cycle *entry)
{
    struct queue_notes notes = {0};
    if (!entry->state->told)
        return notes;
    int64_t start = entry->state->estimated_start;
    if (entry->position)
        notes.position = arena_printf(cycle->arena, "%zu", entry->position);
    if (entry->position && start)
        notes.estimated_start = arena_strdup(cycle->arena, time_format(start).text);
    char *claim = entry->claim ? claim_print(entry->claim) : NULL;
    if (claim && strlen(claim) <= LONGEST_SHOWN_CLAIM)
        notes.claim = arena_strdup(cycle->arena, claim);
    free(claim);
    return notes;
}

static bool is_about_the_same_time(const char *a, const char *b)
{
    int64_t times[2];
    if (!a || !b)
        return a == b;
    return time_parse(a, &times[0]) && time_parse(b, &times[1]) &&
           llabs(times[0] - times[1]) < ESTIMATE_TOLERANCE;
}

/* Each start moves the whole queue, so a gang hears of it less often the further back it is. */
static bool lacks_notes(struct cycle_state *cycle, const struct gang_cycle *entry,
                        const struct pod *pod, const struct queue_notes *notes)
{
    const struct labels *shown = &pod->annotations;
    if (!text_equal(labels_get(shown, KEY_CLAIM), notes->claim))
        return true;
    if (text_equal(labels_get(shown, KEY_QUEUE_POSITION), notes->position) &&
        is_about_the_same_time(labels_get(shown, KEY_ESTIMATED_START), notes->estimated_start))
        return false;
    int64_t interval = MIN((int64_t)entry->position * NOTE_INTERVAL_A_PLACE, LONGEST_NOTE_INTERVAL);
    return !notes->position || !labels_get(shown, KEY_QUEUE_POSITION) ||
           cycle_due(cycle, entry->state->noted_at + interval);
}

static void write_to_members(struct cycle_state *cycle, const struct gang_cycle *entry,
                             double *write_tokens)
{
    struct gang_state *state = entry->state;
    struct queue_notes notes = notes_of(cycle, entry);
    for (size_t i = 0; i < entry->gang->member_count; i++) {
        const struct member *member = &entry->gang->members[i];
        const struct pod *pod = member->pod;
        if (member->bound || member->placeholder || entry->issued[i])
            continue;
        /* A withdrawn nomination would keep room from others, so it goes at once. */
        bool withdrawn = labels_get(&pod->annotations, KEY_PLAN) != NULL;
        bool outdated =
            state->told && (!text_equal(labels_get(&pod->annotations, KEY_WAITING), state->told) ||
                            lacks_notes(cycle, entry, pod, &notes));
        if ((withdrawn || (outdated && cycle_spend(cycle, write_tokens))) &&
            release_may_write(cycle, state, pod)) {
            struct pod_write *write = cycle_write(cycle, pod);
            write->type = WRITE_WAITING;
            write->reason = arena_strdup(cycle->arena, state->told);
            write->notes = notes;
            write->nominate = withdrawn && pod->nominated_node;
            state->noted_at = notes.position ? cycle->now : state->noted_at;
        }
        notes = (struct queue_notes){0};
    }
}

static void count_wait(struct cycle_state *cycle, const struct gang *gang)
{
    struct namespace_waits *waits = &cycle->actions->waits;
    struct namespace_wait *wait = ARENA_PUSH(cycle->arena, waits->items, waits->count);
    *wait = (struct namespace_wait){arena_strdup(cycle->arena, gang->namespace), 1, 0};
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].bound)
            wait->gpus += cache_gpus(cycle->cache, &gang->members[i].demand);
}

void tell_pending_reason(struct cycle_state *cycle, const struct gang_cycle *entry,
                         double *write_tokens)
{
    struct gang_state *state = entry->state;
    const struct gang *gang = entry->gang;
    if (!entry->reason) {
        replace(&state->told, NULL);
        state->tell_interval = 0;
        return;
    }
    const char *reason =
        cycle->replay ? ""
                      : text_printable(cycle->arena, arena_printf(cycle->arena, "gang %s: %s",
                                                                  gang->name, entry->reason));
    struct pending_reasons *reasons = &cycle->actions->reasons;
    *ARENA_PUSH(cycle->arena, reasons->items, reasons->count) =
        (struct pending_reason){arena_strdup(cycle->arena, gang->key), reason};
    count_wait(cycle, gang);
    if (cycle->replay)
        return;
    update_told(cycle, entry, reason, write_tokens);
    if (cycle->policy->scheduling_gate == GATE_AUTO)
        show_to_autoscalers(cycle, entry);
    write_to_members(cycle, entry, write_tokens);
}
