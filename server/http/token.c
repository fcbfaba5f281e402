#include "server/http/token.h"

#include "base/file.h"

#include <gnutls/gnutls.h>
#include <string.h>
#include <strings.h>

#define SCHEME "Bearer "
#define SPACE " \t\r\n"

enum {
    LARGEST_TOKEN = 32 << 10 /* as for all the headers */
};

bool token_is_in(const char *header, const char *file)
{
    if (!header || strncasecmp(header, SCHEME, strlen(SCHEME)) != 0)
        return false;
    const char *given = header + strlen(SCHEME);
    struct arena arena = {0};
    struct bytes text;
    struct error ignored;
    bool same = file_read(&arena, file, LARGEST_TOKEN, &text, &ignored);
    if (same) {
        const char *token = text.data + strspn(text.data, SPACE);
        size_t length = strcspn(token, SPACE);
        same = length && length == strlen(given) && gnutls_memcmp(token, given, length) == 0;
    }
    arena_free(&arena);
    return same;
}
