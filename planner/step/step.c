#include "planner/step/step.h"

#include "planner/reconcile/reconciler.h"

struct planner_state *planner_state_new(struct planner_cache *cache)
{
    return (struct planner_state *)reconciler_new(cache);
}

void planner_state_free(struct planner_state *state)
{
    reconciler_free((struct reconciler *)state);
}

struct step *step_decide(struct planner_state *state, struct arena *arena,
                         const struct step_input *input)
{
    struct step *step = ARENA_NEW(arena, struct step, 1);
    reconciler_set_replay((struct reconciler *)state, input->mode == STEP_REPLAY);
    step->actions =
        reconcile((struct reconciler *)state, arena, input->stored, input->now, &step->queue);
    return step;
}

void step_release_cache(struct planner_state *state, const struct step *step)
{
    (void)step;
    reconciler_remember((struct reconciler *)state);
}

void step_accept(struct planner_state *state, const struct step *step)
{
    (void)state, (void)step;
}
