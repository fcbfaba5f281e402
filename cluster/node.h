#pragma once

#include "cluster/labels.h"
#include "cluster/object.h"
#include "cluster/resources.h"

struct node {
    struct object object;
    struct labels labels;
    struct labels conditions; /* type to status */
    struct resources allocatable;
    bool cordoned;
};

extern const struct kind node_kind;
