/* The gates, with the exceptions that the cluster's DaemonSets need. */
#include "admit/evaluate.h"
#include "init/draft.h"
#include "init/objects.h"
#include "policy/gpus.h"

static bool asks_for_gpus(const struct policy *policy, const struct admitted_pod *pod)
{
    EACH (container, pod)
        if (gpus_in(policy->gpus, &container->resources))
            return true;
    return false;
}

/* Any tag or digest of each of its images, so that the exception outlives an upgrade. */
static struct strings image_patterns(struct arena *arena, const struct admitted_pod *pod)
{
    struct strings patterns = {0};
    EACH (container, pod) {
        const char *last = strrchr(container->image, '/');
        last = last ? last : container->image;
        int length = (int)(last - container->image) + (int)strcspn(last, ":@");
        *ARENA_PUSH(arena, patterns.items, patterns.count) = arena_printf(
            arena, "%.*s%s", length, container->image, container->image[length] ? "[:@]*" : "");
    }
    strings_sort_unique(&patterns);
    return patterns;
}

static struct strings broken_rules(struct draft *draft, const struct policy *policy,
                                   const struct gate *gate, const struct manifest *manifest)
{
    struct lookups lookups = {.arena = draft->arena, .listers = draft->listers};
    struct evaluation evaluation = {.arena = draft->arena, .policy = policy, .lookups = &lookups};
    struct violations violations = evaluate(&evaluation, manifest, NULL).violations;
    struct strings rules = {0};
    for (size_t i = 0; i < violations.count; i++)
        if (violations.items[i].gate == gate && violations.items[i].action &&
            violations.items[i].rule < FIRST_SLOWDOWN)
            *ARENA_PUSH(draft->arena, rules.items, rules.count) =
                rule_names[violations.items[i].rule];
    strings_sort_unique(&rules);
    return rules;
}

static void write_exception(struct draft *draft, const struct daemon_set *set,
                            const struct admitted_pod *pod, const struct strings *rules)
{
    const char *account = arena_printf(draft->arena, "%s/%s", pod->namespace, pod->service_account);
    struct strings images = image_patterns(draft->arena, pod);
    draft_line(draft, "  - reason: %s",
               quoted(draft->arena, arena_printf(draft->arena, "the DaemonSet %s runs like this",
                                                 set->object.key)));
    draft->indent += 4;
    draft_list(draft, "rules", rules);
    draft_list(draft, "serviceAccounts", &(struct strings){&account, 1});
    draft_list(draft, "images", &images);
    draft->indent -= 4;
}

/*
 * Whoever can create pods in a namespace can use an exception for any of its accounts. Nothing in a
 * DaemonSet shows who can, so only the namespaces that node agents' own installers make are
 * trusted.
 */
static bool is_for_the_system(const char *namespace)
{
    static const char *const known[] = {"amazon-cloudwatch",
                                        "amazon-guardduty",
                                        "calico-system",
                                        "cilium",
                                        "datadog",
                                        "falco",
                                        "gke-managed-*",
                                        "gmp-system",
                                        "istio-system",
                                        "kube-amd-gpu",
                                        "kube-flannel",
                                        "logging",
                                        "longhorn-system",
                                        "metallb-system",
                                        "monitoring",
                                        "network-operator",
                                        "node-feature-discovery",
                                        "nvidia-device-plugin",
                                        "nvidia-dra-driver",
                                        "nvidia-dra-driver-gpu",
                                        "nvidia-gpu-operator",
                                        "nvsentinel",
                                        "observability",
                                        "openshift-*",
                                        "prometheus",
                                        "rook-ceph"};
    return strings_match(&(struct strings){(const char **)known, COUNT(known)}, namespace);
}

/* DaemonSets that break a gate. */
struct offenders {
    struct offender {
        const struct daemon_set *set;
        const struct admitted_pod *pod;
        struct strings rules;
    } * items;
    size_t count;
};

static const char *why_no_exception(const struct policy *policy, const struct admitted_pod *pod)
{
    if (asks_for_gpus(policy, pod))
        return "asks for GPUs, so it is a workload and gets no exception";
    if (text_equal(pod->service_account, "default"))
        return "gets no exception, as it has the default account, like every pod that names none";
    return NULL;
}

static void write_offenders(struct draft *draft, const struct offenders *offenders)
{
    for (size_t i = 0; i < offenders->count; i++)
        write_exception(draft, offenders->items[i].set, offenders->items[i].pod,
                        &offenders->items[i].rules);
}

static void write_exceptions(struct draft *draft, const struct policy *policy,
                             const struct gate *gate)
{
    struct offenders system = {0};
    struct offenders others = {0};
    STORE_EACH (entry, draft->store, &daemon_set_kind) {
        const struct daemon_set *set = (const struct daemon_set *)store_object(entry);
        struct error error;
        struct manifest manifest = {
            .json = json_parse(draft->arena, set->json, strlen(set->json), &error),
            .kind = "DaemonSet",
            .namespace = set->object.namespace};
        if (!manifest.json || !manifest_read(draft->arena, policy, NULL, &manifest, &error)) {
            draft_comment(draft, "The DaemonSet %s was left out: %s", set->object.key, error.text);
            continue;
        }
        struct strings rules = broken_rules(draft, policy, gate, &manifest);
        if (!rules.count)
            continue;
        const char *why_not = why_no_exception(policy, manifest.pods[0]);
        struct offenders *list = is_for_the_system(manifest.namespace) ? &system : &others;
        if (why_not)
            draft_guess(draft, "the DaemonSet %s %s. It breaks %s.", set->object.key, why_not,
                        strings_join(draft->arena, &rules, ", "));
        else
            *ARENA_PUSH(draft->arena, list->items, list->count) =
                (struct offender){set, manifest.pods[0], rules};
    }
    if (system.count) {
        draft_guess(draft, "only administrators can create pods in these DaemonSets' namespaces. "
                           "Each exception lifts only what one breaks today, for its account and "
                           "images together. Delete any that you do not know.");
        draft_line(draft, "exceptions:");
        write_offenders(draft, &system);
    }
    if (others.count) {
        draft_guess(draft, "these DaemonSets may be a tenant's, who could run anything under the "
                           "exception. Take one in only if no tenant can create pods in its "
                           "namespace.");
        draft->commented_out = true;
        if (!system.count)
            draft_line(draft, "exceptions:");
        write_offenders(draft, &others);
        draft->commented_out = false;
    }
}

static void begin_gate(struct draft *draft, const char *name)
{
    draft->indent = 0;
    draft_line(draft, "---\napiVersion: policy.platform/v1\nkind: GpuTopologyGate");
    draft_line(draft, "metadata: {name: %s}\nspec:", name);
    draft->indent = 2;
    draft_line(draft, "mode: warn # enforce, once `topogate check` finds nothing that must run");
}

/* With what protects the node, which every gate has. */
static void begin_requirements(struct draft *draft)
{
    draft_line(draft, "require:");
    draft->indent += 2;
    draft_line(draft, "hostNetwork: false");
    draft_line(draft, "capabilitiesAllowed: [IPC_LOCK] # brings Pod Security's baseline with it");
}

static void write_gpu_gate(struct draft *draft)
{
    begin_gate(draft, "gpu-floor");
    draft_line(draft,
               "harden: false # true fills in what a pod leaves unsaid, such as drop: [ALL]");
    draft_line(draft, "match: {gpus: true}");
    begin_requirements(draft);
    draft_line(draft, "nonDefaultServiceAccount: true");
    if (store_get(draft->store, &runtime_class_kind, "", "nvidia"))
        draft_line(draft, "runtimeClass: nvidia");
    else
        draft_comment(draft, "No runtimeClass, as no RuntimeClass named nvidia was found.");
    draft->indent -= 2;
}

static void write_rdma_gate(struct draft *draft)
{
    begin_gate(draft, "rdma-floor");
    draft_line(draft, "match: {rdma: true}");
    begin_requirements(draft);
    draft_line(draft, "rdmaViaNADOrDevicePlugin: true # and not by a host path");
    if (draft->networks.count) {
        draft_guess(draft, "every pod with RDMA attaches one of these. Delete the key if some get "
                           "their NICs by a resource or a claim alone.");
        draft_list(draft, "networks", &draft->networks);
    } else {
        draft_comment(draft, "No networks, as none was found that is the fabric's.");
    }
    draft->indent -= 2;
}

void draft_gates(struct draft *draft, const struct policy *judging)
{
    write_gpu_gate(draft);
    if (judging)
        write_exceptions(draft, judging, &judging->gates[0]);
    if (!draft->has_rdma)
        return;
    write_rdma_gate(draft);
    if (judging)
        write_exceptions(draft, judging, &judging->gates[1]);
}
