/* Labels and annotations, and the selectors that match them. */
#pragma once

#include "base/format/reader.h"

struct labels {
    const char *packed; /* for labels_next; NULL if there are none */
    uint32_t count;
    uint32_t key_lengths; /* a bit for each, which ends most searches for an absent key */
};

struct labels labels_read(struct reader *reader, const cJSON *object, const char *key);
/* Leaves out the entries that `keep` refuses. */
struct labels labels_read_some(struct reader *reader, const cJSON *object, const char *key,
                               bool (*keep)(const char *key, const char *value));
bool labels_equal(const struct labels *a, const struct labels *b);
const char *labels_get(const struct labels *labels, const char *key); /* NULL if absent */

struct label {
    const char *key;
    const char *value;
};

/* Steps a zeroed `label` through them all. */
bool labels_next(const struct labels *labels, struct label *label);

struct labels labels_pack(struct arena *arena, const struct label *items, size_t count);
/* The bytes at `packed`, which may be copied elsewhere. Not for a chain. */
size_t labels_size(const struct labels *labels);
/* Copies `first`, and borrows `rest`. Neither is a chain itself. */
struct labels labels_chain(struct arena *arena, const struct labels *first,
                           const struct labels *rest);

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
    struct strings values; /* sorted: thousands of names may be held against thousands of nodes */
};

struct strings requirement_values_read(struct reader *reader, const cJSON *expression);

struct selector {
    struct requirement *items; /* all must hold */
    size_t count;
};

/* A LabelSelector: matchLabels and matchExpressions. */
struct selector selector_read(struct reader *reader, const cJSON *label_selector);
bool selector_matches(const struct selector *selector, const struct labels *labels);
/* The members of a mapping, then a list of expressions. Either may be NULL. */
struct selector selector_read_parts(struct reader *reader, const cJSON *labels,
                                    const cJSON *expressions);
/* `value` is NULL for an absent label. */
bool requirement_holds(const struct requirement *requirement, const char *value);
uint64_t selector_hash(uint64_t hash, const struct selector *selector);

/* A string that Kubernetes would accept as a label's key or a resource's name. NULL gives NULL. */
const char *as_label_key(struct reader *reader, const cJSON *node);
