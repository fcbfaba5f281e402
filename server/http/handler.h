/* What a route's handler sees. Handlers run on many threads at once. */
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>

struct request {
    struct arena *arena; /* freed after the reply */
    const char *body;
    size_t length;
    int64_t deadline;    /* on clock_monotonic: the caller's ?timeout=, less a margin */
    const char *problem; /* unless NULL, why the body is only an outline */
};

/* Writes the reply's body to `out` and returns its HTTP status. */
typedef int route_handler(void *context, const struct request *request, FILE *out);

/* Writes {"error": MESSAGE} and returns 400. */
int http_bad_request(FILE *out, const char *message);
/* Writes {"error": MESSAGE} and returns the status. */
int http_error(FILE *out, int status, const char *message);

/* Counts a request or connection that a limit turned away. */
void http_count_refusal(const char *reason);
