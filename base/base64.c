#include "base/base64.h"

#include <limits.h>
#include <openssl/evp.h>
#include <string.h>

char *base64_encode(struct arena *arena, const void *data, size_t length)
{
    char *text = arena_alloc(arena, length / 3 + 2, 4);
    EVP_EncodeBlock((unsigned char *)text, data, (int)length);
    return text;
}

bool base64_decode(struct arena *arena, const char *text, struct bytes *bytes)
{
    size_t length = strlen(text);
    /* OpenSSL takes a hyphen for the end of the input, and drops the rest in silence. */
    if (length > INT_MAX || strchr(text, '-'))
        return false;
    unsigned char *data = arena_alloc(arena, length / 4 + 2, 3);
    int decoded = 0;
    int last = 0;
    EVP_ENCODE_CTX *context = must(EVP_ENCODE_CTX_new());
    EVP_DecodeInit(context);
    bool ok =
        EVP_DecodeUpdate(context, data, &decoded, (const unsigned char *)text, (int)length) >= 0 &&
        EVP_DecodeFinal(context, data + decoded, &last) >= 0;
    EVP_ENCODE_CTX_free(context);
    if (ok) {
        *bytes = (struct bytes){(char *)data, (size_t)decoded + (size_t)last};
        bytes->data[bytes->length] = '\0';
    }
    return ok;
}
