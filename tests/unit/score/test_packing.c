/* The scores of /prioritize. */
#include "score/packing.h"
#include "tests/support/rig.h"

enum {
    MOST_NODES = 32
};

static struct rig rig;
static int scores[MOST_NODES];

static int close_rig(void **state)
{
    rig_close(&rig);
    return 0;
}

static size_t find_nodes(const char *const *names, struct node_info **nodes)
{
    size_t count = 0;
    for (; names[count]; count++)
        nodes[count] = cluster_node(cache_cluster(rig.cache), names[count]);
    return count;
}

static const struct resources *demand_of(int gpus)
{
    return &rig_gang(&rig, "any", 1, gpus)->members->demand;
}

static size_t pack(int gpus, const char *const *names)
{
    struct node_info *nodes[MOST_NODES];
    size_t count = find_nodes(names, nodes);
    score_packing(cache_topology(rig.cache),
                  &ledger_reservations(&rig.arena, &rig.ledger, rig.cache, rig.now)->overlay,
                  demand_of(gpus), nodes, count, scores);
    return count;
}

static void assert_falling(size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_in_range(scores[i], 0, i ? scores[i - 1] - 1 : BEST_SCORE);
}

static void a_member_prefers_its_nvlink_domain_then_rack_then_block(void **state)
{
    rig_open(&rig, "{}", "2x2x2x2x8");
    RIG_BIND(&rig, .node = "b2-r2-n2-n1", .gpus = 8);
    struct node_info *sibling = rig_node_named(&rig, "b2-r2-n2-n1");
    struct node_info *nodes[MOST_NODES];
    size_t count =
        find_nodes(WORDS("b2-r2-n2-n2", "b2-r2-n1-n1", "b2-r1-n1-n1", "b1-r2-n2-n2"), nodes);
    score_closeness(cache_topology(rig.cache), &sibling, 1, demand_of(8), 2, nodes, count, scores);
    assert_falling(count);
    assert_int_equal(scores[0], BEST_SCORE);
}

/* Each member takes the last of the best nodes, as a scheduler might. */
static void scores_alone_give_a_gang_its_least_span(void **state)
{
    rig_open(&rig, "{}", "2x2x4x8");
    for (const char *const *name = WORDS("b1-r1-n1", "b2-r1-n1", "b2-r2-n1"); *name; name++)
        RIG_BIND(&rig, .node = *name, .gpus = 8);
    const struct topology *topology = cache_topology(rig.cache);
    struct node_info *members[4];
    for (size_t rank = 0; rank < COUNT(members); rank++) {
        struct node_info *nodes[MOST_NODES];
        size_t count = 0;
        for (int i = 0; i < topology->leaf_count; i++)
            if (node_slots(topology->leaves[i].node, demand_of(8), LOAD_BOUND))
                nodes[count++] = topology->leaves[i].node;
        score_closeness(topology, members, rank, demand_of(8), COUNT(members), nodes, count,
                        scores);
        size_t best = 0;
        for (size_t i = 0; i < count; i++)
            best = scores[i] >= scores[best] ? i : best;
        members[rank] = nodes[best];
        assert_true(text_starts_with(nodes[best]->name, "b1-r2-"));
        RIG_BIND(&rig, .node = nodes[best]->name, .gpus = 8);
    }
}

static void other_pods_go_to_nodes_and_racks_in_use(void **state)
{
    rig_open(&rig, "{}", "2x2x4x8");
    RIG_BIND(&rig, .node = "b1-r1-n1", .gpus = 7);
    RIG_BIND(&rig, .node = "b1-r1-n2", .gpus = 1);
    assert_falling(
        pack(1, WORDS("b1-r1-n1", "b1-r1-n2", "b1-r1-n3", "b1-r2-n1", "b2-r1-n1", "unknown")));
}

static void a_tie_between_idle_nodes_has_one_winner_in_any_order(void **state)
{
    rig_open(&rig, "{}", "1x2x2x8");
    pack(1, WORDS("b1-r1-n2", "b1-r1-n1", "b1-r2-n1"));
    assert_int_equal(scores[0], scores[1]);
    assert_true(scores[2] > scores[1]);
    assert_falling(pack(1, WORDS("b1-r2-n1", "b1-r1-n2")));
}

static void an_nvlink_group_that_holds_the_request_comes_first(void **state)
{
    rig_open(&rig, "{}", NULL);
    rig_node(&rig, "whole", 8, "rack: r1, topogate.io/nvlink-group-size: '8'");
    rig_node(&rig, "pairs", 8, "rack: r2, topogate.io/nvlink-group-size: '2'");
    rig_node(&rig, "sick", 8, "rack: r2, topogate.io/health: degraded");
    RIG_BIND(&rig, .node = "pairs", .gpus = 2);
    assert_falling(pack(4, WORDS("whole", "pairs", "sick")));
    assert_falling(pack(2, WORDS("pairs", "whole", "sick")));
}

static void pods_of_three_and_three_leave_no_linked_pair(void **state)
{
    rig_open(&rig, "{}", NULL);
    rig_node(&rig, "odd", 8, "rack: r1, topogate.io/nvlink-group-size: '4'");
    rig_node(&rig, "even", 8, "rack: r1, topogate.io/nvlink-group-size: '4'");
    RIG_BIND(&rig, .name = "a", .node = "odd", .gpus = 3);
    RIG_BIND(&rig, .name = "b", .node = "odd", .gpus = 3);
    RIG_BIND(&rig, .name = "c", .node = "even", .gpus = 4);
    RIG_BIND(&rig, .name = "d", .node = "even", .gpus = 2);
    assert_falling(pack(2, WORDS("even", "odd")));
    pack(1, WORDS("even", "odd"));
    assert_int_equal(scores[0], scores[1]);
}

static void every_node_is_found_by_its_name_and_no_other(void **state)
{
    rig_open(&rig, "{}", "4x8x8x8");
    const struct topology *topology = cache_topology(rig.cache);
    struct arena arena = {0};
    for (int i = 0; i < topology->leaf_count; i++) {
        struct node_info *node = topology->leaves[i].node;
        const char *names[] = {node->name, arena_printf(&arena, "%sx", node->name), "b1", ""};
        struct node_info **found =
            topology_nodes_named(topology, &arena, &(struct strings){names, 4});
        assert_memory_equal(found, ((struct node_info *[]){node, NULL, NULL, NULL}), sizeof names);
    }
    arena_free(&arena);
}

#define TEST(name) cmocka_unit_test_teardown(name, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_member_prefers_its_nvlink_domain_then_rack_then_block),
        TEST(scores_alone_give_a_gang_its_least_span),
        TEST(other_pods_go_to_nodes_and_racks_in_use),
        TEST(a_tie_between_idle_nodes_has_one_winner_in_any_order),
        TEST(an_nvlink_group_that_holds_the_request_comes_first),
        TEST(pods_of_three_and_three_leave_no_linked_pair),
        TEST(every_node_is_found_by_its_name_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
