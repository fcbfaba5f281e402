#include "uninstall/uninstall.h"

#include "base/clock.h"
#include "cluster/objects/suspension.h"
#include "kube/informer/list_watch.h"

#include <poll.h>

enum {
    /* A controller takes a second to answer a change with new pods, which may need us too. */
    QUIET_ROUNDS = 2,
    /* A controller whose template names the second scheduler can outrun us every time. */
    MOST_TRIES = 10,
};

#define WEBHOOKS "/apis/admissionregistration.k8s.io/v1/"

void uninstall_leave(struct uninstall *uninstall, const struct object *object, const char *why)
{
    *ARENA_PUSH(uninstall->arena, uninstall->left.items, uninstall->left.count) =
        arena_printf(uninstall->arena, "%s %s: %s", object->kind->name, object->key, why);
}

bool uninstall_pause(const struct uninstall *uninstall)
{
    return clock_monotonic() < uninstall->deadline && poll(NULL, 0, UNINSTALL_PAUSE) >= 0;
}

static const char *own_path(const struct uninstall *uninstall, const char *group, const char *rest)
{
    return arena_printf(uninstall->arena, "%s/namespaces/%s/%s", group,
                        kube_escape(uninstall->arena, uninstall->namespace), rest);
}

/* This also keeps `helm template | kubectl apply`, which starts every hook, from doing harm. */
static bool is_removed(struct uninstall *uninstall, struct error *error)
{
    const char *const paths[] = {own_path(uninstall, "/apis/apps/v1", "deployments/topogate"),
                                 WEBHOOKS "mutatingwebhookconfigurations/topogate",
                                 WEBHOOKS "validatingwebhookconfigurations/topogate"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct kube_call call = {.method = "GET", .path = paths[i]};
        if (!kube_call(uninstall->kube, uninstall->arena, &call)) {
            if (call.status != UNINSTALL_NOT_FOUND)
                return error_set(error, "cannot read %.200s: %.700s", paths[i], call.problem);
            continue;
        }
        const cJSON *found =
            json_parse(uninstall->arena, call.response, call.response_length, error);
        if (!json_at(found, "metadata.deletionTimestamp"))
            return error_set(error,
                             "topogate is still installed, as %.200s exists; run `helm uninstall`, "
                             "or delete the manifests first",
                             paths[i]);
    }
    return true;
}

static void receive(void *store, const struct watch_event *event)
{
    store_apply(store, event);
}

static void note_problem(void *context, const char *problem)
{
    struct uninstall *uninstall = context;
    *ARENA_PUSH(uninstall->arena, uninstall->left.items, uninstall->left.count) =
        arena_strdup(uninstall->arena, problem);
}

/* A kind that cannot be listed, as when its conversion webhook is down, holds up no other. */
static bool list(struct uninstall *uninstall, struct store *store, const struct kind *kind)
{
    struct subscription subscription = {.kind = kind, .handler = {receive, store}};
    struct list_watch listing = {.kube = uninstall->kube,
                                 .subscriptions = &subscription,
                                 .count = 1,
                                 .on_skip = note_problem,
                                 .context = uninstall};
    enum list_watch_result result = list_watch_list(&listing);
    if (result == LIST_WATCH_OK || result == LIST_WATCH_ABSENT)
        return true;
    note_problem(uninstall, arena_printf(uninstall->arena, "cannot list %s: %s", kind->plural,
                                         listing.error.text));
    return false;
}

static const struct kind *read_as(struct uninstall *uninstall, const struct kind *kind, size_t size,
                                  typeof(left_pod_read) *read)
{
    struct kind *own = ARENA_NEW(uninstall->arena, struct kind, 1);
    *own = *kind;
    own->size = size;
    own->read = read;
    own->context = &uninstall->schedulers;
    return own;
}

struct round {
    size_t pods;
    size_t workloads;
};

static struct round give_back(struct uninstall *uninstall)
{
    uninstall->left.count = uninstall->tied.count = 0;
    struct store *store = store_new(NULL, NULL);
    const struct kind *pods = read_as(uninstall, &pod_kind, sizeof(struct left_pod), left_pod_read);
    struct round round = {0};
    if (list(uninstall, store, pods)) {
        round.pods = uninstall->only_resume ? 0 : give_back_pods(uninstall, store, pods);
        for (const struct kind *const *kind = suspendable_kinds; *kind; kind++) {
            const struct kind *own =
                read_as(uninstall, *kind, sizeof(struct left_workload), left_workload_read);
            if (list(uninstall, store, own))
                round.workloads += give_back_workloads(uninstall, store, own, *kind, pods);
        }
    }
    store_free(store);
    return round;
}

static void delete_state(struct uninstall *uninstall)
{
    const char *const paths[] = {
        own_path(uninstall, "/api/v1", "secrets/topogate-plans"),
        own_path(uninstall, "/apis/coordination.k8s.io/v1", "leases/topogate"),
        own_path(uninstall, "/apis/coordination.k8s.io/v1", "leases/topogate-scheduler")};
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct kube_call call = {.method = "DELETE", .path = paths[i]};
        if (!kube_call(uninstall->kube, uninstall->arena, &call) &&
            call.status != UNINSTALL_NOT_FOUND)
            note_problem(uninstall, call.problem);
    }
}

bool uninstall_run(struct uninstall *uninstall, struct error *error)
{
    if (!uninstall->only_resume && !is_removed(uninstall, error))
        return false;
    int quiet = 0;
    int tries = 0;
    struct round round;
    do {
        round = give_back(uninstall);
        quiet = round.pods || round.workloads || uninstall->left.count ? 0 : quiet + 1;
        tries = round.workloads || quiet ? 0 : tries + 1;
    } while (quiet < QUIET_ROUNDS && tries < MOST_TRIES && uninstall_pause(uninstall));
    if (round.pods && !uninstall->left.count)
        note_problem(uninstall, "new pods keep asking for topogate's scheduler or gate; remove "
                                "those from their workloads' templates");
    if (!uninstall->only_resume)
        delete_state(uninstall);
    return true;
}
