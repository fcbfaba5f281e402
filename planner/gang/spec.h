/*
 * What topogate's keys ask for a gang, and the errors in them. Admission and the planner share it.
 */
#pragma once

#include "policy/workloads.h"

enum spec_field {
    SPEC_SIZE,
    SPEC_MIN_SIZE,
    SPEC_GANG_LEVEL,
    SPEC_GANG_FIELDS, /* the whole gang must agree on those above */
    SPEC_REQUIRED_LEVEL = SPEC_GANG_FIELDS,
    SPEC_SEGMENT_SIZE,
    SPEC_SEGMENT_LEVEL,
    SPEC_ROLE_FIELDS, /* and each role on these */
    SPEC_RANK = SPEC_ROLE_FIELDS,
    SPEC_FIELD_COUNT
};

struct gang_spec {
    int values[SPEC_FIELD_COUNT]; /* -1 where the pod does not say */
    int64_t patience;             /* likewise */
    bool has_operator_keys;       /* Kueue, JobSet or LeaderWorkerSet asks for a topology */
    bool borrows_segments;        /* their slices or subgroups give the segment level its size */
};

struct spec_error {
    const char *key;
    const char *message; /* NULL for none. It ends with its fix, after a semicolon. */
};

struct spec_error spec_error(struct arena *arena, const char *key, const char *format, ...)
    PRINTF_LIKE(3, 4);

struct gang_spec gang_spec_empty(void);
struct spec_error gang_spec_read(struct arena *arena, const struct policy *policy,
                                 const struct pod *pod, struct gang_spec *spec);
/* The keys that may be on the workload itself, which may be NULL. */
struct spec_error gang_spec_read_workload(struct arena *arena, const struct policy *policy,
                                          const struct workload *workload, struct gang_spec *spec);

struct spec_error spec_disagreement(struct arena *arena, const struct policy *policy,
                                    enum spec_field field, const char *a, int a_says, const char *b,
                                    int b_says);

struct spec_error gang_spec_check_size(struct arena *arena, const struct policy *policy, int size);
/* A given size against what the workload makes. Only a `named` gang can take in others' pods. */
struct spec_error gang_spec_check_makes(struct arena *arena, const struct workload_row *row,
                                        int size, int makes, bool named);

/* One role. `size` is -1 if it is not known. */
struct sized_spec {
    const struct gang_spec *spec;
    int size;
};

/*
 * Sets `whole` if the segments divide only the sum of the roles, as with a master and its workers.
 */
struct spec_error gang_spec_check_segments(struct arena *arena, const struct sized_spec *roles,
                                           size_t count, bool *whole);
