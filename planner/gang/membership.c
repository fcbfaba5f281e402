#include "planner/gang/membership.h"

#include "base/hash.h"
#include "cluster/fields/well_known.h"
#include "cluster/objects/devices.h"
#include "filter/filter.h"
#include "policy/gpus.h"
#include "policy/rdma.h"

static const char *setting(const struct pod *pod, const char *key)
{
    const char *value = key ? pod_setting(pod, key) : NULL;
    return value && *value ? value : NULL;
}

static int number(const struct pod *pod, const char *key)
{
    int64_t value = 0;
    return text_to_int(setting(pod, key), 0, MOST_REPLICAS, &value) ? (int)value : -1;
}

static bool is_owned(const struct workload_row *row, const struct pod *pod)
{
    return row->owns_pods && owner_is(&pod->controller, row->kinds[0]);
}

static bool has_any(const struct pod *pod, const char *const *keys)
{
    while (*keys && !setting(pod, *keys))
        keys++;
    return *keys != NULL;
}

static bool matches(const struct workload_row *row, const struct pod *pod)
{
    if (row->owns_pods && pod->controller.kind &&
        !(row->owns_jobs && owner_is(&pod->controller, &job_kind)))
        return is_owned(row, pod);
    const char *marker = setting(pod, row->marker_key);
    if (row->marker_values)
        return words_contain(row->marker_values, marker) && setting(pod, row->name_key);
    if (row->other_keys)
        return marker && has_any(pod, row->other_keys);
    return marker || setting(pod, row->name_key);
}

/* What tells this workload from an earlier one of its name, where the pod says. */
static const char *instance(const struct workload_row *row, const struct pod *pod)
{
    if (is_owned(row, pod))
        return pod->controller.uid;
    return row->name_key && !row->marker_values ? setting(pod, row->marker_key) : NULL;
}

static uint64_t origin_of(const struct membership *membership, const struct pod *pod,
                          const char *instance, const char *part)
{
    uint64_t origin = hash_text(hash_text(HASH_START, membership->row->name), membership->workload);
    return hash_text(hash_text(hash_text(origin, instance), part),
                     setting(pod, membership->row->attempt_key));
}

static void read_workload(const struct workload_row *row, const struct pod *pod,
                          struct membership *membership)
{
    const char *name = is_owned(row, pod) ? pod->controller.name : setting(pod, row->name_key);
    const char *role = setting(pod, row->role_keys[0]);
    membership->row = row;
    membership->workload = name ? name : setting(pod, row->marker_key);
    membership->role = role ? role : setting(pod, row->role_keys[1]);
    membership->replica = number(pod, row->replica_key);
    membership->index = number(pod, row->index_key);
    /* A pod of one of its Jobs cannot know the workload's UID, so none may go by it. */
    membership->origin = origin_of(membership, pod, row->owns_jobs ? NULL : instance(row, pod),
                                   setting(pod, row->part_key));
}

bool membership_read(const struct policy *policy, const struct pod *pod,
                     struct membership *membership)
{
    *membership =
        (struct membership){.given_name = setting(pod, KEY_GANG), .replica = -1, .index = -1};
    if (text_equal(membership->given_name, "none") || pod->resident)
        return false;
    const struct workload_table *table = policy->workloads;
    for (size_t i = 0; i < table->count && !membership->row; i++)
        if (matches(&table->rows[i], pod))
            read_workload(&table->rows[i], pod, membership);
    /* A native group may join several Jobs, but each Job of a JobSet may have one of its own. */
    if (pod->group && !membership->given_name &&
        (!membership->row || membership->row->general_purpose))
        membership->group = pod->group->key;
    return membership->given_name || membership->row || membership->group;
}

static bool is_group_leader(const struct membership *membership)
{
    return membership->row && membership->row->kinds[0] == &leader_worker_set_kind &&
           !membership->index;
}

bool membership_is_master(const struct membership *membership)
{
    return !membership->given_name &&
           (is_group_leader(membership) ||
            words_contain(WORDS("master", "chief", "launcher", "headgroup"), membership->role));
}

/* No namespace has a space in its name, so a given name cannot pose as a workload's key. */
const char *membership_key(struct arena *arena, const struct membership *membership,
                           const struct pod *pod)
{
    const char *namespace = pod->object.namespace;
    if (membership->given_name)
        return arena_printf(arena, "%s/%s", namespace, membership->given_name);
    if (membership->group)
        return arena_printf(arena, "PodGroup %s/%s", namespace, membership->group);
    const char *revision = setting(pod, membership->row->revision_key);
    return arena_printf(arena, "%s %s/%s %016llx%s%.63s", membership->row->name, namespace,
                        membership->workload, (unsigned long long)membership->origin,
                        revision ? "#" : "", revision ? revision : "");
}

bool same_but_for_revision(const char *a, const char *b)
{
    size_t length = strcspn(a, "#");
    return strcspn(b, "#") == length && memcmp(a, b, length) == 0;
}

static const struct object *by_name(const struct store *store, const struct membership *membership,
                                    const struct pod *pod)
{
    const struct object *found = NULL;
    for (size_t i = 0; membership->row && i < COUNT(membership->row->kinds) && !found; i++)
        if (membership->row->kinds[i])
            found = store_get(store, membership->row->kinds[i], pod->object.namespace,
                              membership->workload);
    return found;
}

/* An object from a file may have no UID, and then has its key in that place. */
static bool is_another(const struct object *found, const struct membership *membership,
                       const struct pod *pod)
{
    return found && is_owned(membership->row, pod) && pod->controller.uid &&
           found->uid != found->key && !text_equal(found->uid, pod->controller.uid);
}

const struct workload *membership_workload(const struct store *store,
                                           const struct membership *membership,
                                           const struct pod *pod)
{
    const struct object *found = by_name(store, membership, pod);
    return is_another(found, membership, pod) ? NULL : (const struct workload *)found;
}

bool membership_is_stale(const struct store *store, const struct membership *membership,
                         const struct pod *pod)
{
    /* Where the key has the controller's UID, a newer workload is another gang anyway. */
    if (!membership->given_name && !membership->group && !membership->row->owns_jobs)
        return false;
    const struct object *found = by_name(store, membership, pod);
    return is_another(found, membership, pod) &&
           (found->created >= pod->object.created || !pod->node_name);
}

const struct workload *pod_job(const struct store *store, const struct pod *pod)
{
    return owner_is(&pod->controller, &job_kind)
               ? (const struct workload *)store_get(store, &job_kind, pod->object.namespace,
                                                    pod->controller.name)
               : NULL;
}

struct native_group pod_native_group(const struct store *store, const struct pod *pod)
{
    const struct scheduling_group *group = pod->group;
    for (size_t i = 0; group && i < COUNT(native_group_kinds); i++) {
        if ((i == 0) != (group->in_workload != NULL))
            continue;
        const struct workload *object = (const struct workload *)store_get(
            store, native_group_kinds[i], pod->object.namespace, group->object);
        int role = object && group->in_workload ? workload_role(object, group->in_workload) : 0;
        if (object && role >= 0)
            return (struct native_group){object, &object->roles[role]};
    }
    return (struct native_group){0};
}

/* Its requests, and one device of each class that it claims. */
static struct resources asked_for(const struct membership_context *context, const struct pod *pod)
{
    const char *missing = NULL;
    struct strings classes = pod_device_classes(context->arena, context->store, pod, &missing);
    struct resources asked = pod->requests;
    for (size_t i = 0; i < classes.count; i++)
        asked = resources_plus(
            context->arena, &asked,
            arena_printf(context->arena, DEVICE_CLASS_PREFIX "%s", classes.items[i]), 1);
    return asked;
}

bool pod_has_gpus(const struct membership_context *context, const struct pod *pod)
{
    struct resources asked = asked_for(context, pod);
    return gpus_in(context->policy->gpus, &asked) > 0 || pod_missing_claim(context->store, pod);
}

const char *pod_compute_domain(const struct membership_context *context, const struct pod *pod)
{
    for (size_t i = 0; i < pod->claim_count; i++) {
        const struct device_claim *claim = pod_device_claim(context->store, pod, i);
        if (claim && strings_contain(&claim->classes, COMPUTE_DOMAIN_CLASS))
            return pod->claims[i].template ? pod->claims[i].template : pod->claims[i].claim;
    }
    return NULL;
}

const char *pod_awaited_claim(const struct membership_context *context, const struct pod *pod)
{
    return pod->claim_count && !pod->node_name && store_count(context->store, &device_class_kind)
               ? pod_missing_claim(context->store, pod)
               : NULL;
}

/*
 * The scheduler may see a claim or a group before we do, so a missing one must not let it go alone.
 */
bool pod_wants_a_gang(const struct membership_context *context, const struct pod *pod)
{
    const struct role *group = pod_native_group(context->store, pod).role;
    if (group ? group->replicas > 0 : pod->group && !pod->node_name)
        return true;
    struct resources asked = asked_for(context, pod);
    return rdma_used_by(&context->policy->rdma, pod, &asked) || pod_has_settings(pod) ||
           pod_compute_domain(context, pod) || pod_awaited_claim(context, pod);
}

static bool joins(const struct membership_context *context, const struct workload_row *row,
                  const struct workload *workload, const struct pod *pod)
{
    return pod_has_gpus(context, pod) &&
           ((row && row->always_a_gang) ||
            (workload && (workload->labels.count || workload->annotations.count)) ||
            pod_wants_a_gang(context, pod));
}

/*
 * Whether members must go wherever this pod without GPUs is: a leader with an exclusive topology,
 * or one that their affinity selects. Sizes that they state do not count it, so then it stays out.
 */
static bool leads_members(const struct membership_context *context,
                          const struct membership *membership, const struct pod *pod)
{
    const struct workload_row *row = membership->row;
    bool is_leader = is_group_leader(membership);
    if (!is_leader && !membership->role)
        return false;
    bool exclusive = is_leader && setting(pod, KEY_LWS_EXCLUSIVE);
    const struct workload *workload = membership_workload(context->store, membership, pod);
    if (!workload)
        return exclusive; /* the watch may not have brought it yet */
    for (size_t i = 0; i < workload->role_count; i++) {
        const struct pod *template = workload->roles[i].template;
        if (template && role_size(&workload->roles[i]) &&
            (exclusive || pod_is_attracted(template, pod)) &&
            template_is_member(context, row, workload, template, NULL) &&
            !has_any(template, WORDS(KEY_SEGMENT_SIZE, KEY_GANG_SIZE)))
            return true;
    }
    return false;
}

const char *job_set_exclusive_topology(const struct pod *pod)
{
    return pod_setting(pod, KEY_JOB_SET_NODE_SELECTOR) ? NULL : setting(pod, KEY_JOB_SET_EXCLUSIVE);
}

/*
 * The scheduler tries all of a native gang at once, in an order of its own, and checks the skew at
 * each pod. No plan holds in every order, unless it has one pod on each node.
 */
static bool spreads_in_a_native_gang(const struct membership_context *context,
                                     const struct pod *pod)
{
    bool spreads = false;
    for (size_t i = 0; pod->group && i < pod->constraints->spread_count; i++)
        spreads |= !text_equal(pod->constraints->spread[i].topology_key, KEY_HOSTNAME);
    const struct role *group = spreads ? pod_native_group(context->store, pod).role : NULL;
    return group && group->replicas > 1;
}

bool pod_is_member(const struct membership_context *context, const struct membership *membership,
                   const struct pod *pod)
{
    /* What is left on a node of a deleted workload must not stand for its namesake's gang. */
    if (spreads_in_a_native_gang(context, pod) ||
        (pod->node_name && membership_is_stale(context->store, membership, pod)))
        return false;
    if (membership->given_name)
        return true;
    if (!pod->claim_count && !gpus_in(context->policy->gpus, &pod->requests))
        return leads_members(context, membership, pod);
    if (!membership->row) {
        const struct role *group = pod_native_group(context->store, pod).role;
        if (group && !group->replicas)
            return false; /* its pods are unrelated, and nothing says how many there are */
    }
    return joins(context, membership->row, NULL, pod) ||
           joins(context, membership->row, membership_workload(context->store, membership, pod),
                 pod);
}

bool template_is_member(const struct membership_context *context, const struct workload_row *row,
                        const struct workload *workload, const struct pod *template,
                        const char *given_name)
{
    return text_equal(setting(template, KEY_GANG), given_name) &&
           (given_name || joins(context, row, workload, template));
}
