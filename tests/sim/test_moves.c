/* Which work is moved, to repair it or to make room, and who gets the room. */
#include "tests/sim/world/by_hand.h"

#define MOVABLE "topogate.io/movable: 'true'"
#define BOTH_NODES WORDS("b1-r1-n1", "b1-r1-n2")

/* The suspended Job's controller deletes its pods, which go at once, and reports that. */
static void wind_down(struct world *world, const char *job)
{
    controllers_act(world);
    world_remove_pods(world, job);
}

static void a_broken_gang_moves_after_the_hold_limit_to_room_that_is_held(void **state)
{
    struct world *world = world_open_fleet("requeue: true", 2, 2);
    LONE_POD(world, "thief", .on = WORDS("b1-r1-n2"));
    LONE_POD(world, "other", .on = WORDS("b1-r2-n2"));
    SUBMIT(world, "j", .size = 2, .required_level = "rack", .on = WORDS("b1-r1-n1"));
    world_step(world, SECOND);
    assert_string_equal(world_stopping_after(world, 6 * MINUTE), "");
    world_remove_pods(world, "other");
    assert_string_equal(world_stopping_after(world, SECOND), "suspend Job j");

    wind_down(world, "j");
    SUBMIT_AGED(world, 7 * MINUTE, "newcomer", .size = 2);
    world_step(world, SECOND);
    assert_null(world_plan(world, "newcomer"));
    controllers_act(world);
    world_step(world, SECOND);
    assert_string_equal(world_planned(world, "j"), "b1-r2-n1 b1-r2-n2");
    world_close(world);
}

static void movable_work_leaves_a_fault(void **state)
{
    static const struct {
        const char *placement, *metadata, *health;
        int nodes;
        const char *expected;
    } cases[] = {
        {"requeue: true", "annotations: {" MOVABLE "}", "failed", 2, "suspend Job j"},
        {"requeue: true", "labels: {" MOVABLE "}", "degraded", 3, "suspend Job j"},
        {"requeue: true", "labels: {" MOVABLE "}", "degraded", 2, ""},
        {"requeue: true", "", "failed", 3, ""},
        {"requeue: true", "labels: {kueue.x-k8s.io/queue-name: q, " MOVABLE "}", "failed", 3, ""},
        {"consolidate: true, requeue: false", "labels: {" MOVABLE "}", "failed", 3, ""},
        {"requeue: true, shadow: true", "labels: {" MOVABLE "}", "failed", 3, ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = world_open_fleet(cases[i].placement, 1, cases[i].nodes);
        SUBMIT(world, "j", .size = 2, .metadata = cases[i].metadata, .on = BOTH_NODES);
        world_set_health(world, "b1-r1-n1", cases[i].health);
        assert_string_equal(world_stopping_after(world, SECOND), cases[i].expected);
        if (strstr(cases[i].placement, "shadow")) {
            const struct actions *actions = world->actions;
            assert_true(actions->placed_count > 0);
            assert_non_null(strstr(actions->placed[actions->placed_count - 1].message,
                                   "gang j would be stopped to leave"));
            assert_int_equal(world_step(world, MINUTE)->placed_count, 0);
        }
        world_close(world);
    }
}

/* Each Job that is suspended comes back on its failed node, whose name it has. */
static size_t moves_in(struct world *world, int minutes)
{
    size_t before = world->stopped.count;
    for (int i = 0; i < 2 * minutes; i++) {
        world_step(world, 30 * SECOND);
        EACH_NODE (node, world) {
            if (!text_equal(node_label(node, "topogate.io/health"), "failed") ||
                !workload_is_suspended(world_workload(world, node->name)))
                continue;
            wind_down(world, node->name);
            world_step(world, SECOND);
            controllers_act(world);
            assert_true(pod_is_active(world_member(world, node->name, 0)));
            world_bind(world, world_member(world, node->name, 0), node->name);
        }
    }
    return world->stopped.count - before;
}

static void moves_are_bounded_by_the_hour_under_any_leader(void **state)
{
    static const int jobs_and_moves[][2] = {{5, 2}, {1, 1}};
    for (size_t i = 0; i < COUNT(jobs_and_moves); i++) {
        struct world *world = world_open_fleet("requeue: true, maxMovesPerHour: 2", 1, 5);
        for (int n = 1; n <= jobs_and_moves[i][0]; n++) {
            const char *node = TEXT(world, "b1-r1-n%d", n);
            SUBMIT(world, node, .movable = true, .on = WORDS(node));
            world_set_health(world, node, "failed");
        }
        assert_int_equal(moves_in(world, 30), jobs_and_moves[i][1]);
        world_change_leader(world, 0);
        assert_int_equal(moves_in(world, 29), 0);
        assert_int_equal(moves_in(world, 30), jobs_and_moves[i][1]);
        world_close(world);
    }
}

static void serve(struct world *world, const char *name, int gpus, const char *node)
{
    SUBMIT(world, name, REPLICA_SET, .lone = true, .movable = true, .gpus = gpus,
           .on = WORDS(node));
}

static void the_cheapest_set_moves_and_the_gang_gets_the_room(void **state)
{
    struct world *world = world_open_fleet("consolidate: true", 1, 3);
    serve(world, "one", 1, "b1-r1-n1");
    serve(world, "two", 2, "b1-r1-n2");
    serve(world, "four", 4, "b1-r1-n3");
    SUBMIT(world, "train", .size = 2);
    const char *stopping = world_stopping_after(world, SECOND);
    assert_true(strstr(stopping, "evict one-0") && strstr(stopping, "evict two-0"));
    assert_int_equal(world->stopped.count, 2);
    assert_string_equal(world_claimed(world, "train"), "b1-r1-n1 b1-r1-n2");

    world_remove_pods(world, "one");
    SUBMIT_AGED(world, MINUTE, "older");
    assert_string_equal(world_stopping_after(world, SECOND), "");
    assert_null(world_plan(world, "older"));
    world_remove_pods(world, "two");
    world_step(world, SECOND);
    assert_string_equal(world_planned(world, "train"), "b1-r1-n1 b1-r1-n2");
    world_close(world);
}

static void nothing_moves_without_a_place_or_a_way_back(void **state)
{
    struct world *world = world_open_fleet("consolidate: true", 1, 3);
    serve(world, "a", 5, "b1-r1-n1");
    serve(world, "b", 5, "b1-r1-n2");
    serve(world, "c", 5, "b1-r1-n3");
    SUBMIT(world, "train");
    assert_string_equal(world_stopping_after(world, SECOND), "");
    world_remove_pods(world, "a");
    LONE_POD(world, "bare", .gpus = 3, .movable = true, .on = WORDS("b1-r1-n1"));
    world_set_budget(world, "b", 0);
    assert_string_equal(world_stopping_after(world, SECOND), "evict b-0");

    /* The budget refused that, so it does not count as a move, and another goes. */
    world_step(world, SECOND);
    assert_string_equal(world_stopped(world), "evict c-0");
    world_close(world);
}

static void nothing_moves_for_a_node_that_is_to_be_maintained(void **state)
{
    for (const char *const *node = BOTH_NODES; *node; node++) {
        struct world *world = world_open_fleet("consolidate: true", 1, 2);
        world_plan_maintenance(world, *node, HOUR, HOUR);
        serve(world, "a", 1, "b1-r1-n1");
        LONE_POD(world, "fixed", .gpus = 1, .on = WORDS("b1-r1-n2"));
        SUBMIT(world, "train");
        assert_string_equal(world_stopping_after(world, SECOND), "");
        world_unset(world, world_node(world, *node), WORDS("metadata", "annotations"));
        assert_string_equal(world_stopping_after(world, SECOND), "evict a-0");
        world_close(world);
    }
}

static void the_move_takes_the_place_of_a_claim_by_waiting(void **state)
{
    struct world *world = world_open_fleet("consolidate: true", 1, 2);
    LONE_POD(world, "fixed", .gpus = 1, .on = WORDS("b1-r1-n1"));
    serve(world, "a", 2, "b1-r1-n2");
    SUBMIT_AGED(world, 8 * HOUR, "train");
    for (int i = 0; i < 2; i++) {
        world_step(world, SECOND);
        assert_string_equal(world_stopped(world), "evict a-0");
        assert_int_equal(world_ledger(world)->claim_count, 1);
        assert_string_equal(world_claimed(world, "train"), "b1-r1-n2");
    }
    world_close(world);
}

static void a_successor_does_not_move_within_the_cool_down(void **state)
{
    struct world *world = world_open_fleet("consolidate: true, claimAfter: 100h", 1, 2);
    serve(world, "a", 1, "b1-r1-n1");
    LONE_POD(world, "fixed", .gpus = 1, .on = WORDS("b1-r1-n2"));
    SUBMIT(world, "train");
    assert_string_equal(world_stopping_after(world, SECOND), "evict a-0");
    world_remove_pods(world, "a");
    controllers_act(world);
    world_bind(world, world_member(world, "a", 0), "b1-r1-n1");
    for (int minute = 0; minute < 59; minute++)
        assert_string_equal(world_stopping_after(world, MINUTE), "");
    assert_string_equal(world_stopping_after(world, 2 * MINUTE), "evict a-0.2");
    world_close(world);
}

static void a_gang_moves_so_that_a_patient_one_gets_its_rack(void **state)
{
    struct world *world = world_open_fleet("consolidate: true, requeue: true, patience: 1h", 2, 4);
    SUBMIT(world, "left", .size = 2, .movable = true, .on = BOTH_NODES, .priority = 1);
    SUBMIT(world, "right", .size = 2, .on = WORDS("b1-r2-n1", "b1-r2-n2"));
    SUBMIT(world, "train", .size = 4);
    assert_string_equal(world_stopping_after(world, SECOND), "");
    world_delete_workload(world, "left");
    world_remove_pods(world, "left");
    SUBMIT(world, "left", .size = 2, .movable = true, .on = BOTH_NODES);
    world_step(world, 0);
    world_step(world, SECOND);
    assert_string_equal(world_stopped(world), "suspend Job left");

    wind_down(world, "left");
    world_step(world, SECOND);
    assert_string_equal(world_planned(world, "train"), "b1-r1-n1 b1-r1-n2 b1-r1-n3 b1-r1-n4");
    controllers_act(world);
    world_step(world, SECOND);
    assert_string_equal(world_planned(world, "left"), "b1-r2-n3 b1-r2-n4");
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_broken_gang_moves_after_the_hold_limit_to_room_that_is_held),
        cmocka_unit_test(movable_work_leaves_a_fault),
        cmocka_unit_test(moves_are_bounded_by_the_hour_under_any_leader),
        cmocka_unit_test(the_cheapest_set_moves_and_the_gang_gets_the_room),
        cmocka_unit_test(nothing_moves_without_a_place_or_a_way_back),
        cmocka_unit_test(nothing_moves_for_a_node_that_is_to_be_maintained),
        cmocka_unit_test(the_move_takes_the_place_of_a_claim_by_waiting),
        cmocka_unit_test(a_successor_does_not_move_within_the_cool_down),
        cmocka_unit_test(a_gang_moves_so_that_a_patient_one_gets_its_rack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
