#include "planner/reconcile/reconciler.h"

#include "base/clock.h"
#include "cluster/fields/well_known.h"
#include "cluster/objects/devices.h"
#include "cluster/objects/volumes.h"
#include "planner/reconcile/cycle.h"

#include <stdlib.h>
#include <sys/param.h>

#define LONGEST_SETTLE_FACTOR 4
#define LONG_AGO (INT64_MIN / 2) /* the monotonic clock starts at boot, so 0 may be recent */
#define PROTECTED_FOR (30 * SECOND)
#define RESYNC_EVERY (SECOND / 2)

struct reconciler {
    struct planner_cache *cache;
    struct queue *queue;
    struct gang_state *states;
    struct lone_pods lone_pods;
    struct gangs unsettled; /* from a cycle until reconciler_remember */
    struct link_warning *link_warnings;
    struct backoff_entry *protected_pods;
    struct shadow_totals shadow_totals;
    struct moves moves;
    struct unschedulable unschedulable;

    bool replay;
    bool has_news; /* since reconciler_take_news */
    bool departed; /* a gang's member freed its node since the latest cycle */
    int64_t first_departure;
    int64_t last_departure;

    bool check_links; /* a node has changed, or a member has been bound */
    bool has_unplanned_pods;
    bool room_freed;
    bool has_requeued;
    int64_t resync_at;
    int64_t estimate_at;

    double write_tokens; /* for writes that only tell a reason */
    int64_t write_tokens_at;
};

static void observe_member(struct reconciler *reconciler, struct arena *arena, const char *key,
                           const struct pod *old, const struct pod *new)
{
    if (cache_policy(reconciler->cache)->placement.shadow) {
        if (!old)
            gang_state_of(&reconciler->states, key);
        return;
    }
    if (old && old->node_name && !old->finished && (!new || new->finished))
        reconciler->departed = true;
    if (pod_is_running(old) && !pod_is_running(new))
        gang_state_add_freed(
            gang_state_of(&reconciler->states, key),
            &(struct assignment){.pod = old->object.uid,
                                 .node = old->node_name,
                                 .rank = cache_pod_rank(reconciler->cache, old),
                                 .demand = cache_demand(reconciler->cache, arena, old)});
    struct gang_state *state = gang_state_find(reconciler->states, key);
    if (pod_is_running(new) && !pod_is_running(old)) {
        reconciler->check_links = true;
        if (state)
            state->progressed = true;
    }
    if (state)
        state->unschedulable = false;
    if (state && !new)
        gang_state_forget_pod(state, old->object.uid);
}

static void observe_pod(struct reconciler *reconciler, const struct pod *old, const struct pod *new)
{
    struct arena arena = {0};
    const struct pod *pod = new ? new : old;
    const char *key = cache_gang_key(reconciler->cache, &arena, pod);
    lone_pods_observe(&reconciler->lone_pods, reconciler->cache, old, new, key != NULL);
    if (key)
        observe_member(reconciler, &arena, key, old, new);
    if (new && (!key || cache_policy(reconciler->cache)->placement.shadow) &&
        is_unplanned_pod(reconciler->cache, &arena, new))
        reconciler->has_unplanned_pods = true;
    arena_free(&arena);
}

/* As when a kubelet reports on a container, which is most of what the watch brings. */
static bool runs_on_as_before(const struct pod *old, const struct pod *new)
{
    return pod_is_running(old) && pod_is_running(new) &&
           text_equal(old->object.uid, new->object.uid) && old->object.shared &&
           old->object.shared == new->object.shared && old->shape == new->shape &&
           old->started == new->started &&
           old->run_time.length ==
               new->run_time.length &&text_equal(old->extended_claim, new->extended_claim) &&
           !old->claim_count &&labels_equal(&old->annotations, &new->annotations);
}

/* Not so a pod that is created or bound, nor a workload. */
static bool may_add_room(const struct object *old, const struct object *new)
{
    const struct kind *kind = (new ? new : old)->kind;
    if (kind == &pod_kind)
        return old && (((const struct pod *)old)->node_name || !new || new->deleting);
    return !kind->namespaced || kind == &device_claim_kind || kind == &pvc_kind;
}

static void observe(void *context, const struct object *old, const struct object *new)
{
    struct reconciler *reconciler = context;
    const struct kind *kind = (new ? new : old)->kind;
    if (kind != &pod_kind || !runs_on_as_before((const struct pod *)old, (const struct pod *)new)) {
        reconciler->has_news = true;
        reconciler->unschedulable.room_grew |= may_add_room(old, new);
    }
    reconciler->has_requeued = reconciler->has_requeued || is_requeued(new);
    if (kind == &node_kind) {
        reconciler->check_links = true;
        reconciler->room_freed |= old && ((const struct node *)old)->maintenance.end;
    } else if (kind == &pod_kind && old && new && !text_equal(old->uid, new->uid)) {
        observe_pod(reconciler, (const struct pod *)old, NULL);
        observe_pod(reconciler, NULL, (const struct pod *)new);
    } else if (kind == &pod_kind) {
        observe_pod(reconciler, (const struct pod *)old, (const struct pod *)new);
    }
}

struct reconciler *reconciler_new(struct planner_cache *cache)
{
    struct reconciler *reconciler = xcalloc(1, sizeof *reconciler);
    reconciler->cache = cache;
    reconciler->first_departure = reconciler->last_departure = LONG_AGO;
    reconciler->queue = queue_new();
    cache_observe(cache, observe, reconciler);
    return reconciler;
}

struct lone_pods *reconciler_lone_pods(struct reconciler *reconciler)
{
    return &reconciler->lone_pods;
}

bool reconciler_take_news(struct reconciler *reconciler)
{
    bool news = reconciler->has_news;
    reconciler->has_news = false;
    return news;
}

void reconciler_set_replay(struct reconciler *reconciler, bool replay)
{
    reconciler->replay = replay;
}

void reconciler_follow(struct reconciler *reconciler)
{
    unschedulable_flush(&reconciler->unschedulable);
    gang_state_sweep(&reconciler->states);
    links_free(&reconciler->link_warnings);
    moves_clear(&reconciler->moves);
}

void reconciler_commit_failed(struct reconciler *reconciler, const struct actions *actions)
{
    unschedulable_flush(&reconciler->unschedulable);
    for (size_t i = 0; i < actions->departure_count; i++)
        gang_state_add_freed(gang_state_of(&reconciler->states, actions->departures[i].gang),
                             &actions->departures[i].assignment);
}

void reconciler_reconsider(struct reconciler *reconciler)
{
    unschedulable_flush(&reconciler->unschedulable);
    reconciler->check_links = reconciler->has_unplanned_pods = reconciler->room_freed = true;
    reconciler->shadow_totals = (struct shadow_totals){0};
}

void reconciler_free(struct reconciler *reconciler)
{
    if (!reconciler)
        return;
    cache_observe(reconciler->cache, NULL, NULL);
    reconciler_follow(reconciler);
    lone_pods_clear(&reconciler->lone_pods);
    backoff_free(&reconciler->protected_pods);
    queue_free(reconciler->queue);
    free(reconciler);
}

void reconciler_remember(struct reconciler *reconciler)
{
    if (!cache_policy(reconciler->cache)->placement.shadow)
        cache_remember(reconciler->cache, &reconciler->unsettled);
    reconciler->unsettled = (struct gangs){0};
}

void reconciler_eviction_refused(struct reconciler *reconciler, const char *pod_uid, int64_t now)
{
    backoff_add(&reconciler->protected_pods, pod_uid, now + PROTECTED_FOR);
}

bool scheduler_is_served(const struct policy *policy, const struct ledger_state *stored,
                         const char *name)
{
    const struct placement_policy *placement = &policy->placement;
    name = name ? name : "default-scheduler";
    if (placement->scheduler_names.count)
        return strings_contain(&placement->scheduler_names, name);
    return strings_contain(&stored->schedulers, name) ||
           text_equal(name, placement->route_to ? placement->route_to : "default-scheduler");
}

static bool is_ours(const struct reconciler *reconciler, const struct cycle_state *cycle,
                    const struct ledger_state *stored, const struct gang *gang)
{
    /*
     * No scheduler calls about a gated pod, but the gate is a request to be planned. And one member
     * is enough: the others may be from before its workload was routed here.
     */
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct pod *pod = gang->members[i].pod;
        if (strings_contain(&pod->scheduling_gates, KEY_GANG) ||
            scheduler_is_served(cache_policy(cycle->cache), stored, pod->scheduler_name))
            return true;
    }
    /* Its gate is lifted once it is planned, and it must still be told why it has given up. */
    const struct gang_state *state = gang_state_find(reconciler->states, gang->key);
    return ledger_plan(cycle->ledger, gang->key) || (state && state->stall.resting);
}

static void add_gang(struct reconciler *reconciler, struct cycle_state *cycle,
                     struct gang_cycles *entries, struct gang *gang)
{
    struct gang_state *state = gang_state_of(&reconciler->states, gang->key);
    state->seen = true;
    state->entry = entries->count;
    if (state->progressed) {
        state->progress_at = cycle->now;
        state->progressed = state->warned = state->gave_up = false;
    }
    gang->refused =
        backoff_names(&state->refused_nodes, cycle->arena, cycle->now, &cycle->actions->revisit);
    struct gang_cycle *entry = ARENA_PUSH(cycle->arena, entries->items, entries->count);
    *entry = (struct gang_cycle){.gang = gang,
                                 .state = state,
                                 .issued = ARENA_NEW(cycle->arena, int64_t, gang->member_count)};
    for (size_t i = 0; i < gang->member_count; i++)
        entry->bound += gang->members[i].bound;
}

static bool is_unschedulable(void *states, const char *key)
{
    const struct gang_state *state = gang_state_find(states, key);
    return state && state->unschedulable;
}

static struct gang_cycles open_gangs(struct reconciler *reconciler, struct cycle_state *cycle,
                                     const struct ledger_state *stored)
{
    struct gang_cycles entries = {0};
    struct gangs unsettled = reconciler->unsettled = cache_gangs_except(
        cycle->cache, cycle->arena, GANGS_UNSETTLED, is_unschedulable, reconciler->states);
    for (size_t i = 0; i < unsettled.count; i++)
        if (!gang_is_whole(unsettled.items[i]) &&
            is_ours(reconciler, cycle, stored, unsettled.items[i]))
            add_gang(reconciler, cycle, &entries, unsettled.items[i]);
    cycle->states = reconciler->states;
    struct gangs starved = unplanned_pods_starved(cycle, stored);
    for (size_t i = 0; i < starved.count; i++)
        add_gang(reconciler, cycle, &entries, starved.items[i]);
    for (size_t i = 0; i < cycle->ledger->plan_count; i++) {
        const char *key = cycle->ledger->plans[i].gang;
        const struct gang_state *state = gang_state_find(reconciler->states, key);
        struct gang *gang =
            state && state->seen ? NULL : cache_gang(cycle->cache, cycle->arena, key);
        if (gang)
            add_gang(reconciler, cycle, &entries, gang);
    }
    return entries;
}

/* A gang that ends frees its nodes pod by pod, and the first that suffice are seldom the best. */
static int64_t settled_at(struct reconciler *reconciler, const struct cycle_state *cycle)
{
    int64_t settle = cycle->policy->settle;
    if (reconciler->departed) {
        if (cycle->now >= reconciler->last_departure + settle)
            reconciler->first_departure = cycle->now;
        reconciler->last_departure = cycle->now;
        reconciler->departed = false;
    }
    return MIN(reconciler->last_departure + settle,
               reconciler->first_departure + settle * LONGEST_SETTLE_FACTOR);
}

static void close_gang(struct cycle_state *cycle, const struct gang_cycle *entry)
{
    struct actions *actions = cycle->actions;
    struct plan plan = plan_to_store(cycle, entry);
    if (plan.assignment_count) {
        *ARENA_PUSH(cycle->arena, actions->ledger.plans, actions->ledger.plan_count) = plan;
        if (!cycle->replay)
            release_members(cycle, entry, &plan);
        unplanned_pods_retry(cycle, entry, &plan);
    }
    stalled_report(cycle, entry);
    incomplete_report(cycle, entry);

    actions->planned_pods += entry->spare.assignment_count;
    for (size_t i = 0; i < entry->gang->member_count; i++)
        actions->planned_pods += entry->gang->members[i].node && !entry->gang->members[i].bound;
    if (entry->reason && !gang_has_minimum(entry->gang)) {
        int64_t since = entry->bound ? cycle->wall - (cycle->now - entry->state->progress_at)
                                     : entry->gang->created;
        actions->oldest_wait_began = MIN(actions->oldest_wait_began, since);
    }
}

static void plan_gangs(struct reconciler *reconciler, struct cycle_state *cycle,
                       const struct ledger_state *stored)
{
    unschedulable_begin_cycle(cycle, &reconciler->unschedulable);
    struct gang_cycles entries = open_gangs(reconciler, cycle, stored);

    for (size_t i = 0; i < entries.count; i++) {
        restore_plan(cycle, &entries.items[i]);
        stalled_expire(cycle, &entries.items[i]);
        incomplete_expire(cycle, &entries.items[i]);
        required_level_guard(cycle, &entries.items[i]);
    }
    cycle->states = reconciler->states;
    struct strings protected_pods = backoff_names(&reconciler->protected_pods, cycle->arena,
                                                  cycle->now, &cycle->actions->revisit);
    queue_context(reconciler->queue)->spared = protected_pods;
    int64_t settled = settled_at(reconciler, cycle);
    moves_hold_room(cycle, &reconciler->moves, &entries, &protected_pods);
    schedule_gangs(cycle, &entries, reconciler->queue, settled);
    for (size_t i = 0; i < entries.count; i++)
        close_gang(cycle, &entries.items[i]);
    moves_order(cycle, &reconciler->moves, &protected_pods, settled);
    ledger_sort(&cycle->actions->ledger);

    double earned =
        (double)MAX(0, cycle->now - reconciler->write_tokens_at) * WAITING_WRITES_A_SECOND / SECOND;
    reconciler->write_tokens = MIN(reconciler->write_tokens + earned, WAITING_WRITES_AT_ONCE);
    reconciler->write_tokens_at = cycle->now;
    for (size_t i = 0; i < entries.count; i++)
        tell_pending_reason(cycle, &entries.items[i], &reconciler->write_tokens);
    unplanned_pods_tell_set_aside(cycle, stored, &reconciler->write_tokens);
    unschedulable_end_cycle(cycle, &reconciler->unschedulable, &entries, reconciler->write_tokens);
}

/* In shadow, a state is made when a member is created, and lasts while the gang is unsettled. */
static void shadow_gangs(struct reconciler *reconciler, struct cycle_state *cycle)
{
    for (struct gang_state *state = reconciler->states; state; state = state->hh.next) {
        struct gang *gang = cache_gang(cycle->cache, cycle->arena, state->gang);
        if (!gang)
            continue;
        for (size_t i = 0; i < gang->member_count; i++)
            state->seen = state->seen || !gang->members[i].bound || gang->not_ready_reason;
        if (!gang->not_ready_reason && !gang->foreign_gate && gang->member_count)
            shadow_report(cycle, state, gang, &reconciler->shadow_totals);
    }
    moves_hold_room(cycle, &reconciler->moves, &(struct gang_cycles){0}, &(struct strings){0});
    moves_order(cycle, &reconciler->moves, &(struct strings){0}, 0);
    if (cycle->actions->comparison_count)
        cycle->actions->shadow_summary = shadow_summary(cycle, &reconciler->shadow_totals);
}

/* These walk every node, pod or workload, so they run only when there is cause, and not often. */
static void resync(struct reconciler *reconciler, struct cycle_state *cycle)
{
    reconciler->room_freed =
        reconciler->has_unplanned_pods &&
        (reconciler->room_freed || ledger_frees_room(cycle->ledger, &cycle->actions->ledger));
    if (!(reconciler->check_links || reconciler->has_unplanned_pods || reconciler->has_requeued) ||
        !cycle_due(cycle, reconciler->resync_at))
        return;
    reconciler->resync_at = cycle->now + RESYNC_EVERY;
    if (reconciler->check_links && !cycle->policy->shadow)
        links_warn(cycle, &reconciler->link_warnings);
    size_t writes = cycle->actions->write_count;
    if (reconciler->has_unplanned_pods)
        reconciler->has_unplanned_pods = unplanned_pods_free(cycle, reconciler->room_freed);
    reconciler->has_requeued = reconciler->has_requeued && requeued_resume(cycle);
    if (cycle->actions->write_count > writes || reconciler->has_requeued)
        cycle_due(cycle, reconciler->resync_at);
    reconciler->check_links = reconciler->room_freed = false;
}

struct actions(reconcile)(struct reconciler *reconciler, struct arena *arena,
                          const struct ledger_state *stored, struct instant now,
                          struct queue_result *queue)
{
    const struct policy *policy = cache_policy(reconciler->cache);
    struct actions actions = {
        .ledger = {.generation = stored->ledger.generation, .term = stored->ledger.term},
        .oldest_wait_began = NEVER,
        .revisit = NEVER,
    };
    struct cycle_state cycle = {.arena = arena,
                                .cache = reconciler->cache,
                                .policy = &policy->placement,
                                .ledger = &stored->ledger,
                                .key = &stored->key,
                                .lone_pods = &reconciler->lone_pods,
                                .estimate_at = &reconciler->estimate_at,
                                .overlay = {.arena = arena},
                                .replay = reconciler->replay,
                                .now = now.monotonic,
                                .wall = now.wall,
                                .actions = &actions};
    cache_topology(reconciler->cache);
    if (policy->placement.shadow)
        shadow_gangs(reconciler, &cycle);
    else
        plan_gangs(reconciler, &cycle, stored);
    if (!cycle.replay)
        resync(reconciler, &cycle);
    gang_state_sweep(&reconciler->states);
    if (cycle.queue_result.timeline)
        cycle.queue_result.timeline->snapshot->overlay =
            memcpy(ARENA_NEW(arena, struct overlay, 1), &cycle.overlay, sizeof cycle.overlay);
    if (queue)
        *queue = cycle.queue_result;
    return actions;
}
