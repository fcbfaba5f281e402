/* Moves are evictions whose victims must fit elsewhere. */
#include "planner/victims/search.h"

static bool is_no_worse(const struct topology *topology, const struct move *move)
{
    struct span now = gang_span(topology, move->gang);
    return move->placement.nodes && span_compare(&move->placement.span, &now) <= 0 &&
           (move_health(topology, move) == HEALTH_OK ||
            gang_health(topology, move->gang) != HEALTH_OK);
}

/* Places the victims beside the gang, the largest first. */
static bool all_have_a_place(const struct victim_search *search, const struct victim_list *victims,
                             struct victim_choice *choice)
{
    struct snapshot *view = search->view;
    choice->moves = ARENA_NEW(view->parent->arena, struct move, victims->count);
    snapshot_add_arrivals(view, search->request.gang, choice->placement.nodes);
    for (; choice->move_count < victims->count; choice->move_count++) {
        struct move *move = &choice->moves[choice->move_count];
        *move = move_within(view, victims->items[victims->count - 1 - choice->move_count]->gang,
                            search->now);
        if (!is_no_worse(view->topology, move))
            break;
        snapshot_add_arrivals(view, move->anew, move->placement.nodes);
    }
    snapshot_clear_arrivals(view);
    return choice->move_count == victims->count;
}

bool has_enough_free_gpus(struct snapshot *snapshot, const struct gang *gang)
{
    struct pod_signature **signatures = snapshot_signatures(snapshot, gang);
    int64_t lacking = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        lacking += signatures[i]->gpus;
    for (int position = 0; lacking > 0 && position < snapshot->topology->leaf_count; position++)
        if (snapshot->capacities[position].gpus[0] > 0)
            lacking -= snapshot->capacities[position].gpus[0];
    return lacking <= 0;
}

struct victim_choice victims_to_move(struct snapshot *snapshot, const struct place_request *request,
                                     const struct span *ideal, const struct gangs *movable,
                                     int64_t now)
{
    if (!movable->count || !has_enough_free_gpus(snapshot, request->gang))
        return (struct victim_choice){0};
    struct arena arena = {0};
    struct victim_search search =
        search_open(snapshot, &arena, request, &(struct victim_rules){.widest = ideal});
    search.accepts = all_have_a_place;
    search.now = now;
    for (size_t i = 0; i < movable->count; i++) {
        const struct gang *gang = movable->items[i];
        if (gang->priority > request->gang->priority)
            continue;
        struct victim *victim = search_add_victim(&search, gang);
        EACH (member, gang)
            if (member->node)
                search_add_pod(&search, victim, member->pod, member->node, member->demand);
    }
    struct victim_choice choice = search_run(&search);
    arena_free(&arena);
    return choice;
}
