#include "tests/sim/world/manifests.h"

#include "cluster/fields/well_known.h"
#include "tests/sim/world/devices.h"
#include "tests/sim/world/world.h"

#include <sys/param.h>

#define IF(condition, ...) ((condition) ? TEXT(world, __VA_ARGS__) : "")
#define KUBEFLOW "training.kubeflow.org/"
#define SET "jobset.sigs.k8s.io/"
#define LWS "leaderworkerset.sigs.k8s.io/"

static const struct {
    const struct kind *kind;
    const char *rank_label;
} forms[] = {
    [JOB] = {&job_kind, "batch.kubernetes.io/job-completion-index"},
    [BARE_PODS] = {NULL, KEY_RANK},
    [REPLICA_SET] = {&replica_set_kind, NULL},
    [STATEFUL_SET] = {&stateful_set_kind, "apps.kubernetes.io/pod-index"},
    [PYTORCH_JOB] = {&pytorch_job_kind, KUBEFLOW "replica-index"},
    [MPI_JOB] = {&mpi_job_kind, KUBEFLOW "replica-index"},
    [JOB_SET] = {&job_set_kind, "batch.kubernetes.io/job-completion-index"},
    [LEADER_WORKER_SET] = {&leader_worker_set_kind, KEY_LWS_WORKER_INDEX},
    [POD_GANG] = {&pod_gang_kind, "grove.io/podclique-pod-index"},
};

int manifests_gpus(const struct sim_workload *workload, int rank)
{
    const struct workload_spec *spec = &workload->spec;
    return MAX(!rank && spec->master_gpus ? spec->master_gpus : spec->gpus, 0);
}

static const char *operators_labels(struct world *world, const struct workload_spec *spec, int rank)
{
    if (spec->kind == POD_GANG)
        return TEXT(world, "grove.io/podgang: %s, grove.io/podclique: %s, %s", spec->name,
                    spec->name,
                    IF(spec->base_gang && !text_equal(spec->base_gang, spec->name),
                       "grove.io/base-podgang: %s,", spec->base_gang));
    bool is_mpi = spec->kind == MPI_JOB;
    return IF(spec_is_kubeflows(spec), KUBEFLOW "job-name: %s, " KUBEFLOW "%s: %s,", spec->name,
              is_mpi ? "job-role" : "replica-type",
              rank     ? "worker"
              : is_mpi ? "launcher"
                       : "master");
}

static const char *pod_labels(struct world *world, const struct workload_spec *spec, int rank)
{
    bool named = !spec->lone && !spec->native && spec->kind < PYTORCH_JOB;
    bool sized = named && (spec->kind == BARE_PODS || spec->kind == REPLICA_SET);
    return TEXT(world, "app: %s, %s%s%s%s%s%s%s%s%s%s%s", spec->name,
                IF(spec->is_kueues, KEY_KUEUE_QUEUE ": main,"),
                IF(named || spec->names_gang, KEY_GANG ": %s,", spec->name),
                IF(sized, KEY_GANG_SIZE ": '%d',", spec->size), operators_labels(world, spec, rank),
                IF(spec->min_size, KEY_GANG_MIN_SIZE ": '%d',", spec->min_size),
                IF(spec->required_level, "%s: %s,",
                   spec->kind >= PYTORCH_JOB ? KEY_GANG_REQUIRED_LEVEL : KEY_REQUIRED_LEVEL,
                   spec->required_level),
                IF(spec->segment_size, KEY_SEGMENT_SIZE ": '%d', " KEY_SEGMENT_LEVEL ": rack,",
                   spec->segment_size),
                IF(spec->run_time, KEY_RUN_TIME ": %s,", duration_format(spec->run_time).text),
                IF(spec->in_slice, KEY_DISAGGREGATED_SLICE ": '0', " KEY_DISAGGREGATED_ROLE ": %s,",
                   spec->name),
                IF(spec->movable, KEY_MOVABLE ": 'true',"), or_nothing(spec->labels));
}

static const char *pod_rules(struct world *world, const struct workload_spec *spec)
{
    return TEXT(
        world, "%s%s%s%s%s%s%s%s%s%s", IF(spec->pool, "nodeSelector: {pool: %s},", spec->pool),
        IF(spec->tolerates, "tolerations: [{key: pool, operator: Exists}],"),
        IF(spec->volume_rack, "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}],"),
        IF(spec->never_preempts, "preemptionPolicy: Never,"),
        IF(spec->native, "schedulingGroup: {podGroupName: %s},", spec->name),
        IF(spec->grace, "terminationGracePeriodSeconds: %d,", (int)(spec->grace / SECOND)),
        IF(spec->avoids,
           "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"
           "topologyKey: " KEY_HOSTNAME ", labelSelector: {matchLabels: {app: %s}}}]}},",
           spec->avoids),
        IF(spec->in_slice,
           "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{"
           "topologyKey: rack, labelSelector: {matchLabels: {" KEY_DISAGGREGATED_SLICE
           ": '0'}}}]}},"),
        IF(spec->spreads,
           "topologySpreadConstraints: [{maxSkew: 1, topologyKey: rack, whenUnsatisfiable: "
           "DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}],",
           spec->name),
        or_nothing(spec->pod_spec));
}

static const cJSON *template_of(struct world *world, const struct sim_workload *workload, int rank)
{
    const struct workload_spec *spec = &workload->spec;
    int gpus = manifests_gpus(workload, rank);
    const char *limits = TEXT(world, "%s%s", IF(spec->cpus, "cpu: %d,", spec->cpus),
                              IF(gpus && !world->uses_dra, "nvidia.com/gpu: %d", gpus));
    return api_parse(
        world,
        TEXT(world,
             "{metadata: {%slabels: {%s}}, spec: {priority: %d, containers: [{%s%s}], %s%s}}",
             IF(spec->namespace, "namespace: %s, ", spec->namespace), pod_labels(world, spec, rank),
             spec->priority, IF(spec->host_port, "ports: [{hostPort: %d}],", spec->host_port),
             IF(*limits, "resources: {limits: {%s}}", limits),
             gpus && world->uses_dra ? devices_template(world, workload, gpus) : "",
             pod_rules(world, spec)));
}

static const char *failure_policy(struct world *world, int rules)
{
    return IF(rules, ", podFailurePolicy: {rules: [%s%s]}",
              IF(rules & IGNORES_DISRUPTIONS,
                 "{action: Ignore, onPodConditions: [{type: DisruptionTarget}]},"),
              IF(rules & FAILS_ON_ANY_EXIT,
                 "{action: FailJob, onExitCodes: {operator: NotIn, values: [0]}}"));
}

static const char *own_spec(struct world *world, const struct workload_spec *spec)
{
    if (spec->kind == JOB)
        return TEXT(
            world, "parallelism: %d, completions: %d, completionMode: Indexed, backoffLimit: %d%s",
            spec->size, spec->completions, spec->fails_after ? spec->fails_after - 1 : INT32_MAX,
            failure_policy(world, spec->failure_rules));
    if (spec->kind == PYTORCH_JOB)
        return TEXT(world, "pytorchReplicaSpecs: {Master: {replicas: 1}, Worker: {replicas: %d}}",
                    spec->size - 1);
    if (spec->kind == MPI_JOB)
        return TEXT(world,
                    "launcherCreationPolicy: WaitForWorkersReady, mpiReplicaSpecs: {Launcher: "
                    "{replicas: 1}, Worker: {replicas: %d}}",
                    spec->size - 1);
    if (spec->kind == POD_GANG)
        return TEXT(world, "podgroups: [{name: %s, minReplicas: %d}], %s", spec->name, spec->size,
                    IF(text_equal(spec->base_gang, spec->name),
                       "topologyConstraint: {packConstraint: {required: rack}}"));
    if (spec->kind == LEADER_WORKER_SET)
        return TEXT(world, "startupPolicy: %s, leaderWorkerTemplate: {size: %d}",
                    spec->ordered ? "LeaderReady" : "LeaderCreated", spec->size);
    return spec->kind == JOB_SET ? "" : TEXT(world, "replicas: %d", spec->size);
}

/* Rank 0 is one replicated job, and the others are another. */
static const cJSON *replicated_jobs(struct world *world, const struct sim_workload *workload)
{
    const struct workload_spec *spec = &workload->spec;
    struct json_list jobs = json_list_new(&world->arena);
    for (int i = 0; i < 2; i++) {
        const cJSON *job = api_parse(
            world,
            TEXT(world, "{name: %s, %s template: {spec: {parallelism: %d}}}", i ? "rest" : "first",
                 IF(i && spec->ordered, "dependsOn: [{name: first, status: Ready}],"),
                 i ? spec->size - 1 : 1));
        json_list_add(&jobs, json_with(&world->arena, job, WORDS("template", "spec", "template"),
                                       workload->templates[i]));
    }
    return jobs.json;
}

static const cJSON *with_templates(struct world *world, const struct sim_workload *workload,
                                   const cJSON *json)
{
    enum controller kind = workload->spec.kind;
    if (kind == JOB_SET)
        return json_with(&world->arena, json, WORDS("spec", "replicatedJobs"),
                         replicated_jobs(world, workload));
    for (int i = 0; i < 2 && kind != POD_GANG; i++)
        json = json_with(
            &world->arena, json,
            kind == MPI_JOB
                ? WORDS("spec", "mpiReplicaSpecs", i ? "Worker" : "Launcher", "template")
            : kind == PYTORCH_JOB
                ? WORDS("spec", "pytorchReplicaSpecs", i ? "Worker" : "Master", "template")
            : kind == LEADER_WORKER_SET ? WORDS("spec", "leaderWorkerTemplate", "workerTemplate")
                                        : WORDS("spec", "template"),
            workload->templates[i]);
    return json;
}

/* What the operator and its webhook add. A group's pods belong to its StatefulSets. */
static const cJSON *with_operators_metadata(struct world *world,
                                            const struct sim_workload *workload, const cJSON *pod,
                                            int rank)
{
    const struct workload_spec *spec = &workload->spec;
    const char *uid = workload->record->object->uid;
    const char *metadata =
        spec->kind == JOB_SET
            ? TEXT(world,
                   "labels: {" SET "jobset-name: %s, " SET "jobset-uid: '%s', " SET
                   "restart-attempt: '%d', " SET "replicatedjob-name: %s, " SET "job-index: '0'}",
                   spec->name, uid, workload->restarts, rank ? "rest" : "first")
            : TEXT(world,
                   "labels: {" LWS "name: %s, " LWS "group-key: key-%s, " LWS
                   "template-revision-hash: r%d}, annotations: {" KEY_LWS_SIZE ": '%d'}, "
                   "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: %s, uid: "
                   "%s-%d, controller: true}]",
                   spec->name, spec->name, workload->revision, spec->size, spec->name, uid,
                   rank > 0);
    return json_merge(&world->arena, pod,
                      api_parse(world, TEXT(world, "{metadata: {%s}}", metadata)));
}

/* Each of a Deployment's templates has a ReplicaSet of its own. */
static const cJSON *with_revision(struct world *world, const struct sim_workload *workload,
                                  const cJSON *pod)
{
    const char *name = TEXT(world, "%s-r%d", workload->spec.name, workload->revision);
    return json_merge(
        &world->arena, api_with(world, pod, WORDS("metadata", "ownerReferences"), NULL),
        api_parse(world, TEXT(world,
                              "{metadata: {labels: {pod-template-hash: r%d}, ownerReferences: [{"
                              "apiVersion: apps/v1, kind: ReplicaSet, name: %s, uid: %s, "
                              "controller: true}]}}",
                              workload->revision, name, name)));
}

static void put_volume(struct world *world, const struct workload_spec *spec)
{
    const char *namespace = spec->namespace ? spec->namespace : "ns";
    world_put(
        world,
        "{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {nodeAffinity: "
        "{required: {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, "
        "values: [%s]}]}]}}}}\n---\n"
        "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: %s}, "
        "spec: {volumeName: %s}, status: {phase: Bound}}",
        namespace, spec->volume_rack, namespace, namespace);
}

void manifests_create(struct world *world, struct sim_workload *workload)
{
    struct arena *arena = &world->arena;
    const struct workload_spec *spec = &workload->spec;
    const cJSON **templates = workload->templates;
    templates[0] = template_of(world, workload, 0);
    templates[1] = spec_is_kubeflows(spec) ? template_of(world, workload, 1) : templates[0];
    if (spec->volume_rack)
        put_volume(world, spec);
    const struct kind *kind = forms[spec->kind].kind;
    if (!kind)
        return;
    if (spec->native)
        world_put(world,
                  "{apiVersion: scheduling.k8s.io/v1alpha2, kind: PodGroup, metadata: {name: %s, "
                  "%s}, spec: {schedulingPolicy: {gang: {minCount: %d}}, %s}}",
                  spec->name, IF(spec->namespace, "namespace: %s", spec->namespace), spec->size,
                  IF(spec->native_rack, "schedulingConstraints: {topology: [{key: rack}]}"));

    const cJSON *json =
        api_parse(world, TEXT(world, "{metadata: {name: %s, generation: 1, %s%s}, spec: {%s}}",
                              spec->name, IF(spec->namespace, "namespace: %s, ", spec->namespace),
                              or_nothing(spec->metadata), own_spec(world, spec)));
    workload->record = api_create(world, kind, with_templates(world, workload, json));
    const cJSON *owners = api_parse(
        world, TEXT(world, "[{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
                    spec->kind == POD_GANG ? "grove.io/v1alpha1" : kind->api_version,
                    spec->kind == POD_GANG ? "PodClique" : kind->name, spec->name,
                    workload->record->object->uid));
    for (int i = 0; i < 2 && spec->kind != LEADER_WORKER_SET; i++)
        templates[i] = json_with(arena, templates[i], WORDS("metadata", "ownerReferences"), owners);
}

const cJSON *manifests_pod(struct world *world, const struct sim_workload *workload, int rank)
{
    const struct workload_spec *spec = &workload->spec;
    int made = workload->slots[rank].made;
    bool renames = made && (spec->kind == JOB || spec->kind == JOB_SET ||
                            spec->kind == REPLICA_SET || spec->kind == POD_GANG);
    const cJSON *pod =
        api_with(world, workload->templates[rank > 0], WORDS("metadata", "name"),
                 TEXT(world, "%s-%d%s", spec->name, rank, IF(renames, ".%d", made + 1)));
    if (spec->kind == JOB_SET || spec->kind == LEADER_WORKER_SET)
        pod = with_operators_metadata(world, workload, pod, rank);
    if (spec->kind == REPLICA_SET && !spec->lone)
        pod = with_revision(world, workload, pod);
    bool has_roles = spec_is_kubeflows(spec) || spec->kind == JOB_SET;
    const char *label = forms[spec->kind].rank_label;
    if (!label || (spec->lone && spec->kind == BARE_PODS))
        return pod;
    return api_with(world, pod, WORDS("metadata", "labels", label),
                    TEXT(world, "%d", has_roles && rank ? rank - 1 : rank));
}
