/* topogate probe: finds slow nodes and uplinks by measuring. */
#include "cmd/common/commands.h"

#include "base/format/yaml_write.h"
#include "base/list.h"
#include "cmd/common/load.h"
#include "cmd/common/relabel.h"
#include "cmd/probe_print.h"
#include "cmd/probe_round.h"
#include "kube/client/pages.h"
#include "probe/manifest_edit.h"
#include "probe/marks.h"
#include "report/common/print.h"

/* After tests gave way, what they gave way to needs a moment to take its nodes. */
#define AFTER_GIVING_WAY (2 * SECOND)

enum {
    NOT_FOUND = 404
};

struct probe {
    struct arena arena;
    struct source source;
    struct strings policies;
    const char *selector;
    const char *file;
    bool apply;

    struct probe_workload workload;
    struct probe_scope scope;
    struct probe_run run;
    struct planner_cache *cache;
    const char **obstacles;
    struct probe_report report;
};

static bool read_workload(struct probe *probe, struct error *error)
{
    if (!probe->file == !probe->workload.image)
        return error_set(error, "give either --image, for the built-in Job, or --workload");
    if (!probe->file)
        return true;
    struct documents objects;
    if (!source_read_objects(&probe->arena, probe->file, &objects, error))
        return false;
    if (objects.count != 1)
        return error_set(error, "%.800s: give one workload, and create what it needs yourself",
                         probe->file);
    probe->workload.own = objects.items[0];
    return true;
}

static void take_selected(void *context, const cJSON *node)
{
    struct probe *probe = context;
    const char *name = json_string_at(node, "metadata.name");
    if (name)
        names_add(&probe->scope.selected, &probe->arena, arena_strdup(&probe->arena, name), NULL);
}

static bool read_selected(struct probe *probe, struct error *error)
{
    probe->scope.has_selector = probe->selector && *probe->selector;
    if (!probe->scope.has_selector)
        return true;
    const char *path = arena_printf(&probe->arena, "/api/v1/nodes?labelSelector=%s",
                                    kube_escape(&probe->arena, probe->selector));
    return kube_each_item(probe->source.kube, path, take_selected, probe, error) == KUBE_LISTED ||
           error_wrap(error, "--selector");
}

static void take_network(void *context, const cJSON *network)
{
    struct probe *probe = context;
    const cJSON *metadata = json_get(network, "metadata");
    const cJSON *resource =
        json_get(json_get(metadata, "annotations"), "k8s.v1.cni.cncf.io/resourceName");
    *LIST_PUSH(&probe->arena, &probe->workload.networks) = (struct probe_network){
        arena_printf(&probe->arena, "%s/%s", json_string_at(metadata, "namespace") ?: "",
                     json_string_at(metadata, "name") ?: ""),
        arena_strdup(&probe->arena, cJSON_GetStringValue(resource))};
}

static bool read_networks(struct probe *probe, struct error *error)
{
    long status = kube_each_item(probe->source.kube,
                                 "/apis/k8s.cni.cncf.io/v1/network-attachment-definitions",
                                 take_network, probe, error);
    return status == KUBE_LISTED || status == NOT_FOUND ||
           error_wrap(error, "cannot list the networks");
}

static void receive(void *cache, const struct watch_event *event)
{
    cache_apply(cache, event);
}

static bool read_cluster(struct probe *probe, struct error *error)
{
    const struct policy *policy = probe->workload.policy;
    cache_free(probe->cache);
    probe->cache = cache_new(policy);
    if (!source_load(&probe->source, cache_kinds(probe->cache),
                     (struct event_handler){receive, probe->cache}, error))
        return false;
    probe->obstacles = probe_obstacles(&probe->arena, probe->cache, &probe->scope, clock_now());
    const struct topology *topology = cache_topology(probe->cache);
    struct survey *survey = &probe->report.survey;
    for (struct survey_node *node = survey->nodes; node < survey->nodes + survey->node_count;
         node++) {
        const struct topology_leaf *leaf =
            topology_leaf(topology, cache_node(probe->cache, node->name));
        node->idle = leaf && !probe->obstacles[leaf->node->position];
    }
    return true;
}

/* Gives the first selected node with GPUs, or NULL. */
static const struct node_info *choose_nodes(struct probe *probe)
{
    struct probe_report *report = &probe->report;
    const struct topology *topology = cache_topology(probe->cache);
    const struct node_info *first = NULL;
    report->survey =
        survey_of_cluster(&probe->arena, probe->cache, &probe->scope, probe->obstacles);
    for (int i = 0; i < topology->leaf_count; i++) {
        const struct node_info *node = topology->leaves[i].node;
        if (!scope_selects(&probe->scope, node->name) ||
            cache_free_gpus(probe->cache, node, LOAD_RESIDENT) <= 0)
            continue;
        first = first ? first : node;
        if (probe->obstacles[i])
            *ARENA_PUSH(&probe->arena, report->skipped_nodes, report->skipped_node_count) =
                (struct skipped_node){arena_strdup(&probe->arena, node->name), probe->obstacles[i]};
    }
    return first;
}

static bool prepare(struct probe *probe, const struct node_info **sample, struct error *error)
{
    struct probe_workload *workload = &probe->workload;
    if (!read_workload(probe, error) ||
        !(probe->source.kube = kube_open(probe->source.target, error)))
        return false;
    workload->policy = source_policy(&probe->source, &probe->policies, error);
    if (!workload->policy)
        return false;
    if (strings_match(&workload->policy->exempt_namespaces, workload->namespace))
        return error_set(error,
                         "pods of the exempt namespace %.100s are never preempted; give "
                         "another with -n",
                         workload->namespace);
    if (!(workload->own ? workload_check(&probe->arena, workload, probe->file, error)
                        : read_networks(probe, error)) ||
        !read_selected(probe, error) || !read_cluster(probe, error))
        return false;
    *sample = choose_nodes(probe);
    return *sample ||
           error_set(error, probe->scope.has_selector ? "no node with GPUs matches the selector"
                                                      : "no node has GPUs");
}

static bool print_workload(struct probe *probe, const struct node_info *sample, struct error *error)
{
    struct arena *arena = &probe->arena;
    const char *text = json_text(arena, workload_manifest(arena, &probe->workload, sample));
    struct documents documents;
    return yaml_parse(arena, "the workload", text, strlen(text), &documents, error) &&
           (yaml_write(stdout, &documents) || error_set(error, "standard output: %m"));
}

static bool measure(struct probe *probe, const struct node_info *sample, struct error *error)
{
    struct survey *survey = &probe->report.survey;
    struct probe_run *run = &probe->run;
    for (size_t count; (count = survey_next_round(&probe->arena, survey));) {
        if (!run->uid &&
            (!run_open(run, workload_image(&probe->arena, &probe->workload, sample), error) ||
             !run_open_failed_nodes(run, probe->cache, survey, error)))
            return false;
        const struct pair_test *tests = &survey->tests[survey->test_count - count];
        write_line(stderr, "round %d: %s, %s", survey->rounds,
                   count_of(&probe->arena, (int64_t)count, "test"),
                   tests->load           ? "rack against rack"
                   : survey->rounds == 1 ? "in pairs"
                                         : "of the nodes that are still in doubt");
        if (!round_run(run, probe->cache, survey, count, error))
            return false;
        bool gave_way = false;
        for (size_t i = 0; i < count; i++)
            gave_way |= tests[i].outcome == TEST_GAVE_WAY;
        if (!run_pause(run, gave_way ? AFTER_GIVING_WAY : 0, error) || !read_cluster(probe, error))
            return false;
    }
    return true;
}

static bool apply(struct probe *probe, struct error *error)
{
    struct arena *arena = &probe->arena;
    struct node_patches patches =
        marks_for(arena, cache_topology(probe->cache), &probe->report.survey,
                  &probe->report.verdicts, clock_now());
    struct kube_call *calls = ARENA_NEW(arena, struct kube_call, patches.count);
    for (size_t i = 0; i < patches.count; i++)
        calls[i] = (struct kube_call){
            .method = "PATCH",
            .path = kube_path(arena, &node_kind, NULL, patches.items[i].node, NULL),
            .content_type = KUBE_MERGE_PATCH,
            .body = patches.items[i].body};
    call_all_patiently(probe->source.kube, arena, calls, patches.count);
    for (size_t i = 0; i < patches.count; i++)
        if (calls[i].problem && calls[i].status != NOT_FOUND)
            return error_set(error, "cannot label %.253s: %.700s", patches.items[i].node,
                             calls[i].problem);
    return true;
}

/* A cluster that is too busy to be measured is no error, but a workload that never works is. */
static bool workload_works(const struct survey *survey, struct error *error)
{
    const char *problem = NULL;
    EACH (test, survey) {
        if (test->outcome == TEST_MEASURED)
            return true;
        problem = test->outcome == TEST_FAILED ? test->problem : problem;
    }
    return !problem || error_set(error, "no test gave a result: %.900s", problem);
}

static bool report(struct probe *probe, const char *format, struct error *error)
{
    probe->report.verdicts = survey_verdicts(&probe->arena, &probe->report.survey);
    if (text_equal(format, "json"))
        print_json(probe_json(&probe->report));
    else
        probe_print_text(&probe->arena, &probe->report);
    return workload_works(&probe->report.survey, error) && (!probe->apply || apply(probe, error));
}

int cmd_probe(int argc, char **argv)
{
    struct probe probe = {.source.policy_required = true, .run.timeout = 10 * MINUTE};
    probe.scope.workload = probe.run.workload = &probe.workload;
    probe.run.arena = &probe.arena;
    probe.run.source = &probe.source;
    const char *format = "text";
    bool print = false;
    const struct flag flags[] = {
        {.name = "namespace",
         .letter = 'n',
         .argument = "NAME",
         .required = true,
         .text = &probe.workload.namespace,
         .help = "where the tests run"},
        {.name = "image",
         .argument = "IMAGE",
         .text = &probe.workload.image,
         .help = "an image with python3 and PyTorch, for the built-in Job"},
        {.name = "workload",
         .argument = "FILE",
         .text = &probe.file,
         .help = "your own workload of two GPU pods, which prints nccl-tests' table"},
        {.name = "print-workload",
         .on = &print,
         .help = "run nothing, and print the built-in Job, to edit for --workload"},
        {.name = "selector",
         .letter = 'l',
         .argument = "LABELS",
         .text = &probe.selector,
         .help = "test the nodes that match, failed ones too"},
        {.name = "apply",
         .on = &probe.apply,
         .help = "label what is slow, and clear the label from what passes"},
        {.name = "timeout",
         .argument = "DURATION",
         .duration = &probe.run.timeout,
         .least = SECOND,
         .help = "how long a test may take, with the pull of its image"},
        FLAG_POLICY(&probe.policies),
        FLAGS_TARGET(&probe.source.target),
        FLAG_OUTPUT(&format, "text", "json"),
    };
    const struct usage usage = {
        NULL, "Runs all-reduce tests on idle nodes, and names the slow nodes and uplinks.", flags,
        COUNT(flags)};
    struct error error;
    int status = EXIT_BAD_INPUT;
    if (!options_parse(&probe.arena, &usage, argc, argv, NULL, &status))
        goto cleanup;
    const struct node_info *sample = NULL;
    bool ok = prepare(&probe, &sample, &error);
    ok = ok && (print ? print_workload(&probe, sample, &error) : measure(&probe, sample, &error));
    run_close(&probe.run);
    if (ok && (print || report(&probe, format, &error)))
        status = !print && probe_count_slow(&probe.report) ? EXIT_NO : EXIT_YES;
    else
        status = command_fail("probe", "%s", error.text);

cleanup:
    cache_free(probe.cache);
    policy_release(probe.workload.policy);
    source_close(&probe.source);
    arena_free(&probe.arena);
    return status;
}
