#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size)
#define ASAN_UNPOISON_MEMORY_REGION(start, size)
#endif

enum {
    ALIGNMENT = 8,
    SHORT_TEXT = 256,
    SMALLEST_CHUNK = 4096,
    LARGEST_CHUNK = 64 * 1024
};

struct arena_chunk {
    struct arena_chunk *older;
    char bytes[];
};

void arena_reserve(struct arena *arena, size_t size)
{
    struct arena_chunk *chunk = must(malloc(sizeof *chunk + size));
    chunk->older = arena->chunks;
    arena->chunks = chunk;
    arena->next = chunk->bytes;
    arena->left = size;
    ASAN_POISON_MEMORY_REGION(chunk->bytes, size);
}

static char *take(struct arena *arena, size_t size, size_t alignment)
{
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (!arena->next || size + padding > arena->left) {
        size_t chunk = arena->used < SMALLEST_CHUNK  ? SMALLEST_CHUNK
                       : arena->used > LARGEST_CHUNK ? LARGEST_CHUNK
                                                     : arena->used;
        arena_reserve(arena, size > chunk ? size : chunk);
        padding = 0;
    }
    char *start = arena->next + padding;
    arena->next = start + size;
    arena->left -= size + padding;
    arena->used += size + (-arena->used & (alignment - 1));
    ASAN_UNPOISON_MEMORY_REGION(start, size);
    return start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total) || total > PTRDIFF_MAX)
        must(NULL);
    return memset(take(arena, total, ALIGNMENT), 0, total);
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t size)
{
    /* The capacity is not stored: it is the next power of two. */
    if (items && (count & (count - 1)) != 0)
        return items;
    void *grown = arena_alloc(arena, count ? count * 2 : 1, size);
    return items ? memcpy(grown, items, count * size) : grown;
}

char *arena_strndup(struct arena *arena, const char *text, size_t length)
{
    char *copy = memcpy(take(arena, length + 1, 1), text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_strndup(arena, text, strlen(text)) : NULL;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list arguments)
{
    /* Most texts are short, and vasprintf would allocate twice for each. */
    char start[SHORT_TEXT];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(start, sizeof start, format, arguments);
    if (length < 0)
        must(NULL);
    size_t size = (size_t)length + 1;
    char *text = take(arena, size, 1);
    if (size <= sizeof start)
        memcpy(text, start, size);
    else
        vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_free(struct arena *arena)
{
    /* The arena may itself live in one of its chunks. */
    struct arena_chunk *chunk = arena->chunks;
    *arena = (struct arena){0};
    while (chunk) {
        struct arena_chunk *older = chunk->older;
        free(chunk);
        chunk = older;
    }
}
