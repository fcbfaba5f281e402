#include "planner/placement/span_floor.h"

#include <sys/param.h>

enum {
    MOST_SIGNATURES = 8,
    MOST_UNITS_A_MEMBER = 4 /* finer units would cost more than the search that they save */
};

/* The members as so many equal units of GPUs. */
struct units {
    struct pod_signature *signatures[MOST_SIGNATURES];
    int signature_count;
    int gpus; /* in each */
    int count;
};

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

static bool find_units(const struct placement_attempt *attempt, const struct group *group,
                       struct units *units)
{
    int total = 0;
    for (int i = 0; i < group->count; i++) {
        struct pod_signature *signature = attempt->signatures[group->items[i]];
        int at = 0;
        while (at < units->signature_count && units->signatures[at] != signature)
            at++;
        if (at == MOST_SIGNATURES)
            return false;
        units->signatures[at] = signature;
        units->signature_count = MAX(units->signature_count, at + 1);
        units->gpus = common_divisor(signature->gpus, units->gpus);
        total += signature->gpus;
    }
    units->count = units->gpus ? total / units->gpus : 0;
    return units->count && units->count <= MIN(MOST_UNITS_A_MEMBER * group->count, MOST_MEMBERS);
}

static int units_on(const struct placement_attempt *attempt, const struct units *units,
                    int position)
{
    const struct snapshot *snapshot = attempt->snapshot;
    int gpus = 0;
    for (int i = 0; i < units->signature_count; i++)
        gpus += snapshot_slots(snapshot, units->signatures[i], position, attempt->load) *
                units->signatures[i]->gpus;
    if (attempt->health.no_degraded && snapshot->capacities[position].degraded)
        return 0;
    return MIN(gpus, snapshot->capacities[position].gpus[attempt->load == LOAD_RESIDENT]) /
           units->gpus;
}

struct span span_floor(struct placement_attempt *attempt, const struct group *group,
                       const struct domain *within, struct segments segments)
{
    const struct topology *topology = attempt->topology;
    struct units units = {0};
    if (attempt->placed || attempt->exceeds_capacities || !find_units(attempt, group, &units))
        return (struct span){0};
    struct feasible_nodes pool = {attempt->snapshot->feasible_nodes, 0};
    for (int position = within->first; position < within->first + within->count; position++) {
        int slots = units_on(attempt, &units, position);
        if (slots)
            pool.items[pool.count++] = (struct feasible_node){.position = position, .slots = slots};
    }
    struct span_request request = {.members = units.count,
                                   .gpus_each = units.gpus,
                                   .segment_size = units.count == group->count ? segments.size : 0,
                                   .segment_tier = topology_tier(topology, segments.level)};
    span_cost cost = 0;
    struct span span = {0};
    if (!least_span(topology, &request, &pool, &cost))
        return span;
    const struct topology_leaf *previous = NULL;
    for (int i = 0; i < pool.count; i++) {
        const struct topology_leaf *leaf = &topology->leaves[pool.items[i].position];
        for (int tier = 0; pool.items[i].taken && tier < topology->tier_count; tier++)
            span.at[topology->tiers[tier].level] +=
                !previous || previous->path[tier] != leaf->path[tier];
        previous = pool.items[i].taken ? leaf : previous;
    }
    return span;
}
