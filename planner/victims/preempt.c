/* The candidates for preemption: work of lower priority, and work that has overrun. */
#include "base/string_map.h"
#include "planner/victims/search.h"

#include <sys/param.h>

static int64_t priority_of(const struct victim_rules *rules, const struct pod *pod)
{
    return strings_contain(&rules->overran, pod->object.uid) ? INT64_MIN : pod->priority;
}

static void add_pod(struct victim_search *search, const struct victim_rules *rules,
                    struct victim *victim, const struct pod *pod, const struct node_info *node)
{
    struct snapshot *view = search->view;
    search_add_pod(search, victim, pod, node, cache_demand(view->cache, view->arena, pod));
    int64_t priority = priority_of(rules, pod);
    victim->priority = MAX(victim->priority, priority);
    victim->spared |= priority >= rules->below || strings_contain(&rules->spared, pod->object.uid);
}

static void add_candidates(struct victim_search *search, const struct victim_rules *rules,
                           const struct node_info *node, struct names **gangs_added)
{
    struct snapshot *view = search->view;
    for (size_t i = 0; i < node->pod_count; i++) {
        const struct pod *pod = node->pods[i];
        if (pod->object.deleting || pod->resident || priority_of(rules, pod) >= rules->below ||
            snapshot_is_leaving(view, pod))
            continue;
        const char *key = cache_gang_key(view->cache, view->arena, pod);
        if (text_equal(key, search->request.gang->key) || names_get(*gangs_added, key).count)
            continue;
        const struct gang *gang = key ? cache_gang(view->cache, view->arena, key) : NULL;
        struct victim *victim = search_add_victim(search, gang);
        for (size_t at = 0; gang && at < gang->member_count; at++)
            if (gang->members[at].bound)
                add_pod(search, rules, victim, gang->members[at].pod, gang->members[at].node);
        if (victim->pod_count) {
            names_add(gangs_added, view->arena, key, NULL);
            victim->last_resort |= search->request.gang->lone;
        } else {
            add_pod(search, rules, victim, pod, node);
        }
    }
}

struct victim_choice victims_to_preempt(struct snapshot *snapshot,
                                        const struct place_request *request,
                                        const struct victim_rules *rules)
{
    struct arena arena = {0};
    struct victim_search search = search_open(snapshot, &arena, request, rules);
    struct names *gangs_added = NULL;
    for (int i = 0; i < snapshot->topology->leaf_count; i++)
        add_candidates(&search, rules, snapshot->topology->leaves[i].node, &gangs_added);
    struct victim_choice choice = search_run(&search);
    arena_free(&arena);
    return choice;
}
