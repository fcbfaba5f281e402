/* A snapshot from which pods can go. A node that has changed is counted again when it is needed. */
#include "planner/cache/snapshot_fill.h"

struct snapshot *snapshot_fork(struct snapshot *parent, struct arena *arena)
{
    struct snapshot *fork = snapshot_new(parent->cache, parent->reservations, arena);
    fork->parent = parent;
    parent->forks++;
    fork->neighbours.view = fork->nodes = view_new(arena, cache_cluster(parent->cache));
    fork->is_stale = ARENA_NEW(arena, bool, (size_t)fork->topology->leaf_count);
    fork->stale = ARENA_NEW(arena, int, (size_t)fork->topology->leaf_count);
    return fork;
}

static void mark_stale(struct snapshot *fork, int position)
{
    if (!fork->is_stale[position])
        fork->stale[fork->stale_count++] = position;
    fork->is_stale[position] = true;
}

void snapshot_set_gone(struct snapshot *fork, int position, const struct pod *pod,
                       const struct resources *demand, bool gone)
{
    view_set_gone(fork->nodes, fork->topology->leaves[position].node, pod, demand, gone);
    mark_stale(fork, position);
}

void snapshot_remove_leaving(struct snapshot *fork, bool abandoned_claims)
{
    for (int position = 0; position < fork->topology->leaf_count; position++) {
        const struct node_info *node = fork->topology->leaves[position].node;
        for (size_t i = 0; i < node->pod_count; i++)
            if (!node->pods[i]->resident && snapshot_is_leaving(fork, node->pods[i]))
                snapshot_set_gone(fork, position, node->pods[i], NULL, true);
        if (abandoned_claims && view_free_abandoned_claims(fork->nodes, node))
            mark_stale(fork, position);
    }
}

void snapshot_forget_signatures(struct snapshot *fork)
{
    fork->signatures = NULL;
    fork->latest.members = NULL;
}

void snapshot_add_arrivals(struct snapshot *fork, const struct gang *gang,
                           struct node_info *const *nodes)
{
    struct neighbours *neighbours = &fork->neighbours;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        if (member->node)
            continue;
        size_t count = neighbours->arrival_count;
        *ARENA_PUSH(fork->arena, fork->arriving, count) = member;
        *ARENA_PUSH(fork->arena, neighbours->arrivals, neighbours->arrival_count) =
            (struct neighbour){nodes[i], member->pod};
        snapshot_simulate(fork, nodes[i]->position, &member->demand, -1);
    }
    snapshot_forget_signatures(fork);
}

void snapshot_clear_arrivals(struct snapshot *fork)
{
    for (size_t i = 0; i < fork->neighbours.arrival_count; i++)
        snapshot_simulate(fork, fork->neighbours.arrivals[i].node->position,
                          &fork->arriving[i]->demand, 1);
    fork->neighbours.arrival_count = 0;
    snapshot_forget_signatures(fork);
}
