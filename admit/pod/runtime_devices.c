#include "admit/pod/runtime_devices.h"

const char *const device_variables[] = {GPU_VARIABLE,
                                        RDMA_VARIABLE,
                                        "NVIDIA_GDS",
                                        "NVIDIA_GDRCOPY",
                                        "NVIDIA_NVSWITCH",
                                        "NVIDIA_IMEX_CHANNELS",
                                        "NVIDIA_MIG_CONFIG_DEVICES",
                                        "NVIDIA_MIG_MONITOR_DEVICES",
                                        NULL};

bool variable_takes_devices(const char *name, const char *value)
{
    return text_starts_with(name, "NVIDIA_") && words_contain(device_variables, name) &&
           !(value && words_contain(WORDS("", "void", "none", "disabled", "false"), value));
}

/* The toolkit takes what follows for a device's name, with a slash between or without. */
bool mount_takes_devices(const struct mount *mount)
{
    return text_starts_with(mount->path, "/var/run/nvidia-container-devices");
}

/* CDI's, and those of the NRI plugins that inject devices. */
bool annotation_takes_devices(const char *key)
{
    return strstr(key, "cdi.k8s.io/") || strstr(key, GKE_DEVICES_ANNOTATION) ||
           strstr(key, "devices.nri.io");
}

struct taken_devices pod_takes_devices(const struct admitted_pod *pod)
{
    struct taken_devices taken = {0};
    for (struct label annotation = {0}; labels_next(&pod->annotations, &annotation);)
        taken.any |= annotation_takes_devices(annotation.key);
    EACH (container, pod) {
        EACH (mount, container)
            taken.any |= mount_takes_devices(mount);
        EACH (variable, container)
            if (variable_takes_devices(variable->name, variable->value)) {
                taken.any = true;
                taken.rdma |= text_equal(variable->name, RDMA_VARIABLE);
            }
    }
    return taken;
}
