/* Whatever is stopped for a gang is needed by it, and that gang then starts or names the cause. */
#include "cluster/fields/well_known.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/gang_fit.h"
#include "tests/sim/invariants/knowledge.h"

#define OVERDUE_AFTER (30 * SECOND)
#define STARTS_WITHIN (15 * SECOND)

static bool is_victim(const struct eviction *eviction, const struct sim_pod *pod)
{
    for (size_t i = 0; i < eviction->victim_count; i++)
        if (text_equal(eviction->victims[i].pod.uid, pod->record.object->uid))
            return true;
    return false;
}

/* A gang's time runs from its plan, and on through its later pods. */
static bool has_overrun(const struct world *world, const struct sim_pod *pod)
{
    const struct sim_workload *workload = pod->workload;
    int64_t planned = world->invariants->first_planned_at[workload->index];
    /* A pod's times are whole seconds. */
    int64_t start = workload->spec.lone             ? pod_of(pod)->started
                    : workload->spec.on || !planned ? workload->submitted_at
                                                    : planned - SECOND;
    return workload->spec.run_time && start + workload->spec.run_time <= world_wall(world);
}

static bool go_together(const struct sim_pod *a, const struct sim_pod *b)
{
    return a == b || (a->workload == b->workload && !a->workload->spec.lone);
}

static bool is_leaving(const struct world *world, const struct sim_pod *pod)
{
    return pod->record.object->deleting
               ? world_wall(world) < pod_of(pod)->terminates_at + OVERDUE_AFTER
               : workload_is_suspended(pod->workload);
}

/* Until its controller deletes them, the planner counts only on suspended pods that it outranks. */
static bool is_seen_to_leave(const struct world *world, const struct sim_pod *pod,
                             const struct sim_pod *gainer)
{
    return is_leaving(world, pod) &&
           (pod->record.object->deleting || !pod->workload->suspended_by_user ||
            pod_of(pod)->priority < pod_of(gainer)->priority);
}

/* The scheduler keeps a nominated pod's room from all but a higher priority. */
static void add_nominated(struct world *world, struct occupancy *occupancy,
                          const struct sim_pod *asker)
{
    EACH_POD (pod, world)
        EACH_NODE (node, world)
            if (pod_waits(pod) && pod != asker && pod->workload->spec.lone &&
                text_equal(pod_of(pod)->nominated_node, node->name) &&
                pod_of(pod)->priority >= pod_of(asker)->priority)
                occupancy_add(occupancy, pod, node);
}

static bool fits_without(const struct judged_step *step, const struct eviction *eviction,
                         const struct sim_pod *gainer, const struct sim_pod *spared)
{
    struct occupancy occupancy = {.arena = step->arena};
    EACH_POD (pod, step->world)
        if (pod_takes_room(pod) && !is_seen_to_leave(step->world, pod, gainer) &&
            (!is_victim(eviction, pod) || go_together(pod, spared)))
            occupancy_add(&occupancy, pod, pod->node);
    add_nominated(step->world, &occupancy, gainer);
    return gang_surely_fits(step->world, &(struct fit_question){gainer,
                                                                &occupancy,
                                                                {step->before, step->after},
                                                                .as_it_wants = true,
                                                                .after_stops = true});
}

/* The planner keeps off nodes that have refused or failed it, which no other check can know. */
static bool may_avoid_nodes(const struct world *world, const struct sim_pod *pod)
{
    return world_event_count(world, "GangNotStarting", pod->workload->spec.name) ||
           world_event_count(world, "GangReplanned", pod->workload->spec.name) ||
           world_event_count(world, "GangReplanned", pod->record.name);
}

/* In this step, whose Events have not been sent. */
static bool is_replanned(const struct judged_step *step, const struct sim_pod *pod)
{
    EACH (event, step->actions)
        if (text_equal(event->reason, "GangReplanned") &&
            (text_equal(event->about.name, pod->workload->spec.name) ||
             text_equal(event->about.name, pod->record.name)))
            return true;
    return false;
}

static void check_preemption(const struct judged_step *step, const struct eviction *eviction)
{
    struct world *world = step->world;
    const struct sim_pod *gainer = waiting_pod(world, eviction->gang);
    if (!gainer) {
        violated(world, STOPPED_WORK_IS_NEEDED, "work is stopped for %s, which does not wait",
                 eviction->gang);
        return;
    }
    /* The scheduler too would preempt for one pod, until that is deleted. */
    const struct sim_workload *latest = world_workload(world, gainer->workload->spec.name);
    if (latest->ended && !latest->spec.lone && latest->spec.size > 1)
        violated(world, STOPPED_WORK_IS_NEEDED, "work is stopped for %s, which has ended",
                 eviction->gang);
    EACH_POD (victim, world) {
        if (!is_victim(eviction, victim) || !pod_takes_room(victim) || has_overrun(world, victim))
            continue;
        if (pod_of(victim)->priority >= pod_of(gainer)->priority)
            violated(world, STOPPED_WORK_IS_NEEDED, "%s is stopped for %s, of no higher priority",
                     victim->record.name, eviction->gang);
        else if (!is_replanned(step, gainer) && !may_avoid_nodes(world, gainer) &&
                 fits_without(step, eviction, gainer, victim))
            violated(world, STOPPED_WORK_IS_NEEDED, "%s is stopped for %s, which fits beside it",
                     victim->record.name, eviction->gang);
    }
}

/* The rest of a gang that is half gone. It was judged when it was ordered. */
static bool finishes_an_order(const struct judged_step *step, const struct eviction *eviction)
{
    const struct sim_pod *victim =
        (const struct sim_pod *)api_by_uid(step->world, &pod_kind, eviction->victims->pod.uid);
    for (size_t i = 0; victim && i < step->before->stop_count; i++)
        if (step->before->stops[i].running && key_owns(step->before->stops[i].room.gang, victim))
            return !eviction->event_count;
    return false;
}

void check_victims(const struct judged_step *step)
{
    for (size_t i = 0; step->knows_all && i < step->actions->eviction_count; i++)
        if (text_equal(step->actions->evictions[i].cause, CAUSE_PREEMPTION) &&
            !finishes_an_order(step, &step->actions->evictions[i]))
            check_preemption(step, &step->actions->evictions[i]);
}

bool is_calm(struct world *world)
{
    struct server *leader = world->lease.holder;
    return !world->faults.failed_write_percent && !world->faults.lost_reply_percent &&
           !world->faults.write_delay && !world->lease.expires_at && !world->scheduler.paused &&
           watches_are_current(world, leader);
}

bool awaits_a_leaving_pod(struct world *world, const struct sim_pod *waiting)
{
    EACH_POD (pod, world) {
        const struct ledger *ledger = world_ledger(world);
        for (size_t i = 0; pod_takes_room(pod) && is_leaving(world, pod) && i < ledger->claim_count;
             i++)
            if (key_owns(ledger->claims[i].gang, waiting) &&
                strings_contain(&ledger->claims[i].nodes, pod->node->name))
                return true;
    }
    return false;
}

/* It waits for that kubelet, though it may fit elsewhere. */
static bool awaits_a_blink(struct world *world, const struct sim_pod *waiting)
{
    EACH (claim, world_ledger(world))
        for (size_t i = 0; key_owns(claim->gang, waiting) && i < claim->nodes.count; i++) {
            const struct node_info *node =
                cache_node(world->lease.holder->replica.cache, claim->nodes.items[i]);
            if (node && node->blinks)
                return true;
        }
    return false;
}

void check_preemptors_start(struct world *world)
{
    waits_catch_up(world);
    for (size_t i = 0; i < world->workload_count; i++) {
        struct wait *wait = &world->invariants->waits[i];
        const struct sim_pod *pod = wait->victims.count ? first_waiting(world->workloads[i]) : NULL;
        if (!pod)
            continue;
        struct arena arena = {0};
        struct occupancy occupancy = occupancy_now(world, &arena);
        add_nominated(world, &occupancy, pod);
        bool fits = is_calm(world) && !may_avoid_nodes(world, pod) &&
                    !awaits_a_leaving_pod(world, pod) && !awaits_a_blink(world, pod) &&
                    gang_surely_fits(
                        world, &(struct fit_question){
                                   pod, &occupancy, {world_ledger(world)}, .as_it_wants = true});
        arena_free(&arena);
        wait->fits_since = !fits ? 0 : wait->fits_since ? wait->fits_since : world->now;
        if (fits && world->now - wait->fits_since >= STARTS_WITHIN)
            violated(world, STOPPED_WORK_IS_NEEDED,
                     "work was stopped for %s, which fits and does not start: %s", pod->record.name,
                     or_nothing(labels_get(&pod_of(pod)->annotations, KEY_WAITING)));
    }
}
