/* Amounts of named resources: CPU in millicores, all others in whole units. */
#pragma once

#include "base/reader.h"

struct resource {
    uint64_t id; /* resource_id of the name: comparing these is the planner's inner loop */
    const char *name;
    int64_t amount;
};

struct resources {
    struct resource *items;
    size_t count;
};

uint64_t resource_id(const char *name);
int64_t resources_get(const struct resources *resources, uint64_t id); /* 0 if absent */
