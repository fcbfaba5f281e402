#include "base/string_map.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): uthash's hooks. */
#define uthash_malloc(size) arena_alloc(arena, 1, size)
#define uthash_free(pointer, size) (void)0
/* NOLINTEND(bugprone-macro-parentheses) */
#include <uthash.h>

struct names {
    struct name name;
    UT_hash_handle hh;
};

struct name *names_add(struct names **names, struct arena *arena, const char *text, void *value)
{
    struct names *entry = NULL;
    HASH_FIND_STR(*names, text, entry);
    if (!entry) {
        entry = ARENA_NEW(arena, struct names, 1);
        entry->name = (struct name){.text = text, .value = value};
        HASH_ADD_KEYPTR(hh, *names, text, (unsigned)strlen(text), entry);
    }
    entry->name.count++;
    return &entry->name;
}

struct name names_get(struct names *names, const char *text)
{
    struct names *entry = NULL;
    if (text)
        HASH_FIND_STR(names, text, entry);
    return entry ? entry->name : (struct name){.text = text};
}
