#include "tests/sim/invariants/checks.h"
#include "tests/sim/invariants/knowledge.h"
#include "tests/sim/invariants/reservations.h"

#include <sys/param.h>

#define LOOKS_EVERY (5 * SECOND)
#define STEPS_ARE_COUNTED_FOR (2 * SECOND)

enum {
    MOST_STEPS = 60 /* in that time */
};

const char *const invariant_names[INVARIANTS] = {
    [PROMISED_ONCE_AND_WHOLE] = "no GPU is promised twice, and a gang is released whole",
    [RESERVED_ROOM_IS_KEPT] = "reserved room goes only to what may use it",
    [TEAMS_TAKE_TURNS] = "the team that holds the least goes first, in the queue and in /filter",
    [STOPPED_WORK_IS_NEEDED] = "a gang needs what is stopped for it, and then starts or says why",
    [NOT_STARTED_TO_BE_STOPPED] = "nothing is started, and then stopped for a gang that waited",
    [STOPS_DO_LEAST_HARM] = "no stop harms a workload that another way would have spared",
    [LEDGER_IS_ENOUGH] = "a new leader has the same reservations",
    [DISCARDING_CHANGES_NOTHING] = "a discarded decision changes nothing",
    [STARTS_OR_GIVES_WAY] =
        "a gang gives way to what waits once its start is overdue, and no sooner",
    [REPAIRS_GET_THEIR_TIME] = "a gang that has run is not given up sooner than the policy says",
    [NEVER_SPINS] = "the planner does not take step after step for long",
    [RECOVERS] = "once the faults stop, what fits starts, and nothing stays suspended or reserved",
};

void violated(struct world *world, enum invariant invariant, const char *format, ...)
{
    struct violation *violation = &world->invariants->violation;
    if (violation->detail)
        return;
    va_list arguments;
    va_start(arguments, format);
    *violation = (struct violation){invariant, arena_vprintf(&world->arena, format, arguments)};
    va_end(arguments);
    TELL(world, "VIOLATION: %s", violation->detail);
    world->story = NULL;
}

struct violation invariants_violation(const struct world *world)
{
    return world->invariants->violation;
}

struct admissions admissions_of(const struct judged_step *step)
{
    struct admissions admissions = {0};
    for (size_t i = 0; i < step->after->plan_count; i++) {
        const struct plan *plan = &step->after->plans[i];
        for (size_t at = 0; at < plan->assignment_count; at++) {
            const struct assignment *new = &plan->assignments[at];
            const struct pod *pod = new->pod ? known_pod(step->cache, new->pod) : NULL;
            if (!pod || pod->node_name)
                continue;
            const struct assignment *old =
                plan_assignment(ledger_plan(step->before, plan->gang), new->pod);
            if (!old || !text_equal(old->node, new->node))
                *ARENA_PUSH(step->arena, admissions.items, admissions.count) =
                    (struct admission){sim_pod_of(step->world, pod), plan, new->node};
        }
    }
    return admissions;
}

static bool knows_all(struct world *world, struct server *server, const struct round *round)
{
    EACH_POD (pod, world)
        if (pod->node && !pod_of(pod)->node_name)
            return false;
    return watches_are_current(world, server) && world->api.secret &&
           world->api.secret->object == &round->base->object;
}

static bool is_sampled(const struct invariants *invariants, int every)
{
    return every && invariants->steps % every == 0;
}

static void check_spin(struct world *world, const struct server *server)
{
    struct invariants *invariants = world->invariants;
    /* A controller may make pod after pod, as a kubelet rejects them. */
    bool has_new_pod = false;
    for (size_t *at = &invariants->changes_counted; *at < world->api.change_count; ++*at)
        has_new_pod |=
            world->api.changes[*at].event.kind == &pod_kind && !world->api.changes[*at].before;
    /* Until a deposed leader steps down, the two may overwrite each other's reasons. */
    if (has_new_pod || server != world->lease.holder ||
        world->now >= invariants->counted_since + STEPS_ARE_COUNTED_FOR) {
        invariants->counted_since = world->now;
        invariants->recent_steps = 0;
    }
    if (++invariants->recent_steps > MOST_STEPS)
        violated(world, NEVER_SPINS, "%d steps are taken in a row", invariants->recent_steps);
    if (server->replica.unprompted_commits >= MOST_UNPROMPTED_COMMITS && is_calm(world))
        violated(world, NEVER_SPINS, "its steps undo each other");
}

static void deciding(struct world *world, struct server *server, struct round *round)
{
    struct invariants *invariants = world->invariants;
    assert_in_range(world->workload_count, 0, MOST_WORKLOADS);
    invariants->discarded = NULL;
    invariants->steps++;
    check_spin(world, server);
    if (is_sampled(invariants, invariants->sampling.discarded))
        discard_a_step(world, server, round);
}

static void decided(struct world *world, struct server *server, struct round *round)
{
    struct arena arena = {0};
    struct judged_step step = {.world = world,
                               .arena = &arena,
                               .cache = server->replica.cache,
                               .before = &round->base->stored.ledger,
                               .after = &round->step->actions.ledger,
                               .actions = &round->step->actions,
                               .queue = &round->step->queue,
                               .knows_all = knows_all(world, server, round)};
    FILE *story = world->story;
    struct admissions admissions = admissions_of(&step);
    for (size_t i = 0; i < admissions.count; i++) {
        int64_t *at =
            &world->invariants->first_planned_at[admissions.items[i].pod->workload->index];
        *at = *at ? *at : world_wall(world);
    }
    check_promises(&step, &admissions);
    check_reserved_room(&step, &admissions);
    check_reserved_nodes(&step);
    check_turns(&step, round->step);
    check_victims(&step);
    check_start_stops(&step);
    check_repairs(&step);
    waits_note_step(&step, &admissions);
    if (world->invariants->discarded)
        check_discarded(&step);
    if (is_sampled(world->invariants, world->invariants->sampling.new_leader)) {
        check_table(&step, round);
        check_new_leader(&step, round);
    }
    if (story && !world->story)
        fprintf(story, "           replica %d had decided: %s\n", server->index,
                ledger_summary(&arena, step.after));
    arena_free(&arena);
}

static void filtered(struct world *world, const struct extender_args *args, struct filtered *answer)
{
    for (size_t i = 0; i < args->nodes.count; i++) {
        if (!answer->passes[i])
            continue;
        if (!sim_pod_of(world, args->pod)->gpus)
            continue;
        if (sim_pod_of(world, args->pod)->workload->spec.lone) {
            check_lone_pod_passes(world, args, args->nodes.items[i]);
            check_turn_of_lone_pod(world, args, args->nodes.items[i]);
            waits_note_pass(world, args, args->nodes.items[i]);
        } else {
            check_member_passes(world, args, args->nodes.items[i]);
        }
    }
}

void invariants_watch(struct world *world, struct sampling sampling)
{
    world->invariants = ARENA_NEW(&world->arena, struct invariants, 1);
    world->invariants->sampling = sampling;
    world->checks = (struct hooks){
        .deciding = deciding, .decided = decided, .filtered = filtered, .stopping = check_stop};
}

static void check_harm(struct world *world)
{
    for (size_t i = 0; i < world->workload_count; i++)
        if (world->workloads[i]->needless_harm)
            violated(world, STOPS_DO_LEAST_HARM, "%s %s", world->workloads[i]->spec.name,
                     world->workloads[i]->needless_harm);
}

void invariants_run(struct world *world, int64_t duration)
{
    int64_t end = world->now + duration;
    do {
        world_run(world, MIN(end - world->now, LOOKS_EVERY));
        check_harm(world);
        check_preemptors_start(world);
        check_stuck_gangs_give_way(world);
    } while (world->now < end && !world->invariants->violation.detail);
}
