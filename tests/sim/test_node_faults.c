/* Nodes that reject pods, lose GPUs, blink, or were lately repaired. */
#include "cluster/fields/well_known.h"
#include "planner/ledger/codec.h"
#include "tests/sim/world/by_hand.h"
#include "tests/sim/world/world.h"

#include <stdlib.h>

static struct world *rack_of(int nodes)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = nodes);
    world_run(world, SECOND);
    return world;
}

static const struct node_info *known(struct world *world, const char *node)
{
    struct planner_cache *cache = world->lease.holder->replica.cache;
    cache_topology(cache);
    return cache_node(cache, node);
}

static int avoided_nodes(struct world *world)
{
    int count = 0;
    EACH_NODE (node, world)
        count += known(world, node->name)->health != HEALTH_OK;
    return count;
}

/* Where a new gang goes. It is gone again afterwards. */
static const char *nodes_for(struct world *world, int size, int gpus)
{
    const char *name = TEXT(world, "probe%zu", world->workload_count);
    SUBMIT(world, name, .size = size, .gpus = gpus);
    world_run(world, 3 * SECOND);
    const char *nodes = world_nodes_of(world, name);
    world_delete_workload(world, name);
    world_run(world, 5 * SECOND);
    return nodes;
}

/* The first node has rejected one member of a gang of two, which has gone since. */
static struct world *with_a_rejecting_node(int nodes)
{
    struct world *world = rack_of(nodes);
    START_RULE(world, .node = "b1-r1-n1", .fault = REJECTS);
    SUBMIT(world, "first", .kind = BARE_PODS, .size = 2);
    world_run(world, 3 * SECOND);
    world_delete_workload(world, "first");
    world_run(world, 5 * SECOND);
    return world;
}

/* Neither has anything but the ledger and the cluster. */
static void restart_both_replicas(struct world *world)
{
    world_crash(world, &world->servers[0], SECOND, SECOND);
    world_crash(world, &world->servers[1], SECOND, SECOND);
    world_run(world, 5 * SECOND);
}

static void a_retry_goes_to_another_node(void **state)
{
    static const struct workload_spec jobs[] = {
        {"job", .size = 2}, {"job", .size = 2, .gpus = 1}, {"job", .gpus = 1, .lone = true}};
    for (size_t i = 0; i < COUNT(jobs); i++) {
        struct world *world = rack_of(3);
        /* So that a lone pod likes the node best too. */
        if (jobs[i].gpus)
            SUBMIT(world, "there", .gpus = 2, .on = WORDS("b1-r1-n1"));
        START_RULE(world, .node = "b1-r1-n1", .workload = "job", .fault = REJECTS);
        struct sim_workload *job = world_submit(world, jobs[i]);
        world_run(world, MINUTE);
        assert_int_equal(world_running(world, "job"), job->spec.size);
        assert_in_range(job->failures, 1, job->spec.size);
        assert_string_equal(known(world, "b1-r1-n1")->health_cause, "its kubelet rejects pods");
        world_close(world);
    }
}

static void every_gang_avoids_a_rejecting_node_under_any_leader(void **state)
{
    struct world *world = with_a_rejecting_node(3);
    assert_string_equal(nodes_for(world, 2, 5), "b1-r1-n2 b1-r1-n3");
    restart_both_replicas(world);
    assert_string_equal(nodes_for(world, 2, 6), "b1-r1-n2 b1-r1-n3");
    world_run(world, 30 * MINUTE);
    assert_string_equal(nodes_for(world, 1, 7), "b1-r1-n2");
    world_run(world, 30 * MINUTE);
    assert_int_equal(avoided_nodes(world), 0);
    /* Small work tries it again. */
    assert_string_equal(nodes_for(world, 1, 7), "b1-r1-n2");
    assert_int_equal(avoided_nodes(world), 1);
    world_close(world);
}

static void a_gang_that_needs_the_node_tries_it_again_and_clears_it(void **state)
{
    struct world *world = with_a_rejecting_node(2);
    struct sim_workload *job = SUBMIT(world, "job", .size = 2, .gpus = 7);
    world_run(world, MINUTE);
    assert_non_null(strstr(world_annotation(world, "job-0", KEY_WAITING), "rejected a pod"));
    START_RULE(world, .node = "b1-r1-n1");
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "job"), 2);
    assert_int_equal(job->failures, 0);
    assert_int_equal(avoided_nodes(world), 0);
    world_close(world);
}

static void a_lone_pod_is_not_kept_from_the_only_node_for_long(void **state)
{
    struct world *world = rack_of(1);
    START_RULE(world, .node = "b1-r1-n1", .fault = REJECTS);
    struct sim_workload *job = SUBMIT(world, "job", .gpus = 1, .lone = true);
    world_run(world, 5 * MINUTE);
    assert_int_equal(job->failures, 2);
    START_RULE(world, .node = "b1-r1-n1");
    world_run(world, 70 * SECOND);
    assert_int_equal(world_running(world, "job"), 1);
    world_close(world);
}

static void a_tenants_broken_pods_count_against_no_node(void **state)
{
    static const enum start_fault faults[] = {REJECTS, PULL_FAILS, HANGS, INIT_CRASHES};
    for (size_t i = 0; i < COUNT(faults); i++) {
        struct world *world = rack_of(4);
        START_RULE(world, .workload = "broken", .fault = faults[i]);
        SUBMIT(world, "broken", .size = 2, .gpus = 5);
        world_run(world, 30 * SECOND);
        world_delete_workload(world, "broken");
        world_run(world, 5 * SECOND);
        assert_int_equal(world_ledger(world)->faults.count, 0);
        assert_string_equal(nodes_for(world, 4, 8), "b1-r1-n1 b1-r1-n2 b1-r1-n3 b1-r1-n4");
        world_close(world);
    }
}

/* A like pod runs on the second node. Gives how many nodes are avoided. */
static int after_a_rejection(const char *namespace, bool scheduled, const char *status)
{
    struct world *world = rack_of(4);
    world->kubelets_paused = world->scheduler.paused = true;
    const char *pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: {%s "
                      "containers: [{resources: {limits: {nvidia.com/gpu: 8}}}]}, status: {%s}}";
    world_put(world, pod, "like", namespace, "nodeName: b1-r1-n2,", "phase: Running");
    struct record *own = world_put(world, pod, "own", "ns", scheduled ? "" : "nodeName: b1-r1-n1,",
                                   "phase: Pending");
    world_run(world, SECOND);
    world_patch(world, own, "spec: {nodeName: b1-r1-n1}, status: {phase: Failed, %s}", status);
    world_run(world, SECOND);
    int count = avoided_nodes(world);
    restart_both_replicas(world);
    assert_int_equal(avoided_nodes(world), count);
    world_close(world);
    return count;
}

static void only_what_a_tenant_cannot_cause_counts_against_a_node(void **state)
{
    const char *failed = "reason: UnexpectedAdmissionError, message: Allocate failed";
    assert_int_equal(after_a_rejection("ns", true, failed), 1);
    assert_int_equal(after_a_rejection("ns", false, failed), 0);
    assert_int_equal(after_a_rejection("other", true, failed), 0);
    assert_int_equal(after_a_rejection("ns", true, "reason: OutOfcpu"), 0);
    assert_int_equal(after_a_rejection("ns", true, "reason: TopologyAffinityError"), 0);
    assert_int_equal(after_a_rejection("ns", true,
                                       "reason: UnexpectedAdmissionError, message: Allocate failed "
                                       "due to requested number of devices unavailable"),
                     0);
}

static void the_share_of_avoided_nodes_is_capped(void **state)
{
    struct world *world = world_open_spec("levels: [{name: rack, label: rack}], "
                                          "health: {maxExcludedPercent: 25}");
    FLEET(world, .racks = 1, .nodes = 8);
    for (int i = 1; i <= 6; i++)
        START_RULE(world, .node = TEXT(world, "b1-r1-n%d", i), .fault = REJECTS);
    SUBMIT(world, "all", .kind = BARE_PODS, .size = 8);
    world_run(world, 5 * SECOND);
    assert_int_equal(world_ledger(world)->faults.count, 6);
    assert_int_equal(avoided_nodes(world), 2);
    world_close(world);
}

static void work_that_runs_on_a_rejecting_node_stays(void **state)
{
    struct world *world = world_open("requeue: true");
    FLEET(world, .racks = 1, .nodes = 4);
    SUBMIT(world, "runs", .size = 2, .gpus = 2, .movable = true,
           .on = WORDS("b1-r1-n1", "b1-r1-n1"));
    START_RULE(world, .node = "b1-r1-n1", .workload = "job", .fault = REJECTS);
    SUBMIT(world, "job", .size = 2, .gpus = 1);
    world_run(world, 10 * MINUTE);
    assert_int_equal(avoided_nodes(world), 1);
    assert_null(strstr(world_stopped(world), "runs"));
    assert_int_equal(world_event_count(world, "GangOnBadLink", NULL), 0);
    world_close(world);
}

static void a_lost_gpu_shows_at_once_and_moves_work_once_it_lasts(void **state)
{
    struct world *world = world_open("requeue: true");
    FLEET(world, .racks = 1, .nodes = 3);
    SUBMIT(world, "job", .size = 2, .movable = true, .on = WORDS("b1-r1-n1", "b1-r1-n2"));
    world_run(world, SECOND);
    world_set_healthy_gpus(world, "b1-r1-n1", 7);
    world_run(world, 10 * SECOND);
    assert_non_null(strstr(world_last_event(world, "GangOnBadLink", "job"),
                           "b1-r1-n1, which is degraded (offers 7 of its 8 GPUs)"));
    world_set_healthy_gpus(world, "b1-r1-n1", 8);
    world_run(world, MINUTE);
    assert_string_equal(world_stopped(world), "");
    assert_int_equal(world_ledger(world)->faults.count, 0);

    world_set_healthy_gpus(world, "b1-r1-n1", 7);
    world_run(world, MINUTE);
    assert_null(strstr(world_nodes_of(world, "job"), "b1-r1-n1"));
    assert_int_equal(world_running(world, "job"), 2);
    /* It is a last resort, and not closed. */
    assert_string_equal(nodes_for(world, 1, 7), "b1-r1-n1");
    world_close(world);
}

static void set_ready(struct world *world, const char *node, bool ready)
{
    world_unset(world, world_node(world, node), WORDS("spec", "taints"));
    world_unset(world, world_node(world, node), WORDS("status", "conditions"));
    world_patch(world, world_node(world, node),
                "spec: {taints: [%s]}, status: {conditions: [{type: Ready, status: '%s'}]}",
                ready ? "" : "{key: node.kubernetes.io/not-ready, effect: NoSchedule}",
                ready ? "True" : "False");
}

/* Two racks of two, and the second node of the second is busy. */
static struct world *with_one_free_rack(const char *placement)
{
    struct world *world = world_open(placement);
    FLEET(world, .racks = 2, .nodes = 2);
    SUBMIT(world, "busy", .on = WORDS("b1-r2-n2"));
    world_run(world, SECOND);
    return world;
}

static void a_blink_leaves_a_patient_gang_its_ideal(void **state)
{
    for (int not_ready = 0; not_ready <= 1; not_ready++) {
        struct world *world = with_one_free_rack("patience: 1h");
        SUBMIT(world, "brief", .on = WORDS("b1-r1-n2"), .runs_for = 5 * MINUTE);
        SUBMIT(world, "gang", .size = 2);
        world_run(world, MINUTE);
        for (int rack = 1; rack <= 2; rack++)
            if (not_ready)
                set_ready(world, TEXT(world, "b1-r%d-n2", rack), false);
            else
                world_restart_kubelet(world, TEXT(world, "b1-r%d-n2", rack), 10 * SECOND);
        world_run(world, 10 * SECOND);
        set_ready(world, "b1-r1-n2", true);
        set_ready(world, "b1-r2-n2", true);
        world_run(world, 5 * MINUTE);
        assert_string_equal(world_nodes_of(world, "gang"), "b1-r1-n1 b1-r1-n2");
        assert_int_equal(world_ledger(world)->faults.count, 0);
        world_close(world);
    }
}

static void a_gang_waits_out_a_blink_but_no_more(void **state)
{
    static const struct {
        int64_t lasts;
        const char *nodes;
    } cases[] = {{20 * SECOND, "b1-r1-n1 b1-r1-n2"}, {HOUR, "b1-r1-n2 b1-r2-n1"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = with_one_free_rack("");
        world_restart_kubelet(world, "b1-r1-n1", cases[i].lasts);
        SUBMIT(world, "gang", .size = 2);
        world_run(world, 15 * SECOND);
        assert_string_equal(world_planned(world, "gang"), "");
        world_run(world, 20 * SECOND);
        assert_string_equal(world_nodes_of(world, "gang"), cases[i].nodes);
        world_close(world);
    }
}

static void no_work_is_stopped_for_nodes_of_which_one_blinks(void **state)
{
    static const struct {
        int64_t lasts;
        const char *stopped;
    } cases[] = {{20 * SECOND, "suspend Job low"}, {HOUR, ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = rack_of(2);
        SUBMIT(world, "low", .on = WORDS("b1-r1-n2"));
        world_run(world, SECOND);
        world_restart_kubelet(world, "b1-r1-n1", cases[i].lasts);
        SUBMIT(world, "high", .size = 2, .priority = 100);
        world_run(world, 15 * SECOND);
        assert_string_equal(world_stopped(world), "");
        world_run(world, MINUTE);
        assert_string_equal(world_stopped(world), cases[i].stopped);
        world_close(world);
    }
}

static void a_plan_outlasts_a_blink(void **state)
{
    struct world *world = with_one_free_rack("");
    world->scheduler.paused = true;
    SUBMIT(world, "gang", .size = 2);
    world_run(world, SECOND);
    world_restart_kubelet(world, "b1-r1-n1", 20 * SECOND);
    world->scheduler.paused = false;
    world_run(world, 25 * SECOND);
    assert_string_equal(world_nodes_of(world, "gang"), "b1-r1-n1 b1-r1-n2");
    assert_int_equal(world_event_count(world, "GangReplanned", NULL), 0);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void a_cordon_does_not_wait_for_a_blink(void **state)
{
    struct world *world = with_one_free_rack("");
    world_restart_kubelet(world, "b1-r1-n1", 20 * SECOND);
    world_patch(world, world_node(world, "b1-r1-n1"), "spec: {unschedulable: true}");
    assert_string_equal(nodes_for(world, 2, 8), "b1-r1-n2 b1-r2-n1");
    world_close(world);
}

static void a_repaired_node_goes_to_small_work_first_and_large_gangs_last(void **state)
{
    struct world *world = rack_of(20);
    world_set_reachable(world, "b1-r1-n7", false);
    world_run(world, MINUTE);
    /* No replica sees the repair. */
    world_crash(world, &world->servers[0], 2 * SECOND, SECOND);
    world_crash(world, &world->servers[1], 2 * SECOND, SECOND);
    world_set_reachable(world, "b1-r1-n7", true);
    world_run(world, MINUTE);
    restart_both_replicas(world);
    assert_string_equal(nodes_for(world, 1, 8), "b1-r1-n7");
    const char *large = nodes_for(world, 19, 8);
    assert_true(strstr(large, "b1-r1-n20") && !strstr(large, "b1-r1-n7"));
    assert_non_null(strstr(nodes_for(world, 20, 8), "b1-r1-n7"));

    world->wall_offset += REMEMBERED_FOR;
    assert_string_equal(nodes_for(world, 1, 8), "b1-r1-n1");
    assert_int_equal(world_ledger(world)->faults.count, 0);
    world_close(world);
}

static void a_repair_decides_between_blocks_that_are_otherwise_alike(void **state)
{
    for (int block = 1; block <= 2; block++) {
        struct world *world = world_open("");
        FLEET(world, .blocks = 2, .racks = 2, .nodes = 10);
        const char *repaired = TEXT(world, "b%d-r1-n7", block);
        world_set_reachable(world, repaired, false);
        world_run(world, MINUTE);
        world_set_reachable(world, repaired, true);
        world_run(world, MINUTE);
        world->wall_offset += 12 * HOUR;
        assert_null(strstr(nodes_for(world, 20, 8), repaired));
        assert_string_equal(nodes_for(world, 1, 8), repaired);
        world_close(world);
    }
}

static void a_node_that_is_closed_to_one_role_keeps_the_plan_of_another(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 1);
    START_RULE(world, .node = "b1-r1-n1", .workload = "first", .fault = REJECTS);
    SUBMIT(world, "first", BARE_PODS, .lone = true);
    world_run(world, SECOND);
    world_add_node(world, "b1-r1-n2", 8, "block: b1, rack: r1");
    world->scheduler.paused = true;
    SUBMIT(world, "job", PYTORCH_JOB, .size = 3, .gpus = 4, .master_gpus = 8);
    world_run(world, 5 * SECOND);
    assert_string_equal(world_planned(world, "job"), "b1-r1-n1 b1-r1-n1 b1-r1-n2");
    assert_in_range(world_ledger(world)->generation, 1, 10);
    world_close(world);
}

static void the_ledger_keeps_the_latest_faults_within_its_limit(void **state)
{
    struct world *world = world_open("");
    for (int i = 0; i < 150; i++)
        world_add_node(world, TEXT(world, "n%0240d", i), 8, "block: b1, rack: r1");
    EACH_NODE (node, world)
        world_set_reachable(world, node->name, false);
    world_run(world, MINUTE);
    const char *last = TEXT(world, "n%0240d", 149);
    world_set_reachable(world, last, true);
    world_run(world, MINUTE);
    char *text = ledger_print(world_ledger(world));
    assert_in_range(strlen(text), LEDGER_BYTES_FOR_FAULTS / 2, LEDGER_BYTES_FOR_FAULTS);
    free(text);
    assert_string_equal(world_ledger(world)->faults.items[0].node, last);
    assert_true(world_leader_sleeps(world) > HOUR);
    world_close(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_retry_goes_to_another_node),
        cmocka_unit_test(every_gang_avoids_a_rejecting_node_under_any_leader),
        cmocka_unit_test(a_gang_that_needs_the_node_tries_it_again_and_clears_it),
        cmocka_unit_test(a_lone_pod_is_not_kept_from_the_only_node_for_long),
        cmocka_unit_test(a_tenants_broken_pods_count_against_no_node),
        cmocka_unit_test(only_what_a_tenant_cannot_cause_counts_against_a_node),
        cmocka_unit_test(the_share_of_avoided_nodes_is_capped),
        cmocka_unit_test(work_that_runs_on_a_rejecting_node_stays),
        cmocka_unit_test(a_lost_gpu_shows_at_once_and_moves_work_once_it_lasts),
        cmocka_unit_test(a_blink_leaves_a_patient_gang_its_ideal),
        cmocka_unit_test(a_gang_waits_out_a_blink_but_no_more),
        cmocka_unit_test(no_work_is_stopped_for_nodes_of_which_one_blinks),
        cmocka_unit_test(a_plan_outlasts_a_blink),
        cmocka_unit_test(a_cordon_does_not_wait_for_a_blink),
        cmocka_unit_test(a_repaired_node_goes_to_small_work_first_and_large_gangs_last),
        cmocka_unit_test(a_repair_decides_between_blocks_that_are_otherwise_alike),
        cmocka_unit_test(a_node_that_is_closed_to_one_role_keeps_the_plan_of_another),
        cmocka_unit_test(the_ledger_keeps_the_latest_faults_within_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
