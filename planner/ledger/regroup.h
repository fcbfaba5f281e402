/* Plans that are stored under keys which their pods no longer have. */
#pragma once

#include "planner/ledger/ledger.h"

/*
 * Gives each such plan to the gang that its pods are in now, as one plan if there are several. A
 * change to the policy's workloads can cause that, and the first release stored a plan for each
 * role.
 */
const struct ledger *ledger_regroup(struct arena *arena, const struct ledger *ledger,
                                    const struct planner_cache *cache, const struct gangs *gangs);
