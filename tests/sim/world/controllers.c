#include "cluster/fields/well_known.h"
#include "tests/sim/world/devices.h"
#include "tests/sim/world/manifests.h"
#include "tests/sim/world/world.h"

#include <sys/param.h>

bool pod_is_active(const struct sim_pod *pod)
{
    return pod && !pod->record.gone && !pod->record.object->deleting && !pod_of(pod)->finished;
}

static bool has_started(const struct sim_pod *pod)
{
    return pod_is_active(pod) && pod_of(pod)->node_name && !pod_of(pod)->not_started;
}

static const struct suspension *suspension_of(const struct sim_workload *workload)
{
    return &((const struct workload *)workload->record->object)->suspension;
}

bool workload_is_suspended(const struct sim_workload *workload)
{
    return workload->record && suspension_of(workload)->suspended;
}

bool spec_is_kubeflows(const struct workload_spec *spec)
{
    return spec->kind == PYTORCH_JOB || spec->kind == MPI_JOB;
}

bool workload_is_ordered(const struct sim_workload *workload)
{
    return workload->spec.kind == STATEFUL_SET || workload->spec.ordered;
}

static bool restarts_whole(const struct sim_workload *workload)
{
    return workload->spec.kind == JOB_SET || workload->spec.kind == LEADER_WORKER_SET;
}

static void restart(struct world *world, struct sim_workload *workload)
{
    TELL(world, "%s restarts", workload->spec.name);
    workload->restarts++;
    workload->restarted_at = world->now;
}

static bool may_write(struct world *world, struct sim_workload *workload)
{
    if (!world_await(world, workload->next_write))
        return false;
    workload->next_write = world->now + workload->spec.pace;
    return true;
}

static void create_pod(struct world *world, struct sim_workload *workload, int rank,
                       const char *node)
{
    const cJSON *json = manifests_pod(world, workload, rank);
    struct sim_claim *claim = devices_claim(world, &json);
    if (node)
        json = kubelet_started(world, json, node);
    else if (!workload->spec.lone && server_gates(world, json))
        json =
            json_with(&world->arena, json, WORDS("spec", "schedulingGates"),
                      json_list_of(&world->arena, api_with(world, NULL, WORDS("name"), KEY_GANG)));
    struct sim_pod *pod = (struct sim_pod *)api_create(world, &pod_kind, json);
    TELL(world, "%s is created%s%s", pod->record.name, node ? " on " : "", or_nothing(node));
    pod->workload = workload;
    pod->rank = rank;
    pod->gpus = manifests_gpus(workload, rank);
    pod->claim = claim;
    if (claim)
        claim->pod = pod;
    if (node)
        devices_allocate(world, pod);
    workload->slots[rank] = (struct slot){.pod = pod,
                                          .made = workload->slots[rank].made + 1,
                                          .restarts = workload->restarts,
                                          .revision = workload->revision};
}

static void dismiss(struct world *world, struct sim_workload *workload, struct slot *slot)
{
    if (!pod_is_active(slot->pod) || !may_write(world, workload))
        return;
    slot->dismissed = true;
    slot->killed = pod_is_running(pod_of(slot->pod));
    world_delete_pod(world, slot->pod);
}

static void dismiss_from(struct world *world, struct sim_workload *workload, int first)
{
    for (int rank = first; rank < workload->slot_count; rank++)
        dismiss(world, workload, &workload->slots[rank]);
}

/* The operator deletes a leader itself. The garbage collector gets to the rest. */
static void collect_old_pods(struct world *world, struct sim_workload *workload)
{
    for (int rank = 0; rank < workload->slot_count; rank++) {
        struct slot *slot = &workload->slots[rank];
        if (!slot->pod || slot->pod->record.gone || slot->restarts == workload->restarts ||
            !((!rank && workload->spec.kind == LEADER_WORKER_SET) ||
              world_await(world, workload->restarted_at + workload->spec.collects_after)))
            continue;
        if (pod_of(slot->pod)->finished)
            world_remove(world, &slot->pod->record);
        else
            dismiss(world, workload, slot);
    }
}

/* With maxSurge: 0 and maxUnavailable: 1. Old pods that do not run go at once. */
static void replace_old_replicas(struct world *world, struct sim_workload *workload)
{
    bool all_run = true;
    struct slot *old = NULL;
    for (struct slot *slot = workload->slots; slot < workload->slots + workload->slot_count;
         slot++) {
        bool runs = has_started(slot->pod);
        all_run &= runs;
        if (slot->revision != workload->revision && !runs)
            dismiss(world, workload, slot);
        else if (slot->revision != workload->revision)
            old = slot;
    }
    if (all_run && old)
        dismiss(world, workload, old);
}

static bool awaits_old_pods(const struct sim_workload *workload, int rank)
{
    int waits_for = !rank && workload->spec.kind == LEADER_WORKER_SET ? 1 : workload->slot_count;
    for (const struct slot *slot = workload->slots; slot < workload->slots + waits_for; slot++)
        if (slot->pod && !slot->pod->record.gone && slot->restarts != workload->restarts)
            return true;
    return false;
}

static void set_condition(struct world *world, struct sim_workload *workload, const char *type,
                          bool status)
{
    world_patch(world, workload->record, "status: {conditions: [{type: %s, status: '%s'}]}", type,
                status ? "True" : "False");
}

static void note_needless_harm(struct world *world, struct sim_workload *workload, const char *harm)
{
    TELL(world, "%s %s", workload->spec.name, harm);
    workload->needless_harm = harm;
}

/* Any loss that is not its controller's doing stands for a disruption. Gives whether it is fatal.
 */
static bool count_loss(struct world *world, struct sim_workload *workload, struct slot *slot)
{
    const struct workload_spec *spec = &workload->spec;
    slot->lost_at = world->now;
    if (restarts_whole(workload)) {
        if (slot->restarts == workload->restarts)
            restart(world, workload);
        return false;
    }
    if (spec->failure_rules & IGNORES_DISRUPTIONS &&
        (!pod_of(slot->pod)->finished || slot->pod->record.object->deleting))
        return false;
    workload->failures++;
    /* An elastic Job runs on, which is worth a failure that it can spare. */
    if (slot->evicted && !(spec->min_size && workload->failures != spec->fails_after))
        note_needless_harm(world, workload, "counts an eviction, and could have been suspended");
    return spec->failure_rules & FAILS_ON_ANY_EXIT && slot->pod->node &&
           !pod_of(slot->pod)->not_started;
}

/* A pod that its controller has deleted is not counted, but may end the workload all the same. */
static bool fails_by_suspension(struct world *world, struct sim_workload *workload,
                                const struct slot *slot)
{
    const struct workload_spec *spec = &workload->spec;
    if (!slot->killed || !suspension_of(workload)->acknowledged)
        return false;
    if (spec_is_kubeflows(spec) && !workload_is_suspended(workload) && !slot->pod->record.gone) {
        note_needless_harm(world, workload, "fails, as it is resumed while an old pod exists");
        return true;
    }
    bool fails = spec->failure_rules & FAILS_ON_ANY_EXIT && slot->pod->record.gone;
    if (fails && spec->failure_rules & IGNORES_DISRUPTIONS && !workload->was_edited)
        note_needless_harm(world, workload,
                           "fails by its FailJob rule, and could have been evicted");
    return fails;
}

static void count_outcomes(struct world *world, struct sim_workload *workload)
{
    int succeeded = 0;
    bool news = false;
    bool failed = false;
    int failures = workload->failures;
    for (struct slot *slot = workload->slots; slot < workload->slots + workload->slot_count;
         slot++) {
        if (slot->succeeded && slot->pod->record.gone && spec_is_kubeflows(&workload->spec)) {
            *slot =
                (struct slot){.made = slot->made}; /* its operator counts only pods that exist */
        } else if (slot->pod && pod_of(slot->pod)->succeeded) {
            news = news || !slot->succeeded;
            slot->succeeded = true;
            succeeded++;
        } else if (slot->pod && !pod_is_active(slot->pod) && !slot->dismissed && !slot->lost_at) {
            failed |= count_loss(world, workload, slot);
        } else if (slot->pod && workload->record) {
            failed |= fails_by_suspension(world, workload, slot);
        }
    }
    const struct workload_spec *spec = &workload->spec;
    bool has_status = workload->record && spec->kind == JOB;
    if (news && has_status)
        api_update(world, workload->record,
                   json_with_number(&world->arena, workload->record->json,
                                    WORDS("status", "succeeded"), succeeded));
    if (workload->failures > failures && has_status)
        api_update(world, workload->record,
                   json_with_number(&world->arena, workload->record->json,
                                    WORDS("status", "failed"), workload->failures));
    failed |= spec->fails_after && workload->failures >= spec->fails_after;
    workload->ended = failed || (succeeded && succeeded == spec->completions);
    if (workload->ended && workload->record)
        set_condition(world, workload,
                      failed              ? "Failed"
                      : spec->kind == JOB ? "Complete"
                                          : "Succeeded",
                      true);
}

static bool workers_have_started(const struct sim_workload *workload)
{
    for (const struct slot *slot = workload->slots + 1;
         slot < workload->slots + workload->slot_count; slot++)
        if (!slot->succeeded && !has_started(slot->pod))
            return false;
    return true;
}

static bool may_create(struct world *world, const struct sim_workload *workload, int rank)
{
    const struct workload_spec *spec = &workload->spec;
    const struct slot *slot = &workload->slots[rank];
    const struct sim_pod *before =
        spec->kind == STATEFUL_SET && rank ? slot[-1].pod : workload->slots->pod;
    if (rank && workload_is_ordered(workload) &&
        !(pod_is_active(before) && pod_is_running(pod_of(before))))
        return false;
    if (awaits_old_pods(workload, rank) ||
        (!rank && spec->kind == MPI_JOB && !workers_have_started(workload)) ||
        (rank && spec->kind == LEADER_WORKER_SET && !pod_is_active(before)))
        return false;
    if (!slot->pod)
        return true;
    bool has_fixed_names =
        spec->kind == STATEFUL_SET || spec_is_kubeflows(spec) || spec->kind == LEADER_WORKER_SET;
    if (has_fixed_names && pod_of(slot->pod)->finished)
        world_remove(world, &slot->pod->record);
    bool awaits_old_pod = has_fixed_names || (spec->failure_rules && !pod_of(slot->pod)->finished);
    return spec->kind != BARE_PODS && (slot->pod->record.gone || !awaits_old_pod) &&
           world_await(world,
                       slot->lost_at + MAX(spec->replaces_after,
                                           spec->lone && pod_of(slot->pod)->finished ? SECOND : 0));
}

static void control(struct world *world, struct sim_workload *workload)
{
    if (!workload->ended)
        count_outcomes(world, workload);
    collect_old_pods(world, workload);
    if (workload->spec.kind == REPLICA_SET)
        replace_old_replicas(world, workload);
    bool suspended = workload_is_suspended(workload);
    int rank = 0;
    for (int wanted = workload->ended || suspended ? 0 : workload->spec.size;
         wanted && rank < workload->spec.completions; rank++) {
        const struct slot *slot = &workload->slots[rank];
        wanted -= !slot->succeeded;
        if (!slot->succeeded && !pod_is_active(slot->pod) && may_create(world, workload, rank) &&
            may_write(world, workload))
            create_pod(world, workload, rank, NULL);
    }
    if (!rank || !restarts_whole(workload))
        dismiss_from(world, workload, rank);

    /* A controller reports a suspension once it has deleted all the pods. */
    if (workload->ended || !workload->record || suspended == suspension_of(workload)->acknowledged)
        return;
    for (int i = 0; suspended && i < workload->slot_count; i++)
        if (pod_is_active(workload->slots[i].pod))
            return;
    set_condition(world, workload, "Suspended", suspended);
}

void controllers_act(struct world *world)
{
    for (size_t i = 0; i < world->workload_count; i++)
        control(world, world->workloads[i]);
}

static void add_slots(struct world *world, struct sim_workload *workload)
{
    while (workload->slot_count < workload->spec.completions)
        (void)ARENA_PUSH(&world->arena, workload->slots, workload->slot_count);
}

static struct sim_workload *add_workload(struct world *world, struct workload_spec spec)
{
    spec.size = spec.size ? spec.size : 1;
    spec.gpus = spec.gpus ? spec.gpus : 8;
    spec.completions = MAX(spec.completions, spec.size);
    spec.master_gpus = spec.kind == MPI_JOB ? NO_GPUS : spec.master_gpus;
    struct sim_workload *workload = ARENA_NEW(&world->arena, struct sim_workload, 1);
    *ARENA_PUSH(&world->arena, world->workloads, world->workload_count) = workload;
    *workload = (struct sim_workload){.spec = spec,
                                      .index = world->workload_count - 1,
                                      .submitted_at = world_wall(world),
                                      .first_size = spec.size};
    add_slots(world, workload);
    manifests_create(world, workload);
    return workload;
}

struct sim_workload *world_submit(struct world *world, struct workload_spec spec)
{
    struct sim_workload *workload = add_workload(world, spec);
    for (int rank = 0; spec.on && spec.on[rank]; rank++)
        create_pod(world, workload, rank, spec.on[rank]);
    control(world, workload);
    return workload;
}

struct sim_workload *world_workload(struct world *world, const char *name)
{
    for (size_t i = world->workload_count; i--;)
        if (text_equal(world->workloads[i]->spec.name, name))
            return world->workloads[i];
    fail_msg("there is no workload %s", name);
    return must(NULL);
}

struct sim_pod *world_member(struct world *world, const char *workload, int rank)
{
    return world_workload(world, workload)->slots[rank].pod;
}

void world_scale(struct world *world, const char *name, int size)
{
    struct sim_workload *workload = world_workload(world, name);
    TELL(world, "%s is scaled to %d", name, size);
    workload->was_edited |= size < workload->spec.size;
    workload->spec.size = workload->spec.completions = size;
    workload->first_size = MIN(workload->first_size, size);
    add_slots(world, workload);
    if (workload->spec.kind == JOB)
        world_patch(world, workload->record, "spec: {parallelism: %d, completions: %d}", size,
                    size);
    else
        world_patch(world, workload->record, "spec: {replicas: %d}", size);
}

void world_roll_out(struct world *world, const char *name, int size)
{
    struct sim_workload *workload = world_workload(world, name);
    workload->revision++;
    if (workload->spec.kind == REPLICA_SET) {
        TELL(world, "%s rolls out", name);
        return;
    }
    workload->spec.size = workload->spec.completions = size;
    workload->first_size = MIN(workload->first_size, size);
    add_slots(world, workload);
    world_patch(world, workload->record, "spec: {leaderWorkerTemplate: {size: %d}}", size);
    restart(world, workload);
}

void world_suspend(struct world *world, const char *name, bool suspends)
{
    struct sim_workload *workload = world_workload(world, name);
    TELL(world, "%s is %s by its user", name, suspends ? "suspended" : "resumed");
    workload->suspended_by_user = suspends;
    workload->was_edited = true;
    const cJSON *json = api_with(world, workload->record->json,
                                 WORDS("metadata", "annotations", KEY_SUSPENDED), NULL);
    api_update(world, workload->record,
               json_with(&world->arena, json, WORDS("spec", "suspend"),
                         api_parse(world, suspends ? "true" : "false")));
}

struct sim_workload *world_submit_again(struct world *world, const char *name)
{
    const struct sim_workload *old = world_workload(world, name);
    world_delete_workload(world, name);
    struct sim_workload *workload = add_workload(world, old->spec);
    for (int rank = 0; rank < workload->slot_count; rank++)
        workload->slots[rank].made = old->slots[rank].made;
    control(world, workload);
    return workload;
}

void world_delete_workload(struct world *world, const char *name)
{
    struct sim_workload *workload = world_workload(world, name);
    TELL(world, "%s is deleted", name);
    workload->ended = true;
    if (workload->record)
        world_remove(world, workload->record);
    dismiss_from(world, workload, 0);
}
