/*
 * The ways in which a pod gets devices from the container runtime, past the scheduler and the
 * kubelet. deploy/chart/templates/_conditions.tpl has the same names.
 */
#pragma once

#include "admit/pod/pod_spec.h"

#define RDMA_VARIABLE "NVIDIA_MOFED"
#define GPU_VARIABLE "NVIDIA_VISIBLE_DEVICES"
#define GKE_DEVICES_ANNOTATION "devices.gke.io/"

/* Those that NVIDIA's container toolkit reads; NULL follows the last. */
extern const char *const device_variables[];

/* With NULL for a value that is not known, which could be any. */
bool variable_takes_devices(const char *name, const char *value);
bool mount_takes_devices(const struct mount *mount);
bool annotation_takes_devices(const char *key);

struct taken_devices {
    bool any;
    bool rdma;
};

/* By the pod's own text. */
struct taken_devices pod_takes_devices(const struct admitted_pod *pod);
