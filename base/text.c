#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unictype.h>
#include <unistr.h>

bool text_starts_with(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

char *text_lower(struct arena *arena, const char *text)
{
    char *lower = arena_strdup(arena, text);
    for (char *at = lower; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return lower;
}

const char *count_of(struct arena *arena, int64_t count, const char *noun)
{
    return arena_printf(arena, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

bool text_to_int(const char *text, int64_t least, int64_t most, int64_t *value)
{
    if (!text || !isdigit((unsigned char)text[*text == '-' || *text == '+']))
        return false;
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (errno || *end || parsed < least || parsed > most)
        return false;
    *value = parsed;
    return true;
}

int text_compare_naturally(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 64
    };
    size_t a_length = strnlen(a, LONGEST);
    size_t b_length = strnlen(b, LONGEST);
    size_t row[LONGEST + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b_length; j++) {
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            size_t replaced = diagonal + differ;
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b_length];
}

const char *text_nearest(const char *text, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    for (; *candidates; candidates++) {
        size_t distance = edit_distance(text, *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

bool character_is_unprintable(uint32_t character)
{
    return uc_is_cntrl(character) || uc_is_property_bidi_control(character);
}

void text_write_printable(FILE *out, const char *text)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    const uint8_t *written = at;
    while (at < end) {
        ucs4_t character = *at;
        int length = character <= 0x7f ? 1 : u8_mbtoucr(&character, at, (size_t)(end - at));
        if (length < 0 || character_is_unprintable(character)) {
            fwrite(written, 1, (size_t)(at - written), out);
            character = length < 0 ? *at : character;
            fprintf(out, character <= UINT8_MAX ? "\\x%02x" : "\\u%04x", character);
            written = at + MAX(length, 1);
        }
        at += MAX(length, 1);
    }
    fwrite(written, 1, (size_t)(end - written), out);
}

char *text_printable(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    char *written = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&written, &length));
    text_write_printable(out, text);
    fclose(out);
    char *printable = arena_strndup(arena, written, length);
    free(written);
    return printable;
}

bool words_contain(const char *const *words, const char *text)
{
    for (; text && *words; words++)
        if (**words == *text && strcmp(*words, text) == 0)
            return true;
    return false;
}

struct strings strings_copy(struct arena *arena, const struct strings *strings)
{
    struct strings copy = {0};
    for (size_t i = 0; i < strings->count; i++)
        *ARENA_PUSH(arena, copy.items, copy.count) = arena_strdup(arena, strings->items[i]);
    return copy;
}

bool strings_contain(const struct strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (text_equal(strings->items[i], text))
            return true;
    return false;
}

bool strings_match(const struct strings *patterns, const char *text)
{
    for (size_t i = 0; text && i < patterns->count; i++)
        if (fnmatch(patterns->items[i], text, 0) == 0)
            return true;
    return false;
}

char *strings_join(struct arena *arena, const struct strings *strings, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < strings->count; i++)
        size += strlen(strings->items[i]) + strlen(separator);
    char *joined = arena_alloc(arena, size, 1);
    char *end = joined;
    for (size_t i = 0; i < strings->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), strings->items[i]);
    return joined;
}

bool strings_add_once(struct arena *arena, struct strings *strings, const char *text)
{
    bool is_new = !strings_contain(strings, text);
    if (is_new)
        *ARENA_PUSH(arena, strings->items, strings->count) = text;
    return is_new;
}
