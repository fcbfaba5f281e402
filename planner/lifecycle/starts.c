/* The pods' own times say who is overdue, so a new leader goes on where the last one was. */
#include "planner/lifecycle/starts.h"

#include "base/hash.h"
#include "planner/victims/surplus.h"

enum {
    MOST_REPLACEMENTS = 3, /* after them the fault is likelier the job's, and one an hour is made */
    MOST_SILENCE_DOUBLINGS = 10,
    WAITING_TO_TRY = 16 /* gangs, and as many lone pods */
};

/* When people are told, by the wall clock. */
static int64_t late_at(const struct cycle *cycle, const struct pod *pod)
{
    if (!pod->not_started || !pod_is_running(pod) || pod->not_started->state == START_INITIALIZING)
        return NEVER;
    return pod->not_started->state == START_SILENT
               ? start_waits_since(pod) + MIN(LONGEST_QUIET_START, cycle->policy->start_timeout / 2)
               : 0;
}

static int64_t first_late_at(const struct cycle *cycle, const struct gang_pods *pods)
{
    int64_t first = NEVER;
    for (size_t i = 0; i < pods->count; i++)
        first = MIN(first, late_at(cycle, pods->items[i].pod));
    return first;
}

static void look_at(struct cycle *cycle, const struct gang_pods *pods, struct strings *late,
                    int64_t *walk_at)
{
    struct instant now = cycle->timers.now;
    int64_t first = first_late_at(cycle, pods);
    if (first <= now.wall)
        *LIST_PUSH(cycle->arena, late) = pods->key;
    else if (first != NEVER)
        *walk_at = MIN(*walk_at, now.monotonic + MAX(first - now.wall, RESYNC_EVERY));
}

struct strings starts_find_late(struct cycle *cycle, int64_t *walk_at, bool news)
{
    struct strings late = {0};
    if (*walk_at <= cycle->timers.now.monotonic) {
        *walk_at = NEVER;
        for (const struct gang_pods *pods = cache_index(cycle->cache)->by_key; pods;
             pods = pods->hh.next)
            look_at(cycle, pods, &late, walk_at);
    } else {
        if (news)
            *walk_at = MIN(*walk_at, cycle->timers.now.monotonic + RESYNC_EVERY);
        for (const struct gang_record *record = cycle->records; record; record = record->hh.next)
            if (record->life.is_late_to_start)
                look_at(cycle, cache_pods(cycle->cache, record->key), &late, walk_at);
    }
    waits_until(&cycle->timers, *walk_at);
    return late;
}

/* NULL unless it is late. While a member is missing, an init container may fail for its sake. */
static const struct pod *late_culprit(struct cycle *cycle, const struct gang_cycle *entry)
{
    const struct pod *culprit = entry->bound ? start_culprit(entry->gang) : NULL;
    if (!culprit || entry->life.phase == PHASE_STOPPING ||
        (culprit->not_started->state < START_SILENT && !gang_is_running(entry->gang)))
        return NULL;
    return waits_until_wall(&cycle->timers, late_at(cycle, culprit)) ? NULL : culprit;
}

void starts_report(struct cycle *cycle, struct gang_cycle *entry)
{
    struct arena *arena = cycle->arena;
    struct life *life = &entry->life;
    const struct gang *gang = entry->gang;
    life->is_late_to_start =
        entry->bound &&
        first_late_at(cycle, cache_pods(cycle->cache, entry->key)) <= cycle->timers.now.wall;
    const struct pod *culprit = late_culprit(cycle, entry);
    if (!culprit)
        return;
    struct not_starting report = {arena_strdup(arena, gang->namespace),
                                  arena_strdup(arena, culprit->object.name),
                                  arena_strdup(arena, culprit->node_name),
                                  arena_strdup(arena, culprit->not_started->reason), 0};
    EACH (member, gang)
        report.gpus += member->bound ? cache_gpus(cycle->cache, &member->demand) : 0;
    struct actions *actions = cycle->outbox.actions;
    *ARENA_PUSH(arena, actions->not_startings, actions->not_starting_count) = report;

    /* By its state, as a kubelet goes back and forth between ErrImagePull and its back-off. */
    uint64_t told =
        hash_number(hash_text(HASH_START, culprit->object.uid), culprit->not_started->state);
    if (life->told_of_start == told)
        return;
    life->told_of_start = told;
    const char *message =
        arena_printf(arena, "gang %s: %s", gang->name, start_describe(arena, culprit));
    outbox_event(&cycle->outbox, pod_reference(culprit), true, "GangNotStarting", message);
    if (gang->workload.kind && gang->workload.name)
        outbox_event(&cycle->outbox, owner_reference(gang->namespace, &gang->workload), true,
                     "GangNotStarting", message);
}

/* A gang whose start has run out of time. */
struct overdue {
    const struct gang *gang;
    const struct pod *culprit;
    struct pods pods;  /* it, and those that are stuck in the same way */
    bool others_began; /* they have started or got further, so the fault may be the node's */
    bool is_retry;     /* of a stop that has not shown, so it is counted already */
    struct stop_order memory;
};

/* Silence may be a slow pull, which would never end if each try were cut off as early. */
static int64_t time_allowed(const struct cycle *cycle, const struct overdue *overdue)
{
    int tries = overdue->memory.replacements + overdue->memory.yields - overdue->is_retry;
    return overdue->culprit->not_started->state == START_SILENT
               ? backoff_delay(MAX(cycle->policy->start_timeout, SHORTEST_BINDING_LIMIT),
                               (unsigned)MAX(tries, 0), MOST_SILENCE_DOUBLINGS)
               : binding_limit(cycle->policy);
}

static bool find_overdue(struct cycle *cycle, const struct gang_cycle *entry,
                         struct overdue *overdue)
{
    const struct gang *gang = entry->gang;
    const struct pod *culprit = late_culprit(cycle, entry);
    if (!culprit || entry->life.phase == PHASE_BINDING)
        return false;
    *overdue = (struct overdue){gang, culprit, .memory = failed_starts_of(cycle, gang)};
    overdue->is_retry = text_equal(overdue->memory.sake, culprit->object.uid);
    int64_t allowed = time_allowed(cycle, overdue);
    int64_t since = start_waits_since(culprit);
    if (waits_until_wall(&cycle->timers, since + allowed) ||
        (overdue->is_retry &&
         waits_until_wall(&cycle->timers, overdue->memory.at + STOP_SHOWS_WITHIN)) ||
        !may_restart(cycle, gang))
        return false;
    if (culprit == gang->master)
        return true;
    enum start_state state = culprit->not_started->state;
    EACH (member, gang) {
        const struct pod_start *start = member->pod->not_started;
        if (!member->bound)
            continue;
        overdue->others_began |= !start || start->state < MIN(state, START_SILENT);
        if (start && start->state == state && start_waits_since(member->pod) <= since + allowed / 2)
            *LIST_PUSH(cycle->arena, &overdue->pods) = member->pod;
    }
    bool on_one_node = true;
    EACH (member, gang)
        on_one_node &= !member->bound || text_equal(member->pod->node_name, culprit->node_name);
    for (size_t i = 0; (overdue->others_began || on_one_node) && i < overdue->pods.count; i++)
        failed_starts_avoid(cycle->arena, &overdue->memory, overdue->pods.items[i]->node_name);
    return true;
}

/* `count` is one of its memory's. */
static void note_try(struct cycle *cycle, struct overdue *overdue, int *count)
{
    *count += !overdue->is_retry || !*count;
    overdue->memory.sake = overdue->culprit->object.uid;
    overdue->memory.at = cycle->timers.now.wall;
    stops_remember(cycle, overdue->memory);
    wake_in(&cycle->timers, STOP_SHOWS_WITHIN);
}

/* Whether the successors of these pods would have nodes, while the other members stay. */
static bool successors_fit(struct cycle *cycle, const struct gang *gang, const struct pods *pods)
{
    struct arena arena = {0};
    struct snapshot *view = snapshot_fork(cycle_snapshot(cycle), &arena);
    struct gang *trial = gang_copy(&arena, gang);
    trial->member_count = 0;
    size_t next = 0;
    for (size_t i = 0; i < gang->member_count; i++) {
        struct member member = gang->members[i];
        if (!member.node)
            continue;
        if (member.bound && next < pods->count && member.pod == pods->items[next]) {
            if (topology_leaf(view->topology, member.node))
                snapshot_set_gone(view, member.node->position, member.pod, &member.demand, true);
            member.node = NULL;
            member.bound = false;
            next++;
        }
        trial->members[trial->member_count++] = member;
    }
    struct place_request request =
        decision_request(&(struct decision){trial, .run_time = gang_run_time(cycle->cache, gang)},
                         cycle->timers.now.wall);
    bool fit = place_gang(view, &request).nodes != NULL;
    arena_free(&arena);
    return fit;
}

static bool runs_without(struct cycle *cycle, const struct overdue *overdue)
{
    return overdue->pods.count &&
           gang_runs_on_without(cycle->arena, cycle->reservations, overdue->gang,
                                overdue->pods.items, overdue->pods.count);
}

/* Only those members go if their workload counts nothing for that. Else all are requeued. */
static bool replace(struct cycle *cycle, struct overdue *overdue)
{
    struct stop_order *memory = &overdue->memory;
    if (!overdue->others_began || (memory->replacements - overdue->is_retry >= MOST_REPLACEMENTS &&
                                   waits_until_wall(&cycle->timers, memory->at + MOVE_COOL_DOWN)))
        return false;
    struct gang *gang = gang_copy(cycle->arena, overdue->gang);
    gang->avoided = memory->avoided;
    gang->avoids_firmly = true;
    bool is_harmless = true;
    for (size_t i = 0; i < overdue->pods.count; i++)
        is_harmless &= may_evict_a_part(cycle->cache, overdue->pods.items[i], INT64_MAX);
    if (is_harmless && successors_fit(cycle, gang, &overdue->pods)) {
        send_eviction(cycle, gang, arena_printf(cycle->arena, "%s/%s", gang->namespace, gang->name),
                      CAUSE_REPLACEMENT, &overdue->pods);
    } else {
        if (runs_without(cycle, overdue))
            return false;
        struct move move = move_of(cycle_snapshot(cycle), gang, cycle->timers.now.wall);
        if (!move.placement.nodes)
            return false;
        order_move(cycle, move, CAUSE_START);
    }
    note_try(cycle, overdue, &memory->replacements);
    return true;
}

/* A successor has no other node in its gang's level, and failed_starts.c has found room for all. */
static bool move_off_a_node(struct cycle *cycle, const struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    if (!gang->avoids_firmly || !entry->bound || entry->life.phase == PHASE_STOPPING ||
        !entry->decision || entry->decision->cause != WAIT_ROOM || entry->decision->claim.freed ||
        gang_has_minimum(gang) || !may_restart(cycle, gang))
        return false;
    struct move move = move_of(cycle_snapshot(cycle), gang, cycle->timers.now.wall);
    return move.placement.nodes && order_move(cycle, move, CAUSE_START);
}

struct requests {
    struct place_request *items;
    size_t count;
};

static struct requests work_that_waits(struct cycle *cycle, const struct queue_result *queue)
{
    struct requests requests = {0};
    int64_t now = cycle->timers.now.wall;
    for (size_t i = 0; i < queue->count && requests.count < WAITING_TO_TRY; i++) {
        const struct decision *decision = &queue->decisions[i];
        if (decision->cause == WAIT_ROOM && !decision->claim.freed && decision->waiting.part &&
            !start_culprit(decision->gang)) {
            struct place_request *request = LIST_PUSH(cycle->arena, &requests);
            *request = decision_request(decision, now);
            request->gang = decision->waiting.part;
        }
    }
    size_t most = requests.count + WAITING_TO_TRY;
    for (const struct lone_pod *entry = cycle->lone_pods->pending; entry && requests.count < most;
         entry = entry->hh.next) {
        const struct pod *pod = entry->pod;
        struct gang *gang =
            pod->unschedulable ? cache_gang_of_one(cycle->cache, cycle->arena, pod, pod->object.key)
                               : NULL;
        if (gang && !gang->not_ready_reason)
            *LIST_PUSH(cycle->arena, &requests) =
                decision_request(&(struct decision){.gang = gang}, now);
    }
    return requests;
}

static void set_gone(struct snapshot *view, const struct gang *gang, bool gone)
{
    EACH (member, gang)
        if (member->bound && topology_leaf(view->topology, member->node))
            snapshot_set_gone(view, member->node->position, member->pod, &member->demand, gone);
    const struct pod *master = gang->master;
    const struct node_info *node = is_suspended_with_its_gang(view->cache, master)
                                       ? cache_node(view->cache, master->node_name)
                                       : NULL;
    if (node && topology_leaf(view->topology, node)) {
        struct resources demand = cache_demand(view->cache, view->arena, master);
        snapshot_set_gone(view, node->position, master, &demand, gone);
    }
    snapshot_forget_signatures(view);
}

/* Stops as few of these gangs as let the first work start that any of them keep waiting. */
static bool yield(struct cycle *cycle, const struct queue_result *queue, struct overdue *all,
                  size_t count)
{
    struct requests requests = work_that_waits(cycle, queue);
    bool any = false;
    for (size_t at = 0; at < requests.count && !any; at++) {
        const struct place_request *request = &requests.items[at];
        struct arena arena = {0};
        struct snapshot *view = snapshot_fork(cycle_snapshot(cycle), &arena);
        snapshot_remove_leaving(view, true);
        for (size_t i = 0; i < count; i++)
            set_gone(view, all[i].gang, true);
        bool fits = place_gang(view, request).nodes != NULL;
        for (size_t i = 0; fits && i < count; i++) {
            set_gone(view, all[i].gang, false);
            if (place_gang(view, request).nodes)
                continue;
            set_gone(view, all[i].gang, true);
            any = order_move(cycle, (struct move){.gang = all[i].gang}, CAUSE_NOT_STARTING);
            note_try(cycle, &all[i], &all[i].memory.yields);
        }
        arena_free(&arena);
    }
    return any;
}

bool starts_repair(struct cycle *cycle, const struct queue_result *queue)
{
    struct overdue *stuck = NULL;
    size_t count = 0;
    for (size_t i = 0; i < cycle->gang_count; i++) {
        struct overdue overdue;
        if (move_off_a_node(cycle, &cycle->gangs[i]))
            return true;
        if (!find_overdue(cycle, &cycle->gangs[i], &overdue))
            continue;
        if (replace(cycle, &overdue)) {
            wake_in(&cycle->timers, LOOK_FOR_MOVES_EVERY);
            return true;
        }
        if (!runs_without(cycle, &overdue))
            *ARENA_PUSH(cycle->arena, stuck, count) = overdue;
    }
    return count && yield(cycle, queue, stuck, count);
}
