/*
 * What each node has room for, worked out once for each shape of pod and shared by the gangs of one
 * pass. It lives in an arena, and holds until the world's next change.
 */
#pragma once

#include "filter/filter.h"
#include "gang/world.h"
#include "score/least_span.h"

/* Pods that ask for the same and may use the same nodes. */
struct shape {
    const struct pod *pod;
    struct resources demand;
    int gpus;
    const struct filter *filter;

    int16_t *known_slots[2]; /* by position, plus one; now, and on an empty node */
    struct shape *next;
};

struct survey {
    struct world *world;
    const struct fleet *fleet;
    struct arena *arena;
    struct shape *shapes;
    struct label_ids *labels;
    struct resources **shifts; /* by position */
    struct offer *offers;      /* scratch, one for each node */
};

struct survey *survey_new(struct world *world, struct arena *arena);
/* By member, in `arena`. */
struct shape **survey_shapes(struct survey *survey, struct arena *arena, const struct gang *gang);

/* How many more pods fit, or 0 if the node does not suit them. `load` is not LOAD_BOUND. */
int survey_slots(struct survey *survey, struct shape *shape, int position, enum load load);
/* Reserves a member's room in the cluster. */
void survey_reserve(struct survey *survey, struct host *host, const struct resources *demand);
/* Supposes that room is freed (`sign` 1) or taken (-1), until the opposite call. */
void survey_shift(struct survey *survey, int position, const struct resources *demand, int sign);

/* A number up to the count of nodes, equal for equal values of a label; 0 if the node lacks it. */
int survey_label(struct survey *survey, const char *key, int position);
