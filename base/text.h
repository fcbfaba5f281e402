/* Strings, lists of strings, and numbers as text. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct strings {
    const char **items;
    size_t count;
};

/* NULL equals only NULL. */
static inline bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix);
char *text_lower(struct arena *arena, const char *text); /* NULL gives NULL */
/* As in "1 node" and "2 nodes". */
const char *count_of(struct arena *arena, int64_t count, const char *noun);
/* A whole decimal number from `least` to `most`, and nothing else. */
bool text_to_int(const char *text, int64_t least, int64_t most, int64_t *value);
/* Orders "r2" before "r10". For qsort on an array of strings. */
int text_compare_naturally(const void *a, const void *b);
/* The candidate that is the fewest edits away. `candidates` ends with NULL. */
const char *text_nearest(const char *text, const char *const *candidates);
/* Whether it can move a terminal's cursor, start a line, or turn the direction of text. */
bool character_is_unprintable(uint32_t character);
/* Users' text for people to read, with such characters and stray bytes as \xNN or \uNNNN. */
void text_write_printable(FILE *out, const char *text);
char *text_printable(struct arena *arena, const char *text); /* NULL gives NULL */

/* `words` ends with NULL. */
bool words_contain(const char *const *words, const char *text);
struct strings strings_copy(struct arena *arena, const struct strings *strings);
bool strings_contain(const struct strings *strings, const char *text);
/* Whether one of the shell patterns, such as "mlx5_*", matches. `*` also matches a slash. */
bool strings_match(const struct strings *patterns, const char *text);
char *strings_join(struct arena *arena, const struct strings *strings, const char *separator);
/* Gives whether it was new. Borrows the text. */
bool strings_add_once(struct arena *arena, struct strings *strings, const char *text);
