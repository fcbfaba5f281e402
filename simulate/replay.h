/* The virtual clock, and the schedulers that it drives. */
#pragma once

#include "simulate/simulate.h"

/* A job between its submission and its start. */
struct waiter {
    const struct trace_job *job;
    struct outcome *outcome; /* setting its start or its reason ends the wait */
};

/* One turn of a scheduler. */
struct pass {
    const struct waiter *waiters; /* by priority and then age */
    size_t waiter_count;
    int64_t now;
    struct replayer *replayer;
};

struct scheduler {
    /* Starts what it can. Gives the time to be called again even if nothing happens, or NEVER. */
    int64_t (*pass)(void *context, const struct pass *pass);
    void (*release)(void *context, const struct trace_job *job, const struct outcome *outcome);
    void *context;
};

/* What every job is like. */
struct job_model {
    struct planner_cache *cache;
    const struct pod *pod;
    struct resource gpu; /* the name that the nodes' GPUs go by, and how many there are */
    struct job_delays delays;
};

/* Fills the run's moments, and has the scheduler fill its outcomes. */
void replay(struct arena *arena, const struct job_model *model, const struct trace *trace,
            const struct scheduler *scheduler, struct run *run);
/* For a job that has started. NEVER keeps it from ending until the next call. */
void replay_set_end(struct replayer *replayer, size_t job, int64_t end);

void replay_planned(struct arena *arena, const struct job_model *model, const struct trace *trace,
                    struct run *run);
/* The baselines take each job's ideal, and whether it can start at all, from the `planned` run. */
void replay_blind(struct arena *arena, const struct job_model *model, const struct trace *trace,
                  const struct run *planned, struct run *run);
void replay_least_span(struct arena *arena, const struct job_model *model,
                       const struct trace *trace, const struct run *planned, struct run *run);
struct outcome *outcomes_after(struct arena *arena, const struct trace *trace,
                               const struct run *planned);

void run_add_figures(struct arena *arena, const struct simulation *simulation, struct run *run);
struct estimate_errors estimate_errors(const struct simulation *simulation);

static inline int64_t job_gpus(const struct trace_job *job)
{
    return (int64_t)job->pods * job->gpus_per_pod;
}

/* What each of its pods asks for. */
static inline struct resource job_request(const struct job_model *model,
                                          const struct trace_job *job)
{
    return (struct resource){model->gpu.id, model->gpu.name, job->gpus_per_pod};
}
