#include "cluster/objects/constraints.h"

#include "base/hash.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

/* The API server does the same when it creates a pod. Leaves in `keys` those without a label. */
static void merge_keys(struct arena *arena, struct selector *selector, struct strings *keys,
                       const struct labels *labels, bool same)
{
    if (keys->count == 0)
        return;
    struct requirement *items = ARENA_NEW(arena, struct requirement, selector->count + keys->count);
    for (size_t i = 0; i < selector->count; i++)
        items[i] = selector->items[i];
    selector->items = items;
    struct strings left = {0};
    for (size_t i = 0; i < keys->count; i++) {
        const char **value = ARENA_NEW(arena, const char *, 1);
        *value = arena_strdup(arena, labels_get(labels, keys->items[i]));
        if (*value)
            items[selector->count++] =
                (struct requirement){keys->items[i], same ? OP_IN : OP_NOT_IN, {value, 1}};
        else
            *ARENA_PUSH(arena, left.items, left.count) = keys->items[i];
    }
    *keys = left;
}

static void merge_term(struct arena *arena, struct pod_term *term, const struct labels *labels)
{
    merge_keys(arena, &term->pods, &term->unmerged.same, labels, true);
    merge_keys(arena, &term->pods, &term->unmerged.different, labels, false);
}

static void merge_spread(struct arena *arena, struct spread_constraint *spread,
                         const struct labels *labels)
{
    merge_keys(arena, &spread->pods, &spread->unmerged.same, labels, true);
    spread->counts_itself = spread->pods.count && selector_matches(&spread->pods, labels);
}

static void merge_terms(struct arena *arena, struct pod_terms *terms, const struct labels *labels)
{
    const struct pod_term *shared = terms->items;
    terms->items = ARENA_NEW(arena, struct pod_term, terms->count);
    for (size_t i = 0; i < terms->count; i++) {
        terms->items[i] = shared[i];
        merge_term(arena, &terms->items[i], labels);
    }
}

void constraints_merge_label_keys(struct arena *arena, struct constraints *constraints,
                                  const struct labels *labels)
{
    merge_terms(arena, &constraints->affinity, labels);
    merge_terms(arena, &constraints->anti_affinity, labels);
    const struct spread_constraint *shared = constraints->spread;
    constraints->spread = ARENA_NEW(arena, struct spread_constraint, constraints->spread_count);
    for (size_t i = 0; i < constraints->spread_count; i++) {
        constraints->spread[i] = shared[i];
        merge_spread(arena, &constraints->spread[i], labels);
    }
}

static struct pod_terms read_terms(struct reader *reader, const cJSON *affinity,
                                   const struct labels *labels, const char *namespace)
{
    const cJSON *list = read_array(reader, affinity, REQUIRED);
    struct pod_terms terms = {
        ARENA_NEW(reader->arena, struct pod_term, (size_t)cJSON_GetArraySize(list)), 0};
    JSON_EACH (item, list) {
        read_require(reader, item, "topologyKey");
        const cJSON *pods = read_object(reader, item, "labelSelector");
        const cJSON *namespaces = read_object(reader, item, "namespaceSelector");
        struct pod_term *term = &terms.items[terms.count++];
        term->topology_key = read_string(reader, item, "topologyKey");
        term->pods = selector_read(reader, pods);
        term->selects_pods = pods != NULL;
        term->namespaces = read_strings(reader, item, "namespaces");
        term->namespace_selector = selector_read(reader, namespaces);
        term->selects_namespaces = namespaces != NULL;
        if (!namespaces && term->namespaces.count == 0) {
            term->namespaces = (struct strings){ARENA_NEW(reader->arena, const char *, 1), 1};
            term->namespaces.items[0] = namespace;
        }
        term->unmerged.same = read_strings(reader, item, "matchLabelKeys");
        term->unmerged.different = read_strings(reader, item, "mismatchLabelKeys");
        merge_term(reader->arena, term, labels);
    }
    return terms;
}

static void read_spread(struct reader *reader, const cJSON *spec, const struct labels *labels,
                        const char *namespace, struct constraints *into)
{
    JSON_EACH (item, read_array(reader, spec, "topologySpreadConstraints")) {
        if (text_equal(json_string_at(item, "whenUnsatisfiable"), "ScheduleAnyway") ||
            !read_require(reader, item, "topologyKey"))
            continue;
        const char *const *policies = WORDS("Ignore", "Honor");
        const cJSON *pods = read_object(reader, item, "labelSelector");
        struct spread_constraint spread = {
            .topology_key = read_text(reader, item, "topologyKey"),
            .namespace = namespace,
            .pods = selector_read(reader, pods),
            .max_skew = (int)read_int(reader, item, "maxSkew", 1, INT32_MAX, 1),
            .min_domains = (int)read_int(reader, item, "minDomains", 1, INT32_MAX, 1),
            .honors_node_affinity = read_choice(reader, item, "nodeAffinityPolicy", policies, 1),
            .honors_taints = read_choice(reader, item, "nodeTaintsPolicy", policies, 0),
        };
        spread.unmerged.same = read_strings(reader, pods ? item : NULL, "matchLabelKeys");
        if (!reader->failed)
            merge_spread(reader->arena, &spread, labels);
        *ARENA_PUSH(reader->arena, into->spread, into->spread_count) = spread;
    }
}

static void read_node_affinity(struct reader *reader, const cJSON *json, struct constraints *into)
{
    into->node_affinity = node_selector_read(reader, read_object(reader, json, REQUIRED));
    JSON_EACH (item, read_array(reader, json, PREFERRED))
        *ARENA_PUSH(reader->arena, into->preferences, into->preference_count) =
            (struct node_preference){
                node_term_read(reader, read_object(reader, item, "preference")),
                (int)read_int(reader, item, "weight", 0, 100, 0)};
}

static bool restarts_all_containers(const cJSON *containers)
{
    JSON_EACH (container, containers)
        JSON_EACH (rule, json_get(container, "restartPolicyRules"))
            if (text_equal(json_string_at(rule, "action"), "RestartAllContainers"))
                return true;
    return false;
}

/* What the scheduler infers from a spec, and looks for in a node's status.declaredFeatures. */
static void infer_features(struct reader *reader, const cJSON *spec, struct strings *features)
{
    if (restarts_all_containers(json_get(spec, "containers")) ||
        restarts_all_containers(json_get(spec, "initContainers")))
        *ARENA_PUSH(reader->arena, features->items, features->count) =
            "RestartAllContainersOnContainerExits";
    if (read_bool(reader, spec, "hostNetwork", false) &&
        !read_bool(reader, spec, "hostUsers", true))
        *ARENA_PUSH(reader->arena, features->items, features->count) =
            "UserNamespacesHostNetworkSupport";
}

static void read_ports(struct reader *reader, const cJSON *container, bool host_network,
                       struct constraints *into)
{
    JSON_EACH (item, read_array(reader, container, "ports")) {
        int64_t port = read_int(reader, item, "hostPort", 0, UINT16_MAX, 0);
        if (port == 0 && host_network)
            port = read_int(reader, item, "containerPort", 0, UINT16_MAX, 0);
        if (port == 0)
            continue;
        const char *protocol = unless_empty(json_string_at(item, "protocol"));
        const char *address = unless_empty(read_string(reader, item, "hostIP"));
        const char *name = arena_printf(reader->arena, HOST_PORT_PREFIX "%d/%s", (int)port,
                                        protocol ? protocol : "TCP");
        *ARENA_PUSH(reader->arena, into->ports, into->port_count) =
            (struct host_port){name, text_equal(address, "0.0.0.0") ? NULL : address};
    }
}

static void read_volume_claims(struct reader *reader, const cJSON *spec, const char *pod_name,
                               struct strings *claims)
{
    JSON_EACH (volume, read_array(reader, spec, "volumes")) {
        const char *name =
            read_string(reader, read_object(reader, volume, "persistentVolumeClaim"), "claimName");
        const char *own = json_get(volume, "ephemeral") ? json_string_at(volume, "name") : NULL;
        if (own && *pod_name)
            name = arena_printf(reader->arena, "%s-%s", pod_name, own);
        if (name)
            *ARENA_PUSH(reader->arena, claims->items, claims->count) = name;
    }
}

const struct constraints *constraints_read(struct reader *reader, const cJSON *spec,
                                           const struct labels *labels, const struct object *pod,
                                           bool settled)
{
    const char *namespace = pod->namespace;
    static const struct constraints none;
    struct constraints read = {0};
    const cJSON *affinity = read_object(reader, spec, "affinity");
    read.anti_affinity =
        read_terms(reader, read_object(reader, affinity, "podAntiAffinity"), labels, namespace);
    bool host_network = read_bool(reader, spec, "hostNetwork", false);
    JSON_EACH (container, read_array(reader, spec, "containers"))
        read_ports(reader, container, host_network, &read);
    JSON_EACH (container, read_array(reader, spec, "initContainers"))
        if (text_equal(json_string_at(container, "restartPolicy"), "Always"))
            read_ports(reader, container, host_network, &read);
    if (settled && read.anti_affinity.count == 0 && read.port_count == 0)
        return &none;

    if (!settled) {
        read.node_selector =
            selector_read_parts(reader, read_object(reader, spec, "nodeSelector"), NULL);
        read_node_affinity(reader, read_object(reader, affinity, "nodeAffinity"), &read);
        read.affinity =
            read_terms(reader, read_object(reader, affinity, "podAffinity"), labels, namespace);
        read.tolerations = tolerations_read(reader, spec, &read.toleration_count);
        read_spread(reader, spec, labels, namespace, &read);
        infer_features(reader, spec, &read.features);
        read_volume_claims(reader, spec, pod->name, &read.volume_claims);
    }
    return memcpy(ARENA_NEW(reader->arena, struct constraints, 1), &read, sizeof read);
}

uint64_t constraints_node_hash(const struct constraints *constraints)
{
    uint64_t hash = selector_hash(HASH_START, &constraints->node_selector);
    hash = node_selector_hash(hash, &constraints->node_affinity);
    hash = tolerations_hash(hash, constraints->tolerations, constraints->toleration_count);
    for (size_t i = 0; i < constraints->spread_count; i++)
        hash = hash_text(hash, constraints->spread[i].topology_key);
    return hash_strings(hash, &constraints->features);
}

static uint64_t spread_hash(uint64_t hash, const struct spread_constraint *spread)
{
    hash =
        hash_number(hash_number(hash, (uint64_t)spread->max_skew), (uint64_t)spread->min_domains);
    hash = hash_number(hash_number(hash, spread->honors_node_affinity), spread->honors_taints);
    return hash_number(hash, spread->counts_itself);
}

static uint64_t terms_hash(uint64_t hash, const struct pod_terms *terms)
{
    for (size_t i = 0; i < terms->count; i++) {
        const struct pod_term *term = &terms->items[i];
        hash = selector_hash(hash_text(hash, term->topology_key), &term->pods);
        hash = selector_hash(hash_strings(hash, &term->namespaces), &term->namespace_selector);
        hash = hash_number(hash_number(hash, term->selects_pods), term->selects_namespaces);
    }
    return hash_number(hash, terms->count);
}

uint64_t constraints_hash_but_pod_selectors(const struct constraints *constraints)
{
    uint64_t hash = constraints_node_hash(constraints);
    for (size_t i = 0; i < constraints->spread_count; i++)
        hash = spread_hash(hash, &constraints->spread[i]);
    for (size_t i = 0; i < constraints->preference_count; i++)
        hash = hash_number(node_term_hash(hash, &constraints->preferences[i].term),
                           (uint64_t)constraints->preferences[i].weight);
    for (size_t i = 0; i < constraints->port_count; i++)
        hash =
            hash_text(hash_text(hash, constraints->ports[i].name), constraints->ports[i].address);
    return hash;
}

uint64_t constraints_spread_selectors_hash(uint64_t hash, const struct constraints *constraints)
{
    for (size_t i = 0; i < constraints->spread_count; i++)
        hash = selector_hash(hash_text(hash, constraints->spread[i].namespace),
                             &constraints->spread[i].pods);
    return hash;
}

uint64_t constraints_hash(const struct constraints *constraints)
{
    uint64_t hash = constraints_hash_but_pod_selectors(constraints);
    hash = constraints_spread_selectors_hash(hash, constraints);
    return terms_hash(terms_hash(hash, &constraints->affinity), &constraints->anti_affinity);
}
