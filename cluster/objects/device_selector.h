/*
 * The part of DRA's CEL selectors that the planner understands: comparisons of the driver or of an
 * attribute with a literal, joined by &&. What it does not understand it takes as true, so it may
 * count too many devices but never too few.
 */
#pragma once

#include "cluster/fields/labels.h"

struct device_test {
    const char *domain; /* NULL for a test of the driver */
    const char *attribute;
    const char *value;
    bool equal;
};

struct device_selector {
    struct device_test *tests; /* all must hold */
    size_t count;
    bool partial; /* some of what it asks was not understood */
};

void device_selector_parse(struct arena *arena, const char *expression,
                           struct device_selector *selector);
/* The member `selectors` of a class or a request. */
struct device_selector device_selector_read(struct reader *reader, const cJSON *holder);
/* Attributes in the driver's own domain may lack it, as they may in a ResourceSlice. */
bool device_selector_matches(const struct device_selector *selector, const char *driver,
                             const struct labels *attributes);
uint64_t device_selector_hash(uint64_t hash, const struct device_selector *selector);
