/* Collects one step's writes to pods and its Events, and paces the writes. */
#pragma once

#include "planner/durations.h"
#include "planner/status/actions.h"

#include <uthash.h>

enum {
    PACED_WRITES_A_SECOND = 20,
    PACED_WRITES_AT_ONCE = 32
};

/* The latest write to a pod that may need another. */
struct last_write {
    int64_t at;
    uint64_t version, ticket; /* hashes */
    struct touches touches;
    UT_hash_handle hh;
    char pod[];
};

/* Notes the writes of a step that has been accepted. */
void last_writes_note(struct last_write **writes, const struct actions *actions,
                      const struct store *store, int64_t now);
/* Forgets the pod if it has gone, or is bound and has its ticket. `new` may be NULL. */
void last_writes_observe(struct last_write **writes, const struct pod *old, const struct pod *new);
void last_writes_clear(struct last_write **writes);

struct outbox {
    struct arena *arena;
    struct actions *actions;
    struct timers *timers;
    struct last_write *last_writes;
    double tokens; /* for the writes that only tell something */
    bool silent;   /* it drops the Events */
};

/* A zeroed one if there was none. */
const struct last_write *outbox_last_write(const struct outbox *outbox, const struct pod *pod);

/* Whether the pod has changed since the latest write to it. */
bool outbox_has_news(const struct outbox *outbox, const struct pod *pod);

/* If none is left, the planner is woken soon. */
bool outbox_take_token(struct outbox *outbox);

/* NULL while a write to this very version of the pod may still be on its way. */
struct pod_write *outbox_write(struct outbox *outbox, const struct pod *pod,
                               enum pod_write_type type);

void outbox_event(struct outbox *outbox, struct reference about, bool warning, const char *reason,
                  const char *message);

/* On the gang's workload, and on the first of its pods that is unbound, else the first. */
void outbox_gang_event(struct outbox *outbox, const struct gang *gang, bool warning,
                       const char *reason, const char *format, ...) PRINTF_LIKE(5, 6);

/* These two borrow. */
struct reference pod_reference(const struct pod *pod);
struct reference owner_reference(const char *namespace, const struct owner *owner);
