/* The writes that wait for the API server, by priority. Its caller locks, and gives the time. */
#pragma once

#include "planner/status/actions.h"

#include <uthash.h>

/* The most urgent first. */
enum write_priority {
    PRIORITY_RELEASE,  /* gives a member its plan or takes it back, or lifts the scheduling gate */
    PRIORITY_EVICTION, /* also suspends a workload, or resumes it */
    PRIORITY_REASON,   /* tells a pod why it waits, or wakes it */
    PRIORITY_EVENT,
    PRIORITY_COUNT
};

struct write {
    struct arena arena; /* holds all that it points to */
    enum write_priority priority;
    const char *key;     /* a later write with this key takes its place; may be NULL */
    const char *version; /* of the object, which it is conditional on; may be NULL */
    int64_t expires;     /* or NEVER */

    /* Either one call, or the several of an eviction. */
    const char *method;
    const char *path;
    const char *content_type;
    const char *body;
    const struct eviction *eviction;

    bool sending;
    bool superseded; /* while it was being sent */
    int tries;
    struct write *prev, *next;
    UT_hash_handle hh;
};

/* A zeroed one is ready to use. */
struct write_queue {
    struct write *waiting[PRIORITY_COUNT];
    size_t count[PRIORITY_COUNT];
    size_t dropped[PRIORITY_COUNT]; /* past the bound, too old, or throttled too often */
    int64_t paused_until[PRIORITY_COUNT];
    struct write *by_key;
};

extern const size_t write_queue_bounds[PRIORITY_COUNT];

/* Takes over a write from the heap. One that repeats a write now being sent is left out. */
void write_queue_push(struct write_queue *queue, struct write *write);

/*
 * When writes of this priority may next be taken: NEVER while none waits, or more urgent ones do.
 */
int64_t write_queue_ready_at(const struct write_queue *queue, enum write_priority priority,
                             int64_t now);

/* Gives how many it put in `taken`. Each then goes to one of the next two. */
size_t write_queue_take(struct write_queue *queue, enum write_priority priority, int64_t now,
                        struct write **taken, size_t most);
void write_queue_finish(struct write_queue *queue, struct write *write);
/* The API server asked for a pause. It holds for this priority and the less urgent ones. */
void write_queue_retry(struct write_queue *queue, struct write *write, int64_t at);

/* Forgets the waiting writes of one priority. */
void write_queue_clear(struct write_queue *queue, enum write_priority priority);
