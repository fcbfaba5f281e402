/*
 * A plan's life: made, stored, released, repaired and given up. A cycle reads the cache and the
 * stored ledger and says what to do. It does no I/O and reads no clock.
 */
#pragma once

#include "base/clock.h"
#include "planner/cache/cache.h"
#include "planner/ledger/lone_pods.h"
#include "planner/ledger/secret.h"
#include "planner/queue/queue.h"
#include "planner/status/actions.h"

struct reconciler;

/* Observes the cache, which must outlive it. */
struct reconciler *reconciler_new(struct planner_cache *cache);
void reconciler_free(struct reconciler *reconciler);

/* Kept current on every replica. It changes only with the cache. */
struct lone_pods *reconciler_lone_pods(struct reconciler *reconciler);

/* The leader's cycle. It only reads the cache, so requests may be answered from it meanwhile. */
struct actions reconcile(struct reconciler *reconciler, struct arena *arena,
                         const struct ledger_state *stored, struct instant now,
                         struct queue_result *queue);
#define reconcile(a, b, c, d, ...)                                                                 \
    reconcile(a, b, c, d, (struct queue_result *[]){__VA_ARGS__ + 0}[0])

/*
 * Writes that cycle's ranks to the cache. Call it before the cache changes or the arena is freed.
 */
void reconciler_remember(struct reconciler *reconciler);
/* The cycle's ledger could not be stored, so the next cycle must know what this one used up. */
void reconciler_commit_failed(struct reconciler *reconciler, const struct actions *actions);
/* The policy or the leader has changed, so the next cycle looks at everything again. */
void reconciler_reconsider(struct reconciler *reconciler);
void reconciler_set_replay(struct reconciler *reconciler, bool replay);
/* Forgets what only a leader needs. */
void reconciler_follow(struct reconciler *reconciler);

/* A disruption budget protects this pod for now, so the next cycles choose other victims. */
void reconciler_eviction_refused(struct reconciler *reconciler, const char *pod_uid, int64_t now);

/* Whether gangs that name this scheduler are planned. */
bool scheduler_is_served(const struct policy *policy, const struct ledger_state *stored,
                         const char *name);

/* Whether the cache has changed, since this was last asked, in a way that a cycle could notice. */
bool reconciler_take_news(struct reconciler *reconciler);
