/* Gangs whose pods come one after another, beside an autoscaler and on clusters that cannot grow.
 */
#include "tests/sim/world/world.h"

static const struct workload_spec ordered[] = {
    {"g", STATEFUL_SET, .size = 4},
    {"g", JOB_SET, .size = 4, .ordered = true},
    {"g", LEADER_WORKER_SET, .size = 4, .ordered = true},
};

static int trials(struct world *world)
{
    return world_workload(world, "g")->slots[0].made - 1 + (world_running(world, "g") > 0);
}

static void each_starts_beside_an_autoscaler_however_many_nodes_are_spare(void **state)
{
    for (size_t kind = 0; kind < COUNT(ordered); kind++)
        for (int spare = 0; spare < 4; spare++) {
            struct world *world = world_open("");
            FLEET(world, .racks = 1, .nodes = spare);
            world->autoscaler.most_nodes = 10;
            world_submit(world, ordered[kind]);
            world_run(world, 4 * 36 * SECOND);
            assert_int_equal(world_running(world, "g"), 4);
            assert_int_equal(world->autoscaler.added, 4 - spare);
            assert_string_equal(world_stopped(world), "");
            world_run(world, SECOND);
            assert_int_equal(world_ledger(world)->stop_count, 0);
            world_close(world);
        }
}

static void it_starts_although_it_would_fit_once_a_service_left(void **state)
{
    for (size_t kind = 0; kind < COUNT(ordered); kind++) {
        struct world *world = world_open("");
        FLEET(world, .racks = 1, .nodes = 4);
        SUBMIT(world, "service", REPLICA_SET, .size = 3);
        world_run(world, 48 * HOUR);
        world->autoscaler.most_nodes = 10;
        world_submit(world, ordered[kind]);
        /* No node is recent, so it waits as any gang would, for a good while. */
        world_run(world, 59 * MINUTE);
        assert_int_equal(world_running(world, "g"), 0);
        world_run(world, 4 * MINUTE);
        assert_int_equal(world_running(world, "g"), 4);
        world_close(world);
    }
}

static void on_a_cluster_that_cannot_grow_it_tries_once_and_then_waits_whole(void **state)
{
    for (size_t kind = 0; kind < COUNT(ordered); kind++) {
        struct world *world = world_open("");
        FLEET(world, .racks = 1, .nodes = 4);
        SUBMIT(world, "other", .size = 3);
        world_submit(world, ordered[kind]);
        world_run(world, MINUTE);
        assert_int_equal(world_running(world, "g"), 1);
        world_change_leader(world, 0);
        world_run(world, 6 * MINUTE);
        assert_int_equal(world_running(world, "g"), 0);
        world_run(world, 5 * HOUR);
        assert_int_equal(trials(world), 1);
        world_delete_workload(world, "other");
        world_run(world, MINUTE);
        assert_int_equal(world_running(world, "g"), 4);
        world_close(world);
    }
}

static void one_that_could_never_fit_tries_once_an_hour(void **state)
{
    for (size_t kind = 0; kind < COUNT(ordered); kind++) {
        struct world *world = world_open("");
        FLEET(world, .racks = 1, .nodes = 3);
        world_submit(world, ordered[kind]);
        int minutes_held = 0;
        for (int minute = 0; minute < 180; minute++) {
            world_run(world, MINUTE);
            minutes_held += world_running(world, "g") > 0;
        }
        assert_int_equal(trials(world), 3);
        assert_int_equal(minutes_held, 15);
        world_close(world);
    }
}

static void evict_incomplete_does_not_let_a_trial_keep_its_nodes(void **state)
{
    for (size_t kind = 0; kind < COUNT(ordered); kind++)
        for (int may_stop = 0; may_stop <= 1; may_stop++) {
            struct world *world =
                world_open(may_stop ? "evictIncomplete: false"
                                    : "evictIncomplete: false, preemption: false, requeue: false");
            FLEET(world, .racks = 1, .nodes = 3);
            world_submit(world, ordered[kind]);
            world_run(world, 10 * MINUTE);
            assert_int_equal(world_running(world, "g"), 0);
            assert_int_equal(trials(world), may_stop);
            world_close(world);
        }
}

#define LAUNCHER_SPEC "containers: [{}], nodeSelector: {pool: cpu}"
#define WORKER_SPEC "containers: [{resources: {limits: {nvidia.com/gpu: 8}}}]"

static void put_mpi_pod(struct world *world, const char *role, const char *spec)
{
    world_put(
        world,
        "{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {training.kubeflow.org/"
        "job-role: %s, training.kubeflow.org/job-name: m, training.kubeflow.org/operator-name:"
        " mpi-operator}, ownerReferences: [{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, "
        "name: m, controller: true}]}, spec: {%s}}",
        role, role, spec);
}

static struct world *with_a_late_launcher(void)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 1);
    world_put(world, "{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: m}, spec: {"
                     "launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {"
                     "Worker: {replicas: 1, template: {spec: {" WORKER_SPEC "}}}, "
                     "Launcher: {template: {spec: {" LAUNCHER_SPEC "}}}}}}");
    put_mpi_pod(world, "worker", WORKER_SPEC);
    world_run(world, 5 * SECOND);
    assert_null(world_pod(world, "worker")->node);
    assert_string_equal(world_annotation(world, "worker", "topogate.io/waiting"),
                        "gang m: its pod without GPUs, which is made once the others run, would "
                        "fit on no node");
    return world;
}

static void workers_start_as_any_gang_once_their_late_launcher_would_fit(void **state)
{
    struct world *world = with_a_late_launcher();
    world_add_node(world, "cpu", 0, "pool: cpu");
    world_run(world, SECOND);
    assert_non_null(world_pod(world, "worker")->node);
    assert_int_equal(world_event_count(world, "GangStartsInStages", NULL), 0);
    world_close(world);
}

static void a_trial_for_a_late_launcher_is_rolled_back_unless_a_node_comes(void **state)
{
    for (int grows = 0; grows <= 1; grows++) {
        struct world *world = with_a_late_launcher();
        world_run(world, 20 * MINUTE); /* the workers are slow to get ready */
        assert_non_null(world_pod(world, "worker")->node);
        put_mpi_pod(world, "launcher", LAUNCHER_SPEC);
        world_run(world, 4 * MINUTE);
        assert_string_equal(world_stopped(world), "");
        if (grows)
            world_add_node(world, "cpu", 0, "pool: cpu");
        world_run(world, MINUTE + 2 * SECOND);
        assert_string_equal(world_stopped(world), grows ? "" : "suspend MPIJob m");
        assert_int_equal(world_ledger(world)->stop_count > 0, !grows);
        world_close(world);
    }
}

static void nodes_that_come_after_the_rollback_start_it(void **state)
{
    struct world *world = world_open("holdLimit: 1m");
    FLEET(world, .racks = 1, .nodes = 1);
    world_submit(world, ordered[1]);
    world_run(world, 3 * MINUTE);
    assert_string_equal(world_stopped(world), "suspend JobSet g");
    for (int i = 2; i <= 4; i++)
        world_add_node(world, TEXT(world, "b1-r1-n%d", i), 8, "block: b1, rack: r1");
    world_run(world, 5 * SECOND);
    assert_int_equal(world_running(world, "g"), 4);
    world_close(world);
}

static void a_first_stage_that_is_slow_to_get_ready_is_not_rolled_back(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 1);
    world->autoscaler.most_nodes = 10;
    SUBMIT(world, "g", LEADER_WORKER_SET, .size = 4, .ordered = true);
    world->controllers_paused = true;
    world_run(world, 20 * MINUTE);
    world->controllers_paused = false;
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "g"), 4);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void one_that_has_run_whole_is_not_rolled_back_when_it_loses_a_node(void **state)
{
    struct world *world = world_open("");
    world->autoscaler.most_nodes = 4;
    world_submit(world, ordered[0]);
    world_run(world, 5 * MINUTE);
    world_remove(world, world_node(world, "b1-r1-a4"));
    world_run(world, HOUR);
    assert_int_equal(world_running(world, "g"), 3);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void it_preempts_or_waits_for_leaving_pods_rather_than_try(void **state)
{
    for (int priority = 0; priority <= 10; priority += 10) {
        struct world *world = world_open("");
        FLEET(world, .racks = 1, .nodes = 4);
        SUBMIT(world, "other", .size = 3, .stops_in = 30 * SECOND);
        world_run(world, SECOND);
        if (!priority)
            world_delete_workload(world, "other");
        SUBMIT(world, "g", STATEFUL_SET, .size = 4, .priority = priority);
        world_run(world, 40 * SECOND);
        assert_int_equal(world_running(world, "g"), 4);
        assert_int_equal(world_event_count(world, "GangStartsInStages", NULL), 0);
        world_close(world);
    }
}

static void a_trial_leaves_the_room_that_is_held_for_a_lost_member(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 2);
    SUBMIT(world, "low", .size = 2, .replaces_after = MINUTE);
    world_run(world, 5 * SECOND);
    world_delete_pod(world, world_member(world, "low", 1));
    SUBMIT(world, "g", STATEFUL_SET, .size = 4, .priority = 10);
    world_run(world, 2 * MINUTE);
    assert_int_equal(trials(world), 0);
    assert_int_equal(world_running(world, "low"), 2);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_starts_beside_an_autoscaler_however_many_nodes_are_spare),
        cmocka_unit_test(it_starts_although_it_would_fit_once_a_service_left),
        cmocka_unit_test(on_a_cluster_that_cannot_grow_it_tries_once_and_then_waits_whole),
        cmocka_unit_test(one_that_could_never_fit_tries_once_an_hour),
        cmocka_unit_test(evict_incomplete_does_not_let_a_trial_keep_its_nodes),
        cmocka_unit_test(workers_start_as_any_gang_once_their_late_launcher_would_fit),
        cmocka_unit_test(a_trial_for_a_late_launcher_is_rolled_back_unless_a_node_comes),
        cmocka_unit_test(nodes_that_come_after_the_rollback_start_it),
        cmocka_unit_test(a_first_stage_that_is_slow_to_get_ready_is_not_rolled_back),
        cmocka_unit_test(one_that_has_run_whole_is_not_rolled_back_when_it_loses_a_node),
        cmocka_unit_test(a_trial_leaves_the_room_that_is_held_for_a_lost_member),
        cmocka_unit_test(it_preempts_or_waits_for_leaving_pods_rather_than_try),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
