/* GpuFabric.spec.rdma: what counts as using the fabric. */
#pragma once

#include "cluster/objects/pod.h"
#include "policy/policy.h"

/* Patterns of resources and device classes that admission takes for RDMA beside the policy's own.
 */
extern const struct strings known_rdma_names;

/* Whether the policy is for GKE, where alone the annotation of GKE's networks attaches one. */
bool rdma_has_gke_networks(const struct policy *policy);

struct rdma_policy rdma_read(struct reader *reader, const cJSON *node, const struct preset *preset);

/* `network` is "namespace/name", as cluster/fields/networks.h gives it. */
bool rdma_has_network(const struct rdma_policy *rdma, const char *network);
bool rdma_has_resource(const struct rdma_policy *rdma, const char *resource);
bool rdma_has_device_class(const struct rdma_policy *rdma, const char *device_class);

/* By a network, a host path or one of `demand`, which holds its requests and claimed devices. */
bool rdma_used_by(const struct rdma_policy *rdma, const struct pod *pod,
                  const struct resources *demand);
