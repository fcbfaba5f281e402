/* Kueue's topology annotations. Each binds one pod set, unless sets share a group's name. */
#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "planner/gang/build.h"

#define KEY_POD_SET "kueue.x-k8s.io/podset"

enum {
    MOST_POD_SETS = MOST_ROLES
};

struct pod_set {
    uint64_t key;
    const struct pod *pod; /* its first, which speaks for all */
    int role;
    int first_rank;
};

struct pod_sets {
    struct gang_builder *builder;
    struct arena *arena;
    struct pod_set items[MOST_POD_SETS];
    int count;
    int *of;        /* by member; -1 if it asks nothing, or Kueue has placed it */
    uint64_t *keys; /* scratch, by member */
};

static uint64_t pod_set_key(const struct gang_builder *builder, const struct member *member)
{
    const char *name = labels_get(&member->pod->labels, KEY_POD_SET);
    const struct workload *workload = builder->workload;
    if (!name && workload && workload->has_leader_template)
        name = text_equal(labels_get(&member->pod->labels, KEY_LWS_WORKER_INDEX), "0") ? "leader"
                                                                                       : "worker";
    uint64_t key = hash_number(hash_text(HASH_START, name), (uint64_t)member->role);
    return builder->row ? key : hash_text(key, member->pod->controller.uid);
}

static bool selects(const struct pod *pod, const char *label)
{
    const struct selector *selector = &pod->constraints->node_selector;
    for (size_t i = 0; i < selector->count; i++)
        if (text_equal(selector->items[i].key, label))
            return true;
    return false;
}

/* Kueue admits a pod to a domain by giving it that domain's labels as a node selector. */
static bool is_pinned_by(const struct pod *pod, const char *label)
{
    return (pod_asks_kueue(pod) || labels_get(&pod->labels, KEY_POD_SET)) && selects(pod, label);
}

static void find_pod_sets(struct pod_sets *sets)
{
    struct gang *gang = sets->builder->gang;
    for (size_t i = 0; i < gang->member_count; i++) {
        struct member *member = &gang->members[i];
        sets->of[i] = -1;
        if (member->pinned || !pod_asks_kueue(member->pod))
            continue;
        uint64_t key = pod_set_key(sets->builder, member);
        int at = 0;
        while (at < sets->count && sets->items[at].key != key)
            at++;
        if (at == MOST_POD_SETS)
            continue;
        /*
         * Counted from the role's start, so that slices stay as they are while members come and go.
         */
        bool opens_role = !i || member[-1].role != member->role;
        if (at == sets->count)
            sets->items[sets->count++] =
                (struct pod_set){key, member->pod, member->role,
                                 opens_role ? gang->roles[member->role].first_rank : member->rank};
        sets->of[i] = at;
    }
}

static void ignore(const struct pod_sets *sets, const char *key, const char *cause)
{
    gang_note_ignored(sets->arena, sets->builder->gang,
                      arena_printf(sets->arena, "%s is not applied: %s", key, cause));
}

/* Slices of `size` members, or with 0 the set and those of its group. */
static void confine(const struct pod_sets *sets, int index, struct confinement where, int64_t size)
{
    struct gang *gang = sets->builder->gang;
    const struct pod_set *set = &sets->items[index];
    const char *group = size ? NULL : pod_setting(set->pod, KEY_KUEUE_GROUP_NAME);
    for (size_t i = 0; i < gang->member_count; i++) {
        bool is_in =
            sets->of[i] == index ||
            (group && sets->of[i] >= 0 &&
             text_equal(group, pod_setting(sets->items[sets->of[i]].pod, KEY_KUEUE_GROUP_NAME)));
        sets->keys[i] =
            is_in ? 1 + (uint64_t)(size ? (gang->members[i].rank - set->first_rank) / size : 0) : 0;
    }
    gang_confine(sets->arena, gang, where, sets->keys);
}

static void confine_by_label(const struct pod_sets *sets, int index, const char *label,
                             int64_t size)
{
    if (label && *label && !is_pinned_by(sets->items[index].pod, label))
        confine(sets, index, confinement_by_label(sets->builder->context->policy, label), size);
}

static void add_nested_slices(const struct pod_sets *sets, int index, const char *text)
{
    struct error error = {"it is not a list"};
    struct reader reader = {.root = json_parse(sets->arena, text, strlen(text), &error),
                            .arena = sets->arena,
                            .borrow = true,
                            .error = &error};
    JSON_EACH (item, as_array(&reader, reader.root)) {
        const char *label =
            read_require(&reader, item, "topology") ? read_string(&reader, item, "topology") : NULL;
        int64_t size = read_require(&reader, item, "size")
                           ? read_int(&reader, item, "size", 1, MOST_REPLICAS, 1)
                           : 0;
        if (!reader.failed)
            confine_by_label(sets, index, label, size);
    }
    if (!reader.root || reader.failed)
        ignore(sets, KEY_KUEUE_SLICE_CONSTRAINTS, error.text);
}

static void add_slices(const struct pod_sets *sets, int index)
{
    const struct gang_builder *builder = sets->builder;
    const struct pod_set *set = &sets->items[index];
    const char *label = pod_setting(set->pod, KEY_KUEUE_SLICE_TOPOLOGY);
    const char *stated = pod_setting(set->pod, KEY_KUEUE_SLICE_SIZE);
    int level =
        pod_setting(set->pod, KEY_SEGMENT_SIZE)
            ? -1
            : policy_level(builder->context->policy, pod_setting(set->pod, KEY_SEGMENT_LEVEL));
    /* In a JobSet a slice is one Job, unless it says otherwise. */
    int64_t size = builder->row && builder->row->replicas_key ? builder->roles[set->role].hosts : 0;
    if (!label && !stated)
        return;
    if (stated ? !text_to_int(stated, 1, MOST_REPLICAS, &size) : !size)
        ignore(sets, KEY_KUEUE_SLICE_TOPOLOGY, "it needs a whole number in " KEY_KUEUE_SLICE_SIZE);
    else if (level >= 0)
        confine(sets, index, (struct confinement){.level = level}, size);
    else if (label)
        confine_by_label(sets, index, label, size);
    else
        ignore(sets, KEY_KUEUE_SLICE_SIZE, "it needs " KEY_KUEUE_SLICE_TOPOLOGY);
}

void builder_add_kueue_topology(struct gang_builder *builder)
{
    struct gang *gang = builder->gang;
    struct arena *arena = builder->context->arena;
    for (size_t i = 0; i < gang->member_count; i++)
        gang->members[i].pinned = selects(gang->members[i].pod, KEY_HOSTNAME) &&
                                  is_pinned_by(gang->members[i].pod, KEY_HOSTNAME);
    if (!builder->spec.has_operator_keys)
        return;
    struct pod_sets sets = {.builder = builder,
                            .arena = arena,
                            .of = ARENA_NEW(arena, int, gang->member_count),
                            .keys = ARENA_NEW(arena, uint64_t, gang->member_count)};
    find_pod_sets(&sets);
    for (int i = 0; i < sets.count; i++) {
        const struct pod *pod = sets.items[i].pod;
        const char *nested = pod_setting(pod, KEY_KUEUE_SLICE_CONSTRAINTS);
        const char *preferred = pod_setting(pod, KEY_KUEUE_PREFERRED_TOPOLOGY);
        confine_by_label(&sets, i, pod_setting(pod, KEY_KUEUE_TOPOLOGY), 0);
        add_slices(&sets, i);
        if (nested)
            add_nested_slices(&sets, i, nested);
        /*
         * Every gang takes the fewest domains of each level, which is all that a preference asks.
         */
        if (preferred && policy_level_by_label(builder->context->policy, preferred) < 0 &&
            !is_pinned_by(pod, preferred))
            ignore(&sets, KEY_KUEUE_PREFERRED_TOPOLOGY,
                   arena_printf(arena, "%.100s is not the label of one of the policy's levels",
                                preferred));
    }
}
