#include "base/file.h"

#include "base/text.h"

#include <stdlib.h>

bool file_read(struct arena *arena, const char *path, size_t limit, struct bytes *bytes,
               struct error *error)
{
    FILE *in = text_equal(path, "-") ? stdin : fopen(path, "rbe");
    if (!in)
        return error_set(error, "%s: %m", path);
    if (feof(in))
        return error_set(error, "-: standard input was read already; name it only once");

    char *data = NULL;
    size_t length = 0;
    for (size_t room = 4096; length <= limit && !feof(in) && !ferror(in); room *= 2) {
        data = xreallocarray(data, room, 1);
        length += fread(data + length, 1, (room > limit ? limit + 1 : room) - length, in);
    }

    bool ok = false;
    if (ferror(in) || !data) {
        error_format(error, "%s: %m", path);
    } else if (length > limit) {
        error_format(error, "%s: larger than the limit of %zu bytes", path, limit);
    } else {
        *bytes = (struct bytes){arena_strndup(arena, data, length), length};
        ok = true;
    }
    free(data);
    if (in != stdin)
        fclose(in);
    return ok;
}

char *file_beside(struct arena *arena, const char *file, const char *path)
{
    const char *slash = strrchr(file, '/');
    if (*path == '/' || !slash)
        return arena_strdup(arena, path);
    return arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path);
}
