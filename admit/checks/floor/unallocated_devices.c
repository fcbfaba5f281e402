/* unallocatedDevices: variables, annotations and mounts for which the runtime adds devices. */
#include "admit/checks/environment.h"

#include "base/format/yaml.h"
#include "policy/gpus.h"

#include <fnmatch.h>

#define PROBLEM                                                                                    \
    "makes the runtime add devices that were not allocated to the pod; remove it, and ask for "    \
    "them under resources or by a claim"

/* Then there is no other pod's GPU to take. */
static bool has_all_gpus_of_its_node(struct check_context *context)
{
    int64_t own = context->usage->gpus;
    if (own < ALL_OF_A_NODE)
        return false;
    struct objects nodes = lookups_list(context->lookups, &node_kind, "");
    for (size_t i = 0; i < nodes.count; i++) {
        const struct node *node = (const struct node *)nodes.items[i];
        if (gpus_in(context->policy->gpus, &node->allocatable) > own &&
            pod_may_run_on(context->pod, node))
            return false;
    }
    return true;
}

/* As GPUDirect's sidecar gets them on GKE: a list of `path`, and no device numbers. */
static bool lists_only_gpus(struct arena *arena, const char *value)
{
    struct documents documents = {0};
    struct error error;
    if (!yaml_parse(arena, "", value, strlen(value), &documents, &error) || documents.count != 1 ||
        !cJSON_IsArray(documents.items[0]))
        return false;
    JSON_EACH (device, documents.items[0]) {
        const char *path = json_string_at(device, "path");
        if (!path || device->child->next ||
            (fnmatch("/dev/nvidia[0-9]", path, 0) &&
             !words_contain(WORDS("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/dmabuf_import_helper"),
                            path)))
            return false;
    }
    return true;
}

static bool takes_devices(const char *name, const char *value, bool whole_node)
{
    return variable_takes_devices(name, value) &&
           !(whole_node && text_equal(name, GPU_VARIABLE) && text_equal(value, "all"));
}

static void check_variables(struct check_context *context, const struct container *container,
                            bool whole_node)
{
    EACH (variable, container)
        if (takes_devices(variable->name, variable->value, whole_node))
            add_violation(context, &variable->field, NULL, "%s=%.100s " PROBLEM, variable->name,
                          variable->value ? variable->value : "(valueFrom)");
    if (!container->source_count || context->usage->own_text_only)
        return;
    for (const char *const *name = device_variables; *name; name++) {
        struct setting setting = setting_of(context, container, *name);
        if (setting.value && text_equal(setting.field->key, "envFrom") &&
            takes_devices(*name, setting.value, whole_node))
            setting_violation(context, &setting, PROBLEM);
    }
}

void check_unallocated_devices(struct check_context *context)
{
    const struct admitted_pod *pod = context->pod;
    bool suspect = context->usage->taken.any;
    EACH (container, pod)
        suspect |= container->source_count > 0;
    if (!suspect)
        return;
    bool whole_node = has_all_gpus_of_its_node(context);
    for (struct label annotation = {0}; labels_next(&pod->annotations, &annotation);) {
        if (!annotation_takes_devices(annotation.key) ||
            (whole_node && text_starts_with(annotation.key, GKE_DEVICES_ANNOTATION) &&
             lists_only_gpus(context->arena, annotation.value)))
            continue;
        struct field_path field = annotation_path(context->arena, pod, annotation.key);
        add_violation(context, &field, NULL, "\"%.500s\" " PROBLEM, annotation.value);
    }
    EACH (container, pod) {
        check_variables(context, container, whole_node);
        EACH (mount, container)
            if (mount_takes_devices(mount))
                add_violation(context, &mount->field, "mountPath", "a mount at %.200s " PROBLEM,
                              mount->path);
    }
    /* A ConfigMap that may not be read hides no more than a Secret does, so that is no violation.
     */
    lookups_settle(context->lookups, false);
}
