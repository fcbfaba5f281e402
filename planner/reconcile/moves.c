/*
 * Moves work off faults, to where it is whole again, or out of a waiting gang's way. While the pods
 * leave, the room that all of it is to have is held. A new leader forgets that room, and no more.
 */
#include "base/clock.h"
#include "planner/ledger/codec.h"
#include "planner/queue/consolidate.h"
#include "planner/reconcile/cycle.h"
#include "planner/victims/work.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define LOOK_EVERY SECOND
#define LOOK_AGAIN_AFTER MINUTE
#define BEGINS_WITHIN (5 * SECOND)
#define FIRST_IN_LINE_FOR (2 * SECOND)

/* The room for one party to a move. */
struct hold {
    const char *identity; /* which its next pods have too */
    bool lone;
    struct plan room;
    int64_t released_at; /* when it was let into the queue, or 0 */
    bool over;
};

/* Kept for the cool-down. Its times are by the wall clock, as are those on the workloads. */
struct move_order {
    struct arena arena;
    int64_t at;
    bool begun;
    struct hold *gainer; /* the waiting gang that it is for, or NULL */
    struct hold *movers;
    size_t mover_count;
    struct reference *pods;
    size_t pod_count;
    bool over;
    struct move_order *next;
};

/* A RayJob's gang has a new key each time, and so has a lone pod. */
static const char *identity_of(const struct cycle_state *cycle, const struct gang *gang)
{
    const struct pod *pod = gang->members[0].pod;
    const struct workload *workload = pod_workload(cycle->cache, pod);
    if (workload)
        return workload->object.uid;
    return gang->lone && pod->controller.uid ? pod->controller.uid : gang->key;
}

static void drop_order(struct moves *moves, struct move_order *order)
{
    LL_DELETE(moves->orders, order);
    arena_free(&order->arena);
    free(order);
}

void moves_clear(struct moves *moves)
{
    while (moves->orders)
        drop_order(moves, moves->orders);
    *moves = (struct moves){0};
}

static struct gang_cycle *entry_of(const struct cycle_state *cycle,
                                   const struct gang_cycles *entries, const struct hold *hold)
{
    for (size_t i = 0; i < entries->count; i++) {
        const struct gang *gang = entries->items[i].gang;
        if (text_equal(gang->key, hold->room.gang) ||
            (!hold->lone && !gang->lone && text_equal(identity_of(cycle, gang), hold->identity)))
            return &entries->items[i];
    }
    return NULL;
}

/* The overlay keeps gangs off the room, and a claim keeps lone pods off. */
static void keep_room(struct cycle_state *cycle, const struct hold *hold, bool claims)
{
    struct arena *arena = cycle->arena;
    struct gang_claim claim = {.gang = arena_strdup(arena, hold->room.gang),
                               .priority = hold->room.priority};
    for (size_t i = 0; i < hold->room.assignment_count; i++) {
        const struct assignment *assignment = &hold->room.assignments[i];
        const struct node_info *node = cluster_node(cache_cluster(cycle->cache), assignment->node);
        if (!node || !node->object)
            continue;
        overlay_assume(&cycle->overlay, node, &assignment->demand);
        if (!i || !text_equal(assignment[-1].node, assignment->node))
            *ARENA_PUSH(arena, claim.nodes.items, claim.nodes.count) =
                arena_strdup(arena, node->name);
    }
    struct ledger *next = &cycle->actions->ledger;
    size_t bytes = claim_text_size(&claim);
    size_t kept = 0;
    /* It takes the place of the one that the gang had by waiting. */
    for (size_t i = 0; i < next->claim_count; i++) {
        if (text_equal(next->claims[i].gang, claim.gang))
            continue;
        bytes += claim_text_size(&next->claims[i]);
        next->claims[kept++] = next->claims[i];
    }
    next->claim_count = kept;
    /* Half of what the plans leave, of which the queue's own claims take nothing. */
    if (claims && claim.nodes.count && bytes <= (LEDGER_MAX_BYTES - LEDGER_BYTES_FOR_PLANS) / 2)
        *ARENA_PUSH(arena, next->claims, next->claim_count) = claim;
}

/* Holds the room until `its_turn` has come and the gang is ready, and then lets it choose first. */
static void tend_hold(struct cycle_state *cycle, struct gang_cycle *entry, struct hold *hold,
                      bool its_turn, bool claims)
{
    struct gang *gang = entry ? entry->gang : NULL;
    if (its_turn && !hold->released_at && gang && !entry->bound && !gang->not_ready_reason)
        hold->released_at = cycle->now;
    if (hold->released_at)
        hold->over = hold->over || !gang || entry->bound || ledger_plan(cycle->ledger, gang->key) ||
                     cycle_due(cycle, hold->released_at + FIRST_IN_LINE_FOR);
    if (hold->over)
        return;
    if (hold->released_at) {
        gang->first_in_line = true;
        return;
    }
    keep_room(cycle, hold, claims);
    if (gang && !gang->not_ready_reason)
        gang->not_ready_reason = "waits for moved work to leave its nodes";
}

struct progress {
    size_t left;  /* pods that still hold their node */
    bool begun;   /* some pod has been told to leave */
    bool refused; /* a disruption budget protects one */
    int64_t deadline;
};

static struct progress progress_of(const struct cycle_state *cycle, const struct move_order *order,
                                   const struct strings *protected_pods)
{
    struct progress progress = {.deadline = stop_deadline(cycle, order->at, NULL)};
    for (const struct reference *at = order->pods; at < order->pods + order->pod_count; at++) {
        const struct pod *pod = (const struct pod *)store_get(
            cluster_store(cache_cluster(cycle->cache)), &pod_kind, at->namespace, at->name);
        if (!pod || pod->finished || !text_equal(pod->object.uid, at->uid)) {
            progress.begun = true;
            continue;
        }
        const struct workload *workload = pod_workload(cycle->cache, pod);
        progress.left++;
        progress.begun |= pod->object.deleting || (workload && workload->suspension.gang);
        progress.refused |= strings_contain(protected_pods, at->uid);
        progress.deadline = MAX(progress.deadline, stop_deadline(cycle, order->at, pod));
    }
    return progress;
}

/* False if nothing came of it, so that it counts for nothing. */
static bool tend_order(struct cycle_state *cycle, const struct gang_cycles *entries,
                       struct move_order *order, const struct strings *protected_pods)
{
    struct progress progress = progress_of(cycle, order, protected_pods);
    int64_t offset = cycle->now - cycle->wall;
    order->begun = order->begun || progress.begun;
    if (!order->begun && (progress.refused || cycle_due(cycle, order->at + BEGINS_WITHIN + offset)))
        return false;
    order->over = cycle_due(cycle, progress.deadline + offset);
    if (order->over)
        return true;

    bool movers_turn = !progress.left;
    if (order->gainer) {
        struct gang_cycle *entry = entry_of(cycle, entries, order->gainer);
        order->gainer->over = order->gainer->over || !entry;
        tend_hold(cycle, entry, order->gainer, !progress.left, true);
        movers_turn = movers_turn && order->gainer->over;
    }
    order->over = movers_turn;
    for (struct hold *hold = order->movers; hold < order->movers + order->mover_count; hold++) {
        /* A lone pod's successor goes to the scheduler, and never comes to the queue. */
        hold->over = hold->over || (hold->lone && !progress.left);
        tend_hold(cycle, hold->lone ? NULL : entry_of(cycle, entries, hold), hold, movers_turn,
                  !hold->lone);
        order->over = order->over && hold->over;
    }
    return true;
}

void moves_hold_room(struct cycle_state *cycle, struct moves *moves,
                     const struct gang_cycles *entries, const struct strings *protected_pods)
{
    struct move_order *order = NULL;
    struct move_order *next = NULL;
    LL_FOREACH_SAFE (moves->orders, order, next)
        if (order->over ? cycle->wall >= order->at + MOVE_COOL_DOWN
                        : !tend_order(cycle, entries, order, protected_pods))
            drop_order(moves, order);
}

/* One look for something to move. */
struct look {
    struct cycle_state *cycle;
    struct moves *moves;
    const struct strings *protected_pods;
    struct snapshot *snapshot;
};

/*
 * Pods that are evicted leave no note, so under a new leader those that are young may have moved.
 */
static bool is_cooling_down(const struct look *look, const struct gang *gang)
{
    const struct cycle_state *cycle = look->cycle;
    const struct pod *pod = gang->members[0].pod;
    const struct workload *workload = pod_workload(cycle->cache, pod);
    int64_t created = pod->object.created;
    int64_t moved_at = workload ? workload->suspension.moved_at
                       : created + SECOND <= look->moves->leading_since ? created
                                                                        : 0;
    const char *identity = identity_of(cycle, gang);
    for (const struct move_order *order = look->moves->orders; order; order = order->next)
        for (size_t i = 0; i < order->mover_count; i++)
            if (text_equal(order->movers[i].identity, identity) &&
                (workload || !gang->lone || created + SECOND > order->at ||
                 text_equal(order->movers[i].room.gang, gang->key)))
                moved_at = MAX(moved_at, order->at);
    return moved_at && cycle->wall < moved_at + MOVE_COOL_DOWN;
}

static bool may_move(const struct look *look, const struct gang *gang)
{
    struct cycle_state *cycle = look->cycle;
    bool held_back = is_cooling_down(look, gang);
    for (size_t i = 0; i < gang->member_count; i++)
        held_back |= strings_contain(look->protected_pods, gang->members[i].pod->object.uid);
    if (held_back)
        cycle_due(cycle, cycle->now + LOOK_AGAIN_AFTER);
    return !held_back && gang_survives_a_move(cycle->cache, cycle->arena, gang);
}

/* Those of this leader, and those that earlier ones noted on the workloads. */
static bool may_repair(const struct look *look)
{
    struct cycle_state *cycle = look->cycle;
    int count = 0;
    for (const struct move_order *order = look->moves->orders; order; order = order->next)
        count += !order->gainer && cycle->wall < order->at + HOUR;
    for (const struct kind *const *kind = suspendable_kinds; *kind; kind++)
        STORE_EACH (entry, cluster_store(cache_cluster(cycle->cache)), *kind) {
            const struct suspension *noted =
                &((const struct workload *)store_object(entry))->suspension;
            count += noted->moved_to_repair && noted->moved_at < look->moves->leading_since &&
                     cycle->wall < noted->moved_at + HOUR;
        }
    if (count >= cycle->policy->max_moves_per_hour)
        cycle_due(cycle, cycle->now + LOOK_AGAIN_AFTER);
    return count < cycle->policy->max_moves_per_hour;
}

static struct hold hold_for(const struct cycle_state *cycle, struct arena *arena,
                            const struct gang *gang, const struct placement *placement)
{
    struct hold hold = {
        .identity = arena_strdup(arena, identity_of(cycle, gang)),
        .lone = gang->lone,
        .room = {.gang = arena_strdup(arena, gang->key), .priority = gang->priority}};
    for (size_t i = 0; placement->nodes && i < gang->member_count; i++)
        *ARENA_PUSH(arena, hold.room.assignments, hold.room.assignment_count) =
            assignment_copy(arena, &(struct assignment){.node = placement->nodes[i]->name,
                                                        .demand = gang->members[i].demand});
    return hold;
}

static void log_in_shadow(struct cycle_state *cycle, const struct gang *moved,
                          const struct gang *gang, const char *cause)
{
    struct arena *arena = cycle->arena;
    *ARENA_PUSH(arena, cycle->actions->placed, cycle->actions->placed_count) = (struct placed){
        .gang = arena_printf(arena, "%s/%s", moved->namespace, moved->name),
        .message = arena_printf(arena, "%s %s would be stopped %s", moved->lone ? "pod" : "gang",
                                moved->name, stop_purpose(arena, gang, cause)),
        .shadow = true,
    };
}

/* `set->gang` is the waiting gang, or NULL for one move that is for its own sake. */
static void order_moves(const struct look *look, const struct consolidation *set, const char *cause)
{
    struct cycle_state *cycle = look->cycle;
    const struct gang *gang = set->gang ? set->gang : set->moves->gang;
    struct move_order *order = xcalloc(1, sizeof *order);
    struct arena *arena = &order->arena;
    order->at = cycle->wall;
    order->begun = order->over = cycle->policy->shadow;
    LL_PREPEND(look->moves->orders, order);
    if (set->gang) {
        order->gainer = ARENA_NEW(arena, struct hold, 1);
        *order->gainer = hold_for(cycle, arena, gang, &set->placement);
    }
    struct bound_pods all = {0};
    for (const struct move *move = set->moves; move < set->moves + set->move_count; move++) {
        *ARENA_PUSH(arena, order->movers, order->mover_count) =
            hold_for(cycle, arena, move->anew, &move->placement);
        struct bound_pods pods = gang_bound_pods(cycle->arena, move->gang);
        for (size_t i = 0; i < pods.count; i++) {
            const struct object *pod = &pods.items[i]->object;
            *ARENA_PUSH(cycle->arena, all.items, all.count) = pods.items[i];
            *ARENA_PUSH(arena, order->pods, order->pod_count) =
                (struct reference){.namespace = arena_strdup(arena, pod->namespace),
                                   .name = arena_strdup(arena, pod->name),
                                   .uid = arena_strdup(arena, pod->uid)};
        }
        if (cycle->policy->shadow)
            log_in_shadow(cycle, move->gang, gang, cause);
    }
    cycle_due(cycle, look->moves->look_at);
    if (cycle->policy->shadow)
        return;
    /* The claim is stored before any pod leaves, or its successor could take the same node. */
    if (order->gainer)
        keep_room(cycle, order->gainer, true);
    cycle_evict(cycle, gang, cause, all.items, all.count);
}

static bool order_repair(const struct look *look, struct move *move, const char *cause)
{
    bool allowed = may_repair(look);
    if (allowed)
        order_moves(look, &(struct consolidation){.moves = move, .move_count = 1}, cause);
    return allowed;
}

/* Shadow mode keeps no timers, so there it goes by the age of the gang's newest pod. */
static bool has_given_up(struct cycle_state *cycle, const struct gang *gang)
{
    if (!cycle->policy->shadow)
        return gang_state_find(cycle->states, gang->key)->gave_up;
    int64_t newest = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        newest = MAX(newest, gang->members[i].pod->object.created);
    return cycle_due(cycle, cycle->now + newest + cycle->policy->hold_limit - cycle->wall);
}

static bool move_a_broken_gang(const struct look *look, const struct queue_result *queue)
{
    struct cycle_state *cycle = look->cycle;
    for (size_t i = 0; i < queue->count && !cycle->policy->evict_incomplete; i++) {
        const struct gang *gang = queue->decisions[i].gang;
        if (queue->decisions[i].placed || gang->not_ready_reason || gang_has_minimum(gang) ||
            !gang_bound_pods(cycle->arena, gang).count || !has_given_up(cycle, gang) ||
            !may_move(look, gang))
            continue;
        struct move move = move_of(look->snapshot, gang, cycle->wall);
        if (move.placement.nodes)
            return order_repair(look, &move, CAUSE_REPAIR);
    }
    return false;
}

static bool leave_a_fault(const struct look *look)
{
    struct cycle_state *cycle = look->cycle;
    const struct topology *topology = look->snapshot->topology;
    struct gangs work = movable_work(cycle->cache, cycle->arena, true);
    const enum health worst_first[] = {HEALTH_FAILED, HEALTH_DEGRADED};
    for (size_t turn = 0; turn < COUNT(worst_first); turn++) {
        for (size_t i = 0; i < work.count; i++) {
            const struct gang *gang = work.items[i];
            if (gang_health(topology, gang) != worst_first[turn] || !may_move(look, gang))
                continue;
            if (!may_repair(look))
                return false;
            struct move move = move_of(look->snapshot, gang, cycle->wall);
            if (worst_first[turn] == HEALTH_FAILED || move_health(topology, &move) == HEALTH_OK)
                return order_repair(look, &move, CAUSE_HEALTH);
        }
    }
    return false;
}

static void consolidate(const struct look *look, const struct queue_result *queue)
{
    struct cycle_state *cycle = look->cycle;
    bool wanted = false;
    for (size_t i = 0; i < queue->count; i++)
        wanted = wanted || could_gain_from_moves(&queue->decisions[i]);
    struct gangs work =
        wanted ? movable_work(cycle->cache, cycle->arena, false) : (struct gangs){0};
    size_t kept = 0;
    for (size_t i = 0; i < work.count; i++)
        if (may_move(look, work.items[i]))
            work.items[kept++] = work.items[i];
    work.count = kept;
    struct consolidation found = kept ? consolidate_queue(look->snapshot, queue, &work, cycle->wall)
                                      : (struct consolidation){0};
    if (found.move_count)
        order_moves(look, &found, CAUSE_CONSOLIDATION);
}

/* Shadow mode runs no queue of its own. */
static struct queue_result queue_in_shadow(struct cycle_state *cycle)
{
    struct gangs all = cache_gangs(cycle->cache, cycle->arena, GANGS_UNSETTLED);
    struct gangs waiting = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!gang_is_whole(all.items[i]) && !all.items[i]->foreign_gate)
            *ARENA_PUSH(cycle->arena, waiting.items, waiting.count) = all.items[i];
    struct queue *queue = queue_new();
    struct queue_result result =
        queue_run(queue, cycle->cache, &cycle->overlay, cycle->arena, &waiting, cycle->wall);
    queue_free(queue);
    return result;
}

void moves_order(struct cycle_state *cycle, struct moves *moves,
                 const struct strings *protected_pods, int64_t settled)
{
    const struct placement_policy *policy = cycle->policy;
    moves->leading_since = moves->leading_since ? moves->leading_since : cycle->wall;
    if (!policy->requeue && !policy->consolidate)
        return;
    /* One set at a time, so that no two count on the same room or the same budget. */
    if ((moves->orders && !moves->orders->begun) || !cycle_due(cycle, MAX(moves->look_at, settled)))
        return;
    moves->look_at = cycle->now + LOOK_EVERY;
    if (cycle->actions->eviction_count) {
        cycle_due(cycle, moves->look_at);
        return;
    }
    struct queue_result queue = policy->shadow ? queue_in_shadow(cycle) : cycle->queue_result;
    struct look look = {cycle, moves, protected_pods,
                        snapshot_new(cycle->cache, &cycle->overlay, cycle->arena)};
    if (policy->requeue && (move_a_broken_gang(&look, &queue) || leave_a_fault(&look)))
        return;
    if (policy->consolidate)
        consolidate(&look, &queue);
}
