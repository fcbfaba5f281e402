/* The order of the queue. */
#include "planner/gang/build.h"
#include "planner/queue/turn.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

struct ordering {
    const struct placement_policy *policy;
    int64_t now;
};

/* Its wait, in units of its run time. Starved gangs are all equal, and so go by age. */
static double urgency(const struct decision *decision, const struct ordering *ordering)
{
    int64_t waited = MAX(ordering->now - decision->gang->created, 0);
    if (!ordering->policy->shortest_first || waited >= ordering->policy->claim_after)
        return INFINITY;
    int64_t run_time = ordering_run_time(decision) ? decision->run_time : USUAL_RUN_TIME;
    return (double)(waited + SECOND) / (double)MAX(run_time, SHORTEST_RUN_TIME);
}

/* Room stands idle for it: beside its members that have nodes, or where a move has reserved it. */
static bool goes_first(const struct decision *decision)
{
    return decision->moved || (!decision->growing && members_with_nodes(decision->gang));
}

static int compare_decisions(const void *left, const void *right, void *ordering)
{
    const struct decision *first = left;
    const struct decision *second = right;
    const struct gang *a = first->gang;
    const struct gang *b = second->gang;
    /* Where work is stopped for others, a lower priority that went first would lose its nodes. */
    bool preemption = placement_keeps_gangs_whole(((const struct ordering *)ordering)->policy);
    if (first->goes_first != second->goes_first && (!preemption || a->priority == b->priority))
        return first->goes_first ? -1 : 1;
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    if (first->growing != second->growing)
        return first->growing ? 1 : -1;
    double urgencies[] = {urgency(first, ordering), urgency(second, ordering)};
    int order = COMPARE(urgencies[1], urgencies[0]);
    order = order ? order : COMPARE(a->created, b->created);
    order = order ? order : COMPARE(a->arrival, b->arrival);
    if (order || !a->lone || !b->lone)
        return order;
    return pod_is_older(a->members->pod, b->members->pod)   ? -1
           : pod_is_older(b->members->pod, a->members->pod) ? 1
                                                            : strcmp(a->key, b->key);
}

/*
 * Each gang counts as if those of its team ahead of it had started, so that teams alternate. But a
 * small one is not charged for a large one, which may wait for long.
 */
static void count_load(struct decision *decision)
{
    struct queue_team *team = decision->team;
    int64_t ahead = MIN(team->waiting_gpus, (int64_t)team->gangs * decision->gpus);
    decision->load = team->load = MAX(team->load, team_load(team, ahead));
    if (decision->cause && decision->cause < WAIT_LEDGER)
        return;
    decision->leads_its_team = !team->gangs++;
    team->waiting_gpus += decision->gpus;
}

static bool take_turns_together(const struct decision *a, const struct decision *b)
{
    return a->gang->priority == b->gang->priority && a->goes_first == b->goes_first &&
           a->growing == b->growing;
}

static int compare_loads(const void *left, const void *right)
{
    const struct decision *a = left;
    const struct decision *b = right;
    int order = COMPARE(a->load, b->load);
    return order ? order : COMPARE(a->position, b->position);
}

/* A claim would be in vain if it went to another team whenever the loads changed. */
static void keep_claimants_ahead(const struct queue *queue, struct decision *first, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct gang_claim *claim = ledger_claim(queue->input->ledger, first[i].gang->key);
        for (size_t at = 0; claim && claim->nodes.count && !claim->lower_only && at <= i; at++)
            if (first[at].team == first[i].team) {
                first[at].load = 0;
                first[at].precedes_a_claim = at < i;
            }
    }
}

/* Nothing that was behind a gang which Kueue has admitted may pass it, and so take its claim. */
static void order_by_team(const struct queue *queue, struct decision *first, size_t count)
{
    struct arena *arena = queue->snapshot->arena;
    struct decision *others = ARENA_NEW(arena, struct decision, count);
    struct decision *kueues = NULL;
    size_t other_count = 0;
    size_t kueue_count = 0;
    for (size_t i = 0; i < count; i++) {
        first[i].position = i;
        *(first[i].is_kueues ? ARENA_PUSH(arena, kueues, kueue_count) : &others[other_count++]) =
            first[i];
    }
    keep_claimants_ahead(queue, others, other_count);
    qsort(others, other_count, sizeof *others, compare_loads);
    for (size_t other = 0, kueue = 0; other + kueue < count; first++) {
        bool is_kueues_turn =
            kueue < kueue_count &&
            (other == other_count || kueues[kueue].position < others[other].position);
        *first = is_kueues_turn ? kueues[kueue++] : others[other++];
    }
}

void order_queue(const struct queue *queue)
{
    struct decision *decisions = queue->input->decisions;
    size_t count = queue->input->count;
    for (size_t i = 0; i < count; i++)
        decisions[i].goes_first = goes_first(&decisions[i]);
    if (count)
        qsort_r(decisions, count, sizeof *decisions, compare_decisions,
                &(struct ordering){queue->policy, queue->now});
    for (size_t first = 0, end = 0; queue->teams.count > 1 && first < count; first = end) {
        for (; end < count && take_turns_together(&decisions[first], &decisions[end]); end++)
            count_load(&decisions[end]);
        if (!decisions[first].goes_first)
            order_by_team(queue, &decisions[first], end - first);
    }
    for (size_t i = 0; i < count; i++)
        decisions[i].position = i + 1;
}
