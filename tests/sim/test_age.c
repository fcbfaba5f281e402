/* A gang's age is what the API server stamped, or what topogate signed. */
#include "cluster/fields/well_known.h"
#include "planner/gang/age.h"
#include "tests/sim/world/by_hand.h"

static const char *note_on(const struct sim_workload *workload)
{
    return cJSON_GetStringValue(
        json_get(json_at(workload->record->json, "metadata.annotations"), KEY_QUEUED_SINCE));
}

static struct gang *gang_of(struct world *world, const char *name)
{
    watches_deliver(world, world->lease.holder, world->now);
    return gang_named(world->lease.holder->replica.cache, &world->arena, name);
}

/* "low" has been requeued, and waits with new pods. */
static struct world *after_a_preemption(void)
{
    struct world *world = world_open_fleet("preemption: true, requeue: true", 1, 1);
    SUBMIT(world, "low", .on = WORDS("b1-r1-n1"));
    world_run(world, HOUR);
    SUBMIT(world, "high", .priority = 5);
    world_run(world, MINUTE);
    assert_string_equal(world_stopped(world), "suspend Job low");
    return world;
}

/* Its workload is a day old, and its pod is new. */
static struct sim_workload *submit_with_note(struct world *world, const char *note)
{
    return SUBMIT(world, "tenant",
                  .metadata = TEXT(world, "creationTimestamp: '%s', annotations: {%s: '%s'}",
                                   world_stamp(world, -24 * HOUR), KEY_QUEUED_SINCE, note));
}

static void a_note_that_is_unsigned_copied_or_altered_gains_nothing(void **state)
{
    for (int i = 0; i < 3; i++) {
        struct world *world = after_a_preemption();
        struct sim_workload *low = world_workload(world, "low");
        const char *genuine = note_on(low);
        const char *early = world_stamp(world, -20 * HOUR);
        const char *notes[] = {early, genuine, TEXT(world, "%s%s", early, strchr(genuine, ' '))};
        struct sim_workload *tenant = submit_with_note(world, notes[i]);
        int64_t made = world_pod(world, "tenant-0")->record.object->created;
        assert_int_equal(gang_of(world, "tenant")->created, made);
        world_run(world, SECOND);
        assert_true(i ? !note_on(tenant) : text_equal(note_on(tenant), early));
        assert_string_equal(note_on(low), genuine);
        assert_in_range(made - gang_of(world, "low")->created, HOUR, 2 * HOUR);
        world_close(world);
    }
}

static void without_the_key_a_note_counts_only_where_false_ones_are_removed(void **state)
{
    struct world *world = after_a_preemption();
    int64_t by_the_server = gang_of(world, "low")->created;
    for (const char *const *placement =
             WORDS("requeue: true", "requeue: false", "requeue: true, shadow: true");
         *placement; placement++) {
        world_set_placement(world, *placement);
        struct gang *gang = gang_of(world, "low");
        struct membership_context context =
            cache_context(world->lease.holder->replica.cache, &world->arena);
        gang_date(gang, &context, NULL);
        assert_int_equal(gang->created, text_equal(*placement, "requeue: true")
                                            ? by_the_server
                                            : gang->members->pod->object.created);
    }
    world_close(world);
}

static void a_note_of_a_move_holds_no_move_back(void **state)
{
    struct world *world = world_open_fleet("requeue: true, maxMovesPerHour: 1", 1, 2);
    SUBMIT(world, "tenant", .on = WORDS("b1-r1-n1"), .movable = true,
           .metadata =
               TEXT(world, "annotations: {%s: '%s health'}", KEY_MOVED, world_stamp(world, HOUR)));
    world_patch(world, world_node(world, "b1-r1-n1"),
                "metadata: {labels: {topogate.io/health: failed}}");
    world_run(world, 10 * SECOND);
    assert_string_equal(world_nodes_of(world, "tenant"), "b1-r1-n2");
    world_close(world);
}

static int64_t made(struct world *world, int rank)
{
    return world_member(world, "slow", rank)->record.object->created;
}

static void a_gang_is_as_old_as_its_minimum(void **state)
{
    for (int min_size = 0; min_size <= 2; min_size += 2) {
        struct world *world = world_open("");
        SUBMIT(world, "slow", .size = 3, .min_size = min_size, .pace = MINUTE);
        world_run(world, 3 * MINUTE);
        assert_true(made(world, 0) < made(world, 1) && made(world, 1) < made(world, 2));
        assert_int_equal(gang_of(world, "slow")->created, made(world, min_size ? 1 : 2));
        world_close(world);
    }
}

static void a_member_that_is_replaced_makes_a_running_gang_no_younger(void **state)
{
    struct world *world = world_open_fleet("", 1, 3);
    SUBMIT(world, "slow", .size = 3, .pace = MINUTE);
    world_run(world, HOUR);
    int64_t whole = made(world, 2);
    world_delete_pod(world, world_member(world, "slow", 0));
    world_run(world, MINUTE);
    assert_true(made(world, 0) > whole);
    assert_int_equal(gang_of(world, "slow")->created, whole);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_note_that_is_unsigned_copied_or_altered_gains_nothing),
        cmocka_unit_test(without_the_key_a_note_counts_only_where_false_ones_are_removed),
        cmocka_unit_test(a_note_of_a_move_holds_no_move_back),
        cmocka_unit_test(a_gang_is_as_old_as_its_minimum),
        cmocka_unit_test(a_member_that_is_replaced_makes_a_running_gang_no_younger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
