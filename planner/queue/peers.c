/*
 * Gangs that must share a domain: by required affinity to each other, as in a DisaggregatedSet's
 * slice, or as one Grove replica. The first to be bound fixes the domain for all.
 */
#include "cluster/fields/well_known.h"
#include "planner/gang/joint.h"
#include "planner/queue/turn.h"
#include "planner/victims/work.h"

struct joint {
    struct gang *gang;
    struct peers peers;
    struct reservation_list yielded;
};

struct search {
    const struct turn *turn;
    const struct pod *pod;
    const char *label;   /* of a Grove replica; else NULL */
    const char *running; /* the key of a peer that runs, or NULL */
    struct tie {
        const char *key;
        const char *role; /* in its slice, or NULL */
    } * waiting;
    size_t waiting_count;
    struct peers peers;
    struct strings roles; /* of a slice, that have a gang which runs or is among those needed */
};

/* One of its pods that is tied to ours, and a running one if there is any; or NULL. */
static const struct indexed_pod *tied_pod(const struct search *search, const struct gang_pods *pods)
{
    const struct indexed_pod *found = NULL;
    for (const struct indexed_pod *at = pods->items; at < pods->items + pods->count; at++) {
        const struct pod *pod = at->pod;
        if (!text_equal(pod->object.namespace, search->pod->object.namespace) ||
            !(search->label ? text_equal(grove_base_gang(pod), grove_base_gang(search->pod))
                            : pod_is_attracted(search->pod, pod)))
            return found;
        if (pod_is_running(pod) && !indexed_is_cpu_only(at) && at->node->object)
            return at;
        if (!pod->node_name && !pod->finished && !pod->object.deleting &&
            (search->label || pod_is_attracted(pod, search->pod)))
            found = at;
    }
    return found;
}

static bool has_plan(const struct queue *queue, const char *key)
{
    for (const struct reservation *at = reservations_of(queue->snapshot->reservations, key); at;
         at = at->next_of_owner)
        if (!at->lifted && at->kind == RESERVED_BY_PLAN)
            return true;
    return false;
}

/* Its members may yet be bound by a plan that is withdrawn, and would then fix the domain. */
static bool awaits_bindings(const struct queue *queue, const char *key)
{
    for (size_t i = 0; i < queue->input->count; i++)
        if (queue->input->decisions[i].awaits_bindings &&
            text_equal(queue->input->decisions[i].gang->key, key))
            return true;
    return false;
}

/* Then it has claimed, or preempted, for both. */
static bool has_had_its_turn(const struct turn *turn, const char *key)
{
    for (const struct decision *at = turn->queue->input->decisions; at < turn->decision; at++)
        if (at->cause >= WAIT_SETTLE && text_equal(at->gang->key, key))
            return true;
    return false;
}

/* Then it goes on deciding for both, as the freed nodes would be lost with its claim. */
static bool has_stopped_work(const struct queue *queue, const char *key)
{
    const struct gang_claim *claim = ledger_claim(queue->input->ledger, key);
    return claim && claim->freed;
}

struct attraction {
    const struct pod *pod;
    size_t count;
};

static void count_if_attracting(void *context, const struct pod *other)
{
    struct attraction *attraction = context;
    attraction->count += !other->finished && pod_is_attracted(attraction->pod, other);
}

/* Most affinity selects the gang's own pods alone, which saves a look at every other gang. */
static bool is_attracted_to_others(const struct planner_cache *cache, const struct gang *gang)
{
    struct attraction all = {.pod = gang->members->pod};
    struct attraction own = all;
    cluster_pods_selected(cache_cluster(cache), &all.pod->constraints->affinity.items->pods,
                          count_if_attracting, &all);
    const struct gang_pods *pods = cache_pods(cache, gang->key);
    for (size_t i = 0; i < pods->count; i++)
        count_if_attracting(&own, pods->items[i].pod);
    return all.count > own.count;
}

static void find_ties(struct search *search)
{
    struct snapshot *snapshot = search->turn->queue->snapshot;
    for (const struct gang_pods *pods = cache_index(snapshot->cache)->by_key; pods;
         pods = pods->hh.next) {
        const struct indexed_pod *tied = tied_pod(search, pods);
        if (!tied || text_equal(pods->key, search->turn->gang->key))
            continue;
        const char *role = pod_setting(tied->pod, KEY_DISAGGREGATED_ROLE);
        if (!tied->pod->node_name) {
            *ARENA_PUSH(snapshot->arena, search->waiting, search->waiting_count) =
                (struct tie){pods->key, role};
        } else {
            search->running = pods->key;
            strings_add_once(snapshot->arena, &search->roles, role);
        }
    }
}

static bool lacks_pods(const struct planner_cache *cache, const struct workload *pod_gang)
{
    int64_t missing = workload_size(pod_gang);
    for (const struct gang_pods *pods = cache_index(cache)->by_key; pods; pods = pods->hh.next)
        if (pods->count && text_equal(pods->items->membership.workload, pod_gang->object.name) &&
            text_equal(pods->items->pod->object.namespace, pod_gang->object.namespace))
            missing -= (int64_t)pods->count;
    return missing > 0;
}

/*
 * Grove makes a replica's PodGangs together and names the scaled ones after the base, but their
 * pods come in any order. Gives the name of one whose pods are still to come, or NULL.
 */
static const char *pod_gang_to_come(const struct search *search)
{
    const struct queue *queue = search->turn->queue;
    const struct planner_cache *cache = queue->snapshot->cache;
    const char *prefix = arena_printf(queue->snapshot->arena, "%s/%s-",
                                      search->pod->object.namespace, grove_base_gang(search->pod));
    STORE_EACH (entry, cache_store(cache), &pod_gang_kind) {
        const struct object *other = store_object(entry);
        int64_t until = other->created + PEERS_COME_WITHIN;
        if (until > queue->now && text_starts_with(other->key, prefix) &&
            lacks_pods(cache, (const struct workload *)other) &&
            waits_until_wall(queue->input->timers, until))
            return other->name;
    }
    return NULL;
}

/* A slice serves nothing without one group of each role. Gives a peer to wait for, or NULL. */
static const char *add_waiting_peers(struct search *search)
{
    const struct turn *turn = search->turn;
    struct arena *arena = turn->queue->snapshot->arena;
    for (size_t i = 0; i < search->waiting_count; i++) {
        const struct tie *tie = &search->waiting[i];
        bool needed = tie->role && strings_add_once(arena, &search->roles, tie->role);
        bool matters = needed || (!search->running && search->peers.count < MOST_ROLES);
        const struct gang *gang =
            matters ? cache_gang(turn->queue->snapshot->cache, arena, tie->key) : NULL;
        if (!gang)
            continue;
        if (has_plan(turn->queue, tie->key) || awaits_bindings(turn->queue, tie->key) ||
            (needed && gang->not_ready_reason) ||
            (tie->role && !has_stopped_work(turn->queue, turn->gang->key) &&
             (has_had_its_turn(turn, tie->key) || has_stopped_work(turn->queue, tie->key))))
            return gang->name;
        if (!gang->not_ready_reason)
            *LIST_PUSH(arena, &search->peers) = (struct peer){gang, .needed = needed};
    }
    return NULL;
}

/* What is kept for the peers, as through a restart, is theirs to be planned in. */
static void yield_kept_room(const struct turn *turn, struct joint *joint)
{
    struct snapshot *snapshot = turn->queue->snapshot;
    const struct reservation_list *rows = &snapshot->reservations->yielding;
    for (size_t i = 0; i < joint->peers.count; i++) {
        const struct gang *peer = joint->peers.items[i].gang;
        if (!joint->peers.items[i].end || members_bound(peer))
            continue;
        const char *workload = work_identity(snapshot->cache, peer->members->pod, peer->key);
        for (size_t at = 0; at < rows->count; at++) {
            struct reservation *row = rows->items[at];
            if (row->lifted || row->kind != RESERVED_BY_MOVE ||
                !same_but_for_revision(row->owner, workload))
                continue;
            reservation_lift(snapshot->reservations, row, true);
            *LIST_PUSH(snapshot->arena, &joint->yielded) = row;
        }
    }
    turn->queue->classes.changes += joint->yielded.count > 0;
}

struct joint *peers_join(struct turn *turn)
{
    const struct gang *gang = turn->gang;
    struct planner_cache *cache = turn->queue->snapshot->cache;
    struct membership_context context = cache_context(cache, turn->queue->snapshot->arena);
    struct search search = {.turn = turn, .pod = gang->members->pod};
    const char *label = search.label = gang->replica_label;
    if (gang->lone || members_with_nodes(gang) ||
        !(label ||
          (pod_is_attracted(search.pod, search.pod) && is_attracted_to_others(cache, gang))))
        return NULL;
    *LIST_PUSH(context.arena, &search.roles) = pod_setting(search.pod, KEY_DISAGGREGATED_ROLE);
    find_ties(&search);
    /* Where it is affinity that ties them, the filters keep it near those that run. */
    const struct gang *running = label ? cache_gang(cache, context.arena, search.running) : NULL;
    if (running)
        *LIST_PUSH(context.arena, &search.peers) = (struct peer){running, .needed = true};
    const char *awaited = label && !running ? pod_gang_to_come(&search) : NULL;
    awaited = awaited ? awaited : add_waiting_peers(&search);
    if (awaited) {
        turn->decision->cause = WAIT_PEER;
        turn->decision->reason = arena_printf(
            context.arena, "waits for gang %s, with which it must share a domain", awaited);
    }
    if (awaited || !search.peers.count)
        return NULL;
    struct joint *joint = ARENA_NEW(context.arena, struct joint, 1);
    joint->peers = search.peers;
    joint->gang = gang_with_peers(&context, cache_cluster(cache), gang, &joint->peers, label);
    turn->request.gang = turn->gang = joint->gang;
    yield_kept_room(turn, joint);
    return joint;
}

/* The room changes hands, from the gang whose turn it is to the peer. */
static void keep_room(const struct turn *turn, struct gang *joint, const struct peer *peer)
{
    struct decision *decision = turn->decision;
    struct snapshot *snapshot = turn->queue->snapshot;
    struct stop_order order = {
        .room = {.gang = peer->gang->key, .priority = peer->gang->priority},
        .workload = work_identity(snapshot->cache, peer->gang->members->pod, peer->gang->key),
        .cause = CAUSE_PEER,
        .sake = decision->gang->key,
        .at = turn->queue->now,
        .until = turn->queue->now + turn->queue->policy->hold_limit};
    for (struct member *member = joint->members + peer->first; member < joint->members + peer->end;
         member++) {
        if (!member->reserved)
            continue;
        *ARENA_PUSH(snapshot->arena, order.room.assignments, order.room.assignment_count) =
            (struct assignment){.node = member->node->name, .rank = -1, .demand = member->demand};
        *LIST_PUSH(snapshot->arena, &decision->peer_rows) = member->reserved;
        member->reserved->priority = peer->gang->priority;
        decision->team->held -= cache_gpus(snapshot->cache, &member->demand);
    }
    plan_sort(&order.room);
    if (order.room.assignment_count && waits_until_wall(turn->queue->input->timers, order.until))
        *ARENA_PUSH(snapshot->arena, decision->peer_orders, decision->peer_order_count) = order;
}

void peers_leave(const struct turn *turn, const struct joint *joint)
{
    struct decision *decision = turn->decision;
    struct snapshot *snapshot = turn->queue->snapshot;
    struct gang *own = decision->gang;
    if (!decision->placed) {
        for (size_t i = 0; i < joint->yielded.count; i++)
            reservation_lift(snapshot->reservations, joint->yielded.items[i], false);
        turn->queue->classes.changes += joint->yielded.count > 0;
        return;
    }
    for (size_t i = 0; i < own->member_count; i++) {
        own->members[i].node = joint->gang->members[i].node;
        own->members[i].reserved = joint->gang->members[i].reserved;
        own->members[i].issued = joint->gang->members[i].issued;
    }
    for (size_t i = 0; i < joint->peers.count; i++)
        keep_room(turn, joint->gang, &joint->peers.items[i]);
    decision->span = decision->ideal = gang_span(snapshot->topology, own);
    if (members_with_nodes(own) == own->member_count) {
        decision->cause = WAIT_NONE;
        decision->reason = NULL;
    }
}
