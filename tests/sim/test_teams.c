/* Several teams take turns, with their gangs and with their lone pods. */
#include "tests/sim/invariants/invariants.h"
#include "tests/sim/world/by_hand.h"

#define KUEUE "kueue.x-k8s.io/queue-name: q"

/* Its first pods fill the fleet, and end one after the other, every ten seconds. */
static void flood(struct world *world, int waiting)
{
    int rank = 0;
    EACH_NODE (node, world) {
        rank++;
        LONE_POD(world, TEXT(world, "early%d", rank), .on = WORDS(node->name),
                 .runs_for = 10 * SECOND * rank);
    }
    LONE_POD(world, "flood", .size = waiting, .runs_for = HOUR);
    world_run(world, 2 * SECOND);
}

static void lone_pods_alternate_whichever_replica_answers(void **state)
{
    for (int asked = 0; asked < SERVERS; asked++) {
        struct world *world = world_open_fleet("", 1, 4);
        invariants_watch(world, (struct sampling){.new_leader = 1, .discarded = 1});
        world->scheduler.asks = &world->servers[asked];
        flood(world, 12);
        LONE_POD(world, "late", .size = 6, .namespace = "other");
        invariants_run(world, 25 * SECOND);
        assert_int_equal(world_running(world, "late"), 2);
        assert_int_equal(world_running(world, "flood"), 0);
        invariants_run(world, MINUTE);
        assert_int_equal(world_running(world, "late"), 2);
        assert_int_equal(world_running(world, "flood"), 2);
        assert_string_equal(world_stopped(world), "");
        assert_null(invariants_violation(world).detail);
        world_close(world);
    }
}

static void shares_weigh_the_teams(void **state)
{
    struct world *world =
        world_open_spec("teams: [{name: big, namespaces: ['other-*'], share: 3}]");
    FLEET(world, .racks = 1, .nodes = 8);
    flood(world, 12);
    LONE_POD(world, "a", .size = 8, .namespace = "other-a");
    LONE_POD(world, "b", .size = 8, .namespace = "other-b");
    world_run(world, 2 * MINUTE);
    assert_int_equal(world_running(world, "a") + world_running(world, "b"), 6);
    assert_int_equal(world_running(world, "flood"), 2);
    world_close(world);
}

static void a_gang_is_not_starved_by_a_flood_nor_by_a_change_of_leader(void **state)
{
    struct world *world = world_open_fleet("", 2, 2);
    flood(world, 12);
    SUBMIT(world, "train", .size = 3, .namespace = "other");
    world_run(world, 12 * SECOND);
    assert_non_null(strstr(world_refusal(world, "train-0"), "against teams that hold more"));
    world_crash(world, world->lease.holder, HOUR, 15 * SECOND);
    world_run(world, 20 * SECOND);
    assert_int_equal(world_running(world, "train"), 3);
    assert_int_equal(world_running(world, "flood"), 0);
    world_run(world, 20 * SECOND);
    assert_int_equal(world_running(world, "flood"), 1);
    world_close(world);
}

static void nor_by_a_flood_of_small_gangs(void **state)
{
    struct world *world = world_open_fleet("", 2, 2);
    flood(world, 1);
    for (int i = 0; i < 10; i++)
        SUBMIT(world, TEXT(world, "small%d", i), .runs_for = HOUR);
    SUBMIT(world, "train", .size = 3, .namespace = "other");
    world_run(world, 35 * SECOND);
    assert_int_equal(world_running(world, "train"), 3);
    world_close(world);
}

static void idle_gpus_go_to_whoever_can_use_them(void **state)
{
    struct world *world = world_open_fleet("", 1, 4);
    flood(world, 12);
    SUBMIT(world, "too-large", .size = 5, .namespace = "other");
    LONE_POD(world, "elsewhere", .namespace = "other", .pod_spec = "nodeSelector: {rack: none}");
    world_run(world, 45 * SECOND);
    assert_int_equal(world_running(world, "flood"), 4);
    world_close(world);
}

static void a_follower_that_lags_holds_nobody_back(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    flood(world, 3);
    LONE_POD(world, "late", .namespace = "other");
    world_run(world, SECOND);
    assert_non_null(world_claim(world, "late-0"));
    world->scheduler.asks = &world->servers[1];
    for (int i = 0; i < WATCHES; i++)
        world->servers[1].watches[i].stalled_until = NEVER;
    world_run(world, 40 * SECOND);
    assert_int_equal(world_running(world, "late"), 1);
    assert_int_equal(world_running(world, "flood"), 1);
    world_close(world);
}

static void a_flood_does_not_take_a_node_that_the_scheduler_sees_free_first(void **state)
{
    for (int first = 0; first < 2; first++) {
        struct world *world = world_open_fleet("", 1, 2);
        LONE_POD(world, "a", .on = WORDS("b1-r1-n1"), .runs_for = first ? 10 * SECOND : HOUR);
        LONE_POD(world, "b", .on = WORDS("b1-r1-n2"), .runs_for = first ? HOUR : 10 * SECOND);
        LONE_POD(world, "flood", .size = 3);
        world_run(world, 2 * SECOND);
        LONE_POD(world, "late", .namespace = "other");
        world->scheduler.asks = &world->servers[1];
        world_run(world, 7700);
        for (int server = 0; server < SERVERS; server++)
            for (int i = 0; i < WATCHES; i++)
                world->servers[server].watches[i].stalled_until = world->now + 900;
        world_run(world, 9 * SECOND);
        assert_int_equal(world_running(world, "late"), 1);
        assert_int_equal(world_running(world, "flood"), 0);
        world_close(world);
    }
}

static size_t writes_to_start_a_lone_pod(bool others_wait)
{
    struct world *world = world_open_fleet("", 1, 4);
    LONE_POD(world, "held", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    if (others_wait) {
        SUBMIT(world, "too-large", .size = 5, .namespace = "other");
        LONE_POD(world, "elsewhere", .namespace = "third",
                 .pod_spec = "nodeSelector: {rack: none}");
    }
    world_run(world, MINUTE);
    size_t before = world->api.change_count + world->event_count;
    LONE_POD(world, "new", .gpus = 8);
    world_run(world, 5);
    assert_non_null(world_pod(world, "new-0")->node); /* at the scheduler's first attempt */
    world_run(world, MINUTE);
    assert_null(world_annotation(world, "new-0", "topogate.io/plan"));
    size_t writes = 0;
    for (size_t i = 0; i < world->api.change_count; i++)
        writes += world->api.changes[i].record == &world_pod(world, "new-0")->record ||
                  (world->api.changes[i].record == world->api.secret &&
                   world->api.changes[i].time >= world->now - MINUTE - 5);
    assert_true(others_wait || world->api.change_count + world->event_count == before + writes);
    world_close(world);
    return writes;
}

static void where_there_is_room_a_lone_pod_costs_no_write(void **state)
{
    /* Its creation, its binding, and its kubelet's report. */
    assert_in_range(writes_to_start_a_lone_pod(false), 2, 3);
    assert_int_equal(writes_to_start_a_lone_pod(true), writes_to_start_a_lone_pod(false));
}

static void one_teams_lone_pods_need_no_plans_and_only_the_first_is_told(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    int64_t generation = world_ledger(world)->generation;
    flood(world, 9);
    assert_string_equal(world_annotation(world, "flood-0", "topogate.io/queue-position"), "1");
    assert_null(world_annotation(world, "flood-1", "topogate.io/waiting"));
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "flood"), 2);
    assert_int_equal(world_ledger(world)->generation, generation);
    world_close(world);
}

static void a_step_takes_only_the_head_of_a_long_line(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    flood(world, 500);
    world_step(world, 0);
    assert_int_equal(world->actions->waiting_gangs, 1);
    assert_in_range(world->actions_arena.used, 1, 500 * 100);
    world_close(world);
}

static const char *place_of(struct world *world, const char *pod)
{
    return world_annotation(world, pod, "topogate.io/queue-position");
}

static void what_kueue_has_admitted_keeps_its_place(void **state)
{
    struct world *world = world_open_fleet("maxClaims: 0", 1, 1);
    SUBMIT(world, "runs", .on = WORDS("b1-r1-n1"));
    SUBMIT_AGED(world, 4 * SECOND, "a", .labels = KUEUE);
    SUBMIT_AGED(world, 3 * SECOND, "b", .size = 1);
    SUBMIT_AGED(world, 2 * SECOND, "c", .labels = KUEUE, .namespace = "other");
    SUBMIT_AGED(world, SECOND, "d", .namespace = "other");
    world_run(world, MINUTE);
    assert_string_equal(TEXT(world, "%s %s %s %s", place_of(world, "a-0"), place_of(world, "b-0"),
                             place_of(world, "c-0"), place_of(world, "d-0")),
                        "1 4 2 3");
    world_close(world);
}

static void a_flood_leaves_a_claim_to_another_team(void **state)
{
    struct world *world = world_open_fleet("claimAfter: 0s, maxClaims: 2", 1, 4);
    SUBMIT(world, "runs", .size = 4, .namespace = "other",
           .on = WORDS("b1-r1-n1", "b1-r1-n2", "b1-r1-n3", "b1-r1-n4"));
    SUBMIT(world, "late", .namespace = "other");
    for (int i = 0; i < 3; i++)
        SUBMIT_AGED(world, MINUTE - i * SECOND, TEXT(world, "flood%d", i), .size = 1);
    world_run(world, SECOND);
    assert_non_null(world_claim(world, "flood0"));
    assert_null(world_claim(world, "flood1"));
    assert_non_null(world_claim(world, "late"));
    world_close(world);
}

static void the_run_time_that_won_a_place_is_enforced(void **state)
{
    for (int is_true = 0; is_true < 2; is_true++) {
        struct world *world = world_open_fleet("shortestFirst: true", 1, 1);
        SUBMIT(world, "runs", .on = WORDS("b1-r1-n1"), .runs_for = MINUTE);
        SUBMIT_AGED(world, 5 * SECOND, "honest", .run_time = 5 * HOUR);
        SUBMIT(world, "quick", .run_time = 2 * MINUTE, .runs_for = is_true ? 90 * SECOND : 0);
        world_run(world, MINUTE + 10 * SECOND);
        assert_int_equal(world_running(world, "quick"), 1);
        world_patch(world, &world_pod(world, "quick-0")->record,
                    "metadata: {annotations: {topogate.io/run-time: 9h}}");
        world_change_leader(world, 0);
        world_run(world, MINUTE);
        assert_string_equal(world_stopped(world), "");
        world_run(world, 2 * MINUTE);
        assert_string_equal(world_stopped(world), is_true ? "" : "suspend Job quick");
        assert_int_equal(world_event_count(world, "RunTimeExceeded", "quick"), !is_true);
        assert_int_equal(world_running(world, "honest"), 1);
        world_close(world);
    }
}

static void a_run_time_that_won_nothing_is_not(void **state)
{
    struct world *world = world_open_fleet("shortestFirst: true", 1, 1);
    SUBMIT(world, "quick", .run_time = MINUTE);
    world_run(world, 5 * SECOND);
    SUBMIT(world, "later", .size = 1);
    world_run(world, 5 * MINUTE);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void with_no_preemption_a_gang_claims_at_once_against_lower_priority(void **state)
{
    struct world *world = world_open_fleet("preemption: false", 1, 2);
    LONE_POD(world, "spare", .priority = -1, .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "train", .size = 2);
    world_run(world, SECOND);
    LONE_POD(world, "more", .priority = -1);
    world_run(world, SECOND);
    assert_int_equal(world_running(world, "more"), 0);
    world_close(world);
}

/* Turns put the youngest gang ahead of the oldest, and the claim lies between them. */
static void turns_take_nothing_past_the_claim_of_what_kueue_has_admitted(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "runs", .runs_for = 2 * MINUTE, .on = WORDS("b1-r1-n1"));
    SUBMIT_AGED(world, 4 * SECOND, "never-fits", .size = 3);
    SUBMIT_AGED(world, 3 * SECOND, "admitted", .size = 2, .labels = KUEUE, .namespace = "third");
    world_run(world, 5 * SECOND);
    SUBMIT(world, "younger", .namespace = "other");
    world_run(world, 2 * MINUTE);
    assert_int_equal(world_running(world, "admitted"), 2);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lone_pods_alternate_whichever_replica_answers),
        cmocka_unit_test(shares_weigh_the_teams),
        cmocka_unit_test(a_gang_is_not_starved_by_a_flood_nor_by_a_change_of_leader),
        cmocka_unit_test(nor_by_a_flood_of_small_gangs),
        cmocka_unit_test(idle_gpus_go_to_whoever_can_use_them),
        cmocka_unit_test(a_flood_does_not_take_a_node_that_the_scheduler_sees_free_first),
        cmocka_unit_test(a_follower_that_lags_holds_nobody_back),
        cmocka_unit_test(where_there_is_room_a_lone_pod_costs_no_write),
        cmocka_unit_test(one_teams_lone_pods_need_no_plans_and_only_the_first_is_told),
        cmocka_unit_test(a_step_takes_only_the_head_of_a_long_line),
        cmocka_unit_test(what_kueue_has_admitted_keeps_its_place),
        cmocka_unit_test(a_flood_leaves_a_claim_to_another_team),
        cmocka_unit_test(the_run_time_that_won_a_place_is_enforced),
        cmocka_unit_test(a_run_time_that_won_nothing_is_not),
        cmocka_unit_test(with_no_preemption_a_gang_claims_at_once_against_lower_priority),
        cmocka_unit_test(turns_take_nothing_past_the_claim_of_what_kueue_has_admitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
