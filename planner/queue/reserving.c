/* How a gang that does not start comes to hold nodes. */
#include "planner/queue/turn.h"

#include <sys/param.h>

struct strings placement_nodes(struct arena *arena, const struct gang *gang,
                               const struct placement *placement)
{
    struct strings nodes = {0};
    struct names *seen = NULL;
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].node &&
            names_add(&seen, arena, placement->nodes[i]->name, NULL)->count == 1)
            *LIST_PUSH(arena, &nodes) = placement->nodes[i]->name;
    return nodes;
}

bool placement_blinks(const struct gang *gang, const struct placement *placement)
{
    for (size_t i = 0; i < gang->member_count; i++)
        if (!gang->members[i].node && placement->nodes[i]->blinks)
            return true;
    return false;
}

void decision_claim(struct decision *decision, struct snapshot *snapshot, struct gang_claim claim)
{
    struct node_infos nodes = snapshot_nodes(snapshot, &claim.nodes);
    decision->claim = claim;
    decision->claimed = nodes.items;
    decision->claimed_count = nodes.count;
    decision->idle_gpus = 0;
    for (size_t i = 0; i < nodes.count; i++)
        decision->idle_gpus += MAX(snapshot->capacities[nodes.items[i]->position].gpus[0], 0);
    reservations_lift_all(snapshot->reservations, claim.gang, true);
    claim_reserve(snapshot->reservations, snapshot->cache, &claim, decision->position);
}

/* When the last pod that is leaving these nodes will be overdue, or 0. It wakes for the first. */
static int64_t last_overdue(const struct turn *turn, const struct strings *names)
{
    const struct snapshot *snapshot = turn->queue->snapshot;
    struct node_infos nodes = snapshot_nodes(snapshot, names);
    int64_t last = 0;
    for (size_t i = 0; i < nodes.count; i++)
        for (size_t at = 0; at < nodes.items[i]->pod_count; at++) {
            const struct pod *pod = nodes.items[i]->pods[at];
            int64_t leaves_at = pod_leaves_at(snapshot->reservations, pod);
            if (pod->object.deleting && leaves_at != NEVER &&
                waits_until_wall(turn->queue->input->timers, leaves_at + OVERDUE_AFTER))
                last = MAX(last, leaves_at + OVERDUE_AFTER);
        }
    return last;
}

bool make_claim(const struct turn *turn, struct gang_claim claim)
{
    struct queue *queue = turn->queue;
    int64_t overdue = last_overdue(turn, &claim.nodes);
    claim.until = claim.freed ? MAX(claim.until, overdue) : 0;
    if (queue->input->quota && !quota_takes_claim(queue->input->quota, &claim))
        return false;
    decision_claim(turn->decision, queue->snapshot, claim);
    if (claim.start)
        *ARENA_PUSH(queue->snapshot->arena, queue->deadlines, queue->deadline_count) = claim.start;
    queue->classes.changes += claim.nodes.count > 0;
    return true;
}

struct gang_claim claim_at_once(const struct turn *turn, const struct placement *placement)
{
    struct gang_claim claim = turn->history->claim;
    claim.gang = turn->gang->key;
    claim.priority = turn->gang->priority;
    claim.nodes = placement_nodes(turn->queue->snapshot->arena, turn->gang, placement);
    claim.start = 0;
    claim.lower_only = false;
    claim.anywhere = 0;
    claim.teams = (struct strings){0};
    return claim;
}

void take_held_room(const struct turn *turn)
{
    const struct decision *decision = turn->decision;
    struct reservations *table = turn->queue->snapshot->reservations;
    for (size_t i = 0; i < decision->claimed_count; i++)
        for (struct reservation *at = reservations_on(table, decision->claimed[i]); at;
             at = at->next_on_node)
            if (at->kind == RESERVED_BY_HOLD && at->priority < turn->gang->priority)
                reservation_lift(table, at, true);
}

bool claim_placement(const struct turn *turn, const struct placement *placement)
{
    if (!make_claim(turn, claim_at_once(turn, placement)))
        return false;
    if (turn->fit->takes_held_room)
        take_held_room(turn);
    return true;
}
