/* One run of the simulation. The same number always gives the same run. */
#pragma once

#include "tests/sim/invariants/invariants.h"

struct seed_result {
    bool failed;
    enum invariant invariant;
    char detail[200]; /* its start */

    /* What it came across. */
    int64_t steps, pods, stops;
};

/* `story` may be NULL. */
struct seed_result seed_run(unsigned seed, FILE *story);
/* With those of draw.h's extras, and not its own. */
struct seed_result seed_run_with(unsigned seed, unsigned extras, FILE *story);
