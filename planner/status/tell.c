#include "planner/status/tell.h"

#include "cluster/fields/well_known.h"
#include "planner/ledger/codec.h"

#include <stdlib.h>

#define LONGEST_SHOWN_CLAIM ((size_t)128 * 1024) /* half of what a pod's annotations may hold */

/* Each write wakes the scheduler, so a reason that keeps changing is told less often. */
static void update_reason(struct outbox *outbox, struct telling *telling,
                          const struct wait_report *report)
{
    int64_t now = outbox->timers->now.monotonic;
    if (!telling->interval)
        *telling =
            (struct telling){.next_at = now + FIRST_TELL_AFTER, .interval = FIRST_TELL_AFTER};
    /* While its pods are still being created, any reason would be stale before it was written. */
    if (!telling->reason)
        telling->next_at = MAX(telling->next_at, report->resized_at + FIRST_TELL_AFTER);
    if (text_equal(telling->reason, report->reason) ||
        waits_until(outbox->timers, telling->next_at) || !outbox_take_token(outbox))
        return;

    bool was_calm = now - telling->next_at > telling->interval;
    telling->reason = report->reason;
    telling->interval =
        was_calm ? FIRST_TELL_AFTER : MIN(telling->interval * 2, LONGEST_TELL_INTERVAL);
    telling->next_at = now + telling->interval;
    outbox_gang_event(outbox, report->gang, false, "GangWaiting", "%s", report->reason);
}

static struct queue_notes notes_of(struct arena *arena, const struct wait_report *report)
{
    struct queue_notes notes = {0};
    if (report->position)
        notes.position = arena_printf(arena, "%zu", report->position);
    if (report->position && report->estimated_start)
        notes.estimated_start = arena_strdup(arena, time_format(report->estimated_start).text);
    char *claim = report->claim ? claim_print(report->claim) : NULL;
    if (claim && strlen(claim) <= LONGEST_SHOWN_CLAIM)
        notes.claim = arena_strdup(arena, claim);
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
static bool lacks_notes(struct outbox *outbox, const struct labels *shown,
                        const struct queue_notes *notes, int64_t next_note_at)
{
    if (!text_equal(labels_get(shown, KEY_CLAIM), notes->claim))
        return true;
    if (text_equal(labels_get(shown, KEY_QUEUE_POSITION), notes->position) &&
        is_about_the_same_time(labels_get(shown, KEY_ESTIMATED_START), notes->estimated_start))
        return false;
    return !notes->position || !labels_get(shown, KEY_QUEUE_POSITION) ||
           !waits_until(outbox->timers, next_note_at);
}

void tell_wait(struct outbox *outbox, struct telling *telling, const struct wait_report *report)
{
    update_reason(outbox, telling, report);
    struct queue_notes notes =
        telling->reason ? notes_of(outbox->arena, report) : (struct queue_notes){0};
    int64_t next_note_at =
        telling->noted_at +
        MIN((int64_t)report->position * NOTE_INTERVAL_A_PLACE, LONGEST_NOTE_INTERVAL);
    EACH (member, report->gang) {
        const struct labels *shown = &member->pod->annotations;
        if (member->bound || member->placeholder || member->issued)
            continue;
        /* A withdrawn nomination would keep room from others, so it goes at once. */
        bool withdrawn = labels_get(shown, KEY_PLAN) != NULL;
        bool outdated =
            telling->reason && (!text_equal(labels_get(shown, KEY_WAITING), telling->reason) ||
                                lacks_notes(outbox, shown, &notes, next_note_at));
        struct pod_write *write = withdrawn || (outdated && outbox_take_token(outbox))
                                      ? outbox_write(outbox, member->pod, WRITE_WAITING)
                                      : NULL;
        if (write) {
            write->reason = arena_strdup(outbox->arena, telling->reason);
            write->notes = notes;
            write->nominate = withdrawn && member->pod->nominated_node;
            telling->noted_at = notes.position ? outbox->timers->now.monotonic : telling->noted_at;
        }
        notes = (struct queue_notes){0};
    }
}

void tell_placed(struct outbox *outbox, struct planner_cache *cache,
                 const struct decision *decision, const char *remark)
{
    struct arena *arena = outbox->arena;
    const struct gang *gang = decision->gang;
    const struct topology *topology = cache_topology(cache);
    bool at_ideal = span_compare(&decision->span, &decision->ideal) <= 0;
    bool shadow = topology->policy->placement.shadow;

    struct strings nodes = {0};
    EACH (member, gang)
        if (member->node)
            *LIST_PUSH(arena, &nodes) = member->node->name;
    const char *message =
        arena_printf(arena, "gang %s: %zu%s member%s in %s%s%s%s", gang->name, nodes.count,
                     nodes.count < gang->size ? arena_printf(arena, " of %zu", gang->size) : "",
                     nodes.count == 1 && gang->size <= 1 ? "" : "s",
                     span_describe(arena, topology, &decision->span),
                     at_ideal ? "" : ", wider than its ideal of ",
                     at_ideal ? "" : span_describe(arena, topology, &decision->ideal), remark);
    *ARENA_PUSH(arena, outbox->actions->placed, outbox->actions->placed_count) = (struct placed){
        .gang = arena_printf(arena, "%s/%s", gang->namespace, gang->name),
        .message = message,
        .nodes = strings_join(arena, &nodes, ","),
        .at_ideal = at_ideal,
        .shadow = shadow,
        .waited_seconds = (double)MAX(0, outbox->timers->now.wall - gang->created) / SECOND,
    };
    if (!shadow)
        outbox_gang_event(outbox, gang, !at_ideal, at_ideal ? "GangPlaced" : "GangPlacedWide", "%s",
                          message);
}
