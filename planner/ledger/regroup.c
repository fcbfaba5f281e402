/*
 * A change to the policy's workloads can leave a plan under a key that its pods no longer have, and
 * the first release stored a plan for each role.
 */
#include "planner/ledger/ledger.h"

static void merge(struct arena *arena, struct plan *into, const struct plan *plan,
                  const struct gang *gang)
{
    EACH (member, gang) {
        const struct assignment *own = plan_assignment(plan, member->pod->object.uid);
        for (size_t at = 0; own && at < plan->assignment_count; at++) {
            struct assignment assignment = plan->assignments[at];
            assignment.rank += assignment.rank < 0 ? 0 : member->rank - own->rank;
            assignment.rank = assignment.rank < 0 ? -1 : assignment.rank;
            *ARENA_PUSH(arena, into->assignments, into->assignment_count) = assignment;
        }
        if (own)
            return;
    }
}

const struct ledger *ledger_regroup(struct arena *arena, const struct ledger *ledger,
                                    const struct planner_cache *cache, const struct gangs *gangs)
{
    const struct plan **strays = NULL;
    size_t count = 0;
    for (size_t i = 0; i < ledger->plan_count; i++)
        if (!cache_pods(cache, ledger->plans[i].gang)->count)
            *ARENA_PUSH(arena, strays, count) = &ledger->plans[i];
    if (!count)
        return ledger;

    /* The strays stay too, and are dropped like the plan of any gang that has gone. */
    struct ledger *regrouped = ARENA_COPY(arena, ledger, 1);
    regrouped->plans = ARENA_NEW(arena, struct plan, ledger->plan_count + gangs->count);
    memcpy(regrouped->plans, ledger->plans, ledger->plan_count * sizeof *ledger->plans);
    for (size_t i = 0; i < gangs->count; i++) {
        const struct gang *gang = gangs->items[i];
        struct plan plan = {.gang = gang->key, .priority = gang->priority};
        for (size_t at = 0; at < count && !ledger_plan(ledger, gang->key); at++)
            merge(arena, &plan, strays[at], gang);
        plan_sort(&plan);
        if (plan.assignment_count)
            regrouped->plans[regrouped->plan_count++] = plan;
    }
    ledger_sort(regrouped);
    return regrouped;
}
