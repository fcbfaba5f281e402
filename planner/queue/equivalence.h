/* What one run of the queue has learnt of a gang, shared by all that ask for the same. */
#pragma once

#include "planner/placement/diagnosis.h"
#include "planner/placement/place.h"

/* For the gangs of a class that the same claims and maintenance bar. */
struct cached_fit {
    int64_t horizon;   /* the last start of a claim or of maintenance that they would run into */
    const char *team;  /* theirs, if a claim keeps it off; else NULL */
    uint64_t standing; /* as standing_with_bookings gives it */
    struct cached_fit *next;
    struct estimate_line *lines; /* kept by planner/queue/estimate.c */

    /* The rest holds only until a gang starts or claims. */
    unsigned changes;
    bool searched;
    struct placement placement;
    bool takes_held_room;
    struct diagnosis diagnosis; /* once it has a reason */
    bool cannot_preempt[2];     /* for any span, and for its ideal */
    bool cannot_claim[2];       /* nodes that come free soon, and any */
    bool blocked;               /* as in struct claim_choice */
};

struct equivalence_class {
    const struct gang *gang; /* the first of its kind */
    struct pod_signature **signatures;
    uint64_t spread; /* as spread_counted_hash gives it */
    bool ideal_known;
    struct placement ideal; /* its nodes may be left out */
    struct cached_fit *fits;
    struct equivalence_class *next;
};

struct equivalence_classes {
    struct snapshot *snapshot;
    struct class_table *table;
    unsigned changes; /* the caller counts each start and each claim */
};

struct equivalence_class *equivalence_class_of(struct equivalence_classes *classes,
                                               const struct gang *gang);
struct cached_fit *equivalence_fit(const struct equivalence_classes *classes,
                                   struct equivalence_class *class, int64_t horizon,
                                   const char *team, uint64_t standing);

/* On empty nodes, wherever it runs now. Alike gangs cost one search; each must outlast the
 * snapshot. */
struct span ideal_span(struct snapshot *snapshot, const struct gang *gang);
