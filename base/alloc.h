/*
 * Heap allocation that cannot fail: without memory the process aborts, so admission fails closed.
 */
#pragma once

#include <stddef.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Returns `allocated`, or aborts if it is NULL. */
void *must(void *allocated) __attribute__((returns_nonnull));

void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *items, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes room for one more pointer, where the capacity is the next power of two. */
void *with_room(void *pointers, size_t count);
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* For a process that runs for long. Call it before any thread starts. */
void bound_idle_memory(void);
