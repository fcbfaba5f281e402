/* The order of the queue. */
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
    int64_t run_time = decision->run_time ? decision->run_time : USUAL_RUN_TIME;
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
    return order ? order : COMPARE(a->arrival, b->arrival);
}

void order_queue(struct decision *decisions, size_t count, const struct placement_policy *policy,
                 int64_t now)
{
    for (size_t i = 0; i < count; i++)
        decisions[i].goes_first = goes_first(&decisions[i]);
    if (count)
        qsort_r(decisions, count, sizeof *decisions, compare_decisions,
                &(struct ordering){policy, now});
    for (size_t i = 0; i < count; i++)
        decisions[i].position = i + 1;
}
