#include "admit/match.h"

#include "admit/lister/kinds.h"
#include "policy/gpus.h"

enum match {
    MATCH_NO,
    MATCH_PRESUMED, /* it depends on an object that is not known, so it is taken to match */
    MATCH_YES
};

/* A class is matched by its own name, and a GPU class also as any of the GPU resources. */
static bool resource_matches(const struct gpu_policy *gpus, const struct strings *patterns,
                             const char *name)
{
    if (strings_match(patterns, name))
        return true;
    if (!text_starts_with(name, DEVICE_CLASS_PREFIX))
        return false;
    const char *class = name + strlen(DEVICE_CLASS_PREFIX);
    for (size_t i = 0; i < gpus->resources.count; i++)
        if (strings_contain(&gpus->device_classes, class) &&
            strings_match(patterns, gpus->resources.items[i]))
            return true;
    return strings_match(patterns, class);
}

/* A pod that asks for nodes without the label stays away from those that the gate guards. */
static bool mentions(const struct admitted_pod *pod, const char *key)
{
    for (size_t t = 0; t < pod->affinity.count; t++) {
        const struct selector *term = &pod->affinity.terms[t].labels;
        for (size_t i = 0; i < term->count; i++)
            if (text_equal(term->items[i].key, key) && term->items[i].op != OP_DOES_NOT_EXIST)
                return true;
    }
    return labels_get(&pod->node_selector, key) != NULL;
}

static bool has_any(const struct node *node, const struct strings *keys)
{
    for (size_t i = 0; i < keys->count; i++)
        if (labels_get(&node->labels, keys->items[i]))
            return true;
    return false;
}

static bool avoids_all(const struct admitted_pod *pod, const struct strings *keys)
{
    for (size_t t = 0; t < pod->affinity.count; t++)
        for (size_t k = 0; k < keys->count; k++) {
            const struct selector *term = &pod->affinity.terms[t].labels;
            bool avoids = false;
            for (size_t i = 0; i < term->count; i++)
                avoids |= term->items[i].op == OP_DOES_NOT_EXIST &&
                          text_equal(term->items[i].key, keys->items[k]);
            if (!avoids)
                return false;
        }
    return pod->affinity.count > 0;
}

/*
 * Whatever labels it selects by, a GPU pod matches if it may land on a guarded node, and another
 * pod if it can land nowhere else. A GPU pod that fits no node yet may get a guarded one.
 */
static enum match selection_matches(const struct check_context *context, const struct strings *keys)
{
    const struct admitted_pod *pod = context->pod;
    const struct fabric_use *usage = context->usage;
    bool gpus = usage->any_gpu || usage->taken.any;
    if (usage->own_text_only || avoids_all(pod, keys) ||
        (!gpus && (pod->node_name || !(pod->node_selector.count || pod->affinity.count))))
        return MATCH_NO;
    bool guarded = false;
    bool others = false;
    struct objects nodes = lookups_list(context->lookups, &node_kind, "");
    for (size_t i = 0; i < nodes.count && !(gpus ? guarded : others); i++) {
        const struct node *node = (const struct node *)nodes.items[i];
        if (!pod_may_run_on(pod, node))
            continue;
        if (has_any(node, keys))
            guarded = true;
        else
            others |= !usage->gpus || pod->claim_count || pod->node_name ||
                      gpus_in(context->policy->gpus, &node->allocatable);
    }
    if (guarded && (gpus || !others))
        return MATCH_YES;
    return gpus && !others ? MATCH_PRESUMED : MATCH_NO;
}

static enum match nodes_match(const struct check_context *context, const struct strings *keys,
                              bool creating)
{
    const struct admitted_pod *pod = context->pod;
    for (size_t i = 0; i < keys->count; i++)
        if (mentions(pod, keys->items[i]))
            return MATCH_YES;
    if (!keys->count)
        return MATCH_NO;
    if (!creating || !pod->node_name)
        return selection_matches(context, keys);
    const struct node *node = lookups_get(context->lookups, &node_kind, "", pod->node_name);
    if (!node)
        return MATCH_PRESUMED;
    return has_any(node, keys) ? MATCH_YES : MATCH_NO;
}

static enum match pod_matches(const struct check_context *context, const struct gate *gate,
                              bool creating)
{
    const struct gate_match *match = &gate->match;
    const struct fabric_use *usage = context->usage;
    const struct policy *policy = context->policy;
    bool rdma = fabric_is_used(usage) || usage->inert_network || usage->taken.rdma ||
                context->pod->bad_annotation_cause;
    if (match->all_pods || (match->gpus && usage->any_gpu) || (match->rdma && rdma))
        return MATCH_YES;
    if (usage->taken.any && (match->gpus || strings_match(&match->resources, "nvidia.com/gpu")))
        return MATCH_YES;
    for (size_t i = 0; i < usage->resources.count; i++)
        if (resource_matches(policy->gpus, &match->resources, usage->resources.items[i]))
            return MATCH_YES;

    enum match by_nodes = nodes_match(context, &match->node_selector_keys, creating);
    bool claims_count =
        match->gpus || match->resources.count || (match->rdma && policy->rdma.device_classes.count);
    return by_nodes == MATCH_NO && usage->unknown_claim && claims_count ? MATCH_PRESUMED : by_nodes;
}

static enum match namespace_matches(const struct check_context *context,
                                    const struct selector *selector)
{
    const char *name = context->pod->namespace;
    enum match match = MATCH_YES;
    for (size_t i = 0; i < selector->count; i++) {
        const struct requirement *requirement = &selector->items[i];
        const char *value = name;
        /* The API server sets this one label itself. */
        if (!text_equal(requirement->key, "kubernetes.io/metadata.name")) {
            if (context->usage->own_text_only)
                return MATCH_NO;
            const struct namespace_labels *namespace =
                lookups_get(context->lookups, &namespace_kind, "", name);
            if (!namespace) {
                match = MATCH_PRESUMED;
                continue;
            }
            value = labels_get(&namespace->labels, requirement->key);
        }
        if (!requirement_holds(requirement, value))
            return MATCH_NO;
    }
    return match;
}

static const char *pod_presumption(const struct check_context *context)
{
    const struct claim *claim = context->usage->unknown_claim;
    if (claim)
        return arena_printf(context->arena,
                            "%s names a %s that is not known, so it is taken to ask for GPUs or "
                            "RDMA; create that first",
                            field_path_text(context->arena, &claim->field, NULL),
                            claim->template ? "ResourceClaimTemplate" : "ResourceClaim");
    if (!context->pod->node_name)
        return "the pod fits no known GPU node, so it is taken to get one with the labels that the "
               "gate matches; to stay off those, require node affinity with DoesNotExist for each";
    return arena_printf(context->arena,
                        "%s names a node that is not known, so it is taken to have the labels "
                        "that the gate matches",
                        field_path_text(context->arena, &context->pod->spec, "nodeName"));
}

struct matching_gates gates_matching(const struct check_context *context, bool creating)
{
    const char *namespace = context->pod->namespace;
    struct matching_gates gates = {0};
    EACH (gate, context->policy) {
        const struct gate_match *match = &gate->match;
        if (match->namespaces.count && !strings_match(&match->namespaces, namespace))
            continue;
        enum match by_pod = pod_matches(context, gate, creating);
        enum match by_namespace =
            by_pod ? namespace_matches(context, &match->namespace_selector) : MATCH_NO;
        if (by_namespace == MATCH_NO)
            continue;
        *ARENA_PUSH(context->arena, gates.items, gates.count) = gate;
        if (by_pod == MATCH_PRESUMED)
            gates.presumption = pod_presumption(context);
        else if (by_namespace == MATCH_PRESUMED)
            gates.presumption = arena_printf(context->arena,
                                             "the namespace %.63s is not known, so it is taken to "
                                             "have the labels that the gate selects",
                                             namespace);
    }
    return gates;
}
