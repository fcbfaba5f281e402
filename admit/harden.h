/* spec.harden: fills in what a gate requires and a pod leaves unsaid. It only ever tightens. */
#pragma once

#include "admit/evaluate.h"

#define KEY_FILLED_IN "harden.topogate.io/filled-in"

struct hardening {
    struct manifest manifest; /* a copy with the changes, or the original if there are none */
    struct filled_fields filled;
};

/*
 * By the gates that have `harden`, or with `evaluation->harden_all` by every gate. Any other gate
 * fills in only the containers that an operator added, and only what it would otherwise deny.
 */
struct hardening harden(const struct evaluation *evaluation, const struct manifest *manifest);
/* Only those containers, whatever the gate. */
struct hardening harden_added_containers(const struct evaluation *evaluation,
                                         const struct manifest *manifest);

/* Adds a pod's changes to a JSON Patch, with an annotation that names them. */
void hardening_add_steps(struct arena *arena, const struct hardening *hardening, cJSON *steps);
