#include "tests/sim/world/fit.h"

#include "tests/sim/world/devices.h"
#include "tests/sim/world/world.h"

#include <sys/param.h>

struct occupancy occupancy_now(struct world *world, struct arena *arena)
{
    struct occupancy occupancy = {.arena = arena, .with_lingering_claims = true};
    EACH_POD (pod, world)
        if (pod_takes_room(pod))
            occupancy_add(&occupancy, pod, pod->node);
    return occupancy;
}

void occupancy_add(struct occupancy *occupancy, const struct sim_pod *pod,
                   const struct record *node)
{
    *ARENA_PUSH(occupancy->arena, occupancy->items, occupancy->count) = (struct tenant){pod, node};
}

void occupancy_remove(struct occupancy *occupancy, const struct sim_pod *pod)
{
    for (size_t i = occupancy->count; i--;)
        if (occupancy->items[i].pod == pod)
            occupancy->items[i] = occupancy->items[--occupancy->count];
}

int occupancy_gpus(const struct occupancy *occupancy, const struct record *node)
{
    int gpus = 0;
    for (size_t i = 0; i < occupancy->count; i++)
        gpus += occupancy->items[i].node == node ? occupancy->items[i].pod->gpus : 0;
    return gpus;
}

static bool lacks_cpus(const struct occupancy *occupancy, const struct sim_pod *pod,
                       const struct record *node)
{
    int cpus = pod->cpus;
    for (size_t i = 0; i < occupancy->count; i++)
        cpus += occupancy->items[i].node == node ? occupancy->items[i].pod->cpus : 0;
    return cpus > json_at(node->json, "status.allocatable.cpu")->valuedouble;
}

static bool has_all(const struct labels *labels, const cJSON *wanted)
{
    JSON_EACH (label, wanted)
        if (!text_equal(labels_get(labels, label->string), label->valuestring))
            return false;
    return true;
}

static bool tolerates(const struct sim_pod *pod, const cJSON *taint)
{
    JSON_EACH (toleration, json_at(pod->record.json, "spec.tolerations"))
        if (text_equal(json_string_at(toleration, "key"), json_string_at(taint, "key")))
            return true;
    return text_equal(json_string_at(taint, "effect"), "PreferNoSchedule");
}

/* Whether the term selects that pod, and the two nodes are in one of its domains. */
static bool term_meets(const cJSON *term, const struct record *node, const struct tenant *other)
{
    if (!term || other->node->gone)
        return false;
    const char *key = json_string_at(term, "topologyKey");
    return node_label(node, key) &&
           text_equal(node_label(node, key), node_label(other->node, key)) &&
           has_all(&pod_of(other->pod)->labels, json_at(term, "labelSelector.matchLabels"));
}

static int pods_in_domain(const struct occupancy *occupancy, const cJSON *term,
                          const struct record *node)
{
    int count = 0;
    for (const struct tenant *at = occupancy->items; at < occupancy->items + occupancy->count; at++)
        count += !at->pod->record.object->deleting && term_meets(term, node, at);
    return count;
}

static bool is_skewed(struct world *world, const struct occupancy *occupancy, const cJSON *term,
                      const struct record *node)
{
    const char *key = json_string_at(term, "topologyKey");
    int here = pods_in_domain(occupancy, term, node);
    int least = here;
    EACH_NODE (other, world)
        if (node_label(other, key))
            least = MIN(least, pods_in_domain(occupancy, term, other));
    return !node_label(node, key) || here + 1 - least > (int)json_get(term, "maxSkew")->valuedouble;
}

/* The first of the pods that select each other may go anywhere. */
static bool meets_affinity(const struct occupancy *occupancy, const struct sim_pod *pod,
                           const struct record *node)
{
    bool any = false;
    for (const struct tenant *at = occupancy->items; at < occupancy->items + occupancy->count;
         at++) {
        if (term_meets(pod->affinity, node, at))
            return true;
        any |= term_meets(pod->affinity, at->node, at);
    }
    return !any && term_meets(pod->affinity, node, &(struct tenant){pod, node});
}

static bool breaks_an_unknown_rule(const struct occupancy *occupancy, const struct sim_pod *pod,
                                   const struct record *node)
{
    enum unknown_rule rule = pod->workload ? pod->workload->spec.unknown_rule : NO_UNKNOWN_RULE;
    for (size_t i = 0; rule == ONE_A_NODE && i < occupancy->count; i++)
        if (occupancy->items[i].node == node && occupancy->items[i].pod->workload == pod->workload)
            return true;
    return (rule == NOT_IN_RACK_1 && text_equal(node_label(node, "rack"), "r1")) ||
           (rule == NOT_RANK_1 && pod->rank == 1);
}

const char *misfit(struct world *world, const struct occupancy *occupancy,
                   const struct sim_pod *pod, const struct record *node)
{
    int lingering = occupancy->with_lingering_claims ? devices_lingering(world, node) : 0;
    if (pod->gpus && occupancy_gpus(occupancy, node) + lingering + pod->gpus > node_gpus(node))
        return "Insufficient nvidia.com/gpu";
    if (pod->cpus && lacks_cpus(occupancy, pod, node))
        return "Insufficient cpu";
    if (node_of(node)->cordoned)
        return "node(s) were unschedulable";
    JSON_EACH (taint, json_at(node->json, "spec.taints"))
        if (!tolerates(pod, taint))
            return "node(s) had untolerated taint";
    if (!has_all(&node_of(node)->labels, json_at(pod->record.json, "spec.nodeSelector")))
        return "node(s) didn't match Pod's node affinity/selector";
    const char *volume_rack = pod->workload ? pod->workload->spec.volume_rack : NULL;
    if (volume_rack && !text_equal(node_label(node, "rack"), volume_rack))
        return "node(s) didn't match PersistentVolume's node affinity";
    for (const struct tenant *at = occupancy->items; at < occupancy->items + occupancy->count;
         at++) {
        if (pod->host_port && at->node == node && at->pod->host_port == pod->host_port)
            return "node(s) didn't have free ports for the requested pod ports";
        if (term_meets(pod->anti_affinity, node, at) ||
            (!at->node->gone &&
             term_meets(at->pod->anti_affinity, at->node, &(struct tenant){pod, node})))
            return "node(s) didn't match pod anti-affinity rules";
    }
    if (pod->affinity && !meets_affinity(occupancy, pod, node))
        return "node(s) didn't match pod affinity rules";
    if (pod->spread && is_skewed(world, occupancy, pod->spread, node))
        return "node(s) didn't match pod topology spread constraints";
    if (breaks_an_unknown_rule(occupancy, pod, node) ||
        (world->scheduler.accepts && !world->scheduler.accepts(pod, node)))
        return "node(s) were refused by a plugin";
    return NULL;
}
