/* The two stored formats. Their fixtures must be read unchanged by every later release. */
#include "base/file.h"
#include "planner/ledger/codec.h"
#include "planner/ledger/ticket.h"

#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

static struct arena arena;
static const struct ticket_key key = {{1}};
/* Signed by `openssl dgst -sha256 -mac HMAC` over "1:6:n1:uid-a". */
#define TICKET_V1 "1:6:n1:dqYMuply8Vy2mMYdi+3ccB9MheAbihVC:"

static void a_version_1_ledger_opens_whole(void **state)
{
    struct error error;
    struct bytes text;
    struct ledger ledger;
    assert_true(file_read(&arena, "tests/fixtures/stored/ledger-v1.json", 4096, &text, &error));
    assert_true(ledger_parse(&arena, text.data, text.length, &ledger, &error));

    const struct plan *plan = ledger_plan(&ledger, "ml/ring");
    const struct assignment *assignment = plan_assignment(plan, "uid-a");
    assert_string_equal(assignment->node, "n1");
    assert_int_equal(assignment->issued, 6);
    assert_int_equal(resources_get(&assignment->demand, resource_id("nvidia.com/gpu")), 8);
    assert_null(plan_assignment(plan, "uid-c"));
    assert_null(plan_assignment(plan, ""));
    assert_null(ledger_plan(&ledger, "ml/big"));

    char *printed = ledger_print(&ledger);
    text.data[text.length - 1] = '\0';
    assert_string_equal(printed, text.data);
    free(printed);
}

static void assert_refused(const char *text, const char *cause)
{
    struct error error;
    struct ledger ledger;
    assert_false(ledger_parse(&arena, text, strlen(text), &ledger, &error));
    assert_non_null(strstr(error.text, cause));
}

static void a_ledger_that_is_not_ours_is_refused(void **state)
{
    assert_refused("{\"version\":2}", "format version 2");
    assert_refused("{\"version\":1,\"plans\":[{\"gang\":\"g\",\"slots\":[{}]}]}",
                   "\"node\" is missing");
    assert_refused("{\"version\":1,\"plans\":3}", "plans: must be a list");
    assert_refused("{\"version\":1", "not JSON");
}

static void a_claim_keeps_its_reach_and_the_ends_of_its_backfill(void **state)
{
    struct gang_claim claim = {"ml/big", .lower_only = true, .anywhere = 3,
                               .backfill = {(const char *[]){"a", "b"}, 2},
                               .backfill_ends = (int64_t[]){70, 90}};
    char *text = ledger_print(&(struct ledger){.claims = &claim, .claim_count = 1});
    struct error error;
    struct ledger ledger;
    assert_true(ledger_parse(&arena, text, strlen(text), &ledger, &error));
    free(text);
    assert_true(ledger.claims->lower_only);
    assert_int_equal(ledger.claims->anywhere, 3);
    assert_memory_equal(ledger.claims->backfill_ends, claim.backfill_ends, 2 * sizeof(int64_t));
}

static void a_version_1_ticket_verifies(void **state)
{
    struct assignment assignment;
    assert_true(ticket_verify(&arena, &key, TICKET_V1 "12", "uid-a", &assignment));
    assert_string_equal(assignment.node, "n1");
    assert_int_equal(assignment.issued, 6);
    assert_string_equal(ticket_print(&arena, &key, &assignment), TICKET_V1);
}

static void a_ticket_holds_for_one_key_one_pod_and_no_change(void **state)
{
    struct assignment assignment;
    assert_false(ticket_verify(&arena, &key, TICKET_V1, "uid-b", &assignment));
    assert_false(ticket_verify(&arena, &(struct ticket_key){{2}}, TICKET_V1, "uid-a", &assignment));
    assert_false(ticket_verify(&arena, &key, NULL, "uid-a", &assignment));
    for (size_t i = 0; i < strlen(TICKET_V1); i++) {
        char changed[] = TICKET_V1;
        changed[i] ^= 1;
        assert_false(ticket_verify(&arena, &key, changed, "uid-a", &assignment));
        changed[i] = '\0';
        assert_false(ticket_verify(&arena, &key, changed, "uid-a", &assignment));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_version_1_ledger_opens_whole),
        cmocka_unit_test(a_ledger_that_is_not_ours_is_refused),
        cmocka_unit_test(a_claim_keeps_its_reach_and_the_ends_of_its_backfill),
        cmocka_unit_test(a_version_1_ticket_verifies),
        cmocka_unit_test(a_ticket_holds_for_one_key_one_pod_and_no_change),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
