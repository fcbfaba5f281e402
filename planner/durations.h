/* Every duration that the planner goes by, but for those in the policy. */
#pragma once

#include "base/clock.h"
#include "policy/placement.h"

#include <sys/param.h>

/* Before a plan: a gang starts once none of its pods has come for so long. */
#define QUIET_FOR_MEMBERS SECOND
#define QUIET_FOR_OBJECT (5 * SECOND) /* it may be further down the same file */
#define QUIET_FOR_DELETIONS (5 * SECOND)
#define QUIET_FOR_BYSTANDER (5 * SECOND)
#define QUIET_FOR_PEERS (2 * SECOND) /* a slice's other roles are objects of their own */

/* From a plan to its bindings. */
#define WATCH_CATCHES_UP_IN (10 * SECOND) /* of a pod's creation, on every replica */
#define BINDING_TAKES SECOND              /* from /filter to the watch; it cannot be called back */
#define REWRITE_AFTER SECOND              /* a write that the watch has not shown is sent again */
#define TOUCH_AFTER_FAILURE (SECOND * 3 / 10) /* times the touches so far */
#define TOUCH_AFTER_SILENCE (3 * SECOND)      /* doubled with each touch */
#define REFUSED_NODE_AVOIDED_FOR (2 * MINUTE)
#define ANNOTATE_BOUND_FOR (5 * SECOND) /* a member that was bound before its ticket came */
#define HOLD_SHOWS_WITHIN (3 * SECOND)  /* of a member's leaving, on every replica */
#define SHORTEST_BINDING_LIMIT (2 * SECOND)
#define LONGEST_QUIET_STALL (10 * SECOND) /* before an Event or a gauge shows it */

/* From its bindings to running pods. */
#define LONGEST_QUIET_START (5 * MINUTE) /* with no error, before an Event or a gauge shows it */
#define FAILED_START_REMEMBERED_FOR (24 * HOUR)

/* Stopping work. */
#define STOP_BEGINS_WITHIN (3 * SECOND)            /* the dispatcher drops an older order */
#define STOP_SHOWS_WITHIN (2 * STOP_BEGINS_WITHIN) /* of its step, as it is stored first */
#define SHORTEST_STOP_LIMIT (10 * SECOND)
#define OVERDUE_AFTER (30 * SECOND) /* past its grace period, a pod is no room to count on */
#define PROTECTED_FOR (30 * SECOND) /* a pod that could not be stopped is no victim */
#define NEXT_REPLICAS_COME_WITHIN (5 * SECOND) /* of the last old pod's end, in a rollout */
#define MOVE_COOL_DOWN HOUR
#define STOP_IN_VAIN_EVERY HOUR /* for a gang that is not bound on the nodes that it frees */
#define LOOK_FOR_MOVES_EVERY SECOND
#define LOOK_FOR_MOVES_AGAIN_AFTER MINUTE /* when only a limit kept work from moving */

/* Faults of nodes. */
#define LONGEST_BLINK (30 * SECOND)            /* a bad status that lasts less is not believed */
#define REJECTING_NODE_CLOSED_FOR (2 * MINUTE) /* with the next, doubled by each try that fails */
#define REJECTING_NODE_AVOIDED_FOR HOUR
#define NODE_JOINS_WITHIN (15 * MINUTE)
#define REMEMBERED_FOR (14 * (24 * HOUR))

/* The policy's reservations. */
#define CHOOSE_RESERVED_NODES_EVERY (2 * SECOND)
#define RESERVED_NODES_CLEAR_WITHIN MINUTE /* of the start; work that has not stopped is named */

/* The queue. */
#define CLAIM_SIGHT (48 * HOUR)   /* a claim that starts later than this may lapse */
#define LEAVING_SIGHT MINUTE      /* a wide start waits for pods that leave within this */
#define EXPECT_AGAIN_AFTER MINUTE /* at first: whether its ideal span will come in time */
#define SHORTEST_RUN_TIME MINUTE  /* under shortestFirst, declaring less gains nothing */
#define USUAL_RUN_TIME (3 * HOUR) /* likewise, for a gang that declares none */
#define FLUSH_EVERY (5 * SECOND)  /* the gangs far back are tried again */
#define LONGEST_SEARCH_BACKOFF (10 * SECOND)
#define ESTIMATE_EVERY (5 * SECOND)
#define PEERS_COME_WITHIN (30 * SECOND) /* their pods, of their PodGang's creation */
#define GATE_GUESS_HOLDS_FOR (5 * SECOND)

/* A start in stages, for an autoscaler's sake. */
#define STAGES_AFTER (10 * SECOND)
#define GROWTH_IS_RECENT (24 * HOUR)
#define STAGES_RARELY HOUR /* on a cluster that shows no sign of growing */

/* Telling a gang why it waits. */
#define FIRST_TELL_AFTER (SECOND / 2) /* doubled while the cause keeps changing */
#define LONGEST_TELL_INTERVAL MINUTE
#define NOTE_INTERVAL_A_PLACE (2 * SECOND) /* between new places, times its place in the queue */
#define LONGEST_NOTE_INTERVAL (2 * MINUTE)
#define ESTIMATE_TOLERANCE MINUTE
#define COUNT_NODES_EVERY (5 * SECOND) /* to see whether an autoscaler should see its pods */
#define PACED_WRITES_RESUME_AFTER (SECOND / 4)

/* The leader. */
#define RESYNC_EVERY (SECOND / 2)      /* the walks over every node, pod or workload */
#define UNPROMPTED_COMMIT_EVERY SECOND /* once there have been too many */
#define SECRET_RETRY_AFTER (SECOND / 4)
#define RETAKE_AFTER (3 * SECOND) /* longer than a deposed leader needs to learn that it is one */

static inline int64_t backoff_delay(int64_t first, unsigned attempts, unsigned most_doublings)
{
    return first << MIN(attempts, most_doublings);
}

/* holdLimit may be 0, and these must give a scheduler or a controller a moment. */

static inline int64_t binding_limit(const struct placement_policy *policy)
{
    return MAX(policy->hold_limit, SHORTEST_BINDING_LIMIT);
}

static inline int64_t stop_limit(const struct placement_policy *policy)
{
    return MAX(policy->hold_limit, SHORTEST_STOP_LIMIT);
}

/* Each lapse doubles it, so that a gang behind long jobs still gets its turn. */
static inline int64_t claim_limit(const struct placement_policy *policy, int lapses)
{
    return backoff_delay(MAX(MAX(policy->claim_after, policy->hold_limit), SECOND),
                         (unsigned)lapses, 10);
}

/* The time of one step, and the earliest at which it wants the next. */
struct timers {
    struct instant now;
    int64_t wake; /* monotonic, or NEVER */
};

/* Whether a monotonic time is still to come. If so, the planner is woken then. */
static inline bool waits_until(struct timers *timers, int64_t time)
{
    if (time > timers->now.monotonic)
        timers->wake = MIN(timers->wake, time);
    return time > timers->now.monotonic;
}

static inline void wake_in(struct timers *timers, int64_t delay)
{
    waits_until(timers, timers->now.monotonic + MAX(delay, 1));
}

/* For a time that is stored, or stamped on an object. */
static inline bool waits_until_wall(struct timers *timers, int64_t time)
{
    return time == NEVER || waits_until(timers, time - timers->now.wall + timers->now.monotonic);
}
