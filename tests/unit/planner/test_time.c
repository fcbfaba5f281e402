/* Run times, backfill, lapses, maintenance and estimates, from pods as the watches give them. */
#include "planner/ledger/codec.h"
#include "planner/queue/estimate.h"
#include "tests/support/cache.h"

#include <stdlib.h>

#define START (1000000 * SECOND)
#define RUNS(time) "topogate.io/run-time: " time
#define IN_ONE_RACK "topogate.io/required-level: rack"
#define OWNED_BY(version, kind, name)                                                              \
    "ownerReferences: [{apiVersion: " version ", kind: " kind ", name: " name ", uid: " name       \
    ", controller: true}]"

static struct arena arena;
static struct planner_cache *cache;
static int64_t revisit;
static struct queue_result result;
static struct ledger ledger;
static int64_t now;

static int close_all(void **state)
{
    cache_free(cache);
    arena_free(&arena);
    cache = NULL;
    ledger = (struct ledger){0};
    return 0;
}

static void open_fleet(const char *placement, int racks, int nodes)
{
    close_all(NULL);
    cache = test_cache(arena_printf(&arena, "placement: {%s}", placement));
    put_fleet(cache, 1, racks, nodes, 8);
    now = START;
}

#define BIND(pod_name, ...)                                                                        \
    PUT_POD(cache, .name = (pod_name), .created = (int)(now / SECOND), __VA_ARGS__)
#define SUBMIT(gang_name, size, ...)                                                               \
    PUT_GANG(cache, (size), .name = (gang_name), .gpus = 8, .created = (int)(now / SECOND),        \
             __VA_ARGS__)

/* A pod that takes a whole node, and is named after it. */
static void occupy(const char *node, const char *annotations)
{
    BIND(node, .node = node, .gpus = 8, .annotations = annotations);
}

static void maintain(const char *node, int64_t start, int64_t end)
{
    put_yaml(cache,
             "{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {block: b1, rack: %.2s}, "
             "annotations: {topogate.io/maintenance: '%s%s%s'}}, status: {allocatable: {pods: 110, "
             "nvidia.com/gpu: 8}}}",
             node, node + 3, time_format(start).text, end ? "/" : "",
             end ? time_format(end).text : "");
}

/* Each cycle is a new leader's: it has nothing from the last but the claims, as they are stored. */
static void cycle(void)
{
    struct gangs all = cache_gangs(cache, &arena, GANGS_ALL);
    struct gangs waiting = {0};
    for (size_t i = 0; i < all.count; i++)
        if (!gang_is_whole(all.items[i]))
            *ARENA_PUSH(&arena, waiting.items, waiting.count) = all.items[i];
    struct timers timers = {{now, now}, NEVER};
    struct queue_input input = {
        .snapshot = snapshot_new(cache, ledger_reservations(&arena, &ledger, cache, now), &arena),
        .ledger = &ledger,
        .timers = &timers};
    for (size_t i = 0; i < waiting.count; i++)
        *ARENA_PUSH(&arena, input.decisions, input.count) = decision_for(waiting.items[i]);
    result = queue_run(&input);
    revisit = timers.wake;
    estimate_starts(&result, result.count);
    ledger = (struct ledger){0};
    for (size_t i = 0; i < result.count; i++) {
        if (!result.decisions[i].claim.gang)
            continue;
        char *text = claim_print(&result.decisions[i].claim);
        assert_true(
            claim_parse(&arena, text, ARENA_PUSH(&arena, ledger.claims, ledger.claim_count)));
        free(text);
    }
}

static const struct decision *of(const char *name)
{
    for (size_t i = 0; i < result.count; i++)
        if (text_equal(result.decisions[i].gang->name, name))
            return &result.decisions[i];
    fail_msg("%s is not in the queue", name);
    return result.decisions;
}

static const char *nodes_of(const char *name)
{
    const struct gang *gang = of(name)->gang;
    struct strings names = {0};
    for (size_t i = 0; i < gang->member_count; i++)
        if (gang->members[i].node)
            *ARENA_PUSH(&arena, names.items, names.count) = gang->members[i].node->name;
    return strings_join(&arena, &names, " ");
}

static const char *claim_of(const char *name)
{
    return strings_join(&arena, &of(name)->claim.nodes, " ");
}

#define assert_says(name, text)                                                                    \
    assert_string_equal(strstr(of(name)->reason, text) ? (text) : of(name)->reason, text)

static int64_t run_time_with(const char *job_metadata, const char *job_spec, struct test_pod pod)
{
    open_fleet("", 1, 1);
    put_yaml(cache,
             "{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: ns, uid: j, %s}, "
             "spec: {%s}}",
             job_metadata, job_spec);
    pod.name = "p";
    pod.gpus = 1;
    pod.metadata = OWNED_BY("batch/v1", "Job", "j");
    put_test_pod(cache, &pod);
    return pod_run_time(cache, pod_named(cache, "p"));
}

static void a_run_time_comes_from_the_key_then_a_deadline_then_kueue(void **state)
{
    const char *kueue = "labels: {kueue.x-k8s.io/max-exec-time-seconds: '30'}";
    const char *deadline = "activeDeadlineSeconds: 600";
    assert_int_equal(run_time_with("", "", (struct test_pod){0}), 0);
    assert_int_equal(run_time_with(kueue, "", (struct test_pod){0}), 30 * SECOND);
    assert_int_equal(run_time_with(kueue, deadline, (struct test_pod){0}), 10 * MINUTE);
    assert_int_equal(
        run_time_with("", deadline, (struct test_pod){.spec = "activeDeadlineSeconds: 60"}),
        MINUTE);
    assert_int_equal(run_time_with("", deadline, (struct test_pod){.labels = RUNS("90m")}),
                     90 * MINUTE);
    assert_int_equal(run_time_with("annotations: {" RUNS("2h") "}", deadline, (struct test_pod){0}),
                     2 * HOUR);
}

static void one_member_speaks_for_a_gang_that_runs(void **state)
{
    open_fleet("", 1, 2);
    const char *gang = "topogate.io/gang: old, topogate.io/gang-size: '2'";
    BIND("old-0", .node = "b1-r1-n1", .gpus = 8, .labels = gang);
    BIND("old-1", .node = "b1-r1-n2", .gpus = 8, .labels = gang, .annotations = RUNS("1h"));
    SUBMIT("new", 2, .priority = 0);
    cycle();
    assert_int_equal(of("new")->estimated_start, START + HOUR);
}

static void a_claim_takes_the_rack_that_comes_free_soonest(void **state)
{
    open_fleet("claimAfter: 0s", 2, 3);
    occupy("b1-r1-n1", RUNS("5h"));
    occupy("b1-r2-n1", RUNS("1h"));
    occupy("b1-r2-n2", RUNS("2h"));
    SUBMIT("large", 3, .annotations = IN_ONE_RACK);
    cycle();
    assert_string_equal(claim_of("large"), "b1-r2-n1 b1-r2-n2 b1-r2-n3");
    assert_int_equal(of("large")->claim.start, START + 2 * HOUR);
    assert_int_equal(of("large")->estimated_start, START + 2 * HOUR);
    assert_int_equal(of("large")->idle_gpus, 8);
    assert_int_equal(revisit, START + 2 * HOUR);

    const char *reason = of("large")->reason;
    now += MINUTE;
    cycle();
    assert_string_equal(of("large")->reason, reason);
    assert_int_equal(of("large")->claim.start, START + 2 * HOUR);
}

static void only_work_that_ends_in_time_uses_claimed_nodes(void **state)
{
    open_fleet("claimAfter: 0s", 1, 3);
    occupy("b1-r1-n1", RUNS("1h"));
    SUBMIT("large", 3, .annotations = RUNS("2h"));
    now += SECOND;
    SUBMIT("unknown", 1, .priority = 0);
    SUBMIT("long", 1, .annotations = RUNS("1h"));
    SUBMIT("short", 1, .annotations = RUNS("59m59s"));
    cycle();
    assert_string_equal(nodes_of("short"), "b1-r1-n2");
    assert_says("long", "claimed by a gang ahead of it");
    assert_says("unknown", "claimed by a gang ahead of it");
    assert_int_equal(of("long")->estimated_start, START + 3 * HOUR);
}

static void a_claim_with_an_unknown_start_is_filled_until_its_last_known_end(void **state)
{
    open_fleet("claimAfter: 0s", 1, 3);
    occupy("b1-r1-n1", RUNS("1h"));
    occupy("b1-r1-n2", NULL);
    SUBMIT("large", 3, .priority = 0);
    now += SECOND;
    SUBMIT("short", 1, .annotations = RUNS("30m"));
    cycle();
    assert_int_equal(of("large")->estimated_start, 0);
    assert_string_equal(nodes_of("short"), "b1-r1-n3");
}

static void a_claim_never_counts_on_a_pod_with_no_end(void **state)
{
    const char *service = OWNED_BY("apps/v1", "ReplicaSet", "web");
    open_fleet("claimAfter: 0s", 2, 2);
    BIND("web-1", .node = "b1-r1-n1", .gpus = 1, .metadata = service);
    BIND("no-gpu", .node = "b1-r2-n1", .metadata = service);
    occupy("b1-r2-n1", NULL);
    occupy("b1-r2-n2", NULL);
    SUBMIT("large", 2, .annotations = IN_ONE_RACK);
    cycle();
    assert_string_equal(claim_of("large"), "b1-r2-n1 b1-r2-n2");

    BIND("no-gpu", .node = "b1-r2-n1", .gpus = 1, .metadata = service);
    now += SECOND;
    SUBMIT("small", 1, .priority = 0);
    cycle();
    assert_says("large", "it claims nothing, as it needs nodes whose pods have no end in sight");
    assert_string_equal(nodes_of("small"), "b1-r1-n2");
}

static void a_claim_that_makes_no_progress_lapses_and_returns_for_longer(void **state)
{
    open_fleet("claimAfter: 0s, holdLimit: 1h", 1, 3);
    occupy("b1-r1-n1", NULL);
    occupy("b1-r1-n2", NULL);
    SUBMIT("large", 3, .priority = 0);
    now += SECOND;
    SUBMIT("next", 3, .priority = 0);
    cycle();
    assert_int_equal(revisit, now + HOUR);

    now += HOUR - 1;
    drop_object(cache, &pod_kind, "b1-r1-n2");
    cycle();
    now += HOUR - 1;
    cycle();
    assert_int_equal(of("large")->claimed_count, 3);

    now++;
    SUBMIT("small", 1, .priority = 0);
    cycle();
    assert_true(of("large")->lapsed);
    assert_says("large", "its claim has lapsed, as no pod left b1-r1-n1 in 1h");
    assert_int_equal(of("next")->claimed_count, 0);
    assert_true(of("small")->placed);

    cycle();
    assert_false(of("large")->lapsed);
    assert_says("large", "its claim has lapsed");
    assert_int_equal(revisit, now + HOUR);
    now += HOUR;
    cycle();
    assert_int_equal(of("large")->claimed_count, 3);
    assert_int_equal(revisit, now + 2 * HOUR);
}

static void a_claim_stays_while_its_start_is_in_sight_or_it_idles_nothing(void **state)
{
    const struct {
        const char *run_time;
        bool full, lapses;
    } cases[] = {{RUNS("47h"), false, false}, {RUNS("900h"), false, true}, {NULL, true, false}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        open_fleet("claimAfter: 0s", 1, 2);
        occupy("b1-r1-n1", cases[i].run_time);
        if (cases[i].full)
            occupy("b1-r1-n2", NULL);
        SUBMIT("large", 2, .priority = 0);
        cycle();
        now += HOUR;
        cycle();
        assert_int_equal(of("large")->lapsed, cases[i].lapses);
    }
}

/* The first rack is claimed for one hour from START, and the pod "late" then overruns on it. */
static void overrun_on_a_claim(const char *placement, const char *gang_annotations)
{
    open_fleet(placement, 2, 2);
    occupy("b1-r1-n1", RUNS("1h"));
    occupy("b1-r2-n1", RUNS("3h"));
    SUBMIT("large", 2, .annotations = gang_annotations);
    occupy("b1-r2-n2", RUNS("3h"));
    cycle();
    now += MINUTE;
    BIND("late", .node = "b1-r1-n2", .gpus = 8, .annotations = RUNS("10m"));
    cycle();
    assert_string_equal(claim_of("large"), "b1-r1-n1 b1-r1-n2");
    assert_int_equal(of("large")->overran.count, 0);
    now = revisit;
    assert_int_equal(now, START + 11 * MINUTE);
    cycle();
    assert_int_equal(of("large")->overran.count, 1);
    assert_string_equal(of("large")->overran.items[0]->key, "late");
    assert_int_equal(of("large")->victim_count, 0);
    cycle();
    assert_int_equal(of("large")->overran.count, 0);
}

static void a_claim_moves_away_from_backfill_that_overruns(void **state)
{
    overrun_on_a_claim("claimAfter: 0s, preemption: false", IN_ONE_RACK);
    assert_string_equal(claim_of("large"), "b1-r2-n1 b1-r2-n2");
    assert_int_equal(of("large")->estimated_start, START + 3 * HOUR);
}

static void with_preemption_it_is_evicted_once_it_alone_is_in_the_way(void **state)
{
    for (int fits_wider = 0; fits_wider <= 1; fits_wider++) {
        overrun_on_a_claim("claimAfter: 0s, preemption: true, patience: 9h",
                           fits_wider ? NULL : IN_ONE_RACK);
        assert_string_equal(claim_of("large"), "b1-r1-n1 b1-r1-n2");
        drop_object(cache, &pod_kind, "b1-r1-n1");
        drop_object(cache, &pod_kind, "b1-r2-n2");
        for (int again = 0; again < 2; again++) {
            cycle();
            assert_int_equal(of("large")->victim_count, 1);
            assert_string_equal(of("large")->victims[0]->object.name, "late");
            cycle();
            assert_int_equal(of("large")->victim_count, 0);
            now += STOP_SHOWS_WITHIN;
        }
    }
}

static void work_that_was_there_first_is_not_evicted_for_overrunning(void **state)
{
    open_fleet("claimAfter: 0s, preemption: true", 1, 2);
    occupy("b1-r1-n1", RUNS("10m"));
    occupy("b1-r1-n2", RUNS("1h"));
    now += SECOND;
    SUBMIT("large", 2, .priority = 0);
    cycle();
    cycle();
    now += 2 * HOUR;
    cycle();
    assert_int_equal(of("large")->victim_count + of("large")->overran.count, 0);
    assert_int_equal(of("large")->estimated_start, 0);
}

static void a_lone_pod_that_started_late_has_all_of_its_run_time(void **state)
{
    open_fleet("claimAfter: 0s, preemption: true", 1, 2);
    occupy("b1-r1-n1", RUNS("1h"));
    SUBMIT("large", 2, .priority = 0);
    cycle();
    now += 2 * MINUTE;
    put_yaml(cache,
             "{apiVersion: v1, kind: Pod, status: {startTime: '%s'}, metadata: {name: late, "
             "namespace: ns, uid: late, creationTimestamp: '%s', annotations: {" RUNS(
                 "59m") "}}, "
                        "spec: {nodeName: b1-r1-n2, containers: [{name: main, resources: {limits: "
                        "{nvidia.com/gpu: 8}}}]}}",
             time_format(now).text, time_format(now - MINUTE).text);
    cycle();
    now = START + HOUR;
    drop_object(cache, &pod_kind, "b1-r1-n1");
    cycle();
    assert_int_equal(of("large")->victim_count, 0);
    now += MINUTE;
    cycle();
    assert_int_equal(of("large")->victim_count, 1);
}

static void short_gangs_go_first_only_if_the_policy_says_so(void **state)
{
    for (int shortest = 0; shortest <= 1; shortest++) {
        open_fleet(shortest ? "shortestFirst: true, claimAfter: 12h" : "claimAfter: 12h", 1, 2);
        occupy("b1-r1-n1", RUNS("1h"));
        SUBMIT("long", 2, .annotations = RUNS("10h"));
        now += MINUTE;
        SUBMIT("short", 2, .annotations = RUNS("10m"));
        now += MINUTE;
        SUBMIT("small", 1, .priority = 0);
        cycle();
        assert_int_equal(of("short")->position, shortest ? 1 : 2);
        assert_int_equal(of("short")->claimed_count, shortest ? 2 : 0);
        assert_int_equal(of("small")->placed, !shortest);
        now = START + 12 * HOUR;
        cycle();
        assert_int_equal(of("long")->position, 1);
    }
}

static void only_work_that_ends_in_time_goes_where_maintenance_is_due(void **state)
{
    open_fleet("", 1, 2);
    maintain("b1-r1-n1", START + HOUR, START + 3 * HOUR);
    maintain("b1-r1-n2", START + HOUR, 0);
    SUBMIT("unknown", 1, .priority = 0);
    now += SECOND;
    SUBMIT("long", 2, .annotations = RUNS("1h"));
    SUBMIT("short", 2, .annotations = RUNS("59m"));
    cycle();
    assert_string_equal(nodes_of("short"), "b1-r1-n1 b1-r1-n2");
    assert_says("long", "other free nodes have maintenance before it would end");
    assert_int_equal(of("unknown")->estimated_start, START + 3 * HOUR);
    assert_int_equal(of("long")->estimated_start, 0);

    now = START + 2 * HOUR;
    cycle();
    assert_false(of("short")->placed);
    assert_int_equal(revisit, START + 3 * HOUR);
    now = revisit;
    cycle();
    assert_string_equal(nodes_of("unknown"), "b1-r1-n1");
}

static void estimates_follow_each_other_until_a_run_time_is_unknown(void **state)
{
    open_fleet("", 1, 2);
    occupy("b1-r1-n1", RUNS("1h"));
    occupy("b1-r1-n2", RUNS("2h"));
    const char *names[] = {"a", "b", "c", "d"};
    const char *run_times[] = {RUNS("30m"), RUNS("1h"), NULL, RUNS("1m")};
    for (size_t i = 0; i < COUNT(names); i++, now += SECOND)
        SUBMIT(names[i], 2, .annotations = run_times[i]);
    SUBMIT("never", 3, .annotations = RUNS("1m"));
    SUBMIT("gap", 1, .annotations = RUNS("20m"));
    cycle();
    assert_int_equal(of("gap")->estimated_start, START + HOUR);
    assert_int_equal(of("a")->estimated_start, START + 2 * HOUR);
    assert_int_equal(of("b")->estimated_start, START + 150 * MINUTE);
    assert_int_equal(of("c")->estimated_start, START + 210 * MINUTE);
    assert_int_equal(of("d")->estimated_start, 0);
    assert_int_equal(of("never")->estimated_start, 0);
}

static void an_estimate_minds_patience(void **state)
{
    for (int patient = 0; patient <= 1; patient++) {
        open_fleet(patient ? "patience: 9h" : "patience: 2h", 2, 2);
        occupy("b1-r1-n1", RUNS("5h"));
        occupy("b1-r2-n1", RUNS("4h"));
        SUBMIT("pair", 2, .priority = 0);
        cycle();
        assert_int_equal(of("pair")->placed, !patient);
        assert_int_equal(of("pair")->estimated_start, patient ? START + 4 * HOUR : 0);
    }
}

static void every_gang_of_a_long_queue_has_its_estimate(void **state)
{
    open_fleet("", 1, 1);
    occupy("b1-r1-n1", RUNS("1h"));
    /* They all differ, and so outnumber the lines that are tried at once. */
    for (int i = 0; i < 150; i++, now += SECOND)
        SUBMIT(arena_printf(&arena, "g%d", i), 1,
               .annotations = arena_printf(&arena, RUNS("10m") ", topogate.io/patience: %ds", i));
    cycle();
    for (size_t i = 0; i < result.count; i++)
        assert_int_equal(result.decisions[i].estimated_start,
                         START + HOUR + (int64_t)i * 10 * MINUTE);
}

#define TEST(name) cmocka_unit_test_teardown(name, close_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_run_time_comes_from_the_key_then_a_deadline_then_kueue),
        TEST(one_member_speaks_for_a_gang_that_runs),
        TEST(a_claim_takes_the_rack_that_comes_free_soonest),
        TEST(only_work_that_ends_in_time_uses_claimed_nodes),
        TEST(a_claim_with_an_unknown_start_is_filled_until_its_last_known_end),
        TEST(a_claim_never_counts_on_a_pod_with_no_end),
        TEST(a_claim_that_makes_no_progress_lapses_and_returns_for_longer),
        TEST(a_claim_stays_while_its_start_is_in_sight_or_it_idles_nothing),
        TEST(a_claim_moves_away_from_backfill_that_overruns),
        TEST(with_preemption_it_is_evicted_once_it_alone_is_in_the_way),
        TEST(work_that_was_there_first_is_not_evicted_for_overrunning),
        TEST(a_lone_pod_that_started_late_has_all_of_its_run_time),
        TEST(short_gangs_go_first_only_if_the_policy_says_so),
        TEST(only_work_that_ends_in_time_goes_where_maintenance_is_due),
        TEST(estimates_follow_each_other_until_a_run_time_is_unknown),
        TEST(an_estimate_minds_patience),
        TEST(every_gang_of_a_long_queue_has_its_estimate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
