/* Which pods form a gang, with what size and ranks. */
#include "base/format/yaml.h"
#include "cluster/objects/workload.h"
#include "planner/dryrun/validate.h"
#include "tests/support/cache.h"

#define RDMA "k8s.v1.cni.cncf.io/networks: model-training/rdma-train-rail"
#define GPUS "spec: {containers: [{name: main, resources: {limits: {nvidia.com/gpu: 8}}}]}"
#define ON_FABRIC "{metadata: {annotations: {" RDMA "}}, " GPUS "}"
#define NO_GPUS "{spec: {containers: [{name: main}]}}"
#define WITH(labels) "{metadata: {labels: {" labels "}}, " GPUS "}"
#define OWNER(version, kind, name, uid)                                                            \
    "ownerReferences: [{apiVersion: " version ", kind: " kind ", name: " name ", uid: " uid        \
    ", controller: true}]"
#define JOB_J OWNER("batch/v1", "Job", "j", "j1")
#define SET_S OWNER("apps/v1", "StatefulSet", "s", "s1")
#define MEMBER .gpus = 8, .annotations = RDMA
#define TEXT(...) arena_printf(&arena, __VA_ARGS__)

static struct planner_cache *cache;
static struct arena arena;

static int set_up(void **state)
{
    cache = test_cache("");
    put_fleet(cache, 1, 2, 4, 8);
    return 0;
}

static int tear_down(void **state)
{
    cache_free(cache);
    arena_free(&arena);
    return 0;
}

static struct gang *the_gang(const char *name)
{
    struct gang *gang = gang_named(cache, &arena, name);
    if (!gang)
        fail_msg("there is no gang %s", name);
    return gang;
}

/* As in "0:a 1:b 2:(expected)". */
static const char *roll(const char *name)
{
    const struct gang *gang = the_gang(name);
    struct strings words = {0};
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        *ARENA_PUSH(&arena, words.items, words.count) =
            TEXT(member->placeholder ? "%d:(%s)" : "%d:%s", member->rank, member->pod->object.name);
    }
    return strings_join(&arena, &words, " ");
}

static const char *hold(const char *name)
{
    const char *text = the_gang(name)->not_ready_reason;
    return text ? text : "";
}

#define assert_ready(name, members)                                                                \
    do {                                                                                           \
        assert_string_equal(hold(name), "");                                                       \
        assert_string_equal(roll(name), (members));                                                \
    } while (0)

/* As a cycle counts them. */
static size_t count_gangs(enum gang_choice choice)
{
    struct gangs gangs = cache_gangs(cache, &arena, choice);
    if (choice == GANGS_ALL)
        return gangs.count;
    cache_remember(cache, &gangs);
    size_t count = 0;
    for (size_t i = 0; i < gangs.count; i++)
        count += !gang_is_whole(gangs.items[i]);
    return count;
}

static void put_job(const char *spec, const char *status)
{
    put_yaml(cache,
             "{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: ns, uid: j1}, "
             "spec: {%s}, status: {%s}}",
             spec, status);
}

static void put_indexed(int index, const char *node, const char *phase)
{
    PUT_POD(cache, .name = TEXT("j-%d", index), MEMBER, .metadata = JOB_J, .node = node,
            .phase = phase, .created = index,
            .labels = TEXT("batch.kubernetes.io/job-completion-index: '%d'", index));
}

static void a_named_gang_waits_for_all_its_members(void **state)
{
    PUT_GANG(cache, 4, .name = "g", .gpus = 8);
    assert_ready("g", "0:g-0 1:g-1 2:g-2 3:g-3");
    drop_object(cache, &pod_kind, "g-1");
    assert_string_equal(hold("g"), "3 of 4 members exist");
    assert_null(the_gang("g")->invalid_key);

    PUT_POD(cache, .name = "sizeless", .gpus = 8, .labels = "topogate.io/gang: h");
    assert_string_equal(hold("h"), "its size is not known; set topogate.io/gang-size on its pods");
}

static void the_annotation_wins_over_the_label(void **state)
{
    PUT_POD(cache, .name = "p", .gpus = 8,
            .labels = "topogate.io/gang: label, topogate.io/gang-size: '2'",
            .annotations = "topogate.io/gang: note, topogate.io/gang-size: '1', "
                           "topogate.io/patience: 90s, topogate.io/required-level: rack");
    assert_ready("note", "0:p");
    assert_int_equal(the_gang("note")->patience, 90000);
    assert_int_equal(the_gang("note")->required_level, 1);
}

static void a_job_is_a_gang_only_on_the_fabric_or_with_a_key(void **state)
{
    const struct {
        struct test_pod pod;
        bool member;
    } cases[] = {
        {{MEMBER}, true},
        {{.gpus = 8, .labels = "topogate.io/patience: 1m"}, true},
        {{.gpus = 8, .annotations = "kueue.x-k8s.io/podset-required-topology: rack"}, true},
        {{.gpus = 8, .spec = "initContainers: [{resources: {limits: {rdma/ib: 1}}}]"}, true},
        {{.gpus = 8, .spec = "volumes: [{hostPath: {path: /dev/infiniband}}]"}, true},
        {{.gpus = 8}, false},
        {{.gpus = 8, .annotations = "k8s.v1.cni.cncf.io/networks: storage"}, false},
        {{.annotations = RDMA}, false},
        {{MEMBER, .labels = "topogate.io/gang: none"}, false},
    };
    put_job("", "");
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct test_pod pod = cases[i].pod;
        pod.name = "p";
        pod.metadata = JOB_J;
        put_test_pod(cache, &pod);
        assert_int_equal(count_gangs(GANGS_UNSETTLED), cases[i].member);
        assert_int_equal(cache_gang_key(cache, &arena, pod_named(cache, "p")) != NULL,
                         cases[i].member);
    }
    PUT_POD(cache, .name = "p", MEMBER);
    PUT_POD(cache, .name = "q", MEMBER, .metadata = OWNER("batch.volcano.sh/v1", "Job", "j", "v"));
    assert_int_equal(count_gangs(GANGS_ALL), 0);
}

static void a_jobs_size_is_what_it_still_owes(void **state)
{
    put_indexed(0, NULL, NULL);
    assert_string_equal(hold("j"), "its size is not known, as its Job j is not found");
    const struct {
        const char *spec, *status;
        size_t size;
    } cases[] = {
        {"parallelism: 4, completions: 10", "", 4},
        {"parallelism: 4, completions: 3", "", 3},
        {"parallelism: 4", "", 4},
        {"parallelism: 4", "succeeded: 1", 1},
        {"parallelism: 4, completions: 10", "succeeded: 8", 2},
        {"parallelism: 4, completions: 10",
         "succeeded: 6, uncountedTerminatedPods: {succeeded: [a]}", 3},
        {"parallelism: 4, completions: 10", "succeeded: 4, failedIndexes: '1,3-5'", 2},
        {"parallelism: 4, completions: 4", "conditions: [{type: Suspended, status: 'True'}]", 4},
        {"parallelism: 4, completions: 4", "conditions: [{type: Failed, status: 'True'}]", 1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        put_job(cases[i].spec, cases[i].status);
        assert_int_equal(the_gang("j")->size, cases[i].size);
    }
    assert_string_equal(the_gang("j")->workload.uid, "j1");
}

static void a_later_completion_takes_the_rank_and_node_of_the_one_that_ended(void **state)
{
    put_job("parallelism: 2, completions: 4", "");
    put_indexed(0, "b1-r1-n1", NULL);
    put_indexed(1, "b1-r1-n2", NULL);
    assert_int_equal(count_gangs(GANGS_UNSETTLED), 0);
    put_indexed(1, "b1-r1-n2", "Succeeded");
    assert_string_equal(hold("j"), "1 of 2 members exist");
    put_indexed(2, NULL, NULL);
    assert_ready("j", "0:j-0 1:j-2");
    assert_string_equal(the_gang("j")->members[1].former_node, "b1-r1-n2");

    /* The Job's status has counted none of them yet. */
    put_indexed(0, "b1-r1-n1", "Succeeded");
    put_indexed(2, "b1-r1-n2", "Succeeded");
    put_indexed(3, NULL, NULL);
    assert_ready("j", "0:j-3");
}

static void a_replacement_without_an_index_fills_the_gap(void **state)
{
    put_job("parallelism: 3, completions: 3", "");
    for (int i = 1; i <= 3; i++)
        PUT_POD(cache, .name = TEXT("j-%d", i), MEMBER, .metadata = JOB_J,
                .node = TEXT("b1-r1-n%d", i));
    assert_int_equal(count_gangs(GANGS_UNSETTLED), 0);
    assert_int_equal(cache_pod_rank(cache, pod_named(cache, "j-2")), 1);
    drop_object(cache, &pod_kind, "j-2");
    assert_int_equal(count_gangs(GANGS_UNSETTLED), 1);
    PUT_POD(cache, .name = "j-9", MEMBER, .metadata = JOB_J);
    assert_ready("j", "0:j-1 1:j-9 2:j-3");
    assert_string_equal(the_gang("j")->members[1].former_node, "b1-r1-n2");
}

static void a_reused_name_is_a_new_gang(void **state)
{
    PUT_GANG(cache, 4, .name = "g", .gpus = 2, .node = "b1-r1-n1", .terminating = true);
    PUT_POD(cache, .name = "done", .gpus = 8, .node = "b1-r1-n2", .phase = "Succeeded",
            .labels = "topogate.io/gang: g, topogate.io/gang-size: '4'");
    assert_int_equal(count_gangs(GANGS_ALL), 0);
    PUT_POD(cache, .name = "new", .gpus = 8,
            .labels = "topogate.io/gang: g, topogate.io/gang-size: '2', topogate.io/rank: '0'");
    assert_string_equal(hold("g"), "1 of 2 members exist");
    assert_int_equal(the_gang("g")->leaving, 4);
    assert_null(the_gang("g")->members[0].former_node);

    /* The old Job's pods are not even marked for deletion yet. */
    const char *old_job = OWNER("batch/v1", "Job", "j", "j0");
    put_job("parallelism: 2", "");
    PUT_POD(cache, .name = "a", MEMBER, .metadata = old_job, .node = "b1-r2-n1");
    PUT_POD(cache, .name = "b", MEMBER, .metadata = JOB_J);
    assert_string_not_equal(cache_gang_key(cache, &arena, pod_named(cache, "a")),
                            cache_gang_key(cache, &arena, pod_named(cache, "b")));
    PUT_POD(cache, .name = "a", MEMBER, .metadata = old_job, .node = "b1-r2-n1",
            .labels = "topogate.io/gang: named");
    PUT_POD(cache, .name = "b", MEMBER, .metadata = JOB_J, .labels = "topogate.io/gang: named");
    assert_string_equal(hold("named"), "1 of 2 members exist");
}

static void new_members_may_raise_a_running_gangs_size(void **state)
{
    PUT_GANG(cache, 2, .name = "g", .gpus = 4, .node = "b1-r1-n1");
    const char *larger = "topogate.io/gang: g, topogate.io/gang-size: '4'";
    PUT_POD(cache, .name = "g-2", .gpus = 4, .labels = larger);
    assert_string_equal(hold("g"), "3 of 4 members exist");
    PUT_POD(cache, .name = "g-3", .gpus = 4, .labels = larger);
    assert_ready("g", "0:g-0 1:g-1 2:g-2 3:g-3");
}

static void a_launcher_that_was_bound_unasked_does_not_anchor_the_gang(void **state)
{
    const char *labels = "topogate.io/gang: g, topogate.io/gang-size: '2'";
    PUT_POD(cache, .name = "worker", .gpus = 8, .labels = labels);
    PUT_POD(cache, .name = "launcher", .labels = labels);
    assert_ready("g", "0:launcher 1:worker");
    PUT_POD(cache, .name = "launcher", .labels = labels, .node = "b1-r1-n1",
            .annotations = "topogate.io/node: b1-r1-n1");
    assert_ready("g", "0:launcher 1:worker");
    PUT_POD(cache, .name = "launcher", .labels = labels, .node = "b1-r2-n1");
    assert_ready("g", "1:worker");
    assert_int_equal(the_gang("g")->size, 1);
}

static void only_another_controllers_gate_is_foreign(void **state)
{
    PUT_GANG(cache, 2, .name = "g", .gpus = 8,
             .spec = "schedulingGates: [{name: topogate.io/gang}]");
    assert_false(the_gang("g")->foreign_gate);
    PUT_GANG(cache, 2, .name = "g", .gpus = 8,
             .spec =
                 "schedulingGates: [{name: topogate.io/gang}, {name: kueue.x-k8s.io/admission}]");
    assert_true(the_gang("g")->foreign_gate);
}

static void an_ordered_stateful_set_expects_its_later_pods(void **state)
{
    const char *set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: ns, "
                      "uid: s1}, spec: {replicas: 3, ordinals: {start: 5}, %s}}";
    PUT_POD(cache, .name = "s-5", MEMBER, .metadata = SET_S, .node = "b1-r1-n1",
            .labels = "apps.kubernetes.io/pod-index: '5'",
            .spec = "volumes: [{persistentVolumeClaim: {claimName: data-s-5}}, "
                    "{persistentVolumeClaim: {claimName: shared}}, {name: tmp, ephemeral: {}}]");
    put_yaml(cache, set, "podManagementPolicy: Parallel");
    assert_string_equal(hold("s"), "1 of 3 members exist");
    put_yaml(cache, set, "");
    assert_ready("s", "0:s-5 1:(s-6) 2:(s-7)");
    const struct member *last = &the_gang("s")->members[2];
    assert_null(last->node);
    assert_int_equal(cache_gpus(cache, &last->demand), 8);
    assert_string_equal(strings_join(&arena, &last->pod->constraints->volume_claims, " "),
                        "data-s-7 shared s-7-tmp");
}

static void put_lws_pod_at(int index, int gpus, const char *annotations, int created)
{
    PUT_POD(cache, .name = TEXT("l%d", index), .gpus = gpus, .metadata = SET_S, .created = created,
            .spec = "tolerations: [{key: added, operator: Exists}]",
            .annotations = TEXT("leaderworkerset.sigs.k8s.io/size: '3', " RDMA ", %s", annotations),
            .labels = TEXT("leaderworkerset.sigs.k8s.io/name: l, "
                           "leaderworkerset.sigs.k8s.io/group-key: abc, "
                           "leaderworkerset.sigs.k8s.io/group-index: '0', "
                           "leaderworkerset.sigs.k8s.io/worker-index: '%d'",
                           index));
}

static void put_lws_pod(int index, int gpus, const char *annotations)
{
    put_lws_pod_at(index, gpus, annotations, 0);
}

static void a_new_leader_waits_only_for_workers_that_will_be_collected(void **state)
{
    static const struct {
        const char *set_metadata;
        bool waits;
    } cases[] = {
        {"uid: s1, " OWNER("v1", "Pod", "l0", "last"), true},
        {"uid: s2, " OWNER("v1", "Pod", "l0", "l0"), true},
        {"uid: s1, deletionTimestamp: '2030-01-01T00:00:00Z'", true},
        {"uid: s1, " OWNER("v1", "Pod", "l0", "l0"), false},
        {"uid: s1", false},
    };
    for (int index = 0; index < 3; index++)
        put_lws_pod_at(index, 8, "", index ? 100 : 200);
    const char *reason = "the workers of its last leader have not been deleted yet";
    assert_string_equal(hold("l-0"), reason);
    for (size_t i = 0; i < COUNT(cases); i++) {
        put_yaml(cache,
                 "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: ns, %s}, "
                 "spec: {replicas: 2, template: " ON_FABRIC "}}",
                 cases[i].set_metadata);
        if (cases[i].waits)
            assert_string_equal(hold("l-0"), reason);
        else
            assert_ready("l-0", "0:l0 1:l1 2:l2");
    }
}

static void a_leaders_workers_are_expected_from_their_template(void **state)
{
    put_lws_pod(0, 1, "");
    assert_string_equal(hold("l-0"), "1 of 3 members exist");
    put_yaml(cache, "{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, metadata: "
                    "{name: l, namespace: ns}, spec: {startupPolicy: LeaderReady, "
                    "leaderWorkerTemplate: {size: 3, workerTemplate: " ON_FABRIC "}}}");
    assert_ready("l-0", "0:l0 1:(l-0-1) 2:(l-0-2)");
    const struct member *worker = &the_gang("l-0")->members[1];
    assert_int_equal(cache_gpus(cache, &worker->demand), 8);
    assert_int_equal(worker->pod->constraints->toleration_count, 1);
}

static void a_leader_without_gpus_is_no_member(void **state)
{
    const char *subgroups = "leaderworkerset.sigs.k8s.io/subgroup-size: '2', "
                            "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: rack";
    for (int index = 0; index < 3; index++)
        put_lws_pod(index, 8, subgroups);
    assert_ready("l-0", "0:l0 1:l1 2:l2");
    assert_int_equal(the_gang("l-0")->required_level, 1);
    put_lws_pod(0, 0, subgroups);
    assert_ready("l-0", "0:l1 1:l2");
    assert_int_equal(the_gang("l-0")->required_level, 1);
}

static void put_job_set_pod(int job, int index, int attempt, const char *phase)
{
    PUT_POD(cache, .name = TEXT("p%d%d%d", attempt, job, index), MEMBER, .phase = phase,
            .metadata = TEXT(OWNER("batch/v1", "Job", "js-w-%d", "u%d"), job, job),
            .labels = TEXT("jobset.sigs.k8s.io/jobset-name: js, jobset.sigs.k8s.io/jobset-uid: u, "
                           "jobset.sigs.k8s.io/replicatedjob-name: w, "
                           "jobset.sigs.k8s.io/replicatedjob-replicas: '2', "
                           "jobset.sigs.k8s.io/restart-attempt: '%d', "
                           "jobset.sigs.k8s.io/job-index: '%d', "
                           "batch.kubernetes.io/job-completion-index: '%d'",
                           attempt, job, index));
}

static void a_job_set_joins_its_jobs(void **state)
{
    put_yaml(cache, "{apiVersion: batch/v1, kind: Job, metadata: {name: js-w-1, namespace: ns}, "
                    "spec: {parallelism: 2, completions: 2}}");
    put_job_set_pod(1, 1, 0, NULL);
    put_job_set_pod(1, 0, 0, NULL);
    assert_string_equal(hold("js-w"), "2 of 4 members exist");
    put_job_set_pod(0, 1, 0, NULL);
    put_job_set_pod(0, 0, 0, NULL);
    assert_ready("js-w", "0:p000 1:p001 2:p010 3:p011");
    put_job_set_pod(0, 1, 0, "Succeeded");
    assert_ready("js-w", "0:p000 2:p010 3:p011");
    put_job_set_pod(0, 0, 1, NULL);
    assert_int_equal(count_gangs(GANGS_ALL), 2);
}

static void an_exclusive_job_is_a_gang_that_expects_its_followers(void **state)
{
    put_job("parallelism: 2", "");
    PUT_POD(cache, .name = "j-0", .gpus = 8, .metadata = JOB_J,
            .labels = "jobset.sigs.k8s.io/jobset-name: js",
            .annotations = RDMA ", alpha.jobset.sigs.k8s.io/exclusive-topology: rack");
    assert_ready("js", "0:j-0 1:(js-1)");
    assert_int_equal(the_gang("js")->required_level, 1);
}

static void mpi_workers_may_count_from_one(void **state)
{
    put_yaml(cache,
             "{apiVersion: kubeflow.org/v2beta1, kind: MPIJob, metadata: {name: m, "
             "namespace: ns}, spec: {mpiReplicaSpecs: {Launcher: {}, Worker: {replicas: 2}}}}");
    for (int first = 0; first < 2; first++) {
        for (int i = 0; i < 2; i++)
            PUT_POD(cache, .name = i ? "a" : "b", MEMBER,
                    .labels =
                        TEXT("training.kubeflow.org/job-name: m, training.kubeflow.org/job-role: "
                             "worker, training.kubeflow.org/replica-index: '%d'",
                             first + i));
        assert_ready("m", "0:b 1:a");
    }
}

static void a_pod_group_counts_its_pods_without_gpus(void **state)
{
    const char *group = "scheduling.k8s.io/group-name: v, " RDMA;
    put_yaml(cache, "{apiVersion: scheduling.volcano.sh/v1beta1, kind: PodGroup, "
                    "metadata: {name: v, namespace: ns}, spec: {minMember: 4}}");
    const char *names[] = {"v-worker-1", "v-worker-0", "v-master-0"};
    for (int i = 0; i < 3; i++)
        PUT_POD(cache, .name = names[i], .gpus = 8, .annotations = group,
                .labels = TEXT("volcano.sh/task-index: '%d'", i == 0));
    assert_string_equal(hold("v"), "3 of 4 members exist");
    PUT_POD(cache, .name = "v-driver-0", .annotations = group);
    assert_ready("v", "0:v-master-0 1:v-worker-0 2:v-worker-1");
}

static void kueues_topology_is_a_level_or_else_a_shared_label(void **state)
{
    PUT_GANG(cache, 4, .name = "g", .gpus = 8,
             .annotations = "kueue.x-k8s.io/podset-required-topology: block, "
                            "kueue.x-k8s.io/podset-slice-required-topology: rack, "
                            "kueue.x-k8s.io/podset-slice-size: '2'");
    const struct gang *gang = the_gang("g");
    assert_int_equal(gang->required_level, 0);
    assert_string_equal(gang_rules(cache, &arena, gang), "rack: 0 0 2 2");
    PUT_GANG(cache, 2, .name = "h", .gpus = 8,
             .annotations = "kueue.x-k8s.io/podset-required-topology: example.com/row");
    assert_int_equal(the_gang("h")->required_level, -1);
    assert_string_equal(gang_rules(cache, &arena, the_gang("h")), "example.com/row: 0 0");
}

static void a_policy_adds_a_row_and_a_reload_finds_its_pods(void **state)
{
    PUT_POD(cache, .name = "x", MEMBER, .labels = "example.com/run: r, example.com/slot: '1'");
    assert_int_equal(count_gangs(GANGS_ALL), 0);
    const char *row =
        "workloads: [{name: Run, gangKey: example.com/run, rankKey: example.com/slot, "
        "ordered: true, object: {apiVersion: example.com/v1, kind: Run, resource: runs, "
        "size: spec.pool.count}}]";
    for (int reload = 0; reload < 2; reload++) {
        const struct policy *policy = test_policy(row);
        cache_set_policy(cache, policy);
        policy_release(policy);
        if (!reload)
            put_yaml(cache, "{apiVersion: example.com/v1, kind: Run, metadata: {name: r, "
                            "namespace: ns}, spec: {pool: {count: 2}}}");
        assert_ready("r", "0:(r-0) 1:x");
    }
}

static void manifests_become_the_gangs_that_their_controllers_would_make(void **state)
{
    const struct {
        const char *version, *kind, *spec, *gang, *roll;
        size_t gangs;
    } cases[] = {
        {"batch/v1", "Job", "parallelism: 2, template: " ON_FABRIC, "w", "0:w-0 1:w-1", 1},
        {"batch/v1", "CronJob", "jobTemplate: {spec: {parallelism: 2, template: " ON_FABRIC "}}",
         "w", "0:w-0 1:w-1", 1},
        {"apps/v1", "StatefulSet", "replicas: 2, ordinals: {start: 3}, template: " ON_FABRIC, "w",
         "0:w-3 1:w-4", 1},
        {"apps/v1", "Deployment",
         "replicas: 2, template: " WITH("topogate.io/gang: d, topogate.io/gang-size: '2'"), "d",
         "0:w-0 1:w-1", 1},
        {"jobset.x-k8s.io/v1alpha2", "JobSet",
         "replicatedJobs: [{name: init, template: {spec: {template: " NO_GPUS "}}}, {name: x, "
         "replicas: 2, template: {spec: {parallelism: 2, template: " ON_FABRIC "}}}]",
         "w-x", "0:w-x-0-0 1:w-x-0-1 2:w-x-1-0 3:w-x-1-1", 1},
        {"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet",
         "replicas: 2, leaderWorkerTemplate: {size: 2, workerTemplate: " ON_FABRIC "}", "w-1",
         "0:w-1-0 1:w-1-1", 2},
        {"kubeflow.org/v1", "PyTorchJob",
         "pytorchReplicaSpecs: {Worker: {replicas: 2, template: " ON_FABRIC
         "}, Master: {template: {" GPUS "}}}",
         "w", "0:w-master-0 1:w-worker-0 2:w-worker-1", 1},
        {"kubeflow.org/v1", "PyTorchJob",
         "pytorchReplicaSpecs: {Worker: {replicas: 2, template: " ON_FABRIC
         "}, Master: {template: " NO_GPUS "}}",
         "w", "0:w-worker-0 1:w-worker-1", 1},
        {"kubeflow.org/v2beta1", "MPIJob",
         "mpiReplicaSpecs: {Launcher: {template: " NO_GPUS
         "}, Worker: {replicas: 2, template: " ON_FABRIC "}}",
         "w", "0:w-worker-0 1:w-worker-1", 1},
        {"ray.io/v1", "RayCluster",
         "headGroupSpec: {template: " NO_GPUS
         "}, workerGroupSpecs: [{groupName: a, minReplicas: 2, "
         "numOfHosts: 2, template: " ON_FABRIC "}, {groupName: b, replicas: 1, template: " ON_FABRIC
         "}]",
         "w", "0:w-a-0-0 1:w-a-0-1 2:w-a-1-0 3:w-a-1-1 4:w-b-0-0", 1},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        tear_down(state);
        set_up(state);
        struct strings keys = add_manifests(
            cache, &arena, "{apiVersion: %s, kind: %s, metadata: {name: w}, spec: {%s}}",
            cases[i].version, cases[i].kind, cases[i].spec);
        assert_int_equal(keys.count, cases[i].gangs);
        assert_ready(cases[i].gang, cases[i].roll);
    }
}

static void a_manifest_never_takes_the_place_of_running_pods(void **state)
{
    PUT_POD(cache, .name = "s-0", MEMBER, .metadata = SET_S, .node = "b1-r1-n1");
    const char *set =
        "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: ns}, "
        "spec: {template: " ON_FABRIC "}}";
    assert_int_equal(add_manifests(cache, &arena, "%s\n---\n%s", set, set).count, 2);
    assert_int_equal(cache_free_gpus(cache, node_named(cache, "b1-r1-n1"), LOAD_BOUND), 0);
    assert_int_equal(count_gangs(GANGS_UNSETTLED), 2);
}

static void contradictions_get_one_message(void **state)
{
    const char *const cases[][3] = {
        {"topogate.io/gang-size: '2'", "topogate.io/gang-size: '3'",
         "its members disagree on topogate.io/gang-size: a says 2 and b says 3; give them one "
         "value"},
        {"topogate.io/required-level: rack", "topogate.io/required-level: block",
         "a says rack and b says block"},
        {"topogate.io/rank: '1'", "topogate.io/rank: '1'", "rank 1 is given twice, to a and b"},
        {"topogate.io/rank: '2'", "", "topogate.io/rank is 2 in a gang of size 2"},
        {"topogate.io/required-level: row", "",
         "\"row\", which is an unknown level; use one of block, rack, nvlink-domain, node"},
        {"topogate.io/segment-size: '3', topogate.io/segment-level: rack", "",
         "a segment size of 3 does not divide the gang's size of 2"},
        {"topogate.io/segment-size: '2'", "", "add topogate.io/segment-level"},
        {"topogate.io/segment-level: rack", "", "add topogate.io/segment-size"},
        {"topogate.io/gang-size: two", "", "\"two\"; use a whole number from 1 to 4096"},
        {"topogate.io/gang-size: '0'", "", "\"0\"; use a whole number from 1"},
        {"topogate.io/gang-size: '5000'", "topogate.io/gang-size: '5000'",
         "over the limit of 4096"},
        {"topogate.io/gang-size: '1'", "topogate.io/gang-size: '1'", "it has 2 members, but"},
        {"topogate.io/patience: soon", "", "use a duration such as 90s"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (int j = 0; j < 2; j++)
            PUT_POD(cache, .name = j ? "b" : "a", .gpus = 8, .annotations = cases[i][j],
                    .labels = "topogate.io/gang: g, topogate.io/gang-size: '2'");
        if (!strstr(hold("g"), cases[i][2]) || !the_gang("g")->invalid_key)
            fail_msg("\"%s\" lacks \"%s\"", hold("g"), cases[i][2]);
    }
}

static const cJSON *parsed(const char *text)
{
    struct documents documents;
    struct error error;
    assert_true(yaml_parse(&arena, "test", text, strlen(text), &documents, &error));
    return documents.items[0];
}

#define RULES                                                                                      \
    (&(struct membership_context){cache_policy(cache), cluster_store(cache_cluster(cache)), &arena})

static const char *validate_job(const char *template)
{
    const cJSON *job = parsed(TEXT("{apiVersion: batch/v1, kind: Job, metadata: {name: j}, "
                                   "spec: {parallelism: 6, template: %s}}",
                                   template));
    struct spec_error found =
        gang_validate_spec(RULES, "default", job, json_at(job, "spec.template"));
    return found.message ? found.key : "";
}

static void admission_knows_what_one_object_can_show(void **state)
{
    assert_string_equal(
        validate_job(WITH("topogate.io/segment-size: '3', topogate.io/segment-level: rack")), "");
    assert_string_equal(
        validate_job(WITH("topogate.io/segment-size: '4', topogate.io/segment-level: rack")),
        "topogate.io/segment-size");
    assert_string_equal(validate_job(WITH("topogate.io/rank: '0'")), "topogate.io/rank");
    assert_string_equal(validate_job(WITH("topogate.io/gang-size: '4'")), "topogate.io/gang-size");
    assert_string_equal(
        validate_job(WITH("topogate.io/gang: two-jobs, topogate.io/gang-size: '12'")), "");
    assert_string_equal(validate_job(WITH("topogate.io/gang-size: '12'")), "topogate.io/gang-size");
    assert_string_equal(validate_job(WITH("topogate.io/required-level: row")),
                        "topogate.io/required-level");
    assert_string_equal(
        validate_job(WITH("topogate.io/required-level: row, topogate.io/gang: none")), "");

    const cJSON *many =
        parsed("{apiVersion: leaderworkerset.x-k8s.io/v1, kind: LeaderWorkerSet, "
               "metadata: {name: l}, spec: {replicas: 9999, leaderWorkerTemplate: {size: 4095, "
               "workerTemplate: " WITH(
                   "topogate.io/segment-size: '2', topogate.io/segment-level: rack") "}}}");
    size_t used = arena.used;
    assert_non_null(gang_validate_spec(RULES, "default", many,
                                       json_at(many, "spec.leaderWorkerTemplate.workerTemplate"))
                        .message);
    assert_in_range(arena.used - used, 0, 4096);

    assert_true(gang_validate_is_member(
        RULES, "default",
        parsed("{metadata: {" JOB_J ", labels: {topogate.io/patience: 1s}}, " GPUS "}")));
    assert_false(
        gang_validate_is_member(RULES, "default", parsed("{metadata: {" JOB_J "}, " GPUS "}")));
    assert_false(gang_validate_is_member(RULES, "default", parsed("{" GPUS "}")));
    assert_true(gang_validate_is_member(RULES, "default", parsed(WITH("topogate.io/gang: g"))));
}

static void settled_gangs_cost_a_pass_nothing(void **state)
{
    for (int i = 0; i < 50; i++)
        PUT_GANG(cache, 2, .name = TEXT("g%d", i), .gpus = 1, .node = "b1-r1-n1");
    assert_int_equal(count_gangs(GANGS_UNSETTLED), 0);
    size_t used = arena.used;
    assert_int_equal(count_gangs(GANGS_UNSETTLED), 0);
    assert_int_equal(arena.used, used);
    assert_int_equal(count_gangs(GANGS_ALL), 50);
}

static struct gang *first_unsettled(void)
{
    return cache_gangs(cache, &arena, GANGS_UNSETTLED).items[0];
}

static void a_waiting_gang_is_built_again_only_for_its_pods_or_another_kind(void **state)
{
    put_job("parallelism: 2, completions: 2", "");
    put_indexed(0, NULL, NULL);
    struct gang *first = first_unsettled();
    first->members[0].node = node_named(cache, "b1-r1-n1");
    PUT_POD(cache, .name = "other", .gpus = 8, .node = "b1-r1-n2");
    assert_ptr_equal(first_unsettled()->roles, first->roles);
    assert_null(first_unsettled()->members[0].node);

    put_indexed(1, NULL, NULL);
    assert_int_equal(first_unsettled()->member_count, 2);
    put_job("parallelism: 3, completions: 3", "");
    assert_int_equal(first_unsettled()->size, 3);
}

static void the_epoch_moves_only_with_what_shapes_an_ideal(void **state)
{
    uint64_t epoch = cache_epoch(cache);
    PUT_POD(cache, .name = "p", .gpus = 1, .node = "b1-r1-n1");
    put_node(cache, "b1-r1-n1", 8, "block: b1, rack: r1");
    assert_int_equal(cache_epoch(cache), epoch);
    PUT_POD(cache, .name = "d", .node = "b1-r1-n1",
            .metadata = OWNER("apps/v1", "DaemonSet", "d", "d"));
    assert_int_not_equal(cache_epoch(cache), epoch);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_named_gang_waits_for_all_its_members),
        TEST(the_annotation_wins_over_the_label),
        TEST(a_job_is_a_gang_only_on_the_fabric_or_with_a_key),
        TEST(a_jobs_size_is_what_it_still_owes),
        TEST(a_later_completion_takes_the_rank_and_node_of_the_one_that_ended),
        TEST(a_replacement_without_an_index_fills_the_gap),
        TEST(a_reused_name_is_a_new_gang),
        TEST(new_members_may_raise_a_running_gangs_size),
        TEST(a_launcher_that_was_bound_unasked_does_not_anchor_the_gang),
        TEST(only_another_controllers_gate_is_foreign),
        TEST(an_ordered_stateful_set_expects_its_later_pods),
        TEST(a_new_leader_waits_only_for_workers_that_will_be_collected),
        TEST(a_leaders_workers_are_expected_from_their_template),
        TEST(a_leader_without_gpus_is_no_member),
        TEST(a_job_set_joins_its_jobs),
        TEST(an_exclusive_job_is_a_gang_that_expects_its_followers),
        TEST(mpi_workers_may_count_from_one),
        TEST(a_pod_group_counts_its_pods_without_gpus),
        TEST(kueues_topology_is_a_level_or_else_a_shared_label),
        TEST(a_policy_adds_a_row_and_a_reload_finds_its_pods),
        TEST(manifests_become_the_gangs_that_their_controllers_would_make),
        TEST(a_manifest_never_takes_the_place_of_running_pods),
        TEST(contradictions_get_one_message),
        TEST(admission_knows_what_one_object_can_show),
        TEST(settled_gangs_cost_a_pass_nothing),
        TEST(a_waiting_gang_is_built_again_only_for_its_pods_or_another_kind),
        TEST(the_epoch_moves_only_with_what_shapes_an_ideal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
