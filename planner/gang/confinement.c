/* Subgroups of members, each numbered by the first of its members. */
#include "planner/gang/gang.h"

#include <stdlib.h>
#include <sys/param.h>

struct confinement confinement_by_label(const struct policy *policy, const char *label)
{
    int level = policy_level_by_label(policy, label);
    return (struct confinement){.level = level, .label = level < 0 ? label : NULL};
}

/* NULL if there are too many. */
static struct confinement *find_or_add(struct arena *arena, struct gang *gang,
                                       struct confinement where)
{
    for (int i = 0; i < gang->confinement_count; i++) {
        struct confinement *known = &gang->confinements[i];
        if (known->level == where.level && text_equal(known->label, where.label) &&
            known->if_possible == where.if_possible)
            return known;
    }
    if (gang->confinement_count == MOST_CONFINEMENTS)
        return NULL;
    if (!gang->confinement_count) {
        size_t count = gang->member_count * MOST_CONFINEMENTS;
        int *subgroups = memset(ARENA_NEW(arena, int, count), -1, count * sizeof(int));
        for (size_t i = 0; i < gang->member_count; i++)
            gang->members[i].subgroups = subgroups + i * MOST_CONFINEMENTS;
        gang->confinements = ARENA_NEW(arena, struct confinement, MOST_CONFINEMENTS);
    }
    where.subgroup_count = (int)gang->member_count;
    gang->confinements[gang->confinement_count] = where;
    return &gang->confinements[gang->confinement_count++];
}

static int first_of(struct member *members, int confinement, int member)
{
    int *own = &members[member].subgroups[confinement];
    int first = *own < 0 ? member : *own;
    while (members[first].subgroups[confinement] >= 0 &&
           members[first].subgroups[confinement] != first)
        first = members[first].subgroups[confinement];
    return *own = first;
}

static int compare_keys(const void *left, const void *right, void *context)
{
    const uint64_t *keys = context;
    uint64_t a = keys[*(const int *)left];
    uint64_t b = keys[*(const int *)right];
    return a != b ? COMPARE(a, b) : *(const int *)left - *(const int *)right;
}

static void join(struct gang *gang, int confinement, const uint64_t *keys)
{
    struct member *members = gang->members;
    int *order = xcalloc(gang->member_count + 1, sizeof *order);
    size_t count = 0;
    for (size_t i = 0; i < gang->member_count; i++)
        if (!keys || keys[i])
            order[count++] = (int)i;
    if (keys)
        qsort_r(order, count, sizeof *order, compare_keys, (void *)keys);
    for (size_t i = 0; i < count; i++) {
        int own = first_of(members, confinement, order[i]);
        if (!i || (keys && keys[order[i]] != keys[order[i - 1]]))
            continue;
        int other = first_of(members, confinement, order[i - 1]);
        members[MAX(own, other)].subgroups[confinement] = MIN(own, other);
    }
    for (size_t i = 0; i < gang->member_count; i++)
        if (members[i].subgroups[confinement] >= 0)
            first_of(members, confinement, (int)i);
    free(order);
}

void gang_confine(struct arena *arena, struct gang *gang, struct confinement where,
                  const uint64_t *keys)
{
    bool any = !keys;
    bool whole = true;
    for (size_t i = 0; keys && i < gang->member_count; i++) {
        any = any || keys[i];
        whole = whole && keys[i] == keys[0];
    }
    if (!any)
        return;
    if (whole && where.level >= 0) {
        gang->required_level = MAX(gang->required_level, where.level);
        return;
    }
    const struct confinement *confinement = find_or_add(arena, gang, where);
    if (confinement)
        join(gang, (int)(confinement - gang->confinements), keys);
    else
        gang_note_ignored(arena, gang,
                          arena_printf(arena,
                                       "its members are kept together by more than %d levels and "
                                       "node labels, and the rest are left to the scheduler",
                                       MOST_CONFINEMENTS));
}
