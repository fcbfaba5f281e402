#include "simulate/replay.h"

#include "base/clock.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

struct runner {
    int64_t end;
    size_t job;
};

struct replayer {
    const struct job_model *model;
    const struct trace *trace;
    const struct scheduler *scheduler;
    struct outcome *outcomes;
    struct waiter *waiters; /* those from `arrived` on are still to come, by age */
    size_t waiting, arrived;
    struct runner *runners; /* the first to end is the last */
    size_t running;
    struct moment now;
};

static int compare_arrivals(const void *left, const void *right)
{
    const struct trace_job *a = ((const struct waiter *)left)->job;
    const struct trace_job *b = ((const struct waiter *)right)->job;
    return a->submit != b->submit ? (a->submit < b->submit ? -1 : 1) : (a > b) - (a < b);
}

static void count_running(struct replayer *replayer, size_t job, int sign)
{
    const struct outcome *outcome = &replayer->outcomes[job];
    int64_t gpus = sign * job_gpus(&replayer->trace->jobs[job]);
    replayer->now.busy_gpus += gpus;
    if (span_compare(&outcome->span, &outcome->ideal) > 0)
        replayer->now.wide_gpus += gpus;
}

static void add_runner(struct replayer *replayer, size_t job)
{
    struct runner runner = {replayer->outcomes[job].end, job};
    size_t at = replayer->running++;
    for (; at && replayer->runners[at - 1].end < runner.end; at--)
        replayer->runners[at] = replayer->runners[at - 1];
    replayer->runners[at] = runner;
}

void replay_set_end(struct replayer *replayer, size_t job, int64_t end)
{
    struct runner *runner = replayer->runners;
    while (runner->job != job)
        runner++;
    size_t after = --replayer->running - (size_t)(runner - replayer->runners);
    memmove(runner, runner + 1, after * sizeof *runner);
    replayer->outcomes[job].end = end;
    add_runner(replayer, job);
}

static void run_job(struct replayer *replayer, const struct waiter *waiter)
{
    struct outcome *outcome = waiter->outcome;
    outcome->end = outcome->start + waiter->job->duration;
    if (outcome_is_multi_node(outcome, cache_policy(replayer->model->cache)) &&
        span_compare(&outcome->span, &outcome->ideal) > 0)
        outcome->end += llround((double)waiter->job->duration * replayer->model->delays.wide);
    size_t job = (size_t)(waiter->job - replayer->trace->jobs);
    add_runner(replayer, job);
    count_running(replayer, job, 1);
}

static int64_t next_end(const struct replayer *replayer)
{
    return replayer->running ? replayer->runners[replayer->running - 1].end : NEVER;
}

static int64_t next_arrival(const struct replayer *replayer)
{
    return replayer->arrived < replayer->trace->count
               ? replayer->waiters[replayer->arrived].job->submit
               : NEVER;
}

static void arrive(struct replayer *replayer)
{
    struct waiter waiter = replayer->waiters[replayer->arrived++];
    size_t at = replayer->waiting++;
    for (; at && replayer->waiters[at - 1].job->priority < waiter.job->priority; at--)
        replayer->waiters[at] = replayer->waiters[at - 1];
    replayer->waiters[at] = waiter;
}

/* Gives the time at which the scheduler wants another pass. */
static int64_t advance(struct replayer *replayer, int64_t now)
{
    const struct scheduler *scheduler = replayer->scheduler;
    while (next_end(replayer) == now) {
        size_t job = replayer->runners[--replayer->running].job;
        scheduler->release(scheduler->context, &replayer->trace->jobs[job],
                           &replayer->outcomes[job]);
        count_running(replayer, job, -1);
    }
    while (next_arrival(replayer) == now)
        arrive(replayer);

    size_t count = replayer->waiting;
    int64_t revisit = scheduler->pass(scheduler->context,
                                      &(struct pass){replayer->waiters, count, now, replayer});
    replayer->waiting = 0;
    replayer->now.waiting_gpus = 0;
    for (const struct waiter *waiter = replayer->waiters; waiter < replayer->waiters + count;
         waiter++) {
        if (waiter->outcome->start != NEVER) {
            run_job(replayer, waiter);
        } else if (!waiter->outcome->reason) {
            replayer->now.waiting_gpus += job_gpus(waiter->job);
            replayer->waiters[replayer->waiting++] = *waiter;
        }
    }
    replayer->now.time = now;
    replayer->now.waiting_jobs = (int)replayer->waiting;
    return replayer->waiting || replayer->running || next_arrival(replayer) != NEVER ? revisit
                                                                                     : NEVER;
}

void replay(struct arena *arena, const struct job_model *model, const struct trace *trace,
            const struct scheduler *scheduler, struct run *run)
{
    struct replayer replayer = {
        .model = model,
        .trace = trace,
        .scheduler = scheduler,
        .outcomes = run->outcomes,
        .waiters = xcalloc(trace->count, sizeof(struct waiter)),
        .runners = xcalloc(trace->count, sizeof(struct runner)),
    };
    for (size_t i = 0; i < trace->count; i++) {
        run->outcomes[i].start = NEVER;
        replayer.waiters[i] = (struct waiter){.job = &trace->jobs[i], .outcome = &run->outcomes[i]};
    }
    qsort(replayer.waiters, trace->count, sizeof *replayer.waiters, compare_arrivals);
    for (int64_t now = next_arrival(&replayer); now != NEVER;) {
        int64_t revisit = advance(&replayer, now);
        if (!run->moment_count || run->moments[run->moment_count - 1].time != now)
            (void)ARENA_PUSH(arena, run->moments, run->moment_count);
        run->moments[run->moment_count - 1] = replayer.now;
        now = MIN(revisit, MIN(next_end(&replayer), next_arrival(&replayer)));
    }
    free(replayer.waiters);
    free(replayer.runners);
}

struct outcome *outcomes_after(struct arena *arena, const struct trace *trace,
                               const struct run *planned)
{
    struct outcome *outcomes = ARENA_NEW(arena, struct outcome, trace->count);
    for (size_t i = 0; i < trace->count; i++)
        outcomes[i] = (struct outcome){.ideal = planned->outcomes[i].ideal,
                                       .reason = planned->outcomes[i].reason};
    return outcomes;
}
