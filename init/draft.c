#include "init/draft.h"

#include <ctype.h>

enum {
    WIDTH = 100
};

void draft_line(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(draft->out, "%s%*s%s\n", draft->commented_out ? "#" : "", draft->indent, "",
            arena_vprintf(draft->arena, format, arguments));
    va_end(arguments);
}

void draft_comment(struct draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_printable(draft->arena, arena_vprintf(draft->arena, format, arguments));
    va_end(arguments);
    do {
        size_t length = strcspn(text, " ");
        for (size_t next = length; text[next]; length = next) {
            next += 1 + strcspn(text + next + 1, " ");
            if ((size_t)draft->indent + 2 + next > WIDTH)
                break;
        }
        draft_line(draft, "#%s%.*s", length ? " " : "", (int)length, text);
        text += length + (text[length] == ' ');
    } while (*text);
}

const char *quoted(struct arena *arena, const char *text)
{
    bool plain =
        islower((unsigned char)*text) &&
        !text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./-_")] &&
        !words_contain(WORDS("y", "n", "yes", "no", "on", "off", "true", "false", "null"), text);
    return plain ? text : json_print_into(arena, cJSON_CreateString(text));
}

void draft_list(struct draft *draft, const char *key, const struct strings *list)
{
    struct strings items = {ARENA_NEW(draft->arena, const char *, list->count), list->count};
    for (size_t i = 0; i < list->count; i++)
        items.items[i] = quoted(draft->arena, list->items[i]);
    const char *line =
        arena_printf(draft->arena, "%s: [%s]", key, strings_join(draft->arena, &items, ", "));
    if ((size_t)draft->indent + strlen(line) <= WIDTH) {
        draft_line(draft, "%s", line);
        return;
    }
    draft_line(draft, "%s:", key);
    for (size_t i = 0; i < items.count; i++)
        draft_line(draft, "  - %s", items.items[i]);
}

bool has_word(const char *text, const char *const *words)
{
    for (; *words; words++)
        for (const char *at = text; (at = strcasestr(at, *words)); at++)
            if ((at == text || !isalpha((unsigned char)at[-1])) &&
                !isalpha((unsigned char)at[strlen(*words)]))
                return true;
    return false;
}
