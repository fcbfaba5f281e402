#include "server/extender.h"

#include "life/verdict.h"
#include "server/planner.h"

struct call {
    const cJSON *root;
    bool as_objects; /* asked with "Nodes", not "NodeNames" */
    const cJSON *node_objects;
    struct question question;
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
    *call = (struct call){.question.arena = request->arena};
    call->root = json_parse(request->arena, request->body, request->length, &call->error);
    call->reader = (struct reader){
        .root = call->root, .arena = request->arena, .borrow = true, .error = &call->error};
    if (!call->root)
        return false;
    const cJSON *pod = field(call->root, "Pod");
    if (!cJSON_IsObject(pod))
        return error_set(&call->error, "the request has no Pod");
    call->question.pod = (const struct pod *)object_read(&pod_kind, pod, NULL, &call->error);
    return call->question.pod || error_wrap(&call->error, "Pod");
}

static int call_close(struct call *call, FILE *out, bool ok)
{
    object_release(call->question.pod ? &call->question.pod->object : NULL);
    return ok ? 200 : http_bad_request(out, call->error.text);
}

static bool read_nodes(struct call *call)
{
    struct reader *reader = &call->reader;
    const cJSON *names = as_array(reader, field(call->root, "NodeNames"));
    const cJSON *nodes = names ? NULL : as_object(reader, field(call->root, "Nodes"));
    if (!names && !nodes)
        reader_fail(reader, call->root, "the request has neither NodeNames nor Nodes");
    call->as_objects = !names;
    call->node_objects = read_array(reader, nodes, "items");

    const cJSON *list = names ? names : call->node_objects;
    struct strings *offered = &call->question.nodes;
    offered->items = ARENA_NEW(reader->arena, const char *, (size_t)cJSON_GetArraySize(list));
    JSON_EACH (item, list) {
        const char *name = names ? as_string(reader, item) : json_string_at(item, "metadata.name");
        if (!name)
            reader_fail(reader, item, "has no metadata.name");
        offered->items[offered->count++] = name;
    }
    return !reader->failed;
}

static void write_passing(FILE *out, const struct call *call, const bool *passes)
{
    fputs(call->as_objects ? "\"Nodes\":{\"items\":[" : "\"NodeNames\":[", out);
    const cJSON *node = json_first(call->node_objects);
    bool first = true;
    for (size_t i = 0; i < call->question.nodes.count; i++, node = node ? node->next : NULL) {
        if (!passes[i])
            continue;
        if (!first)
            putc_unlocked(',', out);
        first = false;
        if (node)
            json_write(out, node);
        else
            json_write_string(out, call->question.nodes.items[i]);
    }
    fputs(call->as_objects ? "]}" : "]", out);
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

int extender_filter(void *context, const struct request *request, FILE *out)
{
    struct call call;
    if (!call_open(&call, request) || !read_nodes(&call))
        return call_close(&call, out, false);
    planner_ask(context, &call.question);
    struct filtered filtered = verdict_filter(&call.question);
    planner_answered(context);

    fputc('{', out);
    write_passing(out, &call, filtered.passes);
    fputs(",\"FailedNodes\":{},", out);
    write_refusals(out, &call.question.nodes, filtered.refusals);
    fputs(",\"Error\":", out);
    json_write_string(out, filtered.error ? filtered.error : "");
    fputc('}', out);
    return call_close(&call, out, true);
}

int extender_prioritize(void *context, const struct request *request, FILE *out)
{
    struct call call;
    if (!call_open(&call, request) || !read_nodes(&call))
        return call_close(&call, out, false);
    struct recent_picks *recent = planner_ask(context, &call.question);
    const int *scores = verdict_prioritize(&call.question, recent);
    planner_answered(context);

    /* For 5,000 nodes, fprintf here would cost more than all the rest. */
    static const char *const tails[] = {",\"Score\":0}", ",\"Score\":1}", ",\"Score\":2}",
                                        ",\"Score\":3}", ",\"Score\":4}", ",\"Score\":5}",
                                        ",\"Score\":6}", ",\"Score\":7}", ",\"Score\":8}",
                                        ",\"Score\":9}", ",\"Score\":10}"};
    fputc('[', out);
    for (size_t i = 0; i < call.question.nodes.count; i++) {
        fputs_unlocked(i ? ",{\"Host\":" : "{\"Host\":", out);
        json_write_string(out, call.question.nodes.items[i]);
        fputs_unlocked(tails[scores[i]], out);
    }
    fputc(']', out);
    return call_close(&call, out, true);
}

struct candidates {
    struct strings *victims; /* UIDs, for each node of the question */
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
    struct strings *offered = &call->question.nodes;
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

int extender_preempt(void *context, const struct request *request, FILE *out)
{
    struct call call;
    struct candidates candidates;
    if (!call_open(&call, request) || !read_victims(&call, &candidates))
        return call_close(&call, out, false);
    planner_ask(context, &call.question);
    const bool *allowed = verdict_preempt(&call.question, candidates.victims);
    planner_answered(context);

    cJSON *reply = cJSON_CreateObject();
    cJSON *nodes = cJSON_AddObjectToObject(reply, "NodeNameToMetaVictims");
    for (size_t i = 0; i < call.question.nodes.count; i++) {
        if (!allowed[i])
            continue;
        cJSON *node = cJSON_AddObjectToObject(nodes, call.question.nodes.items[i]);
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
