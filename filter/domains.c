#include "base/hash.h"
#include "base/list.h"
#include "filter/predicates.h"

#include <stdlib.h>

struct domains *domains_for(struct arena *arena, struct domain_sets *sets, const char *key)
{
    for (size_t i = 0; i < sets->count; i++)
        if (text_equal(sets->items[i].key, key))
            return &sets->items[i];
    struct domains *added = ARENA_PUSH(arena, sets->items, sets->count);
    *added = (struct domains){.key = key};
    return added;
}

void domains_add(struct arena *arena, struct domains *domains, const char *value)
{
    if (value)
        *ARENA_PUSH(arena, domains->values.items, domains->values.count) = value;
}

static int compare_values(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct domains *)a)->key, ((const struct domains *)b)->key);
}

void domains_sort(struct domain_sets *sets)
{
    SORT(sets->items, sets->count, compare_keys);
    for (size_t i = 0; i < sets->count; i++)
        SORT(sets->items[i].values.items, sets->items[i].values.count, compare_values);
}

bool domains_hold(const struct domains *domains, const struct node *node)
{
    const char *value = domains->values.count ? labels_get(&node->labels, domains->key) : NULL;
    return value && bsearch(&value, domains->values.items, domains->values.count, sizeof(char *),
                            compare_values);
}

uint64_t domains_hash(uint64_t hash, const struct domain_sets *sets)
{
    for (size_t i = 0; i < sets->count; i++)
        hash = hash_strings(hash_text(hash, sets->items[i].key), &sets->items[i].values);
    return hash_number(hash, sets->count);
}
