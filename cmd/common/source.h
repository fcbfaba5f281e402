/* Where a command's cluster comes from: --cluster files, or else the API server. */
#pragma once

#include "base/format/yaml.h"
#include "cluster/objects/object.h"
#include "cmd/common/options.h"
#include "kube/client/client.h"
#include "policy/policy.h"

struct source {
    struct kube_target target;
    struct strings files;
    bool nodes_optional;   /* the command can do without them */
    bool policy_required;  /* it cannot do with the built-in policy in place of an installed one */
    const char *namespace; /* if set, the API server is asked for this one's objects alone */

    struct kube *kube;       /* between source_connect and source_close */
    char policy_origin[400]; /* which policy source_policy gave */
};

/* Two rows of a command's flags. */
#define FLAGS_TARGET(target)                                                                       \
    {.name = "kubeconfig",                                                                         \
     .argument = "FILE",                                                                           \
     .text = &(target)->kubeconfig,                                                                \
     .help = "the cluster (default: $KUBECONFIG, the pod's service account, ~/.kube/config)"},     \
    {                                                                                              \
        .name = "context", .argument = "NAME", .text = &(target)->context,                         \
        .help = "the kubeconfig's context (default: its current one)"                              \
    }

/* Three rows of a command's flags. */
#define FLAGS_SOURCE(source)                                                                       \
    FLAGS_TARGET(&(source)->target),                                                               \
    {                                                                                              \
        .name = "cluster", .argument = "FILE", .list = &(source)->files,                           \
        .help = "work offline from what `kubectl get -o json` or `-o yaml` printed; repeatable"    \
    }

/* yaml_read_objects, with its warnings printed on standard error. */
bool source_read_objects(struct arena *arena, const char *path, struct documents *objects,
                         struct error *error);

/* The objects of each file, in the files' order. NULL on an error. */
const struct documents *source_read_files(struct arena *arena, const struct strings *paths,
                                          struct error *error);

/* Whether a flag or the environment names a cluster. Without that, loading tries ~/.kube/config. */
bool source_available(const struct source *source);

/* Opens one connection for all that follows, unless there is one or the source is files. */
bool source_connect(struct source *source, struct error *error);
void source_close(struct source *source);

/*
 * The policy in `paths`; else, if connected, the installed one; else the built-in one. If
 * connected, says which on standard error. NULL on an error.
 */
const struct policy *source_policy(struct source *source, const struct strings *paths,
                                   struct error *error);

/*
 * Delivers one whole list of each kind to the handler. A kind that the cluster does not serve, or
 * that the files lack, is an empty list. A kind that may not be listed is left unlisted, with a
 * warning on standard error, unless it is nodes or pods: that is an error, as is having no cluster.
 */
bool source_load(const struct source *source, struct kinds kinds, struct event_handler handler,
                 struct error *error);
