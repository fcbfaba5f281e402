/* Who is suspended, evicted and resumed, step by step. */
#include "cluster/objects/workload.h"
#include "tests/sim/world/by_hand.h"

#define BOTH_NODES WORDS("b1-r1-n1", "b1-r1-n2")

static void only_a_job_that_is_free_to_is_suspended(void **state)
{
    static const struct {
        const char *requeue, *metadata, *spec, *labels, *expected;
    } cases[] = {
        {"true", "", "", "", "suspend Job low"},
        {"false", "", "", "", "evict low-0, evict low-1"},
        {"true", "", "suspend: true", "", ""},
        {"true", "labels: {kueue.x-k8s.io/queue-name: q}", "", "", "evict low-0, evict low-1"},
        {"true", "", "", "kueue.x-k8s.io/podset: main", "evict low-0, evict low-1"},
        {"true", "ownerReferences: [{apiVersion: x/v1, kind: Flow, name: f, controller: true}]", "",
         "", "evict low-0, evict low-1"},
        {"true",
         "ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: c, controller: true}]", "",
         "", "suspend Job low"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = world_open_fleet("", 1, 2);
        world_set_placement(world, TEXT(world, "preemption: true, requeue: %s", cases[i].requeue));
        struct sim_workload *low = SUBMIT(world, "low", .size = 2, .on = BOTH_NODES,
                                          .metadata = cases[i].metadata, .labels = cases[i].labels);
        world_patch(world, low->record, "spec: {%s}", cases[i].spec);
        SUBMIT(world, "high", .priority = 5);
        assert_string_equal(world_stopping_after(world, SECOND), cases[i].expected);
        if (*cases[i].expected)
            assert_non_null(strstr(or_nothing(world_last_event(world, "GangPreempted", "low")),
                                   "for gang ns/high, of priority 5"));
        world_close(world);
    }
}

static void operators_are_suspended_through_their_outermost_workload(void **state)
{
#define OBJECT(version, kind, name, metadata, spec)                                                \
    "\n---\n{apiVersion: " version ", kind: " kind ", metadata: {namespace: ns, name: " name       \
    ", uid: " name ", " metadata "}, spec: {" spec "}}"
#define OWNER(version, kind, name)                                                                 \
    "ownerReferences: [{apiVersion: " version ", kind: " kind ", name: " name ", uid: " name       \
    ", controller: true}]"
#define JOB_SET(metadata)                                                                          \
    OBJECT("jobset.x-k8s.io/v1alpha2", "JobSet", "w", metadata, "replicatedJobs: [{name: node}]")
#define RAY_JOB(shutdown)                                                                          \
    OBJECT("ray.io/v1", "RayJob", "r", "", "shutdownAfterJobFinishes: " shutdown)                  \
    OBJECT("ray.io/v1", "RayCluster", "w", OWNER("ray.io/v1", "RayJob", "r"), "")
    static const char in_job_set[] =
        "jobset.sigs.k8s.io/jobset-name: w, jobset.sigs.k8s.io/replicatedjob-name: node";
    static const struct {
        const char *objects, *labels, *owner, *expected, *field;
    } cases[] = {
        {JOB_SET(""), in_job_set, "", "suspend JobSet w", "spec.suspend"},
        {JOB_SET(OWNER("trainer.kubeflow.org/v1alpha1", "TrainJob", "t"))
             OBJECT("trainer.kubeflow.org/v1alpha1", "TrainJob", "t", "", ""),
         in_job_set, "", "suspend TrainJob t", "spec.suspend"},
        {OBJECT("kubeflow.org/v1", "PyTorchJob", "w", "", "pytorchReplicaSpecs: {Worker: {}}"),
         "training.kubeflow.org/replica-type: worker", OWNER("kubeflow.org/v1", "PyTorchJob", "w"),
         "suspend PyTorchJob w", "spec.runPolicy.suspend"},
        {RAY_JOB("true"), "ray.io/group: headgroup, topogate.io/gang-size: '1'",
         OWNER("ray.io/v1", "RayCluster", "w"), "suspend RayJob r", "spec.suspend"},
        {RAY_JOB("false"), "ray.io/group: headgroup, topogate.io/gang-size: '1'",
         OWNER("ray.io/v1", "RayCluster", "w"), "evict w-0", NULL},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = world_open_fleet("preemption: true, requeue: true", 1, 1);
        world_put(world, "%s", cases[i].objects);
        LONE_POD(world, "w", .on = WORDS("b1-r1-n1"), .labels = cases[i].labels);
        world_patch(world, &world_pod(world, "w-0")->record, "metadata: {%s}", cases[i].owner);
        SUBMIT(world, "high", .priority = 5);
        assert_string_equal(world_stopping_after(world, SECOND), cases[i].expected);
        if (cases[i].field)
            assert_string_equal(suspension_field(world->actions->evictions->suspensions->kind),
                                cases[i].field);
        world_close(world);
    }
}

static void patch_low(struct world *world, const char *patch)
{
    world_patch(world, world_workload(world, "low")->record, "%s", patch);
}

#define ACKNOWLEDGE "status: {conditions: [{type: Suspended, status: 'True'}]}"

/* Leaves "low" suspended with its pods running, under a leader that did not do it. */
static struct world *suspend_and_crash(void)
{
    struct world *world = world_open_fleet("preemption: true, requeue: true", 1, 2);
    SUBMIT_AGED(world, 8 * HOUR, "low", .size = 2, .on = BOTH_NODES, .grace = HOUR);
    patch_low(world,
              TEXT(world, "metadata: {creationTimestamp: '%s'}", world_stamp(world, -9 * HOUR)));
    SUBMIT(world, "high", .priority = 5);
    assert_string_equal(world_stopping_after(world, SECOND), "suspend Job low");
    world_crash(world, world->lease.holder, 0, 0);
    patch_low(world, ACKNOWLEDGE);
    return world;
}

enum {
    NO_WRITE = -1
};

static int resumption_after(struct world *world, int64_t after)
{
    const struct actions *actions = world_step(world, after);
    return actions->resumption_count ? (int)actions->resumptions->type : NO_WRITE;
}

static int64_t queued_since(struct world *world)
{
    struct server *leader = world->lease.holder;
    watches_deliver(world, leader, world->now);
    return gang_named(leader->replica.cache, &world->arena, "low")->created;
}

static void it_is_resumed_once_its_pods_are_gone_and_keeps_its_age(void **state)
{
    struct world *world = suspend_and_crash();
    int64_t first_pod_made = world_pod(world, "low-0")->record.object->created;
    assert_int_equal(resumption_after(world, MINUTE), NO_WRITE);
    assert_string_equal(world_stopping(world), "");
    world_remove_pods(world, "low");
    world_unset(world, world_workload(world, "low")->record, WORDS("status"));
    assert_int_equal(resumption_after(world, SECOND), NO_WRITE);
    patch_low(world, ACKNOWLEDGE);
    assert_int_equal(resumption_after(world, SECOND), WORKLOAD_RESUME);

    controllers_act(world);
    assert_int_equal(queued_since(world), first_pod_made);
    patch_low(world, "metadata: {annotations: {topogate.io/queued-since: '1970-01-01T00:00:01Z'}}");
    assert_int_equal(queued_since(world), first_pod_made - HOUR);
    world_close(world);
}

static void a_controller_that_deletes_no_pod_is_reported(void **state)
{
    struct world *world = suspend_and_crash();
    assert_int_equal(resumption_after(world, MINUTE), NO_WRITE);
    assert_int_equal(world_event_count(world, "GangNotStopped", NULL), 0);
    /* The write will meet a conflict, so the Job is still suspended at the next step. */
    world->lease.holder->watches[WATCHED_WORKLOADS].stalled_until = NEVER;
    patch_low(world, "metadata: {labels: {changed: meanwhile}}");
    assert_int_equal(resumption_after(world, HOUR), WORKLOAD_RESUME);
    assert_int_equal(world_event_count(world, "GangNotStopped", NULL), 1);
    assert_string_equal(world_stopping(world), "");

    world->lease.holder->watches[WATCHED_WORKLOADS].stalled_until = 0;
    world_remove_pods(world, "low");
    assert_int_equal(resumption_after(world, SECOND), WORKLOAD_RESUME);
    assert_int_equal(world_event_count(world, "GangNotStopped", NULL), 1);
    world_close(world);
}

static void pods_that_never_end_hold_it_only_until_after_their_grace_period(void **state)
{
    struct world *world = suspend_and_crash();
    world_delete_pod(world, world_pod(world, "low-0"));
    assert_int_equal(resumption_after(world, HOUR), NO_WRITE);
    assert_true(world_leader_sleeps(world) <= SECOND);
    assert_int_equal(resumption_after(world, 5 * MINUTE), WORKLOAD_RESUME);
    world_close(world);
}

static void a_person_who_takes_over_is_not_overruled(void **state)
{
    struct world *world = suspend_and_crash();
    patch_low(world, "spec: {suspend: false}");
    patch_low(world, "spec: {suspend: true}");
    assert_int_equal(resumption_after(world, SECOND), WORKLOAD_FORGET);
    assert_int_equal(world_event_count(world, "GangLeftSuspended", NULL), 1);
    assert_int_equal(resumption_after(world, HOUR), NO_WRITE);
    assert_true(workload_is_suspended(world_workload(world, "low")));
    world_close(world);
}

static void the_mark_comes_off_a_job_that_a_person_has_resumed(void **state)
{
    struct world *world = suspend_and_crash();
    patch_low(world, "spec: {suspend: false}");
    assert_int_equal(resumption_after(world, SECOND), WORKLOAD_FORGET);
    world_close(world);
}

static void a_lone_pod_takes_other_victims_before_the_cheapest_gang(void **state)
{
    static const struct {
        const char *placement;
        int other_priority;
        const char *expected;
    } cases[] = {{"requeue: true", 3, "evict other-0"},
                 {"requeue: true", 9, "suspend Job small"},
                 {"preemption: true", 9, "evict small-0"},
                 {"", 9, ""}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct world *world = world_open_fleet(cases[i].placement, 1, 4);
        SUBMIT(world, "big", .size = 2, .on = BOTH_NODES);
        SUBMIT(world, "small", .on = WORDS("b1-r1-n3"));
        LONE_POD(world, "other", .on = WORDS("b1-r1-n4"), .priority = cases[i].other_priority);
        LONE_POD(world, "urgent", .gpus = 1, .priority = 5);
        world_fail_attempt(world, "urgent-0", "Unschedulable", "0/4 nodes");
        assert_string_equal(world_stopping_after(world, SECOND), cases[i].expected);
        world_close(world);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_job_that_is_free_to_is_suspended),
        cmocka_unit_test(operators_are_suspended_through_their_outermost_workload),
        cmocka_unit_test(it_is_resumed_once_its_pods_are_gone_and_keeps_its_age),
        cmocka_unit_test(a_controller_that_deletes_no_pod_is_reported),
        cmocka_unit_test(pods_that_never_end_hold_it_only_until_after_their_grace_period),
        cmocka_unit_test(a_person_who_takes_over_is_not_overruled),
        cmocka_unit_test(the_mark_comes_off_a_job_that_a_person_has_resumed),
        cmocka_unit_test(a_lone_pod_takes_other_victims_before_the_cheapest_gang),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
