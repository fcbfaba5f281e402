/* What gangs that ask for the same share, and what a running gang costs to look at. */
#include "planner/queue/equivalence.h"
#include "tests/support/cache.h"

static struct planner_cache *cache;
static struct arena arena;

static int open_fleet(void **state)
{
    cache = test_cache("");
    put_fleet(cache, 1, 2, 4, 8);
    return 0;
}

static int close_fleet(void **state)
{
    arena_free(&arena);
    cache_free(cache);
    return 0;
}

static struct snapshot *fresh_snapshot(void)
{
    return snapshot_new(cache, reservations_new(&arena, 0), &arena);
}

static void alike_gangs_that_run_cost_one_search_for_their_ideal(void **state)
{
    PUT_GANG(cache, 4, .name = "a", .gpus = 2, .node = "b1-r1-n1");
    PUT_GANG(cache, 4, .name = "b", .gpus = 2, .node = "b1-r2-n1");
    PUT_GANG(cache, 8, .name = "c", .gpus = 2, .node = "b1-r2-n2");
    struct snapshot *snapshot = fresh_snapshot();
    size_t nodes = cache_policy(cache)->level_count;
    assert_int_equal(ideal_span(snapshot, gang_named(cache, &arena, "a")).at[nodes], 1);
    int64_t one_search = snapshot->nodes_searched;
    assert_true(one_search > 0);
    assert_int_equal(ideal_span(snapshot, gang_named(cache, &arena, "b")).at[nodes], 1);
    assert_int_equal(snapshot->nodes_searched, one_search);
    assert_int_equal(ideal_span(snapshot, gang_named(cache, &arena, "c")).at[nodes], 2);
}

static void gangs_with_replicas_of_other_sizes_share_no_fit(void **state)
{
    struct equivalence_classes classes = {0};
    struct equivalence_class *found[3];
    for (int i = 0; i < 3; i++)
        PUT_GANG(cache, 6, .name = WORDS("a", "b", "c")[i], .gpus = 8);
    classes.snapshot = fresh_snapshot();
    for (int i = 0; i < 3; i++) {
        struct gang *gang = gang_named(cache, &arena, WORDS("a", "b", "c")[i]);
        gang->roles = ARENA_NEW(&arena, struct gang_role, gang->role_count = 1);
        *gang->roles = (struct gang_role){.ranks = 6, .hosts = i < 2 ? 2 : 3};
        found[i] = equivalence_class_of(&classes, gang);
    }
    assert_ptr_equal(found[0], found[1]);
    assert_ptr_not_equal(found[0], found[2]);
}

static struct equivalence_class *class_of(struct equivalence_classes *classes, const char *name)
{
    return equivalence_class_of(classes, gang_named(cache, &arena, name));
}

static void gangs_that_each_attract_themselves_share_a_fit_until_a_pod_draws_one(void **state)
{
    for (const char *const *name = WORDS("a", "b", "c", "d", "e"); *name; name++)
        PUT_GANG(
            cache, 2, .name = *name, .gpus = 8, .labels = arena_printf(&arena, "job: %s", *name),
            .spec = arena_printf(&arena,
                                 "affinity: {podAffinity: {"
                                 "requiredDuringSchedulingIgnoredDuringExecution: [{"
                                 "topologyKey: %s, labelSelector: {matchLabels: {job: %s}}}]}}",
                                 text_equal(*name, "c") ? "block" : "rack", *name));
    PUT_POD(cache, .name = "draws-d", .labels = "job: d", .node = "b1-r1-n1");
    PUT_POD(cache, .name = "draws-e", .labels = "job: e", .node = "b1-r1-n1");
    struct equivalence_classes classes = {.snapshot = fresh_snapshot()};
    assert_ptr_equal(class_of(&classes, "a"), class_of(&classes, "b"));
    assert_ptr_not_equal(class_of(&classes, "a"), class_of(&classes, "c"));
    assert_ptr_not_equal(class_of(&classes, "a"), class_of(&classes, "d"));
    /* The same rack, but one of the two pods could be a victim. */
    assert_ptr_not_equal(class_of(&classes, "d"), class_of(&classes, "e"));
}

static void put_spreading(const char *name, const char *counted, int skew)
{
    PUT_GANG(cache, 2, .name = name, .gpus = 4, .labels = arena_printf(&arena, "job: %s", name),
             .spec = arena_printf(&arena,
                                  "topologySpreadConstraints: [{maxSkew: %d, topologyKey: rack, "
                                  "whenUnsatisfiable: DoNotSchedule, "
                                  "labelSelector: {matchLabels: {job: %s}}}]",
                                  skew, counted));
}

static void gangs_that_each_spread_themselves_share_a_fit_until_one_counts_a_pod(void **state)
{
    for (const char *const *name = WORDS("a", "b", "counts-one", "counts-another"); *name; name++)
        put_spreading(*name, *name, 1);
    put_spreading("looser", "looser", 2);
    put_spreading("counts-a", "a", 1);
    PUT_POD(cache, .name = "one", .labels = "job: counts-one", .node = "b1-r1-n1");
    PUT_POD(cache, .name = "another", .labels = "job: counts-another", .node = "b1-r2-n1");
    struct equivalence_classes classes = {.snapshot = fresh_snapshot()};
    assert_ptr_equal(class_of(&classes, "a"), class_of(&classes, "b"));
    for (const char *const *name = WORDS("looser", "counts-a", "counts-one"); *name; name++)
        assert_ptr_not_equal(class_of(&classes, "a"), class_of(&classes, *name));
    assert_ptr_not_equal(class_of(&classes, "counts-one"), class_of(&classes, "counts-another"));
}

/* A new leader's first step builds every gang that runs. */
static void a_built_gang_keeps_little_but_its_members(void **state)
{
    PUT_GANG(cache, 200, .name = "a", .gpus = 1, .node = "b1-r1-n1");
    assert_int_equal(cache_gangs(cache, &arena, GANGS_UNSETTLED).count, 1);
    assert_in_range(arena.used, 1, 200 * (sizeof(struct member) + 48));
}

#define ON_FLEET(test) cmocka_unit_test_setup_teardown(test, open_fleet, close_fleet)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FLEET(alike_gangs_that_run_cost_one_search_for_their_ideal),
        ON_FLEET(gangs_with_replicas_of_other_sizes_share_no_fit),
        ON_FLEET(gangs_that_each_attract_themselves_share_a_fit_until_a_pod_draws_one),
        ON_FLEET(gangs_that_each_spread_themselves_share_a_fit_until_one_counts_a_pod),
        ON_FLEET(a_built_gang_keeps_little_but_its_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
