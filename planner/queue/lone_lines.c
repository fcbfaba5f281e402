#include "planner/queue/lone_lines.h"

#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "planner/gang/build.h"

#include <sys/param.h>

enum {
    MOST_LINES_A_NAMESPACE = 64 /* in a step, as each is a search */
};

struct line {
    uint64_t id;
    struct pods pods; /* the oldest is the first */
    UT_hash_handle hh;
};

struct selection {
    const struct planner_cache *cache;
    struct arena *arena;
    const struct ledger *ledger;
    struct names *in_ledger; /* UIDs */
    struct node_infos with_free_gpus;
    struct gangs gangs;
};

uint64_t lone_pod_line(const struct planner_cache *cache, struct arena *arena,
                       const struct pod *pod)
{
    struct resources demand = cache_demand(cache, arena, pod);
    uint64_t line = hash_number(pod->shape, (uint64_t)pod->priority * 2 + pod->never_preempts);
    for (size_t i = 0; i < demand.count; i++)
        line = hash_number(hash_number(line, demand.items[i].id), (uint64_t)demand.items[i].amount);
    return hash_text(line, pod->object.namespace);
}

static int compare_ages(const void *left, const void *right)
{
    const struct pod *a = *(const struct pod *const *)left;
    const struct pod *b = *(const struct pod *const *)right;
    return pod_is_older(a, b) ? -1 : pod_is_older(b, a);
}

static int compare_lines(const void *left, const void *right)
{
    const struct pods *a = &(*(struct line *const *)left)->pods;
    const struct pods *b = &(*(struct line *const *)right)->pods;
    int order = COMPARE(b->items[0]->priority, a->items[0]->priority);
    order = order ? order : compare_ages(a->items, b->items);
    return order ? order : strcmp(a->items[0]->object.key, b->items[0]->object.key);
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* By priority, and then by age. */
static struct line **form_lines(const struct planner_cache *cache, struct arena *arena,
                                const struct pods *waiting, size_t *count)
{
    struct line *by_id = NULL;
    struct line **lines = NULL;
    *count = 0;
    for (size_t i = 0; i < waiting->count; i++) {
        const struct pod *pod = waiting->items[i];
        uint64_t id = lone_pod_line(cache, arena, pod);
        struct line *line = NULL;
        HASH_FIND(hh, by_id, &id, sizeof id, line);
        if (!line) {
            line = *ARENA_PUSH(arena, lines, *count) = ARENA_NEW(arena, struct line, 1);
            line->id = id;
            HASH_ADD(hh, by_id, id, sizeof id, line);
        }
        *LIST_PUSH(arena, &line->pods) = pod;
        if (pod_is_older(pod, line->pods.items[0])) {
            line->pods.items[line->pods.count - 1] = line->pods.items[0];
            line->pods.items[0] = pod;
        }
    }
    HASH_CLEAR(hh, by_id);
    SORT(lines, *count, compare_lines);
    return lines;
}

static size_t room_for(const struct selection *selection, const struct pod *pod)
{
    struct resources demand = cache_demand(selection->cache, selection->arena, pod);
    const struct filter *filter = NULL;
    size_t room = 0;
    for (size_t i = 0; i < selection->with_free_gpus.count && room < MOST_OF_A_LINE; i++) {
        const struct node_info *node = selection->with_free_gpus.items[i];
        int slots = node_slots(node, &demand, LOAD_BOUND);
        if (slots && !filter)
            filter = cache_filter(selection->cache, selection->arena, pod);
        room += slots && !filter_node(filter, node, LOAD_BOUND) ? (size_t)slots : 0;
    }
    return MIN(room, MOST_OF_A_LINE);
}

/* Its plan or its claim must be followed up, wherever it stands. */
static bool is_in_ledger(const struct selection *selection, const struct pod *pod)
{
    return names_get(selection->in_ledger, pod->object.uid).count ||
           labels_get(&pod->annotations, KEY_PLAN);
}

static void take_from(struct selection *selection, struct pods *line, size_t wanted)
{
    struct arena *arena = selection->arena;
    struct gang *last = NULL;
    size_t taken = 0;
    if (wanted > 1)
        SORT(line->items, line->count, compare_ages);
    for (size_t i = 0; i < line->count; i++) {
        const struct pod *pod = line->items[i];
        /* It may have become a member since the watch brought it, by a claim or a workload. */
        if ((taken >= wanted && !is_in_ledger(selection, pod)) ||
            cache_is_member(selection->cache, arena, pod))
            continue;
        struct gang *gang =
            cache_gang_of_one(selection->cache, arena, pod, lone_pod_key(arena, pod));
        if (!gang)
            continue;
        gang->alike_ahead = last;
        gang->alike_behind = line->count - ++taken;
        *LIST_PUSH(arena, &selection->gangs) = last = gang;
    }
}

static void note_key(struct selection *selection, const char *key)
{
    const struct pod *pod = lone_pod_by_key(selection->cache, selection->arena, key);
    if (pod)
        names_add(&selection->in_ledger, selection->arena, pod->object.uid, NULL);
}

static void survey(struct selection *selection)
{
    EACH (plan, selection->ledger)
        note_key(selection, plan->gang);
    EACH (claim, selection->ledger)
        note_key(selection, claim->gang);
    struct node_infos nodes = cluster_nodes(cache_cluster(selection->cache));
    for (size_t i = 0; i < nodes.count; i++)
        if (cache_free_gpus(selection->cache, nodes.items[i], LOAD_BOUND) > 0)
            *LIST_PUSH(selection->arena, &selection->with_free_gpus) = nodes.items[i];
}

struct lone_lines lone_lines_of(const struct planner_cache *cache, struct arena *arena,
                                const struct pods *waiting, const struct ledger *ledger)
{
    struct selection selection = {cache, arena, ledger, .in_ledger = NULL};
    struct lone_lines found = {0};
    struct names *namespaces = NULL;
    size_t count = 0;
    struct line **lines = form_lines(cache, arena, waiting, &count);
    if (count && ledger)
        survey(&selection);
    for (size_t i = 0; i < count; i++) {
        struct pods *pods = &lines[i]->pods;
        const struct pod *first = pods->items[0];
        struct resources demand = cache_demand(cache, arena, first);
        if (!cache_gpus(cache, &demand))
            continue;
        size_t wanted = pods->count;
        if (ledger && names_add(&namespaces, arena, first->object.namespace, NULL)->count >
                          MOST_LINES_A_NAMESPACE)
            wanted = 0;
        else if (ledger && wanted > 1)
            wanted = room_for(&selection, first) + 1;
        take_from(&selection, pods, wanted);
        if (wanted)
            *ARENA_PUSH(arena, found.lines, found.line_count) = lines[i]->id;
    }
    SORT(found.lines, found.line_count, compare_ids);
    found.gangs = selection.gangs;
    return found;
}

bool lone_lines_have(const struct lone_lines *lines, const struct planner_cache *cache,
                     struct arena *arena, const struct pod *pod)
{
    uint64_t id = lone_pod_line(cache, arena, pod);
    return lines->line_count &&
           bsearch(&id, lines->lines, lines->line_count, sizeof id, compare_ids);
}
