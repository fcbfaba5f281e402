#include "planner/extender/vacated.h"

#include "planner/extender/extender.h"

#include <stdlib.h>

struct vacated_node {
    int64_t gpus;
    int32_t priority; /* the highest of those members' */
    int64_t until;    /* NEVER until its time has been started */
    UT_hash_handle hh;
    char name[];
};

void vacated_note(struct vacated_node **table, const struct planner_cache *cache,
                  struct arena *arena, const struct pod *pod)
{
    struct vacated_node *entry = NULL;
    HASH_FIND_STR(*table, pod->node_name, entry);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry + strlen(pod->node_name) + 1);
        memcpy(entry->name, pod->node_name, strlen(pod->node_name) + 1);
        entry->priority = pod->priority;
        HASH_ADD_STR(*table, name, entry);
    }
    struct resources demand = cache_demand(cache, arena, pod);
    entry->gpus += cache_gpus(cache, &demand);
    entry->priority = MAX(entry->priority, pod->priority);
    entry->until = NEVER;
}

void vacated_expire(struct vacated_node **table, int64_t now, int64_t lasts)
{
    struct vacated_node *entry = NULL;
    struct vacated_node *next = NULL;
    HASH_ITER (hh, *table, entry, next) {
        entry->until = MIN(entry->until, now + lasts);
        if (entry->until <= now) {
            HASH_DEL(*table, entry); // NOLINT(clang-analyzer-*): it misreads uthash's lists
            free(entry);
        }
    }
}

void vacated_clear(struct vacated_node **table)
{
    vacated_expire(table, 0, 0);
}

/* The scheduler offers only nodes with room, so it has seen a pod leave that this watch has not. */
static bool may_be_vacated_unseen(const struct extender_args *args, const struct node_info *node,
                                  int64_t free_gpus)
{
    if (free_gpus >= cache_gpus(args->cache, &args->pod->requests))
        return false;
    for (size_t i = 0; i < node->pod_count; i++) {
        const struct pod *pod = node->pods[i];
        if (pod_is_running(pod) && pod->priority >= args->pod->priority &&
            cache_is_member(args->cache, args->arena, pod))
            return true;
    }
    return false;
}

bool takes_vacated_gpus(const struct extender_args *args, const struct node_info *node,
                        int64_t gpus)
{
    if (!args->lone_pods || !cache_policy(args->cache)->placement.hold_limit ||
        !(args->vacated || node->pod_count))
        return false;
    int64_t free_gpus = cache_free_gpus(args->cache, node, LOAD_BOUND);
    const struct vacated_node *entry = NULL;
    HASH_FIND_STR(args->vacated, node->name, entry);
    return (entry && args->now.monotonic < entry->until && entry->priority >= args->pod->priority &&
            free_gpus - entry->gpus < gpus) ||
           may_be_vacated_unseen(args, node, free_gpus);
}
