#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "tests/sim/seeds/draw.h"

static void add_setting(struct world *world, struct strings *settings, int percent, const char *key,
                        const char *const *values)
{
    int64_t count = 0;
    while (values[count])
        count++;
    if (world_chance(world, percent))
        *ARENA_PUSH(&world->arena, settings->items, settings->count) =
            TEXT(world, "%s: %s", key, values[world_draw(world, count)]);
}

static const char *draw_placement(struct world *world)
{
    const struct {
        int percent;
        const char *key;
        const char *const *values;
    } settings[] = {
        {25, "preemption", WORDS("false")},
        {35, "requeue", WORDS("false")},
        {30, "consolidate", WORDS("true")},
        {50, "patience", WORDS("5s", "40s", "2m")},
        {20, "widePercent", WORDS("5", "50")},
        {70, "claimAfter", WORDS("0s", "3s", "20s", "1m")},
        {30, "maxClaims", WORDS("0", "2", "3")},
        {30, "settle", WORDS("0s", "2s")},
        {100, "holdLimit", WORDS("5s", "15s", "30s")},
        {80, "startTimeout", WORDS("10s", "1m")},
        {20, "shortestFirst", WORDS("true")},
        {15, "keepSmallTogether", WORDS("true")},
        {30, "schedulingGate", WORDS("true", "auto")},
        {25, "nominate", WORDS("false")},
        {30, "evictIncomplete", WORDS("true", "false")},
    };
    struct strings drawn = {0};
    for (size_t i = 0; i < COUNT(settings); i++)
        add_setting(world, &drawn, settings[i].percent, settings[i].key, settings[i].values);
    return strings_join(&world->arena, &drawn, ", ");
}

static const char *draw_reservations(struct world *dice, struct world *world)
{
    static const char *const namespaces[] = {"ns", "second", "third"};
    static const char *const nodes[] = {"nodes: 1", "nodes: 2", "nodeSelector: {rack: r2}",
                                        "nodes: 1, nodeSelector: {rack: r1}"};
    struct strings drawn = {0};
    for (int64_t left = ONE_OF(dice, 0, 0, 0, 0, 0, 1, 1, 2); left; left--) {
        const char *namespace = namespaces[world_draw(dice, COUNT(namespaces))];
        const char *which = nodes[world_draw(dice, COUNT(nodes))];
        int64_t after = ONE_OF(dice, 0, 10 * SECOND, 30 * SECOND, 90 * SECOND, 48 * HOUR);
        int64_t lasts = ONE_OF(dice, 20 * SECOND, 2 * MINUTE, 10 * HOUR);
        *LIST_PUSH(&world->arena, &drawn) =
            TEXT(world, "{name: r%d, namespaces: [%s], %s, start: '%s', end: '%s'}", (int)left,
                 namespace, which, world_stamp(world, after), world_stamp(world, after + lasts));
    }
    return strings_join(&world->arena, &drawn, ", ");
}

static void draw_faults(struct world *world)
{
    struct faults *faults = &world->faults;
    faults->failed_write_percent = (int)ONE_OF(world, 0, 0, 5, 25);
    faults->lost_reply_percent = (int)ONE_OF(world, 0, 0, 20);
    faults->write_delay = ONE_OF(world, 0, 0, 50, 800, 4 * SECOND);
    faults->binding_delay = ONE_OF(world, 0, 30, 600, 3 * SECOND);
    TELL(world, "%d%% of writes fail, %d%% of replies are lost; writes take %d ms, bindings %d ms",
         faults->failed_write_percent, faults->lost_reply_percent, (int)faults->write_delay,
         (int)faults->binding_delay);
}

void draw_policy_reload(struct world *world)
{
    const char *placement = draw_placement(world);
    world->reloaded_at = world->now;
    TELL(world, "the placement becomes {%s}", placement);
    world_set_spec(world, TEXT(world, "placement: {%s}, %s", placement, world->rest_of_spec));
}

void draw_node(struct world *world, int block, int rack, int node)
{
    const char *name = TEXT(world, "b%d-r%d-n%d", block, rack, node);
    bool has_pools = world->extras & NODE_POOLS;
    int gpus = has_pools ? (int)ONE_OF(world, 4, 4, 4, 2, 8) : 4;
    const char *pool = has_pools && world_chance(world, 35) ? "second" : "first";
    const char *model = world->extras & GPU_MODELS && world_chance(world, 40) ? "H200" : "H100";
    struct record *record = world_add_node(
        world, name, gpus,
        TEXT(world, "block: b%d, rack: r%d%s%s", block, rack,
             has_pools ? TEXT(world, ", pool: %s", pool) : "",
             world->extras & GPU_MODELS ? TEXT(world, ", " KEY_GPU_PRODUCT ": %s", model) : ""));
    EACH_POD (pod, world)
        if (pod->node && text_equal(pod->node->name, name)) {
            pod->node = record; /* it has registered again, before its pods were collected */
            pod->vanishes_at = pod->record.object->deleting ? pod->vanishes_at : 0;
        }
    bool is_tainted = text_equal(pool, "second") && world_chance(world, 50);
    if (is_tainted)
        world_patch(world, record, "spec: {taints: [{key: pool, effect: NoSchedule}]}");
    if (world->extras & FEW_CPUS)
        world_patch(world, record, "status: {allocatable: {cpu: 16}}");
    if (world->extras & (NODE_POOLS | GPU_MODELS))
        TELL(world, "%s has %d %s, in the %s pool%s", name, gpus, model, pool,
             is_tainted ? ", tainted" : "");
}

struct world *draw_world(unsigned seed, unsigned extras, FILE *story)
{
    /* Only its dice and its arena are used, as a world cannot be opened without its policy. */
    struct world before = {0};
    uint64_t mixed = hash_number(hash_number(HASH_START, seed), seed);
    memcpy(before.dice, &mixed, sizeof before.dice);
    const char *placement = draw_placement(&before);
    const char *teams =
        world_chance(&before, 25) ? "{name: first, namespaces: [ns, second], share: 3}" : "";
    struct world *world =
        world_open_spec(TEXT(&before, "placement: {%s}, teams: [%s]", placement, teams));
    memcpy(world->dice, before.dice, sizeof world->dice);
    world->story = story;
    before.dice[1] ^= (unsigned short)seed | 1; /* or the world would draw the same again */
    const char *reservations = draw_reservations(&before, world);
    world->extras = extras;
    world->rest_of_spec = TEXT(world, "teams: [%s], reservations: [%s]", teams, reservations);
    const char *spec = TEXT(world, "placement: {%s}, %s", placement, world->rest_of_spec);
    if (*reservations)
        world_set_spec(world, spec);
    TELL(world, "%s", spec);
    arena_free(&before.arena);

    struct fleet fleet = {.gpus = 4};
    fleet.blocks = (int)ONE_OF(world, 1, 1, 1, 2);
    fleet.racks = (int)ONE_OF(world, 1, 2, 2);
    fleet.nodes = fleet.blocks * fleet.racks > 2 ? 2 : (int)ONE_OF(world, 2, 2, 3);
    fleet.dra = world_chance(world, 12);
    TELL(world, "%d blocks of %d racks of %d nodes of %d GPUs%s", fleet.blocks, fleet.racks,
         fleet.nodes, fleet.gpus, fleet.dra ? ", by DRA" : "");
    world->uses_dra = fleet.dra;
    for (int block = 1; block <= fleet.blocks; block++)
        for (int rack = 1; rack <= fleet.racks; rack++)
            for (int node = 1; node <= fleet.nodes; node++)
                draw_node(world, block, rack, node);
    world->autoscaler =
        (struct autoscaler){.most_nodes = (int)ONE_OF(world, 0, 0, 0, 1, 3), .gpus = fleet.gpus};
    if (world_chance(world, 40))
        draw_faults(world);
    return world;
}
