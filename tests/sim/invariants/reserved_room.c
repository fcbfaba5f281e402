/* Reserved room goes to nothing that may not use it, in a step or in /filter. */
#include "cluster/fields/well_known.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/invariants/reservations.h"

/* Gangs go by age, unless one has members in place or room kept by a peer, or run times or teams
 * order them. */
static bool is_surely_behind(const struct judged_step *step, const struct sim_pod *pod,
                             const struct gang_claim *claim)
{
    const struct sim_workload *workload = pod->workload;
    for (int rank = 0; rank < workload->slot_count; rank++)
        if (workload->slots[rank].made > 1 ||
            (workload->slots[rank].pod && workload->slots[rank].pod->node))
            return false;
    EACH_KNOWN_POD (other, step->cache)
        if (key_owns(claim->gang, sim_pod_of(step->world, other)) &&
            (other->node_name ||
             !text_equal(other->object.namespace, pod_of(pod)->object.namespace) ||
             other->object.created + SECOND > workload->submitted_at))
            return false;
    return !step->world->policy->placement.shortest_first && !workload->spec.base_gang;
}

/* Room that a plan kept for a pod to come is the gang's already. Not so a lost member's. */
static bool was_held(const struct judged_step *step, const struct admission *admission)
{
    const struct plan *plan = ledger_plan(step->before, admission->plan->gang);
    for (size_t i = 0; plan && i < plan->assignment_count; i++)
        if (text_equal(plan->assignments[i].node, admission->node) && !plan->assignments[i].vacated)
            return true;
    return false;
}

static void check_claim(const struct judged_step *step, const struct admission *admission)
{
    const struct sim_pod *pod = admission->pod;
    const struct gang_claim *before = claim_against(step->before, admission->node, pod);
    const struct gang_claim *after = claim_against(step->after, admission->node, pod);
    if (!before || !after || !text_equal(before->gang, after->gang) ||
        ends_by(step->world, pod, before->start) || ends_by(step->world, pod, after->start))
        return;
    int32_t priority = pod_of(pod)->priority;
    if (priority < after->priority ||
        (priority == after->priority && !before->lower_only && !after->lower_only &&
         ((before->freed && after->freed) || is_surely_behind(step, pod, after))))
        violated(step->world, RESERVED_ROOM_IS_KEPT, "%s is planned on %s, which %s has claimed",
                 pod->record.name, admission->node, after->gang);
}

void check_reserved_room(const struct judged_step *step, const struct admissions *admissions)
{
    for (size_t i = 0; i < admissions->count; i++) {
        const struct admission *admission = &admissions->items[i];
        const struct sim_pod *pod = admission->pod;
        if (was_held(step, admission))
            continue;
        struct node_load load =
            node_load(step->world, step->cache, step->after, admission->node, pod);
        if (load.held && load.running + load.planned + load.held > load.capacity)
            violated(step->world, RESERVED_ROOM_IS_KEPT, "%s is planned on room held on %s",
                     pod->record.name, admission->node);
        if (maintenance_forbids(step->world, known_node(step->cache, admission->node), pod))
            violated(step->world, RESERVED_ROOM_IS_KEPT, "%s is planned into maintenance on %s",
                     pod->record.name, admission->node);
        if (reservation_forbids(step->world, step->after, admission->node, pod, true))
            violated(step->world, RESERVED_ROOM_IS_KEPT, "%s is planned into a reservation on %s",
                     pod->record.name, admission->node);
        check_claim(step, admission);
    }
}

static bool is_planned(const struct extender_args *args, const struct sim_pod *pod)
{
    for (size_t i = 0; args->stored && i < args->stored->ledger.plan_count; i++)
        if (key_owns(args->stored->ledger.plans[i].gang, pod))
            return true;
    return labels_get(&args->pod->annotations, KEY_PLAN) != NULL;
}

void check_lone_pod_passes(struct world *world, const struct extender_args *args, const char *node)
{
    const struct sim_pod *pod = sim_pod_of(world, args->pod);
    const struct ledger *ledger = extender_ledger(args);
    const struct node *known = known_node(args->cache, node);
    if (!ledger || !known || is_planned(args, pod))
        return;
    const struct gang_claim *claim = claim_against(ledger, node, pod);
    struct node_load load = node_load(world, args->cache, ledger, node, pod);
    int reserved = load.planned + load.held;
    const char *against = claim && claim->priority - claim->lower_only >= args->pod->priority &&
                                  !ends_by(world, pod, claim->start)
                              ? "a claim"
                          : maintenance_forbids(world, known, pod)              ? "maintenance"
                          : reservation_forbids(world, ledger, node, pod, true) ? "a reservation"
                          : reserved && load.running + reserved + pod->gpus > load.capacity
                              ? "planned or held room"
                              : NULL;
    if (against)
        violated(world, RESERVED_ROOM_IS_KEPT, "/filter passes %s for %s, in spite of %s", node,
                 pod->record.name, against);
}
