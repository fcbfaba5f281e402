/* The policy keeps nodes for the namespace "own". Other work is in "ns". */
#include "cluster/fields/well_known.h"
#include "tests/sim/world/by_hand.h"

#define DAY (24 * HOUR)
#define RACK_1 "b1-r1-n1 b1-r1-n2"
#define RACK_2 "b1-r2-n1 b1-r2-n2"
#define IN_RACK_1 "nodeSelector: {rack: r1}"

static const char *entry(struct world *world, const char *name, const char *nodes, int64_t after,
                         int64_t lasts)
{
    return TEXT(world, "{name: %s, namespaces: [own], %s, start: '%s', end: '%s'}", name, nodes,
                world_stamp(world, after), world_stamp(world, after + lasts));
}

static void set_entries(struct world *world, const char *entries)
{
    world_set_spec(world, TEXT(world, "reservations: [%s]", entries));
    world_run(world, SECOND);
}

static void reserve_run(struct world *world, const char *nodes, int64_t after, int64_t lasts)
{
    set_entries(world, entry(world, "run", nodes, after, lasts));
}

static const char *reserved(struct world *world, size_t index)
{
    assert_true(index < world_ledger(world)->reserved.count);
    return strings_join(&world->arena, &world_ledger(world)->reserved.items[index].nodes, " ");
}

static const char *problem(struct world *world, size_t index)
{
    assert_true(index < world_ledger(world)->reserved.count);
    return or_nothing(world_ledger(world)->reserved.items[index].problem);
}

static void others_come_only_if_they_will_be_gone_or_can_be_requeued(void **state)
{
    static const struct {
        int64_t window, run_time;
        enum controller kind;
        int running;
    } cases[] = {{25 * HOUR, 0, BARE_PODS, 1},
                 {23 * HOUR, 0, BARE_PODS, 0},
                 {30 * DAY, 31 * DAY, BARE_PODS, 0},
                 {HOUR, MINUTE, BARE_PODS, 1},
                 {HOUR, 0, JOB, 1},
                 {HOUR, DAY, REPLICA_SET, 1},
                 {0, MINUTE, JOB, 0}};
    for (int lone = 0; lone <= 1; lone++)
        for (size_t i = 0; i < COUNT(cases); i++) {
            struct world *world = world_open_fleet("", 1, 1);
            reserve_run(world, "nodes: 1", cases[i].window, HOUR);
            SUBMIT(world, "a", cases[i].kind, .lone = lone, .run_time = cases[i].run_time,
                   .gpus = 4, .priority = 1000);
            world_run(world, 5 * SECOND);
            assert_int_equal(world_running(world, "a"), cases[i].running);
            SUBMIT(world, "b", BARE_PODS, "own", .lone = lone, .gpus = 4);
            world_run(world, 5 * SECOND);
            assert_int_equal(world_running(world, "b"), 1);
            world_close(world);
        }
}

static void without_requeue_only_a_run_time_lets_work_in(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    world_set_spec(world, TEXT(world, "placement: {requeue: false}, reservations: [%s]",
                               entry(world, "run", "nodes: 1", HOUR, HOUR)));
    SUBMIT(world, "job");
    world_run(world, 5 * SECOND);
    assert_int_equal(world_running(world, "job"), 0);
    world_close(world);
}

static void a_gang_is_not_judged_by_one_like_it_that_may_not_come(void **state)
{
    for (int is_own = 0; is_own <= 1; is_own++) {
        struct world *world = world_open_fleet("", 1, 1);
        world_set_spec(world,
                       TEXT(world, "teams: [{name: all, namespaces: ['*']}], reservations: [%s]",
                            entry(world, "run", "nodes: 1", HOUR, HOUR)));
        SUBMIT_AGED(world, MINUTE, "barred", BARE_PODS);
        SUBMIT(world, "next", is_own ? BARE_PODS : JOB, is_own ? "own" : "ns");
        world_run(world, 5 * SECOND);
        assert_int_equal(world_running(world, "next"), 1);
        world_close(world);
    }
}

static void it_takes_the_least_span_and_then_the_least_work_to_move(void **state)
{
    struct world *world = world_open_fleet("", 4, 2);
    LONE_POD(world, "stays", .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "large", .on = WORDS("b1-r2-n1"));
    SUBMIT(world, "small", .gpus = 1, .on = WORDS("b1-r3-n1"));
    world_set_health(world, "b1-r4-n1", "degraded");
    reserve_run(world, "nodes: 2", HOUR, HOUR);
    assert_string_equal(reserved(world, 0), "b1-r3-n1 b1-r3-n2");
    assert_string_equal(problem(world, 0), "");
    world_close(world);
}

static void it_keeps_to_one_gpu_model(void **state)
{
    struct world *world = world_open("");
    world_add_node(world, "a1", 8, "block: b1, rack: r1, nvidia.com/gpu.product: A100");
    world_add_node(world, "h1", 8, "block: b1, rack: r1, nvidia.com/gpu.product: H100");
    world_add_node(world, "h2", 8, "block: b1, rack: r2, nvidia.com/gpu.product: H100");
    reserve_run(world, "nodes: 2", HOUR, HOUR);
    assert_string_equal(reserved(world, 0), "h1 h2");
    world_close(world);
}

static void at_the_start_fillers_are_requeued_and_the_rest_is_named(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    reserve_run(world, IN_RACK_1, 10 * MINUTE, HOUR);
    SUBMIT(world, "overruns", .gpus = 4, .fails_after = 1, .run_time = MINUTE,
           .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "serve", REPLICA_SET, .gpus = 4, .lone = true, .on = WORDS("b1-r1-n1"));
    LONE_POD(world, "bare", .gpus = 4, .run_time = MINUTE, .on = WORDS("b1-r1-n2"));
    SUBMIT(world, "early", JOB, "own", .gpus = 4, .on = WORDS("b1-r1-n2"));
    SUBMIT(world, "big", BARE_PODS, "own");
    world_run(world, 30 * SECOND);
    assert_string_equal(problem(world, 0), "");
    assert_non_null(world_annotation(world, "big-0", KEY_ESTIMATED_START));
    world_run(world, 9 * MINUTE);
    assert_string_equal(
        problem(world, 0),
        "work that cannot be requeued may stay past its start: ns/bare-0 on b1-r1-n2");
    assert_string_equal(world_stopped(world), "");
    world_run(world, MINUTE);
    assert_string_equal(world_stopped(world), "suspend Job overruns, evict serve-0");
    assert_non_null(strstr(world_last_event(world, "GangMoved", "overruns"), "reservation"));
    assert_string_equal(world_nodes_of(world, "big"), "b1-r1-n1");
    assert_string_equal(world_nodes_of(world, "bare"), "b1-r1-n2");
    world_close(world);
}

static void a_gang_that_has_lost_a_member_is_requeued_too(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "serve", REPLICA_SET, .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    reserve_run(world, IN_RACK_1, MINUTE, HOUR);
    world_set_health(world, "b1-r1-n2", "failed");
    world_remove_pod(world, "serve-1");
    world_run(world, 2 * MINUTE);
    assert_string_equal(world_stopped(world), "evict serve-0");
    world_close(world);
}

static void it_leaves_a_gang_the_node_that_was_freed_for_it(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "filler", .priority = 500, .on = WORDS("b1-r1-n1"));
    LONE_POD(world, "victim", .stops_in = 20 * SECOND, .on = WORDS("b1-r1-n2"));
    reserve_run(world, "nodes: 1", HOUR, HOUR);
    BARE_GANG(world, "high", .priority = 100);
    world_run(world, MINUTE);
    assert_string_equal(world_nodes_of(world, "high"), "b1-r1-n2");
    world_close(world);
}

static void it_does_so_too_as_its_window_begins(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "filler", .priority = 500, .on = WORDS("b1-r1-n1"));
    LONE_POD(world, "victim", .stops_in = 20 * SECOND, .on = WORDS("b1-r1-n2"));
    BARE_GANG(world, "high", .priority = 100);
    world_run(world, SECOND);
    /* Its claim makes the filler's node the dearer one. */
    SUBMIT(world, "next", .priority = 50);
    world_run(world, SECOND);
    reserve_run(world, "nodes: 1", 0, HOUR);
    assert_string_equal(reserved(world, 0), "b1-r1-n1");
    world_close(world);
}

static void it_keeps_a_degraded_node_before_it_takes_a_freed_one(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    LONE_POD(world, "victim", .stops_in = 20 * SECOND, .on = WORDS("b1-r1-n2"));
    world_set_health(world, "b1-r1-n1", "degraded");
    reserve_run(world, "nodes: 1", HOUR, HOUR);
    assert_string_equal(reserved(world, 0), "b1-r1-n1");
    BARE_GANG(world, "high", .priority = 100);
    world_run(world, MINUTE);
    assert_string_equal(world_nodes_of(world, "high"), "b1-r1-n2");
    world_close(world);
}

static void work_that_has_left_it_also_leaves_a_node_that_it_takes_later(void **state)
{
    struct world *world = world_open_fleet("", 1, 3);
    SUBMIT(world, "serve", REPLICA_SET, .lone = true, .on = WORDS("b1-r1-n1"));
    BARE_GANG(world, "brief", .runs_for = 2 * MINUTE, .on = WORDS("b1-r1-n2"));
    BARE_GANG(world, "long", .on = WORDS("b1-r1-n3"));
    reserve_run(world, "nodes: 1", MINUTE, HOUR);
    world_run(world, 3 * MINUTE);
    assert_string_equal(world_nodes_of(world, "serve"), "b1-r1-n2");
    world_set_health(world, "b1-r1-n1", "failed");
    world_run(world, MINUTE);
    assert_string_equal(reserved(world, 0), "b1-r1-n2");
    assert_int_equal(world_running(world, "serve"), 0);
    world_close(world);
}

static void work_that_a_budget_protects_is_named(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    SUBMIT(world, "serve", REPLICA_SET, .lone = true, .on = WORDS("b1-r1-n1"));
    world_set_budget(world, "serve", 0);
    reserve_run(world, "nodes: 1", MINUTE, HOUR);
    assert_string_equal(problem(world, 0), "");
    world_run(world, 4 * MINUTE);
    assert_non_null(strstr(problem(world, 0), "ns/serve-0 on b1-r1-n1"));
    world_close(world);
}

static void it_chooses_again_when_a_node_turns_out_to_be_held(void **state)
{
    struct world *world = world_open_fleet("", 2, 2);
    SUBMIT(world, "job", .on = WORDS("b1-r2-n1"));
    LONE_POD(world, "overruns", .run_time = 5 * MINUTE, .on = WORDS("b1-r1-n1"));
    reserve_run(world, "nodes: 2", HOUR, HOUR);
    assert_string_equal(reserved(world, 0), RACK_1);
    world_run(world, 7 * MINUTE);
    assert_string_equal(reserved(world, 0), RACK_2);
    world_close(world);
}

static void once_open_it_outlives_a_leader_and_replaces_only_a_sick_node(void **state)
{
    struct world *world = world_open_fleet("", 2, 3);
    BARE_GANG(world, "busy", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    reserve_run(world, "nodes: 2", 0, HOUR);
    assert_string_equal(reserved(world, 0), RACK_2);
    world_remove_pods(world, "busy");
    world_change_leader(world, 0);
    world_run(world, 10 * SECOND);
    assert_string_equal(reserved(world, 0), RACK_2);

    SUBMIT(world, "job", .on = WORDS("b1-r2-n3"), .fails_after = 1);
    world_set_health(world, "b1-r2-n1", "degraded");
    world_run(world, 10 * SECOND);
    assert_string_equal(reserved(world, 0), "b1-r2-n2 b1-r2-n3");
    assert_string_equal(world_stopped(world), "suspend Job job");
    world_set_health(world, "b1-r2-n1", NULL);
    world_run(world, 10 * SECOND);
    assert_string_equal(reserved(world, 0), "b1-r2-n2 b1-r2-n3");
    world_close(world);
}

static void its_own_work_prefers_its_nodes_but_not_to_a_tighter_span(void **state)
{
    for (int lone = 0; lone <= 1; lone++) {
        struct world *world = world_open_fleet("", 2, 2);
        reserve_run(world, "nodes: 1, nodeSelector: {rack: [r2, r9]}", 0, HOUR);
        SUBMIT(world, "busy", .gpus = 4, .on = WORDS("b1-r2-n2"));
        SUBMIT(world, "one", JOB, "own", .gpus = 4, .lone = lone);
        world_run(world, 5 * SECOND);
        assert_string_equal(world_nodes_of(world, "one"), "b1-r2-n1");
        SUBMIT(world, "pair", JOB, "own", .size = 2);
        world_run(world, 5 * SECOND);
        assert_string_equal(world_nodes_of(world, "pair"), RACK_1);
        world_close(world);
    }
}

static void no_claim_of_another_keeps_its_own_work_out(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "long", .priority = 500, .run_time = 2 * HOUR, .on = WORDS("b1-r1-n2"));
    reserve_run(world, "nodes: 1", 0, HOUR);
    SUBMIT_AGED(world, DAY, "starved", .size = 2, .priority = 100);
    SUBMIT_AGED(world, DAY, "single", .priority = 100);
    world_run(world, 5 * SECOND);
    SUBMIT(world, "run", BARE_PODS, "own", .lone = true);
    world_run(world, 5 * SECOND);
    assert_string_equal(world_nodes_of(world, "run"), "b1-r1-n1");
    world_close(world);
}

static void work_that_waits_says_so_and_starts_at_the_end(void **state)
{
    for (int lone = 0; lone <= 1; lone++) {
        struct world *world = world_open_fleet("", 1, 1);
        int64_t end = world_wall(world) + 200 * SECOND;
        reserve_run(world, "nodes: 1", 0, 200 * SECOND);
        SUBMIT(world, "a", .lone = lone);
        world_run(world, 197 * SECOND);
        assert_non_null(
            strstr(world_annotation(world, "a-0", KEY_WAITING), "in the reservation run, from "));
        int64_t estimate = 0;
        assert_true(time_parse(world_annotation(world, "a-0", KEY_ESTIMATED_START), &estimate));
        assert_int_equal(estimate, end);
        world_run(world, 4 * SECOND);
        assert_int_equal(world_running(world, "a"), 1);
        assert_int_equal(world_ledger(world)->reserved.count, 0);
        world_close(world);
    }
}

static void one_that_is_taken_out_of_the_policy_opens_its_nodes(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    reserve_run(world, "nodes: 1", 0, HOUR);
    LONE_POD(world, "a");
    world_run(world, 10 * SECOND);
    set_entries(world, "");
    world_run(world, 2 * SECOND);
    assert_int_equal(world_running(world, "a"), 1);
    world_close(world);
}

static void windows_share_no_node_and_each_says_what_it_lacks(void **state)
{
    struct world *world = world_open_fleet("", 2, 2);
    set_entries(world, TEXT(world, "%s, %s, %s, %s, %s, %s, %s",
                            entry(world, "ended", "nodes: 99", -DAY, HOUR),
                            entry(world, "any", "nodes: 3", HOUR, HOUR),
                            entry(world, "named", IN_RACK_1, 90 * MINUTE, HOUR),
                            entry(world, "huge", "nodes: 5", 3 * DAY, HOUR),
                            entry(world, "typo", "nodeSelector: {rack: r9}", HOUR, HOUR),
                            entry(world, "first", "nodes: 2", 9 * DAY, HOUR),
                            entry(world, "next", "nodes: 2", 9 * DAY + HOUR, HOUR)));
    assert_string_equal(reserved(world, 0), RACK_2);
    assert_string_equal(problem(world, 0),
                        "it overlaps the reservation named, and gets 2 of its 3 nodes");
    assert_string_equal(reserved(world, 1), RACK_1);
    assert_string_equal(problem(world, 2),
                        "it needs 5 nodes, and the cluster has only 4 GPU nodes");
    assert_string_equal(problem(world, 3), "its nodeSelector matches no GPU node");
    assert_string_not_equal(reserved(world, 4), reserved(world, 5));
    world_set_health(world, "b1-r1-n2", "failed");
    world_run(world, 5 * SECOND);
    assert_string_equal(problem(world, 1), "it has no sound node in place of b1-r1-n2");
    world_close(world);
}

static void it_takes_tainted_nodes_only_if_the_others_are_too_few(void **state)
{
    struct world *world = world_open_fleet("", 2, 2);
    for (const char *const *name = WORDS("b1-r1-n1", "b1-r2-n2"); *name; name++)
        world_patch(world, world_node(world, *name),
                    "spec: {taints: [{key: team, effect: NoSchedule}]}");
    reserve_run(world, "nodes: 2", HOUR, HOUR);
    assert_string_equal(reserved(world, 0), "b1-r1-n2 b1-r2-n1");
    reserve_run(world, "nodes: 4", HOUR, HOUR);
    assert_string_equal(reserved(world, 0), RACK_1 " " RACK_2);
    assert_string_equal(problem(world, 0), "");
    world_close(world);
}

static void it_keeps_to_the_nodes_that_trust_domains_let_its_team_use(void **state)
{
    static const struct {
        const char *namespace, *rack, *wanted, *nodes, *problem;
    } cases[] = {
        {"ns", "r1", "nodes: 2", RACK_2, ""},
        {"ns", "r2", "nodes: 2", RACK_1, ""},
        {"'ow*'", "r1", "nodes: 2", RACK_1, ""},
        {"own", "r2", "nodes: 2", RACK_2, ""},
        {"ns", "r1", "nodes: 3", RACK_2,
         "it needs 3 nodes, and the cluster has only 2 GPU nodes that it may use"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = world_open_fleet("", 2, 2);
        world_set_spec(world, TEXT(world,
                                   "trustDomains: [{name: d, namespaces: [%s], nodeSelector: "
                                   "{rack: %s}}], reservations: [%s]",
                                   cases[i].namespace, cases[i].rack,
                                   entry(world, "run", cases[i].wanted, HOUR, HOUR)));
        world_run(world, SECOND);
        assert_string_equal(reserved(world, 0), cases[i].nodes);
        assert_string_equal(problem(world, 0), cases[i].problem);
        world_close(world);
    }
}

static void one_that_opened_on_two_gpu_models_keeps_its_nodes(void **state)
{
    struct world *world = world_open("");
    world_add_node(world, "a1", 8, "block: b1, rack: r1, nvidia.com/gpu.product: A100");
    world_add_node(world, "h1", 8, "block: b1, rack: r1, nvidia.com/gpu.product: H100");
    reserve_run(world, "nodes: 2", 0, HOUR);
    world_add_node(world, "h2", 8, "block: b1, rack: r1, nvidia.com/gpu.product: H100");
    world_run(world, MINUTE);
    assert_string_equal(reserved(world, 0), "a1 h1");
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_takes_tainted_nodes_only_if_the_others_are_too_few),
        cmocka_unit_test(it_keeps_to_the_nodes_that_trust_domains_let_its_team_use),
        cmocka_unit_test(others_come_only_if_they_will_be_gone_or_can_be_requeued),
        cmocka_unit_test(without_requeue_only_a_run_time_lets_work_in),
        cmocka_unit_test(a_gang_is_not_judged_by_one_like_it_that_may_not_come),
        cmocka_unit_test(it_takes_the_least_span_and_then_the_least_work_to_move),
        cmocka_unit_test(it_keeps_to_one_gpu_model),
        cmocka_unit_test(at_the_start_fillers_are_requeued_and_the_rest_is_named),
        cmocka_unit_test(a_gang_that_has_lost_a_member_is_requeued_too),
        cmocka_unit_test(it_leaves_a_gang_the_node_that_was_freed_for_it),
        cmocka_unit_test(it_does_so_too_as_its_window_begins),
        cmocka_unit_test(it_keeps_a_degraded_node_before_it_takes_a_freed_one),
        cmocka_unit_test(work_that_has_left_it_also_leaves_a_node_that_it_takes_later),
        cmocka_unit_test(work_that_a_budget_protects_is_named),
        cmocka_unit_test(it_chooses_again_when_a_node_turns_out_to_be_held),
        cmocka_unit_test(once_open_it_outlives_a_leader_and_replaces_only_a_sick_node),
        cmocka_unit_test(its_own_work_prefers_its_nodes_but_not_to_a_tighter_span),
        cmocka_unit_test(no_claim_of_another_keeps_its_own_work_out),
        cmocka_unit_test(work_that_waits_says_so_and_starts_at_the_end),
        cmocka_unit_test(one_that_is_taken_out_of_the_policy_opens_its_nodes),
        cmocka_unit_test(windows_share_no_node_and_each_says_what_it_lacks),
        cmocka_unit_test(one_that_opened_on_two_gpu_models_keeps_its_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
