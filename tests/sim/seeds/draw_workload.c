#include "base/hash.h"
#include "tests/sim/seeds/draw.h"
#include "tests/sim/world/fit.h"

static const char *const kinds[] = {[JOB] = "Job",
                                    [BARE_PODS] = "bare pods",
                                    [REPLICA_SET] = "ReplicaSet",
                                    [STATEFUL_SET] = "StatefulSet",
                                    [PYTORCH_JOB] = "PyTorchJob",
                                    [MPI_JOB] = "MPIJob",
                                    [JOB_SET] = "JobSet",
                                    [LEADER_WORKER_SET] = "LeaderWorkerSet",
                                    [POD_GANG] = "PodGang"};

/* Leaves the dice as they are, so that fewer of the stories in test_seeds.c change. */
static bool one_in(const struct world *world, unsigned count)
{
    return hash_number(hash_number(HASH_START, world->dice[1]), world->dice[2]) % count == 0;
}

static void draw_gang(struct world *world, struct workload_spec *spec)
{
    spec->kind = (enum controller)ONE_OF(world, JOB, JOB, JOB, JOB, BARE_PODS, REPLICA_SET,
                                         STATEFUL_SET, PYTORCH_JOB, JOB_SET, LEADER_WORKER_SET);
    spec->size = (int)ONE_OF(world, 1, 2, 2, 2, 3, 4);
    spec->gpus = (int)ONE_OF(world, 4, 4, 4, 2, 1);
    if (spec->kind == PYTORCH_JOB) {
        spec->size += spec->size == 1;
        spec->master_gpus = (int)ONE_OF(world, 1, 2, 4);
        spec->master_gpus = one_in(world, 3) ? NO_GPUS : spec->master_gpus;
        spec->kind = one_in(world, 4) ? MPI_JOB : spec->kind;
    }
    if (spec->kind == JOB_SET || spec->kind == LEADER_WORKER_SET) {
        spec->size += spec->size == 1;
        spec->ordered = world_chance(world, 40);
        spec->collects_after = ONE_OF(world, 0, 100, 2 * SECOND);
    }
    if (world_chance(world, 25))
        spec->required_level = world_chance(world, 75) ? "rack" : "block";
    if (spec->kind == JOB && spec->size == 4 && world_chance(world, 50))
        spec->segment_size = 2;
    else if (spec->kind == JOB && spec->size > 1 && world_chance(world, 20))
        spec->min_size = spec->size - 1;
    else if (spec->kind == JOB && world_chance(world, 15))
        spec->completions = spec->size + 1;
    spec->spreads = !spec->required_level && !spec->segment_size && world_chance(world, 8);
}

static void draw_lone_pods(struct world *world, struct workload_spec *spec)
{
    spec->lone = true;
    spec->kind = (enum controller)ONE_OF(world, BARE_PODS, REPLICA_SET, JOB);
    spec->size = spec->kind == JOB ? 1 : (int)ONE_OF(world, 1, 1, 2, 3);
    spec->gpus = (int)ONE_OF(world, 1, 1, 2, 4);
}

static void draw_times(struct world *world, struct workload_spec *spec)
{
    if (spec->kind != REPLICA_SET && spec->kind != STATEFUL_SET && spec->kind < JOB_SET &&
        world_chance(world, 75))
        spec->runs_for = ONE_OF(world, 10 * SECOND, 30 * SECOND, 90 * SECOND);
    if (spec->runs_for && world_chance(world, 50))
        spec->run_time = spec->runs_for * ONE_OF(world, 1, 3, 3, 4) / 2;
    spec->grace = ONE_OF(world, 5 * SECOND, 30 * SECOND);
    spec->grace = one_in(world, 13) ? 2 * MINUTE : spec->grace;
    spec->stops_in = ONE_OF(world, 1, 200, SECOND, 4 * SECOND, spec->grace);
    spec->claims_linger = world->uses_dra ? ONE_OF(world, 0, 100, 2 * SECOND) : 0;
    spec->pace = ONE_OF(world, 0, 0, 0, 50, 700);
    spec->replaces_after = ONE_OF(world, 0, 0, SECOND, 10 * SECOND);
}

static void tell_of(struct world *world, const struct workload_spec *spec)
{
    const struct {
        const char *name;
        int64_t value;
    } numbers[] = {
        {"size", spec->size},
        {"gpus", spec->gpus},
        {"cpus", spec->cpus},
        {"tolerates", spec->tolerates},
        {"priority", spec->priority},
        {"lone", spec->lone},
        {"min_size", spec->min_size},
        {"master_gpus", spec->master_gpus},
        {"completions", spec->completions},
        {"fails_after", spec->fails_after},
        {"failure_rules", spec->failure_rules},
        {"segment_size", spec->segment_size},
        {"run_time", spec->run_time},
        {"runs_for", spec->runs_for},
        {"grace", spec->grace},
        {"movable", spec->movable},
        {"never_preempts", spec->never_preempts},
        {"is_kueues", spec->is_kueues},
        {"names_gang", spec->names_gang},
        {"unknown_rule", spec->unknown_rule},
        {"host_port", spec->host_port},
        {"ordered", spec->ordered},
        {"collects_after", spec->collects_after},
        {"in_slice", spec->in_slice},
        {"native", spec->native},
        {"native_rack", spec->native_rack},
        {"spreads", spec->spreads},
        {"claims_linger", spec->claims_linger},
        {"pace", spec->pace},
    };
    const char *text =
        TEXT(world, "%s in %s", kinds[spec->kind], spec->namespace ? spec->namespace : "ns");
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (numbers[i].value)
            text = TEXT(world, "%s, %s %d", text, numbers[i].name, (int)numbers[i].value);
    world_tell(world, "%s is submitted: %s%s%s%s%s%s%s%s%s", spec->name, text,
               spec->pool ? ", in the pool " : "", or_nothing(spec->pool),
               spec->volume_rack ? ", with a volume in " : "", or_nothing(spec->volume_rack),
               spec->required_level ? ", in one " : "", or_nothing(spec->required_level),
               spec->avoids ? ", avoids " : "", or_nothing(spec->avoids));
}

static const char *next_name(struct world *world)
{
    return TEXT(world, "%c", (char)('a' + world->workload_count));
}

static const char *name_of(struct world *world, size_t index)
{
    return index < world->workload_count ? world->workloads[index]->spec.name : next_name(world);
}

static void submit(struct world *world, struct workload_spec spec)
{
    if (world->story)
        tell_of(world, &spec);
    world_submit(world, spec);
}

static bool has_slice(const struct world *world)
{
    for (size_t i = 0; i < world->workload_count; i++)
        if (world->workloads[i]->spec.in_slice)
            return true;
    return false;
}

/* Two roles, as a DisaggregatedSet makes them. */
static void submit_slice(struct world *world, struct workload_spec spec)
{
    spec.in_slice = true;
    spec.size = 2;
    spec.spreads = false;
    spec.avoids = spec.required_level = NULL;
    for (int role = 0; role < 2; role++) {
        spec.name = next_name(world);
        spec.gpus = (int)ONE_OF(world, 1, 2, 2, 4);
        spec.priority += role && one_in(world, 5) ? 5 : 0;
        submit(world, spec);
    }
}

/* A base gang and a scaled one, which Grove names after it. */
static void submit_replica(struct world *world, struct workload_spec spec)
{
    spec.kind = POD_GANG;
    spec.base_gang = spec.name;
    spec.spreads = false;
    spec.avoids = spec.required_level = NULL;
    for (int scaled = 0; scaled < 2; scaled++) {
        spec.size = (int)ONE_OF(world, 1, 2, 2);
        spec.gpus = (int)ONE_OF(world, 1, 2, 2, 4);
        submit(world, spec);
        spec.name = TEXT(world, "%s-%s", spec.base_gang, next_name(world));
    }
}

/* The scheduler cannot replace a pod once others have succeeded, so these run for ever. */
static void make_native(const struct world *world, struct workload_spec *spec)
{
    if (spec->kind != JOB || spec->lone || spec->size == 1 || spec->min_size || spec->completions ||
        spec->spreads || world->uses_dra || !one_in(world, 11))
        return;
    spec->native = true;
    spec->native_rack = !spec->required_level && one_in(world, 2);
    spec->runs_for = 0;
}

/* One that is never bound may take what was freed for another, which would stop work again. */
static bool has_unknown_rule(const struct world *world)
{
    for (size_t i = 0; i < world->workload_count; i++)
        if (world->workloads[i]->spec.unknown_rule)
            return true;
    return false;
}

static void draw_extras(struct world *world, struct workload_spec *spec)
{
    if (world->extras & FEW_CPUS) {
        spec->cpus = (int)ONE_OF(world, 1, 4, 4, 8, 12);
        spec->gpus = spec->lone && world_chance(world, 60) ? NO_GPUS : spec->gpus;
    }
    if (world->extras & OTHER_OWNERS && spec->kind != BARE_PODS && world_chance(world, 30))
        spec->is_kueues = true;
    if (world->extras & OTHER_OWNERS && spec->kind == PYTORCH_JOB && world_chance(world, 50))
        spec->names_gang = true;
    if (world->extras & UNKNOWN_RULES && !has_unknown_rule(world) && world_chance(world, 25))
        spec->unknown_rule =
            (enum unknown_rule)ONE_OF(world, NOT_IN_RACK_1, ONE_A_NODE, NOT_RANK_1);
    if (world->extras & NODE_POOLS) {
        spec->tolerates = world_chance(world, 60);
        if (!spec->spreads && world_chance(world, 30))
            spec->pool = world_chance(world, 50) ? "first" : "second";
    }
}

void draw_workload(struct world *world)
{
    size_t index = world->workload_count;
    struct workload_spec spec = {.name = next_name(world)};
    (world_chance(world, 25) ? draw_lone_pods : draw_gang)(world, &spec);
    draw_times(world, &spec);
    /* Higher priorities come later, when there is something to preempt. */
    spec.priority = (int)(index < 2 ? ONE_OF(world, 0, 0, 0, 10) : ONE_OF(world, 0, 10, 10, 100));
    spec.never_preempts = world_chance(world, 10);
    spec.movable = world_chance(world, 40);
    if (spec.kind == JOB || spec_is_kubeflows(&spec))
        spec.fails_after = (int)ONE_OF(world, 0, 0, 1, 4);
    if (spec.kind == JOB && world_chance(world, 30))
        spec.failure_rules = (int)ONE_OF(world, IGNORES_DISRUPTIONS, FAILS_ON_ANY_EXIT,
                                         IGNORES_DISRUPTIONS | FAILS_ON_ANY_EXIT);
    spec.host_port = world_chance(world, 12) ? 29500 : 0;
    if (world_chance(world, 12))
        spec.avoids = name_of(world, (size_t)world_draw(world, (int64_t)index + 1));
    if (world_chance(world, 40))
        spec.namespace = world_chance(world, 50) ? "second" : "third";
    /* Anti-affinity reaches no other namespace, which the fake scheduler does not know. */
    if (spec.avoids && !text_equal(spec.avoids, spec.name))
        spec.namespace = world_workload(world, spec.avoids)->spec.namespace;
    if (!spec.spreads && one_in(world, 23))
        spec.volume_rack = spec.namespace ? "r2" : "r1";
    make_native(world, &spec);
    draw_extras(world, &spec);
    if (spec.kind == LEADER_WORKER_SET && !has_slice(world) && world_chance(world, 50))
        submit_slice(world, spec);
    else if (spec.kind == STATEFUL_SET && one_in(world, 4))
        submit_replica(world, spec);
    else
        submit(world, spec);
}

void draw_bound_pod(struct world *world, const struct record *node)
{
    struct occupancy occupancy = occupancy_now(world, &world->arena);
    struct workload_spec spec = {next_name(world), BARE_PODS, .size = 1, .lone = true,
                                 .on = WORDS(node->name)};
    spec.gpus = (int)ONE_OF(world, 1, 2, 4);
    spec.priority = (int)ONE_OF(world, -5, 0, 100);
    draw_times(world, &spec);
    if (!world->uses_dra && occupancy_gpus(&occupancy, node) + spec.gpus <= node_gpus(node))
        submit(world, spec);
}
