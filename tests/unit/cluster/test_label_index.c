/* The index finds all that a look at every pod does, and little else. */
#include "filter/predicates.h"
#include "tests/support/cache.h"
#include "tests/support/rig.h"

#define TEXT(...) arena_printf(&arena, __VA_ARGS__)
#define REPELS(selector)                                                                           \
    "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "                \
    "[{topologyKey: rack, labelSelector: " selector "}]}}"

enum {
    PODS = 24
};

static struct planner_cache *cache;
static struct arena arena;
static unsigned short dice[3];
static int visits[PODS];

static int set_up(void **state)
{
    cache = test_cache("");
    return 0;
}

static int tear_down(void **state)
{
    cache_free(cache);
    arena_free(&arena);
    return 0;
}

static int number_of(const struct pod *pod)
{
    return pod->object.name[0] - 'a';
}

static void note_visit(void *context, const struct pod *pod)
{
    assert_ptr_equal(pod, pod_named(cache, pod->object.name));
    visits[number_of(pod)]++;
}

static const char *some_requirement(void)
{
    int key = rig_roll(dice, 0, 11);
    switch (rig_roll(dice, 0, 7)) {
    case 0:
        return TEXT("{key: k%d, operator: Exists}", key);
    case 1:
        return TEXT("{key: k%d, operator: In, values: [v1, a, b, c, d, e, f, g, h]}", key);
    default:
        return TEXT("{key: k%d, operator: In, values: [v%d, v%d]}", key, rig_roll(dice, 0, 2),
                    rig_roll(dice, 0, 2));
    }
}

static void put_some_pod(const char *name)
{
    struct strings labels = {0};
    struct strings requirements = {0};
    for (int key = 0; key < 12; key++)
        if (rig_roll(dice, 0, 3))
            *LIST_PUSH(&arena, &labels) = TEXT("k%d: v%d", key, rig_roll(dice, 0, 2));
    for (int left = rig_roll(dice, 0, 19) ? rig_roll(dice, 0, 2) : 10; left > 0; left--)
        *LIST_PUSH(&arena, &requirements) = some_requirement();
    const char *spec =
        TEXT(REPELS("{matchExpressions: [%s]}"), strings_join(&arena, &requirements, ", "));
    PUT_POD(cache, .name = name, .labels = strings_join(&arena, &labels, ", "),
            .spec = rig_roll(dice, 0, 2) ? NULL : spec, .node = rig_roll(dice, 0, 2) ? "n1" : NULL,
            .phase = rig_roll(dice, 0, 7) ? NULL : "Succeeded");
}

static bool repels(const struct pod *pod, const struct pod *other)
{
    const struct pod_terms *terms = &pod->constraints->anti_affinity;
    return terms->count && term_selects(terms->items, other);
}

static int check_selected_by(const struct pod *pod)
{
    int found = 0;
    memset(visits, 0, sizeof visits);
    cluster_pods_selected(cache_cluster(cache), &pod->constraints->anti_affinity.items->pods,
                          note_visit, NULL);
    STORE_EACH (entry, cache_store(cache), &pod_kind) {
        const struct pod *other = (const struct pod *)store_object(entry);
        bool selected = !other->finished && repels(pod, other);
        assert_in_range(visits[number_of(other)], selected, !other->finished);
        found += selected;
    }
    return found;
}

static int check_repelling(const struct pod *pod)
{
    int found = 0;
    memset(visits, 0, sizeof visits);
    cluster_pods_repelling(cache_cluster(cache), pod, note_visit, NULL);
    STORE_EACH (entry, cache_store(cache), &pod_kind) {
        const struct pod *other = (const struct pod *)store_object(entry);
        if (!other->node_name || other->finished)
            assert_int_equal(visits[number_of(other)], 0);
        else if (repels(other, pod))
            assert_true(visits[number_of(other)]);
        found += visits[number_of(other)];
    }
    return found;
}

static void it_misses_no_pod_as_pods_come_change_and_go(void **state)
{
    int selected = 0;
    int repelling = 0;
    for (int round = 0; round < 1500; round++) {
        const char *name = TEXT("%c", 'a' + rig_roll(dice, 0, PODS - 1));
        if (store_get(cache_store(cache), &pod_kind, "ns", name) && !rig_roll(dice, 0, 2))
            drop_object(cache, &pod_kind, name);
        else
            put_some_pod(name);
        STORE_EACH (entry, cache_store(cache), &pod_kind) {
            const struct pod *pod = (const struct pod *)store_object(entry);
            selected += pod->constraints->anti_affinity.count ? check_selected_by(pod) : 0;
            repelling += check_repelling(pod);
        }
    }
    assert_true(selected > 1000 && repelling > 1000);
}

static void it_visits_only_the_pods_of_the_rarest_label(void **state)
{
    for (int i = 0; i < PODS; i++)
        PUT_POD(cache, .name = TEXT("%c", 'a' + i), .node = "n1",
                .labels = TEXT("app: train, job: j%d, role: worker", i / 2),
                .spec = TEXT(REPELS("{matchLabels: {app: train, job: j%d, role: worker}}"), i / 2));
    assert_int_equal(check_selected_by(pod_named(cache, "c")), 2);
    for (int i = 0; i < PODS; i++)
        assert_int_equal(visits[i], i / 2 == 1);

    PUT_POD(cache, .name = "a", .labels = "app: web");
    assert_int_equal(check_repelling(pod_named(cache, "a")), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_misses_no_pod_as_pods_come_change_and_go),
        TEST(it_visits_only_the_pods_of_the_rarest_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
