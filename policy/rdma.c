#include "policy/rdma.h"

#include "policy/evidence.h"
#include "policy/levels.h"

static const char *usual_networks[] = {"model-training/rdma-train-rail"};

/* deploy/chart/files/rdma-names.yaml has the same list. */
static const char *rdma_names[] = {
    "vpc.amazonaws.com/efa",
    "nvidia.com/hostdev*",
    "nvidia.com/*rdma*",
    "nvidia.com/mlnx*",
    "mellanox.com/*",
    DEVICE_CLASS_PREFIX "efa.networking.k8s.aws",
    DEVICE_CLASS_PREFIX "mrdma.google.com",
};
const struct strings known_rdma_names = {rdma_names, COUNT(rdma_names)};

bool rdma_has_gke_networks(const struct policy *policy)
{
    for (size_t i = 0; i < policy->rdma.resources.count; i++)
        if (text_starts_with(policy->rdma.resources.items[i], "networking.gke.io.networks/"))
            return true;
    return text_equal(policy->preset->name, "gke");
}

static void add_words(struct arena *arena, struct strings *list, const char *const *words)
{
    for (; *words; words++)
        *ARENA_PUSH(arena, list->items, list->count) = *words;
}

struct rdma_policy rdma_read(struct reader *reader, const cJSON *node, const struct preset *preset)
{
    read_known_keys(reader, node, WORDS("networks", "resources", "deviceClasses"));
    struct rdma_policy rdma = {.networks = {usual_networks, COUNT(usual_networks)}};
    add_words(reader->arena, &rdma.resources, WORDS("rdma/*"));
    add_words(reader->arena, &rdma.resources, preset->rdma_resources);
    add_words(reader->arena, &rdma.device_classes, preset->rdma_device_classes);
    if (json_get(node, "networks"))
        rdma.networks = read_qualified_names(reader, node, "networks");
    if (json_get(node, "resources"))
        rdma.resources = read_strings(reader, node, "resources");
    if (json_get(node, "deviceClasses"))
        rdma.device_classes = read_strings(reader, node, "deviceClasses");
    return rdma;
}

bool rdma_has_network(const struct rdma_policy *rdma, const char *network)
{
    return strings_match(&rdma->networks, network);
}

bool rdma_has_device_class(const struct rdma_policy *rdma, const char *device_class)
{
    return strings_match(&rdma->device_classes, device_class);
}

bool rdma_has_resource(const struct rdma_policy *rdma, const char *resource)
{
    /* Kubernetes lets a container ask for a device class as if it were a resource. */
    if (text_starts_with(resource, DEVICE_CLASS_PREFIX) &&
        rdma_has_device_class(rdma, resource + strlen(DEVICE_CLASS_PREFIX)))
        return true;
    return strings_match(&rdma->resources, resource);
}

bool rdma_used_by(const struct rdma_policy *rdma, const struct pod *pod,
                  const struct resources *demand)
{
    for (size_t i = 0; i < pod->networks.count; i++)
        if (rdma_has_network(rdma, pod->networks.items[i]))
            return true;
    for (size_t i = 0; i < demand->count; i++)
        if (rdma_has_resource(rdma, demand->items[i].name))
            return true;
    return pod->mounts_rdma;
}
