/* Restarts and rollouts as the operators do them, pods without GPUs, and gangs that share a rack.
 */
#include "tests/sim/world/world.h"

#define FIRST_THREE "b1-r1-n1 b1-r1-n2 b1-r1-n3"

/* With preemption it would come back even if its room were not kept. */
static struct world *with_a_rival(enum controller kind, bool ordered, int64_t collects_after)
{
    struct world *world = world_open("preemption: false");
    FLEET(world, .racks = 1, .nodes = 3);
    SUBMIT(world, "g", kind, .size = 3, .priority = 1000, .ordered = ordered,
           .collects_after = collects_after, .stops_in = 3 * SECOND, .pace = SECOND);
    world_run(world, MINUTE);
    SUBMIT(world, "rival", .priority = 10);
    SUBMIT(world, "lone", .priority = 10, .lone = true);
    world_run(world, SECOND);
    return world;
}

static void assert_it_comes_back(struct world *world)
{
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "g"), 3);
    for (int rank = 0; rank < 3; rank++)
        assert_int_equal(world_workload(world, "g")->slots[rank].made, 2);
    world_close(world);
}

static void a_restart_keeps_its_room(void **state)
{
    for (enum controller kind = JOB_SET; kind <= LEADER_WORKER_SET; kind++)
        for (int variant = 0; variant < 8; variant++) {
            struct world *world = with_a_rival(kind, variant & 1, variant & 2 ? 10 * SECOND : 0);
            world_delete_pod(world, world_member(world, "g", variant & 4 ? 0 : 2));
            assert_it_comes_back(world);
        }
}

static void a_rollout_keeps_its_room(void **state)
{
    for (int variant = 0; variant < 4; variant++) {
        struct world *world =
            with_a_rival(LEADER_WORKER_SET, variant & 1, variant & 2 ? 10 * SECOND : 0);
        world_roll_out(world, "g", 3);
        assert_it_comes_back(world);
    }
}

static bool passes_any(struct world *world, struct server *server, const char *pod)
{
    struct filtered filtered = world_filter(world, server, pod);
    return memchr(filtered.passes, true, world->api.nodes.count);
}

/* The scheduler may hear first that a member has gone, and the leader's hold comes last. */
static void no_replica_lets_a_lone_pod_in_before_the_hold_is_stored(void **state)
{
    for (int index = 0; index < SERVERS; index++) {
        struct world *world = with_a_rival(JOB_SET, false, 0);
        struct server *server = &world->servers[index];
        SUBMIT(world, "top", BARE_PODS, .priority = 2000, .lone = true);
        watches_deliver(world, server, world->now);
        server->watches[WATCHED_PODS].stalled_until = NEVER;
        world_remove(world, &world_member(world, "g", 2)->record);
        for (int has_seen = 0; has_seen <= 1; has_seen++) {
            assert_false(passes_any(world, server, "lone-0"));
            assert_true(passes_any(world, server, "top-0"));
            server->watches[WATCHED_PODS].stalled_until = 0;
            watches_deliver(world, server, world->now);
        }
        world_close(world);
    }
}

static void a_lone_pod_gets_the_room_at_once_if_it_is_not_held(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 1);
    SUBMIT(world, "g", BARE_PODS, .size = 1);
    world_run(world, SECOND);
    SUBMIT(world, "lone", .lone = true);
    world_run(world, SECOND);
    world_remove(world, &world_member(world, "g", 0)->record);
    world_run(world, SECOND);
    assert_int_equal(world_running(world, "lone"), 1);
    world_close(world);
}

static void a_job_is_requeued_rather_than_fail_for_having_been_packed(void **state)
{
    for (int is_gone = 0; is_gone <= 1; is_gone++)
        for (int fails_after = 1; fails_after <= 3; fails_after++) {
            struct world *world = world_open("");
            FLEET(world, .racks = 1, .nodes = 2);
            SUBMIT(world, "g", .size = 2, .gpus = 4, .fails_after = fails_after);
            world_run(world, MINUTE);
            assert_string_equal(world_nodes_of(world, "g"), "b1-r1-n1 b1-r1-n1");
            if (is_gone)
                world_remove(world, world_node(world, "b1-r1-n1"));
            else
                world_set_reachable(world, "b1-r1-n1", false);
            world_run(world, 35 * SECOND);
            assert_string_equal(world_stopped(world), fails_after == 2 ? "suspend Job g" : "");
            world_close(world);
        }
}

static void put_replicas(struct world *world, const char *hash, int first, int end, int gpus)
{
    for (int i = first; i < end; i++)
        world_put(world,
                  "{apiVersion: v1, kind: Pod, metadata: {name: %s-%d, labels: {topogate.io/gang: "
                  "d, topogate.io/gang-size: '4', pod-template-hash: %s}, ownerReferences: [{"
                  "apiVersion: apps/v1, kind: ReplicaSet, name: d-%s, uid: %s, controller: true}]},"
                  " spec: {containers: [{resources: {limits: {nvidia.com/gpu: %d}}}]}}",
                  hash, i, hash, hash, hash, gpus);
}

static int new_replicas_running(struct world *world)
{
    world_run(world, 5 * SECOND);
    int running = 0;
    EACH_POD (pod, world)
        running += pod->node && text_starts_with(pod->record.name, "new");
    return running;
}

/* With maxSurge: 2 and maxUnavailable: 0, and one node to spare. */
static void a_deployment_of_a_gang_rolls_out_pod_by_pod(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 5);
    put_replicas(world, "old", 0, 4, 8);
    world_run(world, MINUTE);
    put_replicas(world, "new", 0, 2, 8);
    for (int rank = 0; rank < 4; rank++) {
        assert_int_equal(new_replicas_running(world), rank + 1);
        world_delete_pod(world, world_pod(world, TEXT(world, "old-%d", rank)));
        put_replicas(world, "new", rank + 2, MIN(rank + 3, 4), 8);
    }
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void a_deployment_that_never_started_starts_whole_once_it_is_corrected(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 4);
    SUBMIT(world, "other", .runs_for = MINUTE + 8 * SECOND);
    put_replicas(world, "old", 0, 3, 16);
    world_run(world, MINUTE);
    put_replicas(world, "new", 0, 2, 8);
    assert_int_equal(new_replicas_running(world), 0);
    assert_int_equal(new_replicas_running(world), 2);
    SUBMIT(world, "rival", .size = 1);
    world_run(world, MINUTE);
    for (int rank = 0; rank < 3; rank++)
        world_delete_pod(world, world_pod(world, TEXT(world, "old-%d", rank)));
    world_run(world, SECOND);
    put_replicas(world, "new", 2, 4, 8);
    assert_int_equal(new_replicas_running(world), 4);
    world_close(world);
}

/* As when the old set's pods were evicted in a rollout, and have been made again. */
static void a_rollout_goes_on_though_the_old_sets_pods_are_the_younger(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 4);
    put_replicas(world, "new", 0, 1, 8);
    world_run(world, 5 * SECOND);
    put_replicas(world, "old", 0, 3, 8);
    assert_int_equal(new_replicas_running(world), 1);
    world_close(world);
}

static void a_new_leader_does_not_join_the_old_workers(void **state)
{
    for (int rolls_out = 0; rolls_out <= 1; rolls_out++) {
        struct world *world = with_a_rival(LEADER_WORKER_SET, false, 20 * SECOND);
        if (rolls_out)
            world_roll_out(world, "g", 3);
        else
            world_delete_pod(world, world_member(world, "g", 0));
        world_run(world, 15 * SECOND);
        assert_int_equal(world_workload(world, "g")->slots[0].made, 2);
        assert_null(world_member(world, "g", 0)->node);
        assert_it_comes_back(world);
    }
}

static void a_group_that_grows_is_planned_afresh_in_a_rack_that_holds_it(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 3);
    for (int i = 0; i < 2; i++)
        world_add_node(world, TEXT(world, "small-%d", i), 8, "block: b1, rack: small");
    SUBMIT(world, "g", LEADER_WORKER_SET, .size = 2, .required_level = "rack",
           .collects_after = 10 * SECOND);
    world_run(world, 5 * SECOND);
    assert_string_equal(world_nodes_of(world, "g"), "small-0 small-1");
    world_roll_out(world, "g", 3);
    world_run(world, 20 * SECOND);
    assert_string_equal(world_nodes_of(world, "g"), FIRST_THREE);
    world_close(world);
}

static void workers_start_once_their_master_without_gpus_has_a_node(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 2);
    world_put(world, "{apiVersion: kubeflow.org/v1, kind: PyTorchJob, metadata: {name: t}, spec: {"
                     "pytorchReplicaSpecs: {Worker: {replicas: 1}, Master: {template: {spec: {"
                     "containers: [{}], nodeSelector: {pool: cpu}}}}}}}");
    const char *const specs[] = {"containers: [{resources: {limits: {nvidia.com/gpu: 8}}}]",
                                 "containers: [{}], nodeSelector: {pool: cpu}"};
    for (int i = 0; i < 2; i++) {
        const char *role = i ? "master" : "worker";
        world_put(world,
                  "{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {training.kubeflow.org/"
                  "replica-type: %s}, ownerReferences: [{apiVersion: kubeflow.org/v1, kind: "
                  "PyTorchJob, name: t, controller: true}]}, spec: {%s}}",
                  role, role, specs[i]);
        world_run(world, i ? MINUTE : SECOND);
        assert_null(world_pod(world, "worker")->node);
    }
    assert_string_equal(world_annotation(world, "worker", "topogate.io/waiting"),
                        "gang t: its pod master, which has no GPUs, fits on no node");
    world_add_node(world, "cpu", 0, "pool: cpu");
    world_run(world, 10 * SECOND);
    assert_non_null(world_pod(world, "worker")->node);
    world_close(world);
}

static void submit_role(struct world *world, const char *role, int priority)
{
    SUBMIT(world, role, LEADER_WORKER_SET, .size = 2, .priority = priority, .in_slice = true);
}

static void a_slice_waits_and_preempts_as_one(void **state)
{
    for (int priority = 0; priority <= 10; priority += 10) {
        struct world *world = world_open("");
        FLEET(world, .racks = 2, .nodes = 4);
        SUBMIT(world, "stays", .priority = 100, .on = WORDS("b1-r1-n1"));
        SUBMIT(world, "low", .on = WORDS("b1-r2-n1"));
        submit_role(world, "prefill", priority);
        world_run(world, SECOND);
        submit_role(world, "decode", priority);
        world_run(world, MINUTE);
        if (!priority) {
            assert_int_equal(world_running(world, "prefill") + world_running(world, "decode"), 0);
            world_delete_workload(world, "low");
            world_run(world, MINUTE);
        }
        assert_string_equal(world_stopped(world), priority ? "suspend Job low" : "");
        assert_string_equal(world_nodes_of(world, "prefill"), "b1-r2-n1 b1-r2-n2");
        assert_string_equal(world_nodes_of(world, "decode"), "b1-r2-n3 b1-r2-n4");
        world_close(world);
    }
}

/* One rack, for which the slice is first in the queue, and small jobs wait behind it. */
static struct world *with_a_planned_slice(void)
{
    struct world *world = world_open("preemption: false");
    FLEET(world, .racks = 1, .nodes = 4);
    SUBMIT(world, "before", .size = 4, .runs_for = 10 * SECOND);
    world_run(world, SECOND);
    submit_role(world, "prefill", 0);
    world_run(world, SECOND);
    SUBMIT(world, "between", .size = 2);
    world_run(world, SECOND);
    submit_role(world, "decode", 0);
    return world;
}

static void a_peer_keeps_its_room_in_the_domain_that_the_first_has_fixed(void **state)
{
    struct world *world = with_a_planned_slice();
    world->faults.binding_delay = 2 * SECOND;
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "prefill") + world_running(world, "decode"), 4);
    assert_int_equal(world_ledger(world)->stop_count, 0);
    world_close(world);
}

static void a_slice_that_restarts_comes_back_in_its_own_room(void **state)
{
    struct world *world = with_a_planned_slice();
    world_run(world, MINUTE);
    world_roll_out(world, "prefill", 2);
    world_roll_out(world, "decode", 2);
    world_run(world, 20 * SECOND);
    assert_int_equal(world_running(world, "prefill") + world_running(world, "decode"), 4);
    assert_int_equal(world_workload(world, "decode")->slots[1].made, 2);
    world_close(world);
}

static void a_new_leader_lets_no_lower_priority_pass_a_slice_that_has_long_been_whole(void **state)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 1, .nodes = 4);
    world_run(world, SECOND);
    world_crash(world, world->lease.holder, MINUTE, 15 * SECOND);
    submit_role(world, "prefill", 10);
    submit_role(world, "decode", 10);
    SUBMIT(world, "low", .size = 2);
    world_run(world, MINUTE);
    assert_int_equal(world_running(world, "prefill") + world_running(world, "decode"), 4);
    assert_string_equal(world_stopped(world), "");
    world_close(world);
}

static void put_pod_gang(struct world *world, const char *name, const char *constraint)
{
    world_put(world,
              "{apiVersion: scheduler.grove.io/v1alpha1, kind: PodGang, metadata: {name: %s}, "
              "spec: {podgroups: [{name: %s, minReplicas: 2}], %s}}",
              name, name, constraint);
}

static void put_clique(struct world *world, const char *name, const char *labels)
{
    for (int i = 0; i < 2; i++)
        world_put(world,
                  "{apiVersion: v1, kind: Pod, metadata: {name: %s-p%d, labels: {grove.io/podgang: "
                  "%s, grove.io/podclique: %s, %s}}, spec: {containers: [{resources: {limits: {"
                  "nvidia.com/gpu: 8}}}]}}",
                  name, i, name, name, labels);
}

static void a_grove_replica_waits_a_while_for_the_pods_of_its_scaled_gang(void **state)
{
    for (int they_come = 0; they_come <= 1; they_come++) {
        struct world *world = world_open("");
        FLEET(world, .racks = 1, .nodes = 4);
        for (int i = 0; i < 2; i++)
            world_add_node(world, TEXT(world, "small-%d", i), 8, "block: b1, rack: small");
        put_pod_gang(world, "s-0", "topologyConstraint: {packConstraint: {required: rack}}");
        put_pod_gang(world, "s-0-g-0", "");
        put_clique(world, "s-0", "");
        world_run(world, 20 * SECOND);
        assert_null(world_pod(world, "s-0-p0")->node);
        if (they_come)
            put_clique(world, "s-0-g-0", "grove.io/base-podgang: s-0");
        world_run(world, they_come ? 5 * SECOND : 15 * SECOND);
        assert_string_equal(world_pod(world, "s-0-p0")->node->name,
                            they_come ? "b1-r1-n1" : "small-0");
        if (they_come)
            assert_string_equal(world_pod(world, "s-0-g-0-p0")->node->name, "b1-r1-n3");
        world_close(world);
    }
}

static struct world *with_a_replica(int scaled_size, int64_t binding_delay)
{
    struct world *world = world_open("");
    FLEET(world, .racks = 2, .nodes = 3);
    world->faults.binding_delay = binding_delay;
    SUBMIT(world, "s", POD_GANG, .size = 2, .base_gang = "s");
    SUBMIT(world, "s-g", POD_GANG, .size = scaled_size, .base_gang = "s");
    return world;
}

static void a_grove_replica_keeps_its_rack_when_one_of_its_nodes_is_deleted(void **state)
{
    struct world *world = with_a_replica(2, 0);
    world_run(world, 5 * SECOND);
    assert_string_equal(world_nodes_of(world, "s"), "b1-r1-n1 b1-r1-n2");
    world_remove(world, world_node(world, "b1-r1-n1"));
    world_run(world, 20 * SECOND);
    assert_int_equal(world_running(world, "s-g"), 0);
    world_close(world);
}

static void a_scaled_gang_waits_for_the_late_bindings_of_its_base(void **state)
{
    for (int delay = 200; delay <= 800; delay += 200) {
        struct world *world = with_a_replica(1, delay);
        world_run(world, 16);
        assert_string_equal(world_planned(world, "s"), "b1-r1-n1 b1-r1-n2");
        world_set_health(world, "b1-r1-n2", "failed");
        world_set_health(world, "b1-r1-n3", "failed");
        world_run(world, 10 * SECOND);
        assert_non_null(strstr(world_nodes_of(world, "s"), "b1-r1-"));
        assert_null(strstr(world_nodes_of(world, "s-g"), "b1-r2-"));
        world_close(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_restart_keeps_its_room),
        cmocka_unit_test(a_rollout_keeps_its_room),
        cmocka_unit_test(no_replica_lets_a_lone_pod_in_before_the_hold_is_stored),
        cmocka_unit_test(a_lone_pod_gets_the_room_at_once_if_it_is_not_held),
        cmocka_unit_test(a_job_is_requeued_rather_than_fail_for_having_been_packed),
        cmocka_unit_test(a_deployment_of_a_gang_rolls_out_pod_by_pod),
        cmocka_unit_test(a_deployment_that_never_started_starts_whole_once_it_is_corrected),
        cmocka_unit_test(a_rollout_goes_on_though_the_old_sets_pods_are_the_younger),
        cmocka_unit_test(a_new_leader_does_not_join_the_old_workers),
        cmocka_unit_test(a_group_that_grows_is_planned_afresh_in_a_rack_that_holds_it),
        cmocka_unit_test(workers_start_once_their_master_without_gpus_has_a_node),
        cmocka_unit_test(a_slice_waits_and_preempts_as_one),
        cmocka_unit_test(a_peer_keeps_its_room_in_the_domain_that_the_first_has_fixed),
        cmocka_unit_test(a_slice_that_restarts_comes_back_in_its_own_room),
        cmocka_unit_test(a_new_leader_lets_no_lower_priority_pass_a_slice_that_has_long_been_whole),
        cmocka_unit_test(a_grove_replica_waits_a_while_for_the_pods_of_its_scaled_gang),
        cmocka_unit_test(a_grove_replica_keeps_its_rack_when_one_of_its_nodes_is_deleted),
        cmocka_unit_test(a_scaled_gang_waits_for_the_late_bindings_of_its_base),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
