/* Whom the queue would evict for a gang. */
#include "tests/support/rig.h"

#include <limits.h>
#include <sys/param.h>

enum {
    RACK = 1,
    URGENT = 10
};

static struct rig rig;

static int close_rig(void **state)
{
    rig_close(&rig);
    return 0;
}

static struct gang *urgent(const char *name, int size, int gpus)
{
    struct gang *gang = rig_gang(&rig, name, size, gpus);
    gang->priority = URGENT;
    gang->required_level = RACK;
    return gang;
}

static const char *victims_of(struct gang *gang)
{
    return rig_victims(&rig, RIG_PASS(&rig, gang).decisions);
}

static void it_is_off_by_default(void **state)
{
    rig_open(&rig, "{}", "1x1x1x8");
    RIG_BIND(&rig, .node = "b1-r1-n1", .gpus = 8);
    assert_string_equal(victims_of(urgent("a", 1, 8)), "");
}

static void nobody_is_evicted_unless_the_whole_gang_could_start_in_its_level(void **state)
{
    rig_open(&rig, "{preemption: true}", "1x2x2x8");
    RIG_BIND(&rig, "low1", "b1-r1-n1", 8);
    RIG_BIND(&rig, "peer", "b1-r1-n2", 8, .priority = URGENT);
    RIG_BIND(&rig, "low2", "b1-r2-n1", 8);
    RIG_BIND(&rig, "high", "b1-r2-n2", 8, .priority = URGENT + 1);
    struct gang *gang = urgent("a", 2, 8);
    assert_string_equal(victims_of(gang), "");
    gang->required_level = -1;
    assert_string_equal(victims_of(gang), "low1 low2");
    ((struct pod *)gang->members->pod)->never_preempts = true;
    assert_string_equal(victims_of(gang), "");
}

static void a_victim_gang_counts_and_goes_whole(void **state)
{
    rig_open(&rig, "{preemption: true}", "1x1x4x8");
    RIG_BIND(&rig, "g0", "b1-r1-n1", 3, .gang = "g", .gang_size = 2);
    RIG_BIND(&rig, "g1", "b1-r1-n2", 3, .gang = "g", .gang_size = 2);
    RIG_BIND(&rig, "four", "b1-r1-n3", 4);
    RIG_BIND(&rig, "five", "b1-r1-n4", 5);
    assert_string_equal(victims_of(urgent("a", 1, 8)), "four");
    assert_string_equal(victims_of(urgent("b", 2, 8)), "g0 g1");
}

static void a_protected_pod_stays_and_so_does_its_gang(void **state)
{
    rig_open(&rig, "{preemption: true}", "1x1x3x8");
    RIG_BIND(&rig, "g0", "b1-r1-n1", 1, .gang = "g", .gang_size = 2);
    RIG_BIND(&rig, "g1", "b1-r1-n2", 1, .gang = "g", .gang_size = 2);
    RIG_BIND(&rig, "dear", "b1-r1-n3", 8);
    rig.spared = (struct strings){(const char *[]){"default/g1"}, 1};
    assert_string_equal(victims_of(urgent("a", 1, 8)), "dear");
}

static void the_freed_nodes_are_kept_and_nobody_else_is_evicted_meanwhile(void **state)
{
    rig_open(&rig, "{preemption: true, patience: 1h}", "1x2x2x8");
    RIG_BIND(&rig, "v1", "b1-r1-n1", 2);
    RIG_BIND(&rig, "v2", "b1-r1-n2", 2);
    RIG_BIND(&rig, "other1", "b1-r2-n1", 8);
    RIG_BIND(&rig, "other2", "b1-r2-n2", 8);
    struct gang *older = urgent("older", 1, 8);
    ((struct pod *)older->members->pod)->never_preempts = true;
    rig.now++;
    struct gang *gang = urgent("a", 2, 8);
    assert_string_equal(rig_victims(&rig, &RIG_PASS(&rig, older, gang).decisions[1]), "v1 v2");

    rig_delete(&rig, "v1");
    RIG_BIND(&rig, "v2", "b1-r1-n2", 2, .terminating = true);
    struct queue_result pass = RIG_PASS(&rig, older, gang, rig_gang(&rig, "small", 1, 1));
    assert_false(pass.decisions[0].placed || pass.decisions[2].placed);
    assert_string_equal(rig_victims(&rig, &pass.decisions[1]), "");
    assert_string_equal(rig_claims(&rig, &pass.decisions[1]), "b1-r1-n1 b1-r1-n2");

    rig_delete(&rig, "v2");
    RIG_PASS(&rig, older, gang);
    assert_string_equal(rig_nodes(&rig, gang), "b1-r1-n1 b1-r1-n2");
}

static void two_gangs_do_not_count_on_one_victim(void **state)
{
    rig_open(&rig, "{preemption: true}", "1x1x2x8");
    RIG_BIND(&rig, "v1", "b1-r1-n1", 7);
    RIG_BIND(&rig, "v2", "b1-r1-n2", 8);
    struct gang *first = urgent("a", 1, 8);
    struct gang *second = urgent("b", 1, 8);
    struct queue_result pass = RIG_PASS(&rig, first, second);
    assert_string_equal(rig_victims(&rig, &pass.decisions[0]), "v1");
    assert_string_equal(rig_victims(&rig, &pass.decisions[1]), "v2");
    RIG_BIND(&rig, "v1", "b1-r1-n1", 7, .terminating = true);
    rig.now += STOP_BEGINS_WITHIN;
    pass = RIG_PASS(&rig, first, second);
    assert_string_equal(rig_victims(&rig, &pass.decisions[0]), "");
    assert_string_equal(rig_victims(&rig, &pass.decisions[1]), "v2");
}

enum {
    RACKS = 2,
    RACK_SIZE = 3,
    NODES = RACKS * RACK_SIZE,
    JOBS = 9,
};

struct running {
    int priority;
    int pods;
    int gpus[NODES];
};

static void run_random_jobs(unsigned short *dice, struct running *jobs)
{
    int used[NODES] = {0};
    for (int job = 0; job < JOBS; job++) {
        int size = rig_roll(dice, 0, 1) ? 1 : rig_roll(dice, 2, 3);
        jobs[job] = (struct running){.priority = rig_roll(dice, 0, 6) / 3 * URGENT / 2};
        for (int rank = 0; rank < size; rank++) {
            int node = rig_roll(dice, 0, NODES - 1);
            int gpus = rig_roll(dice, 1, 6);
            if (used[node] + gpus > 8)
                continue;
            RIG_BIND(
                &rig, arena_printf(&rig.arena, "j%d-%d", job, rank),
                arena_printf(&rig.arena, "b1-r%d-n%d", node / RACK_SIZE + 1, node % RACK_SIZE + 1),
                gpus, jobs[job].priority, size > 1 ? arena_printf(&rig.arena, "j%d", job) : NULL,
                size);
            used[node] += gpus;
            jobs[job].gpus[node] += gpus;
            jobs[job].pods++;
        }
    }
}

/* The top priority, then GPUs, then pods; INT_MAX if the set is not allowed or not enough. */
static int cost_of(const struct running *jobs, int set, const struct gang *gang)
{
    int room[RACKS] = {0};
    int priority = 0;
    int cost = 0;
    for (int node = 0; node < NODES; node++) {
        int free_gpus = 8;
        for (int job = 0; job < JOBS; job++)
            if (set >> job & 1)
                cost += 100 * jobs[job].gpus[node];
            else
                free_gpus -= jobs[job].gpus[node];
        room[gang->required_level == RACK ? node / RACK_SIZE : 0] +=
            free_gpus / (int)gang->members->demand.items->amount;
    }
    for (int job = 0; job < JOBS; job++)
        if (set >> job & 1) {
            priority = MAX(priority, jobs[job].priority);
            cost += jobs[job].pods;
        }
    bool enough = MAX(room[0], room[1]) >= (int)gang->size;
    return enough && priority < URGENT ? 10000 * priority + cost : INT_MAX;
}

static void the_set_is_the_cheapest_of_all(void **state)
{
    int evictions = 0;
    for (int seed = 0; seed < 1000; seed++) {
        unsigned short dice[3] = {0x330e, (unsigned short)seed, 0};
        struct running jobs[JOBS];
        rig_open(&rig, "{preemption: true}", "1x2x3x8");
        run_random_jobs(dice, jobs);
        int gpus = 2 << rig_roll(dice, 0, 2);
        struct gang *gang = urgent("a", rig_roll(dice, 8, 32) / gpus, gpus);
        gang->required_level = rig_roll(dice, 0, 1) ? RACK : -1;
        int least = INT_MAX;
        for (int set = 0; set < 1 << JOBS; set++)
            least = MIN(least, cost_of(jobs, set, gang));

        const struct decision *decision = RIG_PASS(&rig, gang).decisions;
        int chosen = 0;
        for (size_t i = 0; i < decision->victim_count; i++)
            chosen |= 1 << (decision->victims[i]->object.name[1] - '0');
        if (cost_of(jobs, chosen, gang) != least)
            fail_msg("seed %d: the cost is %d, and the least %d", seed, cost_of(jobs, chosen, gang),
                     least);
        assert_int_equal(decision->victim_count, least == INT_MAX ? 0 : least % 100);
        evictions += chosen != 0;
        rig_close(&rig);
    }
    assert_in_range(evictions, 300, 900);
}

#define TEST(name) cmocka_unit_test_teardown(name, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(it_is_off_by_default),
        TEST(nobody_is_evicted_unless_the_whole_gang_could_start_in_its_level),
        TEST(a_victim_gang_counts_and_goes_whole),
        TEST(a_protected_pod_stays_and_so_does_its_gang),
        TEST(the_freed_nodes_are_kept_and_nobody_else_is_evicted_meanwhile),
        TEST(two_gangs_do_not_count_on_one_victim),
        cmocka_unit_test(the_set_is_the_cheapest_of_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
