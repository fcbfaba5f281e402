/* A trace's job as the pods of one gang in the planner's cache. Its duration stays out of them. */
#pragma once

#include "simulate/replay.h"

/* The pods' clock is this far ahead of the trace's, since a time of 0 on a pod means none. */
#define CLOCK_OFFSET HOUR

struct job_pods {
    size_t job; /* its place in the trace */
    int count;  /* that are in the cache */
    int restarts;
    int64_t created;
    struct labels labels;
    struct resource gpus;
};

/* What the pods of all jobs share. The pods borrow from its arena. */
struct pod_maker {
    struct arena *arena;
    const struct job_model *model;
    const struct trace *trace;
    struct labels *ranks; /* the annotations of each rank so far */
    size_t rank_count;
};

/* Each sends the cache one watch event for each pod. */
void job_pods_create(struct pod_maker *maker, struct job_pods *pods, int64_t now);
void job_pods_bind(const struct pod_maker *maker, const struct job_pods *pods, int rank,
                   const struct node_info *node, int64_t now);
void job_pods_delete(const struct pod_maker *maker, struct job_pods *pods);

/* A job's place in the trace, from its gang's name or a pod's name or UID. */
size_t job_named(const char *name);
