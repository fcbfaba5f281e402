/* The leader's states, with the time and the API server's replies given by each test. */
#include "base/base64.h"
#include "base/clock.h"
#include "planner/step/leader.h"
#include "tests/support/cache.h"

static struct leader leader;

static const struct ledger_secret *secret_of(const char *uid, int generation, int term)
{
    struct arena arena = {0};
    struct error error;
    const char *ledger = arena_printf(&arena, "{\"version\":%d,\"generation\":%d,\"term\":%d}",
                                      generation < 0 ? 99 : 1, generation, term);
    const char *text =
        arena_printf(&arena,
                     "{\"metadata\":{\"name\":\"s\",\"uid\":\"%s\"},\"data\":{\"key\":\"%s\","
                     "\"ledger\":\"%s\"}}",
                     uid, base64_encode(&arena, &(struct ticket_key){0}, sizeof(struct ticket_key)),
                     base64_encode(&arena, ledger, strlen(ledger)));
    const struct object *secret = object_read(
        &ledger_secret_kind, json_parse(&arena, text, strlen(text), &error), NULL, &error);
    arena_free(&arena);
    return must((void *)secret);
}

static void watch(const struct ledger_secret *secret)
{
    leader_observe(&leader, &(struct watch_event){WATCH_PUT, &ledger_secret_kind, &secret->object});
    object_release(&secret->object);
}

static void list(const struct ledger_secret *secret)
{
    leader_observe(&leader, &(struct watch_event){.type = WATCH_LIST_BEGIN});
    if (secret)
        watch(secret);
    leader_observe(&leader, &(struct watch_event){.type = WATCH_LIST_END});
}

#define assert_task(now, expected) assert_int_equal(leader_next(&leader, (now)).task, (expected))

static void assert_waits(int64_t now, int64_t until)
{
    assert_task(now, LEADER_WAIT);
    assert_int_equal(leader_next(&leader, now).until, until);
}

static void reply(enum leader_task task, const struct ledger_secret *secret, int64_t now)
{
    assert_task(now, task);
    leader_replied(&leader, task, (struct secret_reply){secret}, now);
}

/* Leaves it in term 1, at generation 1. */
static int elect(void **state)
{
    leader_set_elected(&leader, true);
    assert_waits(0, NEVER);
    list(NULL);
    reply(LEADER_OPEN, secret_of("a", 0, 0), 0);
    reply(LEADER_BEGIN_TERM, secret_of("a", 1, 1), 0);
    assert_task(0, LEADER_RECONCILE);
    return 0;
}

static int clear(void **state)
{
    leader_clear(&leader);
    return 0;
}

static void a_failed_commit_is_followed_by_a_pause_and_a_fresh_read(void **state)
{
    reply(LEADER_RECONCILE, NULL, SECOND);
    assert_waits(SECOND, SECOND + SECOND / 4);
    reply(LEADER_OPEN, secret_of("a", 2, 1), 2 * SECOND);
    assert_task(2 * SECOND, LEADER_RECONCILE);
}

static void a_throttled_commit_waits_as_long_as_it_is_asked_to(void **state)
{
    leader_replied(&leader, LEADER_RECONCILE, (struct secret_reply){.retry_after = 7 * SECOND}, 0);
    assert_waits(6 * SECOND, 7 * SECOND);
    assert_task(7 * SECOND, LEADER_OPEN);
}

static void a_watch_that_is_behind_does_not_undo_a_commit(void **state)
{
    reply(LEADER_RECONCILE, secret_of("a", 2, 1), 0);
    watch(secret_of("a", 1, 1));
    assert_int_equal(leader_stored(&leader)->ledger.generation, 2);
}

static void anothers_term_stops_the_cycles_until_it_is_taken_back(void **state)
{
    watch(secret_of("a", 2, 2));
    assert_waits(SECOND, 4 * SECOND);
    assert_waits(3 * SECOND, 4 * SECOND);
    reply(LEADER_BEGIN_TERM, secret_of("a", 3, 3), 4 * SECOND);
    assert_task(4 * SECOND, LEADER_RECONCILE);
}

static void one_that_is_elected_again_reads_and_begins_a_new_term(void **state)
{
    leader_set_elected(&leader, false);
    assert_task(0, LEADER_FOLLOW);
    leader_set_elected(&leader, true);
    reply(LEADER_OPEN, secret_of("a", 1, 1), 0);
    assert_task(0, LEADER_BEGIN_TERM);
}

static void a_term_that_began_after_the_lease_was_lost_does_not_count(void **state)
{
    leader_set_elected(&leader, false);
    leader_replied(&leader, LEADER_BEGIN_TERM, (struct secret_reply){secret_of("a", 2, 2)}, 0);
    assert_task(0, LEADER_FOLLOW);
    assert_int_equal(leader.term, 0);
}

static void a_secret_that_is_made_again_needs_a_new_term(void **state)
{
    list(NULL);
    assert_null(leader_stored(&leader));
    reply(LEADER_OPEN, secret_of("b", 0, 1), 0);
    assert_task(0, LEADER_BEGIN_TERM);
}

static void a_secret_of_a_later_format_is_left_alone(void **state)
{
    watch(secret_of("a", -1, 1));
    assert_task(MINUTE, LEADER_FOLLOW);
}

static void a_follower_stores_a_new_scheduler_and_a_failure_holds_nothing_up(void **state)
{
    leader_set_elected(&leader, false);
    leader_note_scheduler(&leader, "second");
    leader_note_scheduler(&leader, "third");
    assert_string_equal(leader.new_scheduler, "second");
    reply(LEADER_ADD_SCHEDULER, NULL, 0);
    assert_task(0, LEADER_FOLLOW);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, elect, clear)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_failed_commit_is_followed_by_a_pause_and_a_fresh_read),
        TEST(a_throttled_commit_waits_as_long_as_it_is_asked_to),
        TEST(a_watch_that_is_behind_does_not_undo_a_commit),
        TEST(anothers_term_stops_the_cycles_until_it_is_taken_back),
        TEST(one_that_is_elected_again_reads_and_begins_a_new_term),
        TEST(a_term_that_began_after_the_lease_was_lost_does_not_count),
        TEST(a_secret_that_is_made_again_needs_a_new_term),
        TEST(a_secret_of_a_later_format_is_left_alone),
        TEST(a_follower_stores_a_new_scheduler_and_a_failure_holds_nothing_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
