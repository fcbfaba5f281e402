/* The place that the server writes on a waiting gang's first pod, and what those writes cost. */
#include "tests/sim/world/by_hand.h"

enum {
    GANGS = 120
};

static size_t writes_in(struct world *world, int seconds)
{
    size_t writes = 0;
    while (seconds--)
        writes += world_step(world, SECOND)->write_count;
    return writes;
}

static const char *place_on(struct world *world, const char *pod)
{
    return world_annotation(world, pod, "topogate.io/queue-position");
}

static void a_moving_queue_costs_few_writes_and_ends_up_right(void **state)
{
    struct world *world = world_open_fleet("maxClaims: 0", 1, 1);
    for (int i = 0; i < GANGS; i++)
        SUBMIT_AGED(world, HOUR - i * SECOND, TEXT(world, "g%d", i), BARE_PODS, .size = 2);
    assert_int_equal(writes_in(world, 30), 2 * GANGS); /* the place goes with the cause */
    assert_string_equal(place_on(world, "g119-0"), "120");
    assert_null(place_on(world, "g119-1"));

    /* The head leaves each second: 60 moves of some 90 gangs each. */
    size_t writes = 0;
    for (int i = 0; i < 60; i++) {
        world_remove_pods(world, TEXT(world, "g%d", i));
        writes += writes_in(world, 1);
    }
    assert_in_range(writes, 1, 60 * 5);
    writes_in(world, 3);
    assert_string_equal(place_on(world, "g60-0"), "1");
    world->now += 2 * MINUTE;
    writes_in(world, 5);
    assert_string_equal(place_on(world, "g119-0"), "60");

    world->now += HOUR;
    assert_int_equal(writes_in(world, 3), 0);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_moving_queue_costs_few_writes_and_ends_up_right),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
