/* No GPU is promised twice, and a gang is released whole, in stages, or not at all. */
#include "planner/queue/stages.h"
#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/seeds/draw.h"

#include <sys/param.h>

static int64_t staged_at(const struct ledger *ledger, const struct plan *plan)
{
    EACH (stop, ledger)
        if (text_equal(stop->cause, CAUSE_STAGES) && text_equal(stop->room.gang, plan->gang))
            return stop->at;
    return 0;
}

static void check_whole(const struct judged_step *step, const struct admission *admission)
{
    const struct sim_workload *workload = admission->pod->workload;
    const struct workload_spec *spec = &workload->spec;
    if (spec->lone || workload->ended)
        return;
    EACH_KNOWN_POD (pod, step->cache)
        if (pod->node_name && !pod->finished && sim_pod_of(step->world, pod)->gpus &&
            sim_pod_of(step->world, pod)->workload == workload)
            return;
    /* Until the watch brings the workload, nothing tells of the pods to come. */
    if ((spec->kind == JOB_SET || spec->kind == POD_GANG) && !step->knows_all &&
        !store_get(cache_store(step->cache), workload->record->object->kind,
                   workload->record->object->namespace, spec->name))
        return;
    /* Its order outlasts a rollback, and excuses only the plan that it was given with. */
    if (workload_is_ordered(workload) &&
        staged_at(step->after, admission->plan) > staged_at(step->before, admission->plan))
        return;
    /* The replica may not have seen that it was scaled up. */
    int left = spec->size == workload->first_size ? spec->completions : workload->first_size;
    int succeeded = 0, seen_to = 0; /* the latter may have been deleted since */
    for (int rank = 0; rank < workload->slot_count; rank++)
        succeeded += workload->slots[rank].pod && pod_of(workload->slots[rank].pod)->succeeded;
    EACH_KNOWN_POD (pod, step->cache)
        seen_to += pod->succeeded && sim_pod_of(step->world, pod)->workload == workload;
    left -= MAX(succeeded, seen_to);
    int needed = MIN(left, spec->min_size ? spec->min_size : workload->first_size) -
                 (spec->master_gpus == NO_GPUS);
    if ((int)admission->plan->assignment_count < needed)
        violated(step->world, PROMISED_ONCE_AND_WHOLE, "%s is released with %zu of %d members",
                 spec->name, admission->plan->assignment_count, needed);
}

static const char *rack_of(struct world *world, const char *name)
{
    const struct record *node = name ? world_find(world, &node_kind, name) : NULL;
    return node ? TEXT(world, "%s/%s", node_label(node, "block"), node_label(node, "rack")) : NULL;
}

/* The constraint is the base gang's, and goes with it. */
static void check_replica(const struct judged_step *step, const struct admission *admission)
{
    struct world *world = step->world;
    const struct sim_workload *own = admission->pod->workload;
    const struct sim_workload *other = other_of_replica(world, own);
    if (!other || !step->knows_all || own->ended || other->ended || world->extras & LATE_LABELS)
        return;
    const char *rack = rack_of(world, admission->node);
    /* A late binding may have split them, and then each gang stays where it is. */
    EACH_POD (pod, world)
        if (pod->workload == own && pod_is_active(pod) &&
            text_equal(rack_of(world, pod_of(pod)->node_name), rack))
            return;
    EACH_POD (pod, world) {
        const char *theirs = pod->workload == other && pod_is_active(pod)
                                 ? rack_of(world, pod_of(pod)->node_name)
                                 : NULL;
        if (theirs && !text_equal(theirs, rack))
            violated(world, PROMISED_ONCE_AND_WHOLE, "%s is planned outside the rack of %s",
                     admission->pod->record.name, pod->record.name);
    }
}

void check_promises(const struct judged_step *step, const struct admissions *admissions)
{
    for (size_t i = 0; i < admissions->count; i++) {
        const struct admission *admission = &admissions->items[i];
        struct node_load load =
            node_load(step->world, step->cache, step->after, admission->node, admission->pod);
        /* Which devices a bound pod has is known only from its claim, whose watch may be behind. */
        bool sees_use = step->knows_all || !step->world->uses_dra;
        int promised = (sees_use ? load.running + load.terminating : 0) + load.planned;
        if (promised > load.capacity)
            violated(step->world, PROMISED_ONCE_AND_WHOLE,
                     "with %s, %d of the %d GPUs of %s are used or planned",
                     admission->pod->record.name, promised, load.capacity, admission->node);
        check_whole(step, admission);
        check_replica(step, admission);
    }
}

static bool assigns(const struct ledger *ledger, const struct pod *pod, const char *node)
{
    for (size_t i = 0; i < ledger->plan_count; i++) {
        const struct assignment *assignment = plan_assignment(&ledger->plans[i], pod->object.uid);
        if (assignment && text_equal(assignment->node, node))
            return true;
    }
    return false;
}

/* By the replica's own ledger, or by one that was stored since. */
void check_member_passes(struct world *world, const struct extender_args *args, const char *node)
{
    for (size_t i = world->api.change_count; args->stored && i--;) {
        const struct watch_event *event = &world->api.changes[i].event;
        if (event->kind != &ledger_secret_kind)
            continue;
        const struct ledger_state *stored = &((const struct ledger_secret *)event->object)->stored;
        if (assigns(&stored->ledger, args->pod, node))
            return;
        if (stored == args->stored)
            break;
    }
    violated(world, PROMISED_ONCE_AND_WHOLE, "/filter passes %s for %s, which no ledger gives it",
             node, args->pod->object.name);
}
