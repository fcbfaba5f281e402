/* A gang waits for a tighter span only if that will come. */
#include "cluster/fields/well_known.h"
#include "tests/sim/world/world.h"

/* Each rack has one node free, and one with a pod of `in_the_way`. */
static struct world *split(const char *placement, struct workload_spec in_the_way)
{
    struct world *world = world_open(placement);
    FLEET(world, .racks = 2, .nodes = 2);
    in_the_way.name = "busy";
    in_the_way.size = 2;
    in_the_way.lone = true;
    in_the_way.on = WORDS("b1-r1-n1", "b1-r2-n1");
    world_submit(world, in_the_way);
    world_run(world, SECOND);
    return world;
}

static void patience_ends_when_the_ideal_cannot_come_within_it(void **state)
{
    static const struct {
        struct workload_spec in_the_way;
        int running;
    } cases[] = {{{.kind = REPLICA_SET}, 2},
                 {{.kind = JOB, .run_time = 13 * HOUR}, 2},
                 {{.kind = JOB, .run_time = 11 * HOUR}, 0},
                 {{.kind = JOB}, 0}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = split("patience: 12h", cases[i].in_the_way);
        SUBMIT(world, "gang", .size = 2);
        world_run(world, 5 * SECOND);
        assert_int_equal(world_running(world, "gang"), cases[i].running);
        world_close(world);
    }
}

static void a_workload_that_waits_can_be_given_less_patience(void **state)
{
    struct world *world = split("", (struct workload_spec){0});
    struct sim_workload *gang = SUBMIT(world, "gang", .size = 2, .labels = KEY_PATIENCE ": 12h");
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "gang"), 0);
    world_patch(world, gang->record, "metadata: {annotations: {" KEY_PATIENCE ": 0s}}");
    world_run(world, SECOND);
    assert_int_equal(world_running(world, "gang"), 2);
    world_close(world);
}

static void a_gang_with_no_patience_waits_for_a_pod_that_is_about_to_leave(void **state)
{
    static const struct {
        int64_t grace;
        bool hangs;
        int64_t starts_after;
        const char *nodes;
    } cases[] = {{30 * SECOND, false, 5 * SECOND, "b1-r1-n1 b1-r1-n2"},
                 {30 * SECOND, true, 60 * SECOND, "b1-r1-n2 b1-r2-n2"},
                 {HOUR, true, 0, "b1-r1-n2 b1-r2-n2"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world =
            split("", (struct workload_spec){
                          .kind = BARE_PODS, .grace = cases[i].grace, .stops_in = 5 * SECOND});
        world_pod(world, "busy-0")->hangs = cases[i].hangs;
        world_delete_pod(world, world_pod(world, "busy-0"));
        SUBMIT(world, "gang", .size = 2);
        world_run(world, cases[i].starts_after + 2 * SECOND);
        assert_string_equal(world_nodes_of(world, "gang"), cases[i].nodes);
        world_close(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patience_ends_when_the_ideal_cannot_come_within_it),
        cmocka_unit_test(a_workload_that_waits_can_be_given_less_patience),
        cmocka_unit_test(a_gang_with_no_patience_waits_for_a_pod_that_is_about_to_leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
