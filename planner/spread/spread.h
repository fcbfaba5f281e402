/* A gang's topology spread constraints, with the counts of pods that the scheduler will see. */
#pragma once

#include "planner/cache/snapshot.h"
#include "score/span/least_span.h"

enum {
    MOST_SPREAD_RULES = 64 /* different constraints in one gang; past that the scheduler decides */
};

/* One constraint of the members that have the same constraints. */
struct spread_rule {
    const struct spread_constraint *constraint;
    int *domain; /* by position, from 1 on; 0 for a node that it does not count */
    int domain_count;
    int *pods;            /* by domain */
    int *domains_holding; /* by count of pods */
    int fewest;           /* in any domain */
};

struct spread {
    const struct topology *topology;
    struct spread_rule rules[MOST_SPREAD_RULES];
    int rule_count;
    uint64_t *obeys, *counted_by; /* by member, a bit for each rule */
};

bool gang_has_spread(const struct gang *gang);
bool spread_selects(const struct spread_constraint *constraint, const struct pod *pod);
/* Equal for gangs whose constraints count the same members, and the same pods under the load. */
uint64_t spread_counted_hash(const struct snapshot *snapshot, const struct gang *gang,
                             enum load load);
/* Counts the pods that are bound, as far as the load and the snapshot have them. */
struct spread *spread_new(struct arena *arena, struct snapshot *snapshot, const struct gang *gang,
                          enum load load);

/* Counts a member as bound (`sign` 1), or takes that back (-1). */
void spread_count(struct spread *spread, int member, int position, int sign);
/* The count that the scheduler measures a domain's skew from. */
int spread_floor(const struct spread_rule *rule);
/* Whether the scheduler would bind the member there next. */
bool spread_allows(const struct spread *spread, int member, int position);

/*
 * As least_span, for members like `member`, with counts that end within their constraints. It
 * clears `exact` as bounded_span does. It may drop feasible nodes.
 */
bool spread_least_span(const struct spread *spread, int member, const struct span_request *request,
                       struct feasible_nodes *feasible_nodes, span_cost *cost, bool *exact);
