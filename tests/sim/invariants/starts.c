/* A gang is stopped for its start only when that is overdue, and then gives way to what waits. */
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/gang_fit.h"
#include "tests/sim/invariants/knowledge.h"

#define GIVES_WAY_WITHIN (20 * SECOND)

static bool shows(const struct sim_pod *pod, const char *word)
{
    return pod_is_active(pod) && pod->start_status && strstr(pod->start_status, word);
}

static bool is_silent(const struct sim_pod *pod)
{
    return shows(pod, "Pending") && !shows(pod, "BackOff") && !shows(pod, "running");
}

/* An init container may be failing for its sake. */
static bool has_silent_pod(const struct sim_workload *workload)
{
    for (int rank = 0; rank < workload->slot_count; rank++)
        if (is_silent(workload->slots[rank].pod))
            return true;
    return false;
}

/* The pods' times are in whole seconds. */
static bool is_overdue(const struct world *world, const struct sim_pod *pod, bool by_silence)
{
    const struct placement_policy *policy = &world->policy->placement;
    bool errs = shows(pod, "ImagePullBackOff") ||
                (shows(pod, "CrashLoop") && !has_silent_pod(pod->workload));
    return (errs || (by_silence && is_silent(pod))) &&
           world->now + SECOND >
               pod->bound_at + (errs ? policy->hold_limit : policy->start_timeout);
}

static bool has_overdue_pod(const struct world *world, const struct sim_workload *workload,
                            bool by_silence)
{
    for (int rank = 0; rank < workload->slot_count; rank++)
        if (is_overdue(world, workload->slots[rank].pod, by_silence))
            return true;
    return false;
}

void check_start_stops(const struct judged_step *step)
{
    struct world *world = step->world;
    bool any_waits = false;
    EACH_POD (pod, world)
        any_waits |= pod_waits(pod) ||
                     (workload_is_ordered(pod->workload) && pod_is_active(pod) &&
                      world_running(world, pod->workload->spec.name) < pod->workload->spec.size);
    for (size_t i = 0; step->knows_all && i < step->actions->eviction_count; i++) {
        const struct eviction *eviction = &step->actions->evictions[i];
        bool yields = text_equal(eviction->cause, CAUSE_NOT_STARTING);
        if (!eviction->event_count || !(yields || text_equal(eviction->cause, CAUSE_REPLACEMENT)))
            continue;
        const struct sim_pod *victim =
            (const struct sim_pod *)api_by_uid(world, &pod_kind, eviction->victims->pod.uid);
        if (!has_overdue_pod(world, victim->workload, true))
            violated(world, STARTS_OR_GIVES_WAY, "%s is stopped, and is not overdue",
                     eviction->gang);
        else if (yields && !any_waits)
            violated(world, STARTS_OR_GIVES_WAY, "%s gives way, and nothing waits", eviction->gang);
    }
}

/* One role of a slice holds it for both. */
static bool has_freed_claim(const struct world *world)
{
    EACH (claim, world_ledger(world))
        if (claim->freed)
            return true;
    return false;
}

/* A gang that would fit but for this workload, or NULL. */
static const struct sim_pod *kept_waiting_by(struct world *world, const struct sim_workload *stuck)
{
    struct arena arena = {0};
    struct occupancy now = occupancy_now(world, &arena);
    struct occupancy without = {.arena = &arena};
    EACH_POD (pod, world)
        if (pod_takes_room(pod) && pod->workload != stuck)
            occupancy_add(&without, pod, pod->node);
    const struct sim_pod *found = NULL;
    EACH_POD (pod, world) {
        const char *name = pod->workload->spec.name;
        const struct gang_claim *claim = world_claim(world, name);
        if (pod_waits(pod) && !pod->workload->spec.lone && pod->workload != stuck &&
            pod->workload != other_of_replica(world, stuck) &&
            /* Its victims are leaving already, and are not overdue. */
            !(claim && claim->freed && world_wall(world) < claim->until) &&
            !awaits_a_leaving_pod(world, pod) &&
            !(pod->workload->spec.in_slice && has_freed_claim(world)) &&
            !world_event_count(world, "GangNotStarting", name) &&
            !world_event_count(world, "GangGaveUp", name) &&
            !world_event_count(world, "GangReplanned", name) &&
            gang_surely_fits(world, &(struct fit_question){pod, &without, {world_ledger(world)}}) &&
            !gang_surely_fits(world, &(struct fit_question){pod, &now, {NULL}}))
            found = pod;
    }
    arena_free(&arena);
    return found;
}

void check_stuck_gangs_give_way(struct world *world)
{
    for (size_t i = 0; i < world->workload_count; i++) {
        const struct sim_workload *workload = world->workloads[i];
        const struct workload_spec *spec = &workload->spec;
        bool must = world->policy->placement.requeue && !spec->lone && !spec->min_size &&
                    !spec->is_kueues && spec->kind != BARE_PODS &&
                    spec->failure_rules != FAILS_ON_ANY_EXIT && !world->api.budget_count &&
                    has_overdue_pod(world, workload, false) &&
                    world_running(world, spec->name) == spec->size && is_calm(world);
        const struct sim_pod *waiting = must ? kept_waiting_by(world, workload) : NULL;
        int64_t *since = &world->invariants->in_the_way_since[i];
        *since = !waiting ? 0 : *since ? *since : world->now;
        if (waiting && world->now - *since >= GIVES_WAY_WITHIN)
            violated(world, STARTS_OR_GIVES_WAY, "%s does not start, and keeps %s waiting",
                     spec->name, waiting->record.name);
    }
}
