#include "planner/step/replica.h"

#include "planner/ledger/codec.h"

#include <stdlib.h>

void replica_open(struct replica *replica, const struct policy *policy, bool watches)
{
    *replica =
        (struct replica){.cache = cache_new(policy), .leader.listed = !watches, .watches = watches};
    replica->state = planner_state_new(replica->cache);
}

void replica_close(struct replica *replica)
{
    leader_clear(&replica->leader);
    blinks_clear(&replica->blinks);
    planner_state_free(replica->state);
    cache_free(replica->cache);
}

/* A list may go back in time, as after etcd is restored. */
static void note_pods_version(struct replica *replica, const struct watch_event *event)
{
    if (event->type == WATCH_LIST_BEGIN)
        replica->pods_version = 0;
    else if (event->object)
        text_to_int(event->object->resource_version, replica->pods_version, INT64_MAX,
                    &replica->pods_version);
}

bool replica_apply(struct replica *replica, const struct watch_event *event)
{
    if (event->kind == &ledger_secret_kind) {
        leader_observe(&replica->leader, event);
        return true;
    }
    const struct ledger_state *stored = leader_stored(&replica->leader);
    if (stored)
        lone_pods_use_key(&replica->state->lone_pods, &stored->key);
    replica->state->wants_a_step = false;
    if (blinks_apply(&replica->blinks, replica->cache, event))
        replica->state->wants_a_step = true;
    if (event->kind == &pod_kind)
        note_pods_version(replica, event);
    replica->is_prompted |= replica->state->wants_a_step;
    return replica->state->wants_a_step || event->type == WATCH_LIST_END;
}

void replica_set_policy(struct replica *replica, const struct policy *policy)
{
    cache_set_policy(replica->cache, policy);
    planner_state_reconsider(replica->state);
}

void replica_set_elected(struct replica *replica, bool elected)
{
    if (replica->leader.elected == elected)
        return;
    leader_set_elected(&replica->leader, elected);
    replica->newly_elected = elected;
}

void replica_eviction_refused(struct replica *replica, const char *pod_uid, const char *blocked,
                              struct instant now)
{
    planner_state_protect(replica->state, pod_uid, blocked, now.monotonic);
}

bool replica_is_ready(const struct replica *replica)
{
    return !replica->watches || (replica->leader.listed && cache_listed(replica->cache));
}

void replica_view(struct replica *replica, struct instant now, struct extender_args *args)
{
    args->cache = replica->cache;
    args->now = now;
    args->records = replica->state->records;
    args->proposed = replica->proposed;
    args->stored = leader_stored(&replica->leader);
    args->ready = replica_is_ready(replica);
    args->lone_pods = replica->watches ? &replica->state->lone_pods : NULL;
    args->vacated = replica->state->vacated;
    args->pods_version = replica->pods_version;
}

bool replica_note_scheduler(struct replica *replica, const char *name)
{
    const struct policy *policy = cache_policy(replica->cache);
    const struct ledger_state *stored = leader_stored(&replica->leader);
    if (!replica->watches || !stored || policy->placement.scheduler_names.count ||
        scheduler_is_served(policy, stored, name))
        return false;
    leader_note_scheduler(&replica->leader, name);
    return true;
}

/* Gives when to do so again. */
static int64_t review_faults(struct replica *replica, struct instant now)
{
    const struct ledger_state *stored = leader_stored(&replica->leader);
    struct timers timers = {now, NEVER};
    blinks_expire(&replica->blinks, replica->cache, &timers);
    planner_state_review_faults(
        replica->state, stored ? stored->ledger.faults : (struct fault_records){0}, &timers);
    return timers.wake;
}

static struct leader_step paced(const struct replica *replica, struct leader_step next, int64_t now)
{
    int64_t until = replica->stepped_at + UNPROMPTED_COMMIT_EVERY;
    return next.task == LEADER_RECONCILE && !replica->is_prompted && now < until &&
                   replica->unprompted_commits >= MOST_UNPROMPTED_COMMITS
               ? (struct leader_step){LEADER_WAIT, until}
               : next;
}

void round_begin(struct replica *replica, struct round *round, struct instant now)
{
    struct leader *leader = &replica->leader;
    *round = (struct round){.now = now, .next = {LEADER_WAIT, NEVER}, .base = leader->secret};
    if (round->base)
        object_retain(&round->base->object);
    if (replica_is_ready(replica))
        round->next = paced(replica, leader_next(leader, now.monotonic), now.monotonic);
    round->review_faults_at = replica_is_ready(replica) ? review_faults(replica, now) : NEVER;
    round->scheduler = arena_strdup(&round->arena, leader->new_scheduler);
    if (round->next.task == LEADER_FOLLOW)
        planner_state_follow(replica->state);
    if (round->next.task != LEADER_RECONCILE)
        return;
    cache_use_key(replica->cache, &round->base->stored.key);
    cache_topology(replica->cache);
    if (replica->newly_elected)
        planner_state_reconsider(replica->state);
    replica->newly_elected = false;
}

static void commit(struct round *round, struct ledger ledger)
{
    round->call = SECRET_COMMIT;
    round->ledger = ledger;
    round->ledger.generation = round->base->stored.ledger.generation + 1;
}

static void take_step(struct replica *replica, struct round *round)
{
    round->step =
        step_decide(replica->state, &round->arena,
                    &(struct step_input){.stored = &round->base->stored, .now = round->now});
    const struct actions *actions = &round->step->actions;
    char *text = ledger_print(&actions->ledger);
    /* An eviction has no precondition of its own, so a commit proves that we still lead. */
    if (strcmp(text, round->base->ledger_text) != 0 || actions->eviction_count)
        commit(round, actions->ledger);
    free(text);
}

void round_decide(struct replica *replica, struct round *round)
{
    switch (round->next.task) {
    case LEADER_WAIT:
    case LEADER_FOLLOW:
        break;
    case LEADER_ADD_SCHEDULER:
        round->call = SECRET_ADD_SCHEDULER;
        break;
    case LEADER_OPEN:
        round->call = SECRET_OPEN;
        break;
    case LEADER_BEGIN_TERM:
        commit(round, round->base->stored.ledger);
        round->ledger.term++;
        break;
    case LEADER_RECONCILE:
        take_step(replica, round);
        break;
    }
}

void round_propose(struct replica *replica, struct round *round)
{
    if (!round->step)
        return;
    replica->proposed = round->call == SECRET_COMMIT ? &round->ledger : NULL;
    step_release_cache(replica->state, round->step);
    replica->unprompted_commits =
        replica->proposed ? replica->unprompted_commits + !replica->is_prompted : 0;
    replica->is_prompted = false;
    replica->stepped_at = round->now.monotonic;
}

void round_end(struct replica *replica, struct round *round, struct secret_reply reply,
               struct instant now)
{
    replica->proposed = NULL;
    if (round->call != SECRET_NO_CALL)
        leader_replied(&replica->leader, round->next.task, reply, now.monotonic);

    if (round->step && (round->call == SECRET_NO_CALL || reply.secret)) {
        step_accept(replica->state, round->step);
        round->actions = &round->step->actions;
        round->wake_at = round->actions->revisit;
    } else if (round->call == SECRET_NO_CALL) {
        round->wake_at = round->next.task == LEADER_WAIT ? round->next.until : NEVER;
    } else {
        round->wake_at = now.monotonic;
    }
    round->wake_at = MIN(round->wake_at, round->review_faults_at);
}

void round_free(struct round *round)
{
    object_release(round->base ? &round->base->object : NULL);
    arena_free(&round->arena);
}
