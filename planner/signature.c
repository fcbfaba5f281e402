#include "planner/signature.h"

#include "base/base64.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

const char *signature_of(struct arena *arena, const struct ticket_key *key, const char *message)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    must(HMAC(EVP_sha256(), key->bytes, sizeof key->bytes, (const unsigned char *)message,
              strlen(message), digest, NULL));
    return base64_encode(arena, digest, (size_t)SIGNATURE_LENGTH / 4 * 3);
}

bool starts_with_signed(const char *text, const char *expected)
{
    return strlen(text) >= strlen(expected) && CRYPTO_memcmp(text, expected, strlen(expected)) == 0;
}
