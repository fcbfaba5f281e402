/*
 * Plans under spread constraints, against a reference that tries every way in which the scheduler
 * could bind the pods one by one. The reference knows the fleet from the generator alone.
 */
#include "planner/placement/place.h"
#include "planner/spread/bind_order.h"
#include "planner/step/step.h"
#include "tests/support/cache.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#define TEXT(...) arena_printf(&arena, __VA_ARGS__)
#define SPREAD(key, more)                                                                          \
    "{topologyKey: " key ", whenUnsatisfiable: DoNotSchedule, "                                    \
    "labelSelector: {matchLabels: {app: a}}, " more "}"

enum {
    NODES = 7,
    STATES = 2187 /* 0, 1 or 2 members on each node */
};

enum key {
    ZONE,
    BLOCK,
    RACK,
    HOST,
    FEED, /* crosses the topology */
    KEYS
};

static const char *const key_names[] = {"zone", "block", "rack", "host", "feed"};

static struct planner_cache *cache;
static struct arena arena;
static unsigned seed;

static struct trial {
    int values[KEYS][NODES];
    int slots[NODES];
    int others[NODES]; /* pods that the constraints count too */
    struct {
        enum key key;
        int skew, min_domains;
    } rules[2];
    int rule_count;
    int size;
    bool seen[STATES];
} trial;

static int roll(int least, int most)
{
    return least + rand_r(&seed) % (most - least + 1);
}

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

static void make_trial(void)
{
    trial = (struct trial){.rule_count = roll(1, 2), .size = roll(2, 7)};
    for (int i = 0; i < NODES; i++) {
        int parts_at = roll(0, 9);
        const char *labels = "";
        for (int key = 0; key < KEYS; key++) {
            int *value = &trial.values[key][i];
            *value = key == FEED                                            ? roll(0, 2)
                     : !i || key == HOST || parts_at <= key * key + key / 2 ? i
                                                                            : value[-1];
            labels = TEXT("%s%s: v%d, ", labels, key_names[key], *value);
        }
        trial.slots[i] = roll(0, 1) ? 2 : roll(0, 2);
        put_node(cache, TEXT("n%d", i), trial.slots[i], labels);
        trial.others[i] = !roll(0, 5);
        if (trial.others[i])
            PUT_POD(cache, .name = TEXT("other%d", i), .node = TEXT("n%d", i), .labels = "app: a");
    }
    const char *list = "";
    for (int i = 0; i < trial.rule_count; i++) {
        trial.rules[i].key = roll(0, KEYS - 1);
        trial.rules[i].skew = roll(0, 1) ? 1 : roll(2, 4);
        trial.rules[i].min_domains = roll(0, 5) ? 1 : 3;
        list = TEXT("%s" SPREAD("%s", "maxSkew: %d, minDomains: %d") ", ", list,
                    key_names[trial.rules[i].key], trial.rules[i].skew, trial.rules[i].min_domains);
    }
    PUT_GANG(cache, trial.size, .name = "g", .gpus = 1, .labels = "app: a",
             .spec = TEXT("topologySpreadConstraints: [%s]", list));
}

static bool scheduler_allows(const int *members, int node)
{
    for (int i = 0; i < trial.rule_count; i++) {
        const int *values = trial.values[trial.rules[i].key];
        int pods[NODES] = {0};
        unsigned domains = 0;
        for (int at = 0; at < NODES; at++) {
            pods[values[at]] += members[at] + trial.others[at];
            domains |= 1U << values[at];
        }
        int fewest = __builtin_popcount(domains) < trial.rules[i].min_domains ? 0 : INT_MAX;
        for (int at = 0; at < NODES; at++)
            fewest = MIN(fewest, pods[values[at]]);
        if (pods[values[node]] + 1 - fewest > trial.rules[i].skew)
            return false;
    }
    return members[node] < trial.slots[node];
}

static int span_of(const int *members)
{
    int span = 0;
    for (int key = BLOCK; key <= HOST; key++) {
        unsigned used = 0;
        for (int i = 0; i < NODES; i++)
            used |= (unsigned)(members[i] > 0) << trial.values[key][i];
        span = span * 10 + __builtin_popcount(used);
    }
    return span;
}

static int least_reachable(int *members, int left, int state)
{
    if (trial.seen[state])
        return INT_MAX;
    trial.seen[state] = true;
    int least = left ? INT_MAX : span_of(members);
    for (int node = 0, digit = 1; left && node < NODES; node++, digit *= 3) {
        if (!scheduler_allows(members, node))
            continue;
        members[node]++;
        int span = least_reachable(members, left - 1, state + digit);
        least = MIN(least, span);
        members[node]--;
    }
    return least;
}

/* Releases wave after wave, and binds a random one of the released members at a time. */
static void bind_in_waves(const struct gang *gang, const struct placement *placement, int *members)
{
    int positions[NODES];
    int unbound[NODES];
    for (int i = 0; i < trial.size; i++) {
        positions[i] = placement->nodes[i]->position;
        unbound[i] = i;
    }
    struct spread *spread = spread_new(
        &arena, snapshot_new(cache, reservations_new(&arena, 0), &arena), gang, LOAD_BOUND);
    for (int left = trial.size, released = 0; left; left--, released--) {
        for (int i = 0; i < released; i++)
            spread_count(spread, unbound[i], positions[unbound[i]], 1);
        assert_true(bind_order_find(
            &(struct bind_order){spread, gang, positions, unbound + released, left - released}));
        for (int i = 0; i < released; i++)
            spread_count(spread, unbound[i], positions[unbound[i]], -1);
        released =
            bind_order_wave(&(struct bind_order){spread, gang, positions, unbound, left}, released);
        assert_true(released > 0);

        int at = roll(0, released - 1);
        int node = placement->nodes[unbound[at]]->name[1] - '0';
        assert_true(scheduler_allows(members, node));
        members[node]++;
        spread_count(spread, unbound[at], positions[unbound[at]], 1);
        memmove(unbound + at, unbound + at + 1, (size_t)(left - at - 1) * sizeof(int));
    }
}

static struct placement place(const struct gang *gang)
{
    return place_gang(snapshot_new(cache, reservations_new(&arena, 0), &arena),
                      &(struct place_request){.gang = gang, .mode = PLACE_START});
}

static void a_plan_is_the_least_span_that_the_scheduler_could_reach(void **state)
{
    int fitting = 0;
    for (unsigned number = 1; number <= 1000; number++) {
        seed = number;
        tear_down(state);
        set_up(state);
        make_trial();
        int members[NODES] = {0};
        int least = least_reachable(members, trial.size, 0);
        const struct gang *gang = gang_named(cache, &arena, "g");
        struct placement placement = place(gang);
        if ((placement.nodes != NULL) != (least != INT_MAX))
            fail_msg("trial %u: the reference has %d", number, least);
        if (!placement.nodes)
            continue;
        fitting++;
        bind_in_waves(gang, &placement, members);
        bool nests = trial.rules[0].key != FEED && trial.rules[1].key != FEED;
        if (nests && span_of(members) != least)
            fail_msg("trial %u: a span of %d, not %d", number, span_of(members), least);
    }
    assert_in_range(fitting, 300, 900);
}

static const char *nodes_of(const char *name)
{
    const struct gang *gang = gang_named(cache, &arena, name);
    struct placement placement = place(gang);
    const char *names = "";
    for (size_t i = 0; placement.nodes && i < gang->member_count; i++)
        names = TEXT("%s%s%s", names, i ? " " : "", placement.nodes[i]->name);
    return names;
}

static const char *spread_over_racks(const char *labels, const char *more, const char *spec)
{
    PUT_GANG(cache, 2, .name = "g", .gpus = 8, .labels = TEXT("app: a, %s", labels),
             .spec = TEXT("topologySpreadConstraints: [" SPREAD("rack", "maxSkew: 1, %s") "], %s",
                          more, spec));
    return nodes_of("g");
}

static void the_policies_say_which_nodes_count(void **state)
{
    put_fleet(cache, 1, 1, 2, 8);
    put_yaml(cache, "{apiVersion: v1, kind: Node, metadata: {name: t, labels: {rack: r2}}, "
                    "spec: {taints: [{key: k, effect: NoSchedule}]}}");
    const char *both = "b1-r1-n1 b1-r1-n2";
    assert_string_equal(spread_over_racks("", "", ""), "");
    assert_string_equal(spread_over_racks("", "nodeTaintsPolicy: Honor", ""), both);
    assert_string_equal(spread_over_racks("", "", "nodeSelector: {block: b1}"), both);
    assert_string_equal(
        spread_over_racks("", "nodeAffinityPolicy: Ignore", "nodeSelector: {block: b1}"), "");
}

static void only_living_pods_that_match_are_counted(void **state)
{
    put_fleet(cache, 1, 2, 2, 8);
    for (int i = 0; i < 2; i++)
        PUT_POD(cache, .name = TEXT("old%d", i), .node = "b1-r1-n1", .labels = "app: a, run: old");
    assert_string_equal(spread_over_racks("run: new", "", ""), "b1-r2-n1 b1-r2-n2");
    assert_string_equal(spread_over_racks("run: new", "matchLabelKeys: [run]", ""),
                        "b1-r1-n1 b1-r2-n1");
    for (int i = 0; i < 2; i++)
        PUT_POD(cache, .name = TEXT("old%d", i), .node = "b1-r1-n1", .labels = "app: a",
                .terminating = true);
    assert_string_equal(spread_over_racks("", "", ""), "b1-r1-n1 b1-r2-n1");
}

static void members_that_count_different_pods_may_share_racks(void **state)
{
    put_fleet(cache, 1, 4, 2, 8);
    for (int i = 0; i < 4; i++)
        PUT_POD(cache, .name = TEXT("g-%d", i), .gpus = 8,
                .labels = TEXT("topogate.io/gang: g, topogate.io/gang-size: '4', app: a, pair: p%d",
                               i / 2),
                .spec = "topologySpreadConstraints: [" SPREAD(
                    "rack", "maxSkew: 1, matchLabelKeys: [pair]") "]");
    assert_string_equal(nodes_of("g"), "b1-r1-n1 b1-r2-n1 b1-r1-n2 b1-r2-n2");
}

/* Both blocks have racks named r1 and r2, so the constraint's domains cross them. */
static void a_spread_over_domains_that_cross_blocks_stays_in_one(void **state)
{
    put_fleet(cache, 2, 2, 2, 8);
    for (const char *const *node = WORDS("b1-r1-n2", "b2-r1-n1", "b2-r1-n2", "b2-r2-n2"); *node;
         node++)
        PUT_POD(cache, .name = *node, .gpus = 8, .node = *node);
    assert_string_equal(spread_over_racks("", "", ""), "b1-r1-n1 b1-r2-n1");
}

static void segments_stay_whole_under_spread(void **state)
{
    put_fleet(cache, 1, 3, 4, 8);
    PUT_GANG(cache, 4, .name = "g", .gpus = 8,
             .labels = "app: a, topogate.io/segment-size: '2', topogate.io/segment-level: rack",
             .spec = "topologySpreadConstraints: [" SPREAD("rack", "maxSkew: 3") "]");
    assert_string_equal(nodes_of("g"), "b1-r1-n1 b1-r1-n2 b1-r2-n1 b1-r2-n2");
}

static void pods_that_come_one_by_one_get_their_nodes_in_turn(void **state)
{
    put_fleet(cache, 1, 2, 2, 8);
    put_yaml(cache,
             "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: ns, uid: u}, "
             "spec: {replicas: 4}}");
    PUT_POD(cache, .name = "s-0", .gpus = 8,
            .labels = "app: a, apps.kubernetes.io/pod-index: '0', topogate.io/patience: 0s",
            .metadata = "ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: s, uid: "
                        "u, controller: true}]",
            .spec = "topologySpreadConstraints: [" SPREAD("rack", "maxSkew: 1") "]");
    assert_string_equal(nodes_of("s"), "b1-r1-n1 b1-r2-n1 b1-r1-n2 b1-r2-n2");
}

static void a_preference_breaks_a_tie_and_never_widens_the_span(void **state)
{
    put_fleet(cache, 1, 3, 2, 8);
    const char *spec =
        "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: ["
        "{weight: 10, preference: {matchExpressions: [{key: rack, operator: In, values: [r2]}]}},"
        "{weight: 60, preference: {matchExpressions: [{key: rack, operator: In, values: "
        "[r3]}]}}]}}";
    PUT_GANG(cache, 2, .name = "g", .gpus = 8, .spec = spec);
    assert_string_equal(nodes_of("g"), "b1-r3-n1 b1-r3-n2");
    PUT_POD(cache, .name = "busy", .node = "b1-r3-n1", .gpus = 8);
    assert_string_equal(nodes_of("g"), "b1-r2-n1 b1-r2-n2");
}

static void a_member_goes_where_a_linked_pair_is_left(void **state)
{
    const int held[2][2] = {{3, 3}, {4, 2}};
    for (int i = 0; i < 4; i++) {
        put_node(cache, TEXT("n%d", i / 2), 8, "topogate.io/nvlink-group-size: '4'");
        PUT_POD(cache, .name = TEXT("p%d", i), .node = TEXT("n%d", i / 2),
                .gpus = held[i / 2][i % 2]);
    }
    PUT_GANG(cache, 1, .name = "g", .gpus = 2);
    assert_string_equal(nodes_of("g"), "n1");
    PUT_POD(cache, .name = "p4", .node = "n1", .gpus = 2);
    assert_string_equal(nodes_of("g"), "n0");
}

static void members_whose_sizes_do_not_divide_find_the_fit_that_exists(void **state)
{
    put_fleet(cache, 1, 1, 2, 7);
    for (int i = 0; i < 6; i++)
        PUT_POD(cache, .name = TEXT("g-%d", i), .gpus = i < 2 ? 3 : 2,
                .labels = TEXT(
                    "topogate.io/gang: g, topogate.io/gang-size: '6', topogate.io/rank: '%d'", i));
    assert_string_equal(nodes_of("g"), "b1-r1-n1 b1-r1-n2 b1-r1-n1 b1-r1-n1 b1-r1-n2 b1-r1-n2");
}

static void gangs_that_are_spread_together_start_one_after_the_other(void **state)
{
    put_fleet(cache, 1, 2, 4, 8);
    struct gang *gangs[3];
    for (int i = 0; i < 3; i++)
        PUT_GANG(cache, 2, .name = TEXT("g%d", i), .gpus = 4, .labels = i < 2 ? "app: a" : "app: b",
                 .spec =
                     i < 2 ? "topologySpreadConstraints: [" SPREAD("rack", "maxSkew: 1") "]" : "");
    for (int i = 0; i < 3; i++)
        gangs[i] = gang_named(cache, &arena, TEXT("g%d", i));
    struct queue_result result =
        step_preview(cache, &arena, &(struct step_preview){.gangs = {gangs, 3}})->queue;
    assert_true(result.decisions[0].placed && result.decisions[2].placed);
    assert_non_null(strstr(result.decisions[1].reason, "waits for another gang to be bound"));
}

static void gangs_that_repel_each_other_are_not_planned_onto_one_node(void **state)
{
    put_fleet(cache, 1, 1, 2, 8);
    PUT_GANG(cache, 1, .name = "first", .gpus = 4, .labels = "app: a");
    PUT_GANG(cache, 1, .name = "second", .gpus = 4,
             .spec = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                     "[{topologyKey: rack, labelSelector: {matchLabels: {app: a}}}]}}");
    struct gang *first = gang_named(cache, &arena, "first");
    struct gang *second = gang_named(cache, &arena, "second");
    const struct step *step =
        step_preview(cache, &arena, &(struct step_preview){.gangs = {&first, 1}});
    assert_true(step->queue.decisions->placed);
    struct gang *both[] = {gang_named(cache, &arena, "first"), second};
    step = step_preview(cache, &arena, &(struct step_preview){&step->actions.ledger, {both, 2}});
    assert_int_equal(step->queue.count, 1);
    assert_int_equal(step->queue.decisions->cause, WAIT_OTHER_GANG);
}

static void members_that_attract_each_other_may_join_such_pods_in_two_racks(void **state)
{
    put_fleet(cache, 1, 3, 1, 8);
    PUT_GANG(cache, 2, .name = "g", .gpus = 8, .labels = "app: a",
             .spec = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
                     "[{topologyKey: rack, labelSelector: {matchLabels: {app: a}}}]}}");
    PUT_POD(cache, .name = "one", .node = "b1-r2-n1", .labels = "app: a");
    assert_string_equal(nodes_of("g"), "");
    PUT_POD(cache, .name = "two", .node = "b1-r3-n1", .labels = "app: a");
    assert_string_equal(nodes_of("g"), "b1-r2-n1 b1-r3-n1");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_plan_is_the_least_span_that_the_scheduler_could_reach),
        TEST(the_policies_say_which_nodes_count),
        TEST(only_living_pods_that_match_are_counted),
        TEST(members_that_count_different_pods_may_share_racks),
        TEST(a_spread_over_domains_that_cross_blocks_stays_in_one),
        TEST(segments_stay_whole_under_spread),
        TEST(pods_that_come_one_by_one_get_their_nodes_in_turn),
        TEST(a_preference_breaks_a_tie_and_never_widens_the_span),
        TEST(a_member_goes_where_a_linked_pair_is_left),
        TEST(members_whose_sizes_do_not_divide_find_the_fit_that_exists),
        TEST(gangs_that_are_spread_together_start_one_after_the_other),
        TEST(gangs_that_repel_each_other_are_not_planned_onto_one_node),
        TEST(members_that_attract_each_other_may_join_such_pods_in_two_racks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
