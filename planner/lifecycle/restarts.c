/*
 * A workload that restarts or rolls out loses all its members, and the new ones may be another
 * gang. So their room is kept as for a move: by an order, and for the workload. So is that of a
 * gang which must follow another into its domain.
 */
#include "cluster/fields/well_known.h"
#include "cluster/objects/workload_form.h"
#include "planner/lifecycle/cycle.h"

#define UNWATCHED "controller" /* in place of the kind, name and UID of what makes the pods */

static bool makes_pods(const struct workload *workload)
{
    return workload && workload_size(workload) && !workload->stopped &&
           !workload->object.deleting && !workload->suspension.suspended;
}

static bool is_scaled_away(const struct workload *workload, const struct pod *pod)
{
    int64_t group = 0;
    return text_to_int(pod_setting(pod, KEY_LWS_GROUP_INDEX), workload->copies, INT64_MAX, &group);
}

static bool is_watched(const struct planner_cache *cache, const struct owner *controller)
{
    struct kinds kinds = cache_kinds(cache);
    for (size_t i = 0; i < kinds.count; i++)
        if (owner_is(controller, kinds.items[i]))
            return true;
    return false;
}

/*
 * Where the controller is not watched, as a ReplicaSet or most operators' own kinds, only its next
 * pods tell a rollout from a deletion.
 */
static const char *maker_of(struct arena *arena, const struct planner_cache *cache,
                            const struct pod *pod)
{
    const struct workload *own = pod_own_workload(cache, pod);
    if (makes_pods(own) && !is_scaled_away(own, pod))
        return arena_printf(arena, "%s %s %s", own->object.kind->name, own->object.key,
                            own->object.uid);
    return !own && pod->controller.kind && !is_watched(cache, &pod->controller) ? UNWATCHED : NULL;
}

static bool is_unwatched(const struct stop_order *order)
{
    return text_equal(order->sake, UNWATCHED);
}

void restart_note(struct gang_record *record, const struct planner_cache *cache,
                  const struct pod *pod)
{
    struct arena *arena = &record->departure_memory;
    const char *maker = record->restart.cause ? NULL : maker_of(arena, cache, pod);
    if (maker)
        record->restart = (struct stop_order){
            .room = {.gang = record->key, .priority = pod->priority},
            .workload = arena_strdup(arena, work_identity(cache, pod, record->key)),
            .cause = CAUSE_RESTART,
            .sake = maker};
}

static bool is_coming_back(const struct cycle *cycle, const struct stop_order *order)
{
    char *uid = arena_strdup(cycle->arena, order->sake);
    const char *kind = strsep(&uid, " ");
    const char *namespace = strsep(&uid, "/");
    const char *name = strsep(&uid, " ");
    struct kinds kinds = cache_kinds(cycle->cache);
    for (size_t i = 0; uid && i < kinds.count; i++) {
        if (kinds.items[i]->read != workload_read || !text_equal(kinds.items[i]->name, kind))
            continue;
        const struct object *maker =
            store_get(cache_store(cycle->cache), kinds.items[i], namespace, name);
        if (makes_pods((const struct workload *)maker) && text_equal(maker->uid, uid))
            return true;
    }
    return is_unwatched(order);
}

static int64_t unwatched_until(const struct cycle *cycle, const struct stop_order *order)
{
    const struct gang_pods *pods = cache_pods(cycle->cache, order->room.gang);
    for (size_t i = 0; i < pods->count; i++)
        if (!pods->items[i].pod->finished)
            return MAX(order->until, order->at + cycle->policy->hold_limit);
    return MIN(order->until, cycle->timers.now.wall + NEXT_REPLICAS_COME_WITHIN);
}

static void add_room(struct arena *arena, struct plan *room, const struct assignment *left)
{
    *ARENA_PUSH(arena, room->assignments, room->assignment_count) =
        (struct assignment){.node = left->node, .rank = -1, .demand = left->demand};
}

/* Not so work that topogate has stopped, whose room is for another. */
static bool has_left_by_itself(const struct cycle *cycle, const struct gang_record *record)
{
    for (size_t i = 0; i < cycle->ledger->stop_count; i++) {
        const struct stop_order *order = &cycle->ledger->stops[i];
        if (text_equal(order->room.gang, record->key) &&
            (order->running || order->room.assignment_count))
            return false;
    }
    return !cache_gang_runs(cycle->cache, record->key);
}

static struct stop_order order_for(const struct cycle *cycle, const struct gang_record *record)
{
    struct stop_order order = record->restart;
    const struct plan *plan = ledger_plan(cycle->ledger, record->key);
    /* A lost member's successor may have its room already, and be deleted with the rest. */
    for (size_t i = 0; plan && i < plan->assignment_count; i++)
        add_room(cycle->arena, &order.room, &plan->assignments[i]);
    for (size_t i = 0; i < record->departures.assignment_count; i++)
        if (!plan || !plan_assignment(plan, record->departures.assignments[i].pod))
            add_room(cycle->arena, &order.room, &record->departures.assignments[i]);
    plan_sort(&order.room);
    order.at = cycle->timers.now.wall;
    order.until = order.at + cycle->policy->hold_limit;
    return order;
}

void peers_keep_room(struct cycle *cycle, const struct decision *decision)
{
    bool is_taken = false; /* by a higher priority, later in the queue */
    for (size_t i = 0; i < decision->peer_rows.count; i++) {
        is_taken |= decision->peer_rows.items[i]->lifted;
        reservation_lift(cycle->reservations, decision->peer_rows.items[i], true);
    }
    for (size_t i = 0; !is_taken && i < decision->peer_order_count; i++)
        stops_keep(cycle, decision->peer_orders[i]);
}

static bool is_awaited(const struct cycle *cycle, const struct stop_order *order)
{
    if (text_equal(order->cause, CAUSE_PEER))
        return cache_pods(cycle->cache, order->room.gang)->count > 0;
    return !text_equal(order->cause, CAUSE_RESTART) || is_coming_back(cycle, order);
}

const struct ledger *restarts_review(const struct cycle *cycle)
{
    struct ledger *ledger = ARENA_COPY(cycle->arena, cycle->ledger, 1);
    ledger->stops = NULL;
    ledger->stop_count = 0;
    for (size_t i = 0; i < cycle->ledger->stop_count; i++) {
        const struct stop_order *order = &cycle->ledger->stops[i];
        if (is_awaited(cycle, order))
            *ARENA_PUSH(cycle->arena, ledger->stops, ledger->stop_count) = *order;
    }
    for (const struct gang_record *record = cycle->records; record; record = record->hh.next)
        if (record->restart.cause && cycle->policy->hold_limit &&
            has_left_by_itself(cycle, record) && is_coming_back(cycle, &record->restart))
            *ARENA_PUSH(cycle->arena, ledger->stops, ledger->stop_count) = order_for(cycle, record);
    for (size_t i = 0; i < ledger->stop_count; i++)
        if (is_unwatched(&ledger->stops[i]))
            ledger->stops[i].until = unwatched_until(cycle, &ledger->stops[i]);
    return ledger;
}
