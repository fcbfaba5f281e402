/* A gang that has run has holdLimit to get a lost member back, and by default is not rolled back.
 */
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/knowledge.h"

static void note_members(struct world *world, const struct sim_workload *workload)
{
    struct run *run = &world->invariants->runs[workload->index];
    const struct workload_spec *spec = &workload->spec;
    int64_t fell_short = world_wall(world) - (run->short_since ? world->now - run->short_since : 0);
    int bound = 0;
    int with_gpus = 0;
    bool is_the_same = false;
    for (int rank = 0; rank < workload->slot_count; rank++) {
        const struct sim_pod *pod = workload->slots[rank].pod;
        if (!pod_is_active(pod) || !pod->node)
            continue;
        bound++;
        with_gpus += pod->gpus > 0;
        /* Pods' times are whole seconds, so a loss in the first two can look like a failed start.
         */
        is_the_same |= pod->gpus && pod_of(pod)->bound_at + 2 * SECOND <= fell_short;
    }
    if (with_gpus && bound >= (spec->min_size ? spec->min_size : spec->size))
        *run = (struct run){.has_run = true};
    else if (!is_the_same)
        *run = (struct run){0};
    else if (!run->short_since)
        run->short_since = world->now;
}

void check_repairs(const struct judged_step *step)
{
    struct world *world = step->world;
    const struct placement_policy *policy = &cache_policy(step->cache)->placement;
    for (size_t i = 0; i < world->workload_count; i++)
        if (step->knows_all)
            note_members(world, world->workloads[i]);
        else
            world->invariants->runs[i] = (struct run){0};
    EACH (eviction, step->actions) {
        bool rolls_back = text_equal(eviction->cause, CAUSE_INCOMPLETE);
        const struct sim_pod *victim =
            (const struct sim_pod *)api_by_uid(world, &pod_kind, eviction->victims->pod.uid);
        if (!victim || victim->workload->ended || !eviction->event_count ||
            !(rolls_back || text_equal(eviction->cause, CAUSE_REPAIR)))
            continue;
        const struct run *run = &world->invariants->runs[victim->workload->index];
        if (run->has_run && rolls_back && !policy->evict_incomplete)
            violated(world, REPAIRS_GET_THEIR_TIME, "%s has run, and is rolled back",
                     eviction->gang);
        else if (run->has_run && world->reloaded_at <= run->short_since &&
                 (!run->short_since || world->now < run->short_since + policy->hold_limit))
            violated(world, REPAIRS_GET_THEIR_TIME, "%s is given up before holdLimit",
                     eviction->gang);
    }
}
