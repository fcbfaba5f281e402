#include "admit/pod/templates.h"

#include "base/format/json_merge.h"
#include "cluster/fields/networks.h"
#include "planner/dryrun/grove.h"
#include "policy/rdma.h"
#include "policy/trust.h"

#include <fnmatch.h>

struct template_sites {
    struct template_site {
        const char *path;
        const cJSON *json;
        const cJSON *clique; /* what `json` was made of, in a PodCliqueSet */
    } * items;
    size_t count;
};

/* TrainJob's podTemplateOverrides have the shape too, but are only parts of a pod. */
static bool is_template(const cJSON *node)
{
    return node->string && strcasestr(node->string, "template") && json_at(node, "spec.containers");
}

static void find_templates(struct arena *arena, const struct field_path *field,
                           struct template_sites *sites)
{
    int index = 0;
    JSON_EACH (child, field->json) {
        struct field_path below = {field, child->string ? child->string : "",
                                   child->string ? -1 : index++, child};
        if (!child->child || text_equal(child->string, "metadata") ||
            text_equal(child->string, "status"))
            continue;
        if (is_template(child))
            *ARENA_PUSH(arena, sites->items, sites->count) =
                (struct template_site){field_path_text(arena, &below, NULL), child, NULL};
        else
            find_templates(arena, &below, sites);
    }
}

/* Grove's cliques have a template's parts, in other places. */
static void find_cliques(struct arena *arena, const cJSON *set, struct template_sites *sites)
{
    int index = 0;
    JSON_EACH (clique, json_at(set, "spec.template.cliques")) {
        const char *path = arena_printf(arena, "spec.template.cliques[%d]", index++);
        const cJSON *template = json_with(arena, clique, WORDS("metadata"), clique);
        template = json_with(arena, template, WORDS("spec"), json_at(clique, "spec.podSpec"));
        if (json_at(template, "spec.containers"))
            *ARENA_PUSH(arena, sites->items, sites->count) =
                (struct template_site){path, template, clique};
    }
}

static void point_at_clique(struct admitted_pod *pod, const cJSON *clique)
{
    pod->metadata = (struct field_path){&pod->field, "", -1, clique};
    pod->spec =
        (struct field_path){&pod->field, "spec.podSpec", -1, json_at(clique, "spec.podSpec")};
}

static bool must_have_template(const struct manifest *manifest)
{
    const char *version = json_string_at(manifest->json, "apiVersion");
    return (text_starts_with(version, "batch/") || text_starts_with(version, "apps/")) &&
           !text_equal(manifest->kind, "ControllerRevision");
}

/* With a slip in its kind, it would be passed over as an object that makes no pods. */
static bool looks_like_pod(const struct manifest *manifest)
{
    return text_equal(json_string_at(manifest->json, "apiVersion"), "v1") &&
           json_at(manifest->json, "spec.containers");
}

static void add_label(struct arena *arena, struct labels *labels, const char *key,
                      const char *value)
{
    struct label *items = ARENA_NEW(arena, struct label, labels->count + 1);
    size_t count = 0;
    for (struct label label = {0}; labels_next(labels, &label);)
        items[count++] = label;
    if (!labels_get(labels, key))
        items[count++] = (struct label){key, value};
    *labels = labels_pack(arena, items, count);
}

/* The first of the patterns that covers `name` in some namespace, but not `network`; or NULL. */
static const char *namesake_in(const struct strings *patterns, const char *network,
                               const char *name)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *slash = strchr(patterns->items[i], '/');
        if (slash && fnmatch(slash + 1, name, 0) == 0 && fnmatch(patterns->items[i], network, 0))
            return patterns->items[i];
    }
    return NULL;
}

/* A network of the policy that has this name in another namespace. A trust domain's comes first. */
static const char *namesake(struct arena *arena, const struct policy *policy, const char *network,
                            const char *name)
{
    const char *found = NULL;
    for (size_t i = 0; !found && i < policy->trust->count; i++)
        found = namesake_in(&policy->trust->domains[i].networks, network, name);
    found = found ? found : namesake_in(&policy->rdma.networks, network, name);
    return found ? arena_printf(arena, "%.*s/%s", (int)strcspn(found, "/"), found, name) : NULL;
}

/* A GKE network is the same one from every namespace, so it takes the name that the policy uses. */
static void name_gke_networks(struct arena *arena, const struct policy *policy,
                              struct admitted_pod *pod)
{
    for (size_t i = 0; i < pod->attachment_count; i++) {
        struct attachment *attachment = &pod->attachments[i];
        const char *network = attachment->network;
        attachment->inert = !attachment->multus && !rdma_has_gke_networks(policy);
        if (attachment->multus || strings_contain(&policy->rdma.networks, network) ||
            trust_domain_of_network(policy->trust, network))
            continue;
        const char *listed = namesake(arena, policy, network, attachment->name);
        attachment->network = listed ? listed : network;
    }
}

/* Multus' namespace is a setting on each node, which cannot be seen from here. */
static void refuse_bare_default(struct arena *arena, const struct policy *policy,
                                struct admitted_pod *pod)
{
    const char *name =
        networks_bare_default(arena, labels_get(&pod->annotations, KEY_MULTUS_DEFAULT_NETWORK));
    const char *usual = name ? arena_printf(arena, MULTUS_NAMESPACE "/%s", name) : NULL;
    const char *other = name ? namesake(arena, policy, usual, name) : NULL;
    if (!other || pod->bad_annotation_cause)
        return;
    pod->bad_annotation = annotation_path(arena, pod, KEY_MULTUS_DEFAULT_NETWORK);
    pod->bad_annotation_cause =
        arena_printf(arena, "\"%s\" lacks a namespace, and means %s or %s as Multus is configured",
                     name, usual, other);
}

/* The labels by which a controller names a pod's workload, and so a NetworkPolicy may select it. */
static const struct {
    const char *kind;
    const char *label;
} name_labels[] = {
    {"Job", "job-name"},
    {"Job", "batch.kubernetes.io/job-name"},
    {"JobSet", "jobset.sigs.k8s.io/jobset-name"},
    {"LeaderWorkerSet", "leaderworkerset.sigs.k8s.io/name"},
    {"MPIJob", "training.kubeflow.org/job-name"},
    {"PyTorchJob", "training.kubeflow.org/job-name"},
    {"TFJob", "training.kubeflow.org/job-name"},
    {"JAXJob", "training.kubeflow.org/job-name"},
    {"XGBoostJob", "training.kubeflow.org/job-name"},
    {"PaddleJob", "training.kubeflow.org/job-name"},
    {"RayCluster", "ray.io/cluster"},
};

/* What the API server and the controller add on the way from a template to a pod. */
static void complete(struct reader *reader, const struct manifest *manifest,
                     struct admitted_pod *pod)
{
    const cJSON *spec = json_get(manifest->json, "spec");
    for (size_t i = 0; pod->is_template && i < COUNT(name_labels); i++)
        if (text_equal(manifest->kind, name_labels[i].kind) &&
            !cJSON_IsTrue(json_get(spec, "manualSelector")))
            add_label(reader->arena, &pod->labels, name_labels[i].label, manifest->name);
    if (!text_equal(manifest->kind, "StatefulSet"))
        return;
    int index = 0;
    JSON_EACH (claim, read_array(reader, spec, "volumeClaimTemplates"))
        *ARENA_PUSH(reader->arena, pod->claim_templates, pod->claim_template_count) =
            (struct claim_template){
                {NULL, "spec.volumeClaimTemplates", index++, claim},
                read_string(reader, read_object(reader, claim, "spec"), "storageClassName")};
}

bool manifest_read(struct arena *arena, const struct policy *policy, const char *file,
                   struct manifest *manifest, struct error *error)
{
    const cJSON *json = manifest->json;
    struct reader reader = {
        .root = json, .file = file, .arena = arena, .borrow = true, .error = error};
    const cJSON *metadata = read_object(&reader, json, "metadata");
    const char *name = read_string(&reader, metadata, "name");
    name = name && *name ? name : read_string(&reader, metadata, "generateName");
    manifest->name = name ? name : "";
    read_string(&reader, metadata, "namespace");
    manifest->is_pod = text_equal(manifest->kind, "Pod");

    struct template_sites sites = {0};
    if (manifest->is_pod)
        *ARENA_PUSH(arena, sites.items, sites.count) = (struct template_site){"", json, NULL};
    else if (is_pod_clique_set(json))
        find_cliques(arena, json, &sites);
    else
        find_templates(arena, &(struct field_path){NULL, "", -1, json}, &sites);
    if (!manifest->is_pod && looks_like_pod(manifest))
        reader_fail(&reader, json_get(json, "kind"), "unknown kind; did you mean \"Pod\"?");
    if (!sites.count && must_have_template(manifest))
        reader_fail(&reader, json_get(json, "spec"),
                    "the %s has no pod template with spec.containers", manifest->kind);
    if (sites.count > MAX_TEMPLATES)
        reader_fail(&reader, json_get(json, "spec"), "the limit is %d pod templates",
                    MAX_TEMPLATES);

    manifest->pods = ARENA_NEW(arena, const struct admitted_pod *, sites.count);
    for (size_t i = 0; i < sites.count && !reader.failed; i++) {
        struct admitted_pod *pod = admitted_pod_read(&reader, sites.items[i].json,
                                                     sites.items[i].path, manifest->namespace);
        if (sites.items[i].clique)
            point_at_clique(pod, sites.items[i].clique);
        complete(&reader, manifest, pod);
        name_gke_networks(arena, policy, pod);
        refuse_bare_default(arena, policy, pod);
        manifest->pods[manifest->pod_count++] = pod;
    }
    return !reader.failed;
}
