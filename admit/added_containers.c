#include "admit/added_containers.h"

#define KUBEFLOW_JOB "training.kubeflow.org/job-name"
#define RAY_CLUSTER "ray.io/cluster"

/*
 * Each is known by its name, and by a label that its operator gives every pod. Forging the two
 * gains nothing, as such a container is only ever tightened. KubeRay's init containers are not
 * here, as they copy the Ray container's securityContext.
 */
static const struct {
    const char *name;
    const char *label;
} added[] = {
    {"init-pytorch", KUBEFLOW_JOB},
    {"kubectl-delivery", KUBEFLOW_JOB},
    {"flux-installer", "jobset.sigs.k8s.io/jobset-name"},
    {"autoscaler", RAY_CLUSTER},
    {"ray-job-submitter", RAY_CLUSTER},
    {"ray-history-collector", RAY_CLUSTER},
    {"grove-initc", "grove.io/podclique"},
};

bool container_is_added(const struct admitted_pod *pod, const struct container *container)
{
    for (size_t i = 0; i < COUNT(added); i++)
        if (text_equal(container->name, added[i].name))
            return labels_get(&pod->labels, added[i].label) != NULL;
    return false;
}

bool pod_has_added_container(const struct admitted_pod *pod)
{
    EACH (container, pod)
        if (container_is_added(pod, container))
            return true;
    return false;
}
