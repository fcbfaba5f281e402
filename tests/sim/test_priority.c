/* A PriorityClass means what it means in Kubernetes, with no setting. */
#include "cluster/fields/well_known.h"
#include "tests/sim/world/world.h"

static void a_gang_that_loses_a_node_evicts_a_spare(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 4);
    SUBMIT(world, "run", .size = 2, .priority = 1000, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    SUBMIT(world, "spare", BARE_PODS, .size = 2, .lone = true, .priority = -10,
           .on = WORDS("b1-r1-n3", "b1-r1-n4"));
    world_run(world, SECOND);
    world_remove(world, world_node(world, "b1-r1-n2"));
    world_remove(world, &world_pod(world, "run-1")->record);
    world_run(world, 20 * SECOND);
    assert_int_equal(world_running(world, "run"), 2);
    assert_int_equal(world_running(world, "spare"), 1);
    world_close(world);
}

/* The gang claims the first rack, which never drains. Nodes come free elsewhere, one at a time. */
static void a_sweep_takes_no_freed_node_that_a_higher_gang_needs(void **state)
{
    for (int never_preempts = 0; never_preempts < 2; never_preempts++) {
        struct world *world = world_open("");
        FLEET(world, .racks = 3, .nodes = 3);
        SUBMIT(world, "busy", BARE_PODS, .size = 9, .lone = true, .priority = 1000,
               .on = WORDS("b1-r1-n1", "b1-r1-n2", "b1-r1-n3", "b1-r2-n1", "b1-r2-n2", "b1-r2-n3",
                           "b1-r3-n1", "b1-r3-n2", "b1-r3-n3"));
        SUBMIT(world, "gang", .size = 3, .priority = 1000, .never_preempts = never_preempts);
        SUBMIT(world, "sweep", BARE_PODS, .size = 8, .lone = true);
        world_run(world, 5 * SECOND);
        for (int rank = 2; rank < 9; rank += 3) {
            assert_int_equal(world_running(world, "gang"), 0);
            world_remove(world, &world_member(world, "busy", rank)->record);
            world_run(world, 5 * SECOND);
            assert_int_equal(world_running(world, "sweep"), 0);
        }
        assert_int_equal(world_running(world, "gang"), 3);
        world_remove(world, &world_member(world, "busy", 0)->record);
        world_run(world, 5 * SECOND);
        assert_int_equal(world_running(world, "sweep"), 1);
        assert_string_equal(world_stopped(world), "");
        world_close(world);
    }
}

/* The gang waits for the first node, which is free in an hour. */
static struct world *with_a_waiting_gang(int priority, const char *labels)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 2);
    SUBMIT(world, "busy", BARE_PODS, .lone = true, .priority = 1000, .run_time = HOUR,
           .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "gang", .size = 2, .priority = priority, .labels = labels);
    world_run(world, 5 * SECOND);
    return world;
}

static void a_claim_by_priority_lets_in_equals_and_what_ends_in_time(void **state)
{
    static const struct {
        int priority;
        int64_t run_time;
        int runs;
    } cases[] = {{99, 0, 0}, {99, 2 * HOUR, 0}, {99, MINUTE, 1}, {100, 0, 1}};
    for (size_t i = 0; i < COUNT(cases); i++)
        for (int size = 1; size <= 2; size++) {
            struct world *world = with_a_waiting_gang(100, NULL);
            SUBMIT(world, "next", .size = size, .gpus = 4, .lone = size == 1,
                   .priority = cases[i].priority, .run_time = cases[i].run_time);
            world_run(world, 5 * SECOND);
            assert_int_equal(world_running(world, "next"), cases[i].runs * size);
            world_close(world);
        }
}

static void a_gang_that_kueue_has_admitted_claims_at_once(void **state)
{
    for (int admitted = 0; admitted < 2; admitted++) {
        struct world *world = with_a_waiting_gang(0, admitted ? KEY_KUEUE_POD_SET ": main" : NULL);
        SUBMIT(world, "next", .lone = true);
        world_run(world, 5 * SECOND);
        assert_int_equal(world_running(world, "next"), !admitted);
        world_close(world);
    }
}

static void a_claim_by_priority_lapses(void **state)
{
    struct world *world = world_open("claimAfter: 10m");
    FLEET(world, .racks = 2, .nodes = 2);
    SUBMIT(world, "busy", BARE_PODS, .size = 3, .lone = true, .priority = 100,
           .on = WORDS("b1-r1-n1", "b1-r1-n2", "b1-r2-n1"));
    SUBMIT(world, "gang", .size = 2, .priority = 100);
    world_run(world, SECOND);
    SUBMIT(world, "low", .lone = true);
    world_run(world, 9 * MINUTE);
    assert_int_equal(world_running(world, "low"), 0);
    world_run(world, 2 * MINUTE);
    assert_int_equal(world_running(world, "low"), 1);
    world_close(world);
}

static void a_false_run_time_ends_when_the_claimant_is_ready(void **state)
{
    enum {
        OVERRUNS,
        IS_RAISED,
        IS_RAISED_UNSEEN,
        RESTARTS,
        WAYS
    };
    for (int way = 0; way < WAYS; way++) {
        struct world *world = world_open("claimAfter: 0s");
        FLEET(world, .racks = 1, .nodes = 2);
        SUBMIT(world, "busy", BARE_PODS, .lone = true, .run_time = 2 * MINUTE,
               .runs_for = 2 * MINUTE, .on = WORDS("b1-r1-n1"));
        SUBMIT(world, "gang", .size = 2, .never_preempts = true);
        world_run(world, 5 * SECOND);
        bool lone = way != RESTARTS;
        SUBMIT(world, "liar", lone ? BARE_PODS : JOB, .size = lone ? 1 : 2, .gpus = 4, .lone = lone,
               .run_time = 30 * SECOND, .runs_for = lone ? 0 : 25 * SECOND,
               .completions = lone ? 0 : 100, .pace = 3 * SECOND);
        if (way == IS_RAISED_UNSEEN)
            world_bind(world, world_pod(world, "liar-0"), "b1-r1-n2");
        else
            world_run(world, 10 * SECOND);
        assert_true(world_running(world, "liar"));
        if (way == IS_RAISED || way == IS_RAISED_UNSEEN)
            world_patch(world, &world_pod(world, "liar-0")->record,
                        "metadata: {annotations: {" KEY_RUN_TIME ": 9h}}");
        world_run(world, 100 * SECOND);
        assert_string_equal(world_stopped(world), "");
        world_run(world, 30 * SECOND);
        assert_int_equal(world_running(world, "gang"), 2);
        world_close(world);
    }
}

/* Every member is lost, and the controller takes its time. `next` waits at the same priority. */
static struct world *restarting(enum controller kind, int priority_of_next)
{
    struct world *world = world_open("holdLimit: 1m");
    FLEET(world, .racks = 1, .nodes = 2);
    SUBMIT(world, "run", kind, .size = 2, .priority = 10, .replaces_after = 20 * SECOND);
    world_run(world, 5 * SECOND);
    SUBMIT(world, "next", .size = 2, .priority = priority_of_next, .never_preempts = true);
    world_run(world, 5 * SECOND);
    world_delete_pod(world, world_pod(world, "run-0"));
    world_run(world, 2 * SECOND);
    world_delete_pod(world, world_pod(world, "run-1"));
    world_run(world, 5 * SECOND);
    return world;
}

static void a_workload_keeps_its_room_through_a_restart(void **state)
{
    const enum controller kinds[] = {JOB, STATEFUL_SET, PYTORCH_JOB};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        struct world *world = restarting(kinds[i], 10);
        world_change_leader(world, 0);
        world_run(world, MINUTE);
        assert_int_equal(world_running(world, "run"), 2);
        assert_int_equal(world_ledger(world)->stop_count, 0);
        world_close(world);
    }
}

static void that_room_goes_to_a_higher_priority(void **state)
{
    struct world *world = restarting(JOB, 11);
    assert_int_equal(world_running(world, "next"), 2);
    world_close(world);
}

static void that_room_is_given_up_with_the_workload_or_after_the_hold_limit(void **state)
{
    for (int deleted = 0; deleted < 2; deleted++) {
        struct world *world = restarting(JOB, 10);
        if (deleted)
            world_delete_workload(world, "run");
        world->controllers_paused = true;
        world_run(world, 5 * SECOND);
        assert_int_equal(world_running(world, "next"), deleted * 2);
        world_run(world, 2 * MINUTE);
        assert_int_equal(world_running(world, "next"), 2);
        world_close(world);
    }
}

static bool only_low(const struct sim_pod *pod, const struct record *node)
{
    return !pod_of(pod)->priority;
}

static void a_gang_that_the_scheduler_refuses_soon_stops_no_more_work(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 1);
    world->scheduler.accepts = only_low;
    SUBMIT(world, "low", REPLICA_SET, .lone = true);
    world_run(world, SECOND);
    SUBMIT(world, "high", .priority = 100);
    world_run(world, HOUR);
    assert_string_equal(world_stopped(world), "evict low-0, evict low-0.2");
    world->scheduler.accepts = NULL;
    world_run(world, HOUR);
    assert_int_equal(world_running(world, "high"), 1);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gang_that_the_scheduler_refuses_soon_stops_no_more_work),
        cmocka_unit_test(a_gang_that_loses_a_node_evicts_a_spare),
        cmocka_unit_test(a_sweep_takes_no_freed_node_that_a_higher_gang_needs),
        cmocka_unit_test(a_claim_by_priority_lets_in_equals_and_what_ends_in_time),
        cmocka_unit_test(a_gang_that_kueue_has_admitted_claims_at_once),
        cmocka_unit_test(a_claim_by_priority_lapses),
        cmocka_unit_test(a_false_run_time_ends_when_the_claimant_is_ready),
        cmocka_unit_test(a_workload_keeps_its_room_through_a_restart),
        cmocka_unit_test(that_room_goes_to_a_higher_priority),
        cmocka_unit_test(that_room_is_given_up_with_the_workload_or_after_the_hold_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
