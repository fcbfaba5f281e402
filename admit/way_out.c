#include "admit/way_out.h"

#include "admit/match.h"
#include "image/hf_token.h"

/* A DaemonSet's pod, or one that is on the fabric only by mounting the host. */
static bool may_be_node_agent(const struct evaluation *evaluation, const struct manifest *manifest,
                              const struct admitted_pod *pod)
{
    struct fabric_use usage = fabric_use_of(evaluation->arena, evaluation->policy, pod, NULL);
    if (usage.any_gpu || pod->claim_count)
        return false;
    bool daemon = text_equal(manifest->kind, "DaemonSet");
    JSON_EACH (owner, json_get(pod->metadata.json, "ownerReferences"))
        daemon |= text_equal(json_string_at(owner, "kind"), "DaemonSet");
    EACH (volume, pod)
        daemon |= usage.rdma_host_path && !asks_for_devices(&usage) && volume->host_path &&
                  words_contain(WORDS("/", "/dev", "/dev/"), volume->host_path);
    return daemon;
}

/* Injectors add to pods and not to templates, and what they add asks for no device. */
static bool may_be_injected(const struct admitted_pod *pod, const struct container *container)
{
    if (!container || pod->is_template || pod->container_count < 2 ||
        container->sort == CONTAINER_EPHEMERAL)
        return false;
    for (size_t i = 0; i < container->resources.count; i++)
        if (strchr(container->resources.items[i].name, '/'))
            return false;
    return !json_first(json_at(container->field.json, "resources.claims"));
}

static bool counts(const struct violation *violation)
{
    return violation->action && !rule_is_slowdown(violation->rule);
}

static const char *sidecar_scope(struct arena *arena, const struct admitted_pod *pod,
                                 const struct container *container, bool only_capabilities)
{
    struct strings added = {0};
    for (size_t i = 0; only_capabilities && i < container->capabilities_added.count; i++)
        *ARENA_PUSH(arena, added.items, added.count) =
            capability_name(arena, container->capabilities_added.items[i]);
    return arena_printf(arena, "namespaces: [%.63s], images: [\"%.300s\"]%s", pod->namespace,
                        container->image,
                        added.count ? arena_printf(arena, ", capabilities: [%.300s]",
                                                   strings_join(arena, &added, ", "))
                                    : "");
}

/* For the violations of `last`'s gate, and with `sidecar` only those of that container. */
static void add_way_out(struct arena *arena, const struct admitted_pod *pod,
                        const struct container *sidecar, const struct violation *first,
                        struct violation *last, const struct violation *end)
{
    struct strings rules = {0};
    bool only_capabilities = true;
    for (const struct violation *other = end; other-- > first;) {
        if (!counts(other) || other->gate != last->gate || (sidecar && other->container != sidecar))
            continue;
        if (other > last)
            return;
        if (!strings_contain(&rules, rule_names[other->rule]))
            *ARENA_PUSH(arena, rules.items, rules.count) = rule_names[other->rule];
        only_capabilities &= strstr(other->field, "securityContext.capabilities.") != NULL;
    }
    const char *scope = sidecar ? sidecar_scope(arena, pod, sidecar, only_capabilities)
                                : arena_printf(arena, "serviceAccounts: [%.63s/%.253s]",
                                               pod->namespace, pod->service_account);
    last->message = hf_token_redact(arena_printf(
        arena, "%s. If %s add to this gate's exceptions: {rules: [%s], %s, reason: %s}",
        last->message,
        sidecar ? "the container is injected, change its injector's settings or"
                : "it is a node agent,",
        strings_join(arena, &rules, ", "), text_printable(arena, scope),
        sidecar ? "injected" : "node agent"));
}

void add_ways_out(const struct evaluation *evaluation, const struct manifest *manifest,
                  const struct admitted_pod *pod, struct violations *violations, size_t first)
{
    if (first == violations->count)
        return;
    bool agent = may_be_node_agent(evaluation, manifest, pod);
    struct violation *end = violations->items + violations->count;
    for (struct violation *violation = violations->items + first; violation < end; violation++)
        if (counts(violation) && (agent || may_be_injected(pod, violation->container)))
            add_way_out(evaluation->arena, pod, agent ? NULL : violation->container,
                        violations->items + first, violation, end);
}
