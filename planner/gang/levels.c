/* Which members must share a domain: by topogate's keys, their operator's and their group's. */
#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "planner/gang/build.h"
#include "planner/gang/joint.h"
#include "planner/gang/operator_pod.h"

#include <sys/param.h>

struct confining {
    struct gang_builder *builder;
    struct gang *gang;
    struct arena *arena;
    uint64_t *keys; /* by member; all 0 between two confinements */
};

static void confine(struct confining *confining, struct confinement where)
{
    struct gang *gang = confining->gang;
    for (size_t i = 0; i < gang->member_count; i++) {
        if (!confining->keys[i] || !gang->members[i].pinned)
            continue;
        confining->keys[i] = 0;
        gang_note_ignored(
            confining->arena, gang,
            "Kueue has chosen its nodes, so its required levels and segments are not applied");
    }
    gang_confine(confining->arena, gang, where, confining->keys);
    memset(confining->keys, 0, gang->member_count * sizeof *confining->keys);
}

/* The members of these roles: together, or in runs of `size` ranks from `first`. */
static void confine_roles(struct confining *confining, uint64_t roles, struct confinement where,
                          int first, int size)
{
    for (size_t i = 0; i < confining->gang->member_count; i++) {
        const struct member *member = &confining->gang->members[i];
        if (roles >> member->role & 1)
            confining->keys[i] = 1 + (uint64_t)(size ? MAX(member->rank - first, 0) / size : 0);
    }
    confine(confining, where);
}

static struct confinement at_level(int level)
{
    return (struct confinement){.level = level};
}

static struct confinement on_label(const char *label)
{
    return (struct confinement){.level = -1, .label = label};
}

static void add_role_levels(struct confining *confining, size_t index)
{
    const struct gang_builder *builder = confining->builder;
    const struct role_builder *role = &builder->roles[index];
    const int *values = role->spec.values;
    uint64_t own = (uint64_t)1 << index;
    if (values[SPEC_REQUIRED_LEVEL] >= 0)
        confine_roles(confining, own, at_level(values[SPEC_REQUIRED_LEVEL]), 0, 0);
    if (values[SPEC_SEGMENT_SIZE] > 0 && values[SPEC_SEGMENT_LEVEL] >= 0)
        confine_roles(confining, builder->whole_segments ? UINT64_MAX : own,
                      at_level(values[SPEC_SEGMENT_LEVEL]),
                      builder->whole_segments ? 0 : confining->gang->roles[index].first_rank,
                      values[SPEC_SEGMENT_SIZE]);
    if (role->declared && role->declared->topology)
        confine_roles(confining, own,
                      confinement_by_label(builder->context->policy, role->declared->topology), 0,
                      0);
}

static void add_workload_topologies(struct confining *confining)
{
    const struct gang_builder *builder = confining->builder;
    const struct workload *workload = builder->workload;
    if (workload->ignored)
        gang_note_ignored(confining->arena, confining->gang, workload->ignored);
    for (size_t i = 0; i < workload->topology_count; i++) {
        uint64_t roles = 0;
        for (size_t at = 0; at < confining->gang->role_count; at++) {
            const struct role *declared = builder->roles[at].declared;
            uint64_t wanted = workload->topologies[i].roles;
            roles |= (uint64_t)(declared ? wanted >> (declared - workload->roles) & 1
                                         : wanted == UINT64_MAX)
                     << at;
        }
        confine_roles(confining, roles,
                      confinement_by_label(builder->context->policy, workload->topologies[i].label),
                      0, 0);
    }
}

/* Gives a member's subgroup, or 0, and where that must stay. */
typedef uint64_t subgroup_reader(const struct confining *confining, const struct member *member,
                                 struct confinement *where);

/* Members may differ in where: one round for each. */
static void confine_each(struct confining *confining, subgroup_reader *read)
{
    struct gang *gang = confining->gang;
    bool *done = NULL;
    for (int rounds = 0; rounds < MOST_CONFINEMENTS; rounds++) {
        struct confinement first = {0};
        bool any = false;
        for (size_t i = 0; i < gang->member_count; i++) {
            struct confinement where = {0};
            uint64_t key = done && done[i] ? 0 : read(confining, &gang->members[i], &where);
            first = key && !any ? where : first;
            if (!key || where.level != first.level || !text_equal(where.label, first.label))
                continue;
            done = done ? done : ARENA_NEW(confining->arena, bool, gang->member_count);
            done[i] = any = true;
            confining->keys[i] = key;
        }
        if (!any)
            return;
        confine(confining, first);
    }
}

/* Each of a JobSet's Jobs, or a LeaderWorkerSet's whole group. */
static uint64_t exclusive_topology(const struct confining *confining, const struct member *member,
                                   struct confinement *where)
{
    const struct gang_builder *builder = confining->builder;
    const char *each_job = job_set_exclusive_topology(member->pod);
    const char *label = each_job ? each_job : pod_setting(member->pod, KEY_LWS_EXCLUSIVE);
    if (!label || !*label)
        return 0;
    *where = confinement_by_label(builder->context->policy, label);
    if (!each_job)
        return 1;
    uint64_t job = hash_text(
        HASH_START, labels_get(&member->pod->labels, "jobset.sigs.k8s.io/replicatedjob-name"));
    return hash_text(job, labels_get(&member->pod->labels, "jobset.sigs.k8s.io/job-index")) | 1;
}

static uint64_t lws_subgroup(const struct confining *confining, const struct member *member,
                             struct confinement *where)
{
    const struct policy *policy = confining->builder->context->policy;
    const char *label = pod_setting(member->pod, KEY_LWS_SUBGROUP_TOPOLOGY);
    const char *level = pod_setting(member->pod, KEY_SEGMENT_SIZE)
                            ? NULL
                            : pod_setting(member->pod, KEY_SEGMENT_LEVEL);
    if (level && policy_level(policy, level) >= 0)
        *where = at_level(policy_level(policy, level));
    else if (label && *label)
        *where = confinement_by_label(policy, label);
    else
        return 0;
    int subgroup = lws_subgroup_index(member->pod);
    return subgroup < 0 ? 0 : (uint64_t)subgroup + 1;
}

/* The scheduler goes by the label's value, whatever the levels above it are. */
static uint64_t native_topology(const struct confining *confining, const struct member *member,
                                struct confinement *where)
{
    struct native_group group = pod_native_group(confining->builder->context->store, member->pod);
    if (group.role && group.object->ignored)
        gang_note_ignored(confining->arena, confining->gang, group.object->ignored);
    if (!group.role || !group.role->topology)
        return 0;
    *where = on_label(group.role->topology);
    return hash_text(HASH_START, member->pod->group->key) | 1;
}

/* Segments are how a role says for itself how it spans cliques. */
static uint64_t compute_domain(const struct confining *confining, const struct member *member,
                               struct confinement *where)
{
    const struct gang_builder *builder = confining->builder;
    const char *claim = member->pod->claim_count && !member->pinned
                            ? pod_compute_domain(builder->context, member->pod)
                            : NULL;
    if (!claim || builder->whole_segments ||
        builder->roles[member->role].spec.values[SPEC_SEGMENT_SIZE] > 0 ||
        pod_setting(member->pod, KEY_KUEUE_SLICE_TOPOLOGY) ||
        pod_setting(member->pod, KEY_KUEUE_SLICE_CONSTRAINTS) ||
        pod_setting(member->pod, KEY_LWS_SUBGROUP_TOPOLOGY))
        return 0;
    *where = (struct confinement){.level = -1, .label = KEY_GPU_CLIQUE, .if_possible = true};
    return hash_text(HASH_START, claim) | 1;
}

/* Grove writes the set's own constraint on the base gang, where it means the whole replica. */
static const char *grove_replica_label(const struct store *store, const struct pod *pod)
{
    const char *name = grove_base_gang(pod);
    const struct workload *base =
        name
            ? (const struct workload *)store_get(store, &pod_gang_kind, pod->object.namespace, name)
            : NULL;
    return base && base->topology_count && base->topologies->roles == UINT64_MAX
               ? base->topologies->label
               : NULL;
}

void builder_add_levels(struct gang_builder *builder, bool cliques)
{
    struct gang *gang = builder->gang;
    struct arena *arena = builder->context->arena;
    struct confining confining = {builder, gang, arena,
                                  ARENA_NEW(arena, uint64_t, gang->member_count)};
    if (builder->spec.values[SPEC_GANG_LEVEL] >= 0)
        confine_roles(&confining, UINT64_MAX, at_level(builder->spec.values[SPEC_GANG_LEVEL]), 0,
                      0);
    for (size_t i = 0; i < gang->role_count; i++)
        add_role_levels(&confining, i);
    if (builder->workload)
        add_workload_topologies(&confining);
    const char *replica = builder->gang->replica_label =
        grove_replica_label(builder->context->store, builder->first->pod);
    if (replica)
        confine_roles(&confining, UINT64_MAX,
                      confinement_by_label(builder->context->policy, replica), 0, 0);
    if (builder->spec.has_operator_keys) {
        confine_each(&confining, exclusive_topology);
        confine_each(&confining, lws_subgroup);
    }
    confine_each(&confining, native_topology);
    if (cliques)
        confine_each(&confining, compute_domain);
}
