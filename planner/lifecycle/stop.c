/*
 * An order to stop work is stored before it is sent. So its pods count as leaving while their
 * controller is slow, any leader finishes a gang that is half gone, and a move keeps its room.
 */
#include "planner/ledger/codec.h"
#include "planner/lifecycle/starts.h"
#include "planner/victims/surplus.h"

/* What is left of the work on its nodes. */
struct remains {
    struct pods running;
    bool has_begun;
    bool is_spared;
    int64_t leaves_at; /* the last of those that are terminating and not overdue, or 0 */
};

static void add_remains(struct cycle *cycle, struct remains *remains, const struct pod *pod)
{
    if (!pod->node_name || pod->finished)
        return;
    const struct workload *workload = pod_workload(cycle->cache, pod);
    remains->has_begun |= pod->object.deleting || (workload && workload->suspension.suspended);
    if (!pod->object.deleting) {
        *LIST_PUSH(cycle->arena, &remains->running) = pod;
        remains->is_spared |= pod_is_spared(cycle->cache, &cycle->spared, pod);
    } else if (waits_until_wall(&cycle->timers, pod->terminates_at + OVERDUE_AFTER)) {
        remains->leaves_at = MAX(remains->leaves_at, pod->terminates_at);
    }
}

static struct remains remains_of(struct cycle *cycle, const struct stop_order *order)
{
    struct remains remains = {0};
    const char *key = order->room.gang;
    const char *slash = order->pod ? strchr(key, '/') : NULL;
    const struct pod *lone =
        slash
            ? (const struct pod *)store_get(cache_store(cycle->cache), &pod_kind,
                                            arena_strndup(cycle->arena, key, (size_t)(slash - key)),
                                            slash + 1)
            : NULL;
    if (lone && text_equal(lone->object.uid, order->pod))
        add_remains(cycle, &remains, lone);
    const struct gang_pods *pods = cache_pods(cycle->cache, order->pod ? NULL : key);
    for (size_t i = 0; i < pods->count; i++)
        if (cache_is_member(cycle->cache, cycle->arena, pods->items[i].pod))
            add_remains(cycle, &remains, pods->items[i].pod);
    remains.has_begun |= (int)remains.running.count < order->running;
    return remains;
}

/* One that does not fit in the ledger keeps no room, or is not kept at all. */
static struct open_stop *keep_order(struct cycle *cycle, struct stop_order order)
{
    if (cycle->stop_bytes + stop_text_size(&order) > LEDGER_BYTES_FOR_STOPS)
        order.room.assignment_count = 0;
    size_t bytes = cycle->stop_bytes + stop_text_size(&order);
    if (bytes > LEDGER_BYTES_FOR_STOPS)
        return NULL;
    cycle->stop_bytes = bytes;
    struct open_stop *stop = ARENA_PUSH(cycle->arena, cycle->stops, cycle->stop_count);
    *stop = (struct open_stop){.order = order, .first_row = cycle->reservations->all.count};
    stop_reserve(cycle->reservations, cache_cluster(cycle->cache), &order);
    stop->row_count = cycle->reservations->all.count - stop->first_row;
    return stop;
}

void stops_keep(struct cycle *cycle, struct stop_order order)
{
    keep_order(cycle, order);
}

/* Its gang waits on, and no longer for this work: a budget has protected another victim, say. */
static bool is_abandoned(const struct cycle *cycle, const struct stop_order *order)
{
    const struct gang_claim *claim = ledger_claim(cycle->ledger, order->sake);
    return !text_equal(order->sake, order->room.gang) && cycle_gang(cycle, order->sake) &&
           !ledger_plan(cycle->ledger, order->sake) && !(claim && claim->freed);
}

/*
 * An order that has been carried out is kept for a while, so that the same work is not stopped
 * again. That is only a preference, unless it was a move, and so gives way in a full ledger.
 */
static bool is_remembered(const struct cycle *cycle, const struct stop_order *order)
{
    if (text_equal(order->cause, CAUSE_FAILED_START))
        return cycle->stop_bytes < LEDGER_BYTES_FOR_STOPS / 4 &&
               (cycle->timers.now.wall < order->at + FAILED_START_REMEMBERED_FOR ||
                (has_failed_to_start(order) && cache_pods(cycle->cache, order->room.gang)->count));
    if (text_equal(order->cause, CAUSE_STAGES))
        return stages_order_stands(cycle, order);
    return cycle->timers.now.wall < order->at + MOVE_COOL_DOWN &&
           (cause_is_a_move(order->cause) || (text_equal(order->cause, CAUSE_PREEMPTION) &&
                                              cycle->stop_bytes < LEDGER_BYTES_FOR_STOPS / 4));
}

void stops_remember(struct cycle *cycle, struct stop_order order)
{
    for (size_t i = 0; i < cycle->stop_count; i++) {
        struct stop_order *old = &cycle->stops[i].order;
        if (!text_equal(old->cause, order.cause) || !text_equal(old->workload, order.workload))
            continue;
        size_t bytes = cycle->stop_bytes + stop_text_size(&order) - stop_text_size(old);
        if (bytes <= LEDGER_BYTES_FOR_STOPS) {
            cycle->stop_bytes = bytes;
            *old = order;
        }
        return;
    }
    if (is_remembered(cycle, &order))
        keep_order(cycle, order);
}

/* Gives whether the order stands. */
static bool follow_running(struct cycle *cycle, struct stop_order *order,
                           const struct remains *remains, bool repeat)
{
    bool is_new = waits_until_wall(&cycle->timers, order->at + STOP_SHOWS_WITHIN);
    if (remains->is_spared || (!remains->has_begun && !is_new) ||
        (is_abandoned(cycle, order) && !(remains->has_begun && cause_is_a_move(order->cause))))
        return false;
    const struct pods *running = &remains->running;
    if (!waits_until_wall(&cycle->timers, order->until)) {
        /* Its controller does not stop it, so for a while other victims are chosen. */
        for (size_t i = 0; i < running->count; i++)
            *LIST_PUSH(cycle->arena, &cycle->spared) = running->items[i]->object.uid;
        return waits_until_wall(&cycle->timers, order->until + PROTECTED_FOR);
    }
    for (size_t i = 0; i < running->count; i++)
        reservations_expect_to_leave(cycle->reservations, running->items[i]);
    struct gang_cycle *entry = order->pod ? NULL : cycle_gang(cycle, order->room.gang);
    if (entry)
        gang_wait(entry, WAIT_STOPPING, "is being stopped");
    cycle->has_new_stop |= !remains->has_begun;
    if (!is_new && repeat)
        send_eviction(cycle, NULL, order->sake, order->cause, running);
    return true;
}

static bool room_is_ready(const struct cycle *cycle, const struct open_stop *stop)
{
    const struct reservations *table = cycle->reservations;
    for (size_t row = stop->first_row; row < stop->first_row + stop->row_count; row++) {
        const struct node_info *node = table->all.items[row]->node;
        const struct reservation *claim = claim_on(table, node);
        if (claim && claim->kind == RESERVED_BY_PREEMPTION)
            return false;
        for (size_t i = 0; i < node->pod_count; i++)
            if (pod_leaves_at(table, node->pods[i]) != NEVER)
                return false;
    }
    return true;
}

/* A RayJob's gang has a new key each time, so the workload says which gang has come back. */
static void find_mover(struct cycle *cycle, struct open_stop *stop, bool has_left)
{
    for (struct gang_cycle *entry = cycle->gangs; entry && entry < cycle->gangs + cycle->gang_count;
         entry++) {
        const struct gang *gang = entry->gang;
        if (gang->lone || entry->bound ||
            !same_but_for_revision(work_identity(cycle->cache, gang->members->pod, gang->key),
                                   stop->order.workload))
            continue;
        stop->mover = entry;
        entry->entering.moved = stop->order.workload;
        stop->is_ready = has_left && room_is_ready(cycle, stop);
        if (!stop->is_ready && cause_is_a_move(stop->order.cause))
            gang_wait(entry, WAIT_STOPPING, "waits for moved work to leave its nodes");
        return;
    }
}

void stops_open(struct cycle *cycle, bool repeat)
{
    struct reservations *table = cycle->reservations;
    for (size_t i = 0; i < table->yielding.count; i++)
        if (table->yielding.items[i]->kind == RESERVED_BY_MOVE)
            reservation_lift(table, table->yielding.items[i], true);

    for (size_t i = 0; i < cycle->ledger->stop_count; i++) {
        struct stop_order order = cycle->ledger->stops[i];
        struct remains remains = {0};
        if (order.running || order.room.assignment_count)
            remains = remains_of(cycle, &order);
        if (remains.leaves_at)
            order.until = MAX(order.until, remains.leaves_at + stop_limit(cycle->policy));
        order.running = remains.running.count ? order.running : 0;
        if (order.running ? !follow_running(cycle, &order, &remains, repeat)
                          : !order.room.assignment_count && !is_remembered(cycle, &order))
            continue;

        /* A lone pod's successor goes to the scheduler, and never comes to the queue. */
        bool has_left = !order.running && !remains.leaves_at;
        if (order.room.assignment_count &&
            ((order.pod ? has_left : !order.running && remains.running.count) ||
             !waits_until_wall(&cycle->timers, order.until)))
            order.room.assignment_count = 0;
        struct open_stop *stop = keep_order(cycle, order);
        if (stop && stop->row_count && !order.pod)
            find_mover(cycle, stop, has_left);
    }
}

static struct plan room_of(struct arena *arena, const char *key, const struct move *move)
{
    struct plan room = {.gang = key, .priority = move ? move->gang->priority : 0};
    for (size_t i = 0; move && move->placement.nodes && i < move->anew->member_count; i++)
        *ARENA_PUSH(arena, room.assignments, room.assignment_count) =
            (struct assignment){.node = move->placement.nodes[i]->name,
                                .rank = -1,
                                .demand = move->anew->members[i].demand};
    plan_sort(&room);
    return room;
}

static const struct move *move_with(const struct victim_choice *choice, const struct pod *pod)
{
    EACH (move, choice)
        EACH (member, move->gang)
            if (member->pod == pod)
                return move;
    return NULL;
}

/* One gang's pods, or a lone pod. */
static void order_stop(struct cycle *cycle, const char *sake, const char *cause,
                       const struct victim_choice *choice, const char *key, const struct pods *pods)
{
    struct arena *arena = cycle->arena;
    const struct pod *pod = pods->items[0];
    const struct move *move = choice->move_count ? move_with(choice, pod) : NULL;
    int64_t now = cycle->timers.now.wall;
    struct stop_order order = {.room = room_of(arena, key ? key : pod->object.key, move),
                               .pod = key ? NULL : pod->object.uid,
                               .workload = work_identity(cycle->cache, pod, key),
                               .cause = cause,
                               .sake = sake,
                               .at = now,
                               .running = (int)pods->count,
                               .until = now + stop_limit(cycle->policy)};
    if (cycle->policy->shadow) {
        order.running = 0;
        order.room.assignment_count = 0;
    }
    /* One eviction takes a lone pod whole, and only one with a controller has a successor. */
    if (!key && !move)
        order.running = 0;
    if (key || move || (pod->controller.uid && is_remembered(cycle, &order)))
        keep_order(cycle, order);
    struct gang_cycle *entry = cycle_gang(cycle, key);
    /* Its surplus may have gone to one gang in this step, and its minimum to another. */
    if (entry && entry->life.phase != PHASE_STOPPING) {
        life_advance(&entry->life, PHASE_STOPPING);
        plan_withdraw(cycle, entry);
        reservations_lift_all(cycle->reservations, key, true);
    }
}

void stops_add(struct cycle *cycle, const struct gang *gang, const char *cause,
               const struct victim_choice *choice)
{
    struct arena *arena = cycle->arena;
    struct actions *actions = cycle->outbox.actions;
    struct pods all = {choice->victims, choice->victim_count};

    /* A surplus gets no order, which would finish the rest of its gang. */
    const char *key = NULL;
    for (struct pods work = {all.items, 0}; next_work(cycle->cache, arena, &all, &work, &key);)
        if (!gang_runs_on_without(arena, cycle->reservations,
                                  key ? cache_gang(cycle->cache, arena, key) : NULL, work.items,
                                  work.count))
            order_stop(cycle, gang->key, cause, choice, key, &work);
    for (size_t i = 0; cycle->policy->shadow && i < choice->move_count; i++) {
        const struct gang *moved = choice->moves[i].gang;
        *ARENA_PUSH(arena, actions->placed, actions->placed_count) =
            (struct placed){.gang = arena_printf(arena, "%s/%s", moved->namespace, moved->name),
                            .message = arena_printf(arena, "%s %s would be stopped %s",
                                                    moved->lone ? "pod" : "gang", moved->name,
                                                    stop_purpose(arena, gang, cause)),
                            .shadow = true};
    }
    wake_in(&cycle->timers, LOOK_FOR_MOVES_EVERY);
    if (cycle->policy->shadow)
        return;
    send_eviction(cycle, gang, arena_printf(arena, "%s/%s", gang->namespace, gang->name), cause,
                  &all);
    cycle->has_new_stop = true;
}

/* A move's room ends with its gang's turn, or when a higher priority takes any of it. */
static bool room_is_spent(const struct cycle *cycle, const struct open_stop *stop)
{
    for (size_t row = stop->first_row; row < stop->first_row + stop->row_count; row++)
        if (cycle->reservations->all.items[row]->lifted)
            return true;
    const struct gang_cycle *mover = stop->mover;
    return mover && (members_with_nodes(mover->gang) ||
                     (stop->is_ready && mover->decision && mover->decision->cause >= WAIT_LEDGER));
}

void stops_close(struct cycle *cycle, struct ledger *next)
{
    struct arena *arena = cycle->arena;
    EACH (stop, cycle) {
        struct stop_order order = stop->order;
        if (room_is_spent(cycle, stop)) {
            order.room.assignment_count = 0;
            for (size_t row = stop->first_row; row < stop->first_row + stop->row_count; row++)
                reservation_lift(cycle->reservations, cycle->reservations->all.items[row], true);
        }
        order.room = plan_copy(arena, &order.room);
        order.pod = arena_strdup(arena, order.pod);
        order.workload = arena_strdup(arena, order.workload);
        order.cause = arena_strdup(arena, order.cause);
        order.sake = arena_strdup(arena, order.sake);
        order.avoided = strings_copy(arena, &order.avoided);
        *ARENA_PUSH(arena, next->stops, next->stop_count) = order;
    }
}
