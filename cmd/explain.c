/* topogate explain: why a gang waits, or how well it sits. */
#include "cmd/common/commands.h"

#include "base/clock.h"
#include "cmd/common/load.h"
#include "cmd/common/rights.h"
#include "report/common/print.h"
#include "report/explain/explain.h"
#include "report/explain/listing.h"

static int explain_from_pods(struct planner_cache *cache, struct arena *arena, const char *path,
                             const char *name, const char *format)
{
    cJSON *rows = listing_from_pods(cache, arena, name);
    struct strings names = {0};
    const cJSON *row = NULL;
    JSON_EACH (each, rows) {
        *ARENA_PUSH(arena, names.items, names.count) = json_string_at(each, "name");
        if (!rows->child->next || text_equal(json_string_at(each, "name"), name))
            row = each;
    }
    int status = cJSON_IsTrue(json_get(row, "placed")) ? EXIT_YES : EXIT_NO;
    if (!names.count)
        status = command_fail("explain",
                              "no running or waiting gang is named %s; "
                              "`topogate queue` lists them",
                              path);
    else if (!row)
        status = command_fail("explain", "%s has several gangs; name one: %s", path,
                              strings_join(arena, &names, ", "));
    else if (text_equal(format, "json"))
        write_json(stdout, cJSON_Duplicate(row, true));
    else
        listing_write_gang(stdout, row, clock_now());
    cJSON_Delete(rows);
    return status;
}

int cmd_explain(int argc, char **argv)
{
    struct arena arena = {0};
    struct strings policies = {0};
    struct strings operands = {0};
    struct source source = {0};
    struct cluster_status cluster_status = {0};
    struct planner_cache *cache = NULL;
    struct error error;
    const char *format = "text";
    const struct flag flags[] = {
        FLAG_POLICY(&policies),
        FLAGS_SOURCE(&source),
        FLAG_OUTPUT(&format, "text", "json"),
    };
    const struct usage usage = {"NAMESPACE/NAME",
                                "Says why a gang waits, or how well it sits. NAME is the gang's, "
                                "its workload's or a pod's.",
                                flags, COUNT(flags)};
    int status = EXIT_BAD_INPUT;
    if (!options_parse(&arena, &usage, argc, argv, &operands, &status))
        goto cleanup;
    const char *slash = operands.count == 1 ? strchr(operands.items[0], '/') : NULL;
    if (!slash || slash == operands.items[0] || !slash[1]) {
        status =
            command_fail("explain", "give one gang as NAMESPACE/NAME; `topogate queue` lists them");
        goto cleanup;
    }
    const char *namespace =
        arena_strndup(&arena, operands.items[0], (size_t)(slash - operands.items[0]));

    if (source_connect(&source, &error)) {
        if (!source_sees_cluster(&source))
            source_narrow(&source, namespace);
        cache = cache_load_with_nodes(&policies, &source, &error);
    }
    if (cache && source.namespace) {
        status = explain_from_pods(cache, &arena, operands.items[0], slash + 1, format);
        goto cleanup;
    }
    if (cache)
        cluster_status_open(&cluster_status, cache, &arena, clock_now());
    struct gang_status *gang =
        cache ? cluster_status_lookup(&cluster_status, namespace, slash + 1, &error) : NULL;
    if (!gang) {
        status = command_fail("explain", "%s", error.text);
        goto cleanup;
    }
    struct explanation explanation = explanation_of(&cluster_status, gang);
    if (text_equal(format, "json"))
        write_json(stdout, explanation_json(&explanation));
    else
        explanation_write_text(stdout, &explanation);
    status = explanation.decision.placed ? EXIT_YES : EXIT_NO;

cleanup:
    cache_free(cache);
    arena_free(&arena);
    return status;
}
