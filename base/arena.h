/* Memory that is freed all at once. A zeroed struct arena is ready to use. Not thread-safe. */
#pragma once

#include "base/alloc.h"

#include <stdarg.h>

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
    size_t used; /* what the same allocations would take in one block */
};

/* Zeroed, and aligned for pointers, 64-bit integers and doubles. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
char *arena_strndup(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text); /* NULL gives NULL */
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

/* Takes the next `size` bytes from one block of exactly that size. */
void arena_reserve(struct arena *arena, size_t size);
/* Frees everything, and leaves the arena ready for use. */
void arena_free(struct arena *arena);

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may themselves be pointers. */
#define ARENA_NEW(arena, type, count) ((type *)arena_alloc((arena), (count), sizeof(type)))

/* Adds an item to an array that only ARENA_PUSH has grown, and gives its address. */
#define ARENA_PUSH(arena, items, count)                                                            \
    ((items) = arena_grow((arena), (items), (count), sizeof(*(items))), &(items)[(count)++])
/* NOLINTEND(bugprone-sizeof-expression) */
void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
