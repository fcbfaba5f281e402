/* Rows of CSV, with quotes as spreadsheets write them. */
#pragma once

#include "base/error.h"
#include "base/text.h"

struct csv {
    const char *next, *end;
    char separator;
    int line;      /* on which the last row began */
    int next_line; /* start it at 1 */
};

/* Reads one row into the arena, with each cell trimmed. False if a quote is never closed. */
bool csv_row(struct csv *csv, struct arena *arena, struct strings *cells);
