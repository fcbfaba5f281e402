#include "cmd/common/load.h"

#include "kube/installed_policy.h"
#include "planner/faults/memory.h"
#include "planner/ledger/secret.h"
#include "topology/tree.h"

static void receive(void *cache, const struct watch_event *event)
{
    cache_apply(cache, event);
}

/* Only the ledger has the server's memory of faults, and its choice of reserved nodes. */
static void recall(struct planner_cache *cache, const struct source *source)
{
    const struct object *secret =
        source->kube && !source->namespace
            ? installed_object(source->kube, &ledger_secret_kind, LEDGER_SECRET_NAME)
            : NULL;
    if (secret)
        cache_apply(cache, &(struct watch_event){WATCH_PUT, &ledger_secret_kind, secret});
    object_release(secret);
    faults_recall(cache, ledger_in_cache(cache)->faults, source->files.count ? 0 : clock_now());
}

struct planner_cache *cache_load(const struct strings *policy_paths, struct source *source,
                                 struct kinds more, struct error *error)
{
    const struct policy *policy =
        source_connect(source, error) ? source_policy(source, policy_paths, error) : NULL;
    if (!policy) {
        source_close(source);
        return NULL;
    }
    struct arena arena = {0};
    struct planner_cache *cache = cache_new(policy);
    struct kinds kinds = kinds_to_watch(&arena, policy);
    for (size_t i = 0; i < more.count; i++)
        *ARENA_PUSH(&arena, kinds.items, kinds.count) = more.items[i];
    if (!source_load(source, kinds, (struct event_handler){receive, cache}, error)) {
        cache_free(cache);
        cache = NULL;
    }
    if (cache)
        recall(cache, source);
    source_close(source);
    const char *warning = cache ? topology_warning(&arena, cache_topology(cache)) : NULL;
    if (warning)
        fprintf(stderr, "topogate: warning: %s\n", warning);
    warning = cache ? topology_maintenance_warning(&arena, cache_topology(cache)) : NULL;
    if (warning)
        fprintf(stderr, "topogate: warning: %s\n", warning);
    arena_free(&arena);
    policy_release(policy);
    return cache;
}

struct planner_cache *cache_needing_nodes(struct planner_cache *cache, const struct source *source,
                                          struct error *error)
{
    if (!cache || !source->files.count || cluster_nodes(cache_cluster(cache)).count)
        return cache;
    error_format(error, "%s%s: no Node found; save `kubectl get nodes,pods,jobs -A -o yaml`",
                 source->files.items[0], source->files.count > 1 ? " and the others" : "");
    cache_free(cache);
    return NULL;
}

struct planner_cache *cache_load_with_nodes(const struct strings *policy_paths,
                                            struct source *source, struct error *error)
{
    return cache_needing_nodes(cache_load(policy_paths, source, (struct kinds){0}, error), source,
                               error);
}
