#include "planner/dryrun/validate.h"

#include "cluster/fields/well_known.h"
#include "planner/dryrun/expand.h"

#include <sys/param.h>

/* NULL for a pod that cannot be read, which the API server refuses itself. */
static const struct pod *read_pod(struct arena *arena, const char *namespace, const cJSON *json)
{
    struct error error;
    struct reader reader = {.root = json, .arena = arena, .borrow = true, .error = &error};
    const struct pod *pod = pod_read_template(&reader, json, namespace);
    return reader.failed ? NULL : pod;
}

static bool mentions_gangs(const cJSON *json)
{
    for (const char *const *path = WORDS("metadata.labels", "metadata.annotations"); *path; path++)
        JSON_EACH (item, json_at(json, *path))
            if (text_starts_with(item->string, "topogate.io/"))
                return true;
    return false;
}

bool gang_validate_is_member(const struct membership_context *context, const char *namespace,
                             const cJSON *pod_json)
{
    const struct pod *pod = read_pod(context->arena, namespace, pod_json);
    struct membership membership;
    return pod && membership_read(context->policy, pod, &membership) &&
           pod_is_member(context, &membership, pod);
}

/* NULL for one that cannot be read, or is of no known kind. */
static const struct workload *read_workload(const struct membership_context *context,
                                            const char *namespace, const cJSON *json)
{
    struct error error;
    struct reader reader = {.root = json, .arena = context->arena, .borrow = true, .error = &error};
    struct workload *workload = ARENA_NEW(context->arena, struct workload, 1);
    workload->object = (struct object){.kind = workload_kind_of(context->policy->workloads, json),
                                       .namespace = namespace};
    if (workload->object.kind)
        workload_read_whole(&reader, workload);
    return workload->object.kind && !reader.failed ? workload : NULL;
}

/* The roles of a workload that are in one gang with a template. */
struct gang_roles {
    struct gang_spec specs[MOST_ROLES];
    struct sized_spec sized[MOST_ROLES];
    const struct role *declared[MOST_ROLES];
    size_t count;
    int size;
};

static void find_roles(const struct membership_context *context, const struct workload_row *row,
                       const struct workload *workload, const char *given_name,
                       struct gang_roles *roles)
{
    uint64_t running = 0;
    for (size_t i = 0; i < workload->role_count; i++) {
        const struct role *role = &workload->roles[i];
        struct gang_spec *spec = &roles->specs[roles->count];
        if (!role->template || !role_size(role) || role->after & running ||
            !template_is_member(context, row, workload, role->template, given_name) ||
            gang_spec_read(context->arena, context->policy, role->template, spec).message)
            continue;
        running |= (uint64_t)1 << i;
        roles->declared[roles->count] = role;
        roles->sized[roles->count++] = (struct sized_spec){spec, role_size(role)};
        roles->size = MIN(roles->size + role_size(role), MOST_REPLICAS);
    }
}

/* Gives the value that the roles agree on, or -1. A role may state its own size. */
static int agree_on(const struct membership_context *context, const struct gang_roles *roles,
                    enum spec_field field, struct spec_error *error)
{
    size_t speaker = roles->count;
    for (size_t i = 0; i < roles->count; i++) {
        int value = roles->specs[i].values[field];
        if (value < 0 || (field == SPEC_SIZE && roles->count > 1 && value == roles->sized[i].size))
            continue;
        if (speaker == roles->count)
            speaker = i;
        else if (value != roles->specs[speaker].values[field] && roles->declared[i]->name &&
                 roles->declared[speaker]->name)
            *error = spec_disagreement(
                context->arena, context->policy, field, roles->declared[speaker]->name,
                roles->specs[speaker].values[field], roles->declared[i]->name, value);
    }
    return speaker < roles->count ? roles->specs[speaker].values[field] : -1;
}

static struct spec_error validate_workload(const struct membership_context *context,
                                           const struct workload *workload, const char *given_name)
{
    struct arena *arena = context->arena;
    const struct workload_row *row = row_of_pods(context->policy->workloads, workload->object.kind);
    struct gang_spec own;
    struct spec_error found = gang_spec_read_workload(arena, context->policy, workload, &own);
    struct gang_roles roles = {0};
    if (row || given_name)
        find_roles(context, row, workload, given_name, &roles);
    int given = agree_on(context, &roles, SPEC_SIZE, &found);
    for (enum spec_field field = SPEC_SIZE + 1; field < SPEC_GANG_FIELDS; field++)
        agree_on(context, &roles, field, &found);
    for (size_t i = 0; i < roles.count; i++)
        if (roles.specs[i].values[SPEC_RANK] >= 0 && roles.sized[i].size > 1)
            found = spec_error(arena, KEY_RANK,
                               "rank %d is given twice, as this template makes %d pods; "
                               "give each member its own",
                               roles.specs[i].values[SPEC_RANK], roles.sized[i].size);
    if (!found.message && row)
        found = gang_spec_check_makes(arena, row, given, roles.size, given_name != NULL);
    if (!found.message && row)
        found = gang_spec_check_size(arena, context->policy, roles.size);
    /* A named gang may take in the pods of other workloads. */
    if (roles.count == 1 && (given > 0 || !row))
        roles.sized[0].size = given;
    bool whole = false;
    return found.message ? found
                         : gang_spec_check_segments(arena, roles.sized, roles.count, &whole);
}

struct spec_error gang_validate_spec(const struct membership_context *context,
                                     const char *namespace, const cJSON *document,
                                     const cJSON *template)
{
    struct arena *arena = context->arena;
    const struct pod *pod = document != template || mentions_gangs(template)
                                ? read_pod(arena, namespace, template)
                                : NULL;
    if (!pod || text_equal(pod_setting(pod, KEY_GANG), "none"))
        return (struct spec_error){0};
    if (pod->set_aside)
        return (struct spec_error){KEY_GANG, mentions_gangs(template) ? pod->set_aside : NULL};
    struct gang_spec spec;
    struct spec_error found = gang_spec_read(arena, context->policy, pod, &spec);
    const struct workload *workload =
        found.message || document == template ? NULL : read_workload(context, namespace, document);
    if (workload)
        found = validate_workload(context, workload, pod_setting(pod, KEY_GANG));
    /* A pod of a role may state the size of the role, which its segments need not divide. */
    struct sized_spec alone = {
        &spec, document == template && !pod->controller.kind ? spec.values[SPEC_SIZE] : -1};
    bool whole = false;
    return found.message ? found : gang_spec_check_segments(arena, &alone, 1, &whole);
}

static bool has_key(const cJSON *template, const char *key)
{
    return json_get(json_at(template, "metadata.labels"), key) ||
           json_get(json_at(template, "metadata.annotations"), key);
}

static const char *ineffective_message(struct arena *arena, const char *key, const cJSON *template)
{
    if (!text_starts_with(key, "topogate.io/") || words_contain(WORDS(KEYS_OF_THE_SERVER), key))
        return NULL;
    if (words_contain(WORDS(KEY_RUN_TIME, KEY_MOVABLE, KEY_SUSPENDED, KEY_QUEUED_SINCE, KEY_MOVED),
                      key))
        return NULL;
    if (!words_contain(pod_keys, key))
        return arena_printf(arena, "%.100s is an unknown key and has no effect; the nearest is %s",
                            key, text_nearest(key, pod_keys));
    return has_key(template, key) || words_contain(workload_keys, key)
               ? NULL
               : arena_printf(arena,
                              "%s has no effect on the workload itself; move it to the pod "
                              "template's metadata",
                              key);
}

struct ineffective_key gang_find_ineffective_key(struct arena *arena, const cJSON *document,
                                                 const cJSON *template)
{
    const cJSON *const holders[] = {template, document};
    for (size_t i = 0; i < COUNT(holders); i++)
        for (const char *const *path = WORDS("metadata.labels", "metadata.annotations"); *path;
             path++)
            JSON_EACH (item, json_at(holders[i], *path)) {
                const char *message = ineffective_message(arena, item->string, template);
                if (message)
                    return (struct ineffective_key){item, *path, holders[i] != template, message};
            }
    return (struct ineffective_key){0};
}
