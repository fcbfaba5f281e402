/* A job trace: CSV with the columns id, submit_s, duration_s, pods and gpus_per_pod. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    TRACE_MAX_BYTES = 64 << 20,
    TRACE_MAX_PODS = 1000000,
    TRACE_MAX_GPUS_PER_POD = 1024,
};

struct trace_job {
    const char *id;
    int64_t submit, duration; /* in milliseconds */
    int pods;
    int gpus_per_pod;
    int line;
};

struct trace {
    struct trace_job *jobs; /* in the file's order; at least one */
    size_t count;
};

/* The trace lives in the arena. Errors start with "FILE:LINE: ". */
bool trace_parse(struct arena *arena, const char *file, const char *text, size_t length,
                 struct trace *trace, struct error *error);
