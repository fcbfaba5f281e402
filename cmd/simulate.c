#include "base/file.h"
#include "cluster/objects/devices.h"
#include "cmd/common/commands.h"
#include "cmd/common/source.h"
#include "report/simulation/views.h"
#include "simulate/even_fleet.h"

#include <stdlib.h>

enum {
    MOST_SLOWDOWN = 1000 /* in percent */
};

/* A run starts on empty nodes: of what runs now, only DaemonSet and static pods stay. */
static void apply_if_lasting(void *cache, const struct watch_event *event)
{
    bool passing = event->object &&
                   (event->kind == &device_claim_kind ||
                    (event->kind == &pod_kind && !((const struct pod *)event->object)->resident));
    if (!passing)
        cache_apply(cache, event);
}

/* Connects, unless the nodes are made up or come from files. */
static bool find_fleet(struct source *source, const char *shape, struct error *error)
{
    if (shape)
        return !(source->files.count || source->target.kubeconfig || source->target.context) ||
               error_set(error, "give --fleet or a cluster, not both");
    if (source_connect(source, error))
        return true;
    if (text_starts_with(error->text, KUBE_NO_CLUSTER))
        error_format(error, "no nodes: give --fleet 8x8x16x8, --cluster FILE or --kubeconfig FILE, "
                            "or set $KUBECONFIG");
    return false;
}

static bool load_fleet(struct planner_cache *cache, const struct source *source, const char *shape,
                       struct error *error)
{
    if (shape)
        return even_fleet_add(cache, shape, error) || error_wrap(error, "--fleet");
    return source_load(source, cache_kinds(cache), (struct event_handler){apply_if_lasting, cache},
                       error);
}

static bool read_slowdown(const char *text, double *share, struct error *error)
{
    char *end = NULL;
    double percent = text ? strtod(text, &end) : 0;
    *share = percent / 100;
    return !text ||
           (end > text && (!*end || text_equal(end, "%")) && percent >= 0 &&
            percent <= MOST_SLOWDOWN) ||
           error_set(error, "--wide-slowdown: \"%.60s\" is not a percentage from 0 to %d", text,
                     MOST_SLOWDOWN);
}

/* In shadow nothing would start. And a trace does not say what a preempted job would lose. */
static void adapt_to_a_trace(struct placement_policy *placement)
{
    placement->shadow = placement->preemption = false;
}

int cmd_simulate(int argc, char **argv)
{
    struct arena arena = {0};
    struct strings policies = {0};
    struct source source = {0};
    const struct policy *policy = NULL;
    struct planner_cache *cache = NULL;
    const char *path = NULL;
    const char *faults_path = NULL;
    const char *shape = NULL;
    const char *format = NULL;
    const char *slowdown = NULL;
    struct job_delays delays = {.move = 10 * MINUTE};
    const struct flag flags[] = {
        {.name = "trace",
         .argument = "CSV",
         .text = &path,
         .required = true,
         .help = "the jobs: id,submit_s,duration_s,pods,gpus_per_pod; the server's log; sacct -P; "
                 "or Philly's"},
        {.name = "fleet",
         .argument = "SHAPE",
         .text = &shape,
         .help = "in place of a cluster: blocks x racks x nodes x GPUs, as in 8x8x16x8"},
        {.name = "faults",
         .argument = "CSV",
         .text = &faults_path,
         .help = "nodes that go down, and for how long: node,start_s,end_s"},
        {.name = "wide-slowdown",
         .argument = "PERCENT",
         .text = &slowdown,
         .help = "a multi-node job that is wider than its ideal runs this much longer"},
        {.name = "move-cost",
         .argument = "DURATION",
         .duration = &delays.move,
         .help =
             "what a job loses each time that a fault or consolidation restarts it; default 10m"},
        FLAG_POLICY(&policies),
        FLAGS_SOURCE(&source),
        FLAG_OUTPUT(&format, "text", "json", "html"),
    };
    const struct usage usage = {
        NULL, "Replays a job trace through the server's planner, beside two baselines.", flags,
        COUNT(flags)};
    int status = EXIT_BAD_INPUT;
    if (!options_parse(&arena, &usage, argc, argv, NULL, &status))
        goto cleanup;

    struct error error;
    struct bytes text;
    struct trace trace;
    struct node_faults faults = {0};
    struct simulation simulation;
    policy = read_slowdown(slowdown, &delays.wide, &error) && find_fleet(&source, shape, &error)
                 ? source_policy(&source, &policies, &error)
                 : NULL;
    if (policy)
        adapt_to_a_trace(&((struct policy *)policy)->placement);
    cache = policy ? cache_new(policy) : NULL;
    if (!cache || !file_read(&arena, path, TRACE_MAX_BYTES, &text, &error) ||
        !trace_parse(&arena, path, text.data, text.length, &trace, &error) ||
        (faults_path && (!file_read(&arena, faults_path, TRACE_MAX_BYTES, &text, &error) ||
                         !node_faults_parse(&arena, faults_path, text, &faults, &error))) ||
        !load_fleet(cache, &source, shape, &error) ||
        !simulate(&arena, cache, &trace, &faults, delays, &simulation, &error)) {
        status = command_fail("simulate", "%s", error.text);
        goto cleanup;
    }
    struct sheet sheet = simulation_sheet(&arena, &simulation);
    if (text_equal(format, "json"))
        simulation_write_json(stdout, &simulation);
    else if (text_equal(format, "html"))
        simulation_write_html(stdout, &simulation, text_equal(path, "-") ? "standard input" : path,
                              source.policy_origin);
    else
        sheet_write(stdout, &sheet);
    status = simulation.topogate.all.started == trace.count ? EXIT_YES : EXIT_NO;

cleanup:
    source_close(&source);
    cache_free(cache);
    policy_release(policy);
    arena_free(&arena);
    return status;
}
