/* topogate queue: the waiting and running gangs. */
#include "cmd/common/commands.h"

#include "base/clock.h"
#include "base/format/log.h"
#include "cmd/common/load.h"
#include "cmd/common/rights.h"
#include "kube/informer/informers.h"
#include "report/common/print.h"
#include "report/explain/listing.h"

#include <poll.h>
#include <stdlib.h>

#define RECOUNT_AFTER (10 * SECOND) /* time alone changes the queue too */

struct view {
    struct source source;
    const char *namespace; /* NULL for all */
    const char *format;

    pthread_mutex_t lock; /* guards the two below */
    struct planner_cache *cache;
    bool changed;

    char *shown; /* the JSON of what was last printed */
};

static struct listing list_gangs(const struct view *view, struct arena *arena, int64_t now)
{
    if (view->source.namespace)
        return listing_from_pods(view->cache, arena, NULL);
    struct cluster_status cluster_status;
    cluster_status_open(&cluster_status, view->cache, arena, now);
    return listing_of(&cluster_status, view->namespace);
}

static void print_rows(FILE *out, const struct view *view, const struct listing *rows, int64_t now)
{
    if (view->shown)
        fprintf(out, "\n%.19sZ\n", time_format(now).text);
    if (rows->count)
        listing_write_text(out, rows, !view->namespace, now);
    else if (view->namespace)
        write_line(out, "No gang waits or runs in the namespace %s.", view->namespace);
    else
        write_line(out, "No gang waits or runs.");
}

/* Prints nothing if nothing but the ages has changed. False once the output is closed. */
static bool show(struct view *view)
{
    struct arena arena = {0};
    int64_t now = clock_now();
    pthread_mutex_lock(&view->lock);
    view->changed = false;
    /* The rows borrow from the cache, and a slow reader must not hold the watch up. */
    struct listing rows = list_gangs(view, &arena, now);
    char *json = json_print(listing_json(&rows));
    char *text = NULL;
    size_t length = 0;
    FILE *out = must(open_memstream(&text, &length));
    if (text_equal(view->format, "json"))
        fprintf(out, "%s\n", json);
    else
        print_rows(out, view, &rows, now);
    pthread_mutex_unlock(&view->lock);

    fclose(out);
    if (!text_equal(json, view->shown))
        fputs(text, stdout);
    free(text);
    free(view->shown);
    view->shown = json;
    arena_free(&arena);
    return fflush(stdout) == 0;
}

static void receive(void *context, const struct watch_event *event)
{
    struct view *view = context;
    pthread_mutex_lock(&view->lock);
    cache_apply(view->cache, event);
    view->changed = true;
    pthread_mutex_unlock(&view->lock);
}

static void watch(struct view *view, struct arena *arena)
{
    struct kinds kinds = cache_kinds(view->cache);
    struct subscription *all = NULL;
    size_t count = 0;
    for (size_t i = 0; i < kinds.count; i++)
        if (!view->source.namespace || kinds.items[i]->namespaced)
            *ARENA_PUSH(arena, all, count) = (struct subscription){
                kinds.items[i],
                {receive, view},
                view->source.namespace,
                .forbidden =
                    kind_is_essential(kinds.items[i]) ? FORBIDDEN_BLOCKS : FORBIDDEN_EMPTY};
    log_hide_info();
    struct informers *informers = informers_new(view->source.kube, MINUTE);
    informers_set(informers, all, count);
    for (int64_t shown_at = clock_monotonic(); poll(NULL, 0, (int)SECOND) >= 0;) {
        pthread_mutex_lock(&view->lock);
        bool due = view->changed || clock_monotonic() >= shown_at + RECOUNT_AFTER;
        pthread_mutex_unlock(&view->lock);
        if (due && !show(view))
            break;
        shown_at = due ? clock_monotonic() : shown_at;
    }
    informers_free(informers);
}

/* As kubectl does, but where nothing names a namespace, all that may be seen. */
static bool choose_namespace(struct view *view, struct arena *arena, bool all, struct error *error)
{
    struct source *source = &view->source;
    if (all && view->namespace)
        return error_set(error, "give --namespace or --all-namespaces, not both");
    if (!source_connect(source, error))
        return false;
    if (!all && !view->namespace && source->kube)
        view->namespace = arena_strdup(arena, kube_namespace(source->kube));
    if (source_sees_cluster(source))
        return true;
    if (all)
        return error_set(error, "you may not list the nodes and pods of the whole cluster; "
                                "give your own namespace with -n");
    view->namespace = view->namespace ? view->namespace : "default";
    source_narrow(source, view->namespace);
    return true;
}

int cmd_queue(int argc, char **argv)
{
    struct arena arena = {0};
    struct strings policies = {0};
    struct view view = {.format = "text", .lock = PTHREAD_MUTEX_INITIALIZER};
    bool all = false;
    bool watching = false;
    const struct flag flags[] = {
        {"namespace", "NAME", "only its gangs (default: the context's namespace, if it has one)",
         'n', .text = &view.namespace},
        {"all-namespaces", NULL, "the gangs of every namespace", 'A', .on = &all},
        {"watch", NULL, "print the list again whenever it changes", 'w', .on = &watching},
        FLAG_POLICY(&policies),
        FLAGS_SOURCE(&view.source),
        FLAG_OUTPUT(&view.format, "text", "json"),
    };
    const struct usage usage = {
        NULL, "Lists the waiting and running gangs, with each one's place, start and cause.", flags,
        COUNT(flags)};
    int status = EXIT_BAD_INPUT;
    if (!options_parse(&arena, &usage, argc, argv, NULL, &status))
        goto cleanup;
    if (watching && view.source.files.count) {
        status = command_fail("queue", "--watch follows a live cluster, and --cluster reads files");
        goto cleanup;
    }
    struct error error;
    if (choose_namespace(&view, &arena, all, &error))
        view.cache = cache_load_with_nodes(&policies, &view.source, &error);
    if (!view.cache || (watching && !source_connect(&view.source, &error))) {
        status = command_fail("queue", "%s", error.text);
        goto cleanup;
    }
    if (show(&view) && watching)
        watch(&view, &arena);
    status = EXIT_YES;

cleanup:
    source_close(&view.source);
    cache_free(view.cache);
    free(view.shown);
    arena_free(&arena);
    return status;
}
