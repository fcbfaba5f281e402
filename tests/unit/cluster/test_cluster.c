/* What nodes and pods add up to, counted as the scheduler counts. */
#include "base/format/yaml.h"
#include "cluster/fields/quantity.h"
#include "cluster/objects/devices.h"
#include "cluster/overlay.h"
#include "tests/support/cache.h"

#define DRA "apiVersion: resource.k8s.io/v1, "
#define CPU(amount) "resources: {requests: {cpu: " amount "}}"

static struct planner_cache *cache;
static struct arena arena;

static int set_up(void **state)
{
    cache = test_cache("");
    put_node(cache, "n1", 8, "");
    return 0;
}

static int tear_down(void **state)
{
    cache_free(cache);
    arena_free(&arena);
    return 0;
}

static int64_t free_gpus(enum load load)
{
    return cache_free_gpus(cache, node_named(cache, "n1"), load);
}

static void quantities_are_exact_and_round_up(void **state)
{
    const struct {
        const char *text;
        int64_t thousandths;
    } good[] = {
        {"8", 8000},
        {"500m", 500},
        {"0.1", 100},
        {".5", 500},
        {"1.", 1000},
        {"+2", 2000},
        {"1k", 1000000},
        {"1.5Ki", 1536000},
        {"2e3", 2000000},
        {"2E-3", 2},
        {"1n", 1},
        {"1001u", 2},
        {"1Gi", 1073741824000},
        {"1e99", INT64_MAX},
        {"0e2000000000", 0},
    };
    for (size_t i = 0; i < COUNT(good); i++) {
        nanos value = 0;
        assert_true(quantity_parse(good[i].text, &value));
        assert_int_equal(quantity_round(value, 1000000), good[i].thousandths);
    }
    nanos value = 0;
    for (const char *const *bad =
             WORDS("", "m", "1K", "1 ", "1mi", "1GB", "1,5", "1.2.3", "1e", "--1");
         *bad; bad++)
        assert_false(quantity_parse(*bad, &value));
}

static void a_pods_request_is_its_peak_with_sidecars_and_overhead(void **state)
{
    const struct {
        const char *spec, *status;
        int64_t millicores;
    } cases[] = {
        {"containers: [{" CPU("1") "}, {" CPU("500m") "}]", "", 1500},
        {"containers: [{resources: {limits: {cpu: 2}}}]", "", 2000},
        {"containers: [{resources: {limits: {cpu: 2}, requests: {cpu: 1}}}]", "", 1000},
        {"containers: [{" CPU("1") "}], initContainers: [{" CPU("3") "}, {" CPU("2") "}]", "",
         3000},
        {"containers: [{" CPU("1") "}], initContainers: [{restartPolicy: Always, " CPU("2") "}]",
         "", 3000},
        {"containers: [{" CPU("1") "}], initContainers: [{restartPolicy: Always, " CPU(
             "2") "}, {" CPU("4") "}]",
         "", 6000},
        {"containers: [{" CPU("1") "}], initContainers: [{" CPU(
             "4") "}, {restartPolicy: Always, " CPU("2") "}]",
         "", 4000},
        {"containers: [{" CPU("1") "}], overhead: {cpu: 250m}", "", 1250},
        {"containers: [{" CPU("1") "}], " CPU("5") ", overhead: {cpu: 1}", "", 6000},
        {"containers: [{name: a, " CPU("1") "}]", "containerStatuses: [{name: a, " CPU("2") "}]",
         2000},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        put_yaml(cache,
                 "{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: ns}, spec: {%s}, "
                 "status: {%s}}",
                 cases[i].spec, cases[i].status);
        const struct resources *requests = &pod_named(cache, "p")->requests;
        assert_int_equal(resources_get(requests, resource_id("cpu")), cases[i].millicores);
        assert_int_equal(resources_get(requests, resource_id("pods")), 1);
    }
}

static void terminating_pods_hold_their_gpus_and_finished_ones_do_not(void **state)
{
    PUT_POD(cache, .name = "p", .gpus = 3);
    assert_int_equal(free_gpus(LOAD_BOUND), 8);
    PUT_POD(cache, .name = "p", .gpus = 3, .node = "n1", .terminating = true);
    assert_int_equal(free_gpus(LOAD_BOUND), 5);
    for (const char *const *phase = WORDS("Succeeded", "Failed"); *phase; phase++) {
        PUT_POD(cache, .name = "p", .gpus = 3, .node = "n1", .phase = *phase);
        assert_int_equal(free_gpus(LOAD_BOUND), 8);
    }
}

static void each_load_includes_the_ones_below_it(void **state)
{
    PUT_POD(cache, .name = "agent", .gpus = 1, .node = "n1",
            .metadata = "ownerReferences: [{kind: DaemonSet, controller: true}]");
    PUT_POD(cache, .name = "static", .gpus = 1, .node = "n1",
            .annotations = "kubernetes.io/config.mirror: x");
    PUT_POD(cache, .name = "p", .gpus = 2, .node = "n1");
    const struct resources *demand = &pod_named(cache, "p")->requests;
    struct arena scratch = {0};
    struct overlay overlay = {.arena = &scratch};
    overlay_assume(&overlay, node_named(cache, "n1"), demand);
    assert_int_equal(free_gpus(LOAD_RESIDENT), 6);
    assert_int_equal(free_gpus(LOAD_BOUND), 4);
    assert_int_equal(overlay_slots(&overlay, node_named(cache, "n1"), demand), 1);
    overlay_forget(&overlay, node_named(cache, "n1"), demand);
    assert_int_equal(overlay_slots(&overlay, node_named(cache, "n1"), demand), 2);
    arena_free(&scratch);
}

static void a_node_that_has_gone_takes_no_plan_from_another(void **state)
{
    put_node(cache, "gone", 8, "");
    PUT_POD(cache, .name = "p", .gpus = 2, .node = "gone");
    drop_object(cache, &node_kind, "gone");
    put_node(cache, "new", 8, "");
    const struct resources *demand = &pod_named(cache, "p")->requests;
    struct arena scratch = {0};
    struct overlay overlay = {.arena = &scratch};
    overlay_assume(&overlay, cluster_node(cache_cluster(cache), "gone"), demand);
    overlay_assume(&overlay, node_named(cache, "n1"), demand);
    overlay_assume(&overlay, node_named(cache, "n1"), demand);
    assert_int_equal(overlay_slots(&overlay, node_named(cache, "n1"), demand), 2);
    assert_int_equal(overlay_slots(&overlay, node_named(cache, "new"), demand), 4);
    assert_int_equal(free_gpus(LOAD_BOUND), 8);
    arena_free(&scratch);
}

static void a_node_that_goes_keeps_its_pods(void **state)
{
    PUT_POD(cache, .name = "p", .gpus = 3, .node = "n1");
    drop_object(cache, &node_kind, "n1");
    assert_int_equal(cluster_nodes(cache_cluster(cache)).count, 0);
    put_node(cache, "n1", 4, "");
    assert_int_equal(free_gpus(LOAD_BOUND), 1);
}

static void a_relist_drops_what_it_does_not_bring(void **state)
{
    PUT_GANG(cache, 2, .name = "g", .gpus = 4, .node = "n1");
    cache_apply(cache, &(struct watch_event){WATCH_LIST_BEGIN, &pod_kind, NULL});
    PUT_POD(cache, .name = "p", .gpus = 1, .node = "n1");
    cache_apply(cache, &(struct watch_event){WATCH_LIST_END, &pod_kind, NULL});
    assert_int_equal(free_gpus(LOAD_BOUND), 7);
    assert_null(gang_named(cache, &arena, "g"));
}

static void a_bad_object_names_its_line_and_field(void **state)
{
    const char *text = "metadata: {name: p}\nspec:\n  containers:\n"
                       "    - resources: {limits: {memory: 16GB}}\n";
    struct documents documents;
    struct error error;
    assert_true(yaml_parse(&arena, "f", text, strlen(text), &documents, &error));
    assert_null(object_read(&pod_kind, documents.items[0], "f", &error));
    assert_string_equal(error.text, "f:4: spec.containers[0].resources.limits.memory: \"16GB\" is "
                                    "not an amount such as 8, 500m or 16Gi");
}

static void a_device_selector_never_counts_too_few(void **state)
{
    const struct label items[] = {{"model", "h100"}, {"other.io/ports", "2"}, {"rdma", "true"}};
    struct labels attributes = labels_pack(&arena, items, COUNT(items));
    const struct {
        const char *expression;
        bool matches;
    } cases[] = {
        {"device.driver == 'gpu.io'", true},
        {"device.driver != \"gpu.io\"", false},
        {"device.attributes['gpu.io'].model == 'a100'", false},
        {"device.attributes['gpu.io']['model'] == 'h100'", true},
        {"device.attributes['other.io'].ports == 3", false},
        {"device.attributes['gpu.io'].rdma", true},
        {"device.attributes['gpu.io'].rdma == false", false},
        {"device.driver == 'gpu.io' &&\n device.attributes['gpu.io'].model != 'h100'", false},
        {"device.capacity['gpu.io'].memory.isGreaterThan(quantity('1Gi')) && device.driver == 'x'",
         false},
        {"device.driver == 'x' || device.driver == 'gpu.io'", true},
        {"device.driver == 'x' && false || true", true},
        {"!(device.driver == 'x' && true)", true},
        {"device.driver == 'x' ? false : true", true},
        {"device.driver == 'gpu' + '.io'", true},
        {"device.attributes['gpu.io'].model.startsWith('a')", true},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct device_selector selector = {0};
        device_selector_parse(&arena, cases[i].expression, &selector);
        if (device_selector_matches(&selector, "gpu.io", &attributes) != cases[i].matches)
            fail_msg("%s", cases[i].expression);
    }
}

static void put_slice(const char *name, int generation, const char *devices)
{
    put_yaml(cache,
             "{" DRA "kind: ResourceSlice, metadata: {name: %s}, spec: {nodeName: n1, driver: d, "
             "pool: {name: n1, generation: %d}, devices: [%s]}}",
             name, generation, devices);
}

static void devices_are_counted_once_in_whatever_order_they_arrive(void **state)
{
    const char *claim =
        "{" DRA "kind: ResourceClaim, metadata: {name: c, namespace: ns}, spec: "
        "{devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com, count: 2}}]}}, "
        "status: {%s}}";
    put_node(cache, "n1", 0, "");
    put_slice("old", 1, "{name: a}");
    put_slice("new", 2, "{name: a}, {name: b}, {name: c}");
    put_yaml(cache, "{" DRA "kind: DeviceClass, metadata: {name: gpu.nvidia.com}}");
    assert_int_equal(free_gpus(LOAD_BOUND), 3);

    put_yaml(cache, claim, "");
    PUT_POD(cache, .name = "p", .node = "n1", .spec = "resourceClaims: [{resourceClaimName: c}]");
    assert_int_equal(free_gpus(LOAD_BOUND), 1);
    put_yaml(
        cache, claim,
        "allocation: {nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, "
        "operator: In, values: [n1]}]}]}, devices: {results: [{driver: d, pool: n1, device: a}, "
        "{driver: d, pool: n1, device: b}]}}");
    assert_int_equal(free_gpus(LOAD_BOUND), 1);
    drop_object(cache, &pod_kind, "p");
    assert_int_equal(free_gpus(LOAD_BOUND), 1);
    drop_object(cache, &device_claim_kind, "c");
    assert_int_equal(free_gpus(LOAD_BOUND), 3);
}

static void a_gang_waits_for_a_claim_that_may_be_for_gpus(void **state)
{
    put_yaml(cache, "{" DRA "kind: DeviceClass, metadata: {name: gpu.nvidia.com}}\n---\n"
                    "{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: ns}}");
    PUT_POD(cache, .name = "p", .labels = "batch.kubernetes.io/job-name: j",
            .spec = "resourceClaims: [{resourceClaimTemplateName: t}]");
    assert_string_equal(gang_named(cache, &arena, "j")->not_ready_reason,
                        "the resource claim or template t is not found");
    put_yaml(cache, "{" DRA "kind: ResourceClaimTemplate, metadata: {name: t, namespace: ns}, "
                    "spec: {spec: {devices: {requests: [{exactly: {deviceClassName: fpga}}]}}}}");
    assert_null(gang_named(cache, &arena, "j"));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(quantities_are_exact_and_round_up),
        TEST(a_pods_request_is_its_peak_with_sidecars_and_overhead),
        TEST(terminating_pods_hold_their_gpus_and_finished_ones_do_not),
        TEST(each_load_includes_the_ones_below_it),
        TEST(a_node_that_has_gone_takes_no_plan_from_another),
        TEST(a_node_that_goes_keeps_its_pods),
        TEST(a_relist_drops_what_it_does_not_bring),
        TEST(a_bad_object_names_its_line_and_field),
        TEST(a_device_selector_never_counts_too_few),
        TEST(devices_are_counted_once_in_whatever_order_they_arrive),
        TEST(a_gang_waits_for_a_claim_that_may_be_for_gpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
