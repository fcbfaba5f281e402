#include "tests/support/rig.h"

#include "base/format/yaml.h"
#include "simulate/even_fleet.h"

#include <stdlib.h>

#define GPU "nvidia.com/gpu"

void rig_open(struct rig *rig, const char *placement, const char *topology)
{
    *rig = (struct rig){.now = 1000 * HOUR};
    struct error error;
    const char *text = arena_printf(&rig->arena,
                                    "{apiVersion: policy.platform/v1, kind: GpuFabric, "
                                    "metadata: {name: test}, "
                                    "spec: {levels: [block, rack, nvlink-domain], placement: %s}}",
                                    placement);
    const struct policy *policy = policy_parse("policy", text, strlen(text), &error);
    if (!policy)
        fail_msg("%s", error.text);
    rig->cache = cache_new(policy);
    policy_release(policy);
    if (topology && !even_fleet_add(rig->cache, topology, &error))
        fail_msg("%s", error.text);
}

void rig_close(struct rig *rig)
{
    cache_free(rig->cache);
    arena_free(&rig->arena);
}

static void put(struct rig *rig, const struct kind *kind, const char *text)
{
    struct documents documents;
    struct error error;
    const struct object *object =
        yaml_parse(&rig->arena, "object", text, strlen(text), &documents, &error)
            ? object_read(kind, documents.items[0], "object", &error)
            : NULL;
    if (!object)
        fail_msg("%s", error.text);
    cache_apply(rig->cache, &(struct watch_event){WATCH_PUT, kind, object});
    object_release(object);
}

struct node_info *rig_node_named(const struct rig *rig, const char *name)
{
    return must(cluster_node(cache_cluster(rig->cache), name));
}

struct node_info *rig_node(struct rig *rig, const char *name, int gpus, const char *labels)
{
    put(rig, &node_kind,
        arena_printf(&rig->arena,
                     "{metadata: {name: %s, labels: {%s}}, status: {allocatable: {" GPU ": %d}}}",
                     name, labels, gpus));
    return rig_node_named(rig, name);
}

void rig_bind(struct rig *rig, struct rig_pod pod)
{
    const char *labels =
        pod.gang ? arena_printf(&rig->arena, "topogate.io/gang: %s, topogate.io/gang-size: '%d'",
                                pod.gang, pod.gang_size)
                 : "";
    put(rig, &pod_kind,
        arena_printf(&rig->arena,
                     "{metadata: {name: %s, labels: {%s}%s}, spec: {nodeName: %s, priority: %d, "
                     "containers: [{name: main, resources: {limits: {" GPU ": %d}}}]}}",
                     pod.name ? pod.name : pod.node, labels,
                     pod.terminating ? ", deletionTimestamp: '2030-01-01T00:00:00Z'" : "", pod.node,
                     pod.priority, pod.gpus));
}

void rig_delete(struct rig *rig, const char *pod_name)
{
    const struct object *pod = object_retain(must((void *)store_get(
        cluster_store(cache_cluster(rig->cache)), &pod_kind, "default", pod_name)));
    cache_apply(rig->cache, &(struct watch_event){WATCH_DELETE, &pod_kind, pod});
    object_release(pod);
}

struct gang *rig_gang(struct rig *rig, const char *name, int size, int gpus)
{
    struct error error;
    const char *text = "{\"spec\": {\"containers\": [{\"name\": \"main\"}]}}";
    const cJSON *template = json_parse(&rig->arena, text, strlen(text), &error);
    struct reader reader = {.root = template, .arena = &rig->arena, .error = &error};
    const struct pod *pod = pod_read_template(&reader, template, "default");
    struct resources demand = resources_plus(&rig->arena, &(struct resources){0}, GPU, gpus);
    struct gang *gang = ARENA_NEW(&rig->arena, struct gang, 1);
    *gang = (struct gang){
        .key = name,
        .namespace = "default",
        .name = name,
        .created = rig->now,
        .size = (size_t)size,
        .members = ARENA_NEW(&rig->arena, struct member, (size_t)size),
        .member_count = (size_t)size,
        .required_level = -1,
        .patience = cache_policy(rig->cache)->placement.patience,
    };
    for (int rank = 0; rank < size; rank++)
        gang->members[rank] = (struct member){.pod = pod, .rank = rank, .demand = demand};
    return gang;
}

static void add_plan(struct rig *rig, const struct member *member)
{
    struct assignment *assignment = ARENA_NEW(&rig->arena, struct assignment, 1);
    *assignment = member_assignment(member);
    assignment->pod = "planned";
    *ARENA_PUSH(&rig->arena, rig->ledger.plans, rig->ledger.plan_count) =
        (struct plan){"planned", 0, assignment, 1};
}

void rig_fix(struct rig *rig, struct member *member, const char *node)
{
    member->node = rig_node_named(rig, node);
    add_plan(rig, member);
}

struct queue_result rig_pass(struct rig *rig, struct gang **gangs)
{
    struct arena *arena = &rig->arena;
    struct timers timers = {{rig->now, rig->now}, NEVER};
    struct ledger *stored =
        memcpy(ARENA_NEW(arena, struct ledger, 1), &rig->ledger, sizeof *stored);
    rig->reservations = ledger_reservations(arena, stored, rig->cache, rig->now);
    struct queue_input input = {.snapshot = snapshot_new(rig->cache, rig->reservations, arena),
                                .ledger = stored,
                                .timers = &timers,
                                .spared = rig->spared,
                                .wide_credit = rig->wide_credit};
    struct names *keys = NULL;
    for (; *gangs; gangs++) {
        *ARENA_PUSH(arena, input.decisions, input.count) = decision_for(*gangs);
        names_add(&keys, arena, (*gangs)->key, NULL);
    }
    for (size_t i = 0; i < stored->claim_count; i++)
        if (!names_get(keys, stored->claims[i].gang).count)
            reservations_lift_all(rig->reservations, stored->claims[i].gang, true);
    size_t rows = rig->reservations->all.count;
    struct queue_result result = queue_run(&input);

    rig->revisit = timers.wake;
    rig->wide_credit = result.wide_credit;
    rig->ledger.claims = NULL;
    rig->ledger.claim_count = 0;
    for (size_t i = 0; i < result.count; i++)
        if (result.decisions[i].claim.gang)
            *ARENA_PUSH(arena, rig->ledger.claims, rig->ledger.claim_count) =
                claim_copy(arena, &result.decisions[i].claim);
    for (; rows < rig->reservations->all.count; rows++) {
        const struct reservation *row = rig->reservations->all.items[rows];
        if (row->kind == RESERVED_BY_PLAN)
            add_plan(rig, &(struct member){.node = (struct node_info *)row->node,
                                           .demand = row->amount});
    }
    return result;
}

const char *rig_nodes(struct rig *rig, const struct gang *gang)
{
    struct strings names = {0};
    for (size_t i = 0; i < gang->member_count; i++)
        if (gang->members[i].node)
            *ARENA_PUSH(&rig->arena, names.items, names.count) = gang->members[i].node->name;
    return strings_join(&rig->arena, &names, " ");
}

const char *rig_claims(struct rig *rig, const struct decision *decision)
{
    struct strings names = {0};
    for (size_t i = 0; i < decision->claimed_count; i++)
        *ARENA_PUSH(&rig->arena, names.items, names.count) = decision->claimed[i]->name;
    return strings_join(&rig->arena, &names, " ");
}

const char *rig_victims(struct rig *rig, const struct decision *decision)
{
    struct strings names = {0};
    for (size_t i = 0; i < decision->victim_count; i++)
        *ARENA_PUSH(&rig->arena, names.items, names.count) = decision->victims[i]->object.name;
    if (names.count)
        qsort(names.items, names.count, sizeof *names.items, text_compare_naturally);
    return strings_join(&rig->arena, &names, " ");
}

int rig_roll(unsigned short dice[3], int least, int most)
{
    return least + (int)(erand48(dice) * (most - least + 1));
}

void rig_forget_plans(struct rig *rig)
{
    rig->ledger.plans = NULL;
    rig->ledger.plan_count = 0;
}

void rig_segment(struct rig *rig, struct gang *gang, int size, int level)
{
    uint64_t *keys = ARENA_NEW(&rig->arena, uint64_t, gang->member_count);
    for (size_t i = 0; i < gang->member_count; i++)
        keys[i] = 1 + i / (size_t)size;
    gang_confine(&rig->arena, gang, (struct confinement){.level = level}, keys);
}
