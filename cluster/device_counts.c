#include "cluster/device_counts.h"

#include <sys/param.h>

enum {
    SHARES = 1024 /* how often a shared device counts: the scheduler knows when it is full */
};

bool slice_is_current(const struct node_info *node, const struct device_slice *slice)
{
    for (size_t i = 0; i < node->slices.count; i++) {
        const struct device_slice *other = (const struct device_slice *)node->slices.items[i];
        if (other->generation > slice->generation && text_equal(other->driver, slice->driver) &&
            text_equal(other->pool, slice->pool))
            return false;
    }
    return true;
}

int device_shares(const struct device *device)
{
    return device->shared ? SHARES : 1;
}

int device_holders(const struct node_info *node, const struct device *device)
{
    int holders = 0;
    for (size_t i = 0; i < node->device_claims.count; i++) {
        const struct device_claim *claim =
            (const struct device_claim *)node->device_claims.items[i];
        for (size_t j = 0; j < claim->held_count; j++)
            holders += claim->held[j] == device->id;
    }
    return MIN(holders, device_shares(device));
}

struct device_count {
    int64_t total, held;
    bool differ;
};

static bool is_in_two_classes(const struct store *store, const struct device_slice *slice,
                              const struct device *device)
{
    int classes = 0;
    STORE_EACH (entry, store, &device_class_kind)
        classes +=
            device_selector_matches(&((const struct device_class *)store_object(entry))->selector,
                                    slice->driver, &device->attributes);
    return classes > 1;
}

static struct device_count count_devices(const struct node_info *node,
                                         const struct device_class *class)
{
    struct device_count count = {0};
    for (size_t i = 0; i < node->slices.count; i++) {
        const struct device_slice *slice = (const struct device_slice *)node->slices.items[i];
        size_t listed = slice_is_current(node, slice) ? slice->device_count : 0;
        for (const struct device *device = slice->devices; device < slice->devices + listed;
             device++) {
            if (!text_equal(device->node, node->name) ||
                !device_selector_matches(&class->selector, slice->driver, &device->attributes))
                continue;
            count.total += device_shares(device);
            count.held += device_holders(node, device);
            count.differ = count.differ || device->taint_count || device->consumes.count ||
                           is_in_two_classes(cluster_store(node->cluster), slice, device);
        }
    }
    return count;
}

/* A pod's binding and its claim's allocation come by two watches, in either order. */
static int64_t unseen_of(const struct node_info *node, const struct pod *pod,
                         const struct device_class *class, int64_t total)
{
    const struct store *store = cluster_store(node->cluster);
    const struct device_claim *claim = (const struct device_claim *)store_get(
        store, &device_claim_kind, pod->object.namespace, pod->extended_claim);
    int64_t sum =
        claim && claim->allocated ? 0 : node_amount(node, &pod->requests, class->resource);
    for (size_t i = 0; i < pod->claim_count; i++) {
        claim = pod_device_claim(store, pod, i);
        for (size_t j = 0; claim && !claim->allocated && j < claim->request_count; j++)
            if (text_equal(claim->requests[j].class_name, class->object.name))
                sum += claim->requests[j].count ? MIN(claim->requests[j].count, total) : total;
    }
    return MIN(sum, total);
}

int64_t devices_not_yet_seen(const struct node_info *node, const struct device_class *class)
{
    int64_t total = node_available(node, class->resource, LOAD_RESIDENT);
    int64_t free = node_available(node, class->resource, LOAD_BOUND);
    return total > free ? total - count_devices(node, class).held - MAX(free, 0) : 0;
}

/* Where a node's allocatable has the name, a device plugin serves it. */
static void add_alias(struct node_info *node, const struct device_class *class)
{
    const char *name = class->extended_resource;
    if (!name || !node->object || resources_get(&node->object->allocatable, resource_id(name)) ||
        device_class_serving(cluster_store(node->cluster), name) != class)
        return;
    node->aliases = xreallocarray(node->aliases, node->alias_count + 1, sizeof *node->aliases);
    node->aliases[node->alias_count++] =
        (struct resource_alias){resource_id(name), class->resource};
}

static void count_classes(struct node_info *node, bool adds_aliases)
{
    node->devices_differ = false;
    STORE_EACH (entry, cluster_store(node->cluster), &device_class_kind) {
        const struct device_class *class = (const struct device_class *)store_object(entry);
        struct device_count count =
            node->slices.count ? count_devices(node, class) : (struct device_count){0};
        if (count.total && adds_aliases)
            add_alias(node, class);
        for (size_t i = 0; count.total && i < node->pod_count; i++)
            count.held += unseen_of(node, node->pods[i], class, count.total);
        node->devices_differ |= count.differ;
        node_set_devices(node, class->resource, count.total, count.held);
    }
}

void device_counts_update(struct node_info *node)
{
    node->alias_count = 0;
    count_classes(node, true);
}

void device_counts_recount(struct node_info *node)
{
    count_classes(node, false);
}

bool class_is_shared(const struct cluster *cluster, uint64_t resource)
{
    const struct node_info *no_node = cluster_node(cluster, "");
    return no_node && node_available(no_node, resource, LOAD_RESIDENT) > 0;
}

static bool request_is_guessed(const struct cluster *cluster, const struct device_request *request,
                               size_t pods)
{
    const struct device_class *class =
        device_class_serving(cluster_store(cluster), request->resource);
    /* Each node that reaches a device counts it as its own. */
    return request->selector.partial || (class && class->selector.partial) ||
           (class && pods > 1 && class_is_shared(cluster, class->resource) &&
            node_available(cluster_node(cluster, ""), class->resource, LOAD_BOUND) / (int64_t)pods <
                MAX(request->count, 1));
}

bool devices_are_guessed(const struct node_info *node, const struct pod *pod, size_t pods)
{
    const struct store *store = cluster_store(node->cluster);
    bool guessed = false;
    for (size_t i = 0; i < pod->claim_count; i++) {
        const struct device_claim *claim = pod_device_claim(store, pod, i);
        for (size_t j = 0; claim && !claim->allocated && j < claim->request_count; j++)
            for (const struct device_request *each = &claim->requests[j]; each;
                 each = each->otherwise)
                guessed |= claim->has_constraints || request_is_guessed(node->cluster, each, pods);
    }
    for (size_t i = 0; i < pod->requests.count; i++) {
        const struct resource *wanted = &pod->requests.items[i];
        if (resource_sort(node_resource(node, wanted->id)) == RESOURCE_DEVICES)
            guessed |= request_is_guessed(
                node->cluster,
                &(struct device_request){.resource = wanted->name, .count = wanted->amount}, pods);
    }
    return guessed;
}

static int64_t most_on_a_node(const struct cluster *cluster, uint64_t resource)
{
    struct node_infos nodes = cluster_nodes(cluster);
    int64_t most = 1;
    for (size_t i = 0; i < nodes.count; i++) {
        int64_t total = node_available(nodes.items[i], resource, LOAD_RESIDENT);
        most = MAX(most, total);
    }
    return most;
}

static struct resources add_claims(struct arena *arena, const struct cluster *cluster,
                                   const struct pod *pod, bool only_needed)
{
    struct resources sum = pod->claim_count ? resources_copy(arena, &pod->requests) : pod->requests;
    for (size_t i = 0; i < pod->claim_count; i++) {
        const struct device_claim *claim = pod_device_claim(cluster_store(cluster), pod, i);
        if (!claim ||
            (only_needed && claim->allocated && !pod->claims[i].template && !pod->node_name))
            continue;
        bool counted = claim->is_plain;
        for (size_t j = 0; j < claim->request_count; j++) {
            const struct device_request *request = &claim->requests[j];
            uint64_t id = resource_id(request->resource);
            if (only_needed && class_is_shared(cluster, id))
                counted = false;
            else
                resources_add(arena, &sum, request->resource,
                              request->count ? request->count : most_on_a_node(cluster, id));
        }
        if (only_needed && !counted)
            resources_add(arena, &sum, claim->resource, 1);
    }
    return sum;
}

struct resources pod_claimed_resources(struct arena *arena, const struct cluster *cluster,
                                       const struct pod *pod)
{
    return add_claims(arena, cluster, pod, false);
}

struct resources pod_demand(struct arena *arena, const struct cluster *cluster,
                            const struct pod *pod)
{
    struct resources demand = add_claims(arena, cluster, pod, true);
    if (pod->constraints->port_count)
        demand = resources_copy(arena, &demand);
    for (size_t i = 0; i < pod->constraints->port_count; i++) {
        const struct host_port *port = &pod->constraints->ports[i];
        if (!port->address && !resources_get(&demand, resource_id(port->name)))
            resources_add(arena, &demand, port->name, 1);
    }
    return demand;
}
