#include "filter/neighbours.h"

#include "base/hash.h"

struct neighbour_entry {
    struct neighbour neighbour;
    uint64_t hash; /* of a label, or ANY_LABEL */
    const struct neighbour_entry *next;
};

struct neighbour_table {
    const char *key; /* NULL for all pods */
    const struct neighbour_entry **buckets;
    size_t bucket_count;
    struct neighbour_table *next;
};

#define ANY_LABEL 0

static uint64_t hash_label(const char *key, const char *value)
{
    return hash_text(hash_text(HASH_START, key), value);
}

/* The last that lists values, as matchLabelKeys come last and select the fewest; or NULL. */
static const struct requirement *narrowest(const struct pod_term *term)
{
    for (size_t i = term->pods.count; i-- > 0;)
        if (term->pods.items[i].op == OP_IN)
            return &term->pods.items[i];
    return NULL;
}

static struct neighbour_table *table_new(const struct neighbours *neighbours)
{
    struct neighbour_table *table = ARENA_NEW(neighbours->arena, struct neighbour_table, 1);
    table->bucket_count = cluster_nodes(neighbours->cluster).count | 1;
    table->buckets =
        ARENA_NEW(neighbours->arena, const struct neighbour_entry *, table->bucket_count);
    return table;
}

static void add(const struct neighbours *neighbours, struct neighbour_table *table, uint64_t hash,
                struct neighbour neighbour)
{
    struct neighbour_entry *entry = ARENA_NEW(neighbours->arena, struct neighbour_entry, 1);
    *entry = (struct neighbour_entry){neighbour, hash, table->buckets[hash % table->bucket_count]};
    table->buckets[hash % table->bucket_count] = entry;
}

static void visit_each(const struct neighbours *neighbours, const struct neighbour_table *table,
                       uint64_t hash, neighbour_visitor *visit, void *context)
{
    for (const struct neighbour_entry *entry = table->buckets[hash % table->bucket_count]; entry;
         entry = entry->next)
        if (entry->hash == hash &&
            !view_lacks(neighbours->view, entry->neighbour.node, entry->neighbour.pod))
            visit(context, &entry->neighbour);
}

static const struct neighbour_table *pods_by(struct neighbours *neighbours, const char *key)
{
    for (const struct neighbour_table *known = neighbours->by_label; known; known = known->next)
        if (text_equal(known->key, key))
            return known;
    struct neighbour_table *table = table_new(neighbours);
    table->key = key;
    table->next = neighbours->by_label;
    struct node_infos nodes = cluster_nodes(neighbours->cluster);
    for (size_t i = 0; i < nodes.count; i++)
        for (size_t at = 0; at < nodes.items[i]->pod_count; at++) {
            const struct pod *pod = nodes.items[i]->pods[at];
            const char *value = key ? labels_get(&pod->labels, key) : NULL;
            if (value || !key)
                add(neighbours, table, key ? hash_label(key, value) : ANY_LABEL,
                    (struct neighbour){nodes.items[i], pod, NULL});
        }
    return neighbours->by_label = table;
}

void neighbours_selected_by(struct neighbours *neighbours, const struct pod_term *term,
                            neighbour_visitor *visit, void *context)
{
    const struct requirement *listing = narrowest(term);
    const struct neighbour_table *table = pods_by(neighbours, listing ? listing->key : NULL);
    for (size_t i = 0; i < neighbours->arrival_count; i++)
        visit(context, &neighbours->arrivals[i]);
    if (!listing)
        visit_each(neighbours, table, ANY_LABEL, visit, context);
    for (size_t i = 0; listing && i < listing->values.count; i++)
        visit_each(neighbours, table, hash_label(listing->key, listing->values.items[i]), visit,
                   context);
}

static void add_terms(const struct neighbours *neighbours, const struct node_info *node,
                      const struct pod *pod)
{
    const struct pod_terms *terms = &pod->constraints->anti_affinity;
    for (size_t i = 0; i < terms->count; i++) {
        struct neighbour neighbour = {node, pod, &terms->items[i]};
        const struct requirement *listing = narrowest(neighbour.term);
        if (!listing)
            add(neighbours, neighbours->by_term, ANY_LABEL, neighbour);
        for (size_t at = 0; listing && at < listing->values.count; at++)
            add(neighbours, neighbours->by_term,
                hash_label(listing->key, listing->values.items[at]), neighbour);
    }
}

void neighbours_repelling(struct neighbours *neighbours, const struct pod *pod,
                          neighbour_visitor *visit, void *context)
{
    for (size_t i = 0; i < neighbours->arrival_count; i++) {
        const struct neighbour *arrival = &neighbours->arrivals[i];
        const struct pod_terms *terms = &arrival->pod->constraints->anti_affinity;
        for (size_t at = 0; at < terms->count; at++)
            visit(context, &(struct neighbour){arrival->node, arrival->pod, &terms->items[at]});
    }
    if (!cluster_repelling_pods(neighbours->cluster))
        return;
    if (!neighbours->by_term) {
        neighbours->by_term = table_new(neighbours);
        struct node_infos nodes = cluster_nodes(neighbours->cluster);
        for (size_t i = 0; i < nodes.count; i++)
            for (size_t at = 0; nodes.items[i]->repelling_pods && at < nodes.items[i]->pod_count;
                 at++)
                add_terms(neighbours, nodes.items[i], nodes.items[i]->pods[at]);
    }
    visit_each(neighbours, neighbours->by_term, ANY_LABEL, visit, context);
    for (struct label label = {0}; labels_next(&pod->labels, &label);)
        visit_each(neighbours, neighbours->by_term, hash_label(label.key, label.value), visit,
                   context);
}
