#include "planner/step/state.h"

#include "cluster/objects/devices.h"
#include "cluster/objects/volumes.h"
#include "planner/lifecycle/starts.h"

#include <stdlib.h>

static void add_news(struct planner_state *state, unsigned news)
{
    state->memory.news |= news;
    state->later_news |= news;
}

static void observe_member(struct planner_state *state, struct arena *arena, const char *key,
                           const struct pod *old, const struct pod *new)
{
    if (cache_policy(state->cache)->placement.shadow) {
        if (!old)
            record_of(&state->records, key)->step = state->steps;
        return;
    }
    if (old && old->node_name && !old->finished && (!new || new->finished))
        add_news(state, NEWS_DEPARTURE);
    /* A watch that lists again can miss the moment between a binding and a rejection. */
    bool was_rejected = old && !old->node_name && new &&new->finished &&new->not_started;
    if (was_rejected || (pod_is_running(old) && !pod_is_running(new))) {
        struct gang_record *left = record_of(&state->records, key);
        record_add_departure(left,
                             &(struct assignment){.pod = old->object.uid,
                                                  .node = (was_rejected ? new : old)->node_name,
                                                  .rank = cache_pod_rank(state->cache, old),
                                                  .demand = cache_demand(state->cache, arena, old),
                                                  .vacated = true});
        failed_start_note(left, state->cache, new);
        if (!new || !new->succeeded) {
            restart_note(left, state->cache, old);
            vacated_note(&state->vacated, state->cache, arena, was_rejected ? new : old);
        }
    }
    bool is_bound = pod_is_running(new) && !pod_is_running(old);
    add_news(state, is_bound ? NEWS_LINKS : 0);
    struct gang_record *record = record_find(state->records, key);
    if (record) {
        record->bindings += is_bound;
        record->changes++;
        record->step = state->steps;
    }
}

/* A master without GPUs is no member, but its gang starts only with it. */
static void observe_start(struct planner_state *state, struct arena *arena, const struct pod *old,
                          const struct pod *new)
{
    if (!new || pod_start_same(old ? old->not_started : NULL, new->not_started))
        return;
    const char *key = gang_that_needs(state->cache, arena, new).key;
    if (key && (new->not_started || record_find(state->records, key))) {
        state->wants_a_step = true;
        add_news(state, NEWS_STARTS);
    }
}

static void observe_pod(struct planner_state *state, const struct pod *old, const struct pod *new)
{
    struct arena arena = {0};
    const char *key = cache_gang_key(state->cache, &arena, new ? new : old);
    lone_pods_observe(&state->lone_pods, state->cache, old, new, key != NULL);
    state->wants_a_step |= fault_memory_observe_pod(state->faults, old, new);
    last_writes_observe(&state->last_writes, old, new);
    if (old && (old->claim_count || old->extended_claim) && (!new || new->finished))
        add_news(state, NEWS_DEVICES);
    if (key)
        observe_member(state, &arena, key, old, new);
    if (!cache_policy(state->cache)->placement.shadow)
        observe_start(state, &arena, old, new);
    if (new && (!key || cache_policy(state->cache)->placement.shadow) &&
        is_unplanned_pod(state->cache, &arena, new))
        add_news(state, NEWS_UNPLANNED);
    arena_free(&arena);
}

/* As when a kubelet reports on a container, which is most of what the watch brings. */
static bool runs_on_as_before(const struct pod *before, const struct pod *after)
{
    return pod_is_running(before) && pod_is_running(after) &&
           text_equal(before->object.uid, after->object.uid) && before->object.shared &&
           before->object.shared == after->object.shared && before->shape == after->shape &&
           before->started == after->started && before->run_time.length == after->run_time.length &&
           text_equal(before->extended_claim, after->extended_claim) && !before->claim_count &&
           labels_equal(&before->labels, &after->labels) &&
           labels_equal(&before->annotations, &after->annotations);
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
    struct planner_state *state = context;
    const struct kind *kind = (new ? new : old)->kind;
    if (kind != &pod_kind || !runs_on_as_before((const struct pod *)old, (const struct pod *)new)) {
        state->wants_a_step = true;
        add_news(state, may_add_room(old, new) ? NEWS_ROOM : 0);
    }
    add_news(state, is_requeued(new) ? NEWS_REQUEUED : 0);
    if (kind == &node_kind || kind == &device_slice_kind)
        fault_memory_observe_nodes(state->faults);
    if (kind == &node_kind) {
        bool had_maintenance = old && ((const struct node *)old)->maintenance.end;
        add_news(state, NEWS_LINKS | (had_maintenance ? NEWS_UNRESERVED : 0));
    } else if (kind == &pod_kind && old && new && !text_equal(old->uid, new->uid)) {
        observe_pod(state, (const struct pod *)old, NULL);
        observe_pod(state, NULL, (const struct pod *)new);
    } else if (kind == &pod_kind) {
        observe_pod(state, (const struct pod *)old, (const struct pod *)new);
    }
}

struct planner_state *planner_state_new(struct planner_cache *cache)
{
    struct planner_state *state = xcalloc(1, sizeof *state);
    state->cache = cache;
    state->faults = fault_memory_new(cache);
    cache_observe(cache, observe, state);
    return state;
}

static void forget_protected_pods(struct planner_state *state, int64_t now)
{
    size_t past = 0;
    for (; past < state->protected_count && state->protected_pods[past].until <= now; past++) {
        free(state->protected_pods[past].uid);
        free(state->protected_pods[past].blocked);
    }
    state->protected_count -= past;
    if (past)
        memmove(state->protected_pods, state->protected_pods + past,
                state->protected_count * sizeof *state->protected_pods);
}

void planner_state_protect(struct planner_state *state, const char *pod_uid, const char *blocked,
                           int64_t now)
{
    forget_protected_pods(state, now - STOP_BEGINS_WITHIN);
    state->protected_pods = xreallocarray(state->protected_pods, state->protected_count + 1,
                                          sizeof *state->protected_pods);
    state->protected_pods[state->protected_count++] = (struct protected_pod){
        xstrdup(pod_uid), blocked ? xstrdup(blocked) : NULL, now + PROTECTED_FOR};
}

void planner_state_follow(struct planner_state *state)
{
    while (state->records)
        record_drop(&state->records, state->records);
    last_writes_clear(&state->last_writes);
    arena_free(&state->link_memory);
    free(state->shadow_ledger);
    state->link_warnings = NULL;
    state->shadow_ledger = NULL;
    state->memory.flush_at = 0;
    state->memory.has_led = false;
}

void planner_state_review_faults(struct planner_state *state, struct fault_records stored,
                                 struct timers *timers)
{
    vacated_expire(&state->vacated, timers->now.monotonic,
                   MIN(HOLD_SHOWS_WITHIN, cache_policy(state->cache)->placement.hold_limit));
    if (fault_memory_review(state->faults, stored, timers))
        add_news(state, NEWS_ROOM | NEWS_UNRESERVED);
}

void planner_state_reconsider(struct planner_state *state)
{
    fault_memory_observe_nodes(state->faults);
    add_news(state, NEWS_POLICY | NEWS_LINKS | NEWS_UNPLANNED | NEWS_UNRESERVED | NEWS_REQUEUED);
    state->memory.walk_starts_at = 0;
}

void planner_state_free(struct planner_state *state)
{
    if (!state)
        return;
    cache_observe(state->cache, NULL, NULL);
    planner_state_follow(state);
    fault_memory_free(state->faults);
    lone_pods_clear(&state->lone_pods);
    vacated_clear(&state->vacated);
    forget_protected_pods(state, NEVER);
    free(state->protected_pods);
    free(state);
}

struct namespace_waits planner_state_waits(const struct planner_state *state, struct arena *arena)
{
    struct namespace_waits waits = {0};
    for (const struct gang_record *record = state->records; record; record = record->hh.next)
        if (record->life.reason)
            *LIST_PUSH(arena, &waits) = record->life.wait;
    return waits;
}
