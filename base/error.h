/* A message for a person, which gains context on its way up. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>

struct error {
    char text[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the text. */
void error_prefix(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);

static inline bool error_result(void)
{
    return false;
}

/* Both give false, so that a failure reads `return error_set(error, ...)`. */
#define error_set(...) (error_format(__VA_ARGS__), error_result())
#define error_wrap(...) (error_prefix(__VA_ARGS__), error_result())
