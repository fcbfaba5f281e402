/* What a gang may keep from others, and for how long, over hours of steps. */
#include "tests/sim/world/by_hand.h"

/* The minutes of two hours in which the gang has a plan. The scheduler may say this of its pod. */
static int minutes_planned(struct world *world, const char *message)
{
    int minutes = 0;
    for (int minute = 0; minute < 120; minute++) {
        world_step(world, MINUTE);
        minutes += world_plan(world, "g") != NULL;
        if (world_plan(world, "g") && message)
            world_fail_attempt(world, "g-0", "Unschedulable", message);
    }
    return minutes;
}

static void a_plan_that_no_scheduler_tries_is_held_once(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    SUBMIT_AGED(world, HOUR, "g", BARE_PODS);
    assert_int_equal(minutes_planned(world, NULL), 5);
    assert_int_equal(world->actions->stalled_gangs, 1);
    assert_int_equal(world_ledger(world)->claim_count, 0);

    world_fail_attempt(world, "g-0", "Unschedulable", "0/1 nodes");
    assert_int_equal(world_step(world, SECOND)->stalled_gangs, 0);
    assert_non_null(world_plan(world, "g"));
    world_close(world);
}

static void one_that_is_tried_and_never_bound_rests_longer_each_time(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    SUBMIT_AGED(world, HOUR, "g", BARE_PODS);
    /* Five holds of 5 minutes, around rests of 5, 10, 20 and 40. */
    assert_int_equal(minutes_planned(world, "0/1 nodes: topogate: waiting: behind"), 25);
    assert_null(world_plan(world, "g"));

    world_remove_pods(world, "g");
    SUBMIT_AGED(world, HOUR, "g", BARE_PODS);
    world_step(world, SECOND);
    assert_non_null(world_plan(world, "g"));
    world_close(world);
}

static void a_successor_that_is_never_bound_gives_up_its_room_too(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT_AGED(world, HOUR, "g", BARE_PODS, .size = 2, .on = WORDS("b1-r1-n1"));
    for (int minute = 0; minute < 60; minute++) {
        world_step(world, MINUTE);
        assert_int_equal(world_plan(world, "g") != NULL, minute < 5);
    }
    world_close(world);
}

static void a_hold_limit_of_zero_still_lets_a_gang_start(void **state)
{
    struct world *world = world_open_fleet("holdLimit: 0s", 1, 1);
    BARE_GANG(world, "g");
    world_step(world, 0);
    world_step(world, SECOND);
    assert_non_null(world_plan(world, "g"));
    world_close(world);
}

/* One of two members is bound, and there is no node for the other. */
static bool is_evicted(const char *placement, bool released, bool was_whole)
{
    struct world *world = world_open_fleet(placement, 1, 1);
    SUBMIT_AGED(world, HOUR, "g", .size = 2);
    struct sim_pod *bound = world_pod(world, "g-0");
    world_bind(world, bound, "b1-r1-n1");
    if (released)
        world_patch(world, &bound->record, "metadata: {annotations: {topogate.io/plan: x}}");
    world->now += HOUR;
    if (was_whole) {
        world_remove_pod(world, "g-1");
        controllers_act(world);
    }
    world_step(world, HOUR);
    world_step(world, 4 * MINUTE);
    assert_string_equal(world_stopped(world), "");
    bool evicted = world_step(world, MINUTE)->eviction_count;
    world_close(world);
    return evicted;
}

static void by_default_only_a_failed_start_is_rolled_back(void **state)
{
    assert_true(is_evicted("", true, false));
    assert_false(is_evicted("", true, true));
    assert_false(is_evicted("", false, false));
    assert_false(is_evicted("evictIncomplete: false", true, false));
    assert_true(is_evicted("evictIncomplete: true", true, true));
}

static void starve(struct world *world, const char *name, int gpus, int64_t age)
{
    SUBMIT_AGED(world, age, name, BARE_PODS, .lone = true, .gpus = gpus);
    world_fail_attempt(world, TEXT(world, "%s-0", name), "Unschedulable", "0/4");
}

static void the_oldest_starved_lone_pod_of_each_shape_claims(void **state)
{
    struct world *world = world_open_fleet("maxClaims: 4", 1, 4);
    EACH_NODE (node, world)
        LONE_POD(world, node->name, .on = WORDS(node->name));
    starve(world, "single", 1, 9 * HOUR);
    starve(world, "never", 9, 9 * HOUR);
    starve(world, "newer", 8, -SECOND);
    starve(world, "older", 8, 0);
    world_step(world, 59 * MINUTE);
    assert_int_equal(world_ledger(world)->claim_count, 0);
    assert_true(world_leader_sleeps(world) <= MINUTE);
    world_step(world, 2 * MINUTE);
    assert_int_equal(world_ledger(world)->claim_count, 1);
    assert_non_null(world_claim(world, "older-0"));
    world_close(world);
}

/* With as many ports as a pod may have, and no two alike, so they neither repeat nor compress. */
static void put_costly_gang(struct world *world, const char *namespace, const char *name,
                            int64_t age)
{
    struct strings ports = {0};
    for (int i = 0; i < 256; i++)
        *ARENA_PUSH(&world->arena, ports.items, ports.count) =
            TEXT(world, "{hostPort: %d}", 1 + i * 255 + (int)world_draw(world, 255));
    world_put(world,
              "{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s, creationTimestamp: "
              "'%s', labels: {topogate.io/gang: %s, topogate.io/gang-size: '1'}}, spec: "
              "{containers: [{ports: [%s], resources: {limits: {nvidia.com/gpu: 8}}}]}}",
              namespace, name, world_stamp(world, -age), name,
              strings_join(&world->arena, &ports, ","));
}

static void one_namespace_cannot_fill_the_ledger_nor_keep_the_nodes(void **state)
{
    enum {
        NODES = 130
    };
    struct world *world = world_open_fleet("", 1, NODES);
    for (int i = 0; i < NODES; i++)
        put_costly_gang(world, "greedy", TEXT(world, "g%d", i), HOUR);
    put_costly_gang(world, "ns", "modest", 0);
    world_step(world, 0);
    if (!world_plan(world, "modest")) {
        assert_in_range(world_leader_sleeps(world), 0, 1);
        world_step(world, 1);
    }
    assert_non_null(world_plan(world, "modest"));
    assert_in_range(world_ledger(world)->plan_count, 50, NODES - 1);
    int told = 0;
    EACH_POD (pod, world)
        told += !world_plan(world, pod->record.name) &&
                strstr(world_refusal(world, pod->record.name), "at their size limit");
    assert_true(told > 0);
    world_close(world);
}

static void a_bare_pod_starts_although_the_rest_of_its_gang_has_succeeded(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    world->scheduler.paused = true;
    SUBMIT(world, "g", BARE_PODS, .size = 2, .runs_for = MINUTE, .on = WORDS("b1-r1-n1"));
    world_run(world, 2 * MINUTE);
    world->scheduler.paused = false;
    world_run(world, 10 * SECOND);
    assert_non_null(world_pod(world, "g-1")->node);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bare_pod_starts_although_the_rest_of_its_gang_has_succeeded),
        cmocka_unit_test(a_plan_that_no_scheduler_tries_is_held_once),
        cmocka_unit_test(one_that_is_tried_and_never_bound_rests_longer_each_time),
        cmocka_unit_test(a_successor_that_is_never_bound_gives_up_its_room_too),
        cmocka_unit_test(a_hold_limit_of_zero_still_lets_a_gang_start),
        cmocka_unit_test(by_default_only_a_failed_start_is_rolled_back),
        cmocka_unit_test(the_oldest_starved_lone_pod_of_each_shape_claims),
        cmocka_unit_test(one_namespace_cannot_fill_the_ledger_nor_keep_the_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
