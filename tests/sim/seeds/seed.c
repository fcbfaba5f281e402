#include "tests/sim/seeds/seed.h"

#include "base/hash.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/seeds/draw.h"

/* Often so short that it falls between a decision and its writes. */
static void pause_a_while(struct world *world)
{
    int64_t longest = ONE_OF(world, 0, 20, 400, 2 * SECOND, 2 * SECOND, 8 * SECOND, 30 * SECOND);
    invariants_run(world, world_draw(world, longest));
}

static void play(struct world *world)
{
    int64_t workloads = 3 + world_draw(world, 4);
    int64_t mishaps = world_draw(world, 6);
    mishaps += world->extras & (DRAINS | USERS_EDITS | POLICY_RELOADS) ? 2 : 0;
    while (workloads + mishaps && !invariants_violation(world).detail) {
        if (!world->workload_count || world_draw(world, workloads + mishaps) < workloads) {
            draw_workload(world);
            workloads--;
        } else {
            draw_mishap(world);
            mishaps--;
        }
        pause_a_while(world);
    }
    invariants_run(world, ONE_OF(world, 0, 10 * SECOND, 70 * SECOND));
    end_all_faults(world);
    invariants_check_recovery(world);
}

struct seed_result seed_run(unsigned seed, FILE *story)
{
    uint64_t mixed = hash_number(hash_number(HASH_START, seed), ~seed);
    return seed_run_with(seed, (unsigned)(mixed >> 16 & mixed >> 40), story);
}

struct seed_result seed_run_with(unsigned seed, unsigned extras, FILE *story)
{
    struct world *world = draw_world(seed, extras, story);
    invariants_watch(world, (struct sampling){.new_leader = 3, .discarded = 4});
    play(world);

    struct violation violation = invariants_violation(world);
    struct seed_result result = {.failed = violation.detail != NULL,
                                 .invariant = violation.invariant,
                                 .steps = world->invariants->steps,
                                 .stops = (int64_t)world->stopped.count};
    snprintf(result.detail, sizeof result.detail, "%s", or_nothing(violation.detail));
    for (size_t i = 0; i < world->api.change_count; i++)
        result.pods +=
            world->api.changes[i].event.kind == &pod_kind && !world->api.changes[i].before;
    world_close(world);
    return result;
}
