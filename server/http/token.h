/* A bearer token that is kept in a file. */
#pragma once

#include <stdbool.h>

/*
 * Whether an Authorization header, which may be NULL, has the file's token. The file is read each
 * time, so it may rotate. While it is missing or empty, no header has.
 */
bool token_is_in(const char *header, const char *file);
