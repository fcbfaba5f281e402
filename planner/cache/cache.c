#include "planner/cache/cache.h"

#include "base/string_map.h"
#include "cluster/device_counts.h"
#include "cluster/fields/well_known.h"
#include "cluster/objects/volumes.h"
#include "planner/gang/age.h"
#include "planner/gang/build.h"
#include "policy/gpus.h"
#include "topology/tree.h"

#include <stdlib.h>

/* For the placeholders of all the gangs that are built at once. */
#define PLACEHOLDER_BYTES ((size_t)48 << 20)
#define PLACEHOLDER_BYTES_A_NAMESPACE (PLACEHOLDER_BYTES / 2)
/* What a plain gang takes to build. An arena's usual first block is several times a small one's. */
#define BYTES_A_GANG (sizeof(struct gang) + 256)
#define BYTES_A_MEMBER (sizeof(struct member) + 40)

struct planner_cache {
    const struct policy *policy;
    struct kinds kinds; /* by the policy */
    struct arena kinds_in;
    struct cluster *cluster;
    struct gang_index index;
    struct topology *topology; /* NULL once it is out of date */
    size_t clique_nodes;
    size_t terminating_pods;
    uint64_t epoch;
    uint64_t changes;
    uint64_t last_other_change; /* the number of the latest that was not of a pod */
    struct ticket_key key;
    bool has_key;
    store_observer *observer;
    void *context;
};

static void forget_topology(struct planner_cache *cache)
{
    if (cache->topology)
        topology_free(cache->topology);
    cache->topology = NULL;
    cache->epoch++;
}

static bool in_clique(const struct object *node)
{
    return node && labels_get(&((const struct node *)node)->labels, KEY_GPU_CLIQUE);
}

static bool holds_resident_room(const struct pod *pod)
{
    return pod && pod->resident && pod->node_name && !pod->finished;
}

static bool resident_room_differs(const struct pod *old, const struct pod *new)
{
    if (!holds_resident_room(old) || !holds_resident_room(new))
        return holds_resident_room(old) || holds_resident_room(new);
    return !text_equal(old->node_name, new->node_name) ||
           !resources_equal(&old->requests, &new->requests);
}

static bool shapes_ideals(const struct kind *kind)
{
    return kind == &device_class_kind || kind == &device_template_kind || kind == &pv_kind ||
           kind == &pvc_kind || kind == &storage_class_kind;
}

static void observe(void *context, const struct object *old, const struct object *new)
{
    struct planner_cache *cache = context;
    const struct kind *kind = (new ? new : old)->kind;
    if (kind == &node_kind || kind == &device_slice_kind)
        forget_topology(cache);
    if (kind == &node_kind)
        cache->clique_nodes = cache->clique_nodes + in_clique(new) - in_clique(old);
    cache->epoch += shapes_ideals(kind);
    cache->changes++;
    if (kind != &pod_kind)
        cache->last_other_change = cache->changes;
    /* Before the index changes, so that the observer can still ask for the old pod's rank. */
    if (cache->observer)
        cache->observer(cache->context, old, new);
    if (kind == &pod_kind) {
        cache->terminating_pods =
            cache->terminating_pods + (new &&new->deleting) - (old && old->deleting);
        cache->epoch += resident_room_differs((const struct pod *)old, (const struct pod *)new);
        gang_index_apply(&cache->index, cache->policy, cache->cluster, (const struct pod *)old,
                         (const struct pod *)new);
    }
}

static void use_policy(struct planner_cache *cache, const struct policy *policy)
{
    cache->policy = policy_retain(policy);
    arena_free(&cache->kinds_in);
    cache->kinds = kinds_to_watch(&cache->kinds_in, policy);
}

struct planner_cache *cache_new(const struct policy *policy)
{
    struct planner_cache *cache = xcalloc(1, sizeof *cache);
    use_policy(cache, policy);
    cache->cluster = cluster_new(observe, cache);
    return cache;
}

void cache_free(struct planner_cache *cache)
{
    if (!cache)
        return;
    forget_topology(cache);
    gang_index_clear(&cache->index);
    cluster_free(cache->cluster);
    policy_release(cache->policy);
    arena_free(&cache->kinds_in);
    free(cache);
}

void cache_set_policy(struct planner_cache *cache, const struct policy *policy)
{
    const struct policy *old = cache->policy;
    use_policy(cache, policy);
    forget_topology(cache);
    gang_index_clear(&cache->index);
    STORE_EACH (entry, cluster_store(cache->cluster), &pod_kind)
        gang_index_apply(&cache->index, policy, cache->cluster, NULL,
                         (const struct pod *)store_object(entry));
    struct node_infos nodes = cluster_nodes(cache->cluster);
    for (size_t i = 0; i < nodes.count; i++)
        node_clear_filter_cache(nodes.items[i]);
    health_assess(cache->cluster, policy); /* the causes borrow from the policy */
    policy_release(old);
}

void cache_use_key(struct planner_cache *cache, const struct ticket_key *key)
{
    if (cache->has_key && memcmp(&cache->key, key, sizeof *key) == 0)
        return;
    cache->key = *key;
    cache->has_key = true;
    cache->last_other_change = ++cache->changes;
}

void cache_apply(struct planner_cache *cache, const struct watch_event *event)
{
    cluster_apply(cache->cluster, event);
}

struct kinds kinds_to_watch(struct arena *arena, const struct policy *policy)
{
    static const struct kind *const always[] = {
        &node_kind,          &pod_kind,          &device_class_kind,
        &device_slice_kind,  &device_claim_kind, &device_template_kind,
        &storage_class_kind, &pv_kind,           &pvc_kind};
    struct kinds kinds = {0};
    for (size_t i = 0; i < COUNT(always); i++)
        kinds_add(arena, &kinds, always[i]);
    for (size_t i = 0; i < policy->workloads->count; i++)
        for (size_t j = 0; j < COUNT(policy->workloads->rows[i].kinds); j++)
            kinds_add(arena, &kinds, policy->workloads->rows[i].kinds[j]);
    for (size_t i = 0; i < COUNT(native_group_kinds); i++)
        kinds_add(arena, &kinds, native_group_kinds[i]);
    for (const struct kind *const *kind = suspendable_kinds; policy->placement.requeue && *kind;
         kind++)
        kinds_add(arena, &kinds, *kind);
    return kinds;
}

struct kinds cache_kinds(const struct planner_cache *cache)
{
    return cache->kinds;
}

/* Only the built-in kinds: a broken custom resource must not stop every other gang. */
bool cache_listed(const struct planner_cache *cache)
{
    static const struct kind *const needed[] = {&node_kind, &pod_kind, &job_kind,
                                                &stateful_set_kind};
    for (size_t i = 0; i < COUNT(needed); i++)
        if (!store_listed(cluster_store(cache->cluster), needed[i]))
            return false;
    return true;
}

const struct policy *cache_policy(const struct planner_cache *cache)
{
    return cache->policy;
}

struct cluster *cache_cluster(const struct planner_cache *cache)
{
    return cache->cluster;
}

const struct store *cache_store(const struct planner_cache *cache)
{
    return cluster_store(cache->cluster);
}

struct node_info *cache_node(const struct planner_cache *cache, const char *name)
{
    return cluster_node(cache->cluster, name);
}

const struct filter *cache_filter(const struct planner_cache *cache, struct arena *arena,
                                  const struct pod *pod)
{
    return filter_new(arena, cache->cluster, cache->policy, pod);
}

const struct topology *cache_topology(struct planner_cache *cache)
{
    if (!cache->topology) {
        health_assess(cache->cluster, cache->policy);
        cache->topology = topology_new(cache->cluster, cache->policy);
    }
    return cache->topology;
}

void cache_reassess(struct planner_cache *cache)
{
    forget_topology(cache);
    cache->last_other_change = ++cache->changes;
}

uint64_t cache_epoch(const struct planner_cache *cache)
{
    return cache->epoch;
}

void cache_observe(struct planner_cache *cache, store_observer *observer, void *context)
{
    cache->observer = observer;
    cache->context = context;
}

struct membership_context cache_context(const struct planner_cache *cache, struct arena *arena)
{
    return (struct membership_context){cache->policy, cluster_store(cache->cluster), arena};
}

static struct gang *dated(const struct planner_cache *cache,
                          const struct membership_context *context, struct gang *gang)
{
    if (gang)
        gang_date(gang, context, cache->has_key ? &cache->key : NULL);
    return gang;
}

static struct gang *gang_of(const struct planner_cache *cache, struct arena *arena,
                            const struct gang_pods *pods, size_t placeholder_bytes)
{
    struct membership_context context = cache_context(cache, arena);
    return pods ? dated(cache, &context,
                        gang_build(&context, cache->cluster, pods, cache->clique_nodes > 0,
                                   placeholder_bytes))
                : NULL;
}

struct gang *cache_gang(const struct planner_cache *cache, struct arena *arena, const char *key)
{
    return gang_of(cache, arena, gang_index_find(&cache->index, key),
                   PLACEHOLDER_BYTES_A_NAMESPACE);
}

struct gang *cache_gang_of_one(const struct planner_cache *cache, struct arena *arena,
                               const struct pod *pod, const char *key)
{
    struct membership_context context = cache_context(cache, arena);
    return dated(cache, &context,
                 gang_of_one(&context, cache->cluster, pod, key, cache->clique_nodes > 0));
}

/* An unbound pod that is no member may become one, when its claim or its workload arrives. */
static bool has_unbound_pod(const struct gang_pods *pods)
{
    for (size_t i = 0; i < pods->count; i++) {
        const struct pod *pod = pods->items[i].pod;
        if (!pod->node_name && !pod->finished && !pod->object.deleting)
            return true;
    }
    return false;
}

static int compare_placeholders(const void *left, const void *right)
{
    const struct gang *a = **(struct gang * *const *)left;
    const struct gang *b = **(struct gang * *const *)right;
    if (a->placeholder_bytes != b->placeholder_bytes)
        return a->placeholder_bytes < b->placeholder_bytes ? -1 : 1;
    return COMPARE(a->arrival, b->arrival);
}

/* Builds again, now with placeholders, the smallest of the gangs that want some. */
static void add_placeholders(const struct planner_cache *cache, struct arena *arena,
                             const struct gangs *gangs)
{
    struct gang ***wanting = NULL;
    size_t count = 0;
    for (size_t i = 0; i < gangs->count; i++)
        if (gangs->items[i]->placeholder_bytes)
            *ARENA_PUSH(arena, wanting, count) = &gangs->items[i];
    SORT(wanting, count, compare_placeholders);

    struct names *shares = NULL; /* the bytes of each namespace */
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct gang *gang = *wanting[i];
        size_t bytes = gang->placeholder_bytes;
        size_t *share =
            names_add(&shares, arena, gang->namespace, ARENA_NEW(arena, size_t, 1))->value;
        if (total + bytes > PLACEHOLDER_BYTES || *share + bytes > PLACEHOLDER_BYTES_A_NAMESPACE)
            continue;
        total += bytes;
        *share += bytes;
        *wanting[i] = gang_of(cache, arena, gang_index_find(&cache->index, gang->key), bytes);
    }
}

/* A copy for the caller to plan. Most gangs wait unchanged through many steps. */
static struct gang *waiting_gang(const struct planner_cache *cache, struct arena *arena,
                                 struct gang_pods *pods)
{
    /* Only what keeps members together, and its pods without GPUs, depend on the pods of others. */
    bool has_rules =
        pods->built && (pods->built->confinement_count || pods->built->minds_other_pods);
    if (!pods->built || pods->built_at < (has_rules ? cache->changes : cache->last_other_change)) {
        arena_free(&pods->built_in);
        arena_reserve(&pods->built_in, BYTES_A_GANG + pods->count * BYTES_A_MEMBER);
        pods->built = gang_of(cache, &pods->built_in, pods, 0);
        pods->built_at = cache->changes;
        for (size_t i = 1; pods->built && i < pods->built->member_count; i++) {
            const struct member *at = &pods->built->members[i];
            pods->built->uniform = (i == 1 || pods->built->uniform) && same_shape(at - 1, at) &&
                                   same_run_time(at[-1].pod, at->pod);
        }
    }
    return pods->built ? gang_copy(arena, pods->built) : NULL;
}

struct gangs cache_gangs_except(const struct planner_cache *cache, struct arena *arena,
                                enum gang_choice choice, gang_test *left_out, void *context)
{
    struct gangs gangs = {0};
    bool all = choice == GANGS_ALL;
    for (struct gang_pods *pods = all ? cache->index.by_key : cache->index.unsettled; pods;
         pods = all ? pods->hh.next : pods->next) {
        if (left_out && left_out(context, pods->key))
            continue;
        struct gang *gang = all || !has_unbound_pod(pods) ? gang_of(cache, arena, pods, 0)
                                                          : waiting_gang(cache, arena, pods);
        if (gang)
            *LIST_PUSH(arena, &gangs) = gang;
    }
    add_placeholders(cache, arena, &gangs);
    return gangs;
}

struct gangs cache_gangs(const struct planner_cache *cache, struct arena *arena,
                         enum gang_choice choice)
{
    return cache_gangs_except(cache, arena, choice, NULL, NULL);
}

void cache_remember(struct planner_cache *cache, const struct gangs *unsettled)
{
    size_t at = 0;
    for (struct gang_pods *pods = cache->index.unsettled, *next; pods; pods = next) {
        next = pods->next;
        const struct gang *gang = at < unsettled->count && unsettled->items[at]->key == pods->key
                                      ? unsettled->items[at++]
                                      : NULL;
        for (size_t i = 0; gang && i < pods->count; i++)
            pods->items[i].rank = gang->indexed_ranks[i];
        if (!has_unbound_pod(pods) && (!gang || gang_is_whole(gang)))
            gang_index_settle(&cache->index, pods);
    }
}

const struct gang_index *cache_index(const struct planner_cache *cache)
{
    return &cache->index;
}

const struct gang_pods *cache_pods(const struct planner_cache *cache, const char *key)
{
    static const struct gang_pods none;
    const struct gang_pods *pods = gang_index_find(&cache->index, key);
    return pods ? pods : &none;
}

bool cache_gang_runs(const struct planner_cache *cache, const char *key)
{
    const struct gang_pods *pods = cache_pods(cache, key);
    for (size_t i = 0; i < pods->count; i++)
        if (pod_is_running(pods->items[i].pod) && !indexed_is_cpu_only(&pods->items[i]))
            return true;
    return false;
}

static bool read_member(const struct planner_cache *cache, struct arena *arena,
                        const struct pod *pod, struct membership *membership)
{
    struct membership_context context = cache_context(cache, arena);
    return membership_read(cache->policy, pod, membership) &&
           pod_is_member(&context, membership, pod);
}

const char *cache_gang_key(const struct planner_cache *cache, struct arena *arena,
                           const struct pod *pod)
{
    struct membership membership;
    return read_member(cache, arena, pod, &membership) ? membership_key(arena, &membership, pod)
                                                       : NULL;
}

bool cache_is_member(const struct planner_cache *cache, struct arena *arena, const struct pod *pod)
{
    struct membership membership;
    return read_member(cache, arena, pod, &membership);
}

int cache_pod_rank(const struct planner_cache *cache, const struct pod *pod)
{
    struct arena arena = {0};
    const struct indexed_pod *entry =
        gang_pods_find(gang_index_find(&cache->index, cache_gang_key(cache, &arena, pod)), pod);
    struct gang_spec spec;
    gang_spec_read(&arena, cache->policy, pod, &spec);
    arena_free(&arena);
    return entry && entry->rank >= 0 ? entry->rank : spec.values[SPEC_RANK];
}

struct resources cache_demand(const struct planner_cache *cache, struct arena *arena,
                              const struct pod *pod)
{
    return pod_demand(arena, cache->cluster, pod);
}

int64_t cache_gpus(const struct planner_cache *cache, const struct resources *demand)
{
    return gpus_in(cache->policy->gpus, demand);
}

int64_t cache_free_gpus(const struct planner_cache *cache, const struct node_info *node,
                        enum load load)
{
    return gpus_free(cache->policy->gpus, node, load);
}

bool cache_has_terminating_pods(const struct planner_cache *cache)
{
    return cache->terminating_pods > 0;
}
