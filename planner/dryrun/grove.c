#include "planner/dryrun/grove.h"

#include "base/format/json_merge.h"
#include "base/list.h"
#include "cluster/fields/well_known.h"
#include "planner/dryrun/operators.h"

#include <inttypes.h>

#define GROVE_API "grove.io/v1alpha1"

enum {
    MOST_CLIQUES = 100,
    MOST_GANGS = 10000,
    MOST_PODS = 100000
};

struct grove_topology {
    struct object object;
    struct labels keys; /* the node label of each domain */
};

static void read_topology(struct reader *reader, const cJSON *json, struct object *object)
{
    const cJSON *levels = read_array(reader, read_object(reader, json, "spec"), "levels");
    struct label *items =
        ARENA_NEW(reader->arena, struct label, (size_t)cJSON_GetArraySize(levels));
    size_t count = 0;
    JSON_EACH (level, levels)
        items[count++] = (struct label){read_text(reader, as_object(reader, level), "domain"),
                                        read_text(reader, level, "key")};
    ((struct grove_topology *)object)->keys = labels_pack(reader->arena, items, count);
}

static const struct kind pod_clique_set_kind = {.api_version = GROVE_API, .name = "PodCliqueSet"};
static const struct kind binding_kind = {.api_version = GROVE_API,
                                         .name = "ClusterTopologyBinding",
                                         .plural = "clustertopologybindings",
                                         .size = sizeof(struct grove_topology),
                                         .read = read_topology};
static const struct kind topology_kind = {.api_version = GROVE_API,
                                          .name = "ClusterTopology",
                                          .plural = "clustertopologies",
                                          .size = sizeof(struct grove_topology),
                                          .read = read_topology};
static const struct kind *both[] = {&binding_kind, &topology_kind};
const struct kinds grove_topology_kinds = {both, COUNT(both)};

bool is_pod_clique_set(const cJSON *json)
{
    return kind_describes(&pod_clique_set_kind, json);
}

/* A clique or a scaling group of the template. */
struct part {
    const cJSON *json;
    const char *name;
    int64_t replicas;
    int64_t min_available;
    const cJSON *constraint;  /* in a PodGang's form; NULL for none */
    const struct part *group; /* of a clique; NULL if it stands alone */
};

struct parts {
    struct part *items;
    size_t count;
};

struct clique_set {
    struct reader *reader;
    struct arena *arena;
    const struct policy *policy;
    const struct grove_topology *topology; /* NULL if none is given */
    const char *name;
    const cJSON *template;
    const cJSON *constraint;
    struct parts cliques;
    struct parts groups;
    struct documents *made;
    int replica;            /* the one being made */
    struct strings domains; /* its ComputeDomains */
};

/* A PodGang that is being made. */
struct pod_gang {
    const char *name;
    struct json_list pod_groups;
    struct json_list group_constraints;
    struct documents pods;
};

/* A set names one topology, in any of its constraints. Older ones name none, and there is one. */
static const struct grove_topology *find_topology(const struct store *store, const cJSON *template)
{
    const char *name = json_string_at(template, "topologyConstraint.topologyName");
    for (const char *const *key = WORDS("cliques", "podCliqueScalingGroups"); *key; key++)
        JSON_EACH (part, json_get(template, *key))
            name = name ? name : json_string_at(part, "topologyConstraint.topologyName");
    for (size_t i = 0; i < COUNT(both); i++)
        STORE_EACH (entry, store, both[i])
            if (name ? text_equal(store_object(entry)->name, name)
                     : store_count(store, both[i]) == 1)
                return (const struct grove_topology *)store_object(entry);
    return NULL;
}

static const char *node_label(const struct clique_set *set, const char *domain)
{
    if (!domain)
        return NULL;
    const char *label = NULL;
    int level = policy_level(set->policy, domain);
    if (set->topology)
        label = labels_get(&set->topology->keys, domain);
    else if (level >= 0 && (size_t)level < set->policy->level_count)
        label = set->policy->levels[level].label;
    else if (text_equal(domain, "host"))
        label = KEY_HOSTNAME;
    if (label)
        return label;
    const char *cause =
        set->topology ? arena_printf(set->arena, "the %s %s lacks it",
                                     set->topology->object.kind->name, set->topology->object.name)
                      : "no level of the policy has that name; give its "
                        "ClusterTopologyBinding";
    strings_add_once(
        set->arena, &set->made->warnings,
        arena_printf(set->arena, "the topology domain %.100s is left out, as %s", domain, cause));
    return NULL;
}

static const cJSON *read_constraint(const struct clique_set *set, const cJSON *holder)
{
    struct reader *reader = set->reader;
    const cJSON *given = read_object(reader, holder, "topologyConstraint");
    const cJSON *pack = read_object(reader, given, "pack");
    const char *required = read_name(reader, pack, "required");
    required = required ? required : read_name(reader, given, "packDomain");
    const cJSON *constraint = json_with_text(set->arena, NULL, WORDS("packConstraint", "required"),
                                             node_label(set, required));
    if (json_get(holder, "resourceSharing"))
        strings_add_once(set->arena, &set->made->warnings,
                         "the claims of resourceSharing are not counted here");
    return json_with_text(set->arena, constraint, WORDS("packConstraint", "preferred"),
                          node_label(set, read_name(reader, pack, "preferred")));
}

static struct part *find_part(const struct parts *parts, const char *name)
{
    for (size_t i = 0; i < parts->count; i++)
        if (text_equal(parts->items[i].name, name))
            return &parts->items[i];
    return NULL;
}

static struct parts read_parts(const struct clique_set *set, const char *key)
{
    struct reader *reader = set->reader;
    struct parts parts = {0};
    JSON_EACH (json, read_array(reader, set->template, key)) {
        read_require(reader, as_object(reader, json), "name");
        const char *name = read_text(reader, json, "name");
        if (parts.count == MOST_CLIQUES)
            reader_fail(reader, json, "the limit is %d", MOST_CLIQUES);
        if (find_part(&parts, name))
            reader_fail(reader, json, "the name %.100s is used twice", name);
        if (reader->failed)
            break;
        *LIST_PUSH(set->arena, &parts) =
            (struct part){.json = json, .name = name, .constraint = read_constraint(set, json)};
    }
    return parts;
}

static void read_template(struct clique_set *set)
{
    struct reader *reader = set->reader;
    set->constraint = read_constraint(set, set->template);
    set->cliques = read_parts(set, "cliques");
    set->groups = read_parts(set, "podCliqueScalingGroups");
    if (!set->cliques.count)
        reader_fail(reader, set->template, "the PodCliqueSet has no spec.template.cliques");
    for (size_t i = 0; i < set->cliques.count; i++) {
        struct part *clique = &set->cliques.items[i];
        const cJSON *spec = read_object(reader, clique->json, "spec");
        if (!json_at(spec, "podSpec.containers"))
            reader_fail(reader, clique->json, "the clique has no spec.podSpec.containers");
        clique->replicas = read_int(reader, spec, "replicas", 0, MOST_PODS, 1);
        clique->replicas += !clique->replicas;
        clique->min_available =
            read_int(reader, spec, "minAvailable", 1, clique->replicas, clique->replicas);
    }
    for (size_t i = 0; i < set->groups.count; i++) {
        struct part *group = &set->groups.items[i];
        group->replicas = read_int(reader, group->json, "replicas", 1, MOST_GANGS, 1);
        group->min_available = read_int(reader, group->json, "minAvailable", 1, group->replicas, 1);
        read_require(reader, group->json, "cliqueNames");
        JSON_EACH (name, read_array(reader, group->json, "cliqueNames")) {
            struct part *clique = find_part(&set->cliques, as_string(reader, name));
            if (!clique)
                reader_fail(reader, name, "there is no clique of this name");
            else if (clique->group)
                reader_fail(reader, name, "the clique is in a scaling group already");
            else
                clique->group = group;
        }
    }
}

static void check_size(const struct clique_set *set, int64_t replicas)
{
    int64_t pods = 0;
    int64_t gangs = 1;
    for (size_t i = 0; i < set->cliques.count; i++) {
        const struct part *clique = &set->cliques.items[i];
        pods += clique->replicas * (clique->group ? clique->group->replicas : 1);
    }
    for (size_t i = 0; i < set->groups.count; i++)
        gangs += set->groups.items[i].replicas - set->groups.items[i].min_available;
    if (pods * replicas > MOST_PODS || gangs * replicas > MOST_GANGS)
        reader_fail(set->reader, json_get(set->reader->root, "spec"),
                    "the PodCliqueSet would make more than %d pods or %d PodGangs", MOST_PODS,
                    MOST_GANGS);
}

static const cJSON *with_label(struct arena *arena, const cJSON *json, const char *key,
                               const char *value)
{
    return json_with_text(arena, json, WORDS("metadata", "labels", key), value);
}

static bool asks_for_gpus(const cJSON *pod_spec)
{
    for (const char *const *list = WORDS("containers", "initContainers"); *list; list++)
        JSON_EACH (container, json_get(pod_spec, *list))
            if (json_get(json_at(container, "resources.limits"), "nvidia.com/gpu") ||
                json_get(json_at(container, "resources.requests"), "nvidia.com/gpu"))
                return true;
    return false;
}

/* With grove.io/mnnvl-group, a replica's GPU pods join a ComputeDomain for each group's name. */
static const cJSON *pod_spec_of(struct clique_set *set, const struct part *clique)
{
    struct arena *arena = set->arena;
    const cJSON *spec = json_at(clique->json, "spec.podSpec");
    const cJSON *const holders[] = {clique->json, clique->group ? clique->group->json : NULL,
                                    json_get(set->reader->root, "metadata")};
    const char *group = NULL;
    for (size_t i = 0; !group && i < COUNT(holders); i++)
        group = read_name(set->reader, json_get(holders[i], "annotations"), "grove.io/mnnvl-group");
    if (!group || text_equal(group, "none") || !asks_for_gpus(spec))
        return spec;

    const char *name = arena_printf(arena, "%s-%d-%s", set->name, set->replica, group);
    if (strings_add_once(arena, &set->domains, name))
        *LIST_PUSH(arena, set->made) = compute_domain_template(
            arena, new_object(set->reader, "resource.nvidia.com/v1beta1", "ComputeDomain", name),
            name);
    const cJSON *claim = json_with_text(arena, NULL, WORDS("name"), "mnnvl-claim");
    claim = json_with_text(arena, claim, WORDS("resourceClaimTemplateName"), name);
    return json_with(arena, spec, WORDS("resourceClaims"),
                     json_upsert(arena, read_array(set->reader, spec, "resourceClaims"),
                                 json_list_of(arena, claim)));
}

/* What all pods of one PodClique share. `group` is the scaling group's full name, or NULL. */
static const cJSON *pod_template(struct clique_set *set, const struct pod_gang *gang,
                                 const struct part *clique, const char *name, const char *group,
                                 int group_replica)
{
    struct arena *arena = set->arena;
    const cJSON *pod = new_object(set->reader, "v1", "Pod", name);
    pod = json_with(arena, pod, WORDS("spec"), pod_spec_of(set, clique));
    for (const char *const *key = WORDS("labels", "annotations"); *key; key++)
        pod = json_with(arena, pod, WORDS("metadata", *key),
                        read_object(set->reader, clique->json, *key));
    const char *base = arena_printf(arena, "%s-%d", set->name, set->replica);
    const struct label labels[] = {
        {"app.kubernetes.io/managed-by", "grove-operator"},
        {"app.kubernetes.io/part-of", set->name},
        {"app.kubernetes.io/name", name},
        {"grove.io/podclique", name},
        {"grove.io/podgang", gang->name},
        {"grove.io/base-podgang", text_equal(gang->name, base) ? NULL : base},
        {"grove.io/podcliqueset-replica-index", arena_printf(arena, "%d", set->replica)},
        {"grove.io/podcliquescalinggroup", group},
        {"grove.io/podcliquescalinggroup-replica-index",
         group ? arena_printf(arena, "%d", group_replica) : NULL},
    };
    for (size_t i = 0; i < COUNT(labels); i++)
        pod = with_label(arena, pod, labels[i].key, labels[i].value);

    const cJSON *owner = json_with_text(arena, NULL, WORDS("apiVersion"), GROVE_API);
    owner = json_with_text(arena, owner, WORDS("kind"), "PodClique");
    owner = json_with_text(arena, owner, WORDS("name"), name);
    owner = json_with_text(arena, owner, WORDS("uid"), name);
    owner = json_with(arena, owner, WORDS("controller"), &(cJSON){.type = cJSON_True});
    return json_with(arena, pod, WORDS("metadata", "ownerReferences"), json_list_of(arena, owner));
}

/* Gives the PodClique's name. */
static const char *add_clique(struct clique_set *set, struct pod_gang *gang,
                              const struct part *clique, const char *group, int group_replica)
{
    struct arena *arena = set->arena;
    const char *name = arena_printf(arena, "%s-%d-%s", group ? group : set->name,
                                    group ? group_replica : set->replica, clique->name);
    const cJSON *template = pod_template(set, gang, clique, name, group, group_replica);
    const char *namespace = json_string_at(template, "metadata.namespace");
    const cJSON *reference =
        json_with_text(arena, NULL, WORDS("namespace"), namespace ? namespace : "default");
    struct json_list references = json_list_new(arena);
    for (int index = 0; index < clique->replicas; index++) {
        const char *pod_name = arena_printf(arena, "%s-%d", name, index);
        const cJSON *pod = json_with_text(arena, template, WORDS("metadata", "name"), pod_name);
        *LIST_PUSH(arena, &gang->pods) = with_label(arena, pod, "grove.io/podclique-pod-index",
                                                    arena_printf(arena, "%d", index));
        json_list_add(&references, json_with_text(arena, reference, WORDS("name"), pod_name));
    }
    const cJSON *entry = json_with_text(arena, NULL, WORDS("name"), name);
    entry = json_with(arena, entry, WORDS("podReferences"), references.json);
    entry = json_with_number(arena, entry, WORDS("minReplicas"), clique->min_available);
    json_list_add(&gang->pod_groups,
                  json_with(arena, entry, WORDS("topologyConstraint"), clique->constraint));
    return name;
}

static const char *group_name(const struct clique_set *set, const struct part *group)
{
    return arena_printf(set->arena, "%s-%d-%s", set->name, set->replica, group->name);
}

/* Gives the list of its PodCliques' names. */
static const cJSON *add_group_replica(struct clique_set *set, struct pod_gang *gang,
                                      const struct part *group, int replica)
{
    struct json_list names = json_list_new(set->arena);
    JSON_EACH (listed, json_get(group->json, "cliqueNames")) {
        const char *name = add_clique(set, gang, find_part(&set->cliques, listed->valuestring),
                                      group_name(set, group), replica);
        json_list_add(&names, &(cJSON){.type = cJSON_String, .valuestring = (char *)name});
    }
    return names.json;
}

static struct pod_gang begin_gang(struct arena *arena, const char *owner, int64_t index)
{
    return (struct pod_gang){.name = arena_printf(arena, "%s-%" PRId64, owner, index),
                             .pod_groups = json_list_new(arena),
                             .group_constraints = json_list_new(arena)};
}

static void end_gang(const struct clique_set *set, const struct pod_gang *gang,
                     const cJSON *constraint)
{
    struct arena *arena = set->arena;
    const cJSON *json =
        new_object(set->reader, "scheduler.grove.io/v1alpha1", "PodGang", gang->name);
    for (const char *const *key = WORDS("labels", "annotations"); *key; key++)
        json = json_with(arena, json, WORDS("metadata", *key),
                         json_get(json_get(set->reader->root, "metadata"), *key));
    json = json_with(arena, json, WORDS("spec", "podgroups"), gang->pod_groups.json);
    json = json_with(arena, json, WORDS("spec", "topologyConstraint"), constraint);
    json = json_with(arena, json, WORDS("spec", "topologyConstraintGroupConfigs"),
                     gang->group_constraints.last ? gang->group_constraints.json : NULL);
    *LIST_PUSH(arena, set->made) = json_with(arena, json, WORDS("spec", "priorityClassName"),
                                             json_get(set->template, "priorityClassName"));
    for (size_t i = 0; i < gang->pods.count; i++)
        *LIST_PUSH(arena, set->made) = gang->pods.items[i];
}

/* The cliques that stand alone, and the first minAvailable replicas of each scaling group. */
static void make_base_gang(struct clique_set *set)
{
    struct arena *arena = set->arena;
    struct pod_gang gang = begin_gang(arena, set->name, set->replica);
    for (size_t i = 0; i < set->cliques.count; i++)
        if (!set->cliques.items[i].group)
            add_clique(set, &gang, &set->cliques.items[i], NULL, 0);
    for (size_t i = 0; i < set->groups.count; i++) {
        const struct part *group = &set->groups.items[i];
        for (int replica = 0; replica < group->min_available; replica++) {
            const cJSON *entry = json_with(arena, NULL, WORDS("podGroupNames"),
                                           add_group_replica(set, &gang, group, replica));
            entry = json_with_text(arena, entry, WORDS("name"),
                                   arena_printf(arena, "%s-%d", group_name(set, group), replica));
            if (group->constraint)
                json_list_add(
                    &gang.group_constraints,
                    json_with(arena, entry, WORDS("topologyConstraint"), group->constraint));
        }
    }
    end_gang(set, &gang, set->constraint);
}

/* Each further replica of a scaling group is a gang of its own. */
static void make_scaled_gangs(struct clique_set *set, const struct part *group)
{
    for (int replica = (int)group->min_available; replica < group->replicas; replica++) {
        struct pod_gang gang =
            begin_gang(set->arena, group_name(set, group), replica - group->min_available);
        add_group_replica(set, &gang, group, replica);
        end_gang(set, &gang,
                 json_get(group->json, "topologyConstraint") ? group->constraint : set->constraint);
    }
}

bool pod_clique_set_expand(struct reader *reader, const struct policy *policy,
                           const struct store *store, struct documents *made)
{
    const cJSON *spec = read_object(reader, reader->root, "spec");
    struct clique_set set = {.reader = reader,
                             .arena = reader->arena,
                             .policy = policy,
                             .name = read_own_name(reader),
                             .made = made};
    set.template = read_object(reader, spec, "template");
    *made = (struct documents){0};
    set.topology = find_topology(store, set.template);
    read_template(&set);
    int64_t replicas = read_int(reader, spec, "replicas", 0, MOST_GANGS, 0);
    check_size(&set, replicas);
    if (!replicas)
        strings_add_once(set.arena, &made->warnings,
                         "spec.replicas is 0, which is also its default, so there are no pods");
    for (; set.replica < replicas && !reader->failed; set.replica++) {
        set.domains = (struct strings){0};
        make_base_gang(&set);
        for (size_t i = 0; i < set.groups.count; i++)
            make_scaled_gangs(&set, &set.groups.items[i]);
    }
    return !reader->failed;
}
