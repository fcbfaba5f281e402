#include "planner/gang/gang.h"

#include "cluster/objects/workload.h"

size_t members_with_nodes(const struct gang *gang)
{
    size_t count = 0;
    EACH (member, gang)
        count += member->node != NULL;
    return count;
}

size_t members_bound(const struct gang *gang)
{
    size_t count = 0;
    EACH (member, gang)
        count += member->bound;
    return count;
}

bool same_shape(const struct member *a, const struct member *b)
{
    return a->role == b->role && resources_equal(&a->demand, &b->demand) &&
           filter_same(a->pod, b->pod) && !a->allocated && !b->allocated;
}

struct gang *gang_copy(struct arena *arena, const struct gang *gang)
{
    struct gang *copy = ARENA_COPY(arena, gang, 1);
    copy->members = ARENA_COPY(arena, gang->members, gang->member_count);
    return copy;
}

bool gang_is_whole(const struct gang *gang)
{
    return members_bound(gang) == gang->size;
}

bool gang_has_minimum(const struct gang *gang)
{
    int placed[MOST_ROLES] = {0};
    size_t total = 0;
    for (size_t i = 0; gang->min_size && i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        bool has_node = member->node != NULL;
        placed[member->role] += has_node;
        total += has_node;
        if (i && same_unit(gang, member - 1, member) && has_node != (member[-1].node != NULL))
            return false;
    }
    for (size_t i = 0; gang->min_size && i < gang->role_count; i++)
        if (placed[i] < gang->roles[i].least)
            return false;
    return gang->min_size && total >= gang->min_size;
}

bool gang_is_running(const struct gang *gang)
{
    return !gang->not_ready_reason && (gang_is_whole(gang) || gang_has_minimum(gang));
}

bool gang_is_confined(const struct gang *gang)
{
    return gang->required_level >= 0 || gang->confinement_count;
}

bool same_unit(const struct gang *gang, const struct member *a, const struct member *b)
{
    const struct gang_role *role = &gang->roles[a->role];
    return a->role == b->role &&
           (a->rank - role->first_rank) / role->unit == (b->rank - role->first_rank) / role->unit;
}

const char *member_role_name(const struct gang *gang, const struct member *member)
{
    return gang->role_count ? gang->roles[member->role].name : NULL;
}

void gang_note_ignored(struct arena *arena, struct gang *gang, const char *message)
{
    enum {
        MOST_MESSAGES = 8
    };
    if (gang->ignored.count < MOST_MESSAGES)
        strings_add_once(arena, &gang->ignored, message);
}
