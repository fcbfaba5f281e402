/* It is kept by workload and in the ledger, as a gang that is requeued loses all its pods. */
#include "planner/lifecycle/starts.h"

enum {
    MOST_AVOIDED_NODES = 32,
    MOST_REST_DOUBLINGS = 3
};

static const char *identity_of(const struct cycle *cycle, const struct gang *gang)
{
    return work_identity(cycle->cache, gang->members->pod, gang->key);
}

static struct stop_order memory_of(const struct cycle *cycle, const char *workload, const char *key)
{
    struct stop_order memory = {.workload = workload, .cause = CAUSE_FAILED_START, .sake = ""};
    EACH (stop, cycle)
        if (text_equal(stop->order.cause, CAUSE_FAILED_START) &&
            text_equal(stop->order.workload, workload))
            memory = stop->order;
    memory.room.gang = key;
    return memory;
}

struct stop_order failed_starts_of(const struct cycle *cycle, const struct gang *gang)
{
    return memory_of(cycle, identity_of(cycle, gang), gang->key);
}

static struct strings with_latest(struct arena *arena, const struct strings *old, const char *node)
{
    struct strings nodes = {0};
    for (size_t i = old->count >= MOST_AVOIDED_NODES; i < old->count; i++)
        if (!text_equal(old->items[i], node))
            *LIST_PUSH(arena, &nodes) = old->items[i];
    *LIST_PUSH(arena, &nodes) = node;
    return nodes;
}

void failed_starts_avoid(struct arena *arena, struct stop_order *memory, const char *node)
{
    memory->avoided = with_latest(arena, &memory->avoided, node);
}

void failed_start_note(struct gang_record *record, const struct planner_cache *cache,
                       const struct pod *pod)
{
    if (!pod || !pod->finished || !pod->not_started)
        return;
    struct arena *arena = &record->departure_memory;
    const char *message = start_describe(arena, pod);
    *ARENA_PUSH(arena, record->failed_starts, record->failed_start_count) = (struct failed_start){
        .departure = record->departures.assignment_count - 1,
        .workload = arena_strdup(arena, work_identity(cache, pod, record->key)),
        .event = event_make(arena, pod_reference(pod), true, "GangNotStarting", message)};
}

/* Each such pod counts against its Job, so a node that does it twice is not even a last resort. */
static void remember(struct cycle *cycle, const struct gang_record *record,
                     const struct failed_start *failed)
{
    const struct assignment *left = &record->departures.assignments[failed->departure];
    struct stop_order memory = memory_of(cycle, failed->workload, record->key);
    if (text_equal(memory.sake, left->pod))
        return;
    memory.at = cycle->timers.now.wall;
    memory.sake = left->pod;
    if (strings_contain(&memory.avoided, left->node))
        memory.until = memory.at + stop_limit(cycle->policy);
    failed_starts_avoid(cycle->arena, &memory, left->node);
    stops_remember(cycle, memory);

    const struct gang *gang = cache_gang(cycle->cache, cycle->arena, record->key);
    const struct event *event = &failed->event;
    outbox_event(&cycle->outbox, event->about, true, event->reason, event->message);
    if (gang && gang->workload.kind && gang->workload.name)
        outbox_event(&cycle->outbox, owner_reference(gang->namespace, &gang->workload), true,
                     event->reason,
                     arena_printf(cycle->arena, "gang %s: %s", gang->name, event->message));
}

void failed_starts_note_rollback(struct cycle *cycle, const struct gang *gang,
                                 const struct pod *bound)
{
    struct stop_order memory = failed_starts_of(cycle, gang);
    memory.rollbacks += !text_equal(memory.sake, bound->object.uid);
    memory.sake = bound->object.uid;
    memory.at = cycle->timers.now.wall;
    stops_remember(cycle, memory);
}

/* One rollback may be bad luck. More point to a rule of the scheduler's that is not known here. */
static int rests_earned(const struct stop_order *memory)
{
    return memory->yields + MAX(memory->rollbacks - 1, 0);
}

/* It counts from the gang's return, so that the work which it left for has had its turn. */
static void rest(struct cycle *cycle, struct gang_cycle *entry, const struct stop_order *memory)
{
    const struct gang *gang = entry->gang;
    int64_t length = backoff_delay(stop_limit(cycle->policy), (unsigned)rests_earned(memory) - 1,
                                   MOST_REST_DOUBLINGS);
    int64_t returned = memory->at;
    EACH (member, gang)
        returned = MAX(returned, member->pod->object.created);
    const struct gang_pods *pods = cache_pods(cycle->cache, gang->key);
    for (size_t i = 0; gang->leaving && i < pods->count; i++)
        returned = MAX(returned, pods->items[i].pod->terminates_at);
    if (waits_until_wall(&cycle->timers, returned + length))
        gang_wait(
            entry, WAIT_FAILED_START,
            arena_printf(cycle->arena, "%s; it is planned again after %s",
                         memory->yields
                             ? "its pods did not start, so it gave its GPUs to work that waited"
                             : "the scheduler keeps binding only a part of it",
                         duration_format(length).text));
}

/* Its level may have no other node for the member, while the whole gang has room in another. */
static bool could_move_off(struct cycle *cycle, const struct gang_cycle *entry)
{
    struct gang gang = *entry->gang;
    gang.avoids_firmly = true;
    return cycle->policy->requeue && entry->bound && entry->bound < gang.member_count &&
           gang_is_confined(&gang) && !gang_has_minimum(&gang) && may_restart(cycle, &gang) &&
           move_of(cycle_snapshot(cycle), &gang, cycle->timers.now.wall).placement.nodes;
}

static void recall(struct cycle *cycle, struct gang_cycle *entry, struct names *memories)
{
    struct gang *gang = entry->gang;
    const struct stop_order *memory =
        memories ? names_get(memories, identity_of(cycle, gang)).value : NULL;
    gang->avoided = memory ? memory->avoided : (struct strings){0};
    /* A Job keeps its failed pods, and they are all that a command can go by. */
    const struct gang_pods *pods = cache_pods(cycle->cache, gang->key);
    for (size_t i = 0; i < pods->count; i++) {
        const struct pod *pod = pods->items[i].pod;
        if (pod->not_started && pod->finished && gang->avoided.count < MOST_AVOIDED_NODES &&
            !strings_contain(&gang->avoided, pod->node_name))
            gang->avoided = with_latest(cycle->arena, &gang->avoided, pod->node_name);
    }
    if (!memory)
        return;
    gang->avoids_firmly = gang->avoided.count && (waits_until_wall(&cycle->timers, memory->until) ||
                                                  could_move_off(cycle, entry));
    /* Its own pods may be at fault, and would then have work stopped on one node after another. */
    entry->entering.stays_unbound =
        gang->avoids_firmly ||
        (rests_earned(memory) && waits_until_wall(&cycle->timers, memory->at + STOP_IN_VAIN_EVERY));
    if (rests_earned(memory) && !entry->bound && !entry->entering.moved)
        rest(cycle, entry, memory);
}

void failed_starts_open(struct cycle *cycle)
{
    for (const struct gang_record *record = cycle->records; record; record = record->hh.next)
        EACH (failed_start, record)
            remember(cycle, record, failed_start);

    struct names *memories = NULL;
    for (size_t i = 0; i < cycle->stop_count; i++) {
        struct stop_order *memory = &cycle->stops[i].order;
        if (!text_equal(memory->cause, CAUSE_FAILED_START))
            continue;
        const struct gang *gang = has_failed_to_start(memory)
                                      ? cache_gang(cycle->cache, cycle->arena, memory->room.gang)
                                      : NULL;
        if (gang && gang_is_running(gang) && !start_culprit(gang))
            memory->replacements = memory->yields = memory->rollbacks = 0;
        names_add(&memories, cycle->arena, memory->workload, memory);
    }
    for (size_t i = 0; i < cycle->gang_count; i++)
        if (!cycle->gangs[i].gang->lone)
            recall(cycle, &cycle->gangs[i], memories);
}
