#include "admit/checks/environment.h"

enum {
    SHORT_VALUE = 128,
    LONGEST_SETTING = 1024
};

struct settings_map {
    struct object object;
    struct labels data;
};

/* Every ConfigMap may be watched, so files and certificates must not be kept. */
static bool may_be_setting(const char *key, const char *value)
{
    size_t limit = text_starts_with(key, "NCCL_") ? LONGEST_SETTING : SHORT_VALUE;
    return strnlen(value, limit + 1) <= limit;
}

static void read_settings_map(struct reader *reader, const cJSON *json, struct object *object)
{
    ((struct settings_map *)object)->data = labels_read_some(reader, json, "data", may_be_setting);
}

const struct kind settings_map_kind = {.api_version = "v1",
                                       .name = "ConfigMap",
                                       .plural = "configmaps",
                                       .namespaced = true,
                                       .size = sizeof(struct settings_map),
                                       .read = read_settings_map};

static const struct settings_map *map_named(const struct check_context *context, const char *name)
{
    return lookups_get(context->lookups, &settings_map_kind, context->pod->namespace, name);
}

static struct setting from_variable(const struct check_context *context,
                                    const struct variable *variable)
{
    const struct settings_map *map = map_named(context, variable->config_map);
    const char *value = variable->value && !strstr(variable->value, "$(") ? variable->value : NULL;
    if (map && variable->config_key)
        value = labels_get(&map->data, variable->config_key);
    return (struct setting){variable->name, value, !value, &variable->field, variable->config_map};
}

/* The last entry wins, and env comes after envFrom. */
struct setting setting_of(const struct check_context *context, const struct container *container,
                          const char *name)
{
    for (size_t i = container->variable_count; i-- > 0;)
        if (text_equal(container->variables[i].name, name))
            return from_variable(context, &container->variables[i]);

    for (size_t i = container->source_count; i-- > 0;) {
        const struct env_source *source = &container->sources[i];
        if (!source->config_map || !text_starts_with(name, source->prefix))
            continue;
        const struct settings_map *map = map_named(context, source->config_map);
        const char *value = map ? labels_get(&map->data, name + strlen(source->prefix)) : NULL;
        bool sets_nothing =
            source->optional && lookups_may_read(&settings_map_kind, context->pod->namespace);
        if (value || (!map && !sets_nothing))
            return (struct setting){name, value, !value, &source->field, source->config_map};
    }
    return (struct setting){.name = name};
}

static bool mentions(const cJSON *words, const char *name)
{
    JSON_EACH (word, words)
        if (cJSON_IsString(word) && strstr(word->valuestring, name))
            return true;
    return false;
}

bool setting_may_come_later(const struct check_context *context, const struct container *container,
                            const char *name)
{
    EACH (mount, container)
        if (text_equal(mount->path, "/etc/nccl.conf"))
            return true;
    return mentions(json_get(container->field.json, "command"), name) ||
           mentions(json_get(container->field.json, "args"), name) ||
           setting_of(context, container, "NCCL_CONF_FILE").value;
}

void setting_violation(struct check_context *context, const struct setting *setting,
                       const char *problem)
{
    const char *origin =
        setting->config_map
            ? arena_printf(context->arena, " (from the ConfigMap %.80s)", setting->config_map)
            : "";
    add_violation(context, setting->field, NULL, "%s=\"%.100s\"%s %s", setting->name,
                  setting->value, origin, problem);
}
