#include "tests/sim/world/world.h"

#define USUAL_GRACE (30 * SECOND)
#define ORPHANS_COLLECTED_AFTER (40 * SECOND)

bool pod_takes_room(const struct sim_pod *pod)
{
    return pod->node && !pod->record.gone && !pod_of(pod)->finished;
}

const cJSON *kubelet_started(struct world *world, const cJSON *pod, const char *node)
{
    const char *now = world_stamp(world, 0);
    pod = api_with(world, pod, WORDS("spec", "nodeName"), node);
    pod = api_with(world, pod, WORDS("status", "phase"), "Running");
    pod = api_with(world, pod, WORDS("status", "startTime"), now);
    return scheduler_with_condition(world, pod, "True", "lastTransitionTime", now, NULL);
}

void world_bind(struct world *world, struct sim_pod *pod, const char *node)
{
    TELL(world, "%s is bound to %s", pod->record.name, node);
    api_update(world, &pod->record, kubelet_started(world, pod->record.json, node));
}

void world_delete_pod(struct world *world, struct sim_pod *pod)
{
    if (pod->record.gone || pod->record.object->deleting)
        return;
    if (!pod_is_running(pod_of(pod))) {
        world_remove(world, &pod->record);
        return;
    }
    TELL(world, "%s terminates", pod->record.name);
    const struct workload_spec *spec = pod->workload ? &pod->workload->spec : NULL;
    pod->vanishes_at = world->now + (spec && spec->stops_in ? spec->stops_in : SECOND);
    api_update(world, &pod->record,
               api_with(world, pod->record.json, WORDS("metadata", "deletionTimestamp"),
                        world_stamp(world, spec && spec->grace ? spec->grace : USUAL_GRACE)));
}

void kubelet_notice(struct world *world, struct sim_pod *pod)
{
    const char *node = pod_of(pod)->node_name;
    if (node && !(pod->node && text_equal(pod->node->name, node)))
        pod->node = world_find(world, &node_kind, node);
}

static void run(struct world *world, struct sim_pod *pod)
{
    if (!pod->ends_at)
        pod->ends_at = pod->workload && pod->workload->spec.runs_for
                           ? world->now + pod->workload->spec.runs_for
                           : NEVER;
    if (!world_await(world, pod->ends_at) || !node_is_reachable(pod->node))
        return;
    TELL(world, "%s succeeds", pod->record.name);
    api_update(world, &pod->record,
               api_with(world, pod->record.json, WORDS("status", "phase"), "Succeeded"));
}

void kubelets_act(struct world *world)
{
    EACH_POD (pod, world) {
        if (!pod->node || !pod_of(pod)->node_name)
            continue;
        if (pod->node->gone) {
            pod->vanishes_at =
                pod->vanishes_at ? pod->vanishes_at : world->now + ORPHANS_COLLECTED_AFTER;
            if (world_await(world, pod->vanishes_at))
                world_remove(world, &pod->record);
        } else if (pod_is_running(pod_of(pod))) {
            run(world, pod);
        } else if (pod->vanishes_at && !pod->hangs && world_await(world, pod->vanishes_at) &&
                   node_is_reachable(pod->node)) {
            world_remove(world, &pod->record);
        }
    }
}
