/* GpuFabric.spec.rates: link rates, for the estimate of a gang's all-reduce bandwidth. */
#pragma once

#include "policy/policy.h"

struct rate_policy {
    double nvlink;          /* nvlinkGBps: 450, one GPU in one direction, in GB/s */
    double pcie;            /* pcieGBps: 64, between two NVLink groups of a node */
    double rail;            /* railGbps: 400, held here in GB/s */
    int rails;              /* rails: 8, on a node without the label rdma-rail-count */
    double efficiency;      /* efficiency: 0.9, the share of a link's rate that NCCL reaches */
    double degraded_node;   /* degradedNode: 0.5, the share that a degraded node keeps */
    double degraded_uplink; /* degradedUplink: 0.5, for a ring that leaves the rack */
};

const struct rate_policy *rates_read(struct reader *reader, const cJSON *node,
                                     struct policy *policy);
