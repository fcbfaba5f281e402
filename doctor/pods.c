/* The chart's pods run, and the replicas have loaded the policy that is installed. */
#include "base/clock.h"
#include "doctor/doctor.h"
#include "init/nodes.h"

/* A container that crashes in a loop also runs, for moments. */
#define SETTLED_AFTER (30 * SECOND)

static const char *const starting[] = {"ContainerCreating", "PodInitializing", NULL};

static int number_at(const cJSON *json, const char *path)
{
    const cJSON *value = json_at(json, path);
    return cJSON_IsNumber(value) ? value->valueint : 0;
}

static struct reply pods_of(struct doctor *doctor, const char *name)
{
    const char *query =
        arena_printf(doctor->arena, "pods?labelSelector=app.kubernetes.io/name%%3D%s", name);
    return doctor_call(doctor, "GET", doctor_path(doctor, IN_CORE, query), NULL);
}

static bool is_running(const cJSON *pod)
{
    return text_equal(json_string_at(pod, "status.phase"), "Running") &&
           !json_at(pod, "metadata.deletionTimestamp");
}

/* Why the container does not stay up, or NULL. */
static const char *container_fault(const cJSON *container)
{
    const char *waiting = json_string_at(container, "state.waiting.reason");
    if (waiting)
        return words_contain(starting, waiting) ? NULL : waiting;
    const cJSON *end = json_at(container, "state.terminated");
    const char *started = json_string_at(container, "state.running.startedAt");
    int64_t since = 0;
    if (started && time_parse(started, &since) && clock_now() - since < SETTLED_AFTER)
        end = json_at(container, "lastState.terminated");
    return end ? json_string_at(end, "reason") ?: "Error" : NULL;
}

static const char *pod_faults(struct doctor *doctor, const cJSON *pods)
{
    struct strings faults = {0};
    JSON_EACH (pod, json_get(pods, "items")) {
        if (json_at(pod, "metadata.deletionTimestamp") ||
            text_equal(json_string_at(pod, "status.phase"), "Failed"))
            continue;
        JSON_EACH (container, json_at(pod, "status.containerStatuses")) {
            const char *fault = container_fault(container);
            if (fault)
                *ARENA_PUSH(doctor->arena, faults.items, faults.count) = arena_printf(
                    doctor->arena, "%s (%s)", json_string_at(pod, "metadata.name"), fault);
        }
    }
    return faults.count ? strings_sample(doctor->arena, &faults) : NULL;
}

struct rollout {
    const char *summary; /* NULL if there is no such workload */
    const char *faults;
    const char *problem;
    bool done;
};

/* A large cluster always has a node down, so the agents need only not fail, and one must run. */
static struct rollout look_at(struct doctor *doctor, const char *name, bool agents)
{
    struct arena *arena = doctor->arena;
    const char *rest = arena_printf(arena, "%s/%s", agents ? "daemonsets" : "deployments", name);
    struct reply reply =
        doctor_call(doctor, "GET", doctor_path(doctor, "/apis/apps/v1", rest), NULL);
    struct reply pods = reply.json ? pods_of(doctor, name) : reply;
    if (!pods.json)
        return (struct rollout){.problem = pods.absent ? NULL : pods.problem, .done = true};
    const cJSON *json = reply.json;
    int wanted = number_at(json, agents ? "status.desiredNumberScheduled" : "spec.replicas");
    int ready = number_at(json, agents ? "status.numberReady" : "status.readyReplicas");
    bool current = agents || (number_at(json, "status.observedGeneration") >=
                                  number_at(json, "metadata.generation") &&
                              number_at(json, "status.updatedReplicas") == wanted &&
                              number_at(json, "status.replicas") == wanted);
    return (struct rollout){.summary =
                                arena_printf(arena, "%s has %d of %d ready%s", name, ready, wanted,
                                             current ? "" : " and is not rolled out"),
                            .faults = pod_faults(doctor, pods.json),
                            .done = current && ready > 0 && (agents || ready == wanted)};
}

void doctor_check_pods(struct doctor *doctor)
{
    static const struct {
        const char *name;
        bool agents;
    } parts[] = {{"topogate", false}, {"topogate-scheduler", false}, {"topogate-node", true}};
    int64_t deadline = clock_monotonic() + doctor->start_timeout;
    struct strings seen = {0};
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct rollout rollout;
        do
            rollout = look_at(doctor, parts[i].name, parts[i].agents);
        while (!rollout.done && !rollout.faults && doctor_pause(deadline));
        if (rollout.problem) {
            doctor_cannot_tell(doctor, rollout.problem);
            return;
        }
        if (rollout.faults || !rollout.done) {
            doctor_fail(doctor,
                        arena_printf(doctor->arena,
                                     "read `kubectl -n %s describe all` and `kubectl -n %s logs "
                                     "--previous -l app.kubernetes.io/name=%s`",
                                     doctor->namespace, doctor->namespace, parts[i].name),
                        "%s%s%s", rollout.summary, rollout.faults ? ", and these fail: " : "",
                        rollout.faults ?: "");
            return;
        }
        if (rollout.summary)
            *ARENA_PUSH(doctor->arena, seen.items, seen.count) = rollout.summary;
    }
    doctor_pass(doctor, "%s",
                seen.count ? strings_join(doctor->arena, &seen, ", ")
                           : "the chart's Deployments are not in this namespace");
}

struct loaded {
    size_t asked;
    struct strings behind;
    const char *problem;
};

/* Through the API server, since the Service would pick one replica. */
static struct loaded ask_replicas(struct doctor *doctor)
{
    struct reply pods = pods_of(doctor, "topogate");
    struct loaded loaded = {.problem = pods.problem};
    JSON_EACH (pod, json_get(pods.json, "items")) {
        const char *name = json_string_at(pod, "metadata.name");
        if (!name || !is_running(pod))
            continue;
        const char *proxy = arena_printf(doctor->arena, "pods/https:%s:8443/proxy/policy-digest",
                                         kube_escape(doctor->arena, name));
        struct reply reply = doctor_call(doctor, "GET", doctor_path(doctor, IN_CORE, proxy), NULL);
        loaded.asked++;
        if (reply.problem)
            loaded.problem = arena_printf(doctor->arena, "%s: %s", name, reply.problem);
        else if (!text_equal(json_string_at(reply.json, "digest"), doctor->policy_digest))
            *ARENA_PUSH(doctor->arena, loaded.behind.items, loaded.behind.count) = name;
    }
    return loaded;
}

void doctor_check_replicas(struct doctor *doctor)
{
    if (!doctor->policy_digest) {
        doctor_pass(doctor, "they were not asked, as the policy is not the chart's ConfigMap");
        return;
    }
    /* The kubelet takes a minute or more to bring a changed ConfigMap to a pod. */
    int64_t deadline = clock_monotonic() + doctor->start_timeout;
    struct loaded loaded;
    do
        loaded = ask_replicas(doctor);
    while (loaded.behind.count && doctor_pause(deadline));
    if (loaded.behind.count)
        doctor_fail(doctor, "look for \"load failed\" in their logs, or restart them",
                    "%zu of %zu have loaded another policy than the ConfigMap's: %s",
                    loaded.behind.count, loaded.asked,
                    strings_sample(doctor->arena, &loaded.behind));
    else if (loaded.problem)
        doctor_fail(doctor,
                    "run doctor with the right to get pods/proxy, and let the API server reach the "
                    "pods' port 8443",
                    "cannot tell what a replica has loaded: %s", loaded.problem);
    else if (!loaded.asked)
        doctor_fail(doctor, "mend the pods first", "no replica runs");
    else
        doctor_pass(doctor, "%zu of %zu have loaded the ConfigMap's policy", loaded.asked,
                    loaded.asked);
}
