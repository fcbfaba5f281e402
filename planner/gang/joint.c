#include "planner/gang/joint.h"

#include "planner/gang/build.h"

#include <sys/param.h>

const char *grove_base_gang(const struct pod *pod)
{
    const char *base = labels_get(&pod->labels, "grove.io/base-podgang");
    return base ? base : labels_get(&pod->labels, "grove.io/podgang");
}

/* Confines the members from `first` on as those of `source`, whose copies they are. */
static void confine_alike(struct arena *arena, struct gang *gang, const struct gang *source,
                          size_t first)
{
    uint64_t *keys = ARENA_NEW(arena, uint64_t, gang->member_count);
    for (int at = source->required_level < 0 ? 0 : -1; at < source->confinement_count; at++) {
        for (size_t i = 0; i < source->member_count; i++)
            keys[first + i] = at < 0 ? 1 : (uint64_t)(source->members[i].subgroups[at] + 1);
        gang_confine(arena, gang,
                     at < 0 ? (struct confinement){.level = source->required_level}
                            : source->confinements[at],
                     keys);
    }
}

static void append(struct arena *arena, struct gang *joint, const struct gang *gang, bool needed)
{
    bool is_peer = joint->member_count > 0;
    const struct gang_role *last = is_peer ? &joint->roles[joint->role_count - 1] : NULL;
    int first_rank = last ? last->first_rank + last->ranks : 0;
    EACH (member, gang) {
        struct member *copy = ARENA_PUSH(arena, joint->members, joint->member_count);
        *copy = *member;
        copy->rank += first_rank;
        copy->role += (int)joint->role_count;
        copy->placeholder |= is_peer && !member->bound;
    }
    size_t least = gang->min_size ? gang->min_size : gang->member_count;
    joint->min_size += needed ? least : 0;
    for (size_t i = 0; i < gang->role_count; i++) {
        struct gang_role *role = ARENA_PUSH(arena, joint->roles, joint->role_count);
        *role = gang->roles[i];
        role->first_rank += first_rank;
        role->least = needed ? role->least : 0;
    }
}

/* That one fixes the domain, and is all that matters of its gang. */
static const struct gang *one_bound_member(struct arena *arena, const struct gang *gang)
{
    EACH (member, gang)
        if (member->bound && member->node->object) {
            struct gang *one = ARENA_NEW(arena, struct gang, 1);
            *one = (struct gang){.members = ARENA_COPY(arena, member, 1),
                                 .member_count = 1,
                                 .roles = ARENA_NEW(arena, struct gang_role, 1),
                                 .role_count = 1,
                                 .required_level = -1};
            *one->roles = (struct gang_role){.ranks = 1, .least = 1, .unit = 1};
            one->members->rank = one->members->role = 0;
            return one;
        }
    return NULL;
}

struct gang *gang_with_peers(const struct membership_context *context,
                             const struct cluster *cluster, const struct gang *gang,
                             struct peers *peers, const char *label)
{
    struct arena *arena = context->arena;
    struct gang *joint = ARENA_COPY(arena, gang, 1);
    joint->members = NULL;
    joint->roles = NULL;
    joint->separations = NULL;
    joint->member_count = joint->min_size = joint->role_count = joint->separation_count = 0;
    joint->confinement_count = 0;
    joint->required_level = -1;
    joint->uniform = false;

    const struct gang *parts[MOST_ROLES] = {gang};
    size_t count = 1;
    append(arena, joint, gang, true);
    for (struct peer *peer = peers->items; peer < peers->items + peers->count; peer++) {
        const struct gang *bound = one_bound_member(arena, peer->gang);
        const struct gang *part = bound ? bound : peer->gang;
        if (joint->role_count + part->role_count > MOST_ROLES ||
            joint->member_count + part->member_count >
                (size_t)context->policy->placement.max_gang_size)
            continue;
        peer->first = joint->member_count;
        append(arena, joint, parts[count++] = part, peer->needed || bound);
        peer->end = joint->member_count;
    }
    joint->size = joint->member_count;
    for (size_t i = 0, first = 0; i < count; first += parts[i++]->member_count)
        confine_alike(arena, joint, parts[i], first);
    if (label)
        gang_confine(arena, joint, confinement_by_label(context->policy, label), NULL);
    gang_add_affinity(arena, cluster, joint);
    return joint;
}

struct gang *gang_with_whole_replicas(struct arena *arena, const struct gang *gang, int level)
{
    bool any = false;
    for (size_t i = 0; i < gang->role_count; i++)
        any |= gang->roles[i].hosts > 1;
    if (!any)
        return NULL;
    struct gang *copy = gang_copy(arena, gang);
    copy->confinement_count = 0;
    confine_alike(arena, copy, gang, 0);
    uint64_t *keys = ARENA_NEW(arena, uint64_t, gang->member_count);
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        const struct gang_role *role = &gang->roles[member->role];
        if (role->hosts > 1 && !member->pinned)
            keys[i] =
                (uint64_t)(member->rank - (member->rank - role->first_rank) % role->hosts) + 1;
    }
    gang_confine(arena, copy, (struct confinement){.level = level}, keys);
    return copy;
}
