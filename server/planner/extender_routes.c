#include "server/planner/extender_routes.h"

#include "planner/extender/extender.h"
#include "server/planner/loop.h"
#include "server/planner/node_names.h"

struct call {
    const cJSON *root;
    bool as_objects; /* asked with "Nodes", not "NodeNames" */
    const cJSON *node_objects;
    struct extender_args args;
    struct strings escaped; /* the request's nodes, ready for a reply */
    struct reader reader;
    struct error error;
};

/* The scheduler capitalises its keys, but the protocol's decoder takes any case. */
static const cJSON *field(const cJSON *object, const char *key)
{
    const cJSON *found = cJSON_IsObject(object) ? cJSON_GetObjectItem(object, key) : NULL;
    return cJSON_IsNull(found) ? NULL : found;
}

static bool call_open(struct call *call, const struct request *request)
{
    *call = (struct call){.args.arena = request->arena};
    call->root = node_names_split(request->arena, request->body, request->length, &call->escaped);
    if (!call->root)
        call->root = json_parse(request->arena, request->body, request->length, &call->error);
    call->reader = (struct reader){
        .root = call->root, .arena = request->arena, .borrow = true, .error = &call->error};
    if (!call->root)
        return false;
    const cJSON *pod = field(call->root, "Pod");
    if (!cJSON_IsObject(pod))
        return error_set(&call->error, "the request has no Pod");
    call->args.pod = (const struct pod *)object_read(&pod_kind, pod, NULL, &call->error);
    return call->args.pod || error_wrap(&call->error, "Pod");
}

static int call_close(struct call *call, FILE *out, bool ok)
{
    object_release(call->args.pod ? &call->args.pod->object : NULL);
    return ok ? 200 : http_bad_request(out, call->error.text);
}

static bool read_nodes(struct call *call)
{
    if (call->escaped.count) {
        call->args.nodes = call->escaped;
        return true;
    }
    struct reader *reader = &call->reader;
    const cJSON *names = as_array(reader, field(call->root, "NodeNames"));
    const cJSON *nodes = names ? NULL : as_object(reader, field(call->root, "Nodes"));
    if (!names && !nodes)
        reader_fail(reader, call->root, "the request has neither NodeNames nor Nodes");
    call->as_objects = !names;
    call->node_objects = read_array(reader, nodes, "items");

    const cJSON *list = names ? names : call->node_objects;
    struct strings *offered = &call->args.nodes;
    offered->items = ARENA_NEW(reader->arena, const char *, (size_t)cJSON_GetArraySize(list));
    JSON_EACH (item, list) {
        const char *name = names ? as_string(reader, item) : json_string_at(item, "metadata.name");
        if (!name)
            reader_fail(reader, item, "has no metadata.name");
        offered->items[offered->count++] = name;
    }
    if (!reader->failed)
        call->escaped = node_names_escape(reader->arena, offered);
    return !reader->failed;
}

/* A list in a reply. For 5,000 nodes, a stdio call for each piece would cost more than the rest. */
struct list {
    FILE *out;
    bool begun;
    size_t length;
    char pending[4096];
};

static void list_flush(struct list *list)
{
    fwrite_unlocked(list->pending, 1, list->length, list->out);
    list->length = 0;
}

static inline void list_put(struct list *list, const char *text, size_t length)
{
    if (length > sizeof list->pending - list->length) {
        list_flush(list);
        fwrite_unlocked(text, 1, length, list->out);
    } else {
        memcpy(list->pending + list->length, text, length);
        list->length += length;
    }
}

static inline void list_add(struct list *list, const char *before, const char *name,
                            const char *after)
{
    if (list->begun)
        list_put(list, ",", 1);
    list->begun = true;
    list_put(list, before, strlen(before));
    list_put(list, name, strlen(name));
    list_put(list, after, strlen(after));
}

static void write_passing_names(FILE *out, const struct call *call, const bool *passes)
{
    fputs("\"NodeNames\":[", out);
    struct list list = {.out = out};
    for (size_t i = 0; i < call->escaped.count; i++)
        if (passes[i])
            list_add(&list, "\"", call->escaped.items[i], "\"");
    list_flush(&list);
    fputc(']', out);
}

static void write_passing_objects(FILE *out, const struct call *call, const bool *passes)
{
    fputs("\"Nodes\":{\"items\":[", out);
    const char *separator = "";
    JSON_EACH (node, call->node_objects) {
        if (*passes++) {
            fputs(separator, out);
            json_write(out, node);
            separator = ",";
        }
    }
    fputs("]}", out);
}

static void write_refusals(FILE *out, const struct strings *nodes, const char *const *refusals)
{
    fputs("\"FailedAndUnresolvableNodes\":{", out);
    const char *separator = "";
    for (size_t i = 0; i < nodes->count; i++) {
        if (refusals[i]) {
            fputs_unlocked(separator, out);
            json_write_string(out, nodes->items[i]);
            putc_unlocked(':', out);
            json_write_string(out, refusals[i]);
            separator = ",";
        }
    }
    fputc('}', out);
}

static int answer_filter(void *context, const struct request *request, FILE *out,
                         bool only_gpu_pods)
{
    struct call call;
    if (!call_open(&call, request) || !read_nodes(&call))
        return call_close(&call, out, false);
    call.args.only_gpu_pods = only_gpu_pods;
    planner_ask(context, &call.args);
    planner_catch_up(context, &call.args);
    struct filtered filtered = extender_filter(&call.args);
    planner_answered(context);

    fputc('{', out);
    (call.as_objects ? write_passing_objects : write_passing_names)(out, &call, filtered.passes);
    fputs(",\"FailedNodes\":{},", out);
    write_refusals(out, &call.args.nodes, filtered.refusals);
    fputs(",\"Error\":", out);
    json_write_string(out, filtered.error ? filtered.error : "");
    fputc('}', out);
    return call_close(&call, out, true);
}

int route_prioritize(void *context, const struct request *request, FILE *out)
{
    struct call call;
    if (!call_open(&call, request) || !read_nodes(&call))
        return call_close(&call, out, false);
    struct recent_picks *recent = planner_ask(context, &call.args);
    const int *scores = extender_prioritize(&call.args, recent);
    planner_answered(context);

    static const char *const tails[] = {"\",\"Score\":0}", "\",\"Score\":1}", "\",\"Score\":2}",
                                        "\",\"Score\":3}", "\",\"Score\":4}", "\",\"Score\":5}",
                                        "\",\"Score\":6}", "\",\"Score\":7}", "\",\"Score\":8}",
                                        "\",\"Score\":9}", "\",\"Score\":10}"};
    fputc('[', out);
    struct list list = {.out = out};
    for (size_t i = 0; i < call.escaped.count; i++)
        list_add(&list, "{\"Host\":\"", call.escaped.items[i], tails[scores[i]]);
    list_flush(&list);
    fputc(']', out);
    return call_close(&call, out, true);
}

struct candidates {
    struct strings *victims; /* UIDs, for each node of the request */
    int64_t *violations;
};

static bool read_victims(struct call *call, struct candidates *candidates)
{
    struct reader *reader = &call->reader;
    const cJSON *brief = field(call->root, "NodeNameToMetaVictims");
    const cJSON *nodes = as_object(reader, brief ? brief : field(call->root, "NodeNameToVictims"));
    if (!nodes)
        reader_fail(reader, call->root,
                    "the request has neither NodeNameToMetaVictims nor NodeNameToVictims");
    size_t count = (size_t)cJSON_GetArraySize(nodes);
    struct strings *offered = &call->args.nodes;
    offered->items = ARENA_NEW(reader->arena, const char *, count);
    candidates->victims = ARENA_NEW(reader->arena, struct strings, count);
    candidates->violations = ARENA_NEW(reader->arena, int64_t, count);

    JSON_EACH (node, nodes) {
        struct strings *victims = &candidates->victims[offered->count];
        JSON_EACH (pod, as_array(reader, field(as_object(reader, node), "Pods"))) {
            const char *uid =
                brief ? as_string(reader, field(pod, "UID")) : json_string_at(pod, "metadata.uid");
            if (!uid)
                reader_fail(reader, pod, "the victim has no UID");
            *ARENA_PUSH(reader->arena, victims->items, victims->count) = uid;
        }
        candidates->violations[offered->count] =
            read_int(reader, node, "NumPDBViolations", 0, INT32_MAX, 0);
        offered->items[offered->count++] = node->string;
    }
    return !reader->failed;
}

static int answer_preempt(void *context, const struct request *request, FILE *out,
                          bool only_gpu_pods)
{
    struct call call;
    struct candidates candidates;
    if (!call_open(&call, request) || !read_victims(&call, &candidates))
        return call_close(&call, out, false);
    call.args.only_gpu_pods = only_gpu_pods;
    planner_ask(context, &call.args);
    const bool *allowed = extender_preempt(&call.args, candidates.victims);
    planner_answered(context);

    cJSON *reply = cJSON_CreateObject();
    cJSON *nodes = cJSON_AddObjectToObject(reply, "NodeNameToMetaVictims");
    for (size_t i = 0; i < call.args.nodes.count; i++) {
        if (!allowed[i])
            continue;
        cJSON *node = cJSON_AddObjectToObject(nodes, call.args.nodes.items[i]);
        cJSON_AddNumberToObject(node, "NumPDBViolations", (double)candidates.violations[i]);
        cJSON *pods = cJSON_AddArrayToObject(node, "Pods");
        for (size_t j = 0; j < candidates.victims[i].count; j++) {
            cJSON *pod = cJSON_CreateObject();
            cJSON_AddStringToObject(pod, "UID", candidates.victims[i].items[j]);
            cJSON_AddItemToArray(pods, pod);
        }
    }
    fputs(json_print_into(request->arena, reply), out);
    return call_close(&call, out, true);
}

int route_filter(void *context, const struct request *request, FILE *out)
{
    return answer_filter(context, request, out, false);
}

int route_filter_gpu_pods(void *context, const struct request *request, FILE *out)
{
    return answer_filter(context, request, out, true);
}

int route_preempt(void *context, const struct request *request, FILE *out)
{
    return answer_preempt(context, request, out, false);
}

int route_preempt_gpu_pods(void *context, const struct request *request, FILE *out)
{
    return answer_preempt(context, request, out, true);
}
