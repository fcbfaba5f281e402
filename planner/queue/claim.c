#include "planner/queue/claim.h"

#include "base/hash.h"
#include "policy/teams.h"

#include <inttypes.h>
#include <sys/param.h>

/* Marks the nodes by position. `marks` may be NULL, for new ones. */
static bool *mark_nodes(const struct snapshot *snapshot, const struct strings *names, bool *marks)
{
    if (!marks)
        marks = ARENA_NEW(snapshot->arena, bool, (size_t)snapshot->topology->leaf_count);
    struct node_infos nodes = snapshot_nodes(snapshot, names);
    for (size_t i = 0; i < nodes.count; i++)
        marks[nodes.items[i]->position] = true;
    return marks;
}

static bool runs_on(const struct running_job *job, const bool *marks)
{
    for (size_t i = 0; i < job->pod_count; i++)
        if (marks[job->pods[i].position] && job->pods[i].gpus)
            return true;
    return false;
}

/* Short, and it gives away no name from another namespace. */
static const char *job_id(struct arena *arena, const char *key)
{
    return arena_printf(arena, "%016" PRIx64, hash_text(HASH_START, key));
}

void claim_add_backfill(struct arena *arena, struct gang_claim *claim, const char *key, int64_t end)
{
    const char *id = job_id(arena, key);
    size_t count = claim->backfill.count;
    if (strings_contain(&claim->backfill, id))
        return;
    *ARENA_PUSH(arena, claim->backfill_ends, count) = end;
    *LIST_PUSH(arena, &claim->backfill) = id;
}

/* Whether only a run time would let the pod onto the claim's nodes. */
static bool keeps_off(const struct snapshot *snapshot, const struct gang_claim *claim,
                      const struct pod *pod)
{
    if (!claim->lower_only || pod->priority != claim->priority)
        return pod->priority <= claim->priority;
    struct team team = team_of(snapshot->topology->policy, pod->object.namespace);
    return strings_contain(&claim->teams, team_id(snapshot->arena, team));
}

/* By when the job has promised to end, or 0 if it is no backfill. */
static int64_t promised_end(const struct snapshot *snapshot, const struct gang_claim *claim,
                            const struct running_job *job, const char *id)
{
    for (size_t i = 0; i < claim->backfill.count; i++)
        if (text_equal(claim->backfill.items[i], id))
            return claim->backfill_ends ? claim->backfill_ends[i] : job->end;
    /* A gang is noted when it is planned. A lone pod is let in by /filter, which stores nothing. */
    const struct pod *pod = job->pods->pod;
    if (!claim->start || !pod || job->key != pod->object.uid || job->end >= END_UNKNOWN ||
        !keeps_off(snapshot, claim, pod))
        return 0;
    /* Pods' times are whole seconds. The job that a claim waits for last ends at its very start. */
    if (job->end < claim->start)
        return job->start >= claim->since - claim->since % SECOND ? job->end : 0;
    if (pod->object.created <= claim->since)
        return 0;
    /* Its time runs from its start, which may be well after /filter let it in. */
    bool is_raised = pod->object.created + job->end - job->start > claim->start;
    return is_raised ? claim->start : job->end;
}

static bool is_spared(const struct claims *claims, const struct running_job *job)
{
    for (size_t i = 0; i < job->pod_count; i++)
        if (strings_contain(claims->spared, job->pods[i].pod->object.uid))
            return true;
    return false;
}

static void review_backfill(struct claims *claims, const struct gang_claim *before,
                            struct claim_history *history)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    struct arena *arena = snapshot->arena;
    struct gang_claim *claim = &history->claim;
    const bool *claimed = NULL;
    const struct running_jobs *jobs = timeline_jobs(claims->timeline);
    for (size_t i = 0; i < jobs->count; i++) {
        struct running_job *job = jobs->items[i];
        if (job->leaving ||
            (job->end >= END_UNKNOWN && !before->backfill.count && !before->overran.count))
            continue;
        claimed = claimed ? claimed : mark_nodes(snapshot, &before->nodes, NULL);
        if (!runs_on(job, claimed))
            continue;
        const char *id = job_id(arena, job->key);
        bool had_overrun = strings_contain(&before->overran, id);
        int64_t end = had_overrun ? claims->timeline->now : promised_end(snapshot, before, job, id);
        if (!end)
            continue;
        job->end = MIN(job->end, end);
        if (job->end > claims->timeline->now) {
            claim_add_backfill(arena, claim, job->key, end);
            waits_until_wall(claims->timers, job->end);
            continue;
        }
        if (!job->pods->pod)
            continue;
        *LIST_PUSH(arena, &claim->overran) = id;
        if (!had_overrun)
            *LIST_PUSH(arena, &history->newly_overran) = job;
        /* The claim then counts on its room, and so stays where it is. */
        job->leaving = snapshot->topology->policy->placement.preemption && !is_spared(claims, job);
        for (size_t at = 0; job->leaving && at < job->pod_count; at++)
            *LIST_PUSH(arena, &history->evictable) = job->pods[at].pod->object.uid;
    }
}

void claims_begin(struct claims *claims)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    claims->histories =
        ARENA_NEW(snapshot->arena, struct claim_history, claims->stored->claim_count);
    for (size_t i = 0; i < claims->stored->claim_count; i++) {
        const struct gang_claim *before = &claims->stored->claims[i];
        struct claim_history *history = &claims->histories[i];
        history->claim = *before;
        history->claim.backfill = history->claim.overran = (struct strings){0};
        history->claim.backfill_ends = NULL;
        if (before->start || before->backfill.count || before->overran.count)
            review_backfill(claims, before, history);
        if (claims_rest(claims, before))
            claims->stuck = mark_nodes(snapshot, &before->stuck, claims->stuck);
    }
}

const struct claim_history *claims_history(const struct claims *claims, const struct gang *gang)
{
    static const struct claim_history none;
    for (size_t i = 0; i < claims->stored->claim_count; i++)
        if (text_equal(claims->stored->claims[i].gang, gang->key))
            return &claims->histories[i];
    return &none;
}

bool claims_rest(struct claims *claims, const struct gang_claim *before)
{
    return waits_until_wall(claims->timers, before->lapsed_until);
}

static bool is_in_sight(const struct claims *claims, int64_t time)
{
    return time > claims->timeline->now && time <= claims->timeline->now + CLAIM_SIGHT;
}

/*
 * A snapshot in which an empty node still has the pods that end after `time`, and on `stuck` nodes
 * those with no end in sight. It is the timeline's own if there are none.
 */
static struct snapshot *drained_by(struct claims *claims, int64_t time, const bool *stuck)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    struct snapshot *drained = snapshot;
    const struct running_jobs *jobs = timeline_jobs(claims->timeline);
    for (size_t i = 0; i < jobs->count; i++) {
        const struct running_job *job = jobs->items[i];
        int64_t end = running_end(job, claims->timeline->now);
        bool stays = end > time && end != END_UNKNOWN;
        if (!stays && (!stuck || is_in_sight(claims, end)))
            continue;
        EACH (pod, job) {
            if (!stays && !stuck[pod->position])
                continue;
            if (drained == snapshot)
                drained = snapshot_new(snapshot->cache, snapshot->reservations, snapshot->arena);
            snapshot_simulate(drained, pod->position, &pod->demand, -1);
        }
    }
    return drained;
}

bool claims_expect_ideal(struct claims *claims, const struct place_request *request,
                         const struct span *ideal, int64_t time)
{
    struct snapshot *drained = drained_by(claims, time, NULL);
    if (drained == claims->timeline->snapshot)
        return true;
    struct place_request empty = *request;
    empty.mode = PLACE_IDEAL;
    struct placement best = place_gang(drained, &empty);
    return best.nodes && span_compare(&best.span, ideal) <= 0;
}

static struct forecast *forecast_of(struct claims *claims)
{
    if (!claims->forecast)
        claims->forecast = forecast_new(claims->timeline, FORECAST_CLAIM);
    return claims->forecast;
}

struct placement claims_after_leaving(struct claims *claims, const struct place_request *request,
                                      int64_t run_time)
{
    int64_t now = claims->timeline->now;
    int64_t last = 0;
    if (!cache_has_terminating_pods(claims->timeline->snapshot->cache))
        return (struct placement){0};
    const struct running_jobs *jobs = timeline_jobs(claims->timeline);
    for (size_t i = 0; i < jobs->count; i++) {
        const struct running_job *job = jobs->items[i];
        if (job->leaving && job->pods->gpus && job->pods->pod->object.deleting &&
            job->end <= now + LEAVING_SIGHT)
            last = MAX(last, running_end(job, now));
    }
    if (!last)
        return (struct placement){0};
    struct forecast_request later = forecast_request(forecast_of(claims), request, run_time);
    forecast_seek(claims->forecast, last);
    return forecast_place(claims->forecast, &later, NULL);
}

struct claim_choice claims_search_soon(struct claims *claims, const struct place_request *request,
                                       int64_t run_time, const struct span *ideal, int64_t latest)
{
    if (forecast_is_empty(forecast_of(claims)))
        return (struct claim_choice){0};
    const struct gang *gang = request->gang;
    struct forecast_request later = forecast_request(claims->forecast, request, run_time);
    struct claim_choice found = {.placement =
                                     forecast_soonest(claims->forecast, &later, ideal, latest)};
    found.start = forecast_time(claims->forecast);
    for (size_t i = 0; found.placement.nodes && claims->stuck && i < gang->member_count; i++)
        if (!gang->members[i].node && claims->stuck[found.placement.nodes[i]->position] &&
            !is_in_sight(claims, found.start))
            found.placement.nodes = NULL;
    return found;
}

struct claim_choice claims_search(struct claims *claims, const struct place_request *request,
                                  int64_t run_time)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    struct place_request empty = *request;
    empty.mode = PLACE_CLAIM;
    if (!claims->drained)
        claims->drained = drained_by(claims, END_UNKNOWN, claims->stuck);
    struct claim_choice found = {place_gang(claims->drained, &empty), .start = END_UNKNOWN};
    found.blocked =
        !found.placement.nodes && claims->drained != snapshot && place_gang(snapshot, &empty).nodes;
    if (!found.placement.nodes)
        return found;
    struct claim_choice soon =
        claims_search_soon(claims, request, run_time, &found.placement.span, END_UNKNOWN);
    return soon.placement.nodes ? soon : found;
}

/* What a claim waits for on its nodes. */
struct obstacles {
    int64_t last_known_end;
    int blockers;  /* pods with no end in sight */
    bool *blocked; /* by position */
};

/* `wanted` has the gang's GPUs by position, plus one. */
static struct obstacles find_obstacles(struct claims *claims, const int *wanted)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    struct obstacles found = {
        .blocked = ARENA_NEW(snapshot->arena, bool, (size_t)snapshot->topology->leaf_count)};
    const struct running_jobs *jobs = timeline_jobs(claims->timeline);
    for (size_t i = 0; i < jobs->count; i++) {
        const struct running_job *job = jobs->items[i];
        int64_t end = running_end(job, claims->timeline->now);
        for (size_t at = 0; end != NEVER && at < job->pod_count; at++) {
            const struct running_pod *pod = &job->pods[at];
            if (!wanted[pod->position])
                continue;
            bool must_leave =
                wanted[pod->position] - 1 + pod->gpus > snapshot->capacities[pod->position].gpus[1];
            if (must_leave && end < END_UNKNOWN)
                found.last_known_end = MAX(found.last_known_end, end);
            found.blockers += !is_in_sight(claims, end);
            found.blocked[pod->position] |= !is_in_sight(claims, end);
        }
    }
    return found;
}

static int64_t stall_limit(const struct claims *claims, int lapses)
{
    return claim_limit(&claims->timeline->snapshot->topology->policy->placement, lapses);
}

static void lapse(struct claims *claims, struct gang_claim *claim, const bool *blocked)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    *claim = (struct gang_claim){
        .gang = claim->gang,
        .priority = claim->priority,
        .lapses = claim->lapses + 1,
        .lapsed_until = claims->timeline->now + stall_limit(claims, claim->lapses),
    };
    for (int position = 0; position < snapshot->topology->leaf_count; position++)
        if (blocked[position])
            *LIST_PUSH(snapshot->arena, &claim->stuck) =
                snapshot->topology->leaves[position].node->name;
    claims->stuck = mark_nodes(snapshot, &claim->stuck, claims->stuck);
    claims->drained = NULL;
    waits_until_wall(claims->timers, claim->lapsed_until);
}

static void watch_progress(struct claims *claims, struct gang_claim *claim,
                           const struct gang_claim *before, const struct obstacles *obstacles)
{
    int64_t now = claims->timeline->now;
    bool progressed = !before->stalled_since || obstacles->blockers < before->blockers;
    claim->stalled_since = progressed ? now : before->stalled_since;
    claim->blockers = progressed ? obstacles->blockers : before->blockers;
    if (!waits_until_wall(claims->timers,
                          claim->stalled_since + stall_limit(claims, claim->lapses)))
        lapse(claims, claim, obstacles->blocked);
}

/* The end of work that is only planned moves with the clock, and each move would be a write. */
static int64_t steady_start(int64_t start, const struct gang_claim *before, int64_t now)
{
    return before->start > now && start > before->start &&
                   start - before->start < MAX((start - now) / 100, SECOND)
               ? before->start
               : start;
}

struct gang_claim claims_make(struct claims *claims, const struct gang *gang,
                              const struct claim_choice *found)
{
    struct snapshot *snapshot = claims->timeline->snapshot;
    const struct gang_claim *before = &claims_history(claims, gang)->claim;
    struct gang_claim claim = {
        .gang = gang->key,
        .priority = gang->priority,
        .since = before->lower_only == found->lower_only ? before->since : claims->timeline->now,
        .lower_only = found->lower_only,
        .anywhere = found->anywhere,
        .teams = found->teams,
        .backfill = before->backfill,
        .backfill_ends = before->backfill_ends,
        .overran = before->overran,
        .lapses = before->lapses};
    const bool *had = mark_nodes(snapshot, &before->nodes, NULL);
    struct pod_signature **signatures = snapshot_signatures(snapshot, gang);
    int *wanted = ARENA_NEW(snapshot->arena, int, (size_t)snapshot->topology->leaf_count);
    bool idles_gpus = found->idles_gpus;
    for (size_t i = 0; i < gang->member_count; i++) {
        const struct node_info *node = found->placement.nodes[i];
        if (gang->members[i].node)
            continue;
        if (!wanted[node->position]) {
            wanted[node->position] = 1;
            *LIST_PUSH(snapshot->arena, &claim.nodes) = node->name;
            idles_gpus |= snapshot->capacities[node->position].gpus[0] > 0;
            claim.since = had[node->position] ? claim.since : claims->timeline->now;
        }
        wanted[node->position] += signatures[i]->gpus;
    }

    int64_t start = found->start;
    if (!is_in_sight(claims, start)) {
        struct obstacles obstacles = find_obstacles(claims, wanted);
        start = start == END_UNKNOWN ? obstacles.last_known_end : start;
        if (idles_gpus)
            watch_progress(claims, &claim, before, &obstacles);
    }
    if (claim.nodes.count && start > claims->timeline->now) {
        claim.start = steady_start(start, before, claims->timeline->now);
        waits_until_wall(claims->timers, start);
    }
    return claim;
}

const char *claims_lapse_reason(const struct claims *claims, const struct gang_claim *claim)
{
    struct arena *arena = claims->timeline->snapshot->arena;
    const char *nodes = claim->stuck.count ? claim->stuck.items[0] : "its nodes";
    if (claim->stuck.count > 1)
        nodes = arena_printf(arena, "%s and %s", nodes,
                             count_of(arena, (int64_t)claim->stuck.count - 1, "other node"));
    return arena_printf(arena, "its claim has lapsed, as no pod left %s in %s", nodes,
                        duration_format(stall_limit(claims, MAX(claim->lapses - 1, 0))).text);
}
