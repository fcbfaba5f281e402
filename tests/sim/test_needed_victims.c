/* A preemptor stops what it needs and no more, and then starts. */
#include "tests/sim/world/by_hand.h"

#define REQUEUE "preemption: true, requeue: true"

/* The nodes of a rack, each so many times over. */
static const char *const *filling(struct world *world, int rack, int nodes, int pods_a_node)
{
    const char **names = ARENA_NEW(&world->arena, const char *, (size_t)(nodes * pods_a_node) + 1);
    for (int i = 0; i < nodes * pods_a_node; i++)
        names[i] = TEXT(world, "b1-r%d-n%d", rack, i / pods_a_node + 1);
    return names;
}

static void a_preemptor_does_not_wait_for_its_patience(void **state)
{
    struct world *world = world_open(REQUEUE ", patience: 1h");
    FLEET(world, .racks = 2, .nodes = 2);
    SUBMIT(world, "top", BARE_PODS, .size = 2, .lone = true, .priority = 500,
           .on = WORDS("b1-r1-n1", "b1-r2-n1"));
    SUBMIT(world, "low", .size = 2, .on = WORDS("b1-r1-n2", "b1-r2-n2"), .pace = 50,
           .labels = "topogate.io/patience: 0s");
    SUBMIT(world, "high", .size = 2, .priority = 100);
    world_run(world, 15 * SECOND);
    assert_string_equal(world_stopped(world), "suspend Job low");
    assert_string_equal(world_nodes_of(world, "high"), "b1-r1-n2 b1-r2-n2");
    world_close(world);
}

/* Two such Jobs fill a rack each, and a gang needs one rack. */
static void assert_one_job_is_stopped(struct fleet fleet, struct workload_spec job)
{
    struct world *world = world_open(REQUEUE);
    world_add_fleet(world, fleet);
    for (int rack = 1; rack <= 2; rack++) {
        job.name = rack == 1 ? "cheap" : "dear";
        job.priority = rack;
        job.on = filling(world, rack, fleet.nodes, job.size / fleet.nodes);
        world_submit(world, job);
    }
    world_run(world, SECOND);
    SUBMIT(world, "high", .size = fleet.nodes, .priority = 100);
    world_run(world, 12 * SECOND);
    assert_string_equal(world_stopped(world), "suspend Job cheap");
    assert_int_equal(world_running(world, "high"), fleet.nodes);
    world_close(world);
}

static void a_job_whose_pods_are_deleted_slowly_is_the_only_victim(void **state)
{
    assert_one_job_is_stopped((struct fleet){.racks = 2, .nodes = 16},
                              (struct workload_spec){.size = 128, .gpus = 1, .pace = SECOND / 20});
}

static void a_job_whose_devices_are_released_late_is_the_only_victim(void **state)
{
    assert_one_job_is_stopped(
        (struct fleet){.racks = 2, .nodes = 2, .dra = true},
        (struct workload_spec){.size = 2, .stops_in = 4 * SECOND, .claims_linger = SECOND});
}

static void nothing_is_stopped_while_a_suspended_job_is_about_to_free_enough(void **state)
{
    struct world *world = world_open(REQUEUE);
    FLEET(world, .racks = 1, .nodes = 5);
    SUBMIT(world, "cheap", .size = 2, .gpus = 1, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    SUBMIT(world, "dear", .size = 3, .priority = 5, .pace = 2 * SECOND,
           .on = WORDS("b1-r1-n3", "b1-r1-n4", "b1-r1-n5"));
    world_run(world, 10 * SECOND);
    world_patch(world, world_workload(world, "dear")->record, "spec: {suspend: true}");
    SUBMIT(world, "high", .size = 2, .priority = 100);
    world_run(world, 10 * SECOND);
    assert_string_equal(world_stopped(world), "");
    assert_int_equal(world_running(world, "high"), 2);
    world_close(world);
}

/* There are GPUs for both, so only the rule is in the way. */
static void assert_preempts(struct workload_spec high)
{
    struct world *world = world_open("requeue: false");
    FLEET(world, .racks = 1, .nodes = 2);
    SUBMIT(world, "low", .size = 2, .gpus = 4, .host_port = 29500,
           .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    high.name = "high";
    high.size = 2;
    high.gpus = 4;
    high.priority = 100;
    world_submit(world, high);
    world_run(world, 10 * SECOND);
    assert_string_equal(world_stopped(world), "evict low-0, evict low-1");
    assert_int_equal(world_running(world, "high"), 2);
    world_close(world);
}

static void a_victim_frees_its_host_port(void **state)
{
    assert_preempts((struct workload_spec){.host_port = 29500});
}

static void a_victim_takes_its_anti_affinity_with_it(void **state)
{
    assert_preempts((struct workload_spec){.avoids = "low"});
}

/* Whether its workers run or wait, an eviction of the master would fail the job. */
static void a_master_without_gpus_goes_by_its_jobs_suspension(void **state)
{
    for (int size = 2; size <= 4; size += 2) {
        struct world *world = world_open_fleet("", 1, 2);
        struct sim_workload *low =
            SUBMIT(world, "low", PYTORCH_JOB, .size = size, .gpus = 4, .master_gpus = NO_GPUS,
                   .host_port = 29500, .fails_after = 1);
        world_run(world, 10 * SECOND);
        assert_int_equal(world_running(world, "low"), size == 2 ? 2 : 1);
        SUBMIT(world, "high", .size = 2, .priority = 100, .host_port = 29500);
        world_run(world, MINUTE);
        assert_string_equal(world_stopped(world), "suspend PyTorchJob low");
        assert_int_equal(world_running(world, "high"), 2);
        assert_false(low->ended);
        world_close(world);
    }
}

static void a_master_without_gpus_does_not_come_back_to_the_host_port_that_it_freed(void **state)
{
    struct world *world = world_open(REQUEUE);
    FLEET(world, .racks = 1, .nodes = 2);
    SUBMIT(world, "low", PYTORCH_JOB, .size = 2, .gpus = 1, .master_gpus = NO_GPUS,
           .host_port = 29500);
    world_run(world, 5 * SECOND);
    SUBMIT(world, "slow", .gpus = 4, .stops_in = 20 * SECOND, .on = WORDS("b1-r1-n2"));
    SUBMIT(world, "high", .size = 2, .priority = 100, .host_port = 29500);
    world_run(world, 30 * SECOND);
    assert_string_equal(world_stopped(world), "suspend PyTorchJob low, suspend Job slow");
    assert_int_equal(world_running(world, "high"), 2);
    assert_false(workload_is_suspended(world_workload(world, "low")));
    world_close(world);
}

static void a_pod_that_hangs_in_terminating_is_not_waited_for_for_ever(void **state)
{
    struct world *world = world_open("requeue: false");
    FLEET(world, .racks = 2, .nodes = 2);
    SUBMIT(world, "hangs", BARE_PODS, .size = 2, .on = filling(world, 1, 2, 1));
    SUBMIT(world, "other", BARE_PODS, .size = 2, .on = filling(world, 2, 2, 1), .priority = 1);
    world_pod(world, "hangs-0")->hangs = true;
    SUBMIT(world, "high", .size = 2, .priority = 100, .required_level = "rack");
    world_run(world, 55 * SECOND);
    assert_string_equal(world_stopped(world), "evict hangs-0, evict hangs-1");
    world_run(world, 20 * SECOND);
    assert_string_equal(world_nodes_of(world, "high"), "b1-r2-n1 b1-r2-n2");
    world_close(world);
}

static bool has_large_gpus(const struct sim_pod *pod, const struct record *node)
{
    return !pod->workload->spec.device_selector || text_equal(node->name, "b1-r1-n1");
}

static void nothing_is_stopped_for_a_selector_that_cannot_be_read(void **state)
{
    struct world *world = world_open(REQUEUE);
    FLEET(world, .racks = 1, .nodes = 2, .dra = true);
    world->scheduler.accepts = has_large_gpus;
    SUBMIT(world, "top", .priority = 500, .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "low", .on = WORDS("b1-r1-n2"));
    SUBMIT(world, "high", .priority = 100,
           .device_selector =
               "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('80Gi')) >= 0");
    world_run(world, 10 * SECOND);
    assert_string_equal(world_stopped(world), "");
    assert_int_equal(world_running(world, "low"), 1);
    world_close(world);
}

static void two_roles_take_just_their_gpus_from_the_lowest_small_pods(void **state)
{
    struct world *world = world_open("requeue: false");
    FLEET(world, .racks = 3, .nodes = 3);
    for (int rack = 1; rack <= 3; rack++)
        SUBMIT(world, TEXT(world, "small%d", rack), BARE_PODS, .size = 24, .gpus = 1, .lone = true,
               .priority = rack == 2 ? 0 : 10, .on = filling(world, rack, 3, 8));
    SUBMIT(world, "high", PYTORCH_JOB, .size = 3, .master_gpus = 2, .priority = 100);
    world_run(world, 10 * SECOND);
    assert_int_equal(world_running(world, "high"), 3);
    assert_int_equal(world->stopped.count, 2 + 8 + 8);
    assert_int_equal(world_running(world, "small2"), 24 - 18);
    world_close(world);
}

static void a_victim_without_gpus_does_not_come_back_to_the_cpus_that_it_freed(void **state)
{
    for (int lone = 0; lone <= 1; lone++) {
        struct world *world = world_open_fleet("", 1, 1);
        world->scheduler.never_preempts = true;
        SUBMIT(world, "web", REPLICA_SET, .lone = true, .gpus = NO_GPUS, .cpus = 50,
               .stops_in = 20 * SECOND);
        world_run(world, SECOND);
        SUBMIT(world, "high", .lone = lone, .cpus = 100, .priority = 100, .runs_for = MINUTE);
        world_run(world, 25 * SECOND);
        assert_string_equal(world_stopped(world), "evict web-0");
        assert_int_equal(world_running(world, "high"), 1);
        world_run(world, MINUTE);
        assert_int_equal(world_running(world, "web"), 1);
        world_close(world);
    }
}

static void freed_nodes_bar_only_the_pods_without_gpus_that_are_in_the_way(void **state)
{
    static const struct {
        struct workload_spec spec;
        int running;
    } cases[] = {{{.cpus = 28}, 1},
                 {{.cpus = 29}, 0},
                 {{.cpus = 29, .priority = 100}, 0},
                 {{.cpus = 29, .priority = 101}, 1},
                 {{.cpus = 29, .namespace = "kube-system"}, 1},
                 {{.host_port = 29500}, 0},
                 {{.host_port = 80}, 1}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = world_open_fleet("", 1, 1);
        SUBMIT(world, "low", .stops_in = 20 * SECOND, .on = WORDS("b1-r1-n1"));
        SUBMIT(world, "high", .cpus = 100, .priority = 100, .host_port = 29500);
        world_run(world, 2 * SECOND);
        struct workload_spec spec = cases[i].spec;
        spec.name = "other";
        spec.lone = true;
        spec.gpus = NO_GPUS;
        world_submit(world, spec);
        world_run(world, 2 * SECOND);
        assert_int_equal(world_running(world, "other"), cases[i].running);
        world_close(world);
    }
}

static void a_master_that_names_its_gang_may_be_a_victim_while_the_workers_wait(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    SUBMIT(world, "stays", .gpus = 4, .priority = 500, .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "low", PYTORCH_JOB, .size = 2, .master_gpus = NO_GPUS, .names_gang = true,
           .host_port = 29500, .on = WORDS("b1-r1-n1"));
    world_run(world, 10 * SECOND);
    SUBMIT(world, "high", .gpus = 4, .priority = 100, .host_port = 29500);
    world_run(world, 10 * SECOND);
    assert_string_equal(world_stopped(world), "suspend PyTorchJob low");
    assert_int_equal(world_running(world, "high"), 1);
    world_close(world);
}

/* The garbage collector is slow, so the old Job's pods still carry the gang's name. */
static void what_a_deleted_job_has_left_is_stopped_without_its_namesake(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "again", .size = 2, .pace = HOUR, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    world_run(world, 5 * SECOND);
    struct sim_workload *again = world_submit_again(world, "again");
    world_run(world, 5 * SECOND);
    SUBMIT(world, "high", .size = 2, .priority = 100);
    world_run(world, 10 * SECOND);
    assert_string_equal(world_stopped(world), "evict again-1");
    assert_int_equal(world_running(world, "high"), 2);
    assert_false(workload_is_suspended(again));
    world_close(world);
}

static void a_job_that_is_submitted_again_waits_for_its_old_pods_and_stops_nothing(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "again", .priority = 100, .stops_in = 4 * SECOND, .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "low", .on = WORDS("b1-r1-n2"));
    world_run(world, 5 * SECOND);
    world_submit_again(world, "again");
    world_run(world, 5 * SECOND);
    assert_string_equal(world_stopped(world), "");
    assert_string_equal(world_nodes_of(world, "again"), "b1-r1-n1");
    world_close(world);
}

static void nothing_is_stopped_for_the_last_pods_of_a_job_that_has_failed(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "low", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    struct sim_workload *failing =
        SUBMIT(world, "failing", .size = 4, .priority = 100, .fails_after = 1, .pace = SECOND);
    world_run(world, 10 * SECOND);
    world_delete_pod(world, world_member(world, "failing", 0));
    world_run(world, 10 * SECOND);
    assert_true(failing->ended);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void nothing_is_stopped_for_the_last_pods_of_a_workload_that_was_deleted(void **state)
{
    const enum controller kinds[] = {JOB,     STATEFUL_SET,      PYTORCH_JOB, MPI_JOB,
                                     JOB_SET, LEADER_WORKER_SET, POD_GANG};
    for (size_t i = 0; i < COUNT(kinds); i++) {
        struct world *world = world_open_fleet("", 1, 2);
        SUBMIT(world, "low", .size = 2, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
        SUBMIT(world, "deleted", kinds[i], .size = 5, .priority = 100, .pace = SECOND);
        world_run(world, 20 * SECOND);
        world_delete_workload(world, "deleted");
        world_run(world, 20 * SECOND);
        assert_string_equal(world_stopped(world), "");
        world_close(world);
    }
}

static void nothing_is_stopped_for_pods_that_are_being_scaled_away(void **state)
{
    struct world *world = world_open_fleet("", 1, 2);
    SUBMIT(world, "low", .on = WORDS("b1-r1-n1"));
    SUBMIT(world, "scaled", .size = 4, .priority = 100, .pace = SECOND);
    world_run(world, 10 * SECOND);
    world_scale(world, "scaled", 1);
    world_run(world, 4 * SECOND);
    assert_string_equal(world_stopped(world), "");
    assert_string_equal(world_nodes_of(world, "scaled"), "b1-r1-n2");
    world_close(world);
}

static void a_job_that_another_has_suspended_is_not_evicted_without_requeue(void **state)
{
    struct world *world = world_open_fleet("requeue: false", 1, 2);
    SUBMIT(world, "low", .size = 2, .pace = 2 * SECOND, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    world_suspend(world, "low", true);
    SUBMIT(world, "high", .size = 2, .priority = 100);
    world_run(world, 10 * SECOND);
    assert_string_equal(world_stopped(world), "");
    assert_int_equal(world_running(world, "high"), 2);
    world_close(world);
}

static void a_victim_without_gpus_keeps_off_what_it_freed_for_a_slices_other_role(void **state)
{
    struct world *world = world_open_fleet("", 1, 1);
    SUBMIT(world, "web", REPLICA_SET, .lone = true, .gpus = NO_GPUS, .cpus = 30,
           .stops_in = 20 * SECOND);
    world_run(world, SECOND);
    for (int role = 0; role < 2; role++)
        SUBMIT(world, role ? "decode" : "prefill", LEADER_WORKER_SET, .size = 2, .gpus = 2,
               .cpus = 25, .priority = 100, .in_slice = true);
    world_run(world, 30 * SECOND);
    assert_string_equal(world_stopped(world), "evict web-0");
    assert_int_equal(world_running(world, "prefill") + world_running(world, "decode"), 4);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_preemptor_does_not_wait_for_its_patience),
        cmocka_unit_test(a_job_whose_pods_are_deleted_slowly_is_the_only_victim),
        cmocka_unit_test(a_job_whose_devices_are_released_late_is_the_only_victim),
        cmocka_unit_test(nothing_is_stopped_while_a_suspended_job_is_about_to_free_enough),
        cmocka_unit_test(a_victim_frees_its_host_port),
        cmocka_unit_test(a_victim_takes_its_anti_affinity_with_it),
        cmocka_unit_test(a_master_without_gpus_goes_by_its_jobs_suspension),
        cmocka_unit_test(a_master_without_gpus_does_not_come_back_to_the_host_port_that_it_freed),
        cmocka_unit_test(a_pod_that_hangs_in_terminating_is_not_waited_for_for_ever),
        cmocka_unit_test(nothing_is_stopped_for_a_selector_that_cannot_be_read),
        cmocka_unit_test(two_roles_take_just_their_gpus_from_the_lowest_small_pods),
        cmocka_unit_test(a_victim_without_gpus_does_not_come_back_to_the_cpus_that_it_freed),
        cmocka_unit_test(freed_nodes_bar_only_the_pods_without_gpus_that_are_in_the_way),
        cmocka_unit_test(a_master_that_names_its_gang_may_be_a_victim_while_the_workers_wait),
        cmocka_unit_test(what_a_deleted_job_has_left_is_stopped_without_its_namesake),
        cmocka_unit_test(a_job_that_is_submitted_again_waits_for_its_old_pods_and_stops_nothing),
        cmocka_unit_test(nothing_is_stopped_for_the_last_pods_of_a_job_that_has_failed),
        cmocka_unit_test(nothing_is_stopped_for_the_last_pods_of_a_workload_that_was_deleted),
        cmocka_unit_test(nothing_is_stopped_for_pods_that_are_being_scaled_away),
        cmocka_unit_test(a_job_that_another_has_suspended_is_not_evicted_without_requeue),
        cmocka_unit_test(a_victim_without_gpus_keeps_off_what_it_freed_for_a_slices_other_role),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
