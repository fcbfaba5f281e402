#include "simulate/csv.h"

static bool at_line_end(const struct csv *csv)
{
    return csv->next == csv->end || *csv->next == '\n' || *csv->next == '\r';
}

static void step(struct csv *csv)
{
    char byte = *csv->next++;
    if (byte == '\r' && csv->next < csv->end && *csv->next == '\n')
        csv->next++;
    csv->next_line += byte == '\r' || byte == '\n';
}

/* The length of a space, a tab or a no-break space at `text`, or 0. */
static size_t blank_at(const char *text, const char *end)
{
    if (end - text >= 2 && !memcmp(text, "\xc2\xa0", 2))
        return 2;
    return text < end && (*text == ' ' || *text == '\t');
}

static const char *unquote(struct arena *arena, const char *start, const char *end)
{
    char *cell = arena_strndup(arena, start, (size_t)(end - start));
    bool quoted = *cell == '"';
    char *out = cell;
    char *kept = cell;
    for (const char *in = start + quoted; in < end; in++) {
        size_t blank = blank_at(in, end);
        if (quoted && *in == '"' && (in + 1 == end || in[1] != '"')) {
            quoted = false;
        } else if (blank) {
            if (out > cell)
                *out++ = ' ';
            in += blank - 1;
        } else {
            in += quoted && *in == '"';
            *out++ = *in;
            kept = out;
        }
    }
    *kept = '\0';
    return cell;
}

static const char *read_cell(struct csv *csv, struct arena *arena)
{
    while (csv->next < csv->end && *csv->next == ' ')
        csv->next++;
    const char *start = csv->next;
    while (csv->next < csv->end && *start == '"' && *csv->next == '"') {
        for (csv->next++; csv->next < csv->end && *csv->next != '"';)
            step(csv);
        if (csv->next == csv->end)
            return NULL;
        csv->next++;
    }
    while (!at_line_end(csv) && *csv->next != csv->separator)
        csv->next++;
    return unquote(arena, start, csv->next);
}

bool csv_row(struct csv *csv, struct arena *arena, struct strings *cells)
{
    *cells = (struct strings){0};
    csv->line = csv->next_line;
    for (bool more = true; more;) {
        const char *cell = read_cell(csv, arena);
        if (!cell)
            return false;
        *ARENA_PUSH(arena, cells->items, cells->count) = cell;
        more = !at_line_end(csv);
        if (csv->next < csv->end)
            step(csv);
    }
    return true;
}
