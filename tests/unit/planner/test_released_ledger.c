/* The Secrets and the tickets that the two builds of 0.1.0 wrote on a real API server. */
#include "base/base64.h"
#include "planner/ledger/codec.h"
#include "planner/ledger/secret.h"
#include "tests/support/cache.h"
#include "tests/support/stored.h"

#include <stdlib.h>

static struct arena arena;

static const struct ledger_secret *open_secret(const char *name)
{
    struct error error;
    const struct ledger_secret *secret = (const struct ledger_secret *)object_read(
        &ledger_secret_kind, stored_fixture(&arena, name), NULL, &error);
    assert_null(secret->problem);
    return secret;
}

static struct bytes written_back(const struct ledger *ledger)
{
    char *text = ledger_print(ledger);
    struct bytes packed = ledger_pack(&arena, text);
    free(text);
    return packed;
}

static int count_valid_tickets(const char *name, const struct ledger *ledger,
                               const struct ticket_key *key)
{
    int tickets = 0;
    JSON_EACH (item, stored_fixture(&arena, name)) {
        struct assignment ticket;
        const struct assignment *stored = NULL;
        assert_true(ticket_verify(&arena, key, item->valuestring, item->string, &ticket));
        for (size_t i = 0; i < ledger->plan_count && !stored; i++)
            stored = plan_assignment(&ledger->plans[i], item->string);
        assert_true(stored && text_equal(stored->node, ticket.node) &&
                    stored->issued == ticket.issued);
        tickets++;
    }
    return tickets;
}

/* Both have a gang of two shapes, and a StatefulSet of three of which one pod exists. */
static void assert_plans_are_whole(const struct ledger *ledger, const char *stateful_set)
{
    const struct plan *mixed = ledger_plan(ledger, "model-training/mixed");
    for (const struct assignment *at = mixed->assignments; at < mixed->assignments + 4; at++)
        assert_int_equal(resources_get(&at->demand, resource_id("nvidia.com/gpu")),
                         at->rank % 2 ? 2 : 4);
    const struct plan *ordered = ledger_plan(ledger, stateful_set);
    assert_int_equal(ordered->assignment_count, 3);
    assert_null(ordered->assignments[1].pod);
}

static void the_earlier_one_opens_whole_and_is_written_back_whole_as_version_1(void **state)
{
    struct error error;
    const struct ledger_secret *secret = open_secret("secret-0.1.0");
    struct ledger ledgers[2] = {secret->stored.ledger};
    struct bytes packed = written_back(&ledgers[0]);
    assert_true(text_starts_with(packed.data, "{\"version\":1,"));
    assert_true(ledger_parse(&arena, packed.data, packed.length, &ledgers[1], &error));
    for (const struct ledger *ledger = ledgers; ledger < ledgers + 2; ledger++) {
        assert_int_equal(count_valid_tickets("tickets-0.1.0", ledger, &secret->stored.key), 7);
        assert_plans_are_whole(ledger, "StatefulSet model-training/ordered 38fa0dfd9e40ee41");
        assert_string_equal(ledger->claims[0].gang, "model-training/starved");
        assert_int_equal(ledger->claims[0].nodes.count, 4);
    }
    object_release(&secret->object);
}

static void the_later_one_opens_whole(void **state)
{
    const struct ledger_secret *secret = open_secret("secret-8ee5dbd");
    const struct ledger *ledger = &secret->stored.ledger;
    assert_int_equal(count_valid_tickets("tickets-8ee5dbd", ledger, &secret->stored.key), 5);
    assert_plans_are_whole(ledger, "StatefulSet model-training/ordered 0021dea04f42dd5c");
    const struct assignment *held = ledger_plan(ledger, "model-training/broken")->assignments;
    assert_true(!held->pod && held->rank == 1 && text_equal(held->node, "b1-r4-n2"));

    assert_int_equal(ledger->claim_count, 3);
    const struct gang_claim *large = &ledger->claims[0], *lapsed = &ledger->claims[1];
    assert_true(large->priority == 100 && large->nodes.count == 4 && large->blockers == 1);
    assert_int_equal(large->start, 1798906859000);
    assert_int_equal(large->since, 1798903259352);
    assert_int_equal(large->stalled_since, 1798903261000);
    assert_true(strings_contain(&large->backfill, "6f3eb7a2d18386dc"));
    assert_true(strings_contain(&large->overran, "62362c1067d9401d"));
    assert_true(!lapsed->nodes.count && lapsed->lapses == 1);
    assert_int_equal(lapsed->lapsed_until, 1798903271321);
    assert_true(strings_contain(&lapsed->stuck, "b1-r1-n1"));
    object_release(&secret->object);
}

static const cJSON *unpacked(struct bytes stored)
{
    struct error error;
    struct bytes text;
    assert_true(ledger_unpack(&arena, stored, &text, &error));
    return json_parse(&arena, text.data, text.length, &error);
}

static void the_later_one_is_written_back_as_it_was_plain_or_in_gzip(void **state)
{
    for (const char *const *name = WORDS("secret-8ee5dbd", "gzipped-secret-8ee5dbd"); *name;
         name++) {
        const char *encoded = json_string_at(stored_fixture(&arena, *name), "data.ledger");
        struct bytes original;
        assert_true(base64_decode(&arena, encoded, &original));
        const struct ledger_secret *secret = open_secret(*name);
        struct bytes again = written_back(&secret->stored.ledger);
        assert_int_equal(again.data[0], original.data[0]);
        assert_true(cJSON_Compare(unpacked(again), unpacked(original), true));
        object_release(&secret->object);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earlier_one_opens_whole_and_is_written_back_whole_as_version_1),
        cmocka_unit_test(the_later_one_opens_whole),
        cmocka_unit_test(the_later_one_is_written_back_as_it_was_plain_or_in_gzip),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
