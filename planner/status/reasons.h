/* Why each gang waited in one cycle, for /filter to repeat. */
#pragma once

#include "base/arena.h"

struct pending_reason {
    const char *gang; /* its key */
    const char *text; /* with the gang's name */
};

struct pending_reasons {
    struct pending_reason *items;
    size_t count;
};

/* A copy that borrows nothing, and is sorted for pending_reasons_get. */
struct pending_reasons pending_reasons_publish(struct arena *arena,
                                               const struct pending_reasons *reasons);

const char *pending_reasons_get(const struct pending_reasons *published,
                                const char *gang); /* or NULL */
