#include "base/clock.h"
#include "base/yaml.h"
#include "cmd/commands.h"
#include "cmd/source.h"
#include "report/gang_report.h"

#include <stdlib.h>

static void apply(void *world, const struct change *change)
{
    world_apply(world, change);
}

static bool add_manifests(struct world *world, struct arena *arena, const struct strings *files,
                          struct strings *keys, struct error *error)
{
    size_t found = 0;
    for (size_t i = 0; i < files->count; i++) {
        struct documents objects;
        if (!yaml_read_objects(arena, files->items[i], &objects, error))
            return false;
        found += objects.count;
        for (size_t at = 0; at < objects.count; at++)
            if (!world_add_manifest(world, arena, objects.items[at], files->items[i], keys, error))
                return false;
    }
    /* An empty input is more often a failed `helm template` than a plan for nothing. */
    return found || error_set(error, "%s: no object found", strings_join(arena, files, ", "));
}

/* The gang's turn in the server's queue, as if it had just been created. Its room stays taken. */
static struct decision plan_gang(struct world *world, struct arena *arena, struct gang *gang)
{
    struct queue *queue = queue_new();
    gang->created = clock_now();
    struct pass pass = queue_run(queue, world, arena, &(struct gangs){&gang, 1}, gang->created);
    for (size_t i = 0; i < pass.decisions->claimed_count; i++)
        pass.decisions->claimed[i]->claimed_by = NULL;
    queue_free(queue);
    return *pass.decisions;
}

static bool plan_all(struct world *world, const struct strings *keys, bool as_json)
{
    cJSON *json = cJSON_CreateObject();
    cJSON *gangs = cJSON_AddArrayToObject(json, "gangs");
    bool all_placed = true;
    for (size_t i = 0; i < keys->count; i++) {
        struct arena arena = {0};
        struct gang *gang = world_gang(world, &arena, keys->items[i]);
        if (gang) {
            struct decision decision = plan_gang(world, &arena, gang);
            all_placed &= decision.placed;
            if (as_json)
                cJSON_AddItemToArray(gangs, gang_report_json(world_fleet(world), &decision));
            else
                gang_report_write(stdout, world_fleet(world), &decision);
        }
        arena_free(&arena);
    }
    char *text = json_print(json);
    if (as_json)
        puts(text);
    free(text);
    return all_placed;
}

int cmd_plan(int argc, char **argv)
{
    struct arena arena = {0};
    struct strings policies = {0};
    struct strings files = {0};
    struct strings keys = {0};
    struct source source = {0};
    const struct policy *policy = NULL;
    struct world *world = NULL;
    struct error error;
    const char *format = NULL;
    const struct flag flags[] = {
        FLAG_POLICY(&policies),
        FLAGS_SOURCE(&source),
        FLAG_OUTPUT(&format, "text", "json"),
    };
    const struct usage usage = {
        "FILE...",
        "Shows where the gangs in these manifests would go, in file order, each after the last.",
        flags, COUNT(flags)};
    int status = EXIT_BAD_INPUT;
    if (!options_parse(&arena, &usage, argc, argv, &files, &status))
        goto cleanup;
    if (!files.count) {
        status = command_fail("plan", "give a FILE of pods or workloads, or - for standard input");
        goto cleanup;
    }

    policy = policy_load(&policies, &error);
    world = policy ? world_new(policy) : NULL;
    if (!world ||
        !source_load(&source, world_kinds(&arena, policy), (struct sink){apply, world}, &error) ||
        !add_manifests(world, &arena, &files, &keys, &error)) {
        status = command_fail("plan", "%s", error.text);
        goto cleanup;
    }
    if (!keys.count)
        fputs("topogate plan: no gang found: a workload is one if its GPU pods use the RDMA fabric "
              "or carry a topogate.io key\n",
              stderr);
    status = plan_all(world, &keys, text_equal(format, "json")) ? EXIT_YES : EXIT_NO;

cleanup:
    if (world)
        world_free(world);
    policy_release(policy);
    arena_free(&arena);
    return status;
}
