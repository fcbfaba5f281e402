#include "planner/queue/consolidate.h"

bool could_gain_from_moves(const struct decision *decision)
{
    const struct gang *gang = decision->gang;
    for (size_t i = 0; i < gang->member_count; i++)
        if (gang->members[i].node || gang->members[i].bound)
            return false;
    return !decision->placed && !decision->victim_count && !gang->min_size &&
           !gang->not_ready_reason && span_compare(&decision->ideal, &(struct span){0}) != 0;
}

/* The nodes that the gang has claimed while it waited are as good a place for moved work as any. */
struct consolidation consolidate_for(struct snapshot *snapshot, const struct decision *decision,
                                     const struct gangs *movable, int64_t now)
{
    const struct topology *topology = snapshot->topology;
    struct overlay *overlay = snapshot->overlay;
    if (!could_gain_from_moves(decision))
        return (struct consolidation){0};
    struct node_reservation *lifted =
        ARENA_NEW(snapshot->arena, struct node_reservation, (size_t)topology->leaf_count);
    for (int i = 0; overlay->has_reservations && i < topology->leaf_count; i++) {
        struct node_reservation reservation =
            overlay_reservation(overlay, topology->leaves[i].node);
        if (text_equal(reservation.gang, decision->gang->key)) {
            lifted[i] = reservation;
            overlay_reserve(overlay, topology->leaves[i].node, (struct node_reservation){0});
        }
    }
    struct place_request request = request_to_start(snapshot, decision->gang, now);
    struct victim_choice found =
        victims_to_move(snapshot, &request, &decision->ideal, movable, now);
    for (int i = 0; i < topology->leaf_count; i++)
        if (lifted[i].gang)
            overlay_reserve(overlay, topology->leaves[i].node, lifted[i]);
    return (struct consolidation){decision->gang, found.placement, found.moves, found.move_count};
}

struct consolidation consolidate_queue(struct snapshot *snapshot, const struct queue_result *queue,
                                       const struct gangs *movable, int64_t now)
{
    struct consolidation found = {0};
    size_t tried = 0;
    for (size_t i = 0; i < queue->count && tried < GANGS_TO_CONSOLIDATE_FOR && !found.move_count;
         i++) {
        const struct decision *decision = &queue->decisions[i];
        if (could_gain_from_moves(decision) && has_enough_free_gpus(snapshot, decision->gang)) {
            tried++;
            found = consolidate_for(snapshot, decision, movable, now);
        }
    }
    return found;
}
