#include "cluster/fields/well_known.h"
#include "tests/sim/world/devices.h"
#include "tests/sim/world/world.h"

#define UNREACHABLE "node.kubernetes.io/unreachable"

struct record *world_add_node(struct world *world, const char *name, int gpus, const char *labels)
{
    struct record *node = world_put(
        world,
        "{apiVersion: v1, kind: Node, gpus: %d, metadata: {name: '%s', labels: {" KEY_HOSTNAME
        ": '%s', %s}}, status: {allocatable: {cpu: 128, memory: 1Ti, pods: 110, %s}}}",
        gpus, name, name, or_nothing(labels),
        world->uses_dra ? "" : TEXT(world, "nvidia.com/gpu: %d", gpus));
    if (world->uses_dra)
        devices_add(world, name, gpus);
    return node;
}

void world_add_fleet(struct world *world, struct fleet fleet)
{
    world->uses_dra = fleet.dra;
    for (int block = 1; block <= (fleet.blocks ? fleet.blocks : 1); block++)
        for (int rack = 1; rack <= fleet.racks; rack++)
            for (int node = 1; node <= fleet.nodes; node++)
                world_add_node(world, TEXT(world, "b%d-r%d-n%d", block, rack, node),
                               fleet.gpus ? fleet.gpus : 8,
                               TEXT(world, "block: b%d, rack: r%d", block, rack));
}

void world_set_health(struct world *world, const char *node, const char *health)
{
    TELL(world, "%s is %s", node, health ? health : "sound");
    struct record *record = world_node(world, node);
    api_update(world, record,
               api_with(world, record->json, WORDS("metadata", "labels", KEY_HEALTH), health));
}

void world_plan_maintenance(struct world *world, const char *node, int64_t after, int64_t lasts)
{
    world_patch(world, world_node(world, node),
                "metadata: {annotations: {" KEY_MAINTENANCE ": '%s/%s'}}",
                world_stamp(world, after), world_stamp(world, after + lasts));
}

void world_set_reachable(struct world *world, const char *node, bool reachable)
{
    TELL(world, "%s is %s", node, reachable ? "reachable" : "unreachable");
    struct record *record = world_node(world, node);
    struct json_list taints = json_list_new(&world->arena);
    JSON_EACH (taint, json_at(record->json, "spec.taints"))
        if (!text_equal(json_string_at(taint, "key"), UNREACHABLE))
            json_list_add(&taints, taint);
    if (!reachable)
        json_list_add(&taints, api_parse(world, "{key: " UNREACHABLE ", effect: NoSchedule}"));
    const cJSON *json =
        json_with(&world->arena, record->json, WORDS("spec", "taints"), taints.json);
    api_update(world, record,
               json_with(&world->arena, json, WORDS("status", "conditions"),
                         api_parse(world, reachable ? "[{type: Ready, status: 'True'}]"
                                                    : "[{type: Ready, status: Unknown}]")));
}

int node_gpus(const struct record *node)
{
    const cJSON *gpus = json_get(node->json, "gpus");
    gpus = gpus ? gpus : json_get(json_at(node->json, "status.allocatable"), "nvidia.com/gpu");
    return gpus ? (int)gpus->valuedouble : 0;
}

const char *node_label(const struct record *node, const char *key)
{
    return labels_get(&node_of(node)->labels, key);
}

bool node_is_reachable(const struct record *node)
{
    return !text_equal(labels_get(&node_of(node)->conditions, "Ready"), "Unknown");
}
