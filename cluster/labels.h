/* Labels and annotations, and the selectors that match them. */
#pragma once

#include "base/reader.h"

struct labels {
    const char *packed; /* key, NUL, value, NUL, and so on; NULL if there are none */
    size_t count;
};

struct labels labels_read(struct reader *reader, const cJSON *object, const char *key);
const char *labels_get(const struct labels *labels, const char *key); /* NULL if absent */

struct label {
    const char *key;
    const char *value;
};

/* Steps a zeroed `label` through them all. */
bool labels_next(const struct labels *labels, struct label *label);

struct requirement {
    const char *key;
    enum {
        OP_IN,
        OP_NOT_IN,
        OP_EXISTS,
        OP_DOES_NOT_EXIST,
        OP_GT,
        OP_LT
    } op;
    struct strings values;
};

struct selector {
    struct requirement *items; /* all must hold */
    size_t count;
};

/* A LabelSelector: matchLabels and matchExpressions. */
struct selector selector_read(struct reader *reader, const cJSON *label_selector);
bool selector_matches(const struct selector *selector, const struct labels *labels);
