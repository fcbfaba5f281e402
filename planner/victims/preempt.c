/* The candidates for preemption: work of lower priority, and work that has overrun. */
#include "base/string_map.h"
#include "planner/durations.h"
#include "planner/victims/search.h"
#include "planner/victims/surplus.h"
#include "planner/victims/work.h"

#include <sys/param.h>

static int64_t priority_of(const struct victim_rules *rules, const struct pod *pod)
{
    return strings_contain(&rules->overran, pod->object.uid) ? INT64_MIN : pod->priority;
}

bool pod_is_spared(const struct planner_cache *cache, const struct strings *spared,
                   const struct pod *pod)
{
    return strings_contain(spared, pod->object.uid) ||
           strings_contain(&cache_policy(cache)->exempt_namespaces, pod->object.namespace);
}

struct candidates {
    struct victim_search *search;
    const struct victim_rules *rules;
    struct names *gangs_added;
};

/* A requeued workload says so itself, however long it has waited since. `key` may be NULL. */
static enum victim_loss loss_of(const struct candidates *candidates, const struct pod *pod,
                                const char *key)
{
    const struct snapshot *view = candidates->search->view;
    const struct workload *workload = pod_workload(view->cache, pod);
    if (workload && workload->suspension.suspended)
        return LOSS_NONE;
    if (view->reservations->now >= pod->started + MOVE_COOL_DOWN)
        return LOSS_WHOLE;
    struct names *stops = candidates->rules->stopped_at;
    const int64_t *stopped_at =
        stops ? names_get(stops, work_identity(view->cache, pod, key)).value : NULL;
    bool has_restarted = (workload && workload->suspension.queued_since) ||
                         (stopped_at && pod->object.created + SECOND > *stopped_at);
    return has_restarted ? LOSS_WHOLE_AGAIN : LOSS_WHOLE;
}

static void add_pod(const struct candidates *candidates, struct victim *victim,
                    const struct pod *pod, const struct node_info *node)
{
    const struct victim_rules *rules = candidates->rules;
    struct snapshot *view = candidates->search->view;
    search_add_pod(candidates->search, victim, pod, node,
                   cache_demand(view->cache, view->arena, pod));
    int64_t priority = priority_of(rules, pod);
    victim->priority = victim->loss == LOSS_NONE ? INT64_MIN : MAX(victim->priority, priority);
    victim->spared |= priority >= rules->below || pod_is_spared(view->cache, &rules->spared, pod);
}

/* Only evictions can take a part of a gang, and they must not be what fails its job. */
static const bool *surplus_to_evict(const struct snapshot *view, const struct gang *gang)
{
    const bool *surplus = gang_surplus(view->arena, view->reservations, gang);
    size_t lost = gang->leaving;
    for (size_t i = 0; surplus && i < gang->member_count; i++)
        lost += surplus[i] || snapshot_is_leaving(view, gang->members[i].pod);
    return surplus && may_evict_a_part(view->cache, gang->members->pod, lost) ? surplus : NULL;
}

static void add_members(const struct candidates *candidates, struct victim *minimum)
{
    struct victim_search *search = candidates->search;
    const struct gang *gang = minimum->gang;
    const bool *surplus = minimum->loss == LOSS_NONE ? NULL : surplus_to_evict(search->view, gang);
    struct victim *victim = minimum;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        if (!surplus || !surplus[i]) {
            victim = minimum;
        } else if (victim == minimum || !same_unit(gang, member - 1, member)) {
            victim = search_add_victim(search, gang);
            victim->loss = LOSS_SURPLUS;
            victim->minimum = minimum;
            *LIST_PUSH(search->view->arena, &minimum->surplus) = victim;
        }
        if (member->bound)
            add_pod(candidates, victim, member->pod, member->node);
    }
    if (minimum->pod_count && is_suspended_with_its_gang(search->view->cache, gang->master))
        add_pod(candidates, minimum, gang->master,
                cache_node(search->view->cache, gang->master->node_name));
    minimum->last_resort |= minimum->pod_count && search->request.gang->lone;
    for (size_t i = 0; i < minimum->surplus.count; i++) {
        struct victim *unit = minimum->surplus.items[i];
        unit->last_resort |= search->request.gang->lone;
        minimum->priority = MAX(minimum->priority, unit->priority);
        minimum->spared |= unit->spared;
        minimum->last_resort |= unit->last_resort;
    }
}

static void add_candidates(struct candidates *candidates, const struct node_info *node)
{
    struct victim_search *search = candidates->search;
    const struct victim_rules *rules = candidates->rules;
    struct snapshot *view = search->view;
    for (size_t i = 0; i < node->pod_count; i++) {
        const struct pod *pod = node->pods[i];
        if (pod->object.deleting || pod->resident || priority_of(rules, pod) >= rules->below ||
            snapshot_is_leaving(view, pod))
            continue;
        struct needing_gang needing = gang_that_needs(view->cache, view->arena, pod);
        const char *key = needing.as_member ? needing.key : NULL;
        if (text_equal(key, search->request.gang->key) ||
            names_get(candidates->gangs_added, key).count)
            continue;
        bool ends_a_gang = !key && needing.key && cache_gang_runs(view->cache, needing.key);
        if (ends_a_gang && is_suspended_with_its_gang(view->cache, pod))
            continue;
        const struct gang *gang = key ? cache_gang(view->cache, view->arena, key) : NULL;
        struct victim *victim = search_add_victim(search, gang);
        victim->last_resort = ends_a_gang;
        victim->loss = loss_of(candidates, gang ? gang->members->pod : pod, key);
        if (gang)
            add_members(candidates, victim);
        if (victim->pod_count)
            names_add(&candidates->gangs_added, view->arena, key, NULL);
        else
            add_pod(candidates, victim, pod, node);
    }
}

struct victim_choice victims_to_preempt(struct snapshot *snapshot,
                                        const struct place_request *request,
                                        const struct victim_rules *rules)
{
    struct arena arena = {0};
    struct victim_search search = search_open(snapshot, &arena, request, rules);
    struct candidates candidates = {.search = &search, .rules = rules};
    for (int i = 0; i < snapshot->topology->leaf_count; i++)
        add_candidates(&candidates, snapshot->topology->leaves[i].node);
    struct victim_choice choice = search_run(&search);
    arena_free(&arena);
    return choice;
}
