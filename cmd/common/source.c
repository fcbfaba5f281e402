#include "cmd/common/source.h"

#include "cluster/objects/node.h"
#include "image/hf_token.h"
#include "kube/informer/list_watch.h"
#include "kube/installed_policy.h"

enum {
    LIST_ATTEMPTS = 3 /* a paged list can outlive the API server's history */
};

bool source_available(const struct source *source)
{
    return source->files.count || kube_target_is_named(source->target);
}

bool source_connect(struct source *source, struct error *error)
{
    if (source->files.count && (source->target.kubeconfig || source->target.context))
        return error_set(error, "give --cluster or --%s, not both",
                         source->target.kubeconfig ? "kubeconfig" : "context");
    if (source->files.count || source->kube)
        return true;
    source->kube = kube_open(source->target, error);
    if (!source->kube && text_equal(error->text, KUBE_NO_CLUSTER))
        error_format(error, KUBE_NO_CLUSTER ", or work offline with --cluster FILE");
    return source->kube != NULL;
}

void source_close(struct source *source)
{
    kube_close(source->kube);
    source->kube = NULL;
}

const struct policy *source_policy(struct source *source, const struct strings *paths,
                                   struct error *error)
{
    struct arena arena = {0};
    const char *origin = paths->count ? strings_join(&arena, paths, ", ") : "the built-in one";
    const struct policy *policy =
        source->kube && !paths->count
            ? installed_policy(source->kube, &arena, source->policy_required, &origin, error)
            : policy_load(paths, error);
    snprintf(source->policy_origin, sizeof source->policy_origin, "%s",
             text_printable(&arena, origin));
    if (policy && source->kube)
        fprintf(stderr, "topogate: policy: %s\n", source->policy_origin);
    arena_free(&arena);
    return policy;
}

static void print_warnings(struct arena *arena, const struct strings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++) {
        fputs("topogate: warning: ", stderr);
        text_write_printable(stderr, hf_token_redact(arena_strdup(arena, warnings->items[i])));
        fputc('\n', stderr);
    }
}

bool source_read_objects(struct arena *arena, const char *path, struct documents *objects,
                         struct error *error)
{
    bool read = yaml_read_objects(arena, path, objects, error);
    print_warnings(arena, &objects->warnings);
    return read;
}

const struct documents *source_read_files(struct arena *arena, const struct strings *paths,
                                          struct error *error)
{
    struct documents *files = ARENA_NEW(arena, struct documents, paths->count);
    for (size_t i = 0; i < paths->count; i++)
        if (!source_read_objects(arena, paths->items[i], &files[i], error))
            return NULL;
    return files;
}

struct delivery {
    const char *path;
    struct kinds kinds;
    struct event_handler handler;
};

static bool deliver_object(void *context, const cJSON *json, struct error *error)
{
    const struct delivery *delivery = context;
    for (size_t i = 0; i < delivery->kinds.count; i++) {
        const struct kind *kind = delivery->kinds.items[i];
        if (!kind_describes(kind, json))
            continue;
        const struct object *object = object_read(kind, json, delivery->path, error);
        if (!object)
            return false;
        delivery->handler.apply(delivery->handler.context,
                                &(struct watch_event){WATCH_PUT, kind, object});
        object_release(object);
    }
    return true;
}

static bool load_files(const struct strings *files, struct kinds kinds,
                       struct event_handler handler, struct error *error)
{
    for (size_t i = 0; i < kinds.count; i++)
        handler.apply(handler.context,
                      &(struct watch_event){WATCH_LIST_BEGIN, kinds.items[i], NULL});
    bool ok = true;
    for (size_t i = 0; ok && i < files->count; i++) {
        struct arena arena = {0};
        struct strings warnings;
        struct object_sink sink = {deliver_object,
                                   &(struct delivery){files->items[i], kinds, handler}};
        ok = yaml_each_object(&arena, files->items[i], &sink, &warnings, error);
        print_warnings(&arena, &warnings);
        arena_free(&arena);
    }
    for (size_t i = 0; ok && i < kinds.count; i++)
        handler.apply(handler.context, &(struct watch_event){WATCH_LIST_END, kinds.items[i], NULL});
    return ok;
}

static void warn(void *context, const char *problem)
{
    fprintf(stderr, "topogate: warning: %s: ", (const char *)context);
    text_write_printable(stderr, problem);
    fputc('\n', stderr);
}

static bool load_kind(const struct source *source, const struct kind *kind,
                      struct event_handler handler, struct error *error)
{
    struct subscription subscription = {
        .kind = kind, .handler = handler, .namespace = source->namespace};
    if (source->namespace && !kind->namespaced) {
        subscription_empty(&subscription);
        return true;
    }
    struct list_watch list_watch = {.kube = source->kube,
                                    .subscriptions = &subscription,
                                    .count = 1,
                                    .on_skip = warn,
                                    .context = "skipped"};
    enum list_watch_result result = LIST_WATCH_EXPIRED;
    for (int attempt = 0; result == LIST_WATCH_EXPIRED && attempt < LIST_ATTEMPTS; attempt++)
        result = list_watch_list(&list_watch);
    bool optional = !kind_is_essential(kind) || (source->nodes_optional && kind == &node_kind);
    if (result == LIST_WATCH_FORBIDDEN && optional && source->namespace)
        subscription_empty(&subscription);
    else if (result == LIST_WATCH_FORBIDDEN && optional)
        warn("going on without", list_watch.error.text);
    else if (result != LIST_WATCH_OK && result != LIST_WATCH_ABSENT)
        return error_set(error, "cannot list %s: %.900s", kind->plural, list_watch.error.text);
    return true;
}

bool source_load(const struct source *source, struct kinds kinds, struct event_handler handler,
                 struct error *error)
{
    struct source own = *source;
    if (!source_connect(&own, error))
        return false;
    if (source->files.count)
        return load_files(&source->files, kinds, handler, error);
    bool ok = true;
    for (size_t i = 0; ok && i < kinds.count; i++)
        ok = load_kind(&own, kinds.items[i], handler, error);
    if (!source->kube)
        source_close(&own);
    return ok;
}
