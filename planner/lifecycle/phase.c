#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "planner/lifecycle/starts.h"

enum {
    MOST_BACKOFF_DOUBLINGS = 3,
    MOST_STOPS_IN_VAIN = 2,
    /*
     * A gang whose search is long and finds nothing sits out in proportion, so that it takes about
     * a hundredth of the planner's time. Work is counted and not timed, so a replay repeats
     * exactly.
     */
    FREE_WORK = 1 << 18, /* a millisecond or two */
    WORK_A_MILLISECOND_OUT = 2000
};

void gang_wait(struct gang_cycle *entry, enum wait_cause cause, const char *reason)
{
    if (!entry->entering.cause || cause < entry->entering.cause) {
        entry->entering.cause = cause;
        entry->entering.reason = reason;
    }
}

/* The pods that exist and are not bound. */
struct unbound {
    const struct pod *first; /* NULL if there is none */
    uint64_t hash;
    bool have_tickets;       /* or are about to */
    bool gated;              /* by topogate, so that no scheduler can try them */
    bool tried, tried_since; /* by a scheduler: at all, and since they got their tickets */
};

/* A ticket's write replaces the condition's message, so any other is of a later attempt. */
static struct unbound unbound_of(const struct gang *gang, bool in_full)
{
    struct unbound unbound = {0};
    EACH (member, gang) {
        if (member->bound || member->placeholder)
            continue;
        unbound.first = unbound.first ? unbound.first : member->pod;
        unbound.have_tickets |= member->issued != 0;
        if (!in_full)
            continue;
        unbound.hash += hash_text(HASH_START, member->pod->object.uid);
        bool tried = scheduler_has_answered(member->pod);
        unbound.gated |= strings_contain(&member->pod->scheduling_gates, KEY_GANG);
        unbound.tried |= tried;
        unbound.tried_since |= tried && labels_get(&member->pod->annotations, KEY_PLAN);
    }
    return unbound;
}

static int64_t stalled_since(const struct life *life)
{
    return MAX(life->since, life->progress_at);
}

static int64_t backoff_of(const struct cycle *cycle, const struct life *life)
{
    return backoff_delay(binding_limit(cycle->policy), life->backoffs - 1, MOST_BACKOFF_DOUBLINGS);
}

static const char *backoff_reason(const struct cycle *cycle, const struct life *life,
                                  const char *scheduler)
{
    struct time_text limit = duration_format(binding_limit(cycle->policy));
    if (!life->tried)
        return arena_printf(cycle->arena,
                            "no scheduler named %s has tried its pods in %s; it is planned again "
                            "once one does",
                            scheduler, limit.text);
    return arena_printf(cycle->arena,
                        "scheduler %s bound none of its planned pods in %s; it is planned again "
                        "after %s",
                        scheduler, limit.text, duration_format(backoff_of(cycle, life)).text);
}

static void doubt_plan(struct cycle *cycle, struct gang_cycle *entry)
{
    struct life *life = &entry->life;
    struct strings nodes = strings_copy(cycle->arena, &life->doubted);
    EACH (member, entry->gang)
        if (member->issued && !member->bound && !strings_contain(&nodes, member->node->name))
            *LIST_PUSH(cycle->arena, &nodes) = arena_strdup(cycle->arena, member->node->name);
    if (nodes.count == life->doubted.count)
        return;
    life->doubted = nodes;
    life->refused_until = cycle->timers.now.monotonic + REFUSED_NODE_AVOIDED_FOR;
    plan_withdraw(cycle, entry);
    outbox_gang_event(&cycle->outbox, entry->gang, true, "GangReplanned",
                      "gang %s: the scheduler keeps failing its group, so it tries other nodes "
                      "first",
                      entry->gang->name);
}

/* The fault may be the group's own, so no node is ruled out, and each is left only once. */
static void try_elsewhere(struct cycle *cycle, struct gang_cycle *entry)
{
    struct gang *gang = entry->gang;
    if (gang->avoids_firmly)
        return;
    if (release_fails_unexplained(cycle, gang))
        doubt_plan(cycle, entry);
    if (!entry->life.doubted.count)
        return;
    struct strings avoided = strings_copy(cycle->arena, &entry->life.doubted);
    for (size_t i = 0; i < gang->avoided.count; i++)
        *LIST_PUSH(cycle->arena, &avoided) = gang->avoided.items[i];
    gang->avoided = avoided;
}

/* To give up now would have stopped that work in vain. */
static bool awaits_victims(struct cycle *cycle, const struct gang_cycle *entry)
{
    const struct gang_claim *claim = ledger_claim(cycle->ledger, entry->key);
    return claim && claim->freed && waits_until_wall(&cycle->timers, claim->until);
}

/* A plan that is not being bound gives up its room. Without a rest it would be made again. */
static void watch_bindings(struct cycle *cycle, struct gang_cycle *entry)
{
    struct life *life = &entry->life;
    if (life->phase != PHASE_BINDING && life->phase != PHASE_BACKING_OFF)
        return;
    struct unbound unbound = unbound_of(entry->gang, true);
    bool begins = false;
    if (life->phase == PHASE_BINDING) {
        life->tried |= unbound.tried_since;
        if (!unbound.first ||
            waits_until(&cycle->timers, stalled_since(life) + binding_limit(cycle->policy)) ||
            awaits_victims(cycle, entry))
            return;
        life_advance(life, PHASE_BACKING_OFF);
        life->since = cycle->timers.now.monotonic;
        life->unbound_pods = unbound.hash;
        life->tried |= unbound.gated;
        life->backoffs++;
        begins = true;
    }
    bool rests = life->tried ? waits_until(&cycle->timers, life->since + backoff_of(cycle, life))
                             : begins || !unbound.tried;
    if (!unbound.first || !rests || life->unbound_pods != unbound.hash) {
        life_advance(life, PHASE_QUEUED);
        return;
    }
    const char *reason = backoff_reason(cycle, life, unbound.first->scheduler_name);
    plan_withdraw(cycle, entry);
    gang_wait(entry, WAIT_BACKOFF, reason);
    /* watch_repair speaks for a part-bound gang, the first time. */
    if (begins && (!entry->bound || life->repair == REPAIR_GIVEN_UP))
        outbox_gang_event(&cycle->outbox, entry->gang, true, "GangGaveUp",
                          "gang %s gives up its planned room: %s", entry->gang->name, reason);
}

/* An elastic gang that runs with its minimum is complete, unless it has room reserved as well. */
static bool is_incomplete(const struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    return entry->bound && entry->bound < gang->size &&
           (entry->holds.count || members_with_nodes(gang) > entry->bound ||
            !gang_has_minimum(gang));
}

/*
 * topogate released it, and a member from before the first binding still has no node. Such a gang
 * was never whole, so a rollback loses no work. The pods show it, so a new leader knows it too,
 * unless a binding came so late that its ticket had been taken back. An elastic gang may have run
 * without that member, if another has been lost or has succeeded since.
 */
static bool start_failed(const struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    int64_t first_bound = NEVER;
    EACH (member, gang) {
        if (member->bound && !labels_get(&member->pod->annotations, KEY_PLAN) &&
            !entry->life.late_bindings_until)
            return false;
        if (member->bound)
            first_bound = MIN(first_bound, member->pod->bound_at);
    }
    size_t from_before = 0;
    bool any_left = false;
    EACH (member, gang) {
        bool is_older = !member->placeholder && member->pod->object.created <= first_bound;
        from_before += member->bound || is_older;
        any_left |= !member->bound && !member->node && is_older;
    }
    return first_bound && any_left && from_before >= gang->elastic_size;
}

static bool must_roll_back(struct cycle *cycle, const struct gang_cycle *entry)
{
    const struct placement_policy *policy = cycle->policy;
    return !gang_has_minimum(entry->gang) &&
           (policy->evict_incomplete || (policy->evict_failed_start && start_failed(entry)) ||
            stages_have_failed(cycle, entry->gang));
}

static const char *how_incomplete(const struct cycle *cycle, const struct gang_cycle *entry)
{
    int64_t length = cycle->timers.now.monotonic - entry->life.progress_at;
    return arena_printf(cycle->arena, "gang %s has had %zu of %zu members bound for %s",
                        entry->gang->name, entry->bound, entry->gang->size,
                        duration_format(length / SECOND * SECOND).text);
}

/* Room for members that may never come is not taken again until the gang makes progress. */
static void watch_repair(struct cycle *cycle, struct gang_cycle *entry)
{
    struct life *life = &entry->life;
    struct gang *gang = entry->gang;
    /* One that runs has a record, and so older progress, if it is elastic or late to start. */
    if (life->phase == PHASE_RUNNING && (life->is_late_to_start || is_incomplete(entry))) {
        life->progress_at = cycle->timers.now.monotonic;
        life->repair = gang_has_minimum(gang) ? life->repair : REPAIR_EXPECTED;
    }
    if (!is_incomplete(entry)) {
        if (life->repair != REPAIR_GIVEN_UP || !gang_has_minimum(gang))
            life->repair = REPAIR_EXPECTED;
    } else if (life->repair != REPAIR_GIVEN_UP &&
               !waits_until(&cycle->timers, life->progress_at + cycle->policy->hold_limit) &&
               !awaits_victims(cycle, entry)) {
        life->repair = REPAIR_GIVEN_UP;
        plan_withdraw(cycle, entry);
        outbox_gang_event(&cycle->outbox, gang, true, "GangGaveUp",
                          "%s, and gives up its planned room%s", how_incomplete(cycle, entry),
                          must_roll_back(cycle, entry) ? " and its nodes" : "");
    }
    if (life->repair != REPAIR_GIVEN_UP)
        return;
    struct member *kept = ARENA_NEW(cycle->arena, struct member, gang->member_count);
    size_t count = 0;
    for (size_t i = 0; i < gang->member_count; i++) {
        if (gang->members[i].placeholder)
            member_unreserve(cycle->reservations, &gang->members[i]);
        else
            kept[count++] = gang->members[i];
    }
    gang->members = kept;
    gang->member_count = count;
}

/* The scheduler does not know these rules, so each plan must see where members are bound. */
static void keep_required_levels(struct cycle *cycle, struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    const struct plan *plan = ledger_plan(cycle->ledger, gang->key);
    bool left_its_plan = false;
    for (size_t i = 0; (plan || entry->bound) && i < gang->member_count; i++) {
        const struct member *member = &gang->members[i];
        const struct pod *pod = member->pod;
        const struct assignment *assignment = plan_assignment(plan, pod->object.uid);
        if (assignment && !entry->bound && !member->node)
            entry->life.late_bindings_until = cycle->timers.now.monotonic + BINDING_TAKES;
        if (!member->bound || !gang_is_confined(gang))
            continue;
        left_its_plan |= assignment && !text_equal(assignment->node, pod->node_name);
        /* The node may come back with the pod still on it. Else the pod is soon collected. */
        if (!(member->node && member->node->object) && entry->life.repair != REPAIR_GIVEN_UP)
            gang_wait(entry, WAIT_LOST_NODE,
                      arena_printf(cycle->arena, "its member %s is bound to %s, which is gone",
                                   pod->object.name, pod->node_name));
    }
    if (left_its_plan)
        plan_withdraw(cycle, entry);
    entry->entering.awaits_bindings =
        gang_is_confined(gang) && waits_until(&cycle->timers, entry->life.late_bindings_until);
}

static void wait_for_quiet(struct cycle *cycle, struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    if (gang->quiet_period && !members_with_nodes(gang) && !cycle->previews &&
        waits_until(&cycle->timers, entry->life.resized_at + gang->quiet_period))
        gang_wait(entry, WAIT_MORE_PODS, "more of its pods may be on their way");
}

/* The cluster can take a gang from any phase to any other, as a watch may skip what lay between. */
static enum gang_phase phase_in_cluster(const struct cycle *cycle, const struct gang_cycle *entry)
{
    enum wait_cause cause = entry->entering.cause;
    if (cause == WAIT_STOPPING || cause == WAIT_BACKOFF)
        return cause == WAIT_STOPPING ? PHASE_STOPPING : PHASE_BACKING_OFF;
    if (unbound_of(entry->gang, false).have_tickets ||
        (entry->life.phase == PHASE_BINDING && entry->entering.awaits_bindings))
        return PHASE_BINDING;
    if (entry->bound)
        return is_incomplete(entry) ? PHASE_REPAIRING : PHASE_RUNNING;
    if (cause)
        return PHASE_FORMING;
    return ledger_claim(cycle->ledger, entry->key) ? PHASE_RESERVING : PHASE_QUEUED;
}

void gang_open(struct cycle *cycle, struct gang_cycle *entry)
{
    struct life *life = &entry->life;
    if (!waits_until(&cycle->timers, life->refused_until))
        life->refused = life->doubted = (struct strings){0};
    entry->gang->refused = life->refused;
    if (entry->entering.cause == WAIT_STOPPING) {
        reservations_lift_all(cycle->reservations, entry->key, false);
    } else {
        plan_restore(cycle, entry);
        try_elsewhere(cycle, entry);
        watch_bindings(cycle, entry);
        if (!cycle->previews)
            watch_repair(cycle, entry);
        keep_required_levels(cycle, entry);
        wait_for_quiet(cycle, entry);
    }
    /* A new plan in place of a refused one goes on with the same timer. */
    if (life->phase != PHASE_BINDING && life->phase != PHASE_BACKING_OFF) {
        life->since = cycle->timers.now.monotonic;
        life->tried = false;
    }
    life->phase = phase_in_cluster(cycle, entry);

    entry->entering.stays_unbound |=
        MAX(life->in_vain.plans, life->in_vain.stops) >= MOST_STOPS_IN_VAIN &&
        waits_until(&cycle->timers, life->in_vain.latest + STOP_IN_VAIN_EVERY);
    entry->entering.known_ideal = life->ideal;
    entry->entering.is_patient = life->is_patient && !members_with_nodes(entry->gang);
    if (entry->entering.cause || entry->entering.moved)
        life->search_at = 0;
    if (waits_until(&cycle->timers, life->search_at)) {
        gang_wait(entry, life->cause, life->reason);
        entry->entering.ideal = life->ideal.span;
    }
}

/* It names no other gang, which may be in another namespace. */
static void warn_of_overrun(struct cycle *cycle, const struct running_job *job)
{
    const struct gang *gang = cache_gang(cycle->cache, cycle->arena, job->key);
    const struct pod *pod = job->pods->pod;
    const char *message = arena_printf(
        cycle->arena,
        "%s %s has outlasted its run time of %s on nodes that a waiting gang has claimed%s",
        gang ? "gang" : "pod", gang ? gang->name : pod->object.name,
        duration_format(job->end - job->start).text,
        cycle->policy->preemption ? "; it is evicted when that gang can start" : "");
    if (gang)
        outbox_gang_event(&cycle->outbox, gang, true, "RunTimeExceeded", "%s", message);
    else
        outbox_event(&cycle->outbox, pod_reference(pod), true, "RunTimeExceeded", message);
}

void warn_of_broken_promises(struct cycle *cycle, const struct queue_result *queue)
{
    for (size_t i = 0; !cycle->outbox.silent && i < queue->promise_count; i++) {
        struct promise *promise = &queue->promises[i];
        if (!promise->end || promise->end > cycle->timers.now.wall)
            continue;
        const struct gang *gang = cache_gang(cycle->cache, cycle->arena, promise->gang);
        if (gang)
            outbox_gang_event(&cycle->outbox, gang, true, "RunTimeExceeded",
                              "gang %s has outlasted the run time of %s that put it ahead of "
                              "others; it is evicted when that lets one of them start",
                              gang->name, duration_format(promise->end - promise->made).text);
        promise->end = 0;
    }
}

static void announce(struct cycle *cycle, struct gang_cycle *entry)
{
    const struct decision *decision = entry->decision;
    const struct gang *gang = entry->gang;
    if (gang->ignored.count && !entry->entering.cause && !entry->life.announced) {
        entry->life.announced = true;
        outbox_gang_event(&cycle->outbox, gang, true, "GangRequestIgnored", "gang %s: %s",
                          gang->name, strings_join(cycle->arena, &gang->ignored, "; "));
    }
    for (size_t i = 0; i < decision->overran.count; i++)
        warn_of_overrun(cycle, decision->overran.items[i]);
    if (decision->lapsed)
        outbox_gang_event(&cycle->outbox, gang, true, "GangClaimLapsed", "gang %s: %s", gang->name,
                          decision->reason);
    if (decision->placed)
        tell_placed(&cycle->outbox, cycle->cache, decision,
                    entry->bound ? ", beside those already bound" : "");
}

void gang_decided(struct cycle *cycle, struct gang_cycle *entry)
{
    const struct decision *decision = entry->decision;
    struct life *life = &entry->life;
    life->ideal = decision->known_ideal;
    life->is_patient = decision->is_patient && !decision->placed;
    if (decision->in_stages)
        stages_note(cycle, entry);
    peers_keep_room(cycle, decision);
    if (decision->victim_count && life->in_vain.was_refused) {
        life->in_vain.stops++;
        life->in_vain.latest = cycle->timers.now.monotonic;
    }
    if (decision->placed) {
        const struct gang_claim *claim = ledger_claim(cycle->ledger, entry->key);
        if (claim && claim->freed) {
            life->in_vain.plans++;
            life->in_vain.latest = cycle->timers.now.monotonic;
        }
        if (decision->growing && life->phase != PHASE_BINDING)
            life->progress_at = cycle->timers.now.monotonic;
        life_advance(life, PHASE_BINDING);
    } else if (decision->claimed_count && !entry->bound && life->phase != PHASE_BINDING) {
        life_advance(life, PHASE_RESERVING);
    } else if (life->phase == PHASE_RESERVING) {
        life_advance(life, PHASE_QUEUED);
    }

    if (decision->work > FREE_WORK && decision->cause && !decision->placed &&
        !decision->claim.gang) {
        life->search_at = cycle->timers.now.monotonic +
                          MIN(decision->work / WORK_A_MILLISECOND_OUT, LONGEST_SEARCH_BACKOFF);
        waits_until(&cycle->timers, life->search_at);
    }
    if (!cycle->outbox.silent)
        announce(cycle, entry);
}

void gang_roll_back(struct cycle *cycle, const struct gang *gang)
{
    struct pods pods = gang_bound_pods(cycle->arena, gang);
    for (size_t i = 0; i < pods.count; i++)
        if (pod_is_spared(cycle->cache, &cycle->spared, pods.items[i]))
            return;
    /* A start in stages that only lacked nodes has its own pace. Its order outlasts it. */
    const struct stop_order *stages = stages_order(cycle->ledger, cycle->cache, gang);
    if (gang->refused.count || !stages || stages->at < pods.items[0]->object.created)
        failed_starts_note_rollback(cycle, gang, pods.items[0]);
    stops_add(cycle, gang, CAUSE_INCOMPLETE,
              &(struct victim_choice){.victims = pods.items, .victim_count = pods.count});
}

static void report_stall(struct cycle *cycle, struct gang_cycle *entry)
{
    struct life *life = &entry->life;
    struct actions *actions = cycle->outbox.actions;
    int64_t limit = binding_limit(cycle->policy);
    if (life->phase == PHASE_BINDING && !cycle->outbox.silent)
        waits_until(&cycle->timers, stalled_since(life) + limit);
    actions->stalled_gangs +=
        life->phase == PHASE_BACKING_OFF ||
        (life->phase == PHASE_BINDING && !entry->bound && !cycle->outbox.silent &&
         !waits_until(&cycle->timers, stalled_since(life) + MIN(LONGEST_QUIET_STALL, limit / 2)));
    if (life->phase == PHASE_STOPPING || !is_incomplete(entry))
        return;

    int64_t warn_after = MIN(LONGEST_QUIET_STALL, cycle->policy->hold_limit / 2);
    if (life->repair == REPAIR_EXPECTED &&
        !waits_until(&cycle->timers, life->progress_at + warn_after)) {
        life->repair = REPAIR_LATE;
        const char *cause = life->reason ? life->reason : entry->gang->not_ready_reason;
        outbox_gang_event(&cycle->outbox, entry->gang, true, "GangIncomplete", "%s: %s",
                          how_incomplete(cycle, entry),
                          cause ? cause : "the others are planned, and not yet bound");
    }
    actions->incomplete_gangs += life->repair != REPAIR_EXPECTED;
    if (life->repair == REPAIR_GIVEN_UP && life->phase != PHASE_BINDING &&
        must_roll_back(cycle, entry))
        gang_roll_back(cycle, entry->gang);
}

static void note_wait(struct cycle *cycle, struct gang_cycle *entry)
{
    const struct gang *gang = entry->gang;
    struct life *life = &entry->life;
    life->cause = entry->decision ? entry->decision->cause : WAIT_NONE;
    const char *reason = life->cause ? entry->decision->reason : entry->returning;
    life->cause = life->cause || !reason ? life->cause : WAIT_OLD_POD;
    life->wait = (struct namespace_wait){.gangs = 1};
    for (int64_t i = 0, gpus = 0; i < (int64_t)gang->member_count; i++) {
        gpus = i && gang->uniform ? gpus : cache_gpus(cycle->cache, &gang->members[i].demand);
        life->wait.gpus += gang->members[i].bound ? 0 : gpus;
    }
    if (cycle->blocked && life->cause == WAIT_ROOM && !entry->bound &&
        names_get(cycle->blocked, arena_printf(cycle->arena, "%s/%s", gang->namespace, gang->name))
            .count)
        reason = arena_printf(cycle->arena, "%s; " BLOCKED_BY_BUDGET, reason);
    if (life->cause == WAIT_ROOM && gang->avoids_firmly && !entry->entering.cause)
        reason = arena_printf(cycle->arena, "%s; it keeps off %s, where its pods failed to start",
                              reason, count_of(cycle->arena, (int64_t)gang->avoided.count, "node"));
    life->reason = arena_strdup(cycle->arena, reason);
    life->name = life->cause ? arena_strdup(cycle->arena, gang->name) : NULL;
    life->wait.namespace = life->cause ? arena_strdup(cycle->arena, gang->namespace) : NULL;
    int64_t wall = cycle->timers.now.wall - cycle->timers.now.monotonic;
    life->waits_since = gang_has_minimum(gang) ? NEVER
                        : entry->bound         ? wall + life->progress_at
                                               : gang->created;
}

void gang_close(struct cycle *cycle, struct gang_cycle *entry)
{
    struct actions *actions = cycle->outbox.actions;
    note_wait(cycle, entry);
    if (!cycle->previews) {
        report_stall(cycle, entry);
        starts_report(cycle, entry);
    }

    struct plan plan = plan_to_store(cycle, entry);
    if (plan.assignment_count)
        *ARENA_PUSH(cycle->arena, actions->ledger.plans, actions->ledger.plan_count) = plan;
    if (plan.assignment_count && !cycle->outbox.silent) {
        release_members(cycle, entry);
        unplanned_pods_retry(cycle, entry->gang, &plan);
    }
}
