#include "tests/sim/invariants/knowledge.h"

#include "cluster/objects/devices.h"

#include <stdlib.h>
#include <sys/param.h>

static struct record *api_record_of(const struct world *world, const struct object *object)
{
    return world->api.changes[strtoul(object->resource_version, NULL, 10) - 1].record;
}

struct sim_pod *sim_pod_of(const struct world *world, const struct pod *pod)
{
    return (struct sim_pod *)api_record_of(world, &pod->object);
}

const struct pod *known_pod(const struct planner_cache *cache, const char *uid)
{
    EACH_KNOWN_POD (pod, cache)
        if (text_equal(pod->object.uid, uid))
            return pod;
    return NULL;
}

const struct node *known_node(const struct planner_cache *cache, const char *name)
{
    return (const struct node *)store_get(cluster_store(cache_cluster(cache)), &node_kind, "",
                                          name);
}

bool key_owns(const char *key, const struct sim_pod *pod)
{
    return key_names(key, pod->workload->spec.lone ? pod->record.name : pod->workload->spec.name);
}

bool pod_waits(const struct sim_pod *pod)
{
    return pod_is_active(pod) && !pod->node;
}

const struct sim_pod *first_waiting(const struct sim_workload *workload)
{
    for (int rank = 0; rank < workload->slot_count; rank++)
        if (pod_waits(workload->slots[rank].pod))
            return workload->slots[rank].pod;
    return NULL;
}

const struct sim_workload *other_of_replica(const struct world *world,
                                            const struct sim_workload *own)
{
    for (size_t i = 0; own->spec.base_gang && i < world->workload_count; i++)
        if (world->workloads[i] != own &&
            text_equal(world->workloads[i]->spec.base_gang, own->spec.base_gang))
            return world->workloads[i];
    return NULL;
}

struct sim_pod *waiting_pod(struct world *world, const char *key)
{
    EACH_POD (pod, world)
        if (pod_waits(pod) && key_owns(key, pod))
            return pod;
    return NULL;
}

static int gpus_of(const struct assignment *assignment)
{
    int64_t gpus = 0;
    for (size_t i = 0; i < assignment->demand.count; i++)
        if (words_contain(WORDS("nvidia.com/gpu", DEVICE_CLASS_PREFIX "gpu.nvidia.com"),
                          assignment->demand.items[i].name))
            gpus += assignment->demand.items[i].amount;
    return (int)gpus;
}

static void add_plan(struct node_load *load, const struct planner_cache *cache,
                     const struct plan *plan, const char *node, const struct sim_pod *asker)
{
    for (size_t i = 0; i < plan->assignment_count; i++) {
        const struct assignment *assignment = &plan->assignments[i];
        if (!text_equal(assignment->node, node))
            continue;
        const struct pod *pod = assignment->pod ? known_pod(cache, assignment->pod) : NULL;
        if (pod && !pod->node_name)
            load->planned += gpus_of(assignment);
        else if (!assignment->pod && plan->priority >= pod_of(asker)->priority &&
                 !key_owns(plan->gang, asker))
            load->held += gpus_of(assignment);
    }
}

bool is_moved_by(const struct stop_order *order, const struct sim_pod *pod)
{
    return key_owns(order->room.gang, pod) ||
           text_equal(order->workload, pod_of(pod)->controller.uid);
}

struct node_load node_load(struct world *world, const struct planner_cache *cache,
                           const struct ledger *ledger, const char *node,
                           const struct sim_pod *asker)
{
    const struct node *known = known_node(cache, node);
    struct node_load load = {known ? node_gpus(api_record_of(world, &known->object)) : 0};
    /* A node's GPUs come and go, and the replica has them as of its last news. */
    if (known && !world->uses_dra)
        load.capacity = (int)cache_gpus(cache, &known->allocatable);
    EACH_KNOWN_POD (pod, cache)
        /* The watches of pods and of claims may each be behind the other. */
        if (!pod->finished && text_equal(pod->node_name, node) &&
            (!world->uses_dra || (pod_takes_room(sim_pod_of(world, pod)) &&
                                  !pod_missing_claim(cluster_store(cache_cluster(cache)), pod))))
            *(pod->object.deleting ? &load.terminating : &load.running) +=
                sim_pod_of(world, pod)->gpus;
    for (size_t i = 0; i < ledger->plan_count; i++)
        add_plan(&load, cache, &ledger->plans[i], node, asker);
    EACH (stop, ledger) {
        if (is_moved_by(stop, asker))
            continue;
        int others = load.held;
        add_plan(&load, cache, &stop->room, node, asker);
        /* A move's room may be where its pods still run. */
        EACH_KNOWN_POD (pod, cache)
            if (stop->running && pod_is_running(pod) && text_equal(pod->node_name, node) &&
                is_moved_by(stop, sim_pod_of(world, pod)))
                load.held = MAX(others, load.held - sim_pod_of(world, pod)->gpus);
    }
    return load;
}

const struct gang_claim *claim_against(const struct ledger *ledger, const char *node,
                                       const struct sim_pod *pod)
{
    const struct gang_claim *highest = NULL;
    for (size_t i = 0; i < ledger->claim_count; i++) {
        const struct gang_claim *claim = &ledger->claims[i];
        if (strings_contain(&claim->nodes, node) && !key_owns(claim->gang, pod) &&
            (!highest || claim->priority > highest->priority))
            highest = claim;
    }
    return highest;
}

bool ends_by(const struct world *world, const struct sim_pod *pod, int64_t time)
{
    int64_t run_time = pod->workload->spec.run_time;
    return run_time && world_wall(world) + run_time <= time;
}

bool maintenance_forbids(const struct world *world, const struct node *node,
                         const struct sim_pod *pod)
{
    return node && node->maintenance.start && world_wall(world) < node->maintenance.end &&
           (pod->workload->spec.run_time ||
            node->maintenance.start < world_wall(world) + 24 * HOUR) &&
           !ends_by(world, pod, node->maintenance.start);
}
