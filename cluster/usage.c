#include "cluster/usage.h"

#include <limits.h>
#include <sys/param.h>

/* Far above any machine, and low enough that no sum overflows. */
#define LARGEST_AMOUNT (INT64_C(1) << 50)

static struct host_usage *find(const struct host *host, uint64_t id)
{
    for (size_t i = 0; i < host->usage_count; i++)
        if (host->usage[i].id == id)
            return &host->usage[i];
    return NULL;
}

static struct host_usage *find_or_add(struct host *host, uint64_t id)
{
    struct host_usage *usage = find(host, id);
    if (usage)
        return usage;
    host->usage = xreallocarray(host->usage, host->usage_count + 1, sizeof *host->usage);
    int64_t total = RESOURCE_IS_HOST_PORT(id);
    usage = &host->usage[host->usage_count++];
    *usage = (struct host_usage){id, {total, total, total}};
    return usage;
}

/* Each load includes those after it, so an amount counts in all loads up to `last`. */
static void add(struct host *host, const struct resources *amounts, int sign, enum load last)
{
    for (size_t i = 0; i < amounts->count; i++) {
        struct host_usage *usage = find_or_add(host, amounts->items[i].id);
        int64_t amount = sign * MIN(amounts->items[i].amount, LARGEST_AMOUNT);
        /* Wraps, so that even absurd requests cancel out exactly when their pods go. */
        for (unsigned load = 0; load <= last; load++)
            (void)__builtin_add_overflow(usage->free[load], amount, &usage->free[load]);
    }
}

void usage_set_node(struct host *host, const struct node *node)
{
    if (host->node)
        add(host, &host->node->allocatable, -1, LOAD_RESIDENT);
    if (node)
        add(host, &node->allocatable, 1, LOAD_RESIDENT);
    host->node = node;
}

void usage_count_pod(struct host *host, const struct pod *pod, int sign)
{
    add(host, &pod->requests, -sign, pod->resident ? LOAD_RESIDENT : LOAD_BOUND);
}

void usage_count_plan(struct host *host, const struct resources *demand, int sign)
{
    add(host, demand, -sign, LOAD_PLANNED);
    host->reserved = true;
}

void usage_clear_plans(struct host *host)
{
    for (size_t i = 0; i < host->usage_count; i++)
        host->usage[i].free[LOAD_PLANNED] = host->usage[i].free[LOAD_BOUND];
    host->reserved = false;
}

void host_set_devices(struct host *host, uint64_t resource, int64_t total, int64_t allocated)
{
    struct host_usage *usage =
        total || allocated ? find_or_add(host, resource) : find(host, resource);
    if (!usage)
        return;
    int64_t planned = usage->free[LOAD_BOUND] - usage->free[LOAD_PLANNED];
    usage->free[LOAD_RESIDENT] = total;
    usage->free[LOAD_BOUND] = total - allocated;
    usage->free[LOAD_PLANNED] = total - allocated - planned;
}

int64_t host_free(const struct host *host, uint64_t resource, enum load load)
{
    const struct host_usage *usage = find(host, resource);
    return usage ? usage->free[load] : RESOURCE_IS_HOST_PORT(resource);
}

int64_t host_free_of_any(const struct host *host, const uint64_t *resources, size_t count,
                         enum load load)
{
    int64_t sum = 0;
    for (size_t i = 0; i < host->usage_count; i++)
        for (size_t j = 0; j < count; j++)
            if (host->usage[i].id == resources[j] && host->usage[i].free[load] > 0)
                sum += MIN(host->usage[i].free[load], LARGEST_AMOUNT);
    return sum;
}

int host_slots(const struct host *host, const struct resources *demand, enum load load)
{
    int64_t slots = host->node ? INT_MAX : 0;
    for (size_t i = 0; i < demand->count; i++) {
        int64_t amount = demand->items[i].amount;
        if (amount <= 0)
            continue;
        int64_t free = host_free(host, demand->items[i].id, load);
        if (free < amount)
            return 0;
        /* Dividing is slow, and most resources are not the scarcest. */
        int64_t wanted = 0;
        if (__builtin_mul_overflow(slots, amount, &wanted) || free < wanted)
            slots = free / amount;
    }
    return (int)slots;
}
