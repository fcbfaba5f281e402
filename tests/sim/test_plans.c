/* A plan's life: its release, its repair, and the room that is held for a lost member. */
#include "tests/sim/world/by_hand.h"
#include "tests/sim/world/devices.h"

enum {
    RACK_NODES = 3
};

static struct world *three_racks(const char *placement)
{
    return world_open_fleet(placement, 3, RACK_NODES);
}

static const char *planned_node(struct world *world, const char *pod)
{
    const char *node = world_passing(world, pod);
    assert_true(*node && !strchr(node, ' '));
    return node;
}

/* Whether the leader passes the pod for the node, had it only this copy of the Secret. */
static bool passes_with(struct world *world, const struct ledger_state *stored, const char *pod,
                        const char *node)
{
    struct extender_args args = {
        .arena = &world->arena, .pod = pod_of(world_pod(world, pod)), .nodes = {&node, 1}};
    watches_deliver(world, world->lease.holder, world->now);
    server_view(world, world->lease.holder, &args);
    args.stored = stored ? stored : args.stored;
    return extender_filter(&args).passes[0];
}

static struct ledger_state stored_now(const struct world *world)
{
    return ((const struct ledger_secret *)world->api.secret->object)->stored;
}

/* Gives the node that it ran on. */
static const char *lose(struct world *world, const char *pod)
{
    const char *node = pod_of(world_pod(world, pod))->node_name;
    assert_non_null(node);
    world_remove_pod(world, pod);
    return node;
}

static void assert_only_this_is_held(struct world *world, const char *node, size_t assignments)
{
    assert_int_equal(world_ledger(world)->plan_count, 1);
    assert_string_equal(world_held(world, "g"), node);
    assert_int_equal(world_plan(world, "g")->assignment_count, assignments);
}

static void of_two_gangs_made_in_one_second_the_first_seen_goes_first(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "z", .size = 5);
    BARE_GANG(world, "a", .size = 5);
    world_run(world, SECOND);
    assert_int_equal(world_running(world, "z"), 5);
    assert_int_equal(world_running(world, "a"), 0);
    world_close(world);
}

static void a_replica_that_is_behind_answers_from_the_ticket(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 2);
    struct ledger_state behind = stored_now(world);
    world_step(world, 0);
    const char *node = planned_node(world, "g-1");
    assert_true(passes_with(world, &behind, "g-1", node));
    behind.key.bytes[0]++;
    assert_false(passes_with(world, &behind, "g-1", node));
    world_close(world);
}

static void a_step_leaves_the_nodes_as_they_were(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 5);
    struct ledger_state before = stored_now(world);
    world_step(world, 0);
    const char *node = planned_node(world, "g-0");
    LONE_POD(world, "lone", .gpus = 1);
    assert_false(passes_with(world, NULL, "lone-0", node));
    assert_true(passes_with(world, &before, "lone-0", node));
    world_close(world);
}

static void a_wide_plan_waits_for_departures_to_settle(void **state)
{
    struct world *world = three_racks("settle: 1s");
    BARE_GANG(world, "ending", .size = 3);
    BARE_GANG(world, "running", .size = 5);
    world_run(world, 2 * SECOND);
    BARE_GANG(world, "next", .size = 3);
    lose(world, "ending-0");
    lose(world, "ending-1");
    /* The third stays, outside the gang, so that no room is held for the other two. */
    world_unset(world, &world_pod(world, "ending-2")->record, WORDS("metadata", "labels"));

    world_step(world, 0);
    assert_true(world_leader_sleeps(world) <= SECOND);
    assert_string_equal(world_passing(world, "next-0"), "");
    const struct actions *actions = world_step(world, SECOND);
    assert_int_equal(actions->placed_count, 1);
    assert_false(actions->placed[0].at_ideal);
    world_close(world);
}

static void held_room_yields_only_to_a_higher_priority(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 2);
    world_run(world, 2 * SECOND);
    const char *held = lose(world, "g-1");
    world_step(world, 0);
    LONE_POD(world, "equal", .gpus = 1);
    LONE_POD(world, "higher", .gpus = 1, .priority = 1);
    assert_true(passes_with(world, NULL, "higher-0", held));
    assert_false(passes_with(world, NULL, "equal-0", held));
    world_close(world);
}

static void a_member_lost_before_its_plan_left_the_ledger_has_its_room_held(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 3);
    world_step(world, 0);
    EACH_POD (pod, world)
        assert_true(world_schedule(world, pod));
    const char *node = lose(world, "g-1");
    world_run(world, 5 * SECOND);
    assert_only_this_is_held(world, node, 3);
    world_close(world);
}

static void a_lost_members_room_is_held_though_commits_fail_at_first(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 3);
    world_run(world, 2 * SECOND);
    const char *node = lose(world, "g-1");
    for (int i = 0; i < 2; i++) {
        world->lease.holder->next_commit = CALL_FAILS;
        assert_null(world_step(world, 0));
    }
    world_run(world, 5 * SECOND);
    assert_only_this_is_held(world, node, 1);
    world_close(world);
}

static void a_step_of_the_wall_clock_moves_no_timer(void **state)
{
    struct world *world = three_racks("holdLimit: 1m");
    BARE_GANG(world, "g", .size = 3);
    world_run(world, 2 * SECOND);
    const char *node = lose(world, "g-1");
    world_step(world, 0);
    world->wall_offset += HOUR;
    world_step(world, SECOND);
    world_run(world, 30 * SECOND);
    assert_only_this_is_held(world, node, 1);
    world->wall_offset -= 2 * HOUR;
    world_step(world, 0);
    assert_in_range(world_leader_sleeps(world), 0, 30 * SECOND);
    world_run(world, 31 * SECOND);
    assert_int_equal(world_ledger(world)->plan_count, 0);
    world_close(world);
}

static void a_member_whose_node_a_lone_pod_reached_first_is_moved(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 2);
    world_step(world, 0);
    const char *planned = planned_node(world, "g-1");
    assert_true(world_schedule(world, world_pod(world, "g-0")));
    LONE_POD(world, "lone", .gpus = 1, .on = WORDS(planned));
    world_run(world, 2 * SECOND);
    assert_int_equal(world_running(world, "g"), 2);
    assert_null(strstr(world_nodes_of(world, "g"), planned));
    world_close(world);
}

/* Gives the node of its first member. */
static const char *release_in_one_rack(struct world *world, int size)
{
    BARE_GANG(world, "g", .size = size, .required_level = "rack");
    world_step(world, 0);
    return planned_node(world, "g-0");
}

/* It fills its rack, so a lone pod on its last node leaves it no room there. */
static const char *release_and_withdraw(struct world *world)
{
    const char *first = release_in_one_rack(world, RACK_NODES);
    LONE_POD(world, "lone", .gpus = 1, .on = WORDS(planned_node(world, "g-2")));
    world_step(world, 0);
    return first;
}

/* As a binding that had passed /filter before. */
static void bind_late(struct world *world, const char *node)
{
    world_bind(world, world_pod(world, "g-0"), node);
}

static bool share_a_rack(const char *node, const char *other)
{
    return strncmp(node, other, strlen("b1-r1")) == 0;
}

static void assert_ends_in_the_rack_of(struct world *world, const char *node)
{
    world_run(world, 3 * SECOND);
    EACH_POD (pod, world)
        assert_true(share_a_rack(or_nothing(pod_of(pod)->node_name), node));
    assert_int_equal(world_running(world, "g"), world_workload(world, "g")->spec.size);
}

static void a_binding_that_outruns_a_withdrawal_does_not_split_a_rack(void **state)
{
    struct world *world = three_racks("");
    const char *first = release_and_withdraw(world);
    assert_true(world_leader_sleeps(world) <= SECOND);
    world_schedule(world, world_pod(world, "g-1"));
    world_schedule(world, world_pod(world, "g-2"));
    bind_late(world, first);
    world_remove_pods(world, "lone");
    assert_ends_in_the_rack_of(world, first);
    world_close(world);
}

static void a_binding_that_outruns_the_next_plan_too_calls_that_back(void **state)
{
    struct world *world = three_racks("");
    const char *first = release_and_withdraw(world);
    assert_int_equal(world_step(world, SECOND)->placed_count, 1);
    bind_late(world, first);
    world_remove_pods(world, "lone");
    world_step(world, 0);
    assert_ends_in_the_rack_of(world, first);
    world_close(world);
}

static void a_start_that_a_late_binding_began_is_rolled_back(void **state)
{
    struct world *world = three_racks("holdLimit: 10s");
    const char *first = release_and_withdraw(world);
    assert_null(world_annotation(world, "g-0", "topogate.io/plan"));
    /* Times on pods are whole seconds, and this tells a member from a successor. */
    world->wall_offset += SECOND;
    bind_late(world, first);
    assert_int_equal(world_step(world, 0)->eviction_count, 0);
    assert_int_equal(world_step(world, 10 * SECOND)->eviction_count, 1);
    world_close(world);
}

static void a_member_on_a_deleted_node_keeps_the_rest_from_other_racks(void **state)
{
    struct world *world = three_racks("");
    const char *first = release_in_one_rack(world, 2);
    EACH_NODE (node, world)
        if (share_a_rack(node->name, first))
            world_remove(world, node);
    bind_late(world, first);
    world_run(world, 5 * SECOND);
    assert_int_equal(world_running(world, "g"), 1);
    assert_non_null(strstr(world_refusal(world, "g-1"), "which is gone"));
    FLEET(world, .racks = 3, .nodes = RACK_NODES);
    assert_ends_in_the_rack_of(world, first);
    world_close(world);
}

static void a_released_member_that_stays_unbound_is_touched_less_and_less(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g");
    const char *seconds = "";
    for (int second = 0; second < 60; second++)
        if (world_step(world, SECOND)->write_count)
            seconds = TEXT(world, "%s %d", seconds, second);
    assert_string_equal(seconds, " 0 3 9 21 45");
    world_close(world);
}

static void a_gang_is_told_nothing_while_its_pods_keep_arriving(void **state)
{
    struct world *world = three_racks("");
    BARE_GANG(world, "g", .size = 5, .pace = 300);
    for (int pods = 1; pods <= 4; pods++, world->now += 300) {
        controllers_act(world);
        assert_int_equal(world->api.pods.count, pods);
        assert_int_equal(world_step(world, 0)->write_count, 0);
    }
    assert_int_equal(world_step(world, 300)->write_count, 4);
    world_close(world);
}

static void a_plan_stands_while_its_members_have_devices_and_are_not_bound_yet(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 6, .dra = true);
    world->faults.binding_delay = MINUTE;
    SUBMIT(world, "job", .size = 3);
    world_run(world, SECOND);
    assert_non_null(world_member(world, "job", 2)->claim->node);
    assert_string_equal(world_planned(world, "job"), "b1-r1-n1 b1-r1-n2 b1-r1-n3");
    assert_int_equal(world_ledger(world)->generation,
                     world_plan(world, "job")->assignments->issued);
    world_close(world);
}

static void a_host_port_bars_a_gang_though_its_holder_is_alike_and_in_the_queue(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 1);
    SUBMIT(world, "first", .size = 2, .gpus = 1, .host_port = 29500, .on = WORDS("b1-r1-n1"));
    world_run(world, SECOND);
    SUBMIT(world, "second", .gpus = 1, .host_port = 29500);
    world_run(world, SECOND);
    assert_null(world_plan(world, "second"));
    world_close(world);
}

static void volumes_of_one_name_in_two_namespaces_keep_their_gangs_apart(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 2, .nodes = 2);
    world->scheduler.paused = true;
    for (const char *const *name = WORDS("r1", "r2"); *name; name++)
        SUBMIT(world, *name, .namespace = *name, .volume_rack = *name);
    world_run(world, SECOND);
    assert_string_equal(world_planned(world, "r1"), "b1-r1-n1");
    assert_string_equal(world_planned(world, "r2"), "b1-r2-n1");
    assert_int_equal(world_plan(world, "r1")->assignments->issued,
                     world_plan(world, "r2")->assignments->issued);
    world_close(world);
}

static void the_closest_rack_of_a_full_cluster_is_one_that_the_gang_could_use(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 2, .nodes = 2);
    SUBMIT(world, "all", .size = 4);
    SUBMIT(world, "next", .size = 2, .required_level = "rack", .volume_rack = "r2");
    world_run(world, 5 * SECOND);
    assert_non_null(strstr(world_annotation(world, "next-0", "topogate.io/waiting"),
                           "the closest, b1/r2, has 0"));
    world_close(world);
}

static void a_gang_whose_held_node_is_taken_does_not_claim_it_on_and_off(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 2, .dra = true);
    SUBMIT(world, "set", STATEFUL_SET, .size = 2, .priority = 10, .pace = 2 * SECOND);
    world_run(world, SECOND);
    SUBMIT(world, "top", BARE_PODS, .lone = true, .gpus = 1, .priority = 100, .run_time = HOUR,
           .on = WORDS("b1-r1-n2"));
    world_run(world, 2 * SECOND);
    assert_string_equal(world_held(world, "set"), "b1-r1-n2");
    int64_t generation = world_ledger(world)->generation;
    world_run(world, 2 * SECOND);
    assert_in_range(world_ledger(world)->generation - generation, 0, 2);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_two_gangs_made_in_one_second_the_first_seen_goes_first),
        cmocka_unit_test(a_replica_that_is_behind_answers_from_the_ticket),
        cmocka_unit_test(a_step_leaves_the_nodes_as_they_were),
        cmocka_unit_test(a_wide_plan_waits_for_departures_to_settle),
        cmocka_unit_test(held_room_yields_only_to_a_higher_priority),
        cmocka_unit_test(a_member_lost_before_its_plan_left_the_ledger_has_its_room_held),
        cmocka_unit_test(a_lost_members_room_is_held_though_commits_fail_at_first),
        cmocka_unit_test(a_step_of_the_wall_clock_moves_no_timer),
        cmocka_unit_test(a_member_whose_node_a_lone_pod_reached_first_is_moved),
        cmocka_unit_test(a_binding_that_outruns_a_withdrawal_does_not_split_a_rack),
        cmocka_unit_test(a_binding_that_outruns_the_next_plan_too_calls_that_back),
        cmocka_unit_test(a_start_that_a_late_binding_began_is_rolled_back),
        cmocka_unit_test(a_member_on_a_deleted_node_keeps_the_rest_from_other_racks),
        cmocka_unit_test(a_released_member_that_stays_unbound_is_touched_less_and_less),
        cmocka_unit_test(a_gang_is_told_nothing_while_its_pods_keep_arriving),
        cmocka_unit_test(a_plan_stands_while_its_members_have_devices_and_are_not_bound_yet),
        cmocka_unit_test(a_host_port_bars_a_gang_though_its_holder_is_alike_and_in_the_queue),
        cmocka_unit_test(volumes_of_one_name_in_two_namespaces_keep_their_gangs_apart),
        cmocka_unit_test(the_closest_rack_of_a_full_cluster_is_one_that_the_gang_could_use),
        cmocka_unit_test(a_gang_whose_held_node_is_taken_does_not_claim_it_on_and_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
