/* The planner goes on from objects that earlier releases wrote on a real API server. */
#include "base/base64.h"
#include "cluster/objects/workload.h"
#include "tests/sim/world/by_hand.h"
#include "tests/support/stored.h"

static const char *printed(struct world *world, const cJSON *json)
{
    return json_print_into(&world->arena, cJSON_Duplicate(json, true));
}

/* Sets the wall clock to a minute after the last of them was made. */
static void put_all(struct world *world, const cJSON *objects)
{
    JSON_EACH (object, objects)
        world->wall_offset =
            world_put(world, "%s", printed(world, object))->object->created + MINUTE - world->now;
}

/* In the earlier 0.1.0, each role of a JobSet was a gang with a plan of its own. */
static void a_part_bound_set_with_a_plan_for_each_role_starts_beside_its_bound_member(void **state)
{
    struct world *world = world_open("");
    const cJSON *dump = stored_fixture(&world->arena, "roles-0.1.0");
    for (const char *const *name =
             WORDS("b1-r1-n1", "b1-r1-n2", "b1-r2-n1", "b2-r1-n1", "b2-r1-n2", "b2-r1-n3");
         *name; name++)
        world_add_node(world, *name, 8,
                       TEXT(world, "block: %.2s, rack: %.2s, sku: h100", *name, *name + 3));
    put_all(world, json_get(dump, "items"));
    world_bind(world, world_pod(world, "set-large-0-0-f8zzr"), "b1-r1-n1");
    const char *ledger = printed(world, json_get(dump, "ledger"));
    world_patch(world, world->api.secret, "data: {ledger: '%s'}",
                base64_encode(&world->arena, ledger, strlen(ledger)));
    assert_int_equal(world_ledger(world)->plan_count, 2);
    world_change_leader(world, 0);

    world_step(world, 0);
    assert_int_equal(world_ledger(world)->plan_count, 1);
    world_run(world, 5 * SECOND);
    EACH_POD (pod, world)
        assert_non_null(pod_of(pod)->node_name);
    assert_string_equal(world_pod(world, "set-large-0-1-bc8fl")->node->name, "b1-r1-n2");
    assert_true(text_starts_with(world_pod(world, "set-small-0-0-fs6gl")->node->name, "b2-"));
    assert_int_equal(world_ledger(world)->plan_count, 0);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static struct suspension suspension_of_job(struct world *world, const char *name)
{
    return ((const struct workload *)world_object(world, &job_kind, name)->object)->suspension;
}

static void jobs_that_the_last_release_suspended_are_resumed_and_keep_their_notes(void **state)
{
    struct world *world = world_open("requeue: true");
    put_all(world, stored_fixture(&world->arena, "jobs-8ee5dbd"));
    struct suspension moved = suspension_of_job(world, "moved");
    assert_string_equal(moved.gang, "Job model-training/moved 0a95116a235ea2b1");
    assert_string_equal(time_format(moved.suspended_at).text, "2027-01-02T15:21:38.769000Z");

    for (const char *const *name = WORDS("requeued", "moved"); *name; name++)
        assert_true(suspension_of_job(world, *name).suspended);
    world_run(world, SECOND);
    for (const char *const *name = WORDS("requeued", "moved"); *name; name++) {
        struct suspension after = suspension_of_job(world, *name);
        assert_true(!after.suspended && !after.gang && after.queued_since);
    }
    assert_string_equal(
        cJSON_GetStringValue(
            json_get(json_at(world_object(world, &job_kind, "moved")->json, "metadata.annotations"),
                     "topogate.io/moved")),
        "2027-01-02T15:21:38.769000Z health");
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_part_bound_set_with_a_plan_for_each_role_starts_beside_its_bound_member),
        cmocka_unit_test(jobs_that_the_last_release_suspended_are_resumed_and_keep_their_notes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
