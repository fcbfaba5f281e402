/* Order, patience, claims, and members that come to a gang which runs. */
#include "tests/support/rig.h"

enum {
    RACK = 1
};

static struct rig rig;

static int close_rig(void **state)
{
    rig_close(&rig);
    return 0;
}

static void fill(const char *const *nodes)
{
    for (; *nodes; nodes++)
        RIG_BIND(&rig, .node = *nodes, .gpus = 8);
}

static struct gang *in_one_rack(const char *name, int size)
{
    struct gang *gang = rig_gang(&rig, name, size, 8);
    gang->required_level = RACK;
    return gang;
}

static void gangs_go_by_priority_then_age(void **state)
{
    rig_open(&rig, "{}", "1x1x2x8");
    struct gang *oldest = rig_gang(&rig, "z", 1, 8);
    rig.now++;
    struct gang *younger = rig_gang(&rig, "a", 1, 8);
    rig.now++;
    struct gang *urgent = rig_gang(&rig, "m", 1, 8);
    urgent->priority = 1;
    struct queue_result pass = RIG_PASS(&rig, younger, oldest, urgent);
    assert_ptr_equal(pass.decisions[0].gang, urgent);
    assert_string_equal(rig_nodes(&rig, urgent), "b1-r1-n1");
    assert_string_equal(rig_nodes(&rig, oldest), "b1-r1-n2");
    assert_false(pass.decisions[2].placed);
    assert_int_equal(pass.decisions[2].position, 3);
}

static void a_gang_that_fits_passes_one_that_does_not(void **state)
{
    rig_open(&rig, "{}", "1x1x2x8");
    fill(WORDS("b1-r1-n1"));
    struct gang *large = rig_gang(&rig, "large", 2, 8);
    rig.now++;
    struct queue_result pass = RIG_PASS(&rig, large, rig_gang(&rig, "small", 1, 8));
    assert_string_equal(rig_nodes(&rig, large), "");
    assert_true(pass.decisions[1].placed);
}

static void held_gangs_take_nothing(void **state)
{
    rig_open(&rig, "{claimAfter: 0s}", "1x1x1x8");
    struct gang *short_one = rig_gang(&rig, "a", 1, 8);
    struct gang *gated = rig_gang(&rig, "b", 1, 8);
    short_one->not_ready_reason = "1 of 2 members exist";
    gated->foreign_gate = true;
    struct queue_result pass = RIG_PASS(&rig, short_one, gated, rig_gang(&rig, "c", 1, 8));
    assert_string_equal(pass.decisions[0].reason, "1 of 2 members exist");
    assert_false(pass.decisions[1].placed);
    assert_true(pass.decisions[2].placed);
}

static void refused_nodes_are_left_out(void **state)
{
    rig_open(&rig, "{}", "1x1x2x8");
    struct gang *refused = rig_gang(&rig, "a", 2, 8);
    refused->refused = (struct strings){(const char *[]){"b1-r1-n1"}, 1};
    struct queue_result pass = RIG_PASS(&rig, refused, rig_gang(&rig, "b", 2, 8));
    assert_string_equal(
        pass.decisions[0].reason,
        "needs 2 nodes; the cluster has 1 free; the scheduler has refused it 1 node");
    assert_true(pass.decisions[1].placed);
}

/* With a pass at each time that the last has asked for. */
static struct decision *wait_until_placed(struct gang *gang)
{
    struct decision *decision = RIG_PASS(&rig, gang).decisions;
    while (!decision->placed && rig.revisit != NEVER) {
        rig.now = rig.revisit;
        decision = RIG_PASS(&rig, gang).decisions;
    }
    assert_true(decision->placed);
    return decision;
}

static void patience_ends_with_the_best_there_is(void **state)
{
    rig_open(&rig, "{patience: 10m}", "1x2x2x8");
    fill(WORDS("b1-r1-n1", "b1-r2-n1"));
    struct gang *gang = rig_gang(&rig, "a", 2, 8);
    assert_int_equal(wait_until_placed(gang)->span.at[RACK], 2);
    assert_int_equal(rig.now - gang->created, 10 * MINUTE);
    assert_string_equal(rig_nodes(&rig, gang), "b1-r1-n2 b1-r2-n2");
}

static void a_patient_gang_takes_its_ideal_at_once(void **state)
{
    rig_open(&rig, "{patience: 10m}", "1x2x2x8");
    fill(WORDS("b1-r1-n1", "b1-r2-n1"));
    struct gang *gang = rig_gang(&rig, "a", 2, 8);
    assert_false(RIG_PASS(&rig, gang).decisions->placed);
    rig_delete(&rig, "b1-r2-n1");
    RIG_PASS(&rig, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b1-r2-n1 b1-r2-n2");
}

/* Each start at the ideal earns half a credit. The gangs are taken off again. */
static void earn_credit(int credits)
{
    for (int i = 0; i < 2 * credits; i++) {
        assert_true(RIG_PASS(&rig, rig_gang(&rig, "tight", 2, 8)).decisions->placed);
        rig_forget_plans(&rig);
    }
}

/* The place in a line of seven, from 0, of the gang that takes the one wide pair; or -1. */
static int who_goes_wide(int64_t patience)
{
    struct gang *line[8] = {0};
    for (int i = 0; i < 7; i++) {
        line[i] = rig_gang(&rig, arena_printf(&rig.arena, "g%d", i), 2, 8);
        line[i]->patience = patience;
    }
    fill(WORDS("b1-r1-n1", "b1-r2-n1"));
    struct queue_result pass = rig_pass(&rig, line);
    rig_delete(&rig, "b1-r1-n1");
    rig_delete(&rig, "b1-r2-n1");
    rig_forget_plans(&rig);
    int at = 6;
    while (at >= 0 && !pass.decisions[at].placed)
        at--;
    return at;
}

static void tight_starts_pay_for_wide_ones_far_back_in_a_line(void **state)
{
    rig_open(&rig, "{patience: 1h, widePercent: 50}", "1x2x2x8");
    assert_int_equal(who_goes_wide(HOUR), -1);
    earn_credit(1);
    assert_int_equal(who_goes_wide(2 * HOUR), -1);
    assert_int_equal(who_goes_wide(HOUR), 5);
    assert_int_equal(who_goes_wide(HOUR), -1);
    earn_credit(30);
    assert_int_equal(who_goes_wide(HOUR), 0);
}

static void patience_is_halved_until_wide_starts_have_run_up_a_debt(void **state)
{
    rig_open(&rig, "{patience: 1h, widePercent: 1}", "1x2x2x8");
    fill(WORDS("b1-r1-n1", "b1-r2-n1"));
    for (int wide = 0; wide <= 13; wide++) {
        struct gang *gang = rig_gang(&rig, "a", 2, 8);
        wait_until_placed(gang);
        assert_int_equal(rig.now - gang->created, wide < 13 ? HOUR / 2 : HOUR);
        rig_forget_plans(&rig);
    }
}

static void small_jobs_are_kept_together_if_the_policy_says_so(void **state)
{
    for (int together = 0; together <= 1; together++) {
        rig_open(&rig, together ? "{keepSmallTogether: true}" : "{}", "2x1x4x8");
        for (const char *const *node = WORDS("b1-r1-n1", "b1-r1-n2", "b1-r1-n3"); *node; node++)
            RIG_BIND(&rig, .node = *node, .gpus = 8, .gang = "large", .gang_size = 3);
        fill(WORDS("b2-r1-n1", "b2-r1-n2"));
        struct gang *gang = rig_gang(&rig, "small", 1, 8);
        RIG_PASS(&rig, gang);
        assert_string_equal(rig_nodes(&rig, gang), together ? "b2-r1-n3" : "b1-r1-n4");
        if (!together)
            rig_close(&rig);
    }
}

static void the_ideal_follows_the_fleet(void **state)
{
    rig_open(&rig, "{patience: 10m}", "1x2x2x8");
    fill(WORDS("b1-r1-n1"));
    struct gang *gang = rig_gang(&rig, "a", 4, 8);
    assert_int_equal(RIG_PASS(&rig, gang).decisions->ideal.at[RACK], 2);
    rig_node(&rig, "more1", 8, "block: b1, rack: r1");
    rig_node(&rig, "more2", 8, "block: b1, rack: r1");
    assert_int_equal(RIG_PASS(&rig, gang).decisions->ideal.at[RACK], 1);
}

static void a_starved_gang_gets_the_closest_domain_as_it_drains(void **state)
{
    rig_open(&rig, "{claimAfter: 1h}", "1x2x3x8");
    fill(WORDS("b1-r1-n1", "b1-r1-n2", "b1-r2-n1"));
    struct gang *starved = in_one_rack("starved", 3);
    struct queue_result pass = RIG_PASS(&rig, starved);
    assert_int_equal(pass.decisions->claimed_count, 0);
    assert_int_equal(rig.revisit, rig.now + HOUR);

    rig.now += HOUR;
    struct gang *elsewhere = rig_gang(&rig, "a", 1, 8);
    struct gang *barred = rig_gang(&rig, "b", 1, 8);
    pass = RIG_PASS(&rig, starved, elsewhere, barred);
    assert_string_equal(rig_claims(&rig, pass.decisions), "b1-r2-n1 b1-r2-n2 b1-r2-n3");
    assert_string_equal(pass.decisions[0].reason,
                        "needs 3 nodes in one rack; the closest, b1/r2, has 2; it has claimed 3 "
                        "nodes, to take as they drain");
    assert_string_equal(rig_nodes(&rig, elsewhere), "b1-r1-n3");
    assert_string_equal(pass.decisions[2].reason, "needs 1 node; the cluster has 0 free; other "
                                                  "free nodes are claimed by a gang ahead of it");

    rig_delete(&rig, "b1-r2-n1");
    assert_true(RIG_PASS(&rig, starved, barred).decisions->placed);
    assert_null(claim_on(rig.reservations, rig_node_named(&rig, "b1-r2-n1")));
}

static void a_higher_priority_passes_a_claim(void **state)
{
    rig_open(&rig, "{claimAfter: 0s}", "1x1x2x8");
    fill(WORDS("b1-r1-n1"));
    struct gang *starved = rig_gang(&rig, "starved", 2, 8);
    assert_int_equal(RIG_PASS(&rig, starved).decisions->claimed_count, 2);
    struct gang *urgent = rig_gang(&rig, "urgent", 1, 8);
    urgent->priority = 1;
    RIG_PASS(&rig, starved, urgent);
    assert_string_equal(rig_nodes(&rig, urgent), "b1-r1-n2");
}

static void a_gang_that_could_never_fit_claims_nothing(void **state)
{
    rig_open(&rig, "{claimAfter: 0s}", "1x2x2x8");
    struct queue_result pass = RIG_PASS(&rig, in_one_rack("a", 3), rig_gang(&rig, "b", 4, 8));
    assert_int_equal(pass.decisions[0].claimed_count, 0);
    assert_non_null(strstr(pass.decisions[0].reason, "could never fit"));
    assert_true(pass.decisions[1].placed);
}

static void claims_are_limited_in_number(void **state)
{
    for (int limit = 0; limit <= 3; limit++) {
        rig_open(&rig,
                 (const char *[]){
                     "{claimAfter: 0s, maxClaims: 0}", "{claimAfter: 0s, maxClaims: 1}",
                     "{claimAfter: 0s, maxClaims: 2}", "{claimAfter: 0s, maxClaims: 3}"}[limit],
                 "1x3x2x8");
        fill(WORDS("b1-r1-n1", "b1-r2-n1", "b1-r3-n1"));
        struct queue_result pass =
            RIG_PASS(&rig, in_one_rack("a", 2), in_one_rack("b", 2), in_one_rack("c", 2));
        for (int i = 0; i < 3; i++)
            assert_int_equal(pass.decisions[i].claimed_count, i < limit ? 2 : 0);
        if (limit < 3)
            rig_close(&rig);
    }
}

static void a_member_returns_to_its_node_ahead_of_newcomers(void **state)
{
    rig_open(&rig, "{}", "1x2x2x8");
    struct gang *newcomer = rig_gang(&rig, "a", 1, 8);
    rig.now++;
    struct gang *gang = rig_gang(&rig, "b", 2, 8);
    rig_fix(&rig, &gang->members[0], "b1-r1-n1");
    gang->members[1].former_node = "b1-r2-n2";
    assert_ptr_equal(RIG_PASS(&rig, newcomer, gang).decisions->gang, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b1-r1-n1 b1-r2-n2");
}

static void a_member_whose_node_is_taken_goes_to_the_closest(void **state)
{
    rig_open(&rig, "{patience: 1h}", "2x3x3x8");
    fill(WORDS("b2-r2-n2"));
    struct gang *gang = rig_gang(&rig, "a", 3, 8);
    rig_fix(&rig, &gang->members[0], "b2-r1-n1");
    rig_fix(&rig, &gang->members[2], "b2-r2-n1");
    gang->members[1].former_node = "b2-r2-n2";
    RIG_PASS(&rig, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b2-r1-n1 b2-r2-n3 b2-r2-n1");
}

static void a_member_stays_inside_the_required_level(void **state)
{
    rig_open(&rig, "{}", "1x2x2x8");
    fill(WORDS("b1-r1-n2"));
    struct gang *gang = in_one_rack("a", 2);
    rig_fix(&rig, &gang->members[0], "b1-r1-n1");
    gang->members[1].former_node = "b1-r2-n1";
    assert_string_equal(RIG_PASS(&rig, gang).decisions->reason,
                        "needs 1 more node in one rack; its own, b1/r1, has 0");
}

static void a_member_stays_with_its_segment(void **state)
{
    rig_open(&rig, "{}", "1x2x3x8");
    fill(WORDS("b1-r2-n2", "b1-r2-n3"));
    struct gang *gang = rig_gang(&rig, "a", 4, 8);
    rig_segment(&rig, gang, 2, RACK);
    rig_fix(&rig, &gang->members[0], "b1-r1-n1");
    rig_fix(&rig, &gang->members[1], "b1-r1-n2");
    rig_fix(&rig, &gang->members[2], "b1-r2-n1");
    assert_string_equal(RIG_PASS(&rig, gang).decisions->reason,
                        "needs 1 more node in one rack; its own, b1/r2, has 0");
    rig_delete(&rig, "b1-r2-n3");
    RIG_PASS(&rig, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b1-r1-n1 b1-r1-n2 b1-r2-n1 b1-r2-n3");
}

static void a_gang_that_restarts_whole_returns_to_its_nodes(void **state)
{
    rig_open(&rig, "{}", "2x2x2x8");
    struct gang *gang = rig_gang(&rig, "a", 2, 8);
    gang->members[0].former_node = "b2-r2-n1";
    gang->members[1].former_node = "b2-r2-n2";
    RIG_PASS(&rig, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b2-r2-n1 b2-r2-n2");
}

static void a_gang_that_grows_stays_close(void **state)
{
    rig_open(&rig, "{}", "2x2x2x8");
    fill(WORDS("b1-r1-n1"));
    struct gang *gang = rig_gang(&rig, "a", 3, 8);
    rig_fix(&rig, &gang->members[0], "b2-r1-n2");
    RIG_PASS(&rig, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b2-r1-n2 b2-r1-n1 b2-r2-n1");
}

#define TEST(name) cmocka_unit_test_teardown(name, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gangs_go_by_priority_then_age),
        TEST(a_gang_that_fits_passes_one_that_does_not),
        TEST(held_gangs_take_nothing),
        TEST(refused_nodes_are_left_out),
        TEST(patience_ends_with_the_best_there_is),
        TEST(a_patient_gang_takes_its_ideal_at_once),
        TEST(tight_starts_pay_for_wide_ones_far_back_in_a_line),
        TEST(patience_is_halved_until_wide_starts_have_run_up_a_debt),
        TEST(small_jobs_are_kept_together_if_the_policy_says_so),
        TEST(the_ideal_follows_the_fleet),
        TEST(a_starved_gang_gets_the_closest_domain_as_it_drains),
        TEST(a_higher_priority_passes_a_claim),
        TEST(a_gang_that_could_never_fit_claims_nothing),
        TEST(claims_are_limited_in_number),
        TEST(a_member_returns_to_its_node_ahead_of_newcomers),
        TEST(a_member_whose_node_is_taken_goes_to_the_closest),
        TEST(a_member_stays_inside_the_required_level),
        TEST(a_member_stays_with_its_segment),
        TEST(a_gang_that_restarts_whole_returns_to_its_nodes),
        TEST(a_gang_that_grows_stays_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
