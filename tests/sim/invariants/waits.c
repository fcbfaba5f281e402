/*
 * Nothing is started and then stopped for a gang that was already waiting. Lower priority may use
 * free room while that gang cannot preempt at all.
 */
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/gang_fit.h"
#include "tests/sim/invariants/knowledge.h"

static struct wait *wait_of(struct world *world, const struct sim_pod *pod)
{
    return &world->invariants->waits[pod->workload->index];
}

/* Those gangs may have lost the room that they counted on. */
static void excuse_up_to(struct world *world, int32_t priority)
{
    for (size_t i = 0; i < world->workload_count; i++)
        if (world->workloads[i]->spec.priority <= priority)
            world->invariants->waits[i] = (struct wait){0};
}

void waits_catch_up(struct world *world)
{
    if (world->invariants->reloaded_at != world->reloaded_at)
        excuse_up_to(world, INT32_MAX);
    world->invariants->reloaded_at = world->reloaded_at;
    for (size_t *seen = &world->invariants->seen; *seen < world->api.change_count; ++*seen) {
        const struct change *change = &world->api.changes[*seen];
        const struct kind *kind = change->event.kind;
        if (kind == &node_kind || (kind == &ledger_secret_kind && change->record->gone))
            excuse_up_to(world, INT32_MAX);
        if (kind != &pod_kind)
            continue;
        const struct sim_pod *pod = (const struct sim_pod *)change->record;
        const struct pod *old = (const struct pod *)change->before;
        bool bound = ((const struct pod *)change->event.object)->node_name != NULL;
        if (!old || bound != (old->node_name != NULL) || (!bound && change->record->gone))
            excuse_up_to(world, pod->workload->spec.priority);
    }
    EACH_POD (pod, world)
        if (pod->record.object->deleting && pod_of(pod)->terminates_at < world_wall(world))
            excuse_up_to(world, INT32_MAX);
}

static void note_intruder(struct world *world, const struct sim_pod *waiting, struct sim_pod *pod)
{
    struct records *intruders = &wait_of(world, waiting)->intruders;
    *ARENA_PUSH(&world->arena, intruders->items, intruders->count) = &pod->record;
}

static void note_claim(struct world *world, const struct ledger *ledger, struct sim_pod *pod,
                       const char *node)
{
    const struct gang_claim *claim = claim_against(ledger, node, pod);
    const struct sim_pod *waiting = claim ? waiting_pod(world, claim->gang) : NULL;
    if (waiting && !world_event_count(world, "GangGaveUp", waiting->workload->spec.name) &&
        claim->priority > pod_of(pod)->priority && !ends_by(world, pod, claim->start))
        note_intruder(world, waiting, pod);
}

static bool has_claim(const struct ledger *ledger, const struct sim_pod *pod)
{
    for (size_t i = 0; i < ledger->claim_count; i++)
        if (key_owns(ledger->claims[i].gang, pod) && ledger->claims[i].nodes.count)
            return true;
    return false;
}

static bool has_plan(const struct ledger *ledger, const struct sim_pod *pod)
{
    EACH (plan, ledger)
        if (plan_assignment(plan, pod->record.object->uid))
            return true;
    return false;
}

/* The planner keeps a plan through a blink, and test_node_faults.c shows for how long. */
static bool is_planned_on_a_blink(const struct judged_step *step, const struct sim_pod *pod)
{
    EACH (plan, step->after)
        for (size_t i = 0; key_owns(plan->gang, pod) && i < plan->assignment_count; i++) {
            const struct node_info *node = cache_node(step->cache, plan->assignments[i].node);
            if (node && node->blinks)
                return true;
        }
    return false;
}

/* A slice does not wait for room before its roles are there. Scenes show how long that takes. */
static bool awaits_its_roles(const struct judged_step *step, const struct sim_pod *pod)
{
    for (size_t i = 0; pod->workload->spec.in_slice && i < step->queue->count; i++)
        if (step->queue->decisions[i].cause == WAIT_MORE_PODS)
            return true;
    return false;
}

/* Its own pods may be at fault, so for a while after they were rejected it stops nothing. */
static bool was_rejected(const struct judged_step *step, const struct sim_pod *pod)
{
    for (size_t i = 0; i < step->queue->count; i++)
        if (key_owns(step->queue->decisions[i].gang->key, pod))
            return step->queue->decisions[i].gang->avoids_firmly;
    return false;
}

/* It stops work only for its ideal span. */
static bool is_patient(const struct judged_step *step, const struct sim_pod *pod)
{
    for (size_t i = 0; i < step->queue->count; i++)
        if (key_owns(step->queue->decisions[i].gang->key, pod))
            return step->queue->decisions[i].is_patient;
    return false;
}

static bool could_preempt(const struct judged_step *step, const struct sim_pod *waiting)
{
    struct world *world = step->world;
    const struct workload_spec *spec = &waiting->workload->spec;
    if (!world->policy->placement.preemption || spec->lone || spec->never_preempts ||
        awaits_its_roles(step, waiting) || is_planned_on_a_blink(step, waiting) || spec->min_size ||
        was_rejected(step, waiting) || is_patient(step, waiting) || world->api.budget_count ||
        step->actions->stalled_gangs || world_event_count(world, "GangGaveUp", spec->name) ||
        world_event_count(world, "GangNotStarting", spec->name))
        return false;
    /* Only the scheduler's refusal shows that another pod has the devices of a plan. */
    if (world->uses_dra && has_plan(step->after, waiting))
        return false;
    struct occupancy occupancy = {.arena = step->arena};
    EACH_POD (pod, world)
        if (pod_takes_room(pod) &&
            (pod_of(pod)->priority >= spec->priority || pod->record.object->deleting))
            occupancy_add(&occupancy, pod, pod->node);
    struct occupancy now = occupancy_now(world, step->arena);
    struct ledger windows = {.reserved = step->after->reserved};
    return gang_surely_fits(world, &(struct fit_question){waiting,
                                                          &occupancy,
                                                          {step->before, &windows},
                                                          .after_stops = true}) &&
           !gang_surely_fits(world, &(struct fit_question){waiting, &now, {NULL}});
}

static bool a_move_outranks(const struct ledger *ledger, const char *node, int32_t priority)
{
    EACH (stop, ledger)
        EACH (assignment, &stop->room)
            if (stop->room.priority > priority && text_equal(assignment->node, node))
                return true;
    return false;
}

static bool takes_any_free_node(const struct ledger *ledger, int32_t above)
{
    EACH (claim, ledger)
        if (claim->anywhere && claim->priority > above)
            return true;
    return false;
}

/* A higher priority may claim the nodes that were freed for a gang, or be moved to them. */
static void excuse_the_outranked(const struct judged_step *step)
{
    for (size_t i = 0; i < step->before->claim_count; i++) {
        const struct gang_claim *claim = &step->before->claims[i];
        const struct sim_pod *pod = claim->freed ? waiting_pod(step->world, claim->gang) : NULL;
        for (size_t at = 0; pod && at < claim->nodes.count; at++) {
            const struct gang_claim *rival =
                claim_against(step->after, claim->nodes.items[at], pod);
            if ((rival && rival->priority > claim->priority) ||
                takes_any_free_node(step->after, claim->priority) ||
                a_move_outranks(step->after, claim->nodes.items[at], claim->priority))
                *wait_of(step->world, pod) = (struct wait){0};
        }
    }
}

/* A sick node of a reservation is replaced some seconds after its fault. */
static bool replaces_a_reserved_node(const struct judged_step *step)
{
    for (size_t i = 0; i < step->before->reserved.count; i++) {
        const struct reserved_nodes *old = &step->before->reserved.items[i];
        const struct reserved_nodes *new = ledger_reserved_nodes(step->after, old->name);
        for (size_t at = 0; new &&at < new->nodes.count; at++)
            if (!strings_contain(&old->nodes, new->nodes.items[at]))
                return true;
    }
    return false;
}

/* It is closed to all once the rejected pod's like has started elsewhere. */
static bool has_a_rejecting_node(const struct judged_step *step)
{
    struct node_infos nodes = cluster_nodes(cache_cluster(step->cache));
    for (size_t i = 0; i < nodes.count; i++)
        if (nodes.items[i]->marks.rejects)
            return true;
    return false;
}

/* A pod to come is let in when its room is first held, and not when it takes that room. */
static bool was_expected(const struct judged_step *step, const struct admission *admission)
{
    const struct plan *plan = ledger_plan(step->before, admission->plan->gang);
    for (size_t i = 0; plan && i < plan->assignment_count; i++) {
        const struct assignment *hold = &plan->assignments[i];
        if (!hold->pod && !hold->vacated && text_equal(hold->node, admission->node))
            return true;
    }
    return false;
}

void waits_note_step(const struct judged_step *step, const struct admissions *admissions)
{
    struct world *world = step->world;
    excuse_the_outranked(step);
    if (replaces_a_reserved_node(step) || has_a_rejecting_node(step))
        excuse_up_to(world, INT32_MAX);
    if (admissions->count || step->actions->eviction_count)
        waits_catch_up(world);
    for (size_t i = 0; step->knows_all && i < step->actions->eviction_count; i++) {
        const struct sim_pod *waiting = waiting_pod(world, step->actions->evictions[i].gang);
        for (size_t at = 0; waiting && at < step->actions->evictions[i].victim_count; at++)
            *LIST_PUSH(&world->arena, &wait_of(world, waiting)->chosen) =
                arena_strdup(&world->arena, step->actions->evictions[i].victims[at].pod.uid);
    }
    for (size_t i = 0; i < admissions->count; i++) {
        struct sim_pod *pod = admissions->items[i].pod;
        excuse_up_to(world, step->knows_all ? pod_of(pod)->priority : INT32_MAX);
        if (!step->knows_all || pod->workload->spec.unknown_rule ||
            was_expected(step, &admissions->items[i]))
            continue;
        note_claim(world, step->after, pod, admissions->items[i].node);
        EACH_POD (waiting, world)
            if (pod_waits(waiting) && pod_of(waiting)->priority > pod_of(pod)->priority &&
                !has_claim(step->after, waiting) && could_preempt(step, waiting))
                note_intruder(world, waiting, pod);
    }
}

/* A planned pod was judged when it got its plan, which no later claim takes back. */
void waits_note_pass(struct world *world, const struct extender_args *args, const char *node)
{
    waits_catch_up(world);
    if (extender_ledger(args) != world_ledger(world))
        excuse_up_to(world, INT32_MAX);
    else if (!has_plan(world_ledger(world), sim_pod_of(world, args->pod)))
        note_claim(world, world_ledger(world), sim_pod_of(world, args->pod), node);
}

static void check_victim(struct world *world, const struct eviction *eviction,
                         const struct wait *wait, const struct sim_pod *victim)
{
    for (size_t i = 0; i < wait->intruders.count; i++)
        if (wait->intruders.items[i] == &victim->record)
            violated(world, NOT_STARTED_TO_BE_STOPPED,
                     "%s was let in ahead of %s, and is now stopped for it", victim->record.name,
                     eviction->gang);
    for (size_t i = 0; i < wait->victims.count; i++) {
        const struct sim_pod *earlier = (const struct sim_pod *)wait->victims.items[i];
        if (earlier != victim && earlier->workload == victim->workload &&
            earlier->rank == victim->rank)
            violated(world, NOT_STARTED_TO_BE_STOPPED,
                     "%s is stopped for %s, as %s was in the same wait", victim->record.name,
                     eviction->gang, earlier->record.name);
    }
}

void check_stop(struct world *world, const struct eviction *eviction)
{
    const struct sim_pod *waiting = waiting_pod(world, eviction->gang);
    if (!waiting || waiting->workload->spec.unknown_rule ||
        !words_contain(WORDS(CAUSE_PREEMPTION, CAUSE_CONSOLIDATION), eviction->cause))
        return;
    waits_catch_up(world);
    struct wait *wait = wait_of(world, waiting);
    if (!text_equal(wait->gainer, eviction->gang))
        wait->victims.count = 0;
    wait->gainer = arena_strdup(&world->arena, eviction->gang);
    for (size_t i = 0; i < eviction->victim_count; i++) {
        struct record *victim = api_by_uid(world, &pod_kind, eviction->victims[i].pod.uid);
        if (!victim || !((struct sim_pod *)victim)->node)
            continue;
        check_victim(world, eviction, wait, (struct sim_pod *)victim);
        /* A write may land late, when its claim has been dropped or its victim is leaving. */
        if (strings_contain(&wait->chosen, eviction->victims[i].pod.uid) &&
            has_claim(world_ledger(world), waiting) && pod_is_active((struct sim_pod *)victim))
            *ARENA_PUSH(&world->arena, wait->victims.items, wait->victims.count) = victim;
    }
}
