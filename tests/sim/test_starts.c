/* From a gang's bindings until its pods run, and after one of its nodes has died. */
#include "tests/sim/world/world.h"

#define N1 "b1-r1-n1"
#define N2 "b1-r1-n2"
#define N3 "b1-r1-n3"

static struct world *open_fleet(const char *placement, int racks, int nodes)
{
    struct world *world = world_open(placement);
    FLEET(world, .racks = racks, .nodes = nodes);
    return world;
}

static bool runs(struct world *world, const char *name)
{
    const struct sim_workload *workload = world_workload(world, name);
    for (int rank = 0; rank < workload->spec.size; rank++) {
        const struct sim_pod *pod = workload->slots[rank].pod;
        if (!pod_is_active(pod) || !pod_of(pod)->node_name || pod_of(pod)->not_started)
            return false;
    }
    return true;
}

static void a_rejected_member_goes_to_another_node_at_once(void **state)
{
    const enum controller kinds[] = {JOB, REPLICA_SET, STATEFUL_SET, PYTORCH_JOB};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        struct world *world = open_fleet("", 1, 3);
        START_RULE(world, .node = N2, .fault = REJECTS);
        struct sim_workload *g = SUBMIT(world, "g", .kind = kinds[i], .size = 2);
        world_run(world, 5 * SECOND);
        assert_string_equal(world_nodes_of(world, "g"), N1 " " N3);
        assert_int_equal(g->failures, 1);
        assert_non_null(strstr(or_nothing(world_last_event(world, "GangNotStarting", "g")),
                               "was rejected by node " N2 ": UnexpectedAdmissionError"));
        world_close(world);
    }
}

static void a_gang_leaves_a_level_that_has_no_other_node(void **state)
{
    struct world *world = open_fleet("", 2, 2);
    START_RULE(world, .node = N2, .fault = REJECTS);
    struct sim_workload *g = SUBMIT(world, "g", .size = 2, .required_level = "rack");
    world_run(world, 20 * SECOND);
    assert_string_equal(world_nodes_of(world, "g"), "b1-r2-n1 b1-r2-n2");
    assert_int_equal(g->failures, 1);
    world_close(world);
}

static void the_only_node_is_tried_again_at_once_and_then_slowly(void **state)
{
    struct world *world = open_fleet("", 1, 2);
    START_RULE(world, .node = N2, .fault = REJECTS);
    struct sim_workload *g = SUBMIT(world, "g", .size = 2);
    world_run(world, 4 * MINUTE);
    assert_int_equal(g->failures, 2);
    START_RULE(world, .node = N2);
    world_run(world, 30 * MINUTE);
    assert_true(runs(world, "g"));
    world_close(world);
}

static void a_member_with_an_error_is_replaced_and_nothing_is_counted(void **state)
{
    const struct {
        enum controller kind;
        int failure_rules;
        enum start_fault fault;
        const char *stopped;
    } cases[] = {
        {JOB, 0, PULL_FAILS, "suspend Job g"},
        {JOB, 0, INIT_CRASHES, "suspend Job g"},
        {JOB, IGNORES_DISRUPTIONS, PULL_FAILS, "evict g-1"},
        {PYTORCH_JOB, 0, PULL_FAILS, "suspend PyTorchJob g"},
        {STATEFUL_SET, 0, PULL_FAILS, "evict g-1"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = open_fleet("", 1, 3);
        START_RULE(world, .node = N2, .fault = cases[i].fault);
        struct sim_workload *g = SUBMIT(world, "g", .kind = cases[i].kind, .size = 2,
                                        .failure_rules = cases[i].failure_rules,
                                        .fails_after = cases[i].kind != STATEFUL_SET);
        world_run(world, 4 * MINUTE);
        assert_string_equal(world_stopped(world), "");
        assert_int_equal(world_event_count(world, "GangNotStarting", "g"), 1);
        assert_int_equal(world->actions->not_starting_count, 1);
        assert_string_equal(world->actions->not_startings->node, N2);
        assert_int_equal(world->actions->not_startings->gpus, 16);

        world_change_leader(world, 0);
        world_run(world, MINUTE + 20 * SECOND);
        assert_string_equal(world_stopped(world), cases[i].stopped);
        assert_string_equal(world_nodes_of(world, "g"), N1 " " N3);
        assert_true(runs(world, "g") && !g->ended);
        assert_int_equal(world->actions->not_starting_count, 0);
        assert_int_equal(world_event_count(world, "GangGaveUp", NULL), 0);
        world_close(world);
    }
}

static void silence_has_the_start_timeout_and_a_waiting_peer_is_not_blamed(void **state)
{
    struct world *world = open_fleet("", 1, 3);
    START_RULE(world, .node = N1, .fault = HANGS);
    START_RULE(world, .workload = "g", .awaits_rank_0 = true);
    SUBMIT(world, "g", .kind = PYTORCH_JOB, .size = 2);
    world_run(world, 4 * MINUTE);
    assert_int_equal(world_event_count(world, "GangNotStarting", NULL), 0);
    world_run(world, 25 * MINUTE);
    assert_string_equal(world_last_event(world, "GangNotStarting", "g"),
                        "gang g: its pod g-0 has not started on node " N1 ": ContainerCreating");
    assert_string_equal(world_stopped(world), "");
    world_run(world, 2 * MINUTE);
    assert_string_equal(world_nodes_of(world, "g"), N2 " " N3);
    assert_true(runs(world, "g"));
    world_close(world);
}

static void an_init_container_at_work_has_no_limit(void **state)
{
    struct world *world = open_fleet("", 1, 3);
    START_RULE(world, .node = N2, .inits_for = 3 * HOUR);
    SUBMIT(world, "g", .size = 2);
    SUBMIT(world, "next", .size = 2);
    world_run(world, 3 * HOUR + MINUTE);
    assert_true(runs(world, "g"));
    assert_string_equal(world_stopped(world), "");
    assert_int_equal(world_event_count(world, "GangNotStarting", NULL), 0);
    world_close(world);
}

static void a_broken_job_gives_way_only_to_work_that_would_then_start(void **state)
{
    for (int lone = 0; lone < 2; lone++) {
        struct world *world = open_fleet("", 1, 3);
        START_RULE(world, .workload = "bad", .fault = PULL_FAILS);
        struct sim_workload *bad = SUBMIT(world, "bad", .size = 3, .fails_after = 1);
        world_run(world, MINUTE);
        SUBMIT(world, "huge", .size = 4);
        world_run(world, HOUR);
        assert_string_equal(world_stopped(world), "");

        SUBMIT(world, "next", .lone = lone, .gpus = 1, .runs_for = MINUTE);
        world_run(world, 30 * SECOND);
        assert_string_equal(world_stopped(world), "suspend Job bad");
        assert_true(runs(world, "next"));
        START_RULE(world, .workload = "bad");
        world_change_leader(world, 0);
        world_run(world, 4 * MINUTE);
        assert_non_null(
            strstr(world_last_event(world, "GangWaiting", "bad"), "it is planned again after 5m"));
        world_run(world, MINUTE);
        assert_true(runs(world, "bad") && !bad->ended);
        world_close(world);
    }
}

static void a_gang_whose_master_without_gpus_does_not_start_gives_way(void **state)
{
    struct world *world = world_open("");
    world_add_node(world, "cpu", 0, "pool: cpu");
    FLEET(world, .racks = 1, .nodes = 2);
    START_RULE(world, .node = "cpu", .fault = PULL_FAILS);
    struct sim_workload *bad =
        SUBMIT(world, "bad", PYTORCH_JOB, .size = 3, .master_gpus = NO_GPUS, .fails_after = 1);
    world_run(world, HOUR);
    assert_non_null(strstr(or_nothing(world_last_event(world, "GangNotStarting", "bad")),
                           "its pod bad-0 has not started on node cpu: ImagePullBackOff"));
    assert_string_equal(world_stopped(world), "");

    SUBMIT(world, "next", .runs_for = MINUTE);
    world_run(world, 30 * SECOND);
    assert_string_equal(world_stopped(world), "suspend PyTorchJob bad");
    assert_true(runs(world, "next"));
    START_RULE(world, .node = "cpu");
    world_run(world, 6 * MINUTE);
    assert_true(runs(world, "bad") && !bad->ended);
    world_close(world);
}

static void a_broken_job_gives_way_to_work_that_its_master_keeps_out(void **state)
{
    struct world *world = open_fleet("", 1, 1);
    START_RULE(world, .workload = "bad", .fault = PULL_FAILS);
    SUBMIT(world, "bad", PYTORCH_JOB, .size = 2, .master_gpus = NO_GPUS, .avoids = "next");
    world_run(world, HOUR);
    SUBMIT(world, "next");
    world_run(world, 30 * SECOND);
    assert_string_equal(world_stopped(world), "suspend PyTorchJob bad");
    assert_true(runs(world, "next"));
    world_close(world);
}

static void only_as_many_broken_jobs_give_way_as_must(void **state)
{
    struct world *world = open_fleet("", 1, 3);
    for (const char *const *name = WORDS("a", "b", "c"); *name; name++) {
        START_RULE(world, .workload = *name, .fault = PULL_FAILS);
        SUBMIT(world, *name, .stops_in = 20 * SECOND);
    }
    world_run(world, 10 * MINUTE);
    SUBMIT(world, "next", .size = 2);
    world_run(world, 2 * MINUTE);
    assert_true(runs(world, "next"));
    assert_int_equal(world->stopped.count, 2);
    world_close(world);
}

static void a_broken_job_does_not_preempt_the_work_that_it_gave_way_to(void **state)
{
    struct world *world = open_fleet("", 1, 2);
    START_RULE(world, .workload = "bad", .fault = PULL_FAILS);
    SUBMIT(world, "bad", .size = 2, .priority = 100);
    SUBMIT(world, "low", .size = 2);
    world_run(world, HOUR);
    assert_string_equal(world_stopped(world), "suspend Job bad");
    assert_true(runs(world, "low"));
    world_close(world);
}

static void a_slow_pull_gets_longer_each_time_and_ends(void **state)
{
    struct world *world = open_fleet("", 1, 2);
    START_RULE(world, .workload = "slow", .pulls_for = 100 * MINUTE);
    SUBMIT(world, "slow", .size = 2);
    for (int i = 0; i < 10 && !runs(world, "slow"); i++) {
        world_run(world, 29 * MINUTE);
        SUBMIT(world, TEXT(world, "w%d", i), .size = 2, .runs_for = MINUTE);
    }
    assert_true(runs(world, "slow"));
    assert_string_equal(world_stopped(world), "suspend Job slow, suspend Job slow");
    world_close(world);
}

static void what_would_not_survive_a_stop_is_only_told(void **state)
{
    const struct {
        const char *placement;
        struct workload_spec spec;
    } cases[] = {
        {"", {"g", BARE_PODS, .size = 2}},
        {"", {"g", JOB, .size = 2, .failure_rules = FAILS_ON_ANY_EXIT}},
        {"", {"g", JOB, .size = 2, .metadata = "labels: {kueue.x-k8s.io/queue-name: q}"}},
        {"", {"g", JOB, .size = 2, .min_size = 1}},
        {"requeue: false", {"g", JOB, .size = 2}},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = open_fleet(cases[i].placement, 1, 3);
        START_RULE(world, .node = N2, .workload = "g", .fault = PULL_FAILS);
        world_submit(world, cases[i].spec);
        world_run(world, MINUTE);
        SUBMIT(world, "next", .size = 3);
        world_run(world, HOUR);
        assert_string_equal(world_stopped(world), "");
        assert_int_equal(world_event_count(world, "GangNotStarting", "g-1"), 1);
        world_close(world);
    }
}

static void a_gang_that_loses_a_node_gets_going_again(void **state)
{
    for (int i = 0; i < 8; i++) {
        bool has_spare = i & 1;
        struct world *world = open_fleet("", 2, 2 + has_spare);
        struct sim_workload *g = SUBMIT(
            world, "g", .size = 2, .on = WORDS(N1, N2), .required_level = "rack", .movable = i & 2,
            .failure_rules = i & 4 ? IGNORES_DISRUPTIONS : 0, .fails_after = i & 4 ? 1 : 2);
        world_run(world, MINUTE);
        world_set_reachable(world, N2, false);
        world_run(world, 12 * MINUTE);
        assert_string_equal(world_nodes_of(world, "g"),
                            has_spare ? N1 " " N3 : "b1-r2-n1 b1-r2-n2");
        assert_false(g->ended);
        world_close(world);
    }
}

static void a_pod_whose_name_must_be_freed_is_left_to_a_person(void **state)
{
    struct world *world = open_fleet("", 1, 3);
    SUBMIT(world, "g", .kind = PYTORCH_JOB, .size = 2, .on = WORDS(N1, N2));
    world_run(world, MINUTE);
    world_set_reachable(world, N2, false);
    world_run(world, 20 * MINUTE);
    assert_false(pod_of(world_pod(world, "g-1"))->finished);
    assert_non_null(strstr(world_last_event(world, "GangIncomplete", "g"),
                           "run `kubectl delete pod -n ns g-1 --force`"));
    world_remove(world, &world_pod(world, "g-1")->record);
    world_run(world, MINUTE);
    assert_string_equal(world_nodes_of(world, "g"), N1 " " N3);
    world_close(world);
}

static bool is_off_gpu_nodes_unless_it_has_gpus(const struct sim_pod *pod,
                                                const struct record *node)
{
    return pod->gpus || !node_gpus(node);
}

/* Nothing else happens in the cluster that would make the planner look. */
static void a_launcher_that_is_made_late_and_does_not_start_is_named(void **state)
{
    struct world *world = open_fleet("", 1, 2);
    world_add_node(world, "a-cpu-node", 0, "");
    world->scheduler.accepts = is_off_gpu_nodes_unless_it_has_gpus;
    START_RULE(world, .node = "a-cpu-node", .fault = PULL_FAILS, .pulls_for = 5 * SECOND);
    SUBMIT(world, "job", MPI_JOB, .size = 3, .pace = 5 * SECOND);
    world_run(world, 30 * SECOND);
    assert_int_equal(world_running(world, "job"), 3);
    assert_int_equal(world_event_count(world, "GangNotStarting", "job"), 1);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rejected_member_goes_to_another_node_at_once),
        cmocka_unit_test(a_gang_leaves_a_level_that_has_no_other_node),
        cmocka_unit_test(the_only_node_is_tried_again_at_once_and_then_slowly),
        cmocka_unit_test(a_member_with_an_error_is_replaced_and_nothing_is_counted),
        cmocka_unit_test(silence_has_the_start_timeout_and_a_waiting_peer_is_not_blamed),
        cmocka_unit_test(an_init_container_at_work_has_no_limit),
        cmocka_unit_test(a_broken_job_gives_way_only_to_work_that_would_then_start),
        cmocka_unit_test(a_gang_whose_master_without_gpus_does_not_start_gives_way),
        cmocka_unit_test(a_broken_job_gives_way_to_work_that_its_master_keeps_out),
        cmocka_unit_test(only_as_many_broken_jobs_give_way_as_must),
        cmocka_unit_test(a_broken_job_does_not_preempt_the_work_that_it_gave_way_to),
        cmocka_unit_test(a_slow_pull_gets_longer_each_time_and_ends),
        cmocka_unit_test(what_would_not_survive_a_stop_is_only_told),
        cmocka_unit_test(a_gang_that_loses_a_node_gets_going_again),
        cmocka_unit_test(a_pod_whose_name_must_be_freed_is_left_to_a_person),
        cmocka_unit_test(a_launcher_that_is_made_late_and_does_not_start_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
