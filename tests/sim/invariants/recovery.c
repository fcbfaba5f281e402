/* Once the faults stop, every gang that fits starts, and nothing stays suspended or reserved. */
#include "cluster/fields/well_known.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/gang_fit.h"
#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/invariants/reservations.h"

/* Longer than any timer of the planner under the seeds' policies, and the scheduler's flush. */
#define AT_REST_AFTER (6 * MINUTE)
#define RESTS_WITHIN HOUR

/* When a pod last came, went, started or ended. One that may never start is tried for ever. */
static int64_t last_stir(const struct world *world)
{
    for (size_t i = world->api.change_count; i--;) {
        const struct change *change = &world->api.changes[i];
        if (change->event.kind != &pod_kind ||
            ((const struct sim_pod *)change->record)->workload->spec.unknown_rule)
            continue;
        const struct pod *old = (const struct pod *)change->before;
        const struct pod *new = (const struct pod *)change->event.object;
        if (!old || change->event.type == WATCH_DELETE ||
            pod_is_running(old) != pod_is_running(new))
            return change->time;
    }
    return 0;
}

static void come_to_rest(struct world *world)
{
    int64_t began = world->now;
    for (int64_t quiet_since = began;
         quiet_since + AT_REST_AFTER > world->now && !world->invariants->violation.detail;
         quiet_since = last_stir(world)) {
        if (world->now > began + RESTS_WITHIN)
            violated(world, RECOVERS, "pods still come and go after an hour");
        invariants_run(world, quiet_since + AT_REST_AFTER - world->now);
    }
}

static void check_waiting(struct world *world, const struct sim_pod *pod)
{
    struct arena arena = {0};
    struct occupancy occupancy = occupancy_now(world, &arena);
    if (gang_surely_fits(world, &(struct fit_question){pod, &occupancy, {world_ledger(world)}}))
        violated(world, RECOVERS, "%s fits, and does not start: %s", pod->record.name,
                 or_nothing(labels_get(&pod_of(pod)->annotations, KEY_WAITING)));
    else if (pod->gpus && !pod->workload->spec.lone &&
             !labels_get(&pod_of(pod)->annotations, KEY_WAITING))
        violated(world, RECOVERS, "%s waits, and names no cause", pod->record.name);
    arena_free(&arena);
}

static void check_nothing_is_left(struct world *world)
{
    const struct ledger *ledger = world_ledger(world);
    for (size_t i = 0; i < world->workload_count; i++)
        if (!world->workloads[i]->ended && workload_is_suspended(world->workloads[i]))
            violated(world, RECOVERS, "%s stays suspended", world->workloads[i]->spec.name);
    if (ledger->plan_count)
        violated(world, RECOVERS, "the plan of %s stays", ledger->plans[0].gang);
    for (size_t i = 0; i < ledger->stop_count; i++)
        if (ledger->stops[i].running || ledger->stops[i].room.assignment_count)
            violated(world, RECOVERS, "the order to stop %s stays", ledger->stops[i].room.gang);
    for (size_t i = 0; i < ledger->claim_count; i++)
        if (!waiting_pod(world, ledger->claims[i].gang))
            violated(world, RECOVERS, "%s has a claim, and does not wait", ledger->claims[i].gang);
}

void invariants_check_recovery(struct world *world)
{
    come_to_rest(world);
    bool has_deleted = false;
    for (size_t i = 0; i < world->workload_count; i++)
        if (world->workloads[i]->spec.unknown_rule && !world->workloads[i]->ended) {
            world_delete_workload(world, world->workloads[i]->spec.name);
            has_deleted = true;
        }
    if (has_deleted)
        come_to_rest(world);
    EACH_POD (pod, world)
        if (pod_waits(pod))
            check_waiting(world, pod);
    check_windows_are_cleared(world);
    check_nothing_is_left(world);
    if (world->invariants->violation.detail)
        return;
    for (size_t i = 0; i < world->workload_count; i++)
        if (!world->workloads[i]->ended)
            world_delete_workload(world, world->workloads[i]->spec.name);
    world_run(world, AT_REST_AFTER);
    check_nothing_is_left(world);
}
