/* What starts no step, and what keeps a long queue or one hard gang from taking most of each. */
#include "tests/sim/world/by_hand.h"

static bool calls_for_a_step(struct world *world)
{
    struct server *leader = world->lease.holder;
    leader->changed = false;
    watches_deliver(world, leader, world->now);
    return leader->changed;
}

static void a_report_that_changes_nothing_is_no_news(void **state)
{
    struct world *world = world_open("");
    world_add_node(world, "n", 8, "rack: r1");
    LONE_POD(world, "p", .gpus = 1, .on = WORDS("n"));
    struct record *pod = &world_pod(world, "p-0")->record;
    world_patch(world, pod, "status: {phase: Pending}");
    assert_true(calls_for_a_step(world));

    world_add_node(world, "n", 8, "rack: r1");
    world_patch(world, pod, "status: {phase: Running}");
    assert_false(calls_for_a_step(world));

    world_patch(world, pod, "metadata: {labels: {app: other}}");
    assert_true(calls_for_a_step(world));
    world_patch(world, pod, "status: {phase: Failed}");
    assert_true(calls_for_a_step(world));
    world_close(world);
}

/* Pods of seven sizes each fit alone, and only a long search shows that all do not. */
static void a_long_search_that_fails_is_not_repeated_at_once(void **state)
{
    struct world *world = world_open_fleet("maxClaims: 0", 4, 10);
    for (int gpus = 2; gpus <= 8; gpus++)
        LONE_POD(world, TEXT(world, "of%d", gpus), .size = 9, .gpus = gpus,
                 .labels = "topogate.io/gang: g, topogate.io/gang-size: '63'");
    world_step(world, 0);
    assert_non_null(strstr(world_refusal(world, "of4-0"), "members differ"));

    FLEET(world, .blocks = 2, .racks = 4, .nodes = 10);
    world_step(world, 1);
    assert_non_null(strstr(world_refusal(world, "of4-0"), "members differ"));
    assert_null(world_plan(world, "g"));
    assert_in_range(world_leader_sleeps(world), 1, 10 * SECOND);
    world->scheduler.paused = true;
    world_run(world, 10 * SECOND);
    assert_non_null(world_plan(world, "g"));
    world_close(world);
}

static struct world *three_racks(void)
{
    return world_open_fleet("", 3, 4);
}

/* It is named by its number, and is a second younger than the one before. */
static void enqueue(struct world *world, int number, struct workload_spec spec)
{
    spec.name = TEXT(world, "g%d", number);
    spec.kind = BARE_PODS;
    world_submit_aged(world, HOUR - number * SECOND, spec);
}

/* Every node is taken, and `count` gangs wait for whole racks. */
static struct world *with_backlog(int count)
{
    struct world *world = three_racks();
    EACH_NODE (node, world)
        LONE_POD(world, node->name, .on = WORDS(node->name));
    for (int i = 0; i < count; i++)
        enqueue(world, i, (struct workload_spec){.size = 4, .required_level = "rack"});
    return world;
}

static size_t bytes_of_a_step(struct world *world, int64_t after)
{
    world_step(world, after);
    return world->actions_arena.used;
}

/* As the leader publishes them for its metrics. */
static struct namespace_wait all_waiting(struct world *world)
{
    struct namespace_waits waits =
        planner_state_waits(world->lease.holder->replica.state, &world->arena);
    struct namespace_wait sum = {0};
    for (size_t i = 0; i < waits.count; i++) {
        sum.gangs += waits.items[i].gangs;
        sum.gpus += waits.items[i].gpus;
    }
    return sum;
}

static void a_pod_that_ends_costs_nothing_for_gangs_that_it_cannot_help(void **state)
{
    struct world *world = with_backlog(1000);
    size_t for_all = bytes_of_a_step(world, 0);
    const char *cause = world_refusal(world, "g999-0");
    assert_non_null(strstr(cause, "g999"));

    world_remove_pods(world, "b1-r1-n1");
    assert_in_range(bytes_of_a_step(world, 100), 1, for_all / 5);
    assert_int_equal(all_waiting(world).gangs, 1000);
    assert_int_equal(all_waiting(world).gpus, 1000 * 32);
    assert_string_equal(world_refusal(world, "g999-0"), cause);
    assert_in_range(world_leader_sleeps(world), 0, 5 * SECOND);

    world_step(world, 5 * SECOND);
    assert_string_not_equal(world_refusal(world, "g999-0"), cause);
    world_close(world);
}

static void the_last_gang_starts_as_soon_as_there_is_room_for_it(void **state)
{
    struct world *world = with_backlog(200);
    enqueue(world, 200, (struct workload_spec){.size = 2});
    world_step(world, 0);
    world_add_node(world, "x", 8, "block: b1, rack: rx");
    world_add_node(world, "y", 8, "block: b1, rack: ry");
    world_step(world, 100);
    assert_non_null(world_plan(world, "g200"));
    world_close(world);
}

static void a_gang_starts_as_soon_as_its_gate_is_lifted(void **state)
{
    struct world *world = three_racks();
    for (int i = 0; i < 200; i++)
        enqueue(world, i,
                (struct workload_spec){.size = 2, .pod_spec = "schedulingGates: [{name: kueue}]"});
    size_t for_all = bytes_of_a_step(world, 0);
    for (int rank = 0; rank < 2; rank++)
        world_unset(world, &world_member(world, "g150", rank)->record,
                    WORDS("spec", "schedulingGates"));
    assert_in_range(bytes_of_a_step(world, 100), 1, for_all / 5);
    assert_non_null(world_plan(world, "g150"));
    world_close(world);
}

static void a_gang_that_is_deleted_no_longer_waits(void **state)
{
    struct world *world = with_backlog(200);
    world_step(world, 0);
    world_remove_pods(world, "g150");
    world_step(world, 100);
    assert_int_equal(all_waiting(world).gangs, 199);

    struct server *first = world->lease.holder;
    world_change_leader(world, 0);
    world_step(world, 100);
    assert_int_equal(all_waiting(world).gangs, 199);
    server_step(world, first);
    world_change_leader(world, 0);
    world_step(world, 100);
    assert_int_equal(all_waiting(world).gangs, 199);
    world_close(world);
}

/* Binds what is planned, and ends some of what runs. Gives how many started from far back. */
static int start_and_end(struct world *world, int far_back)
{
    int started = 0;
    for (int i = 0; i < (int)world->workload_count; i++) {
        const struct workload_spec *spec = &world->workloads[i]->spec;
        const struct plan *plan = world_plan(world, spec->name);
        bool runs = world_running(world, spec->name);
        for (size_t at = 0; plan && !runs && at < plan->assignment_count; at++)
            world_bind(world,
                       (struct sim_pod *)api_by_uid(world, &pod_kind, plan->assignments[at].pod),
                       plan->assignments[at].node);
        if (runs && !plan && world_chance(world, 11))
            world_remove_pods(world, spec->name);
        started += plan && !runs && i >= far_back && !spec->priority;
    }
    return started;
}

/* A new policy has every gang looked at afresh, so the second world skips none. */
static void skipping_the_back_of_the_queue_changes_no_plan_or_claim(void **state)
{
    enum {
        FAR_BACK = 100,
        AT_FIRST = 150,
        STEPS = 200
    };
    struct world *worlds[] = {three_racks(), three_racks()};
    int from_far_back = 0;
    for (int step = 0; step < STEPS; step++) {
        const char *ledgers[2];
        int64_t waiting[2];
        world_set_placement(worlds[1], "");
        for (int side = 0; side < 2; side++) {
            struct world *world = worlds[side];
            for (int i = (int)world->workload_count; i < AT_FIRST + step / 2; i++) {
                struct workload_spec spec = {.priority = world_chance(world, 5)};
                spec.size = i < FAR_BACK ? 3 : 1 + (int)world_draw(world, 4);
                spec.required_level = i < FAR_BACK || world_chance(world, 50) ? "rack" : NULL;
                enqueue(world, i, spec);
            }
            world_step(world, 100);
            world_step(world, 0); /* for the room that a claim has given up */
            ledgers[side] = ledger_summary(&world->arena, world_ledger(world));
            waiting[side] = all_waiting(world).gangs;
            from_far_back += start_and_end(world, FAR_BACK) * !side;
        }
        assert_string_equal(ledgers[0], ledgers[1]);
        assert_int_equal(waiting[0], waiting[1]);
    }
    assert_in_range(from_far_back, 5, STEPS);
    world_close(worlds[0]);
    world_close(worlds[1]);
}

static void store_something_new(struct world *world, struct server *server, struct round *round)
{
    round->call = SECRET_COMMIT;
    round->ledger = round->step->actions.ledger;
    round->ledger.generation = round->base->stored.ledger.generation + 1;
}

static void steps_that_undo_each_other_are_paced_and_delay_no_gang(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    world->tampering.decided = store_something_new;
    world_run(world, MINUTE);
    assert_in_range(world_ledger(world)->generation, 60, 60 + 2 * MOST_UNPROMPTED_COMMITS);
    SUBMIT(world, "job", .size = 2);
    world_run(world, 100);
    assert_int_equal(world_running(world, "job"), 2);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_report_that_changes_nothing_is_no_news),
        cmocka_unit_test(a_long_search_that_fails_is_not_repeated_at_once),
        cmocka_unit_test(a_pod_that_ends_costs_nothing_for_gangs_that_it_cannot_help),
        cmocka_unit_test(the_last_gang_starts_as_soon_as_there_is_room_for_it),
        cmocka_unit_test(a_gang_starts_as_soon_as_its_gate_is_lifted),
        cmocka_unit_test(a_gang_that_is_deleted_no_longer_waits),
        cmocka_unit_test(skipping_the_back_of_the_queue_changes_no_plan_or_claim),
        cmocka_unit_test(steps_that_undo_each_other_are_paced_and_delay_no_gang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
