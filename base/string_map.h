/* A map from text to a pointer and a count, in an arena. NULL is an empty map. */
#pragma once

#include "base/text.h"

struct name {
    const char *text;
    void *value;
    size_t count; /* how often it was added */
};

struct names;

/* Borrows the text. The first value stays. */
struct name *names_add(struct names **names, struct arena *arena, const char *text, void *value);
/* One with a count of 0 and no value, if it was never added. */
struct name names_get(struct names *names, const char *text);
