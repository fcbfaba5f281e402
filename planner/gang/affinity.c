/* Required pod affinity, anti-affinity and host ports between a gang's own members. */
#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "filter/predicates.h"
#include "planner/gang/build.h"

enum {
    MOST_CLASSES = 256 /* comparing them takes time by their square */
};

struct classes {
    struct arena *arena;
    const struct cluster *cluster;
    struct gang *gang;
    const struct pod *pods[MOST_CLASSES]; /* one of each */
    int count;
};

static bool has_rules(const struct pod *pod)
{
    const struct constraints *constraints = pod->constraints;
    return constraints->affinity.count || constraints->anti_affinity.count ||
           constraints->port_count;
}

/* The number of the hash among those seen, or -1 if there are too many. */
static int number_of(uint64_t *seen, int *count, uint64_t hash)
{
    for (int at = *count; at-- > 0;)
        if (seen[at] == hash)
            return at;
    if (*count == MOST_CLASSES)
        return -1;
    seen[*count] = hash;
    return (*count)++;
}

static uint64_t hash_selection(uint64_t hash, const struct constraints *rules,
                               const struct pod *pod)
{
    hash = hash_number(hash, all_terms_select(&rules->affinity, pod));
    for (size_t i = 0; i < rules->anti_affinity.count; i++)
        hash = hash_number(hash, term_selects(&rules->anti_affinity.items[i], pod));
    return hash;
}

/* Members are of one class if they have the same rules, and the same rules select them. */
static bool find_classes(struct classes *classes)
{
    struct gang *gang = classes->gang;
    uint64_t seen[MOST_CLASSES];
    const struct constraints *rules[MOST_CLASSES];
    int rule_count = 0;
    EACH (member, gang) {
        const struct pod *pod = member->pod;
        if (!has_rules(pod))
            continue;
        int number = number_of(seen, &rule_count, pod->shape);
        if (number < 0)
            return false;
        rules[number] = pod->constraints;
    }
    for (size_t i = 0; rule_count && i < gang->member_count; i++) {
        const struct pod *pod = gang->members[i].pod;
        uint64_t hash = has_rules(pod) ? pod->shape : HASH_START;
        for (int at = 0; at < rule_count; at++)
            // NOLINTNEXTLINE(clang-analyzer-core.*): number_of counts them
            hash = hash_selection(hash, rules[at], pod);
        int number = number_of(seen, &classes->count, hash);
        if (number < 0)
            return false;
        gang->members[i].affinity_class = number;
        classes->pods[number] = pod;
    }
    return true;
}

static void separate(const struct classes *classes, const char *label, int a, int b)
{
    struct gang *gang = classes->gang;
    label = text_equal(label, KEY_HOSTNAME) ? NULL : label;
    size_t at = 0;
    while (at < gang->separation_count && !text_equal(gang->separations[at].label, label))
        at++;
    if (at == gang->separation_count)
        *ARENA_PUSH(classes->arena, gang->separations, gang->separation_count) =
            (struct separation){
                label, ARENA_NEW(classes->arena, bool, (size_t)(classes->count * classes->count))};
    bool *between = gang->separations[at].between;
    between[a * classes->count + b] = between[b * classes->count + a] = true;
}

struct domain_search {
    const struct pod_terms *terms;
    const char *key;
    const char *first;
    bool several;
};

static void note_domain(void *context, const struct neighbour *other)
{
    struct domain_search *search = context;
    if (search->several || other->pod->object.deleting ||
        !all_terms_select(search->terms, other->pod))
        return;
    const char *value = labels_get(&other->node->object->labels, search->key);
    search->several = search->first && value && !text_equal(search->first, value);
    search->first = search->first ? search->first : value;
}

/* Then members may join any of those pods, and the filters keep them to such domains. */
static bool runs_in_several(const struct cluster *cluster, const struct pod_terms *terms,
                            const char *key)
{
    struct domain_search search = {.terms = terms, .key = key};
    neighbours_selected(&(struct neighbours){.cluster = cluster}, &terms->items->pods, note_domain,
                        &search);
    return search.several;
}

/* The scheduler is content with any one of the pods selected; being with all suits every order. */
static void attract(const struct classes *classes, int class, uint64_t *keys)
{
    struct gang *gang = classes->gang;
    const struct pod_terms *terms = &classes->pods[class]->constraints->affinity;
    bool selected[MOST_CLASSES] = {0};
    bool any = false;
    for (int other = 0; other < classes->count; other++)
        any |= selected[other] = all_terms_select(terms, classes->pods[other]);
    gang->minds_other_pods |= any;
    for (size_t i = 0; any && i < gang->member_count; i++)
        keys[i] =
            gang->members[i].affinity_class == class || selected[gang->members[i].affinity_class];
    for (size_t i = 0; any && i < terms->count; i++)
        if (!runs_in_several(classes->cluster, terms, terms->items[i].topology_key))
            gang_confine(classes->arena, gang,
                         (struct confinement){.level = -1, .label = terms->items[i].topology_key},
                         keys);
}

void gang_add_affinity(struct arena *arena, const struct cluster *cluster, struct gang *gang)
{
    struct classes classes = {.arena = arena, .cluster = cluster, .gang = gang};
    if (!find_classes(&classes)) {
        gang_note_ignored(classes.arena, gang,
                          arena_printf(classes.arena,
                                       "its members have more than %d sorts of affinity to each "
                                       "other, which are left to the scheduler",
                                       MOST_CLASSES));
        for (size_t i = 0; i < gang->member_count; i++)
            gang->members[i].affinity_class = 0;
        return;
    }
    gang->class_count = classes.count;
    uint64_t *keys = classes.count ? ARENA_NEW(classes.arena, uint64_t, gang->member_count) : NULL;
    for (int class = 0; class < classes.count; class ++) {
        const struct pod *pod = classes.pods[class];
        const struct pod_terms *repelling = &pod->constraints->anti_affinity;
        attract(&classes, class, keys);
        for (int other = 0; other < classes.count; other++) {
            for (size_t i = 0; i < repelling->count; i++)
                if (term_selects(&repelling->items[i], classes.pods[other]))
                    separate(&classes, repelling->items[i].topology_key, class, other);
            if (ports_clash(pod, classes.pods[other]))
                separate(&classes, NULL, class, other);
        }
    }
}
