/* The calls that a round makes about the ledger's Secret. */
#pragma once

#include "planner/step/replica.h"
#include "tests/sim/world/api.h"

/* Gives a reference to the Secret as it then stands, or NULL if the call is refused. */
const struct ledger_secret *secret_call(struct world *world, const struct round *round);
