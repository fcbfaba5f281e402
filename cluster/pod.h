/* A pod as placement sees it. Reading one does not depend on the policy. */
#pragma once

#include "cluster/labels.h"
#include "cluster/object.h"
#include "cluster/resources.h"

struct owner {
    const char *api_version;
    const char *kind;
    const char *name;
    const char *uid;
};

struct pod {
    struct object object;
    struct labels labels;
    struct labels annotations;
    struct owner controller;   /* all NULL if it has none */
    struct resources requests; /* as the scheduler adds them up, with one of "pods" */
    const char *scheduler_name;
    const char *node_name; /* NULL until bound */
    const char *nominated_node;
    const char *unschedulable; /* the message of a false PodScheduled condition, or NULL */
    struct strings scheduling_gates;
    int32_t priority;
    bool never_preempts;
    bool finished; /* Succeeded or Failed: it holds nothing */
    bool succeeded;
    bool resident; /* a DaemonSet's or a static pod */
};

extern const struct kind pod_kind;

/* One of the keys that users write: the annotation, else the label, else NULL. */
const char *pod_setting(const struct pod *pod, const char *key);
