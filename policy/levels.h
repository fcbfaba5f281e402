/* GpuFabric.spec.levels and spec.preset. */
#pragma once

#include "policy/policy.h"

void levels_read(struct reader *reader, const cJSON *spec, struct policy *policy);
