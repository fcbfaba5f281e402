#pragma once

#include "base/arena.h"

/* The hash in lower-case hex. `algorithm` is one that OpenSSL knows, such as "sha256". */
const char *digest_hex(struct arena *arena, const char *algorithm, const void *data, size_t length);
