#include "cluster/label_index.h"

#include "base/hash.h"

#include <stdlib.h>
#include <uthash.h>

/* Each key that is new costs a look at every pod, and each listed value an entry. */
enum {
    MOST_KEYS_A_POD = 8,
    MOST_VALUES_A_TERM = 8
};

#define ANY_LABEL 0

struct pod_bucket {
    uint64_t label; /* its hash */
    const struct pod **pods;
    size_t count;
    UT_hash_handle hh;
};

struct label_key {
    struct pod_bucket *buckets;
    size_t uses; /* by pods' selectors */
    UT_hash_handle hh;
    char text[];
};

static uint64_t hash_label(const char *key, const char *value)
{
    return hash_text(hash_text(HASH_START, key), value);
}

static struct pod_bucket *bucket_of(struct pod_bucket *table, uint64_t label)
{
    struct pod_bucket *bucket = NULL;
    HASH_FIND(hh, table, &label, sizeof label, bucket);
    return bucket;
}

static void drop_bucket(struct pod_bucket **table, struct pod_bucket *bucket)
{
    HASH_DEL(*table, bucket); // NOLINT(clang-analyzer-*): it misreads uthash's lists
    free(bucket->pods);
    free(bucket);
}

static void set_listed(struct pod_bucket **table, uint64_t label, const struct pod *pod,
                       bool listed)
{
    struct pod_bucket *bucket = bucket_of(*table, label);
    if (!bucket) {
        bucket = xcalloc(1, sizeof *bucket);
        bucket->label = label;
        HASH_ADD(hh, *table, label, sizeof label, bucket);
    }
    if (listed) {
        bucket->pods = with_room(bucket->pods, bucket->count);
        bucket->pods[bucket->count++] = pod;
        return;
    }
    pods_remove(bucket->pods, &bucket->count, pod);
    if (!bucket->count)
        drop_bucket(table, bucket);
}

static struct label_key *key_named(const struct label_index *index, const char *text)
{
    struct label_key *key = NULL;
    HASH_FIND_STR(index->keys, text, key);
    return key;
}

static void drop_keys(struct label_index *index, bool used_ones_too)
{
    struct label_key *key = NULL;
    struct label_key *next = NULL;
    HASH_ITER (hh, index->keys, key, next) {
        if (key->uses && !used_ones_too)
            continue;
        while (key->buckets)
            drop_bucket(&key->buckets, key->buckets); // NOLINT(clang-analyzer-*): as above
        HASH_DEL(index->keys, key);                   // NOLINT(clang-analyzer-*): likewise
        free(key);
    }
}

/* A key that has no use left stays until another comes, as it mostly gets one again. */
static struct label_key *add_key(struct label_index *index, const struct store *store,
                                 const char *text)
{
    drop_keys(index, false);
    struct label_key *key = xcalloc(1, sizeof *key + strlen(text) + 1);
    memcpy(key->text, text, strlen(text) + 1);
    HASH_ADD_STR(index->keys, text, key); // NOLINT(clang-analyzer-*): as above
    STORE_EACH (entry, store, &pod_kind) {
        const struct pod *pod = (const struct pod *)store_object(entry);
        const char *value = pod->finished ? NULL : labels_get(&pod->labels, text);
        if (value)
            set_listed(&key->buckets, hash_label(text, value), pod, true);
    }
    return key;
}

struct selected_keys {
    const char *items[MOST_KEYS_A_POD];
    size_t count;
};

static void note_keys(struct selected_keys *keys, const struct selector *selector)
{
    for (size_t i = 0; i < selector->count && keys->count < MOST_KEYS_A_POD; i++)
        if (selector->items[i].op == OP_IN)
            keys->items[keys->count++] = selector->items[i].key;
}

static struct selected_keys keys_selected_by(const struct constraints *constraints)
{
    struct selected_keys keys = {0};
    for (size_t i = 0; i < constraints->affinity.count; i++)
        note_keys(&keys, &constraints->affinity.items[i].pods);
    for (size_t i = 0; i < constraints->spread_count; i++)
        note_keys(&keys, &constraints->spread[i].pods);
    for (size_t i = 0; i < constraints->anti_affinity.count; i++)
        note_keys(&keys, &constraints->anti_affinity.items[i].pods);
    return keys;
}

/* The last that lists a few values, as matchLabelKeys come last and select the fewest; or NULL. */
static const struct requirement *narrowest(const struct selector *selector)
{
    for (size_t i = selector->count; i-- > 0;)
        if (selector->items[i].op == OP_IN && selector->items[i].values.count <= MOST_VALUES_A_TERM)
            return &selector->items[i];
    return NULL;
}

static void list_terms(struct label_index *index, const struct pod *pod, bool listed)
{
    const struct pod_terms *terms = &pod->constraints->anti_affinity;
    bool selects_any = false;
    for (size_t i = 0; i < terms->count; i++)
        selects_any |= !narrowest(&terms->items[i].pods);
    if (selects_any)
        set_listed(&index->repelling, ANY_LABEL, pod, listed);
    for (size_t i = 0; !selects_any && i < terms->count; i++) {
        const struct requirement *listing = narrowest(&terms->items[i].pods);
        for (size_t at = 0; at < listing->values.count; at++)
            set_listed(&index->repelling, hash_label(listing->key, listing->values.items[at]), pod,
                       listed);
    }
}

static void list_pod(struct label_index *index, const struct store *store, const struct pod *pod,
                     bool listed)
{
    if (!pod || pod->finished)
        return;
    if (pod->node_name)
        list_terms(index, pod, listed);
    for (struct label label = {0}; index->keys && labels_next(&pod->labels, &label);) {
        struct label_key *key = key_named(index, label.key);
        if (key)
            set_listed(&key->buckets, hash_label(label.key, label.value), pod, listed);
    }
    struct selected_keys keys = keys_selected_by(pod->constraints);
    for (size_t i = 0; i < keys.count; i++) {
        struct label_key *key = key_named(index, keys.items[i]);
        key = key ? key : add_key(index, store, keys.items[i]);
        key->uses = listed ? key->uses + 1 : key->uses - 1;
    }
}

void label_index_update(struct label_index *index, const struct store *store, const struct pod *old,
                        const struct pod *new)
{
    list_pod(index, store, old, false);
    list_pod(index, store, new, true);
}

void label_index_clear(struct label_index *index)
{
    drop_keys(index, true);
    while (index->repelling)
        drop_bucket(&index->repelling, index->repelling); // NOLINT(clang-analyzer-*): as above
}

static size_t visit_bucket(struct pod_bucket *table, uint64_t label, pod_visitor *visit,
                           void *context)
{
    const struct pod_bucket *bucket = bucket_of(table, label);
    for (size_t i = 0; visit && bucket && i < bucket->count; i++)
        visit(context, bucket->pods[i]);
    return bucket ? bucket->count : 0;
}

/* Gives their number, or SIZE_MAX if it cannot find them. Without `visit` it only counts. */
static size_t visit_listed(const struct label_index *index, const struct requirement *listing,
                           pod_visitor *visit, void *context)
{
    const struct label_key *key = listing->op == OP_IN ? key_named(index, listing->key) : NULL;
    const char *const *values = listing->values.items;
    size_t count = 0;
    for (size_t i = 0; key && i < listing->values.count; i++)
        if (!i || !text_equal(values[i - 1], values[i]))
            count += visit_bucket(key->buckets, hash_label(key->text, values[i]), visit, context);
    return key ? count : SIZE_MAX;
}

static const struct requirement *with_fewest(const struct label_index *index,
                                             const struct selector *selector)
{
    const struct requirement *best = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < selector->count; i++) {
        size_t count = visit_listed(index, &selector->items[i], NULL, NULL);
        best = count < fewest ? &selector->items[i] : best;
        fewest = count < fewest ? count : fewest;
    }
    return best;
}

size_t label_index_count(const struct label_index *index, const struct selector *selector)
{
    const struct requirement *best = with_fewest(index, selector);
    return best ? visit_listed(index, best, NULL, NULL) : SIZE_MAX;
}

void label_index_selected(const struct label_index *index, const struct store *store,
                          const struct selector *selector, pod_visitor *visit, void *context)
{
    const struct requirement *best = with_fewest(index, selector);
    if (best) {
        visit_listed(index, best, visit, context);
        return;
    }
    STORE_EACH (entry, store, &pod_kind) {
        const struct pod *pod = (const struct pod *)store_object(entry);
        if (!pod->finished)
            visit(context, pod);
    }
}

void label_index_repelling(const struct label_index *index, const struct pod *pod,
                           pod_visitor *visit, void *context)
{
    visit_bucket(index->repelling, ANY_LABEL, visit, context);
    for (struct label label = {0}; index->repelling && labels_next(&pod->labels, &label);)
        visit_bucket(index->repelling, hash_label(label.key, label.value), visit, context);
}
