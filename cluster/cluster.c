#include "cluster/cluster.h"

#include "base/hash.h"
#include "cluster/device_counts.h"
#include "cluster/usage.h"

#include <stdlib.h>
#include <uthash.h>

/* Each link of a chain is a cache miss, and a step looks up every claimed node several times. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 4U

struct entry {
    struct node_info node;
    UT_hash_handle hh;
    char name[];
};

/* The claims and templates that ask for the same. */
struct claim_group {
    uint64_t resource;
    const struct object *example; /* retained */
    size_t count;
    UT_hash_handle hh;
};

struct cluster {
    struct claim_group *claim_groups;
    struct store *store;
    struct entry *entries;
    struct node_infos nodes;
    struct label_index labels;
    size_t closed_nodes;
    store_observer *observer;
    void *context;
};

struct node_info *cluster_node(const struct cluster *cluster, const char *name)
{
    struct entry *entry = NULL;
    if (name)
        HASH_FIND_STR(cluster->entries, name, entry);
    return entry ? &entry->node : NULL;
}

struct node_infos cluster_missing_nodes(const struct cluster *cluster, struct arena *arena)
{
    struct node_infos missing = {0};
    for (struct entry *entry = cluster->entries; entry; entry = entry->hh.next)
        if (!entry->node.object && entry->node.pod_count)
            *ARENA_PUSH(arena, missing.items, missing.count) = &entry->node;
    return missing;
}

static struct node_info *find_or_add(struct cluster *cluster, const char *name)
{
    struct node_info *node = cluster_node(cluster, name);
    if (node)
        return node;
    size_t length = strlen(name);
    struct entry *entry = xcalloc(1, sizeof *entry + length + 1);
    entry->node.cluster = cluster;
    entry->node.name = memcpy(entry->name, name, length + 1);
    HASH_ADD_KEYPTR(hh, cluster->entries, entry->name, length, entry);
    return &entry->node;
}

bool node_is_closed(const struct node_info *node)
{
    uint64_t any = node->marks.closed;
    for (size_t i = 0; i < COUNT(node->marks.closed_to); i++)
        any |= node->marks.closed_to[i];
    return any;
}

bool node_set_marks(struct node_info *node, const struct fault_marks *marks)
{
    struct fault_marks old = node->marks;
    struct cluster *cluster = (struct cluster *)node->cluster;
    cluster->closed_nodes -= node_is_closed(node);
    node->marks = *marks;
    cluster->closed_nodes += node_is_closed(node);
    return old.rejects != marks->rejects || old.closed != marks->closed ||
           old.may_pass != marks->may_pass ||
           memcmp(old.closed_to, marks->closed_to, sizeof old.closed_to) != 0;
}

uint64_t pod_likeness(const struct pod *pod)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < pod->requests.count; i++)
        sum += hash_number(pod->requests.items[i].id, (uint64_t)pod->requests.items[i].amount) *
               (pod->requests.items[i].id | 1);
    return hash_text(sum, pod->object.namespace) | 1;
}

static void drop(struct cluster *cluster, struct node_info *node)
{
    struct entry *entry = (struct entry *)node;
    cluster->closed_nodes -= node_is_closed(node);
    HASH_DEL(cluster->entries, entry); // NOLINT(clang-analyzer-*): it misreads uthash's lists

    free(node->pods);
    free(node->slices.items);
    free(node->device_claims.items);
    free(node->usage);
    free(node->aliases);
    free(entry);
}

static void drop_if_unused(struct cluster *cluster, struct node_info *node)
{
    if (node && !node->object && !node->pod_count && !node->slices.count &&
        !node->device_claims.count)
        drop(cluster, node);
}

void node_clear_filter_cache(struct node_info *node)
{
    for (size_t i = 0; i < FILTER_CACHE_SIZE; i++)
        node->filter_cache[i] = 0;
}

static void node_changed(struct cluster *cluster, const struct node *old, const struct node *new)
{
    struct node_info *node = find_or_add(cluster, (new ? new : old)->object.name);
    struct node_infos *nodes = &cluster->nodes;
    if (!old) {
        nodes->items = with_room(nodes->items, nodes->count);
        node->index = nodes->count++;
        nodes->items[node->index] = node;
    } else if (!new) {
        nodes->items[node->index] = nodes->items[--nodes->count];
        nodes->items[node->index]->index = node->index;
    }
    usage_set_node(node, new);
    if (node->slices.count)
        device_counts_update(node);
    node_clear_filter_cache(node);
    drop_if_unused(cluster, node);
}

static bool holds_room(const struct pod *pod)
{
    return pod && pod->node_name && !pod->finished;
}

static void pod_changed(struct cluster *cluster, const struct pod *old, const struct pod *new)
{
    label_index_update(&cluster->labels, cluster->store, old, new);
    struct node_info *left = holds_room(old) ? find_or_add(cluster, old->node_name) : NULL;
    if (left) {
        pods_remove(left->pods, &left->pod_count, old);
        usage_count_pod(left, old, -1);
    }
    if (holds_room(new)) {
        struct node_info *node = find_or_add(cluster, new->node_name);
        node->pods = with_room(node->pods, node->pod_count);
        node->pods[node->pod_count++] = new;
        usage_count_pod(node, new, 1);
        if (node->slices.count && pod_asks_for_devices(new))
            device_counts_update(node);
    }
    if (left && left->slices.count && pod_asks_for_devices(old))
        device_counts_update(left);
    drop_if_unused(cluster, left);
}

/* Puts a slice or a claim on the list of a node, or takes it off. */
static void list_on_node(struct cluster *cluster, const char *name, const struct object *object,
                         bool listed)
{
    bool is_slice = object->kind == &device_slice_kind;
    struct node_info *node = find_or_add(cluster, name);
    struct objects *list = is_slice ? &node->slices : &node->device_claims;
    if (listed) {
        list->items = with_room(list->items, list->count);
        list->items[list->count++] = object;
    }
    for (size_t i = 0; !listed && i < list->count; i++)
        if (list->items[i] == object)
            list->items[i] = list->items[--list->count];
    device_counts_update(node);
    drop_if_unused(cluster, node);
}

static void drop_group(struct cluster *cluster, struct claim_group *group)
{
    HASH_DEL(cluster->claim_groups, group); // NOLINT(clang-analyzer-*): as above
    object_release(group->example);
    free(group);
}

static void count_claim(struct cluster *cluster, const struct device_claim *claim, bool listed)
{
    uint64_t resource = resource_id(claim->resource);
    struct claim_group *group = NULL;
    HASH_FIND(hh, cluster->claim_groups, &resource, sizeof resource, group);
    if (!group) {
        group = xcalloc(1, sizeof *group);
        *group =
            (struct claim_group){.resource = resource, .example = object_retain(&claim->object)};
        HASH_ADD(hh, cluster->claim_groups, resource, sizeof resource, group);
    }
    group->count = listed ? group->count + 1 : group->count - 1;
    if (!group->count)
        drop_group(cluster, group);
}

const struct device_claim *cluster_claim_like(const struct cluster *cluster, uint64_t resource)
{
    struct claim_group *group = NULL;
    HASH_FIND(hh, cluster->claim_groups, &resource, sizeof resource, group);
    return group ? (const struct device_claim *)group->example : NULL;
}

static void list_devices(struct cluster *cluster, const struct object *object, bool listed)
{
    if (object->kind == &device_slice_kind) {
        const struct strings *nodes = &((const struct device_slice *)object)->nodes;
        for (size_t i = 0; i < nodes->count; i++)
            list_on_node(cluster, nodes->items[i], object, listed);
    } else if (object->kind == &device_claim_kind || object->kind == &device_template_kind) {
        const struct device_claim *claim = (const struct device_claim *)object;
        count_claim(cluster, claim, listed);
        if (claim->allocated)
            list_on_node(cluster, claim->node ? claim->node : "", object, listed);
    }
}

static void class_changed(struct cluster *cluster, const struct device_class *old)
{
    for (struct entry *entry = cluster->entries; entry; entry = entry->hh.next) {
        if (old)
            node_set_devices(&entry->node, old->resource, 0, 0);
        if (entry->node.slices.count)
            device_counts_update(&entry->node);
    }
}

static void observe(void *context, const struct object *old, const struct object *new)
{
    struct cluster *cluster = context;
    if (old == new)
        return;
    const struct kind *kind = (new ? new : old)->kind;
    if (kind == &node_kind)
        node_changed(cluster, (const struct node *)old, (const struct node *)new);
    else if (kind == &pod_kind)
        pod_changed(cluster, (const struct pod *)old, (const struct pod *)new);
    else if (kind == &device_class_kind)
        class_changed(cluster, (const struct device_class *)old);
    if (new)
        list_devices(cluster, new, true);
    if (old)
        list_devices(cluster, old, false);
    if (cluster->observer)
        cluster->observer(cluster->context, old, new);
}

struct cluster *cluster_new(store_observer *observer, void *context)
{
    struct cluster *cluster = xcalloc(1, sizeof *cluster);
    *cluster = (struct cluster){
        .store = store_new(observe, cluster), .observer = observer, .context = context};
    return cluster;
}

void cluster_free(struct cluster *cluster)
{
    if (!cluster)
        return;
    while (cluster->entries)
        drop(cluster, &cluster->entries->node); // NOLINT(clang-analyzer-*): as above
    while (cluster->claim_groups)
        drop_group(cluster, cluster->claim_groups); // NOLINT(clang-analyzer-*): as above
    label_index_clear(&cluster->labels);
    store_free(cluster->store);
    free(cluster->nodes.items);
    free(cluster);
}

void cluster_apply(struct cluster *cluster, const struct watch_event *event)
{
    struct watch_event applied = *event;
    /* After a heartbeat the old object stays, so all that borrows from it stays valid too. */
    if (event->type == WATCH_PUT && event->kind == &node_kind) {
        const struct node_info *node = cluster_node(cluster, event->object->name);
        if (node && node->object && node_same(node->object, (const struct node *)event->object))
            applied.object = &node->object->object;
    }
    store_apply(cluster->store, &applied);
}

const struct store *cluster_store(const struct cluster *cluster)
{
    return cluster->store;
}

struct node_infos cluster_nodes(const struct cluster *cluster)
{
    return cluster->nodes;
}

size_t cluster_count_selected(const struct cluster *cluster, const struct selector *selector)
{
    return label_index_count(&cluster->labels, selector);
}

void cluster_pods_selected(const struct cluster *cluster, const struct selector *selector,
                           pod_visitor *visit, void *context)
{
    label_index_selected(&cluster->labels, cluster->store, selector, visit, context);
}

void cluster_pods_repelling(const struct cluster *cluster, const struct pod *pod,
                            pod_visitor *visit, void *context)
{
    label_index_repelling(&cluster->labels, pod, visit, context);
}

bool cluster_has_repelling_pods(const struct cluster *cluster)
{
    return cluster->labels.repelling != NULL;
}

size_t cluster_closed_nodes(const struct cluster *cluster)
{
    return cluster->closed_nodes;
}
