/* The containers that operators add to their workloads' pods, which no template can reach. */
#pragma once

#include "admit/pod/pod_spec.h"

bool container_is_added(const struct admitted_pod *pod, const struct container *container);
bool pod_has_added_container(const struct admitted_pod *pod);
