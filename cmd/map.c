/* topogate map: the fabric, with free GPUs, gangs and faults. */
#include "cmd/common/commands.h"

#include "base/clock.h"
#include "cmd/common/load.h"
#include "report/common/print.h"
#include "report/map/map.h"

static void draw(struct planner_cache *cache, struct arena *arena, const char *format,
                 const char *policy)
{
    struct cluster_status cluster_status;
    cluster_status_open(&cluster_status, cache, arena, clock_now());
    if (text_equal(format, "html")) {
        map_write_html(stdout, &cluster_status, policy);
    } else {
        struct map map = map_of(&cluster_status);
        if (text_equal(format, "json"))
            write_json(stdout, map_json(&map));
        else
            map_write_text(stdout, &map);
    }
}

int cmd_map(int argc, char **argv)
{
    struct arena arena = {0};
    struct strings policies = {0};
    struct source source = {0};
    const char *format = "text";
    const struct flag flags[] = {
        FLAG_POLICY(&policies),
        FLAGS_SOURCE(&source),
        FLAG_OUTPUT(&format, "text", "json", "html"),
    };
    const struct usage usage = {
        NULL,
        "Draws the fabric, with free GPUs, gangs, faults and the largest gang that would fit.",
        flags, COUNT(flags)};
    int status = EXIT_BAD_INPUT;
    if (options_parse(&arena, &usage, argc, argv, NULL, &status)) {
        struct error error;
        struct planner_cache *cache = cache_load_with_nodes(&policies, &source, &error);
        status = cache ? EXIT_YES : command_fail("map", "%s", error.text);
        if (cache)
            draw(cache, &arena, format, source.policy_origin);
        cache_free(cache);
    }
    arena_free(&arena);
    return status;
}
