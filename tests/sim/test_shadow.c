/* Shadow mode compares a gang's span as the scheduler placed it with its span as planned. */
#include "tests/sim/world/by_hand.h"

static struct world *open_in_shadow(void)
{
    return world_open_fleet("shadow: true, patience: 1h", 4, 2);
}

static void a_gang_is_compared_once_and_only_when_wholly_bound(void **state)
{
    struct world *world = open_in_shadow();
    BARE_GANG(world, "g", .size = 2, .on = WORDS("b1-r1-n1"));
    const struct actions *actions = world_step(world, 0);
    assert_int_equal(actions->placed_count, 1);
    assert_int_equal(actions->comparison_count, 0);
    assert_null(actions->shadow_summary);

    struct sim_pod *second = world_pod(world, "g-1");
    world_bind(world, second, "b1-r2-n1");
    actions = world_step(world, 0);
    assert_int_equal(actions->placed_count, 0);
    assert_int_equal(actions->comparison_count, 1);
    assert_int_equal(actions->comparisons->result, SHADOW_NARROWER);
    assert_string_equal(actions->comparisons->as_placed, "1 block, 2 racks, 2 nodes");
    assert_string_equal(actions->comparisons->as_planned, "1 block, 1 rack, 2 nodes");
    assert_int_equal(actions->write_count + actions->event_count, 0);

    world_patch(world, &second->record, "metadata: {annotations: {changed: later}}");
    assert_int_equal(world_step(world, 0)->comparison_count, 0);
    world_close(world);
}

static enum shadow_result compared(struct world *world)
{
    const struct actions *actions = world_step(world, 0);
    assert_int_equal(actions->comparison_count, 1);
    return actions->comparisons->result;
}

static void the_summary_adds_up_every_sort_of_result(void **state)
{
    struct world *world = open_in_shadow();
    BARE_GANG(world, "a", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    assert_int_equal(compared(world), SHADOW_SAME);
    BARE_GANG(world, "b", .size = 2, .on = WORDS("b1-r2-n1", "b1-r3-n1"));
    assert_int_equal(compared(world), SHADOW_NARROWER);
    world_set_health(world, "b1-r4-n2", "failed");
    BARE_GANG(world, "c", .size = 2, .on = WORDS("b1-r4-n1", "b1-r4-n2"));
    assert_int_equal(compared(world), SHADOW_WIDER);
    BARE_GANG(world, "d", .size = 2, .on = WORDS("b1-r2-n2", "b1-r3-n2"), .required_level = "rack");
    assert_int_equal(compared(world), SHADOW_WAITING);
    assert_string_equal(
        world->actions->shadow_summary,
        "of 4 gangs, topogate would have placed 1 narrower, 1 the same and 1 wider, "
        "and held 1; blocks a gang: 1.0 as placed, 1.0 as planned; racks a gang: "
        "1.3 as placed, 1.3 as planned; nodes a gang: 2.0 as placed, 2.0 as planned");
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gang_is_compared_once_and_only_when_wholly_bound),
        cmocka_unit_test(the_summary_adds_up_every_sort_of_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
