#include "admit/denial.h"

#include "image/hf_token.h"

enum {
    LONGEST_NAME = 253,
    MOST_MESSAGE_BYTES = 4096
};

static void read_denial(struct reader *reader, const cJSON *json, struct object *object)
{
    if (!text_equal(json_string_at(json, "reason"), REASON_PODS_DENIED) ||
        !text_equal(json_string_at(json, "source.component"), "topogate"))
        return;
    struct denial *denial = (struct denial *)object;
    const cJSON *about = read_object(reader, json, "involvedObject");
    denial->workload =
        (struct owner){read_text(reader, about, "apiVersion"), read_text(reader, about, "kind"),
                       read_text(reader, about, "name"), read_text(reader, about, "uid")};
    denial->message = read_text(reader, json, "message");
    denial->time = read_time(reader, json, "lastTimestamp", 0);
}

const struct kind denial_kind = {.api_version = "v1",
                                 .name = "Event",
                                 .plural = "events",
                                 .namespaced = true,
                                 .size = sizeof(struct denial),
                                 .read = read_denial};

static bool is_name(const char *text)
{
    return text && *text && strlen(text) <= LONGEST_NAME;
}

struct owner controller_of(struct arena *arena, const cJSON *object)
{
    struct error error;
    struct reader reader = {.root = object, .arena = arena, .error = &error};
    struct owner owner = owner_read(&reader, read_object(&reader, object, "metadata"));
    bool whole = !reader.failed && is_name(owner.api_version) && is_name(owner.kind) &&
                 is_name(owner.name) && is_name(owner.uid);
    return whole ? owner : (struct owner){0};
}

struct kind kind_of_owner(struct arena *arena, const struct owner *owner)
{
    return (struct kind){.api_version = owner->api_version,
                         .name = owner->kind,
                         .plural = arena_printf(arena, "%ss", text_lower(arena, owner->kind)),
                         .namespaced = true};
}

const char *denial_message(struct arena *arena, const char *kind, const char *name,
                           const char *denial)
{
    name = name && strlen(name) <= LONGEST_NAME ? name : "";
    const char *what = text_printable(arena, arena_printf(arena, "%s %s", kind, name));
    const char *cut =
        strlen(denial) > MOST_MESSAGE_BYTES ? memrchr(denial, '\n', MOST_MESSAGE_BYTES) : NULL;
    if (cut)
        denial = arena_printf(arena, "%.*s\n- and more", (int)(cut - denial), denial);
    return hf_token_redact(arena_printf(arena, "its %s is denied: %s", what, denial));
}
