#include "kube/registry.h"

#include "kube/registry_inspect.h"
#include "policy/policy.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <time.h>

/*
 * An answer that lasts and took no credentials is kept under the query's subject, for everyone.
 * Any other is kept under its key, so it never decides for another namespace or other secrets.
 */
struct answer {
    char *name;
    char *problem;
    int64_t expires;
    UT_hash_handle hh;
};

struct flight {
    struct registry *registry;
    const char *name;
    const struct image_query *query;
    const struct policy *policy;
    int64_t asked;
    bool running; /* otherwise it waits for one of its host's threads */
    struct arena arena;
    UT_hash_handle hh;
};

struct registry {
    struct secret_source secrets;
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards the rest, and is never held over a request */
    pthread_cond_t landed;
    struct answer *lasting; /* each table is in the order of expiry */
    struct answer *failures;
    struct flight *flights;
    int threads;
};

static void drop_answer(struct answer **table, struct answer *answer)
{
    HASH_DEL(*table, answer); // NOLINT(clang-analyzer-unix.Malloc): uthash moves the head on
    free(answer->name);
    free(answer->problem);
    free(answer);
}

static void drop_expired(struct answer **table, int64_t now)
{
    while (*table && (*table)->expires <= now) // NOLINT(clang-analyzer-unix.Malloc): as above
        drop_answer(table, *table);
}

static struct answer *find_answer(struct answer **table, const char *name, int64_t now)
{
    drop_expired(table, now);
    struct answer *answer = NULL;
    HASH_FIND_STR(*table, name, answer);
    return answer;
}

static void keep_answer(struct answer **table, const char *name, const char *problem, int64_t keep)
{
    int64_t now = clock_monotonic();
    if (find_answer(table, name, now))
        return;
    if (HASH_COUNT(*table) >= REGISTRY_CACHE_ENTRIES)
        drop_answer(table, *table);
    struct answer *answer = xcalloc(1, sizeof *answer);
    *answer = (struct answer){
        .name = xstrdup(name), .problem = problem ? xstrdup(problem) : NULL, .expires = now + keep};
    HASH_ADD_KEYPTR(hh, *table, answer->name, (unsigned)strlen(name), answer);
}

/* An answer holds only for the keys and hosts that it was found with. */
static const char *cache_name(struct arena *arena, const struct policy *policy, const char *name)
{
    const char *parts[] = {policy->images->fingerprint, name};
    return strings_join(arena, &(struct strings){parts, COUNT(parts)}, " ");
}

static void settle(struct image_inquiry *inquiry, struct image_query *query, const char *problem)
{
    query->answered = true;
    query->problem = arena_strdup(inquiry->arena, problem);
}

static void recall_locked(struct image_inquiry *inquiry, struct image_query *query)
{
    struct registry *registry = inquiry->context;
    int64_t now = clock_monotonic();
    const char *name = cache_name(inquiry->arena, inquiry->policy, query->subject);
    const struct answer *answer = find_answer(&registry->lasting, name, now);
    if (!answer) {
        name = cache_name(inquiry->arena, inquiry->policy, query->key);
        answer = find_answer(&registry->lasting, name, now);
    }
    if (!answer)
        answer = find_answer(&registry->failures, name, now);
    if (answer)
        settle(inquiry, query, answer->problem);
}

static void recall(struct image_inquiry *inquiry, struct image_query *query)
{
    struct registry *registry = inquiry->context;
    pthread_mutex_lock(&registry->lock);
    recall_locked(inquiry, query);
    pthread_mutex_unlock(&registry->lock);
}

/* Turns the flight into an answer, and gives the next that waits for the same host, or NULL. */
static struct flight *land(struct flight *flight, const struct inspection *inspection)
{
    struct registry *registry = flight->registry;
    const struct image_finding *finding = &inspection->finding;
    const char *name = finding->lasting && inspection->anonymous
                           ? cache_name(&flight->arena, flight->policy, flight->query->subject)
                           : flight->name;
    if (finding->lasting)
        keep_answer(&registry->lasting, name, finding->problem, REGISTRY_KEEP_LASTING);
    else
        keep_answer(&registry->failures, name, finding->problem, REGISTRY_KEEP_FAILURE);
    HASH_DEL(registry->flights, flight);

    struct flight *next = registry->flights;
    while (next &&
           (next->running || !text_equal(next->query->image.host, flight->query->image.host)))
        next = next->hh.next;
    if (next)
        next->running = true;
    else
        registry->threads--;
    policy_release(flight->policy);
    arena_free(&flight->arena);
    free(flight);
    pthread_cond_broadcast(&registry->landed);
    return next;
}

static void *fly(void *first)
{
    struct flight *flight = first;
    struct registry *registry = flight->registry;
    while (flight) {
        struct inspection inspection = {.images = flight->policy->images,
                                        .query = flight->query,
                                        .secrets = &registry->secrets,
                                        .deadline = flight->asked + REGISTRY_FETCH_TIME,
                                        .stopping = &registry->stopping};
        registry_inspect(&inspection, &flight->arena);
        /* Before the count of threads falls, as the process may then clean OpenSSL up and exit. */
        OPENSSL_thread_stop();
        pthread_mutex_lock(&registry->lock);
        flight = land(flight, &inspection);
        pthread_mutex_unlock(&registry->lock);
    }
    return NULL;
}

/* Each host has its own threads and queue, so a dead one holds up no other. NULL if they are full.
 */
static struct flight *launch(struct image_inquiry *inquiry, const struct image_query *query,
                             const char *name)
{
    struct registry *registry = inquiry->context;
    int queued = 0;
    int running = 0;
    for (const struct flight *other = registry->flights; other; other = other->hh.next)
        if (text_equal(other->query->image.host, query->image.host))
            *(other->running ? &running : &queued) += 1;
    if (queued >= REGISTRY_HOST_QUEUE)
        return NULL;

    struct flight *flight = xcalloc(1, sizeof *flight);
    pthread_t thread;
    *flight = (struct flight){.registry = registry, .asked = clock_monotonic()};
    flight->name = arena_strdup(&flight->arena, name);
    flight->query = image_query_copy(&flight->arena, query);
    flight->policy = policy_retain(inquiry->policy);
    flight->running = running < REGISTRY_HOST_THREADS && registry->threads < REGISTRY_THREADS &&
                      pthread_create(&thread, NULL, fly, flight) == 0;
    if (flight->running) {
        pthread_detach(thread);
        registry->threads++;
    } else if (running == 0) {
        policy_release(flight->policy);
        arena_free(&flight->arena);
        free(flight);
        return NULL;
    }
    HASH_ADD_KEYPTR(hh, registry->flights, flight->name, (unsigned)strlen(name), flight);
    return flight;
}

/* Settles the query if it can, and otherwise gives the flight that will. */
static const struct flight *pursue(struct image_inquiry *inquiry, struct image_query *query)
{
    struct registry *registry = inquiry->context;
    if (!query->answered)
        recall_locked(inquiry, query);
    if (query->answered)
        return NULL;
    const char *name = cache_name(inquiry->arena, inquiry->policy, query->key);
    struct flight *flight = NULL;
    HASH_FIND_STR(registry->flights, name, flight);
    if (!flight)
        flight = launch(inquiry, query, name);
    if (!flight)
        settle(inquiry, query,
               arena_printf(inquiry->arena,
                            "could not be checked: too many images wait for the registry %s; "
                            "try again",
                            query->image.host));
    return flight;
}

/*
 * A request's patience counts from the flight's start. So once a registry has been slow for that
 * long, further requests are denied at once, and do not pile up in the API server.
 */
static void await(struct image_inquiry *inquiry, struct image_query *query, int64_t deadline,
                  int64_t patience)
{
    struct registry *registry = inquiry->context;
    for (const struct flight *flight; (flight = pursue(inquiry, query));) {
        int64_t now = clock_monotonic();
        int64_t waited = now - flight->asked;
        if (now >= deadline || waited >= patience) {
            settle(inquiry, query,
                   arena_printf(inquiry->arena,
                                "could not be checked: the registry %s timed out, with no full "
                                "answer in %.1f s; try again",
                                query->image.host, (double)waited / SECOND));
            return;
        }
        int64_t until = deadline - now < patience - waited ? deadline : flight->asked + patience;
        struct timespec wake = {until / SECOND, until % SECOND * 1000000};
        pthread_cond_timedwait(&registry->landed, &registry->lock, &wake);
    }
}

bool registry_answer(struct image_inquiry *inquiry, int64_t deadline)
{
    if (inquiry->open == 0)
        return false;
    struct registry *registry = inquiry->context;
    int64_t patience = deadline - clock_monotonic();
    pthread_mutex_lock(&registry->lock);
    for (struct image_query *query = inquiry->queries; query; query = query->hh.next)
        pursue(inquiry, query);
    for (struct image_query *query = inquiry->queries; query; query = query->hh.next)
        await(inquiry, query, deadline, patience);
    pthread_mutex_unlock(&registry->lock);
    inquiry->open = 0;
    return true;
}

struct image_inquiry registry_inquiry(struct registry *registry, const struct policy *policy,
                                      struct arena *arena)
{
    return (struct image_inquiry){
        .arena = arena, .policy = policy, .recall = recall, .context = registry};
}

static void apply_change(void *context, const struct change *change)
{
    struct secret_source *secrets = context;
    pthread_mutex_lock(&secrets->lock);
    store_apply(secrets->files, change);
    pthread_mutex_unlock(&secrets->lock);
}

struct sink registry_sink(struct registry *registry)
{
    return (struct sink){apply_change, &registry->secrets};
}

struct registry *registry_new(struct kube *kube)
{
    struct registry *registry = xcalloc(1, sizeof *registry);
    registry->secrets.kube = kube;
    registry->secrets.files = store_new(NULL, NULL);
    pthread_mutex_init(&registry->secrets.lock, NULL);
    pthread_mutex_init(&registry->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&registry->landed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    return registry;
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    atomic_store(&registry->stopping, true);
    pthread_mutex_lock(&registry->lock);
    while (registry->threads > 0)
        pthread_cond_wait(&registry->landed, &registry->lock);
    pthread_mutex_unlock(&registry->lock);

    drop_expired(&registry->lasting, NEVER);
    drop_expired(&registry->failures, NEVER);
    store_free(registry->secrets.files);
    pthread_cond_destroy(&registry->landed);
    pthread_mutex_destroy(&registry->lock);
    pthread_mutex_destroy(&registry->secrets.lock);
    free(registry);
}
