/*
 * A pod, or a workload's template, as the gates see it. It lives in an arena and borrows from the
 * JSON tree. A string that the manifest leaves out is NULL.
 */
#pragma once

#include "admit/place.h"
#include "cluster/labels.h"
#include "cluster/resources.h"

/* Walks a pointer over `owner->ITEMs`, which has `owner->ITEM_count` items. */
#define EACH(item, owner)                                                                          \
    for (const __typeof__(*(owner)->item##s) *item = (owner)->item##s; /* NOLINT */                \
         (item) && (item) < (owner)->item##s + (owner)->item##_count; (item)++)

struct variable {
    struct place place;
    const char *name;
    const char *value;      /* "" if empty; NULL if it comes from valueFrom */
    const char *config_map; /* with the next, from valueFrom.configMapKeyRef */
    const char *config_key;
};

/* An entry of envFrom. */
struct source {
    struct place place;
    const char *prefix;     /* "" for none */
    const char *config_map; /* NULL for a Secret */
    bool optional;
};

struct volume {
    struct place place;
    const char *name;
    const char *type;      /* its key: "emptyDir" (also when it has none), "hostPath", "csi"... */
    const char *host_path; /* cleaned: absolute, with no ".", ".." or needless slash */
    bool in_memory;        /* an emptyDir with the medium Memory */
    const char *image;     /* image.reference */
    const char *claim;     /* persistentVolumeClaim.claimName */
    const char *storage_class; /* of an ephemeral volume */
    const char *csi_driver;
    const char *bucket; /* csi.volumeAttributes.bucketName */
};

struct mount {
    struct place place;
    const char *path; /* cleaned */
    const char *sub_path;
    const struct volume *volume; /* NULL if the pod has none of that name */
};

struct container {
    struct place place;
    enum {
        CONTAINER_INIT,
        CONTAINER_REGULAR,
        CONTAINER_EPHEMERAL
    } sort;
    const char *name;  /* never NULL */
    const char *image; /* never NULL */

    bool privileged;
    struct strings capabilities_added; /* as written; see capability_name */
    struct strings capabilities_dropped;
    int64_t run_as_user;  /* its own, else the pod's, else -1 */
    bool run_as_non_root; /* likewise, else false */

    struct resources resources; /* the greater of each request and its limit */
    struct variable *variables;
    size_t variable_count;
    struct source *sources;
    size_t source_count;
    struct mount *mounts;
    size_t mount_count;
};

/* A secondary network that an annotation attaches. */
struct attachment {
    struct place place;
    const char *network; /* "namespace/name" */
    const char *namespace;
    const char *name;
    bool multus; /* else a GKE Network */
};

/* An entry of spec.resourceClaims. */
struct claim {
    struct place place;
    const char *name; /* of a ResourceClaim, or with `from_template` of a template */
    bool from_template;
};

struct pod_view {
    /* For a check with a wide surface of its own, `json` of these three is the raw value. */
    struct place place;
    struct place metadata;
    struct place spec;
    const cJSON *document; /* the pod, or the workload that holds the template */
    bool is_template;

    const char *namespace;
    struct labels labels;
    struct labels annotations;
    struct attachment *attachments;
    size_t attachment_count;
    struct place bad_annotation; /* a network annotation that is malformed or ambiguous */
    const char *bad_annotation_cause;

    const char *service_account; /* "default" if it names none */
    struct strings pull_secrets;
    const char *runtime_class;
    const char *scheduler_name; /* never NULL */
    const char *node_name;
    bool host_network;
    bool host_ipc;
    struct labels node_selector;
    struct selector *terms; /* of the required node affinity: one of them must hold */
    size_t term_count;

    struct container *containers; /* init, regular, then ephemeral */
    size_t container_count;
    struct volume *volumes;
    size_t volume_count;
    struct claim *claims;
    size_t claim_count;
};

/*
 * Reads the pod or template `json`, found at `path` in the reader's root. The reader borrows. The
 * result is whole only if the reader has not failed.
 */
const struct pod_view *pod_view_read(struct reader *reader, const cJSON *json, const char *path,
                                     const char *namespace);

/* Whether the pod can run only on nodes that carry this label, with this value unless NULL. */
bool pod_selects(const struct pod_view *pod, const char *key, const char *value);

/* Whether one cleaned path is the other, or lies under it. */
bool path_within(const char *path, const char *folder);
