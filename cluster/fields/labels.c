#include "cluster/fields/labels.h"

#include "base/hash.h"
#include "cluster/fields/label_intern.h"

#include <ctype.h>
#include <stdlib.h>

/* An entry is its key's slot in two bytes, or KEY_IN_PLACE and the key; then the value. */
enum {
    LIST_END,
    LIST_GOES_ON, /* at the address that follows */
    KEY_IN_PLACE,
    FIRST_SLOT_BYTE
};

static size_t packed_size(const char *key, const char *value)
{
    return (label_key_slot(key) < 0 ? strlen(key) : 0) + strlen(value) + 3;
}

static uint32_t length_bit(const char *key)
{
    return UINT32_C(1) << strlen(key) % 32;
}

static char *pack(struct labels *labels, char *end, const char *key, const char *value)
{
    labels->count++;
    labels->key_lengths |= length_bit(key);
    int slot = label_key_slot(key);
    if (slot < 0) {
        *end++ = KEY_IN_PLACE;
        end = stpcpy(end, key) + 1;
    } else {
        *end++ = (char)(FIRST_SLOT_BYTE + (slot >> 8));
        *end++ = (char)slot;
    }
    return stpcpy(end, value) + 1;
}

struct labels labels_pack(struct arena *arena, const struct label *items, size_t count)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += packed_size(items[i].key, items[i].value);
    char *end = count ? arena_alloc(arena, size, 1) : NULL;
    struct labels labels = {.packed = end};
    for (size_t i = 0; i < count; i++)
        end = pack(&labels, end, items[i].key, items[i].value);
    return labels;
}

/* Kubernetes reads a null value as an empty one. */
static const char *value_of(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : "";
}

struct labels labels_read_some(struct reader *reader, const cJSON *object, const char *key,
                               bool (*keep)(const char *key, const char *value))
{
    const cJSON *mapping = read_object(reader, object, key);
    size_t size = 0;
    JSON_EACH (item, mapping) {
        if (!cJSON_IsString(item) && !cJSON_IsNull(item))
            as_string(reader, item);
        if (*item->string && (!keep || keep(item->string, value_of(item))))
            size += packed_size(item->string, value_of(item));
    }
    if (size == 0)
        return (struct labels){0};

    char *end = arena_alloc(reader->arena, size + 1, 1);
    struct labels labels = {.packed = end};
    JSON_EACH (item, mapping)
        if (*item->string && (!keep || keep(item->string, value_of(item))))
            end = pack(&labels, end, item->string, value_of(item));
    return labels;
}

struct labels labels_read(struct reader *reader, const cJSON *object, const char *key)
{
    return labels_read_some(reader, object, key, NULL);
}

bool labels_next(const struct labels *labels, struct label *label)
{
    const char *at = label->key ? label->value + strlen(label->value) + 1 : labels->packed;
    if (at && *at == LIST_GOES_ON)
        memcpy((void *)&at, at + 1, sizeof at);
    if (!at || *at == LIST_END)
        return false;
    if (*at == KEY_IN_PLACE)
        *label = (struct label){at + 1, at + strlen(at) + 1};
    else
        *label =
            (struct label){label_key_at((*at - FIRST_SLOT_BYTE) << 8 | (uint8_t)at[1]), at + 2};
    return true;
}

size_t labels_size(const struct labels *labels)
{
    struct label last = {0};
    while (labels_next(labels, &last))
        ;
    return last.key ? (size_t)(strchr(last.value, '\0') - labels->packed) + 2 : 0;
}

struct labels labels_chain(struct arena *arena, const struct labels *first,
                           const struct labels *rest)
{
    if (!first->count)
        return *rest;
    size_t size = labels_size(first);
    char *packed = memcpy(arena_alloc(arena, size + sizeof rest->packed, 1), first->packed, size);
    packed[size - 1] = LIST_GOES_ON;
    memcpy(packed + size, (const void *)&rest->packed, sizeof rest->packed);
    return (struct labels){packed, first->count + rest->count,
                           first->key_lengths | rest->key_lengths};
}

const char *labels_get(const struct labels *labels, const char *key)
{
    if (!labels->count || !(labels->key_lengths & length_bit(key)))
        return NULL;
    for (struct label label = {0}; labels_next(labels, &label);)
        if (strcmp(label.key, key) == 0)
            return label.value;
    return NULL;
}

bool labels_equal(const struct labels *a, const struct labels *b)
{
    if (a->count != b->count)
        return false;
    struct label theirs = {0};
    for (struct label ours = {0}; labels_next(a, &ours) && labels_next(b, &theirs);) {
        const char *value =
            text_equal(ours.key, theirs.key) ? theirs.value : labels_get(b, ours.key);
        if (!text_equal(ours.value, value))
            return false;
    }
    return true;
}

static int compare_values(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

struct strings requirement_values_read(struct reader *reader, const cJSON *expression)
{
    struct strings values = read_strings(reader, expression, "values");
    if (values.count)
        qsort(values.items, values.count, sizeof(char *), compare_values);
    return values;
}

static bool lists(const struct requirement *requirement, const char *value)
{
    const struct strings *values = &requirement->values;
    return values->count &&
           bsearch(&value, values->items, values->count, sizeof(char *), compare_values);
}

struct selector selector_read_parts(struct reader *reader, const cJSON *labels,
                                    const cJSON *expressions)
{
    size_t count = (size_t)cJSON_GetArraySize(labels) + (size_t)cJSON_GetArraySize(expressions);
    struct selector selector = {0};
    if (count)
        selector.items = ARENA_NEW(reader->arena, struct requirement, count);
    JSON_EACH (item, count ? labels : NULL) {
        const char **value = ARENA_NEW(reader->arena, const char *, 1);
        *value = cJSON_IsNull(item) ? "" : as_string(reader, item);
        selector.items[selector.count++] =
            (struct requirement){arena_strdup(reader->arena, item->string), OP_IN, {value, 1}};
    }
    JSON_EACH (item, count ? expressions : NULL) {
        if (!read_require(reader, item, "key") || !read_require(reader, item, "operator"))
            continue;
        struct requirement *requirement = &selector.items[selector.count++];
        requirement->key = read_string(reader, item, "key");
        requirement->op =
            (unsigned)read_choice(reader, item, "operator",
                                  WORDS("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"), 0);
        requirement->values = requirement_values_read(reader, item);
    }
    return selector;
}

struct selector selector_read(struct reader *reader, const cJSON *label_selector)
{
    return selector_read_parts(reader, read_object(reader, label_selector, "matchLabels"),
                               read_array(reader, label_selector, "matchExpressions"));
}

bool requirement_holds(const struct requirement *requirement, const char *value)
{
    int64_t number = 0;
    int64_t bound = 0;
    switch (requirement->op) {
    case OP_IN:
        return value && lists(requirement, value);
    case OP_NOT_IN:
        return !value || !lists(requirement, value);
    case OP_EXISTS:
        return value != NULL;
    case OP_DOES_NOT_EXIST:
        return value == NULL;
    default:
        return requirement->values.count == 1 &&
               text_to_int(value, INT64_MIN, INT64_MAX, &number) &&
               text_to_int(requirement->values.items[0], INT64_MIN, INT64_MAX, &bound) &&
               (requirement->op == OP_GT ? number > bound : number < bound);
    }
}

bool selector_matches(const struct selector *selector, const struct labels *labels)
{
    for (size_t i = 0; i < selector->count; i++)
        if (!requirement_holds(&selector->items[i], labels_get(labels, selector->items[i].key)))
            return false;
    return true;
}

uint64_t selector_hash(uint64_t hash, const struct selector *selector)
{
    /* A sum, since the order of the requirements means nothing. */
    uint64_t sum = 0;
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *item = &selector->items[i];
        uint64_t one =
            hash_strings(hash_number(hash_text(HASH_START, item->key), item->op), &item->values);
        sum += hash_number(one, one >> 32);
    }
    return hash_number(hash, sum);
}

const char *as_label_key(struct reader *reader, const cJSON *node)
{
    const char *key = as_string(reader, node);
    if (!key)
        return NULL;
    bool valid = isalnum((unsigned char)*key) && isalnum((unsigned char)key[strlen(key) - 1]) &&
                 strchr(key, '/') == strrchr(key, '/');
    for (const char *at = key; *at; at++)
        valid &= isalnum((unsigned char)*at) || strchr("-_./", *at);
    if (!valid)
        reader_fail(reader, node, "\"%.100s\" is not a name such as rack or example.com/rack", key);
    return key;
}
