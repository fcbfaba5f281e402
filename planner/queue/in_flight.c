#include "planner/queue/in_flight.h"

#include "filter/predicates.h"

#include <stdlib.h>

/* A gang's members that are about to be bound. */
struct arrival {
    const struct gang *gang;
    struct node_info *const *nodes; /* by member; NULL for those that the members have */
};

static const struct node_info *destination(const struct arrival *arrival, size_t index)
{
    const struct member *member = &arrival->gang->members[index];
    const struct node_info *node = arrival->nodes ? arrival->nodes[index] : member->node;
    /* A pod that is yet to be made could keep the other gang waiting for long. */
    return member->bound || (member->placeholder && !arrival->nodes) || !node || !node->object
               ? NULL
               : node;
}

static bool is_counted(const struct spread_constraint *constraint, const struct arrival *other)
{
    for (size_t i = 0; i < other->gang->member_count; i++)
        if (destination(other, i) && spread_selects(constraint, other->gang->members[i].pod))
            return true;
    return false;
}

/* Whether a member with this shape would share a domain with a pod that the term selects. */
static bool is_too_near(struct snapshot *snapshot, const struct pod_term *term, uint64_t shape,
                        const struct arrival *own, const struct arrival *other)
{
    bool *taken = NULL;
    for (size_t i = 0; i < other->gang->member_count; i++) {
        const struct node_info *node = destination(other, i);
        if (!node || !term_selects(term, other->gang->members[i].pod))
            continue;
        taken = taken ? taken : xcalloc((size_t)snapshot->topology->leaf_count + 1, sizeof *taken);
        taken[snapshot_label(snapshot, term->topology_key)[node->position]] = true;
    }
    bool near = false;
    for (size_t i = 0; taken && !near && i < own->gang->member_count; i++) {
        const struct node_info *node = destination(own, i);
        int value = node ? snapshot_label(snapshot, term->topology_key)[node->position] : 0;
        near = value && taken[value] && own->gang->members[i].pod->shape == shape;
    }
    free(taken);
    return near;
}

static bool minds(struct snapshot *snapshot, const struct arrival *own, const struct arrival *other)
{
    const struct pod *previous = NULL;
    for (size_t i = 0; i < own->gang->member_count; i++) {
        const struct pod *pod = own->gang->members[i].pod;
        if (!destination(own, i) || (previous && previous->shape == pod->shape))
            continue;
        previous = pod;
        const struct constraints *constraints = pod->constraints;
        for (size_t j = 0; j < constraints->spread_count; j++)
            if (is_counted(&constraints->spread[j], other))
                return true;
        for (size_t j = 0; j < constraints->anti_affinity.count; j++)
            if (is_too_near(snapshot, &constraints->anti_affinity.items[j], pod->shape, own, other))
                return true;
    }
    return false;
}

static bool has_rules(const struct gang *gang)
{
    EACH (member, gang) {
        const struct constraints *constraints = member->pod->constraints;
        if (constraints->spread_count || constraints->anti_affinity.count)
            return true;
    }
    return false;
}

bool in_flight_conflict(struct snapshot *snapshot, const struct in_flight *in_flight,
                        const struct gang *gang, const struct placement *placement)
{
    struct arrival own = {gang, placement->nodes};
    const struct gangs *gangs = has_rules(gang) ? &in_flight->all : &in_flight->with_rules;
    for (size_t i = 0; i < gangs->count; i++) {
        struct arrival other = {gangs->items[i], NULL};
        if (!text_equal(other.gang->key, gang->key) &&
            (minds(snapshot, &own, &other) || minds(snapshot, &other, &own)))
            return true;
    }
    return false;
}

void in_flight_note(struct arena *arena, struct in_flight *in_flight, struct gang *gang)
{
    size_t at = 0;
    while (at < gang->member_count && !destination(&(struct arrival){gang, NULL}, at))
        at++;
    if (at == gang->member_count)
        return;
    *LIST_PUSH(arena, &in_flight->all) = gang;
    if (has_rules(gang))
        *LIST_PUSH(arena, &in_flight->with_rules) = gang;
}
