#include "tests/support/stored.h"

#include "base/file.h"

#include <setjmp.h>

#include <cmocka.h>

const cJSON *stored_fixture(struct arena *arena, const char *name)
{
    struct error error;
    struct bytes text;
    const char *path = arena_printf(arena, "tests/fixtures/stored/%s.json", name);
    const cJSON *json = file_read(arena, path, 1 << 16, &text, &error)
                            ? json_parse(arena, text.data, text.length, &error)
                            : NULL;
    if (!json)
        fail_msg("%s", error.text);
    return json;
}
