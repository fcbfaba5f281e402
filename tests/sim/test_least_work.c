/* Which of several victims goes, and how much of it. */
#include "tests/sim/world/by_hand.h"

#define BOTH "preemption: true, requeue: true"
#define THREE_NODES WORDS("b1-r1-n1", "b1-r1-n2", "b1-r1-n3")

static void an_elastic_gang_gives_up_its_surplus_runs_on_and_grows_back(void **state)
{
    struct world *world = world_open_fleet(BOTH, 1, 3);
    SUBMIT(world, "low", .size = 3, .min_size = 2, .on = THREE_NODES);
    SUBMIT(world, "high", .priority = 100, .runs_for = 10 * MINUTE);
    world_run(world, 9 * MINUTE);
    assert_string_equal(world_nodes_of(world, "high"), "b1-r1-n3");
    assert_int_equal(world_running(world, "low"), 2);
    world_run(world, 2 * MINUTE);
    assert_int_equal(world_running(world, "low"), 3);
    assert_string_equal(world_stopped(world), "evict low-2");
    world_close(world);
}

static void an_elastic_gang_that_falls_below_its_minimum_is_repaired_as_any_other(void **state)
{
    for (int evicts = 0; evicts <= 1; evicts++) {
        struct world *world = world_open_fleet(evicts ? "evictIncomplete: true" : "", 1, 3);
        SUBMIT(world, "g", .size = 4, .min_size = 3, .stops_in = 20 * SECOND);
        world_run(world, HOUR);
        world_delete_pod(world, world_member(world, "g", 0));
        world_run(world, MINUTE);
        assert_string_equal(world_stopped(world), "");
        assert_int_equal(world_running(world, "g"), 3);

        world_run(world, HOUR);
        world_patch(world, world_node(world, "b1-r1-n2"), "spec: {unschedulable: true}");
        world_delete_pod(world, world_member(world, "g", 1));
        world_run(world, MINUTE);
        assert_string_equal(world_stopped(world), "");
        world_run(world, 10 * MINUTE);
        assert_string_equal(world_stopped(world), evicts ? "suspend Job g" : "");
        world_close(world);
    }
}

static void the_last_members_of_an_elastic_job_are_left_to_finish(void **state)
{
    struct world *world = world_open_fleet("", 1, 3);
    SUBMIT(world, "g", .size = 4, .min_size = 3);
    world_run(world, HOUR);
    world_patch(world, world_node(world, "b1-r1-n1"), "spec: {unschedulable: true}");
    world_patch(world, &world_member(world, "g", 0)->record, "status: {phase: Succeeded}");
    world_run(world, HOUR);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void it_goes_whole_if_the_surplus_is_too_little_or_its_loss_would_fail_it(void **state)
{
    for (int size = 1; size <= 2; size++) {
        struct world *world = world_open_fleet(BOTH, 1, 3);
        SUBMIT(world, "low", .size = 3, .min_size = 2, .fails_after = size, .on = THREE_NODES);
        SUBMIT(world, "high", .size = size, .priority = 100);
        world_run(world, MINUTE);
        assert_string_equal(world_stopped(world), "suspend Job low");
        assert_int_equal(world_running(world, "high"), size);
        assert_false(world_workload(world, "low")->ended);
        world_close(world);
    }
}

static void two_gangs_that_take_a_part_each_stop_it_whole(void **state)
{
    struct world *world = world_open_fleet(BOTH, 1, 3);
    SUBMIT(world, "low", .size = 3, .min_size = 2, .on = THREE_NODES);
    SUBMIT(world, "first", .priority = 200);
    SUBMIT(world, "second", .size = 2, .priority = 100);
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "first") + world_running(world, "second"), 3);
    assert_int_equal(world_workload(world, "low")->failures, 0);
    world_close(world);
}

/* `young` is preempted and comes back, and so long after that another gang needs a node. */
static const char *second_victim(enum controller kind, bool lone, int64_t away, int64_t later)
{
    struct world *world = world_open_fleet(BOTH, 1, 2);
    SUBMIT(world, "old", kind, .lone = lone, .on = WORDS("b1-r1-n1"));
    world_run(world, MINUTE);
    SUBMIT(world, "young", kind, .lone = lone, .on = WORDS("b1-r1-n2"));
    world_run(world, MINUTE);
    SUBMIT(world, "first", .priority = 100, .runs_for = away);
    world_run(world, away + later);
    assert_string_equal(world_nodes_of(world, "young"), "b1-r1-n2");
    assert_non_null(strstr(world_stopped(world), "young"));
    SUBMIT(world, "second", .priority = 100);
    world_run(world, MINUTE);
    bool is_old = text_equal(world_nodes_of(world, "second"), "b1-r1-n1");
    assert_int_equal(world_running(world, "second"), 1);
    world_close(world);
    return is_old ? "old" : "young";
}

static void the_shortest_run_goes_unless_it_has_just_been_restarted(void **state)
{
    assert_string_equal(second_victim(JOB, false, 3 * HOUR, 10 * MINUTE), "old");
    assert_string_equal(second_victim(JOB, false, MINUTE, 2 * HOUR), "young");
    for (int lone = 0; lone <= 1; lone++) {
        assert_string_equal(second_victim(REPLICA_SET, lone, MINUTE, 10 * MINUTE), "old");
        assert_string_equal(second_victim(REPLICA_SET, lone, MINUTE, 2 * HOUR), "young");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_elastic_gang_gives_up_its_surplus_runs_on_and_grows_back),
        cmocka_unit_test(an_elastic_gang_that_falls_below_its_minimum_is_repaired_as_any_other),
        cmocka_unit_test(the_last_members_of_an_elastic_job_are_left_to_finish),
        cmocka_unit_test(it_goes_whole_if_the_surplus_is_too_little_or_its_loss_would_fail_it),
        cmocka_unit_test(two_gangs_that_take_a_part_each_stop_it_whole),
        cmocka_unit_test(the_shortest_run_goes_unless_it_has_just_been_restarted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
