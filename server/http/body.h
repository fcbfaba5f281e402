/*
 * A request's body as it arrives, counted against what its kind of route may hold in all. Its JSON
 * values are counted too, since parsing turns two bytes of text into 64 of memory.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Shared by threads. */
struct body_budget {
    size_t ordinary; /* a body up to this size is not counted, so large ones cannot keep it out */
    size_t largest;
    size_t total_bytes;
    size_t total_values;
    size_t outline_depth; /* unless 0, a body with too many values is handled, emptied below this */
    atomic_size_t bytes;
    atomic_size_t values;
};

struct body {
    struct body_budget *budget;
    size_t declared; /* 0 if unknown */
    char *data;      /* ends with a NUL; NULL while empty */
    size_t length;
    size_t room;
    size_t charged_bytes;
    size_t charged_values;
};

/* Whether the declared length would fit now. Only bytes that arrive are charged. */
bool body_would_fit(const struct body *body);
/* False if the budget is spent. The caller keeps the body within `largest`. */
bool body_append(struct body *body, const char *data, size_t length);

/* At least as many as parsing would make, but 0 for an ordinary body. */
size_t body_count_values(const struct body *body);
/* False if the budget is spent. Either way, give them back once the tree is freed. */
bool body_take_values(struct body *body, size_t count);
void body_return_values(struct body *body);

void body_free(struct body *body); /* leaves it empty */
