/* Each check can fail: a scene that breaks nothing does, once the planner's word is tampered with.
 */
#include "planner/ledger/codec.h"
#include "tests/sim/invariants/invariants.h"

#include <stdlib.h>

static void assert_breaks(enum invariant invariant, const char *detail,
                          void (*scene)(struct world *), struct hooks tampering)
{
    for (int tampers = 0; tampers < 2; tampers++) {
        struct world *world = world_open("preemption: true, requeue: true, claimAfter: 0s");
        FLEET(world, .racks = 1, .nodes = 3);
        /* A step that is tampered with differs from any discarded one. */
        invariants_watch(world,
                         (struct sampling){.new_leader = invariant == LEDGER_IS_ENOUGH,
                                           .discarded = invariant == DISCARDING_CHANGES_NOTHING});
        world->tampering = tampers ? tampering : (struct hooks){0};
        scene(world);
        invariants_run(world, MINUTE);
        invariants_check_recovery(world);
        struct violation violation = invariants_violation(world);
        if (tampers) {
            assert_string_equal(strstr(or_nothing(violation.detail), detail)
                                    ? detail
                                    : or_nothing(violation.detail),
                                detail);
            assert_int_equal(violation.invariant, invariant);
        } else {
            assert_string_equal(or_nothing(violation.detail), "");
        }
        world_close(world);
    }
}

/* Has the round store the step's ledger as it now is. */
static void store_tampered(struct round *round)
{
    const struct actions *actions = &round->step->actions;
    char *text = ledger_print(&actions->ledger);
    round->call = text_equal(text, round->base->ledger_text) ? SECRET_NO_CALL : SECRET_COMMIT;
    round->ledger = actions->ledger;
    round->ledger.generation = round->base->stored.ledger.generation + 1;
    free(text);
}

static void a_gang_of_two(struct world *world)
{
    SUBMIT(world, "job", .size = 2);
}

static void a_gang_that_cannot_start(struct world *world)
{
    SUBMIT(world, "job", .size = 4);
}

/* The gang has claimed the first two nodes, of which the first is idle. */
static void a_claim(struct world *world)
{
    SUBMIT(world, "ends", .priority = 500, .on = WORDS("b1-r1-n2"), .run_time = MINUTE,
           .runs_for = MINUTE);
    SUBMIT(world, "stays", .gpus = 4, .priority = 500, .on = WORDS("b1-r1-n3"));
    SUBMIT(world, "high", .size = 2, .priority = 100);
    world_run(world, SECOND);
    assert_string_equal(world_claimed(world, "high"), "b1-r1-n1 b1-r1-n2");
}

static void a_claim_and_a_small_gang(struct world *world)
{
    a_claim(world);
    SUBMIT(world, "small", .gpus = 1);
}

static void a_claim_and_a_lone_pod(struct world *world)
{
    a_claim(world);
    SUBMIT(world, "small", BARE_PODS, .gpus = 1, .lone = true);
}

static void a_node_in_maintenance(struct world *world)
{
    world_plan_maintenance(world, "b1-r1-n1", 0, HOUR);
    SUBMIT(world, "job");
}

/* The first two nodes, each for a window that is open. */
static void two_reservations(struct world *world)
{
    const char *rest = TEXT(world, "namespaces: [own], nodes: 1, start: '%s', end: '%s'",
                            world_stamp(world, 0), world_stamp(world, 10 * HOUR));
    world_set_spec(world, TEXT(world, "reservations: [{name: a, %s}, {name: b, %s}]", rest, rest));
    world_run(world, SECOND);
}

static void reservations_and_a_gang(struct world *world)
{
    two_reservations(world);
    SUBMIT(world, "job");
}

static void reservations_and_a_lone_pod(struct world *world)
{
    two_reservations(world);
    SUBMIT(world, "small", BARE_PODS, .gpus = 1, .lone = true);
}

static void reservations_and_a_service(struct world *world)
{
    two_reservations(world);
    SUBMIT(world, "serve", REPLICA_SET, .lone = true, .on = WORDS("b1-r1-n1"));
}

static void a_preemption(struct world *world)
{
    SUBMIT(world, "cheap", .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "dear", BARE_PODS, .size = 2, .priority = 1, .on = WORDS("b1-r1-n2", "b1-r1-n3"));
    SUBMIT(world, "high", .priority = 100);
}

static void a_victim_that_comes_back(struct world *world)
{
    SUBMIT(world, "cheap", REPLICA_SET, .gpus = 1, .lone = true, .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "top", .size = 2, .priority = 500, .on = WORDS("b1-r1-n2", "b1-r1-n3"));
    SUBMIT(world, "high", .priority = 100);
}

/* "high" could have the last two nodes, and "small" comes with it and fits on the idle one. */
static void a_small_gang_beside_a_preemptor(struct world *world)
{
    SUBMIT(world, "top", .priority = 500, .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "cheap", BARE_PODS, .on = WORDS("b1-r1-n2"));
    SUBMIT(world, "high", .size = 2, .priority = 100);
    SUBMIT(world, "small", BARE_PODS);
}

static void stop_nothing(struct world *world, struct server *server, struct round *round)
{
    round->step->actions.eviction_count = round->step->actions.ledger.stop_count = 0;
    store_tampered(round);
}

static void let_the_small_gang_in_first(struct world *world, struct server *server,
                                        struct round *round)
{
    struct actions *actions = &round->step->actions;
    const struct sim_pod *small = world_member(world, "small", 0);
    if (small->node || !round->step->queue.count)
        return;
    struct gang *gang = round->step->queue.decisions[round->step->queue.count - 1].gang;
    struct assignment assignment = {.pod = small->record.object->uid,
                                    .node = "b1-r1-n3",
                                    .demand = gang->members->demand,
                                    .issued = round->base->stored.ledger.generation + 1};
    struct plan plan = {.gang = gang->key, .assignments = &assignment, .assignment_count = 1};
    plan = plan_copy(&round->arena, &plan);
    if (!round->base->stored.ledger.plan_count) {
        actions->ledger.plans = ARENA_COPY(&round->arena, &plan, 1);
        actions->ledger.plan_count = 1;
    }
    actions->ledger.claim_count = 0;
    stop_nothing(world, server, round);
}

static void plan_all_on_the_first_node(struct world *world, struct server *server,
                                       struct round *round)
{
    const struct ledger *ledger = &round->step->actions.ledger;
    for (size_t i = 0; i < ledger->plan_count; i++)
        for (size_t at = 0; at < ledger->plans[i].assignment_count; at++)
            ledger->plans[i].assignments[at].node = "b1-r1-n1";
    store_tampered(round);
}

static void reserve_a_node_twice(struct world *world, struct server *server, struct round *round)
{
    struct reserved_nodes_list *reserved = &round->step->actions.ledger.reserved;
    if (reserved->count)
        reserved->items[1].nodes = reserved->items[0].nodes;
}

static void move_a_reservation(struct world *world, struct server *server, struct round *round)
{
    if (round->base->stored.ledger.reserved.count)
        round->step->actions.ledger.reserved.items[0].nodes.items[0] = "b1-r1-n3";
}

static void plan_one_member(struct world *world, struct server *server, struct round *round)
{
    if (round->step->actions.ledger.plan_count)
        round->step->actions.ledger.plans->assignment_count = 1;
    store_tampered(round);
}

static void pass_the_lowest_anywhere(struct world *world, const struct extender_args *args,
                                     struct filtered *filtered)
{
    if (!args->pod->priority)
        memset(filtered->passes, true, args->nodes.count);
}

static void evict_one_more(struct world *world, struct server *server, struct round *round)
{
    struct eviction *eviction = round->step->actions.evictions;
    if (round->step->actions.eviction_count) {
        struct evictee *victims = ARENA_NEW(&round->arena, struct evictee, 2);
        victims[0] = victims[1] = eviction->victims[0];
        victims[1].pod.uid = world_pod(world, "dear-0")->record.object->uid;
        *eviction = (struct eviction){eviction->gang, eviction->cause, victims, 2};
    }
}

static void keep_no_plan(struct world *world, struct server *server, struct round *round)
{
    round->step->actions.ledger.plan_count = round->step->actions.write_count = 0;
    store_tampered(round);
}

static void keep_nothing_until_the_victim_is_back(struct world *world, struct server *server,
                                                  struct round *round)
{
    if (world_workload(world, "cheap")->slots->made > 1 && world_running(world, "cheap"))
        return;
    round->step->actions.ledger.claim_count = 0;
    keep_no_plan(world, server, round);
}

static void claim_without_cause(struct world *world, struct server *server, struct round *round)
{
    static const char *nodes[] = {"b1-r1-n1"};
    static struct gang_claim claim = {.gang = "ns/job", .nodes = {nodes, 1}};
    round->step->actions.ledger.claims = &claim;
    round->step->actions.ledger.claim_count = 1;
    round->step->reservations = NULL;
    store_tampered(round);
}

static void claim_outside_the_table(struct world *world, struct server *server, struct round *round)
{
    struct reservations *table = round->step->reservations;
    claim_without_cause(world, server, round);
    round->step->reservations = table;
}

static void take_the_writes_for_sent(struct world *world, struct server *server,
                                     struct round *round)
{
    round->step->actions.write_count = 0;
}

static void resume_nothing(struct world *world, struct server *server, struct round *round)
{
    round->step->actions.resumption_count = 0;
}

#define DECIDED(hook) ((struct hooks){.decided = (hook)})
#define FILTERED(hook) ((struct hooks){.filtered = (hook)})

static void a_broken_promise_is_found(void **state)
{
    assert_breaks(PROMISED_ONCE_AND_WHOLE, "16 of the 8 GPUs", a_gang_of_two,
                  DECIDED(plan_all_on_the_first_node));
    assert_breaks(PROMISED_ONCE_AND_WHOLE, "1 of 2 members", a_gang_of_two,
                  DECIDED(plan_one_member));
    assert_breaks(PROMISED_ONCE_AND_WHOLE, "no ledger gives it", a_gang_that_cannot_start,
                  FILTERED(pass_the_lowest_anywhere));
}

static void the_use_of_reserved_room_is_found(void **state)
{
    assert_breaks(RESERVED_ROOM_IS_KEPT, "which ns/high has claimed", a_claim_and_a_small_gang,
                  DECIDED(plan_all_on_the_first_node));
    assert_breaks(RESERVED_ROOM_IS_KEPT, "in spite of a claim", a_claim_and_a_lone_pod,
                  FILTERED(pass_the_lowest_anywhere));
    assert_breaks(RESERVED_ROOM_IS_KEPT, "into maintenance", a_node_in_maintenance,
                  DECIDED(plan_all_on_the_first_node));
}

static void a_reservation_that_is_not_kept_is_found(void **state)
{
    assert_breaks(RESERVED_ROOM_IS_KEPT, "into a reservation", reservations_and_a_gang,
                  DECIDED(plan_all_on_the_first_node));
    assert_breaks(RESERVED_ROOM_IS_KEPT, "in spite of a reservation", reservations_and_a_lone_pod,
                  FILTERED(pass_the_lowest_anywhere));
    assert_breaks(RESERVED_ROOM_IS_KEPT, "reserved twice", two_reservations,
                  DECIDED(reserve_a_node_twice));
    assert_breaks(RESERVED_ROOM_IS_KEPT, "which is sound", two_reservations,
                  DECIDED(move_a_reservation));
    assert_breaks(RESERVED_ROOM_IS_KEPT, "in an open reservation", reservations_and_a_service,
                  DECIDED(stop_nothing));
}

static void a_needless_victim_is_found(void **state)
{
    assert_breaks(STOPPED_WORK_IS_NEEDED, "fits beside it", a_preemption, DECIDED(evict_one_more));
    assert_breaks(STOPPED_WORK_IS_NEEDED, "does not start", a_preemption, DECIDED(keep_no_plan));
}

static void work_that_is_started_to_be_stopped_is_found(void **state)
{
    assert_breaks(NOT_STARTED_TO_BE_STOPPED, "was let in ahead", a_small_gang_beside_a_preemptor,
                  DECIDED(let_the_small_gang_in_first));
    assert_breaks(NOT_STARTED_TO_BE_STOPPED, "in the same wait", a_victim_that_comes_back,
                  DECIDED(keep_nothing_until_the_victim_is_back));
}

static void a_reservation_that_only_the_leader_knows_is_found(void **state)
{
    assert_breaks(LEDGER_IS_ENOUGH, "a new one \"nothing\"", a_gang_that_cannot_start,
                  DECIDED(claim_without_cause));
    assert_breaks(LEDGER_IS_ENOUGH, "and its ledger \"b1-r1-n1", a_gang_that_cannot_start,
                  DECIDED(claim_outside_the_table));
}

static void a_discarded_step_that_counts_is_found(void **state)
{
    assert_breaks(DISCARDING_CHANGES_NOTHING, "after it was discarded", a_gang_of_two,
                  DECIDED(take_the_writes_for_sent));
}

static void always_come_again(struct world *world, struct server *server, struct round *round)
{
    round->step->actions.revisit = round->now.monotonic + 10;
}

static void a_planner_that_spins_is_found(void **state)
{
    assert_breaks(NEVER_SPINS, "steps are taken in a row", a_gang_that_cannot_start,
                  DECIDED(always_come_again));
}

static void a_job_that_stays_suspended_is_found(void **state)
{
    assert_breaks(RECOVERS, "cheap stays suspended", a_preemption, DECIDED(resume_nothing));
}

static void preempt_one(struct world *world, struct workload_spec victim)
{
    victim.name = "low";
    victim.size = 3;
    victim.on = WORDS("b1-r1-n1", "b1-r1-n2", "b1-r1-n3");
    world_submit(world, victim);
    SUBMIT(world, "high", .priority = 5);
}

static void a_plain_job(struct world *world)
{
    preempt_one(world, (struct workload_spec){0});
}

static void a_job_that_only_eviction_spares(struct world *world)
{
    preempt_one(world,
                (struct workload_spec){.failure_rules = IGNORES_DISRUPTIONS | FAILS_ON_ANY_EXIT});
}

static void a_slow_pytorch_job(struct world *world)
{
    preempt_one(world, (struct workload_spec){.kind = PYTORCH_JOB, .stops_in = 20 * SECOND});
}

static void only_evict(struct world *world, struct server *server, struct round *round)
{
    const struct actions *actions = &round->step->actions;
    for (size_t i = 0; i < actions->eviction_count; i++) {
        actions->evictions[i].suspension_count = 0;
        for (size_t at = 0; at < actions->evictions[i].victim_count; at++)
            actions->evictions[i].victims[at].by_suspension = false;
    }
}

static void only_suspend(struct world *world, struct server *server, struct round *round)
{
    if (round->step->actions.eviction_count)
        world_patch(world, world_workload(world, "low")->record, "spec: {suspend: true}");
    round->step->actions.eviction_count = 0;
}

static void resume_at_once(struct world *world, struct server *server, struct round *round)
{
    struct record *low = world_workload(world, "low")->record;
    if (json_at(low->json, "status.conditions") &&
        workload_is_suspended(world_workload(world, "low")))
        world_patch(world, low, "spec: {runPolicy: {suspend: false}}");
}

static void a_stop_that_does_needless_harm_is_found(void **state)
{
    assert_breaks(STOPS_DO_LEAST_HARM, "could have been suspended", a_plain_job,
                  DECIDED(only_evict));
    assert_breaks(STOPS_DO_LEAST_HARM, "could have been evicted", a_job_that_only_eviction_spares,
                  DECIDED(only_suspend));
    assert_breaks(STOPS_DO_LEAST_HARM, "an old pod exists", a_slow_pytorch_job,
                  DECIDED(resume_at_once));
}

static void a_job_that_cannot_pull(struct world *world)
{
    START_RULE(world, .workload = "bad", .fault = PULL_FAILS);
    SUBMIT(world, "bad", .size = 3);
    invariants_run(world, SECOND);
    SUBMIT(world, "next", .runs_for = MINUTE);
    invariants_run(world, 7 * MINUTE);
    START_RULE(world, .workload = "bad");
}

static void never_stop(struct world *world, struct server *server, struct round *round)
{
    round->step->actions.eviction_count = 0;
}

static void blame(struct round *round, const char *cause)
{
    for (size_t i = 0; i < round->step->actions.eviction_count; i++)
        round->step->actions.evictions[i].cause = cause;
}

static void blame_the_start(struct world *world, struct server *server, struct round *round)
{
    blame(round, CAUSE_NOT_STARTING);
}

static void a_start_that_is_cut_short_or_never_given_up_is_found(void **state)
{
    assert_breaks(STARTS_OR_GIVES_WAY, "keeps next-0 waiting", a_job_that_cannot_pull,
                  DECIDED(never_stop));
    assert_breaks(STARTS_OR_GIVES_WAY, "is not overdue", a_plain_job, DECIDED(blame_the_start));
}

static void blame_a_lost_member(struct world *world, struct server *server, struct round *round)
{
    blame(round, CAUSE_INCOMPLETE);
}

static void a_rollback_of_a_gang_that_has_run_is_found(void **state)
{
    assert_breaks(REPAIRS_GET_THEIR_TIME, "is rolled back", a_plain_job,
                  DECIDED(blame_a_lost_member));
}

static void two_teams_that_wait(struct world *world)
{
    SUBMIT(world, "runs", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    SUBMIT(world, "more", .size = 4);
    SUBMIT(world, "other", .size = 4, .namespace = "second");
}

static void reverse_the_queue(struct world *world, struct server *server, struct round *round)
{
    const struct queue_result *queue = &round->step->queue;
    for (size_t i = 0; i < queue->count; i++)
        queue->decisions[i].position = queue->count - i;
}

static void lone_pods_of_two_teams(struct world *world)
{
    world_set_placement(world, "claimAfter: 1h");
    SUBMIT(world, "flood", BARE_PODS, .size = 3, .lone = true, .runs_for = 20 * SECOND);
    SUBMIT(world, "more", BARE_PODS, .size = 3, .lone = true);
    SUBMIT(world, "other", BARE_PODS, .lone = true, .namespace = "second");
    world_run(world, SECOND);
    if (world->tampering.filtered)
        world_passing(world, "more-0");
}

static void a_team_out_of_turn_is_found(void **state)
{
    assert_breaks(TEAMS_TAKE_TURNS, "more is ahead of other", two_teams_that_wait,
                  DECIDED(reverse_the_queue));
    assert_breaks(TEAMS_TAKE_TURNS, "out of its team's turn", lone_pods_of_two_teams,
                  (struct hooks){.filtered = pass_the_lowest_anywhere});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_promise_is_found),
        cmocka_unit_test(the_use_of_reserved_room_is_found),
        cmocka_unit_test(a_rollback_of_a_gang_that_has_run_is_found),
        cmocka_unit_test(a_team_out_of_turn_is_found),
        cmocka_unit_test(a_reservation_that_is_not_kept_is_found),
        cmocka_unit_test(a_needless_victim_is_found),
        cmocka_unit_test(work_that_is_started_to_be_stopped_is_found),
        cmocka_unit_test(a_reservation_that_only_the_leader_knows_is_found),
        cmocka_unit_test(a_discarded_step_that_counts_is_found),
        cmocka_unit_test(a_stop_that_does_needless_harm_is_found),
        cmocka_unit_test(a_start_that_is_cut_short_or_never_given_up_is_found),
        cmocka_unit_test(a_planner_that_spins_is_found),
        cmocka_unit_test(a_job_that_stays_suspended_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
