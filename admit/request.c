#include "admit/request.h"

#include "admit/pod/runtime_devices.h"
#include "base/format/reader.h"
#include "cluster/fields/networks.h"
#include "cluster/fields/well_known.h"

/* What the request says of its object must agree with the object, or either could be forged. */
static const char *agreed(struct reader *reader, const char *stated, const cJSON *holder,
                          const char *key)
{
    const char *own = read_name(reader, holder, key);
    if (stated && own && !text_equal(stated, own))
        reader_fail(reader, json_get(holder, key), "\"%.100s\" is not the request's \"%.100s\"",
                    own, stated);
    return stated ? stated : own;
}

static void read_objects(struct reader *reader, const cJSON *json, bool update,
                         struct admission_request *request)
{
    read_require(reader, json, "object");
    request->object = read_object(reader, json, "object");
    request->old = update ? read_object(reader, json, "oldObject") : NULL;
    const cJSON *metadata = read_object(reader, request->object, "metadata");
    request->kind = agreed(reader, request->kind, request->object, "kind");
    request->namespace = agreed(reader, request->namespace, metadata, "namespace");
    if (!request->name)
        request->name = read_name(reader, metadata, "name");
    if (!request->name)
        request->name = read_name(reader, metadata, "generateName");
    if (!request->kind)
        reader_fail(reader, json, "\"kind\" is missing");
    else if (text_equal(json_string_at(json, "resource.resource"), "pods") &&
             !request->subresource && !text_equal(request->kind, "Pod"))
        reader_fail(reader, json_get(json, "resource"), "pods are not of the kind \"%.100s\"",
                    request->kind);
}

/*
 * A pod's author writes its managedFields freely, and no rule reads them. If the review cannot be
 * parsed without them either, this gives its outline, whose uid lets it be refused: an HTTP error
 * would let the pod past a webhook that fails open.
 */
static const cJSON *parse_review(struct arena *arena, const char *body, size_t length, bool *whole,
                                 struct error *error)
{
    enum {
        DEPTH_OF_UID = 2
    };
    const cJSON *root = json_parse(arena, body, length, error);
    if (!root && length)
        root = json_parse(arena, json_text_emptied(arena, body, length, SIZE_MAX, "managedFields"),
                          length, error);
    *whole = root != NULL;
    if (!root && length)
        root = json_parse(arena, json_text_emptied(arena, body, length, DEPTH_OF_UID, NULL), length,
                          &(struct error){0});
    return root;
}

bool request_parse(struct arena *arena, const char *body, size_t length,
                   struct admission_request *request, struct error *error)
{
    static const char *const versions[] = {"admission.k8s.io/v1", "admission.k8s.io/v1beta1", NULL};
    static const char *const operations[] = {"CREATE", "UPDATE", "DELETE", "CONNECT", NULL};
    *request = (struct admission_request){0};
    bool whole = false;
    const cJSON *root = parse_review(arena, body, length, &whole, error);
    if (!root)
        return false;
    struct error second;
    struct reader reader = {
        .root = root, .arena = arena, .borrow = true, .error = whole ? error : &second};
    read_choice(&reader, root, "kind", WORDS("AdmissionReview"), 0);
    request->api_version = versions[read_choice(&reader, root, "apiVersion", versions, 0)];
    read_require(&reader, root, "request");
    const cJSON *json = read_object(&reader, root, "request");
    const char *uid = read_name(&reader, json, "uid");
    if (!uid)
        reader_fail(&reader, json, "\"uid\" is missing");
    if (reader.failed)
        return false;

    request->uid = uid;
    read_require(&reader, json, "operation");
    int operation = read_choice(&reader, json, "operation", operations, 0);
    request->operation = operations[operation];
    request->kind = read_name(&reader, read_object(&reader, json, "kind"), "kind");
    request->subresource = read_name(&reader, json, "subResource");
    request->namespace = read_name(&reader, json, "namespace");
    request->name = read_name(&reader, json, "name");
    request->user_info = read_object(&reader, json, "userInfo");
    request->user = read_name(&reader, request->user_info, "username");
    request->dry_run = read_bool(&reader, json, "dryRun", false);
    if (operation < 2)
        read_objects(&reader, json, operation == 1, request);
    if (!request->namespace)
        request->namespace = "default";
    return whole && !reader.failed;
}

static const cJSON *skipping(const cJSON *member, const char *const *ignored)
{
    for (const char *const *key = ignored; member && key && *key;)
        if (text_equal(member->string, *key++)) {
            member = member->next;
            key = ignored;
        }
    return member;
}

/*
 * Members must also be in one order, as the API server writes them. A false "different" costs only
 * time, and cJSON_Compare is exponential in the depth.
 */
static bool same_members(const cJSON *a, const cJSON *b, const char *const *ignored)
{
    if (a && b && (a->type & 0xff) != (b->type & 0xff))
        return false;
    const cJSON *x = skipping(json_first(a), ignored);
    const cJSON *y = skipping(json_first(b), ignored);
    for (; x && y; x = skipping(x->next, ignored), y = skipping(y->next, ignored))
        if (!text_equal(x->string, y->string) || !text_equal(x->valuestring, y->valuestring) ||
            x->valuedouble != y->valuedouble || !same_members(x, y, NULL))
            return false;
    return !x && !y;
}

static bool same_at(const struct admission_request *request, const char *path,
                    const char *const *ignored)
{
    return same_members(json_at(request->object, path), json_at(request->old, path), ignored);
}

/* The API server itself copies the node's zone and region onto a Binding. */
static bool adds_labels(const cJSON *binding)
{
    JSON_EACH (label, json_at(binding, "metadata.labels"))
        if (!text_starts_with(label->string, "topology.kubernetes.io/"))
            return true;
    return false;
}

/* It assigns GUIDs, and writes them into the pod's network annotation. */
static bool is_ib_kubernetes(const char *user)
{
    return words_contain(WORDS("system:serviceaccount:kube-system:ib-kubernetes",
                               "system:serviceaccount:nvidia-network-operator:ib-kubernetes"),
                         user);
}

bool request_is_harmless(const struct admission_request *request)
{
    if (!request->object)
        return true;
    return request->old && cJSON_IsObject(json_get(request->object, "spec")) &&
           same_at(request, "spec", WORDS("schedulingGates")) &&
           same_at(request, "metadata.labels", NULL) &&
           same_at(request, "metadata.annotations",
                   is_ib_kubernetes(request->user) ? WORDS(KEY_MULTUS_NETWORKS)
                                                   : WORDS(KEYS_OF_THE_SERVER));
}

struct consumers claim_new_pods(struct arena *arena, const struct admission_request *request)
{
    enum {
        MOST_CONSUMERS = 256 /* the API server's own limit */
    };
    struct consumers added = {0};
    JSON_EACH (consumer, json_at(request->object, "status.reservedFor")) {
        const char *uid = json_string_at(consumer, "uid");
        const cJSON *old = json_first(json_at(request->old, "status.reservedFor"));
        for (int i = 0; old && !text_equal(json_string_at(old, "uid"), uid); i++)
            old = i < MOST_CONSUMERS ? old->next : NULL;
        if (!old && text_equal(json_string_at(consumer, "resource"), "pods"))
            *ARENA_PUSH(arena, added.items, added.count) = consumer;
    }
    return added;
}

bool binding_needs_pod(const cJSON *binding)
{
    const cJSON *annotations = json_at(binding, "metadata.annotations");
    for (const char *const *key = network_annotations; *key; key++)
        if (json_get(annotations, *key))
            return true;
    JSON_EACH (annotation, cJSON_IsObject(annotations) ? annotations : NULL)
        if (annotation_takes_devices(annotation->string))
            return true;
    return adds_labels(binding) || (annotations && !cJSON_IsObject(annotations));
}

static void add_missing(cJSON *map, const cJSON *from, const cJSON *unless_in)
{
    JSON_EACH (item, cJSON_IsObject(from) ? from : NULL)
        if (!json_get(unless_in, item->string))
            cJSON_AddItemToObject(map, item->string, cJSON_Duplicate(item, true));
}

cJSON *binding_apply(const cJSON *binding, const cJSON *pod)
{
    cJSON *bound = cJSON_CreateObject();
    for (const char *const *key = WORDS("spec", "status"); *key; key++)
        cJSON_AddItemToObject(bound, *key, cJSON_Duplicate(json_get(pod, *key), true));
    cJSON *metadata = cJSON_AddObjectToObject(bound, "metadata");
    for (const char *const *key = WORDS("labels", "annotations"); *key; key++) {
        const cJSON *added = json_get(json_get(binding, "metadata"), *key);
        cJSON *map = cJSON_AddObjectToObject(metadata, *key);
        add_missing(map, json_get(json_get(pod, "metadata"), *key), added);
        add_missing(map, added, NULL);
    }
    return bound;
}
