#include "server/planner/dispatcher.h"

#include "base/clock.h"
#include "base/format/log.h"
#include "server/http/metrics.h"
#include "server/planner/eviction.h"
#include "server/planner/metrics.h"
#include "server/planner/writes.h"

#include <stdlib.h>

#define DRAIN_FOR (2 * SECOND)

enum {
    LARGEST_BATCH = 256
};

METRIC(queued, .name = "topogate_queued_writes", .type = METRIC_GAUGE,
       .help = "Writes of the planner that wait to be sent.", .labels = {"priority"});
METRIC(dropped, .name = "topogate_dropped_writes_total", .type = METRIC_COUNTER,
       .help = "Writes that were never sent: the queue was full, or they grew too old.",
       .labels = {"priority"});
METRIC(throttled, .name = "topogate_throttled_writes_total", .type = METRIC_COUNTER,
       .help = "Writes that the API server asked to have sent again later.",
       .labels = {"priority"});

static const struct {
    const char *name;
    const char *what; /* in topogate_write_failures_total */
    size_t batch;
} priorities[PRIORITY_COUNT] = {
    [PRIORITY_RELEASE] = {"release", "pod", LARGEST_BATCH},
    [PRIORITY_EVICTION] = {"eviction", "eviction", 1},
    [PRIORITY_REASON] = {"reason", "pod", KUBE_PARALLEL_CALLS},
    [PRIORITY_EVENT] = {"event", "event", KUBE_PARALLEL_CALLS},
};

struct worker {
    struct dispatcher *dispatcher;
    enum write_priority priority;
    pthread_t thread;
    bool busy;
};

struct dispatcher {
    struct kube *kube;
    refusal_handler *on_refusal;
    void *context;
    struct stop stop;
    struct worker workers[PRIORITY_COUNT];

    pthread_mutex_t lock; /* never held over I/O */
    pthread_cond_t changed;
    struct write_queue queue;
    bool stopping;
};

static void announce_change(struct dispatcher *dispatcher)
{
    struct write_queue *queue = &dispatcher->queue;
    for (size_t i = 0; i < PRIORITY_COUNT; i++) {
        metric_set(&queued, LABELS(priorities[i].name), (double)queue->count[i]);
        metric_set(&dropped, LABELS(priorities[i].name), (double)queue->dropped[i]);
    }
    pthread_cond_broadcast(&dispatcher->changed);
}

/* Fills in how long the API server wants each write put off, where it does. */
static void send_calls(const struct worker *worker, struct write *const *writes, size_t count,
                       int64_t *retry_after)
{
    struct arena arena = {0};
    struct kube_call *calls = ARENA_NEW(&arena, struct kube_call, count);
    for (size_t i = 0; i < count; i++)
        calls[i] = (struct kube_call){.method = writes[i]->method,
                                      .path = writes[i]->path,
                                      .content_type = writes[i]->content_type,
                                      .body = writes[i]->body,
                                      .stop = &worker->dispatcher->stop};
    kube_call_all(worker->dispatcher->kube, &arena, calls, count);
    report_write_failures(calls, count, priorities[worker->priority].what);
    for (size_t i = 0; i < count; i++)
        retry_after[i] = calls[i].retry_after;
    arena_free(&arena);
}

static int64_t send_eviction(struct dispatcher *dispatcher, const struct eviction *eviction)
{
    struct arena arena = {0};
    struct eviction_result result =
        evict_all(dispatcher->kube, &arena, eviction, &dispatcher->stop);
    if (result.refused.count)
        dispatcher->on_refusal(dispatcher->context, &result.refused,
                               result.by_budget ? eviction->gang : NULL);
    struct event blocked = eviction->blocked;
    if (result.by_budget && blocked.reason) {
        log_info("blocked by a disruption budget", "gang", eviction->gang, "cause",
                 eviction->cause);
        dispatcher_send(dispatcher, &(struct actions){.events = &blocked, .event_count = 1});
    }
    if (result.done)
        dispatcher_send(dispatcher, &(struct actions){.events = eviction->events,
                                                      .event_count = eviction->event_count});
    arena_free(&arena);
    return result.retry_after;
}

/* Starts and ends with the lock held. */
static void send_batch(struct worker *worker, struct write *const *writes, size_t count)
{
    struct dispatcher *dispatcher = worker->dispatcher;
    int64_t retry_after[LARGEST_BATCH] = {0};
    worker->busy = true;
    pthread_mutex_unlock(&dispatcher->lock);
    if (writes[0]->eviction)
        retry_after[0] = send_eviction(dispatcher, writes[0]->eviction);
    else
        send_calls(worker, writes, count, retry_after);
    pthread_mutex_lock(&dispatcher->lock);
    worker->busy = false;

    /* Backwards, as each that is sent again goes to the front. */
    while (count--) {
        if (retry_after[count]) {
            metric_add(&throttled, LABELS(priorities[worker->priority].name), 1);
            write_queue_retry(&dispatcher->queue, writes[count],
                              clock_monotonic() + retry_after[count]);
        } else {
            write_queue_finish(&dispatcher->queue, writes[count]);
        }
    }
}

static void *work(void *context)
{
    struct worker *worker = context;
    struct dispatcher *dispatcher = worker->dispatcher;
    pthread_mutex_lock(&dispatcher->lock);
    while (!dispatcher->stopping) {
        int64_t now = clock_monotonic();
        int64_t ready_at = write_queue_ready_at(&dispatcher->queue, worker->priority, now);
        if (ready_at > now) {
            clock_wait(&dispatcher->changed, &dispatcher->lock, ready_at);
            continue;
        }
        struct write *writes[LARGEST_BATCH];
        size_t count = write_queue_take(&dispatcher->queue, worker->priority, now, writes,
                                        priorities[worker->priority].batch);
        announce_change(dispatcher);
        if (count)
            send_batch(worker, writes, count);
        announce_change(dispatcher);
    }
    pthread_mutex_unlock(&dispatcher->lock);
    return NULL;
}

struct dispatcher *dispatcher_start(struct kube *kube, refusal_handler *on_refusal, void *context)
{
    struct dispatcher *dispatcher = xcalloc(1, sizeof *dispatcher);
    *dispatcher = (struct dispatcher){.kube = kube,
                                      .on_refusal = on_refusal,
                                      .context = context,
                                      .stop = stop_open(),
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .changed = PTHREAD_COND_INITIALIZER};
    announce_change(dispatcher);
    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++) {
        struct worker *worker = &dispatcher->workers[priority];
        *worker = (struct worker){.dispatcher = dispatcher, .priority = priority};
        metric_add(&throttled, LABELS(priorities[priority].name), 0);
        report_write_failures(NULL, 0, priorities[priority].what);
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            must(NULL);
    }
    return dispatcher;
}

static bool is_idle(const struct dispatcher *dispatcher)
{
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        if (dispatcher->workers[i].busy || dispatcher->queue.count[i])
            return false;
    return true;
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    if (!dispatcher)
        return;
    int64_t deadline = clock_monotonic() + DRAIN_FOR;
    pthread_mutex_lock(&dispatcher->lock);
    while (!is_idle(dispatcher) && clock_monotonic() < deadline)
        clock_wait(&dispatcher->changed, &dispatcher->lock, deadline);
    dispatcher->stopping = true;
    pthread_cond_broadcast(&dispatcher->changed);
    pthread_mutex_unlock(&dispatcher->lock);

    stop_raise(&dispatcher->stop);
    for (size_t i = 0; i < PRIORITY_COUNT; i++)
        pthread_join(dispatcher->workers[i].thread, NULL);
    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
        write_queue_clear(&dispatcher->queue, priority);
    stop_close(&dispatcher->stop);
    free(dispatcher);
}

void dispatcher_send(struct dispatcher *dispatcher, const struct actions *actions)
{
    if (!actions->write_count && !actions->eviction_count && !actions->resumption_count &&
        !actions->event_count)
        return;
    struct instant now = clock_instant();
    struct write_queue *queue = &dispatcher->queue;
    pthread_mutex_lock(&dispatcher->lock);
    for (size_t i = 0; i < actions->write_count; i++)
        write_queue_push(queue, write_of_pod(&actions->writes[i], now));
    for (size_t i = 0; i < actions->resumption_count; i++)
        write_queue_push(queue, write_of_resumption(&actions->resumptions[i], now));
    /* After those, as an eviction changes its workload's version. */
    for (size_t i = 0; i < actions->eviction_count; i++)
        write_queue_push(queue, write_of_eviction(&actions->evictions[i], now));
    for (size_t i = 0; i < actions->event_count; i++)
        write_queue_push(queue, write_of_event(&actions->events[i], now));
    announce_change(dispatcher);
    pthread_mutex_unlock(&dispatcher->lock);
}

void dispatcher_step_down(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->lock);
    for (unsigned priority = 0; priority < PRIORITY_EVENT; priority++)
        write_queue_clear(&dispatcher->queue, priority);
    announce_change(dispatcher);
    pthread_mutex_unlock(&dispatcher->lock);
}
