#include "planner/queue/equivalence.h"

#include "base/hash.h"
#include "planner/spread/spread.h"

#include <utlist.h>

struct class_table {
    struct equivalence_class *buckets[127];
};

static bool has_clean_record(const struct gang *gang)
{
    return !gang->avoided.count && !gang->refused.count;
}

/* Nothing in its past sets it apart from another gang of the same pods. */
static bool is_newcomer(const struct gang *gang)
{
    EACH (member, gang)
        if (member->node || member->former_node)
            return false;
    return has_clean_record(gang);
}

static bool same_rules(const struct gang *a, const struct gang *b)
{
    bool same = a->required_level == b->required_level &&
                a->confinement_count == b->confinement_count &&
                a->separation_count == b->separation_count && a->class_count == b->class_count &&
                a->role_count == b->role_count;
    for (size_t i = 0; same && i < a->role_count; i++)
        same = a->roles[i].hosts == b->roles[i].hosts;
    for (int i = 0; same && i < a->confinement_count; i++)
        same = a->confinements[i].level == b->confinements[i].level &&
               text_equal(a->confinements[i].label, b->confinements[i].label) &&
               a->confinements[i].if_possible == b->confinements[i].if_possible &&
               !a->confinements[i].values && !b->confinements[i].values;
    for (size_t i = 0; same && i < a->separation_count; i++)
        same = text_equal(a->separations[i].label, b->separations[i].label) &&
               !memcmp(a->separations[i].between, b->separations[i].between,
                       (size_t)a->class_count * (size_t)a->class_count * sizeof(bool));
    return same;
}

static bool same_part(const struct member *a, const struct member *b, int confinements)
{
    return a->role == b->role && a->affinity_class == b->affinity_class && a->pinned == b->pinned &&
           (!confinements ||
            !memcmp(a->subgroups, b->subgroups, (size_t)confinements * sizeof(int)));
}

static bool same_request(const struct equivalence_class *known, const struct gang *gang,
                         struct pod_signature *const *signatures)
{
    const struct gang *other = known->gang;
    if (gang->member_count != other->member_count || gang->priority != other->priority ||
        !same_rules(gang, other))
        return false;
    for (size_t i = 0; i < gang->member_count; i++)
        if (signatures[i] != known->signatures[i] ||
            !same_part(&gang->members[i], &other->members[i], gang->confinement_count))
            return false;
    return true;
}

static struct equivalence_class *class_among(struct class_table **table, struct snapshot *snapshot,
                                             const struct gang *gang, enum load load, bool shared)
{
    struct pod_signature **signatures = snapshot_signatures(snapshot, gang);
    uint64_t spread = shared ? spread_counted_hash(snapshot, gang, load) : 0;
    if (!*table)
        *table = ARENA_NEW(snapshot->arena, struct class_table, 1);
    uint64_t hash =
        hash_number(spread + gang->member_count, gang->member_count ? (uintptr_t)*signatures : 0);
    struct equivalence_class **list = &(*table)->buckets[hash % COUNT((*table)->buckets)];
    struct equivalence_class *class = shared ? *list : NULL;
    while (class && (class->spread != spread || !same_request(class, gang, signatures)))
        class = class->next;
    if (!class) {
        class = ARENA_NEW(snapshot->arena, struct equivalence_class, 1);
        *class =
            (struct equivalence_class){.gang = gang, .signatures = signatures, .spread = spread};
        if (shared)
            LL_PREPEND(*list, class);
    }
    return class;
}

struct equivalence_class *equivalence_class_of(struct equivalence_classes *classes,
                                               const struct gang *gang)
{
    return class_among(&classes->table, classes->snapshot, gang, LOAD_BOUND, is_newcomer(gang));
}

struct span ideal_span(struct snapshot *snapshot, const struct gang *gang)
{
    struct equivalence_class *class =
        class_among(&snapshot->ideals, snapshot, gang, LOAD_RESIDENT, has_clean_record(gang));
    if (!class->ideal_known)
        class->ideal =
            place_gang(snapshot, &(struct place_request){.gang = gang, .mode = PLACE_IDEAL});
    class->ideal_known = true;
    return class->ideal.span;
}

struct cached_fit *equivalence_fit(const struct equivalence_classes *classes,
                                   struct equivalence_class *class, int64_t horizon,
                                   const char *team, uint64_t standing)
{
    struct cached_fit *fit = class->fits;
    while (fit && (fit->horizon != horizon || fit->team != team || fit->standing != standing))
        fit = fit->next;
    if (!fit) {
        fit = ARENA_NEW(classes->snapshot->arena, struct cached_fit, 1);
        *fit = (struct cached_fit){horizon, team, standing, .next = NULL};
        LL_PREPEND(class->fits, fit);
    }
    if (fit->changes != classes->changes)
        *fit = (struct cached_fit){horizon, team, standing, .next = fit->next,
                                   .changes = classes->changes};
    return fit;
}
