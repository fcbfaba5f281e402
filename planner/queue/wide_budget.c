#include "planner/queue/wide_budget.h"

#include <sys/param.h>

enum {
    MOST_CREDIT = 30, /* in wide starts; the debt is bounded alike */
    OVERDRAFT = 12,   /* up to this debt, patience is still halved */
    LONGEST_LINE = 5, /* gangs of its size must wait ahead of a gang that starts wide at once: this
                         many with little credit, and fewer with more */
};

static int size_class(const struct gang *gang)
{
    int class = 0;
    while ((size_t)1 << class < gang->member_count)
        class ++;
    return class;
}

void wide_budget_count_wait(struct wide_budget *wide_budget, const struct gang *gang)
{
    wide_budget->line[size_class(gang)]++;
}

void wide_budget_count_start(struct wide_budget *wide_budget, double share, bool wide)
{
    double credit = wide_budget->credit + share - wide;
    wide_budget->credit = share > 0 ? MAX(-MOST_CREDIT, MIN(credit, MOST_CREDIT)) : 0;
}

bool wide_budget_ends_patience(const struct wide_budget *wide_budget, const struct gang *gang)
{
    return wide_budget->credit >= 1 && wide_budget->line[size_class(gang)] >=
                                           LONGEST_LINE * (1 - wide_budget->credit / MOST_CREDIT);
}

bool wide_budget_halves_patience(const struct wide_budget *wide_budget)
{
    return wide_budget->credit >= -OVERDRAFT;
}
