/*
 * widePercent: which gangs start wide before their patience ends. Each multi-node gang that starts
 * earns that share of a credit, and a wide start costs a whole one. Credit is spent where the wait
 * would be longest: far back in the line of gangs of about one size, or half through the patience.
 */
#pragma once

#include "planner/gang/gang.h"

enum {
    SIZE_CLASSES = 32
};

/* A zeroed one is ready to use. */
struct wide_budget {
    double credit;          /* lasts from step to step */
    int line[SIZE_CLASSES]; /* gangs that have been left waiting in this step */
};

void wide_budget_count_wait(struct wide_budget *wide_budget, const struct gang *gang);
void wide_budget_count_start(struct wide_budget *wide_budget, double share, bool wide);
bool wide_budget_ends_patience(const struct wide_budget *wide_budget, const struct gang *gang);
bool wide_budget_halves_patience(const struct wide_budget *wide_budget);
