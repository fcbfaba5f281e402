#include "server/webhook/denial_events.h"

#include "admit/denial.h"
#include "base/clock.h"
#include "base/format/log.h"
#include "kube/events.h"

#include <stdlib.h>

/* Each limit is for one PERIOD. They count by requester, so that none can use up another's. */
#define PERIOD MINUTE

enum {
    MOST_IN_ALL = 512,
    MOST_IN_A_NAMESPACE = 16
};

struct entry {
    struct arena arena;
    int64_t expires;
    const char *user;
    const char *review; /* the SubjectAccessReview that the requester must pass */
    struct event event;
};

struct denial_events {
    struct kube *kube;
    struct stop stop;
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    bool stopping;
    struct entry
        ring[MOST_IN_ALL]; /* the latest, which are both the queue and the limits' record */
    size_t added;
    size_t sent;
};

/*
 * Anyone can name any owner. But only a workload's controller may write its status, which the
 * roles `edit` and `admin` do not allow.
 */
static const char *access_review(struct arena *arena, const struct admission_request *request,
                                 const struct owner *owner)
{
    cJSON *review = cJSON_CreateObject();
    cJSON *spec = cJSON_AddObjectToObject(review, "spec");
    cJSON_AddStringToObject(spec, "user", request->user);
    for (const char *const *key = WORDS("uid", "groups", "extra"); *key; key++)
        cJSON_AddItemToObject(spec, *key,
                              cJSON_Duplicate(json_get(request->user_info, *key), true));
    const char *slash = strchr(owner->api_version, '/');
    cJSON *access = cJSON_AddObjectToObject(spec, "resourceAttributes");
    cJSON_AddStringToObject(access, "verb", "update");
    cJSON_AddStringToObject(
        access, "group",
        arena_strndup(arena, owner->api_version, slash ? (size_t)(slash - owner->api_version) : 0));
    cJSON_AddStringToObject(access, "resource", kind_of_owner(arena, owner).plural);
    cJSON_AddStringToObject(access, "subresource", "status");
    cJSON_AddStringToObject(access, "namespace", request->namespace);
    cJSON_AddStringToObject(access, "name", owner->name);
    return json_print_into(arena, review);
}

static bool call(struct denial_events *events, struct arena *arena, struct kube_call *request)
{
    request->stop = &events->stop;
    if (kube_call(events->kube, arena, request))
        return true;
    log_warn("cannot tell a workload of a denial", "path", request->path, "error",
             request->problem);
    return false;
}

static void send_entry(struct denial_events *events, const struct entry *entry)
{
    struct arena arena = {0};
    struct error error;
    struct kube_call review = {.method = "POST",
                               .path = "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                               .content_type = KUBE_JSON,
                               .body = entry->review};
    const cJSON *answer = call(events, &arena, &review)
                              ? json_parse(&arena, review.response, review.response_length, &error)
                              : NULL;
    if (cJSON_IsTrue(json_at(answer, "status.allowed"))) {
        struct kube_call create = event_call(&arena, &entry->event, clock_now());
        call(events, &arena, &create);
    }
    arena_free(&arena);
}

static void *work(void *context)
{
    struct denial_events *events = context;
    pthread_mutex_lock(&events->lock);
    while (!events->stopping) {
        if (events->sent == events->added) {
            pthread_cond_wait(&events->changed, &events->lock);
            continue;
        }
        const struct entry *entry = &events->ring[events->sent % MOST_IN_ALL];
        pthread_mutex_unlock(&events->lock);
        send_entry(events, entry);
        pthread_mutex_lock(&events->lock);
        events->sent++;
    }
    pthread_mutex_unlock(&events->lock);
    return NULL;
}

struct denial_events *denial_events_start(struct kube *kube)
{
    struct denial_events *events = xcalloc(1, sizeof *events);
    events->kube = kube;
    events->stop = stop_open();
    pthread_mutex_init(&events->lock, NULL);
    pthread_cond_init(&events->changed, NULL);
    if (pthread_create(&events->thread, NULL, work, events) != 0)
        must(NULL);
    return events;
}

void denial_events_stop(struct denial_events *events)
{
    if (!events)
        return;
    pthread_mutex_lock(&events->lock);
    events->stopping = true;
    pthread_cond_signal(&events->changed);
    pthread_mutex_unlock(&events->lock);
    stop_raise(&events->stop);
    pthread_join(events->thread, NULL);
    stop_close(&events->stop);
    for (size_t i = 0; i < MOST_IN_ALL; i++)
        arena_free(&events->ring[i].arena);
    free(events);
}

static bool is_within_limits(const struct denial_events *events,
                             const struct admission_request *request, const char *uid, int64_t now)
{
    size_t in_namespace = 0;
    for (const struct entry *entry = events->ring; entry < events->ring + MOST_IN_ALL; entry++) {
        if (entry->expires <= now || !text_equal(entry->user, request->user) ||
            !text_equal(entry->event.about.namespace, request->namespace))
            continue;
        if (text_equal(entry->event.about.uid, uid) || ++in_namespace == MOST_IN_A_NAMESPACE)
            return false;
    }
    return events->added - events->sent < MOST_IN_ALL &&
           events->ring[events->added % MOST_IN_ALL].expires <= now;
}

void denial_events_add(struct denial_events *events, const struct admission_request *request,
                       const char *denial)
{
    if (request->dry_run || !request->user || !text_equal(request->operation, "CREATE"))
        return;
    int64_t now = clock_monotonic();
    struct entry entry = {.expires = now + PERIOD};
    struct arena *arena = &entry.arena;
    struct owner owner = controller_of(arena, request->object);
    pthread_mutex_lock(&events->lock);
    if (owner.uid && is_within_limits(events, request, owner.uid, now)) {
        entry.user = arena_strdup(arena, request->user);
        entry.review = access_review(arena, request, &owner);
        entry.event = (struct event){
            .about = {owner.api_version, owner.kind, arena_strdup(arena, request->namespace),
                      owner.name, owner.uid},
            .warning = true,
            .reason = REASON_PODS_DENIED,
            .message = denial_message(arena, request->kind, request->name, denial)};
        struct entry *slot = &events->ring[events->added++ % MOST_IN_ALL];
        struct entry old = *slot;
        *slot = entry;
        entry = old;
        pthread_cond_signal(&events->changed);
    }
    pthread_mutex_unlock(&events->lock);
    arena_free(&entry.arena);
}
