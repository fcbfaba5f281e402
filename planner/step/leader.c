#include "planner/step/leader.h"

#include "planner/durations.h"

#include "base/clock.h"

#include <stdlib.h>
#include <sys/param.h>

const struct ledger_state *leader_stored(const struct leader *leader)
{
    return leader->secret && !leader->secret->problem ? &leader->secret->stored : NULL;
}

/* Takes over the reference. */
static void set_secret(struct leader *leader, const struct ledger_secret *secret)
{
    const struct ledger_secret *old = leader->secret;
    if (!old || !secret || !text_equal(old->object.uid, secret->object.uid))
        leader->term = 0;
    leader->secret = secret;
    object_release(old ? &old->object : NULL);
}

/* The watch may still deliver what a commit's own reply has overtaken. */
static void set_if_newer(struct leader *leader, const struct ledger_secret *secret)
{
    const struct ledger_secret *known = leader->secret;
    if (known && leader->elected && !secret->problem &&
        text_equal(known->object.uid, secret->object.uid) &&
        secret->stored.ledger.generation < known->stored.ledger.generation)
        object_release(&secret->object);
    else
        set_secret(leader, secret);
}

void leader_observe(struct leader *leader, const struct watch_event *event)
{
    if (event->type == WATCH_PUT)
        set_if_newer(leader, (const struct ledger_secret *)object_retain(event->object));
    if (event->type == WATCH_DELETE || (event->type == WATCH_LIST_END && !leader->in_list))
        set_secret(leader, NULL);
    leader->in_list = event->type == WATCH_PUT;
    leader->listed = leader->listed || event->type == WATCH_LIST_END;
}

void leader_set_elected(struct leader *leader, bool elected)
{
    leader->elected = leader->maybe_stale = elected;
    leader->term = leader->retake_at = leader->retry_at = 0;
}

void leader_note_scheduler(struct leader *leader, const char *name)
{
    const struct ledger_state *stored = leader_stored(leader);
    if (stored && !leader->new_scheduler && stored->schedulers.count < MAX_SCHEDULERS)
        leader->new_scheduler = xstrdup(name);
}

struct leader_step leader_next(struct leader *leader, int64_t now)
{
    const struct ledger_state *stored = leader_stored(leader);
    if (!leader->listed || now < leader->retry_at)
        return (struct leader_step){LEADER_WAIT, leader->listed ? leader->retry_at : NEVER};
    if (leader->new_scheduler && stored)
        return (struct leader_step){.task = LEADER_ADD_SCHEDULER};
    if (leader->elected && (!leader->secret || leader->maybe_stale))
        return (struct leader_step){.task = LEADER_OPEN};
    if (!leader->elected || !stored)
        return (struct leader_step){.task = LEADER_FOLLOW};
    if (leader->term && leader->term == stored->ledger.term)
        return (struct leader_step){.task = LEADER_RECONCILE};
    /* Another has begun a term, so most likely the Lease is lost. If not, take the ledger back. */
    if (leader->term && !leader->retake_at)
        leader->retake_at = now + RETAKE_AFTER;
    if (leader->term && now < leader->retake_at)
        return (struct leader_step){LEADER_WAIT, leader->retake_at};
    /* A new term changes the Secret, so every write that an earlier leader has in flight fails. */
    return (struct leader_step){.task = LEADER_BEGIN_TERM};
}

void leader_replied(struct leader *leader, enum leader_task task, struct secret_reply reply,
                    int64_t now)
{
    if (task == LEADER_ADD_SCHEDULER) {
        free(leader->new_scheduler);
        leader->new_scheduler = NULL;
    } else {
        leader->maybe_stale = !reply.secret;
    }
    if (!reply.secret) {
        /* A name that cannot be stored must not hold up planning each time its scheduler calls. */
        leader->retry_at =
            now + MAX(reply.retry_after, task == LEADER_ADD_SCHEDULER ? 0 : SECRET_RETRY_AFTER);
        return;
    }
    int64_t term = reply.secret->stored.ledger.term;
    (task == LEADER_OPEN ? set_secret : set_if_newer)(leader, reply.secret);
    if (task == LEADER_BEGIN_TERM && leader->elected) {
        leader->term = term;
        leader->retake_at = 0;
    }
}

void leader_clear(struct leader *leader)
{
    set_secret(leader, NULL);
    free(leader->new_scheduler);
    *leader = (struct leader){0};
}
