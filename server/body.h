/* A request's body as it arrives, counted against what its kind of route may hold in all. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    BODY_UNCOUNTED = 64 << 10 /* large bodies that fill the budget cannot stop an ordinary pod */
};

/* Shared by threads. */
struct body_budget {
    size_t largest; /* of one body */
    size_t total;
    atomic_size_t used;
};

struct body {
    struct body_budget *budget;
    size_t declared; /* 0 if unknown */
    char *data;      /* ends with a NUL; NULL while empty */
    size_t length;
    size_t room;
    size_t charged;
};

/* Whether the declared length would fit now. Only bytes that arrive are charged. */
bool body_would_fit(const struct body *body);
/* False if the budget is spent. The caller keeps the body within `largest`. */
bool body_append(struct body *body, const char *data, size_t length);
void body_free(struct body *body); /* leaves it empty */
