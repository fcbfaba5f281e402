/* Whom the search for victims would stop for a gang. */
#include "planner/victims/victims.h"
#include "planner/victims/work.h"
#include "tests/support/cache.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

#define TEXT(...) arena_printf(&arena, __VA_ARGS__)
#define RUN(...) PUT_POD(cache, __VA_ARGS__)
#define URGENT_GANG(size, ...) PUT_GANG(cache, size, "a", .priority = URGENT, __VA_ARGS__)
#define IN_GANG(name, size) "topogate.io/gang: " name ", topogate.io/gang-size: '" size "'"
#define IN_ONE_RACK "topogate.io/required-level: rack"
#define HOST "kubernetes.io/hostname"
#define TERM(kind, app, key, more)                                                                 \
    "affinity: {" kind ": {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: " key    \
    ", labelSelector: {matchLabels: {app: " app "}}, " more "}]}}"
#define AVOIDS(app, key) TERM("podAntiAffinity", app, key, "")
#define NEAR(app, key) TERM("podAffinity", app, key, "")
#define PORT "ports: [{containerPort: 80, hostPort: 80}]"
#define DRA "apiVersion: resource.k8s.io/v1, "
#define CLAIMS(name) "resourceClaims: [{name: c, resourceClaimName: " name "}]"
#define FROM_TEMPLATE "resourceClaims: [{name: c, resourceClaimTemplateName: t}]"
#define SELECTS(expression) "selectors: [{cel: {expression: \"" expression "\"}}]"
#define UNREADABLE SELECTS("device.attributes['d'].model.startsWith('n')")

enum {
    URGENT = 10
};

static struct planner_cache *cache;
static struct arena arena;
static struct victim_rules rules;
static struct victim_choice choice;

static int tear_down(void **state)
{
    cache_free(cache);
    cache = NULL;
    arena_free(&arena);
    return 0;
}

static void open_fleet(int racks, int nodes, int gpus)
{
    tear_down(NULL);
    cache = test_cache("");
    rules = (struct victim_rules){.below = URGENT};
    put_fleet(cache, 1, racks, nodes, gpus);
}

static struct snapshot *snapshot(void)
{
    return snapshot_new(cache, reservations_new(&arena, 0), &arena);
}

static struct place_request request(void)
{
    return place_request_of(gang_named(cache, &arena, "a"), PLACE_START);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Sorted, or "none helps". */
static const char *chosen_names(void)
{
    struct strings names = {ARENA_NEW(&arena, const char *, choice.victim_count), 0};
    for (; names.count < choice.victim_count; names.count++)
        names.items[names.count] = choice.victims[names.count]->object.name;
    qsort(names.items, names.count, sizeof *names.items, compare_names);
    return choice.placement.nodes ? strings_join(&arena, &names, " ") : "none helps";
}

static const char *victims(void)
{
    struct place_request urgent = request();
    choice = victims_to_preempt(snapshot(), &urgent, &rules);
    return chosen_names();
}

static void nobody_is_evicted_unless_the_whole_gang_could_start_in_its_level(void **state)
{
    open_fleet(2, 2, 8);
    RUN("low1", .node = "b1-r1-n1", .gpus = 8);
    RUN("peer", .node = "b1-r1-n2", .gpus = 8, .priority = URGENT);
    RUN("low2", .node = "b1-r2-n1", .gpus = 8);
    RUN("high", .node = "b1-r2-n2", .gpus = 8, .priority = URGENT + 1);
    URGENT_GANG(2, .gpus = 8, .labels = IN_ONE_RACK);
    assert_string_equal(victims(), "none helps");
    URGENT_GANG(2, .gpus = 8);
    assert_string_equal(victims(), "low1 low2");
}

static void a_victim_gang_counts_goes_and_is_spared_whole(void **state)
{
    open_fleet(1, 4, 8);
    RUN("g0", .node = "b1-r1-n1", .gpus = 3, .labels = IN_GANG("g", "2"));
    RUN("g1", .node = "b1-r1-n2", .gpus = 3, .labels = IN_GANG("g", "2"));
    RUN("four", .node = "b1-r1-n3", .gpus = 4);
    RUN("five", .node = "b1-r1-n4", .gpus = 5);
    URGENT_GANG(1, .gpus = 8);
    assert_string_equal(victims(), "four");
    URGENT_GANG(2, .gpus = 8);
    assert_string_equal(victims(), "g0 g1");
    rules.spared = (struct strings){(const char *[]){"g1"}, 1};
    assert_string_equal(victims(), "five four");
}

static void leaving_pods_go_first_and_then_those_that_overran(void **state)
{
    open_fleet(1, 3, 8);
    RUN("leaving", .node = "b1-r1-n1", .gpus = 8, .container = PORT, .terminating = true);
    RUN("small", .node = "b1-r1-n2", .gpus = 1);
    RUN("late", .node = "b1-r1-n3", .gpus = 8, .priority = URGENT);
    rules.overran = (struct strings){(const char *[]){"late"}, 1};
    URGENT_GANG(1, .gpus = 8, .container = PORT);
    assert_string_equal(victims(), "");
    URGENT_GANG(2, .gpus = 8);
    assert_string_equal(victims(), "late");
    rules.below = INT32_MIN;
    assert_string_equal(victims(), "late");
    URGENT_GANG(3, .gpus = 8);
    assert_string_equal(victims(), "none helps");
}

static void the_span_may_be_limited(void **state)
{
    open_fleet(2, 2, 8);
    RUN("v1", .node = "b1-r1-n1", .gpus = 2);
    RUN("v2", .node = "b1-r2-n1", .gpus = 1);
    URGENT_GANG(2, .gpus = 8);
    assert_string_equal(victims(), "");
    struct place_request ideal = place_request_of(request().gang, PLACE_IDEAL);
    struct span widest = place_gang(snapshot(), &ideal).span;
    rules.widest = &widest;
    assert_string_equal(victims(), "v2");
}

static void a_victims_host_port_goes_with_it(void **state)
{
    open_fleet(1, 1, 8);
    RUN("listener", .node = "b1-r1-n1", .container = "ports: [{hostPort: 80, hostIP: 10.0.0.1}]");
    RUN("other", .node = "b1-r1-n1", .gpus = 1);
    URGENT_GANG(1, .gpus = 1, .container = PORT);
    assert_string_equal(victims(), "listener");
    URGENT_GANG(2, .gpus = 1, .container = PORT);
    assert_string_equal(victims(), "none helps");
}

static void anti_affinity_in_either_direction_makes_a_victim_on_another_node(void **state)
{
    for (int ours = 0; ours <= 1; ours++) {
        open_fleet(2, 2, 8);
        RUN("near", .node = "b1-r1-n1", .labels = "app: v",
            .spec = ours ? "" : AVOIDS("a", "rack"));
        RUN("high", .node = "b1-r1-n1", .gpus = 8, .priority = URGENT);
        RUN("far", .node = "b1-r2-n1", .labels = "app: v", .spec = ours ? "" : AVOIDS("a", "rack"));
        RUN("high1", .node = "b1-r2-n1", .gpus = 8, .priority = URGENT);
        RUN("high2", .node = "b1-r2-n2", .gpus = 8, .priority = URGENT);
        URGENT_GANG(1, .gpus = 8, .labels = "app: a", .spec = ours ? AVOIDS("v", "rack") : "");
        assert_string_equal(victims(), "near");
    }
}

static void a_gang_never_counts_on_being_near_a_victim(void **state)
{
    open_fleet(1, 2, 8);
    RUN("store", .node = "b1-r1-n1", .gpus = 1, .labels = "app: store");
    RUN("other", .node = "b1-r1-n2", .gpus = 8);
    URGENT_GANG(1, .gpus = 8, .spec = NEAR("store", "rack"));
    assert_string_equal(victims(), "other");
    rules.spared = (struct strings){(const char *[]){"other"}, 1};
    assert_string_equal(victims(), "none helps");
    RUN("copy", .node = "b1-r1-n2", .labels = "app: store", .priority = URGENT);
    assert_string_equal(victims(), "store");
}

static void victims_leave_the_spread_counts(void **state)
{
    open_fleet(2, 2, 8);
    RUN("counted", .node = "b1-r1-n1", .labels = "app: a");
    RUN("other", .node = "b1-r1-n1", .gpus = 1);
    RUN("high1", .node = "b1-r2-n1", .gpus = 8, .priority = URGENT);
    RUN("high2", .node = "b1-r2-n2", .gpus = 8, .priority = URGENT);
    URGENT_GANG(1, .gpus = 8, .labels = "app: a",
                .spec =
                    "topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, "
                    "whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: a}}}]");
    assert_string_equal(victims(), "counted");
}

static void nobody_is_evicted_by_a_namespace_label_that_is_not_known(void **state)
{
    const char *guess =
        TERM("podAntiAffinity", "a", HOST, "namespaceSelector: {matchLabels: {x: z}}");
    open_fleet(1, 1, 8);
    RUN("v", .node = "b1-r1-n1", .spec = guess);
    URGENT_GANG(1, .gpus = 8, .labels = "app: a");
    assert_string_equal(victims(), "none helps");
    RUN("v", .node = "b1-r1-n1", .labels = "app: a");
    URGENT_GANG(1, .gpus = 8, .spec = guess);
    assert_string_equal(victims(), "none helps");
}

static void put_class(const char *spec)
{
    put_yaml(cache, "{" DRA "kind: DeviceClass, metadata: {name: gpu.nvidia.com}, spec: {%s}}",
             spec);
}

/* The claim has the name of its device. */
static void hold(const char *device, const char *const *pods)
{
    const char *consumers = "";
    for (; *pods; pods++)
        consumers = TEXT("%s{resource: pods, name: %s, uid: %s}, ", consumers, *pods, *pods);
    put_yaml(cache,
             "{" DRA "kind: ResourceClaim, metadata: {name: %s, namespace: ns}, spec: {devices: "
             "{requests: [{exactly: {deviceClassName: gpu.nvidia.com}}]}}, status: {reservedFor: "
             "[%s], allocation: {nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: "
             "metadata.name, operator: In, values: [b1-r1-n1]}]}]}, devices: {results: [{driver: "
             "d, pool: p, device: %s}]}}}}",
             device, consumers, device);
}

static void ask_for(const char *request, const char *constraints)
{
    put_yaml(cache,
             "{" DRA
             "kind: ResourceClaimTemplate, metadata: {name: t, namespace: ns}, spec: {spec: "
             "{devices: {requests: [{exactly: {deviceClassName: gpu.nvidia.com, %s}}], "
             "constraints: [%s]}}}}",
             request, constraints);
    URGENT_GANG(1, .spec = FROM_TEMPLATE);
}

/* One node, whose devices `old` and `new` are held by the pods v1 and v2. */
static void open_devices(void)
{
    open_fleet(1, 1, 0);
    put_class("");
    put_yaml(cache,
             "{" DRA "kind: ResourceSlice, metadata: {name: s}, spec: {driver: d, pool: {name: "
             "p}, nodeName: b1-r1-n1, devices: [{name: old, attributes: {model: {string: "
             "old}}}, {name: new, attributes: {model: {string: new}}}]}}");
    hold("old", WORDS("v1"));
    hold("new", WORDS("v2"));
    RUN("v1", .node = "b1-r1-n1", .spec = CLAIMS("old"));
    RUN("v2", .node = "b1-r1-n1", .spec = CLAIMS("new"));
}

static void a_victim_frees_the_very_devices_that_it_holds(void **state)
{
    open_devices();
    ask_for(SELECTS("device.attributes['d'].model == 'new'"), "");
    assert_string_equal(victims(), "v2");
    ask_for(SELECTS("device.attributes['d'].model == 'old'"), "");
    assert_string_equal(victims(), "v1");
    rules.spared = (struct strings){(const char *[]){"v1"}, 1};
    assert_string_equal(victims(), "none helps");
}

static void a_shared_claim_is_freed_by_the_last_of_its_pods(void **state)
{
    open_devices();
    ask_for("count: 2", "");
    hold("new", WORDS("v2", "v3"));
    RUN("v3", .node = "b1-r1-n1", .spec = CLAIMS("new"));
    assert_string_equal(victims(), "v1 v2 v3");
    RUN("v3", .node = "b1-r1-n1", .spec = CLAIMS("new"), .priority = URGENT);
    assert_string_equal(victims(), "none helps");
    RUN("v3", .spec = CLAIMS("new"));
    assert_string_equal(victims(), "none helps");
}

static void a_claim_that_outlives_its_pod_can_be_awaited(void **state)
{
    open_devices();
    ask_for("count: 1", "");
    drop_object(cache, &pod_kind, "v1");
    assert_string_equal(victims(), "v2");
    rules.awaits_devices = true;
    assert_string_equal(victims(), "");
}

static void nobody_is_evicted_for_devices_that_may_not_suit(void **state)
{
    open_devices();
    ask_for(UNREADABLE, "");
    assert_string_equal(victims(), "none helps");
    ask_for("count: 2", "{matchAttribute: d/model}");
    assert_string_equal(victims(), "none helps");
    ask_for("count: 2", "");
    assert_string_equal(victims(), "v1 v2");
    put_class("extendedResourceName: nvidia.com/gpu, " UNREADABLE);
    assert_string_equal(victims(), "none helps");
    URGENT_GANG(1, .gpus = 2);
    assert_string_equal(victims(), "none helps");
    put_class("extendedResourceName: nvidia.com/gpu");
    assert_string_equal(victims(), "v1 v2");
}

static void moved_work_keeps_away_from_the_gang_that_it_avoids(void **state)
{
    open_fleet(1, 2, 8);
    RUN("v", .node = "b1-r1-n1", .gpus = 1, .labels = "topogate.io/movable: 'true'",
        .spec = AVOIDS("a", HOST));
    RUN("fixed", .node = "b1-r1-n2", .gpus = 5);
    URGENT_GANG(1, .gpus = 7, .labels = "app: a");
    struct gangs movable = movable_work(cache, &arena, false);
    struct place_request urgent = request();
    struct place_request empty = place_request_of(urgent.gang, PLACE_IDEAL);
    struct span ideal = place_gang(snapshot(), &empty).span;
    choice = victims_to_move(snapshot(), &urgent, &ideal, &movable, 0);
    assert_string_equal(chosen_names(), "v");
    assert_string_equal(choice.moves->placement.nodes[0]->name, "b1-r1-n2");
}

enum {
    RACK_SIZE = 3,
    NODES = 2 * RACK_SIZE,
    JOBS = 9,
    MOST_ROLES_DRAWN = 2,
};

enum tie {
    TIE_NONE,
    TIE_PORT,
    TIE_NODE, /* anti-affinity, as is the next */
    TIE_RACK,
};

/* A seeded case, with what brute force needs to know of it. */
struct scene {
    unsigned short dice[3];
    struct job {
        int priority;
        int pods;
        int gpus[NODES];
        enum tie tie;
        int minimum; /* for a pod of an elastic gang's surplus, 1 + the job that is the rest */
    } jobs[JOBS];
    int gpus[MOST_ROLES_DRAWN], counts[MOST_ROLES_DRAWN];
    bool in_one_rack, has_port;
};

static int roll(struct scene *scene, int least, int most)
{
    return least + (int)(nrand48(scene->dice) % (most - least + 1));
}

static void draw_jobs(struct scene *scene, enum tie widest_tie)
{
    static const char *const specs[] = {"", "", AVOIDS("a", HOST), AVOIDS("a", "rack")};
    int used[NODES] = {0};
    for (int id = 0; id < JOBS; id++) {
        struct job *job = &scene->jobs[id];
        int size = roll(scene, 0, 1) ? 1 : roll(scene, 2, 3);
        job->priority = roll(scene, 0, 6) / 3 * URGENT / 2;
        job->tie = roll(scene, 0, 2) ? TIE_NONE : (enum tie)roll(scene, 0, (int)widest_tie);
        for (int rank = 0; rank < size; rank++) {
            int node = roll(scene, 0, NODES - 1);
            int gpus = roll(scene, 1, 6);
            if (used[node] + gpus > 8)
                continue;
            RUN(TEXT("j%d-%d", id, rank), .gpus = gpus, .priority = job->priority,
                .node = TEXT("b1-r%d-n%d", node / RACK_SIZE + 1, node % RACK_SIZE + 1),
                .labels = size > 1 ? TEXT(IN_GANG("j%d", "%d"), id, size) : "",
                .spec = specs[job->tie], .container = job->tie == TIE_PORT ? PORT : "");
            used[node] += gpus;
            job->gpus[node] += gpus;
            job->pods++;
        }
    }
}

/* Each takes three places among the jobs: its minimum, and two pods of surplus. */
static void draw_elastic_jobs(struct scene *scene)
{
    int used[NODES] = {0};
    for (int first = 0; first < JOBS; first += 3) {
        int least = roll(scene, 1, 2);
        int priority = roll(scene, 0, 3) / 3 * URGENT / 2;
        for (int rank = 0; rank < least + 2; rank++) {
            int id = first + MAX(rank - least + 1, 0);
            int gpus = roll(scene, 1, 4);
            int node = roll(scene, 0, NODES - 1);
            while (used[node] + gpus > 8)
                if ((node = roll(scene, 0, NODES - 1)) == 0)
                    gpus = 1;
            RUN(TEXT("j%d-%d", id, rank), .gpus = gpus, .priority = priority,
                .node = TEXT("b1-r%d-n%d", node / RACK_SIZE + 1, node % RACK_SIZE + 1),
                .labels = TEXT(IN_GANG("j%d", "%d") ", topogate.io/gang-min-size: '%d', "
                                                    "topogate.io/rank: '%d'",
                               first, least + 2, least, rank));
            used[node] += gpus;
            struct job *job = &scene->jobs[id];
            job->priority = priority;
            job->minimum = id == first ? 0 : first + 1;
            job->gpus[node] += gpus;
            job->pods++;
        }
    }
}

static void draw_gang(struct scene *scene, int roles, bool may_have_port)
{
    scene->in_one_rack = roll(scene, 0, 1);
    scene->has_port = may_have_port && roll(scene, 0, 1);
    for (int role = 0; role < roles; role++) {
        scene->gpus[role] = roles > 1 ? roll(scene, 2, 8) : 2 << roll(scene, 0, 2);
        scene->counts[role] = roles > 1 || scene->has_port ? roll(scene, 1, 2)
                                                           : roll(scene, 8, 32) / scene->gpus[role];
    }
    int size = scene->counts[0] + scene->counts[1];
    for (int rank = 0; rank < size; rank++)
        RUN(TEXT("a-%d", rank), .gpus = scene->gpus[rank >= scene->counts[0]], .priority = URGENT,
            .labels = TEXT("app: a, " IN_GANG("a", "%d") ", %s", size,
                           scene->in_one_rack ? IN_ONE_RACK : ""),
            .container = scene->has_port ? PORT : "");
}

static bool members_fit(const struct scene *scene, int *free_gpus, int nodes, int rank)
{
    if (rank == scene->counts[0] + scene->counts[1])
        return true;
    int gpus = scene->gpus[rank >= scene->counts[0]];
    for (int node = 0; node < nodes; node++) {
        int before = free_gpus[node];
        if (before < gpus)
            continue;
        free_gpus[node] = scene->has_port ? 0 : before - gpus;
        bool fits = members_fit(scene, free_gpus, nodes, rank + 1);
        free_gpus[node] = before;
        if (fits || !scene->counts[1]) /* alike members need no second try */
            return fits;
    }
    return false;
}

static bool is_enough(const struct scene *scene, int set)
{
    for (int id = 0; id < JOBS; id++)
        if (scene->jobs[id].minimum && set >> (scene->jobs[id].minimum - 1) & 1 && !(set >> id & 1))
            return false;
    int free_gpus[NODES] = {8, 8, 8, 8, 8, 8};
    for (const struct job *job = scene->jobs; job < scene->jobs + JOBS; job++, set >>= 1)
        for (int node = 0; !(set & 1) && node < NODES; node++) {
            bool bars = job->tie > TIE_PORT || (job->tie == TIE_PORT && scene->has_port);
            free_gpus[node] -= job->gpus[node] && bars ? 8 : job->gpus[node];
            for (int i = 0; job->gpus[node] && job->tie == TIE_RACK && i < RACK_SIZE; i++)
                free_gpus[node / RACK_SIZE * RACK_SIZE + i] = 0;
        }
    return scene->in_one_rack ? members_fit(scene, free_gpus, RACK_SIZE, 0) ||
                                    members_fit(scene, free_gpus + RACK_SIZE, RACK_SIZE, 0)
                              : members_fit(scene, free_gpus, NODES, 0);
}

enum {
    PRIORITY_COST = 1000000
};

/* The top priority, GPUs, GPUs that are no surplus, and pods; INT_MAX if the set will not do. */
static int cost_of(const struct scene *scene, int set)
{
    int priority = 0;
    int cost = 0;
    for (int id = 0; id < JOBS; id++) {
        if (!(set >> id & 1))
            continue;
        priority = MAX(priority, scene->jobs[id].priority);
        cost += scene->jobs[id].pods;
        for (int node = 0; node < NODES; node++)
            cost += (scene->jobs[id].minimum ? 10000 : 10100) * scene->jobs[id].gpus[node];
    }
    return priority < URGENT && is_enough(scene, set) ? PRIORITY_COST * priority + cost : INT_MAX;
}

/* Every set is enough, has the lowest top priority, and has no victim that could be spared. */
static void compare_with_brute_force(int seeds, enum tie widest_tie, int roles, bool is_cheapest,
                                     bool elastic)
{
    int evictions = 0;
    for (int seed = 0; seed < seeds; seed++) {
        struct scene scene = {.dice = {0x330e, (unsigned short)seed, 0}};
        open_fleet(2, RACK_SIZE, 8);
        if (elastic)
            draw_elastic_jobs(&scene);
        else
            draw_jobs(&scene, widest_tie);
        draw_gang(&scene, roles, widest_tie != TIE_NONE);
        int least = INT_MAX;
        for (int set = 0; set < 1 << JOBS; set++)
            least = MIN(least, cost_of(&scene, set));

        const char *names = victims();
        int chosen = 0;
        for (size_t i = 0; i < choice.victim_count; i++)
            chosen |= 1 << (choice.victims[i]->object.name[1] - '0');
        int cost = cost_of(&scene, chosen);
        if (is_cheapest ? cost != least : cost / PRIORITY_COST != least / PRIORITY_COST)
            fail_msg("seed %d: %s cost %d, and the least is %d", seed, names, cost, least);
        assert_int_equal(choice.victim_count, least == INT_MAX ? 0 : cost % 100);
        for (int id = 0; id < JOBS; id++)
            if (chosen >> id & 1 && is_enough(&scene, chosen & ~(1 << id)))
                fail_msg("seed %d: j%d could be spared among %s", seed, id, names);
        evictions += chosen != 0;
    }
    assert_in_range(evictions, seeds * 3 / 10, seeds * 9 / 10);
}

static void the_set_is_the_cheapest_of_all(void **state)
{
    compare_with_brute_force(1000, TIE_NONE, 1, true, false);
}

static void so_it_is_with_elastic_gangs(void **state)
{
    compare_with_brute_force(500, TIE_NONE, 1, true, true);
}

static void so_it_is_with_ports_and_anti_affinity_on_one_node(void **state)
{
    compare_with_brute_force(500, TIE_NODE, 1, true, false);
}

static void with_anti_affinity_on_racks_or_with_roles_no_victim_could_be_spared(void **state)
{
    compare_with_brute_force(500, TIE_RACK, 1, false, false);
    compare_with_brute_force(500, TIE_RACK, MOST_ROLES_DRAWN, false, false);
}

#define TEST(name) cmocka_unit_test_teardown(name, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(nobody_is_evicted_unless_the_whole_gang_could_start_in_its_level),
        TEST(a_victim_gang_counts_goes_and_is_spared_whole),
        TEST(leaving_pods_go_first_and_then_those_that_overran),
        TEST(the_span_may_be_limited),
        TEST(a_victims_host_port_goes_with_it),
        TEST(anti_affinity_in_either_direction_makes_a_victim_on_another_node),
        TEST(a_gang_never_counts_on_being_near_a_victim),
        TEST(victims_leave_the_spread_counts),
        TEST(nobody_is_evicted_by_a_namespace_label_that_is_not_known),
        TEST(a_victim_frees_the_very_devices_that_it_holds),
        TEST(a_shared_claim_is_freed_by_the_last_of_its_pods),
        TEST(a_claim_that_outlives_its_pod_can_be_awaited),
        TEST(nobody_is_evicted_for_devices_that_may_not_suit),
        TEST(moved_work_keeps_away_from_the_gang_that_it_avoids),
        TEST(the_set_is_the_cheapest_of_all),
        TEST(so_it_is_with_elastic_gangs),
        TEST(so_it_is_with_ports_and_anti_affinity_on_one_node),
        TEST(with_anti_affinity_on_racks_or_with_roles_no_victim_could_be_spared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
