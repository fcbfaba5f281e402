#include "base/digest.h"

#include <openssl/evp.h>
#include <stdlib.h>

const char *digest_hex(struct arena *arena, const char *algorithm, const void *data, size_t length)
{
    unsigned char hash[EVP_MAX_MD_SIZE];
    size_t size = 0;
    if (!EVP_Q_digest(NULL, algorithm, NULL, data, length, hash, &size))
        abort();
    char *hex = arena_alloc(arena, 2 * size + 1, 1);
    for (size_t i = 0; i < 2 * size; i++)
        hex[i] = "0123456789abcdef"[i % 2 ? hash[i / 2] & 0xf : hash[i / 2] >> 4];
    return hex;
}
