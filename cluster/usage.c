#include "cluster/usage.h"

#include "cluster/device_allocator.h"

#include <limits.h>
#include <sys/param.h>

static struct node_usage *find(const struct node_info *node, uint64_t id)
{
    for (size_t i = 0; i < node->usage_count; i++)
        if (node->usage[i].id == id)
            return &node->usage[i];
    return NULL;
}

static int64_t unless_listed(uint64_t id)
{
    return resource_sort(id) == RESOURCE_CLAIM ? LARGEST_AMOUNT
                                               : resource_sort(id) == RESOURCE_HOST_PORT;
}

static struct node_usage *find_or_add(struct node_info *node, uint64_t id)
{
    struct node_usage *usage = find(node, id);
    if (usage)
        return usage;
    node->usage = xreallocarray(node->usage, node->usage_count + 1, sizeof *node->usage);
    int64_t total = unless_listed(id);
    usage = &node->usage[node->usage_count++];
    *usage = (struct node_usage){id, {total, total}};
    return usage;
}

/* Each load includes those after it, so an amount counts in all loads up to `last`. */
static void add(struct node_info *node, const struct resources *amounts, int sign, enum load last)
{
    for (size_t i = 0; i < amounts->count; i++) {
        if (resource_sort(amounts->items[i].id) == RESOURCE_DEVICES)
            continue; /* claims say which are in use */
        struct node_usage *usage = find_or_add(node, amounts->items[i].id);
        int64_t amount = sign * MIN(amounts->items[i].amount, LARGEST_AMOUNT);
        /* Wraps, so that even absurd requests cancel out exactly when their pods go. */
        for (unsigned load = 0; load <= last; load++)
            (void)__builtin_add_overflow(usage->free[load], amount, &usage->free[load]);
    }
}

void usage_set_node(struct node_info *node, const struct node *object)
{
    if (node->object)
        add(node, &node->object->allocatable, -1, LOAD_RESIDENT);
    if (object)
        add(node, &object->allocatable, 1, LOAD_RESIDENT);
    node->object = object;
}

/* Pods come and go with any names, and the list must not keep them all. */
static void drop_unused(struct node_info *node)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->usage_count; i++) {
        const struct node_usage *usage = &node->usage[i];
        int64_t unused = unless_listed(usage->id);
        if (usage->free[LOAD_BOUND] != unused || usage->free[LOAD_RESIDENT] != unused)
            node->usage[kept++] = *usage;
    }
    node->usage_count = kept;
}

void usage_count_pod(struct node_info *node, const struct pod *pod, int sign)
{
    add(node, &pod->requests, -sign, pod->resident ? LOAD_RESIDENT : LOAD_BOUND);
    if (sign < 0)
        drop_unused(node);
}

void usage_give_back(struct node_info *node, const struct resources *amounts)
{
    for (size_t i = 0; i < amounts->count; i++) {
        struct node_usage *usage = find(node, amounts->items[i].id);
        if (usage)
            (void)__builtin_add_overflow(usage->free[LOAD_BOUND],
                                         MIN(amounts->items[i].amount, LARGEST_AMOUNT),
                                         &usage->free[LOAD_BOUND]);
    }
}

void node_set_devices(struct node_info *node, uint64_t resource, int64_t total, int64_t allocated)
{
    struct node_usage *usage =
        total || allocated ? find_or_add(node, resource) : find(node, resource);
    if (!usage)
        return;
    usage->free[LOAD_RESIDENT] = total;
    usage->free[LOAD_BOUND] = total - allocated;
}

int64_t node_amount(const struct node_info *node, const struct resources *amounts,
                    uint64_t resource)
{
    uint64_t id = node_resource(node, resource);
    int64_t sum = 0;
    for (size_t i = 0; amounts && i < amounts->count; i++)
        if (node_resource(node, amounts->items[i].id) == id)
            sum += MAX(MIN(amounts->items[i].amount, LARGEST_AMOUNT), -LARGEST_AMOUNT);
    return sum;
}

int64_t node_available(const struct node_info *node, uint64_t resource, enum load load)
{
    const struct node_usage *usage = find(node, node_resource(node, resource));
    return usage ? usage->free[load] : unless_listed(resource);
}

static int64_t left_of(const struct node_info *node, uint64_t resource, enum load load,
                       const struct resources *taken)
{
    int64_t left = MAX(MIN(node_available(node, resource, load), LARGEST_AMOUNT), -LARGEST_AMOUNT);
    return taken ? left - node_amount(node, taken, resource) : left;
}

int64_t node_available_of_any(const struct node_info *node, const uint64_t *resources, size_t count,
                              enum load load, const struct resources *taken)
{
    int64_t sum = 0;
    for (size_t i = 0; i < node->usage_count; i++) {
        size_t at = 0;
        while (at < count && node_resource(node, resources[at]) != node->usage[i].id)
            at++;
        int64_t left = at < count ? left_of(node, resources[at], load, taken) : 0;
        sum += MAX(left, 0);
    }
    return sum;
}

static int counted_slots(const struct node_info *node, const struct resources *demand,
                         enum load load, const struct resources *taken, bool with_devices)
{
    int64_t slots = node->object ? INT_MAX : 0;
    for (size_t i = 0; i < demand->count; i++) {
        uint64_t id = demand->items[i].id;
        int64_t amount =
            node->alias_count ? node_amount(node, demand, id) : demand->items[i].amount;
        if (amount <= 0 ||
            (!with_devices && resource_sort(node_resource(node, id)) >= RESOURCE_DEVICES))
            continue;
        int64_t free = left_of(node, id, load, taken);
        if (free < amount)
            return 0;
        /* Dividing is slow, and most resources are not the scarcest. */
        int64_t wanted = 0;
        if (__builtin_mul_overflow(slots, amount, &wanted) || free < wanted)
            slots = free / amount;
    }
    return (int)slots;
}

int node_slots_beside(const struct node_info *node, const struct resources *demand, enum load load,
                      const struct resources *taken)
{
    bool by_counts = counts_suffice(node, demand, taken);
    int slots = counted_slots(node, demand, load, taken, by_counts);
    return slots && !by_counts ? allocator_slots(node, demand, load, taken, slots) : slots;
}

int node_slots(const struct node_info *node, const struct resources *demand, enum load load)
{
    return node_slots_beside(node, demand, load, NULL);
}

bool node_still_holds(const struct node_info *node, const struct resources *demand, enum load load)
{
    return counted_slots(node, demand, load, NULL, false) &&
           node_slots(node, demand, LOAD_RESIDENT);
}
