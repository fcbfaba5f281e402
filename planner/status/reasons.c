#include "planner/status/reasons.h"

#include <stdlib.h>
#include <string.h>

static int compare_gangs(const void *a, const void *b)
{
    return strcmp(((const struct pending_reason *)a)->gang,
                  ((const struct pending_reason *)b)->gang);
}

struct pending_reasons pending_reasons_publish(struct arena *arena,
                                               const struct pending_reasons *reasons)
{
    struct pending_reason *items = ARENA_NEW(arena, struct pending_reason, reasons->count);
    for (size_t i = 0; i < reasons->count; i++)
        items[i] = (struct pending_reason){arena_strdup(arena, reasons->items[i].gang),
                                           arena_strdup(arena, reasons->items[i].text)};
    qsort(items, reasons->count, sizeof *items, compare_gangs);
    return (struct pending_reasons){items, reasons->count};
}

const char *pending_reasons_get(const struct pending_reasons *published, const char *gang)
{
    const struct pending_reason *found =
        published->count ? bsearch(&(struct pending_reason){.gang = gang}, published->items,
                                   published->count, sizeof *found, compare_gangs)
                         : NULL;
    return found ? found->text : NULL;
}
