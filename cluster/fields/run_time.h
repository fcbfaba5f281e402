/* How long a pod or a workload says that it will run, and when a node is to be maintained. */
#pragma once

#include "base/clock.h"
#include "base/format/reader.h"

/* A zeroed one is unknown. */
struct run_time {
    int64_t length;
    enum run_time_source {
        RUN_TIME_UNKNOWN,
        RUN_TIME_KUEUE,
        RUN_TIME_DEADLINE, /* activeDeadlineSeconds */
        RUN_TIME_DECLARED, /* topogate.io/run-time; its length is 0 if it cannot be read */
    } source;              /* a later one overrules an earlier */
};

/* `deadline` is the object's activeDeadlineSeconds, or NULL. Nothing here fails the object. */
struct run_time run_time_read(const cJSON *metadata, const cJSON *deadline);
/* Of a pod and its workload, where the first deadline ends the pod. */
struct run_time run_time_within(struct run_time own, struct run_time workload);
/* Of two members, where the gang lasts as long as the longer. */
struct run_time run_time_beside(struct run_time a, struct run_time b);
/* What is wrong with a value of topogate.io/run-time, or NULL. NULL is no value. */
const char *run_time_error(struct arena *arena, const char *text);

/* NEVER if the length is 0. */
static inline int64_t run_time_end(int64_t start, int64_t length)
{
    return length ? start + length : NEVER;
}

/* A zeroed one is none. */
struct maintenance {
    int64_t start;
    int64_t end;     /* NEVER if it is open */
    bool unreadable; /* then it is none */
};

struct maintenance maintenance_read(const cJSON *metadata);

/* So long before its window, a node closes to work that has no run time. */
#define MAINTENANCE_IS_NEAR (24 * HOUR)

/* Whether work could still be running in the window. It then prefers other nodes. */
static inline bool maintenance_may_meet(const struct maintenance *window, int64_t start,
                                        int64_t end)
{
    return start < window->end && end > window->start;
}

/* Whether it is taken to, and so is kept off the node. */
static inline bool maintenance_overlaps(const struct maintenance *window, int64_t start,
                                        int64_t end)
{
    return maintenance_may_meet(window, start, end == NEVER ? start + MAINTENANCE_IS_NEAR : end);
}
