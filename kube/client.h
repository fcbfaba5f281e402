/* Requests to the API server. Thread-safe; connections are kept and reused. */
#pragma once

#include "base/json.h"
#include "cluster/object.h"

struct kube;

/* From `kubeconfig`, else $KUBECONFIG, else the pod's service account. */
struct kube *kube_open(const char *kubeconfig, struct error *error);
void kube_close(struct kube *kube);

#define KUBE_JSON "application/json"
#define KUBE_MERGE_PATCH "application/merge-patch+json"
#define KUBE_STRATEGIC_PATCH "application/strategic-merge-patch+json"

struct kube_call {
    const char *method;
    const char *path; /* from kube_path, perhaps with a query */
    const char *content_type;
    const char *body;
    int64_t timeout; /* 0 for the default */

    long status;          /* the HTTP status, or 0 if none came */
    const char *response; /* the body, in the arena */
    size_t response_length;
    const char *problem; /* the cause, unless the status is 2xx */
};

/* True for a 2xx status. */
bool kube_call(struct kube *kube, struct arena *arena, struct kube_call *call);
/* Runs the calls side by side, a bounded number at a time, and returns when all have ended. */
void kube_call_all(struct kube *kube, struct arena *arena, struct kube_call *calls, size_t count);

/* Escapes each part. `namespace`, `name` and `subresource` may be NULL. */
const char *kube_path(struct arena *arena, const struct kind *kind, const char *namespace,
                      const char *name, const char *subresource);
