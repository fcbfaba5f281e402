/*
 * Runs the server's step on the jobs' pods, and plays the cluster: each planned pod is bound at
 * once, and each evicted one is replaced at once.
 */
#include "planner/queue/estimate.h"
#include "planner/step/step.h"
#include "simulate/job_pods.h"

struct planned_job {
    struct job_pods pods;
    int bound;
    bool awaits_estimate;
    int64_t time_left; /* while it is between its old nodes and its new */
};

struct planner {
    struct pod_maker maker;
    struct planner_state *state;
    struct ledger_state stored;
    struct arena last_step;   /* which holds the stored ledger */
    struct planned_job *jobs; /* by job of the trace, as are the outcomes */
    struct outcome *outcomes;
    size_t waiting; /* jobs that have pods and no nodes */
    size_t started; /* and have not ended */
};

static bool is_zero(const struct span *span)
{
    return !span_compare(span, &(struct span){0});
}

static void create_pods(struct planner *planner, size_t job, int64_t now)
{
    planner->jobs[job].pods.job = job;
    planner->jobs[job].bound = 0;
    job_pods_create(&planner->maker, &planner->jobs[job].pods, now);
    planner->waiting++;
}

static void submit(struct planner *planner, const struct waiter *waiter, int64_t now)
{
    size_t job = (size_t)(waiter->outcome - planner->outcomes);
    if (planner->jobs[job].pods.count)
        return;
    int limit = cache_policy(planner->maker.model->cache)->placement.max_gang_size;
    planner->jobs[job].awaits_estimate = true;
    if (waiter->job->pods <= limit)
        create_pods(planner, job, now);
    else
        waiter->outcome->reason =
            arena_printf(planner->maker.arena, "has more members than maxGangSize, %d", limit);
}

/*
 * What a job's owner is told on submitting it. A step that leaves out the gangs far back would
 * promise their room to a newcomer, which so gets its estimate from the next step over them all.
 */
static void note_estimates(struct planner *planner, const struct queue_result *queue)
{
    if (queue->count < planner->waiting)
        return;
    size_t last_new = 0;
    for (size_t i = 0; i < queue->count; i++)
        if (queue->decisions[i].waiting.fit &&
            planner->jobs[job_named(queue->decisions[i].gang->name)].awaits_estimate)
            last_new = i + 1;
    if (last_new)
        estimate_starts(queue, last_new);
    for (size_t i = 0; i < queue->count; i++) {
        const struct decision *decision = &queue->decisions[i];
        size_t job = job_named(decision->gang->name);
        if (planner->jobs[job].awaits_estimate && decision->estimated_start)
            planner->outcomes[job].estimate = decision->estimated_start - CLOCK_OFFSET;
        planner->jobs[job].awaits_estimate = false;
    }
}

/* Gives whether the job could never start. A gang also has no ideal while it awaits other work. */
static bool note_decision(struct planner *planner, const struct decision *decision)
{
    struct outcome *outcome = &planner->outcomes[job_named(decision->gang->name)];
    if (outcome->start != NEVER)
        return false;
    if (!is_zero(&decision->ideal))
        outcome->ideal = decision->ideal;
    else if (is_zero(&outcome->ideal) || !planner->started)
        outcome->reason = arena_strdup(planner->maker.arena, decision->reason);
    if (decision->placed)
        outcome->span = decision->span;
    return outcome->reason != NULL;
}

static void start(struct planner *planner, const struct pass *pass, size_t job)
{
    planner->waiting--;
    if (planner->outcomes[job].start != NEVER) {
        replay_set_end(pass->replayer, job, pass->now + planner->jobs[job].time_left);
        return;
    }
    planner->outcomes[job].start = pass->now;
    planner->started++;
}

/* Gives whether the pod was waiting. Room may also be held for one that does not exist. */
static bool bind_pod(struct planner *planner, const struct pass *pass,
                     const struct assignment *assignment)
{
    size_t job = assignment->pod ? job_named(assignment->pod) : 0;
    struct planned_job *planned = &planner->jobs[job];
    if (!assignment->pod || planned->bound >= planned->pods.count)
        return false;
    const struct node_info *node =
        cluster_node(cache_cluster(planner->maker.model->cache), assignment->node);
    job_pods_bind(&planner->maker, &planned->pods, assignment->rank, node, pass->now);
    struct outcome *outcome = &planner->outcomes[job];
    if (!outcome->positions)
        outcome->positions = ARENA_NEW(planner->maker.arena, int, (size_t)planned->pods.count);
    if (outcome->start == NEVER)
        outcome->positions[assignment->rank] = node->position;
    if (++planned->bound == planned->pods.count)
        start(planner, pass, job);
    return true;
}

/* The first of a job's pods to be evicted takes the others with it. */
static void evict(struct planner *planner, const struct pass *pass, const struct evictee *victim)
{
    size_t job = job_named(victim->pod.name);
    struct planned_job *planned = &planner->jobs[job];
    if (!planned->bound)
        return;
    struct outcome *outcome = &planner->outcomes[job];
    planned->time_left = outcome->end - pass->now + planner->maker.model->delays.move;
    replay_set_end(pass->replayer, job, NEVER);
    job_pods_delete(&planner->maker, &planned->pods);
    planned->pods.restarts = ++outcome->moves;
    create_pods(planner, job, pass->now);
}

/* Gives whether a pod has changed. */
static bool carry_out(struct planner *planner, const struct pass *pass,
                      const struct actions *actions)
{
    bool changed = actions->eviction_count > 0;
    for (size_t i = 0; i < actions->eviction_count; i++)
        for (size_t at = 0; at < actions->evictions[i].victim_count; at++)
            evict(planner, pass, &actions->evictions[i].victims[at]);
    for (size_t i = 0; i < actions->ledger.plan_count; i++)
        for (size_t at = 0; at < actions->ledger.plans[i].assignment_count; at++)
            changed |= bind_pod(planner, pass, &actions->ledger.plans[i].assignments[at]);
    return changed;
}

static void withdraw_hopeless_jobs(struct planner *planner, const struct pass *pass)
{
    for (size_t i = 0; i < pass->waiter_count; i++) {
        struct job_pods *pods = &planner->jobs[pass->waiters[i].outcome - planner->outcomes].pods;
        if (!pass->waiters[i].outcome->reason || !pods->count)
            continue;
        job_pods_delete(&planner->maker, pods);
        planner->waiting--;
    }
}

/* Gives when the next step is due: at once if a pod has changed, as in the server. */
static int64_t take_step(struct planner *planner, const struct pass *pass)
{
    struct arena arena = {0};
    int64_t now = pass->now + CLOCK_OFFSET;
    struct step_input input = {.stored = &planner->stored, .now = {now, now}, .mode = STEP_REPLAY};
    const struct step *step = step_decide(planner->state, &arena, &input);
    note_estimates(planner, &step->queue);
    bool any_hopeless = false;
    for (size_t i = 0; i < step->queue.count; i++)
        any_hopeless |= note_decision(planner, &step->queue.decisions[i]);
    step_release_cache(planner->state, step);

    planner->stored.ledger = step->actions.ledger;
    planner->stored.ledger.generation++;
    step_accept(planner->state, step);
    arena_free(&planner->last_step);
    planner->last_step = arena;

    if (any_hopeless)
        withdraw_hopeless_jobs(planner, pass);
    if (carry_out(planner, pass, &step->actions) || any_hopeless)
        return pass->now;
    return step->actions.revisit == NEVER ? NEVER : step->actions.revisit - CLOCK_OFFSET;
}

static int64_t run_pass(void *context, const struct pass *pass)
{
    for (size_t i = 0; i < pass->waiter_count; i++)
        submit(context, &pass->waiters[i], pass->now);
    return take_step(context, pass);
}

static void release(void *context, const struct trace_job *job, const struct outcome *outcome)
{
    struct planner *planner = context;
    (void)job;
    job_pods_delete(&planner->maker, &planner->jobs[outcome - planner->outcomes].pods);
    planner->started--;
}

void replay_planned(struct arena *arena, const struct job_model *model, const struct trace *trace,
                    struct run *run)
{
    run->outcomes = ARENA_NEW(arena, struct outcome, trace->count);
    struct planner planner = {
        .maker = {.arena = arena, .model = model, .trace = trace},
        .state = planner_state_new(model->cache),
        .jobs = ARENA_NEW(arena, struct planned_job, trace->count),
        .outcomes = run->outcomes,
    };
    replay(arena, model, trace, &(struct scheduler){run_pass, release, &planner}, run);
    for (size_t job = 0; job < trace->count; job++)
        job_pods_delete(&planner.maker, &planner.jobs[job].pods);
    planner_state_free(planner.state);
    arena_free(&planner.last_step);
}
