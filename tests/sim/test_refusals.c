/* Repair, against a scheduler that has a rule which the planner cannot see. */
#include "tests/sim/world/by_hand.h"

static size_t refusals;

static void count_refusals(struct world *world, struct server *server, struct round *round)
{
    refusals += round->step->actions.refusals;
}

static struct world *open_with_rule(bool (*accepts)(const struct sim_pod *, const struct record *))
{
    struct world *world = world_open("holdLimit: 1h");
    world->scheduler.accepts = accepts;
    world->tampering.decided = count_refusals;
    refusals = 0;
    return world;
}

static void assert_starts_within(struct world *world, int size, int64_t limit)
{
    BARE_GANG(world, "g", .size = size);
    world_run(world, limit);
    assert_int_equal(world_running(world, "g"), size);
}

static bool in_the_last_rack(const struct sim_pod *pod, const struct record *node)
{
    return text_starts_with(node->name, "b3-r4-");
}

static void refusals_rule_out_racks_and_then_blocks(void **state)
{
    struct world *world = open_with_rule(in_the_last_rack);
    FLEET(world, .blocks = 3, .racks = 4, .nodes = 32);
    assert_starts_within(world, 2, 10 * MINUTE);
    assert_in_range(refusals, 2, 2 * 12);
    world_close(world);
}

static bool is_good(const struct sim_pod *pod, const struct record *node)
{
    return text_equal(node_label(node, "pool"), "good");
}

static void a_pool_that_crosses_the_racks_is_ruled_out_by_its_label(void **state)
{
    struct world *world = open_with_rule(is_good);
    for (int i = 0; i < 256; i++)
        world_add_node(world, TEXT(world, "n%d", i), 8,
                       TEXT(world, "block: b%d, rack: r%d, pool: %s", i / 64, i / 16,
                            i == 250 ? "good" : "bad"));
    assert_starts_within(world, 1, 10 * MINUTE);
    assert_in_range(refusals, 1, 6);
    world_close(world);
}

static bool is_the_last(const struct sim_pod *pod, const struct record *node)
{
    return text_equal(node->name, "b1-r1-n60");
}

static void no_ban_ends_before_the_search_does(void **state)
{
    struct world *world = open_with_rule(is_the_last);
    FLEET(world, .racks = 1, .nodes = 60);
    assert_starts_within(world, 1, 20 * MINUTE);
    assert_int_equal(refusals, 59);
    world_close(world);
}

static bool is_not_first(const struct sim_pod *pod, const struct record *node)
{
    return !text_equal(node->name, "b1-r1-n1") && !text_equal(node->name, "b1-r1-n2");
}

static void two_bad_nodes_do_not_drive_members_from_their_rack(void **state)
{
    struct world *world = open_with_rule(is_not_first);
    FLEET(world, .racks = 2, .nodes = 8);
    assert_starts_within(world, 4, MINUTE);
    assert_int_equal(refusals, 2);
    assert_null(strstr(world_nodes_of(world, "g"), "b1-r2-"));
    world_close(world);
}

static size_t refusals_if_attempts_end_with(const char *reason)
{
    struct world *world = open_with_rule(NULL);
    FLEET(world, .racks = 1, .nodes = 2);
    BARE_GANG(world, "g");
    for (int second = 0; second < 180; second++)
        if (world_step(world, SECOND)->write_count)
            world_fail_attempt(world, "g-0", reason, "nein");
    world_close(world);
    return refusals;
}

static void a_failed_call_is_no_refusal(void **state)
{
    assert_int_equal(refusals_if_attempts_end_with("SchedulerError"), 0);
    assert_true(refusals_if_attempts_end_with("Unschedulable") > 0);
}

static void a_gang_that_is_bound_only_in_part_soon_stops_no_more_work(void **state)
{
    const enum controller kinds[] = {JOB, STATEFUL_SET, LEADER_WORKER_SET};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        struct world *world = world_open_fleet("", 1, 2);
        SUBMIT(world, "low", REPLICA_SET, .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
        struct sim_workload *high =
            SUBMIT(world, "high", kinds[i], .size = 2, .priority = 100, .unknown_rule = NOT_RANK_1);
        world_run(world, HOUR);
        assert_int_equal(world_running(world, "low"), 2);
        size_t stops = world->stopped.count;
        world_change_leader(world, 0);
        world_run(world, 5 * MINUTE);
        assert_int_equal(world->stopped.count, stops);

        high->spec.unknown_rule = NO_UNKNOWN_RULE;
        world_run(world, HOUR);
        assert_int_equal(world_running(world, "high"), 2);
        world_close(world);
    }
}

static void only_a_second_rollback_makes_a_gang_sit_out(void **state)
{
    struct world *world = world_open_fleet("holdLimit: 1m", 1, 2);
    SUBMIT(world, "job", .size = 2, .unknown_rule = NOT_RANK_1);
    world_run(world, 90 * SECOND);
    assert_string_equal(world_stopped(world), "suspend Job job");
    world_run(world, MINUTE);
    assert_string_equal(world_stopped(world), "suspend Job job, suspend Job job");
    assert_string_equal(world_annotation(world, "job-0.3", "topogate.io/waiting"),
                        "gang job: the scheduler keeps binding only a part of it; it is planned "
                        "again after 1m");
    world_close(world);
}

/* Three refusals take up nearly all of its holdLimit. */
static void a_gang_does_not_give_up_while_its_victims_are_leaving(void **state)
{
    struct world *world = world_open_fleet("holdLimit: 5s", 1, 3);
    world_add_node(world, "b1-r2-n1", 8, "block: b1, rack: r2");
    SUBMIT(world, "low", .stops_in = 20 * SECOND, .on = WORDS("b1-r2-n1"));
    SUBMIT(world, "high", .priority = 100, .required_level = "rack", .unknown_rule = NOT_IN_RACK_1);
    world_run(world, 30 * SECOND);
    assert_string_equal(world_stopped(world), "suspend Job low");
    assert_int_equal(world_event_count(world, "GangGaveUp", "high"), 0);
    assert_string_equal(world_nodes_of(world, "high"), "b1-r2-n1");
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(refusals_rule_out_racks_and_then_blocks),
        cmocka_unit_test(a_pool_that_crosses_the_racks_is_ruled_out_by_its_label),
        cmocka_unit_test(no_ban_ends_before_the_search_does),
        cmocka_unit_test(two_bad_nodes_do_not_drive_members_from_their_rack),
        cmocka_unit_test(a_failed_call_is_no_refusal),
        cmocka_unit_test(a_gang_that_is_bound_only_in_part_soon_stops_no_more_work),
        cmocka_unit_test(only_a_second_rollback_makes_a_gang_sit_out),
        cmocka_unit_test(a_gang_does_not_give_up_while_its_victims_are_leaving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
