#include "kube/events.h"

#include "base/clock.h"

static const struct kind event_kind = {
    .api_version = "v1", .name = "Event", .plural = "events", .namespaced = true};

struct kube_call event_call(struct arena *arena, const struct event *event, int64_t now)
{
    const struct reference *about = &event->about;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(cJSON_AddObjectToObject(json, "metadata"), "generateName",
                            "topogate-event-");
    cJSON *object = cJSON_AddObjectToObject(json, "involvedObject");
    cJSON_AddItemToObject(object, "apiVersion", json_text_or_null(about->api_version));
    cJSON_AddItemToObject(object, "kind", json_text_or_null(about->kind));
    cJSON_AddItemToObject(object, "namespace", json_text_or_null(about->namespace));
    cJSON_AddItemToObject(object, "name", json_text_or_null(about->name));
    cJSON_AddItemToObject(object, "uid", json_text_or_null(about->uid));
    cJSON_AddStringToObject(json, "type", event->warning ? "Warning" : "Normal");
    cJSON_AddStringToObject(json, "reason", event->reason);
    cJSON_AddStringToObject(json, "message", event->message);
    cJSON_AddStringToObject(cJSON_AddObjectToObject(json, "source"), "component", "topogate");
    cJSON_AddStringToObject(json, "firstTimestamp", time_format(now).text);
    cJSON_AddStringToObject(json, "lastTimestamp", time_format(now).text);
    cJSON_AddNumberToObject(json, "count", 1);
    return (struct kube_call){.method = "POST",
                              .path = kube_path(arena, &event_kind, about->namespace, NULL, NULL),
                              .content_type = KUBE_JSON,
                              .body = json_print_into(arena, json)};
}
