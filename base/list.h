/* Walking, growing and sorting arrays. A list is a struct with `items` and `count`. */
#pragma once

#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-sizeof-expression): `item` is declared. */

/* Walks a pointer over `owner->ITEMs`, which has `owner->ITEM_count` items. */
#define EACH(item, owner)                                                                          \
    for (const __typeof__(*(owner)->item##s) *item = (owner)->item##s;                             \
         (item) && (item) < (owner)->item##s + (owner)->item##_count; (item)++)

/* ARENA_PUSH for a list. */
#define LIST_PUSH(arena, list) ARENA_PUSH(arena, (list)->items, (list)->count)

/* These two accept NULL for no items. A copy is not const. */
#define ARENA_COPY(arena, items, count)                                                            \
    ((__typeof__((void)0, *(items)) *)arena_copy((arena), (items), (count), sizeof(*(items))))
#define SORT(items, count, compare)                                                                \
    ((count) ? qsort((items), (count), sizeof(*(items)), (compare)) : (void)0)

/* NOLINTEND(bugprone-macro-parentheses,bugprone-sizeof-expression) */

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *arena_copy(struct arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_alloc(arena, count, size);
    return count ? memcpy(copy, items, count * size) : copy;
}
